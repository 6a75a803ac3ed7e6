//! The state that all the workgroups of a run share, and the outcome that is made from it.

use super::device::DeviceHost;
use super::intrinsic::Intrinsics;
use crate::error::{Error, InvocationId};
use crate::machine::Counters;
use crate::machine::state::ThreadState;
use crate::memory::Bytes;
use crate::outcome::{Contents, Outcome};
use crate::program::Program;

/// The bytes of invocations' state, or of outputs, past which the run is refused.
const MEMORY_LIMIT: usize = 1 << 31;

/// What all the groups of a run share.
pub(super) struct RunContext<'a, 'i> {
    pub(super) program: &'a Program<'a>,
    pub(super) intrinsics: &'a mut Intrinsics<'i>,
    pub(super) device: DeviceHost<'a>,
    pub(super) counters: Counters,
    /// The count of steps at which the run is given up.
    pub(super) deadline: u64,
    /// Whether shared memory starts as zeros, where it would be undefined.
    pub(super) zeroes_shared: bool,
    /// The states of invocations that have ended, for reuse.
    #[expect(clippy::vec_box, reason = "they move to and from groups, which hold them boxed")]
    spare: Vec<Box<ThreadState>>,
    states_made: usize,
    outputs: Vec<Bytes>,
    discarded: Vec<u32>,
}

impl<'a, 'i> RunContext<'a, 'i> {
    pub(super) fn new(program: &'a Program<'a>, intrinsics: &'a mut Intrinsics<'i>) -> Result<Self, Error> {
        let count = program.job.invocations as usize;
        if program.outputs.iter().map(|output| 2 * output.bytes.len() * count).sum::<usize>() > MEMORY_LIMIT {
            return Err(Error::Job(format!("the outputs of {count} invocations take too much memory")));
        }
        let mut outputs = vec![Bytes::default(); program.outputs.len()];
        outputs.iter_mut().zip(&program.outputs).for_each(|(all, one)| all.grow(one.bytes.len() * count));
        Ok(Self {
            program,
            intrinsics,
            device: DeviceHost::new(program),
            counters: Counters::default(),
            deadline: program.job.step_limit,
            zeroes_shared: false,
            spare: Vec::new(),
            states_made: 0,
            outputs,
            discarded: Vec::new(),
        })
    }

    pub(super) fn start(&mut self, id: InvocationId) -> Result<Box<ThreadState>, Error> {
        if let Some(mut state) = self.spare.pop() {
            state.restart(self.program, id);
            return Ok(state);
        }
        self.states_made += 1;
        if self.states_made * self.program.state_size() > MEMORY_LIMIT {
            let what = format!("invocations whose state takes more than {MEMORY_LIMIT} bytes at once");
            return Err(tepui_ir::Error::unsupported(what).into());
        }
        Ok(Box::new(ThreadState::new(self.program, id)))
    }

    pub(super) fn retire(&mut self, state: Box<ThreadState>) {
        match state.id {
            InvocationId::Graphics(_) if self.program.is_padding(state.id) => {}
            InvocationId::Graphics(index) if state.is_helper => self.discarded.push(index),
            InvocationId::Graphics(index) => {
                for (all, one) in self.outputs.iter_mut().zip(&self.program.outputs) {
                    all.copy(index as usize * one.bytes.len(), &state.private, one.bytes.clone());
                }
            }
            InvocationId::Compute { .. } => {}
        }
        self.spare.push(state);
    }

    /// What `printf` has written so far.
    pub(super) fn printed(&self) -> String {
        String::from_utf8_lossy(&self.device.printed).into_owned()
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.discarded.sort_unstable();
        let printed = self.printed();
        let DeviceHost { buffers, warnings, .. } = self.device;
        let buffer_names = self.program.job.buffers.iter().map(|buffer| buffer.name.clone());
        let output_names = self.program.outputs.iter().map(|output| output.port.to_string());
        Outcome {
            buffers: buffer_names.zip(buffers).map(|(name, bytes)| Contents::new(name, bytes)).collect(),
            outputs: output_names.zip(self.outputs).map(|(name, bytes)| Contents::new(name, bytes)).collect(),
            discarded: self.discarded,
            printed,
            warnings,
            steps: self.counters.steps,
        }
    }
}
