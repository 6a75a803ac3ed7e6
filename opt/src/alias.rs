//! Whether two pointers can reach the same memory.
//!
//! Different variables are told apart by Vulkan's rules, and pointers from one root by their steps.

use smallvec::SmallVec;
use tepui_ir::{AluOp, Inst, Mode, Modes, Module, Op, Qualifiers, Type, Value, Variable, VariableData};

/// The most derefs that are followed back from a pointer. One that is moved again and again has no limit.
const MAX_STEPS: usize = 32;

/// The derefs that lead to a pointer from a variable, a cast, or a value that no deref made.
pub(crate) struct Chain {
    pub(crate) root: Value,
    pub(crate) steps: SmallVec<[Inst; 6]>,
}

impl Chain {
    /// `None` if there are too many.
    pub(crate) fn to(module: &Module, pointer: Value) -> Option<Self> {
        let (mut root, mut steps) = (module.resolve(pointer), SmallVec::new());
        while let Some(step) = module.producer(root).filter(|&inst| module.op(inst).is_deref_step()) {
            if steps.len() == MAX_STEPS {
                return None;
            }
            steps.push(step);
            root = module.operand(step, 0);
        }
        steps.reverse();
        Some(Self { root, steps })
    }
}

/// How the memory of one pointer relates to that of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overlap {
    /// They are the same.
    Equal,
    /// The second is a part of the first.
    Contains,
    /// The first is a part of the second.
    ContainedIn,
    /// They may share some, all or none.
    MayAlias,
    /// They share none.
    Disjoint,
}

/// Compares what two pointers point to, at a place where both are visible.
///
/// Two variables are disjoint unless they have one binding, are blocks of shared memory, or one is
/// `Aliased` and neither is `Restrict`. A device address may reach any storage buffer that is not `Restrict`.
pub fn compare_derefs(module: &Module, a: Value, b: Value) -> Overlap {
    let (a_modes, b_modes) = (module.modes_of(a), module.modes_of(b));
    if !aliasing_modes(a_modes).intersects(b_modes) {
        return Overlap::Disjoint;
    }
    let (Some(a), Some(b)) = (Chain::to(module, a), Chain::to(module, b)) else { return Overlap::MayAlias };
    if is_same_root(module, a.root, b.root) {
        return compare_steps(module, &a.steps, &b.steps);
    }
    let are_apart = match (root_variable(module, a.root), root_variable(module, b.root)) {
        (Some(a), Some(b)) => are_disjoint(module, a, b),
        (Some(variable), None) => b_modes == Modes::GLOBAL && is_restrict(module, variable),
        (None, Some(variable)) => a_modes == Modes::GLOBAL && is_restrict(module, variable),
        (None, None) => false,
    };
    if are_apart { Overlap::Disjoint } else { Overlap::MayAlias }
}

/// The modes through which a store to these modes may be seen.
#[inline]
pub(crate) fn aliasing_modes(modes: Modes) -> Modes {
    const BUFFERS: Modes = Modes::SSBO.union(Modes::GLOBAL);
    if modes.intersects(BUFFERS) { modes | BUFFERS } else { modes }
}

/// The variable that a pointer was derived from, through any derefs, if that is near.
#[inline]
pub(crate) fn root_variable(module: &Module, mut pointer: Value) -> Option<Variable> {
    for _ in 0..=MAX_STEPS {
        let inst = module.producer(pointer)?;
        match module.op(inst) {
            Op::DerefVar(variable) => return Some(variable),
            op if op.is_deref() => pointer = module.operand(inst, 0),
            _ => return None,
        }
    }
    None
}

pub(crate) fn is_restrict(module: &Module, variable: Variable) -> bool {
    let restrict = |qualifiers: Qualifiers| qualifiers.contains(Qualifiers::RESTRICT);
    let members = module.types().members(module.types().without_arrays(module[variable].ty));
    restrict(module[variable].attributes.qualifiers)
        || (!members.is_empty() && members.iter().all(|member| restrict(member.attributes.qualifiers)))
}

pub(crate) fn are_disjoint(module: &Module, a: Variable, b: Variable) -> bool {
    let (first, second) = (&module[a], &module[b]);
    let are_shared_blocks = is_shared_block(module, first) && is_shared_block(module, second);
    let is_aliased =
        (first.attributes.qualifiers | second.attributes.qualifiers).contains(Qualifiers::ALIASED);
    let may_alias = a == b
        || (first.binding.is_some() && first.binding == second.binding)
        || are_shared_blocks
        || is_in_ray_interface(first.mode)
        || (is_aliased && !is_restrict(module, a) && !is_restrict(module, b));
    !may_alias
}

/// Whether it is one of the blocks of shared memory, which all start at one address.
pub(crate) fn is_shared_block(module: &Module, variable: &VariableData) -> bool {
    variable.mode == Mode::Shared && (variable.ty == Type::VOID || module.types().is_block(variable.ty))
}

/// All the variables of such a mode are views of one record.
fn is_in_ray_interface(mode: Mode) -> bool {
    matches!(mode, Mode::IncomingRayPayload | Mode::HitAttribute | Mode::IncomingCallableData)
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
    let (mut a_contains, mut b_contains) = (true, true);
    loop {
        // A pointer that does not jump is one that jumps by 0.
        let (a_jump, b_jump) = (a.first().copied().filter(is_jump), b.first().copied().filter(is_jump));
        let (relation, is_wild);
        if a_jump.is_some() || b_jump.is_some() {
            (a, b) = (&a[usize::from(a_jump.is_some())..], &b[usize::from(b_jump.is_some())..]);
            (relation, is_wild) = (compare_jumps(module, a_jump, b_jump), (false, false));
        } else if let ([a_step, a_rest @ ..], [b_step, b_rest @ ..]) = (a, b) {
            (a, b) = (a_rest, b_rest);
            is_wild = (module.op(*a_step) == Op::DerefWildcard, module.op(*b_step) == Op::DerefWildcard);
            relation = compare_picks(module, *a_step, *b_step);
        } else {
            break;
        }
        let jumps_later = || a.iter().chain(b).any(is_jump);
        match relation {
            Indices::Same => {
                a_contains &= is_wild.0 || !is_wild.1;
                b_contains &= is_wild.1 || !is_wild.0;
            }
            Indices::Anywhere => return Overlap::MayAlias,
            _ if jumps_later() => return Overlap::MayAlias,
            Indices::Different => return Overlap::Disjoint,
            Indices::SameOrDifferent => (a_contains, b_contains) = (false, false),
        }
    }
    // A jump from inside one of them may land anywhere.
    if a.iter().chain(b).any(is_jump) {
        return Overlap::MayAlias;
    }
    match (a_contains && a.is_empty(), b_contains && b.is_empty()) {
        (true, true) => Overlap::Equal,
        (true, false) => Overlap::Contains,
        (false, true) => Overlap::ContainedIn,
        (false, false) => Overlap::MayAlias,
    }
}

/// How the parts that two steps pick relate.
#[derive(Clone, Copy, PartialEq)]
enum Indices {
    Same,
    Different,
    SameOrDifferent,
    /// They may overlap in part.
    Anywhere,
}

fn compare_picks(module: &Module, a: Inst, b: Inst) -> Indices {
    let relation = match (module.op(a), module.op(b)) {
        (Op::DerefStruct(a), Op::DerefStruct(b)) if a == b => Indices::Same,
        (Op::DerefStruct(_), Op::DerefStruct(_)) => Indices::Different,
        (Op::DerefArray, Op::DerefArray) => {
            compare_indices(module, module.operand(a, 1), module.operand(b, 1))
        }
        _ => Indices::Same,
    };
    // Two descriptors of one array may be bound to overlapping ranges of a buffer.
    let picks_descriptor = || {
        let pointer = module.pointer_of(module.result(a));
        pointer
            .is_some_and(|pointer| pointer.modes.has(Mode::Ssbo) && module.types().is_block(pointer.pointee))
    };
    if relation != Indices::Same && picks_descriptor() { Indices::Anywhere } else { relation }
}

fn compare_jumps(module: &Module, a: Option<Inst>, b: Option<Inst>) -> Indices {
    let parent = |jump: Inst| module.pointer_of(module.operand(jump, 0));
    let index = |jump| module.operand(jump, 1);
    let relation = match (a, b) {
        (Some(a), Some(b)) if parent(a) == parent(b) => compare_indices(module, index(a), index(b)),
        (Some(jump), None) | (None, Some(jump)) => match module.as_signed(index(jump)) {
            Some(0) => Indices::Same,
            Some(_) => Indices::Different,
            None => Indices::SameOrDifferent,
        },
        _ => Indices::Anywhere,
    };
    let clears_pointee = a.or(b).and_then(parent).is_some_and(|pointer| {
        let (types, pointee) = (module.types(), pointer.pointee);
        let fits = |stride| types.size(pointee).is_some_and(|size| size <= u64::from(stride));
        !types.holds_runtime_array(pointee) && !types.is_block(pointee) && pointer.stride.is_none_or(fits)
    });
    if relation == Indices::Same || clears_pointee { relation } else { Indices::Anywhere }
}

fn compare_indices(module: &Module, a: Value, b: Value) -> Indices {
    match (split_sum(module, a), split_sum(module, b)) {
        (a, b) if a == b => Indices::Same,
        ((a, _), (b, _)) if a == b => Indices::Different,
        _ => Indices::SameOrDifferent,
    }
}

/// An integer as a computed part, if it has one, plus a constant.
#[inline]
pub(crate) fn split_sum(module: &Module, value: Value) -> (Option<Value>, i64) {
    if let Some(constant) = module.as_signed(value) {
        return (None, constant);
    }
    let sum = module.match_alu(value, AluOp::IAdd);
    sum.and_then(|[base, constant]| Some((Some(base), module.as_signed(constant)?)))
        .unwrap_or((Some(value), 0))
}
