//! Guards lowered accesses, by their buffer's size or by the ranges of their variables.
//!
//! ```text
//! store_at offset shared(@tile) %at, %x  =>  %inside = ule %at, 28  // 4 bytes of 32
//!                                            if %inside {
//!                                              store_at offset shared(@tile) %at, %x
//!                                            }
//! ```
//!
//! Each access is wrapped in an `if` that tests whether all of its bytes are in bounds; otherwise a load or an atomic
//! gives zero. The bound of a buffer comes from `buffer_size`. An access by offset must lie in one of the variables
//! that its site lists, or in the mode's block if it lists none. No test is emitted for a constant offset that lies
//! within its variable.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Addressing, Builder, Cloner, Cursor, Error, Extent, Flags, GrowthLimit, Inst, Mode, Module, Op, Progress,
    Qualifiers, SideTable, Type, Value,
};

use super::{footprint, only_if};
use crate::memory::address::{fits, fits_value};
use crate::memory::shaping::advance;
use crate::util::extent::{block_size, round_up, size_of};

/// Makes each lowered load outside its buffer or variable give zeros, and each such store or atomic do
/// nothing. An access that straddles the end counts as outside.
///
/// Accesses at device addresses are left as they are: see
/// [`AddressFormats::bounded`](crate::AddressFormats::bounded).
///
/// # Errors
///
/// If an intrinsic is given an address, and nothing says how far it reaches. That is known for SPIR-V's cooperative
/// vectors, and for its cooperative matrices in rows or columns. Such an access is skipped as a whole.
pub fn guard_accesses(module: &mut Module) -> Result<Progress, Error> {
    crate::memory::shaping::require_addresses(module)?;
    let accesses: Vec<Inst> = module.all_insts().filter(|&inst| module.op(inst).site().is_some()).collect();
    Ok(super::drop_no_wrap_flags(module) | guard_each(module, &accesses, &[])?)
}

/// Guards lowered accesses, and the intrinsics that take the `pointer_at`s among them. `given` has more conditions
/// for intrinsics, which the caller has built.
pub(crate) fn guard_each(
    module: &mut Module,
    accesses: &[Inst],
    given: &[(Inst, Value)],
) -> Result<Progress, Error> {
    let (mut progress, mut sizes) = (Progress::Unchanged, SizeCache::default());
    let (growth, mut pointers) = (GrowthLimit::of(module), Vec::new());
    for &inst in accesses {
        let op = module.op(inst);
        if op.access().and(op.site()).is_none_or(|site| module[site].addressing == Addressing::Global) {
            continue;
        }
        if let Op::PointerAt(..) = op {
            pointers.push(inst);
            continue;
        }
        let b = &mut Builder::before(module, inst);
        let moved = b.results(inst).first().copied().unwrap_or(b.operand(inst, b.operand_count(inst) - 1));
        let bytes = b.types().packed_size(b.type_of(moved));
        // Rounding the size down to what divides both ends of the access changes no answer.
        let granule = op.access().unwrap_or_default().alignment.plus_multiple_of(bytes).bytes();
        let bytes = b.const_u32(bytes);
        let condition = in_bounds(b, inst, bytes, granule, &mut sizes);
        if let Some(condition) =
            growth.check(module).and(condition).map_err(|error| module.error_at(inst, error))?
        {
            only_if(module, inst, condition);
            progress = Progress::Changed;
        }
    }
    if !pointers.is_empty() || !given.is_empty() {
        progress |= guard_intrinsics(module, &pointers, given, &mut sizes)?;
    }
    Ok(progress)
}

fn guard_intrinsics(
    module: &mut Module,
    pointers: &[Inst],
    given: &[(Inst, Value)],
    sizes: &mut SizeCache,
) -> Result<Progress, Error> {
    let (mut sources, mut conditions) =
        (SideTable::<Value, Option<Inst>>::new(), SideTable::<Inst, Vec<Value>>::new());
    pointers.iter().for_each(|&pointer| sources[module.result(pointer)] = Some(pointer));
    given.iter().for_each(|&(inst, condition)| conditions[inst].push(condition));
    let (growth, mut cloner, mut walk) = (GrowthLimit::of(module), Cloner::new(), module.walk());
    while let Some(mut inst) = walk.next(module) {
        let (operands, mut conditions) = (module.operands(inst), conditions.take(inst));
        for (index, &operand) in operands.iter().enumerate() {
            let Some(pointer) = sources[operand] else { continue };
            let condition = reach_in_bounds(&mut Builder::before(module, inst), inst, index, pointer, sizes);
            conditions
                .extend(growth.check(module).and(condition).map_err(|error| module.error_at(inst, error))?);
        }
        if let Some(condition) = conditions.into_iter().reduce(|x, y| Builder::before(module, inst).and(x, y))
        {
            inst = only_if(module, inst, condition);
        }
        // A pointer that is out of range must not be made, so each is made anew inside the guard.
        for (index, &operand) in operands.iter().enumerate() {
            let Some(pointer) = sources[operand] else { continue };
            let copy = cloner.clone_inst(module, pointer, Cursor::Before(inst));
            module.set_operand(inst, index, module.result(copy));
        }
    }
    pointers.iter().for_each(|&pointer| module.remove(pointer));
    Ok(Progress::Changed)
}

/// Whether all that an intrinsic reaches is in bounds, through the `pointer_at` that gives its operand at `index`.
fn reach_in_bounds(
    b: &mut Builder<'_>,
    intrinsic: Inst,
    index: usize,
    pointer: Inst,
    sizes: &mut SizeCache,
) -> Result<Option<Value>, Error> {
    let offset = b.type_of(b.operand(pointer, b.operand_count(pointer) - 1));
    let stride = b.pointer_of(b.result(pointer)).and_then(|to| to.stride);
    let bytes =
        footprint(b, intrinsic, index, stride, if b.types().bits(offset) < 32 { Type::U32 } else { offset })?;
    // The memory is an array of the pointer's scalars, so a part of one at its end does not count.
    let element = b.pointer_of(b.result(pointer)).map(|to| b.types().without_arrays(to.pointee));
    let granule = element.and_then(|element| b.types().scalar_size(element)).unwrap_or(4);
    in_bounds(b, pointer, bytes, granule, sizes)
}

#[derive(Default)]
struct SizeCache {
    of_types: FxHashMap<Type, Extent>,
    of_blocks: FxHashMap<Mode, Extent>,
}

/// Whether that many bytes at the address of a lowered instruction are in bounds, or `None` if they are sure to be.
///
/// A buffer's size may be rounded down to a multiple of `granule`.
fn in_bounds(
    b: &mut Builder<'_>,
    inst: Inst,
    bytes: Value,
    granule: u32,
    sizes: &mut SizeCache,
) -> Result<Option<Value>, Error> {
    let (op, operands) = (b.op(inst), b.operands(inst));
    let Some(mut data) = op.site().map(|site| b[site].clone()) else { return Ok(None) };
    let immediate = std::mem::take(&mut data.immediate);
    let mut offset = advance(b, operands[data.addressing.operand_count() - 1], immediate.into());
    let fixed_bytes = b.as_bits(bytes).and_then(|bytes| u32::try_from(bytes).ok());
    if fixed_bytes.is_none() {
        offset = b.zero_extend(offset, b.type_of(bytes));
    }
    let offset_type = b.type_of(offset);
    let fits = |b: &mut Builder<'_>, offset, size| match fixed_bytes {
        Some(bytes) => fits(b, offset, bytes, size),
        None => fits_value(b, offset, bytes, size),
    };

    if data.addressing == Addressing::Indexed {
        let access = op.access().unwrap_or_default();
        let op = Op::BufferSize(b.site(data), granule.min(4));
        let size = b.inst(op, &operands[..1], &[offset_type]);
        if access.qualifiers.contains(Qualifiers::NON_UNIFORM) {
            b.set_flags(size, Flags::NON_UNIFORM);
        }
        let size = b.result(size);
        return Ok(Some(fits(b, offset, size)));
    }
    if data.variables.is_empty() {
        let size = sizes.of_blocks.get(&data.mode).copied().map_or_else(|| block_size(b, data.mode), Ok)?;
        sizes.of_blocks.insert(data.mode, size);
        let size = b.extent_value(size);
        let size = b.zero_extend(size, offset_type);
        return Ok(Some(fits(b, offset, size)));
    }
    let is_whole_words = op
        .access()
        .zip(fixed_bytes)
        .is_some_and(|(access, bytes)| access.alignment.plus_multiple_of(bytes).bytes() >= 4);
    let mut condition = None;
    for variable in data.variables {
        let (ty, start) = (b[variable].ty, b[variable].offset.unwrap_or(0.into()));
        let size = sizes.of_types.get(&ty).copied().map_or_else(|| size_of(b, ty), Ok)?;
        sizes.of_types.insert(ty, size);
        // Shaping widens narrow accesses to whole words, and the last of those ends in the variable's own padding.
        let size = if is_whole_words { round_up(b, size, 4)? } else { size };
        if let (Some(offset), Some(start), Some(size), Some(bytes)) =
            (b.as_bits(offset), start.fixed(), size.fixed(), fixed_bytes)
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
        let is_inside = fits(b, within, size);
        condition = Some(condition.map_or(is_inside, |is_in_another| b.or(is_in_another, is_inside)));
    }
    Ok(Some(condition.unwrap_or_else(|| b.const_bool(false))))
}
