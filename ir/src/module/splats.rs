//! Implicit splats: scalars that stand for vectors of themselves.

use super::Module;
use crate::{Builder, Inst, Op, Progress};

impl Module {
    /// Whether a scalar operand stands for a vector: in a `construct` of one scalar, or where
    /// [`AluOp::accepts_splat`](crate::AluOp::accepts_splat).
    #[inline]
    pub fn has_implicit_splat(&self, inst: Inst) -> bool {
        self.view(inst).has_implicit_splat()
    }

    /// Builds a vector for each scalar operand of one instruction that stands for one.
    /// [`expand_splats`](Self::expand_splats) does this for the whole module.
    pub fn expand_splats_of(&mut self, inst: Inst) {
        if !self.has_implicit_splat(inst) {
            return;
        }
        let lanes = self.types.lanes(self.type_of(self.result(inst))) as usize;
        let Op::Alu(op) = self.op(inst) else {
            return self.set_operands(inst, &vec![self.operand(inst, 0); lanes]);
        };
        for (index, &scalar) in self.operands(inst).iter().enumerate() {
            let ty = self.type_of(scalar);
            if op.accepts_splat(index) && !self.types.is_vector(ty) {
                let (ty, parts) = (self.types.vector(ty, lanes as u32), vec![scalar; lanes]);
                let vector = match self.constant(scalar) {
                    Some(_) => self.const_composite(ty, &parts),
                    None => Builder::before(self, inst).construct(ty, &parts),
                };
                self.set_operand(inst, index, vector);
            }
        }
    }

    /// Writes out every implicit splat, for a pass that takes an op's operands to be shaped like its result.
    pub fn expand_splats(&mut self) -> Progress {
        let found: Vec<Inst> = self
            .views_in_any_order()
            .filter(|view| view.has_implicit_splat())
            .map(|view| view.inst)
            .collect();
        found.iter().for_each(|&inst| self.expand_splats_of(inst));
        (!found.is_empty()).into()
    }
}
