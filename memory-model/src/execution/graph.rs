//! Execution graphs, and the base sets and relations from which a model derives its own.

use std::sync::Arc;

use super::bit_matrix::BitMatrix;
use super::event::{Cell, Dependence, Event, Sets};
use super::threads::ThreadLayout;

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
    /// One of the partial orders that a model chooses. The graph does not know it.
    OpenOrder(usize),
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

    /// Whether what it says about the existing events stays true as the execution grows. That is not so for
    /// these relations: a guessed read gets its source later, and a future write has no dependencies yet.
    pub(crate) fn is_stable(&self) -> bool {
        !matches!(self, Self::ReadsFrom | Self::Coherence | Self::ReadModifyWrite | Self::Dependency(_))
    }
}

/// An execution, finished or not.
#[derive(Clone, Debug)]
pub(crate) struct ExecutionGraph {
    pub(crate) threads: Arc<ThreadLayout>,
    /// All events. Those of one thread are in program order.
    pub(crate) events: Vec<Event>,
    /// The index of every write. Those of one cell are in coherence order.
    pub(crate) writes: Vec<usize>,
}

impl ExecutionGraph {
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
        // What goes into a subgroup operation in one lane may come out in any.
        let tangles = BitMatrix::equivalence(self.len(), |event| self.events[event].tangle);
        let causes = causes.union(&causes.then(&tangles));
        causes.closure().pairs().any(|(a, b)| a == b)
    }

    pub(crate) fn base(&self, base: &Base) -> BitMatrix {
        let (size, events) = (self.len(), &self.events);
        let all = || 0..size;
        let placement = |event: usize| Some(&self.threads.placements[events[event].thread()?]);
        // An initial write is a thread of its own.
        let same_thread = || BitMatrix::equivalence(size, |event| Some(events[event].thread().ok_or(event)));
        match base {
            Base::Everything => BitMatrix::set(size, |_| true),
            Base::AnyOf(sets) => BitMatrix::set(size, |event| events[event].sets.intersects(*sets)),
            Base::OwnTag(tag) => BitMatrix::set(size, |event| {
                let initialized = events[event].reference.filter(|_| events[event].is(Sets::IW));
                let of_location =
                    initialized.and_then(|it| self.threads.traits_of(it)).map(|it| &it.tags[..]);
                let tags = of_location.or(events[event].tags.as_deref());
                tags.is_some_and(|tags| tags.iter().any(|carried| **carried == **tag))
            }),
            Base::OpenOrder(_) => unreachable!("the model's evaluation chooses it"),
            Base::NoPairs => BitMatrix::no_pairs(size),
            Base::Identity => BitMatrix::relation(size, all().map(|event| (event, event))),
            Base::ProgramOrder => same_thread().ascending(),
            Base::ReadsFrom => {
                BitMatrix::relation(size, all().filter_map(|read| Some((events[read].source?, read))))
            }
            Base::Coherence => {
                let earlier = |(i, &b): (usize, &usize)| self.writes[..i].iter().map(move |&a| (a, b));
                let pairs = self.writes.iter().enumerate().flat_map(earlier);
                BitMatrix::relation(size, pairs.filter(|&(a, b)| events[a].cell == events[b].cell))
            }
            Base::ReadModifyWrite => {
                let writes = self.writes.iter().copied().filter(|&write| events[write].is(Sets::RMW));
                BitMatrix::relation(size, writes.filter_map(|write| Some((self.previous(write)?, write))))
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
                BitMatrix::relation(size, pairs)
            }
            Base::SameLocation => BitMatrix::equivalence(size, |event| events[event].cell),
            Base::SameReference => {
                let address = |event: usize| Some(self.threads.virtual_address(events[event].reference?));
                BitMatrix::equivalence(size, |event| events[event].cell.zip(address(event)))
            }
            Base::SameThread => same_thread(),
            Base::OtherThread => {
                let everything = self.base(&Base::Everything);
                everything.product(&everything).difference(&same_thread())
            }
            Base::SameSubgroup => BitMatrix::equivalence(size, |event| placement(event).map(|at| at.groups)),
            Base::SameWorkgroup => {
                BitMatrix::equivalence(size, |event| placement(event).map(|at| &at.groups[..2]))
            }
            Base::SameQueueFamily => {
                BitMatrix::equivalence(size, |event| placement(event).map(|at| at.groups[0]))
            }
            Base::SameDevice => BitMatrix::equivalence(size, |event| placement(event).map(drop)),
            Base::SameBarrier => {
                let barrier_groups = BitMatrix::equivalence(size, |event| events[event].instance);
                let orders = |&(a, b): &(usize, usize)| !events[a].is_late && !events[b].is(Sets::ARRIVE);
                BitMatrix::relation(size, barrier_groups.pairs().filter(orders))
            }
            Base::SystemSynchronizes => {
                let of = |thread| BitMatrix::set(size, |event| events[event].thread() == Some(thread));
                let products = self.threads.system_order.iter().map(|&(a, b)| of(a).product(&of(b)));
                products.fold(BitMatrix::no_pairs(size), |so_far, product| so_far.union(&product))
            }
        }
    }
}
