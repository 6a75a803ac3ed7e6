//! Runs the steps that touch only registers, and follows undefined bits through them.
//!
//! Bits are followed one by one where lowered code needs it: through masks, shifts, conversions and bitcasts.
//! For any other op, one undefined bit makes each lane that depends on it wholly undefined.

use smallvec::{SmallVec, smallvec};
use tepui_ir::AluOp::{self, *};

use super::step::{Alu, Register, Span, Step};
use crate::memory::Cell;

type Words = SmallVec<[u64; 32]>;

/// Runs a step that touches only registers. For any other step it does nothing and returns false.
#[inline(always)]
pub(crate) fn compute(step: &Step, registers: &mut [Cell]) -> bool {
    match *step {
        Step::Move { to, from, len } => copy(to, from, len, registers),
        Step::Resize { to, from, len, lane } => {
            (0..len).for_each(|index| registers[to + index] = lane(registers[from + index]));
        }
        Step::Lanes(ref alu) => by_lane(alu, registers),
        Step::Alu(ref alu) => whole(alu, registers),
        Step::Select { to, condition, from: [otherwise, then], len } => {
            let condition = registers[condition];
            for index in 0..len {
                registers[to + index] =
                    selected(condition, registers[then + index], registers[otherwise + index]);
            }
        }
        _ => return false,
    }
    true
}

#[inline]
pub(crate) fn copy(to: Register, from: Register, len: usize, registers: &mut [Cell]) {
    if len == 1 { registers[to] = registers[from] } else { registers.copy_within(from..from + len, to) }
}

fn selected(condition: Cell, a: Cell, b: Cell) -> Cell {
    let picked = if condition.bits != 0 { a } else { b };
    match condition.undefined {
        0 => picked,
        _ => Cell { undefined: a.undefined | b.undefined | (a.bits ^ b.bits), ..picked },
    }
}

#[inline]
pub(crate) fn by_lane(alu: &Alu, registers: &mut [Cell]) {
    let result = alu.results[0];
    for lane in 0..result.len {
        let read = |span: &Span| registers[span.start + lane.min(span.len - 1)];
        let [a, b, c, d] = &alu.operands;
        let (a, b, c, d) = (read(a), read(b), read(c), read(d));
        let bits = alu.evaluator.lane([a.bits, b.bits, c.bits, d.bits]);
        registers[result.start + lane] = match (bits, a.undefined | b.undefined | c.undefined | d.undefined) {
            (Some(bits), 0) => Cell::new(bits),
            (Some(bits), _) => {
                Cell { bits, undefined: undefined_in_lane(alu, [a, b, c, d]) & result.mask(0) }
            }
            (None, _) => Cell::undefined(result.mask(0)),
        };
    }
}

/// The undefined bits of the result, if the op is a bitwise one of two operands.
pub(crate) fn undefined_in_logic(op: AluOp, a: Cell, b: Cell) -> Option<u64> {
    let either = a.undefined | b.undefined;
    // The bits that are surely 0, and surely 1.
    let (zeros, ones) = (|x: Cell| !x.bits & !x.undefined, |x: Cell| x.bits & !x.undefined);
    match op {
        IAnd | And => Some(either & !zeros(a) & !zeros(b)),
        IOr | Or => Some(either & !ones(a) & !ones(b)),
        IXor | Xor | Xnor => Some(either),
        _ => None,
    }
}

#[cold]
fn undefined_in_lane(alu: &Alu, cells: [Cell; 4]) -> u64 {
    let [a, b, c, _] = cells;
    if let Some(undefined) = undefined_in_logic(alu.op, a, b) {
        return undefined;
    }
    let either = a.undefined | b.undefined;
    match alu.op {
        INot | Not => a.undefined,
        IMul if a == Cell::ZERO || b == Cell::ZERO => 0,
        // A carry can reach every bit above the lowest undefined one.
        IAdd | ISub | IMul => either | either.wrapping_neg(),
        INeg => a.undefined | a.undefined.wrapping_neg(),
        IEq | INe if (a.bits ^ b.bits) & !either != 0 => 0,
        Select => selected(a, b, c).undefined,
        op => {
            let data = data_operands(op);
            let controls_are_defined = cells[data..op.arity()].iter().all(|cell| cell.undefined == 0);
            let shadows = std::array::from_fn(|i| if i < data { cells[i].undefined } else { cells[i].bits });
            alu.evaluator.lane(shadows).filter(|_| controls_are_defined).unwrap_or(u64::MAX)
        }
    }
}

/// How many of an op's leading operands have their bits only moved or copied, as by a shift. Running the op on
/// those operands' masks of undefined bits gives the mask of the result.
fn data_operands(op: AluOp) -> usize {
    match op {
        Shl | UShr | SShr | UConvert | SConvert | UBitField | SBitField | BitReverse => 1,
        Bitcast | LaneAt | Transpose => 1,
        BitFieldInsert | WithLaneAt => 2,
        _ => 0,
    }
}

pub(crate) fn whole(alu: &Alu, registers: &mut [Cell]) {
    let operands = &alu.operands[..alu.op.arity()];
    let cells = |span: &Span| &registers[span.range()];
    let (words, mut undefined_lanes) = run(alu, registers, 0);
    let mut shadow = Words::new();
    if operands.iter().flat_map(cells).any(|cell| cell.undefined != 0) {
        let data = data_operands(alu.op);
        for span in &operands[data..] {
            for (index, _) in cells(span).iter().enumerate().filter(|(_, cell)| cell.undefined != 0) {
                let stays_in_lane = alu.op.is_lane_wise() && span.len > span.lane_len();
                undefined_lanes |= if stays_in_lane { 1 << (index / span.lane_len()) } else { u64::MAX };
            }
        }
        if data != 0 {
            shadow = run(alu, registers, data).0;
        }
    }
    let mut words = words.iter().zip(shadow.iter().chain(std::iter::repeat(&0)));
    for result in alu.results {
        for (index, (&bits, &undefined)) in (0..result.len).zip(&mut words) {
            let is_undefined = undefined_lanes.rotate_right((index / result.lane_len()) as u32) & 1 == 1;
            let undefined = if is_undefined { result.mask(index) } else { undefined };
            registers[result.start + index] = Cell { bits, undefined };
        }
    }
}

/// Runs the op on the operands' bits, but on the masks of the first `shadowed`.
fn run(alu: &Alu, registers: &[Cell], shadowed: usize) -> (Words, u64) {
    let operands = &alu.operands[..alu.op.arity()];
    let mut words = Words::new();
    for (index, span) in operands.iter().enumerate() {
        words.extend(
            registers[span.range()].iter().map(|x| if index < shadowed { x.undefined } else { x.bits }),
        );
    }
    let (mut slices, mut rest) = ([&[][..]; 4], &words[..]);
    for (slice, span) in slices.iter_mut().zip(operands) {
        (*slice, rest) = rest.split_at(span.len);
    }
    let mut results = smallvec![0; alu.results[0].len + alu.results[1].len];
    let undefined_lanes = alu.evaluator.run(&slices[..operands.len()], &mut results);
    (results, undefined_lanes)
}
