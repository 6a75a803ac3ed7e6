//! Vectors that are put together from pieces.
//!
//! Each lane is traced back through `construct`, `insert`, `shuffle` and `extract`. If one instruction can
//! make the vector from where the lanes end up, that replaces it, and the steps between are left to die.

use smallvec::SmallVec;
use tepui_ir::{Inst, Op, Shuffle, Value, Values};

use super::{Rewrite, Simplifier, Subject};

/// How many instructions deep lanes are traced.
const MAX_DEPTH: u32 = 4;

/// The ways in which a lane is at hand. With neither, its value does not matter.
#[derive(Clone, Copy, Default)]
struct Lane {
    scalar: Option<Value>,
    in_vector: Option<(Value, u32)>,
}

impl Lane {
    fn is_undefined(&self) -> bool {
        self.scalar.is_none() && self.in_vector.is_none()
    }
}

type Lanes = SmallVec<[Lane; 8]>;

impl Simplifier<'_> {
    pub(super) fn vector(&mut self, subject: &Subject) -> Option<Rewrite> {
        if !(2..=4).contains(&self.module.types().lanes(subject.ty)) || self.is_as_simple_as_it_gets(subject)
        {
            return None;
        }
        for depth in [MAX_DEPTH, 0] {
            let mut lanes = Lanes::new();
            let went_deep = self.lanes_of_inst(subject.inst, depth, &mut lanes);
            match self.assemble(subject, &lanes) {
                Some(Rewrite::Inst(op, operands)) if op == subject.op && operands == subject.operands => {
                    break;
                }
                None if went_deep => {}
                rewrite => return rewrite,
            }
        }
        None
    }

    /// Whether it is a `construct` or a swizzle with nothing to trace, as most are.
    fn is_as_simple_as_it_gets(&self, subject: &Subject) -> bool {
        let (module, operands) = (&*self.module, &subject.operands[..]);
        let is_end = |&operand: &Value| match module.producer(operand) {
            Some(inst) => {
                !matches!(module.op(inst), Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_))
            }
            None => module.as_bits(operand).is_some(),
        };
        let has_simplest_form = match (subject.op, operands) {
            (Op::Shuffle(shuffle), &[a, b]) => {
                let count = module.types().lanes(module.type_of(a));
                a == b
                    && count as usize > shuffle.lanes().len()
                    && shuffle.lanes().iter().all(|&lane| u32::from(lane) < count)
            }
            (op, _) => matches!(op, Op::Construct) && operands.len() > 1,
        };
        has_simplest_form && operands.iter().all(is_end)
    }

    /// Appends the lanes of an instruction's result. Returns whether it looked inside any operand.
    fn lanes_of_inst(&mut self, inst: Inst, depth: u32, lanes: &mut Lanes) -> bool {
        let first = lanes.len();
        let mut went_deep = false;
        for index in 0..self.module.operand_count(inst) {
            went_deep |= self.lanes_of(self.module.operand(inst, index), depth, lanes);
        }
        match self.module.op(inst) {
            Op::Insert(index) => drop(lanes.swap_remove(first + index as usize)),
            Op::Shuffle(shuffle) => {
                let end = lanes.len();
                for &lane in shuffle.lanes() {
                    let is_defined = lane != Shuffle::UNDEFINED;
                    lanes.push(if is_defined { lanes[first + usize::from(lane)] } else { Lane::default() });
                }
                lanes.drain(first..end);
            }
            _ => {}
        }
        went_deep
    }

    fn lanes_of(&mut self, value: Value, depth: u32, lanes: &mut Lanes) -> bool {
        let ty = self.module.type_of(value);
        if !self.module.types().is_vector(ty) {
            let is_vector =
                |&(whole, _): &(Value, u32)| self.module.types().is_vector(self.module.type_of(whole));
            let in_vector = self.extracted(value).filter(is_vector);
            lanes.push(Lane { scalar: Some(value).filter(|&value| !self.module.is_undef(value)), in_vector });
            return false;
        }
        let count = self.module.types().lanes(ty);
        match self.module.producer(value).map(|inst| (inst, self.module.op(inst))) {
            Some((inst, Op::Construct | Op::Insert(_) | Op::Shuffle(_))) if depth > 0 => {
                // A shuffle's operands are traced already, so one step through it reaches their end.
                let is_insert = matches!(self.module.op(inst), Op::Insert(_));
                self.lanes_of_inst(inst, if is_insert { depth - 1 } else { 0 }, lanes);
                return true;
            }
            None if self.module.constant(value).is_some() => {
                for index in 0..count {
                    let scalar =
                        self.module.const_part(value, index).filter(|&lane| !self.module.is_undef(lane));
                    lanes.push(Lane { scalar, in_vector: None });
                }
            }
            _ => lanes.extend((0..count).map(|index| Lane { scalar: None, in_vector: Some((value, index)) })),
        }
        false
    }

    /// The one instruction, or none, that gives these lanes and leaves the most behind.
    fn assemble(&mut self, subject: &Subject, lanes: &[Lane]) -> Option<Rewrite> {
        let mut sources = SmallVec::<[Value; 4]>::new();
        let (mut constants, mut loose) = (0, 0);
        for lane in lanes {
            match (lane.in_vector, lane.scalar) {
                (Some((vector, _)), _) if sources.contains(&vector) => {}
                (Some((vector, _)), _) => sources.push(vector),
                (None, Some(scalar)) if self.module.constant(scalar).is_some() => constants += 1,
                (None, Some(_)) => loose += 1,
                (None, None) => {}
            }
        }
        if let Some(rewrite) = sources.iter().find_map(|&source| self.in_place(subject, lanes, source)) {
            return Some(rewrite);
        }
        let pieces = self.pieces(lanes, true);
        if pieces.is_none() && loose == 0 && sources.len() + usize::from(constants > 0) <= 2 {
            return self.shuffled(subject, lanes, &sources);
        }
        let pieces = pieces.or_else(|| self.pieces(lanes, false))?;
        let scalar = self.module.types().scalar(subject.ty);
        let pieces = pieces.iter().map(|piece| piece.unwrap_or_else(|| self.module.undef(scalar)));
        Rewrite::inst(Op::Construct, pieces.collect::<Values>())
    }

    /// The source itself, or that with one lane inserted.
    fn in_place(&self, subject: &Subject, lanes: &[Lane], source: Value) -> Option<Rewrite> {
        if self.module.type_of(source) != subject.ty {
            return None;
        }
        let is_moved =
            |&(lane, index): &(&Lane, u32)| !lane.is_undefined() && lane.in_vector != Some((source, index));
        let mut moved = lanes.iter().zip(0..).filter(is_moved);
        match (moved.next(), moved.next()) {
            (None, _) => Some(Rewrite::Value(source)),
            (Some((Lane { scalar, in_vector: None }, index)), None) => {
                Rewrite::inst(Op::Insert(index), [source, (*scalar)?])
            }
            _ => None,
        }
    }

    /// The operands of a `construct`, with `None` for an undefined lane. If `thrifty`, it keeps no `extract`.
    fn pieces(&self, mut lanes: &[Lane], thrifty: bool) -> Option<SmallVec<[Option<Value>; 4]>> {
        let mut pieces = SmallVec::new();
        while let Some(lane) = lanes.first() {
            let whole = lane.in_vector.and_then(|(vector, _)| {
                let run = lanes.get(..self.module.types().lanes(self.module.type_of(vector)) as usize)?;
                let is_whole =
                    run.iter().zip(0..).all(|(lane, index)| lane.in_vector == Some((vector, index)));
                is_whole.then_some((Some(vector), run.len()))
            });
            let is_usable = lane.in_vector.is_none() || (!thrifty && lane.scalar.is_some());
            let (piece, count) = whole.or(is_usable.then_some((lane.scalar, 1)))?;
            pieces.push(piece);
            lanes = &lanes[count..];
        }
        Some(pieces)
    }

    /// A shuffle of up to two vectors, the second of which may be made of the constant lanes.
    fn shuffled(&mut self, subject: &Subject, lanes: &[Lane], sources: &[Value]) -> Option<Rewrite> {
        let first = *sources.first()?;
        let first_count = self.module.types().lanes(self.module.type_of(first));
        let mut picks = SmallVec::<[u8; 4]>::new();
        for (lane, index) in lanes.iter().zip(0..) {
            picks.push(match (lane.in_vector, lane.scalar) {
                (Some((vector, index)), _) if vector == first => index,
                (Some((_, index)), _) => first_count + index,
                (None, Some(_)) => first_count + index,
                (None, None) => Shuffle::UNDEFINED.into(),
            } as u8);
        }
        let constant = |lane: &Lane| lane.scalar.filter(|_| lane.in_vector.is_none());
        let second = match lanes.iter().find_map(constant) {
            Some(filler) => {
                let constants: Values = lanes.iter().map(|lane| constant(lane).unwrap_or(filler)).collect();
                self.module.const_composite(subject.ty, &constants)
            }
            None => *sources.last()?,
        };
        Rewrite::inst(Op::Shuffle(Shuffle::new(&picks)?), [first, second])
    }
}
