//! What the simplifier knows of memory: the last access to each location, and logs of the reads and the
//! writes.
//!
//! [`memory`](super::memory) explains how they are used. A *time* is the length that a log had at some point
//! of the walk.

use tepui_ir::analysis::{AliasAnalysis, MemoryAccess, MemoryLocation};
use tepui_ir::{Inst, Mode, Modes, Module, Reusable, SideTable, Type, Value, Variable};

use super::mod_ref::ModRef;
use super::value_map::ValueMap;

/// Identifies a location. Accesses with equal keys start at the same byte, though their types may differ.
#[derive(Clone, Copy)]
pub(super) enum LocationKey {
    Pointer(Value),
    /// An offset, and the rest of the address.
    Address(Value, Address),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    mode: Mode,
    /// The block of push constants, since those in different banks have the same offsets.
    bank: Option<Variable>,
    buffer: Option<Value>,
    immediate: i32,
}

impl LocationKey {
    #[inline]
    pub(super) fn of(module: &Module, access: &MemoryAccess) -> Option<Self> {
        let Some((site, offset)) = access.site.zip(access.offset) else {
            return access.base.map(Self::Pointer);
        };
        let (site, buffer) = (&module[site], access.base);
        let bank = site.variables.first().copied().filter(|_| site.mode == Mode::PushConstant);
        Some(Self::Address(offset, Address { mode: site.mode, bank, buffer, immediate: site.immediate }))
    }
}

#[derive(Default)]
pub(super) struct AccessLog {
    aliases: AliasAnalysis,
    entries: Vec<MemoryLocation>,
    /// For each mode, how long the log was after the last entry that may touch it.
    ends: [u32; 32],
}

impl AccessLog {
    fn now(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub(super) fn push(&mut self, location: MemoryLocation) {
        let modes = self.aliases.overlapping(location.modes()) - self.aliases.constant_modes();
        if !modes.is_empty() {
            self.entries.push(location);
            indices(modes).for_each(|index| self.ends[index] = self.entries.len() as u32);
        }
    }

    /// The entries from `time` up to the last that may touch one of these modes.
    #[inline]
    pub(super) fn since(&self, time: u32, modes: Modes) -> &[MemoryLocation] {
        let end = indices(modes).map(|index| self.ends[index]).max().unwrap_or(0);
        self.entries.get(time as usize..end as usize).unwrap_or(&[])
    }
}

fn indices(modes: Modes) -> impl Iterator<Item = usize> {
    let mut bits = modes.bits();
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}

/// A load, store or copy, and the times in both logs just after it.
#[derive(Clone, Copy)]
pub(super) struct RecordedAccess {
    pub(super) inst: Inst,
    pub(super) writes: u32,
    pub(super) reads: u32,
}

#[derive(Default)]
pub(super) struct MemoryState {
    accesses: Vec<RecordedAccess>,
    /// For each location, one more than the index in `accesses` of its last access.
    by_pointer: SideTable<Value, u32>,
    by_address: ValueMap<Address, u32>,
    pub(super) aliases: AliasAnalysis,
    pub(super) writes: AccessLog,
    pub(super) reads: AccessLog,
    /// The plain stores so far, with the types that they stored.
    pub(super) stores: Vec<(RecordedAccess, Type)>,
}

impl Reusable for AccessLog {
    fn reset(&mut self) {
        self.entries.clear();
        (self.aliases, self.ends) = Default::default();
    }
}

tepui_ir::reusable!(MemoryState { accesses, by_pointer, by_address, aliases, writes, reads, stores });

impl MemoryState {
    /// Readies an empty state for a module.
    pub(super) fn prepare(&mut self, module: &Module) {
        let aliases = AliasAnalysis::new(module);
        (self.aliases, self.writes.aliases, self.reads.aliases) = (aliases, aliases, aliases);
        self.by_pointer.reserve(module.value_count());
    }

    #[inline]
    pub(super) fn last_access(&self, key: LocationKey) -> Option<RecordedAccess> {
        let number = match key {
            LocationKey::Pointer(pointer) => self.by_pointer[pointer],
            LocationKey::Address(offset, address) => self.by_address.get(Some(offset), address)?,
        };
        Some(self.accesses[number.checked_sub(1)? as usize])
    }

    /// Makes `inst` the last access to a location.
    #[inline]
    pub(super) fn record(&mut self, key: LocationKey, inst: Inst) -> RecordedAccess {
        let recorded = RecordedAccess { inst, writes: self.writes.now(), reads: self.reads.now() };
        self.accesses.push(recorded);
        let number = self.accesses.len() as u32;
        match key {
            LocationKey::Pointer(pointer) => self.by_pointer[pointer] = number,
            LocationKey::Address(offset, address) => {
                _ = self.by_address.insert(Some(offset), address, number)
            }
        }
        recorded
    }

    pub(super) fn log_mod_ref(&mut self, mod_ref: ModRef) {
        self.reads.push(MemoryLocation::anywhere(mod_ref.reads));
        self.writes.push(MemoryLocation::anywhere(mod_ref.writes));
    }

    /// Notes that control may leave here, to code that could read anything.
    pub(super) fn log_exit(&mut self) {
        if !self.stores.is_empty() {
            self.reads.push(MemoryLocation::anywhere(Modes::all()));
        }
    }
}
