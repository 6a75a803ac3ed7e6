//! Runs kernels of scalars on devices that are only as exact as Vulkan promises.

use tepui_ir::{AluOp, Builder, Denormals, Flags, Module, Op, Rounding, Type, Value};
use tepui_lower::Features;

use super::kernel::Kernel;
use super::legalized;

#[derive(Clone, Copy, Debug)]
pub(super) struct Device {
    /// How many ULP are added to the magnitude of each `f32` reciprocal, quotient and root.
    pub(super) error: i32,
    /// How it rounds other `f32` results.
    pub(super) rounding: Rounding,
    pub(super) flushes: bool,
}

impl Device {
    pub(super) const IDEAL: Self = Self { error: 0, rounding: Rounding::NearestEven, flushes: false };
    /// With the interpreter's own half ULP, these err by up to the 2.5 that Vulkan allows a division.
    pub(super) const HIGH: Self = Self { error: 2, rounding: Rounding::Up, flushes: false };
    pub(super) const LOW: Self = Self { error: -2, rounding: Rounding::Down, flushes: true };
    pub(super) const ALL: [Self; 3] = [Self::IDEAL, Self::HIGH, Self::LOW];

    /// Makes the interpreter compute a module as this device would.
    fn imitate(self, module: &mut Module) {
        use AluOp::*;
        module.rewrite(|b, inst| {
            let Op::Alu(op) = b.op(inst) else { return None };
            if !b.computes_floats(inst) || b.float_format_of(inst)?.bits() != 32 {
                return None;
            }
            let flags = b.flags(inst);
            if !matches!(op, Reciprocal | FDiv | InverseSqrt | Sqrt) {
                let denormals = flags.denormals().or(self.flushes.then_some(Denormals::Flush));
                let rounding = flags.rounding().or(Some(self.rounding));
                b.set_flags(inst, flags.with_rounding(rounding).with_denormals(denormals));
                return None;
            }
            let operands = b.operands(inst);
            let exact = b.value(op, &operands);
            let (bits, size) = (b.bitcast(exact, Type::U32), b.fabs(exact));
            let moved = b.iadd(bits, self.error);
            let moved = b.bitcast(moved, Type::F32);
            let (is_normal, is_finite) = (b.fgt(size, 1e-37), b.flt(size, 1e38));
            let is_ordinary = b.and(is_normal, is_finite);
            Some(b.select(is_ordinary, moved, exact))
        });
    }
}

/// A kernel whose operands and results are scalars of up to 64 bits.
pub(super) struct Probe(pub(super) Kernel);

/// The bits of each result for one set of operands, or `None` where that is undefined.
pub(super) type Results = Vec<Option<u64>>;

impl Probe {
    pub(super) fn new(operands: &[Type], body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) -> Self {
        Self(Kernel::new(Module::new(), operands, body))
    }

    /// One op, with these flags. A conversion gives `to`.
    pub(super) fn of(op: AluOp, operands: &[Type], to: Option<Type>, flags: Flags) -> Self {
        Self::new(operands, |b, operands| {
            let results = match to {
                Some(ty) => vec![b.typed(op, operands, ty)],
                None => b.inferred(op, operands).to_vec(),
            };
            b.set_value_flags(results[0], flags);
            results
        })
    }

    /// What the interpreter gives for the kernel as it was built. `rows` has each set of operands, one after another.
    pub(super) fn before(&self, rows: &[u64]) -> Vec<Results> {
        self.run(&self.0.module, rows)
    }

    pub(super) fn after(&self, features: Features, device: Device, rows: &[u64]) -> Vec<Results> {
        let mut module = legalized(&self.0.module, features);
        device.imitate(&mut module);
        self.run(&module, rows)
    }

    pub(super) fn run(&self, module: &Module, rows: &[u64]) -> Vec<Results> {
        let mut input = vec![0; 32 * rows.len()];
        input
            .chunks_mut(32)
            .zip(rows)
            .for_each(|(field, bits)| field[..8].copy_from_slice(&bits.to_le_bytes()));
        let output = self.0.run(module, &input);
        let field = |at: usize| {
            let is_defined = output.undefined.iter().skip(at).take(8).all(|&bits| bits == 0);
            is_defined.then(|| u64::from_le_bytes(output.bytes[at..at + 8].try_into().unwrap()))
        };
        let record =
            |start: usize| self.0.output.offsets.iter().map(|offset| field(start + offset)).collect();
        (0..output.bytes.len()).step_by(self.0.output.stride).map(record).collect()
    }
}
