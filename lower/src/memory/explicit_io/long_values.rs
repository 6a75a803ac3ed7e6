//! Turns long aggregates that are loaded only to be stored into copies, which are lowered as loops.
//!
//! ```text
//! %all = load %from  =>  copy %to, %from
//! store %to, %all
//! ```
//!
//! If the source could change between the load and a store, the data is first copied to a new local. This runs only
//! where `function` or `private` memory is laid out. Elsewhere [`aggregate`](super::aggregate) stages such a value in
//! a local that is still reached by derefs.

use tepui_ir::analysis::{DerefPath, Uses};
use tepui_ir::{Access, Builder, Error, Function, Inst, Mode, Modes, Module, Op, Type, Value};

use super::aggregate::needs_loop;
use crate::util::extent::{block_size, round_up, size_of, sum};

/// No part of a type is aligned to more.
const ALIGNMENT: u32 = 32;

/// A load whose value is only reshaped and stored, with those uses.
struct LoadAndStores {
    function: Function,
    load: Inst,
    reshapes: Vec<Inst>,
    stores: Vec<Inst>,
}

/// Rewrites the long loads and stores that touch `modes`, which are the modes being lowered.
pub(super) fn copy_in_memory(module: &mut Module, modes: Modes) -> Result<(), Error> {
    let mut end_of_locals = None;
    for LoadAndStores { function, load, reshapes, stores } in find_moves(module, modes) {
        let (mut source, mut access) = (module.operand(load, 0), access_of(module, load));
        let ty = module.pointer_of(source).map_or(Type::VOID, |pointer| pointer.pointee);
        if !matches!(stores[..], [store] if can_copy_directly(module, load, store)) {
            if !modes.has(Mode::Function) || !module.types().has_layout(ty) {
                continue;
            }
            let end = end_of_locals.map_or_else(|| block_size(module, Mode::Function), Ok)?;
            let (offset, size) = (round_up(module, end, ALIGNMENT)?, size_of(module, ty)?);
            end_of_locals = Some(sum(module, offset, size)?);
            let local = module.add_local(function, "", ty);
            module[local].offset = Some(offset);
            let b = &mut Builder::before(module, load);
            let staged = b.deref_var(local);
            b.inst(Op::Copy(Access::default(), access), &[staged, source], &[]);
            (source, access) = (staged, Access::default());
        }
        for store in stores {
            let (target, op) = (module.operand(store, 0), Op::Copy(access_of(module, store), access));
            module.set_op(store, op);
            module.set_operands(store, &[target, source]);
        }
        reshapes.into_iter().chain([load]).for_each(|inst| module.remove(inst));
    }
    Ok(())
}

fn access_of(module: &Module, inst: Inst) -> Access {
    module.op(inst).access().unwrap_or_default()
}

fn find_moves(module: &Module, modes: Modes) -> Vec<LoadAndStores> {
    let (mut uses, mut moves) = (None, Vec::new());
    let is_lowered = |&inst: &Inst| module.modes_of(module.operand(inst, 0)).intersects(modes);
    for function in module.functions() {
        for load in module.insts_within(module[function].body()) {
            if matches!(module.op(load), Op::Load(_))
                && needs_loop(module.types(), module.type_of(module.result(load)))
            {
                let found = follow(module, uses.get_or_insert_with(|| Uses::new(module)), function, load);
                moves.extend(found.filter(|it| it.stores.iter().chain([&load]).any(is_lowered)));
            }
        }
    }
    moves
}

/// `None` if the value goes anywhere but to stores.
fn follow(module: &Module, uses: &Uses<'_>, function: Function, load: Inst) -> Option<LoadAndStores> {
    let mut found = LoadAndStores { function, load, reshapes: Vec::new(), stores: Vec::new() };
    let mut pending: Vec<Value> = vec![module.result(load)];
    while let Some(value) = pending.pop() {
        for user in uses.of(value).map(|each| each.inst) {
            match module.op(user) {
                Op::Store(_) => found.stores.push(user),
                Op::Reshape => {
                    found.reshapes.push(user);
                    pending.push(module.result(user));
                }
                _ => return None,
            }
        }
    }
    Some(found)
}

/// Whether only arithmetic and derefs lie between the load and the store, and their memory cannot partly overlap.
fn can_copy_directly(module: &Module, load: Inst, store: Inst) -> bool {
    const FURTHEST: usize = 16;
    let is_own = |inst| (Modes::FUNCTION | Modes::PRIVATE).contains(module.modes_of(module.operand(inst, 0)));
    let is_uncast = |inst| DerefPath::new(module, module.operand(inst, 0)).variable().is_some();
    let are_apart = (is_own(load) || is_own(store)) && is_uncast(load) && is_uncast(store);
    let only_computes =
        |&inst: &Inst| module.op(inst).is_deref() || matches!(module.op(inst), Op::Alu(_) | Op::Reshape);
    let mut following = std::iter::successors(module.next(load), |&inst| module.next(inst)).take(FURTHEST);
    are_apart && following.find(|inst| !only_computes(inst)) == Some(store)
}
