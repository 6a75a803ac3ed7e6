//! Where the parts of a laid-out type lie.

use rustc_hash::FxHashMap;

use super::{Extent, TypeKind, Types};
use crate::Type;

impl Types {
    /// The width of a pointer in memory: 64, or 32 in some kernels.
    #[inline]
    pub fn pointer_bits(&self) -> u32 {
        if self.has_narrow_pointers { 32 } else { 64 }
    }

    /// The unsigned integer that is as wide as a pointer: a kernel's `size_t`.
    #[inline]
    pub fn size_type(&self) -> Type {
        if self.has_narrow_pointers { Type::U32 } else { Type::U64 }
    }

    /// The bytes that a scalar, a vector's lane or a device address takes in memory.
    ///
    /// A boolean takes 4, and an integer its width rounded up to a power of two.
    #[inline]
    pub fn scalar_size(&self, ty: Type) -> Option<u32> {
        match self.bits(ty) {
            0 => self.as_pointer(ty).map(|_| self.pointer_bits() / 8),
            _ if self.is_bool(ty) => Some(4),
            bits => Some(bits.div_ceil(8).next_power_of_two()),
        }
    }

    /// The bytes that a scalar, a vector with no stride or a device address takes in memory.
    #[inline]
    pub fn packed_size(&self, ty: Type) -> u32 {
        self.scalar_size(ty).unwrap_or(1) * self.lanes(ty)
    }

    /// The bytes from one lane, column or element to the next.
    #[inline]
    pub fn stride(&self, ty: Type) -> Option<Extent> {
        match self.kind(ty) {
            TypeKind::Vector { element, stride, .. } => {
                stride.or(self.scalar_size(element)).map(Extent::Fixed)
            }
            TypeKind::Matrix { column, layout, .. } => {
                let layout = layout?;
                if layout.row_major { self.scalar_size(column) } else { Some(layout.stride) }
                    .map(Extent::Fixed)
            }
            TypeKind::Array { stride, .. } => stride,
            _ => None,
        }
    }

    /// The offset just past the type's last byte of data, so padding at the end does not count.
    ///
    /// A runtime array counts as empty. `None` if the layout is missing or symbolic, or the size overflows.
    pub fn size(&self, ty: Type) -> Option<u64> {
        self.size_with(ty, &mut FxHashMap::default())
    }

    fn size_with(&self, ty: Type, struct_sizes: &mut FxHashMap<Type, u64>) -> Option<u64> {
        if self.as_struct(ty).is_some() {
            if let Some(&size) = struct_sizes.get(&ty) {
                return Some(size);
            }
            let mut size = 0;
            for member in self.members(ty) {
                let offset = u64::from(member.offset?.fixed()?);
                size = size.max(offset.checked_add(self.size_with(member.ty, struct_sizes)?)?);
            }
            struct_sizes.insert(ty, size);
            return Some(size);
        }
        let Some(element) = self.element(ty) else { return self.scalar_size(ty).map(u64::from) };
        let stride = u64::from(self.stride(ty)?.fixed()?);
        match self.length(ty).map_or(Some(0), Extent::fixed)?.checked_sub(1) {
            Some(last) => (u64::from(last) * stride).checked_add(self.size_with(element, struct_sizes)?),
            None => Some(0),
        }
    }
}
