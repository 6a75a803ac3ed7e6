//! Builds each vector in one instruction, where several put it together.
//!
//! ```text
//! %x = extract %v, 0
//! %z = extract %v, 2      =>   %w = shuffle %v, %v [lanes(2, 0)]
//! %w = construct %z, %x
//! ```
//!
//! Each lane is traced back through `construct`, `insert`, `shuffle` and `extract` to its source: a scalar,
//! or a lane of another vector. If one `insert`, `shuffle` or `construct` can make the vector from those
//! sources, it replaces the instruction. If none can, the search is repeated with the instruction's own
//! operands as the sources.

use smallvec::SmallVec;
use tepui_ir::{Inst, Op, Shuffle, Value, Values};

use super::{CurrentInst, Rewrite, Simplifier};

/// How many instructions deep lanes are traced.
const MAX_DEPTH: u32 = 4;

/// Where a lane can be taken from: a scalar, a lane of a vector, or both. With neither, it is undefined.
#[derive(Clone, Copy, Default)]
struct LaneSource {
    scalar: Option<Value>,
    in_vector: Option<(Value, u32)>,
}

impl LaneSource {
    fn is_undefined(&self) -> bool {
        self.scalar.is_none() && self.in_vector.is_none()
    }
}

type Lanes = SmallVec<[LaneSource; 8]>;

impl Simplifier<'_> {
    pub(super) fn vector(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        if !(2..=4).contains(&self.module.types().lanes(current.ty)) || self.is_canonical_vector(current) {
            return None;
        }
        for depth in [MAX_DEPTH, 0] {
            let mut lanes = Lanes::new();
            let looked_through = self.lanes_of_inst(current.inst, depth, &mut lanes);
            match self.assemble(current, &lanes) {
                Some(Rewrite::Inst(op, operands)) if op == current.op && operands == current.operands => {
                    break;
                }
                None if looked_through => {}
                rewrite => return rewrite,
            }
        }
        None
    }

    /// A fast path: whether it is a `construct` or a swizzle with nothing to trace, as most are.
    fn is_canonical_vector(&self, current: &CurrentInst) -> bool {
        let (module, operands) = (&*self.module, &current.operands[..]);
        let is_end = |&operand: &Value| match module.producer(operand) {
            Some(inst) => {
                !matches!(module.op(inst), Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_))
            }
            None => module.as_bits(operand).is_some(),
        };
        let has_simplest_form = match (current.op, operands) {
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
        let mut looked_through = false;
        for index in 0..self.module.operand_count(inst) {
            looked_through |= self.lanes_of(self.module.operand(inst, index), depth, lanes);
        }
        match self.module.op(inst) {
            Op::Insert(index) => drop(lanes.swap_remove(first + index as usize)),
            Op::Shuffle(shuffle) => {
                let end = lanes.len();
                for &lane in shuffle.lanes() {
                    let is_defined = lane != Shuffle::UNDEFINED;
                    lanes.push(if is_defined {
                        lanes[first + usize::from(lane)]
                    } else {
                        LaneSource::default()
                    });
                }
                lanes.drain(first..end);
            }
            _ => {}
        }
        looked_through
    }

    fn lanes_of(&mut self, value: Value, depth: u32, lanes: &mut Lanes) -> bool {
        let ty = self.module.type_of(value);
        if !self.module.types().is_vector(ty) {
            let is_vector =
                |&(whole, _): &(Value, u32)| self.module.types().is_vector(self.module.type_of(whole));
            let in_vector = self.extracted(value).filter(is_vector);
            lanes.push(LaneSource {
                scalar: Some(value).filter(|&value| !self.module.is_undef(value)),
                in_vector,
            });
            return false;
        }
        let count = self.module.types().lanes(ty);
        match self.module.producer(value).map(|inst| (inst, self.module.op(inst))) {
            Some((inst, Op::Construct | Op::Insert(_) | Op::Shuffle(_))) if depth > 0 => {
                // A shuffle or a `construct` has been simplified already, so its operands need no more tracing.
                let is_insert = matches!(self.module.op(inst), Op::Insert(_));
                self.lanes_of_inst(inst, if is_insert { depth - 1 } else { 0 }, lanes);
                return true;
            }
            None if self.module.constant(value).is_some() => {
                for index in 0..count {
                    let scalar =
                        self.module.const_part(value, index).filter(|&lane| !self.module.is_undef(lane));
                    lanes.push(LaneSource { scalar, in_vector: None });
                }
            }
            _ => lanes
                .extend((0..count).map(|index| LaneSource { scalar: None, in_vector: Some((value, index)) })),
        }
        false
    }

    /// Chooses the existing vector or the one instruction that gives these lanes. It prefers forms that need no
    /// `extract`.
    fn assemble(&mut self, current: &CurrentInst, lanes: &[LaneSource]) -> Option<Rewrite> {
        let mut sources = SmallVec::<[Value; 4]>::new();
        let (mut constants, mut scalars) = (0, 0);
        for lane in lanes {
            match (lane.in_vector, lane.scalar) {
                (Some((vector, _)), _) if sources.contains(&vector) => {}
                (Some((vector, _)), _) => sources.push(vector),
                (None, Some(scalar)) if self.module.constant(scalar).is_some() => constants += 1,
                (None, Some(_)) => scalars += 1,
                (None, None) => {}
            }
        }
        if let Some(rewrite) = sources.iter().find_map(|&source| self.in_place(current, lanes, source)) {
            return Some(rewrite);
        }
        let pieces = self.construct_operands(lanes, true);
        if pieces.is_none() && scalars == 0 && sources.len() + usize::from(constants > 0) <= 2 {
            return self.shuffled(current, lanes, &sources);
        }
        let pieces = pieces.or_else(|| self.construct_operands(lanes, false))?;
        let scalar = self.module.types().scalar(current.ty);
        let pieces = pieces.iter().map(|piece| piece.unwrap_or_else(|| self.module.undef(scalar)));
        Rewrite::inst(Op::Construct, pieces.collect::<Values>())
    }

    /// Gives `source` if every lane is in its place there, or an `insert` into it if all but one are.
    fn in_place(&self, current: &CurrentInst, lanes: &[LaneSource], source: Value) -> Option<Rewrite> {
        if self.module.type_of(source) != current.ty {
            return None;
        }
        let is_moved = |&(lane, index): &(&LaneSource, u32)| {
            !lane.is_undefined() && lane.in_vector != Some((source, index))
        };
        let mut moved = lanes.iter().zip(0..).filter(is_moved);
        match (moved.next(), moved.next()) {
            (None, _) => Some(Rewrite::Value(source)),
            (Some((LaneSource { scalar, in_vector: None }, index)), None) => {
                Rewrite::inst(Op::Insert(index), [source, (*scalar)?])
            }
            _ => None,
        }
    }

    /// The operands of a `construct` of these lanes, with `None` for an undefined lane. With `avoid_extracts`, it
    /// fails if an operand would be an `extract`.
    fn construct_operands(
        &self,
        mut lanes: &[LaneSource],
        avoid_extracts: bool,
    ) -> Option<SmallVec<[Option<Value>; 4]>> {
        let mut pieces = SmallVec::new();
        while let Some(lane) = lanes.first() {
            let whole = lane.in_vector.and_then(|(vector, _)| {
                let run = lanes.get(..self.module.types().lanes(self.module.type_of(vector)) as usize)?;
                let is_whole =
                    run.iter().zip(0..).all(|(lane, index)| lane.in_vector == Some((vector, index)));
                is_whole.then_some((Some(vector), run.len()))
            });
            let is_usable = lane.in_vector.is_none() || (!avoid_extracts && lane.scalar.is_some());
            let (piece, count) = whole.or(is_usable.then_some((lane.scalar, 1)))?;
            pieces.push(piece);
            lanes = &lanes[count..];
        }
        Some(pieces)
    }

    /// A shuffle of up to two vectors, the second of which may be made of the constant lanes.
    fn shuffled(
        &mut self,
        current: &CurrentInst,
        lanes: &[LaneSource],
        sources: &[Value],
    ) -> Option<Rewrite> {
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
        let constant = |lane: &LaneSource| lane.scalar.filter(|_| lane.in_vector.is_none());
        let second = match lanes.iter().find_map(constant) {
            Some(filler) => {
                let constants: Values = lanes.iter().map(|lane| constant(lane).unwrap_or(filler)).collect();
                self.module.const_composite(current.ty, &constants)
            }
            None => *sources.last()?,
        };
        Rewrite::inst(Op::Shuffle(Shuffle::new(&picks)?), [first, second])
    }
}
