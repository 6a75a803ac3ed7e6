//! The walk that rewrites operations, and the choice of a rewrite for each.
//!
//! What a rewrite emits is visited next, in program order, so an instruction's operands are final by the
//! time it is looked at. Rewrites rely on that to look through the conversions that made them.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use tepui_ir::{AluOp, Builder, Cursor, Error, GrowthLimit, Inst, Module, Op, Progress};
use tepui_ir::{SideTable, Type, Value, Values};

use super::shapes::{Shapes, WORD};
use super::widen::Extension;
use super::{Choice, Features, Target, expand, features, floats, linear};

/// What the legalizer remembers of its own work.
#[derive(Default)]
pub(super) struct Ledger {
    /// Instructions that it made, which it may look through and must not leave unused.
    pub(super) made: SideTable<Inst, bool>,
    /// Conversions between a type and its carrier, which are never rewritten.
    pub(super) settled: SideTable<Inst, bool>,
    /// What is known of the spare bits of the value that a narrow one was cut from.
    pub(super) extensions: SideTable<Value, Extension>,
    /// Constructs whose vectors cross exits as lanes.
    pub(super) scalarized: SideTable<Inst, bool>,
}

/// What became of an instruction.
pub(super) enum Outcome {
    Kept,
    /// It was changed in place, and is not looked at again.
    Edited,
    /// These values stand for its results, but perhaps for their signedness.
    Replaced(Values),
}

impl<T: Into<Values>> From<T> for Outcome {
    fn from(values: T) -> Self {
        Self::Replaced(values.into())
    }
}

/// An ALU instruction, copied out of the module.
#[derive(Clone)]
pub(super) struct Operation {
    pub(super) op: AluOp,
    pub(super) operands: Values,
    pub(super) results: SmallVec<[Type; 2]>,
}

/// A builder just before the instruction that is being rewritten.
pub(super) struct Rewriter<'m> {
    builder: Builder<'m>,
    pub(super) shapes: Shapes,
    pub(super) choice: Choice,
    pub(super) ledger: &'m mut Ledger,
}

pub(super) fn rewrite_operations(
    module: &mut Module,
    target: &Target,
    shapes: Shapes,
    ledger: &mut Ledger,
    growth: GrowthLimit,
) -> Result<Progress, Error> {
    module.infer_flags();
    let mut progress = Progress::Unchanged;
    let mut pending = Vec::new();
    let mut walk = module.walk();
    let cursor = Cursor::End(module.globals());
    let choice = Choice { features: target.features, lanes: 1 };
    let mut r = Rewriter { builder: Builder::new(module, cursor), shapes, choice, ledger };
    while let Some(inst) = pending.pop().or_else(|| walk.next(&r)) {
        if r.ledger.settled[inst] {
            continue;
        }
        let previous = r.previous(inst);
        r.choice = target.choose(&r, inst);
        r.set_cursor(Cursor::Before(inst));
        r.disinherit();
        r.inherit(inst);
        let values = match r.rewrite(inst).map_err(|error| r.error_at(inst, error))? {
            Outcome::Kept => continue,
            Outcome::Edited => None,
            Outcome::Replaced(values) => Some(r.retyped_as_results(inst, values)),
        };
        growth.check(&r).map_err(|error| r.error_at(inst, error))?;
        let first_new = pending.len();
        r.collect_since(previous, inst, &mut pending);
        r.adopt(inst, &pending[first_new..]);
        pending[first_new..].reverse();
        if let Some(values) = values {
            r.replace(inst, &values);
        }
        progress = Progress::Changed;
    }
    Ok(progress)
}

impl Rewriter<'_> {
    fn rewrite(&mut self, inst: Inst) -> Result<Outcome, Error> {
        if !self.shapes.stores_natively(64) && self.indexes_large_buffer(inst) {
            return Err(Error::unsupported("64-bit indexing on a target that has no 64-bit integers"));
        }
        Ok(match self.op(inst) {
            Op::Alu(op) => {
                let results = self.results(inst).iter().map(|&result| self.type_of(result)).collect();
                return self.rewrite_alu(inst, &Operation { op, operands: self.operands(inst), results });
            }
            Op::Construct | Op::Extract(_) | Op::Shuffle(_) => self.rewrite_move(inst),
            Op::Derivative(_) | Op::Subgroup(_) => return self.rewrite_exchange(inst),
            Op::LoadAt(..) | Op::StoreAt(..) => self.rewrite_lowered_access(inst),
            op if op.is_construct() || self.exit_target(inst).is_some() => {
                let outcome = self.narrow_indices(inst);
                if self.scalarize_phis(inst) { Outcome::Edited } else { outcome }
            }
            _ => self.narrow_indices(inst),
        })
    }

    /// Lanes come first, then splats, then the operation itself, and its width last.
    fn rewrite_alu(&mut self, inst: Inst, alu: &Operation) -> Result<Outcome, Error> {
        if alu.op == AluOp::Bitcast {
            return self.rewrite_bitcast(inst, alu);
        }
        if self.wants(Features::PACKING)
            && let Some(value) = floats::expand_packing(self, alu)
        {
            return Ok(value.into());
        }
        if !alu.op.is_lane_wise() {
            let is_expanded = expand::is_wanted(self, alu);
            return Ok(if is_expanded {
                features::expand(self, alu)?.into()
            } else {
                linear::rewrite(self, alu)
            });
        }
        if let Some(lanes) = self.piece_lanes(inst, scalarizing_feature(self, alu)) {
            return Ok(self.in_pieces(inst, lanes).into());
        }
        let types = self.types();
        let first = self.type_of(alu.operands[0]);
        let mut involved = alu.operands.iter().map(|&value| self.type_of(value)).chain([alu.results[0]]);
        let lacks_width = involved.any(|ty| self.shapes.lacks_width(types, ty))
            || (alu.op == AluOp::Frexp && self.shapes.lacks_width(types, alu.results[1]))
            || (self.wants(Features::BIT_OPS_32) && is_bit_op(alu.op) && types.bits(first) != WORD);
        let is_expanded = expand::is_wanted(self, alu);
        if !lacks_width && !is_expanded {
            return Ok(self.rewrite_splats(inst, alu));
        }
        if self.has_implicit_splat(inst) {
            return Ok(self.in_pieces(inst, u32::MAX).into());
        }
        if is_expanded { Ok(features::expand(self, alu)?.into()) } else { self.rewrite_width(alu) }
    }

    fn retyped_as_results(&mut self, inst: Inst, mut values: Values) -> Values {
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.relabel(*value, self.type_of(self.results(inst)[index]));
        }
        values
    }

    /// Lists what lies between `previous` and `inst`, with what is nested in it, in program order.
    fn collect_since(&self, previous: Option<Inst>, inst: Inst, list: &mut Vec<Inst>) {
        let first = previous.map_or_else(|| self.first(self.parent(inst)), |previous| self.next(previous));
        for new in std::iter::successors(first, |&new| self.next(new)).take_while(|&new| new != inst) {
            list.push(new);
            list.extend(self.regions(new).iter().flat_map(|&region| self.insts_within(region)));
        }
    }

    /// Gives new instructions the source location of the one that they stand for.
    ///
    /// They are not relaxed, even if it was: the steps of a formula may leave the range that its operands keep to.
    fn adopt(&mut self, original: Inst, new: &[Inst]) {
        let location = self.location(original).cloned();
        for &inst in new {
            self.ledger.made[inst] = true;
            if let Some(location) = &location {
                self.set_location(inst, location.clone());
            }
        }
    }

    /// Whether the feature applies to the instruction at hand.
    #[inline]
    pub(super) fn wants(&self, feature: Features) -> bool {
        self.choice.features.intersects(feature)
    }

    /// The width of a scalar or of a vector's lanes.
    #[inline]
    pub(super) fn bits_of(&self, value: Value) -> u32 {
        self.types().bits(self.type_of(value))
    }

    /// Emits an ALU op with these result types.
    pub(super) fn emit(&mut self, op: AluOp, operands: &[Value], results: &[Type]) -> Values {
        let inst = self.inst(op.into(), operands, results);
        self.results(inst).into()
    }

    /// Emits a conversion between a type and its carrier.
    pub(super) fn settled(&mut self, op: AluOp, value: Value, ty: Type) -> Value {
        let inst = self.inst(op.into(), &[value], &[ty]);
        self.ledger.settled[inst] = true;
        self.result(inst)
    }

    /// The operand, if the value comes from a settled conversion by `op`.
    pub(super) fn settled_from(&self, value: Value, op: AluOp) -> Option<Value> {
        let inst = self.producer(value).filter(|&inst| self.ledger.settled[inst])?;
        (self.op(inst) == Op::Alu(op)).then(|| self.operand(inst, 0))
    }

    /// A select between integers that may differ in signedness.
    pub(super) fn pick(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let otherwise = self.relabel(otherwise, self.type_of(then));
        self.select(condition, then, otherwise)
    }
}

/// The feature that makes a lane-wise op go lane by lane.
fn scalarizing_feature(module: &Module, alu: &Operation) -> Features {
    use AluOp::*;
    let is_bool = |ty| module.types().is_bool(ty);
    match alu.op {
        Select => Features::SCALARIZE_SELECTS,
        UConvert | SConvert | FConvert | UToF | SToF | FToU | FToS => Features::SCALARIZE_CONVERSIONS,
        _ if is_bool(alu.results[0]) && !is_bool(module.type_of(alu.operands[0])) => {
            Features::SCALARIZE_COMPARISONS
        }
        _ => Features::SCALARIZE_ARITHMETIC,
    }
}

/// The ops that Vulkan has for 32 bits alone.
pub(super) fn is_bit_op(op: AluOp) -> bool {
    use AluOp::*;
    matches!(
        op,
        BitFieldInsert | UBitField | SBitField | BitReverse | BitCount | FindLsb | UFindMsb | SFindMsb
    )
}

impl<'m> Deref for Rewriter<'m> {
    type Target = Builder<'m>;

    #[inline]
    fn deref(&self) -> &Builder<'m> {
        &self.builder
    }
}

impl<'m> DerefMut for Rewriter<'m> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Builder<'m> {
        &mut self.builder
    }
}
