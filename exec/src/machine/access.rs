//! Loads, stores and atomics, a scalar at a time. Each gives `None` if the host suspends it partway.

use super::host::Host;
use super::state::ThreadState;
use crate::error::{Fault, FaultCause, FindingKind};
use crate::memory::{ByteRange, Cell, Memory};
use crate::program::alu;
use crate::program::step::{AtomicRmw, Leaf, LoadStore, Register};

/// The memory and the offset of an access's first byte.
type Start = (Memory, usize);

type Completed = Result<Option<()>, Fault>;

impl ThreadState {
    #[inline]
    pub(super) fn load<'p>(&mut self, host: &mut impl Host<'p>, mem_op: &LoadStore) -> Completed {
        let start = self.start(host, mem_op)?;
        let done = self.each(mem_op.leaves.len(), |state, index| state.read(host, mem_op, start, index));
        Ok(done.map(|()| host.accessed(self, mem_op, start, false)))
    }

    #[inline]
    pub(super) fn store<'p>(&mut self, host: &mut impl Host<'p>, mem_op: &LoadStore) -> Completed {
        let Some(start) = self.writable(host, mem_op)? else { return Ok(Some(())) };
        let done = self.each(mem_op.leaves.len(), |state, index| {
            let (register, range) = (mem_op.value + index, scalar_at(start, &mem_op.leaves[index]));
            state.write(host, mem_op, range, state.registers[register], &[register])
        });
        Ok(done.map(|()| host.accessed(self, mem_op, start, true)))
    }

    pub(super) fn rmw<'p>(&mut self, host: &mut impl Host<'p>, rmw: &AtomicRmw) -> Completed {
        let mem_op = &rmw.mem_op;
        let Some(start) = self.writable(host, mem_op)? else {
            for (cell, leaf) in self.registers[mem_op.value..].iter_mut().zip(&*mem_op.leaves) {
                *cell = Cell::undefined(leaf.mask);
            }
            return Ok(Some(()));
        };
        let mut wrote = false;
        let done = self.each(2 * mem_op.leaves.len(), |state, turn| {
            let (index, leaf) = (turn / 2, &mem_op.leaves[turn / 2]);
            if turn % 2 == 0 {
                return state.read(host, mem_op, start, index);
            }
            let sources = [rmw.data + index, mem_op.value + index];
            let [data, old] = sources.map(|register| state.registers[register]);
            let new = match (rmw.combine, rmw.comparator.map(|register| state.registers[register])) {
                (Some((op, combine)), _) => {
                    let bits = combine.lane([old.bits, data.bits, 0, 0]).unwrap_or(0);
                    let poisoned = if old.undefined | data.undefined == 0 { 0 } else { u64::MAX };
                    let undefined = alu::undefined_in_logic(op, old, data).unwrap_or(poisoned);
                    Cell { bits: bits & leaf.mask, undefined: undefined & leaf.mask }
                }
                (_, Some(expected)) if expected.undefined | old.undefined != 0 => Cell::undefined(leaf.mask),
                (_, Some(expected)) if expected != old => return Some(()),
                _ => data,
            };
            let sources = &sources[..1 + usize::from(rmw.combine.is_some())];
            wrote = true;
            state.write(host, mem_op, scalar_at(start, leaf), new, sources)
        });
        Ok(done.map(|()| host.accessed(self, mem_op, start, wrote)))
    }

    /// Checks the pointer of an access. One that is outside a buffer goes ahead if the host allows that.
    #[inline]
    fn start<'p>(&self, host: &mut impl Host<'p>, mem_op: &LoadStore) -> Result<Start, Fault> {
        let (program, pointer) = (host.program(), self.registers[mem_op.pointer]);
        program.resolve(mem_op, pointer).or_else(|fault| {
            match (&*fault.0, program.in_bound_buffer(pointer)) {
                (FaultCause::Found(FindingKind::OutOfBounds, cause), Some(start))
                    if host.allows_out_of_bounds(self.next, cause) =>
                {
                    Ok(start)
                }
                _ => Err(fault),
            }
        })
    }

    /// Where a store goes. `None` if it is a helper's, which has no effect outside the invocation.
    #[inline]
    fn writable<'p>(&self, host: &mut impl Host<'p>, mem_op: &LoadStore) -> Result<Option<Start>, Fault> {
        let (program, pointer) = (host.program(), self.registers[mem_op.pointer]);
        if self.is_helper && !matches!(program.target(pointer), Ok((_, Memory::Private, _))) {
            return Ok(None);
        }
        let start = self.start(host, mem_op)?;
        program.check_writable(start.0)?;
        Ok(Some(start))
    }

    /// Makes `count` accesses, taking up where it was suspended.
    #[inline]
    fn each(&mut self, count: usize, mut access: impl FnMut(&mut Self, usize) -> Option<()>) -> Option<()> {
        for index in std::mem::take(&mut self.progress)..count {
            if access(self, index).is_none() {
                self.progress = index;
                return None;
            }
        }
        Some(())
    }

    #[inline]
    fn read<'p>(
        &mut self,
        host: &mut impl Host<'p>,
        mem_op: &LoadStore,
        start: Start,
        index: usize,
    ) -> Option<()> {
        let leaf = &mem_op.leaves[index];
        let range = scalar_at(start, leaf);
        host.loading(mem_op, range, mem_op.value + index);
        let cell = match range.memory {
            Memory::Private => self.private.read(range.offset, range.size),
            _ if range.size == 0 => Cell::ZERO,
            _ => host.read(self.next, mem_op, range)?,
        };
        self.registers[mem_op.value + index] = match leaf.is_bool {
            true => Cell::of((cell.bits != 0).into(), 1, cell.undefined == 0),
            false => Cell { bits: cell.bits & leaf.mask, undefined: cell.undefined & leaf.mask },
        };
        Some(())
    }

    #[inline]
    fn write<'p>(
        &mut self,
        host: &mut impl Host<'p>,
        mem_op: &LoadStore,
        range: ByteRange,
        cell: Cell,
        sources: &[Register],
    ) -> Option<()> {
        host.storing(range, sources);
        match range.memory {
            Memory::Private => self.private.write(range.offset, range.size, cell),
            _ if range.size == 0 => {}
            _ => host.write(self.next, mem_op, range, cell)?,
        }
        Some(())
    }
}

fn scalar_at((memory, start): Start, leaf: &Leaf) -> ByteRange {
    ByteRange { memory, offset: start + leaf.offset as usize, size: leaf.size }
}
