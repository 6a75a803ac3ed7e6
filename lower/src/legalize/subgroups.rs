//! Lowers subgroup operations to the two that all such hardware has: a ballot, and a shuffle of a scalar.
//!
//! ```text
//! %y = subgroup.shuffle_xor %x, 1  =>  %own = system_value SubgroupLocalInvocationId
//!                                      %y = subgroup.shuffle %x, (ixor %own, 1)
//! ```
//!
//! An operation that moves data computes the index of its source invocation, and shuffles. A vote tests the bits of a
//! ballot. A reduction or a scan loops over the ballot of the active invocations, shuffles in the value of each, and
//! combines those that it covers.

use tepui_ir::{AluOp, Builder, BuiltIn, Error, Module, Op, Progress, Scan, Subgroup, SubgroupOp};
use tepui_ir::{Type, Value, Values};

/// Rewrites each subgroup operation that `has` refuses with ballots and shuffles, for subgroups of this `size`.
///
/// Whatever moves or combines a vector, kept or not, then does so lane by lane. A reduction or a scan
/// becomes a loop over the active invocations, so keep those that the hardware does better. An invocation's
/// index is the system value `SubgroupLocalInvocationId`. Ballots of more than 32 invocations are worked on
/// as wide integers, which are the [legalizer](crate::legalize())'s to split.
///
/// # Errors
///
/// If `size` is not a power of two up to 128.
pub fn lower_subgroup_ops(
    module: &mut Module,
    size: u32,
    has: impl Fn(Subgroup) -> bool,
) -> Result<Progress, Error> {
    if !size.is_power_of_two() || size > 128 {
        return Err(Error::invalid(format!("a subgroup's size is a power of two up to 128, not {size}")));
    }
    module.try_rewrite(|b, inst| {
        let Op::Subgroup(op) = b.op(inst) else { return Ok(None) };
        let (operands, ty) = (b.operands(inst), b.type_of(b.result(inst)));
        let mut lowering = Lowering { b, size, has: &has };
        if lowering.keeps(op) && !lowering.is_by_lane(op, ty) {
            return Ok(None);
        }
        lowering.emit(op, &operands, ty).map(Some)
    })
}

struct Lowering<'a, 'm> {
    b: &'a mut Builder<'m>,
    size: u32,
    has: &'a dyn Fn(Subgroup) -> bool,
}

const BALLOT: Subgroup = Subgroup::Basic(SubgroupOp::Ballot);
const SHUFFLE: Subgroup = Subgroup::Basic(SubgroupOp::Shuffle);

impl Lowering<'_, '_> {
    fn keeps(&self, op: Subgroup) -> bool {
        op == BALLOT || op == SHUFFLE || (self.has)(op)
    }

    fn is_by_lane(&self, op: Subgroup, ty: Type) -> bool {
        op != BALLOT && self.b.types().is_vector(ty)
    }

    fn emit(&mut self, op: Subgroup, operands: &[Value], ty: Type) -> Result<Value, Error> {
        match op {
            // One loop serves every lane.
            Subgroup::Combine(combiner, scan) if !self.keeps(op) => self.combine(combiner, scan, operands),
            _ if self.is_by_lane(op, ty) => {
                let count = self.b.types().lanes(ty);
                let lane = |index| {
                    let mut operands = Values::from(operands);
                    operands[0] = self.b.part(operands[0], index);
                    self.emit(op, &operands, self.b.type_of(operands[0]))
                };
                let lanes: Values = (0..count).map(lane).collect::<Result<_, _>>()?;
                Ok(self.b.construct(ty, &lanes))
            }
            _ if self.keeps(op) => Ok(self.b.typed(Op::Subgroup(op), operands, ty)),
            Subgroup::Basic(op) => self.basic(op, operands, ty),
            Subgroup::BallotCount(scan) => {
                let mut bits = self.bits_of(operands[0]);
                if scan != Scan::Reduce {
                    // The mask keeps the bits below this invocation's own, and for an inclusive scan that bit too.
                    let (own, first) = (self.own_index(), 1 + u64::from(scan == Scan::Inclusive));
                    let wide = self.b.type_of(bits);
                    let first = self.b.const_bits(wide, first);
                    let past = self.b.shl(first, own);
                    let counted = self.b.isub(past, 1);
                    bits = self.b.iand(bits, counted);
                }
                let count = self.b.bit_count(bits, Type::U32);
                Ok(self.b.zero_extend(count, ty))
            }
            _ => Err(Error::unsupported("lowering this subgroup operation")),
        }
    }

    fn basic(&mut self, op: SubgroupOp, operands: &[Value], ty: Type) -> Result<Value, Error> {
        use SubgroupOp::*;
        let index = operands.get(1).map(|&index| self.b.zero_extend(index, Type::U32));
        let source = match (op, index) {
            (Elect, _) => {
                let (own, first) = (self.own_index(), self.first_active());
                return Ok(self.b.ieq(own, first));
            }
            (Any, _) => {
                let votes = self.ballot(operands[0]);
                return Ok(self.b.ine(votes, 0));
            }
            (All, _) => {
                let fails = self.b.not(operands[0]);
                let votes = self.ballot(fails);
                return Ok(self.b.ieq(votes, 0));
            }
            (AllEqual, _) => return self.all_equal(operands[0]),
            (InverseBallot | BallotBit, _) => {
                let (bits, index) = (self.bits_of(operands[0]), index.unwrap_or_else(|| self.own_index()));
                let shifted = self.b.ushr(bits, index);
                let bit = self.b.iand(shifted, 1);
                return Ok(self.b.ine(bit, 0));
            }
            (BallotFindLsb | BallotFindMsb, _) => {
                let bits = self.bits_of(operands[0]);
                let found = if op == BallotFindLsb { self.b.find_lsb(bits) } else { self.b.ufind_msb(bits) };
                return Ok(self.b.zero_extend(found, ty));
            }
            (BroadcastFirst, _) => self.first_active(),
            (Broadcast, Some(index)) => index,
            (_, Some(index)) => {
                let own = self.own_index();
                match op {
                    ShuffleXor => self.b.ixor(own, index),
                    ShuffleUp => self.b.isub(own, index),
                    ShuffleDown => self.b.iadd(own, index),
                    QuadSwap => {
                        let flipped = self.b.iadd(index, 1);
                        self.b.ixor(own, flipped)
                    }
                    QuadBroadcast => {
                        let corner = self.b.iand(own, !3u32);
                        self.b.ior(corner, index)
                    }
                    _ => return Err(Error::unsupported("lowering this subgroup operation")),
                }
            }
            _ => return Err(Error::unsupported("lowering this subgroup operation")),
        };
        self.emit(SHUFFLE, &[operands[0], source], ty)
    }

    fn all_equal(&mut self, value: Value) -> Result<Value, Error> {
        let ty = self.b.type_of(value);
        let first = self.emit(Subgroup::Basic(SubgroupOp::BroadcastFirst), &[value], ty)?;
        let equal = match self.b.types() {
            types if types.is_float(ty) => self.b.feq(value, first),
            types if types.is_bool(ty) => self.b.xnor(value, first),
            _ => self.b.ieq(value, first),
        };
        let equal = if self.b.types().is_vector(ty) { self.b.all(equal) } else { equal };
        self.emit(Subgroup::Basic(SubgroupOp::All), &[equal], Type::BOOL)
    }

    /// Builds a reduction or a scan as a loop over the active invocations. In each iteration every invocation reads
    /// the value of one of them, and adds it to its total if its scan covers that one.
    fn combine(&mut self, op: AluOp, scan: Scan, operands: &[Value]) -> Result<Value, Error> {
        let (value, ty) = (operands[0], self.b.type_of(operands[0]));
        let identity = identity(self.b, op, ty).ok_or_else(|| Error::unsupported("a scan of this type"))?;
        let (active, own) = (self.active(), (scan != Scan::Reduce).then(|| self.own_index()));
        let cluster = operands.get(1).map(|&size| self.b.zero_extend(size, Type::U32));
        let mut shuffled = Ok(value);
        let results = self.b.loop_(&[active, identity], |b, construct, current| {
            let (left, total) = (current[0], current[1]);
            let lowest = b.find_lsb(left);
            let source = b.zero_extend(lowest, Type::U32);
            shuffled = Lowering { b, size: self.size, has: self.has }.emit(SHUFFLE, &[value, source], ty);
            let mut next = b.typed(op, &[total, *shuffled.as_ref().unwrap_or(&value)], ty);
            if let Some(own) = own {
                let counts = match cluster {
                    Some(size) => {
                        let difference = b.ixor(source, own);
                        b.ult(difference, size)
                    }
                    None if scan == Scan::Inclusive => b.ule(source, own),
                    None => b.ult(source, own),
                };
                next = b.select(counts, next, total);
            }
            let below = b.isub(left, 1);
            let left = b.iand(left, below);
            let is_done = b.ieq(left, 0);
            b.if_(is_done, |b| b.break_(construct, &[next]));
            [left, next]
        });
        shuffled.map(|_| results[0])
    }

    fn own_index(&mut self) -> Value {
        self.b.typed(Op::SystemValue(BuiltIn::SubgroupLocalInvocationId), &[], Type::U32)
    }

    fn first_active(&mut self) -> Value {
        let active = self.active();
        let first = self.b.find_lsb(active);
        self.b.zero_extend(first, Type::U32)
    }

    fn active(&mut self) -> Value {
        let always = self.b.const_bool(true);
        self.ballot(always)
    }

    fn ballot(&mut self, condition: Value) -> Value {
        let ballot = self.b.value(Op::Subgroup(BALLOT), &[condition]);
        self.words_of(ballot)
    }

    /// The bits of any ballot that stand for invocations, as one integer.
    fn bits_of(&mut self, ballot: Value) -> Value {
        let bits = self.words_of(ballot);
        if self.size < 32 { self.b.iand(bits, (1u32 << self.size) - 1) } else { bits }
    }

    fn words_of(&mut self, ballot: Value) -> Value {
        let count = self.size.div_ceil(32);
        let words = match count {
            1 => self.b.part(ballot, 0),
            _ => self.b.shuffle(ballot, ballot, &[0, 1, 2, 3][..count as usize]),
        };
        let ty = self.b.types_mut().int(32 * count, false);
        self.b.reinterpret(words, ty)
    }
}

/// The value that leaves others as they are under `op`.
fn identity(module: &mut Module, op: AluOp, ty: Type) -> Option<Value> {
    let top = module.types().bits(ty) as usize - 1;
    let sign: [u64; 4] = std::array::from_fn(|word| if word == top / 64 { 1 << (top % 64) } else { 0 });
    Some(match op {
        AluOp::IMul => module.const_bits(ty, 1),
        AluOp::UMin | AluOp::IAnd | AluOp::And => module.const_int(ty, -1),
        AluOp::SMin => module.const_wide(ty, sign.map(|word| !word)),
        AluOp::SMax => module.const_wide(ty, sign),
        AluOp::FMul => module.const_float(ty, 1.0)?,
        AluOp::FMin => module.const_float(ty, f64::INFINITY)?,
        AluOp::FMax => module.const_float(ty, f64::NEG_INFINITY)?,
        _ => module.const_zero(ty),
    })
}
