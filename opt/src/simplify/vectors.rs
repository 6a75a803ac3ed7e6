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
use tepui_ir::{Constant, InstView, Module, Op, Shuffle, Value, Values};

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

/// Follows single lanes back to their sources.
struct LaneTracer<'m> {
    module: &'m Module,
    /// Whether any lane has been followed into the instruction that made an operand.
    has_looked_through: bool,
}

impl<'m> LaneTracer<'m> {
    /// The source of one lane of a `construct`, an `insert` or a `shuffle`.
    #[inline(never)]
    fn lane_of_inst(&mut self, mut view: InstView<'m>, mut lane: u32, mut depth: u32) -> LaneSource {
        let (module, types) = (self.module, self.module.types());
        loop {
            // Find the operand that has the lane, by counting along the operands where they are laid end to end.
            let mut index = 0;
            match view.op() {
                &Op::Insert(written) if written == lane => (index, lane) = (1, 0),
                Op::Shuffle(shuffle) => match shuffle.lanes()[lane as usize] {
                    Shuffle::UNDEFINED => return LaneSource::default(),
                    picked => lane = picked.into(),
                },
                _ => {}
            }
            let (operand, ty) = loop {
                let operand = view.operand(index);
                let ty = module.type_of(operand);
                let Some(later) = lane.checked_sub(types.lanes(ty)) else { break (operand, ty) };
                (index, lane) = (index + 1, later);
            };
            if !types.is_vector(ty) {
                return self.scalar(operand);
            }
            view = match module.producer(operand).map(|inst| module.view(inst)) {
                Some(inner)
                    if depth > 0 && matches!(inner.op(), Op::Construct | Op::Insert(_) | Op::Shuffle(_)) =>
                {
                    inner
                }
                _ => return self.lane_of_value(operand, lane),
            };
            // A shuffle or a `construct` has been simplified already, so its operands need no more tracing.
            depth = if matches!(view.op(), Op::Insert(_)) { depth - 1 } else { 0 };
            self.has_looked_through = true;
        }
    }

    fn is_vector(&self, value: Value) -> bool {
        self.module.types().is_vector(self.module.type_of(value))
    }

    #[inline(always)]
    fn scalar(&self, value: Value) -> LaneSource {
        let module = self.module;
        let in_vector = match module.producer(value).map(|inst| module.view(inst)) {
            None if module.is_undef(value) => return LaneSource::default(),
            Some(view) => match *view.op() {
                Op::Extract(lane) if module.types().is_vector(view.operand_type(0)) => {
                    Some((view.operand(0), lane))
                }
                _ => None,
            },
            None => None,
        };
        LaneSource { scalar: Some(value), in_vector }
    }

    fn lane_of_value(&self, vector: Value, lane: u32) -> LaneSource {
        match self.module.constant(vector) {
            None => LaneSource { scalar: None, in_vector: Some((vector, lane)) },
            Some(Constant::Composite(lanes)) => self.scalar(lanes[lane as usize]),
            Some(_) => LaneSource::default(),
        }
    }
}

impl Simplifier<'_> {
    pub(super) fn vector(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        if !(2..=4).contains(&self.module.types().lanes(current.ty)) || self.is_canonical_vector(current) {
            return None;
        }
        let count = self.module.types().lanes(current.ty);
        for depth in [MAX_DEPTH, 0] {
            let mut tracer = LaneTracer { module: self.module, has_looked_through: false };
            let (view, mut lanes) = (self.module.view(current.inst), [LaneSource::default(); 4]);
            let is_of_scalars =
                matches!(current.op, Op::Construct) && current.operands.len() == count as usize;
            for (source, lane) in lanes.iter_mut().zip(0..count) {
                let scalar = is_of_scalars
                    .then(|| current.operands[lane as usize])
                    .filter(|&it| !tracer.is_vector(it));
                *source = match scalar {
                    Some(scalar) => tracer.scalar(scalar),
                    None => tracer.lane_of_inst(view, lane, depth),
                };
            }
            let (looked_through, lanes) = (tracer.has_looked_through, &lanes[..count as usize]);
            match self.assemble(current, lanes) {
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
