//! Makes code index an array of handles where it is bound, and in one dimension.
//!
//! ```text
//! %all = load (deref.var @textures)
//! store (deref.var @copy), %all                       =>    %one = load (deref.array (deref.var @textures), %i)
//! %one = load (deref.array (deref.var @copy), %i)
//! ```
//!
//! A local whose every store copies one bound array whole is that array wherever it is defined, since descriptors never
//! change. So no question of dominance arises. An array of arrays becomes one array in row-major order, which is how
//! its descriptors are numbered.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::DerefPath;
use tepui_ir::analysis::logical::is_nested_array;
use tepui_ir::{
    Builder, Error, Extent, GrowthLimit, Inst, Mode, Modes, Module, Op, SideTable, Type, TypeKind, Value,
    Variable,
};

use crate::{remove_dead_code, repair_deref_modes};

/// What the stores to a local have put there.
#[derive(Clone, Copy, Default, PartialEq)]
enum Contents {
    #[default]
    Nothing,
    CopyOf(Variable),
    Other,
}

/// Replaces each local that only ever holds a copy of one bound variable with that variable.
pub(super) fn forward_copies(module: &mut Module) -> Result<(), Error> {
    // A copy that a loop makes before its source is stored is found once that source has been replaced.
    let mut limit = GrowthLimit::of(module);
    loop {
        let contents = contents_of_locals(module);
        let (mut walk, mut changed) = (module.walk(), false);
        while let Some(inst) = walk.next(module) {
            if let Op::DerefVar(local) = module.op(inst)
                && let Contents::CopyOf(bound) = contents[local]
            {
                module.set_op(inst, Op::DerefVar(bound));
                changed = true;
            } else if matches!(module.op(inst), Op::Store(_))
                && whole_variable(module, module.operand(inst, 0))
                    .is_some_and(|it| module[it].mode == Mode::Uniform)
            {
                module.remove(inst);
            }
        }
        if !changed {
            return Ok(());
        }
        repair_deref_modes(module)?;
        limit.spend(module, module.inst_count())?;
    }
}

fn whole_variable(module: &Module, pointer: Value) -> Option<Variable> {
    match module.producing_op(pointer)? {
        Op::DerefVar(variable) => Some(*variable),
        _ => None,
    }
}

fn contents_of_locals(module: &Module) -> SideTable<Variable, Contents> {
    let mut contents = SideTable::<Variable, Contents>::new();
    let mut roots = SideTable::<Value, Option<Variable>>::new();
    // The locals that were copied from each, and so hold a bound variable only if it turns out to.
    let mut copies = SideTable::<Variable, Vec<Variable>>::new();
    let mut others = Vec::new();
    for inst in module.all_insts() {
        match module.op(inst) {
            Op::DerefVar(variable) if module[variable].mode == Mode::Function => {
                roots[module.result(inst)] = Some(variable)
            }
            op if op.is_deref_step() => roots[module.result(inst)] = roots[module.operand(inst, 0)],
            Op::Load(_) | Op::TexelPointer => {}
            op => {
                for (index, operand) in module.iter_operands(inst).enumerate() {
                    let Some(local) = roots[operand] else { continue };
                    let is_store = matches!(op, Op::Store(_)) && index == 0;
                    let stored = match is_store.then(|| copied_variable(module, inst)).flatten() {
                        Some(source) if module[source].mode == Mode::Uniform => Contents::CopyOf(source),
                        Some(source) if contents[source] != Contents::Nothing => {
                            copies[source].push(local);
                            contents[source]
                        }
                        _ => Contents::Other,
                    };
                    let agrees = [Contents::Nothing, stored].contains(&contents[local]);
                    contents[local] = if agrees { stored } else { Contents::Other };
                    others.extend((contents[local] == Contents::Other).then_some(local));
                }
            }
        }
    }
    while let Some(local) = others.pop() {
        contents[local] = Contents::Other;
        others.append(&mut copies[local]);
    }
    contents
}

/// The variable that a store copies whole into a whole local.
fn copied_variable(module: &Module, store: Inst) -> Option<Variable> {
    let local = whole_variable(module, module.operand(store, 0))?;
    let (Op::Load(_), source) = module.produced_by(module.operand(store, 1))? else { return None };
    whole_variable(module, source[0]).filter(|&it| module[it].ty == module[local].ty)
}

/// Gives each bound array of arrays of handles one dimension.
pub(super) fn flatten(module: &mut Module) -> Result<(), Error> {
    let types = module.types();
    let nested =
        module.variables().filter(|(_, it)| it.mode == Mode::Uniform && is_nested_array(types, it.ty));
    let nested: Vec<_> = nested.map(|(variable, _)| variable).collect();
    if nested.is_empty() {
        return Ok(());
    }
    let mut flat_types = FxHashMap::default();
    for variable in nested {
        let unsupported =
            Error::unsupported("an array of arrays of descriptors whose inner lengths are not fixed");
        let place = format!("variable {:?}", module[variable].name);
        let flat = flat_type(module, module[variable].ty).ok_or_else(|| unsupported.at(place))?;
        flat_types.insert(variable, flat);
    }
    flat_types.iter().for_each(|(&variable, &flat)| module[variable].ty = flat);

    // The old derefs keep their old types, which give the lengths, until they are removed as dead.
    module.rewrite(|b, inst| {
        let result = (b.op(inst) == Op::DerefArray).then(|| b.result(inst))?;
        let picked = b.pointer_of(result).filter(|it| it.modes == Modes::UNIFORM)?.pointee;
        let path = DerefPath::new(b, result);
        let variable = path
            .variable()
            .filter(|it| flat_types.contains_key(it) && b.types().element(picked).is_none())?;
        let steps = path.steps().to_vec();
        let index = linear_index(b, &steps)?;
        let array = b.deref_var(variable);
        let element = b.deref_array(array, index);
        let flags = b.value_flags(result);
        b.set_value_flags(element, flags);
        Some(element)
    });
    remove_dead_code(module)?;
    let is_stale = |inst| match module.op(inst) {
        Op::DerefVar(variable) => {
            module.pointer_of(module.result(inst)).is_some_and(|it| it.pointee != module[variable].ty)
        }
        _ => false,
    };
    match module.all_insts().find(|&inst| is_stale(inst)) {
        Some(inst) => {
            Err(module
                .error_at(inst, Error::unsupported("a copy of a row of an array of arrays of descriptors")))
        }
        None => Ok(()),
    }
}

fn flat_type(module: &mut Module, ty: Type) -> Option<Type> {
    let TypeKind::Array { mut element, length, .. } = module.types().kind(ty) else { return None };
    let mut inner = 1u32;
    while let TypeKind::Array { element: next, length, .. } = module.types().kind(element) {
        (inner, element) = (inner.checked_mul(length?.fixed()?)?, next);
    }
    let length = match length {
        Some(outer) => Some(Extent::Fixed(outer.fixed()?.checked_mul(inner)?)),
        None => None,
    };
    Some(module.types_mut().intern(TypeKind::Array { element, length, stride: None }))
}

fn linear_index(b: &mut Builder<'_>, steps: &[Inst]) -> Option<Value> {
    let mut linear = None;
    for &step in steps {
        let [array, index] = b.operands_if(step, Op::DerefArray)?;
        let index = b.sign_extend(index, Type::U32);
        linear = Some(match linear {
            Some(outer) => {
                let length = b.types().part_count(b.pointer_of(array)?.pointee)?;
                let row = b.imul(outer, length);
                b.iadd(row, index)
            }
            None => index,
        });
    }
    linear
}
