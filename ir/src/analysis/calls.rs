//! Which functions call which.

use std::iter::successors;

use rustc_hash::FxHashMap;

use crate::{Argument, Error, Function, Module, Op, Owner, Region, SideTable};

/// The calls between functions. An intrinsic that names a function counts as a call to it.
#[derive(Debug)]
pub struct CallGraph<'m> {
    module: &'m Module,
    callees: SideTable<Function, Vec<Function>>,
}

impl<'m> CallGraph<'m> {
    /// Finds every call in the module.
    pub fn new(module: &'m Module) -> Self {
        let mut callees = SideTable::<Function, Vec<Function>>::new();
        let mut callers = SideTable::new();
        // Calls are few, so it pays to scan the arena and then find the function around each.
        for inst in module.views_in_any_order() {
            for_each_callee(module, inst.op(), |callee| {
                if let Some(caller) = function_around(module, inst.parent(), &mut callers) {
                    callees[caller].push(callee);
                }
            });
        }
        Self { module, callees }
    }

    /// The functions that `function` calls, once for each call, in no particular order.
    pub fn callees(&self, function: Function) -> &[Function] {
        &self.callees[function]
    }

    /// `roots` and all that they reach, each function after those that it calls.
    ///
    /// # Errors
    ///
    /// If a function calls itself, directly or not.
    pub fn callees_first(&self, roots: impl IntoIterator<Item = Function>) -> Result<Vec<Function>, Error> {
        #[derive(Clone, Copy)]
        enum VisitState {
            Open,
            Done,
        }
        // A side table would cost as much as the whole module, and callers ask once for each entry point.
        let mut states = FxHashMap::default();
        let mut order = Vec::new();
        let mut stack = Vec::new();
        for root in roots {
            if !states.contains_key(&root) {
                stack.push((root, self.callees(root).iter()));
            }
            while let Some((function, callees)) = stack.last_mut() {
                states.insert(*function, VisitState::Open);
                match callees.next().map(|&callee| (callee, states.get(&callee).copied())) {
                    Some((callee, None)) => stack.push((callee, self.callees(callee).iter())),
                    Some((callee, Some(VisitState::Open))) => {
                        let place = format!("in function {:?}", self.module[callee].name);
                        return Err(
                            Error::invalid("a function must not call itself, directly or not").at(place)
                        );
                    }
                    Some((_, Some(VisitState::Done))) => {}
                    None => {
                        states.insert(*function, VisitState::Done);
                        order.push(*function);
                        stack.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}

/// As [`Module::function_of`], but it climbs out of each region only once.
fn function_around(
    module: &Module,
    region: Region,
    known: &mut SideTable<Region, Option<Function>>,
) -> Option<Function> {
    let outwards = || successors(Some(region), |&region| Some(module.parent(module.construct_of(region)?)));
    let function = outwards().find_map(|region| match module.owner(region) {
        Owner::Function(function) => Some(function),
        _ => known[region],
    })?;
    for region in outwards() {
        if known[region].replace(function).is_some() {
            break;
        }
    }
    Some(function)
}

#[inline(always)]
fn for_each_callee(module: &Module, op: &Op, mut visit: impl FnMut(Function)) {
    match *op {
        Op::Call(callee) => visit(callee),
        Op::Intrinsic(intrinsic) => {
            for argument in &module[intrinsic].arguments {
                if let Argument::Function(callee) = *argument {
                    visit(callee);
                }
            }
        }
        _ => {}
    }
}
