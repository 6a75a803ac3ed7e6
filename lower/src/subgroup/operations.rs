//! Lowers subgroup operations to the two that all such hardware has: a ballot, and a shuffle of a scalar.
//!
//! ```text
//! %y = subgroup.shuffle_xor %x, 1  =>  %own = system_value SubgroupLocalInvocationId
//!                                      %y = subgroup.shuffle %x, (ixor %own, 1)
//! ```
//!
//! An operation that moves data computes the index of its source invocation, and shuffles. A vote tests the bits of a
//! ballot. A reduction or a scan is a [butterfly](super::scan) of shuffles.

use tepui_ir::{Builder, BuiltIn, Error, Module, Op, Progress, Subgroup, SubgroupOp, Type, Value, Values};

use super::convergence::fully_active;
use super::extensions::Operation;
use super::{check_size, single};

/// Rewrites each subgroup operation that `has` refuses with ballots and shuffles, for subgroups of this `size`.
///
/// Whatever moves or combines a vector, kept or not, then does so lane by lane. A reduction or a scan takes one shuffle
/// for each doubling of the size, and no loop. An invocation's index is the system value `SubgroupLocalInvocationId`.
/// Ballots of more than 32 invocations are worked on as wide integers, which are the [legalizer](crate::legalize())'s to
/// split. If `size` is 1, no subgroup operation is left at all.
///
/// If `size` divides the workgroup's, each subgroup must start with all its invocations active.
///
/// # Errors
///
/// If `size` is not a power of two up to 128, or it is 1 and the module has a group operation that is not known.
pub fn lower_subgroup_ops(
    module: &mut Module,
    size: u32,
    has: impl Fn(Subgroup) -> bool,
) -> Result<Progress, Error> {
    module.require_whole_program()?;
    check_size(size)?;
    if size == 1 {
        return single::remove_subgroup_ops(module);
    }
    if !module.has_op(|op| matches!(op, Op::Subgroup(_) | Op::Intrinsic(_))) {
        return Ok(Progress::Unchanged);
    }
    let fully_active =
        fully_active(module, size, |op| matches!(op, Op::Subgroup(op @ Subgroup::Combine(..)) if !has(op)));
    module.try_rewrite(|b, inst| {
        let Some(operation) = Operation::of(b, inst) else { return Ok(None) };
        let (is_intrinsic, ty) = (matches!(b.op(inst), Op::Intrinsic(_)), b.type_of(b.result(inst)));
        let is_fully_active = fully_active.contains(&inst);
        let mut lowering = Lowering { b, size, is_fully_active, has: &has, own_index: None };
        match operation {
            Operation::Plain(op, _)
                if !is_intrinsic && lowering.keeps(op) && !lowering.is_by_lane(op, ty) =>
            {
                Ok(None)
            }
            Operation::Plain(op, operands) => lowering.emit(op, &operands, ty).map(Some),
            Operation::Rotate { value, delta, cluster } => lowering.rotate(value, delta, cluster).map(Some),
        }
    })
}

/// Builds the straight code that replaces one instruction.
pub(super) struct Lowering<'a, 'm> {
    pub(super) b: &'a mut Builder<'m>,
    pub(super) size: u32,
    /// Whether every invocation of the subgroup is known to run the instruction.
    pub(super) is_fully_active: bool,
    has: &'a dyn Fn(Subgroup) -> bool,
    own_index: Option<Value>,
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
            // The sources are computed once for all lanes.
            Subgroup::Combine(combiner, scan) if !self.keeps(op) => self.combine(combiner, scan, operands),
            _ if self.is_by_lane(op, ty) => {
                let count = self.b.types().lanes(ty);
                let lane = |index| {
                    let mut operands = Values::from(operands);
                    operands[0] = self.b.part(operands[0], index);
                    self.emit(op, &operands, self.b.type_of(operands[0]))
                };
                let lanes: Values = (0..count).map(lane).collect::<Result<_, _>>()?;
                Ok(self.b.vector(&lanes))
            }
            _ if self.keeps(op) => Ok(self.b.typed(Op::Subgroup(op), operands, ty)),
            Subgroup::Basic(op) => self.basic(op, operands, ty),
            Subgroup::BallotCount(scan) => {
                let bits = self.bits_of(operands[0]);
                let bits = self.covered(bits, scan, None);
                let count = self.b.bit_count(bits, Type::U32);
                Ok(self.b.zero_extend(count, ty))
            }
            _ => Err(Error::unsupported("lowering this subgroup operation")),
        }
    }

    /// Emits an operation whose result has the type of its first operand.
    pub(super) fn emit_basic(&mut self, op: SubgroupOp, operands: &[Value]) -> Result<Value, Error> {
        self.emit(Subgroup::Basic(op), operands, self.b.type_of(operands[0]))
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
        let first = self.emit_basic(SubgroupOp::BroadcastFirst, &[value])?;
        let equal = match self.b.types() {
            types if types.is_float(ty) => self.b.feq(value, first),
            types if types.is_bool(ty) => self.b.xnor(value, first),
            _ => self.b.ieq(value, first),
        };
        let equal = if self.b.types().is_vector(ty) { self.b.all(equal) } else { equal };
        self.emit_basic(SubgroupOp::All, &[equal])
    }

    fn rotate(&mut self, value: Value, delta: Value, cluster: Option<Value>) -> Result<Value, Error> {
        let (own, b) = (self.own_index(), &mut *self.b);
        let delta = b.zero_extend(delta, Type::U32);
        let ahead = b.iadd(own, delta);
        let source = match cluster {
            None => b.iand(ahead, self.size - 1),
            Some(size) => {
                let size = b.zero_extend(size, Type::U32);
                let (low_bits, high_bits) = (b.isub(size, 1), b.ineg(size));
                let (within, start) = (b.iand(ahead, low_bits), b.iand(own, high_bits));
                b.ior(start, within)
            }
        };
        self.emit_basic(SubgroupOp::Shuffle, &[value, source])
    }

    pub(super) fn own_index(&mut self) -> Value {
        let op = Op::SystemValue(BuiltIn::SubgroupLocalInvocationId);
        *self.own_index.get_or_insert_with(|| self.b.typed(op, &[], Type::U32))
    }

    fn first_active(&mut self) -> Value {
        let active = self.active();
        let first = self.b.find_lsb(active);
        self.b.zero_extend(first, Type::U32)
    }

    pub(super) fn active(&mut self) -> Value {
        let always = self.b.const_bool(true);
        self.ballot(always)
    }

    pub(super) fn ballot(&mut self, condition: Value) -> Value {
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
