//! The types that a module's capabilities let the optimizer compute with.

use tepui_ir::{FloatFormat, Module, StorageOnlyTypes, Type, Types};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    stored_only: StorageOnlyTypes,
}

impl Target {
    pub(crate) fn of(module: &Module) -> Self {
        Self { stored_only: StorageOnlyTypes::of(module.environment()) }
    }

    /// Whether the type may have constants and arithmetic, and not just be loaded, stored and converted.
    #[inline]
    pub(crate) fn computes_with(&self, types: &Types, ty: Type) -> bool {
        match types.bits(ty) {
            4 | 6 => !types.is_float(ty),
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
