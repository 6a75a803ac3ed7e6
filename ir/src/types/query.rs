//! Predicates on types, and helpers that take them apart.

use super::{Extent, FloatFormat, ImageType, Member, OpaqueType, Pointer, StructType, TypeKind, Types};
use crate::{Modes, Qualifiers, Type};

impl Types {
    /// What the type is.
    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.entry(ty).kind
    }

    /// The type without its layout: what loading it gives.
    #[inline]
    pub fn bare(&self, ty: Type) -> Type {
        self.entry(ty).bare
    }

    /// Whether it carries no layout at all.
    #[inline]
    pub fn is_bare(&self, ty: Type) -> bool {
        self.bare(ty) == ty
    }

    /// Whether every part of it has a known place in memory.
    #[inline]
    pub fn has_layout(&self, ty: Type) -> bool {
        !self.entry(ty).contents.lacks_layout
    }

    /// Whether every struct in it has been defined.
    #[inline]
    pub fn is_defined(&self, ty: Type) -> bool {
        !self.entry(ty).contents.undefined
    }

    /// The type of a vector's lanes. Any other type is returned as it is.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        self.entry(ty).scalar
    }

    /// The lanes of a vector, and 1 for any other type.
    #[inline]
    pub fn lanes(&self, ty: Type) -> u32 {
        self.entry(ty).lanes
    }

    /// The width of a scalar or of a vector's lane: 1 for booleans, and 0 for other types.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        self.entry(ty).bits
    }

    /// The bits that a bitcast sees: those of every lane and element, with no padding and 1 for a boolean.
    ///
    /// `None` unless it is a scalar, a vector, or an array of those whose length is fixed.
    pub fn logical_bits(&self, mut ty: Type) -> Option<u64> {
        let mut count = 1u64;
        while let TypeKind::Array { element, length, .. } = self.kind(ty) {
            count = count.checked_mul(length?.fixed()?.into())?;
            ty = element;
        }
        count.checked_mul(u64::from(self.bits(ty)) * u64::from(self.lanes(ty))).filter(|&bits| bits != 0)
    }

    /// Whether it is a boolean, an integer or a float, or a vector of those.
    #[inline]
    pub fn is_primitive(&self, ty: Type) -> bool {
        self.bits(ty) != 0
    }

    /// Whether it is a boolean, an integer or a float.
    #[inline]
    pub fn is_scalar(&self, ty: Type) -> bool {
        self.is_primitive(ty) && !self.is_vector(ty)
    }

    /// Whether it is a vector.
    #[inline]
    pub fn is_vector(&self, ty: Type) -> bool {
        self.scalar(ty) != ty
    }

    /// Whether it is a matrix.
    #[inline]
    pub fn is_matrix(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Matrix { .. })
    }

    /// Whether it is an array or a struct.
    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Array { .. } | TypeKind::Struct { .. })
    }

    /// Whether it is a boolean or a vector of them.
    #[inline]
    pub fn is_bool(&self, ty: Type) -> bool {
        self.scalar(ty) == Type::BOOL
    }

    /// Whether it is an integer or a vector of them.
    #[inline]
    pub fn is_int(&self, ty: Type) -> bool {
        matches!(self.kind(self.scalar(ty)), TypeKind::Int { .. })
    }

    /// Whether it is an integer declared signed, or a vector of them.
    #[inline]
    pub fn is_signed(&self, ty: Type) -> bool {
        matches!(self.kind(self.scalar(ty)), TypeKind::Int { signed: true, .. })
    }

    /// Whether it is a float or a vector of them.
    #[inline]
    pub fn is_float(&self, ty: Type) -> bool {
        self.float_format(ty).is_some()
    }

    /// Whether it is, or holds, an image, a sampler or another handle.
    #[inline]
    pub fn holds_handle(&self, ty: Type) -> bool {
        self.entry(ty).contents.handle
    }

    /// Whether it is, or holds, a runtime array.
    #[inline]
    pub fn holds_runtime_array(&self, ty: Type) -> bool {
        self.entry(ty).contents.runtime_array
    }

    /// The modes of the type if it is a pointer, or of all the pointers among its members and elements.
    #[inline]
    pub fn held_pointers(&self, ty: Type) -> Modes {
        self.entry(ty).contents.pointers
    }

    /// The qualifiers that its members declare, at any depth.
    #[inline]
    pub(crate) fn held_qualifiers(&self, ty: Type) -> Qualifiers {
        self.entry(ty).contents.qualifiers
    }

    /// How many levels of arrays and structs the type nests. [`limits`](crate::limits) bounds it.
    pub fn depth(&self, ty: Type) -> usize {
        self.entry(ty).contents.depth as usize
    }

    /// The format of a float or of a vector of them.
    #[inline]
    pub fn float_format(&self, ty: Type) -> Option<FloatFormat> {
        match self.kind(self.scalar(ty)) {
            TypeKind::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Its modes and pointee, if it is a pointer.
    #[inline]
    pub fn as_pointer(&self, ty: Type) -> Option<Pointer> {
        match self.kind(ty) {
            TypeKind::Pointer(pointer) => Some(pointer),
            _ => None,
        }
    }

    /// Its definition, if it is a struct.
    #[inline]
    pub fn as_struct(&self, ty: Type) -> Option<&StructType> {
        match self.kind(ty) {
            TypeKind::Struct { index } => Some(&self.structs[index as usize].definition),
            _ => None,
        }
    }

    /// Its name and arguments, if it is an opaque type.
    #[inline]
    pub fn as_opaque(&self, ty: Type) -> Option<&OpaqueType> {
        match self.kind(ty) {
            TypeKind::Opaque { index } => Some(&self.opaques[index as usize]),
            _ => None,
        }
    }

    /// Its description, if it is an image or a sampled image.
    pub fn as_image(&self, ty: Type) -> Option<ImageType> {
        match self.kind(ty) {
            TypeKind::Image(image) => Some(image),
            TypeKind::SampledImage(image) => self.as_image(image),
            _ => None,
        }
    }

    /// The members of a struct, and none for other types.
    #[inline]
    pub fn members(&self, ty: Type) -> &[Member] {
        self.as_struct(ty).map_or(&[], |definition| &definition.members)
    }

    /// Whether it is a struct marked `block`, as the type of a buffer or of an interface block is.
    pub fn is_block(&self, ty: Type) -> bool {
        self.as_struct(ty).is_some_and(|definition| definition.block)
    }

    /// The innermost element type of an array. Any other type is returned as it is.
    pub fn without_arrays(&self, mut ty: Type) -> Type {
        while let TypeKind::Array { element, .. } = self.kind(ty) {
            ty = element;
        }
        ty
    }

    /// The type of a lane, column or element, with its layout.
    #[inline]
    pub fn element(&self, ty: Type) -> Option<Type> {
        self.entry(ty).element
    }

    /// How many lanes, columns, elements or members it has, if the type says.
    #[inline]
    pub fn length(&self, ty: Type) -> Option<Extent> {
        match self.kind(ty) {
            TypeKind::Vector { lanes: count, .. } | TypeKind::Matrix { columns: count, .. } => {
                Some(count.into())
            }
            TypeKind::Array { length, .. } => length,
            TypeKind::Struct { .. } => Some((self.members(ty).len() as u32).into()),
            _ => None,
        }
    }

    /// Its [`length`](Self::length), if that is a number.
    #[inline]
    pub fn part_count(&self, ty: Type) -> Option<u32> {
        self.length(ty)?.fixed()
    }

    /// The type of the lane, column, element or member at `index`. `None` if there surely is none.
    #[inline(always)]
    pub fn part(&self, ty: Type, index: u32) -> Option<Type> {
        match self.element(ty) {
            Some(element) => self.part_count(ty).is_none_or(|count| index < count).then_some(element),
            None => self.members(ty).get(index as usize).map(|member| member.ty),
        }
    }

    /// Whether two types differ at most in signedness.
    #[inline]
    pub fn same_but_for_sign(&self, a: Type, b: Type) -> bool {
        let shape = |ty| (self.is_int(ty), self.bits(ty), self.lanes(ty), self.is_vector(ty));
        a == b || (self.is_int(a) && shape(a) == shape(b))
    }

    /// Whether two types differ at most in layout and in which struct they name.
    pub fn same_shape(&self, a: Type, b: Type) -> bool {
        // The worklist visits each pair once, since nested structs can name one type exponentially often.
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending = smallvec::SmallVec::<[_; 8]>::from_slice(&[(a, b)]);
        while let Some((a, b)) = pending.pop() {
            if self.bare(a) == self.bare(b) || !seen.insert((a, b)) {
                continue;
            }
            match (self.kind(a), self.kind(b)) {
                _ if self.length(a) != self.length(b) => return false,
                (TypeKind::Array { element: a, .. }, TypeKind::Array { element: b, .. }) => {
                    pending.push((a, b))
                }
                (TypeKind::Struct { .. }, TypeKind::Struct { .. }) => {
                    pending.extend(self.members(a).iter().zip(self.members(b)).map(|(a, b)| (a.ty, b.ty)));
                }
                _ => return false,
            }
        }
        true
    }
}
