//! The state of one invocation.

use crate::error::{Error, Fault, InvocationId};
use crate::memory::{Bytes, Cell};
use crate::program::Program;
use crate::program::step::{Register, Request, Span, Step, StepIndex};

#[derive(Clone, Debug)]
pub(crate) struct ThreadState {
    pub(crate) id: InvocationId,
    /// The program counter.
    pub(crate) next: StepIndex,
    pub(crate) registers: Vec<Cell>,
    pub(crate) private: Bytes,
    /// The addresses of the calls that have not returned.
    pub(super) calls: Vec<StepIndex>,
    /// How many accesses of a suspended step are done.
    pub(super) progress: usize,
    /// Whether its stores and outputs do not count.
    pub(crate) is_helper: bool,
}

impl ThreadState {
    pub(crate) fn new(program: &Program<'_>, id: InvocationId) -> Self {
        let (registers, private) = (program.registers.clone(), program.initial.private.clone());
        let mut state =
            Self { id, next: 0, registers, private, calls: Vec::new(), progress: 0, is_helper: false };
        state.restart(program, id);
        state
    }

    /// Starts over as another invocation. Registers are written before they are read, so they can stay.
    pub(crate) fn restart(&mut self, program: &Program<'_>, id: InvocationId) {
        (self.id, self.next, self.is_helper) = (id, 0, program.is_padding(id));
        self.calls.clear();
        self.private.copy(0, &program.initial.private, 0..self.private.data.len());
        program.write_inputs(id, self.is_helper, &mut self.private);
    }

    pub(crate) fn report(&self, program: &Program<'_>, fault: Fault) -> Error {
        program.report(fault, self.next, self.id)
    }

    /// The request that it is waiting at.
    pub(crate) fn request<'p>(&self, program: &'p Program<'_>) -> &'p Request {
        match &program.steps[self.next] {
            Step::Request(request) => request,
            _ => unreachable!("the invocation is not waiting"),
        }
    }

    /// Where it is in its run: the calls and iterations that it is inside, outermost first, and then its step.
    ///
    /// Invocations at equal positions have converged. Otherwise only the one at the lesser can still reach
    /// the other's.
    pub(crate) fn position(&self, program: &Program<'_>, position: &mut Vec<u64>) {
        position.clear();
        for &at in [self.next].iter().chain(self.calls.iter().rev()) {
            position.push(at as u64);
            for index in std::iter::successors(program.origins[at].1, |&index| program.loops[index].outer) {
                let enclosing = program.loops[index];
                position.extend([self.registers[enclosing.counter].bits, enclosing.start as u64]);
            }
        }
        position.reverse();
    }

    /// Whether two states are equal apart from their loop counters, and so would run the same way from here.
    pub(crate) fn repeats(&self, other: &Self, program: &Program<'_>) -> bool {
        self.repeats_below(self.registers.len(), other, program)
    }

    /// The same for a state at the start of a load or an atomic update, ignoring the values that it and all later
    /// code define. Registers are numbered in the order of the code, callers first, and a value's definition comes
    /// before its uses, so those values are dead.
    pub(crate) fn retries(&self, other: &Self, program: &Program<'_>) -> bool {
        match &program.steps[self.next] {
            Step::Load(mem_op) if self.progress == 0 => self.repeats_below(mem_op.value, other, program),
            Step::AtomicRmw(rmw) if self.progress == 0 => {
                self.repeats_below(rmw.mem_op.value, other, program)
            }
            _ => false,
        }
    }

    fn repeats_below(&self, end: Register, other: &Self, program: &Program<'_>) -> bool {
        let is_counter = |register| program.loops.iter().any(|each| each.counter == register);
        let mut pairs = self.registers[..end].iter().zip(&other.registers).enumerate();
        (self.next, self.progress, &self.calls) == (other.next, other.progress, &other.calls)
            && (self.is_helper, &self.private) == (other.is_helper, &other.private)
            && pairs.all(|(register, (a, b))| a == b || is_counter(register))
    }

    pub(crate) fn cells(&self, span: Span) -> &[Cell] {
        &self.registers[span.range()]
    }

    /// Sets an integer of any width, or two 32-bit words.
    pub(crate) fn set_integer(&mut self, span: Span, number: i64, is_defined: bool) {
        for (index, cell) in self.registers[span.range()].iter_mut().enumerate() {
            let shift = (index as u32 * span.bits.min(64)).min(63);
            *cell = Cell::of((number >> shift) as u64, span.mask(index), is_defined);
        }
    }

    pub(crate) fn set_undefined(&mut self, span: Span) {
        for (index, cell) in self.registers[span.range()].iter_mut().enumerate() {
            *cell = Cell::undefined(if span.bits == 0 { 1 } else { span.mask(index) });
        }
    }
}
