//! Runs one invocation in the interpreter, and turns what it does into a model's events.
//!
//! The interpreter pauses at each access to memory that threads share, and at each barrier. An access becomes one
//! event for each cell that it touches, and an atomic update becomes a read and then a write:
//!
//! ```text
//! an atomic add of 1 to x    ->    read x = ?  {R, RMW, ATOM, ...}    write x = ? + 1  {W, RMW, ATOM, ...}
//! ```
//!
//! The search looks at the next event with [`Thread::action`], chooses a read's value, and passes the event back
//! to [`Thread::complete`], which runs on to the next pause. To try several values, it clones the thread.

mod context;
mod loops;
mod retries;
mod sets;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tepui_exec::{self as exec, Datum, Finding, Invocation, Memory, MemoryAccess};
use tepui_ir::{Addressing, AtomicOp, Barrier, Inst, Mode, Modes, Module, Name, Op, Scope, Tags};

pub(crate) use context::ThreadContext;
use loops::LoopTracker;
pub(crate) use loops::{Cutoff, Repetition};
pub(crate) use retries::SeenAccess;
pub(crate) use sets::SEMANTIC_CLASSES;

use crate::error::Error;
use crate::execution::{Cell, Dependencies, Event, MemoryObject, Participants, Sets};
use crate::subject::PreparedSubject;

/// Running this many instructions, or copying this many bytes of an invocation, costs one step of the budget.
const INSTRUCTIONS_IN_A_STEP: u64 = 256;
const BYTES_IN_A_STEP: u64 = 1 << 14;

/// What a thread does next.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    Read(Event),
    Write(Event),
    Barrier(Event),
    /// A subgroup operation, or part of a subgroup's barrier. It waits for the lanes that can still come there.
    Converge(Event),
    End,
    Cutoff(Cutoff),
    Fault(Box<Finding>),
}

impl Action {
    pub(crate) fn event(&self) -> Option<&Event> {
        match self {
            Self::Read(event) | Self::Write(event) | Self::Barrier(event) | Self::Converge(event) => {
                Some(event)
            }
            _ => None,
        }
    }
}

/// A scalar that is being read, a cell at a time, or that was read last.
#[derive(Clone, Copy, Default)]
struct PendingRead {
    start: usize,
    bits: Datum,
    /// For a compare-exchange, the sets of the read if it turns out not to write.
    on_failure: Option<Sets>,
}

#[derive(Clone)]
pub(crate) struct Thread<'a> {
    prepared: &'a PreparedSubject<'a>,
    index: usize,
    loop_bound: u32,
    invocation: Invocation<'a>,
    /// The remaining actions of the current access or barrier, with the next one last. It is never empty.
    actions: Vec<Action>,
    reading: PendingRead,
    loops: LoopTracker<'a>,
    /// The instruction of each event that it has had.
    history: Vec<Inst>,
    /// The barrier events that it has had, each with its index in `history`.
    barriers: Vec<(usize, Rc<Event>)>,
    /// The cell of each write that it has made.
    written: Vec<Cell>,
    /// For each of the interpreter's reads, the indices of its events in `history`.
    reads: Vec<Range<usize>>,
    /// The barrier group of each control barrier that it has arrived at.
    barrier_groups: Vec<usize>,
    /// The registers that a litmus test's thread has left behind.
    results: Vec<(Cell, Datum)>,
}

impl<'a> Thread<'a> {
    pub(crate) fn new(
        prepared: &'a PreparedSubject<'a>,
        index: usize,
        loop_bound: u32,
        context: &mut ThreadContext,
    ) -> Result<Self, Error> {
        let (workgroup, local) = prepared.threads.placements[index].invocation;
        let invocation = prepared.program.invocation(workgroup, local).with_dependencies();
        let (actions, reading, loops, history, barriers, written, reads, barrier_groups, results) =
            Default::default();
        let mut thread = Self {
            prepared,
            index,
            loop_bound,
            invocation,
            actions,
            reading,
            loops,
            history,
            barriers,
            written,
            reads,
            barrier_groups,
            results,
        };
        thread.advance(context).map(|()| thread)
    }

    pub(crate) fn action(&self) -> &Action {
        self.actions.last().expect("a thread always has an action")
    }

    pub(crate) fn history(&self) -> &[Inst] {
        &self.history
    }

    /// The barriers that it has passed since the event at this index in its history.
    pub(crate) fn barriers_after(&self, place: usize) -> impl Iterator<Item = &Rc<Event>> {
        self.barriers.iter().filter(move |barrier| barrier.0 > place).map(|barrier| &barrier.1)
    }

    pub(crate) fn writes_to(&self, cell: Cell) -> usize {
        self.written.iter().filter(|&&written| written == cell).count()
    }

    pub(crate) fn results(&self) -> &[(Cell, Datum)] {
        &self.results
    }

    pub(crate) fn has_looped(&self) -> bool {
        self.loops.has_looped
    }

    /// Whether it has had no events but barriers.
    pub(crate) fn has_made_no_access(&self) -> bool {
        self.history.len() == self.barriers.len()
    }

    /// How many actions are left of its current access or barrier.
    pub(crate) fn actions_left(&self) -> usize {
        self.actions.len()
    }

    pub(crate) fn invocation(&self) -> &Invocation<'a> {
        &self.invocation
    }

    pub(crate) fn invocation_mut(&mut self) -> &mut Invocation<'a> {
        &mut self.invocation
    }

    /// Whether it would go on just as another state of itself would.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let progress = |it: &Self| (it.actions.len(), std::mem::discriminant(it.action()), it.reading.bits);
        progress(self) == progress(other) && self.invocation.repeats(&other.invocation)
    }

    /// Makes its next step as if it had never been round a loop, so that no bound or earlier state stops it.
    pub(crate) fn forget_loops(&mut self) {
        (self.loops, self.loop_bound) = (LoopTracker::default(), u32::MAX);
    }

    /// The sets that its read may turn out to be in, if it gets one of these values or, with `None`, any.
    pub(crate) fn possible_sets(
        &self,
        values: Option<Vec<Datum>>,
        context: &mut ThreadContext,
    ) -> Result<Vec<Sets>, Error> {
        let Action::Read(read) = self.action() else { return Ok(Vec::new()) };
        let mut either = vec![read.sets];
        either.extend(self.reading.on_failure);
        let Some(values) = values.filter(|_| either.len() > 1) else { return Ok(either) };
        let mut found = Vec::new();
        for value in values {
            let mut event = Event { value, ..read.clone() };
            self.clone().complete(&mut event, context)?;
            found.push(event.sets);
        }
        either.retain(|sets| found.contains(sets));
        Ok(either)
    }

    /// Completes the current action, and runs on to the next. `event` is that action's event, with the value
    /// filled in if it is a read. If the value makes a compare-exchange fail, the event's sets are corrected.
    pub(crate) fn complete(&mut self, event: &mut Event, context: &mut ThreadContext) -> Result<(), Error> {
        self.actions.pop();
        self.barriers
            .extend(event.cell.is_none().then(|| (self.history.len(), Rc::new(event.static_part()))));
        self.history.extend(event.origin.map(|(_, inst)| inst));
        self.written.extend(event.cell.filter(|_| event.is(Sets::W)));
        let PendingRead { start, bits, on_failure } = self.reading;
        if let Some(cell) = event.cell.filter(|_| event.is(Sets::R)) {
            let join = |side: fn(Datum) -> u64| side(bits) | side(event.value) << (8 * (cell.offset - start));
            self.reading.bits = Datum::new(join(Datum::bits), join(Datum::undefined));
        }
        // An update that puts back what it found, as a failed test-and-set does, changes nothing.
        if event.is(Sets::CBAR) || event.is(Sets::W) && !(event.is(Sets::RMW) && event.value == bits) {
            self.loops.effect();
        }
        context.retried.record(event, &self.barriers);
        if !self.actions.is_empty() {
            return Ok(());
        }
        if event.is(Sets::R) {
            self.invocation.supply(self.reading.bits);
        }
        self.advance(context)?;
        if event.is(Sets::R | Sets::RMW)
            && !matches!(self.action(), Action::Write(write) if write.is(Sets::RMW))
        {
            event.sets = on_failure.unwrap_or(event.sets);
        }
        Ok(())
    }

    fn module(&self) -> &'a Module {
        self.prepared.subject.module()
    }

    /// Runs until it has an action.
    fn advance(&mut self, context: &mut ThreadContext) -> Result<(), Error> {
        while self.actions.is_empty() {
            let before = self.invocation.steps();
            let resumed = self.invocation.resume();
            context.uncharged_steps +=
                self.invocation.steps() / INSTRUCTIONS_IN_A_STEP - before / INSTRUCTIONS_IN_A_STEP;
            context.uncharged_steps += self.prepared.program.state_size() as u64 / BYTES_IN_A_STEP;
            match resumed {
                Ok(exec::Event::Read(access)) => self.read(&access, context)?,
                Ok(exec::Event::Write(access, bits)) => self.write(&access, bits, context)?,
                Ok(exec::Event::Barrier(inst, barrier)) => self.barrier(inst, barrier),
                Ok(exec::Event::Subgroup(inst, dependencies)) => self.subgroup_operation(inst, &dependencies),
                Ok(exec::Event::Repeat(construct)) => {
                    context.uncharged_steps += 1;
                    let repeated = match self.prepared.loops_with_tangles.contains(&construct) {
                        true => self.loops.repeat_with_subgroup(construct),
                        false => self.loops.repeat(construct, &self.invocation, self.history.len()),
                    };
                    self.actions.extend(repeated.err().map(Action::Cutoff));
                }
                Ok(exec::Event::End) => self.actions.push(Action::End),
                Ok(other) => return Err(tepui_ir::Error::unsupported(format!("exploring {other:?}")).into()),
                Err(exec::Error::Found(finding)) => self.actions.push(Action::Fault(finding)),
                Err(error) => return Err(error.into()),
            }
        }
        self.actions.reverse();
        Ok(())
    }

    fn read(&mut self, access: &MemoryAccess, context: &mut ThreadContext) -> Result<(), Error> {
        let first = self.history.len();
        if matches!(access.memory, Memory::Buffer(buffer) if self.prepared.subject.is_constant(buffer)) {
            self.invocation.supply(self.initial_value(access, self.cell(access)));
            self.reads.push(first..first);
            return Ok(());
        }
        let can_fail = access.atomic.is_some_and(|atomic| atomic.op == AtomicOp::CompareExchange);
        let on_failure = can_fail.then(|| sets::of_access(self.module(), access, Sets::R, true));
        self.reading = PendingRead { start: access.offset, bits: Datum::default(), on_failure };
        let events = self.events(access, Sets::R, context)?;
        if let Some(Err(cut)) =
            events.first().map(|it| self.loops.read(it, &self.invocation, first, &mut context.retried))
        {
            self.actions.push(Action::Cutoff(cut));
            return Ok(());
        }
        self.reads.push(first..first + events.len());
        self.actions.extend(events.into_iter().map(Action::Read));
        Ok(())
    }

    fn write(
        &mut self,
        access: &MemoryAccess,
        bits: Datum,
        context: &mut ThreadContext,
    ) -> Result<(), Error> {
        if self
            .prepared
            .subject
            .test
            .as_ref()
            .is_some_and(|test| access.memory == Memory::Buffer(test.results))
        {
            self.results.push((self.cell(access), bits));
            return Ok(());
        }
        for event in self.events(access, Sets::W, context)? {
            let value = event.cell.map_or(bits, |cell| cell.part_of(bits, access.offset));
            self.actions.push(Action::Write(Event { value, ..event }));
        }
        Ok(())
    }

    /// An event for each cell of an access. There are none if the thread is cut short here.
    fn events(
        &mut self,
        access: &MemoryAccess,
        side: Sets,
        context: &mut ThreadContext,
    ) -> Result<Vec<Event>, Error> {
        if let Err(cut) = self.loops.access(access.dependencies.control.len(), self.loop_bound) {
            self.actions.push(Action::Cutoff(cut));
            return Ok(Vec::new());
        }
        let (module, whole) = (self.module(), self.cell(access));
        let cells = context.split(whole);
        if cells.len() > 1 && access.atomic.is_some() {
            let cause =
                tepui_ir::Error::unsupported("exploring an atomic that another access partly overlaps");
            return Err(module.error_at(access.inst, cause).into());
        }
        let reference = match access.memory {
            Memory::Buffer(buffer) if is_by_address(module, access.inst, side) => {
                MemoryObject::Address(buffer)
            }
            Memory::Buffer(buffer) => MemoryObject::Buffer(buffer),
            _ => whole.object,
        };
        let event = Event {
            reference: Some(reference),
            dependencies: self.dependencies(&access.dependencies),
            ..self.event(access.inst, sets::of_access(module, access, side, false), access.access.tags)
        };
        let at =
            |cell| Event { cell: Some(cell), initial: self.initial_value(access, cell), ..event.clone() };
        Ok(cells.into_iter().map(at).collect())
    }

    fn event(&self, inst: Inst, sets: Sets, tags: Tags) -> Event {
        let tags = (!tags.is_empty()).then(|| self.module().tag_names(tags).into());
        Event { origin: Some((self.index, inst)), sets, tags, ..Event::default() }
    }

    fn cell(&self, access: &MemoryAccess) -> Cell {
        let object = match access.memory {
            Memory::Buffer(buffer) => MemoryObject::Buffer(self.prepared.subject.memory_of(buffer)),
            _ => MemoryObject::Shared(self.prepared.threads.placements[self.index].groups[1]),
        };
        Cell { object, offset: access.offset, size: access.size.into() }
    }

    fn initial_value(&self, access: &MemoryAccess, cell: Cell) -> Datum {
        let mut part = access.clone();
        (part.offset, part.size) = (cell.offset, cell.size as u8);
        if let MemoryObject::Buffer(buffer) = cell.object {
            part.memory = Memory::Buffer(buffer);
        }
        self.prepared.program.initial_value(&part)
    }

    fn dependencies(&self, on: &exec::Dependencies) -> Option<Arc<Dependencies>> {
        let places =
            |reads: &BTreeSet<usize>| reads.iter().flat_map(|&read| self.reads[read].clone()).collect();
        let found: Dependencies = [places(&on.address), places(&on.data), places(&on.control)];
        found.iter().any(|reads| !reads.is_empty()).then(|| Arc::new(found))
    }

    /// It makes an event that is in no set, and that later events depend on as they would on a read.
    fn subgroup_operation(&mut self, inst: Inst, on: &exec::Dependencies) {
        if let Err(cut) = self.loops.access(on.control.len(), self.loop_bound) {
            return self.actions.push(Action::Cutoff(cut));
        }
        let event =
            Event { dependencies: self.dependencies(on), ..self.event(inst, Sets::empty(), Tags::default()) };
        self.reads.push(self.history.len()..self.history.len() + 1);
        self.actions.push(Action::Converge(event));
    }

    fn barrier(&mut self, inst: Inst, barrier: Barrier) {
        let barrier_group = barrier
            .execution
            .and_then(|scope| self.barrier_group(scope, self.module().tag_names(barrier.tags)));
        let instance = barrier_group
            .map(|id| (id, self.barrier_groups.iter().filter(|&&earlier| earlier == id).count() as u32));
        self.barrier_groups.extend(barrier_group);
        let is_among_lanes = self.prepared.has_tangles && barrier.execution == Some(Scope::Subgroup);
        let action = if is_among_lanes { Action::Converge } else { Action::Barrier };
        for sets in sets::of_barrier(self.module(), barrier) {
            let instance = instance.filter(|_| sets.contains(Sets::CBAR));
            self.actions.push(action(Event { instance, ..self.event(inst, sets, barrier.tags) }));
        }
    }

    fn barrier_group(&self, scope: Scope, tags: &[Name]) -> Option<usize> {
        let threads = &self.prepared.threads;
        let [_, workgroup, subgroup] = threads.placements[self.index].groups;
        threads.barrier_groups.iter().position(|barrier_group| match barrier_group.participants {
            Participants::Workgroup(which) => scope >= Scope::Workgroup && which == workgroup,
            Participants::Subgroup(outer, which) => {
                scope == Scope::Subgroup && (outer, which) == (workgroup, subgroup)
            }
            Participants::Tagged(ref tag) => tags.contains(tag),
        })
    }
}

/// Whether the shader's author reached the memory by a device address, and not through a descriptor.
fn is_by_address(module: &Module, inst: Inst, side: Sets) -> bool {
    let op = module.op(inst);
    let pointer = usize::from(matches!(op, Op::Copy(..)) && side == Sets::R);
    match op.site() {
        Some(site) => module[site].mode == Mode::Global && module[site].addressing == Addressing::Global,
        None => module.modes_of(module.operand(inst, pointer)) == Modes::GLOBAL,
    }
}
