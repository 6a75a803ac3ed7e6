//! Says which of a model's sets an access or a barrier of the IR is in.

use tepui_exec::{Memory, MemoryAccess};
use tepui_ir::{AtomicOp, Barrier, MemoryModel, Modes, Module, Name, Op, Qualifiers, Scope, Semantics};

use crate::execution::{Sets, UPDATE_TAG};

/// The memory that each storage class stands for in semantics.
pub(crate) const SEMANTIC_CLASSES: [(Semantics, Sets); 4] = [
    (Semantics::BUFFER, Sets::SEMSC0),
    (Semantics::SHARED, Sets::SEMSC1),
    (Semantics::IMAGE, Sets::SEMSC2),
    (Semantics::OUTPUT, Sets::SEMSC3),
];

fn of_scope(scope: Scope) -> Sets {
    match scope {
        Scope::Subgroup => Sets::SG,
        Scope::Workgroup => Sets::WG,
        Scope::QueueFamily => Sets::QF,
        Scope::Device | Scope::CrossDevice => Sets::DV,
        _ => Sets::empty(),
    }
}

/// The sets for the sides of `semantics`, `ACQ` or `REL` or both, that the event can have.
fn of_semantics(semantics: Semantics, sides: Sets) -> Sets {
    let mut sets = Sets::empty();
    sets.set(Sets::ACQ, semantics.acquires());
    sets.set(Sets::REL, semantics.releases());
    sets &= sides;
    if !sets.is_empty() {
        sets.set(Sets::SEQ_CST, semantics.contains(Semantics::SEQUENTIAL));
        sets.extend(
            SEMANTIC_CLASSES.iter().filter(|class| semantics.intersects(class.0)).map(|class| class.1),
        );
        sets.set(Sets::SEMAV, sets.contains(Sets::REL) && semantics.contains(Semantics::MAKE_AVAILABLE));
        sets.set(Sets::SEMVIS, sets.contains(Sets::ACQ) && semantics.contains(Semantics::MAKE_VISIBLE));
    }
    sets
}

/// The built-in sets that tags name. What kind of access an event is cannot be changed.
fn of_tags(tags: &[Name]) -> Sets {
    tags.iter().filter_map(|tag| Sets::from_name(tag)).collect::<Sets>() - Sets::STRUCTURAL
}

fn storage_class(module: &Module, access: &MemoryAccess) -> Sets {
    match module.op(access.inst) {
        _ if access.memory == Memory::Shared => Sets::SC1,
        Op::Image(_) => Sets::SC2,
        Op::Atomic(_) if module.modes_of(module.operand(access.inst, 0)) == Modes::IMAGE => Sets::SC2,
        _ => Sets::SC0,
    }
}

/// The sets of a read or a write; `side` is `R` or `W`. A compare-exchange that `fails` only reads.
pub(super) fn of_access(module: &Module, access: &MemoryAccess, side: Sets, fails: bool) -> Sets {
    let (publishes, qualifier, ordering) = match side {
        Sets::W => (Sets::AV, Qualifiers::MAKE_AVAILABLE, Sets::REL),
        _ => (Sets::VIS, Qualifiers::MAKE_VISIBLE, Sets::ACQ),
    };
    let coherent_in = |scope| Sets::NONPRIV | publishes | of_scope(scope);
    let (qualifiers, is_shared) = (access.access.qualifiers, access.memory == Memory::Shared);
    let is_glsl = module.environment().memory_model != MemoryModel::Vulkan;

    let mut sets = side | of_tags(module.tag_names(access.access.tags));
    if !sets.intersects(Sets::STORAGE_CLASSES) {
        sets |= storage_class(module, access);
    }
    if let Some(atomic) = access.atomic {
        let is_half = module.tag_names(access.access.tags).iter().any(|tag| **tag == *UPDATE_TAG);
        sets.set(Sets::RMW, is_half || !fails && !matches!(atomic.op, AtomicOp::Load | AtomicOp::Store));
        let semantics = if fails { atomic.failure } else { atomic.semantics };
        sets | Sets::ATOM | coherent_in(atomic.scope) | of_semantics(semantics, ordering)
    } else if qualifiers.contains(qualifier) {
        sets | coherent_in(access.access.scope)
    } else if is_glsl && is_shared {
        sets | coherent_in(Scope::Workgroup)
    } else if is_glsl && qualifiers.intersects(Qualifiers::COHERENT | Qualifiers::VOLATILE) {
        sets | coherent_in(Scope::QueueFamily)
    } else if qualifiers.contains(Qualifiers::NON_PRIVATE) {
        sets | Sets::NONPRIV
    } else {
        sets
    }
}

/// The sets of each event that a barrier makes, in order.
pub(super) fn of_barrier(module: &Module, barrier: Barrier) -> Vec<Sets> {
    let tagged = of_tags(module.tag_names(barrier.tags));
    let fence = |sides| Sets::F | of_scope(barrier.scope) | of_semantics(barrier.semantics, sides);
    let orders = barrier.semantics.acquires() || barrier.semantics.releases();
    let both = Sets::ACQ | Sets::REL;
    let events = match barrier.execution {
        None if tagged.intersects(Sets::AVDEVICE | Sets::VISDEVICE) => vec![Sets::empty()],
        None => vec![fence(both)],
        Some(execution) if !orders => vec![Sets::CBAR | of_scope(execution)],
        // An event has one scope, and the narrower one would hide who meets.
        Some(execution) if barrier.scope < execution => {
            vec![fence(Sets::REL), Sets::CBAR | of_scope(execution), fence(Sets::ACQ)]
        }
        Some(_) => vec![Sets::CBAR | fence(both)],
    };
    events.into_iter().map(|sets| sets | tagged).collect()
}
