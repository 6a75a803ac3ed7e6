//! The flags of instructions and of values, and the decorations that stand for them.

use super::Module;
use crate::{
    AluOp, Argument, Decoration, DecorationKind, Definition, FastMath, Flags, Inst, Op, Rounding, Value,
};

impl Module {
    /// The flags of the instruction that gives a value. A phi or a parameter has its own, such as [`Flags::RELAXED`].
    #[inline]
    pub fn value_flags(&self, value: Value) -> Flags {
        match self.plain_producer(value) {
            Some(inst) => self.flags(inst),
            None => self.phi_flags[self.resolve(value)],
        }
    }

    /// Changes the [flags of a value](Self::value_flags). A constant has none.
    pub fn set_value_flags(&mut self, value: Value, flags: Flags) {
        let value = self.resolve(value);
        match self.plain_producer(value) {
            Some(inst) => self.set_flags(inst, flags),
            None if self.definition(value) == Definition::Constant || flags == self.phi_flags[value] => {}
            None => {
                self.flags_seen |= flags;
                self.phi_flags[value] = flags;
            }
        }
    }

    #[inline]
    fn plain_producer(&self, value: Value) -> Option<Inst> {
        self.producer(value).filter(|&inst| !self.op(inst).is_construct())
    }

    /// Appends a result to a construct, with the type and precision of a value that it will stand for.
    pub fn add_result_like(&mut self, construct: Inst, like: Value) -> Value {
        let result = self.add_result(construct, self.type_of(like));
        self.copy_precision(like, result)
    }

    /// Appends a parameter to a region, with the type and precision of a value that it will stand for.
    pub fn add_parameter_like(&mut self, region: crate::Region, like: Value) -> Value {
        let parameter = self.add_parameter(region, self.type_of(like));
        self.copy_precision(like, parameter)
    }

    #[inline]
    fn copy_precision(&mut self, from: Value, phi: Value) -> Value {
        if self.may_have_flags(Flags::RELAXED) {
            self.set_value_flags(phi, self.value_flags(from) & Flags::RELAXED);
        }
        phi
    }

    /// Whether any instruction or value may have one of these flags. It lets a pass skip a search.
    #[inline]
    pub fn may_have_flags(&self, flags: Flags) -> bool {
        self.flags_seen.intersects(flags)
    }

    /// Makes each instruction state what the rest of the module implies for it: the entry points' float modes,
    /// exactness for an `Invariant` output, and a non-uniform descriptor for an access that a marked value leads to.
    ///
    /// The readers and the optimizer call it. Call it yourself on a module that you have built, or whose entry points
    /// you have changed, before a pass of your own reads its flags.
    pub fn infer_flags(&mut self) {
        self.apply_float_controls();
        self.mark_non_uniform_accesses();
    }

    /// Adds the flags that a decoration stands for, and says whether it stands for any.
    pub(super) fn decorate_with_flags(&mut self, value: Value, decoration: &Decoration) -> bool {
        use DecorationKind as Kind;
        let flags = self.value_flags(value);
        let flags = match (decoration.kind, &decoration.arguments[..]) {
            // A relaxed bitcast could cut the bits that it is there to keep.
            (Kind::RelaxedPrecision, []) if self.producing_op(value) == Some(&Op::Alu(AluOp::Bitcast)) => {
                flags
            }
            (Kind::RelaxedPrecision, []) => flags | Flags::RELAXED,
            (Kind::NonUniform, []) => flags | Flags::NON_UNIFORM,
            (Kind::NoSignedWrap, []) => flags | Flags::NO_SIGNED_WRAP,
            (Kind::NoUnsignedWrap, []) => flags | Flags::NO_UNSIGNED_WRAP,
            (Kind::NoContraction, []) => flags.as_strict_as(Flags::EXACT),
            (Kind::FPFastMathMode, &[Argument::Literal(mask)]) => {
                flags.with_fast_math(flags.fast_math() & FastMath::from_spirv(mask))
            }
            (Kind::FPRoundingMode, &[Argument::Literal(mode @ 0..4)]) => {
                flags.with_rounding(Some(Rounding::ALL[mode as usize]))
            }
            _ => return false,
        };
        self.set_value_flags(value, flags);
        true
    }
}
