//! Lowers structured control flow to what hardware has: plain `if` and `loop`, and then no phis.
//!
//! ```text
//! %r = switch %i {        =>  %is_3 = ieq %i, 3
//!   case 3 { yield 10 }       %r = if %is_3 { yield 10 } else { yield 20 }
//!   default { yield 20 }
//! }
//! ```
//!
//! [`reduce_control_flow`] wraps the body of a function that returns early in a block, so that each return becomes a
//! `break`. It turns every construct into an `if` or a `loop` ([`constructs`]), and the loops that never repeat into nested
//! `if`s ([`branches`]). A `break` or a `continue` may still cross a loop that is not its target, so those are relayed one
//! loop at a time ([`exits`]), after which more loops can become `if`s.
//! [`leave_ssa`] is a separate pass, which replaces the phis with variables.

mod branches;
mod constructs;
pub(crate) mod discard;
mod exits;
mod out_of_ssa;
pub(crate) mod preamble;

use tepui_ir::{Error, GrowthLimit, Inst, Module, Op, Progress, Region, SideTable, limits};

pub use out_of_ssa::leave_ssa;

/// Reduces control flow to its *plain* form:
///
/// - The only constructs are `if` and `loop`, and a continuing region only repeats with its parameters.
/// - A `yield` ends a side of the `if` that it leaves. A `break` or a `continue` names the innermost loop.
/// - A function returns only at the end of its body.
///
/// No code is copied, and invocations reconverge where they did. The optimizer brings other forms back, so
/// run this after it.
///
/// # Errors
///
/// If the result would nest too deeply or grow too far, or a function returns a handle early. The module is
/// then good only for dropping.
pub fn reduce_control_flow(module: &mut Module) -> Result<Progress, Error> {
    if first_not_plain(module).is_none() {
        return Ok(Progress::Unchanged);
    }
    for function in module.functions() {
        constructs::return_once(module, function)?;
    }
    constructs::keep_ifs_and_loops(module);
    branches::loops_to_branches(module);
    let mut growth = GrowthLimit::of(module);
    for function in module.functions() {
        exits::leave_one_loop_at_a_time(module, function, &mut growth)?;
    }
    branches::loops_to_branches(module);
    check_depth(module)?;
    Ok(Progress::Changed)
}

/// Checks that control flow is as [`reduce_control_flow`] leaves it.
///
/// # Errors
///
/// At the first instruction that is not, with the name of that pass.
pub fn require_plain_control_flow(module: &Module) -> Result<(), Error> {
    first_not_plain(module).map_or(Ok(()), |inst| {
        Err(module.error_at(inst, Error::missing_pass("plain control flow", "reduce-control-flow")))
    })
}

fn first_not_plain(module: &Module) -> Option<Inst> {
    let mut innermost_loops = SideTable::<Inst, Option<Inst>>::new();
    module.all_insts().find(|&inst| {
        if matches!(module.view(inst).op(), Op::Alu(_) | Op::Extract(_) | Op::Construct) {
            return false;
        }
        let around = module.construct_of(module.parent(inst));
        let innermost_loop = around.and_then(|construct| innermost_loops[construct]);
        let is_plain = match module.op(inst) {
            Op::If => {
                innermost_loops[inst] = innermost_loop;
                true
            }
            Op::Loop => {
                innermost_loops[inst] = Some(inst);
                only_repeats(module, module.regions(inst)[1])
            }
            Op::Break(target) => [around, innermost_loop].contains(&Some(target)),
            Op::Continue(target) => innermost_loop == Some(target),
            Op::Return => around.is_none(),
            op => !op.is_construct(),
        };
        !is_plain
    })
}

fn only_repeats(module: &Module, continuing: Region) -> bool {
    let repeats =
        |first| module.op(first) == Op::Repeat && *module.operands(first) == *module.parameters(continuing);
    module.first(continuing).is_some_and(repeats)
}

fn check_depth(module: &Module) -> Result<(), Error> {
    let mut depths = SideTable::<Inst, usize>::new();
    for construct in module.all_insts().filter(|&inst| module.op(inst).is_construct()) {
        let depth = 1 + module.construct_of(module.parent(construct)).map_or(0, |outer| depths[outer]);
        if depth > limits::CONSTRUCT_DEPTH {
            let what = format!("plain control flow that nests more than {} deep", limits::CONSTRUCT_DEPTH);
            return Err(Error::unsupported(what));
        }
        depths[construct] = depth;
    }
    Ok(())
}
