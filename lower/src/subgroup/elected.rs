//! Recognizes code that at most one invocation of a subgroup runs.
//!
//! ```text
//! if subgroup.elect { here }
//! if (ieq %local_id.x, 0) { here, if the workgroup is one row }
//! if (ine %local_index, 0) { return }  and from here on
//! ```
//!
//! A walk in program order keeps, for each region, the axes of the workgroup along which the active invocations all have
//! one id. A test of an id against a uniform value adds an axis. With all three, only one invocation is left.
//!
//! It is a guide to what is worth doing, and no proof: it overlooks an exit that rejoins from deep within a guard.

use tepui_ir::analysis::Divergence;
use tepui_ir::{AluOp, BuiltIn, Inst, Module, Op, Region, SideTable, Subgroup, SubgroupOp, Value};

use super::built_ins::{BuiltInRead, workgroup_size};

/// How many instructions deep a condition is looked into.
const CONDITION_DEPTH: u32 = 4;

pub(super) struct Elected<'a> {
    module: &'a Module,
    divergence: &'a Divergence<'a>,
    /// The axes along which the workgroup has only one invocation.
    flat: Axes,
    tested: SideTable<Region, Axes>,
}

impl<'a> Elected<'a> {
    pub(super) fn new(module: &'a Module, divergence: &'a Divergence<'a>) -> Self {
        let lengths = workgroup_size(module).into_iter().flatten();
        let flat =
            lengths.zip(Axes::all()).filter(|&(length, _)| length == 1).map(|(_, axis)| axis).collect();
        Self { module, divergence, flat, tested: SideTable::new() }
    }

    /// Whether one invocation runs the instruction. Each construct before it must have been [entered](Self::enter).
    pub(super) fn runs_alone(&self, inst: Inst) -> bool {
        (self.flat | self.tested[self.module.parent(inst)]).is_all()
    }

    /// Notes what is known in a construct's regions, and after it if one side of an `if` does not get there.
    pub(super) fn enter(&mut self, construct: Inst) {
        let module = self.module;
        let (parent, regions) = (module.parent(construct), module.regions(construct));
        let outside = self.tested[parent];
        regions.iter().for_each(|&region| self.tested[region] = outside);
        let (Op::If, &[then, otherwise]) = (module.op(construct), regions) else { return };
        for (side, other, truth) in [(then, otherwise, true), (otherwise, then, false)] {
            let axes = self.tested_by(module.operand(construct, 0), truth, CONDITION_DEPTH);
            self.tested[side] |= axes;
            if module.last(other).is_some_and(|exit| module.op(exit) != Op::Break(construct)) {
                self.tested[parent] |= axes;
            }
        }
    }

    /// The axes along which those invocations agree in which `condition` is `truth`.
    fn tested_by(&self, condition: Value, truth: bool, depth: u32) -> Axes {
        let Some((op, operands)) = self.module.produced_by(condition).filter(|_| depth > 0) else {
            return Axes::empty();
        };
        let of_operand = |index: usize, truth| self.tested_by(operands[index], truth, depth - 1);
        match (op, truth) {
            (Op::Subgroup(Subgroup::Basic(SubgroupOp::Elect)), true) => Axes::all(),
            (Op::Alu(AluOp::Not), _) => of_operand(0, !truth),
            (Op::Alu(AluOp::And), true) | (Op::Alu(AluOp::Or), false) => {
                of_operand(0, truth) | of_operand(1, truth)
            }
            (Op::Alu(AluOp::IEq), true) | (Op::Alu(AluOp::INe), false) => {
                self.where_equal(operands[0], operands[1]) | self.where_equal(operands[1], operands[0])
            }
            _ => Axes::empty(),
        }
    }

    fn where_equal(&self, id: Value, other: Value) -> Axes {
        use BuiltIn as B;
        let read = BuiltInRead::of(self.module, id).filter(|_| self.divergence.is_uniform(other));
        match read.map(|read| (read.built_in, read.lane)) {
            Some((B::SubgroupLocalInvocationId | B::LocalInvocationIndex, _)) => Axes::all(),
            Some((B::LocalInvocationId | B::GlobalInvocationId, Some(axis @ 0..3))) => {
                Axes::from_bits_truncate(1 << axis)
            }
            _ => Axes::empty(),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    struct Axes: u8 {
        const X = 1;
        const Y = 2;
        const Z = 4;
    }
}
