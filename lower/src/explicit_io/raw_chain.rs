//! Lowers `OpRawAccessChainNV`, which points `stride * index + offset` bytes past the start of a buffer.

use tepui_ir::{Addressing, Builder, Error, Inst, Module, Op, Type};

use super::Lowerer;
use super::place::Target;

/// Whether the instruction is a raw access chain. Its operands are the base, the stride, the index and the offset.
pub(crate) fn is_raw_chain(module: &Module, inst: Inst) -> bool {
    matches!(module.op(inst), Op::Intrinsic(row) if &*module[row].name == "spv.RawAccessChainNV")
        && (module.operand_count(inst), module.results(inst).len()) == (4, 1)
}

impl Lowerer<'_> {
    pub(super) fn lower_raw_chain(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<(), Error> {
        let (operands, result) = (b.operands(inst), b.result(inst));
        let stride = b.as_bits(operands[1]).and_then(|stride| u32::try_from(stride).ok());
        let stride =
            stride.ok_or_else(|| Error::invalid("a raw access chain's stride is a 32-bit constant"))?;
        let mut place = self.place(b, operands[0])?;
        place.members = None;
        let is_wide =
            place.modes.single().and_then(|mode| place.format.addressing(mode)) == Some(Addressing::Global);
        for (count, stride) in [(operands[2], stride), (operands[3], 1)] {
            let ty = b.type_of(count);
            if !(b.types().is_int(ty) && b.types().is_scalar(ty)) {
                return Err(Error::invalid("a raw access chain's index and offset are integers"));
            }
            // These are unsigned, while the index of a deref is signed.
            place = match b.as_bits(count) {
                Some(count) => place.plus(count.wrapping_mul(stride.into()) as i64),
                None if stride == 0 => place,
                None => {
                    let count = if is_wide { b.zero_extend(count, Type::U64) } else { count };
                    place.plus_strides(b, count, stride.into())
                }
            };
        }
        self.reach.reinterprets_pointers |=
            b.pointer_of(result).is_some_and(|it| self.holds_pointer(b, it.pointee));
        self.remember(result, Target::Memory(place));
        self.derefs.push(inst);
        Ok(())
    }
}
