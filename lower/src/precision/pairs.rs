//! Joins 16-bit scalar operations in pairs, for machines that do two at once.
//!
//! ```text
//! %x = fmul (extract %v, 0), f16(2.0)  =>  %pair = fmul %v, vec2<f16>(2.0, 3.0)
//! %y = fmul (extract %v, 1), f16(3.0)      %x = extract %pair, 0
//!                                          %y = extract %pair, 1
//! ```
//!
//! Two instructions of one region pair up if they have one op and, operand for operand, take two constants, one scalar,
//! or lanes of the same aligned pair of one vector or input. So no operand has to be gathered from two registers. A hash
//! table holds the instructions that still lack a partner. The pair takes the place of the earlier, where all its
//! operands are visible already. Its results are lanes of one vector again, so their users pair up in turn.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{
    AluOp, Builder, Effects, Flags, Inst, Io, Module, Op, Progress, Region, Traits, Type, Value, Values,
};

use super::Precision;
use crate::{Features, Target};

/// Replaces pairs of like operations on 16-bit scalars with operations on two lanes.
///
/// The legalizer leaves them whole for a target from [`Precision::keeping_pairs`]. `simplify-composites` then removes
/// what takes a pair apart only to build it again.
pub fn pair_operations(module: &mut Module, precision: &Precision) -> Progress {
    if !module.value_types().any(|ty| module.types().bits(ty) == 16) {
        return Progress::Unchanged;
    }
    let (mut unpaired, mut progress) = (FxHashMap::default(), Progress::Unchanged);
    let (mut users, mut walk) = (FxHashMap::<Value, Vec<Inst>>::default(), module.walk());
    while let Some(inst) = walk.next(module) {
        if precision.paired_op(module, inst).is_none() {
            continue;
        }
        module.iter_operands(inst).for_each(|operand| users.entry(operand).or_default().push(inst));
        let Some(key) = Key::of(module, inst, precision) else { continue };
        let Some(first) = unpaired.remove(&key) else {
            unpaired.insert(key, inst);
            continue;
        };
        let earlier_users = users.remove(&module.result(first)).unwrap_or_default();
        join(module, first, inst);
        progress = Progress::Changed;
        // They now take a lane in place of a scalar, so their old keys can match nothing.
        for user in earlier_users.into_iter().filter(|&user| module.has_inst(user)) {
            unpaired.extend(Key::of(module, user, precision).map(|key| (key, user)));
        }
    }
    progress
}

impl Precision {
    /// The same target, which takes the operations that it [has in pairs](Self::has_pair) two lanes at a time, even if
    /// it scalarizes the others. Its own policy still has the last word.
    pub fn keeping_pairs<'p>(&self, target: Target<'p>) -> Target<'p> {
        let precision = *self;
        target.with_earlier_policy(move |module, inst, choice| {
            if precision.paired_op(module, inst).is_some() {
                choice.features -= Features::SCALARIZE;
                choice.lanes = 2;
            }
        })
    }

    /// The op of an instruction that gives 16-bit lanes, if the machine does two of those at once.
    fn paired_op(&self, module: &Module, inst: Inst) -> Option<AluOp> {
        let (Op::Alu(op), &[result]) = (module.op(inst), module.results(inst)) else { return None };
        let is_narrow =
            matches!(module.types().scalar(module.type_of(result)), Type::F16 | Type::I16 | Type::U16);
        (is_narrow && op.is_lane_wise() && (self.has_pair)(op)).then_some(op)
    }
}

/// What two instructions must have in common to pair up.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    region: Region,
    op: AluOp,
    flags: Flags,
    ty: Type,
    operands: SmallVec<[Origin; 3]>,
}

/// Where an operand comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Constant(Type),
    Scalar(Value),
    /// Lane `2 * pair` of the vector, or the next.
    Lanes {
        vector: Value,
        pair: u32,
    },
    /// A load of this even component of an input, or of the next.
    Input(Io, Type),
}

impl Origin {
    /// The origin of an operand, and which of two lanes it is there.
    fn of(module: &Module, operand: Value) -> (Self, u32) {
        let ty = module.type_of(operand);
        let Some(inst) = module.producer(operand) else {
            return (
                if module.constant(operand).is_some() { Self::Constant(ty) } else { Self::Scalar(operand) },
                0,
            );
        };
        match module.op(inst) {
            Op::Extract(lane) if module.types().is_vector(module.type_of(module.operand(inst, 0))) => {
                (Self::Lanes { vector: module.operand(inst, 0), pair: lane / 2 }, lane % 2)
            }
            // Only a load of an input at a fixed place is pure.
            Op::Io(mut io) if module.types().bits(ty) == 16 && module.effects(inst) == Effects::PURE => {
                let lane = io.component % 2;
                io.component -= lane;
                (Self::Input(io, ty), lane.into())
            }
            _ => (Self::Scalar(operand), 0),
        }
    }

    fn has_lanes(self) -> bool {
        matches!(self, Self::Lanes { .. } | Self::Input(..))
    }
}

impl Key {
    fn of(module: &Module, inst: Inst, precision: &Precision) -> Option<Self> {
        let op = precision.paired_op(module, inst)?;
        let (ty, flags) = (module.type_of(module.result(inst)), module.flags(inst) - Flags::PROMISES);
        // The later instruction moves up, perhaps above a branch that leaves the region.
        let may_move = !op.traits().contains(Traits::MAY_TRAP) && !module.is_decorated(inst);
        if !may_move || !module.types().is_scalar(ty) {
            return None;
        }
        let operands: SmallVec<[Origin; 3]> =
            module.iter_operands(inst).map(|operand| Origin::of(module, operand).0).collect();
        // A bit field's bounds are scalars however many lanes it has.
        let has_lanes = |index| op == AluOp::Select || op.accepts_splat(index);
        let is_worthwhile = operands.iter().any(|it| it.has_lanes());
        let region = module.parent(inst);
        (is_worthwhile && (0..operands.len()).all(has_lanes)).then_some(Self {
            region,
            op,
            flags,
            ty,
            operands,
        })
    }
}

fn join(module: &mut Module, first: Inst, second: Inst) {
    // The lanes keep the order of the first vector that they come from.
    let lane = |inst| {
        let mut origins = module.iter_operands(inst).map(|operand| Origin::of(module, operand));
        origins.find_map(|(origin, lane)| origin.has_lanes().then_some(lane))
    };
    let insts = if lane(first) <= lane(second) { [first, second] } else { [second, first] };
    let b = &mut Builder::before(module, first);
    let [low, high] = insts.map(|inst| b.operands(inst));
    let operands: Values = low.iter().zip(&high).map(|(&low, &high)| two_lanes(b, low, high)).collect();
    let (op, flags, scalar) = (b.op(first), b.flags(first) - Flags::PROMISES, b.type_of(b.result(first)));
    let ty = b.types_mut().vector(scalar, 2);
    let pair = b.typed(op, &operands, ty);
    b.set_value_flags(pair, flags);
    let lanes = [0, 1].map(|lane| b.extract(pair, lane));
    insts.into_iter().zip(lanes).for_each(|(inst, lane)| module.replace(inst, &[lane]));
}

/// A vector of two scalars that have one [`Origin`].
fn two_lanes(b: &mut Builder<'_>, low: Value, high: Value) -> Value {
    let scalar = b.type_of(low);
    let ty = b.types_mut().vector(scalar, 2);
    let ((origin, first), (_, second)) = (Origin::of(b, low), Origin::of(b, high));
    let (vector, start) = match origin {
        Origin::Constant(_) => return b.const_composite(ty, &[low, high]),
        Origin::Scalar(both) => return b.splat(both, 2),
        Origin::Lanes { vector, pair } => (vector, 2 * pair),
        Origin::Input(mut io, _) => {
            let offset = b.const_u32(0);
            // The variable need not have the component that neither loads.
            if first == second {
                io.component += first as u8;
                let both = b.typed(Op::Io(io), &[offset], scalar);
                return b.splat(both, 2);
            }
            (b.typed(Op::Io(io), &[offset], ty), 0)
        }
    };
    match [start + first, start + second] {
        [0, 1] if b.type_of(vector) == ty => vector,
        lanes => b.shuffle(vector, vector, &lanes.map(|lane| lane as u8)),
    }
}
