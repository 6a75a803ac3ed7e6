//! Events, the executions that they make up, and the sets and relations that a model starts from.

use std::sync::Arc;

use tepui_exec::Datum;
use tepui_ir::{Inst, Name};

use crate::bits::Bits;
use crate::subject::Threads;

bitflags::bitflags! {
    /// The built-in sets that an event is in, under the names that models know them by.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Sets: u32 {
        const R = 1;
        const W = 1 << 1;
        const F = 1 << 2;
        const CBAR = 1 << 3;
        const AVDEVICE = 1 << 4;
        const VISDEVICE = 1 << 5;
        const IW = 1 << 6;
        const RMW = 1 << 7;
        const ATOM = 1 << 8;
        const ACQ = 1 << 9;
        const REL = 1 << 10;
        const NONPRIV = 1 << 11;
        const AV = 1 << 12;
        const VIS = 1 << 13;
        const SG = 1 << 14;
        const WG = 1 << 15;
        const QF = 1 << 16;
        const DV = 1 << 17;
        const SC0 = 1 << 18;
        const SC1 = 1 << 19;
        const SC2 = 1 << 20;
        const SC3 = 1 << 21;
        const SEMSC0 = 1 << 22;
        const SEMSC1 = 1 << 23;
        const SEMSC2 = 1 << 24;
        const SEMSC3 = 1 << 25;
        const SEMAV = 1 << 26;
        const SEMVIS = 1 << 27;
    }
}

impl Sets {
    pub(crate) const STORAGE_CLASSES: Self = Self::SC0.union(Self::SC1).union(Self::SC2).union(Self::SC3);
    /// Those that say what kind of access an event is.
    pub(crate) const STRUCTURAL: Self = Self::R.union(Self::W).union(Self::IW).union(Self::RMW);
}

/// A block of memory that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Space {
    /// The job's buffer at this index.
    Buffer(usize),
    /// The same, reached by its device address. It is another reference, and no cell lies in it.
    Address(usize),
    /// The shared memory of this workgroup.
    Shared(u32),
}

/// A location: up to 8 bytes that every access touches either all of or none of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub(crate) space: Space,
    pub(crate) offset: usize,
    pub(crate) size: usize,
}

impl Cell {
    /// Its part of a datum that starts at an offset.
    pub(crate) fn part_of(self, datum: Datum, start: usize) -> Datum {
        let part = |bits: u64| bits >> (8 * (self.offset - start)) & u64::MAX >> (64 - 8 * self.size);
        Datum::new(part(datum.bits()), part(datum.undefined()))
    }
}

/// One meeting at a control barrier: which of [`Threads::meetings`], and how many there were before.
pub(crate) type Instance = (usize, u32);

/// How an access depends on a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dependence {
    Address,
    Data,
    Control,
}

/// For each [`Dependence`], the reads that an access has it on, by their places among their thread's events.
pub(crate) type Dependencies = [Vec<usize>; 3];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    /// `None` for the write of an initial value.
    pub(crate) origin: Option<(usize, Inst)>,
    pub(crate) sets: Sets,
    pub(crate) tags: Option<Arc<[Name]>>,
    pub(crate) cell: Option<Cell>,
    /// The memory as the access names it, which differs from its cell's if it goes through an alias.
    pub(crate) reference: Option<Space>,
    pub(crate) value: Datum,
    /// What its cell starts with.
    pub(crate) initial: Datum,
    /// For a read, the write that it reads from, once that is there.
    pub(crate) source: Option<usize>,
    pub(crate) dependencies: Option<Arc<Dependencies>>,
    pub(crate) instance: Option<Instance>,
    /// Whether a quorum had left the barrier before it came. It is then ordered after them, but not before.
    pub(crate) is_late: bool,
}

impl Event {
    pub(crate) fn thread(&self) -> Option<usize> {
        self.origin.map(|(thread, _)| thread)
    }

    /// The event without what differs from one execution to the next.
    pub(crate) fn outline(&self) -> Self {
        Self { value: Datum::default(), source: None, dependencies: None, ..self.clone() }
    }

    pub(crate) fn is(&self, sets: Sets) -> bool {
        self.sets.contains(sets)
    }

    pub(crate) fn depends_on(&self, how: Dependence) -> &[usize] {
        self.dependencies.as_ref().map_or(&[], |reads| &reads[how as usize])
    }
}

/// A set or relation that a model need not define.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    Everything,
    /// The events that are in any of these.
    AnyOf(Sets),
    OwnTag(String),
    NoPairs,
    Identity,
    ProgramOrder,
    ReadsFrom,
    Coherence,
    ReadModifyWrite,
    Dependency(Dependence),
    SameLocation,
    SameReference,
    SameThread,
    OtherThread,
    SameSubgroup,
    SameWorkgroup,
    SameQueueFamily,
    SameDevice,
    SameBarrier,
    SystemSynchronizes,
}

impl Base {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "_" => Self::Everything,
            "{}" => Self::AnyOf(Sets::empty()),
            "M" => Self::AnyOf(Sets::R | Sets::W),
            "0" => Self::NoPairs,
            "id" => Self::Identity,
            "po" => Self::ProgramOrder,
            "rf" => Self::ReadsFrom,
            "co" => Self::Coherence,
            "rmw" => Self::ReadModifyWrite,
            "addr" => Self::Dependency(Dependence::Address),
            "data" => Self::Dependency(Dependence::Data),
            "ctrl" => Self::Dependency(Dependence::Control),
            "loc" => Self::SameLocation,
            "vloc" => Self::SameReference,
            "int" => Self::SameThread,
            "ext" => Self::OtherThread,
            "ssg" => Self::SameSubgroup,
            "swg" => Self::SameWorkgroup,
            "sqf" => Self::SameQueueFamily,
            "sdv" => Self::SameDevice,
            "syncbar" => Self::SameBarrier,
            "ssw" => Self::SystemSynchronizes,
            _ => Self::AnyOf(Sets::from_name(name)?),
        })
    }

    pub(crate) fn is_set(&self) -> bool {
        matches!(self, Self::Everything | Self::AnyOf(_) | Self::OwnTag(_))
    }

    /// Whether it is final for any events that are known. A read that was guessed gets its source later, and
    /// of a write to come only the outline is known.
    pub(crate) fn is_settled(&self) -> bool {
        !matches!(self, Self::ReadsFrom | Self::Coherence | Self::ReadModifyWrite | Self::Dependency(_))
    }
}

/// An execution, finished or not.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub(crate) threads: Arc<Threads>,
    /// Each thread's are in program order.
    pub(crate) events: Vec<Event>,
    /// Every write. Those of one cell are in coherence order.
    pub(crate) writes: Vec<usize>,
}

impl Graph {
    pub(crate) fn len(&self) -> usize {
        self.events.len()
    }

    /// The writes to a cell, in coherence order.
    pub(crate) fn writes_to(&self, cell: Cell) -> impl DoubleEndedIterator<Item = usize> {
        self.writes.iter().copied().filter(move |&write| self.events[write].cell == Some(cell))
    }

    /// A thread's events, in program order.
    pub(crate) fn events_of(&self, thread: usize) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.thread() == Some(thread))
    }

    /// The event before this one in its thread.
    pub(crate) fn previous(&self, event: usize) -> Option<usize> {
        let thread = self.events[event].thread()?;
        self.events[..event].iter().rposition(|earlier| earlier.thread() == Some(thread))
    }

    /// Whether some read's value is its own cause, by way of dependencies.
    pub(crate) fn is_from_thin_air(&self) -> bool {
        if self.events.iter().enumerate().all(|(read, event)| event.source < Some(read + 1)) {
            return false;
        }
        let kinds = [Dependence::Address, Dependence::Data, Dependence::Control].map(Base::Dependency);
        let causes =
            kinds.iter().fold(self.base(&Base::ReadsFrom), |so_far, kind| so_far.union(&self.base(kind)));
        causes.closure().pairs().any(|(a, b)| a == b)
    }

    pub(crate) fn base(&self, base: &Base) -> Bits {
        let (size, events) = (self.len(), &self.events);
        let all = || 0..size;
        let placement = |event: usize| Some(&self.threads.placements[events[event].thread()?]);
        // An initial write is a thread of its own.
        let same_thread = || Bits::equivalence(size, |event| Some(events[event].thread().ok_or(event)));
        match base {
            Base::Everything => Bits::set(size, |_| true),
            Base::AnyOf(sets) => Bits::set(size, |event| events[event].sets.intersects(*sets)),
            Base::OwnTag(tag) => Bits::set(size, |event| {
                events[event].tags.as_ref().is_some_and(|tags| tags.iter().any(|carried| **carried == **tag))
            }),
            Base::NoPairs => Bits::no_pairs(size),
            Base::Identity => Bits::relation(size, all().map(|event| (event, event))),
            Base::ProgramOrder => same_thread().ascending(),
            Base::ReadsFrom => {
                Bits::relation(size, all().filter_map(|read| Some((events[read].source?, read))))
            }
            Base::Coherence => {
                let earlier = |(i, &b): (usize, &usize)| self.writes[..i].iter().map(move |&a| (a, b));
                let pairs = self.writes.iter().enumerate().flat_map(earlier);
                Bits::relation(size, pairs.filter(|&(a, b)| events[a].cell == events[b].cell))
            }
            Base::ReadModifyWrite => {
                let writes = self.writes.iter().copied().filter(|&write| events[write].is(Sets::RMW));
                Bits::relation(size, writes.filter_map(|write| Some((self.previous(write)?, write))))
            }
            Base::Dependency(how) => {
                let mut histories = vec![Vec::new(); self.threads.placements.len()];
                let mut pairs = Vec::new();
                for (event, thread) in all().filter_map(|event| Some((event, events[event].thread()?))) {
                    pairs.extend(
                        events[event].depends_on(*how).iter().map(|&read| (histories[thread][read], event)),
                    );
                    histories[thread].push(event);
                }
                Bits::relation(size, pairs)
            }
            Base::SameLocation => Bits::equivalence(size, |event| events[event].cell),
            Base::SameReference => {
                Bits::equivalence(size, |event| events[event].cell.zip(events[event].reference))
            }
            Base::SameThread => same_thread(),
            Base::OtherThread => {
                let everything = self.base(&Base::Everything);
                everything.product(&everything).difference(&same_thread())
            }
            Base::SameSubgroup => Bits::equivalence(size, |event| placement(event).map(|at| at.groups)),
            Base::SameWorkgroup => {
                Bits::equivalence(size, |event| placement(event).map(|at| &at.groups[..2]))
            }
            Base::SameQueueFamily => Bits::equivalence(size, |event| placement(event).map(|at| at.groups[0])),
            Base::SameDevice => Bits::equivalence(size, |event| placement(event).map(drop)),
            Base::SameBarrier => {
                let meetings = Bits::equivalence(size, |event| events[event].instance);
                Bits::relation(size, meetings.pairs().filter(|&(a, _)| !events[a].is_late))
            }
            Base::SystemSynchronizes => {
                let of = |thread| Bits::set(size, |event| events[event].thread() == Some(thread));
                let products = self.threads.system_order.iter().map(|&(a, b)| of(a).product(&of(b)));
                products.fold(Bits::no_pairs(size), |so_far, product| so_far.union(&product))
            }
        }
    }
}
