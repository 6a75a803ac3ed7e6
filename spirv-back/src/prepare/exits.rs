//! Rewrites the exits that SPIR-V lacks.
//!
//! ```text
//! ^outer: if %a {   =>  ^wrapper: block {
//!   if %b {               if %a {
//!     store %p, 1           if %b {
//!     break ^outer            store %p, 1
//!   }                         break ^wrapper
//!   store %p, 2             }
//! }                         store %p, 2
//!                         }
//!                       }
//! ```
//!
//! SPIR-V can leave only the innermost construct, the innermost switch and the innermost loop. The writer turns a
//! `block` that is left from a nested construct into a switch with one case. So an `if` that is left from a nested
//! construct is first wrapped in a block, as above. Any exit that still goes too far is [relayed](relay_exits)
//! through the constructs in its way.

use rustc_hash::FxHashMap;
use tepui_ir::{Cursor, Error, Flags, Inst, Module, Op, Progress, SideTable, Values};
use tepui_lower::relay_exits;

use crate::lookahead::Lookahead;

/// The exit that is all that a region holds, if it is a `break` or a `continue`.
#[inline]
pub(crate) fn sole_jump(module: &Module, region: tepui_ir::Region) -> Option<Inst> {
    module.first(region).filter(|&inst| matches!(module.op(inst), Op::Break(_) | Op::Continue(_)))
}

/// The two exits of an `if` that does nothing but choose between them, and so needs no merge block.
pub(crate) fn bare_arms(module: &Module, construct: Inst) -> Option<[Inst; 2]> {
    let (Op::If, &[then, otherwise]) = (module.op(construct), module.regions(construct)) else { return None };
    let arms = [sole_jump(module, then)?, sole_jump(module, otherwise)?];
    let has_hint = module.flags(construct).intersects(Flags::FLATTEN | Flags::DONT_FLATTEN);
    (module.op(arms[0]) != module.op(arms[1]) && !has_hint).then_some(arms)
}

/// Leaves only the exits that SPIR-V has: from the innermost construct, the innermost switch and the innermost loop.
///
/// # Errors
///
/// If the module would grow too far.
pub fn shorten_exits(module: &mut Module) -> Result<Progress, Error> {
    shorten(module, &Lookahead::of(module))
}

pub(super) fn shorten(module: &mut Module, lookahead: &Lookahead) -> Result<Progress, Error> {
    let mut shortener = Shortener {
        is_far_target: &lookahead.is_far_target,
        wrappers: FxHashMap::default(),
        is_wrapper: SideTable::new(),
    };
    for &exit in &lookahead.far_exits {
        shortener.retarget_from_if(module, exit);
    }
    let mut blocked: Vec<Inst> = lookahead.far_exits.clone();
    blocked.retain(|&exit| shortener.obstacle(module, exit).is_some());
    let progress = Progress::from(!blocked.is_empty() || !shortener.wrappers.is_empty());
    if !blocked.is_empty() {
        relay_exits(module, blocked, |module, exit| shortener.obstacle(module, exit))?;
    }
    Ok(progress)
}

struct Shortener<'s> {
    is_far_target: &'s SideTable<Inst, bool>,
    /// The block around each `if` that has been wrapped.
    wrappers: FxHashMap<Inst, Inst>,
    is_wrapper: SideTable<Inst, bool>,
}

impl Shortener<'_> {
    fn retarget_from_if(&mut self, module: &mut Module, exit: Inst) {
        let Op::Break(target) = module.op(exit) else { return };
        let is_bare_branch_to_merge = |inner: Inst| {
            bare_arms(module, inner).is_some() && module.construct_of(module.parent(inner)) == Some(target)
        };
        if module.op(target) != Op::If
            || module.construct_of(module.parent(exit)).is_some_and(is_bare_branch_to_merge)
        {
            return;
        }
        let wrapper = *self.wrappers.entry(target).or_insert_with(|| wrap(module, target));
        self.is_wrapper[wrapper] = true;
        module.set_op(exit, Op::Break(wrapper));
    }

    /// The innermost construct that SPIR-V would not let the exit pass.
    fn obstacle(&self, module: &Module, exit: Inst) -> Option<Inst> {
        let target = module.exit_target(exit)?;
        let passes_switches = module.op(target) == Op::Loop;
        let mut passed = module.enclosing(module.parent(exit)).take_while(|&construct| construct != target);
        passed.find(|&construct| match module.op(construct) {
            Op::Loop => true,
            Op::Switch => !passes_switches,
            Op::Block => !passes_switches && (self.is_far_target[construct] || self.is_wrapper[construct]),
            _ => false,
        })
    }
}

/// Puts a construct into a block that has its results.
fn wrap(module: &mut Module, construct: Inst) -> Inst {
    let results = Values::from(module.results(construct));
    let block = module.insert(Cursor::Before(construct), Op::Block, &[], &[]);
    let outer: Values = results.iter().map(|&result| module.add_result_like(block, result)).collect();

    let region = module.add_region(block);
    module.move_to(construct, Cursor::End(region));
    results.iter().zip(&outer).for_each(|(&result, &outer)| module.replace_value(result, outer));
    module.retain_results(construct, |_| false);
    let results: Values = outer.iter().map(|&outer| module.add_result_like(construct, outer)).collect();
    module.insert(Cursor::End(region), Op::Break(block), &results, &[]);
    block
}
