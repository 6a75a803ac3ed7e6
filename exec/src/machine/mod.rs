//! The interpreter's inner loop, which runs the steps of one invocation.
//!
//! The loop keeps to the invocation's registers and private memory, and asks a [`Host`] for all other memory. It
//! returns a [`Pause`] when the invocation ends, needs other invocations, or has used up its time slice.

mod access;
pub(crate) mod host;
pub(crate) mod state;

use crate::error::{Error, Fault, FindingKind};
use crate::memory::Cell;
use crate::program::step::Step;
use crate::program::{alu, pointer};
use host::Host;
use state::ThreadState;

/// Why an invocation stopped for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// It can go on. It has run for a while, or seems to be waiting in a loop.
    Preempted,
    /// Its host has postponed an access.
    Suspended,
    /// It is at a [`Step::Request`].
    Waiting,
    Done,
}

/// What invocations have done so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub(crate) steps: u64,
    /// The loads that could have been waiting for another invocation.
    pub(crate) polls: u64,
}

/// How many steps an invocation runs before others get their turn.
const TIME_SLICE: u64 = 1 << 16;
/// How many loads that could be part of a spin loop end its turn early.
const POLLS_PER_TURN: u32 = 16;

impl ThreadState {
    /// Runs until it must pause.
    pub(crate) fn advance<'p>(
        &mut self,
        host: &mut impl Host<'p>,
        counters: &mut Counters,
    ) -> Result<Pause, Error> {
        self.run(host, counters).map_err(|fault| self.report(host.program(), fault))
    }

    fn run<'p, H: Host<'p>>(&mut self, host: &mut H, counters: &mut Counters) -> Result<Pause, Fault> {
        let (program, mut taken, mut polls) = (host.program(), 0, 0);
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
                Step::Resize { len, .. } | Step::Select { len, .. } => {
                    taken += extra_steps(len);
                    alu::compute(step, registers);
                }
                Step::Lanes(ref alu) => alu::by_lane(alu, registers),
                Step::Alu(ref alu) => {
                    taken += extra_steps(alu.results[0].len);
                    alu::whole(alu, registers);
                }

                Step::Offset { to, pointer, bytes } => {
                    registers[to] = pointer::moved(registers[pointer], bytes.min(i64::MAX as u64) as i64);
                }
                Step::Index { to, pointer, index, stride, bound } => {
                    let index = pointer::signed(index, registers);
                    registers[to] = pointer::indexed(registers[pointer], index, stride, bound);
                    if program.is_out_of_range(registers[to], index.0, bound) {
                        host.index_out_of_range(self.next, index.0);
                    }
                }
                Step::Descriptor { to, array, index, length } => {
                    let (index, is_defined) = pointer::signed(index, registers);
                    registers[to] = program.descriptor(registers[array], (index, is_defined));
                    if is_defined && index as u64 >= length.unwrap_or(1 << 63) {
                        host.index_out_of_range(self.next, index);
                    }
                }
                Step::CheckUniform(register, what) => {
                    taken -= 1;
                    if let Some(value) = registers[register].defined() {
                        host.check_uniform(self, value, what);
                    }
                }
                Step::ToPointer { to, ref lowered, immediate } => {
                    registers[to] = program.decode(lowered, immediate, registers)?;
                }
                Step::Query { to, pointers, query } => {
                    let (number, is_defined) = program.query(query, pointers.map(|at| registers[at]))?;
                    self.set_integer(to, number, is_defined);
                }
                Step::Load(ref mem_op) => {
                    taken += extra_steps(mem_op.leaves.len());
                    polls += u32::from(mem_op.polls);
                    let Some(()) = self.load(host, mem_op)? else { break Pause::Suspended };
                }
                Step::Store(ref mem_op) => {
                    taken += extra_steps(mem_op.leaves.len());
                    let Some(()) = self.store(host, mem_op)? else { break Pause::Suspended };
                }
                Step::AtomicRmw(ref rmw) => {
                    polls += 1;
                    let Some(()) = self.rmw(host, rmw)? else { break Pause::Suspended };
                }
                Step::Undefine(ref range) => {
                    taken += extra_steps(range.len() / size_of::<Cell>());
                    self.private.undefine(range.clone());
                }

                Step::Jump(target) => next = target,
                Step::Branch { condition, when, target } => {
                    if branch_value(registers[condition])? == u64::from(when) {
                        next = target;
                    }
                }
                Step::Switch { selector, ref cases, default } => {
                    let case =
                        cases.binary_search_by_key(&branch_value(registers[selector])?, |&(value, _)| value);
                    next = case.map_or(default, |index| cases[index].1);
                }
                Step::Repeat { counter, target } => {
                    registers[counter].bits += 1;
                    next = target;
                    if H::SEES_ITERATIONS || taken >= TIME_SLICE || polls >= POLLS_PER_TURN {
                        self.next = next;
                        break Pause::Preempted;
                    }
                }
                // Nested calls can take exponential time without any loop, so a call can end the time slice too.
                Step::Call(_) if taken >= TIME_SLICE => break Pause::Preempted,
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
                    program.write_inputs(self.id, true, &mut self.private);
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
        counters.steps += taken;
        counters.polls += u64::from(polls);
        Ok(pause)
    }
}

/// How many extra steps a step on this many scalars counts as, so that the step limit bounds the time.
#[inline]
fn extra_steps(scalars: usize) -> u64 {
    scalars as u64 / 64
}

#[inline]
fn branch_value(cell: Cell) -> Result<u64, Fault> {
    cell.defined()
        .ok_or_else(|| Fault::new(FindingKind::UndefinedBranch, "the branch depends on an undefined value"))
}
