//! Descriptors.

use std::ffi::c_char;

use tepui::ir::{self, Dimension};
use tepui::reflect::{Binding, Image};

use super::{Arena, TEPUI_NONE, TEPUI_UNKNOWN, TepuiLayout, TepuiScalar, vulkan};

/// Where a descriptor is bound.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub struct TepuiSetAndBinding {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
}

/// A descriptor, or an array of them.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiBinding {
    /// The variable's name, which may be "".
    pub name: *const c_char,
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// Its `VkDescriptorType`, or `TEPUI_NONE` for one from an extension that tepui does not know.
    pub descriptor_type: u32,
    /// The specialization constant that sets `count`, or `TEPUI_NONE`.
    pub count_spec_id: u32,
    /// How many descriptors, or `TEPUI_UNKNOWN` for an array with no size.
    pub count: u64,
    /// An input attachment's index in its subpass, or `TEPUI_NONE`.
    pub input_attachment_index: u32,
    /// Whether the code of any entry point names it.
    pub used: bool,
    /// Whether the shader is allowed to write through it.
    pub writable: bool,
    /// Whether the shader finds it through the address table, and so needs no descriptor for it.
    pub in_address_table: bool,
    /// A buffer's contents, or null.
    pub block: *const TepuiLayout,
    /// What an image or a texel buffer must be like, or null.
    pub image: *const TepuiImage,
    /// Where the counter of an HLSL buffer is bound, or null.
    pub counter: *const TepuiSetAndBinding,
}

/// The image that a descriptor must refer to.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiImage {
    /// Its `SpvDim`.
    pub dimension: u32,
    /// Its `SpvImageFormat`, which is 0 if the shader states none.
    pub format: u32,
    /// The type of its components as the shader sees them.
    pub texel: TepuiScalar,
    /// 1 if it holds depths, 0 if not, and `TEPUI_NONE` if the shader does not say.
    pub depth: u32,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples for each texel.
    pub multisampled: bool,
}

impl TepuiSetAndBinding {
    pub(super) fn of(_: &mut Arena, it: &ir::Binding) -> Self {
        Self { set: it.set, binding: it.binding }
    }
}

impl TepuiBinding {
    pub(super) fn of(arena: &mut Arena, it: &Binding) -> Self {
        Self {
            name: arena.text(&it.name),
            set: it.set,
            binding: it.binding,
            descriptor_type: vulkan::descriptor_type(it.kind).unwrap_or(TEPUI_NONE),
            count_spec_id: it.count_spec_id.unwrap_or(TEPUI_NONE),
            count: it.count.unwrap_or(TEPUI_UNKNOWN),
            input_attachment_index: it.input_attachment_index.unwrap_or(TEPUI_NONE),
            used: it.used,
            writable: it.writable,
            in_address_table: it.in_address_table,
            block: arena.array(&it.block, TepuiLayout::of),
            image: arena.array(&it.image, TepuiImage::of),
            counter: arena.array(&it.counter, TepuiSetAndBinding::of),
        }
    }
}

impl TepuiImage {
    fn of(_: &mut Arena, it: &Image) -> Self {
        Self {
            dimension: match it.dimension {
                Dimension::D1 => 0,
                Dimension::D2 => 1,
                Dimension::D3 => 2,
                Dimension::Cube => 3,
                Dimension::Rect => 4,
                Dimension::Buffer => 5,
                Dimension::Subpass => 6,
                Dimension::Tile => 4173,
                _ => TEPUI_NONE,
            },
            format: it.format.0,
            texel: TepuiScalar::of(it.texel),
            depth: it.depth.map_or(TEPUI_NONE, u32::from),
            arrayed: it.arrayed,
            multisampled: it.multisampled,
        }
    }
}
