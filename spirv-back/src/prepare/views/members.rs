//! Recovers the array indices that a byte offset stands for, given the struct members on the way to it.
//!
//! ```text
//! struct S { id: u32 at 0, weights: array<f16, 4> at 4 }      var @s: array<S, 8>, stride 12
//! load_at shared(@s) member(1) %offset
//! ```
//!
//! reads `s[%offset / 12].weights[(%offset % 12 - 4) / 2]`. That gives either a chain of derefs into the declared type,
//! or a position in an array that holds the `weights` of every `S` and nothing else. Indices are clamped, since robust
//! access may have checked only that the offset is within the variable.

use tepui_ir::analysis::alignment_of;
use tepui_ir::{
    Access, Alignment, AluOp, Builder, Error, Extent, Module, Type, TypeKind, Types, Value, Values,
};
use tepui_lower::{internal::product, size_of};

use super::plan::{Element, from_start};
use super::table::count_of;

/// The scalar of a member, or `None` if the members do not lead past every struct in the type.
pub(super) fn member_scalar(types: &Types, ty: Type, members: &[u32]) -> Option<Type> {
    let member = |ty, &index: &u32| Some(types.members(types.without_arrays(ty)).get(index as usize)?.ty);
    let mut ty = members.iter().try_fold(ty, member)?;
    while let Some(element) = types.element(ty) {
        ty = element;
    }
    types.scalar_size(ty).map(|_| ty)
}

/// A 32-bit byte offset from the start of some part of a variable, and what is known of it.
#[derive(Clone, Copy)]
pub(super) struct ByteOffset {
    pub(super) bytes: Extent,
    pub(super) alignment: Alignment,
}

impl ByteOffset {
    /// Makes the offset relative to a member of the struct, and returns that member's type.
    fn enter_member(&mut self, b: &mut Builder<'_>, ty: Type, index: u32) -> Result<Type, Error> {
        let member = &b.types().members(ty)[index as usize];
        let (ty, start) = (member.ty, member.offset.ok_or_else(no_layout)?);
        self.alignment = from_start(self.alignment, alignment_of(b, start));
        self.bytes = compute(b, AluOp::ISub, self.bytes, start);
        Ok(ty)
    }

    /// Makes the offset relative to the element, column or lane that it lies in, and returns the index of that.
    fn enter_element(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Extent, Error> {
        let stride = b.types().stride(ty).ok_or_else(no_layout)?;
        let index = compute(b, AluOp::UDiv, self.bytes, stride);
        self.bytes = match stride.fixed() {
            Some(stride) if self.alignment.multiple().is_multiple_of(stride) => {
                (self.alignment.offset() % stride).into()
            }
            _ => compute(b, AluOp::UMod, self.bytes, stride),
        };
        self.alignment = match self.bytes {
            Extent::Fixed(bytes) => Alignment::new(0, bytes),
            Extent::Symbolic(_) => self.alignment.plus_multiple_of(alignment_of(b, stride).bytes()),
        };
        Ok(index)
    }

    /// As [`enter_element`](Self::enter_element), with the index clamped to the type's length.
    fn enter_clamped(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Extent, Error> {
        let index = self.enter_element(b, ty)?;
        let Some(length) = b.types().length(ty) else { return Ok(index) };
        let last = compute(b, AluOp::ISub, length, 1.into());
        Ok(compute(b, AluOp::UMin, index, last))
    }
}

/// How many elements the array of a member has, and how many of them each instance of the member takes.
pub(super) fn member_lengths(
    module: &mut Module,
    mut ty: Type,
    members: &[u32],
    element: Element,
) -> Result<(Extent, Extent), Error> {
    let mut instances = Extent::Fixed(1);
    for &member in members {
        while let TypeKind::Array { element, length, .. } = module.types().kind(ty) {
            (ty, instances) = (element, product(module, instances, length.ok_or_else(no_layout)?)?);
        }
        ty = module.types().members(ty)[member as usize].ty;
    }
    let size = size_of(module, ty)?;
    let each = count_of(module, size, 0, element.stride);
    Ok((product(module, instances, each)?, each))
}

/// Where an access of `lanes` scalars starts in its member's array, counted in scalars.
pub(super) fn position_in_member(
    b: &mut Builder<'_>,
    variable_type: Type,
    members: &[u32],
    element: Element,
    mut offset: ByteOffset,
    lanes: u32,
) -> Result<Value, Error> {
    let (mut ty, mut instance) = (variable_type, Extent::Fixed(0));
    for &member in members {
        while let TypeKind::Array { element, length, .. } = b.types().kind(ty) {
            let index = offset.enter_element(b, ty)?;
            let earlier = compute(b, AluOp::IMul, instance, length.ok_or_else(no_layout)?);
            (ty, instance) = (element, compute(b, AluOp::IAdd, earlier, index));
        }
        ty = offset.enter_member(b, ty, member)?;
    }
    let scalar_size = b.types().scalar_size(element.ty).unwrap_or(1);
    let (length, each) = member_lengths(b, variable_type, members, element)?;
    let [length, each] =
        [length, each].map(|count| compute(b, AluOp::IMul, count, (element.stride / scalar_size).into()));
    let mut position = compute(b, AluOp::IMul, instance, each);
    if each != Extent::Fixed(1) {
        let within = compute(b, AluOp::UDiv, offset.bytes, scalar_size.into());
        position = compute(b, AluOp::IAdd, position, within);
    }
    let last = compute(b, AluOp::ISub, length, lanes.into());
    let position = compute(b, AluOp::UMin, position, last);
    Ok(word(b, position))
}

/// Loads a scalar or a vector from a block through its declared type.
pub(super) fn load_declared(
    b: &mut Builder<'_>,
    block: Value,
    members: &[u32],
    offset: ByteOffset,
    ty: Type,
    access: Access,
) -> Result<Value, Error> {
    let pointer = deref_to(b, block, members, offset, ty)?;
    let first = b.load_with(pointer, access);
    if b.types().is_vector(b.type_of(first)) == b.types().is_vector(ty) {
        return Ok(b.reinterpret(first, ty));
    }
    let (scalar, mut lanes) = (b.types().scalar(ty), Values::from(first));
    for lane in 1..b.types().lanes(ty) {
        let more = lane * b.types().packed_size(scalar);
        let bytes = compute(b, AluOp::IAdd, offset.bytes, more.into());
        let pointer = deref_to(
            b,
            block,
            members,
            ByteOffset { bytes, alignment: offset.alignment.plus(more.into()) },
            scalar,
        )?;
        lanes.push(b.load_with(pointer, access));
    }
    let vector = b.vector(&lanes);
    Ok(b.reinterpret(vector, ty))
}

/// A pointer to the `wanted` at the offset if the block declares just that there, and else to its first scalar.
fn deref_to(
    b: &mut Builder<'_>,
    mut pointer: Value,
    members: &[u32],
    mut offset: ByteOffset,
    wanted: Type,
) -> Result<Value, Error> {
    let mut members = members.iter();
    loop {
        let ty = b.pointer_of(pointer).ok_or_else(no_layout)?.pointee;
        let indices: &[Extent] = match b.types().kind(ty) {
            TypeKind::Struct { .. } => {
                let &member = members.next().ok_or_else(no_layout)?;
                offset.enter_member(b, ty, member)?;
                pointer = b.deref_struct(pointer, member);
                continue;
            }
            _ if b.types().is_scalar(ty) || (ty == wanted && offset.bytes == Extent::Fixed(0)) => {
                return Ok(pointer);
            }
            // Rows lie furthest apart, but a deref picks the column first.
            TypeKind::Matrix { layout: Some(layout), .. } if layout.row_major => {
                let row = offset.enter_clamped(b, b.types().element(ty).ok_or_else(no_layout)?)?;
                &[offset.enter_clamped(b, ty)?, row]
            }
            _ => &[offset.enter_clamped(b, ty)?],
        };
        for &index in indices {
            let index = word(b, index);
            pointer = b.deref_array(pointer, index);
        }
    }
}

fn word(b: &mut Builder<'_>, number: Extent) -> Value {
    let value = b.extent_value(number);
    b.zero_extend(value, Type::U32)
}

/// Arithmetic on 32-bit numbers, with no instruction where the result is known.
fn compute(b: &mut Builder<'_>, op: AluOp, x: Extent, y: Extent) -> Extent {
    use AluOp::*;
    match (op, x.fixed(), y.fixed()) {
        (IAdd, Some(x), Some(y)) => x.wrapping_add(y).into(),
        (ISub, Some(x), Some(y)) => x.wrapping_sub(y).into(),
        (IMul, Some(x), Some(y)) => x.wrapping_mul(y).into(),
        (UDiv, Some(x), Some(y @ 1..)) => (x / y).into(),
        (UMod, Some(x), Some(y @ 1..)) => (x % y).into(),
        (UMin, Some(x), Some(y)) => x.min(y).into(),
        (IAdd | ISub, _, Some(0)) | (IMul | UDiv, _, Some(1)) | (IMul, Some(0), _) => x,
        (IAdd, Some(0), _) | (UMin, _, Some(0)) => y,
        _ => {
            let operands = [x, y].map(|number| word(b, number));
            Extent::Symbolic(b.typed(op, &operands, Type::U32))
        }
    }
}

#[cold]
fn no_layout() -> Error {
    Error::invalid("its site names a member of a type that has no layout")
}
