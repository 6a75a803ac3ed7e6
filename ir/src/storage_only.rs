//! The 8- and 16-bit types that a module may only load, store and convert.

use crate::{Capability, Environment, FloatFormat, Type, Types};

/// The 8- and 16-bit types that a module may load, store and convert, but not compute with.
///
/// A module that declares `StorageBuffer16BitAccess` but not `Float16` runs on devices that have no `f16` arithmetic.
/// A pass must not give it any other instruction, or any constant, of that type.
#[derive(Clone, Copy, Debug)]
pub struct StorageOnlyTypes {
    int8: bool,
    int16: bool,
    float16: bool,
}

impl StorageOnlyTypes {
    const STORAGE_8: &[Capability] = &[
        Capability::StorageBuffer8BitAccess,
        Capability::UniformAndStorageBuffer8BitAccess,
        Capability::StoragePushConstant8,
        Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR,
    ];

    const STORAGE_16: &[Capability] = &[
        Capability::StorageBuffer16BitAccess,
        Capability::UniformAndStorageBuffer16BitAccess,
        Capability::StoragePushConstant16,
        Capability::StorageInputOutput16,
        Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR,
    ];

    /// The storage-only types that follow from a module's capabilities.
    pub fn of(environment: &Environment) -> Self {
        let any =
            |list: &[Capability]| environment.capabilities.iter().any(|declared| declared.enables_any(list));
        let (stores_8, stores_16) = (any(Self::STORAGE_8), any(Self::STORAGE_16));
        Self {
            int8: stores_8 && !environment.enables(Capability::Int8),
            int16: stores_16 && !environment.enables(Capability::Int16),
            float16: stores_16 && !environment.enables(Capability::Float16),
        }
    }

    /// Whether any type is storage-only.
    #[inline]
    pub fn any(self) -> bool {
        self.int8 || self.int16 || self.float16
    }

    /// Whether the type is a storage-only scalar, or a vector of one.
    #[inline]
    pub fn has(self, types: &Types, ty: Type) -> bool {
        match types.bits(ty) {
            8 => self.int8 && types.is_int(ty),
            16 if types.is_int(ty) => self.int16,
            16 => self.float16 && types.float_format(ty) == Some(FloatFormat::F16),
            _ => false,
        }
    }
}
