//! Turns a solution for an unknown execution into a program, and the outcome that singles the execution out.
//!
//! Each write writes a number of its own, so the registers tell what each read reads from, and a location's final
//! value tells which write came last.

use super::program::{self, Branch, Data, Instruction, Program, ThreadCode};
use super::unknown::UnknownExecution;
use crate::execution::Sets;
use crate::sat::{Circuit, Literal};

/// A test that may tell two models apart. Isomorphic executions give equal candidates.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Candidate {
    /// The text up to the claim.
    pub(super) program: String,
    pub(super) outcome: String,
}

impl UnknownExecution {
    /// The candidate of the circuit's last solution: the least over all orders of threads that are equally long.
    pub(super) fn candidate(&self, c: &Circuit) -> Candidate {
        let mut orders = vec![Vec::new()];
        for place in &self.threads {
            let extensions = |order: &Vec<usize>| -> Vec<_> {
                let fits =
                    |thread: &usize| self.threads[*thread].len() == place.len() && !order.contains(thread);
                (0..self.threads.len()).filter(fits).map(|thread| [order, &[thread][..]].concat()).collect()
            };
            orders = orders.iter().flat_map(extensions).collect();
        }
        let candidates = orders.iter().map(|order| Decoder::new(self, c, order).candidate());
        candidates.min().expect("the threads have an order")
    }

    /// The literals that make up the execution, and so tell it from every other.
    pub(super) fn literals(&self) -> Vec<Literal> {
        let relations = [&self.system_order, &self.reads_from, &self.coherence, &self.data];
        let mut literals: Vec<_> = self.groups.iter().chain(relations).flat_map(|it| it.entries()).collect();
        for event in &self.events {
            literals.extend(event.sets.iter().map(|it| &it.1).chain(&event.tags).chain(&event.locations));
            literals.extend([event.is_alias, event.starts_update, event.branches]);
        }
        literals
    }
}

struct Decoder<'a> {
    execution: &'a UnknownExecution,
    solution: &'a Circuit,
    /// The threads, and their events, in the order in which the test lists them.
    threads: &'a [usize],
    events: Vec<usize>,
}

impl<'a> Decoder<'a> {
    fn new(execution: &'a UnknownExecution, solution: &'a Circuit, threads: &'a [usize]) -> Self {
        let events = threads.iter().flat_map(|&thread| execution.threads[thread].clone()).collect();
        Self { execution, solution, threads, events }
    }

    fn is(&self, event: usize, set: Sets) -> bool {
        self.solution.value(self.execution.events[event].is(set))
    }

    fn writes(&self) -> impl Iterator<Item = usize> {
        self.events.iter().copied().filter(|&event| self.is(event, Sets::W))
    }

    /// A thread's reads, in the order of their registers.
    fn reads(&self, thread: usize) -> impl Iterator<Item = usize> {
        self.execution.threads[thread].clone().filter(|&event| self.is(event, Sets::R))
    }

    /// An access's location, numbered by first use in the test.
    fn location(&self, access: usize) -> Option<usize> {
        let of = |event: usize| {
            self.execution.events[event].locations.iter().position(|&it| self.solution.value(it))
        };
        Some(rank_by_first_use(self.events.iter().filter_map(|&event| of(event)), of(access)?))
    }

    fn candidate(&self) -> Candidate {
        let order = &self.execution.system_order;
        let is_ordered =
            |&(a, b): &(usize, usize)| self.solution.value(order[(self.threads[a], self.threads[b])]);
        let program = Program {
            threads: self.threads.iter().map(|&thread| self.thread(thread)).collect(),
            system_order: order.pairs().filter(is_ordered).collect(),
        };
        Candidate { program: program.text("difference"), outcome: self.outcome() }
    }

    fn thread(&self, thread: usize) -> ThreadCode {
        let groups = self.execution.groups.each_ref().map(|group| {
            let leader =
                |of: usize| (0..of).find(|&other| self.solution.value(group[(other, of)])).unwrap_or(of);
            rank_by_first_use(self.threads.iter().map(|&other| leader(other)), leader(thread))
        });
        let (mut events, mut code) = (self.execution.threads[thread].clone(), Vec::new());
        while let Some(first) = events.next() {
            let is_update = self.solution.value(self.execution.events[first].starts_update);
            code.push(self.instruction(first, is_update.then(|| events.next()).flatten().unwrap_or(first)));
        }
        ThreadCode { groups, code }
    }

    /// The instruction with this first and this last event, which differ only in a read-modify-write.
    fn instruction(&self, first: usize, last: usize) -> Instruction {
        let (execution, holds) = (self.execution, |literal| self.solution.value(literal));
        let event = &execution.events[first];
        let sets = event.sets.iter().chain(&execution.events[last].sets).filter(|it| holds(it.1));
        let sources =
            self.reads(event.thread).enumerate().filter(|&(_, read)| holds(execution.data[(read, last)]));
        let sources: Vec<_> = sources.map(|(register, _)| register).collect();
        Instruction {
            sets: sets.map(|it| it.0).collect(),
            tags: execution
                .tags
                .iter()
                .zip(&event.tags)
                .filter(|it| holds(*it.1))
                .map(|it| it.0.clone())
                .collect(),
            location: self.location(first).unwrap_or(0),
            is_alias: holds(event.is_alias),
            data: if sources.is_empty() { Data::Constant } else { Data::DependentOn(sources) },
            branch: holds(event.branches).then_some(Branch::ToNext),
        }
    }

    fn outcome(&self) -> String {
        let (execution, holds) = (self.execution, |literal| self.solution.value(literal));
        let mut values = Vec::new();
        for (id, &thread) in self.threads.iter().enumerate() {
            for (register, read) in self.reads(thread).enumerate() {
                let source = self.writes().position(|write| holds(execution.reads_from[(write, read)]));
                values.push((program::register_name(id, register), source.map_or(0, |it| it as u32 + 1)));
            }
        }
        let mut last_writes = Vec::new();
        for (number, write) in (1..).zip(self.writes()) {
            let overwrites = self.writes().any(|other| holds(execution.coherence[(other, write)]));
            if overwrites && !self.writes().any(|other| holds(execution.coherence[(write, other)])) {
                last_writes.extend(self.location(write).map(|location| (location, number)));
            }
        }
        last_writes.sort_unstable();
        values
            .extend(last_writes.into_iter().map(|(at, number)| (program::location_name(at).into(), number)));
        program::condition(values)
    }
}

/// How many different items come before the first that is `wanted`.
fn rank_by_first_use(items: impl Iterator<Item = usize>, wanted: usize) -> usize {
    items.take_while(|&item| item != wanted).collect::<std::collections::BTreeSet<_>>().len()
}
