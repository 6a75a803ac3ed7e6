//! The names of enumerants and of the bits of masks, and the operands that follow them.

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::{LogicalOperand, OperandKind};
use rspirv::spirv;

macro_rules! known_operands {
    (values: $($value:ident)*; masks: $($mask:ident)*;) => {
        /// An enumerant, or a mask with at most one bit set, if the grammar knows it.
        fn known(kind: OperandKind, word: u32) -> Option<Operand> {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                _ => None,
            }
        }

        fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }
    };
}

known_operands! {
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode FPEncoding LinkageType AccessQualifier
        FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability PackedVectorFormat;
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess
        CooperativeMatrixOperands CooperativeMatrixReduce RawAccessChainOperands TensorAddressingOperands TensorOperands;
}

/// What is known of one word of an enumerated kind.
pub(super) struct Enumerant {
    /// Its spelling in assembly, if rspirv has that.
    pub(super) name: Option<String>,
    /// The operands that it brings with it.
    pub(super) parameters: Vec<LogicalOperand>,
}

impl Enumerant {
    /// `None` if the grammar lacks the value or one of the bits, so that nothing is known of the words after it.
    pub(super) fn of(kind: OperandKind, word: u32) -> Option<Self> {
        use OperandKind::*;
        let whole = known(kind, word)?;
        if !is_mask(kind) {
            return Some(Self { name: Some(whole.disassemble()), parameters: whole.additional_operands() });
        }
        let is_spelled = matches!(
            kind,
            ImageOperands | FPFastMathMode | SelectionControl | LoopControl | FunctionControl | MemoryAccess
        );
        // Parameters come in the order of their bits, which is not the order that rspirv gives for a whole mask.
        let bits = (0..u32::BITS).map(|bit| word & (1 << bit)).filter(|&bit| bit != 0);
        let parameters = bits.filter_map(|bit| known(kind, bit)).flat_map(|bit| bit.additional_operands());
        Some(Self { name: is_spelled.then(|| whole.disassemble()), parameters: parameters.collect() })
    }
}
