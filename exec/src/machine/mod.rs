//! One invocation's state, and the loop that advances it.

mod alu;
mod bytes;
mod inputs;
pub(crate) mod pointer;
mod transfer;

pub(crate) use alu::compute;
pub use bytes::Memory;
pub(crate) use bytes::{Bytes, Cell};

use crate::error::Fault;
use crate::program::{Address, Program, Register, Request, Span, Step, Transfer, Uniform};
use crate::{Error, FindingKind, InvocationId};

/// One scalar's place in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) memory: Memory,
    pub(crate) offset: usize,
    pub(crate) size: u8,
}

/// What an invocation runs on. Each host gets its own copy of the loop, so a hook left empty costs nothing.
pub(crate) trait Host {
    /// Whether every iteration of a loop ends the invocation's turn.
    const SEES_ITERATIONS: bool = false;

    /// Reads from outside the invocation. `None` suspends it, and it asks again when it is resumed.
    fn read(&mut self, at: Address, transfer: &Transfer, place: Place) -> Option<Cell>;

    /// Writes outside the invocation. `None` suspends it likewise.
    fn write(&mut self, at: Address, transfer: &Transfer, place: Place, cell: Cell) -> Option<()>;

    /// Says whether the run goes on after an access has left a bound buffer. Its scalars then come as usual.
    fn tolerates(&mut self, _at: Address, _cause: &str) -> bool {
        false
    }

    /// Sees a deref whose index lies outside what it indexes.
    fn strays(&mut self, _at: Address, _index: i64) {}

    /// Sees a value that must be the same for the invocations that come to this step together.
    fn agree(&mut self, _state: &State, _value: u64, _what: Uniform) {}

    /// Sees each step before it runs.
    fn before(&mut self, _at: Address, _step: &Step) {}

    /// Sees a register about to be loaded, from any memory.
    fn loading(&mut self, _transfer: &Transfer, _place: Place, _register: Register) {}

    /// Sees a value made from these registers about to be stored, to any memory.
    fn storing(&mut self, _place: Place, _registers: &[Register]) {}
}

/// Why an invocation stopped for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// It can go on. It has run for a while, or seems to be waiting in a loop.
    Preempted,
    /// Its host put off an access.
    Suspended,
    /// It is at a [`Step::Request`].
    Waiting,
    Done,
}

/// What invocations have done so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) steps: u64,
    /// The loads that could have been waiting for another invocation.
    pub(crate) polls: u64,
}

/// How many steps an invocation runs before others get their turn.
const SLICE: u64 = 1 << 16;
/// How many polls end its turn early.
const POLLS: u32 = 16;

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) id: InvocationId,
    pub(crate) next: Address,
    pub(crate) registers: Vec<Cell>,
    pub(crate) private: Bytes,
    /// The addresses of the calls that have not returned.
    calls: Vec<Address>,
    /// How many accesses of a suspended step are done.
    progress: usize,
    /// Whether its stores and outputs do not count.
    pub(crate) is_helper: bool,
}

impl State {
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
        program.write_inputs(self);
    }

    /// Runs until it must pause.
    pub(crate) fn advance(
        &mut self,
        program: &Program<'_>,
        host: &mut impl Host,
        tally: &mut Tally,
    ) -> Result<Pause, Error> {
        self.run(program, host, tally).map_err(|fault| self.report(program, fault))
    }

    pub(crate) fn report(&self, program: &Program<'_>, fault: Fault) -> Error {
        program.report(fault, self.next, self.id)
    }

    fn run<H: Host>(
        &mut self,
        program: &Program<'_>,
        host: &mut H,
        tally: &mut Tally,
    ) -> Result<Pause, Fault> {
        let (mut taken, mut polls) = (0, 0);
        let pause = loop {
            let step = &program.steps[self.next];
            host.before(self.next, step);
            taken += 1;
            let (registers, mut next) = (&mut self.registers[..], self.next + 1);
            match *step {
                Step::Move { to, from, len } => {
                    taken += extra_steps(len);
                    alu::copy(to, from, len, registers);
                }
                Step::Resize { to, from, len, lane } => {
                    taken += extra_steps(len);
                    alu::resize(to, from, len, lane, registers);
                }
                Step::Lanes(ref alu) => alu::by_lane(alu, registers),
                Step::Alu(ref alu) => {
                    taken += extra_steps(alu.results[0].len);
                    alu::whole(alu, registers);
                }
                Step::Select { to, condition, from, len } => {
                    taken += extra_steps(len);
                    alu::select(to, condition, from, len, registers);
                }

                Step::Offset { to, pointer, bytes } => {
                    registers[to] = pointer::moved(registers[pointer], bytes.min(i64::MAX as u64) as i64);
                }
                Step::Index { to, pointer, index, stride, bound } => {
                    let index = pointer::signed(index, registers);
                    registers[to] = pointer::indexed(registers[pointer], index, stride, bound);
                    if program.is_out_of_range(registers[to], index.0, bound) {
                        host.strays(self.next, index.0);
                    }
                }
                Step::Descriptor { to, array, index, length } => {
                    let (index, is_defined) = pointer::signed(index, registers);
                    registers[to] = program.descriptor(registers[array], (index, is_defined));
                    if is_defined && index as u64 >= length.unwrap_or(1 << 63) {
                        host.strays(self.next, index);
                    }
                }
                Step::Agree(register, what) => {
                    taken -= 1;
                    if let Some(value) = registers[register].defined() {
                        host.agree(self, value, what);
                    }
                }
                Step::Locate { to, ref locator, immediate } => {
                    registers[to] = program.locate(locator, immediate, registers)?;
                }
                Step::Measure { to, pointers, measure } => {
                    let (number, is_defined) = program.measure(measure, pointers.map(|at| registers[at]))?;
                    self.set_integer(to, number, is_defined);
                }
                Step::Load(ref transfer) => {
                    taken += extra_steps(transfer.leaves.len());
                    polls += u32::from(transfer.polls);
                    let Some(()) = self.load(program, host, transfer)? else { break Pause::Suspended };
                }
                Step::Store(ref transfer) => {
                    taken += extra_steps(transfer.leaves.len());
                    let Some(()) = self.store(program, host, transfer)? else { break Pause::Suspended };
                }
                Step::Update(ref update) => {
                    polls += 1;
                    let Some(()) = self.update(program, host, update)? else { break Pause::Suspended };
                }
                Step::Forget(ref range) => {
                    taken += extra_steps(range.len() / size_of::<Cell>());
                    self.private.forget(range.clone());
                }

                Step::Jump(target) => next = target,
                Step::Branch { condition, when, target } => {
                    if decide(registers[condition])? == u64::from(when) {
                        next = target;
                    }
                }
                Step::Switch { selector, ref cases, default } => {
                    let case = cases.binary_search_by_key(&decide(registers[selector])?, |&(value, _)| value);
                    next = case.map_or(default, |index| cases[index].1);
                }
                Step::Repeat { counter, target } => {
                    registers[counter].bits += 1;
                    next = target;
                    if H::SEES_ITERATIONS || taken >= SLICE || polls >= POLLS {
                        self.next = next;
                        break Pause::Preempted;
                    }
                }
                // Calls alone can take exponential time.
                Step::Call(_) if taken >= SLICE => break Pause::Preempted,
                Step::Call(target) => {
                    self.calls.push(self.next);
                    next = target;
                }
                Step::Return => match self.calls.pop() {
                    Some(call) => next = call + 1,
                    None => break Pause::Done,
                },
                Step::Demote => {
                    self.is_helper = true;
                    program.write_inputs(self);
                }
                Step::IsHelper(to) => registers[to] = Cell::new(self.is_helper.into()),
                Step::Discard => {
                    self.is_helper = true;
                    break Pause::Done;
                }
                Step::Request(_) => break Pause::Waiting,
                Step::Fail(ref fault) => return Err(fault.clone()),
            }
            self.next = next;
        };
        tally.steps += taken;
        tally.polls += u64::from(polls);
        Ok(pause)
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

    /// Whether both would go on alike. The counts of their iterations play no part in that.
    pub(crate) fn repeats(&self, other: &Self, program: &Program<'_>) -> bool {
        let is_counter = |register| program.loops.iter().any(|each| each.counter == register);
        let mut pairs = self.registers.iter().zip(&other.registers).enumerate();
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

/// What a step on this many scalars counts besides itself, so that the step limit bounds the time.
#[inline]
fn extra_steps(scalars: usize) -> u64 {
    scalars as u64 / 64
}

#[inline]
fn decide(cell: Cell) -> Result<u64, Fault> {
    cell.defined()
        .ok_or_else(|| Fault::new(FindingKind::UndefinedBranch, "the branch depends on an undefined value"))
}
