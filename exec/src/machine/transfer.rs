//! Loads, stores and atomics, a scalar at a time. Each gives `None` if the host suspends it partway.

use super::{Cell, Host, Memory, Place, State};
use crate::FindingKind;
use crate::error::{Cause, Fault};
use crate::program::{Leaf, Program, Register, Transfer, Update};

type Completed = Result<Option<()>, Fault>;

impl State {
    #[inline]
    pub(super) fn load(
        &mut self,
        program: &Program<'_>,
        host: &mut impl Host,
        transfer: &Transfer,
    ) -> Completed {
        let start = self.start(program, host, transfer)?;
        Ok(self.each(transfer.leaves.len(), |state, index| state.read(host, transfer, start, index)))
    }

    #[inline]
    pub(super) fn store(
        &mut self,
        program: &Program<'_>,
        host: &mut impl Host,
        transfer: &Transfer,
    ) -> Completed {
        let Some(start) = self.writable(program, host, transfer)? else { return Ok(Some(())) };
        Ok(self.each(transfer.leaves.len(), |state, index| {
            let register = transfer.value + index;
            state.write(
                host,
                transfer,
                place(start, &transfer.leaves[index]),
                state.registers[register],
                &[register],
            )
        }))
    }

    pub(super) fn update(
        &mut self,
        program: &Program<'_>,
        host: &mut impl Host,
        update: &Update,
    ) -> Completed {
        let transfer = &update.transfer;
        let Some(start) = self.writable(program, host, transfer)? else {
            for (cell, leaf) in self.registers[transfer.value..].iter_mut().zip(&*transfer.leaves) {
                *cell = Cell::undefined(leaf.mask);
            }
            return Ok(Some(()));
        };
        Ok(self.each(2 * transfer.leaves.len(), |state, turn| {
            let (index, leaf) = (turn / 2, &transfer.leaves[turn / 2]);
            if turn % 2 == 0 {
                return state.read(host, transfer, start, index);
            }
            let sources = [update.data + index, transfer.value + index];
            let [data, old] = sources.map(|register| state.registers[register]);
            let new = match (update.combine, update.comparator.map(|register| state.registers[register])) {
                (Some((op, combine)), _) => {
                    let bits = combine.lane([old.bits, data.bits, 0, 0]).unwrap_or(0);
                    let spoiled = if old.undefined | data.undefined == 0 { 0 } else { u64::MAX };
                    let undefined = super::alu::undefined_in_logic(op, old, data).unwrap_or(spoiled);
                    Cell { bits: bits & leaf.mask, undefined: undefined & leaf.mask }
                }
                (_, Some(expected)) if expected.undefined | old.undefined != 0 => Cell::undefined(leaf.mask),
                (_, Some(expected)) if expected != old => return Some(()),
                _ => data,
            };
            let sources = &sources[..1 + usize::from(update.combine.is_some())];
            state.write(host, transfer, place(start, leaf), new, sources)
        }))
    }

    /// Where a transfer's first byte lies.
    #[inline]
    fn start(
        &self,
        program: &Program<'_>,
        host: &mut impl Host,
        transfer: &Transfer,
    ) -> Result<(Memory, usize), Fault> {
        let pointer = self.registers[transfer.pointer];
        program.resolve(transfer, pointer).or_else(|fault| {
            match (&*fault.0, program.in_bound_buffer(pointer)) {
                (Cause::Found(FindingKind::OutOfBounds, cause), Some(start))
                    if host.tolerates(self.next, cause) =>
                {
                    Ok(start)
                }
                _ => Err(fault),
            }
        })
    }

    /// Where a store goes. `None` if it is a helper's, which has no effect outside the invocation.
    #[inline]
    fn writable(
        &self,
        program: &Program<'_>,
        host: &mut impl Host,
        transfer: &Transfer,
    ) -> Result<Option<(Memory, usize)>, Fault> {
        let pointer = self.registers[transfer.pointer];
        if self.is_helper && !matches!(program.target(pointer), Ok((_, Memory::Private, _))) {
            return Ok(None);
        }
        let start = self.start(program, host, transfer)?;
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
    fn read(
        &mut self,
        host: &mut impl Host,
        transfer: &Transfer,
        start: (Memory, usize),
        index: usize,
    ) -> Option<()> {
        let leaf = &transfer.leaves[index];
        let place = place(start, leaf);
        host.loading(transfer, place, transfer.value + index);
        let cell = match place.memory {
            Memory::Private => self.private.read(place.offset, place.size),
            _ if place.size == 0 => Cell::ZERO,
            _ => host.read(self.next, transfer, place)?,
        };
        self.registers[transfer.value + index] = match leaf.is_bool {
            true => Cell::of((cell.bits != 0).into(), 1, cell.undefined == 0),
            false => Cell { bits: cell.bits & leaf.mask, undefined: cell.undefined & leaf.mask },
        };
        Some(())
    }

    #[inline]
    fn write(
        &mut self,
        host: &mut impl Host,
        transfer: &Transfer,
        place: Place,
        cell: Cell,
        sources: &[Register],
    ) -> Option<()> {
        host.storing(place, sources);
        match place.memory {
            Memory::Private => self.private.write(place.offset, place.size, cell),
            _ if place.size == 0 => {}
            _ => host.write(self.next, transfer, place, cell)?,
        }
        Some(())
    }
}

fn place((memory, start): (Memory, usize), leaf: &Leaf) -> Place {
    Place { memory, offset: start + leaf.offset as usize, size: leaf.size }
}
