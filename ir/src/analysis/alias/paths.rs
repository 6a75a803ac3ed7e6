//! Compares two chains of derefs that start at one root, step by step.

use super::Overlap;
use crate::analysis::{DerefPath, split_constant};
use crate::{Inst, Mode, Module, Op, Value};

/// `None` if the pointers have different roots, or lie too far from them.
pub(super) fn compare_from_root(module: &Module, a: Value, b: Value) -> Option<Overlap> {
    let (a, b) = (DerefPath::if_short(module, a)?, DerefPath::if_short(module, b)?);
    is_same_root(module, a.root(), b.root()).then(|| compare_steps(module, a.steps(), b.steps()))
}

fn is_same_root(module: &Module, a: Value, b: Value) -> bool {
    if a == b {
        return true;
    }
    let (Some(first), Some(second)) = (module.producer(a), module.producer(b)) else { return false };
    let pointee = |pointer| module.pointer_of(pointer).map(|pointer| pointer.pointee);
    match (module.op(first), module.op(second)) {
        (Op::DerefVar(a), Op::DerefVar(b)) => a == b,
        (Op::DerefCast(_), Op::DerefCast(_)) => {
            module.operand(first, 0) == module.operand(second, 0) && pointee(a) == pointee(b)
        }
        _ => false,
    }
}

fn compare_steps(module: &Module, mut a: &[Inst], mut b: &[Inst]) -> Overlap {
    let is_jump = |&step: &Inst| module.op(step) == Op::DerefPtrAsArray;
    let may_stray = |a: &[Inst], b: &[Inst]| module.is_kernel() && may_leave_arrays(module, a, b);
    let (mut a_contains, mut b_contains, mut are_level) = (true, true, true);
    loop {
        // A path with no `deref.ptr_as_array` is compared as if it had one with an index of 0.
        let (a_jump, b_jump) = (a.first().copied().filter(is_jump), b.first().copied().filter(is_jump));
        let (relation, is_wild);
        if a_jump.is_some() || b_jump.is_some() {
            (a, b) = (&a[usize::from(a_jump.is_some())..], &b[usize::from(b_jump.is_some())..]);
            (relation, is_wild) = (compare_jumps(module, a_jump, b_jump), (false, false));
        } else if let ([a_step, a_rest @ ..], [b_step, b_rest @ ..]) = (a, b) {
            (a, b) = (a_rest, b_rest);
            is_wild = (module.op(*a_step) == Op::DerefWildcard, module.op(*b_step) == Op::DerefWildcard);
            relation = compare_step(module, *a_step, *b_step);
            // If the arrays may be different ones, an index that leaves one may land anywhere in the other.
            if !are_level && may_stray(&[*a_step], &[*b_step]) {
                return Overlap::MayAlias;
            }
        } else {
            break;
        }
        let jumps_later = || a.iter().chain(b).any(is_jump);
        match relation {
            IndexRelation::Same => {
                a_contains &= is_wild.0 || !is_wild.1;
                b_contains &= is_wild.1 || !is_wild.0;
            }
            IndexRelation::Anywhere => return Overlap::MayAlias,
            _ if jumps_later() => return Overlap::MayAlias,
            IndexRelation::Different if may_stray(a, b) => return Overlap::MayAlias,
            IndexRelation::Different => return Overlap::Disjoint,
            IndexRelation::SameOrDifferent => (a_contains, b_contains, are_level) = (false, false, false),
        }
    }
    // A later step may move the pointer out of the part that was picked.
    if a.iter().chain(b).any(is_jump) || may_stray(a, b) {
        return Overlap::MayAlias;
    }
    match (a_contains && a.is_empty(), b_contains && b.is_empty()) {
        (true, true) => Overlap::Equal,
        (true, false) => Overlap::Contains,
        (false, true) => Overlap::ContainedIn,
        (false, false) => Overlap::MayAlias,
    }
}

/// Whether either of a kernel's runs of steps [may leave an array](Module::may_leave_array). Runs that are alike do not
/// count, since they move both pointers equally far.
#[cold]
fn may_leave_arrays(module: &Module, a: &[Inst], b: &[Inst]) -> bool {
    let parent = |step| module.pointer_of(module.operand(step, 0)).map(|pointer| pointer.pointee);
    let are_alike = |(&a, &b): (&Inst, &Inst)| {
        (module.op(a), parent(a)) == (module.op(b), parent(b))
            && compare_step(module, a, b) == IndexRelation::Same
    };
    (a.len() != b.len() || !a.iter().zip(b).all(are_alike))
        && a.iter().chain(b).any(|&step| module.may_leave_array(step))
}

/// How the parts that two steps pick relate.
#[derive(Clone, Copy, PartialEq)]
enum IndexRelation {
    Same,
    Different,
    SameOrDifferent,
    /// They may overlap in part.
    Anywhere,
}

fn compare_step(module: &Module, a: Inst, b: Inst) -> IndexRelation {
    let relation = match (module.op(a), module.op(b)) {
        (Op::DerefStruct(a), Op::DerefStruct(b)) if a == b => IndexRelation::Same,
        (Op::DerefStruct(_), Op::DerefStruct(_)) => IndexRelation::Different,
        (Op::DerefArray, Op::DerefArray) => {
            compare_indices(module, module.operand(a, 1), module.operand(b, 1))
        }
        _ => IndexRelation::Same,
    };
    // Two descriptors of one array may be bound to overlapping ranges of a buffer.
    let picks_descriptor = || {
        let pointer = module.pointer_of(module.result(a));
        pointer
            .is_some_and(|pointer| pointer.modes.has(Mode::Ssbo) && module.types().is_block(pointer.pointee))
    };
    if relation != IndexRelation::Same && picks_descriptor() { IndexRelation::Anywhere } else { relation }
}

fn compare_jumps(module: &Module, a: Option<Inst>, b: Option<Inst>) -> IndexRelation {
    let parent = |jump: Inst| module.pointer_of(module.operand(jump, 0));
    let index = |jump| module.operand(jump, 1);
    let relation = match (a, b) {
        (Some(a), Some(b)) if parent(a) == parent(b) => compare_indices(module, index(a), index(b)),
        (Some(jump), None) | (None, Some(jump)) => match module.as_signed(index(jump)) {
            Some(0) => IndexRelation::Same,
            Some(_) => IndexRelation::Different,
            None => IndexRelation::SameOrDifferent,
        },
        _ => IndexRelation::Anywhere,
    };
    let clears_pointee = a.or(b).and_then(parent).is_some_and(|pointer| {
        let (types, pointee) = (module.types(), pointer.pointee);
        let fits = |stride| types.size(pointee).is_some_and(|size| size <= u64::from(stride));
        !types.holds_runtime_array(pointee) && !types.is_block(pointee) && pointer.stride.is_none_or(fits)
    });
    if relation == IndexRelation::Same || clears_pointee { relation } else { IndexRelation::Anywhere }
}

fn compare_indices(module: &Module, a: Value, b: Value) -> IndexRelation {
    let bits = module.types().bits(module.type_of(a));
    match (split_constant(module, a), split_constant(module, b)) {
        ((None, a), (None, b)) => {
            if a == b {
                IndexRelation::Same
            } else {
                IndexRelation::Different
            }
        }
        ((a, x), (b, y)) if a == b => {
            if super::wrapped(x.wrapping_sub(y), bits) == 0 {
                IndexRelation::Same
            } else {
                IndexRelation::Different
            }
        }
        _ => IndexRelation::SameOrDifferent,
    }
}
