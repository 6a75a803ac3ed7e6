//! Storage classes, scopes, dimensions and the decorations that the IR holds as flags.

use rspirv::spirv::{self, Dim, MemoryAccess, StorageClass};
use tepui_ir::{Capability, DecorationKind, Dimension, Flags, FloatFormat, Mode, Modes, Qualifiers, Scope};

both_ways! {
    /// The storage class of a mode.
    storage_class: Mode,
    /// The mode of a storage class. `Uniform` gives `ubo`, though with `BufferBlock` it means `ssbo`.
    mode: StorageClass {
        Function = Function, Private = Private, Ubo = Uniform, Ssbo = StorageBuffer, Shared = Workgroup,
        PushConstant = PushConstant, Global = PhysicalStorageBuffer, Input = Input, Output = Output,
        Uniform = UniformConstant, Image = Image, TaskPayload = TaskPayloadWorkgroupEXT,
        RayPayload = RayPayloadKHR, IncomingRayPayload = IncomingRayPayloadKHR, HitAttribute = HitAttributeKHR,
        CallableData = CallableDataKHR, IncomingCallableData = IncomingCallableDataKHR,
        ShaderRecord = ShaderRecordBufferKHR, HitObjectAttribute = HitObjectAttributeEXT,
        HitObjectAttributeNv = HitObjectAttributeNV, TileImage = TileImageEXT,
        TileAttachment = TileAttachmentQCOM,
    }
}

both_ways! {
    /// SPIR-V's form of a scope.
    spirv_scope: Scope,
    /// The IR's form of a scope.
    scope: spirv::Scope {
        Invocation = Invocation, Subgroup = Subgroup, Workgroup = Workgroup, QueueFamily = QueueFamily,
        Device = Device, CrossDevice = CrossDevice, ShaderCall = ShaderCallKHR,
    }
}

both_ways! {
    /// SPIR-V's form of an image's dimension.
    dim: Dimension,
    /// The IR's form of an image's dimension.
    dimension: Dim {
        D1 = Dim1D, D2 = Dim2D, D3 = Dim3D, Cube = DimCube, Rect = DimRect, Buffer = DimBuffer,
        Subpass = DimSubpassData, Tile = DimTileImageDataEXT,
    }
}

/// The float formats that are not IEEE 754's, each with the number of its encoding and its capability.
pub const FLOAT_ENCODINGS: &[(FloatFormat, u32, Capability)] = &[
    (FloatFormat::BFloat16, 0, Capability::BFloat16TypeKHR),
    (FloatFormat::F8E4M3, 4214, Capability::Float8EXT),
    (FloatFormat::F8E5M2, 4215, Capability::Float8EXT),
    (FloatFormat::F6E2M3, 4223, Capability::Float6EXT),
    (FloatFormat::F6E3M2, 4224, Capability::Float6EXT),
    (FloatFormat::F4E2M1, 4225, Capability::Float4EXT),
    (FloatFormat::F8E8M0, 4226, Capability::Float8UnsignedE8M0EXT),
    (FloatFormat::MxInt8, 4227, Capability::MXInt8EXT),
];

/// The qualifiers that decorate variables and members.
pub const DECLARED_QUALIFIERS: &[(Qualifiers, DecorationKind)] = &[
    (Qualifiers::VOLATILE, DecorationKind::Volatile),
    (Qualifiers::COHERENT, DecorationKind::Coherent),
    (Qualifiers::RESTRICT, DecorationKind::Restrict),
    (Qualifiers::ALIASED, DecorationKind::Aliased),
    (Qualifiers::NON_WRITABLE, DecorationKind::NonWritable),
    (Qualifiers::NON_READABLE, DecorationKind::NonReadable),
];

/// The qualifiers that are memory operands of an access.
pub const ACCESS_QUALIFIERS: &[(Qualifiers, MemoryAccess)] = &[
    (Qualifiers::VOLATILE, MemoryAccess::VOLATILE),
    (Qualifiers::NON_TEMPORAL, MemoryAccess::NONTEMPORAL),
    (Qualifiers::MAKE_AVAILABLE, MemoryAccess::MAKE_POINTER_AVAILABLE),
    (Qualifiers::MAKE_VISIBLE, MemoryAccess::MAKE_POINTER_VISIBLE),
    (Qualifiers::NON_PRIVATE, MemoryAccess::NON_PRIVATE_POINTER),
];

/// The flags that are each one decoration of a result.
pub const RESULT_FLAGS: &[(Flags, DecorationKind)] = &[
    (Flags::RELAXED, DecorationKind::RelaxedPrecision),
    (Flags::NON_UNIFORM, DecorationKind::NonUniform),
    (Flags::NO_SIGNED_WRAP, DecorationKind::NoSignedWrap),
    (Flags::NO_UNSIGNED_WRAP, DecorationKind::NoUnsignedWrap),
];

/// The flags that are bits of a selection control.
pub const SELECTION_FLAGS: &[(Flags, u32)] = &[(Flags::FLATTEN, 1), (Flags::DONT_FLATTEN, 2)];

/// The flags that are bits of a loop control.
pub const LOOP_FLAGS: &[(Flags, u32)] = &[(Flags::UNROLL, 1), (Flags::DONT_UNROLL, 2)];

/// The storage classes of a kernel. Where `UniformConstant` holds a sampler, it is `uniform` as in a shader.
pub const KERNEL_CLASSES: &[(Modes, StorageClass)] = &[
    (Modes::FUNCTION, StorageClass::Function),
    (Modes::GLOBAL, StorageClass::CrossWorkgroup),
    (Modes::SHARED, StorageClass::Workgroup),
    (Modes::CONSTANT, StorageClass::UniformConstant),
    (Modes::UNIFORM, StorageClass::UniformConstant),
    (Modes::INPUT, StorageClass::Input),
    (Modes::GENERIC, StorageClass::Generic),
];
