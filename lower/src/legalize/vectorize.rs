//! Splits vector operations into shorter vectors or scalars, and writes out splats.
//!
//! ```text
//! %sum: vec2<f32> = fadd %a, %b  =>  %x = fadd (extract %a, 0), (extract %b, 0)
//!                                    %y = fadd (extract %a, 1), (extract %b, 1)
//!                                    %sum: vec2<f32> = construct %x, %y
//! ```
//!
//! [`Rewriter::piece_lanes`] decides how many lanes an instruction may take at once, and [`Rewriter::in_pieces`]
//! repeats it for each run of that many. A lane of a vector that was just built is taken from the `construct`'s
//! operands, so chains of operations stay scalar. Whatever the other rewrites emit passes through here too, so they
//! need no loop over lanes of their own.

use smallvec::SmallVec;
use tepui_ir::{AluOp, Flags, Inst, Op, Shuffle, Type, Value, Values};

use super::Features;
use super::rewrite::{Operation, Outcome, Rewriter};

impl Rewriter<'_> {
    /// How many lanes at a time a lane-wise instruction must take. `None` if it may stay whole.
    pub(super) fn piece_lanes(&self, inst: Inst, scalarizing: Features) -> Option<u32> {
        let (types, result) = (self.types(), self.result(inst));
        if !types.is_vector(self.type_of(result)) {
            return None;
        }
        let lanes = types.lanes(self.type_of(result));
        let mut wanted = if self.wants(scalarizing) { 1 } else { self.choice.lanes };
        let mut possible = u32::MAX;
        let is_resize = matches!(self.op(inst), Op::Alu(AluOp::UConvert | AluOp::SConvert | AluOp::FConvert));
        for value in self.iter_operands(inst).chain(self.results(inst).iter().copied()) {
            let ty = self.type_of(value);
            if types.is_vector(ty) {
                possible = possible.min(self.rules.most_lanes(types, ty));
            }
            if is_resize && !self.rules.is_native && self.rules.is_only_stored(types, ty) {
                wanted = u32::MAX;
            }
        }
        if self.is_promotion_boundary(inst) {
            wanted = u32::MAX;
        }
        // SPIR-V allows a rounding mode only on a conversion that is stored as it is.
        if !self.rules.is_native
            && self.op(inst) == Op::Alu(AluOp::FConvert)
            && self.flags(inst).rounding().is_some()
            && types.bits(self.type_of(result)) == 16
        {
            wanted = u32::MAX;
        }
        let most = wanted.min(possible);
        (most < lanes || most == 1 || self.rules.lacks_lanes(lanes)).then_some(most.min(lanes))
    }

    /// Does what a lane-wise instruction does, `step` lanes at a time and with its splats written out.
    pub(super) fn in_pieces(&mut self, inst: Inst, step: u32) -> Values {
        let (op, operands, results) = (self.op(inst), self.operands(inst), Values::from(self.results(inst)));
        let lanes = self.types().lanes(self.type_of(results[0]));
        let flags = self.flags(inst);
        if let (1, &[result], true) = (step, &results[..], !self.is_decorated(inst)) {
            return self.in_scalars(op, &operands, self.type_of(result), flags).into();
        }
        let mut pieces: SmallVec<[SmallVec<[Value; 4]>; 2]> =
            results.iter().map(|_| SmallVec::new()).collect();
        for start in (0..lanes).step_by(step as usize) {
            let count = step.min(lanes - start);
            let mut arguments = operands.clone();
            for (index, argument) in arguments.iter_mut().enumerate() {
                if self.types().is_vector(self.type_of(*argument)) {
                    *argument = self.piece(*argument, start, count);
                } else if matches!(op, Op::Alu(op) if op.accepts_splat(index)) {
                    *argument = self.broadcast(*argument, count);
                }
            }
            let types: SmallVec<[Type; 2]> =
                results.iter().map(|&result| self.piece_type(self.type_of(result), count)).collect();
            let piece = self.inst(op, &arguments, &types);
            self.set_flags(piece, flags);
            for (index, &result) in results.iter().enumerate() {
                let value = self.results(piece)[index];
                pieces[index].push(value);
                for decoration in self.decorations(result).to_vec() {
                    self.decorate(value, decoration);
                }
            }
        }
        results.iter().zip(&pieces).map(|(&result, pieces)| self.join(self.type_of(result), pieces)).collect()
    }

    /// The usual case of [`in_pieces`](Self::in_pieces): one lane at a time, for one result that has no decoration.
    fn in_scalars(&mut self, op: Op, operands: &Values, ty: Type, flags: Flags) -> Value {
        let (scalar, mut arguments, mut lanes) = (self.types().scalar(ty), operands.clone(), Values::new());
        for lane in 0..self.types().lanes(ty) {
            for (argument, &operand) in arguments.iter_mut().zip(operands.iter()) {
                *argument = self.lane(operand, lane);
            }
            let piece = self.inst(op, &arguments, &[scalar]);
            self.set_flags(piece, flags);
            lanes.push(self.result(piece));
        }
        self.gather(ty, &lanes)
    }

    /// Does an operation that has one result and no splats, one lane at a time.
    pub(super) fn lane_by_lane(&mut self, alu: &Operation) -> Value {
        let ty = alu.results[0];
        let (scalar, lanes) = (self.types().scalar(ty), self.types().lanes(ty));
        let lane = |index| {
            let operands: Values = alu.operands.iter().map(|&operand| self.lane(operand, index)).collect();
            self.typed(alu.op, &operands, scalar)
        };
        let lanes: Values = (0..lanes).map(lane).collect();
        self.gather(ty, &lanes)
    }

    /// The type of `count` lanes of a vector: a scalar for one.
    pub(super) fn piece_type(&mut self, ty: Type, count: u32) -> Type {
        let scalar = self.types().scalar(ty);
        self.types_mut().scalar_or_vector(scalar, count)
    }

    /// A run of a vector's lanes: a scalar for one.
    pub(super) fn piece(&mut self, vector: Value, start: u32, count: u32) -> Value {
        let ty = self.piece_type(self.type_of(vector), count);
        if ty == self.type_of(vector) {
            return vector;
        }
        let lanes: SmallVec<[Value; 4]> =
            (start..start + count).map(|index| self.lane(vector, index)).collect();
        self.gather(ty, &lanes)
    }

    /// A vector of scalars and shorter vectors, one after another.
    pub(super) fn join(&mut self, ty: Type, pieces: &[Value]) -> Value {
        if let [whole] = *pieces
            && self.type_of(whole) == ty
        {
            return whole;
        }
        let lanes: SmallVec<[Value; 4]> = pieces.iter().flat_map(|&piece| self.lanes_of(piece)).collect();
        self.gather(ty, &lanes)
    }

    /// A lane of a vector, or the scalar itself, found without a new instruction where it can be.
    pub(super) fn lane(&mut self, value: Value, index: u32) -> Value {
        if !self.types().is_vector(self.type_of(value)) {
            return value;
        }
        let known = self.existing_part(value, index);
        known.or_else(|| self.extracts.find(self, self.cursor(), value, index)).unwrap_or_else(|| {
            let scalar = self.types().scalar(self.type_of(value));
            self.typed(Op::Extract(index), &[value], scalar)
        })
    }

    pub(super) fn lanes_of(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        (0..self.types().lanes(self.type_of(value))).map(|index| self.lane(value, index)).collect()
    }

    /// A value of this type from all its parts. Parts just taken from such a value give that back.
    pub(super) fn gather(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.types().is_scalar(ty) {
            return parts[0];
        }
        if parts.iter().all(|&part| self.constant(part).is_some()) {
            return self.const_composite(ty, parts);
        }
        let source = |(&part, index)| {
            let inst = self
                .producer(part)
                .filter(|&inst| matches!(self.op(inst), Op::Extract(it) if it == index))?;
            Some(self.operand(inst, 0))
        };
        match source((&parts[0], 0)).filter(|&whole| self.type_of(whole) == ty) {
            Some(whole) if parts.iter().zip(0..).all(|part| source(part) == Some(whole)) => whole,
            _ => self.construct(ty, parts),
        }
    }

    /// A scalar in each of that many lanes, or itself for one.
    pub(super) fn broadcast(&mut self, scalar: Value, lanes: u32) -> Value {
        let ty = self.piece_type(self.type_of(scalar), lanes);
        self.gather(ty, &SmallVec::<[Value; 4]>::from_elem(scalar, lanes as usize))
    }

    /// A scalar in each lane of a value shaped like `shape`.
    pub(super) fn broadcast_like(&mut self, scalar: Value, shape: Value) -> Value {
        let (shape, scalar_type) = (self.type_of(shape), self.type_of(scalar));
        let ty = self.types_mut().with_scalar(shape, scalar_type);
        self.gather(ty, &SmallVec::<[Value; 4]>::from_elem(scalar, self.types().lanes(ty) as usize))
    }

    /// Rewrites a `construct`, `extract` or `shuffle`, so that a vector of an illegal type is built only from scalars
    /// and is never shuffled. Also folds an `extract` of a `construct` where the legalizer created either.
    pub(super) fn rewrite_move(&mut self, inst: Inst) -> Outcome {
        let (operands, ty) = (self.operands(inst), self.type_of(self.result(inst)));
        let lacks = |ty| self.rules.lacks_vector(self.types(), ty);
        let is_lacking = || lacks(ty) || operands.iter().any(|&operand| lacks(self.type_of(operand)));
        match self.op(inst) {
            Op::Extract(index) => {
                let is_ours = self.producer(operands[0]).is_some_and(|source| {
                    self.op(source) == Op::Construct
                        && (self.state.created[source] || self.state.created[inst])
                        && self.types().part_count(self.type_of(operands[0]))
                            == Some(self.operand_count(source) as u32)
                        && self.type_of(self.operand(source, index as usize)) == ty
                });
                let folds = is_ours || (self.state.created[inst] && self.constant(operands[0]).is_some());
                if folds { self.part(operands[0], index).into() } else { Outcome::Kept }
            }
            Op::Construct if self.has_implicit_splat(inst) && (self.wants(Features::SPLATS) || lacks(ty)) => {
                self.expand_splats_of(inst);
                Outcome::Edited
            }
            Op::Construct if self.types().is_vector(ty) && is_lacking() => {
                let has_vectors = operands.iter().any(|&part| self.types().is_vector(self.type_of(part)));
                if has_vectors { self.join(ty, &operands).into() } else { Outcome::Kept }
            }
            Op::Shuffle(shuffle)
                if is_lacking() || operands.iter().any(|&source| self.is_gathered(source)) =>
            {
                let first_lanes = self.types().lanes(self.type_of(operands[0]));
                let scalar = self.types().scalar(ty);
                let pick = |&lane: &u8| match u32::from(lane) {
                    _ if lane == Shuffle::UNDEFINED => self.undef(scalar),
                    lane if lane < first_lanes => self.lane(operands[0], lane),
                    lane => self.lane(operands[1], lane - first_lanes),
                };
                let lanes: SmallVec<[Value; 4]> = shuffle.lanes().iter().map(pick).collect();
                self.gather(ty, &lanes).into()
            }
            _ => Outcome::Kept,
        }
    }

    /// Whether the legalizer built the vector, from lanes that are better used directly.
    fn is_gathered(&self, vector: Value) -> bool {
        self.producer(vector).is_some_and(|inst| self.state.created[inst] && self.op(inst) == Op::Construct)
    }

    /// Gives the splats of an op that is otherwise legal the form that the target wants.
    pub(super) fn rewrite_splats(&mut self, inst: Inst, alu: &Operation) -> Outcome {
        use AluOp::*;
        if matches!(alu.op, Shl | UShr | SShr | UShlSat | SShlSat)
            && self.wants(Features::SCALAR_SHIFTS)
            && let Some(count) = self.splatted(alu.operands[1])
            && self.types().is_vector(alu.results[0])
        {
            let shifted = alu.operands[0];
            let is_vector = self.types().is_vector(self.type_of(shifted));
            let shifted = if is_vector { shifted } else { self.broadcast_like(shifted, self.result(inst)) };
            let is_same = [shifted, count] == *alu.operands;
            self.set_operands(inst, &[shifted, count]);
            return if is_same { Outcome::Kept } else { Outcome::Edited };
        }
        if !self.wants(Features::SPLATS | Features::SCALE_SPLATS) || !self.has_implicit_splat(inst) {
            return Outcome::Kept;
        }
        if alu.op == FMul && self.wants(Features::SCALE_SPLATS) {
            let vector = usize::from(self.type_of(alu.operands[0]) != alu.results[0]);
            return self.scale(alu.operands[vector], alu.operands[1 - vector]).into();
        }
        if !self.wants(Features::SPLATS) {
            return Outcome::Kept;
        }
        self.expand_splats_of(inst);
        Outcome::Edited
    }

    /// The scalar that is in every lane, if that is plain to see.
    fn splatted(&mut self, value: Value) -> Option<Value> {
        let ty = self.type_of(value);
        let lanes: Values = match self.produced_by(value) {
            _ if !self.types().is_vector(ty) => return Some(value),
            Some((Op::Construct, parts)) => parts,
            _ => (0..self.types().lanes(ty))
                .map(|index| self.const_part(value, index))
                .collect::<Option<_>>()?,
        };
        let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
        (is_splat && self.types().is_scalar(self.type_of(lanes[0]))).then_some(lanes[0])
    }
}
