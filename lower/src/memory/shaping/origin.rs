//! Splits the address of an access into what its neighbours share, and a constant.
//!
//! ```text
//! offset iadd(%x, 8)                              =>  %x, and 8
//! address iadd(%base, uconvert(iadd(%x, 8)))      =>  %base and %x, and 8
//! ```
//!
//! The second line needs care, since `%x + 8` wraps at 32 bits and the address does not. Two such addresses differ by
//! what their constants say, or else by 4 GiB more or less. A bound buffer is smaller than 4 GiB, so two accesses to it
//! whose constants make them adjacent are adjacent. Memory that has no such limit keeps its offsets whole.

use tepui_ir::analysis::split_constant;
use tepui_ir::{Addressing, Builder, DeviceAddress, DeviceBase, Module, Op, Site, Value, Values, Variable};

use super::LoadOrStore;
use crate::memory::address::has_32_bit_offsets;

/// What the addresses of neighbouring accesses have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Origin {
    pub(super) site: Site,
    start: Start,
    /// The part of the offset or address that is not constant.
    computed: Option<Value>,
}

/// What an offset counts from. It looks through instructions that give one thing several names.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// The start of the mode's block, or address 0.
    Zero,
    /// A buffer's index, or an element of this variable.
    Buffer(Option<Variable>, Value),
    /// The low and the high word of a device address.
    Device([Part; 2]),
}

/// A scalar, or this lane or half of a value.
type Part = (Value, Option<u32>);

impl Origin {
    /// The origin of an access, and how many bytes past it the access starts.
    pub(super) fn of(module: &Module, transfer: &LoadOrStore) -> (Self, i64) {
        let site = transfer.site;
        if let Some(address) = device_address(module, transfer) {
            let (computed, within) = split_offset(module, site, address);
            let start = Start::Device(words_of(module, address.base));
            return (Self { site, start, computed }, address.constant.wrapping_add(within));
        }
        let (computed, constant) = split_constant(module, transfer.address[transfer.address.len() - 1]);
        let start = match module[site].addressing {
            Addressing::Indexed => match module.produced_by(transfer.address[0]) {
                Some((Op::ResourceIndex(variable), element)) => Start::Buffer(Some(variable), element[0]),
                _ => Start::Buffer(None, transfer.address[0]),
            },
            _ => Start::Zero,
        };
        (Self { site, start, computed }, constant)
    }

    /// Whether addresses from here are [`DeviceAddress`]es.
    pub(super) fn has_device_base(&self) -> bool {
        matches!(self.start, Start::Device(_))
    }
}

/// The address of `later`, built from values that are visible at `earlier`, if both have one origin with a device base.
pub(super) fn rebuild_device_address(
    b: &mut Builder<'_>,
    later: &LoadOrStore,
    earlier: &LoadOrStore,
) -> Option<Values> {
    let (address, base) = (device_address(b, later)?, device_address(b, earlier)?.base);
    let offset = match split_offset(b, later.site, address) {
        (Some(computed), 0) => Some(computed),
        (Some(computed), within) => Some(b.iadd(computed, within)),
        (None, 0) => None,
        (None, within) => Some(b.const_u32(within as u32)),
    };
    Some(DeviceAddress { base, offset, ..address }.build(b).into())
}

fn device_address(module: &Module, transfer: &LoadOrStore) -> Option<DeviceAddress> {
    let is_global = module[transfer.site].addressing == Addressing::Global;
    is_global.then(|| DeviceAddress::of(module, transfer.address[0]))?
}

fn split_offset(module: &Module, site: Site, address: DeviceAddress) -> (Option<Value>, i64) {
    match address.offset {
        Some(offset) if has_32_bit_offsets(module, module[site].mode) => split_constant(module, offset),
        offset => (offset, 0),
    }
}

fn words_of(module: &Module, base: DeviceBase) -> [Part; 2] {
    match base {
        DeviceBase::Whole(whole) => [0, 1].map(|lane| lane_of(module, whole, lane)),
        DeviceBase::Words(words) => words.map(|word| match module.produced_by(word) {
            Some((Op::Extract(lane), vector)) if module.types().is_vector(module.type_of(vector[0])) => {
                lane_of(module, vector[0], lane)
            }
            _ => (word, None),
        }),
    }
}

fn lane_of(module: &Module, vector: Value, lane: u32) -> Part {
    if let Some((Op::Shuffle(shuffle), sources)) = module.produced_by(vector)
        && let Some(picked) = shuffle.lanes().get(lane as usize).map(|&picked| u32::from(picked))
        && picked < module.types().lanes(module.type_of(sources[0]))
    {
        return (sources[0], Some(picked));
    }
    (vector, Some(lane))
}
