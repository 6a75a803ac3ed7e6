//! Counts the work in a module by kind, to compare what passes make of it.

use crate::Module;
use crate::ir::analysis::{Cfg, Liveness};
use crate::ir::{Error, Mode, Op, Qualifiers, Type, Types, Variable};

/// How much work a module's code holds. Each instruction counts once, however often it runs.
///
/// ```
/// let module = tepui::read(b"tepui 1 fn @f(%v: vec4<f32>) -> vec4<f32> { %w = fadd %v, %v  return %w }")?;
/// let stats = tepui::Stats::of(&module)?;
/// assert_eq!((stats.instructions, stats.arithmetic, stats.pressure), (2, 4, 4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The instructions in functions.
    pub instructions: u64,
    /// The ALU ops, each counted once for each lane of its widest operand or result.
    pub arithmetic: u64,
    /// The loads, stores, copies and atomics.
    pub accesses: u64,
    /// The image operations.
    pub images: u64,
    /// The `if`s and `switch`es.
    pub branches: u64,
    /// The loops.
    pub loops: u64,
    /// The calls.
    pub calls: u64,
    /// The bytes of the locals and the writable private variables, without padding. A length that is not fixed counts as 1.
    pub scratch_bytes: u64,
    /// The highest [register pressure](Liveness::pressure) in any function.
    pub pressure: u64,
}

impl Stats {
    /// Counts them.
    ///
    /// # Errors
    ///
    /// If a function is [too large](Liveness::check_size) for its pressure to be found.
    pub fn of(module: &Module) -> Result<Self, Error> {
        let (types, mut stats) = (module.types(), Self::default());
        let is_scratch = |&variable: &Variable| {
            let data = &module[variable];
            data.mode == Mode::Private && !data.attributes.qualifiers.contains(Qualifiers::NON_WRITABLE)
        };
        let mut scratch: Vec<_> =
            module.variables().map(|(variable, _)| variable).filter(is_scratch).collect();
        for function in module.iter_functions() {
            scratch.extend(module[function].locals());
            for view in module.insts_within(module[function].body()).map(|inst| module.view(inst)) {
                stats.instructions += 1;
                match view.op() {
                    Op::Alu(_) => {
                        let values = view.iter_operands().chain(view.results().iter().copied());
                        stats.arithmetic +=
                            values.map(|it| lanes(types, module.type_of(it))).max().unwrap_or(1);
                    }
                    Op::Load(_) | Op::Store(_) | Op::Copy(..) | Op::Atomic(_) => stats.accesses += 1,
                    Op::LoadAt(..) | Op::StoreAt(..) | Op::AtomicAt(..) => stats.accesses += 1,
                    Op::Image(_) => stats.images += 1,
                    Op::If | Op::Switch => stats.branches += 1,
                    Op::Loop => stats.loops += 1,
                    Op::Call(_) => stats.calls += 1,
                    _ => {}
                }
            }
            let cfg = Cfg::new(module, function);
            Liveness::check_size(&cfg)?;
            let liveness = Liveness::new(&cfg);
            stats.pressure =
                cfg.blocks().map(|block| liveness.pressure(block)).fold(stats.pressure, u64::max);
        }
        let mut sizes = crate::ir::SideTable::new();
        let bytes = scratch.into_iter().map(|variable| bytes_of(types, module[variable].ty, &mut sizes));
        stats.scratch_bytes = bytes.fold(0, u64::saturating_add);
        Ok(stats)
    }

    /// Each figure, with its name.
    pub fn figures(&self) -> impl ExactSizeIterator<Item = (&'static str, u64)> + use<> {
        [
            ("instructions", self.instructions),
            ("arithmetic", self.arithmetic),
            ("accesses", self.accesses),
            ("images", self.images),
            ("branches", self.branches),
            ("loops", self.loops),
            ("calls", self.calls),
            ("scratch-bytes", self.scratch_bytes),
            ("pressure", self.pressure),
        ]
        .into_iter()
    }
}

fn lanes(types: &Types, ty: Type) -> u64 {
    match types.element(ty).zip(types.part_count(ty)).filter(|_| types.is_matrix(ty)) {
        Some((column, count)) => u64::from(count * types.lanes(column)),
        None => types.lanes(ty).max(1).into(),
    }
}

/// `known` keeps nested structs from taking exponential time.
fn bytes_of(types: &Types, ty: Type, known: &mut crate::ir::SideTable<Type, Option<u64>>) -> u64 {
    if let Some(bytes) = known[ty] {
        return bytes;
    }
    let bytes = match types.element(ty) {
        Some(element) => {
            bytes_of(types, element, known).saturating_mul(types.part_count(ty).unwrap_or(1).into())
        }
        None if types.is_scalar(ty) => types.scalar_size(ty).unwrap_or(0).into(),
        None => {
            types.members(ty).iter().fold(0u64, |sum, it| sum.saturating_add(bytes_of(types, it.ty, known)))
        }
    };
    known[ty] = Some(bytes);
    bytes
}
