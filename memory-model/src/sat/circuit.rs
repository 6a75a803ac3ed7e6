//! A circuit of AND gates and inverters, whose inputs the solver chooses.
//!
//! Constants are folded and equal gates are shared, so what two models have in common is built once. A gate
//! becomes clauses (Tseitin's) only when a requirement or a question depends on it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::solver::{Literal, Solver};

#[derive(Default)]
struct Gate {
    /// `None` for an input.
    operands: Option<Rc<[Literal]>>,
    has_clauses: bool,
}

pub(crate) struct Circuit {
    solver: Solver,
    /// One for each variable. Operands come before their gates.
    gates: Vec<Gate>,
    shared: FxHashMap<Rc<[Literal]>, Literal>,
    /// The value of each variable in the last solution.
    solution: Vec<bool>,
}

impl Circuit {
    pub(crate) fn new() -> Self {
        let gates = vec![Gate::default()];
        Self { solver: Solver::new(), gates, shared: FxHashMap::default(), solution: Vec::new() }
    }

    pub(crate) fn input(&mut self) -> Literal {
        self.gates.push(Gate::default());
        self.solver.add_variable()
    }

    /// An input that can be true only where all these are.
    pub(crate) fn input_if<const N: usize>(&mut self, conditions: [Literal; N]) -> Literal {
        if conditions.contains(&Literal::FALSE) {
            return Literal::FALSE;
        }
        let input = self.input();
        conditions.into_iter().for_each(|condition| self.require([!input, condition]));
        input
    }

    /// Inputs of which exactly one is true if `condition` is, and otherwise none.
    pub(crate) fn one_of(&mut self, count: usize, condition: Literal) -> Vec<Literal> {
        if count == 1 {
            return vec![condition];
        }
        let inputs: Vec<_> = (0..count).map(|_| self.input_if([condition])).collect();
        self.require_one(inputs.iter().copied().chain([!condition]));
        inputs
    }

    pub(crate) fn and(&mut self, operands: impl IntoIterator<Item = Literal>) -> Literal {
        let mut kept = Vec::new();
        for operand in operands {
            match operand {
                Literal::FALSE => return Literal::FALSE,
                Literal::TRUE => {}
                _ => kept.push(operand),
            }
        }
        kept.sort_unstable();
        kept.dedup();
        match kept[..] {
            [] => Literal::TRUE,
            [only] => only,
            _ if kept.windows(2).any(|pair| pair[0] == !pair[1]) => Literal::FALSE,
            _ => self.shared.get(&kept[..]).copied().unwrap_or_else(|| {
                let (operands, output) = (Rc::<[_]>::from(kept), self.input());
                self.gates[output.variable()].operands = Some(operands.clone());
                self.shared.insert(operands, output);
                output
            }),
        }
    }

    pub(crate) fn or(&mut self, operands: impl IntoIterator<Item = Literal>) -> Literal {
        !self.and(operands.into_iter().map(|operand| !operand))
    }

    /// Whether both literals of some pair are true.
    pub(crate) fn any_pair(&mut self, pairs: impl IntoIterator<Item = (Literal, Literal)>) -> Literal {
        let both: Vec<_> = pairs.into_iter().map(|(a, b)| self.and([a, b])).collect();
        self.or(both)
    }

    pub(crate) fn differ(&mut self, a: Literal, b: Literal) -> Literal {
        self.any_pair([(a, !b), (!a, b)])
    }

    /// Requires one of these to be true.
    pub(crate) fn require(&mut self, clause: impl IntoIterator<Item = Literal>) {
        let clause: Vec<_> = clause.into_iter().collect();
        self.add_clauses_of(&clause);
        self.solver.add_clause(clause);
    }

    /// Requires exactly one of these to be true.
    pub(crate) fn require_one(&mut self, literals: impl IntoIterator<Item = Literal>) {
        let literals: Vec<_> = literals.into_iter().collect();
        for (index, &a) in literals.iter().enumerate() {
            literals[..index].iter().for_each(|&b| self.require([!a, !b]));
        }
        self.require(literals);
    }

    /// Requires two lists to be equal where `condition` is true.
    pub(crate) fn require_equal_if(&mut self, condition: Literal, a: &[Literal], b: &[Literal]) {
        for (&a, &b) in a.iter().zip(b) {
            self.require([!condition, !a, b]);
            self.require([!condition, a, !b]);
        }
    }

    fn add_clauses_of(&mut self, outputs: &[Literal]) {
        let mut pending = outputs.to_vec();
        while let Some(literal) = pending.pop() {
            let (output, gate) = (Literal::of(literal.variable()), &mut self.gates[literal.variable()]);
            let is_new = !std::mem::replace(&mut gate.has_clauses, true);
            let Some(operands) = gate.operands.as_deref().filter(|_| is_new) else { continue };
            operands.iter().for_each(|&operand| self.solver.add_clause([!output, operand]));
            self.solver.add_clause(operands.iter().map(|&operand| !operand).chain([output]));
            pending.extend(operands);
        }
    }

    /// Whether some inputs meet the requirements and make the assumptions true. `None` if that is still open after
    /// this many conflicts; asking again goes on from there.
    pub(crate) fn solve(&mut self, assumptions: &[Literal], most_conflicts: u64) -> Option<bool> {
        self.add_clauses_of(assumptions);
        let answer = self.solver.solve(assumptions, most_conflicts);
        if answer == Some(true) {
            self.solution.clear();
            for (variable, gate) in self.gates.iter().enumerate() {
                let value = match &gate.operands {
                    Some(operands) => operands.iter().all(|&operand| self.value(operand)),
                    None => self.solver.value(Literal::of(variable)) == Some(true),
                };
                self.solution.push(value);
            }
        }
        answer
    }

    /// The value, in the last solution, of a literal that was made before that was found.
    pub(crate) fn value(&self, literal: Literal) -> bool {
        self.solution[literal.variable()] != literal.is_negated()
    }
}
