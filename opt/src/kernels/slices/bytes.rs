//! Reinterprets bytes that are held in values: it builds a value of any type from others that lie at known offsets.
//!
//! ```text
//! a u32 at 0 from the u16s %a at 0 and %b at 2   =>   uconvert %a | uconvert %b << 16
//! a u8 at 5 from the vec2<f32> %v at 0           =>   uconvert (bitcast (extract %v, 1) >> 8)
//! ```
//!
//! Memory is little-endian, as in every address format. A byte that no value holds is zero.

use std::ops::Range;

use smallvec::SmallVec;
use tepui_ir::{Alignment, AluOp, Builder, Op, Type, TypeKind, Types, Value, Values};

use crate::kernels::layout::{part_at, part_offset};

/// The most types that [`is_data`] looks at. It also bounds the depth of the recursions here.
const MAX_TYPES: u32 = 256;

/// A value, and the offset of its first byte.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) offset: i64,
    pub(super) value: Value,
}

/// Numbers, vectors and pointers that do not overlap, in the order of their offsets.
pub(super) type Pieces = SmallVec<[Piece; 4]>;

/// Whether a type is made of numbers and pointers at known offsets. Booleans and handles have no bytes to look at.
pub(super) fn is_data(types: &Types, ty: Type) -> bool {
    let mut pending: SmallVec<[Type; 8]> = smallvec::smallvec![ty];
    for _ in 0..MAX_TYPES {
        let Some(ty) = pending.pop() else { return true };
        let has_bytes = match types.kind(ty) {
            TypeKind::Pointer(_) => true,
            TypeKind::Int { .. } | TypeKind::Float(_) => matches!(types.bits(ty), 8 | 16 | 32 | 64),
            TypeKind::Vector { element, stride: None, .. } | TypeKind::Array { element, .. } => {
                pending.push(element);
                types.part_count(ty).is_some() && part_offset(types, ty, 1).is_some_and(|stride| stride != 0)
            }
            TypeKind::Struct { .. } => {
                let count = types.members(ty).len() as u32;
                pending.extend(types.members(ty).iter().take(MAX_TYPES as usize).map(|member| member.ty));
                count <= MAX_TYPES
                    && (0..count).map(|index| part_offset(types, ty, index)).is_sorted()
                    && part_offset(types, ty, 0).is_some()
            }
            _ => false,
        };
        if !has_bytes {
            return false;
        }
    }
    false
}

/// The index, offset and type of each member or element of data, from the one at index `first`.
fn parts(types: &Types, ty: Type, first: u32) -> impl Iterator<Item = (u32, u32, Type)> {
    let indices = first..types.part_count(ty).unwrap_or(0);
    indices.map_while(move |index| Some((index, part_offset(types, ty, index)?, types.part(ty, index)?)))
}

/// Visits the offset and type of each number, vector and pointer in a `ty` at `start`, until the offset `end`.
pub(super) fn for_each_primitive(
    types: &Types,
    ty: Type,
    start: u32,
    end: u32,
    visit: &mut impl FnMut(u32, Type),
) {
    if !types.is_aggregate(ty) {
        return visit(start, ty);
    }
    for (_, offset, part) in parts(types, ty, 0).take_while(|part| start.saturating_add(part.1) < end) {
        for_each_primitive(types, part, start + offset, end, visit);
    }
}

/// Adds to `pieces` the parts of `whole`, which is laid out as `ty`, that may overlap the `wanted` bytes.
pub(super) fn take_apart(b: &mut Builder, whole: Piece, ty: Type, wanted: &Range<i64>, pieces: &mut Pieces) {
    if !b.types().is_aggregate(ty) {
        return pieces.push(whole);
    }
    let skipped = u32::try_from(wanted.start - whole.offset).ok();
    let first = skipped.and_then(|offset| part_at(b.types(), ty, offset)).unwrap_or(0);
    let is_wanted = |part: &(u32, u32, Type)| whole.offset + i64::from(part.1) < wanted.end;
    for (index, offset, part) in parts(b.types(), ty, first).take_while(is_wanted).collect::<Vec<_>>() {
        let piece = Piece { offset: whole.offset + i64::from(offset), value: b.part(whole.value, index) };
        take_apart(b, piece, part, wanted, pieces);
    }
}

/// The value that a load of `ty` at `offset` would give, from memory that held the pieces.
pub(super) fn assemble(b: &mut Builder, pieces: &[Piece], offset: i64, ty: Type) -> Value {
    if !b.types().is_aggregate(ty) {
        let size = i64::from(b.types().packed_size(ty));
        let first = pieces.partition_point(|piece| end_of(b, piece) <= offset);
        let overlapping =
            &pieces[first..first + pieces[first..].partition_point(|it| it.offset < offset + size)];
        match *overlapping {
            [] => return b.const_zero(ty),
            [only] if (only.offset, end_of(b, &only)) == (offset, offset + size) => {
                return reinterpret(b, only.value, ty);
            }
            _ if !b.types().is_vector(ty) => return assemble_scalar(b, overlapping, offset, ty),
            _ => {}
        }
    }
    let layout: Vec<_> = parts(b.types(), ty, 0).collect();
    let values: Values = layout
        .into_iter()
        .map(|(_, start, part)| assemble(b, pieces, offset + i64::from(start), part))
        .collect();
    let bare = b.types().bare(ty);
    b.construct(bare, &values)
}

fn end_of(b: &Builder, piece: &Piece) -> i64 {
    piece.offset + i64::from(b.types().packed_size(b.type_of(piece.value)))
}

/// Shifts each lane that overlaps a number or a pointer into its place there.
fn assemble_scalar(b: &mut Builder, overlapping: &[Piece], offset: i64, ty: Type) -> Value {
    let (size, integer) = (i64::from(b.types().packed_size(ty)), integer_like(b, ty));
    let mut sum = None;
    for piece in overlapping {
        let (types, whole) = (b.types(), b.type_of(piece.value));
        let (lanes, is_vector) = (types.lanes(whole), types.is_vector(whole));
        let lane_size = i64::from(types.packed_size(whole) / lanes);
        for index in 0..lanes {
            let start = piece.offset + i64::from(index) * lane_size - offset;
            if start >= size || start + lane_size <= 0 {
                continue;
            }
            let lane = if is_vector { b.part(piece.value, index) } else { piece.value };
            if (start, lane_size) == (0, size) {
                return reinterpret(b, lane, ty);
            }
            let own = integer_like(b, b.type_of(lane));
            let mut bits = reinterpret(b, lane, own);
            if start < 0 {
                bits = shift(b, AluOp::UShr, bits, -start);
            }
            if own != integer {
                bits = b.uconvert(bits, integer);
            }
            if start > 0 {
                bits = shift(b, AluOp::Shl, bits, start);
            }
            sum = Some(sum.map_or(bits, |sum| b.ior(sum, bits)));
        }
    }
    reinterpret(b, sum.expect("a piece overlaps it"), ty)
}

fn shift(b: &mut Builder, op: AluOp, value: Value, bytes: i64) -> Value {
    let ty = b.type_of(value);
    let count = b.const_int(ty, bytes * 8);
    b.typed(op, &[value, count], ty)
}

/// The unsigned integer of as many bytes.
fn integer_like(b: &mut Builder, ty: Type) -> Type {
    let bits = b.types().packed_size(ty) * 8;
    b.types_mut().int(bits, false)
}

/// The same bytes as another type of the same size.
fn reinterpret(b: &mut Builder, value: Value, ty: Type) -> Value {
    match (b.pointer_of(value), b.types().as_pointer(ty)) {
        _ if b.type_of(value) == ty => value,
        _ if b.is_zero(value) => b.const_zero(ty),
        (None, None) => b.bitcast(value, ty),
        (Some(from), Some(to)) if from.modes == to.modes => b.deref_cast(value, to, Alignment::default()),
        (Some(_), _) => {
            let integer = integer_like(b, ty);
            let address = b.typed(Op::PtrToInt, &[value], integer);
            reinterpret(b, address, ty)
        }
        (None, Some(to)) => {
            let integer = integer_like(b, ty);
            let address = reinterpret(b, value, integer);
            b.deref_cast(address, to, Alignment::default())
        }
    }
}
