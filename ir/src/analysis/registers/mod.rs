//! Out-of-SSA translation: a virtual register for each value, and moves in the place of phis.
//!
//! ```text
//! %x: u32 = if %c {             if r0 {
//!   %a = ineg %p                  r2 = ineg r1       %a and %x share r2, so this edge needs no move
//!   yield %a                    } else {
//! } else { yield 2 }              r2 = 2
//!                               }
//! ```
//!
//! Each edge of the control-flow graph is a parallel copy into its successor's phis. No edge is critical, so a copy never
//! overwrites a phi on a path that still needs its old value (the lost-copy problem). A phi is coalesced with each of its
//! arguments unless their live ranges overlap, starting with the most deeply nested loops. The copies that remain on each
//! edge are then [put in order](sequence), with a spare register to break any cycle.

mod ranges;
mod sequence;

use std::cmp::Reverse;
use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use super::{Block, Cfg, Divergence};
use crate::{Type, Value};
use ranges::{LiveRanges, RangeSet};

/// A virtual register, which holds a value of any one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(u32);

impl Register {
    /// Its place among [`Registers::iter`], from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an allocator needs to know of a [`Register`].
#[derive(Clone, Debug)]
pub struct RegisterData {
    ty: Type,
    is_uniform: bool,
    live: RangeSet,
}

impl RegisterData {
    /// The type of what it holds.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Whether one copy of it serves a whole subgroup. Only [`Registers::for_subgroups`] makes such.
    pub fn is_uniform(&self) -> bool {
        self.is_uniform
    }

    /// The points at which it is in use, as ranges in order. Registers that share no point can share storage.
    ///
    /// Each instruction and each block's end takes two points, counted in the order of the blocks: an even one
    /// where it reads, and the next where it writes.
    pub fn live_ranges(&self) -> impl DoubleEndedIterator<Item = Range<u32>> {
        self.live.iter()
    }

    /// The range from its first point to its last.
    pub fn live_span(&self) -> Range<u32> {
        self.live_ranges().reduce(|first, last| first.start..last.end).unwrap_or_default()
    }
}

/// Where a back end finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// In this register.
    Register(Register),
    /// In no register: it is this constant, or this expression over specialization constants.
    Constant(Value),
}

/// A copy into a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// The register that it writes.
    pub to: Register,
    /// What it reads.
    pub from: Home,
}

/// A function out of SSA form. The module does not change: a back end reads this beside it.
///
/// Each instruction reads and writes the registers [of](Self::of) its operands and results, and each block
/// does its [moves](Self::moves) just before its terminator.
///
/// ```
/// # use tepui_ir::{Module, analysis::{Cfg, Registers}};
/// let module = Module::parse(
///     "tepui 1
///      fn @swap_for_ever(%x: u32, %y: u32) {
///        ^again: loop (%a: u32 = %x, %b: u32 = %y) {
///          continue ^again, %a, %b
///        } continuing (%c: u32, %d: u32) { repeat %d, %c }
///        unreachable
///      }",
/// )?;
/// let cfg = Cfg::new(&module, module.functions()[0]);
/// let registers = Registers::new(&cfg);
/// // Only the swap is left, through a third register.
/// assert_eq!(cfg.blocks().map(|block| registers.moves(block).len()).sum::<usize>(), 3);
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Debug)]
pub struct Registers<'c> {
    cfg: &'c Cfg<'c>,
    of_value: FxHashMap<Value, Register>,
    registers: Vec<RegisterData>,
    moves: Vec<Vec<Move>>,
}

impl<'c> Registers<'c> {
    /// Assigns registers for a machine on which each invocation has its own.
    pub fn new(cfg: &'c Cfg<'c>) -> Self {
        Self::assign(cfg, None)
    }

    /// Registers for a machine that also has some for the whole subgroup, which uniform values go in.
    ///
    /// The subgroup must run the blocks in their order, and skip a block that no invocation is in. A uniform
    /// register then stays live while invocations that need it wait for others, as it must, since writes to it
    /// ignore the execution mask.
    pub fn for_subgroups(cfg: &'c Cfg<'c>, divergence: &Divergence<'_>) -> Self {
        Self::assign(cfg, Some(divergence))
    }

    /// Where a value is. One that is defined in code that no path reaches is nowhere, and counts as a constant.
    pub fn of(&self, value: Value) -> Home {
        let value = self.cfg.module().resolve(value);
        self.of_value.get(&value).map_or(Home::Constant(value), |&register| Home::Register(register))
    }

    /// The moves that end a block, in the order that they must run in. An undefined value takes none.
    pub fn moves(&self, block: Block) -> &[Move] {
        &self.moves[block.index()]
    }

    /// Every register.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Register, &RegisterData)> {
        self.registers.iter().enumerate().map(|(index, data)| (Register(index as u32), data))
    }

    fn assign(cfg: &'c Cfg<'c>, divergence: Option<&Divergence<'_>>) -> Self {
        let module = cfg.module();
        let LiveRanges { numbers, values, ends } = LiveRanges::new(cfg, divergence);
        let singles = values.into_iter().map(|(value, live)| {
            let is_uniform = divergence.is_some_and(|divergence| divergence.is_uniform(value));
            RegisterData { ty: module.type_of(value), is_uniform, live }
        });
        let mut classes =
            CongruenceClasses { leaders: (0..singles.len() as u32).collect(), data: singles.collect() };

        let mut blocks: Vec<Block> = cfg.blocks().collect();
        blocks.sort_by_key(|&block| Reverse(cfg.loop_depth(block)));
        for (phi, argument) in blocks.into_iter().flat_map(|block| copies(cfg, block)) {
            if let Some(&argument) = numbers.get(&argument) {
                classes.join_if_apart(numbers[&phi], argument);
            }
        }

        let (renumbered, registers) = classes.finish();
        let of_value =
            numbers.into_iter().map(|(value, number)| (value, renumbered[number as usize])).collect();
        let mut this = Self { cfg, of_value, registers, moves: Vec::with_capacity(ends.len()) };
        cfg.blocks().zip(ends).for_each(|(block, end)| this.add_moves(block, end));
        this
    }

    fn add_moves(&mut self, block: Block, end: Range<u32>) {
        let parallel: Vec<Move> = copies(self.cfg, block)
            .filter(|&(_, argument)| !self.cfg.module().is_undef(argument))
            .map(|(phi, argument)| Move { to: self.of_value[&phi], from: self.of(argument) })
            .filter(|each| each.from != Home::Register(each.to))
            .collect();
        let moves = sequence::in_order(&parallel, |like| {
            self.registers.push(RegisterData { live: RangeSet::default(), ..self.registers[like.index()] });
            Register(self.registers.len() as u32 - 1)
        });
        // The moves run one by one, so an allocator must keep all their registers apart.
        for each in &moves {
            self.registers[each.to.index()].live.insert(end.clone());
            if let Home::Register(from) = each.from {
                self.registers[from.index()].live.insert(end.clone());
            }
        }
        self.moves.push(moves);
    }
}

impl Index<Register> for Registers<'_> {
    type Output = RegisterData;

    fn index(&self, register: Register) -> &RegisterData {
        &self.registers[register.index()]
    }
}

/// The parallel copy that ends a block: each phi of its successor, with what it is given.
fn copies<'c>(cfg: &'c Cfg<'_>, block: Block) -> impl Iterator<Item = (Value, Value)> + 'c {
    let phis = cfg.successors(block).first().map_or(&[][..], |&successor| cfg.phis(successor));
    phis.iter().copied().zip(cfg.arguments(block).iter().copied())
}

/// Sets of values that share a register, as a union-find forest. A leader has its set's data.
struct CongruenceClasses {
    leaders: Vec<u32>,
    data: Vec<RegisterData>,
}

impl CongruenceClasses {
    fn leader(&mut self, number: u32) -> usize {
        let mut at = number as usize;
        while self.leaders[at] as usize != at {
            self.leaders[at] = self.leaders[self.leaders[at] as usize];
            at = self.leaders[at] as usize;
        }
        at
    }

    fn join_if_apart(&mut self, a: u32, b: u32) {
        let mut pair = [self.leader(a), self.leader(b)];
        pair.sort_by_key(|&leader| self.data[leader].live.len());
        let Ok([small, large]) = self.data.get_disjoint_mut(pair) else { return };
        if small.is_uniform == large.is_uniform && !small.live.iter().any(|range| large.live.overlaps(&range))
        {
            std::mem::take(&mut small.live).iter().for_each(|range| large.live.insert(range));
            self.leaders[pair[0]] = pair[1] as u32;
        }
    }

    /// Each value's register, and the registers.
    fn finish(mut self) -> (Vec<Register>, Vec<RegisterData>) {
        let count = self.data.len() as u32;
        let mut of_leader = vec![None; count as usize];
        let mut registers = Vec::new();
        let register_of = |number| {
            let leader = self.leader(number);
            *of_leader[leader].get_or_insert_with(|| {
                let data = &mut self.data[leader];
                registers.push(RegisterData { live: std::mem::take(&mut data.live), ..*data });
                Register(registers.len() as u32 - 1)
            })
        };
        ((0..count).map(register_of).collect(), registers)
    }
}
