//! The capabilities that a module gets by declaring others.

use crate::{Capability, Environment};

impl Environment {
    /// Whether it declares the capability, or one that implies it.
    pub fn enables(&self, capability: Capability) -> bool {
        self.capabilities.iter().any(|declared| declared.enables(capability))
    }

    /// Declares a capability that a shader's new code needs, unless it is enabled already.
    ///
    /// A module without `Shader` is left alone: the SPIR-V writer infers the capabilities of one that declares none.
    pub fn require(&mut self, capability: Capability) {
        if self.enables(Capability::Shader) && !self.enables(capability) {
            self.capabilities.push(capability);
        }
    }
}

impl Capability {
    /// Whether it is `other` or implies it, directly or not.
    pub fn enables(self, other: Self) -> bool {
        self == other || self.implied().iter().any(|implied| implied.enables(other))
    }

    /// Whether it [enables](Self::enables) any of these.
    pub(crate) fn enables_any(self, others: &[Self]) -> bool {
        others.contains(&self) || self.implied().iter().any(|implied| implied.enables_any(others))
    }

    /// The capabilities that it implies directly: SPIR-V's "implicitly declares".
    pub fn implied(self) -> &'static [Self] {
        match self {
            Self::Shader => &[Self::Matrix],
            Self::Geometry
            | Self::Tessellation
            | Self::AtomicStorage
            | Self::ImageGatherExtended
            | Self::StorageImageMultisample
            | Self::UniformBufferArrayDynamicIndexing
            | Self::SampledImageArrayDynamicIndexing
            | Self::StorageBufferArrayDynamicIndexing
            | Self::StorageImageArrayDynamicIndexing
            | Self::ClipDistance
            | Self::CullDistance
            | Self::SampleRateShading
            | Self::SampledRect
            | Self::InputAttachment
            | Self::SparseResidency
            | Self::MinLod
            | Self::SampledCubeArray
            | Self::ImageMSArray
            | Self::StorageImageExtendedFormats
            | Self::ImageQuery
            | Self::DerivativeControl
            | Self::InterpolationFunction
            | Self::TransformFeedback
            | Self::StorageImageReadWithoutFormat
            | Self::StorageImageWriteWithoutFormat
            | Self::FragmentShadingRateKHR
            | Self::DrawParameters
            | Self::WorkgroupMemoryExplicitLayoutKHR
            | Self::MultiView
            | Self::VariablePointersStorageBuffer
            | Self::RayQueryProvisionalKHR
            | Self::RayQueryKHR
            | Self::RayTracingKHR
            | Self::TileShadingQCOM
            | Self::Float16ImageAMD
            | Self::ImageGatherBiasLodAMD
            | Self::FragmentMaskAMD
            | Self::StencilExportEXT
            | Self::ImageReadWriteLodAMD
            | Self::ShaderEnqueueAMDX
            | Self::FragmentFullyCoveredEXT
            | Self::MeshShadingNV
            | Self::MeshShadingEXT
            | Self::ComputeDerivativeGroupQuadsKHR
            | Self::FragmentDensityEXT
            | Self::ShaderNonUniform
            | Self::RuntimeDescriptorArray
            | Self::RayTracingPositionFetchKHR
            | Self::RayTracingNV
            | Self::RayTracingMotionBlurNV
            | Self::PhysicalStorageBufferAddresses
            | Self::ComputeDerivativeGroupLinearKHR
            | Self::RayTracingProvisionalKHR
            | Self::CooperativeMatrixNV
            | Self::FragmentShaderSampleInterlockEXT
            | Self::FragmentShaderShadingRateInterlockEXT
            | Self::ShaderSMBuiltinsNV
            | Self::FragmentShaderPixelInterlockEXT
            | Self::DemoteToHelperInvocation
            | Self::DisplacementMicromapNV
            | Self::RayTracingOpacityMicromapEXT
            | Self::RayQueryPositionFetchKHR
            | Self::PushConstantBanksNV
            | Self::RayTracingOpacityMicromapExecutionModeKHR => &[Self::Shader],
            Self::Int64Atomics => &[Self::Int64],
            Self::Vector16
            | Self::Float16Buffer
            | Self::ImageBasic
            | Self::Pipes
            | Self::DeviceEnqueue
            | Self::LiteralSampler => &[Self::Kernel],
            Self::ImageReadWrite | Self::ImageMipmap => &[Self::ImageBasic],
            Self::GenericPointer => &[Self::Addresses],
            Self::SubgroupDispatch => &[Self::DeviceEnqueue],
            Self::PipeStorage => &[Self::Pipes],
            Self::TessellationPointSize => &[Self::Tessellation],
            Self::GeometryPointSize
            | Self::GeometryStreams
            | Self::MultiViewport
            | Self::GeometryShaderPassthroughNV => &[Self::Geometry],
            Self::ImageCubeArray => &[Self::SampledCubeArray],
            Self::ImageRect => &[Self::SampledRect],
            Self::Image1D => &[Self::Sampled1D],
            Self::ImageBuffer | Self::UniformTexelBufferArrayDynamicIndexing => &[Self::SampledBuffer],
            Self::GroupNonUniformVote
            | Self::GroupNonUniformArithmetic
            | Self::GroupNonUniformBallot
            | Self::GroupNonUniformShuffle
            | Self::GroupNonUniformShuffleRelative
            | Self::GroupNonUniformClustered
            | Self::GroupNonUniformQuad
            | Self::GroupNonUniformRotateKHR => &[Self::GroupNonUniform],
            Self::Float8CooperativeMatrixEXT => &[Self::Float8EXT, Self::CooperativeMatrixKHR],
            Self::WorkgroupMemoryExplicitLayout8BitAccessKHR
            | Self::WorkgroupMemoryExplicitLayout16BitAccessKHR => &[Self::WorkgroupMemoryExplicitLayoutKHR],
            Self::UniformAndStorageBuffer16BitAccess => &[Self::StorageBuffer16BitAccess],
            Self::VariablePointers => &[Self::VariablePointersStorageBuffer],
            Self::AtomicStorageOps => &[Self::AtomicStorage],
            Self::UniformAndStorageBuffer8BitAccess => &[Self::StorageBuffer8BitAccess],
            Self::RayTraversalPrimitiveCullingKHR => &[Self::RayQueryKHR, Self::RayTracingKHR],
            Self::CooperativeMatrixConversionQCOM => &[Self::CooperativeMatrixKHR],
            Self::Int4CooperativeMatrixINTEL => &[Self::Int4TypeINTEL, Self::CooperativeMatrixKHR],
            Self::BFloat16DotProductKHR | Self::DotProductBFloat16AccVALVE => &[Self::BFloat16TypeKHR],
            Self::BFloat16CooperativeMatrixKHR => &[Self::BFloat16TypeKHR, Self::CooperativeMatrixKHR],
            Self::DescriptorHeapEXT => &[Self::UntypedPointersKHR],
            Self::SampleMaskOverrideCoverageNV => &[Self::SampleRateShading],
            Self::ShaderViewportIndexLayerEXT => &[Self::MultiViewport],
            Self::ShaderViewportMaskNV => &[Self::ShaderViewportIndexLayerEXT],
            Self::ShaderStereoViewNV => &[Self::ShaderViewportMaskNV],
            Self::PerViewAttributesNV => &[Self::MultiView],
            Self::InputAttachmentArrayDynamicIndexing => &[Self::InputAttachment],
            Self::StorageTexelBufferArrayDynamicIndexing => &[Self::ImageBuffer],
            Self::UniformBufferArrayNonUniformIndexing
            | Self::SampledImageArrayNonUniformIndexing
            | Self::StorageBufferArrayNonUniformIndexing
            | Self::StorageImageArrayNonUniformIndexing => &[Self::ShaderNonUniform],
            Self::InputAttachmentArrayNonUniformIndexing => &[Self::InputAttachment, Self::ShaderNonUniform],
            Self::UniformTexelBufferArrayNonUniformIndexing => &[Self::SampledBuffer, Self::ShaderNonUniform],
            Self::StorageTexelBufferArrayNonUniformIndexing => &[Self::ImageBuffer, Self::ShaderNonUniform],
            Self::ShaderInvocationReorderNV
            | Self::ShaderInvocationReorderEXT
            | Self::RayTracingDisplacementMicromapNV
            | Self::RayTracingClusterAccelerationStructureNV => &[Self::RayTracingKHR],
            Self::CooperativeMatrixDecodeVectorNV => &[Self::CooperativeMatrixBlockLoadsNV],
            Self::DotProductInput4x8Bit => &[Self::Int8],
            Self::UntypedVariableLengthArrayINTEL => {
                &[Self::VariableLengthArrayINTEL, Self::UntypedPointersKHR]
            }
            Self::DotProductFloat16AccFloat32VALVE | Self::DotProductFloat16AccFloat16VALVE => {
                &[Self::Float16]
            }
            Self::DotProductFloat8AccFloat32VALVE => &[Self::Float8EXT],
            // The newest grammar has this imply `Int64` instead, but validators do not yet accept that.
            Self::Int64ImageEXT => &[Self::Shader],
            _ => &[],
        }
    }
}
