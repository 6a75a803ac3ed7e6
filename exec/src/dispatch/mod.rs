//! Runs a whole job, on one thread and in the same order every time.
//!
//! Workgroups run one after another. When those that have started keep polling memory without ending, they may
//! be waiting for one that has not, so the next is started beside them. A run that looks for races may have a
//! seed, which starts several at once and shuffles the turns.

mod context;
mod device;
mod group;
pub(crate) mod image;
pub(crate) mod intrinsic;
mod kernel;
mod opencl_std;
mod preamble;
mod printf;
mod shuffle;
pub(crate) mod subgroup;
mod uniformity;
mod watched;

use tepui_ir::Stage;

use crate::error::{Error, InvocationId};
use crate::machine::state::ThreadState;
use crate::outcome::Outcome;
use crate::program::Program;
use context::RunContext;
use group::Group;
use intrinsic::Intrinsics;

/// How many loads that could be part of a spin loop go by before another workgroup is started.
const POLLS_BEFORE_NEXT_GROUP: u64 = 4096;
/// The bytes of invocations' state past which no workgroup is started early.
const RESIDENT_BYTES: usize = 1 << 28;
/// A run that looks for races also starts another after so many steps, since a loop may wait with a load that races.
const STEPS_BEFORE_NEXT_GROUP: u64 = 1 << 22;
/// How many workgroups a seeded schedule starts together.
const SHUFFLED_GROUPS: usize = 8;

impl Program<'_> {
    /// Runs the job to its end.
    pub fn run(&self) -> Result<Outcome, Error> {
        self.run_with(&mut Intrinsics::new())
    }

    /// Runs the job to its end, with meanings for intrinsics.
    pub fn run_with(&self, intrinsics: &mut Intrinsics<'_>) -> Result<Outcome, Error> {
        let (stored, before) = self.run_preamble(intrinsics)?;
        let mut run = RunContext::new(self, intrinsics)?;
        run.device.preamble = stored;
        self.run_groups(&mut run)?;
        Ok(run.finish().after(before))
    }

    fn run_groups(&self, run: &mut RunContext<'_, '_>) -> Result<(), Error> {
        let mut unstarted = self.groups();
        let mut resident: Vec<Group> = Vec::new();
        let mut at_start = run.counters;
        loop {
            let is_stuck = (run.counters.polls - at_start.polls >= POLLS_BEFORE_NEXT_GROUP
                || run.device.detector.is_some()
                    && run.counters.steps - at_start.steps >= STEPS_BEFORE_NEXT_GROUP)
                && resident.len() * self.group_state_size() < RESIDENT_BYTES;
            if resident.is_empty() || is_stuck {
                let count = match run.device.shuffler {
                    Some(_) if !is_stuck => {
                        (RESIDENT_BYTES / self.group_state_size()).clamp(1, SHUFFLED_GROUPS)
                    }
                    _ => 1,
                };
                resident.extend(unstarted.by_ref().take(count).map(|group| group.started(run)));
                at_start = run.counters;
            }
            if resident.is_empty() || run.device.detector.as_ref().is_some_and(|it| it.is_unsure()) {
                return Ok(());
            }
            match run.device.shuffler.as_mut().map(|shuffler| shuffler.below(resident.len())) {
                Some(chosen) => resident[chosen].take_turn(run)?,
                None => resident.iter_mut().try_for_each(|group| group.take_turn(run))?,
            }
            if resident.extract_if(.., |group| group.has_ended()).count() != 0 {
                run.deadline = run.counters.steps.saturating_add(self.job.step_limit);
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
                workgroups.map(move |id| Group::new(self, (0..size).map(|i| self.invocation_id(id, i)))),
            );
        }
        let padding = if self.stage == Stage::Fragment { self.job.invocations.wrapping_neg() % 4 } else { 0 };
        let count = self.job.invocations.saturating_add(padding);
        let members =
            move |first: u32| (first..count.min(first.saturating_add(size))).map(InvocationId::Graphics);
        Box::new((0..count).step_by(size as usize).map(move |first| Group::new(self, members(first))))
    }

    fn group_state_size(&self) -> usize {
        self.group_size() as usize * (size_of::<ThreadState>() + self.state_size())
            + 2 * self.initial.shared.data.len()
    }
}
