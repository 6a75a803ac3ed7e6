//! What the producer stores in each scalar of the movable varyings, and which scalars a stage reads.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tepui_ir::analysis::Uses;
use tepui_ir::{Error, Flags, Inst, Module, Op, Shuffle, SideTable, Type, Value};

use super::movable::AccessedPart;
use crate::interface::varyings::{Component, StageInterface, first_component};

/// How many instructions that only move a scalar are looked through.
const MOST_MOVES: usize = 32;

/// The indices that lead from a value to one of its scalars, with the last index first.
type Path = SmallVec<[u32; 4]>;

/// Where a stored scalar comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// A constant with these bits.
    Constant(u64),
    /// A scalar of a value. It may have lost precision if a relaxed instruction has moved it since.
    Part { of: Value, path: Path, is_relaxed: bool },
}

/// One store to one scalar. Two scalars that have equal lists of these always hold equal values when the stage
/// hands them on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Store {
    /// The number of the straight run of code that it is in. An initializer has 0.
    run: u32,
    vertex: Option<Value>,
    pub(super) source: Source,
}

/// The stores to each scalar, in program order.
pub(super) fn stores(outputs: &mut StageInterface<'_>) -> Result<FxHashMap<Component, Vec<Store>>, Error> {
    let (module, layout) = (&mut *outputs.module, &mut outputs.layout);
    let (runs, mut stores) = (straight_runs(module), FxHashMap::<_, Vec<_>>::default());
    for varying in &outputs.varyings {
        let whole = AccessedPart { io: varying.io, vertex: None };
        let mut written = Vec::from_iter(module[varying.variable].initializer.map(|value| (0, whole, value)));
        for &store in &varying.usage.stores {
            let part = AccessedPart::of_movable(module, layout, varying.io, store)?;
            written.push((runs[store], part, module.operand(store, 1)));
        }
        for (run, AccessedPart { io, vertex }, value) in written {
            for (scalar, path) in layout.scalars(module, io)?.into_iter().zip(paths(module, io.ty)) {
                let store = Store { run, vertex, source: source(module, value, path) };
                stores.entry(first_component(scalar)?).or_default().push(store);
            }
        }
    }
    Ok(stores)
}

/// Numbers the runs of instructions that no branch divides, nor anything that could see outputs, such as the emission
/// of a vertex.
fn straight_runs(module: &Module) -> SideTable<Inst, u32> {
    let (mut runs, mut run) = (SideTable::new(), 1);
    for inst in module.all_insts() {
        runs[inst] = run;
        let op = module.op(inst);
        let divides = matches!(op, Op::Call(_) | Op::Intrinsic(_) | Op::Barrier(_));
        run += u32::from(divides || op.is_construct() || module.is_exit(inst));
    }
    runs
}

/// The path to each scalar of a type, depth first.
fn paths(module: &Module, ty: Type) -> Vec<Path> {
    let types = module.types();
    if types.is_scalar(ty) {
        return vec![Path::new()];
    }
    let mut all = Vec::new();
    for (index, part) in
        (0..types.part_count(ty).unwrap_or(0)).filter_map(|it| Some((it, types.part(ty, it)?)))
    {
        let mut inner = paths(module, part);
        inner.iter_mut().for_each(|path| path.push(index));
        all.append(&mut inner);
    }
    all
}

/// Follows a scalar of `value` back through the instructions that build and take apart composites.
fn source(module: &mut Module, mut value: Value, mut path: Path) -> Source {
    let mut is_relaxed = false;
    for _ in 0..MOST_MOVES {
        let part = path.iter().rev().try_fold(value, |whole, &index| module.const_part(whole, index));
        if let Some(bits) = part.and_then(|scalar| module.as_bits(scalar)) {
            return Source::Constant(bits);
        }
        let Some(earlier) = step_back(module, value, &mut path) else { break };
        is_relaxed |= module.value_flags(value).contains(Flags::RELAXED);
        value = earlier;
    }
    Source::Part { of: value, path, is_relaxed }
}

/// The operand from which the instruction that gives `value` takes a scalar. The path then starts at that operand.
fn step_back(module: &Module, value: Value, path: &mut Path) -> Option<Value> {
    let ((op, operands), types) = (module.produced_by(value)?, module.types());
    let lane_among = |path: &mut Path, mut lane: u32| {
        for &operand in operands.iter() {
            let ty = module.type_of(operand);
            if lane < types.lanes(ty) {
                *path = types.is_vector(ty).then_some(lane).into_iter().collect();
                return Some(operand);
            }
            lane -= types.lanes(ty);
        }
        None
    };
    match (op, path.last().copied()) {
        (Op::Extract(index), _) => {
            path.push(index);
            Some(operands[0])
        }
        (Op::Insert(at), Some(index)) if at == index => path.pop().map(|_| operands[1]),
        (Op::Insert(_), Some(_)) => Some(operands[0]),
        (Op::Shuffle(shuffle), Some(index)) => lane_among(path, shuffle.lanes()[index as usize].into()),
        (Op::Construct, Some(index)) if types.is_vector(module.type_of(value)) => {
            lane_among(path, if module.has_implicit_splat(module.producer(value)?) { 0 } else { index })
        }
        (Op::Construct, Some(index)) => operands.get(index as usize).copied().inspect(|_| _ = path.pop()),
        _ => None,
    }
}

/// The scalars that the stage loads and then uses.
pub(super) fn reads(stage: &mut StageInterface<'_>) -> Result<FxHashSet<Component>, Error> {
    let (module, layout) = (&*stage.module, &mut stage.layout);
    let (uses, mut read, mut pending) = (Uses::new(module), FxHashSet::default(), Vec::new());
    for varying in &stage.varyings {
        for &load in &varying.usage.reads {
            pending
                .push((module.result(load), AccessedPart::of_movable(module, layout, varying.io, load)?.io));
        }
    }
    while let Some((value, io)) = pending.pop() {
        let (mut is_all_used, lanes) = (false, module.types().lanes(io.ty));
        for user in uses.of(value) {
            match module.op(user.inst) {
                Op::Extract(index) => {
                    pending.push((module.result(user.inst), layout.part(module, io, index)?))
                }
                Op::Shuffle(shuffle) => {
                    let first_lanes = module.types().lanes(module.type_of(module.operand(user.inst, 0)));
                    let start = if user.index == 0 { 0 } else { first_lanes };
                    let picked = shuffle.lanes().iter().filter(|&&lane| lane != Shuffle::UNDEFINED);
                    for lane in
                        picked.filter_map(|&lane| u32::from(lane).checked_sub(start)).filter(|&it| it < lanes)
                    {
                        read.insert(first_component(layout.part(module, io, lane)?)?);
                    }
                }
                _ => is_all_used = true,
            }
        }
        if is_all_used {
            for scalar in layout.scalars(module, io)? {
                read.insert(first_component(scalar)?);
            }
        }
    }
    Ok(read)
}
