//! Runs one invocation in the interpreter, and turns what it does into a model's events.

mod loops;
mod sets;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tepui_exec::{self as exec, Datum, Finding, Invocation, Memory, MemoryAccess};
use tepui_ir::{Addressing, AtomicOp, Barrier, Inst, Mode, Modes, Module, Name, Op, Scope, Tags};

use loops::Loops;
pub(crate) use loops::{Cut, Repetition};
pub(crate) use sets::SEMANTIC_CLASSES;

use crate::Error;
use crate::event::{Cell, Dependencies, Event, Sets, Space};
use crate::search::Knowledge;
use crate::subject::{Machines, Party};

/// What counts as a step of the budget: running instructions, and copying an invocation's state.
const INSTRUCTIONS_IN_A_STEP: u64 = 256;
const BYTES_IN_A_STEP: u64 = 1 << 14;

/// What a thread does next.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    Read(Event),
    Write(Event),
    Barrier(Event),
    End,
    Cut(Cut),
    Fault(Box<Finding>),
}

impl Action {
    pub(crate) fn event(&self) -> Option<&Event> {
        match self {
            Self::Read(event) | Self::Write(event) | Self::Barrier(event) => Some(event),
            _ => None,
        }
    }
}

/// A scalar that is being read, a cell at a time, or that was read last.
#[derive(Clone, Copy, Default)]
struct Reading {
    start: usize,
    bits: Datum,
    /// For a compare-exchange, the sets of the read if it turns out not to write.
    on_failure: Option<Sets>,
}

#[derive(Clone)]
pub(crate) struct Thread<'a> {
    machines: &'a Machines<'a>,
    index: usize,
    loop_bound: u32,
    invocation: Invocation<'a>,
    /// What is left of the current access or barrier, in reverse. It is never empty.
    actions: Vec<Action>,
    reading: Reading,
    loops: Loops<'a>,
    /// The instruction of each event that it has had.
    history: Vec<Inst>,
    /// The barriers among those, with their places.
    barriers: Vec<(usize, Rc<Event>)>,
    /// The cell of each write that it has made.
    written: Vec<Cell>,
    /// For each of the interpreter's reads, its events' places in the history.
    reads: Vec<Range<usize>>,
    /// The meeting of each control barrier that it has come to.
    meetings: Vec<usize>,
    /// The registers that a litmus test's thread has left behind.
    results: Vec<(Cell, Datum)>,
}

impl<'a> Thread<'a> {
    pub(crate) fn new(
        machines: &'a Machines<'a>,
        index: usize,
        loop_bound: u32,
        known: &mut Knowledge,
    ) -> Result<Self, Error> {
        let (workgroup, local) = machines.threads.placements[index].invocation;
        let invocation = machines.program.invocation(workgroup, local).with_dependencies();
        let (actions, reading, loops, history, barriers, written, reads, meetings, results) =
            Default::default();
        let mut thread = Self {
            machines,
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
            meetings,
            results,
        };
        thread.advance(known).map(|()| thread)
    }

    pub(crate) fn action(&self) -> &Action {
        self.actions.last().expect("a thread always has an action")
    }

    pub(crate) fn history(&self) -> &[Inst] {
        &self.history
    }

    /// The barriers that it has passed since the event at this place in its history.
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

    /// The sets that its read may turn out to be in, if it gets one of these values or, with `None`, any.
    pub(crate) fn possible_sets(
        &self,
        values: Option<Vec<Datum>>,
        known: &mut Knowledge,
    ) -> Result<Vec<Sets>, Error> {
        let Action::Read(read) = self.action() else { return Ok(Vec::new()) };
        let mut either = vec![read.sets];
        either.extend(self.reading.on_failure);
        let Some(values) = values.filter(|_| either.len() > 1) else { return Ok(either) };
        let mut found = Vec::new();
        for value in values {
            let mut event = Event { value, ..read.clone() };
            self.clone().complete(&mut event, known)?;
            found.push(event.sets);
        }
        either.retain(|sets| found.contains(sets));
        Ok(either)
    }

    /// Moves past its action, whose event this is, with a read's value filled in. What that read is in may
    /// depend on the value, and is put right.
    pub(crate) fn complete(&mut self, event: &mut Event, known: &mut Knowledge) -> Result<(), Error> {
        self.actions.pop();
        self.barriers.extend(event.cell.is_none().then(|| (self.history.len(), Rc::new(event.clone()))));
        self.history.extend(event.origin.map(|(_, inst)| inst));
        self.written.extend(event.cell.filter(|_| event.is(Sets::W)));
        let Reading { start, bits, on_failure } = self.reading;
        if let Some(cell) = event.cell.filter(|_| event.is(Sets::R)) {
            let join = |side: fn(Datum) -> u64| side(bits) | side(event.value) << (8 * (cell.offset - start));
            self.reading.bits = Datum::new(join(Datum::bits), join(Datum::undefined));
        }
        // An update that puts back what it found, as a failed test-and-set does, changes nothing.
        if event.is(Sets::CBAR) || event.is(Sets::W) && !(event.is(Sets::RMW) && event.value == bits) {
            self.loops.effect();
        }
        if !self.actions.is_empty() {
            return Ok(());
        }
        if event.is(Sets::R) {
            self.invocation.supply(self.reading.bits);
        }
        self.advance(known)?;
        if event.is(Sets::R | Sets::RMW)
            && !matches!(self.action(), Action::Write(write) if write.is(Sets::RMW))
        {
            event.sets = on_failure.unwrap_or(event.sets);
        }
        Ok(())
    }

    fn module(&self) -> &'a Module {
        self.machines.subject.module()
    }

    /// Runs until it has an action.
    fn advance(&mut self, known: &mut Knowledge) -> Result<(), Error> {
        while self.actions.is_empty() {
            let before = self.invocation.steps();
            let resumed = self.invocation.resume();
            known.computing +=
                self.invocation.steps() / INSTRUCTIONS_IN_A_STEP - before / INSTRUCTIONS_IN_A_STEP;
            known.computing += self.machines.program.state_size() as u64 / BYTES_IN_A_STEP;
            match resumed {
                Ok(exec::Event::Read(access)) => self.read(&access, known)?,
                Ok(exec::Event::Write(access, bits)) => self.write(&access, bits, known)?,
                Ok(exec::Event::Barrier(inst, barrier)) => self.barrier(inst, barrier),
                Ok(exec::Event::Repeat(construct)) => {
                    known.computing += 1;
                    let repeated = self.loops.repeat(construct, &self.invocation, self.history.len());
                    self.actions.extend(repeated.err().map(Action::Cut));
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

    fn read(&mut self, access: &MemoryAccess, known: &mut Knowledge) -> Result<(), Error> {
        let first = self.history.len();
        if matches!(access.memory, Memory::Buffer(buffer) if self.machines.subject.is_constant(buffer)) {
            self.invocation.supply(self.initial_value(access, self.cell(access)));
            self.reads.push(first..first);
            return Ok(());
        }
        let can_fail = access.atomic.is_some_and(|atomic| atomic.op == AtomicOp::CompareExchange);
        let on_failure = can_fail.then(|| sets::of_access(self.module(), access, Sets::R, true));
        self.reading = Reading { start: access.offset, bits: Datum::default(), on_failure };
        let events = self.events(access, Sets::R, known)?;
        self.reads.push(first..first + events.len());
        self.actions.extend(events.into_iter().map(Action::Read));
        Ok(())
    }

    fn write(&mut self, access: &MemoryAccess, bits: Datum, known: &mut Knowledge) -> Result<(), Error> {
        if self
            .machines
            .subject
            .test
            .as_ref()
            .is_some_and(|test| access.memory == Memory::Buffer(test.results))
        {
            self.results.push((self.cell(access), bits));
            return Ok(());
        }
        for event in self.events(access, Sets::W, known)? {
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
        known: &mut Knowledge,
    ) -> Result<Vec<Event>, Error> {
        if let Err(cut) = self.loops.access(access.dependencies.control.len(), self.loop_bound) {
            self.actions.push(Action::Cut(cut));
            return Ok(Vec::new());
        }
        let (module, whole) = (self.module(), self.cell(access));
        let cells = known.split(whole);
        if cells.len() > 1 && access.atomic.is_some() {
            let cause =
                tepui_ir::Error::unsupported("exploring an atomic that another access partly overlaps");
            return Err(module.error_at(access.inst, cause).into());
        }
        let reference = match access.memory {
            Memory::Buffer(buffer) if is_by_address(module, access.inst, side) => Space::Address(buffer),
            Memory::Buffer(buffer) => Space::Buffer(buffer),
            _ => whole.space,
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
        let space = match access.memory {
            Memory::Buffer(buffer) => Space::Buffer(self.machines.subject.memory_of(buffer)),
            _ => Space::Shared(self.machines.threads.placements[self.index].groups[1]),
        };
        Cell { space, offset: access.offset, size: access.size.into() }
    }

    fn initial_value(&self, access: &MemoryAccess, cell: Cell) -> Datum {
        let mut part = access.clone();
        (part.offset, part.size) = (cell.offset, cell.size as u8);
        if let Space::Buffer(buffer) = cell.space {
            part.memory = Memory::Buffer(buffer);
        }
        self.machines.program.initial_value(&part)
    }

    fn dependencies(&self, on: &exec::Dependencies) -> Option<Arc<Dependencies>> {
        let places =
            |reads: &BTreeSet<usize>| reads.iter().flat_map(|&read| self.reads[read].clone()).collect();
        let found: Dependencies = [places(&on.address), places(&on.data), places(&on.control)];
        found.iter().any(|reads| !reads.is_empty()).then(|| Arc::new(found))
    }

    fn barrier(&mut self, inst: Inst, barrier: Barrier) {
        let meeting =
            barrier.execution.and_then(|scope| self.meeting(scope, self.module().tag_names(barrier.tags)));
        let instance =
            meeting.map(|id| (id, self.meetings.iter().filter(|&&earlier| earlier == id).count() as u32));
        self.meetings.extend(meeting);
        for sets in sets::of_barrier(self.module(), barrier) {
            let instance = instance.filter(|_| sets.contains(Sets::CBAR));
            self.actions.push(Action::Barrier(Event { instance, ..self.event(inst, sets, barrier.tags) }));
        }
    }

    fn meeting(&self, scope: Scope, tags: &[Name]) -> Option<usize> {
        let threads = &self.machines.threads;
        let [_, workgroup, subgroup] = threads.placements[self.index].groups;
        threads.meetings.iter().position(|meeting| match meeting.party {
            Party::Workgroup(which) => scope >= Scope::Workgroup && which == workgroup,
            Party::Subgroup(outer, which) => {
                scope == Scope::Subgroup && (outer, which) == (workgroup, subgroup)
            }
            Party::Tagged(ref tag) => tags.contains(tag),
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
