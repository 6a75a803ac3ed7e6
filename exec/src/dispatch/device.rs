//! The host of an ordinary run: memory in which every store is visible at once, and the run's warnings.

use std::ops::Range;

use super::shuffle::Shuffler;
use super::uniformity::UniformValues;
use crate::error::{Finding, FindingKind, InvocationId};
use crate::machine::host::Host;
use crate::machine::state::ThreadState;
use crate::memory::{ByteRange, Bytes, Cell, Memory};
use crate::program::Program;
use crate::program::step::{LoadStore, StepIndex, UniformKind};
use crate::races::Detector;

const WARNING_LIMIT: usize = 32;

#[derive(Debug)]
pub(crate) struct DeviceHost<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) buffers: Vec<Bytes>,
    /// The shared memory of the workgroup whose turn it is.
    pub(super) shared: Bytes,
    /// The uniformity checks of that workgroup, or of the whole draw.
    pub(super) uniform_values: UniformValues,
    /// The invocation whose turn it is.
    pub(super) running: InvocationId,
    /// What the preamble has stored.
    pub(super) preamble: Bytes,
    pub(super) warnings: Vec<Finding>,
    pub(super) printed: Vec<u8>,
    /// Only a run that looks for races has one.
    pub(super) detector: Option<Box<Detector<'a>>>,
    /// Only a run with a seed has one.
    pub(super) shuffler: Option<Shuffler>,
}

impl<'a> DeviceHost<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let (shared, running) = (Bytes::default(), InvocationId::Graphics(0));
        let (buffers, uniform_values) = (program.initial.buffers.clone(), UniformValues::default());
        Self {
            program,
            buffers,
            uniform_values,
            shared,
            running,
            preamble: Bytes::default(),
            warnings: Vec::new(),
            printed: Vec::new(),
            detector: None,
            shuffler: None,
        }
    }

    /// Tells any race detector of an access that a request makes.
    pub(super) fn watch(&mut self, state: &ThreadState, memory: Memory, bytes: Range<usize>, writes: bool) {
        if let Some(detector) = self.detector.as_mut().filter(|_| !state.is_helper) {
            detector.access(state.next, memory, bytes, writes);
        }
    }

    #[inline]
    pub(crate) fn load(&self, ByteRange { memory, offset, size }: ByteRange) -> Cell {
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
    pub(crate) fn store(&mut self, at: StepIndex, ByteRange { memory, offset, size }: ByteRange, cell: Cell) {
        match memory {
            Memory::Buffer(index) if !self.buffers[index].has(offset, size) => {}
            Memory::Buffer(index) => {
                self.buffers[index].write(offset, size, cell);
                // Those past the job's hold a kernel's variables.
                if cell.undefined != 0
                    && let Some(crate::Buffer { name, .. }) = self.program.job.buffers.get(index)
                {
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
    pub(crate) fn warn(&mut self, at: StepIndex, kind: FindingKind, cause: impl FnOnce() -> String) {
        let inst = self.program.origins[at].0;
        if self.warnings.len() < WARNING_LIMIT && self.warnings.iter().all(|warning| warning.inst != inst) {
            self.warnings.push(self.program.finding(kind, cause(), at, self.running));
        }
    }
}

impl<'p> Host<'p> for DeviceHost<'p> {
    fn program(&self) -> &'p Program<'p> {
        self.program
    }

    #[inline]
    fn read(&mut self, _: StepIndex, _: &LoadStore, range: ByteRange) -> Option<Cell> {
        Some(self.load(range))
    }

    #[inline]
    fn write(&mut self, at: StepIndex, _: &LoadStore, range: ByteRange, cell: Cell) -> Option<()> {
        self.store(at, range, cell);
        Some(())
    }

    fn index_out_of_range(&mut self, at: StepIndex, index: i64) {
        self.warn(at, FindingKind::OutOfRangeDeref, || {
            format!("index {index} is out of range, which is undefined even if nothing is accessed there")
        });
    }

    fn check_uniform(&mut self, state: &ThreadState, value: u64, what: UniformKind) {
        if let Some((kind, cause)) = self.uniform_values.record(self.program, state, value, what) {
            self.warn(state.next, kind, || cause);
        }
    }

    fn allows_out_of_bounds(&mut self, at: StepIndex, cause: &str) -> bool {
        self.warn(at, FindingKind::OutOfBounds, || cause.into());
        self.program.job.robust_buffer_access
    }
}
