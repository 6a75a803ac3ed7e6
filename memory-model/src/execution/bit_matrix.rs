//! Sets of events and relations on events, as matrices of bits. A set is a matrix of one row.

use super::word_pool::PooledWords;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BitMatrix {
    /// How many events there are.
    size: usize,
    /// The words in a row: a power of two.
    stride: usize,
    words: PooledWords,
}

/// Runs `$body` with the words in a row as the constant `$n`, which makes the loops over them vanish.
macro_rules! with_row_width {
    ($bits:expr, $n:ident => $body:block) => {
        with_row_width!($bits, $n => $body, 1 2 4 8 16 32 64)
    };
    ($bits:expr, $n:ident => $body:block, $($width:literal)*) => {
        match $bits.stride {
            $($width => {
                const $n: usize = $width;
                $body
            })*
            _ => unreachable!("the search keeps executions shorter"),
        }
    };
}

fn ones(row: &[u64]) -> impl Iterator<Item = usize> {
    row.iter().enumerate().flat_map(|(i, &word)| {
        let mut rest = word;
        std::iter::from_fn(move || {
            let bit = (rest != 0).then(|| 64 * i + rest.trailing_zeros() as usize);
            rest &= rest.wrapping_sub(1);
            bit
        })
    })
}

fn include(row: &mut [u64], other: &[u64]) {
    row.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

impl BitMatrix {
    fn empty(rows: usize, size: usize) -> Self {
        let stride = size.div_ceil(64).next_power_of_two();
        Self { size, stride, words: PooledWords::zeros(rows * stride) }
    }

    pub(crate) fn no_pairs(size: usize) -> Self {
        Self::empty(size, size)
    }

    pub(crate) fn set(size: usize, holds: impl Fn(usize) -> bool) -> Self {
        let mut set = Self::empty(1, size);
        (0..size).filter(|&event| holds(event)).for_each(|event| set.insert(0, event));
        set
    }

    pub(crate) fn relation(size: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut relation = Self::no_pairs(size);
        pairs.into_iter().for_each(|(a, b)| relation.insert(a, b));
        relation
    }

    /// Relates every two events that have the same key, and each that has a key to itself.
    pub(crate) fn equivalence<K: PartialEq>(size: usize, key: impl Fn(usize) -> Option<K>) -> Self {
        let mut relation = Self::no_pairs(size);
        let mut classes: Vec<(K, usize)> = Vec::new();
        let mut leaders = Vec::new();
        for (event, key) in (0..size).filter_map(|event| Some((event, key(event)?))) {
            let leader = classes.iter().find(|class| class.0 == key).map(|class| class.1);
            classes.extend(leader.is_none().then_some((key, event)));
            relation.insert(leader.unwrap_or(event), event);
            leaders.extend(leader.map(|leader| (event, leader)));
        }
        let stride = relation.stride;
        for (event, leader) in leaders {
            relation.words.copy_within(leader * stride..(leader + 1) * stride, event * stride);
        }
        relation
    }

    fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.stride..][..self.stride]
    }

    fn rows(&self) -> impl Iterator<Item = &[u64]> {
        self.words.chunks_exact(self.stride)
    }

    fn fixed_rows<const N: usize>(&self) -> &[[u64; N]] {
        self.words.as_chunks().0
    }

    fn fixed_rows_mut<const N: usize>(&mut self) -> &mut [[u64; N]] {
        self.words.as_chunks_mut().0
    }

    fn insert(&mut self, row: usize, column: usize) {
        self.words[row * self.stride + column / 64] |= 1 << (column % 64);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// A relation's pairs. For a set, each member comes second, after 0.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows().enumerate().flat_map(|(a, row)| ones(row).map(move |b| (a, b)))
    }

    fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let words = PooledWords::collect(self.words.iter().zip(&*other.words).map(|(&a, &b)| combine(a, b)));
        Self { words, ..*self }
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    pub(crate) fn difference(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }

    /// Every pair from this set to another.
    pub(crate) fn product(&self, other: &Self) -> Self {
        let mut product = Self::no_pairs(self.size);
        with_row_width!(self, N => {
            let (rows, row) = (product.fixed_rows_mut::<N>(), other.fixed_rows::<N>()[0]);
            ones(&self.words).for_each(|event| rows[event] = row);
        });
        product
    }

    /// The identity on this set.
    pub(crate) fn identity(&self) -> Self {
        Self::relation(self.size, ones(&self.words).map(|event| (event, event)))
    }

    /// The pairs that end in a set.
    pub(crate) fn ending_in(&self, set: &Self) -> Self {
        let mut result = self.clone();
        with_row_width!(self, N => {
            let mask = set.fixed_rows::<N>()[0];
            result.fixed_rows_mut::<N>().iter_mut().for_each(|row| (0..N).for_each(|i| row[i] &= mask[i]));
        });
        result
    }

    pub(crate) fn then(&self, next: &Self) -> Self {
        let mut result = Self::no_pairs(self.size);
        with_row_width!(self, N => {
            let next = next.fixed_rows::<N>();
            for (row, middles) in result.fixed_rows_mut::<N>().iter_mut().zip(self.fixed_rows::<N>()) {
                ones(middles).for_each(|middle| include(row, &next[middle]));
            }
        });
        result
    }

    /// The pairs whose first event has the lower index.
    pub(crate) fn ascending(mut self) -> Self {
        for (event, row) in self.words.chunks_exact_mut(self.stride).enumerate() {
            row[..event / 64].fill(0);
            row[event / 64] &= !1 << (event % 64);
        }
        self
    }

    pub(crate) fn inverse(&self) -> Self {
        Self::relation(self.size, self.pairs().map(|(a, b)| (b, a)))
    }

    pub(crate) fn domain(&self) -> Self {
        Self::set(self.size, |event| self.row(event).iter().any(|&word| word != 0))
    }

    pub(crate) fn range(&self) -> Self {
        let mut range = Self::empty(1, self.size);
        self.rows().for_each(|row| include(&mut range.words, row));
        range
    }

    /// The transitive closure. Each row takes in those that it reaches, and rows that are done need no
    /// following up. Most pairs lead to later events, so the last rows go first.
    pub(crate) fn closure(&self) -> Self {
        let mut closure = self.clone();
        with_row_width!(self, N => {
            let rows = closure.fixed_rows_mut::<N>();
            for event in (0..self.size).rev() {
                let (mut reached, mut followed) = (rows[event], [0; N]);
                while let Some(word) = (0..N).find(|&i| reached[i] != followed[i]) {
                    let bit = (reached[word] & !followed[word]).trailing_zeros() as usize;
                    let middle = 64 * word + bit;
                    followed[word] |= 1 << bit;
                    include(&mut reached, &rows[middle]);
                    if middle > event {
                        include(&mut followed, &rows[middle]);
                    }
                }
                rows[event] = reached;
            }
        });
        closure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_reach_across_words() {
        let chain = BitMatrix::relation(130, [(129, 3), (3, 64), (64, 70)]);
        let pairs = |bits: BitMatrix| bits.pairs().collect::<Vec<_>>();
        assert_eq!(pairs(chain.then(&chain)), [(3, 70), (129, 64)]);
        assert_eq!(pairs(chain.closure().difference(&chain)), [(3, 70), (129, 64), (129, 70)]);
        assert_eq!(pairs(chain.inverse()), [(3, 129), (64, 3), (70, 64)]);
        let ends =
            chain.domain().difference(&chain.range()).product(&chain.range().difference(&chain.domain()));
        assert_eq!(pairs(ends), [(129, 70)]);
        let classes = BitMatrix::equivalence(130, |event| [1, 65, 128].contains(&event).then_some(event % 2));
        assert_eq!(pairs(classes), [(1, 1), (1, 65), (65, 1), (65, 65), (128, 128)]);
    }
}
