//! A run that looks for data races. It has a host of its own, so that a plain run's inner loop does none of the work.

use super::context::RunContext;
use super::device::DeviceHost;
use super::intrinsic::Intrinsics;
use super::shuffle::Shuffler;
use crate::error::{Error, FindingKind};
use crate::machine::host::Host;
use crate::machine::state::ThreadState;
use crate::memory::{ByteRange, Cell, Memory};
use crate::program::Program;
use crate::program::step::{LoadStore, StepIndex, UniformKind};
use crate::races::{AccessKind, Detector, RaceReport};

impl Program<'_> {
    /// Runs the job, and finds the data races in that one execution.
    ///
    /// With no seed, the schedule is that of [`run`](Self::run). Each seed picks another, which matters to a shader whose
    /// accesses depend on what its atomics read.
    ///
    /// # Errors
    ///
    /// If the job has too many invocations, or a preamble fails. Whatever stops the run itself is in the report.
    pub fn find_races(&self, seed: Option<u64>) -> Result<RaceReport, Error> {
        self.find_races_with(seed, &mut Intrinsics::new())
    }

    /// The same, with meanings for intrinsics. Their own loads and stores are not checked. The job may be run
    /// more than once, and each run calls them.
    pub fn find_races_with(
        &self,
        seed: Option<u64>,
        intrinsics: &mut Intrinsics<'_>,
    ) -> Result<RaceReport, Error> {
        let mut report = self.run_watched(seed, intrinsics, false)?;
        // A load that races with the first store to shared memory may get an undefined value, and stop the run before that
        // store is seen. A second run, in which shared memory starts as zeros, gets further.
        let stop = report.outcome.as_ref().err().and_then(Error::finding).map(|finding| finding.kind);
        if report.races.is_empty()
            && matches!(stop, Some(FindingKind::UndefinedBranch | FindingKind::UndefinedAddress))
        {
            report.races = self.run_watched(seed, intrinsics, true)?.races;
            // Any other race there may come from the zeros, as when they all index one word.
            report.races.retain(|race| {
                let [first, second] = race.accesses.each_ref().map(|access| access.kind);
                race.memory == Memory::Shared && first != AccessKind::Write && second != AccessKind::Read
            });
            report.needed_zeroed_memory = !report.races.is_empty();
        }
        Ok(report)
    }

    fn run_watched(
        &self,
        seed: Option<u64>,
        intrinsics: &mut Intrinsics<'_>,
        zeroes_shared: bool,
    ) -> Result<RaceReport, Error> {
        if let Some(report) = self.run_watched_once(seed, intrinsics, zeroes_shared, true)? {
            return Ok(report);
        }
        let report = self.run_watched_once(seed, intrinsics, zeroes_shared, false)?;
        Ok(report.expect("a detector with no budget is sure of its races"))
    }

    /// `None` if the detector has spent its budget, and is not sure of a race.
    fn run_watched_once(
        &self,
        seed: Option<u64>,
        intrinsics: &mut Intrinsics<'_>,
        zeroes_shared: bool,
        has_budget: bool,
    ) -> Result<Option<RaceReport>, Error> {
        let (stored, before) = self.run_preamble(intrinsics)?;
        let mut run = RunContext::new(self, intrinsics)?;
        run.device.preamble = stored;
        run.device.detector = Some(Box::new(Detector::new(self, has_budget)?));
        run.device.shuffler = seed.map(Shuffler::new);
        run.zeroes_shared = zeroes_shared;
        let ended = self.run_groups(&mut run);
        let detector = run.device.detector.take();
        let outcome = ended.map(|()| run.finish().after(before));
        Ok(detector.and_then(|detector| detector.into_report(outcome)))
    }
}

/// The device, with its detector told of each access.
pub(super) struct WatchedHost<'a, 'p>(pub(super) &'a mut DeviceHost<'p>);

impl WatchedHost<'_, '_> {
    /// Whether a seeded schedule ends the invocation's turn before this access. Only the order of atomics can change
    /// what a shader that has not yet raced goes on to do.
    #[inline]
    fn yields(&mut self, mem_op: &LoadStore) -> bool {
        mem_op.atomic.is_some()
            && mem_op.leaves.len() == 1
            && self.0.shuffler.as_mut().is_some_and(Shuffler::yields)
    }
}

impl<'p> Host<'p> for WatchedHost<'_, 'p> {
    fn program(&self) -> &'p Program<'p> {
        self.0.program
    }

    #[inline]
    fn read(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange) -> Option<Cell> {
        if self.yields(mem_op) { None } else { self.0.read(at, mem_op, range) }
    }

    #[inline]
    fn write(&mut self, at: StepIndex, mem_op: &LoadStore, range: ByteRange, cell: Cell) -> Option<()> {
        // Nothing may come between the halves of an update.
        let is_store = mem_op.atomic.is_some_and(|atomic| atomic.op == tepui_ir::AtomicOp::Store);
        if is_store && self.yields(mem_op) { None } else { self.0.write(at, mem_op, range, cell) }
    }

    #[inline]
    fn accessed(
        &mut self,
        state: &ThreadState,
        mem_op: &LoadStore,
        (memory, start): (Memory, usize),
        wrote: bool,
    ) {
        if memory != Memory::Private
            && !state.is_helper
            && let Some(detector) = &mut self.0.detector
        {
            detector.load_or_store(state.next, mem_op, memory, start, wrote);
        }
    }

    fn allows_out_of_bounds(&mut self, at: StepIndex, cause: &str) -> bool {
        self.0.allows_out_of_bounds(at, cause)
    }

    fn index_out_of_range(&mut self, at: StepIndex, index: i64) {
        self.0.index_out_of_range(at, index);
    }

    fn check_uniform(&mut self, state: &ThreadState, value: u64, what: UniformKind) {
        self.0.check_uniform(state, value, what);
    }
}
