//! Boolean formulas: a test's claim about its final state, and its queries about an execution.

use std::cmp::Ordering;

use crate::execution::Word;
use crate::source::{Parsed, Scanner};

#[derive(Clone, Debug)]
pub(crate) enum Formula<A> {
    Atom(A),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

type AtomParser<'p, A> = dyn FnMut(&mut Scanner) -> Parsed<A> + 'p;

impl<A> Formula<A> {
    pub(crate) fn parse(s: &mut Scanner, atom: &mut AtomParser<A>) -> Parsed<Self> {
        let mut alternatives = vec![Self::conjunction(s, atom)?];
        while s.eat("\\/") || s.eat("||") || s.eat("or") {
            alternatives.push(Self::conjunction(s, atom)?);
        }
        Ok(Self::Any(alternatives))
    }

    fn conjunction(s: &mut Scanner, atom: &mut AtomParser<A>) -> Parsed<Self> {
        let mut parts = vec![Self::primary(s, atom)?];
        while s.eat("/\\") || s.eat("&&") || s.eat("and") {
            parts.push(Self::primary(s, atom)?);
        }
        Ok(Self::All(parts))
    }

    fn primary(s: &mut Scanner, atom: &mut AtomParser<A>) -> Parsed<Self> {
        s.nested(|s| {
            if s.eat("~") || s.eat("!") || s.eat("not") {
                Ok(Self::Not(Box::new(Self::primary(s, atom)?)))
            } else if s.eat("(") {
                let inner = Self::parse(s, atom)?;
                s.expect(")").map(|()| inner)
            } else {
                atom(s).map(Self::Atom)
            }
        })
    }

    pub(crate) fn holds(&self, atom: &mut impl FnMut(&A) -> bool) -> bool {
        match self {
            Self::Atom(it) => atom(it),
            Self::Not(inner) => !inner.holds(atom),
            Self::All(parts) => parts.iter().all(|part| part.holds(atom)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(atom)),
        }
    }

    /// Whether it plainly cannot hold without an atom of this kind.
    pub(crate) fn requires(&self, is_wanted: &impl Fn(&A) -> bool) -> bool {
        match self {
            Self::Atom(it) => is_wanted(it),
            Self::Not(_) => false,
            Self::All(parts) => parts.iter().any(|part| part.requires(is_wanted)),
            Self::Any(parts) => parts.iter().all(|part| part.requires(is_wanted)),
        }
    }

    pub(crate) fn atoms(&self) -> Vec<&A> {
        match self {
            Self::Atom(it) => vec![it],
            Self::Not(inner) => inner.atoms(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::atoms).collect(),
        }
    }
}

/// A comparison, as what it accepts of the order of its two sides.
pub(crate) type Comparison = fn(Ordering) -> bool;

pub(crate) fn comparison(s: &mut Scanner) -> Parsed<Comparison> {
    let symbols: [(&str, Comparison); 8] = [
        ("==", Ordering::is_eq),
        ("!=", Ordering::is_ne),
        ("<=", Ordering::is_le),
        ("=<", Ordering::is_le),
        (">=", Ordering::is_ge),
        ("=", Ordering::is_eq),
        ("<", Ordering::is_lt),
        (">", Ordering::is_gt),
    ];
    let found = symbols.into_iter().find(|(symbol, _)| s.eat(symbol));
    found.map(|(_, comparison)| comparison).ok_or_else(|| s.expected("a comparison"))
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    Number(u32),
    Location(usize),
    /// A register, by its index among those of all threads.
    Register(usize),
}

impl Term {
    /// Where its value ends up, given the buffer that holds the registers.
    pub(crate) fn word(self, results: usize) -> Option<Word> {
        match self {
            Self::Number(_) => None,
            Self::Location(buffer) => Some((buffer, 0)),
            Self::Register(index) => Some((results, index)),
        }
    }
}

/// A claim about the final state. It compares signed numbers.
pub(crate) type Condition = Formula<([Term; 2], Comparison)>;
