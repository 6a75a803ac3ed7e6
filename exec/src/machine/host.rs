//! The interface between an invocation and whatever runs it.

use super::state::ThreadState;
use crate::memory::{ByteRange, Cell, Memory};
use crate::program::Program;
use crate::program::step::{LoadStore, Register, Step, StepIndex, UniformKind};

/// Provides the memory outside an invocation, and observes its steps.
///
/// The interpreter's loop is generic over its host, so a hook that is left empty costs nothing.
pub(crate) trait Host<'p> {
    /// Whether every iteration of a loop ends the invocation's turn.
    const SEES_ITERATIONS: bool = false;

    /// The program that is being run.
    fn program(&self) -> &'p Program<'p>;

    /// Reads from outside the invocation. `None` suspends it, and it asks again when it is resumed.
    fn read(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange) -> Option<Cell>;

    /// Writes outside the invocation. `None` suspends it likewise.
    fn write(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange, cell: Cell) -> Option<()>;

    /// Sees a whole load, store or atomic once it is done, with the memory and the offset of its first byte.
    fn accessed(&mut self, _state: &ThreadState, _mem_op: &LoadStore, _start: (Memory, usize), _wrote: bool) {
    }

    /// Says whether the run goes on after an access has left a bound buffer. If so, `read` or `write` is
    /// still called for each scalar.
    fn allows_out_of_bounds(&mut self, _at: StepIndex, _cause: &str) -> bool {
        false
    }

    /// Sees a deref whose index lies outside what it indexes.
    fn index_out_of_range(&mut self, _at: StepIndex, _index: i64) {}

    /// Sees a value that must be the same for the invocations that come to this step together.
    fn check_uniform(&mut self, _state: &ThreadState, _value: u64, _what: UniformKind) {}

    /// Sees each step before it runs.
    fn before(&mut self, _at: StepIndex, _step: &Step) {}

    /// Sees a register about to be loaded, from any memory.
    fn loading(&mut self, _mem_op: &LoadStore, _range: ByteRange, _register: Register) {}

    /// Sees a value made from these registers about to be stored, to any memory.
    fn storing(&mut self, _range: ByteRange, _registers: &[Register]) {}
}
