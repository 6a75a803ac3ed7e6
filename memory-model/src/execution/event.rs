//! Events: the reads, writes and barriers that threads perform, and the memory that they touch.

use std::collections::BTreeMap;
use std::sync::Arc;

use tepui_exec::Datum;
use tepui_ir::{Inst, Name};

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
        const SEQ_CST = 1 << 28;
        const ARRIVE = 1 << 29;
    }
}

impl Sets {
    pub(crate) const STORAGE_CLASSES: Self = Self::SC0.union(Self::SC1).union(Self::SC2).union(Self::SC3);
    /// The sets that mean nothing for a test in another dialect.
    pub(crate) const ONLY_VULKANS: Self = Self::STORAGE_CLASSES
        .union(Self::SEMSC0.union(Self::SEMSC1).union(Self::SEMSC2).union(Self::SEMSC3))
        .union(Self::NONPRIV.union(Self::AV).union(Self::VIS).union(Self::SEMAV).union(Self::SEMVIS))
        .union(Self::AVDEVICE.union(Self::VISDEVICE));
    /// The sets that say what kind of access an event is. Tags cannot add an event to these.
    pub(crate) const STRUCTURAL: Self = Self::R.union(Self::W).union(Self::IW).union(Self::RMW);
}

/// A block of memory that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum MemoryObject {
    /// The job's buffer at this index.
    Buffer(usize),
    /// The job's buffer at this index, reached by its device address. Only [`Event::reference`] uses this.
    Address(usize),
    /// The shared memory of this workgroup.
    Shared(u32),
}

/// A memory location, as a model sees it: up to 8 bytes, of which every access touches either all or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub(crate) object: MemoryObject,
    pub(crate) offset: usize,
    pub(crate) size: usize,
}

impl Cell {
    /// Extracts this cell's bytes from a value that lies in memory at the offset `start`.
    pub(crate) fn part_of(self, datum: Datum, start: usize) -> Datum {
        let part = |bits: u64| bits >> (8 * (self.offset - start)) & u64::MAX >> (64 - 8 * self.size);
        Datum::new(part(datum.bits()), part(datum.undefined()))
    }
}

/// Four bytes of the job: a buffer's index, and the word's index there.
pub(crate) type Word = (usize, usize);
/// The values of some words. `None` is an undefined value.
pub(crate) type Words = BTreeMap<Word, Option<u32>>;

/// One dynamic instance of a control barrier: the index of the barrier group that takes part, and how many
/// barriers that group has passed before.
pub(crate) type BarrierInstance = (usize, u32);

/// How an access depends on a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dependence {
    Address,
    Data,
    Control,
}

/// For each [`Dependence`], the reads that an access depends on, as indices among its thread's events.
pub(crate) type Dependencies = [Vec<usize>; 3];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    /// The thread and the instruction that made it. `None` for the write of an initial value.
    pub(crate) origin: Option<(usize, Inst)>,
    pub(crate) sets: Sets,
    pub(crate) tags: Option<Arc<[Name]>>,
    pub(crate) cell: Option<Cell>,
    /// The memory as the access names it, which differs from its cell's if it goes through an alias.
    pub(crate) reference: Option<MemoryObject>,
    pub(crate) value: Datum,
    /// The initial value of its cell.
    pub(crate) initial: Datum,
    /// For a read, the write that it reads from, once that has been chosen.
    pub(crate) source: Option<usize>,
    pub(crate) dependencies: Option<Arc<Dependencies>>,
    pub(crate) instance: Option<BarrierInstance>,
    /// Whether the thread arrived at this barrier after a quorum of others had left it. The barrier then orders
    /// this thread after those, but not those after this thread.
    pub(crate) is_late: bool,
    /// For a subgroup operation or a subgroup's barrier, a number that all the lanes that ran it together share.
    pub(crate) tangle: Option<usize>,
}

impl Event {
    pub(crate) fn thread(&self) -> Option<usize> {
        self.origin.map(|(thread, _)| thread)
    }

    /// The event without what differs from one execution to the next.
    pub(crate) fn static_part(&self) -> Self {
        let instance = self.instance.filter(|_| self.tangle.is_none());
        Self {
            value: Datum::default(),
            source: None,
            dependencies: None,
            instance,
            tangle: None,
            ..self.clone()
        }
    }

    /// The same event, as another thread would make it.
    pub(crate) fn in_thread(&self, thread: usize) -> Self {
        Self { origin: self.origin.map(|(_, inst)| (thread, inst)), ..self.clone() }
    }

    /// Whether it is an atomic, or else touches no memory, as a barrier does.
    pub(crate) fn may_synchronize(&self) -> bool {
        self.is(Sets::ATOM) || self.cell.is_none()
    }

    pub(crate) fn is(&self, sets: Sets) -> bool {
        self.sets.contains(sets)
    }

    pub(crate) fn depends_on(&self, how: Dependence) -> &[usize] {
        self.dependencies.as_ref().map_or(&[], |reads| &reads[how as usize])
    }
}

/// The cell that a read or a write touches.
pub(crate) fn cell_of(access: &Event) -> Cell {
    access.cell.expect("an access has a cell")
}
