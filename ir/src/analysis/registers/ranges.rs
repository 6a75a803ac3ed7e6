//! The points at which each value is live.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::copies;
use crate::analysis::cfg::BlockStart;
use crate::analysis::{Block, Cfg, Divergence, Liveness};
use crate::{Op, Value};

/// Ranges that neither overlap nor touch. Most sets have one, which takes no allocation.
#[derive(Clone, Debug, Default)]
pub(super) struct RangeSet {
    /// Each range's start and end, but for the last range.
    earlier: BTreeMap<u32, u32>,
    last: Option<Range<u32>>,
}

impl RangeSet {
    pub(super) fn len(&self) -> usize {
        self.earlier.len() + usize::from(self.last.is_some())
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u32>> {
        self.earlier.iter().map(|(&start, &end)| start..end).chain(self.last.clone())
    }

    pub(super) fn overlaps(&self, range: &Range<u32>) -> bool {
        match &self.last {
            Some(last) if last.start < range.end => range.start < last.end,
            _ => self.earlier.range(..range.end).next_back().is_some_and(|(_, &end)| range.start < end),
        }
    }

    pub(super) fn insert(&mut self, mut new: Range<u32>) {
        let mut later = None;
        match self.last.take() {
            Some(last) if last.end < new.start => _ = self.earlier.insert(last.start, last.end),
            Some(last) if last.start <= new.end => new = new.start.min(last.start)..new.end.max(last.end),
            last => later = last,
        }
        while let Some((&start, &end)) = self.earlier.range(..=new.end).next_back()
            && new.start <= end
        {
            self.earlier.remove(&start);
            new = new.start.min(start)..new.end.max(end);
        }
        if later.is_some() {
            self.earlier.insert(new.start, new.end);
        }
        self.last = later.or(Some(new));
    }
}

#[derive(Default)]
pub(super) struct LiveRanges {
    /// Each value's index in `values`.
    pub(super) numbers: FxHashMap<Value, u32>,
    pub(super) values: Vec<(Value, RangeSet)>,
    /// The two points of each block's end.
    pub(super) ends: Vec<Range<u32>>,
}

impl LiveRanges {
    pub(super) fn new(cfg: &Cfg<'_>, divergence: Option<&Divergence<'_>>) -> Self {
        let liveness = Liveness::new(cfg);
        let mut this = Self::default();
        cfg.blocks().for_each(|block| this.scan(&liveness, block));
        for block in cfg.blocks() {
            let end = this.ends[block.index()].end;
            copies(cfg, block).for_each(|(phi, _)| this.set_of(phi).insert(end - 1..end));

            let Some(divergence) = divergence else { continue };
            let Some(since) = waits_since(cfg, divergence, block) else { continue };
            let wait = this.ends[since.index()].end - 1..this.ends[block.index() - 1].end;
            let needed = liveness.live_in(block).iter().chain(cfg.phis(block));
            let uniform: SmallVec<[Value; 8]> =
                needed.copied().filter(|&v| divergence.is_uniform(v)).collect();
            uniform.into_iter().for_each(|value| this.set_of(value).insert(wait.clone()));
        }
        this
    }

    /// Adds the ranges that lie in a block. Earlier blocks have theirs, so each set only grows at its end.
    fn scan(&mut self, liveness: &Liveness<'_>, block: Block) {
        let (cfg, module) = (liveness.cfg(), liveness.cfg().module());
        let mut point = self.ends.last().map_or(0, |end| end.end);
        let parameters = module.parameters(module[cfg.function()].body());
        let arriving = if block == cfg.entry() { parameters } else { cfg.phis(block) };
        for &value in liveness.live_in(block).iter().chain(arriving) {
            self.set_of(value).insert(point..point + 1);
        }
        for inst in cfg.insts(block) {
            self.keep_until(&module.operands(inst), point + 1);
            module.results(inst).iter().for_each(|&result| self.set_of(result).insert(point + 1..point + 2));
            point += 2;
        }
        self.keep_until(&cfg.read_at_end(block), point + 1);
        self.keep_until(liveness.live_out(block), point + 2);
        self.ends.push(point..point + 2);
    }

    fn keep_until(&mut self, values: &[Value], end: u32) {
        for &number in values.iter().filter_map(|value| self.numbers.get(value)) {
            self.values[number as usize].1.last.iter_mut().for_each(|last| last.end = end);
        }
    }

    fn set_of(&mut self, value: Value) -> &mut RangeSet {
        let number = *self.numbers.entry(value).or_insert_with(|| {
            self.values.push((value, RangeSet::default()));
            self.values.len() as u32 - 1
        });
        &mut self.values[number as usize].1
    }
}

/// The earliest block at whose end some invocations may have started waiting to enter this one, while others ran on.
fn waits_since(cfg: &Cfg<'_>, divergence: &Divergence<'_>, block: Block) -> Option<Block> {
    let module = cfg.module();
    let (since, waits) = match cfg.start(block) {
        BlockStart::After(construct) => (construct, divergence.is_left_apart(construct)),
        BlockStart::Of(region) => {
            let construct = module.construct_of(region)?;
            let is_continuing = module.op(construct) == Op::Loop && module.regions(construct)[1] == region;
            let waits = is_continuing && divergence.is_continued_apart(construct);
            (construct, waits || divergence.is_divergent_branch(construct))
        }
        BlockStart::Edge => {
            let branch = cfg.terminator(cfg.predecessors(block)[0])?;
            (branch, divergence.is_divergent_branch(branch))
        }
    };
    cfg.block_ending_in(since).filter(|_| waits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_holds_just_the_points_put_in() {
        let ranges = || (0..7u32).flat_map(|start| (start + 1..8).map(move |end| start..end));
        let mask = |range: &Range<u32>| (1u32 << range.end) - (1 << range.start);
        for [a, b] in ranges().flat_map(|a| ranges().map(move |b| [a.clone(), b])) {
            for c in ranges() {
                let mut set = RangeSet::default();
                [&a, &b].into_iter().for_each(|range| set.insert(range.clone()));
                assert_eq!(set.overlaps(&c), (mask(&a) | mask(&b)) & mask(&c) != 0);
                set.insert(c.clone());
                assert_eq!(set.iter().map(|range| mask(&range)).sum::<u32>(), mask(&a) | mask(&b) | mask(&c));
                assert!(set.iter().zip(set.iter().skip(1)).all(|(low, high)| low.end < high.start));
            }
        }
    }
}
