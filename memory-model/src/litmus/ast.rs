//! The syntax tree of a test's program, which every syntax is parsed into.

use std::collections::{BTreeMap, BTreeSet};

use tepui_ir::{AluOp, Semantics};

use super::opcode::Opcode;
use crate::execution::{Dialect, LocationTraits, MAX_THREADS, Sets};
use crate::formula::{Condition, Term};
use crate::source::{Parsed, Scanner};

/// Bounds the work of looking names up, and keeps a test within what can be explored.
const MAX_ITEMS: usize = 1000;
/// The number of every register that holds a part of an expression, and is no part of an outcome.
pub(super) const TEMPORARY: u32 = u32::MAX;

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
    pub(super) dialect: Dialect,
    /// Those of the first locations.
    pub(super) location_traits: Vec<LocationTraits>,
    /// For a location that is an array, the initial values after the first.
    pub(super) further_elements: BTreeMap<usize, Vec<u32>>,
    /// The names of the registers that are variables of C.
    pub(super) variables: BTreeMap<usize, &'a str>,
    /// Registers that are taken to keep their initial values, each with the offset of such a use.
    pub(super) constant_registers: Vec<(usize, usize)>,
    /// The registers that the test gives initial values.
    pub(super) declared_registers: BTreeSet<usize>,
    /// The names of those that a claim mentions, and that have no initial value and are never set.
    pub(super) unset_registers: BTreeSet<String>,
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
    Access {
        opcode: Opcode<'a>,
        location: usize,
        result: Option<usize>,
        data: Option<Operand>,
    },
    Barrier {
        opcode: Opcode<'a>,
        barrier_group: Option<String>,
        quorum: Option<u32>,
    },
    Compute {
        op: AluOp,
        result: usize,
        operands: [Operand; 2],
    },
    Label(&'a str),
    Jump {
        label: &'a str,
        condition: Option<(AluOp, [Operand; 2])>,
    },
    // The second operand unless the first is 0, and else the third.
    Select {
        result: usize,
        operands: [Operand; 3],
    },
    // The operands are the expected value and the new one. The result is the old one.
    CompareExchange {
        opcode: Opcode<'a>,
        failure: Semantics,
        location: usize,
        result: usize,
        operands: [Operand; 2],
    },
    // An access or a compare-exchange, of the element with this index.
    Element(Operand, Box<Self>),
}

impl Instruction<'_> {
    pub(super) fn copy(result: usize, value: Operand) -> Self {
        Self::Compute { op: AluOp::IAdd, result, operands: [value, Operand::Number(0)] }
    }

    pub(super) fn at_element(self, index: Option<Operand>) -> Self {
        if let Some(index) = index { Self::Element(index, Box::new(self)) } else { self }
    }

    /// What kind of access it is, if it is one.
    pub(super) fn access_sets(&self) -> Sets {
        match self {
            Self::Access { opcode, .. } | Self::CompareExchange { opcode, .. } => opcode.sets,
            Self::Element(_, access) => access.access_sets(),
            _ => Sets::empty(),
        }
    }

    /// The register that it sets.
    pub(super) fn result(&self) -> Option<usize> {
        match *self {
            Self::Access { result, .. } => result,
            Self::Compute { result, .. }
            | Self::Select { result, .. }
            | Self::CompareExchange { result, .. } => Some(result),
            Self::Element(_, ref access) => access.result(),
            Self::Barrier { .. } | Self::Label(_) | Self::Jump { .. } => None,
        }
    }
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

    /// Whether any instruction sets a register.
    pub(super) fn sets(&self, register: usize) -> bool {
        self.threads[self.registers[register].thread]
            .lines
            .iter()
            .any(|(_, it)| it.result() == Some(register))
    }

    pub(super) fn temporary(&mut self, thread: usize) -> usize {
        self.registers.push(Register { thread, number: TEMPORARY, initial: 0 });
        self.registers.len() - 1
    }

    /// The register of a thread's variable.
    pub(super) fn variable(&self, thread: usize, name: &str) -> Option<usize> {
        let found =
            self.variables.iter().find(|&(&it, &known)| known == name && self.registers[it].thread == thread);
        found.map(|(&register, _)| register)
    }

    pub(super) fn add_variable(&mut self, thread: usize, name: &'a str, at: &Scanner) -> Parsed<usize> {
        check_limit(self.variables.len(), MAX_ITEMS, "variables", at)?;
        let register = self.register(thread, self.variables.len() as u32);
        self.variables.insert(register, name);
        Ok(register)
    }

    pub(super) fn traits(&mut self, location: usize) -> &mut LocationTraits {
        self.location_traits.resize_with(self.locations.len(), LocationTraits::default);
        &mut self.location_traits[location]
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
