//! Turns ballots and shuffles into calls of a GPU's LLVM intrinsics. With the host's subgroups of one, there are none.
//!
//! AMD's act on the lanes that are running. NVIDIA's lanes run independently, so each call is told which lanes take
//! part, and waits for them. For NVIDIA this pass therefore keeps that mask up to date through divergent control flow:
//!
//! ```text
//!                                       %votes = vote %outer, %c
//! if %c {                               if %c {
//!   %y = subgroup.shuffle %x, %i   =>     %y = shfl %votes, %x, %i
//!   if %d { break }                       ...
//! }                                     }
//!                                       %after = vote %outer, true
//! ```
//!
//! A vote on the condition splits the mask at an `if`. Where lanes meet again, after the `if` or before a loop repeats,
//! those that arrive vote `true`. A lane that leaves by `break` or `continue` first votes `false` for each meeting that
//! it will miss: PTX pairs votes by their mask, wherever they are in the code. The mask lives in a local variable,
//! which is put in SSA form at the end.

use std::collections::{HashMap, HashSet};

use tepui::Module;
use tepui::ir::analysis::Divergence;
use tepui::ir::{
    Builder, Cursor, Effects, Error, Inst, IntrinsicData, Op, Scope, Subgroup, SubgroupOp, Type, Value,
};

use crate::Triple;

pub(crate) fn lower(module: &mut Module, triple: Triple) -> Result<(), Error> {
    let is_collective = |&inst: &Inst| match module.op(inst) {
        Op::Barrier(barrier) => barrier.execution == Some(Scope::Subgroup),
        op => matches!(op, Op::Subgroup(_)),
    };
    let collectives: Vec<Inst> = module.all_insts().filter(is_collective).collect();
    if collectives.is_empty() {
        return Ok(());
    }
    let mask = (triple == Triple::Nvptx64).then(|| track_mask(module, &collectives));
    for inst in collectives {
        let (op, operands) = (module.op(inst), module.operands(inst));
        let b = &mut Builder::before(module, inst);
        let mask = mask.map(|mask| b.load(mask));
        let result = match (op, mask) {
            (Op::Subgroup(Subgroup::Basic(SubgroupOp::Ballot)), _) => {
                let votes = match mask {
                    Some(mask) => vote(b, mask, operands[0]),
                    None => call(b, "llvm.amdgcn.ballot.i32", &operands, Type::U32),
                };
                let zero = b.const_u32(0);
                b.vector(&[votes, zero, zero, zero])
            }
            (Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle)), _) => {
                let (word, lane) =
                    (b.reinterpret(operands[0], Type::U32), b.zero_extend(operands[1], Type::U32));
                let word = if let Some(mask) = mask {
                    let last_lane = b.const_u32(31);
                    call(b, "llvm.nvvm.shfl.sync.idx.i32", &[mask, word, lane, last_lane], Type::U32)
                } else {
                    let byte = b.shl(lane, 2);
                    call(b, "llvm.amdgcn.ds.bpermute", &[byte, word], Type::U32)
                };
                b.reinterpret(word, b.type_of(operands[0]))
            }
            // The selector makes fences of the barriers on either side.
            (Op::Barrier(barrier), Some(mask)) => {
                b.barrier(barrier);
                let row =
                    b.declare_intrinsic(IntrinsicData::new("llvm.nvvm.bar.warp.sync", 1, Effects::UNKNOWN));
                b.inst(Op::Intrinsic(row), &[mask], &[]);
                continue;
            }
            _ => continue,
        };
        module.replace(inst, &[result]);
    }
    tepui::opt::variables_to_ssa(module).map(drop)
}

/// Gives a pointer to a local that holds, at each of the `collectives`, the mask of the lanes that run it together.
fn track_mask(module: &mut Module, collectives: &[Inst]) -> Value {
    let body = module[module.entry_points()[0].function].body();
    let (insts, tracked) =
        (module.insts_within(body).collect::<Vec<_>>(), tracked_constructs(module, collectives));
    let start = module.start_of(body);
    let b = &mut Builder::new(module, start);
    let (mask, all, yes, no) =
        (b.local("mask", Type::U32), b.const_u32(!0), b.const_bool(true), b.const_bool(false));
    let meet = |b: &mut Builder<'_>, lanes| {
        let arrived = vote(b, lanes, yes);
        b.store(mask, arrived);
    };
    meet(b, all);

    // The lanes that entered each `if`, or the current iteration of each loop.
    let mut entered = HashMap::new();
    for inst in insts {
        b.set_cursor(Cursor::Before(inst));
        match b.op(inst) {
            Op::If if tracked.contains(&inst) => {
                let (outer, condition) = (b.load(mask), b.operand(inst, 0));
                let then = vote(b, outer, condition);
                let otherwise = b.ixor(outer, then);
                let own_side = b.select(condition, then, otherwise);
                b.store(mask, own_side);
                b.set_cursor(b.after(inst));
                meet(b, outer);
                entered.insert(inst, outer);
            }
            Op::Loop if tracked.contains(&inst) => {
                let outer = b.load(mask);
                b.set_cursor(b.after(inst));
                b.store(mask, outer);
                b.set_cursor(b.start_of(b.regions(inst)[0]));
                entered.insert(inst, b.load(mask));
            }
            op @ (Op::Break(target) | Op::Continue(target)) if b.op(target) == Op::Loop => {
                let left = b.enclosing(b.parent(inst)).take_while(|&construct| construct != target);
                let missed: Vec<Value> =
                    left.filter_map(|construct| entered.get(&construct).copied()).collect();
                missed.into_iter().for_each(|lanes| _ = vote(b, lanes, no));
                match (op, entered.get(&target)) {
                    (Op::Continue(_), Some(&lanes)) => meet(b, lanes),
                    (_, Some(&lanes)) => _ = vote(b, lanes, no),
                    (_, None) => {}
                }
            }
            _ => {}
        }
    }
    mask
}

/// The constructs in which lanes part, and whose mask one of the `collectives` depends on.
fn tracked_constructs(module: &Module, collectives: &[Inst]) -> HashSet<Inst> {
    let divergence = Divergence::new(module);
    let around = |inst| module.enclosing(module.parent(inst));
    let splits =
        |&construct: &Inst| module.op(construct) == Op::If && divergence.is_divergent_branch(construct);
    let holders: HashSet<Inst> = collectives.iter().flat_map(|&inst| around(inst)).collect();
    let mut tracked: HashSet<Inst> = holders.iter().copied().filter(splits).collect();
    // A loop's mask changes where only some lanes break or continue.
    for exit in module.all_insts() {
        if let Some(target) = module.exit_target(exit).filter(|target| holders.contains(target)) {
            let left = around(exit).take_while(|&construct| construct != target);
            tracked.extend(left.filter(splits).flat_map(|construct| [construct, target]));
        }
    }
    tracked
}

/// Waits for the lanes in `mask`, and gives those whose `condition` holds.
fn vote(b: &mut Builder<'_>, mask: Value, condition: Value) -> Value {
    call(b, "llvm.nvvm.vote.ballot.sync", &[mask, condition], Type::U32)
}

/// The selector calls an intrinsic whose name starts with `llvm.` by that name.
fn call(b: &mut Builder<'_>, name: &str, operands: &[Value], ty: Type) -> Value {
    let row = b.declare_intrinsic(IntrinsicData::new(name, operands.len(), Effects::UNKNOWN));
    b.typed(Op::Intrinsic(row), operands, ty)
}
