//! Lowers the local and private variables that have computed indices, since registers cannot be indexed.
//!
//! ```text
//! %p = deref.array %pair, %i  =>  %second = load (deref.array %pair, 1)
//! %x = load %p                    %first = load (deref.array %pair, 0)
//!                                 %x = select (ieq %i, 0), %first, %second
//! ```
//!
//! [`locals_to_selects`], shown above, suits small variables. A load reads every element that the index may pick, and
//! selects one. A store writes every such element, with its old value unless the index picks it.
//! [`locals_to_scratch`] takes the rest: it makes them private, lays private memory out and lowers it to offsets.

use rustc_hash::FxHashMap;
use tepui_ir::{Builder, Error, Mode, Modes, Module, Op, Progress, SideTable, Type, Value, Values, Variable};

use super::local_uses::{LocalUses, MODES};
use crate::util::chain::{Step, escaped, make_private, part_count, pick, replace_accesses};
use crate::util::extent::variables_of;
use crate::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};

/// Replaces the computed indices into local and private variables of up to `max_bytes` by chains of selects.
///
/// Such a variable is then indexed by constants alone, so `variables-to-ssa` can turn it into values. Its size counts
/// no padding. One whose pointer goes anywhere but to plain loads, stores and copies is left as it is.
pub fn locals_to_selects(module: &mut Module, max_bytes: u32) -> Result<Progress, Error> {
    let (uses, mut sizes) = (LocalUses::of(module), FxHashMap::default());
    let mut is_chosen = SideTable::<Variable, bool>::new();
    for &variable in &uses.indexed {
        let size = packed_size(module, module[variable].ty, &mut sizes);
        is_chosen[variable] = size.is_some_and(|size| size <= max_bytes)
            && uses.escapes[variable].is_none()
            && !uses.is_special[variable];
    }
    let changed = replace_accesses(
        module,
        |_, variable| is_chosen[variable],
        |b, inst, chain| {
            let root = b.deref_var(chain.variable);
            Ok(Some(match b.op(inst) {
                Op::Load(_) => load(b, root, &chain.steps)?.into(),
                _ => store(b, root, &chain.steps, None, b.operand(inst, 1)).map(|()| Values::new())?,
            }))
        },
    )?;
    Ok(changed.into())
}

/// Puts the local variables that have a computed index into scratch memory, which is the `private` mode's one block.
///
/// Their accesses, and those of every private variable, become `load_at` and `store_at` with 32-bit offsets. So run
/// [`lower_constant_data`](crate::lower_constant_data), `privates-to-locals`, [`locals_to_selects`] and `variables-to-ssa`
/// first, to keep what they can out of it.
/// [`Summary::scratch_bytes`](crate::Summary::scratch_bytes) gives the block's size.
///
/// # Errors
///
/// If such a variable is passed to a function, or holds something that has no size.
pub fn locals_to_scratch(module: &mut Module, rules: &LayoutRules) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let uses = LocalUses::of(module);
    let locals: Vec<_> =
        uses.indexed.iter().copied().filter(|&it| module[it].mode == Mode::Function).collect();
    if let Some(inst) = uses.unknown_root.or(locals.iter().find_map(|&local| uses.escapes[local])) {
        return Err(escaped(module, inst));
    }
    let laid_out = module.properties().laid_out;
    if locals.is_empty()
        && (module.properties().lowered.has(Mode::Private) || variables_of(module, Mode::Private).is_empty())
    {
        return Ok(Progress::Unchanged);
    }
    if !locals.is_empty() && laid_out.intersects(MODES) {
        return Err(Error::invalid("locals go to scratch before function or private memory is laid out"));
    }
    make_private(module, &locals);
    assign_layout(module, Modes::PRIVATE, rules)?;
    let formats = AddressFormats::logical()
        .with(Mode::Private, std::sync::Arc::new(crate::memory::address::OFFSET32))?;
    lower_explicit_io(module, &formats)?;
    Ok(Progress::Changed)
}

/// `None` if the type holds anything but numbers and booleans, or its size is not a number that fits.
pub(super) fn packed_size(
    module: &Module,
    ty: Type,
    known: &mut FxHashMap<Type, Option<u32>>,
) -> Option<u32> {
    let types = module.types();
    if types.is_scalar(ty) {
        return types.scalar_size(ty);
    }
    if let Some(&size) = known.get(&ty) {
        return size;
    }
    let count = part_count(module, ty).ok()?;
    let size = match types.element(ty) {
        Some(element) => packed_size(module, element, known).and_then(|size| size.checked_mul(count)),
        None => types
            .members(ty)
            .iter()
            .try_fold(0u32, |sum, member| sum.checked_add(packed_size(module, member.ty, known)?)),
    };
    // An empty struct counts, so that the size bounds the length of a chain.
    *known.entry(ty).or_insert(size.map(|size| size.max(1)))
}

fn element_count(b: &Builder<'_>, pointer: Value) -> Result<u32, Error> {
    part_count(b, b.pointer_of(pointer).expect("a deref gives a pointer").pointee)
}

fn load(b: &mut Builder<'_>, pointer: Value, steps: &[Step]) -> Result<Value, Error> {
    let Some((&step, steps)) = steps.split_first() else { return Ok(b.load(pointer)) };
    let part = |b: &mut Builder<'_>, index| {
        let part = b.deref_part(pointer, index);
        load(b, part, steps)
    };
    match step {
        Step::Fixed(index) => part(b, index),
        Step::Computed(index) => pick(b, index, element_count(b, pointer)?, part),
    }
}

/// Stores to every element that the steps may pick. An element gets `value` if its indices match and `condition`
/// holds, and otherwise its old contents.
fn store(
    b: &mut Builder<'_>,
    pointer: Value,
    steps: &[Step],
    condition: Option<Value>,
    value: Value,
) -> Result<(), Error> {
    match *steps {
        [] => {
            let value = condition.map_or(value, |condition| {
                let old = b.load(pointer);
                b.select(condition, value, old)
            });
            b.store(pointer, value);
            Ok(())
        }
        [Step::Fixed(index), ref steps @ ..] => {
            let part = b.deref_part(pointer, index);
            store(b, part, steps, condition, value)
        }
        [computed, ref steps @ ..] => {
            let index = computed.as_u32(b);
            (0..element_count(b, pointer)?).try_for_each(|candidate| {
                let (part, is_picked) = (b.deref_part(pointer, candidate), b.ieq(index, candidate));
                let condition = condition.map_or(is_picked, |outer| b.and(outer, is_picked));
                store(b, part, steps, Some(condition), value)
            })
        }
    }
}
