//! Follows which reads each value was computed from, through registers and private memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::memory::{ByteRange, Memory};
use crate::program::step::{LoadStore, LoweredAddress, Register, Request, Span, Step};

type Reads = BTreeSet<usize>;

/// The earlier reads of one invocation that an access depends on, by their numbers.
///
/// They follow the code as it is written: `x - x` depends on `x`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependencies {
    /// Those that its address was computed from.
    pub address: BTreeSet<usize>,
    /// Those that the value that it writes was computed from.
    pub data: BTreeSet<usize>,
    /// Those that decided any branch before it.
    pub control: BTreeSet<usize>,
}

/// Its maps hold only what depends on some read, so that it is cheap to clone.
#[derive(Clone, Debug, Default)]
pub(super) struct DependencyTracker {
    registers: BTreeMap<Register, Reads>,
    private_bytes: BTreeMap<usize, Reads>,
    /// For the value that is being stored.
    stored: Reads,
    control: Reads,
}

impl DependencyTracker {
    pub(super) fn of_access(&self, mem_op: &LoadStore, writes: bool) -> Dependencies {
        let data = if writes { self.stored.clone() } else { Reads::new() };
        Dependencies { address: self.of([one(mem_op.pointer)]), data, control: self.control.clone() }
    }

    /// For an operation that takes its address and its data from these operands.
    pub(super) fn of_operands(&self, address: &[Span], data: &[Span]) -> Dependencies {
        let of = |spans: &[Span]| self.of(spans.iter().copied().map(Span::range));
        Dependencies { address: of(address), data: of(data), control: self.control.clone() }
    }

    pub(super) fn step(&mut self, step: &Step) {
        match *step {
            Step::Move { to, from, len } | Step::Resize { to, from, len, .. } => {
                (0..len).for_each(|i| self.derive(one(to + i), [one(from + i)]))
            }
            Step::Select { to, condition, from: [a, b], len } => {
                (0..len).for_each(|i| self.derive(one(to + i), [condition, a + i, b + i].map(one)));
            }
            Step::Lanes(ref alu) => {
                for (lane, to) in alu.results[0].range().enumerate() {
                    self.derive(one(to), alu.operands.map(|span| one(span.start + lane.min(span.len - 1))));
                }
            }
            Step::Alu(ref alu) => {
                alu.results
                    .iter()
                    .for_each(|result| self.derive(result.range(), alu.operands.map(Span::range)));
            }
            Step::Offset { to, pointer, .. } => self.derive(one(to), [one(pointer)]),
            Step::Index { to, pointer, index, .. } | Step::Descriptor { to, array: pointer, index, .. } => {
                self.derive(one(to), [one(pointer), index.range()]);
            }
            Step::ToPointer { to, ref lowered, .. } => match **lowered {
                LoweredAddress::Block { offset, .. }
                | LoweredAddress::Device(offset)
                | LoweredAddress::Table { key: offset, .. } => self.derive(one(to), [offset.range()]),
                LoweredAddress::Buffer { index, offset, .. } => {
                    self.derive(one(to), [one(index), offset.range()])
                }
            },
            Step::Query { to, pointers, .. } => self.derive(to.range(), pointers.map(one)),
            Step::Branch { condition, .. } | Step::Switch { selector: condition, .. } => {
                self.control.extend(self.of([one(condition)]));
            }
            Step::Request(ref request) => {
                for result in &request.results {
                    self.derive(result.range(), request.operands.iter().copied().map(Span::range));
                }
            }
            Step::Undefine(ref bytes) => self.private_bytes.retain(|byte, _| !bytes.contains(byte)),
            _ => {}
        }
    }

    /// `read` is the number that the load gets if it is an event.
    pub(super) fn load(&mut self, mem_op: &LoadStore, range: ByteRange, register: Register, read: usize) {
        let mut reads = self.of([one(mem_op.pointer)]);
        match range.memory {
            Memory::Private => {
                reads.extend(self.private_bytes.range(bytes(range)).flat_map(|(_, reads)| reads))
            }
            Memory::PushConstants => {}
            _ if range.size == 0 => {}
            _ => reads = Reads::from([read]),
        }
        set(&mut self.registers, one(register), &reads);
    }

    /// Makes the results of an image read or a subgroup operation depend on the reads with these numbers too.
    pub(super) fn receive(&mut self, request: &Request, reads: Range<usize>) {
        for register in request.results.iter().flat_map(|result| result.range()) {
            self.registers.entry(register).or_default().extend(reads.clone());
        }
    }

    pub(super) fn store(&mut self, range: ByteRange, sources: &[Register]) {
        self.stored = self.of(sources.iter().copied().map(one));
        if range.memory == Memory::Private {
            set(&mut self.private_bytes, bytes(range), &self.stored);
        }
    }

    fn of(&self, sources: impl IntoIterator<Item = Range<Register>>) -> Reads {
        let entries = sources.into_iter().flat_map(|range| self.registers.range(range));
        entries.flat_map(|(_, reads)| reads).copied().collect()
    }

    fn derive(&mut self, results: Range<Register>, sources: impl IntoIterator<Item = Range<Register>>) {
        let reads = self.of(sources);
        set(&mut self.registers, results, &reads);
    }
}

fn set(map: &mut BTreeMap<usize, Reads>, keys: Range<usize>, reads: &Reads) {
    for key in keys {
        if reads.is_empty() {
            map.remove(&key)
        } else {
            map.insert(key, reads.clone())
        };
    }
}

fn one(register: Register) -> Range<Register> {
    register..register + 1
}

fn bytes(range: ByteRange) -> Range<usize> {
    range.offset..range.offset + usize::from(range.size)
}
