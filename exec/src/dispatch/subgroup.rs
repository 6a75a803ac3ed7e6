//! Subgroup operations and derivatives, for the invocations that have converged at one.

use smallvec::{SmallVec, smallvec};
use tepui_ir::eval::Evaluator;
use tepui_ir::{AluOp, Derivative, Op, Scan, Subgroup, SubgroupOp};

use crate::error::{Error, Fault};
use crate::machine::state::ThreadState;
use crate::memory::{Cell, low_bits};
use crate::program::Program;
use crate::program::step::{Request, Span};
use crate::texel::encode_float;

type Cells = SmallVec<[Cell; 4]>;

/// Gives each active invocation its result. An inactive one is `None`.
pub(crate) fn execute(program: &Program<'_>, lanes: &mut [Option<&mut ThreadState>]) -> Result<(), Error> {
    let Some(request) = lanes.iter().flatten().next().map(|state| state.request(program)) else {
        return Ok(());
    };
    let Some(&result) = request.results.first() else { return Ok(()) };
    for own in 0..lanes.len() {
        let Some(state) = &lanes[own] else { continue };
        let size = if request.spans_workgroup { lanes.len() } else { program.job.subgroup_size as usize };
        let tangle = Tangle { request, lanes, own, size, workgroup_size: program.workgroup_size };
        let cells = tangle.result().map_err(|fault| state.report(program, fault))?;
        let Some(state) = &mut lanes[own] else { continue };
        match cells {
            Some(cells) => state.registers[result.range()].copy_from_slice(&cells),
            None => state.set_undefined(result),
        }
    }
    Ok(())
}

/// The invocations that run the operation together, which SPIR-V calls a tangle, as lane `own` sees them.
/// Its methods give `None` for an undefined result.
struct Tangle<'a, 's> {
    request: &'a Request,
    lanes: &'a [Option<&'s mut ThreadState>],
    own: usize,
    size: usize,
    workgroup_size: [u32; 3],
}

impl Tangle<'_, '_> {
    fn result(&self) -> Result<Option<Cells>, Fault> {
        Ok(match self.request.op {
            Op::Subgroup(Subgroup::Basic(op)) => self.basic(op),
            Op::Subgroup(Subgroup::BallotCount(scan)) => self.ballot_count(scan),
            Op::Subgroup(Subgroup::Combine(op, scan)) => self.combine(op, scan),
            Op::Derivative(derivative) => self.derivative(derivative),
            _ => return Err(Fault::unsupported("this subgroup operation")),
        })
    }

    fn active(&self) -> impl Iterator<Item = usize> {
        (0..self.lanes.len()).filter(|&lane| self.lanes[lane].is_some())
    }

    /// The first operand in a lane, if that is active.
    fn value(&self, lane: usize) -> Option<&[Cell]> {
        Some(self.lanes.get(lane)?.as_ref()?.cells(self.request.operands[0]))
    }

    /// The second operand, which is an index.
    fn index(&self) -> Option<usize> {
        self.word(1).map(|index| index.min(1 << 16) as usize)
    }

    /// The second operand, which is a work-item's id along up to three axes, as its index in the workgroup.
    fn local_index(&self) -> Option<usize> {
        let id = self.lanes[self.own].as_ref()?.cells(self.request.operands[1]);
        id.iter().zip(self.workgroup_size).rev().try_fold(0, |outer, (lane, size)| {
            lane.defined().filter(|&at| at < size.into()).map(|at| outer * size as usize + at as usize)
        })
    }

    fn word(&self, operand: usize) -> Option<u64> {
        self.lanes[self.own].as_ref()?.cells(self.request.operands[operand])[0].defined()
    }

    fn cluster_size(&self, operand: usize) -> Option<usize> {
        let size = self.word(operand).filter(|&size| size.is_power_of_two() && size <= self.size as u64);
        size.map(|size| size as usize)
    }

    /// The first operand, which is a ballot, without the bits past the subgroup.
    fn ballot(&self) -> Option<u128> {
        let words = self.value(self.own)?.iter().take(self.size.div_ceil(32));
        let ballot = words.rev().try_fold(0, |high, word| Some(high << 32 | u128::from(word.defined()?)))?;
        Some(ballot & u128::MAX >> (128 - self.size))
    }

    /// The lanes in which the first operand, a boolean, is true.
    fn votes(&self) -> Option<u128> {
        self.active()
            .try_fold(0, |votes, lane| Some(votes | u128::from(self.value(lane)?[0].defined()?) << lane))
    }

    fn number(&self, number: impl Into<u64>) -> Option<Cells> {
        let (span, number) = (self.request.results[0], number.into());
        let word = |index| Cell::new(if index == 0 { number & span.mask(0) } else { 0 });
        Some((0..span.len).map(word).collect())
    }

    fn basic(&self, op: SubgroupOp) -> Option<Cells> {
        use SubgroupOp::*;
        let (own, first) = (self.own, self.active().next()?);
        let bit =
            |index: usize| self.number(self.ballot()? >> (index < self.size).then_some(index)? & 1 == 1);
        let source = match op {
            Elect => return self.number(own == first),
            All => return self.number(self.votes()?.count_ones() as usize == self.active().count()),
            Any => return self.number(self.votes()? != 0),
            AllEqual => return self.number(self.all_equal(first)?),
            Ballot => {
                let votes = self.votes()?;
                return Some((0..4).map(|word| Cell::new((votes >> (32 * word)) as u32 as u64)).collect());
            }
            InverseBallot => return bit(own),
            BallotBit => return bit(self.index()?),
            BallotFindLsb => return self.number(self.ballot().filter(|&bits| bits != 0)?.trailing_zeros()),
            BallotFindMsb => return self.number(self.ballot()?.checked_ilog2()?),
            BroadcastFirst => first,
            Broadcast if self.request.spans_workgroup => self.local_index()?,
            Broadcast | Shuffle => self.index()?,
            ShuffleXor => own ^ self.index()?,
            ShuffleUp => own.checked_sub(self.index()?)?,
            // A rotation has a third operand: the size of the clusters that it wraps around in.
            ShuffleDown if self.request.operands.len() == 3 => {
                let size = self.cluster_size(2)?;
                own - own % size + (own + self.word(1)? as usize % size) % size
            }
            ShuffleDown => own + self.index()?,
            QuadBroadcast => own & !3 | self.index().filter(|&index| index < 4)?,
            QuadSwap => own ^ (self.index().filter(|&direction| direction < 3)? + 1),
            _ => return None,
        };
        self.value(source).map(Cells::from_slice)
    }

    fn all_equal(&self, first: usize) -> Option<bool> {
        let mut all_equal = true;
        for lane in self.active() {
            for (a, b) in self.value(first)?.iter().zip(self.value(lane)?) {
                let (a, b) = (a.defined()?, b.defined()?);
                let floats = self.request.evaluators.first();
                all_equal &= floats.map_or(a == b, |equal| equal.lane([a, b, 0, 0]) == Some(1));
            }
        }
        Some(all_equal)
    }

    /// The lanes that go into this one's result.
    fn scanned(&self, scan: Scan) -> Option<std::ops::Range<usize>> {
        Some(match scan {
            Scan::Reduce => 0..self.size,
            Scan::Inclusive => 0..self.own + 1,
            Scan::Exclusive => 0..self.own,
            _ => {
                let size = self.cluster_size(1)?;
                self.own / size * size..(self.own / size + 1) * size
            }
        })
    }

    fn ballot_count(&self, scan: Scan) -> Option<Cells> {
        let ballot = self.ballot()?;
        self.number(self.scanned(scan)?.filter(|lane| ballot >> lane & 1 == 1).count() as u64)
    }

    fn combine(&self, op: AluOp, scan: Scan) -> Option<Cells> {
        let span = self.request.results[0];
        let mut values = self.scanned(scan)?.filter_map(|lane| self.value(lane));
        let Some(first) = values.next() else {
            return Some((0..span.len).map(|index| Cell::new(identity(op, span, index))).collect());
        };
        let evaluator = &self.request.evaluators[0];
        Some(values.fold(first.into(), |total, value| apply(evaluator, span, &[&total, value])))
    }

    fn derivative(&self, derivative: Derivative) -> Option<Cells> {
        use Derivative::*;
        let [subtract, magnitude, add] = &self.request.evaluators[..] else { return None };
        let span = self.request.results[0];
        let corner =
            if matches!(derivative, CoarseX | CoarseY | CoarseWidth) { self.own & !3 } else { self.own };
        let along = |axis: usize| {
            Some(apply(subtract, span, &[self.value(corner | axis)?, self.value(corner & !axis)?]))
        };
        match derivative {
            X | FineX | CoarseX => along(1),
            Y | FineY | CoarseY => along(2),
            _ => {
                let [x, y] = [along(1)?, along(2)?].map(|change| apply(magnitude, span, &[&change]));
                Some(apply(add, span, &[&x, &y]))
            }
        }
    }
}

/// Runs an op on scalars for each lane of a value.
fn apply(op: &Evaluator, span: Span, operands: &[&[Cell]]) -> Cells {
    let (mut cells, len) = (smallvec![], span.lane_len());
    for start in (0..span.len).step_by(len) {
        let (mut words, mut result, mut is_defined) = ([[0; 4]; 2], [0; 4], true);
        for (words, operand) in words.iter_mut().zip(operands) {
            for (word, cell) in words.iter_mut().zip(&operand[start..start + len]) {
                *word = cell.bits;
                is_defined &= cell.undefined == 0;
            }
        }
        op.run(&[&words[0][..], &words[1]][..operands.len()], &mut result);
        cells.extend((0..len).map(|index| Cell::of(result[index], span.mask(index), is_defined)));
    }
    cells
}

/// A word of the value that leaves others as they are under `op`.
fn identity(op: AluOp, span: Span, index: usize) -> u64 {
    let word = (index % span.lane_len()) as u32;
    let sign = if (span.bits - 1) / 64 == word { low_bits((span.bits - 1) % 64) + 1 } else { 0 };
    match op {
        AluOp::IMul => (word == 0).into(),
        AluOp::UMin | AluOp::IAnd | AluOp::And => span.mask(index),
        AluOp::SMin => span.mask(index) & !sign,
        AluOp::SMax => sign,
        AluOp::FMul => encode_float(1.0, span.bits),
        AluOp::FMin => encode_float(f64::INFINITY, span.bits),
        AluOp::FMax => encode_float(f64::NEG_INFINITY, span.bits),
        _ => 0,
    }
}
