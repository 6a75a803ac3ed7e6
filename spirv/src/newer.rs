//! The parts of SPIR-V's grammar that are newer than rspirv's tables. A row can go once rspirv has it.

use rspirv::grammar::OperandQuantifier::{self, One, ZeroOrMore, ZeroOrOne};
use rspirv::grammar::{LogicalOperand, OperandKind};
use tepui_ir::Capability as C;

use crate::grammar::Grammar;

/// The opcode of `OpAbortKHR`.
pub const ABORT: u32 = 5121;
/// The opcode of `OpConstantDataKHR`.
pub const CONSTANT_DATA: u32 = 5147;
/// The opcode of `OpSpecConstantDataKHR`.
pub const SPEC_CONSTANT_DATA: u32 = 5148;
/// The opcode of `OpPoisonKHR`.
pub const POISON: u32 = 5158;

const TYPE: LogicalOperand = operand(OperandKind::IdResultType, One);
const RESULT: LogicalOperand = operand(OperandKind::IdResult, One);
const ID: LogicalOperand = operand(OperandKind::IdRef, One);
const OPTIONAL_ID: LogicalOperand = operand(OperandKind::IdRef, ZeroOrOne);
const LITERALS: LogicalOperand = operand(OperandKind::LiteralInteger, ZeroOrMore);
const IMAGE_OPERANDS: LogicalOperand = operand(OperandKind::ImageOperands, ZeroOrOne);
const MEMORY_OPERANDS: LogicalOperand = operand(OperandKind::MemoryAccess, ZeroOrOne);

/// Each instruction, and the capabilities of which it needs one, in the order of their opcodes.
pub(crate) const INSTRUCTIONS: &[(Grammar, &[C])] = &[
    (row("BitcastExtractEXT", 4195, &[TYPE, RESULT, ID, ID]), &[C::BitcastExtractEXT]),
    (
        row("ImageGatherQCOM", 4545, &[TYPE, RESULT, ID, ID, ID, ID, IMAGE_OPERANDS]),
        &[C::ImageGatherLinearQCOM, C::ImageGatherExtendedModesQCOM],
    ),
    (row("AbortKHR", ABORT, &[ID, ID]), &[C::AbortKHR]),
    (row("ConstantDataKHR", CONSTANT_DATA, &[TYPE, RESULT, LITERALS]), &[C::ConstantDataKHR]),
    (row("SpecConstantDataKHR", SPEC_CONSTANT_DATA, &[TYPE, RESULT, LITERALS]), &[C::ConstantDataKHR]),
    (row("PoisonKHR", POISON, &[TYPE, RESULT]), &[C::PoisonFreezeKHR]),
    (row("FreezeKHR", 5159, &[TYPE, RESULT, ID]), &[C::PoisonFreezeKHR]),
    // rspirv has this one without its last operand.
    (row("HitObjectRecordFromQueryEXT", 5304, &[ID, ID, ID, ID, OPTIONAL_ID]), &[]),
    (
        row("CooperativeMatrixGetCoordinateEXT", 5363, &[TYPE, RESULT, ID, ID]),
        &[C::CooperativeMatrixGetCoordinateEXT],
    ),
    (row("PredicatedLoadINTEL", 6258, &[TYPE, RESULT, ID, ID, ID, MEMORY_OPERANDS]), &[C::PredicatedIOINTEL]),
    (row("PredicatedStoreINTEL", 6259, &[ID, ID, ID, MEMORY_OPERANDS]), &[C::PredicatedIOINTEL]),
    (
        row("FDot2MixAcc32VALVE", 6916, &[TYPE, RESULT, ID, ID, ID]),
        &[C::DotProductFloat16AccFloat32VALVE, C::DotProductBFloat16AccVALVE],
    ),
    (
        row("FDot2MixAcc16VALVE", 6917, &[TYPE, RESULT, ID, ID, ID]),
        &[C::DotProductFloat16AccFloat16VALVE, C::DotProductBFloat16AccVALVE],
    ),
    (row("FDot4MixAcc32VALVE", 6918, &[TYPE, RESULT, ID, ID, ID]), &[C::DotProductFloat8AccFloat32VALVE]),
];

/// The extension that brings a capability which rspirv lacks.
pub(crate) fn extension_of(capability: C) -> Option<&'static str> {
    Some(match capability {
        C::Float6EXT | C::Float4EXT | C::Float8UnsignedE8M0EXT | C::MXInt8EXT | C::BitcastExtractEXT => {
            "SPV_EXT_ocp_microscaling_types"
        }
        C::MultipleWaitQueuesQCOM => "SPV_QCOM_multiple_wait_queues",
        C::ImageGatherLinearQCOM | C::ImageGatherExtendedModesQCOM => "SPV_QCOM_image_processing3",
        C::AbortKHR => "SPV_KHR_abort",
        C::ConstantDataKHR => "SPV_KHR_constant_data",
        C::PoisonFreezeKHR => "SPV_KHR_poison_freeze",
        C::CooperativeMatrixConversionsEXT | C::CooperativeMatrixGetCoordinateEXT => {
            "SPV_EXT_cooperative_matrix_maintenance1"
        }
        C::CooperativeMatrixDecodeVectorNV => "SPV_NV_cooperative_matrix_decode_vector",
        C::RayTracingOpacityMicromapExecutionModeKHR => "SPV_KHR_opacity_micromap",
        C::PredicatedIOINTEL => "SPV_INTEL_predicated_io",
        C::RoundedDivideSqrtINTEL => "SPV_INTEL_rounded_divide_sqrt",
        C::DotProductFloat16AccFloat32VALVE
        | C::DotProductFloat16AccFloat16VALVE
        | C::DotProductBFloat16AccVALVE
        | C::DotProductFloat8AccFloat32VALVE => "SPV_VALVE_mixed_float_dot_product",
        C::IntrinsicSAMSUNG => "SPV_SAMSUNG_intrinsic",
        _ => return None,
    })
}

const fn row(name: &'static str, number: u32, operands: &'static [LogicalOperand]) -> Grammar {
    Grammar { name, number, operands }
}

const fn operand(kind: OperandKind, quantifier: OperandQuantifier) -> LogicalOperand {
    LogicalOperand { kind, quantifier }
}
