//! Arithmetic whose results show whether its precision, exactness and float modes have been kept.

use tepui_exec::Descriptor;
use tepui_ir::{
    AluOp, Argument, Builder, Decoration, DecorationKind, ExecutionMode, ExecutionModeKind, Flags,
};
use tepui_ir::{Member, Mode, Type, Value, Variable, VariableData};

use super::declarations::Declarer;
use super::values::float;
use super::{Features, Generator};

/// The table's last offsets need more than 16 bits, though its indices do not.
const TABLE_LENGTH: u32 = 68;
const TABLE_STRIDE: u32 = 1024;

impl Declarer<'_> {
    pub(super) fn table(&mut self) -> Option<Variable> {
        self.features.contains(Features::RELAXED).then(|| {
            let items = self.module.types_mut().strided_array(Type::U32, None, TABLE_STRIDE);
            let block = self.block("Table", vec![Member::new("items", items).at(0)]);
            self.buffer("table", TABLE_LENGTH * TABLE_STRIDE, Some(Descriptor::new(1, 1, 0)));
            self.module.add_variable(VariableData::new("table", Mode::Ssbo, block).bound_at(1, 1))
        })
    }

    pub(super) fn float_modes(&mut self) -> Vec<ExecutionMode> {
        use ExecutionModeKind as Kind;
        if !self.features.contains(Features::FLOAT_MODES) {
            return Vec::new();
        }
        let kinds =
            [[Kind::DenormPreserve, Kind::DenormFlushToZero], [Kind::RoundingModeRTE, Kind::RoundingModeRTZ]];
        let mode = |pair: [_; 2]| ExecutionMode {
            kind: pair[self.rng.usize(..2)],
            arguments: vec![Argument::Literal(32)],
        };
        kinds.map(mode).into()
    }
}

fn flagged(b: &mut Builder<'_>, flags: Flags, op: AluOp, operands: &[Value]) -> Value {
    let value = b.value(op, operands);
    b.set_value_flags(value, flags);
    value
}

impl Generator {
    /// Relaxed arithmetic on numbers that 16 bits hold exactly, which goes on at full precision where they do not.
    pub(super) fn relaxed(&mut self, b: &mut Builder<'_>) -> Value {
        use AluOp::*;
        let is_float = self.has(Features::FLOATS) && self.one_in(3);
        let ty = if is_float { Type::F32 } else { self.any(&[Type::U32, Type::I32]) };
        let (add, multiply) = if is_float { (FAdd, FMul) } else { (IAdd, IMul) };
        let number = |b: &mut Builder<'_>, number: u32| match is_float {
            true => float(b, number.into()),
            false => b.const_int(ty, number.into()),
        };
        let small = self.below(b, 4);
        if let Some(table) = self.declared.table.filter(|_| !is_float && self.one_in(2)) {
            let start = number(b, TABLE_LENGTH - 4);
            let index = flagged(b, Flags::RELAXED, add, &[small, start]);
            let block = b.deref_var(table);
            let items = b.deref_struct(block, 0);
            let item = b.deref_array(items, index);
            return b.load(item);
        }
        let mut value = if is_float { b.utof(small, ty) } else { b.reinterpret(small, ty) };
        for _ in 0..self.rng.u8(1..=2) {
            let other = number(b, self.rng.u32(1..=16));
            value = flagged(b, Flags::RELAXED, self.any(&[add, multiply]), &[value, other]);
        }
        let large = number(b, self.any(&[4097, 6001]));
        if self.one_in(2) {
            // A phi of a relaxed value and one that is not must not be relaxed.
            let is_relaxed = self.one_in(2);
            let (local, condition) = (b.local("medium", ty), self.condition(b));
            let too_precise = if is_float { 2049 } else { 70001 };
            let other = number(b, if is_relaxed { 3 } else { too_precise });
            if let Some(variable) = b.producing_op(local).and_then(|op| op.variable()).filter(|_| is_relaxed)
            {
                let decoration = Decoration { kind: DecorationKind::RelaxedPrecision, arguments: Vec::new() };
                b[variable].attributes.decorations.push(decoration);
            }
            b.store(local, value);
            b.if_(condition, |b| b.store(local, other));
            value = b.load(local);
        }
        let result = b.value(self.any(&[add, multiply]), &[value, large]);
        if is_float { b.ftou(result, Type::U32) } else { result }
    }

    /// Exact arithmetic whose rounding errors show in the result, so that no regrouping or fusing keeps it.
    pub(super) fn exact(&mut self, b: &mut Builder<'_>) -> Value {
        use AluOp::*;
        let [mut value, other] = [(); 2].map(|()| {
            let number = self.below(b, 1 << 24);
            let number = b.ior(number, 1);
            b.utof(number, Type::F32)
        });
        if self.one_in(4) {
            value = float(b, 1.1);
        }
        for _ in 0..self.rng.u8(2..=3) {
            let constant = float(b, self.any(&[0.1, 3.0, 1.0, 16777216.0, 1.0000001]));
            let operands = [value, self.any(&[other, constant, constant])];
            value = flagged(b, Flags::EXACT, self.any(&[FAdd, FSub, FMul]), &operands);
        }
        // Without a mode, the device chooses what becomes of a denormal.
        if self.has(Features::FLOAT_MODES) && self.one_in(2) {
            for _ in 0..2 {
                let tiny = float(b, 1e-22);
                value = flagged(b, Flags::EXACT, FMul, &[value, tiny]);
            }
        }
        // A driver need not keep the sign of a zero.
        let bits = b.bitcast(value, Type::U32);
        b.iand(bits, u32::MAX >> 1)
    }
}
