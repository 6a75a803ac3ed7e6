//! An invocation that its caller steps from one memory event to the next.

mod datum;
mod dependencies;
mod images;
mod subgroups;

use tepui_ir::{Access, Atomic, Barrier, Inst, Op};

pub use datum::Datum;
pub use dependencies::Dependencies;

use crate::dispatch::image;
use crate::error::{Error, Fault, InvocationId};
use crate::machine::host::Host;
use crate::machine::state::ThreadState;
use crate::machine::{Counters, Pause};
use crate::memory::{ByteRange, Cell, Memory};
use crate::program::Program;
use crate::program::barriers::with_implied_semantics;
use crate::program::step::{LoadStore, Register, Step, StepIndex};
use dependencies::DependencyTracker;

/// An access to one scalar in a buffer or in shared memory, or to up to 8 bytes of a texel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// The instruction. One on a vector or an aggregate makes an access for each scalar.
    pub inst: Inst,
    /// The memory.
    pub memory: Memory,
    /// The first byte there.
    pub offset: usize,
    /// How many bytes: 1, 2, 4 or 8.
    pub size: u8,
    /// What the instruction states of the access.
    pub access: Access,
    /// The atomic operation that it is part of.
    ///
    /// One that updates memory is a read and then, as the next event, a write. A compare-exchange that fails
    /// has no write.
    pub atomic: Option<Atomic>,
    /// The earlier reads that it depends on, if those are [tracked](Invocation::with_dependencies).
    pub dependencies: Dependencies,
}

/// What an invocation does next that others could see or must join in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// It reads, and waits for [`Invocation::supply`].
    Read(MemoryAccess),
    /// It writes this.
    Write(MemoryAccess, Datum),
    /// It is at this barrier, which it passes when it is resumed.
    ///
    /// Under the GLSL450 memory model, a control barrier may be followed by a second event for the same instruction: the
    /// acquire that makes `memoryBarrierBuffer(); barrier();` order buffers. And a workgroup's barrier with no semantics
    /// is given those of `barrier()`.
    Barrier(Inst, Barrier),
    /// It is at this subgroup operation, and waits for [`Invocation::converge`]. The reads that its operands were
    /// computed from are given as `data`.
    Subgroup(Inst, Dependencies),
    /// It goes round this loop again. This is where to cut a spin loop short.
    Repeat(Inst),
    /// It has ended.
    End,
}

/// One invocation as a state machine. Clone it to try several answers to a read.
///
/// It keeps its private memory and reads the push constants. All other memory, and who runs when, is up to
/// the caller. It cannot sample images or run intrinsics.
///
/// ```
/// use tepui_exec::{Event, Job, Program};
///
/// let module = tepui_ir::Module::parse(
///     r#"tepui 1
///     var @count: shared u32
///     entry compute "main" @main [workgroup_size(1, 1, 1)]
///     fn @main() {
///       %count = deref.var @count
///       %old = load %count
///       %new = iadd %old, 1
///       store %count, %new
///     }"#,
/// )?;
/// let job = Job::default();
/// let program = Program::new(&module, &job)?;
/// let mut invocation = program.invocation([0; 3], 0);
/// assert!(matches!(invocation.resume()?, Event::Read(_)));
/// invocation.supply(41.into());
/// assert!(matches!(invocation.resume()?, Event::Write(_, datum) if datum.defined() == Some(42)));
/// assert_eq!(invocation.resume()?, Event::End);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Invocation<'p> {
    state: ThreadState,
    host: EventHost<'p>,
    counters: Counters,
    /// Whether the barrier or the subgroup operation that it is at is over.
    is_served: bool,
    /// The pieces so far of the texel that it reads or writes.
    texel: Vec<Cell>,
    /// The event that follows that of the barrier that it is at.
    implied: Option<(Inst, Barrier)>,
}

impl Program<'_> {
    /// The invocation at `index` in a workgroup, at its start. For other stages `index` alone counts.
    pub fn invocation(&self, workgroup: [u32; 3], index: u32) -> Invocation<'_> {
        let id = self.invocation_id(workgroup, index);
        let host =
            EventHost { program: self, event: None, reply: None, repeated: None, reads: 0, tracker: None };
        Invocation {
            state: ThreadState::new(self, id),
            host,
            counters: Counters::default(),
            is_served: false,
            texel: Vec::new(),
            implied: None,
        }
    }

    /// What an access would read before any store.
    pub fn initial_value(&self, &MemoryAccess { memory, offset, size, .. }: &MemoryAccess) -> Datum {
        Datum::of(self.initial.get(memory).read(offset, size))
    }
}

impl Invocation<'_> {
    /// Makes it track which reads each access depends on. Reads are numbered from 0, in the order of events.
    /// A subgroup operation takes a number too, since its result comes from outside the invocation.
    #[must_use]
    pub fn with_dependencies(mut self) -> Self {
        self.host.tracker = Some(DependencyTracker::default());
        self
    }

    /// Which invocation it is.
    pub fn id(&self) -> InvocationId {
        self.state.id
    }

    /// How many steps it has counted toward the job's limit.
    #[doc(hidden)]
    pub fn steps(&self) -> u64 {
        self.counters.steps
    }

    /// Whether it is where an earlier clone of it was, with the same values: a loop that has made no progress.
    pub fn repeats(&self, earlier: &Self) -> bool {
        self.state.repeats(&earlier.state, self.host.program)
            && (&self.texel, self.implied) == (&earlier.texel, earlier.implied)
    }

    /// Whether it waits at the same load or atomic as an earlier clone of it did, and would go on from there in the
    /// same way. Unlike [`repeats`](Self::repeats), this ignores what the failed attempt has left in dead values.
    pub fn retries(&self, earlier: &Self) -> bool {
        self.state.retries(&earlier.state, self.host.program)
    }

    /// Runs to the next event. A read that has not been answered comes again, and so does the end.
    pub fn resume(&mut self) -> Result<Event, Error> {
        let program = self.host.program;
        if let Some((inst, barrier)) = self.implied.take() {
            return Ok(Event::Barrier(inst, barrier));
        }
        self.state.next += usize::from(std::mem::take(&mut self.is_served));
        loop {
            let pause = self.state.advance(&mut self.host, &mut self.counters)?;
            let inst = program.origins[self.state.next].0;
            let fault = match (pause, self.host.event.take(), self.host.repeated.take()) {
                _ if self.counters.steps > program.job.step_limit => {
                    Fault::step_limit(program.job.step_limit)
                }
                (_, Some(event), _) => return Ok(event),
                (_, _, Some(construct)) => return Ok(Event::Repeat(construct)),
                (Pause::Done, ..) => return Ok(Event::End),
                (Pause::Preempted | Pause::Suspended, ..) => continue,
                (Pause::Waiting, ..) => match self.serve(inst) {
                    Ok(Some(event)) => return Ok(event),
                    Ok(None) => {
                        self.state.next += 1;
                        continue;
                    }
                    Err(fault) => fault,
                },
            };
            return Err(self.state.report(program, fault));
        }
    }

    /// Gives the event of the request that it is at, or else carries the request out.
    fn serve(&mut self, inst: Inst) -> Result<Option<Event>, Fault> {
        let program = self.host.program;
        let request = self.state.request(program);
        match request.op {
            Op::Barrier(barrier) => {
                let barrier = with_implied_semantics(program.module, barrier);
                self.is_served = true;
                self.implied = program.implied_acquire(barrier).map(|implied| (inst, implied));
                Ok(Some(Event::Barrier(inst, barrier)))
            }
            Op::Subgroup(_) if !request.spans_workgroup => {
                let dependencies =
                    self.host.tracker.as_ref().map(|it| it.of_operands(&[], &request.operands));
                Ok(Some(Event::Subgroup(inst, dependencies.unwrap_or_default())))
            }
            Op::Image(op) => self.image_event(op),
            Op::TexelPointer => image::texel_pointer(program, &mut self.state).map(|()| None),
            _ => Err(Fault::unsupported(
                "an intrinsic, a derivative or a workgroup operation when exploring executions",
            )),
        }
    }

    /// Answers the read that it waits for.
    pub fn supply(&mut self, datum: Datum) {
        self.host.reply = Some(Cell { bits: datum.bits(), undefined: datum.undefined() });
    }
}

/// A host that suspends the invocation at each access, and lets that through when it is tried again.
#[derive(Clone, Debug)]
struct EventHost<'p> {
    program: &'p Program<'p>,
    event: Option<Event>,
    reply: Option<Cell>,
    repeated: Option<Inst>,
    reads: usize,
    tracker: Option<DependencyTracker>,
}

impl EventHost<'_> {
    fn access(&self, at: StepIndex, mem_op: &LoadStore, range: ByteRange, writes: bool) -> MemoryAccess {
        let (ByteRange { memory, offset, size }, &LoadStore { access, atomic, .. }) = (range, mem_op);
        let dependencies = self.tracker.as_ref().map(|tracker| tracker.of_access(mem_op, writes));
        let (inst, dependencies) = (self.program.origins[at].0, dependencies.unwrap_or_default());
        MemoryAccess { inst, memory, offset, size, access, atomic, dependencies }
    }
}

impl<'p> Host<'p> for EventHost<'p> {
    const SEES_ITERATIONS: bool = true;

    fn program(&self) -> &'p Program<'p> {
        self.program
    }

    fn read(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange) -> Option<Cell> {
        if range.memory == Memory::PushConstants {
            return Some(self.program.initial.push_constants.read(range.offset, range.size));
        }
        let reply = self.reply.take();
        match reply {
            Some(_) => self.reads += 1,
            None => self.event = Some(Event::Read(self.access(at, mem_op, range, false))),
        }
        reply
    }

    fn write(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange, cell: Cell) -> Option<()> {
        if self.reply.take().is_some() {
            return Some(());
        }
        self.event = Some(Event::Write(self.access(at, mem_op, range, true), Datum::of(cell)));
        self.reply = Some(Cell::ZERO);
        None
    }

    fn before(&mut self, at: StepIndex, step: &Step) {
        if let Step::Repeat { .. } = step {
            self.repeated = self.program.module.exit_target(self.program.origins[at].0);
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.step(step));
    }

    fn loading(&mut self, mem_op: &LoadStore, range: ByteRange, register: Register) {
        self.tracker.iter_mut().for_each(|tracker| tracker.load(mem_op, range, register, self.reads));
    }

    fn storing(&mut self, range: ByteRange, registers: &[Register]) {
        self.tracker.iter_mut().for_each(|tracker| tracker.store(range, registers));
    }
}
