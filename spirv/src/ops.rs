//! The opcodes of the IR's first-class operations.
//!
//! Each list pairs an op of the IR, on the left, with its SPIR-V instruction, and serves both the reader and the
//! writer. An ALU op that is in no list is handed to the legalizer, and is refused if that does not expand it.

use rspirv::spirv::{GlslStd450Op, GroupOperation, Op as Opcode};
use tepui_ir::{AluOp, AtomicOp, Derivative, Image, ImageOp, ImageOperands, Scan, SubgroupOp};

both_ways! {
    /// The core opcode of an ALU op. Those of `scale` and `matmul` depend on their operands.
    alu_opcode: AluOp,
    /// The ALU op of a core opcode.
    core_alu: Opcode {
        IAdd = IAdd, ISub = ISub, IMul = IMul, INeg = SNegate, UDiv = UDiv, SDiv = SDiv, UMod = UMod,
        SRem = SRem, SMod = SMod, AddCarry = IAddCarry, SubBorrow = ISubBorrow, UMulExtended = UMulExtended,
        SMulExtended = SMulExtended,
        IAnd = BitwiseAnd, IOr = BitwiseOr, IXor = BitwiseXor, INot = Not, Shl = ShiftLeftLogical,
        UShr = ShiftRightLogical, SShr = ShiftRightArithmetic, BitFieldInsert = BitFieldInsert,
        UBitField = BitFieldUExtract, SBitField = BitFieldSExtract, BitReverse = BitReverse, BitCount = BitCount,
        IEq = IEqual, INe = INotEqual, ULt = ULessThan, ULe = ULessThanEqual, UGt = UGreaterThan,
        UGe = UGreaterThanEqual, SLt = SLessThan, SLe = SLessThanEqual, SGt = SGreaterThan,
        SGe = SGreaterThanEqual,
        And = LogicalAnd, Or = LogicalOr, Xor = LogicalNotEqual, Xnor = LogicalEqual, Not = LogicalNot,
        Any = Any, All = All, Select = Select, LaneAt = VectorExtractDynamic, WithLaneAt = VectorInsertDynamic,
        FAdd = FAdd, FSub = FSub, FMul = FMul, FDiv = FDiv, FRem = FRem, FMod = FMod, FNeg = FNegate,
        QuantizeToF16 = QuantizeToF16,
        FEq = FOrdEqual, FNe = FOrdNotEqual, FLt = FOrdLessThan, FLe = FOrdLessThanEqual, FGt = FOrdGreaterThan,
        FGe = FOrdGreaterThanEqual, FUEq = FUnordEqual, FUNe = FUnordNotEqual, FULt = FUnordLessThan,
        FULe = FUnordLessThanEqual, FUGt = FUnordGreaterThan, FUGe = FUnordGreaterThanEqual, IsNan = IsNan,
        IsInf = IsInf,
        Dot = Dot, OuterProduct = OuterProduct, Transpose = Transpose,
        UConvert = UConvert, SConvert = SConvert, FConvert = FConvert, UToF = ConvertUToF, SToF = ConvertSToF,
        FToU = ConvertFToU, FToS = ConvertFToS, Bitcast = Bitcast,
    }
}

both_ways! {
    /// The GLSL.std.450 instruction of an ALU op.
    alu_glsl: AluOp,
    /// The ALU op of a GLSL.std.450 instruction.
    glsl_alu: GlslStd450Op {
        SAbs = SAbs, SSign = SSign, UMin = UMin, UMax = UMax, SMin = SMin, SMax = SMax, UClamp = UClamp,
        SClamp = SClamp, FindLsb = FindILsb, UFindMsb = FindUMsb, SFindMsb = FindSMsb,
        Fma = Fma, FAbs = FAbs, FSign = FSign, FMin = FMin, FMax = FMax, FClamp = FClamp, NMin = NMin,
        NMax = NMax, NClamp = NClamp, Mix = FMix, Step = Step, SmoothStep = SmoothStep, Round = Round,
        RoundEven = RoundEven, Trunc = Trunc, Floor = Floor, Ceil = Ceil, Fract = Fract, Modf = ModfStruct,
        Frexp = FrexpStruct, Ldexp = Ldexp, Sqrt = Sqrt, InverseSqrt = InverseSqrt, Pow = Pow, Exp = Exp,
        Exp2 = Exp2, Log = Log, Log2 = Log2, Radians = Radians, Degrees = Degrees, Sin = Sin, Cos = Cos,
        Tan = Tan, Asin = Asin, Acos = Acos, Atan = Atan, Atan2 = Atan2, Sinh = Sinh, Cosh = Cosh, Tanh = Tanh,
        Asinh = Asinh, Acosh = Acosh, Atanh = Atanh,
        Length = Length, Distance = Distance, Cross = Cross, Normalize = Normalize, FaceForward = FaceForward,
        Reflect = Reflect, Refract = Refract, Determinant = Determinant, Inverse = MatrixInverse,
        PackSnorm4x8 = PackSnorm4x8, PackUnorm4x8 = PackUnorm4x8, PackSnorm2x16 = PackSnorm2x16,
        PackUnorm2x16 = PackUnorm2x16, PackHalf2x16 = PackHalf2x16, UnpackSnorm4x8 = UnpackSnorm4x8,
        UnpackUnorm4x8 = UnpackUnorm4x8, UnpackSnorm2x16 = UnpackSnorm2x16, UnpackUnorm2x16 = UnpackUnorm2x16,
        UnpackHalf2x16 = UnpackHalf2x16,
    }
}

/// Whether SPIR-V for Vulkan has an instruction for an ALU op whose first operand has lanes of that many bits.
#[inline]
pub fn has_alu(op: AluOp, bits: u32) -> bool {
    use AluOp::*;
    match op {
        BitFieldInsert | UBitField | SBitField | BitReverse | BitCount | FindLsb | UFindMsb | SFindMsb => {
            bits == 32
        }
        _ => matches!(op, Scale | MatMul) || alu_opcode(op).is_some() || alu_glsl(op).is_some(),
    }
}

both_ways! {
    /// The opcode of an atomic.
    atomic_opcode: AtomicOp,
    /// The atomic of an opcode.
    atomic: Opcode {
        Load = AtomicLoad, Store = AtomicStore, Exchange = AtomicExchange,
        CompareExchange = AtomicCompareExchange, IAdd = AtomicIAdd, ISub = AtomicISub, SMin = AtomicSMin,
        UMin = AtomicUMin, SMax = AtomicSMax, UMax = AtomicUMax, IAnd = AtomicAnd, IOr = AtomicOr,
        IXor = AtomicXor, FAdd = AtomicFAddEXT, FMin = AtomicFMinEXT, FMax = AtomicFMaxEXT,
    }
}

both_ways! {
    /// The opcode of a derivative.
    derivative_opcode: Derivative,
    /// The derivative of an opcode.
    derivative: Opcode {
        X = DPdx, Y = DPdy, Width = Fwidth, FineX = DPdxFine, FineY = DPdyFine, FineWidth = FwidthFine,
        CoarseX = DPdxCoarse, CoarseY = DPdyCoarse, CoarseWidth = FwidthCoarse,
    }
}

both_ways! {
    /// The opcode of a subgroup operation.
    subgroup_opcode: SubgroupOp,
    /// The subgroup operation of an opcode.
    subgroup: Opcode {
        Elect = GroupNonUniformElect, All = GroupNonUniformAll, Any = GroupNonUniformAny,
        AllEqual = GroupNonUniformAllEqual, Broadcast = GroupNonUniformBroadcast,
        BroadcastFirst = GroupNonUniformBroadcastFirst, Ballot = GroupNonUniformBallot,
        InverseBallot = GroupNonUniformInverseBallot, BallotBit = GroupNonUniformBallotBitExtract,
        BallotFindLsb = GroupNonUniformBallotFindLSB, BallotFindMsb = GroupNonUniformBallotFindMSB,
        Shuffle = GroupNonUniformShuffle, ShuffleXor = GroupNonUniformShuffleXor,
        ShuffleUp = GroupNonUniformShuffleUp, ShuffleDown = GroupNonUniformShuffleDown,
        QuadBroadcast = GroupNonUniformQuadBroadcast, QuadSwap = GroupNonUniformQuadSwap,
    }
}

both_ways! {
    /// The opcode that combines a subgroup's values with an ALU op.
    combiner_opcode: AluOp,
    /// The ALU op that an opcode combines a subgroup's values with.
    combiner: Opcode {
        IAdd = GroupNonUniformIAdd, FAdd = GroupNonUniformFAdd, IMul = GroupNonUniformIMul,
        FMul = GroupNonUniformFMul, SMin = GroupNonUniformSMin, UMin = GroupNonUniformUMin,
        FMin = GroupNonUniformFMin, SMax = GroupNonUniformSMax, UMax = GroupNonUniformUMax,
        FMax = GroupNonUniformFMax, IAnd = GroupNonUniformBitwiseAnd, IOr = GroupNonUniformBitwiseOr,
        IXor = GroupNonUniformBitwiseXor, And = GroupNonUniformLogicalAnd, Or = GroupNonUniformLogicalOr,
        Xor = GroupNonUniformLogicalXor,
    }
}

both_ways! {
    /// The group operation of a scan.
    group_operation: Scan,
    /// The scan of a group operation.
    scan: GroupOperation {
        Reduce = Reduce, Inclusive = InclusiveScan, Exclusive = ExclusiveScan, Clustered = ClusteredReduce,
    }
}

const COMPARE: u8 = 1;
const PROJECT: u8 = 2;
const SPARSE: u8 = 4;
const EXPLICIT: u8 = 8;

/// SPIR-V has an opcode for each combination of what the IR holds as fields.
const IMAGE_OPCODES: &[(Opcode, ImageOp, u8)] = &[
    (Opcode::ImageSampleImplicitLod, ImageOp::Sample, 0),
    (Opcode::ImageSampleExplicitLod, ImageOp::Sample, EXPLICIT),
    (Opcode::ImageSampleDrefImplicitLod, ImageOp::Sample, COMPARE),
    (Opcode::ImageSampleDrefExplicitLod, ImageOp::Sample, COMPARE | EXPLICIT),
    (Opcode::ImageSampleProjImplicitLod, ImageOp::Sample, PROJECT),
    (Opcode::ImageSampleProjExplicitLod, ImageOp::Sample, PROJECT | EXPLICIT),
    (Opcode::ImageSampleProjDrefImplicitLod, ImageOp::Sample, PROJECT | COMPARE),
    (Opcode::ImageSampleProjDrefExplicitLod, ImageOp::Sample, PROJECT | COMPARE | EXPLICIT),
    (Opcode::ImageFetch, ImageOp::Fetch, 0),
    (Opcode::ImageGather, ImageOp::Gather, 0),
    (Opcode::ImageDrefGather, ImageOp::Gather, COMPARE),
    (Opcode::ImageRead, ImageOp::Read, 0),
    (Opcode::ImageWrite, ImageOp::Write, 0),
    (Opcode::ImageQuerySizeLod, ImageOp::SizeAtLevel, 0),
    (Opcode::ImageQuerySize, ImageOp::Size, 0),
    (Opcode::ImageQueryLod, ImageOp::Lod, 0),
    (Opcode::ImageQueryLevels, ImageOp::Levels, 0),
    (Opcode::ImageQuerySamples, ImageOp::Samples, 0),
    (Opcode::ImageSparseSampleImplicitLod, ImageOp::Sample, SPARSE),
    (Opcode::ImageSparseSampleExplicitLod, ImageOp::Sample, SPARSE | EXPLICIT),
    (Opcode::ImageSparseSampleDrefImplicitLod, ImageOp::Sample, SPARSE | COMPARE),
    (Opcode::ImageSparseSampleDrefExplicitLod, ImageOp::Sample, SPARSE | COMPARE | EXPLICIT),
    (Opcode::ImageSparseFetch, ImageOp::Fetch, SPARSE),
    (Opcode::ImageSparseGather, ImageOp::Gather, SPARSE),
    (Opcode::ImageSparseDrefGather, ImageOp::Gather, SPARSE | COMPARE),
    (Opcode::ImageSparseRead, ImageOp::Read, SPARSE),
];

/// The opcode of an image operation.
pub fn image_opcode(image: Image) -> Option<Opcode> {
    let explicit =
        image.op == ImageOp::Sample && image.options.intersects(ImageOperands::LOD | ImageOperands::GRAD);
    let bits =
        [(image.compare, COMPARE), (image.project, PROJECT), (image.sparse, SPARSE), (explicit, EXPLICIT)];
    let form = bits.iter().filter(|(holds, _)| *holds).map(|(_, bit)| bit).sum();
    IMAGE_OPCODES.iter().find(|&&(_, op, known)| (op, known) == (image.op, form)).map(|&(opcode, ..)| opcode)
}

/// The image operation of an opcode, with no options yet.
pub fn image(opcode: Opcode) -> Option<Image> {
    let &(_, op, form) = IMAGE_OPCODES.iter().find(|&&(known, ..)| known == opcode)?;
    let mut image = Image::new(op);
    (image.compare, image.project, image.sparse) =
        (form & COMPARE != 0, form & PROJECT != 0, form & SPARSE != 0);
    Some(image)
}

both_ways! {
    /// The opcode with which a kernel combines the values of a whole work-group or subgroup.
    group_opcode: AluOp,
    /// The ALU op that such an opcode combines values with.
    group_combiner: Opcode {
        IAdd = GroupIAdd, FAdd = GroupFAdd, SMin = GroupSMin, UMin = GroupUMin, FMin = GroupFMin,
        SMax = GroupSMax, UMax = GroupUMax, FMax = GroupFMax,
    }
}

both_ways! {
    /// The opcode of a kernel's vote or broadcast in a whole work-group or subgroup.
    group_vote_opcode: SubgroupOp,
    /// The operation of such an opcode.
    group_vote: Opcode { All = GroupAll, Any = GroupAny, Broadcast = GroupBroadcast }
}
