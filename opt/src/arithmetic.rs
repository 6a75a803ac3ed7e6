//! The types on which a module's capabilities allow arithmetic.
//!
//! With only the capabilities for 8-bit or 16-bit storage, a module may load, store and convert those types,
//! but have no constants or arithmetic of them. The simplifier must not introduce any.

use tepui_ir::{FloatFormat, Module, StorageOnlyTypes, Type, Types};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ArithmeticTypes {
    stored_only: StorageOnlyTypes,
}

impl ArithmeticTypes {
    pub(crate) fn of(module: &Module) -> Self {
        Self { stored_only: StorageOnlyTypes::of(module.environment()) }
    }

    /// Whether the type may have constants and arithmetic, and not just be loaded, stored and converted.
    #[inline(always)]
    pub(crate) fn supports(&self, types: &Types, ty: Type) -> bool {
        types.bits(ty) == 32 || self.supports_width(types, ty)
    }

    fn supports_width(&self, types: &Types, ty: Type) -> bool {
        match types.bits(ty) {
            4 | 6 => !types.is_float(ty),
            8 | 16 => {
                types.float_format(ty).is_none_or(|format| format == FloatFormat::F16)
                    && !self.stored_only.has(types, ty)
            }
            _ => true,
        }
    }

    /// Whether no type is limited to storage, so that any part may be extracted from any composite.
    pub(crate) fn supports_all(&self) -> bool {
        !self.stored_only.any()
    }
}
