//! The memory of a plain run, in which every store is seen at once.

use super::uniformity::Agreements;
use crate::machine::{Bytes, Cell, Host, Memory, Place, State};
use crate::program::{Address, Program, Transfer, Uniform};
use crate::{Finding, FindingKind, InvocationId};

const WARNING_LIMIT: usize = 32;

#[derive(Debug)]
pub(crate) struct World<'a> {
    program: &'a Program<'a>,
    buffers: Vec<Bytes>,
    /// That of the workgroup whose turn it is.
    pub(super) shared: Bytes,
    /// Those of that workgroup, or of the whole draw.
    pub(super) agreements: Agreements,
    /// The invocation whose turn it is.
    pub(super) running: InvocationId,
    warnings: Vec<Finding>,
}

impl<'a> World<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let (shared, running) = (Bytes::default(), InvocationId::Graphics(0));
        let (buffers, agreements) = (program.initial.buffers.clone(), Agreements::default());
        Self { program, buffers, agreements, shared, running, warnings: Vec::new() }
    }

    pub(super) fn finish(self) -> (Vec<Bytes>, Vec<Finding>) {
        (self.buffers, self.warnings)
    }

    #[inline]
    pub(crate) fn load(&self, Place { memory, offset, size }: Place) -> Cell {
        let bytes = match memory {
            Memory::Buffer(index) if !self.buffers[index].has(offset, size) => {
                return Cell::undefined(u64::MAX);
            }
            Memory::Buffer(index) => &self.buffers[index],
            Memory::Shared => &self.shared,
            Memory::PushConstants => &self.program.initial.push_constants,
            Memory::Private => unreachable!("an invocation holds its private memory"),
        };
        bytes.read(offset, size)
    }

    #[inline]
    pub(crate) fn store(&mut self, at: Address, Place { memory, offset, size }: Place, cell: Cell) {
        match memory {
            Memory::Buffer(index) if !self.buffers[index].has(offset, size) => {}
            Memory::Buffer(index) => {
                self.buffers[index].write(offset, size, cell);
                if cell.undefined != 0 {
                    let name = &self.program.job.buffers[index].name;
                    self.warn(at, FindingKind::UndefinedStore, || {
                        format!("an undefined value is stored at byte {offset} of `{name}`")
                    });
                }
            }
            Memory::Shared => self.shared.write(offset, size, cell),
            Memory::PushConstants | Memory::Private => unreachable!("such stores do not come here"),
        }
    }

    #[cold]
    pub(crate) fn warn(&mut self, at: Address, kind: FindingKind, cause: impl FnOnce() -> String) {
        let inst = self.program.origins[at].0;
        if self.warnings.len() < WARNING_LIMIT && self.warnings.iter().all(|warning| warning.inst != inst) {
            self.warnings.push(self.program.finding(kind, cause(), at, self.running));
        }
    }
}

impl Host for World<'_> {
    #[inline]
    fn read(&mut self, _: Address, _: &Transfer, place: Place) -> Option<Cell> {
        Some(self.load(place))
    }

    #[inline]
    fn write(&mut self, at: Address, _: &Transfer, place: Place, cell: Cell) -> Option<()> {
        self.store(at, place, cell);
        Some(())
    }

    fn strays(&mut self, at: Address, index: i64) {
        self.warn(at, FindingKind::OutOfRangeDeref, || {
            format!("index {index} is out of range, which is undefined even if nothing is accessed there")
        });
    }

    fn agree(&mut self, state: &State, value: u64, what: Uniform) {
        if let Some((kind, cause)) = self.agreements.record(self.program, state, value, what) {
            self.warn(state.next, kind, || cause);
        }
    }

    fn tolerates(&mut self, at: Address, cause: &str) -> bool {
        self.warn(at, FindingKind::OutOfBounds, || cause.into());
        self.program.job.robust_buffer_access
    }
}
