//! Tests of the control-flow passes, and of the analyses that a back end reads beside them.

mod divergence;
mod graph;
mod plain;

use std::ops::Range;

use tepui_testing::{Features, RandomProgram, seeds_or};

/// Programs that are mostly control flow, some of it uniform.
fn branching_programs(seeds: Range<u64>) -> impl Iterator<Item = (u64, RandomProgram)> {
    seeds_or(seeds).map(|seed| (seed, RandomProgram::branching(seed, Features::CALLS | Features::SUBGROUPS)))
}
