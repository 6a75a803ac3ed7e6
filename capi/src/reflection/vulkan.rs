//! Vulkan's numbers for what a reflection describes, so that a caller can copy them into its create infos.

use tepui::ir::Stage;
use tepui::reflect::{DescriptorKind, Scalar, ScalarKind};

/// A `VkShaderStageFlagBits`.
pub(super) fn stage_flag(stage: Stage) -> Option<u32> {
    Some(match stage {
        Stage::Vertex => 0x1,
        Stage::TessellationControl => 0x2,
        Stage::TessellationEvaluation => 0x4,
        Stage::Geometry => 0x8,
        Stage::Fragment => 0x10,
        Stage::GLCompute => 0x20,
        Stage::TaskEXT | Stage::TaskNV => 0x40,
        Stage::MeshEXT | Stage::MeshNV => 0x80,
        Stage::RayGenerationKHR => 0x100,
        Stage::AnyHitKHR => 0x200,
        Stage::ClosestHitKHR => 0x400,
        Stage::MissKHR => 0x800,
        Stage::IntersectionKHR => 0x1000,
        Stage::CallableKHR => 0x2000,
        _ => return None,
    })
}

/// A `VkDescriptorType`.
pub(super) fn descriptor_type(kind: DescriptorKind) -> Option<u32> {
    Some(match kind {
        DescriptorKind::Sampler => 0,
        DescriptorKind::CombinedImageSampler => 1,
        DescriptorKind::SampledImage => 2,
        DescriptorKind::StorageImage => 3,
        DescriptorKind::UniformTexelBuffer => 4,
        DescriptorKind::StorageTexelBuffer => 5,
        DescriptorKind::UniformBuffer => 6,
        DescriptorKind::StorageBuffer => 7,
        DescriptorKind::InputAttachment => 10,
        DescriptorKind::AccelerationStructure => 1_000_150_000,
        _ => return None,
    })
}

/// The `VkFormat` that fills a vector exactly.
pub(super) fn format(scalar: Scalar, lanes: u32) -> Option<u32> {
    // The `UINT` formats of one to four channels. `SINT` follows each, and then `SFLOAT` if there is one.
    let unsigned: [u32; 4] = match scalar.bits {
        8 => [13, 20, 27, 41],
        16 => [74, 81, 88, 95],
        32 => [98, 101, 104, 107],
        64 => [110, 113, 116, 119],
        _ => return None,
    };
    let step = match scalar.kind {
        ScalarKind::Unsigned => 0,
        ScalarKind::Signed => 1,
        ScalarKind::Float if scalar.bits > 8 => 2,
        _ => return None,
    };
    Some(unsigned.get(lanes.checked_sub(1)? as usize)? + step)
}
