//! Reassociates the offset of a lowered access, so that its constants are in one final addition.
//!
//! ```text
//! %next = iadd %i, 1                          %0 = imul %i, 4
//! %at = imul %next, 4                    =>   %1 = iadd %0, 4
//! store_at offset shared(@tile) %at, 2        store_at offset shared(@tile) %1, 2
//! ```
//!
//! [`split_constant`] finds only a constant that is added last. This rewrite brings offsets into that form.
//! It evaluates the constant term of the tree of additions, and of multiplications and shifts by constants,
//! and then builds the tree again without it. Neighbouring accesses then share the computed part, alias
//! analysis can tell them apart, and a driver can put the constant in the instruction. Offsets wrap, so the
//! result is exact.
//!
//! In a [`DeviceAddress`] the same is done to the 32-bit offset, and the constant stays within those 32 bits.

use tepui_ir::analysis::split_constant;
use tepui_ir::{Addressing, AluOp, Builder, DeviceAddress, Inst, Op, Site, Value};

use super::{Rewrites, Simplifier};

/// How deep in an offset's expression constants are looked for.
const MAX_DEPTH: u32 = 5;

impl Simplifier<'_> {
    pub(super) fn gather_offset(&mut self, access: Inst, site: Site) {
        if !self.may(Rewrites::OFFSETS) {
            return;
        }
        let addressing = self.module[site].addressing;
        let position = usize::from(addressing == Addressing::Indexed);
        let operand = self.module.operand(access, position);
        let is_global = addressing == Addressing::Global;
        let gathered = match is_global.then(|| DeviceAddress::of(self.module, operand)).flatten() {
            Some(address) => self.gathered_address(access, address),
            None => self.gathered(access, operand),
        };
        if let Some(gathered) = gathered {
            self.module.set_operand(access, position, gathered);
        }
    }

    /// Builds the offset with its constants in one final addition. `None` if it has that form already.
    fn gathered(&mut self, access: Inst, offset: Value) -> Option<Value> {
        let ty = self.module.type_of(offset);
        let base = split_constant(self.module, offset).0?;
        let is_number = self.module.types().is_scalar(ty) && self.module.types().bits(ty) <= 64;
        if !is_number || self.constant_part(base, MAX_DEPTH - 1) == 0 {
            return None;
        }
        let constant = self.constant_part(offset, MAX_DEPTH);
        let constant = self.module.const_bits(ty, constant);
        let base = self.computed_part(access, offset, MAX_DEPTH);
        Some(self.emit(access, AluOp::IAdd, &[base, constant], ty))
    }

    /// Builds the address with its offset [gathered](Self::gathered), and simplifies the new instructions.
    fn gathered_address(&mut self, access: Inst, address: DeviceAddress) -> Option<Value> {
        let offset = Some(self.gathered(access, address.offset?)?);
        let last_old = self.module.previous(access);
        let sum = DeviceAddress { offset, ..address }.build(&mut Builder::before(self.module, access));
        let backwards =
            std::iter::successors(self.module.previous(access), |&inst| self.module.previous(inst));
        let built: Vec<Inst> = backwards.take_while(|&inst| Some(inst) != last_old).collect();
        built.into_iter().rev().for_each(|inst| self.lone_inst(inst));
        Some(self.module.resolve(sum))
    }

    /// The op and operands of a sum, or of a product with a constant.
    fn linear(&self, value: Value, depth: u32) -> Option<(AluOp, Value, Value)> {
        let (inst, Op::Alu(op)) = self.producer(value).filter(|_| depth > 0)? else { return None };
        let operands =
            matches!(op, AluOp::IAdd | AluOp::IMul | AluOp::Shl).then(|| self.module.operands(inst))?;
        let factor = self.module.as_bits(operands[1]);
        let is_linear = op == AluOp::IAdd || factor.is_some_and(|factor| op == AluOp::IMul || factor < 64);
        (is_linear && !self.module.is_module_level(value)).then(|| (op, operands[0], operands[1]))
    }

    /// The constant term that the value would have if its sums and products were multiplied out.
    fn constant_part(&self, value: Value, depth: u32) -> u64 {
        let Some((op, a, b)) = self.linear(value, depth) else {
            return self.module.as_bits(value).unwrap_or(0);
        };
        let [a, b] = [a, b].map(|operand| self.constant_part(operand, depth - 1));
        match op {
            AluOp::IAdd => a.wrapping_add(b),
            AluOp::IMul => a.wrapping_mul(b),
            _ => a << b,
        }
    }

    /// Builds the value without its [constant part](Self::constant_part).
    fn computed_part(&mut self, at: Inst, value: Value, depth: u32) -> Value {
        let ty = self.module.type_of(value);
        if self.constant_part(value, depth) == 0 {
            return value;
        }
        let Some((op, a, mut b)) = self.linear(value, depth) else { return self.module.const_zero(ty) };
        let a = self.computed_part(at, a, depth - 1);
        if op == AluOp::IAdd {
            b = self.computed_part(at, b, depth - 1);
        }
        self.emit(at, op, &[a, b], ty)
    }
}
