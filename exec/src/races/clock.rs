//! Vector clocks for millions of invocations.
//!
//! A clock is a persistent trie over the digits of an invocation's number, in which a subtree whose entries are all equal
//! is one node. The clock that a workgroup has after a barrier is thus a few nodes, which all its invocations share, and a
//! join skips whatever two clocks share. The trie is at most eight deep.

use std::ops::Range;
use std::rc::Rc;

/// An invocation's number. See [`Topology`](super::topology::Topology).
pub(super) type Thread = u32;

/// An invocation's own time. It starts at 1, so a clock's 0 covers nothing.
pub(super) type Epoch = u32;

pub(super) const DIGIT_BITS: u32 = 4;
const FAN_OUT: usize = 1 << DIGIT_BITS;
const EVERYONE: Range<u64> = 0..1 << Thread::BITS;

/// An epoch for each invocation.
#[derive(Clone, Debug)]
pub(super) enum Clock {
    Flat(Epoch),
    Split(Rc<[Clock; FAN_OUT]>),
}

impl Default for Clock {
    fn default() -> Self {
        Self::Flat(0)
    }
}

/// Compares roots only, so clocks that were built apart may differ although their entries are equal.
impl PartialEq for Clock {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flat(a), Self::Flat(b)) => a == b,
            (Self::Split(a), Self::Split(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Eq for Clock {}

impl Clock {
    #[inline]
    pub(super) fn get(&self, mut thread: Thread) -> Epoch {
        let mut node = self;
        loop {
            match node {
                Self::Flat(epoch) => return *epoch,
                Self::Split(children) => node = &children[(thread >> (Thread::BITS - DIGIT_BITS)) as usize],
            }
            thread <<= DIGIT_BITS;
        }
    }

    /// Whether no entry of `other` is later.
    #[inline]
    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flat(own), Self::Flat(theirs)) => own >= theirs,
            (_, Self::Flat(0)) => true,
            _ => self == other || self.includes_children(other),
        }
    }

    fn includes_children(&self, other: &Self) -> bool {
        (0..FAN_OUT).all(|digit| self.child(digit).includes(other.child(digit)))
    }

    /// Takes the later of each pair of entries.
    pub(super) fn join(&mut self, other: &Self) {
        if other.includes(self) {
            self.clone_from(other);
        } else if !self.includes(other) {
            self.edit(|children| {
                children.iter_mut().enumerate().for_each(|(digit, child)| child.join(other.child(digit)));
            });
        }
    }

    /// Makes the entries of some invocations at least `epoch`.
    pub(super) fn raise(&mut self, threads: &Range<u64>, epoch: Epoch) {
        if !self.has_reached(EVERYONE, threads, epoch) {
            self.raise_node(EVERYONE, threads, epoch);
        }
    }

    /// The same entries for some invocations, and 0 for the rest.
    pub(super) fn within(&self, threads: &Range<u64>) -> Self {
        self.node_within(EVERYONE, threads)
    }

    /// How many of its nodes no other clock has.
    pub(super) fn unshared_nodes(&self) -> usize {
        match self {
            Self::Split(children) if Rc::strong_count(children) == 1 => {
                1 + children.iter().map(Self::unshared_nodes).sum::<usize>()
            }
            _ => 0,
        }
    }

    fn has_reached(&self, node: Range<u64>, threads: &Range<u64>, epoch: Epoch) -> bool {
        match self {
            Self::Flat(own) => *own >= epoch,
            Self::Split(children) => {
                parts(node, threads).all(|(digit, part)| children[digit].has_reached(part, threads, epoch))
            }
        }
    }

    fn raise_node(&mut self, node: Range<u64>, threads: &Range<u64>, epoch: Epoch) {
        if holds(threads, &node) {
            return self.join(&Self::Flat(epoch));
        }
        self.edit(|children| {
            parts(node, threads).for_each(|(digit, part)| children[digit].raise_node(part, threads, epoch));
        });
    }

    fn node_within(&self, node: Range<u64>, threads: &Range<u64>) -> Self {
        if holds(threads, &node) || *self == Self::default() {
            return self.clone();
        }
        let mut kept = Self::default();
        kept.edit(|children| {
            for (digit, part) in parts(node, threads) {
                children[digit] = self.child(digit).node_within(part, threads);
            }
        });
        kept
    }

    #[inline]
    fn child(&self, digit: usize) -> &Self {
        match self {
            Self::Flat(_) => self,
            Self::Split(children) => &children[digit],
        }
    }

    /// Changes the children of a copy of this node that nothing shares, and flattens it if they end up equal.
    fn edit(&mut self, change: impl FnOnce(&mut [Self; FAN_OUT])) {
        if let Self::Flat(epoch) = *self {
            *self = Self::Split(Rc::new(std::array::from_fn(|_| Self::Flat(epoch))));
        }
        let Self::Split(children) = self else { unreachable!("it has just been split") };
        change(Rc::make_mut(children));
        if let Self::Flat(epoch) = children[0]
            && children.iter().all(|child| *child == children[0])
        {
            *self = Self::Flat(epoch);
        }
    }
}

fn holds(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The digit and the invocations of each child of a node that has some of `threads`.
fn parts(node: Range<u64>, threads: &Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> {
    let shift = (node.end - node.start).ilog2() - DIGIT_BITS;
    let [first, last] =
        [threads.start.max(node.start), threads.end.min(node.end) - 1].map(|it| (it - node.start) >> shift);
    (first..last + 1).map(move |digit| {
        (digit as usize, node.start + (digit << shift)..node.start + ((digit + 1) << shift))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_agrees_with_a_plain_vector() {
        const COUNT: usize = 1 << 12;
        const SHIFT: u32 = Thread::BITS - 12;
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = vec![(Clock::default(), vec![0; COUNT]); 4];
        for round in 1..300 {
            let start = random.usize(..COUNT);
            let end = (start + (1 << random.u32(..12))).min(COUNT);
            let threads = (start as u64) << SHIFT..(end as u64) << SHIFT;
            let (other, others) = clocks[random.usize(..4)].clone();
            let (clock, plain) = &mut clocks[random.usize(..4)];
            assert_eq!(clock.includes(&other), plain.iter().zip(&others).all(|(own, theirs)| own >= theirs));
            match random.u32(..5) {
                0 => {
                    *clock = clock.within(&threads);
                    plain[..start].fill(0);
                    plain[end..].fill(0);
                }
                1 | 2 => {
                    clock.join(&other);
                    plain.iter_mut().zip(others).for_each(|(own, theirs)| *own = theirs.max(*own));
                }
                _ => {
                    let epoch = random.u32(..round);
                    clock.raise(&threads, epoch);
                    plain[start..end].iter_mut().for_each(|own| *own = epoch.max(*own));
                }
            }
            assert!((0..).zip(plain).all(|(thread, epoch)| clock.get(thread << SHIFT) == *epoch), "{round}");
        }
    }
}
