//! Operations across the active invocations of a subgroup.

use super::AluOp;

named_enum! {
    /// Which invocations' values go into a result.
    pub enum Scan {
        /// All of them.
        Reduce = "reduce",
        /// Those up to and including this one.
        Inclusive = "inclusive",
        /// Those before this one.
        Exclusive = "exclusive",
        /// Those in this one's cluster, whose constant size is the last operand.
        Clustered = "clustered",
    }
}

named_enum! {
    /// A subgroup operation that has no parameter. A ballot is a vector of four 32-bit words.
    pub enum SubgroupOp {
        /// True in the lowest active invocation alone. It takes no operand.
        Elect = "elect",
        /// Whether the condition holds in all.
        All = "all",
        /// Whether the condition holds in any.
        Any = "any",
        /// Whether the value is the same in all.
        AllEqual = "all_equal",
        /// The value of the invocation with a uniform index.
        Broadcast = "broadcast",
        /// The value of the lowest active invocation.
        BroadcastFirst = "broadcast_first",
        /// The ballot of those in which the condition holds.
        Ballot = "ballot",
        /// This invocation's bit of a ballot.
        InverseBallot = "inverse_ballot",
        /// A ballot's bit at an index.
        BallotBit = "ballot_bit",
        /// The index of a ballot's lowest set bit.
        BallotFindLsb = "ballot_find_lsb",
        /// The index of a ballot's highest set bit, within the subgroup's size.
        BallotFindMsb = "ballot_find_msb",
        /// The value of the invocation with an index.
        Shuffle = "shuffle",
        /// The value of the invocation whose index differs from this one's by a mask.
        ShuffleXor = "shuffle_xor",
        /// The value of the invocation that many below.
        ShuffleUp = "shuffle_up",
        /// The value of the invocation that many above.
        ShuffleDown = "shuffle_down",
        /// The value of the quad's invocation with an index.
        QuadBroadcast = "quad_broadcast",
        /// The value from across the quad: horizontally for 0, vertically for 1, diagonally for 2.
        QuadSwap = "quad_swap",
    }
}

/// A subgroup instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subgroup {
    /// A vote, a ballot or an exchange of values.
    Basic(SubgroupOp),
    /// Counts a ballot's bits.
    BallotCount(Scan),
    /// Combines values with one of [`Subgroup::COMBINERS`].
    Combine(AluOp, Scan),
}

impl Subgroup {
    /// The ops that values can be combined with.
    pub const COMBINERS: &'static [AluOp] = {
        use AluOp::*;
        &[IAdd, FAdd, IMul, FMul, SMin, UMin, FMin, SMax, UMax, FMax, IAnd, IOr, IXor, And, Or, Xor]
    };
}
