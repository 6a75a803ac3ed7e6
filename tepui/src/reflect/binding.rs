//! Describes descriptors.

use std::collections::{BTreeSet, HashMap};

use super::layout::{Describer, Layout, Scalar, dimensions_of};
use super::usage::{Root, Usage};
use super::{decorated_text, plain_decorations, spec_id};
use crate::Module;
use crate::ir::analysis::{DerefPath, split_constant};
use crate::ir::{self, AluOp, Argument, DecorationKind, Dimension, Extent, ImageUsage, Mode, Op, Qualifiers};
use crate::ir::{Type, TypeKind, Types, Variable, VariableData};

reflected! {
    /// A descriptor, or an array of them.
    pub struct Binding {
        /// The descriptor set.
        pub set: u32,
        /// The binding in that set.
        pub binding: u32,
        /// The variable's name.
        pub name: String,
        /// What is bound there.
        pub kind: DescriptorKind,
        /// How many descriptors; `None` for an array with no size.
        pub count: Option<u64>,
        /// Whether the shader is allowed to write through it.
        pub writable: bool,
        /// Whether the shader finds it through the address table, and so needs no descriptor for it.
        pub in_address_table: bool,
        /// A buffer's contents.
        pub block: Option<Layout>,
        /// The length of each dimension, if it is an array.
        pub dimensions: Vec<Option<u32>>,
        /// The specialization constant that sets the array's length.
        pub count_spec_id: Option<u32>,
        /// Whether the code of any entry point names it.
        pub used: bool,
        /// What an image or a texel buffer must be like.
        pub image: Option<Image>,
        /// An input attachment's index in its subpass.
        pub input_attachment_index: Option<u32>,
        /// Where the counter of an HLSL append, consume or structured buffer is bound.
        pub counter: Option<ir::Binding>,
        /// Its type in HLSL, such as `rwstructuredbuffer:<uint>`, if the compiler has recorded that.
        pub user_type: Option<String>,
        /// For an HLSL byte-address buffer, the constant part of each byte offset that code accesses, in ascending order.
        pub accessed_offsets: Vec<u64>,
        /// Its decorations that have no argument, such as `NonReadable`, with the qualifiers that all its members share.
        pub decorations: Vec<DecorationKind>,
    }

    /// A `VkDescriptorType`.
    #[derive(Copy)]
    pub enum DescriptorKind {
        /// A uniform buffer.
        UniformBuffer,
        /// A storage buffer.
        StorageBuffer,
        /// A sampler.
        Sampler,
        /// An image with its sampler.
        CombinedImageSampler,
        /// An image that is sampled or fetched from.
        SampledImage,
        /// An image whose texels are read or written directly.
        StorageImage,
        /// A texel buffer that is fetched from.
        UniformTexelBuffer,
        /// A texel buffer that is read or written.
        StorageTexelBuffer,
        /// An input attachment.
        InputAttachment,
        /// An acceleration structure.
        AccelerationStructure,
        /// Something from another extension.
        Other,
    }

    /// The image that a descriptor must refer to.
    #[derive(Copy)]
    pub struct Image {
        /// Its shape.
        pub dimension: Dimension,
        /// Whether it has layers.
        pub arrayed: bool,
        /// Whether it has several samples for each texel.
        pub multisampled: bool,
        /// Whether it holds depths, or `None` if the shader does not say.
        pub depth: Option<bool>,
        /// Its format, which may be `Unknown`.
        pub format: ir::ImageFormat,
        /// The type of its components as the shader sees them.
        pub texel: Option<Scalar>,
    }
}

/// Describes every descriptor, by set and binding. `settled` is `module` with its constants at their defaults.
pub(super) fn describe_all(
    module: &Module,
    settled: &Module,
    usage: &Usage,
    describer: &mut Describer<'_>,
) -> Result<Vec<Binding>, ir::Error> {
    let types = settled.types();
    let bound = || settled.variables().filter_map(|(variable, data)| Some((variable, data, data.binding?)));
    let by_name: HashMap<&str, ir::Binding> = bound().map(|(_, data, at)| (&*data.name, at)).collect();
    let mut offsets = byte_address_offsets(settled);
    let mut bindings = Vec::new();
    for (variable, data, ir::Binding { set, binding }) in bound() {
        let (ty, dimensions) = (types.without_arrays(data.ty), dimensions_of(types, data.ty));
        let kind = descriptor_kind(types, data.mode, ty);
        let mut attributes = data.attributes.clone();
        attributes.qualifiers = settled.variable_qualifiers(variable);
        let is_storage = matches!(
            kind,
            DescriptorKind::StorageBuffer | DescriptorKind::StorageImage | DescriptorKind::StorageTexelBuffer
        );
        let root = Root::Variable(variable);
        bindings.push(Binding {
            set,
            binding,
            name: data.name.to_string(),
            kind,
            count: dimensions.iter().try_fold(1u64, |count, &length| count.checked_mul(length?.into())),
            writable: is_storage && !attributes.qualifiers.contains(Qualifiers::NON_WRITABLE),
            in_address_table: data.offset.is_some(),
            block: types.as_struct(ty).map(|_| describer.describe(ty, root)).transpose()?,
            dimensions,
            count_spec_id: match module.types().length(module[variable].ty) {
                Some(Extent::Symbolic(length)) => spec_id(module, length),
                _ => None,
            },
            used: usage.is_named(variable),
            image: types.as_image(ty).map(|image| Image {
                dimension: image.dimension,
                arrayed: image.arrayed,
                multisampled: image.multisampled,
                depth: image.depth,
                format: image.format,
                texel: Scalar::of(types, image.texel),
            }),
            input_attachment_index: attributes.literal(DecorationKind::InputAttachmentIndex),
            counter: counter_of(settled, data, &by_name),
            user_type: decorated_text(&attributes, DecorationKind::UserTypeGOOGLE),
            accessed_offsets: offsets.remove(&variable).into_iter().flatten().collect(),
            decorations: plain_decorations(&attributes),
        });
    }
    bindings.sort_by_key(|binding| (binding.set, binding.binding));
    Ok(bindings)
}

/// A buffer's counter: the one that its decoration names, or else the one that glslang or DXC has named after it.
fn counter_of(
    module: &Module,
    data: &VariableData,
    by_name: &HashMap<&str, ir::Binding>,
) -> Option<ir::Binding> {
    match data.attributes.decoration(DecorationKind::CounterBuffer).map(|it| &it.arguments[..]) {
        Some(&[Argument::Variable(counter)]) => module[counter].binding,
        _ if data.mode != Mode::Ssbo || data.name.is_empty() => None,
        _ => [format!("{}@count", data.name), format!("counter.var.{}", data.name)]
            .iter()
            .find_map(|name| by_name.get(name.as_str()).copied()),
    }
}

/// For each byte-address buffer, which is an array of words, the constant parts of the offsets that code accesses.
fn byte_address_offsets(module: &Module) -> HashMap<Variable, BTreeSet<u64>> {
    let is_byte_address = |data: &VariableData| {
        let user_type = decorated_text(&data.attributes, DecorationKind::UserTypeGOOGLE);
        user_type.is_some_and(|name| name.ends_with("byteaddressbuffer"))
    };
    let buffers = module.variables().filter(|(_, data)| is_byte_address(data));
    let mut offsets: HashMap<_, _> = buffers.map(|(variable, _)| (variable, BTreeSet::new())).collect();
    if offsets.is_empty() {
        return offsets;
    }
    for inst in module.all_insts() {
        if let Some([array, index]) = module.operands_if(inst, Op::DerefArray)
            && module.pointer_of(module.result(inst)).is_some_and(|it| module.types().is_scalar(it.pointee))
            && let Some(found) = DerefPath::root_variable(module, array).and_then(|it| offsets.get_mut(&it))
        {
            found.extend(constant_bytes(module, index));
        }
    }
    offsets
}

/// The constant part of the byte offset that a word's index stands for, if it has one. DXC writes such an index as
/// `((base + bytes) >> 2) + words`, where any term may be missing.
fn constant_bytes(module: &Module, index: ir::Value) -> Option<u64> {
    let (shifted, words) = split_constant(module, index);
    let shift = shifted.and_then(|it| module.match_alu(it, AluOp::UShr));
    let (base, bytes) = match shift {
        Some([offset, count]) if module.as_bits(count) == Some(2) => split_constant(module, offset),
        _ => (shifted, 0),
    };
    let total = words.checked_mul(4)?.checked_add(bytes)?;
    total.try_into().ok().filter(|&total| total != 0 || base.is_none())
}

pub(super) fn descriptor_kind(types: &Types, mode: Mode, ty: Type) -> DescriptorKind {
    use DescriptorKind as Kind;
    let image = types.as_image(ty).map(|image| (image.dimension, image.usage));
    let opaque = types.as_opaque(ty).map_or("", |opaque| &*opaque.name);
    match (types.kind(ty), image) {
        _ if mode == Mode::Ubo => Kind::UniformBuffer,
        _ if mode == Mode::Ssbo => Kind::StorageBuffer,
        (_, Some((Dimension::Subpass, _))) => Kind::InputAttachment,
        (_, Some((Dimension::Buffer, ImageUsage::Sampled))) => Kind::UniformTexelBuffer,
        (_, Some((Dimension::Buffer, _))) => Kind::StorageTexelBuffer,
        (TypeKind::SampledImage(_), _) => Kind::CombinedImageSampler,
        (_, Some((_, ImageUsage::Sampled))) => Kind::SampledImage,
        (_, Some(_)) => Kind::StorageImage,
        (TypeKind::Sampler { .. }, _) => Kind::Sampler,
        _ if opaque.starts_with("spv.TypeAccelerationStructure") => Kind::AccelerationStructure,
        _ => Kind::Other,
    }
}
