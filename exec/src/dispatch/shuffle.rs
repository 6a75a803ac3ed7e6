//! The random choices of a seeded schedule.

/// How many turns may end early for each invocation that starts. With no such bound, thousands of invocations would spin
/// for a whole round each time that the holder of a lock gave way.
const YIELDS_PER_INVOCATION: u64 = 8;

#[derive(Debug)]
pub(super) struct Shuffler {
    /// That of SplitMix64, so that a seed gives the same schedule everywhere.
    state: u64,
    yields_left: u64,
}

impl Shuffler {
    pub(super) fn new(seed: u64) -> Self {
        Self { state: seed, yields_left: 0 }
    }

    pub(super) fn add_invocations(&mut self, count: usize) {
        self.yields_left += YIELDS_PER_INVOCATION * count as u64;
    }

    /// Whether to end a turn early.
    pub(super) fn yields(&mut self) -> bool {
        let yields = self.yields_left != 0 && self.below(2) == 0;
        self.yields_left -= u64::from(yields);
        yields
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ mixed >> 31) * bound as u128) >> 64) as usize
    }

    /// The numbers below `count`, in a random order.
    pub(super) fn order(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        (1..count).for_each(|last| order.swap(last, self.below(last + 1)));
        order
    }
}
