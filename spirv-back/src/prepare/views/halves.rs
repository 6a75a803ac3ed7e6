//! Keeps the bits of 16-bit floats that are only copied, in a module that may store them but not compute with them.
//!
//! Such a module cannot take a vector of halves apart, or pass one out of a branch, but by converting it to `f32`, which
//! may change a NaN or flush a denormal. So each lane of a stored value is traced back through the moves that lowering
//! made. One that was loaded is loaded again, alone, and one that has passed through a branch or a word travels as an
//! integer:
//!
//! ```text
//! %v: vec3<f16> = load_at %a               %x: f16 = load_at %a
//! store_at %b, %v                          %y: f16 = load_at %a + 2 ...
//!                                          store_at %b, %x
//!                                          store_at %b + 2, %y ...
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{
    AluOp, Builder, Constant, Inst, Module, Op, Progress, SideTable, StorageOnlyTypes, Type, Value, Values,
};
use tepui_lower::internal::advance;

use super::LoweredInsts;
use super::plan::is_as_declared;

const HALF_BYTES: u32 = 2;

/// How many branches deep a lane is traced. Lowering makes two: a bounds check, and a choice of variable.
const MOST_BRANCHES: u32 = 4;

/// One scalar of a scalar, a vector or a matrix. What does not apply is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    value: Value,
    column: u32,
    row: u32,
}

pub(super) fn copy_exactly(module: &mut Module, lowered: &LoweredInsts) -> Progress {
    if !StorageOnlyTypes::of(module.environment()).has(module.types(), Type::F16)
        || lowered.accesses.is_empty()
    {
        return Progress::Unchanged;
    }
    let mut copier = HalfCopier { bits: FxHashMap::default() };
    let mut progress = Progress::Unchanged;
    for inst in module.all_insts().collect::<Vec<_>>() {
        let last = module.operands(inst).last().copied();
        let Some(value) = last.filter(|&it| module.types().scalar(module.type_of(it)) == Type::F16) else {
            continue;
        };
        progress |= match module.op(inst) {
            Op::StoreAt(..) => copier.store(&mut Builder::before(module, inst), inst, value),
            Op::Alu(AluOp::Bitcast) if module.type_of(module.result(inst)) == Type::U32 => {
                copier.pack(&mut Builder::before(module, inst), inst, value)
            }
            _ => Progress::Unchanged,
        };
    }
    if progress.changed() {
        remove_unused_halves(module);
    }
    progress
}

struct HalfCopier {
    /// The lanes that have been fetched as the low half of a `u32`.
    bits: FxHashMap<Lane, Value>,
}

impl HalfCopier {
    fn store(&mut self, b: &mut Builder<'_>, store: Inst, value: Value) -> Progress {
        let lanes = b.types().lanes(b.type_of(value));
        let sources: SmallVec<[Lane; 4]> =
            (0..lanes).map(|row| source(b, Lane { value, column: 0, row })).collect();
        let is_copied = |&lane: &Lane| {
            load_of(b, lane).is_some() || has_bits(b, lane, MOST_BRANCHES) || guarded_load(b, lane).is_some()
        };
        let is_direct = load_of(b, Lane { value, column: 0, row: 0 })
            .is_some_and(|load| lanes == 1 || (is_whole(b, load, value) && is_whole(b, store, value)));
        if is_direct || b.constant(value).is_some() || !sources.iter().any(is_copied) {
            return Progress::Unchanged;
        }
        for (row, lane) in (0..).zip(sources) {
            let data = if let Some(load) = load_of(b, lane) {
                load_lane(b, load, lane.row, Type::F16)
            } else if has_bits(b, lane, MOST_BRANCHES) {
                let bits = self.bits_of(b, lane);
                b.uconvert(bits, Type::U16)
            } else if let Some((condition, load, loaded, otherwise)) = guarded_load(b, lane) {
                let copy = |b: &mut Builder<'_>| {
                    let half = access_lane(b, load, loaded.row, None, Some(Type::F16));
                    access_lane(b, store, row, Some(b.result(half)), None);
                };
                let bits = b.as_bits(otherwise.value).unwrap_or(0);
                let fallback = b.const_bits(Type::U16, bits);
                b.if_else(condition, copy, |b| _ = access_lane(b, store, row, Some(fallback), None));
                continue;
            } else if lanes == 1 {
                value
            } else {
                b.part(value, row)
            };
            access_lane(b, store, row, Some(data), None);
        }
        b.remove(store);
        Progress::Changed
    }

    /// Redoes a bitcast of two halves to a word.
    fn pack(&mut self, b: &mut Builder<'_>, bitcast: Inst, value: Value) -> Progress {
        let lanes = [0, 1].map(|row| source(b, Lane { value, column: 0, row }));
        if !lanes.iter().all(|&lane| has_bits(b, lane, MOST_BRANCHES)) {
            return Progress::Unchanged;
        }
        let [low, high] = lanes.map(|lane| self.bits_of(b, lane));
        let high = b.shl(high, 16u32);
        let word = b.ior(low, high);
        b.replace(bitcast, &[word]);
        Progress::Changed
    }

    /// The lane's bits as a `u32`, made where the lane is.
    fn bits_of(&mut self, module: &mut Module, lane: Lane) -> Value {
        if let Some(&bits) = self.bits.get(&lane) {
            return bits;
        }
        let bits = match module.producer(lane.value).map(|inst| (inst, module.op(inst))) {
            None => module.const_u32(module.as_bits(lane.value).unwrap_or(0) as u32),
            Some((load, Op::LoadAt(..))) => {
                let half = load_lane(module, load, lane.row, Type::U16);
                Builder::before(module, load).uconvert(half, Type::U32)
            }
            Some((bitcast, Op::Alu(_))) => {
                let b = &mut Builder::before(module, bitcast);
                let word = b.zero_extend(b.operand(bitcast, 0), Type::U32);
                if lane.row == 0 { b.iand(word, 0xffffu32) } else { b.ushr(word, 16u32) }
            }
            Some((construct, _)) => {
                for (exit, lane) in incoming(module, construct, lane) {
                    let bits = self.bits_of(module, lane);
                    module.push_operand(exit, bits);
                }
                module.add_result(construct, Type::U32)
            }
        };
        self.bits.insert(lane, bits);
        bits
    }
}

/// Whether [`bits_of`](Copier::bits_of) can give the lane.
fn has_bits(module: &Module, lane: Lane, branches: u32) -> bool {
    match module.producer(lane.value).map(|inst| (inst, module.op(inst))) {
        None => module.constant(lane.value).is_some(),
        Some((_, Op::LoadAt(site, _))) => !is_as_declared(module, site, Type::F16),
        Some((inst, Op::Alu(AluOp::Bitcast))) => {
            matches!(module.type_of(module.operand(inst, 0)), Type::U32 | Type::U16 | Type::I16)
        }
        Some((construct, Op::If | Op::Switch)) if branches > 0 => {
            incoming(module, construct, lane).iter().all(|&(_, lane)| has_bits(module, lane, branches - 1))
        }
        _ => false,
    }
}

/// Each exit of a construct, with the source of what it gives for a lane of a result.
fn incoming(module: &Module, construct: Inst, lane: Lane) -> Vec<(Inst, Lane)> {
    let index = module.results(construct).iter().position(|&result| result == lane.value).unwrap_or(0);
    let exits = module.regions(construct).iter().flat_map(|&region| module.insts_within(region));
    exits
        .filter(|&exit| module.exit_target(exit) == Some(construct))
        .map(|exit| (exit, source(module, Lane { value: module.operand(exit, index), ..lane })))
        .collect()
}

/// Traces a lane back through the instructions that only move it.
fn source(module: &Module, mut lane: Lane) -> Lane {
    let types = module.types();
    let of = |value, row| Lane { value, column: 0, row };
    // The lane at `row` of several scalars and vectors, one after another.
    let among = |parts: &[Value], mut row: u32| {
        parts.iter().find_map(|&part| match row.checked_sub(types.lanes(module.type_of(part))) {
            Some(later) => {
                row = later;
                None
            }
            None => Some(of(part, row)),
        })
    };
    loop {
        let Lane { value, column, row } = lane;
        let is_matrix = |value| types.is_matrix(module.type_of(value));
        let earlier = match (module.constant(value), module.produced_by(value)) {
            (Some(Constant::Composite(parts)), _) if is_matrix(value) => {
                Some(of(parts[column as usize], row))
            }
            (Some(Constant::Composite(parts)), _) => among(parts, row),
            (_, Some((Op::Construct, parts))) if is_matrix(value) => Some(of(parts[column as usize], row)),
            // One scalar stands for every lane.
            (_, Some((Op::Construct, parts))) => among(&parts, row).or(Some(of(parts[0], 0))),
            (_, Some((Op::Shuffle(shuffle), parts))) => among(&parts, shuffle.lanes()[row as usize].into()),
            (_, Some((Op::Extract(index), whole))) if is_matrix(whole[0]) => {
                Some(Lane { value: whole[0], column: index, row })
            }
            (_, Some((Op::Extract(index), whole))) if types.is_vector(module.type_of(whole[0])) => {
                Some(of(whole[0], index))
            }
            (_, Some((Op::Alu(AluOp::Transpose), matrix))) => {
                Some(Lane { value: matrix[0], column: row, row: column })
            }
            _ => None,
        };
        let Some(earlier) = earlier else { return lane };
        lane = earlier;
    }
}

/// Matches `if %condition { yield (load) } else { yield constant }`, where the load is from a block that keeps its type.
///
/// Such a block cannot be read as integers, but it never changes, so the test and the load can be repeated at the store.
/// Gives the condition, the load, the lane of that, and the constant.
fn guarded_load(module: &Module, lane: Lane) -> Option<(Value, Inst, Lane, Lane)> {
    let guard = module.producer(lane.value).filter(|&inst| module.op(inst) == Op::If)?;
    let [(exit, loaded), (_, otherwise)] = incoming(module, guard, lane)[..] else { return None };
    let (load, then) = (load_of(module, loaded)?, module.regions(guard)[0]);
    let is_outside = |operand| module.producer(operand).is_none_or(|inst| module.parent(inst) != then);
    let matches = [exit, load].map(|inst| module.parent(inst)) == [then; 2]
        && is_as_declared(module, module.op(load).site()?, Type::F16)
        && module.iter_operands(load).all(is_outside)
        && module.constant(otherwise.value).is_some();
    matches.then(|| (module.operand(guard, 0), load, loaded, otherwise))
}

fn load_of(module: &Module, lane: Lane) -> Option<Inst> {
    module.producer(lane.value).filter(|&inst| matches!(module.op(inst), Op::LoadAt(..)))
}

/// Whether an access to a vector is sure to stay one access.
fn is_whole(module: &Module, inst: Inst, vector: Value) -> bool {
    let (op, ty) = (module.op(inst), module.type_of(vector));
    matches!(module.types().lanes(ty), 2 | 4)
        && op.site().is_some_and(|site| !is_as_declared(module, site, ty))
        && op.access().is_some_and(|access| access.alignment.bytes() >= module.types().packed_size(ty))
}

/// Loads one lane of what a load gives, just before that load.
fn load_lane(module: &mut Module, load: Inst, lane: u32, ty: Type) -> Value {
    let copy = access_lane(&mut Builder::before(module, load), load, lane, None, Some(ty));
    module.result(copy)
}

/// A copy of a load or a store that accesses one lane.
fn access_lane(
    b: &mut Builder<'_>,
    inst: Inst,
    lane: u32,
    data: Option<Value>,
    result: Option<Type>,
) -> Inst {
    let (op, mut operands, bytes) = (b.op(inst), b.operands(inst), i64::from(lane * HALF_BYTES));
    let offset = operands.len() - 1 - usize::from(data.is_some());
    operands[offset] = advance(b, operands[offset], bytes);
    if let Some(data) = data {
        operands[offset + 1] = data;
    }
    let access = op.access().unwrap_or_default();
    b.inst(op.with_access(access.aligned(access.alignment.plus(bytes))), &operands, result.as_slice())
}

/// Removes the loads and moves of halves that nothing needs any longer, which would be left as conversions.
fn remove_unused_halves(module: &mut Module) {
    let is_halves = |module: &Module, value| {
        let ty = module.type_of(value);
        module.types().scalar(module.types().element(ty).unwrap_or(ty)) == Type::F16
    };
    let (mut uses, insts) = (SideTable::<Value, u32>::new(), module.all_insts().collect::<Vec<_>>());
    for &inst in &insts {
        module.iter_operands(inst).for_each(|operand| uses[operand] += 1);
    }
    // An exit comes after its construct in this order, so a branch takes a second round.
    for _ in 0..=MOST_BRANCHES {
        for &inst in insts.iter().rev() {
            if !module.has_inst(inst) {
                continue;
            }
            let is_unused = |&result: &Value| uses[result] == 0 && is_halves(module, result);
            let unused: SmallVec<[bool; 4]> = module.results(inst).iter().map(is_unused).collect();
            match module.op(inst) {
                _ if !unused.contains(&true) => {}
                Op::If | Op::Switch => {
                    let within = module.regions(inst).iter().flat_map(|&region| module.insts_within(region));
                    for exit in
                        within.filter(|&exit| module.exit_target(exit) == Some(inst)).collect::<Vec<_>>()
                    {
                        let mut kept = Values::new();
                        for (operand, &is_unused) in module.iter_operands(exit).zip(&unused) {
                            if is_unused { uses[operand] -= 1 } else { kept.push(operand) }
                        }
                        module.set_operands(exit, &kept);
                    }
                    module.retain_results(inst, |index| !unused[index]);
                }
                Op::LoadAt(_, access) if !access.tags.is_empty() => {}
                Op::LoadAt(..) | Op::Construct | Op::Extract(_) | Op::Shuffle(_) | Op::Alu(_) => {
                    module.iter_operands(inst).for_each(|operand| uses[operand] -= 1);
                    module.remove(inst);
                }
                _ => {}
            }
        }
    }
}
