//! Which tests a search covers.

use std::fmt;

use super::conclusion::Error;
use crate::cat::Model;
use crate::sat::Literal;

bitflags::bitflags! {
    /// What a test may use besides atomic loads and stores of device scope, which may acquire and release.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u16 {
        /// Accesses that are not atomic.
        const PLAIN = 1;
        /// Availability and visibility operations, on accesses and in semantics.
        const VISIBILITY = 1 << 1;
        /// Narrower scopes, and threads that share a subgroup or are on different queue families.
        const SCOPES = 1 << 2;
        /// Memory barriers.
        const FENCES = 1 << 3;
        /// Read-modify-writes.
        const RMW = 1 << 4;
        /// Control barriers.
        const BARRIERS = 1 << 5;
        /// Data and control dependencies.
        const DEPENDENCIES = 1 << 6;
        /// A second reference to a location.
        const ALIASES = 1 << 7;
        /// System-synchronizes-with, and availability and visibility operations on the device domain.
        const SYSTEM = 1 << 8;
    }
}

impl Features {
    /// Each feature in it, with its name in lower case.
    pub fn names(self) -> impl Iterator<Item = (String, Self)> {
        self.iter_names().map(|(name, feature)| (name.to_lowercase(), feature))
    }
}

/// The tests that a search covers. `Display` says it in words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bound {
    /// The most reads, writes and barriers, from 1 to 12. A read-modify-write is a read and a write.
    pub events: usize,
    /// The most of them in one thread.
    pub thread_events: usize,
    /// The most threads, from 1 to 6.
    pub threads: usize,
    /// The most locations, from 1 to 6.
    pub locations: usize,
    /// The most storage classes, from 1 to 4.
    pub storage_classes: usize,
    /// What a test may use.
    pub features: Features,
}

const MAX_EVENTS: usize = 12;
const MAX_THREADS: usize = 6;
pub(super) const MAX_LOCATIONS: usize = 6;

impl Bound {
    /// The default for two models: 6 events in 4 threads on 3 locations of 2 classes.
    ///
    /// It has every feature but aliases and those of the system, whose odd little tests would hide the usual ones.
    pub fn for_models() -> Self {
        let features = Features::all() - Features::ALIASES - Features::SYSTEM;
        Self { events: 6, thread_events: MAX_EVENTS, threads: 4, locations: 3, storage_classes: 2, features }
    }

    /// The default for passes: 5 events in 2 threads of up to 3 each, on 2 locations.
    ///
    /// A search of passes can have more events and locations than this, but no more threads, classes or features.
    pub fn for_passes() -> Self {
        let features = Features::all() - Features::ALIASES - Features::SYSTEM;
        Self { events: 5, thread_events: 3, threads: 2, locations: 2, storage_classes: 1, features }
    }

    pub(super) fn check_for_models(&self) -> Result<(), Error> {
        self.check(MAX_THREADS, 4)
    }

    pub(super) fn check_for_passes(&self) -> Result<(), Error> {
        let widest = Self::for_passes();
        match (self.features - widest.features).names().next() {
            Some((name, _)) => Err(Error::Bound(format!("a search of passes lacks the feature `{name}`"))),
            None => self.check(widest.threads, widest.storage_classes),
        }
    }

    fn check(&self, most_threads: usize, most_classes: usize) -> Result<(), Error> {
        let limits = [
            (self.events, MAX_EVENTS, "events"),
            (self.thread_events, MAX_EVENTS, "events in a thread"),
            (self.threads, most_threads, "threads"),
            (self.locations, MAX_LOCATIONS, "locations"),
            (self.storage_classes, most_classes, "storage classes"),
        ];
        match limits.into_iter().find(|&(count, most, _)| !(1..=most).contains(&count)) {
            Some((count, most, what)) => {
                Err(Error::Bound(format!("the number of {what} must be from 1 to {most}, not {count}")))
            }
            None => Ok(()),
        }
    }

    /// The same without the features for which one of these models would refuse a test.
    pub(super) fn fitted_to(&self, models: &[&Model]) -> Self {
        let mut bound = self.clone();
        for model in models.iter().filter(|model| model.is_of_c()) {
            for (feature, is_known) in
                [(Features::BARRIERS, model.knows_control_barriers()), (Features::RMW, model.knows_updates())]
            {
                bound.features.set(feature, is_known && bound.features.contains(feature));
            }
        }
        bound
    }

    /// Whether a test may use a feature, as a constant of a circuit.
    pub(super) fn allows(&self, feature: Features) -> Literal {
        self.features.contains(feature).into()
    }
}

pub(super) fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "up to {}", counted(self.events, "event", "events"))?;
        if self.thread_events < self.events {
            write!(f, " ({} in a thread)", self.thread_events)?;
        }
        write!(f, ", {}", counted(self.threads, "thread", "threads"))?;
        write!(f, ", {}", counted(self.locations, "location", "locations"))?;
        write!(f, " and {}", counted(self.storage_classes, "storage class", "storage classes"))?;
        let missing: Vec<_> = self.features.complement().names().map(|(name, _)| name).collect();
        if missing.is_empty() { Ok(()) } else { write!(f, ", without {}", missing.join(", ")) }
    }
}
