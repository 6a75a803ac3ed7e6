//! Geometry and matrices, by GLSL's formulas. Most functions give one lane of their result.

use super::LaneLayout;
use super::float::{Float, FloatModes};

/// A float scalar, vector or matrix.
#[derive(Clone, Copy)]
pub(super) struct Floats<'a> {
    words: &'a [u64],
    bits: u32,
    modes: FloatModes,
    pub(super) rows: usize,
}

impl<'a> Floats<'a> {
    pub(super) fn new(layout: LaneLayout, words: &'a [u64], modes: FloatModes) -> Self {
        Self { words, bits: layout.bits.into(), modes, rows: layout.rows.into() }
    }

    pub(super) fn lane(self, index: usize) -> Float {
        Float::decode(self.words[index], self.bits, self.modes)
    }

    fn at(self, row: usize, column: usize) -> Float {
        self.lane(column * self.rows + row)
    }

    pub(super) fn dot(self, other: Self) -> Float {
        sum(self.rows, |lane| self.lane(lane) * other.lane(lane))
    }

    pub(super) fn length(self) -> Float {
        norm(self.rows, |lane| self.lane(lane))
    }

    pub(super) fn determinant(self) -> Float {
        let all = (1 << self.rows) - 1;
        self.minor(all, all)
    }

    /// The determinant of the rows and columns whose bits are set, expanded down the first such column.
    fn minor(self, rows: u32, columns: u32) -> Float {
        let column = columns.trailing_zeros();
        let terms = (0..4).filter(|row| rows >> row & 1 == 1).enumerate().map(|(place, row)| {
            let element = self.at(row, column as usize);
            let (rows, columns) = (rows ^ 1 << row, columns ^ 1 << column);
            let term = if rows == 0 { element } else { element * self.minor(rows, columns) };
            if place % 2 == 0 { term } else { -term }
        });
        terms.reduce(|a, b| a + b).expect("a minor has a row")
    }
}

fn sum(count: usize, term: impl Fn(usize) -> Float) -> Float {
    (1..count).fold(term(0), |sum, index| sum + term(index))
}

fn norm(count: usize, lane: impl Fn(usize) -> Float) -> Float {
    match count {
        1 => lane(0).map(f64::abs),
        _ => sum(count, |index| lane(index) * lane(index)).map(f64::sqrt),
    }
}

pub(super) fn distance(a: Floats<'_>, b: Floats<'_>) -> Float {
    norm(a.rows, |lane| a.lane(lane) - b.lane(lane))
}

pub(super) fn cross([a, b]: [Floats<'_>; 2], lane: usize) -> Float {
    let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
    a.lane(next) * b.lane(last) - a.lane(last) * b.lane(next)
}

pub(super) fn face_forward([normal, incident, reference]: [Floats<'_>; 3], lane: usize) -> Float {
    if reference.dot(incident).value < 0.0 { normal.lane(lane) } else { -normal.lane(lane) }
}

pub(super) fn reflect([incident, normal]: [Floats<'_>; 2], lane: usize) -> Float {
    let cosine = normal.dot(incident);
    incident.lane(lane) - cosine.like(2.0) * cosine * normal.lane(lane)
}

pub(super) fn refract([incident, normal, eta]: [Floats<'_>; 3], lane: usize) -> Float {
    let cosine = normal.dot(incident);
    let (one, eta) = (cosine.like(1.0), cosine.like(eta.lane(0).value));
    let k = one - eta * eta * (one - cosine * cosine);
    if k.value < 0.0 {
        return k.like(0.0);
    }
    eta * incident.lane(lane) - (eta * cosine + k.map(f64::sqrt)) * normal.lane(lane)
}

pub(super) fn product([a, b]: [Floats<'_>; 2], index: usize) -> Float {
    // A vector on the left is a row.
    let a = if a.words.len() == a.rows { Floats { rows: 1, ..a } } else { a };
    sum(b.rows, |k| a.at(index % a.rows, k) * b.at(k, index / a.rows))
}

pub(super) fn inverse([a]: [Floats<'_>; 1], index: usize) -> Float {
    let (row, column, all) = (index % a.rows, index / a.rows, (1 << a.rows) - 1);
    let minor = a.minor(all ^ 1 << column, all ^ 1 << row);
    let cofactor = if (row + column) % 2 == 0 { minor } else { -minor };
    cofactor / a.determinant()
}
