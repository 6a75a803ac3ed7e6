//! Keeps each entry point to the resources that it used before lowering.
//!
//! An access through an escaped pointer lists every variable that it may touch, under any entry point. That
//! would put one entry point's buffers into another's interface. So each list is cut down to what its entry
//! point names, and a function that two of them share is copied if their lists would differ.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::analysis::CallGraph;
use tepui_ir::{
    Cloner, Cursor, Error, Function, GrowthLimit, Mode, Modes, Module, Op, SideTable, Site, SiteData,
    Variable,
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
    let all = mentions.iter().map(|&(_, variable)| variable).collect();
    let (mut lists, mut cloner) = (VariableLists { all, positions: FxHashMap::default() }, Cloner::new());

    for tree in trees {
        let own: FxHashSet<Variable> = tree.iter().flat_map(|&function| &named[function]).copied().collect();
        let (mut copies, mut restricted) = (FxHashMap::<Function, Function>::default(), FxHashMap::default());
        let mut restrict = |module: &mut Module, site| {
            *restricted.entry(site).or_insert_with(|| lists.restrict(module, site, &own))
        };
        for mut function in tree {
            let ops: Vec<Op> =
                module.insts_within(module[function].body()).map(|inst| module.op(inst)).collect();
            let is_stale = |op| match op {
                Op::Call(callee) => copies.contains_key(&callee),
                op => op.site().is_some_and(|site| restrict(module, site) != Some(site)),
            };
            if !ops.into_iter().any(is_stale) {
                continue;
            }
            if users[function] > 1 {
                users[function] -= 1;
                growth.spend(module, module[function].locals().len())?;
                let copy = copy_function(module, function, lowered, &mut cloner);
                copies.insert(std::mem::replace(&mut function, copy), copy);
            }
            let mut walk = module.walk_region(module[function].body());
            while let Some(inst) = walk.next(module) {
                match module.op(inst) {
                    Op::Call(callee) => {
                        module.set_op(inst, Op::Call(*copies.get(&callee).unwrap_or(&callee)))
                    }
                    op => {
                        let Some(site) = op.site() else { continue };
                        let site = restrict(module, site);
                        move_to_site(module, inst, site);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Cuts down the lists of sites, in time that follows the shorter of the list and what the entry point names.
struct VariableLists {
    /// The variables that any function names. The others belong to no entry point, and stay in every list.
    all: FxHashSet<Variable>,
    positions: FxHashMap<Site, Positions>,
}

/// Where the variables are in one site's list.
struct Positions {
    named: FxHashMap<Variable, usize>,
    others: Vec<usize>,
}

impl VariableLists {
    /// The site for an entry point that names `own`. `None` if that reaches none of its variables.
    fn restrict(&mut self, module: &mut Module, site: Site, own: &FxHashSet<Variable>) -> Option<Site> {
        let old = &module[site];
        let Positions { named, others } = self.positions.entry(site).or_insert_with(|| {
            let (named, others): (Vec<_>, _) =
                (0..old.variables.len()).partition(|&at| self.all.contains(&old.variables[at]));
            Positions { named: named.into_iter().map(|at| (old.variables[at], at)).collect(), others }
        });
        let mut kept = others.clone();
        if own.len() < named.len() {
            kept.extend(own.iter().filter_map(|variable| named.get(variable)));
        } else {
            kept.extend(named.iter().filter(|(variable, _)| own.contains(variable)).map(|(_, at)| at));
        }
        if kept.len() == old.variables.len() {
            return Some(site);
        }
        kept.sort_unstable();
        let mut new =
            SiteData::new(old.mode, old.addressing, kept.iter().map(|&at| old.variables[at]).collect());
        (new.immediate, new.members) = (old.immediate, old.members.clone());
        (!kept.is_empty()).then(|| module.site(new))
    }
}

fn copy_function(module: &mut Module, function: Function, lowered: Modes, cloner: &mut Cloner) -> Function {
    let original = module[function].clone();
    let parameters = module.parameters(original.body()).to_vec();
    let types: Vec<_> = parameters.iter().map(|&parameter| module.type_of(parameter)).collect();
    let copy = module.add_function(original.name.clone(), &types, original.return_type);
    (module[copy].hints, module[copy].decorations) = (original.hints, original.decorations.clone());
    let body = module[copy].body();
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
