//! Two passes that read the arithmetic behind lowered addresses, for their alignment and their constant part.
//!
//! ```text
//! %base = shl %i, 4                   =>  %base = shl %i, 4
//! %at = iadd %base, 8                     %x = load_at offset shared(@s) plus(8) %base [align(16, 8)]
//! %x = load_at offset shared(@s) %at
//! ```
//!
//! [`infer_alignment`] finds the known low bits of each address. [`fold_offsets`] splits each address into a base and
//! a constant, and moves the constant into the access if the hardware's immediate can hold it.
//!
//! An immediate is added at the width of the address. So from the 32-bit offset of a [`DeviceAddress`] only so much
//! of the constant moves as was sure to be added without wrapping.

use std::ops::RangeInclusive;

use tepui_ir::analysis::{alignment_of, known_int, split_constant};
use tepui_ir::{
    Addressing, AluOp, Builder, DeviceAddress, Error, Extent, Flags, Module, Op, Progress, Site, SiteData,
    Value,
};

use super::LoadOrStore;

/// The site of a lowered access, and which of its operands is the offset or the device address.
#[inline]
fn addressed(module: &Module, op: &Op) -> Option<(Site, usize)> {
    let site = op.site().filter(|_| op.access().is_some())?;
    Some((site, LoadOrStore::moving_operand(module[site].addressing)))
}

/// Raises the alignment of each lowered access to what the arithmetic of its address proves.
///
/// Lowering does this from layouts and indices. Running it again pays once the optimizer has inlined calls,
/// forwarded loads or folded specialization constants.
pub fn infer_alignment(module: &mut Module) -> Result<Progress, Error> {
    super::require_addresses(module)?;
    let mut progress = Progress::Unchanged;
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let op = module.op(inst);
        let Some(((site, offset), access)) = addressed(module, &op).zip(op.access()) else { continue };
        let proved = alignment_of(module, Extent::Symbolic(module.operand(inst, offset)));
        let best = access.alignment.best(proved.plus(module[site].immediate.into()));
        if best != access.alignment {
            module.set_op(inst, op.with_access(access.aligned(best)));
            progress = Progress::Changed;
        }
    }
    Ok(progress)
}

/// Moves the constant part of each lowered address into its site's immediate, if `range` holds the sum.
///
/// An offset that is a constant stays whole, since no addition would go.
/// The [immediate](SiteData::immediate) wraps at the offset's width, as the additions did. Additions that
/// are no longer used, or that are now the same, are left for the optimizer to remove.
pub fn fold_offsets(
    module: &mut Module,
    range: impl Fn(&SiteData) -> RangeInclusive<i32>,
) -> Result<Progress, Error> {
    super::require_addresses(module)?;
    let mut progress = Progress::Unchanged;
    let mut walk = module.walk();
    while let Some(view) = walk.next_view(module) {
        let (inst, Some((site, position))) = (view.inst, addressed(module, view.op())) else { continue };
        let offset = module.operand(inst, position);
        let is_global = module[site].addressing == Addressing::Global;
        let device_address = is_global.then(|| DeviceAddress::of(module, offset)).flatten();
        let (Some(base), bytes) = split_constant(module, offset) else { continue };
        let bytes = device_address.map_or(bytes, |address| {
            let movable = address.offset.and_then(|offset| MovableConstant::of(module, offset));
            address.constant.wrapping_add(movable.map_or(0, |movable| movable.moves.into()))
        });
        let sum = i32::try_from(bytes).ok().and_then(|bytes| bytes.checked_add(module[site].immediate));
        let Some(immediate) = sum.filter(|sum| bytes != 0 && range(&module[site]).contains(sum)) else {
            continue;
        };
        let mut data = module[site].clone();
        data.immediate = immediate;
        let site = module.site(data);
        let base = match device_address {
            Some(address) => {
                // The new sum goes where the old one is, which may be outside a loop that the access is in.
                let old_sum = module.producer(offset).filter(|_| !module.is_module_level(offset));
                without_constant(&mut Builder::before(module, old_sum.unwrap_or(inst)), address)
            }
            None => base,
        };
        module.set_operand(inst, position, base);
        module.set_op(inst, module.op(inst).with_site(site));
        progress = Progress::Changed;
    }
    Ok(progress)
}

/// A 32-bit offset as `(computed + stays) + moves`, where the last addition cannot wrap.
struct MovableConstant {
    computed: Value,
    stays: u32,
    moves: u32,
}

impl MovableConstant {
    fn of(module: &Module, offset: Value) -> Option<Self> {
        let [computed, constant] = module.match_alu(offset, AluOp::IAdd)?;
        let constant = module.as_bits(constant)? as u32;
        let has_room =
            || known_int(module, computed).is_some_and(|it| it.max() <= (u32::MAX - constant).into());
        let moves = if module.value_flags(offset).contains(Flags::NO_UNSIGNED_WRAP) || has_room() {
            constant
        } else {
            // A number is no less than its known low bits, so that much can be taken from it.
            constant.min(alignment_of(module, Extent::Symbolic(offset)).offset())
        };
        (moves != 0).then_some(Self { computed, stays: constant - moves, moves })
    }
}

/// Builds a device address without its constant, and without the movable constant of its offset.
fn without_constant(b: &mut Builder<'_>, address: DeviceAddress) -> Value {
    let offset = address.offset.map(|offset| match MovableConstant::of(b, offset) {
        Some(MovableConstant { computed, stays: 0, .. }) => computed,
        Some(MovableConstant { computed, stays, .. }) => b.iadd(computed, stays),
        None => offset,
    });
    DeviceAddress { offset, constant: 0, ..address }.build(b)
}
