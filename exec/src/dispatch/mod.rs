//! Runs a whole job, on one thread and in the same order every time.
//!
//! Workgroups run one after another. When those that have started keep polling memory without ending, they may
//! be waiting for one that has not, so the next is started beside them.

mod group;
mod subgroup;
mod uniformity;
mod world;

use tepui_ir::Stage;

pub(crate) use world::World;

use crate::machine::{Bytes, State, Tally};
use crate::{Contents, Error, Intrinsics, InvocationId, Outcome, Program};
use group::Group;

/// How many polls go by before another workgroup is started.
const PATIENCE: u64 = 4096;
/// The bytes of invocations' state past which no workgroup is started early.
const RESIDENT_BYTES: usize = 1 << 28;
/// The bytes of invocations' state, or of outputs, past which the run is refused.
const MEMORY_LIMIT: usize = 1 << 31;

impl Program<'_> {
    /// Runs the job to its end.
    pub fn run(&self) -> Result<Outcome, Error> {
        self.run_with(&mut Intrinsics::new())
    }

    /// Runs the job to its end, with meanings for intrinsics.
    pub fn run_with(&self, intrinsics: &mut Intrinsics<'_>) -> Result<Outcome, Error> {
        let mut dispatch = Dispatch::new(self, intrinsics)?;
        let mut unstarted = self.groups();
        let mut resident: Vec<Group> = Vec::new();
        let mut polls_at_start = 0;
        loop {
            let is_stuck = dispatch.tally.polls - polls_at_start >= PATIENCE
                && resident.len() * self.group_state_size() < RESIDENT_BYTES;
            if resident.is_empty() || is_stuck {
                resident.extend(unstarted.next());
                polls_at_start = dispatch.tally.polls;
            }
            if resident.is_empty() {
                return Ok(dispatch.finish());
            }
            for group in &mut resident {
                group.take_turn(&mut dispatch)?;
            }
            if resident.extract_if(.., |group| group.has_ended()).count() != 0 {
                dispatch.deadline = dispatch.tally.steps.saturating_add(self.job.step_limit);
            }
        }
    }

    fn groups(&self) -> Box<dyn Iterator<Item = Group> + '_> {
        let size = self.group_size();
        if self.stage == Stage::GLCompute {
            let [width, height, depth] =
                if self.job.workgroups.contains(&0) { [0; 3] } else { self.job.workgroups };
            let rows = (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)));
            let workgroups = rows.flat_map(move |(y, z)| (0..width).map(move |x| [x, y, z]));
            return Box::new(
                workgroups.map(move |id| Group::new(self, (0..size).map(|i| self.compute_id(id, i)))),
            );
        }
        let padding = if self.stage == Stage::Fragment { self.job.invocations.wrapping_neg() % 4 } else { 0 };
        let count = self.job.invocations.saturating_add(padding);
        let members =
            move |first: u32| (first..count.min(first.saturating_add(size))).map(InvocationId::Graphics);
        Box::new((0..count).step_by(size as usize).map(move |first| Group::new(self, members(first))))
    }

    fn group_state_size(&self) -> usize {
        self.group_size() as usize * (size_of::<State>() + self.state_size())
            + 2 * self.initial.shared.data.len()
    }

    /// The bytes that each invocation holds.
    #[doc(hidden)]
    pub fn state_size(&self) -> usize {
        size_of_val(&self.registers[..]) + 2 * self.initial.private.data.len()
    }
}

/// What all the groups of a run share.
struct Dispatch<'a, 'i> {
    program: &'a Program<'a>,
    intrinsics: &'a mut Intrinsics<'i>,
    world: World<'a>,
    tally: Tally,
    /// The count of steps at which the run is given up.
    deadline: u64,
    /// The states of invocations that have ended, for reuse.
    #[expect(clippy::vec_box, reason = "they move to and from groups, which hold them boxed")]
    spare: Vec<Box<State>>,
    states_made: usize,
    outputs: Vec<Bytes>,
    discarded: Vec<u32>,
}

impl<'a, 'i> Dispatch<'a, 'i> {
    fn new(program: &'a Program<'a>, intrinsics: &'a mut Intrinsics<'i>) -> Result<Self, Error> {
        let count = program.job.invocations as usize;
        if program.outputs.iter().map(|output| 2 * output.bytes.len() * count).sum::<usize>() > MEMORY_LIMIT {
            return Err(Error::Job(format!("the outputs of {count} invocations take too much memory")));
        }
        let mut outputs = vec![Bytes::default(); program.outputs.len()];
        outputs.iter_mut().zip(&program.outputs).for_each(|(all, one)| all.grow(one.bytes.len() * count));
        Ok(Self {
            program,
            intrinsics,
            world: World::new(program),
            tally: Tally::default(),
            deadline: program.job.step_limit,
            spare: Vec::new(),
            states_made: 0,
            outputs,
            discarded: Vec::new(),
        })
    }

    fn start(&mut self, id: InvocationId) -> Result<Box<State>, Error> {
        if let Some(mut state) = self.spare.pop() {
            state.restart(self.program, id);
            return Ok(state);
        }
        self.states_made += 1;
        if self.states_made * self.program.state_size() > MEMORY_LIMIT {
            let what = format!("invocations whose state takes more than {MEMORY_LIMIT} bytes at once");
            return Err(tepui_ir::Error::unsupported(what).into());
        }
        Ok(Box::new(State::new(self.program, id)))
    }

    fn retire(&mut self, state: Box<State>) {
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

    fn finish(mut self) -> Outcome {
        self.discarded.sort_unstable();
        let (buffers, warnings) = self.world.finish();
        let buffer_names = self.program.job.buffers.iter().map(|buffer| buffer.name.clone());
        let output_names = self.program.outputs.iter().map(|output| output.port.to_string());
        Outcome {
            buffers: buffer_names.zip(buffers).map(|(name, bytes)| Contents::new(name, bytes)).collect(),
            outputs: output_names.zip(self.outputs).map(|(name, bytes)| Contents::new(name, bytes)).collect(),
            discarded: self.discarded,
            warnings,
            steps: self.tally.steps,
        }
    }
}
