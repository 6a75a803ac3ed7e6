//! Turns byte offsets and casts back into typed derefs. LLVM's pointers have no types, so it writes a member's
//! address as a number of bytes. With `%s` pointing to a struct whose member 2 is a `u32` at offset 8:
//!
//! ```text
//! %bytes: ptr<global, u8, stride(1)> = deref.cast %s
//! %moved = deref.ptr_as_array %bytes, 8                 =>    %p = deref.struct %s, 2
//! %p: ptr<global, u32> = deref.cast %moved
//! ```
//!
//! From each cast and `ptr_as_array`, the pass climbs the chain of derefs and adds up their offsets. At each pointer
//! it looks for a part of the wanted type at that offset, and it prefers a pointer whose type is not from a cast. At the
//! top of the chain the offset may also pass over whole pointees, and may hold one computed multiple of their size.
//! A typed chain lets alias analysis tell members apart, and lets a local be split.

use smallvec::SmallVec;
use tepui_ir::{
    Alignment, AluOp, Builder, CLayouts, Error, Flags, Inst, Module, Op, Progress, Type, Types, Value,
};

use super::layout::{constant_distance, part_at, part_offset, step_stride};
use super::{cast, optimizable_insts};

/// How many derefs one search climbs.
const MAX_CLIMB: usize = 16;

/// Replaces a kernel's casts and byte offsets by member and element derefs, where those reach the same address and type.
///
/// It leaves the old derefs to [`remove_dead_code`](crate::remove_dead_code).
pub fn recover_typed_derefs(module: &mut Module) -> Result<Progress, Error> {
    if !module.is_kernel() {
        return Ok(Progress::Unchanged);
    }
    let is_untyped = |&inst: &Inst| match module.view(inst).op() {
        Op::DerefPtrAsArray => !steps_argument(module, inst),
        Op::DerefCast(_) => reinterprets(module, inst),
        _ => false,
    };
    let untyped: Vec<Inst> = optimizable_insts(module).filter(is_untyped).collect();
    let (mut layouts, mut progress) = (CLayouts::default(), Progress::Unchanged);
    for deref in untyped {
        if let Some(chain) = find_chain(module, &mut layouts, deref) {
            replace(module, deref, &chain);
            progress = Progress::Changed;
        }
    }
    Ok(progress)
}

/// Whether a `ptr_as_array` indexes a parameter or a phi by its own type, as most do. No chain is better than that.
fn steps_argument(module: &Module, step: Inst) -> bool {
    module.producer(module.operand(step, 0)).is_some_and(|cast| {
        matches!(module.view(cast).op(), Op::DerefCast(_))
            && module.producer(module.operand(cast, 0)).is_none()
            && !reinterprets(module, cast)
    })
}

/// Whether it is a cast between pointers to different types.
fn reinterprets(module: &Module, inst: Inst) -> bool {
    let pointee = |value| module.pointer_of(value).map(|pointer| pointer.pointee);
    matches!(module.op(inst), Op::DerefCast(_))
        && pointee(module.operand(inst, 0)).is_some_and(|from| Some(from) != pointee(module.result(inst)))
}

/// The distance from a pointer to the deref that is being replaced, and what lies between them.
#[derive(Default)]
struct Offset {
    constant: i64,
    /// A computed index, and the bytes for each of its units.
    computed: Option<(Value, i64)>,
    is_reinterpreted: bool,
    may_leave_bounds: bool,
}

/// The typed derefs that replace another.
struct Chain {
    base: Value,
    first: Option<FirstStep>,
    /// The constant members and elements after that.
    parts: SmallVec<[u32; 4]>,
    is_in_bounds: bool,
}

/// A step to the index `computed + constant`.
struct FirstStep {
    /// The size of the base's pointee, for a `ptr_as_array`. With none, the step is into the base's array.
    stride: Option<u32>,
    computed: Option<Value>,
    constant: i64,
}

fn find_chain(module: &Module, layouts: &mut CLayouts, deref: Inst) -> Option<Chain> {
    let (types, mut base) = (module.types(), module.result(deref));
    let (wanted, mut offset, mut nearest) = (module.pointer_of(base)?.pointee, Offset::default(), None);
    for _ in 0..MAX_CLIMB {
        let Some(parent) = offset.climb(module, base) else { break };
        base = parent;
        let has_own_type = !matches!(module.producing_op(base), Some(Op::DerefCast(_) | Op::DerefPtrAsArray));
        if offset.computed.is_none()
            && (has_own_type || offset.is_reinterpreted && nearest.is_none())
            && let Some(parts) = parts_to(types, module.pointer_of(base)?.pointee, offset.constant, wanted)
        {
            nearest = Some(Chain { base, first: None, parts, is_in_bounds: !offset.may_leave_bounds });
            if has_own_type {
                return nearest;
            }
        }
    }
    nearest.or_else(|| chain_past_pointee(module, layouts, base, &offset, wanted))
}

/// A chain whose first step passes over whole pointees of `base`, or over whole elements of an array variable.
fn chain_past_pointee(
    module: &Module,
    layouts: &mut CLayouts,
    base: Value,
    offset: &Offset,
    wanted: Type,
) -> Option<Chain> {
    let types = module.types();
    // An index that may leave its array is no better than a step. One into a whole variable cannot.
    let pointee = module.pointer_of(base)?.pointee;
    let is_array_variable = matches!(module.producing_op(base), Some(Op::DerefVar(_)))
        && types.is_aggregate(pointee)
        && types.element(pointee).is_some();
    let (element, stride) = match offset.computed {
        Some(_) if is_array_variable => (types.element(pointee)?, types.stride(pointee)?.fixed()?),
        _ if offset.is_reinterpreted => (pointee, layouts.of(types, pointee).ok()?.size),
        _ => return None,
    };
    let size = i64::from(stride);
    if size == 0 || offset.computed.is_some_and(|(_, scale)| scale != size) {
        return None;
    }
    let first = FirstStep {
        stride: (element == pointee).then_some(stride),
        computed: offset.computed.map(|(index, _)| index),
        constant: offset.constant.div_euclid(size),
    };
    // A narrow index could wrap if the constant were added to it.
    let is_narrow = |index| module.type_of(index) != types.size_type();
    if first.constant != 0 && first.computed.is_some_and(is_narrow) {
        return None;
    }
    let parts = parts_to(types, element, offset.constant.rem_euclid(size), wanted)?;
    Some(Chain { base, first: Some(first), parts, is_in_bounds: !offset.may_leave_bounds })
}

impl Offset {
    /// Adds the deref that made `pointer`, and gives its parent. If it cannot, it changes nothing.
    fn climb(&mut self, module: &Module, pointer: Value) -> Option<Value> {
        let deref = module.producer(pointer).filter(|&inst| module.op(inst).is_deref())?;
        let parent = module.iter_operands(deref).next()?;
        let (from, to) = (module.pointer_of(parent)?, module.pointer_of(pointer)?);
        if (from.modes, from.permission) != (to.modes, to.permission) {
            return None;
        }
        match (constant_distance(module, deref), module.op(deref)) {
            (Some(distance), _) => self.constant = self.constant.checked_add(distance)?,
            (None, Op::DerefPtrAsArray) if self.computed.is_none() => {
                let (index, factor) =
                    without_factor(module, module.operand(deref, 1), step_stride(module, deref)?);
                self.computed = Some((index, factor));
            }
            _ => return None,
        }
        self.is_reinterpreted |= reinterprets(module, deref);
        self.may_leave_bounds |=
            module.op(deref).is_deref_step() && !module.flags(deref).contains(Flags::IN_BOUNDS);
        Some(parent)
    }
}

/// An index and the bytes for each of its units. A count of bytes is split into `x` and a constant, if it is their
/// product at the width of an address, where it wraps as the address does.
fn without_factor(module: &Module, index: Value, stride: u32) -> (Value, i64) {
    let product = || match (module.match_alu(index, AluOp::IMul), module.match_alu(index, AluOp::Shl)) {
        (Some([x, factor]), _) => Some((x, module.as_signed(factor)?)),
        (_, Some([x, count])) => Some((x, 1 << module.as_bits(count).filter(|&count| count < 31)?)),
        _ => None,
    };
    let counts_bytes = stride == 1 && module.type_of(index) == module.types().size_type();
    counts_bytes.then(product).flatten().unwrap_or((index, stride.into()))
}

/// The members and elements that lead from `ty` to a `wanted` at this offset. It never picks a lane, since LLVM
/// has no pointers to those.
fn parts_to(types: &Types, mut ty: Type, offset: i64, wanted: Type) -> Option<SmallVec<[u32; 4]>> {
    let (mut offset, mut parts) = (u32::try_from(offset).ok()?, SmallVec::new());
    while (ty, offset) != (wanted, 0) {
        let index = part_at(types, ty, offset).filter(|_| types.is_aggregate(ty))?;
        offset = offset.checked_sub(part_offset(types, ty, index)?)?;
        ty = types.part(ty, index)?;
        parts.push(index);
    }
    Some(parts)
}

fn replace(module: &mut Module, deref: Inst, chain: &Chain) {
    let (address, old) = (module.types().size_type(), module.result(deref));
    let b = &mut Builder::before(module, deref);
    let flags = if chain.is_in_bounds { Flags::IN_BOUNDS } else { Flags::empty() };
    let mut pointer = chain.base;
    if let Some(step) = chain.first.as_ref().filter(|step| step.computed.is_some() || step.constant != 0) {
        let constant = b.const_int(address, step.constant);
        let index = match step.computed {
            Some(index) if step.constant != 0 => b.iadd(index, constant),
            computed => computed.unwrap_or(constant),
        };
        pointer = if step.stride.is_some() {
            let strided = b.pointer_of(pointer).expect("a pointer").with_stride(step.stride);
            let strided = cast(b, pointer, strided);
            b.deref_ptr_as_array(strided, index)
        } else {
            b.deref_array(pointer, index)
        };
        b.set_value_flags(pointer, flags);
    }
    for &part in &chain.parts {
        let is_struct = b.pointer_of(pointer).is_some_and(|it| b.types().as_struct(it.pointee).is_some());
        pointer = if is_struct {
            b.deref_struct(pointer, part)
        } else {
            let index = b.const_int(address, part.into());
            b.deref_array(pointer, index)
        };
        b.set_value_flags(pointer, flags);
    }
    // A cast stays if it gives a stride or states an alignment.
    let (to, op) = (b.pointer_of(old).expect("a pointer"), b.op(deref));
    let new = match op {
        Op::DerefCast(alignment) if alignment != Alignment::default() => b.deref_cast(pointer, to, alignment),
        _ => cast(b, pointer, to),
    };
    module.replace(deref, &[new]);
}
