//! What an application needs to know to bind a module: its entry points, descriptors, push constants and
//! specialization constants.
//!
//! Sizes that depend on specialization constants are given for the constants' defaults. To learn them for
//! other values, specialize the module first.

use crate::ir::{Dimension, Value, VariableData};
use crate::ir::{Extent, ImageUsage, Mode, Modes, Op, Qualifiers, Type, TypeKind, Types};
use crate::{Module, ir, lower, opt};

macro_rules! reflected {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        $item
    )*};
}

reflected! {
    /// A module's interface.
    ///
    /// ```
    /// use tepui::reflect::{DescriptorKind, Reflection};
    ///
    /// let module = tepui::read(
    ///     b"tepui 1
    ///     struct $Camera block { eye: vec3<f32> [offset(0)], time: f32 [offset(12)] }
    ///     var @camera: ubo $Camera [binding(0, 2)]",
    /// )?;
    /// let camera = &Reflection::of(&module)?.bindings[0];
    /// assert_eq!((camera.binding, camera.kind), (2, DescriptorKind::UniformBuffer));
    /// assert_eq!(camera.block.as_ref().and_then(|block| block.size), Some(16));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub struct Reflection {
        /// Its entry points.
        pub entry_points: Vec<EntryPoint>,
        /// Its descriptors, by set and binding. Variables that alias one have an entry each.
        pub bindings: Vec<Binding>,
        /// Its blocks of push constants: at most one for each entry point.
        pub push_constants: Vec<Layout>,
        /// Its specialization constants, by id. Those that share an id are listed once.
        pub spec_constants: Vec<SpecConstant>,
        /// The bytes that its shared variables take, as they are laid out or else by std430's rules.
        pub shared_memory_size: Option<u64>,
        /// The buffer that each entry of its address table must describe, in order.
        pub address_table: Vec<ir::Descriptor>,
    }

    /// A function that a pipeline can start at.
    pub struct EntryPoint {
        /// Its name.
        pub name: String,
        /// Its stage.
        pub stage: ir::Stage,
        /// Invocations per workgroup along each axis.
        pub workgroup_size: Option<[u64; 3]>,
        /// For each axis, the specialization constant that sets its size.
        pub workgroup_size_spec_ids: [Option<u32>; 3],
    }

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

    /// How a type lies in memory.
    pub struct Layout {
        /// The type as IR text writes it, without its layout.
        pub ty: String,
        /// The offset just past its last byte of data. A runtime array counts as empty.
        pub size: Option<u64>,
        /// Its parts.
        pub shape: Shape,
    }

    /// The parts of a [`Layout`].
    pub enum Shape {
        /// A number or a boolean.
        Scalar,
        /// A device address.
        Pointer,
        /// Adjacent lanes.
        #[non_exhaustive]
        Vector {
            /// How many.
            lanes: u32,
        },
        /// A matrix.
        #[non_exhaustive]
        Matrix {
            /// How many columns.
            columns: u32,
            /// How many rows.
            rows: u32,
            /// The bytes from one column to the next, or from one row to the next if it is row-major.
            stride: Option<u32>,
            /// Whether a row's elements are adjacent.
            row_major: bool,
        },
        /// An array.
        #[non_exhaustive]
        Array {
            /// How many elements; `None` for a runtime array.
            length: Option<u32>,
            /// The bytes from one element to the next.
            stride: Option<u32>,
            /// An element.
            element: Box<Layout>,
        },
        /// A struct.
        #[non_exhaustive]
        Struct {
            /// Its members.
            members: Vec<Member>,
        },
    }

    /// A member of a struct.
    pub struct Member {
        /// Its name.
        pub name: String,
        /// The bytes before it in the struct.
        pub offset: Option<u32>,
        /// Its type.
        pub layout: Layout,
    }

    /// A constant that the application may set when it makes a pipeline.
    pub struct SpecConstant {
        /// Its id.
        pub id: u32,
        /// Its name.
        pub name: String,
        /// Its type, as IR text writes it.
        pub ty: String,
        /// The bits of its default.
        pub default: Option<u64>,
    }
}

/// About the most bytes that the layouts of one module may take. A few nested structs can stand for billions of parts.
const MOST_BYTES: usize = 64 << 20;
/// What a part takes besides its names, and what it takes again at each level when it is printed with indents.
const BYTES_PER_PART: usize = 128;
const BYTES_PER_LEVEL: usize = 16;

impl Reflection {
    /// Describes a module.
    ///
    /// # Errors
    ///
    /// If its layouts or its address table are too large to list.
    pub fn of(module: &Module) -> Result<Self, ir::Error> {
        let mut settled = module.clone();
        // Defaults are often placeholders, which may leave an array empty.
        let _ = opt::specialize_to_defaults(&mut settled);
        // Shared memory that cannot be laid out only has no size to report.
        let _ = lower::assign_layout(&mut settled, Modes::SHARED, &lower::LayoutRules::std430());
        let mut describer = Describer::new(settled.types());
        let variables = || settled.variables().map(|(_, variable)| variable);

        let mut bindings = Vec::new();
        for variable in variables() {
            bindings.extend(describer.binding(variable)?);
        }
        bindings.sort_by_key(|binding| (binding.set, binding.binding));
        let push_constants = variables().filter(|variable| variable.mode == Mode::PushConstant);
        let push_constants =
            push_constants.map(|block| describer.layout(block.ty)).collect::<Result<_, _>>()?;

        let entry_points = module.entry_points().iter().zip(settled.entry_points());
        let entry_points = entry_points.map(|(entry, with_defaults)| EntryPoint {
            name: entry.name.to_string(),
            stage: entry.stage,
            workgroup_size: with_defaults.workgroup_size.and_then(|size| {
                let [x, y, z] = size.map(|axis| settled.as_bits(settled.resolve(axis)));
                Some([x?, y?, z?])
            }),
            workgroup_size_spec_ids: [0, 1, 2].map(|axis| spec_id(module, entry.workgroup_size?[axis])),
        });
        Ok(Self {
            entry_points: entry_points.collect(),
            bindings,
            push_constants,
            spec_constants: spec_constants(module),
            shared_memory_size: shared_memory_size(&settled),
            address_table: lower::address_table(&settled)?,
        })
    }
}

impl Layout {
    /// Describes one type. Whatever depends on specialization constants is `None`.
    ///
    /// # Errors
    ///
    /// If it has too many parts to list.
    pub fn of(types: &Types, ty: Type) -> Result<Self, ir::Error> {
        Describer::new(types).layout(ty)
    }
}

fn spec_id(module: &Module, value: Value) -> Option<u32> {
    match module.produced_by(value)? {
        (Op::SpecConstant(id), _) => Some(id),
        _ => None,
    }
}

fn spec_constants(module: &Module) -> Vec<SpecConstant> {
    let described = module.insts(module.globals()).filter_map(|inst| {
        let Op::SpecConstant(id) = module.op(inst) else { return None };
        let value = module.result(inst);
        let ty = module.types().display(module.type_of(value)).to_string();
        let default = module.as_bits(module.operand(inst, 0));
        Some(SpecConstant { id, name: module.name(value).to_string(), ty, default })
    });
    let mut constants: Vec<_> = described.collect();
    // Several constants may share an id, which the application sets once. One that has a name stands for them.
    constants.sort_by_key(|constant| (constant.id, constant.name.is_empty()));
    constants.dedup_by_key(|constant| constant.id);
    constants
}

fn shared_memory_size(laid_out: &Module) -> Option<u64> {
    let mut shared = laid_out.variables().filter(|(_, variable)| variable.mode == Mode::Shared);
    shared.try_fold(0, |size, (_, variable)| {
        Some(size.max(u64::from(variable.offset?.fixed()?) + laid_out.types().size(variable.ty)?))
    })
}

/// The type without its layout. A struct has the name that it was declared with.
fn name_of(types: &Types, ty: Type) -> String {
    match types.kind(ty) {
        TypeKind::Array { element, length, .. } => {
            let length =
                length.map(|length| length.fixed().map_or(", _".into(), |count| format!(", {count}")));
            format!("array<{}{}>", name_of(types, element), length.unwrap_or_default())
        }
        TypeKind::Struct { .. } => types.display(ty).to_string(),
        _ => types.display(types.bare(ty)).to_string(),
    }
}

struct Describer<'a> {
    types: &'a Types,
    bytes_left: usize,
    depth: usize,
}

impl<'a> Describer<'a> {
    fn new(types: &'a Types) -> Self {
        Self { types, bytes_left: MOST_BYTES, depth: 0 }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), ir::Error> {
        let too_long = || ir::Error::unsupported("layouts that take more than 64 MiB to describe");
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(too_long)?;
        Ok(())
    }

    fn binding(&mut self, variable: &VariableData) -> Result<Option<Binding>, ir::Error> {
        use DescriptorKind as Kind;
        let Some(ir::Binding { set, binding }) = variable.binding else { return Ok(None) };
        let (mut ty, mut count) = (variable.ty, Some(1));
        while let TypeKind::Array { element, length, .. } = self.types.kind(ty) {
            let length = length.and_then(Extent::fixed);
            count = count.zip(length).and_then(|(count, length)| u64::checked_mul(count, length.into()));
            ty = element;
        }
        let kind = self.descriptor_kind(variable.mode, ty);
        let members = self.types.members(ty);
        let fixed = |attributes: &ir::Attributes| attributes.qualifiers.contains(Qualifiers::NON_WRITABLE);
        let read_only = fixed(&variable.attributes)
            || !members.is_empty() && members.iter().all(|member| fixed(&member.attributes));
        let storage = matches!(kind, Kind::StorageBuffer | Kind::StorageImage | Kind::StorageTexelBuffer);
        let block = self.types.as_struct(ty).map(|_| self.layout(ty)).transpose()?;
        let name = variable.name.to_string();
        let (writable, in_address_table) = (storage && !read_only, variable.offset.is_some());
        Ok(Some(Binding { set, binding, name, kind, count, writable, in_address_table, block }))
    }

    fn descriptor_kind(&self, mode: Mode, ty: Type) -> DescriptorKind {
        use DescriptorKind as Kind;
        let image = self.types.as_image(ty).map(|image| (image.dimension, image.usage));
        let opaque = self.types.as_opaque(ty).map_or("", |opaque| &*opaque.name);
        match (self.types.kind(ty), image) {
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

    fn layout(&mut self, ty: Type) -> Result<Layout, ir::Error> {
        let (types, name) = (self.types, name_of(self.types, ty));
        self.spend(BYTES_PER_PART + BYTES_PER_LEVEL * self.depth + name.len())?;
        self.depth += 1;
        let shape = match types.kind(ty) {
            TypeKind::Pointer(_) => Shape::Pointer,
            TypeKind::Vector { lanes, .. } => Shape::Vector { lanes },
            TypeKind::Matrix { column, columns, layout } => Shape::Matrix {
                columns,
                rows: types.lanes(column),
                stride: layout.map(|layout| layout.stride),
                row_major: layout.is_some_and(|layout| layout.row_major),
            },
            TypeKind::Array { element, length, stride } => Shape::Array {
                length: length.and_then(Extent::fixed),
                stride: stride.and_then(Extent::fixed),
                element: Box::new(self.layout(element)?),
            },
            TypeKind::Struct { .. } => {
                // Not `collect`, whose frames would double the stack that a nested struct takes unoptimized.
                let mut members = Vec::new();
                for member in types.members(ty) {
                    members.push(self.member(member)?);
                }
                Shape::Struct { members }
            }
            _ => Shape::Scalar,
        };
        self.depth -= 1;
        Ok(Layout { ty: name, size: types.size(ty), shape })
    }

    fn member(&mut self, member: &ir::Member) -> Result<Member, ir::Error> {
        self.spend(member.name.len())?;
        let offset = member.offset.and_then(Extent::fixed);
        Ok(Member { name: member.name.to_string(), offset, layout: self.layout(member.ty)? })
    }
}
