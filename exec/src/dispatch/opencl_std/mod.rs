//! Runs the functions of `OpenCL.std` that are intrinsics. The others are ALU ops, which the evaluator runs.
//!
//! Halves and floats are computed as doubles, and rounded once more. A `half_`, `native_` or `fast_` function gives what
//! the precise one does.

mod reals;

use tepui_ir::{Denormals, Error, FloatFormat, Inst, Module, OpenClFunction};

use crate::machine::state::ThreadState;
use crate::memory::{Cell, low_bits};
use crate::program::step::Request;

/// Sets the result. A lane stays undefined if a lane that it depends on is.
pub(super) fn execute(
    module: &Module,
    inst: Inst,
    function: OpenClFunction,
    state: &mut ThreadState,
    request: &Request,
) -> Result<(), Error> {
    let operands: Vec<_> = module.iter_operands(inst).map(|value| module.type_of(value)).collect();
    let results: Vec<_> = module.results(inst).iter().map(|&value| module.type_of(value)).collect();
    let format = Format {
        float: function.check(module.types(), &operands, &results)?,
        flushes: module.flags(inst).denormals() == Some(Denormals::Flush),
    };
    let (result, is_lane_wise) = (request.results[0], function.signature().is_some());
    for lane in 0..result.len {
        let lanes = if is_lane_wise { lane..lane + 1 } else { 0..request.operands[0].len };
        let cells = request.operands.iter().flat_map(|&span| &state.cells(span)[lanes.clone()]);
        let words: Option<Vec<_>> = cells.map(|cell| (cell.undefined == 0).then_some(cell.bits)).collect();
        if let Some(words) = words {
            let bits = format.evaluate(function.precise(), &words, lane);
            state.registers[result.start + lane] = Cell::new(bits & low_bits(result.bits));
        }
    }
    Ok(())
}

/// The floats that an instruction computes on.
#[derive(Clone, Copy)]
struct Format {
    float: FloatFormat,
    flushes: bool,
}

impl Format {
    fn flushed(self, value: f64) -> f64 {
        if self.flushes && value.abs() < self.float.least_normal() { 0f64.copysign(value) } else { value }
    }

    fn decode(self, bits: u64) -> f64 {
        self.flushed(self.float.decode(bits).expect("the format has been checked"))
    }

    fn encode(self, value: f64) -> u64 {
        let value = if value.is_nan() { f64::NAN } else { self.flushed(value) };
        self.float.encode(value).expect("the format has been checked")
    }

    /// One lane of the result. `words` has that lane of each operand, or every lane for a geometric function.
    fn evaluate(self, function: OpenClFunction, words: &[u64], lane: usize) -> u64 {
        use OpenClFunction::*;
        let floats: Vec<_> =
            words.iter().map(|&word| self.decode(word & low_bits(self.float.bits()))).collect();
        let (x, y, n) = (floats[0], floats[floats.len() - 1], words[words.len() - 1] as i32);
        let sign = 1 << (self.float.bits() - 1);
        let number = match function {
            Copysign => return words[0] & !sign | words[1] & sign,
            Nan => return self.encode(f64::NAN) | words[0] & !sign,
            Nextafter if x.is_nan() || y.is_nan() => f64::NAN,
            Nextafter if x == y => y,
            Nextafter if x == 0.0 => return words[1] & sign | 1,
            Nextafter => return if (x < y) == (x > 0.0) { words[0] + 1 } else { words[0] - 1 },
            Fract if x == 0.0 || x.is_nan() => x,
            Fract if x.is_infinite() => 0f64.copysign(x),
            Fract => (x - x.floor()).min(self.decode(self.encode(1.0) - 1)),
            FrexpExponent | Ilogb | Remquo | LgammaR => return reals::integer(function, x, y) as u64,
            Pown => libm::pow(x, n.into()),
            Rootn => reals::root(x, n),
            Mad => self.decode(self.encode(x * floats[1])) + y,
            Length => reals::length(&floats),
            Distance => {
                let (from, to) = floats.split_at(floats.len() / 2);
                reals::length(&from.iter().zip(to).map(|(a, b)| a - b).collect::<Vec<_>>())
            }
            Normalize => reals::normalized(&floats, lane),
            _ => reals::of_floats(function, x, y),
        };
        self.encode(number)
    }
}
