//! An incremental SAT solver, by conflict-driven clause learning.
//!
//! It has the usual parts: two watched literals, learning at the first unique implication point, saved phases,
//! restarts by Luby's sequence, and removal of the learnt clauses that span the most decision levels. It uses no
//! randomness and no clock, so the same questions always get the same answers.

use std::ops::{Not, Range};

use super::activity::ActivityHeap;

const CONFLICTS_IN_A_RESTART: u64 = 64;
const CONFLICTS_BETWEEN_REDUCTIONS: u64 = 3000;
/// A learnt clause that spans no more decision levels than this is kept for good.
const LOW_GLUE: u32 = 2;

/// A variable or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Literal(u32);

impl Literal {
    pub(crate) const TRUE: Self = Self(0);
    pub(crate) const FALSE: Self = Self(1);

    pub(super) fn of(variable: usize) -> Self {
        Self(2 * variable as u32)
    }

    pub(super) fn variable(self) -> usize {
        self.index() / 2
    }

    pub(super) fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    /// Itself if `value` is true, and otherwise its negation.
    pub(crate) fn is(self, value: bool) -> Self {
        if value { self } else { !self }
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<bool> for Literal {
    fn from(value: bool) -> Self {
        Self::TRUE.is(value)
    }
}

impl Not for Literal {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy)]
struct Clause {
    start: u32,
    len: u32,
    /// How many decision levels it spanned when it was learnt, or 0 if it was given.
    glue: u32,
}

impl Clause {
    fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

#[derive(Clone, Copy)]
struct Watch {
    clause: u32,
    /// Another literal of the clause. While that is true, the clause need not be looked at.
    blocker: Literal,
}

#[derive(Clone, Copy, Default)]
struct Variable {
    level: u32,
    /// The clause that implied its value, in which it comes first.
    reason: Option<u32>,
    /// The value that it had last.
    phase: bool,
    /// Whether the analysis of the current conflict has met it.
    is_seen: bool,
}

pub(super) struct Solver {
    /// The literals of all clauses. The first two of each are watched.
    literals: Vec<Literal>,
    clauses: Vec<Clause>,
    /// For each literal, the clauses to look at when it becomes false.
    watches: Vec<Vec<Watch>>,
    /// The value of each literal.
    values: Vec<Option<bool>>,
    variables: Vec<Variable>,
    order: ActivityHeap,
    /// The true literals in the order of assignment, of which the first `propagated` have been followed up.
    trail: Vec<Literal>,
    propagated: usize,
    /// Where each decision level starts in the trail.
    levels: Vec<usize>,
    is_contradictory: bool,
    conflicts: u64,
    restarts: u64,
    next_restart: u64,
    next_reduction: u64,
}

impl Solver {
    pub(super) fn new() -> Self {
        let mut solver = Self {
            literals: Vec::new(),
            clauses: Vec::new(),
            watches: Vec::new(),
            values: Vec::new(),
            variables: Vec::new(),
            order: ActivityHeap::new(),
            trail: Vec::new(),
            propagated: 0,
            levels: Vec::new(),
            is_contradictory: false,
            conflicts: 0,
            restarts: 0,
            next_restart: 0,
            next_reduction: CONFLICTS_BETWEEN_REDUCTIONS,
        };
        let truth = solver.add_variable();
        solver.assign(truth, None);
        solver
    }

    /// A new variable. It costs nothing until a clause mentions it.
    pub(super) fn add_variable(&mut self) -> Literal {
        self.watches.extend([Vec::new(), Vec::new()]);
        self.values.extend([None; 2]);
        self.variables.push(Variable::default());
        self.order.grow();
        Literal::of(self.variables.len() - 1)
    }

    pub(super) fn add_clause(&mut self, literals: impl IntoIterator<Item = Literal>) {
        self.backtrack(0);
        let mut clause: Vec<_> = literals.into_iter().filter(|&it| self.value(it) != Some(false)).collect();
        clause.sort_unstable();
        clause.dedup();
        if clause.iter().any(|&it| self.value(it).is_some()) || clause.windows(2).any(|it| it[0] == !it[1]) {
            return;
        }
        clause.iter().for_each(|literal| self.order.insert(literal.variable()));
        match clause[..] {
            [] => self.is_contradictory = true,
            [only] => self.assign(only, None),
            _ => _ = self.attach(&clause, 0),
        }
    }

    /// A literal's value. Just after a solution is found, only a variable that nothing constrains has none.
    pub(super) fn value(&self, literal: Literal) -> Option<bool> {
        self.values[literal.index()]
    }

    /// Whether the clauses can hold together with the assumptions. `None` if that is still open after this many
    /// conflicts; asking again goes on from what has been learnt.
    pub(super) fn solve(&mut self, assumptions: &[Literal], most_conflicts: u64) -> Option<bool> {
        self.backtrack(0);
        let limit = self.conflicts.saturating_add(most_conflicts);
        while !self.is_contradictory {
            if let Some(conflict) = self.propagate() {
                self.learn(conflict);
            } else if self.conflicts >= limit {
                return None;
            } else if self.conflicts >= self.next_restart {
                self.restart();
            } else {
                let decision = match assumptions.iter().find(|&&it| self.value(it) != Some(true)) {
                    Some(&assumed) if self.value(assumed).is_some() => return Some(false),
                    Some(&assumed) => Some(assumed),
                    None => self.choose(),
                };
                let Some(decision) = decision else { return Some(true) };
                self.levels.push(self.trail.len());
                self.assign(decision, None);
            }
        }
        Some(false)
    }

    fn choose(&mut self) -> Option<Literal> {
        loop {
            let variable = self.order.pop()?;
            if self.value(Literal::of(variable)).is_none() {
                return Some(Literal::of(variable).is(self.variables[variable].phase));
            }
        }
    }

    fn assign(&mut self, literal: Literal, reason: Option<u32>) {
        (self.values[literal.index()], self.values[(!literal).index()]) = (Some(true), Some(false));
        let (level, phase) = (self.levels.len() as u32, !literal.is_negated());
        self.variables[literal.variable()] = Variable { level, reason, phase, is_seen: false };
        self.trail.push(literal);
    }

    fn backtrack(&mut self, level: usize) {
        let Some(&start) = self.levels.get(level) else { return };
        for literal in self.trail.drain(start..) {
            (self.values[literal.index()], self.values[(!literal).index()]) = (None, None);
            self.order.insert(literal.variable());
        }
        self.levels.truncate(level);
        self.propagated = start;
    }

    fn attach(&mut self, literals: &[Literal], glue: u32) -> u32 {
        let clause = self.clauses.len() as u32;
        self.clauses.push(Clause { start: self.literals.len() as u32, len: literals.len() as u32, glue });
        self.literals.extend(literals);
        self.watches[literals[0].index()].push(Watch { clause, blocker: literals[1] });
        self.watches[literals[1].index()].push(Watch { clause, blocker: literals[0] });
        clause
    }

    /// Assigns all that the clauses imply, and gives a clause that has become false, if any has.
    fn propagate(&mut self) -> Option<u32> {
        let mut conflict = None;
        while let Some(&assigned) = self.trail.get(self.propagated).filter(|_| conflict.is_none()) {
            self.propagated += 1;
            let mut watches = std::mem::take(&mut self.watches[(!assigned).index()]);
            watches.retain_mut(|watch| {
                if conflict.is_some() || self.value(watch.blocker) == Some(true) {
                    return true;
                }
                let literals = &mut self.literals[self.clauses[watch.clause as usize].range()];
                if literals[0] == !assigned {
                    literals.swap(0, 1);
                }
                watch.blocker = literals[0];
                let first = self.values[literals[0].index()];
                if first == Some(true) {
                    return true;
                }
                let is_open = |&at: &usize| self.values[literals[at].index()] != Some(false);
                if let Some(at) = (2..literals.len()).find(is_open) {
                    literals.swap(1, at);
                    self.watches[literals[1].index()].push(*watch);
                    return false;
                }
                match first {
                    None => self.assign(watch.blocker, Some(watch.clause)),
                    _ => conflict = Some(watch.clause),
                }
                true
            });
            self.watches[(!assigned).index()] = watches;
        }
        conflict
    }

    fn level(&self, literal: Literal) -> usize {
        self.variables[literal.variable()].level as usize
    }

    /// Learns a clause from a conflict, and goes back to the level at which that implies something.
    fn learn(&mut self, conflict: u32) {
        self.conflicts += 1;
        if self.levels.is_empty() {
            self.is_contradictory = true;
            return;
        }
        let mut learnt = self.analyze(conflict);
        learnt.sort_by_key(|&literal| std::cmp::Reverse(self.level(literal)));
        let glue = learnt.chunk_by(|&a, &b| self.level(a) == self.level(b)).count() as u32;
        self.backtrack(learnt.get(1).map_or(0, |&second| self.level(second)));
        let reason = (learnt.len() > 1).then(|| self.attach(&learnt, glue));
        self.assign(learnt[0], reason);
        self.order.decay();
    }

    /// Resolves a false clause with the reasons of its literals, until only one is of the current level.
    fn analyze(&mut self, conflict: u32) -> Vec<Literal> {
        let (mut earlier, mut open, mut at) = (Vec::new(), 0, self.trail.len());
        let mut causes = self.clauses[conflict as usize].range();
        let implication_point = loop {
            for &literal in &self.literals[causes] {
                let variable = &mut self.variables[literal.variable()];
                if variable.level > 0 && !std::mem::replace(&mut variable.is_seen, true) {
                    self.order.bump(literal.variable());
                    match variable.level as usize == self.levels.len() {
                        true => open += 1,
                        false => earlier.push(literal),
                    }
                }
            }
            let is_seen = |literal: &Literal| self.variables[literal.variable()].is_seen;
            at = self.trail[..at].iter().rposition(is_seen).expect("a conflict has a cause at its level");
            let variable = &mut self.variables[self.trail[at].variable()];
            (variable.is_seen, open) = (false, open - 1);
            let Some(reason) = variable.reason.filter(|_| open > 0) else { break !self.trail[at] };
            causes = self.clauses[reason as usize].range();
            causes.start += 1;
        };
        let mut seen = earlier.clone();
        earlier.retain(|&literal| !self.is_redundant(literal, &mut seen));
        seen.iter().for_each(|literal| self.variables[literal.variable()].is_seen = false);
        earlier.push(implication_point);
        earlier
    }

    /// Whether a literal of a learnt clause follows from those that are `seen`. If so, its causes join those.
    fn is_redundant(&mut self, literal: Literal, seen: &mut Vec<Literal>) -> bool {
        let (known, mut pending) = (seen.len(), vec![literal]);
        while let Some(next) = pending.pop() {
            let Some(reason) = self.variables[next.variable()].reason else {
                seen.drain(known..).for_each(|literal| self.variables[literal.variable()].is_seen = false);
                return false;
            };
            for &cause in &self.literals[self.clauses[reason as usize].range()][1..] {
                let variable = &mut self.variables[cause.variable()];
                if variable.level > 0 && !std::mem::replace(&mut variable.is_seen, true) {
                    seen.push(cause);
                    pending.push(cause);
                }
            }
        }
        true
    }

    fn restart(&mut self) {
        self.backtrack(0);
        self.restarts += 1;
        self.next_restart = self.conflicts + CONFLICTS_IN_A_RESTART * luby(self.restarts);
        if self.conflicts >= self.next_reduction {
            self.next_reduction = self.conflicts + CONFLICTS_BETWEEN_REDUCTIONS;
            self.reduce();
        }
    }

    /// Drops the worse half of the learnt clauses. It runs before any decision, when no reason is needed.
    fn reduce(&mut self) {
        let (literals, clauses) = (std::mem::take(&mut self.literals), std::mem::take(&mut self.clauses));
        let (mut kept, mut learnt): (Vec<_>, Vec<_>) =
            clauses.into_iter().partition(|it| it.glue <= LOW_GLUE);
        learnt.sort_by_key(|clause| (clause.glue, clause.len));
        kept.extend(&learnt[..learnt.len() / 2]);
        self.watches.iter_mut().for_each(Vec::clear);
        for clause in kept {
            let literals = &literals[clause.range()];
            if literals.iter().all(|&literal| self.value(literal) != Some(true)) {
                self.attach(literals, clause.glue);
            }
        }
    }
}

/// The sequence 1, 1, 2, 1, 1, 2, 4, ..., counted from 1.
fn luby(mut index: u64) -> u64 {
    while !(index + 1).is_power_of_two() {
        index -= (1 << index.ilog2()) - 1;
    }
    index.div_ceil(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_truth_table_as_clauses_are_added() {
        let mut answers = [0; 2];
        for seed in 0..100 {
            let (mut random, mut solver) = (fastrand::Rng::with_seed(seed), Solver::new());
            let variables: Vec<_> = (0..10).map(|_| solver.add_variable()).collect();
            let mut some = |count| -> Vec<_> {
                (0..count).map(|_| variables[random.usize(..10)].is(random.bool())).collect()
            };
            let holds = |row: u32, it: &Literal| (row >> (it.variable() - 1) & 1 == 1) != it.is_negated();
            let (mut rows, mut clauses) = (Vec::from_iter(0..1 << 10), Vec::new());
            for _ in 0..60 {
                let (clause, assumed) = (some(3), some(2));
                rows.retain(|&row| clause.iter().any(|it| holds(row, it)));
                solver.add_clause(clause.iter().copied());
                clauses.push(clause);
                let expected = rows.iter().any(|&row| assumed.iter().all(|it| holds(row, it)));
                assert_eq!(solver.solve(&assumed, u64::MAX), Some(expected), "seed {seed}");
                let is_true = |&it: &Literal| solver.value(it).unwrap_or(it.is_negated());
                assert!(!expected || clauses.iter().all(|clause| clause.iter().any(is_true)));
                answers[usize::from(expected)] += 1;
            }
        }
        assert!(answers.iter().all(|&count| count > 1000), "{answers:?}");
    }

    #[test]
    fn a_long_proof_survives_pauses_and_reductions() {
        const HOLES: usize = 8;
        let mut solver = Solver::new();
        let pigeons = [(); HOLES + 1].map(|()| [(); HOLES].map(|()| solver.add_variable()));
        let needs_a_hole = solver.add_variable();
        for (index, pigeon) in pigeons.iter().enumerate() {
            solver.add_clause(pigeon.iter().copied().chain((index == 0).then_some(!needs_a_hole)));
            for (&a, &b) in pigeons[..index].iter().flat_map(|other| pigeon.iter().zip(other)) {
                solver.add_clause([!a, !b]);
            }
        }
        let answer = std::iter::repeat_with(|| solver.solve(&[needs_a_hole], 100)).flatten().next();
        assert_eq!(answer, Some(false));
        assert!(solver.conflicts > CONFLICTS_BETWEEN_REDUCTIONS);
        assert_eq!(solver.solve(&[], u64::MAX), Some(true));
    }
}
