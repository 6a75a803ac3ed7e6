//! Schedules the invocations of one workgroup.
//!
//! Each runs alone until it needs others. A subgroup operation then goes ahead for those at the least
//! [position](State::position) in their subgroup, since nobody else can still arrive there. That is maximal
//! reconvergence, with no masks to keep. A barrier goes ahead when the whole workgroup is at one position.

use tepui_ir::{Op, Scope, Traits};

use super::uniformity::Agreements;
use super::{Dispatch, subgroup};
use crate::error::Fault;
use crate::machine::{Bytes, Pause, State};
use crate::{Error, FindingKind, InvocationId, Program, image};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Ready,
    AtSubgroupOp,
    AtBarrier,
    Ended,
}

struct Member {
    id: InvocationId,
    status: Status,
    /// `None` before it starts and after it ends, so that invocations that never wait all use one state.
    state: Option<Box<State>>,
    /// Where it last paused.
    position: Vec<u64>,
}

pub(super) struct Group {
    members: Vec<Member>,
    shared: Bytes,
    agreements: Agreements,
}

impl Group {
    pub(super) fn new(program: &Program<'_>, ids: impl Iterator<Item = InvocationId>) -> Self {
        let member = |id| Member { id, status: Status::Ready, state: None, position: Vec::new() };
        let (shared, agreements) = (program.initial.shared.clone(), Agreements::default());
        Self { members: ids.map(member).collect(), shared, agreements }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.members.iter().all(|member| member.status == Status::Ended)
    }

    /// Runs each invocation that can run until it pauses, and then releases those that need wait no longer.
    pub(super) fn take_turn(&mut self, dispatch: &mut Dispatch<'_, '_>) -> Result<(), Error> {
        let program = dispatch.program;
        self.swap_with_world(dispatch);
        for member in self.members.iter_mut().filter(|member| member.status == Status::Ready) {
            member.take_turn(dispatch)?;
        }
        self.swap_with_world(dispatch);

        let size = program.job.subgroup_size as usize;
        let size = if program.stage == tepui_ir::Stage::Fragment { size.max(4) } else { size };
        self.members.chunks_mut(size).try_for_each(|subgroup| converge(program, subgroup))?;
        if self.members.iter().all(|member| member.status != Status::Ready) {
            self.release_barrier(program)?;
        }
        Ok(())
    }

    /// Lends the world what belongs to a workgroup, or takes it back. The groups of a draw have nothing of their own.
    fn swap_with_world(&mut self, dispatch: &mut Dispatch<'_, '_>) {
        std::mem::swap(&mut self.shared, &mut dispatch.world.shared);
        if dispatch.program.stage == tepui_ir::Stage::GLCompute {
            std::mem::swap(&mut self.agreements, &mut dispatch.world.agreements);
        }
    }

    fn release_barrier(&mut self, program: &Program<'_>) -> Result<(), Error> {
        let Some(waiting) = self.members.iter().find(|member| member.status == Status::AtBarrier) else {
            return Ok(());
        };
        let is_absent =
            |member: &&Member| member.status == Status::Ended || member.position != waiting.position;
        if let (Some(absent), Some(state)) = (self.members.iter().find(is_absent), &waiting.state) {
            let fate = if absent.status == Status::Ended { "has ended" } else { "waits elsewhere" };
            let cause = format!("not every invocation reaches this barrier: {} {fate}", absent.id);
            return Err(state.report(program, Fault::new(FindingKind::DivergentBarrier, cause)));
        }
        self.members.iter_mut().for_each(Member::release);
        Ok(())
    }
}

fn converge(program: &Program<'_>, subgroup: &mut [Member]) -> Result<(), Error> {
    if subgroup.iter().all(|member| member.status != Status::AtSubgroupOp) {
        return Ok(());
    }
    let live = || subgroup.iter().filter(|member| member.status != Status::Ended);
    let least = live().map(|member| &member.position).min().cloned().unwrap_or_default();
    let is_there = |member: &Member| member.status != Status::Ended && member.position == least;
    if live().any(|member| is_there(member) && member.status != Status::AtSubgroupOp) {
        return Ok(());
    }
    let mut lanes: Vec<_> = subgroup
        .iter_mut()
        .map(|member| if is_there(member) { member.state.as_deref_mut() } else { None })
        .collect();
    subgroup::execute(program, &mut lanes)?;
    subgroup.iter_mut().filter(|member| is_there(member)).for_each(Member::release);
    Ok(())
}

impl Member {
    fn release(&mut self) {
        self.status = Status::Ready;
        self.state.iter_mut().for_each(|state| state.next += 1);
    }

    fn take_turn(&mut self, dispatch: &mut Dispatch<'_, '_>) -> Result<(), Error> {
        let program = dispatch.program;
        let mut state = self.state.take().map_or_else(|| dispatch.start(self.id), Ok)?;
        dispatch.world.running = self.id;
        // A loop of requests that it can serve alone must not keep the turn for ever.
        let mut requests = 0..1024;
        self.status = loop {
            let pause = state.advance(program, &mut dispatch.world, &mut dispatch.tally)?;
            if dispatch.tally.steps > dispatch.deadline {
                return Err(state.report(program, Fault::step_limit(program.job.step_limit)));
            }
            match pause {
                Pause::Done => break Status::Ended,
                Pause::Preempted | Pause::Suspended => break Status::Ready,
                Pause::Waiting => {
                    match serve(dispatch, &mut state).map_err(|fault| state.report(program, fault))? {
                        Status::Ready => state.next += 1,
                        status => break status,
                    }
                }
            }
            if requests.next().is_none() {
                break Status::Ready;
            }
        };
        if self.status == Status::Ended {
            dispatch.retire(state);
        } else {
            state.position(program, &mut self.position);
            self.state = Some(state);
        }
        Ok(())
    }
}

/// Carries out the request that an invocation is at, unless it needs others too.
fn serve(dispatch: &mut Dispatch<'_, '_>, state: &mut State) -> Result<Status, Fault> {
    let (program, world) = (dispatch.program, &mut dispatch.world);
    let request = state.request(program);
    match request.op {
        Op::Barrier(barrier) => match barrier.execution {
            None | Some(Scope::Invocation) => {}
            Some(Scope::Subgroup) => return Ok(Status::AtSubgroupOp),
            Some(Scope::Workgroup) => return Ok(Status::AtBarrier),
            Some(scope) => return Err(Fault::unsupported(format!("a control barrier at {scope} scope"))),
        },
        Op::Image(op) => {
            dispatch.tally.polls += u64::from(op.op == tepui_ir::ImageOp::Read);
            image::execute(program, world, state, op)?;
        }
        Op::TexelPointer => image::texel_pointer(program, state)?,
        Op::Intrinsic(intrinsic) => {
            let row = &program.module[intrinsic];
            dispatch.intrinsics.call(program, world, state, row)?;
            if row.effects.traits.contains(Traits::EXIT) {
                return Ok(Status::Ended);
            }
        }
        _ => return Ok(Status::AtSubgroupOp),
    }
    Ok(Status::Ready)
}
