//! The table of a module's types.
//!
//! A [`Type`] is an index into the table. Each entry caches what passes often ask, such as its lane count and whether it
//! holds a pointer, so that no query walks a nested type. Adding a type with a layout also adds its *bare* form, the same
//! type without offsets and strides, which is what a value loaded from such memory has.

mod kind;
mod layout;
mod query;

use rustc_hash::FxHashMap;

pub use kind::{
    Dimension, Extent, FloatFormat, ImageType, ImageUsage, MatrixLayout, Member, OpaqueType, Permission,
    Pointer, StructType, TypeKind,
};

use crate::{Argument, Modes, Name, Qualifiers, Type};

macro_rules! predefined {
    ($($index:literal $name:ident $text:literal $kind:expr;)*) => {
        impl Type {
            $(#[doc = concat!("`", $text, "`, which has this handle in every module.")]
            pub const $name: Self = Self($index);)*
        }
        const PREDEFINED: &[TypeEntry] = &[$(TypeEntry::of_scalar(Type($index), $kind)),*];
    };
}

predefined! {
    0 VOID "void" TypeKind::Void;
    1 BOOL "bool" TypeKind::Bool;
    2 U8 "u8" TypeKind::Int { bits: 8, signed: false };
    3 I8 "i8" TypeKind::Int { bits: 8, signed: true };
    4 U16 "u16" TypeKind::Int { bits: 16, signed: false };
    5 I16 "i16" TypeKind::Int { bits: 16, signed: true };
    6 U32 "u32" TypeKind::Int { bits: 32, signed: false };
    7 I32 "i32" TypeKind::Int { bits: 32, signed: true };
    8 U64 "u64" TypeKind::Int { bits: 64, signed: false };
    9 I64 "i64" TypeKind::Int { bits: 64, signed: true };
    10 F16 "f16" TypeKind::Float(FloatFormat::F16);
    11 F32 "f32" TypeKind::Float(FloatFormat::F32);
    12 F64 "f64" TypeKind::Float(FloatFormat::F64);
}

fn predefined(kind: TypeKind) -> Option<Type> {
    match kind {
        TypeKind::Void => Some(Type::VOID),
        TypeKind::Bool => Some(Type::BOOL),
        TypeKind::Int { bits: bits @ (8 | 16 | 32 | 64), signed } => {
            Some(Type(Type::U8.0 + 2 * (bits.ilog2() - 3) + u32::from(signed)))
        }
        TypeKind::Float(FloatFormat::F16) => Some(Type::F16),
        TypeKind::Float(FloatFormat::F32) => Some(Type::F32),
        TypeKind::Float(FloatFormat::F64) => Some(Type::F64),
        _ => None,
    }
}

/// A type, with cached answers to the queries that would otherwise walk its parts.
#[derive(Clone, Copy, Debug)]
struct TypeEntry {
    kind: TypeKind,
    bare: Type,
    /// The type of a lane, column or element, with its layout.
    element: Option<Type>,
    /// The type of a lane, or the type itself.
    scalar: Type,
    lanes: u32,
    /// The width of a scalar or of a vector's lane; 0 for other types.
    bits: u32,
    contents: Contents,
}

impl TypeEntry {
    /// The entry of a type that has no parts.
    const fn of_scalar(ty: Type, kind: TypeKind) -> Self {
        let bits = match kind {
            TypeKind::Bool => 1,
            TypeKind::Int { bits, .. } => bits,
            TypeKind::Float(format) => format.bits(),
            _ => 0,
        };
        Self { kind, bare: ty, element: None, scalar: ty, lanes: 1, bits, contents: Contents::NONE }
    }
}

/// A summary of a type's members and elements, at any depth. It does not look through pointers.
#[derive(Clone, Copy, Debug)]
struct Contents {
    pointers: Modes,
    qualifiers: Qualifiers,
    depth: u32,
    handle: bool,
    runtime_array: bool,
    lacks_layout: bool,
    undefined: bool,
}

impl Contents {
    const NONE: Self = Self {
        pointers: Modes::empty(),
        qualifiers: Qualifiers::empty(),
        depth: 0,
        handle: false,
        runtime_array: false,
        lacks_layout: false,
        undefined: false,
    };

    fn holding(self, part: Self) -> Self {
        Self {
            pointers: self.pointers | part.pointers,
            qualifiers: self.qualifiers | part.qualifiers,
            depth: self.depth.max(part.depth.saturating_add(1)),
            handle: self.handle | part.handle,
            runtime_array: self.runtime_array | part.runtime_array,
            lacks_layout: self.lacks_layout | part.lacks_layout,
            undefined: self.undefined | part.undefined,
        }
    }
}

#[derive(Clone, Debug, Default)]
struct StructEntry {
    definition: StructType,
    /// The laid-out struct that this one was made from by stripping the layout.
    stripped_from: Option<Type>,
    /// The qualifiers that every member declares.
    common_qualifiers: Qualifiers,
}

/// The types of a module.
///
/// Structs are nominal. Every other type is interned, so types are compared by their handles. Layout
/// lives on the type, and each type has a [`bare`](Self::bare) form without it, which values have.
#[derive(Clone, Debug)]
pub struct Types {
    entries: Vec<TypeEntry>,
    interned: FxHashMap<TypeKind, Type>,
    structs: Vec<StructEntry>,
    opaques: Vec<OpaqueType>,
    interned_opaques: FxHashMap<OpaqueType, Type>,
    aliases: Vec<(Name, Type)>,
    pub(crate) has_narrow_pointers: bool,
}

impl Default for Types {
    fn default() -> Self {
        const USUAL_COUNT: usize = 56;
        let mut types = Self {
            entries: Vec::with_capacity(PREDEFINED.len() + USUAL_COUNT),
            interned: FxHashMap::with_capacity_and_hasher(USUAL_COUNT, Default::default()),
            structs: Vec::with_capacity(8),
            opaques: Vec::new(),
            interned_opaques: FxHashMap::default(),
            aliases: Vec::new(),
            has_narrow_pointers: false,
        };
        types.entries.extend_from_slice(PREDEFINED);
        types
    }
}

impl crate::Reusable for Types {
    fn reset(&mut self) {
        let Self { entries, interned, structs, opaques, interned_opaques, aliases, has_narrow_pointers } =
            self;
        *has_narrow_pointers = false;
        entries.truncate(PREDEFINED.len());
        interned.reset();
        structs.clear();
        opaques.clear();
        interned_opaques.clear();
        aliases.clear();
    }
}

impl Types {
    /// The type of that kind.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if let Some(ty) = predefined(kind) {
            return ty;
        }
        // The types that it implies are added first, so that finding it and adding it take one look-up.
        let bare = self.bare_kind(kind).map(|bare| self.intern(bare));
        let element = match kind {
            TypeKind::Matrix { column, layout: Some(MatrixLayout { stride, row_major: true }), .. } => {
                let (element, lanes) = (self.scalar(column), self.lanes(column));
                Some(self.intern(TypeKind::Vector { element, lanes, stride: Some(stride) }))
            }
            TypeKind::Matrix { column: element, .. }
            | TypeKind::Vector { element, .. }
            | TypeKind::Array { element, .. } => Some(element),
            _ => None,
        };
        let next = Type(self.entries.len() as u32);
        let ty = *self.interned.entry(kind).or_insert(next);
        if ty == next { self.push(kind, bare, element, self.contents_of(kind)) } else { ty }
    }

    /// An integer type.
    pub fn int(&mut self, bits: u32, signed: bool) -> Type {
        self.intern(TypeKind::Int { bits, signed })
    }

    /// A vector type.
    pub fn vector(&mut self, element: Type, lanes: u32) -> Type {
        self.intern(TypeKind::Vector { element, lanes, stride: None })
    }

    /// A vector of that many lanes, or the scalar itself for one.
    pub fn scalar_or_vector(&mut self, scalar: Type, lanes: u32) -> Type {
        if lanes == 1 { scalar } else { self.vector(scalar, lanes) }
    }

    /// A scalar or vector shaped like `shape`, of another scalar type.
    pub fn with_scalar(&mut self, shape: Type, scalar: Type) -> Type {
        if self.is_vector(shape) { self.vector(scalar, self.lanes(shape)) } else { scalar }
    }

    /// An unsigned integer of this width, or a vector of them with as many lanes as `ty`.
    pub fn unsigned_like(&mut self, ty: Type, bits: u32) -> Type {
        let scalar = self.int(bits, false);
        self.with_scalar(ty, scalar)
    }

    /// A matrix type with no layout.
    pub fn matrix(&mut self, column: Type, columns: u32) -> Type {
        self.intern(TypeKind::Matrix { column, columns, layout: None })
    }

    /// An array type with no layout.
    pub fn array(&mut self, element: Type, length: impl Into<Extent>) -> Type {
        self.intern(TypeKind::Array { element, length: Some(length.into()), stride: None })
    }

    /// An array type with a stride. With no length it is a runtime array.
    pub fn strided_array(&mut self, element: Type, length: Option<Extent>, stride: u32) -> Type {
        self.intern(TypeKind::Array { element, length, stride: Some(stride.into()) })
    }

    /// A pointer type with no stride.
    pub fn pointer(&mut self, modes: impl Into<Modes>, pointee: Type) -> Type {
        self.intern(TypeKind::Pointer(Pointer::new(modes, pointee)))
    }

    /// An opaque type.
    pub fn opaque(&mut self, opaque: OpaqueType) -> Type {
        if let Some(&ty) = self.interned_opaques.get(&opaque) {
            return ty;
        }
        let kind = TypeKind::Opaque { index: self.opaques.len() as u32 };
        let named = opaque.arguments.iter().filter_map(|argument| match *argument {
            Argument::Type(ty) => Some(ty),
            _ => None,
        });
        // The arguments' depths are summed. The text form spells out every argument, so its size could otherwise double
        // at each level.
        let depths = named.chain(opaque.element).map(|ty| self.entry(ty).contents.depth.saturating_add(1));
        let depth = depths.fold(0, u32::saturating_add);
        // One with elements may be a vector of any length, whose lanes lie side by side in a block.
        let lacks_layout = opaque.element.is_none();
        let contents = Contents { handle: opaque.handle, lacks_layout, depth, ..Contents::NONE };
        let ty = self.push(kind, None, opaque.element, contents);
        self.interned.insert(kind, ty);
        self.opaques.push(opaque.clone());
        self.interned_opaques.insert(opaque, ty);
        ty
    }

    /// A new struct, distinct from every other.
    pub fn add_struct(&mut self, definition: StructType) -> Type {
        let ty = self.declare_struct();
        self.define_struct(ty, definition, None);
        ty
    }

    /// A new struct that only pointers may mention until it is defined. This is how cycles are made.
    pub fn declare_struct(&mut self) -> Type {
        let kind = TypeKind::Struct { index: self.structs.len() as u32 };
        self.structs.push(StructEntry::default());
        let ty = self.push(kind, None, None, Contents { undefined: true, ..Contents::NONE });
        self.interned.insert(kind, ty);
        ty
    }

    /// Defines a declared struct.
    ///
    /// If it has a layout, its values are of the struct `bare`, or of a stripped copy made here.
    ///
    /// # Panics
    ///
    /// If `ty` is not a struct that awaits its definition.
    pub fn define_struct(&mut self, ty: Type, definition: StructType, bare: Option<Type>) {
        let (TypeKind::Struct { index }, false) = (self.kind(ty), self.is_defined(ty)) else {
            panic!("only a declared struct can be defined");
        };
        let mut contents = Contents::NONE;
        let mut has_layout = false;
        for member in &definition.members {
            contents = contents.holding(self.entry(member.ty).contents);
            contents.qualifiers |= member.attributes.qualifiers;
            contents.lacks_layout |= member.offset.is_none();
            has_layout |= member.offset.is_some() || !self.is_bare(member.ty);
        }
        let bare = bare.unwrap_or_else(|| if has_layout { self.strip_struct(ty, &definition) } else { ty });
        let qualifiers = definition.members.iter().map(|member| member.attributes.qualifiers);
        self.structs[index as usize].common_qualifiers = qualifiers.reduce(|a, b| a & b).unwrap_or_default();
        self.structs[index as usize].definition = definition;
        let entry = &mut self.entries[ty.0 as usize];
        (entry.bare, entry.contents) = (bare, contents);
    }

    /// Records `name` as another name for `target`, which it returns.
    pub fn alias(&mut self, name: impl Into<Name>, target: Type) -> Type {
        self.aliases.push((name.into(), target));
        target
    }

    /// Each alias, with its target.
    pub fn aliases(&self) -> impl Iterator<Item = (&str, Type)> {
        self.aliases.iter().map(|(name, target)| (&**name, *target))
    }

    /// Every type made so far, in use or not.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Type> + use<> {
        (0..self.entries.len() as u32).map(Type)
    }

    pub(crate) fn aliases_mut(&mut self) -> &mut Vec<(Name, Type)> {
        &mut self.aliases
    }

    pub(crate) fn strip_names(&mut self) {
        self.aliases.clear();
        for StructEntry { definition, .. } in &mut self.structs {
            definition.name = Name::default();
            definition.members.iter_mut().for_each(|member| member.name = Name::default());
        }
    }

    /// The decorations of each struct, and of each of its members.
    pub(crate) fn struct_decorations_mut(&mut self) -> impl Iterator<Item = &mut Vec<crate::Decoration>> {
        self.structs.iter_mut().flat_map(|StructEntry { definition, .. }| {
            let members = definition.members.iter_mut().map(|member| &mut member.attributes.decorations);
            members.chain([&mut definition.decorations])
        })
    }

    /// The qualifiers that every member of a struct declares.
    pub(crate) fn common_qualifiers(&self, ty: Type) -> Qualifiers {
        match self.kind(ty) {
            TypeKind::Struct { index } => self.structs[index as usize].common_qualifiers,
            _ => Qualifiers::empty(),
        }
    }

    /// The laid-out struct that `ty` is the stripped copy of.
    pub fn stripped_from(&self, ty: Type) -> Option<Type> {
        match self.kind(ty) {
            TypeKind::Struct { index } => self.structs[index as usize].stripped_from,
            _ => None,
        }
    }

    #[inline]
    fn entry(&self, ty: Type) -> &TypeEntry {
        &self.entries[ty.0 as usize]
    }

    #[inline]
    fn push(
        &mut self,
        kind: TypeKind,
        bare: Option<Type>,
        element: Option<Type>,
        contents: Contents,
    ) -> Type {
        let ty = Type(self.entries.len() as u32);
        let mut entry =
            TypeEntry { bare: bare.unwrap_or(ty), element, contents, ..TypeEntry::of_scalar(ty, kind) };
        if let TypeKind::Vector { element, lanes, .. } = kind {
            (entry.scalar, entry.lanes, entry.bits) = (element, lanes, self.bits(element));
        }
        self.entries.push(entry);
        ty
    }

    /// The kind without its layout, if it has one.
    fn bare_kind(&self, kind: TypeKind) -> Option<TypeKind> {
        match kind {
            TypeKind::Vector { element, lanes, stride: Some(_) } => {
                Some(TypeKind::Vector { element, lanes, stride: None })
            }
            TypeKind::Matrix { column, columns, layout: Some(_) } => {
                Some(TypeKind::Matrix { column, columns, layout: None })
            }
            TypeKind::Array { element, length, stride } if stride.is_some() || !self.is_bare(element) => {
                Some(TypeKind::Array { element: self.bare(element), length, stride: None })
            }
            _ => None,
        }
    }

    fn contents_of(&self, kind: TypeKind) -> Contents {
        let none = Contents::NONE;
        match kind {
            TypeKind::Matrix { layout, .. } => Contents { lacks_layout: layout.is_none(), ..none },
            TypeKind::Array { element, length, stride } => {
                Contents { runtime_array: length.is_none(), lacks_layout: stride.is_none(), ..none }
                    .holding(self.entry(element).contents)
            }
            TypeKind::Pointer(pointer) => {
                let depth = self.entry(pointer.pointee).contents.depth.saturating_add(1);
                // A pointer names a struct and does not hold it, so long chains of structs stay shallow.
                // A stripped copy has no name of its own.
                let is_named = self.as_struct(pointer.pointee).is_some()
                    && self.stripped_from(pointer.pointee).is_none();
                let depth = if is_named { 0 } else { depth };
                Contents { pointers: pointer.modes, depth, ..none }
            }
            TypeKind::Image(_) | TypeKind::Sampler { .. } | TypeKind::SampledImage(_) => {
                Contents { handle: true, lacks_layout: true, ..none }
            }
            _ => none,
        }
    }

    fn strip_struct(&mut self, laid_out: Type, definition: &StructType) -> Type {
        let strip = |member: &Member| Member::new(member.name.clone(), self.bare(member.ty));
        let members = definition.members.iter().map(strip).collect();
        let stripped = self.declare_struct();
        self.structs.last_mut().expect("it was just declared").stripped_from = Some(laid_out);
        self.define_struct(stripped, StructType::new(definition.name.clone(), members), None);
        stripped
    }
}
