//! Reads the tests on floats that only kernels have, as the comparisons that they stand for.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{AluOp, Builder, Value};

use crate::binary::{Instruction, Result};
use crate::reader::{Reader, ResultId};

impl Reader<'_> {
    pub(super) fn relation(&mut self, result: ResultId, instruction: Instruction) -> Result<()> {
        use Opcode::*;
        let (opcode, operands) = (instruction.opcode, self.values(instruction.rest)?);
        let count = if matches!(opcode, IsFinite | IsNormal | SignBitSet) { 1 } else { 2 };
        ensure!(operands.len() == count, "it takes {count} operands");
        let (x, y, ty) = (operands[0], operands[count - 1], self.float_type_of(operands[0])?);
        ensure!(self.module.type_of(y) == ty, "its operands must have one type");
        self.expand(result, |b| match opcode {
            IsFinite => is_finite(b, x),
            IsNormal => {
                let least = b.types().float_format(ty).map_or(0.0, |format| format.least_normal());
                let (is_above, is_below) = (b.fge(x, least), b.fle(x, -least));
                let (is_large, is_finite) = (b.value(AluOp::Or, &[is_above, is_below]), is_finite(b, x));
                b.value(AluOp::And, &[is_large, is_finite])
            }
            SignBitSet => {
                let bits = b.types().bits(ty);
                let integer = b.types_mut().unsigned_like(ty, bits);
                let bits = b.bitcast(x, integer);
                b.slt(bits, 0)
            }
            LessOrGreater => b.value(AluOp::FNe, &[x, y]),
            _ => {
                let nans = [x, y].map(|operand| b.value(AluOp::IsNan, &[operand]));
                let is_unordered = b.value(AluOp::Or, &nans);
                if opcode == Unordered { is_unordered } else { b.value(AluOp::Not, &[is_unordered]) }
            }
        })
    }
}

fn is_finite(b: &mut Builder<'_>, x: Value) -> Value {
    let tests = [AluOp::IsNan, AluOp::IsInf].map(|test| b.value(test, &[x]));
    let is_special = b.value(AluOp::Or, &tests);
    b.value(AluOp::Not, &[is_special])
}
