//! Entry points, with their inputs and outputs.

use std::ffi::c_char;

use tepui::lower::KernelArgument;
use tepui::reflect::{EntryPoint, StageVariable};

use super::{Arena, TEPUI_NONE, TEPUI_UNKNOWN, TepuiScalar, TepuiSetAndBinding, vulkan};

/// A function that a pipeline can start at.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiEntryPoint {
    /// Its name.
    pub name: *const c_char,
    /// Its `SpvExecutionModel`.
    pub execution_model: u32,
    /// Its `VkShaderStageFlagBits`, or 0 if Vulkan has none, as for an OpenCL kernel.
    pub stage: u32,
    /// Invocations per workgroup along each axis, or zeros if it states none.
    pub workgroup_size: [u64; 3],
    /// For each axis, the specialization constant that sets its size, or `TEPUI_NONE`.
    pub workgroup_size_spec_ids: [u32; 3],
    /// The bytes that the shared variables which its code uses take, or `TEPUI_UNKNOWN`.
    pub shared_memory_size: u64,
    /// Its inputs.
    pub inputs: *const TepuiStageVariable,
    /// How many.
    pub input_count: usize,
    /// Its outputs.
    pub outputs: *const TepuiStageVariable,
    /// How many.
    pub output_count: usize,
    /// The descriptors that its code uses, in ascending order.
    pub bindings: *const TepuiSetAndBinding,
    /// How many.
    pub binding_count: usize,
    /// The push constants that its code uses, or null.
    pub push_constant_range: *const TepuiPushConstantRange,
    /// If it is a compute shader that was an OpenCL kernel, the bytes of its buffer of arguments. Otherwise 0.
    pub arguments_size: u32,
    /// The arguments of such a shader.
    pub arguments: *const TepuiKernelArgument,
    /// How many.
    pub argument_count: usize,
}

/// How to pass one argument to a compute shader that was an OpenCL kernel.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub struct TepuiKernelArgument {
    /// Whether it is a device address.
    pub is_pointer: bool,
    /// Its first byte in the buffer of arguments.
    pub offset: u32,
    /// Its bytes in that buffer, which are 0 for local memory.
    pub size: u32,
    /// For local memory, the specialization constant that is its size in bytes. Otherwise `TEPUI_NONE`.
    pub spec_id: u32,
}

/// From the first to the last push constant that is used, in whole words.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub struct TepuiPushConstantRange {
    /// The block's index in the reflection's `push_constants`.
    pub block: usize,
    /// The first byte.
    pub offset: u64,
    /// How many bytes.
    pub size: u64,
}

/// An input or an output, or a member of one. A block with no location of its own is listed as its members.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiStageVariable {
    /// Its name, which may be "".
    pub name: *const c_char,
    /// Its type, as IR text writes it.
    pub type_name: *const c_char,
    /// Its HLSL semantic, or null.
    pub semantic: *const c_char,
    /// Its first location, or `TEPUI_NONE`.
    pub location: u32,
    /// Its first component in that location.
    pub component: u32,
    /// Which of the two sources of dual-source blending it is.
    pub index: u32,
    /// Its `SpvBuiltIn`, or `TEPUI_NONE`.
    pub built_in: u32,
    /// The `VkFormat` that fills one vector or column exactly, or `VK_FORMAT_UNDEFINED`.
    pub format: u32,
    /// The type of its numbers.
    pub scalar: TepuiScalar,
    /// The lanes of a vector or the rows of a matrix, and otherwise 1.
    pub lanes: u32,
    /// The columns of a matrix, and otherwise 1.
    pub columns: u32,
    /// Whether the entry point's code names its variable.
    pub used: bool,
    /// The length of each array around it, outermost first, with `TEPUI_NONE` for no length.
    pub dimensions: *const u32,
    /// How many.
    pub dimension_count: usize,
    /// A struct's members.
    pub members: *const TepuiStageVariable,
    /// How many.
    pub member_count: usize,
}

impl TepuiEntryPoint {
    pub(super) fn of(arena: &mut Arena, it: &EntryPoint) -> Self {
        let arguments = it.arguments.as_ref().map_or(&[][..], |block| &block.arguments);
        Self {
            name: arena.text(&it.name),
            execution_model: it.stage.0,
            stage: vulkan::stage_flag(it.stage).unwrap_or(0),
            workgroup_size: it.workgroup_size.unwrap_or_default(),
            workgroup_size_spec_ids: it.workgroup_size_spec_ids.map(|id| id.unwrap_or(TEPUI_NONE)),
            shared_memory_size: it.shared_memory_size.unwrap_or(TEPUI_UNKNOWN),
            inputs: arena.array(&it.inputs, TepuiStageVariable::of),
            input_count: it.inputs.len(),
            outputs: arena.array(&it.outputs, TepuiStageVariable::of),
            output_count: it.outputs.len(),
            bindings: arena.array(&it.bindings, TepuiSetAndBinding::of),
            binding_count: it.bindings.len(),
            push_constant_range: arena.array(it.push_constant_range, |_, range| TepuiPushConstantRange {
                block: range.block,
                offset: range.offset,
                size: range.size,
            }),
            arguments_size: it.arguments.as_ref().map_or(0, |block| block.size),
            arguments: arena.array(arguments, |_, &argument| TepuiKernelArgument::of(argument)),
            argument_count: arguments.len(),
        }
    }
}

impl TepuiKernelArgument {
    fn of(it: KernelArgument) -> Self {
        match it {
            KernelArgument::Pointer { offset, size } => {
                Self { is_pointer: true, offset, size, spec_id: TEPUI_NONE }
            }
            KernelArgument::Value { offset, size } => {
                Self { is_pointer: false, offset, size, spec_id: TEPUI_NONE }
            }
            KernelArgument::Local { spec_id } => Self { is_pointer: false, offset: 0, size: 0, spec_id },
        }
    }
}

impl TepuiStageVariable {
    fn of(arena: &mut Arena, it: &StageVariable) -> Self {
        Self {
            name: arena.text(&it.name),
            type_name: arena.text(&it.ty),
            semantic: arena.optional_text(it.semantic.as_deref()),
            location: it.location.unwrap_or(TEPUI_NONE),
            component: it.component.unwrap_or(0),
            index: it.index.unwrap_or(0),
            built_in: it.built_in.map_or(TEPUI_NONE, |built_in| built_in.0),
            format: it.scalar.and_then(|scalar| vulkan::format(scalar, it.lanes)).unwrap_or(0),
            scalar: TepuiScalar::of(it.scalar),
            lanes: it.lanes,
            columns: it.columns,
            used: it.used,
            dimensions: arena.dimensions(&it.dimensions),
            dimension_count: it.dimensions.len(),
            members: arena.array(&it.members, Self::of),
            member_count: it.members.len(),
        }
    }
}
