//! Brings every way of holding a resource down to one: loads and stores of a local variable.
//!
//! ```text
//!                                      if %c { store @t, %a } else { store @t, %b }
//! %image = select %c, %a, %b     =>    %image = load @t
//! ```
//!
//! A handle cannot pass through a phi. So a select goes through a new local, and so does the result of a function with
//! several returns, which could not be inlined otherwise. A private variable becomes a local of each entry point.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::logical::{LogicalRules, is_select};
use tepui_ir::{Builder, Cursor, Flags, Function, Mode, Module, Op, Type, Values};

use crate::edit::{exit_of, move_from};
use crate::privates::repair;

/// Rewrites the selects, returns and copies of resources as loads and stores of locals.
pub(super) fn spill_choices(module: &mut Module, rules: LogicalRules) {
    for function in module.functions() {
        if rules.holds_resource(module.types(), module[function].return_type) {
            spill_result(module, function);
        }
    }
    module.rewrite(|b, inst| {
        if let Op::Copy(target_access, source_access) = b.op(inst) {
            let [target, source] = [0, 1].map(|index| b.operand(inst, index));
            let ty = b.pointer_of(source)?.pointee;
            if !rules.holds_resource(b.types(), ty) || b.pointer_of(target)?.pointee != ty {
                return None;
            }
            let value = b.load_with(source, source_access);
            b.store_with(target, value, target_access);
            return Some(Values::new());
        }
        let ty = is_select(b, inst).then(|| b.type_of(b.result(inst)))?;
        let [condition, first, second] = [0, 1, 2].map(|index| b.operand(inst, index));
        let fits = [condition, first, second].map(|value| b.type_of(value)) == [Type::BOOL, ty, ty];
        if !fits || !rules.holds_resource(b.types(), ty) {
            return None;
        }
        let local = b.local("", ty);
        b.if_else(condition, |b| b.store(local, first), |b| b.store(local, second));
        Some(b.load(local).into())
    });
}

/// Leaves a function with one `return`, at its end.
fn spill_result(module: &mut Module, function: Function) {
    let body = module[function].body();
    let returns: Vec<_> = module.insts_within(body).filter(|&inst| module.op(inst) == Op::Return).collect();
    if returns == [exit_of(module, body)] {
        return;
    }
    let result = module.add_local(function, "", module[function].return_type);
    let block = module.insert(module.start_of(body), Op::Block, &[], &[]);
    let inside = module.add_region(block);
    move_from(module, module.next(block), Cursor::End(inside));
    for exit in returns {
        let b = &mut Builder::before(module, exit);
        let (target, value) = (b.deref_var(result), b.operand(exit, 0));
        b.store(target, value);
        b.set_operands(exit, &[]);
        b.set_op(exit, Op::Break(block));
    }
    let b = &mut Builder::new(module, Cursor::End(body));
    let source = b.deref_var(result);
    let value = b.load(source);
    b.return_(value);
}

/// Gives each entry point a local of its own for every private variable that holds a resource, as DXC's aliases of
/// counter buffers do. All calls must have been inlined. Such a variable never has a useful initializer.
pub(super) fn localize_private_resources(module: &mut Module, rules: LogicalRules) {
    let functions: Vec<_> = module.entry_points().iter().map(|entry| entry.function).collect();
    for function in functions {
        let mut locals = FxHashMap::default();
        let mut walk = module.walk_region(module[function].body());
        while let Some(inst) = walk.next(module) {
            if let Op::DerefVar(private) = module.op(inst)
                && module[private].mode == Mode::Private
                && rules.holds_resource(module.types(), module[private].ty)
            {
                let (name, ty) = (module[private].name.clone(), module[private].ty);
                let local = *locals.entry(private).or_insert_with(|| module.add_local(function, name, ty));
                module.set_op(inst, Op::DerefVar(local));
            }
            repair(module, inst);
        }
    }
}

/// Copies `NonUniform` from each index that picks a resource to its deref.
///
/// The mark usually lives on the access that uses the descriptor, but a resource that goes into a local has no such
/// access yet. An index may be replaced by then, while the deref stays.
pub(super) fn mark_varying_derefs(module: &mut Module, rules: LogicalRules) {
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let varies = |value| module.value_flags(value).contains(Flags::NON_UNIFORM);
        let types = module.types();
        if module.op(inst) == Op::DerefArray
            && module.iter_operands(inst).any(varies)
            && let Some(picked) = module.pointer_of(module.result(inst))
            && (rules.holds_resource(types, picked.pointee) || types.is_block(picked.pointee))
        {
            module.set_flags(inst, module.flags(inst) | Flags::NON_UNIFORM);
        }
    }
}
