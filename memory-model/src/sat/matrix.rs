//! Sets of events and relations on events, as matrices of literals. A set is a matrix of one row.

use std::ops::Index;

use super::circuit::Circuit;
use super::solver::Literal;

#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    /// How many events there are.
    size: usize,
    entries: Vec<Literal>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = Literal;

    fn index(&self, (row, column): (usize, usize)) -> &Literal {
        &self.entries[row * self.size + column]
    }
}

impl Matrix {
    pub(crate) fn set(size: usize, member: impl FnMut(usize) -> Literal) -> Self {
        Self { size, entries: (0..size).map(member).collect() }
    }

    pub(crate) fn relation(size: usize, mut pair: impl FnMut(usize, usize) -> Literal) -> Self {
        Self { size, entries: (0..size * size).map(|at| pair(at / size, at % size)).collect() }
    }

    /// A strict total order that the solver chooses.
    pub(crate) fn total_order(c: &mut Circuit, size: usize) -> Self {
        let upper = Self::relation(size, |a, b| if a < b { c.input() } else { Literal::FALSE });
        let order = Self::relation(size, |a, b| if a <= b { upper[(a, b)] } else { !upper[(b, a)] });
        order.require_transitive(c);
        order
    }

    /// An equivalence that the solver chooses among the pairs of a wider one.
    pub(crate) fn equivalence_within(c: &mut Circuit, wider: &Self) -> Self {
        let choose = |a, b| if a < b { c.input_if([wider[(a, b)]]) } else { Literal::TRUE };
        let upper = Self::relation(wider.size, choose);
        let equivalence = Self::relation(wider.size, |a, b| upper[(a.min(b), a.max(b))]);
        equivalence.require_transitive(c);
        equivalence
    }

    fn require_transitive(&self, c: &mut Circuit) {
        for (a, b) in self.pairs() {
            (0..self.size).for_each(|via| c.require([!self[(a, via)], !self[(via, b)], self[(a, b)]]));
        }
    }

    /// Every row and column of a relation.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let size = self.size;
        (0..size * size).map(move |at| (at / size, at % size))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Literal> {
        self.entries.iter().copied()
    }

    pub(crate) fn zip(&self, other: &Self, mut combine: impl FnMut(Literal, Literal) -> Literal) -> Self {
        let entries = self.entries().zip(other.entries()).map(|(a, b)| combine(a, b)).collect();
        Self { size: self.size, entries }
    }

    /// Every pair from this set to another.
    pub(crate) fn product(&self, c: &mut Circuit, other: &Self) -> Self {
        Self::relation(self.size, |a, b| c.and([self[(0, a)], other[(0, b)]]))
    }

    /// The identity on this set.
    pub(crate) fn identity(&self) -> Self {
        Self::relation(self.size, |a, b| if a == b { self[(0, a)] } else { Literal::FALSE })
    }

    pub(crate) fn then(&self, c: &mut Circuit, next: &Self) -> Self {
        let size = self.size;
        Self::relation(size, |a, b| c.any_pair((0..size).map(|via| (self[(a, via)], next[(via, b)]))))
    }

    pub(crate) fn inverse(&self) -> Self {
        Self::relation(self.size, |a, b| self[(b, a)])
    }

    pub(crate) fn domain(&self, c: &mut Circuit) -> Self {
        Self::set(self.size, |a| c.or((0..self.size).map(|b| self[(a, b)])))
    }

    /// The transitive closure, by Warshall's algorithm.
    pub(crate) fn closure(&self, c: &mut Circuit) -> Self {
        (0..self.size).rev().fold(self.clone(), |paths, via| {
            Self::relation(self.size, |a, b| match a == via || b == via {
                true => paths[(a, b)],
                false => c.any_pair([(paths[(a, b)], Literal::TRUE), (paths[(a, via)], paths[(via, b)])]),
            })
        })
    }
}
