//! The legalizer's first step: visits each instruction, and picks the rewrite that makes it legal.
//!
//! ```text
//! %sum: u24 = iadd %a, %b  =>  %0: u32 = uconvert %a      // boundary cast
//!                              %1: u32 = uconvert %b      // boundary cast
//!                              %2: u32 = iadd %0, %1
//!                              %sum: u24 = uconvert %2    // boundary cast
//! ```
//!
//! The instructions that a rewrite emits go on a worklist and are visited next, in program order. So an instruction's
//! operands are final by the time that it is visited, and its rewrite can look through their boundary casts: a later
//! use of `%sum` takes `%2` directly.

use std::ops::{Deref, DerefMut};

use smallvec::{SmallVec, smallvec};
use tepui_ir::{AluOp, Builder, Constant, Cursor, Error, Flags, GrowthLimit, Inst, Module, Op, Progress};
use tepui_ir::{InstView, SideTable, Type, Value, Values};

use super::extracts::Extracts;
use super::type_rules::{TypeRules, WORD};
use super::widen::Extension;
use super::{Choice, Features, Target, expand, features, floats, linear};

/// What the legalizer records about the instructions that it has built, for its later rewrites and steps.
#[derive(Default)]
pub(super) struct RewriteState {
    /// The instructions that the legalizer created. It may look through them, and removes those that end up unused.
    pub(super) created: SideTable<Inst, bool>,
    /// The boundary casts: conversions between an illegal type and its legal type, which are never rewritten.
    pub(super) is_boundary: SideTable<Inst, bool>,
    /// For a narrow value that was truncated from a promoted one, what fills the spare bits of the promoted one.
    pub(super) extensions: SideTable<Value, Extension>,
    /// The constructs whose vector phis have been split into scalars.
    pub(super) scalarized: SideTable<Inst, bool>,
}

/// What became of an instruction.
pub(super) enum Outcome {
    Kept,
    /// It was changed in place, and is not looked at again.
    Edited,
    /// These values replace its results. Their signedness may differ, which the caller corrects.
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
    pub(super) rules: TypeRules,
    pub(super) choice: Choice,
    pub(super) state: &'m mut RewriteState,
    /// See [`keep_floats_exact`](Self::keep_floats_exact).
    is_exact: bool,
    /// Whether the target splits all arithmetic into scalars, so that a formula may as well be built of them.
    pub(super) is_scalar_target: bool,
    pub(super) extracts: Extracts,
}

pub(super) fn rewrite_operations(
    module: &mut Module,
    target: &Target,
    rules: TypeRules,
    state: &mut RewriteState,
    growth: GrowthLimit,
) -> Result<Progress, Error> {
    module.infer_flags();
    let mut progress = Progress::Unchanged;
    let mut pending = Vec::new();
    let mut walk = module.walk();
    let cursor = Cursor::End(module.globals());
    let choice = Choice { features: target.features, lanes: 1 };
    let mut r = Rewriter::new(Builder::new(module, cursor), rules, choice, state);
    r.is_scalar_target = target.always_has(Features::SCALARIZE_ARITHMETIC);
    while let Some(inst) = pending.pop().or_else(|| walk.next(&r)) {
        let view = r.builder.view(inst);
        if is_always_legal(&r.builder, view) {
            if matches!(view.op(), Op::Extract(_)) && r.state.created[inst] {
                r.extracts.note(view);
            }
            continue;
        }
        if r.state.is_boundary[inst] {
            continue;
        }
        let previous = view.previous();
        r.extracts.reach(inst);
        r.choice = target.choose(&r, inst);
        r.set_cursor(Cursor::Before(inst));
        r.is_exact = false;
        r.disinherit();
        r.inherit(inst);
        let values = match r.rewrite(inst).map_err(|error| r.error_at(inst, error))? {
            Outcome::Kept => continue,
            Outcome::Edited => None,
            Outcome::Replaced(values) => Some(r.retyped_as_results(inst, values)),
        };
        growth.check(&r).map_err(|error| r.error_at(inst, error))?;
        let first_new = pending.len();
        list_insts_since(&r, previous, inst, &mut pending);
        r.record_created(inst, &pending[first_new..]);
        pending[first_new..].reverse();
        if let Some(values) = values {
            r.replace(inst, &values);
        }
        progress = Progress::Changed;
    }
    Ok(progress)
}

/// A fast path for most of scalar code: whether no feature has anything to say about the instruction.
#[inline]
fn is_always_legal(module: &Module, view: InstView) -> bool {
    use AluOp::*;
    let is_plain = |ty| matches!(ty, Type::F32 | Type::U32 | Type::I32 | Type::BOOL);
    match *view.op() {
        // These may be clamps to [0, 1].
        Op::Alu(FMin | FMax | NMin | NMax | Bitcast | FConvert) => false,
        Op::Alu(FAdd | FSub | FMul) => view.result_type() == Type::F32,
        Op::Alu(op) => {
            is_plain(view.result_type())
                && features::expanding(op).is_empty()
                && op.is_lane_wise()
                && view.iter_operands().all(|operand| is_plain(module.type_of(operand)))
        }
        Op::Extract(_) => {
            module.producing_op(view.operand(0)).is_some_and(|source| !matches!(source, Op::Construct))
        }
        Op::Construct => {
            view.operand_count() > 1 && view.iter_operands().all(|operand| is_plain(module.type_of(operand)))
        }
        _ => false,
    }
}

impl<'m> Rewriter<'m> {
    /// A rewriter for one instruction, for a pass that uses the legalizer's expansions and leaves their results as they are.
    pub(super) fn before(module: &'m mut Module, inst: Inst, state: &'m mut RewriteState) -> Self {
        let rules = TypeRules::new(module, &Target::default());
        let choice = Choice { features: Features::empty(), lanes: 1 };
        Self::new(Builder::before(module, inst), rules, choice, state)
    }

    fn new(builder: Builder<'m>, rules: TypeRules, choice: Choice, state: &'m mut RewriteState) -> Self {
        let extracts = Extracts::default();
        Self { builder, rules, choice, state, is_exact: false, is_scalar_target: false, extracts }
    }
}

impl Rewriter<'_> {
    fn rewrite(&mut self, inst: Inst) -> Result<Outcome, Error> {
        if !self.rules.stores_natively(64) && self.indexes_large_buffer(inst) {
            return Err(Error::unsupported("64-bit indexing on a target that has no 64-bit integers"));
        }
        Ok(match self.op(inst) {
            Op::Alu(op) => {
                let results = match *self.results(inst) {
                    [result] => smallvec![self.type_of(result)],
                    ref results => results.iter().map(|&result| self.type_of(result)).collect(),
                };
                return self.rewrite_alu(inst, &Operation { op, operands: self.operands(inst), results });
            }
            Op::Intrinsic(row) if self[row].is_alu() => {
                match self.piece_lanes(inst, Features::SCALARIZE_ARITHMETIC) {
                    Some(lanes) => self.in_pieces(inst, lanes).into(),
                    None => Outcome::Kept,
                }
            }
            Op::Construct | Op::Extract(_) | Op::Shuffle(_) => self.rewrite_move(inst),
            Op::Derivative(_) | Op::Subgroup(_) => return self.rewrite_exchange(inst),
            Op::LoadAt(..) | Op::StoreAt(..) => self.rewrite_lowered_access(inst),
            Op::Load(access) => self.pick_lane_of_push_constant(inst, access),
            op if op.is_construct() || self.exit_target(inst).is_some() => {
                let outcome = self.narrow_indices(inst);
                if self.scalarize_phis(inst) { Outcome::Edited } else { outcome }
            }
            _ => self.narrow_indices(inst),
        })
    }

    /// Applies the first rewrite that the instruction needs: splitting its vectors, writing out its splats, expanding
    /// its op, or changing its width. The others apply when the new instructions are visited.
    fn rewrite_alu(&mut self, inst: Inst, alu: &Operation) -> Result<Outcome, Error> {
        if alu.op == AluOp::Bitcast {
            return self.rewrite_bitcast(inst, alu);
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
        if let Some(expand) = floats::expansion_for_format(self, alu) {
            let has_splat = self.has_implicit_splat(inst);
            return Ok(if has_splat { self.in_pieces(inst, u32::MAX) } else { expand(self, alu)? }.into());
        }
        if self.wants(Features::UNIT_CLAMPS)
            && let Some(value) = floats::saturate::clamped_to_unit(self, alu)
        {
            return Ok(self.saturate(value).into());
        }
        let types = self.types();
        let first = self.type_of(alu.operands[0]);
        let mut involved = alu.operands.iter().map(|&value| self.type_of(value)).chain([alu.results[0]]);
        let lacks_width = involved.any(|ty| self.rules.lacks_width(types, ty))
            || (alu.op == AluOp::Frexp && self.rules.lacks_width(types, alu.results[1]))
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

    /// Marks new instructions as the legalizer's, and gives them the source location of the one that they replace.
    ///
    /// They do not inherit relaxed precision, since the steps of a formula may leave the range of its operands.
    fn record_created(&mut self, original: Inst, new: &[Inst]) {
        let location = self.source_loc(original);
        for &inst in new {
            self.state.created[inst] = true;
            if self.is_exact && self.computes_floats(inst) {
                let flags = self.flags(inst).as_strict_as(Flags::EXACT);
                self.set_flags(inst, flags);
            }
            if let Some(location) = &location {
                self.set_source_loc(inst, *location);
            }
        }
    }

    /// Marks all the float arithmetic of this rewrite exact, for steps that an optimizer would break if it took floats for
    /// real numbers.
    pub(super) fn keep_floats_exact(&mut self) {
        self.is_exact = true;
    }

    /// The instruction that is being rewritten.
    pub(super) fn current(&self) -> Inst {
        let Cursor::Before(inst) = self.cursor() else {
            unreachable!("a rewrite builds before its instruction")
        };
        inst
    }

    /// The type that has this scalar in each of a value's lanes.
    pub(super) fn shaped_like(&mut self, scalar: Type, like: Value) -> Type {
        let shape = self.type_of(like);
        self.types_mut().with_scalar(shape, scalar)
    }

    /// Whether the value is a constant with this number in every lane. The two zeros differ.
    pub(super) fn is_float(&self, value: Value, number: f64) -> bool {
        let is_number = |&lane: &Value| self.as_float(lane).map(f64::to_bits) == Some(number.to_bits());
        match self.constant(value) {
            Some(Constant::Composite(lanes)) => lanes.iter().all(is_number),
            _ => is_number(&value),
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

    /// Emits a boundary cast.
    pub(super) fn boundary_cast(&mut self, op: AluOp, value: Value, ty: Type) -> Value {
        let inst = self.inst(op.into(), &[value], &[ty]);
        self.state.is_boundary[inst] = true;
        self.result(inst)
    }

    /// The operand of the boundary cast that gives the value, if there is such a cast and its op is `op`.
    pub(super) fn boundary_source(&self, value: Value, op: AluOp) -> Option<Value> {
        let inst = self.producer(value).filter(|&inst| self.state.is_boundary[inst])?;
        (self.op(inst) == Op::Alu(op)).then(|| self.operand(inst, 0))
    }

    /// A select between integers that may differ in signedness.
    pub(super) fn pick(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let otherwise = self.relabel(otherwise, self.type_of(then));
        self.select(condition, then, otherwise)
    }
}

/// Appends the instructions after `previous` and before `end`, with those nested in them, in program order.
pub(super) fn list_insts_since(module: &Module, previous: Option<Inst>, end: Inst, list: &mut Vec<Inst>) {
    let mut next =
        previous.map_or_else(|| module.first(module.parent(end)), |previous| module.next(previous));
    while let Some(view) = next.filter(|&inst| inst != end).map(|inst| module.view(inst)) {
        list.push(view.inst);
        view.regions().iter().for_each(|&region| list.extend(module.insts_within(region)));
        next = view.next();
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
