//! Places a kernel's variables in their blocks. Their types have the layout of OpenCL C already.

use std::cmp::Reverse;

use tepui_ir::{CLayouts, DecorationKind, Error, Extent, Modes, Module, Progress, TypeKind, Variable};

use super::{WIDEST_ACCESS, WORD};
use crate::util::extent::{product, round_up, sum, variables_of};
use tepui_ir::analysis::alignment_of;

/// A 32-bit pointer keeps two bits to name the block.
const LARGEST_BLOCK: u32 = 1 << 30;

pub(super) fn place_variables(module: &mut Module, modes: Modes) -> Result<Progress, Error> {
    let (missing, mut layouts) =
        (modes - Modes::EXTERNAL - module.properties().laid_out, CLayouts::default());
    for mode in missing.modes() {
        let mut placed = Vec::new();
        for variable in variables_of(module, mode) {
            let room = room_of(module, &mut layouts, variable);
            let place = || format!("{mode} variable {:?}", module[variable].name);
            placed.push((variable, room.map_err(|error| error.at(place()))?));
        }
        // Fixed sizes go first, so that as many offsets as possible are numbers.
        placed.sort_by_key(|&(_, (size, alignment))| (size.fixed().is_none(), Reverse(alignment)));
        let mut end = Extent::Fixed(0);
        for (variable, room) in placed {
            end = place_at(module, variable, end, room)?;
        }
    }
    module.properties_mut().laid_out |= missing;
    Ok((!missing.is_empty()).into())
}

/// Puts a variable at the first offset from `end` on that suits it, and gives the offset after it.
pub(crate) fn place_after(module: &mut Module, variable: Variable, end: Extent) -> Result<Extent, Error> {
    let room = room_of(module, &mut CLayouts::default(), variable)?;
    place_at(module, variable, end, room)
}

fn place_at(
    module: &mut Module,
    variable: Variable,
    end: Extent,
    (size, alignment): (Extent, u32),
) -> Result<Extent, Error> {
    let offset = round_up(module, end, alignment)?;
    module[variable].offset = Some(offset);
    let (end, mode) = (sum(module, offset, size)?, module[variable].mode);
    if end.fixed().is_some_and(|end| end >= LARGEST_BLOCK) {
        return Err(Error::unsupported(format!("1 GiB or more of {mode} memory in a kernel")));
    }
    Ok(end)
}

/// A variable's `sizeof`, and the alignment that it is given.
fn room_of(module: &mut Module, layouts: &mut CLayouts, variable: Variable) -> Result<(Extent, u32), Error> {
    let (types, data) = (module.types(), &module[variable]);
    if types.holds_handle(data.ty) || !types.has_layout(data.ty) {
        return Err(crate::util::extent::no_layout(module, data.ty));
    }
    let declared =
        data.attributes.literal(DecorationKind::Alignment).filter(|it| it.is_power_of_two()).unwrap_or(1);
    let (size, natural) = match types.kind(data.ty) {
        TypeKind::Array { element, length: Some(length @ Extent::Symbolic(_)), .. } => {
            let element = layouts.of(types, element)?;
            (product(module, length, element.size.into())?, element.alignment)
        }
        _ => layouts.of(types, data.ty).map(|layout| (layout.size.into(), layout.alignment))?,
    };
    Ok((size, alignment_of(module, size).bytes().clamp(WORD, WIDEST_ACCESS).max(natural).max(declared)))
}
