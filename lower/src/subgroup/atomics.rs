//! Does an atomic once for the subgroup, where all its invocations would aim it at one address.
//!
//! ```text
//! %old = atomic.iadd %p, %x  =>  %before = subgroup.iadd.exclusive %x
//!                                %total = subgroup.broadcast (iadd %before, %x), %last_active
//!                                %first = if subgroup.elect { yield (atomic.iadd %p, %total) } else { yield undef }
//!                                %old = iadd (subgroup.broadcast_first %first), %before
//! ```
//!
//! Divergence analysis finds the atomics whose address is uniform. The data is combined across the subgroup, and one
//! invocation applies the total. Each then computes what it would have read had they gone in the order of their indices.
//! If the result is not used, a reduction is enough. Uniform data needs neither: its sum is a product with a count of
//! invocations. A helper's atomics have no effect, so in a fragment shader helpers skip all of this.

use tepui_ir::analysis::{CallGraph, Divergence, Uses};
use tepui_ir::{
    AluOp, Atomic, AtomicOp, Barrier, Builder, Error, FastMath, Function, Inst, Mode, Modes, Module, Op,
    Progress, Qualifiers, Scan, Scope, Semantics, SideTable, Stage, Subgroup, SubgroupOp, Type, Value,
};

use super::basic;
use super::elected::Elected;

/// The memory in which one address means one place to every invocation of a subgroup.
const COMMON_MODES: Modes = Modes::SSBO
    .union(Modes::GLOBAL)
    .union(Modes::SHARED)
    .union(Modes::IMAGE)
    .union(Modes::of(Mode::TaskPayload));

/// Replaces each atomic whose address is uniform with one that a single invocation does for its subgroup.
///
/// It takes the relaxed integer atomics that add, subtract, or keep a minimum, a maximum or some bits, and the float
/// additions that may be regrouped. It leaves those that only one invocation of a subgroup reaches already, and all those of a
/// module with a memory barrier that is wider than its control barrier. Run it after
/// the optimizer, since no address that is loaded from a local is known to be uniform.
///
/// # Errors
///
/// If a function calls itself.
pub fn combine_uniform_atomics(module: &mut Module) -> Result<Progress, Error> {
    module.require_whole_program()?;
    if !module.has_op(|op| matches!(op, Op::Atomic(_) | Op::AtomicAt(..)))
        || !module.all_insts().any(|inst| combiner_of(module, inst).is_some())
        || module.all_insts().any(|inst| is_fence(module, inst))
    {
        return Ok(Progress::Unchanged);
    }
    let found = find(module)?;
    for atomic in &found {
        let b = &mut Builder::before(module, atomic.inst);
        let old = if atomic.has_helpers {
            let (is_helper, nothing) = (b.value(Op::IsHelper, &[]), b.undef(atomic.ty));
            b.if_else(is_helper, |_| nothing, |b| atomic.build(b))[0]
        } else {
            atomic.build(b)
        };
        module.replace(atomic.inst, &[old]);
    }
    Ok((!found.is_empty()).into())
}

/// Whether it is a barrier that orders memory among more invocations than it waits for. It does so through the relaxed atomics of
/// its own invocation, so those must stay there.
fn is_fence(module: &Module, inst: Inst) -> bool {
    let Op::Barrier(Barrier { execution, scope, semantics, .. }) = module.op(inst) else { return false };
    (semantics.acquires() || semantics.releases()) && execution < Some(scope)
}

/// The op that combines the data of several such atomics, if one invocation may do it for the others.
fn combiner_of(module: &Module, inst: Inst) -> Option<AluOp> {
    let (Atomic { op, scope, semantics, access, .. }, modes) = match module.op(inst) {
        Op::Atomic(atomic) => (atomic, module.modes_of(module.operand(inst, 0))),
        Op::AtomicAt(site, atomic) => (atomic, module[site].mode.into()),
        _ => return None,
    };
    // An ordering is between the atomic and its own invocation's other accesses, so no other can do it instead.
    let is_relaxed = !semantics.acquires() && !semantics.releases() && access.tags.is_empty();
    let is_volatile =
        semantics.contains(Semantics::VOLATILE) || access.qualifiers.contains(Qualifiers::VOLATILE);
    if !is_relaxed || is_volatile || scope == Scope::Invocation || !COMMON_MODES.contains(modes) {
        return None;
    }
    Some(match op {
        AtomicOp::IAdd | AtomicOp::ISub => AluOp::IAdd,
        AtomicOp::SMin => AluOp::SMin,
        AtomicOp::UMin => AluOp::UMin,
        AtomicOp::SMax => AluOp::SMax,
        AtomicOp::UMax => AluOp::UMax,
        AtomicOp::IAnd => AluOp::IAnd,
        AtomicOp::IOr => AluOp::IOr,
        AtomicOp::IXor => AluOp::IXor,
        AtomicOp::FAdd if module.flags(inst).fast_math().contains(FastMath::REASSOCIATE) => AluOp::FAdd,
        _ => return None,
    })
}

fn find(module: &Module) -> Result<Vec<UniformAtomic>, Error> {
    let calls = CallGraph::new(module);
    let reached_from = |fragments: bool| {
        let entries =
            module.entry_points().iter().filter(|entry| (entry.stage == Stage::Fragment) == fragments);
        let mut is_reached = SideTable::<Function, bool>::new();
        for function in calls.callees_first(entries.map(|entry| entry.function))? {
            is_reached[function] = true;
        }
        Ok::<_, Error>(is_reached)
    };
    let (in_fragments, in_others) = (reached_from(true)?, reached_from(false)?);
    let (divergence, uses, mut found) = (Divergence::new(module), Uses::new(module), Vec::new());
    let mut elected = Elected::new(module, &divergence);

    // Only a fragment shader may ask for helpers, and it must. So a function has to be of one kind or the other.
    for function in module.iter_functions().filter(|&it| in_fragments[it] != in_others[it]) {
        for inst in module.insts_within(module[function].body()) {
            if module.op(inst).is_construct() {
                elected.enter(inst);
            }
            let Some(combiner) = combiner_of(module, inst) else { continue };
            let (operands, result) = (module.operands(inst), module.result(inst));
            let (address, data) = operands.split_at(operands.len() - 1);
            if !elected.runs_alone(inst) && address.iter().all(|&it| divergence.is_uniform(it)) {
                found.push(UniformAtomic {
                    inst,
                    combiner,
                    ty: module.type_of(result),
                    is_data_uniform: divergence.is_uniform(data[0]),
                    is_used: uses.is_used(result),
                    has_helpers: in_fragments[function],
                });
            }
        }
    }
    Ok(found)
}

struct UniformAtomic {
    inst: Inst,
    combiner: AluOp,
    ty: Type,
    is_data_uniform: bool,
    is_used: bool,
    has_helpers: bool,
}

impl UniformAtomic {
    /// Builds the replacement, and gives its result.
    fn build(&self, b: &mut Builder<'_>) -> Value {
        let (op, mut operands) = (b.op(self.inst), b.operands(self.inst));
        let last = operands.len() - 1;
        let (data, nothing, is_first) = (operands[last], b.undef(self.ty), basic(b, SubgroupOp::Elect, &[]));
        // Applying these a second time with the same data changes nothing.
        let is_idempotent = !matches!(self.combiner, AluOp::IAdd | AluOp::IXor | AluOp::FAdd);
        let is_applied_once = is_idempotent && self.is_data_uniform;
        let before = (self.is_used && !is_applied_once).then(|| self.scan(b, data, Scan::Exclusive));
        operands[last] = match before {
            _ if is_applied_once => data,
            Some(before) if !self.is_counted() => {
                let (inclusive, active) = (b.value(self.combiner, &[before, data]), active(b));
                let highest =
                    b.typed(Op::Subgroup(Subgroup::Basic(SubgroupOp::BallotFindMsb)), &[active], Type::U32);
                basic(b, SubgroupOp::Broadcast, &[inclusive, highest])
            }
            _ => self.scan(b, data, Scan::Reduce),
        };
        if !self.is_used {
            b.if_(is_first, |b| _ = b.typed(op, &operands, self.ty));
            return nothing;
        }
        let first = b.if_else(is_first, |b| b.typed(op, &operands, self.ty), |_| nothing)[0];
        let first = basic(b, SubgroupOp::BroadcastFirst, &[first]);
        let subtracts = matches!(op, Op::Atomic(it) | Op::AtomicAt(_, it) if it.op == AtomicOp::ISub);
        let old =
            b.value(if subtracts { AluOp::ISub } else { self.combiner }, &[first, before.unwrap_or(data)]);
        // The first invocation must see the very bits that were read, and even adding a zero can change a float's.
        if is_applied_once || self.combiner == AluOp::FAdd { b.select(is_first, first, old) } else { old }
    }

    /// Whether combining the data only takes a count of the invocations.
    fn is_counted(&self) -> bool {
        self.is_data_uniform && matches!(self.combiner, AluOp::IAdd | AluOp::IXor)
    }

    fn scan(&self, b: &mut Builder<'_>, data: Value, scan: Scan) -> Value {
        if !self.is_counted() {
            return b.value(Op::Subgroup(Subgroup::Combine(self.combiner, scan)), &[data]);
        }
        let active = active(b);
        let count = b.typed(Op::Subgroup(Subgroup::BallotCount(scan)), &[active], Type::U32);
        let count = if self.combiner == AluOp::IXor { b.iand(count, 1) } else { count };
        let count = b.zero_extend(count, self.ty);
        b.imul(data, count)
    }
}

fn active(b: &mut Builder<'_>) -> Value {
    let always = b.const_bool(true);
    basic(b, SubgroupOp::Ballot, &[always])
}
