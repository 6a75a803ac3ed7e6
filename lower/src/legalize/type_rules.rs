//! Which integer widths and vector lengths are legal on the target, and which types hold the illegal ones.

use tepui_ir::{Capability, Module, StorageOnlyTypes, Type, Types};

use super::{Features, Target};

/// The width of the words that wide integers are split into.
pub(super) const WORD: u32 = 32;

/// The part of a target that is about types, and so is the same for every instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct TypeRules {
    features: Features,
    max_lanes: u32,
    /// Whether the module states its capabilities and `Int16` is not among them, so that nothing may be promoted to it.
    lacks_int16: bool,
    stored_only: StorageOnlyTypes,
    /// Whether the result need not be valid SPIR-V.
    pub(super) is_native: bool,
}

impl TypeRules {
    pub(super) fn new(module: &Module, target: &Target) -> Self {
        let mut features = target.features;
        if features.contains(Features::SPLIT_INT64_MEMORY) {
            features |= Features::SPLIT_INT64;
        }
        Self {
            features,
            max_lanes: target.max_lanes,
            is_native: target.is_native,
            lacks_int16: !target.is_native
                && module.environment().enables(Capability::Shader)
                && !module.environment().enables(Capability::Int16),
            stored_only: StorageOnlyTypes::of(module.environment()),
        }
    }

    #[inline]
    pub(super) fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether integers of this width are computed on as words.
    #[inline]
    pub(super) fn splits(self, bits: u32) -> bool {
        (bits > WORD && self.has(Features::SPLIT_INT64)) || (bits > 64 && self.has(Features::WIDE_INTEGERS))
    }

    /// The width that an integer is computed in: a native one, or a whole number of words.
    #[inline]
    pub(super) fn held_bits(self, bits: u32) -> u32 {
        if self.splits(bits) {
            return bits.next_multiple_of(WORD);
        }
        match if self.has(Features::ODD_WIDTHS) { memory_bits(bits) } else { bits } {
            8 if !self.has(Features::WIDEN_INT8) => 8,
            8 | 16 => {
                if self.has(Features::WIDEN_INT16) || (self.lacks_int16 && bits != 16) {
                    32
                } else {
                    16
                }
            }
            bits => bits,
        }
    }

    /// Whether the type is an integer, or a vector of them, that is promoted to a wider one.
    #[inline]
    pub(super) fn is_widened(self, types: &Types, ty: Type) -> bool {
        self.held_bits(types.bits(ty)) != types.bits(ty) && types.is_int(ty)
    }

    /// Whether the type is an integer, or a vector of them, that is split into words.
    #[inline]
    pub(super) fn is_split(self, types: &Types, ty: Type) -> bool {
        self.splits(types.bits(ty)) && types.is_int(ty)
    }

    /// Whether it is an integer of a width that the target lacks, or a vector of them.
    #[inline]
    pub(super) fn lacks_width(self, types: &Types, ty: Type) -> bool {
        types.bits(ty) != WORD && (self.is_widened(types, ty) || self.is_split(types, ty))
    }

    /// Whether a vector of that many lanes is too short or too long.
    #[inline]
    pub(super) fn lacks_lanes(self, lanes: u32) -> bool {
        self.has(Features::VECTOR_LENGTHS) && !(2..=self.max_lanes).contains(&lanes)
    }

    /// Whether the type is a vector that cannot stay one: its length is illegal, or its lanes are split into words.
    #[inline]
    pub(super) fn lacks_vector(self, types: &Types, ty: Type) -> bool {
        types.is_vector(ty) && (self.lacks_lanes(types.lanes(ty)) || self.is_split(types, ty))
    }

    /// Whether the type is an illegal scalar or vector.
    #[inline]
    pub(super) fn lacks(self, types: &Types, ty: Type) -> bool {
        self.lacks_width(types, ty) || self.lacks_vector(types, ty)
    }

    /// Whether it is a scalar or a vector that not even memory can hold.
    pub(super) fn lacks_in_memory(self, types: &Types, ty: Type) -> bool {
        let lacks_scalar = self.lacks_width(types, ty) && !self.stores_natively(types.bits(ty));
        lacks_scalar || (types.is_vector(ty) && self.lacks_lanes(types.lanes(ty)))
    }

    /// Whether memory has integers of just this width.
    pub(super) fn stores_natively(self, bits: u32) -> bool {
        matches!(bits, 8 | 16 | 32) || (bits == 64 && !self.has(Features::SPLIT_INT64_MEMORY))
    }

    /// The most lanes of this type that an operation may take at once.
    #[inline]
    pub(super) fn most_lanes(self, types: &Types, ty: Type) -> u32 {
        match self.has(Features::VECTOR_LENGTHS) {
            _ if self.is_split(types, ty) => 1,
            true => self.max_lanes,
            false => u32::MAX,
        }
    }

    /// Whether the module may only load, store and convert the type, and so not take its lanes apart.
    pub(super) fn is_only_stored(self, types: &Types, ty: Type) -> bool {
        self.stored_only.has(types, ty)
    }
}

/// The bits that an integer takes in memory.
#[inline]
pub(super) fn memory_bits(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

/// An integer or a vector of them like `ty`, of another width.
pub(super) fn with_bits(types: &mut Types, ty: Type, bits: u32) -> Type {
    let scalar = types.int(bits, types.is_signed(ty));
    types.with_scalar(ty, scalar)
}
