//! Lowers `OpRawAccessChainNV`, which points `stride * index + offset` bytes past the start of a buffer.

use tepui_ir::{Addressing, Builder, Error, Inst, Module, Type};

use super::Lowerer;
use super::derefs::Pointee;

/// Whether the instruction is a raw access chain. Its operands are the base, the stride, the index and the offset.
pub(crate) fn is_raw_chain(module: &Module, inst: Inst) -> bool {
    module.intrinsic_name(inst) == Some("spv.RawAccessChainNV")
        && (module.operand_count(inst), module.results(inst).len()) == (4, 1)
}

impl Lowerer<'_> {
    pub(super) fn lower_raw_chain(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<(), Error> {
        let (operands, result) = (b.operands(inst), b.result(inst));
        let stride = b.as_bits(operands[1]).and_then(|stride| u32::try_from(stride).ok());
        let stride =
            stride.ok_or_else(|| Error::invalid("a raw access chain's stride is a 32-bit constant"))?;
        let mut lowered = self.resolve(b, operands[0])?.without_buffer_offset(b);
        lowered.members = None;
        let is_wide = lowered.modes.single().and_then(|mode| lowered.format.addressing(mode))
            == Some(Addressing::Global);
        for (count, stride) in [(operands[2], stride), (operands[3], 1)] {
            let ty = b.type_of(count);
            if !(b.types().is_int(ty) && b.types().is_scalar(ty)) {
                return Err(Error::invalid("a raw access chain's index and offset are integers"));
            }
            // These are unsigned, while the index of a deref is signed.
            lowered = match b.as_bits(count) {
                Some(count) => lowered.plus(count.wrapping_mul(stride.into()) as i64),
                None if stride == 0 => lowered,
                None => {
                    let count = if is_wide { b.zero_extend(count, Type::U64) } else { count };
                    lowered.plus_strides(b, count, stride.into())
                }
            };
        }
        self.points_to.reinterprets_pointers |=
            b.pointer_of(result).is_some_and(|it| self.holds_pointer(b, it.pointee));
        self.remember(result, Pointee::Memory(lowered));
        self.derefs.push(inst);
        Ok(())
    }
}
