//! Pointers, and the checks on an access through one.
//!
//! A pointer is 64 bits, so that it can be stored like any other value. With the top bit clear it is a device
//! address, or null. Otherwise it names an object and an offset from its start, so that an access which
//! leaves its variable is caught even where another variable follows.

use std::ops::Range;

use super::step::{Bound, LoadStore, LoweredAddress, PtrQuery, Span};
use super::{Object, Program};
use crate::error::Fault;
use crate::error::FindingKind::{Misaligned, NullPointer, OutOfBounds, ReadOnly, Unbound, UndefinedAddress};
use crate::job::GUARD;
use crate::memory::{Cell, Memory, low_bits};

const NAMES_OBJECT: u64 = 1 << 63;
/// Set if one of the derefs that made the pointer had an index outside its array.
const OUT_OF_RANGE: u64 = 1 << 62;
const OFFSET_BITS: u32 = 40;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;
/// What the offset field holds for the object's first byte.
const ORIGIN: u64 = 1 << (OFFSET_BITS - 1);

pub(crate) fn to(object: usize) -> u64 {
    NAMES_OBJECT | (object as u64) << OFFSET_BITS | ORIGIN
}

/// The object that a pointer names, unless it is a device address or null.
pub(crate) fn named_object(pointer: u64) -> Option<usize> {
    (pointer & NAMES_OBJECT != 0).then(|| object_of(pointer))
}

pub(crate) fn object_of(pointer: u64) -> usize {
    ((pointer & !(NAMES_OBJECT | OUT_OF_RANGE)) >> OFFSET_BITS) as usize
}

#[inline]
pub(crate) fn moved(pointer: Cell, bytes: i64) -> Cell {
    let bits = match pointer.bits & NAMES_OBJECT {
        0 => pointer.bits.wrapping_add_signed(bytes),
        _ => {
            let offset = (pointer.bits & OFFSET_MASK).saturating_add_signed(bytes).min(OFFSET_MASK);
            pointer.bits & !OFFSET_MASK | offset
        }
    };
    Cell { bits, ..pointer }
}

/// The integer in these registers, signed and clamped to 64 bits, and whether it is defined.
#[inline]
pub(crate) fn signed(span: Span, registers: &[Cell]) -> (i64, bool) {
    let first = registers[span.start];
    if span.bits <= 64 {
        let spare = 64 - span.bits;
        return ((first.bits << spare) as i64 >> spare, first.undefined == 0);
    }
    let (cells, fill) = (&registers[span.range()], (first.bits as i64 >> 63) as u64);
    let fits = (1..span.len).all(|index| cells[index].bits == fill & span.mask(index));
    (if fits { first.bits as i64 } else { i64::MAX }, cells.iter().all(|cell| cell.undefined == 0))
}

/// The same, unsigned, plus an immediate that wraps at its width.
fn unsigned(span: Span, immediate: i32, registers: &[Cell]) -> (u64, bool) {
    let cells = &registers[span.range()];
    let bits = match (span.bits, cells) {
        (32, [low, high]) => high.bits << 32 | low.bits,
        _ if cells[1..].iter().any(|cell| cell.bits != 0) => u64::MAX >> 1,
        _ => cells[0].bits,
    };
    let bits = bits.wrapping_add_signed(immediate.into()) & low_bits(span.bits * span.len as u32);
    (bits, cells.iter().all(|cell| cell.undefined == 0))
}

#[inline]
pub(crate) fn indexed(pointer: Cell, (index, is_defined): (i64, bool), stride: u64, bound: Bound) -> Cell {
    let mut result = moved(pointer, index.saturating_mul(stride as i64));
    match bound {
        _ if pointer.bits & NAMES_OBJECT == 0 => {}
        Bound::Length(length) if index as u64 >= length => result.bits |= OUT_OF_RANGE,
        Bound::None if index < 0 => result.bits |= OUT_OF_RANGE,
        Bound::Stepping => result.bits &= !OUT_OF_RANGE,
        _ => {}
    }
    if is_defined { result } else { Cell { undefined: u64::MAX, ..result } }
}

impl Program<'_> {
    /// Whether `index` was out of range in the deref that gave `pointer`. SPIR-V makes that undefined behaviour for
    /// logical pointers only, and robust access makes it defined again for buffers.
    #[inline]
    pub(crate) fn is_out_of_range(&self, pointer: Cell, index: i64, bound: Bound) -> bool {
        let object = || {
            let is_logical = pointer.undefined == 0 && pointer.bits & NAMES_OBJECT != 0;
            let (object, memory, offset) = is_logical.then(|| self.target(pointer).ok())??;
            let is_robust = self.job.robust_buffer_access && matches!(memory, Memory::Buffer(_));
            (!is_robust).then_some((object.size as i64, offset))
        };
        match bound {
            Bound::Length(length) => index as u64 >= length && object().is_some(),
            Bound::None => object().is_some_and(|(size, offset)| index < 0 || offset >= size),
            Bound::Stepping => false,
        }
    }

    pub(crate) fn descriptor(&self, array: Cell, (index, is_defined): (i64, bool)) -> Cell {
        let first = object_of(array.bits);
        let elements = self.objects.get(first).map_or(0, |object| object.elements);
        let object = first + usize::try_from(index).map_or(elements, |index| index.min(elements));
        Cell::of(to(object), u64::MAX, is_defined && array.undefined == 0)
    }

    /// The pointer that a lowered address, plus `immediate`, stands for.
    pub(crate) fn decode(
        &self,
        lowered: &LoweredAddress,
        immediate: i32,
        registers: &[Cell],
    ) -> Result<Cell, Fault> {
        let (object, span) = match *lowered {
            LoweredAddress::Device(span) => {
                let (address, is_defined) = unsigned(span, immediate, registers);
                let is_narrow = span.bits as usize * span.len <= 32 && !self.module.is_kernel();
                let address = if is_narrow { self.widen(address) } else { address };
                return Ok(Cell::of(address, u64::MAX, is_defined));
            }
            LoweredAddress::Table { key, ref entries, missing: (kind, ref cause) } => {
                let (key, true) = unsigned(key, immediate, registers) else {
                    return Ok(Cell::undefined(u64::MAX));
                };
                let found = entries.binary_search_by_key(&key, |&(key, _)| key);
                return found
                    .map(|at| Cell::new(entries[at].1))
                    .map_err(|_| Fault::new(kind, format!("{cause} {key}")));
            }
            LoweredAddress::Block { object, offset, .. } => (Cell::new(object as u64), offset),
            LoweredAddress::Buffer { index, offset, .. } => (registers[index], offset),
        };
        let (Some(object), (offset, true)) = (object.defined(), unsigned(span, immediate, registers)) else {
            return Ok(Cell::undefined(u64::MAX));
        };
        if object == low_bits(32) || offset == low_bits(span.bits) {
            return Ok(Cell::ZERO);
        }
        let object = object as usize;
        let overlaps =
            |size, bytes: &Range<u64>| offset < bytes.end && bytes.start < offset.saturating_add(size);
        let cause = match lowered {
            LoweredAddress::Block { size, variables, .. }
                if !variables.is_empty() && !variables.iter().any(|bytes| overlaps(*size, bytes)) =>
            {
                format!("byte {offset} of {} is in none of the variables listed", self.objects[object].name)
            }
            LoweredAddress::Buffer { objects, .. }
                if object >= self.objects.len()
                    || !objects.is_empty() && !objects.iter().any(|objects| objects.contains(&object)) =>
            {
                "the buffer index is that of none of the variables listed".into()
            }
            _ => return Ok(moved(Cell::new(to(object)), offset.min(OFFSET_MASK) as i64)),
        };
        Err(Fault::new(OutOfBounds, cause))
    }

    /// The address in a buffer that has these low 32 bits.
    fn widen(&self, low: u64) -> u64 {
        let within = |&(start, object): &(u64, usize)| {
            let offset = low.wrapping_sub(start) & low_bits(32);
            (offset <= self.objects[object].size as u64).then_some(start + offset)
        };
        self.addresses.iter().find_map(within).unwrap_or(low)
    }

    pub(crate) fn query(&self, query: PtrQuery, [a, b]: [Cell; 2]) -> Result<(i64, bool), Fault> {
        let is_defined = a.undefined | b.undefined == 0;
        let unflagged = |pointer: Cell| {
            if pointer.bits & NAMES_OBJECT == 0 { pointer.bits } else { pointer.bits & !OUT_OF_RANGE }
        };
        let number = match query {
            PtrQuery::Equal => (unflagged(a) == unflagged(b) || self.same_byte(a, b)).into(),
            PtrQuery::Distance(stride) => {
                let distance = (unflagged(a).wrapping_sub(unflagged(b)) as i64).checked_div(stride as i64);
                return Ok((distance.unwrap_or(0), is_defined && distance.is_some()));
            }
            PtrQuery::ToInt => a.bits as i64,
            PtrQuery::BufferIndex => object_of(a.bits) as i64,
            PtrQuery::Remaining { stride, scale } => {
                let (object, _, offset) = self.target(a)?;
                let remaining = (object.size as u64).saturating_sub(offset as u64);
                (remaining.checked_div(stride).unwrap_or(0) * scale) as i64
            }
        };
        Ok((number, is_defined))
    }

    /// Whether pointers into two objects that overlap, such as shared blocks, meet.
    fn same_byte(&self, a: Cell, b: Cell) -> bool {
        let byte = |pointer| {
            let (object, memory, offset) = self.target(pointer).ok()?;
            (0..object.size as i64).contains(&offset).then_some((memory, object.start as i64 + offset))
        };
        byte(a).is_some() && byte(a) == byte(b)
    }

    /// The object that a pointer belongs to, its memory, and the offset from its start.
    #[inline]
    pub(crate) fn target(&self, pointer: Cell) -> Result<(&Object, Memory, i64), Fault> {
        let Some(pointer) = pointer.defined() else {
            return Err(Fault::new(UndefinedAddress, "the address depends on an undefined value"));
        };
        let (object, offset) = match pointer & NAMES_OBJECT {
            0 => self.nearest_buffer(pointer)?,
            _ => (object_of(pointer), (pointer & OFFSET_MASK) as i64 - ORIGIN as i64),
        };
        match self.objects.get(object) {
            Some(object @ Object { memory: Some(memory), .. }) => Ok((object, *memory, offset)),
            Some(object) => Err(Fault::new(Unbound, format!("the job has no buffer at {}", object.name))),
            None => Err(in_no_buffer(pointer)),
        }
    }

    fn nearest_buffer(&self, address: u64) -> Result<(usize, i64), Fault> {
        if address < GUARD {
            return Err(Fault::new(NullPointer, "the pointer is null"));
        }
        let after = self.addresses.partition_point(|&(start, _)| start <= address);
        let below = self.addresses[..after].last().map(|&(start, object)| (object, address - start));
        let near = below.filter(|&(object, offset)| offset < self.objects[object].size as u64 + GUARD / 2);
        near.map(|(object, offset)| (object, offset as i64)).ok_or_else(|| in_no_buffer(address))
    }

    /// Where `extent` bytes at a pointer lie, if they are within their object.
    #[inline]
    pub(crate) fn bounded(&self, pointer: Cell, extent: u64) -> Result<(Memory, usize), Fault> {
        let (object, memory, offset) = self.target(pointer)?;
        if offset < 0 || (offset as u64).saturating_add(extent) > object.size as u64 {
            let Object { name, size, .. } = object;
            let cause =
                format!("the access to {extent} bytes at byte {offset} is outside {name}, which has {size}");
            return Err(Fault::new(OutOfBounds, cause));
        }
        if pointer.bits & (NAMES_OBJECT | OUT_OF_RANGE) == NAMES_OBJECT | OUT_OF_RANGE {
            let cause =
                format!("an index is outside its array, and leads to byte {offset} of {}", object.name);
            return Err(Fault::new(OutOfBounds, cause));
        }
        Ok((memory, object.start + offset as usize))
    }

    /// Where a pointer that came from a buffer's descriptor points. What is before the start counts as past the end.
    #[cold]
    pub(crate) fn in_bound_buffer(&self, pointer: Cell) -> Option<(Memory, usize)> {
        let (object, memory, offset) = self.target(pointer).ok()?;
        let offset = usize::try_from(offset).map_or(object.size, |offset| offset.min(object.size));
        (pointer.bits & NAMES_OBJECT != 0 && matches!(memory, Memory::Buffer(_))).then_some((memory, offset))
    }

    #[inline]
    pub(crate) fn check_writable(&self, memory: Memory) -> Result<(), Fault> {
        match memory {
            Memory::Buffer(index) if self.job.buffers.get(index).is_some_and(|buffer| buffer.uniform) => {
                let name = &self.job.buffers[index].name;
                Err(Fault::new(
                    ReadOnly,
                    format!("it stores to `{name}`, which the job makes a uniform buffer"),
                ))
            }
            Memory::PushConstants => Err(Fault::new(ReadOnly, "it stores to the push constants")),
            _ => Ok(()),
        }
    }

    /// Where the first byte of a load or store lies, if it is within bounds and aligned.
    #[inline]
    pub(crate) fn resolve(&self, mem_op: &LoadStore, pointer: Cell) -> Result<(Memory, usize), Fault> {
        let (memory, at) = self.bounded(pointer, mem_op.extent)?;
        let address = if pointer.bits & NAMES_OBJECT == 0 { pointer.bits } else { at as u64 };
        let (multiple, remainder) = (u64::from(mem_op.stated.multiple()), u64::from(mem_op.stated.offset()));
        if address & (multiple - 1) != remainder || address & (mem_op.natural - 1) != 0 {
            check_alignment(mem_op, address)?;
        }
        Ok((memory, at))
    }
}

#[cold]
fn check_alignment(mem_op: &LoadStore, address: u64) -> Result<(), Fault> {
    let misaligned = |address: u64, multiple: u64, remainder: u64| {
        let found = address % multiple;
        let cause =
            format!("the address is {found} past a multiple of {multiple}, where {remainder} is required");
        if found == remainder { Ok(()) } else { Err(Fault::new(Misaligned, cause)) }
    };
    misaligned(address, mem_op.stated.multiple().into(), mem_op.stated.offset().into())?;
    let mut leaves = mem_op.leaves.iter().filter(|leaf| leaf.size != 0);
    leaves.try_for_each(|leaf| misaligned(address + leaf.offset, mem_op.natural.min(leaf.size.into()), 0))
}

#[cold]
fn in_no_buffer(address: u64) -> Fault {
    Fault::new(OutOfBounds, format!("address {address:#x} is in no buffer"))
}
