//! Visiting instructions in program order.

use smallvec::{SmallVec, smallvec};

use super::Module;
use crate::{Inst, InstView, Region};

/// Visits instructions in program order, each construct before its regions, without borrowing the module.
///
/// The instruction just visited may be changed, replaced or removed. Code inserted next to it is not
/// visited. Instructions that have not been visited yet must stay.
///
/// ```
/// # use tepui_ir::{AluOp, Module, Op};
/// # let mut module = Module::new();
/// let mut walk = module.walk();
/// while let Some(inst) = walk.next(&module) {
///     if module.op(inst) == Op::Alu(AluOp::Round) {
///         module.set_op(inst, AluOp::RoundEven.into());
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Walk {
    /// The construct just visited. Its regions are looked up late, since the visitor may change them.
    entered: Option<Inst>,
    next: Option<Inst>,
    pending: SmallVec<[Inst; 8]>,
}

impl Walk {
    /// The next instruction.
    #[inline(always)]
    pub fn next(&mut self, module: &Module) -> Option<Inst> {
        self.next_view(module).map(|view| view.inst)
    }

    /// As [`next`](Self::next), and saves looking the instruction up again.
    #[inline(always)]
    pub fn next_view<'m>(&mut self, module: &'m Module) -> Option<InstView<'m>> {
        if let Some(construct) = self.entered {
            self.enter(module, construct);
        }
        let view = module.view(self.next.or_else(|| self.pending.pop())?);
        self.next = view.next();
        self.entered = view.op().is_construct().then_some(view.inst);
        Some(view)
    }

    #[inline(never)]
    fn enter(&mut self, module: &Module, construct: Inst) {
        self.entered = None;
        if module.has_inst(construct) {
            self.pending.extend(self.next.take());
            let regions = module.regions(construct).iter().rev();
            self.pending.extend(regions.filter_map(|&region| module.first(region)));
        }
    }

    /// Passes over the regions of the construct just visited.
    pub fn skip_regions(&mut self) {
        self.entered = None;
    }
}

impl Module {
    /// A walk over the code of every function.
    pub fn walk(&self) -> Walk {
        let mut pending: SmallVec<_> =
            self.functions.values().filter_map(|data| self.first(data.body)).collect();
        pending.reverse();
        Walk { entered: None, next: None, pending }
    }

    /// A walk over a region and those nested in it.
    pub fn walk_region(&self, region: Region) -> Walk {
        Walk { entered: None, next: self.first(region), pending: smallvec![] }
    }

    /// The instructions that a region lists itself.
    #[inline]
    pub fn insts(&self, region: Region) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.first(region), |&inst| self.next(inst))
    }

    /// The instructions of a region and of those nested in it, in program order.
    #[inline]
    pub fn insts_within(&self, region: Region) -> impl Iterator<Item = Inst> {
        let mut walk = self.walk_region(region);
        std::iter::from_fn(move || walk.next(self))
    }

    /// The instructions of every function, in program order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        let mut walk = self.walk();
        std::iter::from_fn(move || walk.next(self))
    }
}
