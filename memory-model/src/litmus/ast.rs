//! The syntax tree of a test's program, which both syntaxes are parsed into.

use std::collections::BTreeSet;

use tepui_ir::AluOp;

use super::opcode::Opcode;
use crate::execution::MAX_THREADS;
use crate::formula::{Condition, Term};
use crate::source::{Parsed, Scanner};

/// Bounds the work of looking names up, and keeps a test within what can be explored.
const MAX_ITEMS: usize = 1000;

#[derive(Default)]
pub(super) struct ParsedTest<'a> {
    pub(super) locations: Vec<NamedLocation<'a>>,
    /// Those of all threads.
    pub(super) registers: Vec<Register>,
    pub(super) threads: Vec<ThreadCode<'a>>,
    /// Pairs of locations that are the same memory. The second has the initial value.
    pub(super) aliases: Vec<(usize, usize)>,
    pub(super) system_order: BTreeSet<(usize, usize)>,
    pub(super) filter: Option<Condition>,
    /// What its claims mention.
    pub(super) mentioned: Vec<Term>,
}

pub(super) struct NamedLocation<'a> {
    pub(super) name: &'a str,
    pub(super) initial: u32,
}

pub(super) struct Register {
    pub(super) thread: usize,
    pub(super) number: u32,
    pub(super) initial: u32,
}

pub(super) struct ThreadCode<'a> {
    /// The number that the test knows the thread by.
    pub(super) id: u32,
    pub(super) groups: [u32; 3],
    /// Each instruction, with its offset in the source.
    pub(super) lines: Vec<(usize, Instruction<'a>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Number(u32),
    Register(usize),
}

pub(super) enum Instruction<'a> {
    Access { opcode: Opcode<'a>, location: usize, result: Option<usize>, data: Option<Operand> },
    Barrier { opcode: Opcode<'a>, barrier_group: Option<String>, quorum: Option<u32> },
    Compute { op: AluOp, result: usize, operands: [Operand; 2] },
    Label(&'a str),
    Jump { label: &'a str, condition: Option<(AluOp, [Operand; 2])> },
}

impl<'a> ParsedTest<'a> {
    /// Reads a location's name. One that is new starts as 0.
    pub(super) fn location(&mut self, s: &mut Scanner<'a>) -> Parsed<usize> {
        if s.sees_number() {
            return Err(s.expected("a location"));
        }
        check_limit(self.locations.len(), MAX_ITEMS, "locations", s)?;
        let name = s.word("a location")?;
        Ok(self.locations.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.locations.push(NamedLocation { name, initial: 0 });
            self.locations.len() - 1
        }))
    }

    /// A thread's register. One that is new starts as 0.
    pub(super) fn register(&mut self, thread: usize, number: u32) -> usize {
        let found = self.registers.iter().position(|known| (known.thread, known.number) == (thread, number));
        found.unwrap_or_else(|| {
            self.registers.push(Register { thread, number, initial: 0 });
            self.registers.len() - 1
        })
    }

    pub(super) fn add_thread(&mut self, id: u32, groups: [u32; 3], at: &Scanner) -> Parsed<()> {
        if self.threads.iter().any(|thread| thread.id == id) {
            return Err(at.error(format!("there is a thread {id} already")));
        }
        check_limit(self.threads.len(), MAX_THREADS, "threads", at)?;
        self.threads.push(ThreadCode { id, groups, lines: Vec::new() });
        Ok(())
    }

    pub(super) fn thread(&self, id: u32, at: &Scanner) -> Parsed<usize> {
        let found = self.threads.iter().position(|thread| thread.id == id);
        found.ok_or_else(|| at.error(format!("there is no thread {id}")))
    }

    pub(super) fn add_line(
        &mut self,
        thread: usize,
        instruction: Instruction<'a>,
        at: &Scanner,
    ) -> Parsed<()> {
        check_limit(
            self.threads.iter().map(|thread| thread.lines.len()).sum(),
            MAX_ITEMS,
            "instructions",
            at,
        )?;
        self.threads[thread].lines.push((at.offset, instruction));
        Ok(())
    }
}

pub(super) fn check_limit(count: usize, most: usize, what: &str, at: &Scanner) -> Parsed<()> {
    if count < most { Ok(()) } else { Err(at.error(format!("a test may have at most {most} {what}"))) }
}
