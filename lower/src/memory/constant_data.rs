//! Moves read-only tables into the `constant` mode's one block, which a driver uploads with the code.
//!
//! ```text
//! var @primes: private array<u32, 3> = ...  =>  var @primes: constant array<u32, 3, stride(4)> = ... [offset(0)]
//! %p = deref.array (deref.var @primes), %i      %at = imul %i, 4
//! %x = load %p                                  %x = load_at offset constant(@primes) %at
//! ```
//!
//! Left in private memory, a table would be copied to scratch by every invocation. The variables keep their initializers,
//! which [`constant_data`] turns into the bytes of the block.

use tepui_ir::{Constant, Error, Extent, Mode, Modes, Module, Progress, Type, Value, Variable};

use super::local_uses::LocalUses;
use crate::util::chain::move_variables;
use crate::util::extent::{no_layout, variables_of};
use crate::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};

/// The largest block that [`constant_data`] builds. A module can declare a huge table of zeros in a few words.
const MOST_BYTES: u64 = 1 << 26;

/// Turns each private variable that only ever holds its initializer into constant data, read by `load_at` with a 32-bit
/// offset.
///
/// The optimizer's `locals-to-tables` makes such variables of local arrays. The result cannot be written as SPIR-V.
pub fn lower_constant_data(module: &mut Module, rules: &LayoutRules) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let mut tables = Vec::new();
    if !module.properties().laid_out.intersects(Modes::PRIVATE | Modes::CONSTANT) {
        tables = variables_of(module, Mode::Private);
        tables.retain(|&variable| starts_as_numbers(module, variable));
    }
    if !tables.is_empty() {
        let uses = LocalUses::of(module);
        tables.retain(|&it| !uses.is_written[it] && !uses.is_special[it] && uses.escapes[it].is_none());
    }
    if !tables.is_empty() {
        move_variables(module, &tables, Mode::Constant);
    } else if variables_of(module, Mode::Constant).is_empty() {
        return Ok(Progress::Unchanged);
    }
    Ok(assign_layout(module, Modes::CONSTANT, rules)?
        | lower_explicit_io(module, &AddressFormats::plain(Modes::CONSTANT))?)
}

/// Whether the variable's initializer is a constant that has bytes.
fn starts_as_numbers(module: &Module, variable: Variable) -> bool {
    let (types, data) = (module.types(), &module[variable]);
    data.initializer.is_some_and(|value| module.constant(value).is_some())
        && !types.holds_handle(data.ty)
        && types.held_pointers(data.ty).is_empty()
        && super::locals::packed_size(module, data.ty, &mut Default::default()).is_some()
}

/// The bytes of the `constant` mode's block, little-endian and padded with zeros to a whole number of words.
///
/// ```
/// use tepui_lower::{LayoutRules, constant_data, lower_constant_data};
///
/// let mut module = tepui_ir::Module::parse("tepui 1 var @primes: private array<u16, 3> = array<u16, 3>(2, 3, 5)")?;
/// lower_constant_data(&mut module, &LayoutRules::scalar())?;
/// assert_eq!(constant_data(&module)?, [2, 0, 3, 0, 5, 0, 0, 0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the mode has variables that are not laid out, or more than 64 MiB of them.
pub fn constant_data(module: &Module) -> Result<Vec<u8>, Error> {
    let mut block = Vec::new();
    for variable in variables_of(module, Mode::Constant) {
        module.properties().require_layout(Modes::CONSTANT)?;
        let data = &module[variable];
        let place = data.offset.and_then(Extent::fixed).zip(module.types().size(data.ty));
        let (start, size) = place.ok_or_else(|| no_layout(module, data.ty))?;
        let end = size.saturating_add(start.into());
        if end > MOST_BYTES {
            return Err(Error::unsupported(format!("more than {MOST_BYTES} bytes of constant data")));
        }
        block.resize(block.len().max(end.next_multiple_of(4) as usize), 0);
        let bytes = &mut block[start as usize..];
        data.initializer
            .and_then(|it| encode(module, it, data.ty, bytes))
            .ok_or_else(|| no_layout(module, data.ty))?;
    }
    Ok(block)
}

/// Writes a constant at the start of `bytes`, which are zero, as the laid-out type `ty` holds it.
fn encode(module: &Module, value: Value, ty: Type, bytes: &mut [u8]) -> Option<()> {
    let types = module.types();
    let words = match module.constant(value)? {
        Constant::Scalar(word) => std::slice::from_ref(word),
        Constant::Wide(words) => words,
        Constant::Composite(parts) => {
            return parts.iter().enumerate().try_for_each(|(index, &part)| {
                let (ty, offset) = match types.members(ty).get(index) {
                    Some(member) => (member.ty, member.offset?.fixed()? as usize),
                    None => (types.element(ty)?, index * types.stride(ty)?.fixed()? as usize),
                };
                encode(module, part, ty, bytes.get_mut(offset..)?)
            });
        }
        _ => return Some(()),
    };
    let scalar = bytes.get_mut(..types.scalar_size(ty)? as usize)?;
    scalar.iter_mut().zip(words.iter().flat_map(|word| word.to_le_bytes())).for_each(|(to, byte)| *to = byte);
    Some(())
}
