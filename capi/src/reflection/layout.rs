//! How types lie in memory. Converting one recurses as deep as types nest, which the readers limit.

use std::ffi::c_char;
use std::ptr;

use tepui::reflect::{Layout, Member, Scalar, ScalarKind, Shape};

use super::{Arena, TEPUI_NONE, TEPUI_UNKNOWN};

/// What a `TepuiScalar` is.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiScalarKind {
    /// The type is no scalar, vector or matrix.
    None = 0,
    /// A boolean.
    Bool = 1,
    /// A signed integer.
    Signed = 2,
    /// An unsigned integer.
    Unsigned = 3,
    /// A floating-point number.
    Float = 4,
}

/// A number or a boolean.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub struct TepuiScalar {
    /// What it is.
    pub kind: TepuiScalarKind,
    /// Its width, which is 1 for a boolean.
    pub bits: u32,
}

/// What a `TepuiLayout` describes.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiShape {
    /// A number or a boolean.
    Scalar = 0,
    /// A device address.
    Pointer = 1,
    /// A vector.
    Vector = 2,
    /// A matrix.
    Matrix = 3,
    /// An array.
    Array = 4,
    /// A struct.
    Struct = 5,
    /// Something else.
    Other = 6,
}

/// How a type lies in memory.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiLayout {
    /// The type as IR text writes it, without its layout.
    pub type_name: *const c_char,
    /// The offset just past its last byte of data, or `TEPUI_UNKNOWN`. A runtime array counts as empty.
    pub size: u64,
    /// What it is.
    pub shape: TepuiShape,
    /// The type of its numbers.
    pub scalar: TepuiScalar,
    /// The lanes of a vector or the rows of a matrix, and otherwise 1.
    pub lanes: u32,
    /// The columns of a matrix, and otherwise 1.
    pub columns: u32,
    /// The bytes between an array's elements, or between a matrix's columns or rows, or `TEPUI_NONE`.
    pub stride: u32,
    /// Whether it is a matrix in which a row's elements are adjacent.
    pub row_major: bool,
    /// An array's length. It is `TEPUI_NONE` for a runtime array, and for other types.
    pub length: u32,
    /// The index in the reflection's `pointees` of what a device address points to, or `TEPUI_NONE`.
    pub pointee: u32,
    /// An array's element, or null.
    pub element: *const TepuiLayout,
    /// A struct's members.
    pub members: *const TepuiMember,
    /// How many.
    pub member_count: usize,
}

/// A member of a struct.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiMember {
    /// Its name, which may be "".
    pub name: *const c_char,
    /// Its type.
    pub layout: *const TepuiLayout,
    /// The bytes before it in the whole block, in the first element of any array around it, or `TEPUI_UNKNOWN`.
    pub absolute_offset: u64,
    /// The bytes before it in the struct, or `TEPUI_NONE`.
    pub offset: u32,
    /// Whether any code reaches it.
    pub used: bool,
}

impl TepuiScalar {
    pub(super) fn of(scalar: Option<Scalar>) -> Self {
        let kind = match scalar.map(|it| it.kind) {
            Some(ScalarKind::Bool) => TepuiScalarKind::Bool,
            Some(ScalarKind::Signed) => TepuiScalarKind::Signed,
            Some(ScalarKind::Unsigned) => TepuiScalarKind::Unsigned,
            Some(ScalarKind::Float) => TepuiScalarKind::Float,
            _ => TepuiScalarKind::None,
        };
        Self { kind, bits: scalar.map_or(0, |it| it.bits) }
    }
}

impl TepuiLayout {
    pub(super) fn of(arena: &mut Arena, it: &Layout) -> Self {
        let plain = Self {
            type_name: arena.text(&it.ty),
            size: it.size.unwrap_or(TEPUI_UNKNOWN),
            shape: TepuiShape::Other,
            scalar: TepuiScalar::of(it.scalar),
            lanes: 1,
            columns: 1,
            stride: TEPUI_NONE,
            row_major: false,
            length: TEPUI_NONE,
            pointee: it.pointee.map_or(TEPUI_NONE, |index| index as u32),
            element: ptr::null(),
            members: ptr::null(),
            member_count: 0,
        };
        match it.shape {
            Shape::Scalar => Self { shape: TepuiShape::Scalar, ..plain },
            Shape::Pointer => Self { shape: TepuiShape::Pointer, ..plain },
            Shape::Vector { lanes, .. } => Self { shape: TepuiShape::Vector, lanes, ..plain },
            Shape::Matrix { columns, rows, stride, row_major, .. } => {
                let stride = stride.unwrap_or(TEPUI_NONE);
                Self { shape: TepuiShape::Matrix, lanes: rows, columns, stride, row_major, ..plain }
            }
            Shape::Array { length, stride, ref element, .. } => Self {
                shape: TepuiShape::Array,
                length: length.unwrap_or(TEPUI_NONE),
                stride: stride.unwrap_or(TEPUI_NONE),
                element: arena.array([&**element], Self::of),
                ..plain
            },
            Shape::Struct { ref members, .. } => Self {
                shape: TepuiShape::Struct,
                members: arena.array(members, TepuiMember::of),
                member_count: members.len(),
                ..plain
            },
            _ => plain,
        }
    }
}

impl TepuiMember {
    fn of(arena: &mut Arena, it: &Member) -> Self {
        Self {
            name: arena.text(&it.name),
            layout: arena.array([&it.layout], TepuiLayout::of),
            absolute_offset: it.absolute_offset.unwrap_or(TEPUI_UNKNOWN),
            offset: it.offset.unwrap_or(TEPUI_NONE),
            used: it.used,
        }
    }
}
