//! The data that describes an execution: its events, the relations between them, and its threads.

mod bit_matrix;
mod dialect;
mod event;
mod graph;
mod threads;
mod word_pool;

pub(crate) use bit_matrix::BitMatrix;
pub(crate) use dialect::{Dialect, LocationTraits, UPDATE_TAG};
pub(crate) use event::{
    BarrierInstance, Cell, Dependence, Dependencies, Event, MemoryObject, Sets, Word, Words, cell_of,
};
pub(crate) use graph::{Base, ExecutionGraph};
pub(crate) use threads::{MAX_THREADS, Participants, ThreadLayout, ThreadPlacement};
pub(crate) use word_pool::trim_word_pool;
