//! What a module's declarations allow the optimizer to do.

use tepui_ir::internal::StoredOnly;
use tepui_ir::{Attributes, DecorationKind, ExecutionModeKind, FloatFormat, Mode, Module, Type, Types};

/// How freely floats may be rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Floats {
    /// As real numbers, where an instruction is not marked exact. This is Vulkan's default.
    Real,
    /// Only in ways that keep every bit.
    Exact,
    /// Not at all: the device rounds or flushes otherwise than the evaluator does.
    Frozen,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) floats: Floats,
    stored_only: StoredOnly,
}

impl Target {
    pub(crate) fn of(module: &Module) -> Self {
        Self { floats: floats(module), stored_only: StoredOnly::of(module.environment()) }
    }

    /// Whether the type may have constants and arithmetic, and not just be loaded, stored and converted.
    #[inline]
    pub(crate) fn computes_with(&self, types: &Types, ty: Type) -> bool {
        match types.bits(ty) {
            8 | 16 => {
                types.float_format(ty).is_none_or(|format| format == FloatFormat::F16)
                    && !self.stored_only.has(types, ty)
            }
            _ => true,
        }
    }

    /// Whether every type may be taken out of a composite.
    pub(crate) fn computes_with_all(&self) -> bool {
        !self.stored_only.any()
    }
}

fn floats(module: &Module) -> Floats {
    use ExecutionModeKind as Kind;
    let modes = module.entry_points().iter().flat_map(|entry| &entry.modes);
    let by_mode = modes.map(|mode| match mode.kind {
        Kind::DenormFlushToZero | Kind::RoundingModeRTZ => Floats::Frozen,
        Kind::DenormPreserve
        | Kind::SignedZeroInfNanPreserve
        | Kind::RoundingModeRTE
        | Kind::FPFastMathDefault => Floats::Exact,
        _ => Floats::Real,
    });
    // An invariant output must come out the same in every shader that computes it, whatever surrounds it.
    let is_invariant = |attributes: &Attributes| attributes.decoration(DecorationKind::Invariant).is_some();
    let types = module.types();
    let has_invariant = module.variables().any(|(_, data)| {
        let members = || types.members(types.without_arrays(data.ty)).iter();
        data.mode == Mode::Output
            && (is_invariant(&data.attributes) || members().any(|member| is_invariant(&member.attributes)))
    });
    by_mode.fold(if has_invariant { Floats::Exact } else { Floats::Real }, Floats::max)
}
