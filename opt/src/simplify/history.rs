//! What the walk has seen of memory: the last access to each place, and logs of the reads and the writes.

use tepui_ir::analysis::{AliasAnalysis, MemoryAccess, MemoryLocation};
use tepui_ir::{Inst, Mode, Modes, Module, SideTable, Type, Value, Variable};

use super::anchored::Anchored;
use super::summary::Touched;

/// Equal keys are the same memory, though perhaps at another type.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Pointer(Value),
    Address(Address),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    mode: Mode,
    /// The block of push constants, since those in different banks have the same offsets.
    bank: Option<Variable>,
    buffer: Option<Value>,
    offset: Value,
    immediate: i32,
}

impl Key {
    #[inline]
    pub(super) fn of(module: &Module, access: &MemoryAccess) -> Option<Self> {
        let Some((site, offset)) = access.site.zip(access.offset) else {
            return access.base.map(Self::Pointer);
        };
        let (site, buffer) = (&module[site], access.base);
        let bank = site.variables.first().copied().filter(|_| site.mode == Mode::PushConstant);
        Some(Self::Address(Address { mode: site.mode, bank, buffer, offset, immediate: site.immediate }))
    }
}

pub(super) struct Log {
    aliases: AliasAnalysis,
    entries: Vec<MemoryLocation>,
    /// For each mode, how long the log was after the last entry that may touch it.
    ends: [u32; 32],
}

impl Log {
    fn now(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub(super) fn push(&mut self, place: MemoryLocation) {
        let modes = self.aliases.overlapping(place.modes()) - self.aliases.constant_modes();
        if !modes.is_empty() {
            self.entries.push(place);
            indices(modes).for_each(|index| self.ends[index] = self.entries.len() as u32);
        }
    }

    /// The entries from `time` on, or none if it is plain that they are in other modes.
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
pub(super) struct Known {
    pub(super) inst: Inst,
    pub(super) writes: u32,
    pub(super) reads: u32,
}

pub(super) struct History {
    accesses: Vec<Known>,
    /// For each place, one more than the index of its last access.
    by_pointer: SideTable<Value, u32>,
    by_address: Anchored<Address, u32>,
    pub(super) aliases: AliasAnalysis,
    pub(super) writes: Log,
    pub(super) reads: Log,
    /// The plain stores so far, with the types that they stored.
    pub(super) stores: Vec<(Known, Type)>,
}

impl History {
    pub(super) fn new(module: &Module) -> Self {
        const USUAL_ACCESSES: usize = 16;
        let aliases = AliasAnalysis::new(module);
        let log = || Log { aliases, entries: Vec::with_capacity(USUAL_ACCESSES), ends: [0; 32] };
        Self {
            accesses: Vec::with_capacity(2 * USUAL_ACCESSES),
            by_pointer: SideTable::with_capacity(module.value_count()),
            by_address: Anchored::with_capacity(0, 0),
            aliases,
            writes: log(),
            reads: log(),
            stores: Vec::with_capacity(USUAL_ACCESSES),
        }
    }

    #[inline]
    pub(super) fn last_access(&self, key: Key) -> Option<Known> {
        let number = match key {
            Key::Pointer(pointer) => self.by_pointer[pointer],
            Key::Address(address) => self.by_address.get(&[address.offset], address)?,
        };
        Some(self.accesses[number.checked_sub(1)? as usize])
    }

    /// Makes `inst` the last access to a place.
    #[inline]
    pub(super) fn record(&mut self, key: Key, inst: Inst) -> Known {
        let known = Known { inst, writes: self.writes.now(), reads: self.reads.now() };
        self.accesses.push(known);
        let number = self.accesses.len() as u32;
        match key {
            Key::Pointer(pointer) => self.by_pointer[pointer] = number,
            Key::Address(address) => _ = self.by_address.insert(&[address.offset], address, number),
        }
        known
    }

    pub(super) fn touch(&mut self, touched: Touched) {
        self.reads.push(MemoryLocation::anywhere(touched.reads));
        self.writes.push(MemoryLocation::anywhere(touched.writes));
    }

    /// Notes that control may leave here, to code that could read anything.
    pub(super) fn expose(&mut self) {
        if !self.stores.is_empty() {
            self.reads.push(MemoryLocation::anywhere(Modes::all()));
        }
    }
}
