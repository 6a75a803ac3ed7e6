//! Finds data races in one run, with vector clocks.
//!
//! ```text
//! invocation 0                       invocation 1                       what 1 knows of 0
//! data = 1            epoch 1
//! release flag = 1    epoch 1 ends
//!                                    acquire flag == 1                  epoch 1
//!                                    read data: written in epoch 1      so no race
//! ```
//!
//! Each invocation counts epochs, which end where it releases or passes a barrier. It also has a vector clock for each
//! storage class, which holds the last epoch of each other invocation that happens before it. A release leaves its clocks
//! at the atomic's location or the control barrier, and an acquire joins them into its own. Shadow memory keeps a few
//! records of who last touched each word, and in which epoch. An access races with a record that conflicts with it and
//! is not location-ordered before it, as the Vulkan specification's appendix "Memory Model" defines that.
//!
//! Wherever the detector is inexact, it takes more to be ordered than the model does, or forgets a record. So it may miss
//! a race, but does not invent one.
//!
//! | File | Job |
//! |---|---|
//! | `topology`, `clock` | Numbers invocations, and maps those numbers to epochs |
//! | `sites` | Says what each access and barrier means under the module's memory model |
//! | `view`, `channel`, `knowledge` | Carry clocks from releases to acquires |
//! | `shadow`, `workgroup` | Hold the records, and the state of a workgroup that is running |
//! | `budget` | Says when to try doing without the order that atomics give |
//! | `order` | Decides whether two accesses are ordered |
//! | `explain`, `report` | Put a race into words |
//! | `detector` | Takes the events of a run |

mod budget;
mod channel;
mod clock;
mod detector;
mod explain;
mod knowledge;
mod order;
mod report;
mod shadow;
mod sites;
mod topology;
mod view;
mod workgroup;

pub(crate) use detector::Detector;
pub use report::{AccessKind, MissingLink, Race, RaceReport, RacingAccess};
