//! Definitions: the things that are written once, and from then on named by number.
//!
//! They are types, constants, intrinsics, sites, tags, source locations and shared names. All are
//! in one list, in which each comes after those that it mentions, so the decoder makes each as it meets it.
//!
//! The encoder defines a thing when it first has to write its number. So the list holds only what the module uses, in
//! the order of first use. It writes the definition at the end of its output, as it would anything else, and then moves
//! those bytes to the list. Whatever that definition mentions for the first time has been moved there by then.
//!
//! Only a struct can be mentioned before its definition, and only by a pointer, which is how cycles are made:
//!
//! ```text
//! struct $Node { next: ptr<global, $Node> }      DeclareStruct                    type 13
//!                                                Type: a pointer to 13            type 14
//!                                                DefineStruct 13: a member of 14
//! ```
//!
//! The encoder recurses only as deeply as types nest. A chain of pointers to structs may be of any length, so those
//! structs wait in a queue.

use super::Result;
use super::debug::Scope;
use super::state::{Decoder, Encoder};
use super::wire::Wire;
use crate::{
    Argument, Constant, Intrinsic, Location, Name, OpaqueType, Site, SourceLoc, Tags, Type, TypeKind, Value,
};

/// What a definition starts with. Each comment says what follows.
#[derive(Clone, Copy)]
enum Kind {
    /// A [`TypeKind`].
    Type,
    /// Nothing. It gives a struct its number.
    DeclareStruct,
    /// A declared struct, its [`StructType`](crate::StructType), and its bare form unless that is its stripped copy.
    DefineStruct,
    /// A laid-out struct, whose stripped copy this gives a number.
    StrippedStruct,
    /// An [`OpaqueType`].
    Opaque,
    /// A type, and the bits of a constant.
    Scalar,
    /// A type, and the four words of a constant.
    Wide,
    /// A type, and the list of a constant's parts.
    Composite,
    /// A type.
    Zero,
    /// A type.
    Undef,
    /// An [`IntrinsicData`](crate::IntrinsicData).
    Intrinsic,
    /// A [`SiteData`](crate::SiteData).
    Site,
    /// A list of names.
    Tags,
    /// A file as a [`SharedName`], a line and a column.
    Location,
    /// The string of a [`SharedName`].
    Name,
    /// The same as for `Location`, and a [`Scope`].
    ScopedLocation,
}

// As in the schema, these numbers never change.
variants! {
    Kind {
        0 Type, 1 DeclareStruct, 2 DefineStruct, 3 StrippedStruct, 4 Opaque, 5 Scalar, 6 Wide, 7 Composite, 8 Zero,
        9 Undef, 10 Intrinsic, 11 Site, 12 Tags, 13 Location, 14 Name, 15 ScopedLocation,
    };
}

/// A name that may be used many times, and so is stored once: a source file's, or a value's, which inlining copies.
#[derive(PartialEq)]
pub(super) struct SharedName(pub(super) Name);

impl Encoder<'_> {
    /// Adds a definition, whose contents `write` gives.
    fn define(&mut self, kind: Kind, write: impl FnOnce(&mut Self)) {
        let mark = self.output.mark();
        kind.write(self);
        write(self);
        self.output.move_since(mark, &mut self.definitions);
        self.definition_count += 1;
    }

    /// The number of a type, which is defined if it has not been.
    fn type_number(&mut self, ty: Type) -> u32 {
        let types = self.module.types();
        if self.is_nominal(ty) {
            return self.define_struct(ty);
        } else if let Some(number) = self.numbers.types.get(ty) {
            return number;
        }
        if let Some(laid_out) = types.stripped_from(ty) {
            self.define(Kind::StrippedStruct, |encoder| laid_out.write(encoder));
        } else if let Some(opaque) = types.as_opaque(ty) {
            self.define(Kind::Opaque, |encoder| opaque.write(encoder));
        } else if let Some(pointer) = types.as_pointer(ty).filter(|pointer| self.is_nominal(pointer.pointee))
        {
            self.define_pointer_to_struct(types.kind(ty), pointer.pointee);
        } else {
            self.define(Kind::Type, |encoder| types.kind(ty).write(encoder));
        }
        self.numbers.types.add(ty)
    }

    /// Whether it is a struct that has a definition of its own, which a stripped copy has not.
    fn is_nominal(&self, ty: Type) -> bool {
        let types = self.module.types();
        types.as_struct(ty).is_some() && types.stripped_from(ty).is_none()
    }

    fn define_pointer_to_struct(&mut self, pointer: TypeKind, pointee: Type) {
        // While it counts as defined, writing the struct only declares it.
        let was_defined = std::mem::replace(&mut self.is_struct_defined[pointee], true);
        self.define(Kind::Type, |encoder| pointer.write(encoder));
        self.is_struct_defined[pointee] = was_defined;
        self.pointees.push_back(pointee);
    }

    /// Declares a struct and defines it, as far as that has not been done, and gives its number.
    pub(super) fn define_struct(&mut self, ty: Type) -> u32 {
        let types = self.module.types();
        let number = self.numbers.types.get(ty).unwrap_or_else(|| {
            self.define(Kind::DeclareStruct, |_| {});
            self.numbers.types.add(ty)
        });
        if !std::mem::replace(&mut self.is_struct_defined[ty], true) {
            self.define(Kind::DefineStruct, |encoder| {
                number.write(encoder);
                types.as_struct(ty).expect("only structs are declared").write(encoder);
                Some(types.bare(ty)).filter(|&bare| types.stripped_from(bare) != Some(ty)).write(encoder);
            });
        }
        number
    }

    /// Defines a value that has no number yet, and gives it one. `None` if it is no constant.
    pub(super) fn define_constant(&mut self, value: Value) -> Option<u32> {
        let module = self.module;
        let constant = module.has_value(value).then(|| module.constant(value))??;
        let kind = match constant {
            Constant::Scalar(_) => Kind::Scalar,
            Constant::Wide(_) => Kind::Wide,
            Constant::Composite(_) => Kind::Composite,
            Constant::Zero => Kind::Zero,
            Constant::Undef => Kind::Undef,
        };
        self.define(kind, |encoder| {
            module.type_of(value).write(encoder);
            match constant {
                Constant::Scalar(bits) => bits.write(encoder),
                Constant::Wide(words) => words.write(encoder),
                Constant::Composite(parts) => encoder.list(parts),
                Constant::Zero | Constant::Undef => {}
            }
        });
        Some(self.add_module_value(value))
    }
}

const USUAL_TYPES: usize = 32;

impl Decoder<'_> {
    pub(super) fn definitions(&mut self) -> Result<()> {
        let count = self.input.count()?;
        self.predefine_types(count);
        // A module has few types, so of many definitions nearly all are constants.
        self.module.reserve_constants(count.saturating_sub(USUAL_TYPES));
        let mut undefined_structs = 0usize;
        for _ in 0..count {
            match self.read()? {
                Kind::Type => {
                    let kind = self.read()?;
                    let ty = self.module.types_mut().intern(kind);
                    self.add_type(ty)?;
                }
                Kind::DeclareStruct => {
                    self.tables.types.push(self.module.types_mut().declare_struct());
                    undefined_structs += 1;
                }
                Kind::DefineStruct => {
                    self.define_struct()?;
                    undefined_structs -= 1;
                }
                Kind::StrippedStruct => {
                    let laid_out = self.defined_type()?;
                    self.tables.types.push(self.module.types().bare(laid_out));
                }
                Kind::Opaque => self.opaque()?,
                kind @ (Kind::Scalar | Kind::Wide | Kind::Composite | Kind::Zero | Kind::Undef) => {
                    // A value's number is its place among the module's values, so each constant must be a new one.
                    let number = self.module.values_made();
                    self.constant(kind)?;
                    self.input
                        .require(self.module.values_made() == number + 1, "a constant is defined twice")?;
                }
                Kind::Intrinsic => {
                    let row = self.read()?;
                    self.tables.intrinsics.push(self.module.declare_intrinsic(row));
                }
                Kind::Site => {
                    let site = self.read()?;
                    self.tables.sites.push(self.module.site(site));
                }
                Kind::Tags => {
                    let names: Vec<Name> = self.read()?;
                    let tags = self.module.tags(names);
                    self.tables.tags.push(tags.ok_or_else(|| self.input.malformed("it has too many tags"))?);
                }
                kind @ (Kind::Location | Kind::ScopedLocation) => {
                    let SharedName(file) = self.read()?;
                    let mut location = Location::new(file, self.read()?, self.read()?);
                    if let Kind::ScopedLocation = kind {
                        let Scope { scope, inlined_at, range } = self.read()?;
                        (location.scope, location.inlined_at, location.range) = (scope, inlined_at, range);
                    }
                    self.tables.locations.push(self.module.intern_location(location));
                }
                Kind::Name => {
                    let name = self.read()?;
                    self.tables.names.push(name);
                }
            }
        }
        self.input.require(undefined_structs == 0, "a struct is declared and never defined")
    }

    fn check_type(&self, ty: Type) -> Result<()> {
        self.module.validate_type(ty).map_err(|error| self.input.malformed(error))
    }

    fn add_type(&mut self, ty: Type) -> Result<()> {
        self.check_type(ty).map(|()| self.tables.types.push(ty))
    }

    fn require_defined(&self, ty: Type) -> Result<()> {
        self.input.require(self.module.types().is_defined(ty), "a struct is used before it is defined")
    }

    fn defined_type(&mut self) -> Result<Type> {
        let ty = self.read()?;
        self.require_defined(ty).map(|()| ty)
    }

    fn define_struct(&mut self) -> Result<()> {
        let (ty, definition, bare): (Type, _, Option<Type>) = (self.read()?, self.read()?, self.read()?);
        let types = self.module.types();
        // Every other type has been checked, so only a struct that awaits its definition is undefined.
        self.input.require(!types.is_defined(ty), "a type is defined twice")?;
        // Otherwise two structs could be each other's bare form, and stripping a layout would never end.
        let is_final = |bare| bare == ty || (types.is_defined(bare) && types.is_bare(bare));
        self.input.require(bare.is_none_or(is_final), "a struct's bare form is not bare")?;
        self.module.types_mut().define_struct(ty, definition, bare);
        self.check_type(ty)
    }

    fn opaque(&mut self) -> Result<()> {
        let opaque: OpaqueType = self.read()?;
        let named = opaque.arguments.iter().filter_map(|argument| match *argument {
            Argument::Type(ty) => Some(ty),
            _ => None,
        });
        named.chain(opaque.element).try_for_each(|ty| self.require_defined(ty))?;
        let ty = self.module.types_mut().opaque(opaque);
        self.add_type(ty)
    }

    fn constant(&mut self, kind: Kind) -> Result<Value> {
        const MISFIT: &str = "a constant does not fit its type";
        let ty = self.defined_type()?;
        Ok(match kind {
            Kind::Scalar => {
                self.input.require(self.module.types().is_scalar(ty), MISFIT)?;
                self.module.const_bits(ty, self.input.number()?)
            }
            Kind::Wide => {
                self.input.require(self.module.types().is_scalar(ty), MISFIT)?;
                let words = self.read()?;
                self.module.const_wide(ty, words)
            }
            Kind::Composite => {
                let count = self.input.index()?;
                self.read_operands(&[], count)?;
                let (module, types, parts) = (&*self.module, self.module.types(), &self.tables.operands);
                let is_part = |(&part, index)| {
                    module.constant(part).is_some() && types.part(ty, index) == Some(module.type_of(part))
                };
                let fits = types.part_count(ty) == Some(count as u32) && parts.iter().zip(0..).all(is_part);
                self.input.require(fits, MISFIT)?;
                self.module.const_composite(ty, parts)
            }
            Kind::Zero => {
                let types = self.module.types();
                self.input.require(!types.is_primitive(ty) && !types.is_matrix(ty), MISFIT)?;
                self.module.const_zero(ty)
            }
            _ => self.module.undef(ty),
        })
    }
}

impl Wire for Type {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.type_number(*self).write(encoder);
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let number = decoder.input.index()?;
        decoder.ty(number)
    }
}

/// Encodes a thing as its number in `$table`. The first time, `$contents` writes a definition of kind `$kind`.
macro_rules! defined_on_first_use {
    ($($name:ident in $table:ident: $kind:ident, |$this:ident, $encoder:ident| $contents:expr;)*) => {$(
        impl Wire for $name {
            fn write(&self, encoder: &mut Encoder<'_>) {
                let $this = *self;
                let number = encoder.numbers.$table.get($this).unwrap_or_else(|| {
                    encoder.define(Kind::$kind, |$encoder| $contents);
                    encoder.numbers.$table.add($this)
                });
                number.write(encoder);
            }

            #[inline(always)]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                let missing = concat!("it names a definition of `", stringify!($name), "` that is not there");
                decoder.input.entry_of(&decoder.tables.$table, missing).copied()
            }
        }
    )*};
}

defined_on_first_use! {
    Intrinsic in intrinsics: Intrinsic, |row, encoder| encoder.module[row].write(encoder);
    Site in sites: Site, |site, encoder| encoder.module[site].write(encoder);
    Tags in tags: Tags, |tags, encoder| encoder.list(encoder.module.tag_names(tags));
}

impl Wire for SourceLoc {
    fn write(&self, encoder: &mut Encoder<'_>) {
        let number = encoder.numbers.locations.get(*self).unwrap_or_else(|| {
            let has_scope = encoder.module[*self].nodes().next().is_some();
            let Location { file, line, column, range, scope, inlined_at } = encoder.module[*self].clone();
            encoder.define(if has_scope { Kind::ScopedLocation } else { Kind::Location }, |encoder| {
                SharedName(file).write(encoder);
                [line, column].write(encoder);
                if has_scope {
                    Scope { scope, inlined_at, range }.write(encoder);
                }
            });
            encoder.numbers.locations.add(*self)
        });
        number.write(encoder);
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let missing = "it names a definition of `SourceLoc` that is not there";
        decoder.input.entry_of(&decoder.tables.locations, missing).copied()
    }
}

impl Wire for SharedName {
    fn write(&self, encoder: &mut Encoder<'_>) {
        let Self(name) = self;
        let number = encoder.numbers.names.get(name.clone()).unwrap_or_else(|| {
            encoder.define(Kind::Name, |encoder| name.write(encoder));
            encoder.numbers.names.add(name.clone())
        });
        number.write(encoder);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder
            .input
            .entry_of(&decoder.tables.names, "it names a string that is not there")
            .cloned()
            .map(Self)
    }
}
