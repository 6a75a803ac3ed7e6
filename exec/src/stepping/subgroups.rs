//! Lets the caller run a subgroup operation for the invocations that have converged at it.

use tepui_ir::{Inst, Op, Scope};

use super::Invocation;
use crate::dispatch::subgroup;
use crate::error::Error;
use crate::program::Program;
use crate::program::step::Step;

impl Invocation<'_> {
    /// Where it is in its run, with the iteration of each loop around that.
    ///
    /// Invocations of a subgroup that are at equal positions have converged. Otherwise only the one at the lesser
    /// can still come to the other's, so a subgroup operation goes ahead for those at the least.
    pub fn position(&self) -> Vec<u64> {
        let mut position = Vec::new();
        self.state.position(self.host.program, &mut position);
        position
    }

    /// Runs a subgroup operation. `lanes` has a place for each lane of the subgroup, and holds those that take
    /// part: all at one [position](Self::position), and just after an [`Event::Subgroup`](super::Event::Subgroup).
    ///
    /// # Panics
    ///
    /// If one of them is not at a subgroup operation.
    pub fn converge(lanes: &mut [Option<&mut Self>]) -> Result<(), Error> {
        let Some(program) = lanes.iter().flatten().next().map(|lane| lane.host.program) else {
            return Ok(());
        };
        let mut states: Vec<_> =
            lanes.iter_mut().map(|lane| lane.as_mut().map(|lane| &mut lane.state)).collect();
        subgroup::execute(program, &mut states)?;
        for Self { state, host, is_served, .. } in lanes.iter_mut().flatten().map(|lane| &mut **lane) {
            host.tracker
                .iter_mut()
                .for_each(|it| it.receive(state.request(program), host.reads..host.reads + 1));
            host.reads += 1;
            *is_served = true;
        }
        Ok(())
    }
}

impl Program<'_> {
    /// Whether it has a subgroup operation, or a control barrier of subgroup scope.
    pub fn has_subgroup_operations(&self) -> bool {
        self.steps.iter().any(needs_subgroup)
    }

    /// The loops that may hold one of those, in which it matters how many iterations an invocation has made.
    pub fn loops_with_subgroup_operations(&self) -> Vec<Inst> {
        if !self.has_subgroup_operations() {
            return Vec::new();
        }
        let (mut loops, mut latest) = (Vec::new(), None);
        for (index, step) in self.steps.iter().enumerate() {
            match *step {
                Step::Repeat { target, .. } if latest >= Some(target) => {
                    loops.extend(self.module.exit_target(self.origins[index].0));
                }
                _ if needs_subgroup(step) || matches!(step, Step::Call(_)) => latest = Some(index),
                _ => {}
            }
        }
        loops
    }
}

fn needs_subgroup(step: &Step) -> bool {
    let Step::Request(request) = step else { return false };
    match request.op {
        Op::Barrier(barrier) => barrier.execution == Some(Scope::Subgroup),
        op => matches!(op, Op::Subgroup(_)),
    }
}
