//! What is known of the SPIR-V instructions that the IR holds as intrinsics.
//!
//! An intrinsic is an instruction that has no op of its own in the IR. One with no row here is assumed to read and
//! write anything and to be convergent, which is always safe. A row states narrower effects, so that the optimizer
//! may move or remove the instruction, or says that a pointer operand may be lowered to an address.

use rspirv::spirv::{GlslStd450Op, Op as Opcode};
use tepui_ir::{Effects, Mode, Modes, PointerUse, Traits};

use crate::grammar::{Grammar, UNLISTED};

/// The prefix of an intrinsic or an opaque type that is named after a core opcode.
pub const CORE_PREFIX: &str = "spv.";

/// The prefix of an intrinsic that is named after an extended instruction set.
/// The instruction's number is the first argument.
pub const EXTENDED_PREFIX: &str = "ext.";

/// The extended instruction set of ALU ops.
pub const GLSL: &str = "GLSL.std.450";

/// An instruction's effects, and what it does through each of its leading operands.
pub type Row = (Effects, &'static [PointerUse]);

const NOTHING: PointerUse = PointerUse::empty();
const LOADS: PointerUse = PointerUse::READ.union(PointerUse::ADDRESS);
const STORES: PointerUse = PointerUse::WRITE.union(PointerUse::ADDRESS);
const UPDATES: PointerUse = LOADS.union(STORES);

const CONVERGENT: Effects = Effects::new(Traits::CONVERGENT);
const ACCESS: Effects = Effects::new(Traits::MAY_TRAP);
const ENDS_INVOCATION: Effects = Effects::new(Traits::EXIT.union(Traits::CONVERGENT)).reading(Modes::all());

/// The memory that another shader, or a later stage, can see.
const OUTSIDE: Modes = Modes::all().difference(Modes::FUNCTION).difference(Modes::PRIVATE);

/// The row of a core instruction.
pub fn core(grammar: Grammar) -> Row {
    use Opcode::*;
    let name = grammar.name;
    let hands_over = Effects::new(Traits::CONVERGENT).reading(OUTSIDE).writing(OUTSIDE - Modes::READ_ONLY);
    match grammar.opcode() {
        UNLISTED => newer(name),
        SDot | UDot | SUDot | FmaKHR | ImageSparseTexelsResident => (Effects::PURE, &[]),
        SDotAccSat | UDotAccSat | SUDotAccSat | ConvertUToAccelerationStructureKHR => {
            (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[])
        }
        CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV | CompositeConstructReplicateEXT => {
            (Effects::PURE, &[])
        }
        RawAccessChainNV => (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[NOTHING]),
        ConvertUToImageNV | ConvertUToSamplerNV | ConvertUToSampledImageNV => {
            (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[])
        }
        ConvertImageToUNV | ConvertSamplerToUNV | ConvertSampledImageToUNV => (Effects::PURE, &[]),
        // These read a descriptor.
        BufferPointerEXT | UntypedImageTexelPointerEXT => {
            (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[NOTHING])
        }

        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR => (CONVERGENT, &[]),
        SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR => (CONVERGENT, &[]),
        CooperativeMatrixMulAddKHR | CooperativeMatrixMulAddNV => (CONVERGENT, &[]),
        GenericCastToPtrExplicit | GenericPtrMemSemantics => (Effects::PURE, &[NOTHING]),
        ImageQueryFormat | ImageQueryOrder => (Effects::PURE, &[]),
        _ if name.starts_with("GroupNonUniform") => (CONVERGENT, &[]),

        // Their memory operands may make them volatile, so even the loads must stay.
        CooperativeMatrixLoadKHR | CooperativeMatrixLoadNV => (CONVERGENT.writing(Modes::empty()), &[LOADS]),
        CooperativeMatrixStoreKHR | CooperativeMatrixStoreNV => (CONVERGENT, &[STORES]),
        // A load may call a function to decode each element.
        CooperativeMatrixLoadTensorNV => (Effects::UNKNOWN, &[LOADS]),
        CooperativeMatrixStoreTensorNV => (CONVERGENT, &[STORES]),
        // These take a pointer to an array, and an offset in bytes from its start.
        CooperativeVectorLoadNV => (Effects::UNKNOWN, &[LOADS]),
        CooperativeVectorStoreNV => (Effects::UNKNOWN, &[STORES]),
        CooperativeVectorOuterProductAccumulateNV | CooperativeVectorReduceSumAccumulateNV => {
            (Effects::UNKNOWN, &[UPDATES])
        }
        CooperativeVectorMatrixMulNV => (Effects::UNKNOWN, &[NOTHING, NOTHING, LOADS]),
        CooperativeVectorMatrixMulAddNV => {
            (Effects::UNKNOWN, &[NOTHING, NOTHING, LOADS, NOTHING, NOTHING, LOADS])
        }
        // These are first class unless their scope or semantics is a specialization constant.
        _ if name.starts_with("Atomic") => (Effects::UNKNOWN, &[UPDATES]),

        RayQueryInitializeKHR | RayQueryProceedKHR | RayQueryTerminateKHR => (ACCESS, &[]),
        RayQueryConfirmIntersectionKHR | RayQueryGenerateIntersectionKHR => (ACCESS, &[]),
        _ if name.starts_with("RayQueryGet") => (ACCESS, &[PointerUse::READ]),

        EmitVertex | EndPrimitive | EmitStreamVertex | EndStreamPrimitive | SetMeshOutputsEXT => {
            (CONVERGENT.reading(Modes::OUTPUT).writing(Modes::OUTPUT), &[])
        }
        TraceRayKHR | TraceNV | TraceRayMotionNV | TraceMotionNV | ExecuteCallableKHR | ExecuteCallableNV => {
            // Some built-in inputs of a ray-tracing shader change across these.
            (hands_over.writing(Mode::Input.into()), &[])
        }
        IgnoreIntersectionKHR | TerminateRayKHR | EmitMeshTasksEXT => (ENDS_INVOCATION, &[]),
        _ => (Effects::UNKNOWN, &[]),
    }
}

/// The row of a core instruction that rspirv has no opcode for.
fn newer(name: &str) -> Row {
    match name {
        "BitcastExtractEXT" | "ConstantDataKHR" | "SpecConstantDataKHR" | "PoisonKHR" => (Effects::PURE, &[]),
        "FDot2MixAcc32VALVE" | "FDot2MixAcc16VALVE" | "FDot4MixAcc32VALVE" => (Effects::PURE, &[]),
        // It is not pure: two copies of it may pick different values, so no pass may repeat it.
        "FreezeKHR" => (Effects::default(), &[NOTHING]),
        // Each invocation holds other elements of the matrix.
        "CooperativeMatrixGetCoordinateEXT" => (CONVERGENT, &[]),
        "ImageGatherQCOM" => (Effects::new(Traits::CONVERGENT | Traits::MAY_TRAP).reading(Modes::IMAGE), &[]),
        // Its memory operands may make other invocations' stores visible, so it must stay.
        "PredicatedLoadINTEL" => (ACCESS.writing(Modes::empty()), &[PointerUse::READ]),
        "PredicatedStoreINTEL" => (ACCESS, &[PointerUse::WRITE]),
        "AbortKHR" => (ENDS_INVOCATION, &[]),
        _ => (Effects::UNKNOWN, &[]),
    }
}

/// The row of an extended instruction.
pub fn extended(set: &str, number: u32) -> Row {
    use GlslStd450Op::{InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample};
    match (set, GlslStd450Op::from_u32(number)) {
        (GLSL, Some(InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset)) => {
            (CONVERGENT, &[PointerUse::READ])
        }
        ("SPV_AMD_shader_trinary_minmax", _) => (Effects::PURE, &[]),
        ("NonSemantic.DebugPrintf" | "NonSemantic.DebugBreak", _) => (Effects::new(Traits::SIDE_EFFECT), &[]),
        _ => (Effects::UNKNOWN, &[]),
    }
}
