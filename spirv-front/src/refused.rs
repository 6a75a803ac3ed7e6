//! The extensions whose instructions the IR cannot hold, since they change the structure of a module.

use rspirv::spirv::Op as Opcode;
use tepui_ir::Error;

use crate::binary::{Instruction, Result};

/// Refuses an instruction of such an extension, and names both.
pub(crate) fn check_is_supported(instruction: Instruction) -> Result<()> {
    use Opcode::*;
    let feature = match instruction.opcode {
        TypeGraphARM | GraphConstantARM | GraphEntryPointARM | GraphARM | GraphInputARM
        | GraphSetOutputARM | GraphEndARM => "data graphs (SPV_ARM_graph)",
        TypeNodePayloadArrayAMDX | ConstantStringAMDX | SpecConstantStringAMDX => {
            "work graphs (SPV_AMDX_shader_enqueue)"
        }
        TypeStructContinuedINTEL
        | ConstantCompositeContinuedINTEL
        | SpecConstantCompositeContinuedINTEL
        | CompositeConstructContinuedINTEL => {
            "composites that span several instructions (SPV_INTEL_long_composites)"
        }
        ConditionalExtensionINTEL
        | ConditionalEntryPointINTEL
        | ConditionalCapabilityINTEL
        | ConditionalCopyObjectINTEL
        | SpecConstantTargetINTEL
        | SpecConstantArchitectureINTEL
        | SpecConstantCapabilitiesINTEL => "variants of a module (SPV_INTEL_function_variants)",
        ConstantFunctionPointerINTEL | FunctionPointerCallINTEL => {
            "function pointers (SPV_INTEL_function_pointers)"
        }
        AsmTargetINTEL | AsmINTEL | AsmCallINTEL => "inline assembly (SPV_INTEL_inline_assembly)",
        LoopControlINTEL => "loops that are not structured (SPV_INTEL_unstructured_loop_controls)",
        ConstantSampler | LifetimeStart | LifetimeStop => "OpenCL kernels",
        TypePipe | TypeReserveId | TypePipeStorage | ConstantPipeStorage | ReadPipe | WritePipe => {
            "OpenCL's pipes"
        }
        TypeQueue | TypeDeviceEvent | EnqueueKernel | EnqueueMarker => "OpenCL's device-side enqueue",
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("Op{}, which is for {feature}", instruction.grammar().name)))
}

/// The error for an instruction that cannot stand where it does, unless it is not supported anywhere.
#[cold]
pub(crate) fn misplaced(instruction: Instruction, place: &str) -> Error {
    let invalid = || Error::invalid(format!("Op{} cannot stand {place}", instruction.grammar().name));
    check_is_supported(instruction).err().unwrap_or_else(invalid)
}
