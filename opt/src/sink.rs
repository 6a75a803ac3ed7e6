//! Sinking: moves arithmetic into the branch that holds all its uses.
//!
//! ```text
//! %s = sin %x            if %c {
//! if %c {           =>     %s = sin %x
//!   store %p, %s           store %p, %s
//! }                      }
//! ```
//!
//! A scan from the last instruction to the first keeps, for each value, the innermost region around the uses that it has seen.
//! On reaching the definition it has seen them all, and moves that to the start of the region. The operands are reached later,
//! and so follow it there.

use tepui_ir::{Error, Inst, Module, Op, Progress, Region, SideTable, Value};

use crate::edit::is_optimizable;

/// How many levels of nesting may lie between a value and its use. Past that the value stays, which keeps the pass linear.
const MOST_LEVELS: u32 = 16;

/// Moves arithmetic, and the making and taking apart of composites, into the innermost branch that holds all the uses.
///
/// Nothing moves into a loop. What a derivative reads stays where it is, so that the whole quad still computes it.
pub fn sink_instructions(module: &mut Module) -> Result<Progress, Error> {
    if !module.has_op(|op| matches!(op, Op::If | Op::Switch)) {
        return Ok(Progress::Unchanged);
    }
    let mut sinker = Sinker { uses: SideTable::with_capacity(module.value_count()), ..Sinker::default() };
    for function in module.functions() {
        if is_optimizable(module, function) {
            sinker.region(module, module[function].body(), 0);
        }
    }
    Ok(sinker.changed.into())
}

/// Where the uses of a value are.
#[derive(Clone, Copy, Default)]
enum Uses {
    #[default]
    None,
    Within(Region),
    /// It must not move.
    Pinned,
}

#[derive(Default)]
struct Sinker {
    uses: SideTable<Value, Uses>,
    depths: SideTable<Region, u32>,
    changed: bool,
}

impl Sinker {
    /// This recurses once for each level of nesting, so the work is done in another function, to keep its frame small.
    fn region(&mut self, module: &mut Module, region: Region, depth: u32) {
        self.depths[region] = depth;
        let mut next = module.last(region);
        while let Some(inst) = next {
            let view = module.view(inst);
            next = view.previous();
            for index in 0..view.regions().len() {
                self.region(module, module.regions(inst)[index], depth + 1);
            }
            self.inst(module, inst);
        }
    }

    #[inline(never)]
    fn inst(&mut self, module: &mut Module, inst: Inst) {
        if let Some(branch) = self.destination(module, inst) {
            module.move_to(inst, module.start_of(branch));
            self.changed = true;
        }
        let view = module.view(inst);
        let needs_quad = match view.op() {
            Op::Image(image) => image.takes_derivatives(),
            op => matches!(op, Op::Derivative(_) | Op::Intrinsic(_)),
        };
        let pins = needs_quad || view.results().iter().any(|&it| matches!(self.uses[it], Uses::Pinned));
        let here = view.parent();
        for operand in view.iter_operands() {
            let region = match self.uses[operand] {
                Uses::None if !pins => Some(here),
                Uses::Within(others) if !pins && others == here => continue,
                Uses::Within(others) if !pins => self.common_region(module, here, others),
                _ => None,
            };
            self.uses[operand] = region.map_or(Uses::Pinned, Uses::Within);
        }
    }

    /// The side of an `if`, or the case, that an instruction should move to.
    fn destination(&self, module: &Module, inst: Inst) -> Option<Region> {
        let view = module.view(inst);
        let &[result] = view.results() else { return None };
        let mut region = match self.uses[result] {
            Uses::Within(region) if region != view.parent() => region,
            _ => return None,
        };
        let is_pure =
            matches!(view.op(), Op::Alu(_) | Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_));
        let levels = self.depths[region].checked_sub(self.depths[view.parent()])?;
        let mut branch = None;
        for _ in 0..Some(levels).filter(|&levels| is_pure && levels <= MOST_LEVELS)? {
            let construct = module.construct_of(region)?;
            branch = match module.op(construct) {
                Op::Loop => None,
                Op::Block => branch,
                _ => branch.or(Some(region)),
            };
            region = module.parent(construct);
        }
        branch
    }

    /// The innermost region around both.
    fn common_region(&self, module: &Module, mut a: Region, mut b: Region) -> Option<Region> {
        for _ in 0..2 * MOST_LEVELS {
            if a == b {
                return Some(a);
            }
            let deeper = if self.depths[a] < self.depths[b] { &mut b } else { &mut a };
            *deeper = module.parent(module.construct_of(*deeper)?);
        }
        None
    }
}
