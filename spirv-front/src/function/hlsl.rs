//! What HLSL compilers write and Vulkan forbids, where the IR has no plain way to hold it.
//!
//! [`read_hlsl`](crate::read_hlsl) takes these, and leaves them for `legalize-hlsl`. The other readers refuse them, and
//! name that pass's flag. Handles in local variables need nothing here, since the IR allows them.

use tepui_ir::analysis::logical::MISMATCHED_POINTER;
use tepui_ir::{
    Access, AluOp, Effects, Error, Image, ImageOp, ImageOperands, IntrinsicData, Op, Type, Value,
};

use crate::binary::Result;
use crate::ids::ValueInfo;
use crate::reader::Reader;

/// HLSL's number in SPIR-V's registry of source languages.
pub(crate) const HLSL: u32 = 5;

/// The image operands that HLSL compilers give computed values where they may not.
pub(super) const OFFSETS: ImageOperands =
    ImageOperands::OFFSET.union(ImageOperands::CONST_OFFSET).union(ImageOperands::CONST_OFFSETS);

impl Reader<'_> {
    /// Refuses what breaks this rule, unless the module is going to be legalized.
    #[cold]
    pub(super) fn allow_for_hlsl(&self, rule: impl Into<String>) -> Result<()> {
        if self.takes_hlsl { Ok(()) } else { Err(Error::invalid(rule).unless_hlsl_is_legalized()) }
    }

    /// An argument whose type is not its parameter's. It may be a pointer of another storage class or layout.
    #[inline(never)]
    pub(super) fn mismatched_argument(&mut self, info: ValueInfo, wanted: Type) -> Result<Value> {
        let types = self.module.types();
        let Some((given, taken)) = self.module.pointer_of(info.value).zip(types.as_pointer(wanted)) else {
            return self.as_declared(info);
        };
        let agrees = info.declared == wanted && given.modes == taken.modes;
        if agrees || !types.same_shape(given.pointee, taken.pointee) {
            return self.as_declared(info);
        }
        self.allow_for_hlsl("the arguments must match the parameters in storage class and layout")?;
        let intrinsic =
            self.module.declare_intrinsic(IntrinsicData::new(MISMATCHED_POINTER, 1, Effects::PURE));
        self.emit_value(Op::Intrinsic(intrinsic), &[info.value], wanted)
    }

    /// A store that has failed its check with `error`. It may be of a struct that is declared twice, with two layouts.
    #[cold]
    pub(super) fn mismatched_store(
        &mut self,
        access: Access,
        [target, value]: [Value; 2],
        error: Error,
    ) -> Result<()> {
        let (types, given) = (self.module.types(), self.module.type_of(value));
        let taken = self.module.pointer_of(target).map(|pointer| types.bare(pointer.pointee));
        let Some(taken) = taken.filter(|&taken| taken != given && types.same_shape(given, taken)) else {
            return Err(error);
        };
        self.allow_for_hlsl(error.kind().to_string())?;
        let value = self.emit_value(Op::Reshape, &[value], taken)?;
        self.emit(Op::Store(access), &[target, value], &[]).map(drop)
    }

    /// Gives the data of an atomic the type of its memory. glslang adds an `int` to a counter, which is a `uint`.
    #[cold]
    pub(super) fn match_signedness(&mut self, data: &mut [Value], ty: Type) -> Result<()> {
        for value in data {
            let (types, given) = (self.module.types(), self.module.type_of(*value));
            let is_word = |ty| types.is_int(ty) && types.is_scalar(ty) && types.bits(ty) == 32;
            if given != ty && is_word(given) && is_word(ty) {
                self.allow_for_hlsl("an atomic takes and gives one type")?;
                *value = self.emit_value(AluOp::Bitcast.into(), &[*value], ty)?;
            }
        }
        Ok(())
    }

    /// Checks an image instruction that has one of the [`OFFSETS`].
    ///
    /// Only a gather may have a computed offset, unless the device has `maintenance8`. Other languages than HLSL ask for
    /// that by name, so their modules are taken to mean it.
    #[inline(never)]
    pub(super) fn check_offsets(&self, image: Image, operands: &[Value]) -> Result<()> {
        let is_hlsl = self.has_hlsl_unit
            || self.module.environment().sources.iter().any(|source| source.language == HLSL);
        let is_computed = |option| {
            let offset = image.operand_of(option).and_then(|index| operands.get(index));
            offset.is_some_and(|&offset| !self.module.is_module_level(offset))
        };
        let is_illegal =
            is_hlsl && image.op != ImageOp::Gather && image.options.contains(ImageOperands::OFFSET)
                || is_computed(ImageOperands::CONST_OFFSET)
                || is_computed(ImageOperands::CONST_OFFSETS);
        if is_illegal { self.allow_for_hlsl("its texel offset must be a constant") } else { Ok(()) }
    }
}
