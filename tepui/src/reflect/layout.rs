//! Describes how types lie in memory.

use std::collections::HashMap;

use super::plain_decorations;
use super::usage::{Part, Root, Usage};
use crate::ir::{self, DecorationKind, Extent, Mode, Type, TypeKind, Types};

reflected! {
    /// How a type lies in memory.
    pub struct Layout {
        /// The type as IR text writes it, without its layout.
        pub ty: String,
        /// The offset just past its last byte of data. A runtime array counts as empty.
        pub size: Option<u64>,
        /// Its parts.
        pub shape: Shape,
        /// The type of its numbers, if it is a scalar, a vector or a matrix.
        pub scalar: Option<Scalar>,
        /// For a device address, the index in [`Reflection::pointees`](super::Reflection::pointees) of what it points to.
        pub pointee: Option<usize>,
    }

    /// A number or a boolean.
    #[derive(Copy)]
    pub struct Scalar {
        /// What it is.
        pub kind: ScalarKind,
        /// Its width, which is 1 for a boolean.
        pub bits: u32,
    }

    /// What a [`Scalar`] is.
    #[derive(Copy)]
    pub enum ScalarKind {
        /// A boolean.
        Bool,
        /// A signed integer.
        Signed,
        /// An unsigned integer.
        Unsigned,
        /// A floating-point number.
        Float,
    }

    /// The parts of a [`Layout`].
    pub enum Shape {
        /// A number or a boolean.
        Scalar,
        /// A device address.
        Pointer,
        /// Adjacent lanes.
        #[non_exhaustive]
        Vector {
            /// How many.
            lanes: u32,
        },
        /// A matrix.
        #[non_exhaustive]
        Matrix {
            /// How many columns.
            columns: u32,
            /// How many rows.
            rows: u32,
            /// The bytes from one column to the next, or from one row to the next if it is row-major.
            stride: Option<u32>,
            /// Whether a row's elements are adjacent.
            row_major: bool,
        },
        /// An array.
        #[non_exhaustive]
        Array {
            /// How many elements; `None` for a runtime array.
            length: Option<u32>,
            /// The bytes from one element to the next.
            stride: Option<u32>,
            /// An element.
            element: Box<Layout>,
        },
        /// A struct.
        #[non_exhaustive]
        Struct {
            /// Its members.
            members: Vec<Member>,
        },
    }

    /// A member of a struct.
    pub struct Member {
        /// Its name.
        pub name: String,
        /// The bytes before it in the struct.
        pub offset: Option<u32>,
        /// Its type.
        pub layout: Layout,
        /// The bytes before it in the whole block, in the first element of any array around it.
        pub absolute_offset: Option<u64>,
        /// Whether any code reaches it. Once memory is lowered, that is taken to hold for all of a block that code uses.
        pub used: bool,
        /// Its decorations that have no argument, such as `NonWritable`.
        pub decorations: Vec<DecorationKind>,
    }
}

/// About the most bytes that the layouts of one module may take. A few nested structs can stand for billions of parts.
const MOST_BYTES: usize = 64 << 20;
/// What a part takes besides its names, and what it takes again at each level when it is printed with indents.
const BYTES_PER_PART: usize = 128;
const BYTES_PER_LEVEL: usize = 16;

impl Layout {
    /// Describes one type. Whatever depends on specialization constants is `None`, and so is each pointee.
    /// Every member counts as used.
    ///
    /// # Errors
    ///
    /// If it has too many parts to list.
    pub fn of(types: &Types, ty: Type) -> Result<Self, ir::Error> {
        Describer::new(types, None).describe_whole(ty)
    }
}

impl Scalar {
    /// The type of the numbers in a scalar, a vector or a matrix.
    pub(super) fn of(types: &Types, ty: Type) -> Option<Self> {
        let ty = types.scalar(types.element(ty).filter(|_| types.is_matrix(ty)).unwrap_or(ty));
        let kind = match types.kind(ty) {
            TypeKind::Bool => ScalarKind::Bool,
            TypeKind::Int { signed: true, .. } => ScalarKind::Signed,
            TypeKind::Int { .. } => ScalarKind::Unsigned,
            TypeKind::Float(_) => ScalarKind::Float,
            _ => return None,
        };
        Some(Self { kind, bits: types.bits(ty) })
    }
}

/// The type without its layout. A struct has the name that it was declared with.
pub(super) fn name_of(types: &Types, ty: Type) -> String {
    match types.kind(ty) {
        TypeKind::Array { element, length, .. } => {
            let length =
                length.map(|length| length.fixed().map_or(", _".into(), |count| format!(", {count}")));
            format!("array<{}{}>", name_of(types, element), length.unwrap_or_default())
        }
        TypeKind::Struct { .. } => types.display(ty).to_string(),
        _ => types.display(types.bare(ty)).to_string(),
    }
}

/// The length of each array around a type, outermost first. It is `None` for an array with no size.
pub(super) fn dimensions_of(types: &Types, mut ty: Type) -> Vec<Option<u32>> {
    let mut dimensions = Vec::new();
    while let TypeKind::Array { element, length, .. } = types.kind(ty) {
        dimensions.push(length.and_then(Extent::fixed));
        ty = element;
    }
    dimensions
}

/// Describes types, within one budget for all that a reflection holds.
pub(super) struct Describer<'a> {
    types: &'a Types,
    /// How the module uses its memory. It is `None` when a type is described alone.
    usage: Option<&'a Usage>,
    bytes_left: usize,
    depth: usize,
    /// The types that device addresses point to, in the order that they were met, and the place of each in that list.
    pointees: Vec<Type>,
    pointee_indices: HashMap<Type, usize>,
}

impl<'a> Describer<'a> {
    pub(super) fn new(types: &'a Types, usage: Option<&'a Usage>) -> Self {
        Self {
            types,
            usage,
            bytes_left: MOST_BYTES,
            depth: 0,
            pointees: Vec::new(),
            pointee_indices: HashMap::new(),
        }
    }

    /// Charges the budget for one more part of the description, whose names take `name_bytes`.
    pub(super) fn spend(&mut self, name_bytes: usize) -> Result<(), ir::Error> {
        let too_long = || ir::Error::unsupported("layouts that take more than 64 MiB to describe");
        let bytes = BYTES_PER_PART + BYTES_PER_LEVEL * self.depth + name_bytes;
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(too_long)?;
        Ok(())
    }

    /// Describes a block, whose members are used as those of `root` are.
    pub(super) fn describe(&mut self, ty: Type, root: Root) -> Result<Layout, ir::Error> {
        self.layout(ty, self.usage.map_or(Part::WHOLE, |usage| usage.root(root)), Some(0))
    }

    /// Describes a type of which every member counts as used.
    pub(super) fn describe_whole(&mut self, ty: Type) -> Result<Layout, ir::Error> {
        self.layout(ty, Part::WHOLE, Some(0))
    }

    /// Describes what the pointers met so far point to, and what code reaches through addresses that it makes itself.
    ///
    /// Each type is listed once, which is what ends the description of a linked list.
    pub(super) fn into_pointees(mut self) -> Result<Vec<Layout>, ir::Error> {
        self.usage.into_iter().flat_map(Usage::cast_pointees).for_each(|&ty| _ = self.pointee_index(ty));
        let mut layouts = Vec::new();
        while let Some(&ty) = self.pointees.get(layouts.len()) {
            layouts.push(self.describe(ty, Root::Pointee(ty))?);
        }
        Ok(layouts)
    }

    fn pointee_index(&mut self, ty: Type) -> usize {
        *self.pointee_indices.entry(ty).or_insert_with(|| {
            self.pointees.push(ty);
            self.pointees.len() - 1
        })
    }

    fn layout(&mut self, ty: Type, part: Part, start: Option<u64>) -> Result<Layout, ir::Error> {
        let (types, name) = (self.types, name_of(self.types, ty));
        self.spend(name.len())?;
        self.depth += 1;
        let shape = match types.kind(ty) {
            TypeKind::Pointer(_) => Shape::Pointer,
            TypeKind::Vector { lanes, .. } => Shape::Vector { lanes },
            TypeKind::Matrix { column, columns, layout } => Shape::Matrix {
                columns,
                rows: types.lanes(column),
                stride: layout.map(|layout| layout.stride),
                row_major: layout.is_some_and(|layout| layout.row_major),
            },
            TypeKind::Array { element, length, stride } => Shape::Array {
                length: length.and_then(Extent::fixed),
                stride: stride.and_then(Extent::fixed),
                element: Box::new(self.layout(element, part, start)?),
            },
            TypeKind::Struct { .. } => {
                // Not `collect`, whose frames would double the stack that a nested struct takes unoptimized.
                let mut members = Vec::new();
                for (member, index) in types.members(ty).iter().zip(0..) {
                    let part = self.usage.map_or(part, |usage| usage.member(part, index));
                    members.push(self.member(member, part, start)?);
                }
                Shape::Struct { members }
            }
            _ => Shape::Scalar,
        };
        self.depth -= 1;
        let pointer =
            types.as_pointer(ty).filter(|it| it.modes.has(Mode::Global) && it.pointee != Type::VOID);
        let pointee = pointer.filter(|_| self.usage.is_some()).map(|it| self.pointee_index(it.pointee));
        Ok(Layout { ty: name, size: types.size(ty), shape, scalar: Scalar::of(types, ty), pointee })
    }

    fn member(&mut self, member: &ir::Member, part: Part, start: Option<u64>) -> Result<Member, ir::Error> {
        self.spend(member.name.len())?;
        let offset = member.offset.and_then(Extent::fixed);
        let absolute_offset = start.zip(offset).map(|(start, offset)| start + u64::from(offset));
        Ok(Member {
            name: member.name.to_string(),
            offset,
            layout: self.layout(member.ty, part, absolute_offset)?,
            absolute_offset,
            used: part.is_used(),
            decorations: plain_decorations(&member.attributes),
        })
    }
}
