//! Runs an entry point's preamble, and gives its two intrinsics their meaning.

use tepui_ir::PreambleAccess;

use super::context::RunContext;
use super::intrinsic::Intrinsics;
use crate::error::{Error, Fault};
use crate::machine::state::ThreadState;
use crate::memory::Bytes;
use crate::outcome::Outcome;
use crate::program::Program;
use crate::program::step::Request;

/// The most bytes that a preamble may store.
const STORAGE_LIMIT: usize = 1 << 20;

impl Program<'_> {
    /// Runs any preamble in one invocation, and returns what it has stored, with its findings.
    pub(super) fn run_preamble(&self, intrinsics: &mut Intrinsics<'_>) -> Result<(Bytes, Outcome), Error> {
        let Some(preamble) = self.preamble else { return Ok(Default::default()) };
        let mut job = self.job.clone();
        (job.workgroups, job.invocations) = ([1; 3], 1);
        let mut program = Program::of_entry_point(self.module, &job, preamble)?;
        program.workgroup_size = [1; 3];
        let mut run = RunContext::new(&program, intrinsics)?;
        program.run_groups(&mut run)?;
        Ok((std::mem::take(&mut run.device.preamble), run.finish()))
    }
}

/// What no preamble has stored is undefined.
pub(super) fn execute(
    storage: &mut Bytes,
    state: &mut ThreadState,
    request: &Request,
    access: PreambleAccess,
) -> Result<(), Fault> {
    let (offset, span) = match (access, &request.operands[..], &request.results[..]) {
        (PreambleAccess::Load(offset), [], &[span]) | (PreambleAccess::Store(offset), &[span], []) => {
            (offset, span)
        }
        _ => {
            return Err(Fault::unsupported("an access to a preamble's storage that does not move one value"));
        }
    };
    let size = if span.bits == 1 { 4 } else { (span.bits as usize).div_ceil(8).next_power_of_two() };
    let end = (offset as usize).saturating_add(size * span.len);
    if !(1..=64).contains(&span.bits) || end > STORAGE_LIMIT {
        let what =
            format!("more in a preamble's storage than {STORAGE_LIMIT} bytes of numbers of up to 64 bits");
        return Err(Fault::unsupported(what));
    }
    storage.grow(end);
    for (cell, at) in state.registers[span.range()].iter_mut().zip((offset as usize..).step_by(size)) {
        match access {
            PreambleAccess::Load(_) => {
                let read = storage.read(at, size as u8);
                (cell.bits, cell.undefined) = (read.bits & span.mask(0), read.undefined & span.mask(0));
            }
            PreambleAccess::Store(_) => storage.write(at, size as u8, *cell),
        }
    }
    Ok(())
}
