//! Schedules the invocations of one workgroup.
//!
//! Each runs alone until it needs others. A subgroup operation then goes ahead for those at the least
//! [position](ThreadState::position) in their subgroup, since nobody else can still arrive there. That is maximal
//! reconvergence, with no masks to keep. A barrier goes ahead when the whole workgroup is at one position.

use tepui_ir::{Op, Scope, Traits};

use super::context::RunContext;
use super::device::DeviceHost;
use super::uniformity::UniformValues;
use super::watched::WatchedHost;
use super::{image, subgroup};
use crate::error::{Error, Fault, FindingKind, InvocationId};
use crate::machine::Pause;
use crate::machine::state::ThreadState;
use crate::memory::Bytes;
use crate::program::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WaitStatus {
    Ready,
    AtSubgroupOp,
    AtBarrier,
    Ended,
}

struct GroupMember {
    id: InvocationId,
    status: WaitStatus,
    /// `None` before it starts and after it ends, so that invocations that never wait all use one state.
    state: Option<Box<ThreadState>>,
    /// Where it last paused.
    position: Vec<u64>,
}

pub(super) struct Group {
    members: Vec<GroupMember>,
    shared: Bytes,
    uniform_values: UniformValues,
}

impl Group {
    pub(super) fn new(program: &Program<'_>, ids: impl Iterator<Item = InvocationId>) -> Self {
        let member = |id| GroupMember { id, status: WaitStatus::Ready, state: None, position: Vec::new() };
        let (shared, uniform_values) = (program.initial.shared.clone(), UniformValues::default());
        Self { members: ids.map(member).collect(), shared, uniform_values }
    }

    pub(super) fn started(mut self, run: &mut RunContext<'_, '_>) -> Self {
        run.device.shuffler.iter_mut().for_each(|shuffler| shuffler.add_invocations(self.members.len()));
        if run.zeroes_shared {
            self.shared.undefined.fill(0);
        }
        self
    }

    pub(super) fn has_ended(&self) -> bool {
        self.members.iter().all(|member| member.status == WaitStatus::Ended)
    }

    /// Runs each invocation that can run until it pauses, and then releases those that need wait no longer.
    pub(super) fn take_turn(&mut self, run: &mut RunContext<'_, '_>) -> Result<(), Error> {
        let program = run.program;
        self.swap_with_device(run);
        if run.device.detector.is_some() {
            self.take_watched_turns(run)?;
        } else {
            for member in self.members.iter_mut().filter(|member| member.status == WaitStatus::Ready) {
                member.take_turn::<false>(run)?;
            }
        }
        self.swap_with_device(run);

        let size = program.job.subgroup_size as usize;
        let size = if program.stage == tepui_ir::Stage::Fragment { size.max(4) } else { size };
        for (index, subgroup) in self.members.chunks_mut(size).enumerate() {
            converge(&mut run.device, subgroup, index * size)?;
        }
        if self.members.iter().all(|member| member.status != WaitStatus::Ready) {
            self.release_barrier(&mut run.device)?;
        }
        if let Some(detector) = run.device.detector.as_mut().filter(|_| self.has_ended()) {
            detector.end_workgroup();
        }
        Ok(())
    }

    /// Runs the invocations under the race detector, in the order that any seed picks.
    fn take_watched_turns(&mut self, run: &mut RunContext<'_, '_>) -> Result<(), Error> {
        run.device.detector.iter_mut().for_each(|detector| detector.enter_workgroup(self.members[0].id));
        let order = run.device.shuffler.as_mut().map(|shuffler| shuffler.order(self.members.len()));
        for turn in 0..self.members.len() {
            let index = order.as_ref().map_or(turn, |order| order[turn]);
            if self.members[index].status == WaitStatus::Ready {
                run.device.detector.iter_mut().for_each(|detector| detector.enter_invocation(index));
                self.members[index].take_turn::<true>(run)?;
            }
        }
        Ok(())
    }

    /// Hands the device this workgroup's shared memory and uniformity checks, or takes them back.
    /// The groups of a draw have nothing of their own.
    fn swap_with_device(&mut self, run: &mut RunContext<'_, '_>) {
        std::mem::swap(&mut self.shared, &mut run.device.shared);
        if run.program.stage == tepui_ir::Stage::GLCompute {
            std::mem::swap(&mut self.uniform_values, &mut run.device.uniform_values);
        }
    }

    fn release_barrier(&mut self, device: &mut DeviceHost<'_>) -> Result<(), Error> {
        let program = device.program;
        let Some(waiting) = self.members.iter().find(|member| member.status == WaitStatus::AtBarrier) else {
            return Ok(());
        };
        let is_absent =
            |member: &&GroupMember| member.status == WaitStatus::Ended || member.position != waiting.position;
        if let (Some(absent), Some(state)) = (self.members.iter().find(is_absent), &waiting.state) {
            let fate = if absent.status == WaitStatus::Ended { "has ended" } else { "waits elsewhere" };
            let cause = format!("not every invocation reaches this barrier: {} {fate}", absent.id);
            return Err(state.report(program, Fault::new(FindingKind::DivergentBarrier, cause)));
        }
        if let (Some(detector), Some(state)) = (&mut device.detector, &waiting.state) {
            detector.meeting(state.next, 0..self.members.len());
        }
        if waiting.state.as_ref().is_some_and(|state| state.request(program).spans_workgroup) {
            let mut lanes: Vec<_> =
                self.members.iter_mut().map(|member| member.state.as_deref_mut()).collect();
            subgroup::execute(program, &mut lanes)?;
        }
        self.members.iter_mut().for_each(GroupMember::release);
        Ok(())
    }
}

/// `first` is the index of the subgroup's first invocation in the workgroup.
fn converge(device: &mut DeviceHost<'_>, subgroup: &mut [GroupMember], first: usize) -> Result<(), Error> {
    if subgroup.iter().all(|member| member.status != WaitStatus::AtSubgroupOp) {
        return Ok(());
    }
    let live = || subgroup.iter().filter(|member| member.status != WaitStatus::Ended);
    let least = live().map(|member| &member.position).min().cloned().unwrap_or_default();
    let is_there = |member: &GroupMember| member.status != WaitStatus::Ended && member.position == least;
    if live().any(|member| is_there(member) && member.status != WaitStatus::AtSubgroupOp) {
        return Ok(());
    }
    let mut lanes: Vec<_> = subgroup
        .iter_mut()
        .map(|member| if is_there(member) { member.state.as_deref_mut() } else { None })
        .collect();
    if let (Some(detector), Some(state)) = (&mut device.detector, lanes.iter().flatten().next()) {
        detector.meeting(
            state.next,
            (first..).zip(&lanes).filter(|(_, lane)| lane.is_some()).map(|(index, _)| index),
        );
    }
    match lanes.iter().flatten().next().map(|state| state.request(device.program).op) {
        Some(Op::Image(op)) => image::execute_in_quads(device, &mut lanes, op)?,
        _ => subgroup::execute(device.program, &mut lanes)?,
    }
    subgroup.iter_mut().filter(|member| is_there(member)).for_each(GroupMember::release);
    Ok(())
}

impl GroupMember {
    fn release(&mut self) {
        self.status = WaitStatus::Ready;
        self.state.iter_mut().for_each(|state| state.next += 1);
    }

    fn take_turn<const IS_WATCHED: bool>(&mut self, run: &mut RunContext<'_, '_>) -> Result<(), Error> {
        let program = run.program;
        let mut state = self.state.take().map_or_else(|| run.start(self.id), Ok)?;
        run.device.running = self.id;
        // A loop of requests that it can serve alone must not keep the turn for ever.
        let mut requests = 0..1024;
        self.status = loop {
            let pause = match IS_WATCHED {
                true => state.advance(&mut WatchedHost(&mut run.device), &mut run.counters)?,
                false => state.advance(&mut run.device, &mut run.counters)?,
            };
            if run.counters.steps > run.deadline {
                return Err(state.report(program, Fault::step_limit(program.job.step_limit)));
            }
            match pause {
                Pause::Done => break WaitStatus::Ended,
                Pause::Preempted | Pause::Suspended => break WaitStatus::Ready,
                Pause::Waiting => {
                    match serve(run, &mut state).map_err(|fault| state.report(program, fault))? {
                        WaitStatus::Ready => state.next += 1,
                        status => break status,
                    }
                }
            }
            if requests.next().is_none() {
                break WaitStatus::Ready;
            }
        };
        if self.status == WaitStatus::Ended {
            run.retire(state);
        } else {
            state.position(program, &mut self.position);
            self.state = Some(state);
        }
        Ok(())
    }
}

/// Carries out the request that an invocation is at, unless it needs others too.
fn serve(run: &mut RunContext<'_, '_>, state: &mut ThreadState) -> Result<WaitStatus, Fault> {
    let (program, device) = (run.program, &mut run.device);
    let request = state.request(program);
    match request.op {
        Op::Barrier(barrier) => match barrier.execution {
            None | Some(Scope::Invocation) => {
                device.detector.iter_mut().for_each(|detector| detector.memory_barrier(state.next));
            }
            Some(Scope::Subgroup) => return Ok(WaitStatus::AtSubgroupOp),
            Some(Scope::Workgroup) => return Ok(WaitStatus::AtBarrier),
            Some(scope) => return Err(Fault::unsupported(format!("a control barrier at {scope} scope"))),
        },
        Op::Image(op) if op.takes_derivatives() && program.entry.has_derivatives() => {
            return Ok(WaitStatus::AtSubgroupOp);
        }
        Op::Image(op) => {
            run.counters.polls += u64::from(op.op == tepui_ir::ImageOp::Read);
            image::execute(device, state, op)?;
        }
        Op::TexelPointer => image::texel_pointer(program, state)?,
        Op::Intrinsic(intrinsic) => {
            let row = &program.module[intrinsic];
            if program.module.is_kernel() {
                if &*row.name == "spv.GroupWaitEvents" {
                    return Ok(WaitStatus::AtBarrier);
                }
                if let Some(steps) = super::kernel::execute(device, state, row)? {
                    run.counters.steps += steps;
                    return Ok(WaitStatus::Ready);
                }
            }
            run.intrinsics.call(device, state, row)?;
            if row.effects.traits.contains(Traits::EXIT) {
                return Ok(WaitStatus::Ended);
            }
        }
        _ if request.spans_workgroup => return Ok(WaitStatus::AtBarrier),
        _ => return Ok(WaitStatus::AtSubgroupOp),
    }
    Ok(WaitStatus::Ready)
}
