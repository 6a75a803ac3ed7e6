//! What is known of the SPIR-V instructions that the IR holds as intrinsics.
//!
//! An instruction with no row here may read and write anything and is convergent, which is always safe. A
//! row only frees the optimizer, or lets a pointer operand be lowered.

use rspirv::spirv::{GlslStd450Op, Op as Opcode};
use tepui_ir::{Effects, Mode, Modes, PointerUse, Traits};

/// What comes before an opcode's name in the name of an intrinsic or of an opaque type.
pub const CORE_PREFIX: &str = "spv.";

/// What comes before the name of an extended instruction set. The instruction's number is the first argument.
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

/// The memory that another shader, or a later stage, can see.
const OUTSIDE: Modes = Modes::all().difference(Modes::FUNCTION).difference(Modes::PRIVATE);

/// The row of a core instruction.
pub fn core(opcode: Opcode, name: &str) -> Row {
    use Opcode::*;
    let hands_over = Effects::new(Traits::CONVERGENT).reading(OUTSIDE).writing(OUTSIDE - Modes::READ_ONLY);
    match opcode {
        SDot | UDot | SUDot | FmaKHR | ImageSparseTexelsResident => (Effects::PURE, &[]),
        SDotAccSat | UDotAccSat | SUDotAccSat | ConvertUToAccelerationStructureKHR => {
            (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[])
        }
        CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV | CompositeConstructReplicateEXT => {
            (Effects::PURE, &[])
        }
        // These read a descriptor.
        BufferPointerEXT | UntypedImageTexelPointerEXT => {
            (Effects::new(Traits::PURE | Traits::MAY_TRAP), &[NOTHING])
        }

        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR => (CONVERGENT, &[]),
        SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR => (CONVERGENT, &[]),
        CooperativeMatrixMulAddKHR | CooperativeMatrixMulAddNV => (CONVERGENT, &[]),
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
        IgnoreIntersectionKHR | TerminateRayKHR | EmitMeshTasksEXT => {
            (Effects::new(Traits::EXIT | Traits::CONVERGENT).reading(Modes::all()), &[])
        }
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
