//! Moves the code of a loop's continuing region into its body, so that a call in it can be inlined.
//!
//! ```text
//! ^l: loop {                          ^l: loop {
//!   continue ^l, %i                     %j = block { yield %i }
//! } continuing (%j: u32) {              %k = call @may_discard(%j)
//!   %k = call @may_discard(%j)   =>     continue ^l, %k
//!   repeat %k                         } continuing (%m: u32) {
//! }                                     repeat %m
//!                                     }
//! ```
//!
//! A continuing region can be left only at its end, so it may not hold a `kill` or a `terminate`, though a
//! function that it calls may. The body has no such rule. The pass visits functions callees first to find the
//! continuing regions that may end the invocation. For each, it wraps the loop's body in a block, turns each
//! `continue` into a break from that block, and moves the continuing region's code after the block.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Cursor, Error, Inst, Module, Op, Progress, Region, SideTable, Traits, Values};

use crate::edit::{continues_of, move_contents, two_regions, wrap_body_in_block};

/// Empties each continuing region that calls a function which may end the invocation.
pub(crate) fn hoist_terminating_calls(module: &mut Module) -> Result<Progress, Error> {
    let (mut terminates, mut loops) = (SideTable::new(), Vec::new());
    for function in CallGraph::new(module).callees_first(module.functions())? {
        mark_terminating(module, module[function].body(), &mut terminates, &mut loops);
    }
    loops.iter().for_each(|&construct| hoist(module, construct));
    Ok((!loops.is_empty()).into())
}

/// Marks the regions of a function that may end the invocation, and lists the loops whose continuing regions may.
fn mark_terminating(
    module: &Module,
    body: Region,
    terminates: &mut SideTable<Region, bool>,
    loops: &mut Vec<Inst>,
) {
    for inst in module.insts_within(body) {
        let ends = match module.op(inst) {
            Op::Call(callee) => terminates[module[callee].body()],
            Op::Kill | Op::Terminate => true,
            Op::Intrinsic(row) => module[row].effects.traits.contains(Traits::EXIT),
            _ => false,
        };
        let mut around = ends.then(|| module.parent(inst));
        while let Some(inner) = around.filter(|&inner| !std::mem::replace(&mut terminates[inner], true)) {
            let construct = module.construct_of(inner);
            loops.extend(construct.filter(|&it| module.op(it) == Op::Loop && module.regions(it)[1] == inner));
            around = construct.map(|construct| module.parent(construct));
        }
    }
}

fn hoist(module: &mut Module, construct: Inst) {
    let [body, continuing] = two_regions(module, construct);
    wrap_body_in_block(module, construct, &continues_of(module, construct));
    let exit = move_contents(module, continuing, Cursor::End(body));
    let carried = module.operands(exit);
    module.insert(Cursor::End(body), Op::Continue(construct), &carried, &[]);
    let received: Values =
        carried.iter().map(|&value| module.add_parameter_like(continuing, value)).collect();
    module.set_operands(exit, &received);
}
