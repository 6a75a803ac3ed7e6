//! The 8- and 16-bit types that a module may only load, store and convert.

use crate::{Capability, Environment, FloatFormat, Type, Types};

/// The narrow types for which a module declares storage but no arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct StoredOnly {
    int8: bool,
    int16: bool,
    float16: bool,
}

impl StoredOnly {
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

    /// Those of a module with this environment.
    pub fn of(environment: &Environment) -> Self {
        let any = |list: &[Capability]| list.iter().any(|&capability| environment.enables(capability));
        let (stores_8, stores_16) = (any(Self::STORAGE_8), any(Self::STORAGE_16));
        Self {
            int8: stores_8 && !environment.enables(Capability::Int8),
            int16: stores_16 && !environment.enables(Capability::Int16),
            float16: stores_16 && !environment.enables(Capability::Float16),
        }
    }

    /// Whether there is any.
    #[inline]
    pub fn any(self) -> bool {
        self.int8 || self.int16 || self.float16
    }

    /// Whether the type is one of them, or a vector of one.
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
