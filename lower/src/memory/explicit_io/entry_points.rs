//! Keeps each entry point to the resources that it used before lowering.
//!
//! An access through an escaped pointer lists every variable that it may touch, under any entry point. That
//! would put one entry point's buffers into another's interface. So each list is cut down to what its entry
//! point names, and a function that two of them share is copied if their lists would differ.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::analysis::CallGraph;
use tepui_ir::{
    Cloner, Cursor, Error, Function, GrowthLimit, Inst, Mode, Modes, Module, Op, SideTable, Variable,
};

use super::points_to::move_to_site;
use crate::util::entry_work::check_entry_work;

pub(super) fn restrict_sites(
    module: &mut Module,
    mentions: &[(Function, Variable)],
    lowered: Modes,
) -> Result<(), Error> {
    if mentions.is_empty() {
        return Ok(());
    }
    let mut roots: Vec<Function> = module.entry_points().iter().map(|entry| entry.function).collect();
    roots.sort_unstable();
    roots.dedup();
    let calls = CallGraph::new(module);
    check_entry_work(module, &calls)?;
    let mut growth = GrowthLimit::of(module);
    let trees = roots.into_iter().map(|root| calls.callees_first([root])).collect::<Result<Vec<_>, _>>()?;
    let mut users = SideTable::<Function, u32>::new();
    trees.iter().flatten().for_each(|&function| users[function] += 1);
    let mut named = SideTable::<Function, Vec<Variable>>::new();
    mentions.iter().for_each(|&(function, variable)| named[function].push(variable));
    let all: FxHashSet<Variable> = mentions.iter().map(|&(_, variable)| variable).collect();

    for tree in trees {
        let own: FxHashSet<Variable> = tree.iter().flat_map(|&function| &named[function]).copied().collect();
        let is_foreign = |variable: &Variable| all.contains(variable) && !own.contains(variable);
        let mut copies = FxHashMap::default();
        let is_stale =
            |module: &Module, copies: &FxHashMap<Function, Function>, inst: Inst| match module.op(inst) {
                Op::Call(callee) => copies.contains_key(&callee),
                op => op.site().is_some_and(|site| module[site].variables.iter().any(is_foreign)),
            };
        for mut function in tree {
            if !module.insts_within(module[function].body()).any(|inst| is_stale(module, &copies, inst)) {
                continue;
            }
            if users[function] > 1 {
                users[function] -= 1;
                growth.spend(module, module[function].locals().len())?;
                let copy = copy_function(module, function, lowered);
                copies.insert(std::mem::replace(&mut function, copy), copy);
            }
            let mut walk = module.walk_region(module[function].body());
            while let Some(inst) = walk.next(module) {
                match module.op(inst) {
                    _ if !is_stale(module, &copies, inst) => {}
                    Op::Call(callee) => module.set_op(inst, Op::Call(copies[&callee])),
                    op => {
                        let Some(mut data) = op.site().map(|site| module[site].clone()) else { continue };
                        data.variables.retain(|variable| !is_foreign(variable));
                        let site = (!data.variables.is_empty()).then(|| module.site(data));
                        move_to_site(module, inst, site);
                    }
                }
            }
        }
    }
    Ok(())
}

fn copy_function(module: &mut Module, function: Function, lowered: Modes) -> Function {
    let original = module[function].clone();
    let parameters = module.parameters(original.body()).to_vec();
    let types: Vec<_> = parameters.iter().map(|&parameter| module.type_of(parameter)).collect();
    let copy = module.add_function(original.name.clone(), &types, original.return_type);
    (module[copy].hints, module[copy].decorations) = (original.hints, original.decorations.clone());
    let body = module[copy].body();
    let mut cloner = Cloner::new();
    for (index, parameter) in parameters.into_iter().enumerate() {
        let new = module.parameters(body)[index];
        module
            .decorations(parameter)
            .to_vec()
            .into_iter()
            .for_each(|decoration| module.decorate(new, decoration));
        cloner.map_value(parameter, new);
    }
    // Lowered locals are ranges of one block, which the two copies can share, since they never run at once.
    for &local in original.locals().iter().filter(|_| !lowered.has(Mode::Function)) {
        let data = module[local].clone();
        let new = module.add_local(copy, "", data.ty);
        module[new] = data;
        cloner.map_variable(local, new);
    }
    cloner.clone_region(module, original.body(), Cursor::End(body));
    copy
}
