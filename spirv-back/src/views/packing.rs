//! Deals out the bytes of a variable that becomes several arrays, so that together they are no larger.
//!
//! Each array holds the members that it serves, one after another, and offsets are translated to match.

use tepui_ir::{AluOp, Builder, Extent, Module, Type, TypeKind, Types};
use tepui_lower::internal::size_of;

/// The most members and arrays in a type that is dealt out. Translating an offset takes code for each.
const MOST_PARTS: u32 = 256;

/// The bytes of a type that one array holds.
pub(super) struct Packing {
    pub(super) size: Extent,
    shape: Shape,
}

enum Shape {
    /// All of them, where they were.
    Whole,
    Array {
        stride: Extent,
        element: Box<Packing>,
    },
    /// The members that have any, by rising offset.
    Struct(Vec<Part>),
}

struct Part {
    offset: Extent,
    packed_offset: Extent,
    packing: Packing,
}

/// The scalars that a type is accessed as, or `None` if it cannot be dealt out.
pub(super) fn scalars_in(module: &Module, ty: Type) -> Option<Vec<Type>> {
    let (types, mut scalars, mut pending, mut budget) = (module.types(), Vec::new(), vec![ty], MOST_PARTS);
    let is_word = |extent| match extent {
        Some(Extent::Symbolic(value)) => types.bits(module.type_of(value)) == 32,
        fixed => fixed.is_some(),
    };
    while let Some(ty) = pending.pop() {
        budget = budget.checked_sub(1)?;
        match types.kind(ty) {
            TypeKind::Array { element, length, stride } if is_word(length) && is_word(stride) => {
                pending.push(element);
            }
            TypeKind::Struct { .. } => {
                let members = types.members(ty);
                let is_rising = members.iter().filter_map(|member| member.offset?.fixed()).is_sorted();
                if !is_rising || !members.iter().all(|member| is_word(member.offset)) {
                    return None;
                }
                pending.extend(members.iter().map(|member| member.ty));
            }
            TypeKind::Array { .. } => return None,
            _ => scalars.push(scalar_of(types, ty)),
        }
    }
    Some(scalars)
}

fn scalar_of(types: &Types, ty: Type) -> Type {
    match types.kind(ty) {
        TypeKind::Matrix { column, .. } => types.scalar(column),
        TypeKind::Pointer(_) => Type::U32,
        _ if types.is_bool(ty) => Type::U32,
        _ => types.scalar(ty),
    }
}

impl Packing {
    /// Packs the parts of `ty` that have one of these scalars, if there are any. [`scalars_in`] must accept it.
    pub(super) fn of(b: &mut Builder<'_>, ty: Type, scalars: &[Type]) -> Option<Self> {
        let shape = match b.types().kind(ty) {
            TypeKind::Array { element, length, stride } => {
                let element = Box::new(Self::of(b, element, scalars)?);
                if !element.is_whole() {
                    let size = compute(b, AluOp::IMul, length?, element.size);
                    return Some(Self { size, shape: Shape::Array { stride: stride?, element } });
                }
                Shape::Whole
            }
            TypeKind::Struct { .. } => {
                let members: Vec<_> = b.types().members(ty).iter().map(|it| (it.ty, it.offset)).collect();
                let (mut parts, mut size) = (Vec::new(), Extent::Fixed(0));
                for &(member, offset) in &members {
                    let Some(packing) = Self::of(b, member, scalars) else { continue };
                    let packed_offset = size;
                    size = compute(b, AluOp::IAdd, size, packing.size);
                    parts.push(Part { offset: offset?, packed_offset, packing });
                }
                if parts.is_empty() {
                    return None;
                }
                if parts.len() < members.len() || !parts.iter().all(|part| part.packing.is_whole()) {
                    return Some(Self { size, shape: Shape::Struct(parts) });
                }
                Shape::Whole
            }
            _ => scalars.contains(&scalar_of(b.types(), ty)).then_some(Shape::Whole)?,
        };
        Some(Self { size: size_of(b, ty).ok()?, shape })
    }

    fn is_whole(&self) -> bool {
        matches!(self.shape, Shape::Whole)
    }

    /// Where an access of that many bytes goes. It stays in the array, as robust access may have promised.
    pub(super) fn locate(&self, b: &mut Builder<'_>, offset: Extent, bytes: u32) -> Extent {
        let (packed, last) = (self.translate(b, offset), compute(b, AluOp::ISub, self.size, bytes.into()));
        compute(b, AluOp::UMin, packed, last)
    }

    fn translate(&self, b: &mut Builder<'_>, offset: Extent) -> Extent {
        match &self.shape {
            Shape::Whole => offset,
            Shape::Array { stride, element } => {
                let index = compute(b, AluOp::UDiv, offset, *stride);
                let start = compute(b, AluOp::IMul, index, *stride);
                let within = compute(b, AluOp::ISub, offset, start);
                let (start, within) =
                    (compute(b, AluOp::IMul, index, element.size), element.translate(b, within));
                compute(b, AluOp::IAdd, start, within)
            }
            Shape::Struct(parts) => {
                let mut found = None;
                for part in parts {
                    let is_reached = offset.fixed().zip(part.offset.fixed()).map(|(at, start)| at >= start);
                    if is_reached == Some(false) {
                        break;
                    }
                    let within = compute(b, AluOp::ISub, offset, part.offset);
                    let within = part.packing.translate(b, within);
                    let packed = compute(b, AluOp::IAdd, part.packed_offset, within);
                    found = Some(found.filter(|_| is_reached.is_none()).map_or(packed, |earlier| {
                        let [offset, start, packed, earlier] =
                            [offset, part.offset, packed, earlier].map(|it| {
                                let value = b.extent_value(it);
                                b.zero_extend(value, Type::U32)
                            });
                        let is_earlier = b.ult(offset, start);
                        Extent::Symbolic(b.select(is_earlier, earlier, packed))
                    }));
                }
                found.unwrap_or(0.into())
            }
        }
    }
}

/// Arithmetic on 32-bit numbers, with no instruction where the result is known.
fn compute(b: &mut Builder<'_>, op: AluOp, x: Extent, y: Extent) -> Extent {
    match (op, x.fixed(), y.fixed()) {
        (AluOp::IAdd, Some(x), Some(y)) => x.wrapping_add(y).into(),
        (AluOp::ISub, Some(x), Some(y)) => x.wrapping_sub(y).into(),
        (AluOp::IMul, Some(x), Some(y)) => x.wrapping_mul(y).into(),
        (AluOp::UDiv, Some(x), Some(y @ 1..)) => (x / y).into(),
        (AluOp::UMin, Some(x), Some(y)) => x.min(y).into(),
        (AluOp::IAdd | AluOp::ISub, _, Some(0)) => x,
        (AluOp::IAdd, Some(0), _) => y,
        _ => {
            let mut operands = [x, y].map(|extent| b.extent_value(extent));
            // The others take either signedness, and so need no bitcast at module level.
            if matches!(op, AluOp::UDiv | AluOp::UMin) {
                operands = operands.map(|value| b.zero_extend(value, Type::U32));
            }
            Extent::Symbolic(b.typed(op, &operands, Type::U32))
        }
    }
}
