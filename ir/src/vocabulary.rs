//! The parts of a shader's interface that Vulkan defines and tepui mostly carries along.
//!
//! Names and numbers are those of SPIR-V's registry, so nothing needs translating and a value newer than
//! this library survives as its number.

open_enum! {
    /// The pipeline stage of an entry point.
    pub struct Stage {
        Vertex = 0, TessellationControl = 1, TessellationEvaluation = 2, Geometry = 3, Fragment = 4,
        GLCompute = 5, Kernel = 6, TaskNV = 5267, MeshNV = 5268, RayGenerationKHR = 5313, IntersectionKHR = 5314,
        AnyHitKHR = 5315, ClosestHitKHR = 5316, MissKHR = 5317, CallableKHR = 5318, TaskEXT = 5364,
        MeshEXT = 5365,
    }
}

open_enum! {
    /// A feature that a module may use.
    pub struct Capability {
        Matrix = 0, Shader = 1, Geometry = 2, Tessellation = 3, Addresses = 4, Linkage = 5, Kernel = 6,
        Vector16 = 7, Float16Buffer = 8, ImageBasic = 13, ImageReadWrite = 14, ImageMipmap = 15, Pipes = 17,
        DeviceEnqueue = 19, LiteralSampler = 20, GenericPointer = 38, SubgroupDispatch = 58, PipeStorage = 60,
        Float16 = 9, Float64 = 10, Int64 = 11, Int64Atomics = 12, Groups = 18, AtomicStorage = 21, Int16 = 22,
        TessellationPointSize = 23, GeometryPointSize = 24, ImageGatherExtended = 25,
        StorageImageMultisample = 27, UniformBufferArrayDynamicIndexing = 28,
        SampledImageArrayDynamicIndexing = 29, StorageBufferArrayDynamicIndexing = 30,
        StorageImageArrayDynamicIndexing = 31, ClipDistance = 32, CullDistance = 33, ImageCubeArray = 34,
        SampleRateShading = 35, ImageRect = 36, SampledRect = 37, Int8 = 39, InputAttachment = 40,
        SparseResidency = 41, MinLod = 42, Sampled1D = 43, Image1D = 44, SampledCubeArray = 45,
        SampledBuffer = 46, ImageBuffer = 47, ImageMSArray = 48, StorageImageExtendedFormats = 49,
        ImageQuery = 50, DerivativeControl = 51, InterpolationFunction = 52, TransformFeedback = 53,
        GeometryStreams = 54, StorageImageReadWithoutFormat = 55, StorageImageWriteWithoutFormat = 56,
        MultiViewport = 57, GroupNonUniform = 61, GroupNonUniformVote = 62, GroupNonUniformArithmetic = 63,
        GroupNonUniformBallot = 64, GroupNonUniformShuffle = 65, GroupNonUniformShuffleRelative = 66,
        GroupNonUniformClustered = 67, GroupNonUniformQuad = 68, ShaderLayer = 69, ShaderViewportIndex = 70,
        UniformDecoration = 71, CoreBuiltinsARM = 4165, TileImageColorReadAccessEXT = 4166,
        TileImageDepthReadAccessEXT = 4167, TileImageStencilReadAccessEXT = 4168, TensorsARM = 4174,
        StorageTensorArrayDynamicIndexingARM = 4175, StorageTensorArrayNonUniformIndexingARM = 4176,
        GraphARM = 4191, CooperativeMatrixLayoutsARM = 4201, Float8EXT = 4212,
        Float8CooperativeMatrixEXT = 4213, Float6EXT = 4228, Float4EXT = 4229, Float8UnsignedE8M0EXT = 4230,
        MXInt8EXT = 4231, BitcastExtractEXT = 4232, FragmentShadingRateKHR = 4422, SubgroupBallotKHR = 4423,
        DrawParameters = 4427, WorkgroupMemoryExplicitLayoutKHR = 4428,
        WorkgroupMemoryExplicitLayout8BitAccessKHR = 4429, WorkgroupMemoryExplicitLayout16BitAccessKHR = 4430,
        SubgroupVoteKHR = 4431, StorageBuffer16BitAccess = 4433, UniformAndStorageBuffer16BitAccess = 4434,
        StoragePushConstant16 = 4435, StorageInputOutput16 = 4436, DeviceGroup = 4437, MultiView = 4439,
        VariablePointersStorageBuffer = 4441, VariablePointers = 4442, AtomicStorageOps = 4445,
        SampleMaskPostDepthCoverage = 4447, StorageBuffer8BitAccess = 4448,
        UniformAndStorageBuffer8BitAccess = 4449, StoragePushConstant8 = 4450, DenormPreserve = 4464,
        DenormFlushToZero = 4465, SignedZeroInfNanPreserve = 4466, RoundingModeRTE = 4467,
        RoundingModeRTZ = 4468, RayQueryProvisionalKHR = 4471, RayQueryKHR = 4472, UntypedPointersKHR = 4473,
        RayTraversalPrimitiveCullingKHR = 4478, RayTracingKHR = 4479, TextureSampleWeightedQCOM = 4484,
        TextureBoxFilterQCOM = 4485, TextureBlockMatchQCOM = 4486, TileShadingQCOM = 4495,
        CooperativeMatrixConversionQCOM = 4496, TextureBlockMatch2QCOM = 4498, MultipleWaitQueuesQCOM = 4539,
        ImageGatherLinearQCOM = 4543, ImageGatherExtendedModesQCOM = 4544, Float16ImageAMD = 5008,
        ImageGatherBiasLodAMD = 5009, FragmentMaskAMD = 5010, StencilExportEXT = 5013,
        ImageReadWriteLodAMD = 5015, Int64ImageEXT = 5016, ShaderClockKHR = 5055, ShaderEnqueueAMDX = 5067,
        QuadControlKHR = 5087, Int4TypeINTEL = 5112, Int4CooperativeMatrixINTEL = 5114,
        BFloat16TypeKHR = 5116, BFloat16DotProductKHR = 5117, BFloat16CooperativeMatrixKHR = 5118,
        AbortKHR = 5120, DescriptorHeapEXT = 5128, ConstantDataKHR = 5146, PoisonFreezeKHR = 5156,
        SampleMaskOverrideCoverageNV = 5249, GeometryShaderPassthroughNV = 5251,
        ShaderViewportIndexLayerEXT = 5254, ShaderViewportMaskNV = 5255, ShaderStereoViewNV = 5259,
        PerViewAttributesNV = 5260, FragmentFullyCoveredEXT = 5265, MeshShadingNV = 5266,
        ImageFootprintNV = 5282, MeshShadingEXT = 5283, FragmentBarycentricKHR = 5284,
        ComputeDerivativeGroupQuadsKHR = 5288, FragmentDensityEXT = 5291,
        GroupNonUniformPartitionedEXT = 5297, ShaderNonUniform = 5301, RuntimeDescriptorArray = 5302,
        InputAttachmentArrayDynamicIndexing = 5303, UniformTexelBufferArrayDynamicIndexing = 5304,
        StorageTexelBufferArrayDynamicIndexing = 5305, UniformBufferArrayNonUniformIndexing = 5306,
        SampledImageArrayNonUniformIndexing = 5307, StorageBufferArrayNonUniformIndexing = 5308,
        StorageImageArrayNonUniformIndexing = 5309, InputAttachmentArrayNonUniformIndexing = 5310,
        UniformTexelBufferArrayNonUniformIndexing = 5311, StorageTexelBufferArrayNonUniformIndexing = 5312,
        RayTracingPositionFetchKHR = 5336, RayTracingNV = 5340, RayTracingMotionBlurNV = 5341,
        VulkanMemoryModel = 5345, VulkanMemoryModelDeviceScope = 5346, PhysicalStorageBufferAddresses = 5347,
        ComputeDerivativeGroupLinearKHR = 5350, RayTracingProvisionalKHR = 5353, CooperativeMatrixNV = 5357,
        FragmentShaderSampleInterlockEXT = 5363, FragmentShaderShadingRateInterlockEXT = 5372,
        ShaderSMBuiltinsNV = 5373, FragmentShaderPixelInterlockEXT = 5378, DemoteToHelperInvocation = 5379,
        DisplacementMicromapNV = 5380, RayTracingOpacityMicromapEXT = 5381, ShaderInvocationReorderNV = 5383,
        ShaderInvocationReorderEXT = 5388, BindlessTextureNV = 5390, RayQueryPositionFetchKHR = 5391,
        CooperativeVectorNV = 5394, AtomicFloat16VectorNV = 5404, RayTracingDisplacementMicromapNV = 5409,
        RawAccessChainsNV = 5414, RayTracingSpheresGeometryNV = 5418,
        RayTracingLinearSweptSpheresGeometryNV = 5419, PushConstantBanksNV = 5423, LongVectorEXT = 5425,
        Shader64BitIndexingEXT = 5426, CooperativeMatrixConversionsEXT = 5429,
        CooperativeMatrixReductionsNV = 5430, CooperativeMatrixConversionsNV = 5431,
        CooperativeMatrixPerElementOperationsNV = 5432, CooperativeMatrixTensorAddressingNV = 5433,
        CooperativeMatrixBlockLoadsNV = 5434, CooperativeVectorTrainingNV = 5435,
        RayTracingClusterAccelerationStructureNV = 5437, CooperativeMatrixGetCoordinateEXT = 5438,
        TensorAddressingNV = 5439, CooperativeMatrixDecodeVectorNV = 5447, AtomicFloat32MinMaxEXT = 5612,
        AtomicFloat64MinMaxEXT = 5613, AtomicFloat16MinMaxEXT = 5616, ExpectAssumeKHR = 5629,
        VariableLengthArrayINTEL = 5817, MemoryAccessAliasingINTEL = 5910, DotProductInputAll = 6016,
        DotProductInput4x8Bit = 6017, DotProductInput4x8BitPacked = 6018, DotProduct = 6019,
        RayCullMaskKHR = 6020, CooperativeMatrixKHR = 6022, ReplicatedCompositesEXT = 6024,
        BitInstructions = 6025, GroupNonUniformRotateKHR = 6026, FloatControls2 = 6029, FMAKHR = 6030,
        RayTracingOpacityMicromapExecutionModeKHR = 6032, AtomicFloat32AddEXT = 6033,
        AtomicFloat64AddEXT = 6034, OptNoneEXT = 6094, AtomicFloat16AddEXT = 6095, SplitBarrierEXT = 6141,
        ArithmeticFenceEXT = 6144, UntypedVariableLengthArrayINTEL = 6243, PredicatedIOINTEL = 6257,
        RoundedDivideSqrtINTEL = 6265, GroupUniformArithmeticKHR = 6400,
        DotProductFloat16AccFloat32VALVE = 6912, DotProductFloat16AccFloat16VALVE = 6913,
        DotProductBFloat16AccVALVE = 6914, DotProductFloat8AccFloat32VALVE = 6915, IntrinsicSAMSUNG = 7041,
    }
}

open_enum! {
    /// A value that the pipeline supplies or consumes.
    pub struct BuiltIn {
        Position = 0, PointSize = 1, ClipDistance = 3, CullDistance = 4, VertexId = 5, InstanceId = 6,
        PrimitiveId = 7, InvocationId = 8, Layer = 9, ViewportIndex = 10, TessLevelOuter = 11,
        TessLevelInner = 12, TessCoord = 13, PatchVertices = 14, FragCoord = 15, PointCoord = 16,
        FrontFacing = 17, SampleId = 18, SamplePosition = 19, SampleMask = 20, FragDepth = 22,
        HelperInvocation = 23, NumWorkgroups = 24, WorkgroupSize = 25, WorkgroupId = 26,
        LocalInvocationId = 27, GlobalInvocationId = 28, LocalInvocationIndex = 29,
        WorkDim = 30, GlobalSize = 31, EnqueuedWorkgroupSize = 32, GlobalOffset = 33, GlobalLinearId = 34,
        SubgroupMaxSize = 37, NumEnqueuedSubgroups = 39, SubgroupSize = 36,
        NumSubgroups = 38, SubgroupId = 40, SubgroupLocalInvocationId = 41, VertexIndex = 42,
        InstanceIndex = 43, CoreIDARM = 4160, CoreCountARM = 4161, CoreMaxIDARM = 4162, WarpIDARM = 4163,
        WarpMaxIDARM = 4164, SubgroupEqMask = 4416, SubgroupGeMask = 4417, SubgroupGtMask = 4418,
        SubgroupLeMask = 4419, SubgroupLtMask = 4420, BaseVertex = 4424, BaseInstance = 4425,
        DrawIndex = 4426, PrimitiveShadingRateKHR = 4432, DeviceIndex = 4438, ViewIndex = 4440,
        ShadingRateKHR = 4444, TileOffsetQCOM = 4492, TileDimensionQCOM = 4493, TileApronSizeQCOM = 4494,
        BaryCoordNoPerspAMD = 4992, BaryCoordNoPerspCentroidAMD = 4993, BaryCoordNoPerspSampleAMD = 4994,
        BaryCoordSmoothAMD = 4995, BaryCoordSmoothCentroidAMD = 4996, BaryCoordSmoothSampleAMD = 4997,
        BaryCoordPullModelAMD = 4998, FragStencilRefEXT = 5014, SamplerHeapEXT = 5122, ResourceHeapEXT = 5123,
        ViewportMaskNV = 5253, SecondaryPositionNV = 5257, SecondaryViewportMaskNV = 5258,
        PositionPerViewNV = 5261, ViewportMaskPerViewNV = 5262, FullyCoveredEXT = 5264, TaskCountNV = 5274,
        PrimitiveCountNV = 5275, PrimitiveIndicesNV = 5276, ClipDistancePerViewNV = 5277,
        CullDistancePerViewNV = 5278, LayerPerViewNV = 5279, MeshViewCountNV = 5280, MeshViewIndicesNV = 5281,
        BaryCoordKHR = 5286, BaryCoordNoPerspKHR = 5287, FragSizeEXT = 5292, FragInvocationCountEXT = 5293,
        PrimitivePointIndicesEXT = 5294, PrimitiveLineIndicesEXT = 5295, PrimitiveTriangleIndicesEXT = 5296,
        CullPrimitiveEXT = 5299, LaunchIdKHR = 5319, LaunchSizeKHR = 5320, WorldRayOriginKHR = 5321,
        WorldRayDirectionKHR = 5322, ObjectRayOriginKHR = 5323, ObjectRayDirectionKHR = 5324,
        RayTminKHR = 5325, RayTmaxKHR = 5326, InstanceCustomIndexKHR = 5327, ObjectToWorldKHR = 5330,
        WorldToObjectKHR = 5331, HitTNV = 5332, HitKindKHR = 5333, CurrentRayTimeNV = 5334,
        HitTriangleVertexPositionsKHR = 5335, HitMicroTriangleVertexPositionsNV = 5337,
        HitMicroTriangleVertexBarycentricsNV = 5344, IncomingRayFlagsKHR = 5351, RayGeometryIndexKHR = 5352,
        HitIsSphereNV = 5359, HitIsLSSNV = 5360, HitSpherePositionNV = 5361, WarpsPerSMNV = 5374,
        SMCountNV = 5375, WarpIDNV = 5376, SMIDNV = 5377, HitLSSPositionsNV = 5396,
        HitKindFrontFacingMicroTriangleNV = 5405, HitKindBackFacingMicroTriangleNV = 5406,
        HitSphereRadiusNV = 5420, HitLSSRadiiNV = 5421, ClusterIDNV = 5436, CullMaskKHR = 6021,
    }
}

open_enum! {
    /// Which setting an [`ExecutionMode`](crate::ExecutionMode) makes.
    pub struct ExecutionModeKind {
        Invocations = 0, SpacingEqual = 1, SpacingFractionalEven = 2, SpacingFractionalOdd = 3,
        VertexOrderCw = 4, VertexOrderCcw = 5, PixelCenterInteger = 6, OriginUpperLeft = 7,
        OriginLowerLeft = 8, EarlyFragmentTests = 9, PointMode = 10, Xfb = 11, DepthReplacing = 12,
        DepthGreater = 14, DepthLess = 15, DepthUnchanged = 16, LocalSize = 17,
        LocalSizeHint = 18, VecTypeHint = 30, ContractionOff = 31, LocalSizeHintId = 39, InputPoints = 19,
        InputLines = 20, InputLinesAdjacency = 21, Triangles = 22, InputTrianglesAdjacency = 23, Quads = 24,
        Isolines = 25, OutputVertices = 26, OutputPoints = 27, OutputLineStrip = 28, OutputTriangleStrip = 29,
        SubgroupSize = 35, SubgroupsPerWorkgroup = 36, SubgroupsPerWorkgroupId = 37, LocalSizeId = 38,
        NonCoherentColorAttachmentReadEXT = 4169, NonCoherentDepthAttachmentReadEXT = 4170,
        NonCoherentStencilAttachmentReadEXT = 4171, SubgroupUniformControlFlowKHR = 4421,
        PostDepthCoverage = 4446, DenormPreserve = 4459, DenormFlushToZero = 4460,
        SignedZeroInfNanPreserve = 4461, RoundingModeRTE = 4462, RoundingModeRTZ = 4463,
        NonCoherentTileAttachmentReadQCOM = 4489, TileShadingRateQCOM = 4490,
        EarlyAndLateFragmentTestsAMD = 5017, StencilRefReplacingEXT = 5027,
        StencilRefUnchangedFrontAMD = 5079, StencilRefGreaterFrontAMD = 5080, StencilRefLessFrontAMD = 5081,
        StencilRefUnchangedBackAMD = 5082, StencilRefGreaterBackAMD = 5083, StencilRefLessBackAMD = 5084,
        QuadDerivativesKHR = 5088, RequireFullQuadsKHR = 5089, ArithmeticPoisonKHR = 5157,
        OutputLinesEXT = 5269, OutputPrimitivesEXT = 5270, DerivativeGroupQuadsKHR = 5289,
        DerivativeGroupLinearKHR = 5290, OutputTrianglesEXT = 5298, PixelInterlockOrderedEXT = 5366,
        PixelInterlockUnorderedEXT = 5367, SampleInterlockOrderedEXT = 5368,
        SampleInterlockUnorderedEXT = 5369, ShadingRateInterlockOrderedEXT = 5370,
        ShadingRateInterlockUnorderedEXT = 5371, Shader64BitIndexingEXT = 5427,
        MaximallyReconvergesKHR = 6023, FPFastMathDefault = 6028, OpacityMicromapIdKHR = 6031,
    }
}

open_enum! {
    /// What a [`Decoration`](crate::Decoration) states.
    pub struct DecorationKind {
        RelaxedPrecision = 0, SpecId = 1, Block = 2, BufferBlock = 3, RowMajor = 4, ColMajor = 5,
        ArrayStride = 6, MatrixStride = 7, GLSLShared = 8, GLSLPacked = 9, BuiltIn = 11, NoPerspective = 13,
        Flat = 14, Patch = 15, Centroid = 16, Sample = 17, Invariant = 18, Restrict = 19, Aliased = 20,
        Volatile = 21, Coherent = 23, NonWritable = 24, NonReadable = 25, Uniform = 26, UniformId = 27,
        Stream = 29, Location = 30, Component = 31, Index = 32, Binding = 33, DescriptorSet = 34, Offset = 35,
        XfbBuffer = 36, XfbStride = 37, FPRoundingMode = 39, FPFastMathMode = 40, LinkageAttributes = 41,
        NoContraction = 42, InputAttachmentIndex = 43,
        CPacked = 10, Constant = 22, SaturatedConversion = 28, FuncParamAttr = 38, Alignment = 44, MaxByteOffset = 45,
        AlignmentId = 46, MaxByteOffsetId = 47,
 SaturatedToLargestFloat8NormalConversionEXT = 4216,
        NoSignedWrap = 4469, NoUnsignedWrap = 4470, WeightTextureQCOM = 4487, BlockMatchTextureQCOM = 4488,
        BlockMatchSamplerQCOM = 4499, ExplicitInterpAMD = 4999, ArrayStrideIdEXT = 5124, OffsetIdEXT = 5125,
        UTFEncodedKHR = 5145, OverrideCoverageNV = 5248, PassthroughNV = 5250, ViewportRelativeNV = 5252,
        SecondaryViewportRelativeNV = 5256, PerPrimitiveEXT = 5271, PerViewNV = 5272, PerTaskNV = 5273,
        PerVertexKHR = 5285, NonUniform = 5300, RestrictPointer = 5355, AliasedPointer = 5356,
        MemberOffsetNV = 5358, HitObjectShaderRecordBufferNV = 5386, HitObjectShaderRecordBufferEXT = 5389,
        BankNV = 5397, BindlessSamplerNV = 5398, BindlessImageNV = 5399, BoundSamplerNV = 5400,
        BoundImageNV = 5401, CooperativeMatrixTransposeEXT = 5440, CounterBuffer = 5634, UserSemantic = 5635,
        UserTypeGOOGLE = 5636, AliasScopeINTEL = 5914, NoAliasINTEL = 5915, IntrinsicSAMSUNG = 7040,
    }
}

open_enum! {
    /// The texel format of a storage image.
    pub struct ImageFormat {
        Unknown = 0, Rgba32f = 1, Rgba16f = 2, R32f = 3, Rgba8 = 4, Rgba8Snorm = 5, Rg32f = 6, Rg16f = 7,
        R11fG11fB10f = 8, R16f = 9, Rgba16 = 10, Rgb10A2 = 11, Rg16 = 12, Rg8 = 13, R16 = 14, R8 = 15,
        Rgba16Snorm = 16, Rg16Snorm = 17, Rg8Snorm = 18, R16Snorm = 19, R8Snorm = 20, Rgba32i = 21,
        Rgba16i = 22, Rgba8i = 23, R32i = 24, Rg32i = 25, Rg16i = 26, Rg8i = 27, R16i = 28, R8i = 29,
        Rgba32ui = 30, Rgba16ui = 31, Rgba8ui = 32, R32ui = 33, Rgb10a2ui = 34, Rg32ui = 35, Rg16ui = 36,
        Rg8ui = 37, R16ui = 38, R8ui = 39, R64ui = 40, R64i = 41,
    }
}
