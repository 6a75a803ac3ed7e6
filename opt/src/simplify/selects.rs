//! If-conversion: turns small `if`s into selects.
//!
//! ```text
//! %r = if %c {
//!   %half = udiv %x, 2        %half = udiv %x, 2
//!   yield %half          =>   %r = select %c, %half, %x
//! } else {
//!   yield %x
//! }
//! ```
//!
//! Both sides must end in a `yield`, hold only instructions that may be speculated, and together cost no more
//! than a limit. Their code then moves before the `if`, and each result becomes a `select`.

use tepui_ir::{AluOp, Cursor, Flags, Inst, Module, Op, Values};

use super::Simplifier;
use crate::edit::{exit_of, two_regions};

/// The greatest [`cost`] of the two sides together for which an `if` that is marked `flatten` is replaced.
const MAX_COST_ON_REQUEST: u32 = 256;

impl Simplifier<'_> {
    pub(super) fn flatten(&mut self, construct: Inst) {
        let module = &*self.module;
        let regions = two_regions(module, construct);
        let exits = regions.map(|region| exit_of(module, region));
        let may_select = |&result: &_| {
            let (types, ty) = (module.types(), module.type_of(result));
            types.is_primitive(ty) && self.arithmetic.supports(types, ty)
        };
        if !(may_run_both_sides(module, construct, self.costs.select)
            && module.results(construct).iter().all(may_select))
        {
            return;
        }

        for region in regions {
            while let Some(inst) = self.module.first(region).filter(|inst| !exits.contains(inst)) {
                self.module.speculate(inst, Cursor::Before(construct));
                // The two sides may have computed the same things. Loads can be numbered too, since only those of
                // constant memory are speculated.
                self.number(inst);
            }
        }
        let condition = self.module.operand(construct, 0);
        let [chosen, other] = exits.map(|exit| self.module.operands(exit));
        let select = |index: usize| {
            let (phi, operands) =
                (self.module.results(construct)[index], [condition, chosen[index], other[index]]);
            let (ty, flags) = (self.module.type_of(phi), self.module.value_flags(phi));
            self.emit_with(construct, AluOp::Select.into(), &operands, ty, flags)
        };
        let results: Values = (0..chosen.len()).map(select).collect();

        self.module.replace(construct, &results);
        self.outcome.changed = true;
    }
}

/// Whether both sides of an `if` yield, and are safe and cheap enough to run always.
pub(crate) fn may_run_both_sides(module: &Module, construct: Inst, max_cost: u32) -> bool {
    let (regions, flags) = (two_regions(module, construct), module.flags(construct));
    let exits = regions.map(|region| exit_of(module, region));
    let budget = if flags.contains(Flags::FLATTEN) { MAX_COST_ON_REQUEST.max(max_cost) } else { max_cost };
    let mut code =
        regions.iter().flat_map(|&region| module.insts(region)).filter(|inst| !exits.contains(inst));
    let spend =
        |left: u32, inst| left.checked_sub(cost(module.op(inst))).filter(|_| module.may_speculate(inst));
    !flags.contains(Flags::DONT_FLATTEN)
        && exits.iter().all(|&exit| module.op(exit) == Op::Break(construct))
        && code.try_fold(budget, spend).is_some()
}

fn cost(op: Op) -> u32 {
    use AluOp::*;
    match op {
        Op::Alu(MatMul | OuterProduct | Inverse | Determinant | Refract) => 16,
        Op::Alu(Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Normalize) => 4,
        Op::Alu(Sinh | Cosh | Tanh | Asinh | Acosh | Atanh) => 4,
        Op::Alu(_) | Op::Load(_) | Op::LoadAt(..) | Op::Intrinsic(_) | Op::Io(_) => 1,
        _ => 0,
    }
}
