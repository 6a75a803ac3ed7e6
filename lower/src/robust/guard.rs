//! Guards lowered accesses, by their buffer's size or by the ranges of their variables.

use rustc_hash::FxHashMap;
use tepui_ir::internal::Growth;
use tepui_ir::{
    Addressing, Builder, Error, Extent, Flags, Inst, Mode, Module, Op, Progress, Qualifiers, Site, Type,
    Value,
};

use super::only_if;
use crate::address::fits;
use crate::extent::{block_size, round_up, size_of};
use crate::shape::advance;

/// Makes each lowered load outside its buffer or variable give zeros, and each such store or atomic do
/// nothing. An access that straddles the end counts as outside.
///
/// Accesses at device addresses are left as they are: see
/// [`AddressFormats::bounded`](crate::AddressFormats::bounded).
///
/// # Errors
///
/// If an intrinsic is given an address, since nothing says how far it reaches.
pub fn guard_accesses(module: &mut Module) -> Result<Progress, Error> {
    let accesses: Vec<Inst> = module.all_insts().filter(|&inst| module.op(inst).site().is_some()).collect();
    guard_each(module, &accesses)
}

pub(crate) fn guard_each(module: &mut Module, accesses: &[Inst]) -> Result<Progress, Error> {
    let (mut progress, mut sizes) = (Progress::Unchanged, Sizes::default());
    let growth = Growth::of(module);
    for &inst in accesses {
        let op = module.op(inst);
        let Some(site) =
            op.access().and(op.site()).filter(|&site| module[site].addressing != Addressing::Global)
        else {
            continue;
        };
        let condition = in_bounds(&mut Builder::before(module, inst), inst, site, &mut sizes);
        if let Some(condition) =
            growth.check(module).and(condition).map_err(|error| module.error_at(inst, error))?
        {
            only_if(module, inst, condition);
            progress = Progress::Changed;
        }
    }
    Ok(progress)
}

#[derive(Default)]
struct Sizes {
    of_types: FxHashMap<Type, Extent>,
    of_blocks: FxHashMap<Mode, Extent>,
}

/// `None` if the access is sure to be in bounds.
fn in_bounds(b: &mut Builder<'_>, inst: Inst, site: Site, sizes: &mut Sizes) -> Result<Option<Value>, Error> {
    let (op, operands, mut data) = (b.op(inst), b.operands(inst), b[site].clone());
    if let Op::PointerAt(..) = op {
        return Err(Error::unsupported("robust access by an intrinsic that reaches past its pointer"));
    }
    let ty = b.type_of(b.results(inst).first().copied().unwrap_or(operands[operands.len() - 1]));
    let bytes = b.types().packed_size(ty);
    let immediate = std::mem::take(&mut data.immediate);
    let offset = advance(b, operands[data.addressing.operand_count() - 1], immediate.into());
    let offset_type = b.type_of(offset);

    if data.addressing == Addressing::Indexed {
        let access = op.access().unwrap_or_default();
        // Rounding the size down to what divides both ends of the access changes no answer.
        let granule = access.alignment.plus_multiple_of(bytes).bytes().min(4);
        let op = Op::BufferSize(b.site(data), granule);
        let size = b.inst(op, &operands[..1], &[offset_type]);
        if access.qualifiers.contains(Qualifiers::NON_UNIFORM) {
            b.set_flags(size, Flags::NON_UNIFORM);
        }
        let size = b.result(size);
        return Ok(Some(fits(b, offset, bytes, size)));
    }
    if data.variables.is_empty() {
        let size = sizes.of_blocks.get(&data.mode).copied().map_or_else(|| block_size(b, data.mode), Ok)?;
        sizes.of_blocks.insert(data.mode, size);
        let size = b.extent_value(size);
        let size = b.zero_extend(size, offset_type);
        return Ok(Some(fits(b, offset, bytes, size)));
    }
    let is_whole_words =
        op.access().is_some_and(|access| access.alignment.plus_multiple_of(bytes).bytes() >= 4);
    let mut condition = None;
    for variable in data.variables {
        let (ty, start) = (b[variable].ty, b[variable].offset.unwrap_or(0.into()));
        let size = sizes.of_types.get(&ty).copied().map_or_else(|| size_of(b, ty), Ok)?;
        sizes.of_types.insert(ty, size);
        // Shaping widens narrow accesses to whole words, and the last of those ends in the variable's own padding.
        let size = if is_whole_words { round_up(b, size, 4)? } else { size };
        if let (Some(offset), Some(start), Some(size)) = (b.as_bits(offset), start.fixed(), size.fixed())
            && offset
                .checked_sub(start.into())
                .is_some_and(|within| within.saturating_add(bytes.into()) <= size.into())
        {
            return Ok(None);
        }
        let [start, size] = [start, size].map(|extent| {
            let value = b.extent_value(extent);
            b.zero_extend(value, offset_type)
        });
        let within = if b.as_bits(start) == Some(0) { offset } else { b.isub(offset, start) };
        let is_inside = fits(b, within, bytes, size);
        condition = Some(condition.map_or(is_inside, |is_in_another| b.or(is_in_another, is_inside)));
    }
    Ok(Some(condition.unwrap_or_else(|| b.const_bool(false))))
}
