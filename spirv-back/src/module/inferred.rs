//! Capabilities and extensions for a module that does not state its own, such as one from the builder.
//!
//! The writer adds what each type and opcode needs as it goes. This adds what depends on how they are used.

use rspirv::dr::Operand;
use rspirv::spirv::{self, GlslStd450Op as Glsl};
use rustc_hash::FxHashSet;
use tepui_ir::{
    Argument, Attributes, BuiltIn, Capability as C, Decoration, DecorationKind, Dimension, Flags,
    ImageFormat, ImageOp, ImageOperands, ImageType, ImageUsage, Inst, IntrinsicData, Mode, Modes, Op, Stage,
    Type, TypeKind, Version,
};
use tepui_spirv::intrinsics::{CORE_PREFIX, EXTENDED_PREFIX, GLSL};
use tepui_spirv::{enumerants, grammar};

use crate::prepare::restrictions::picked_pointers;
use crate::writer::Writer;

impl Writer<'_> {
    pub(super) fn infer_requirements(&mut self) {
        let module = self.module;
        // Stages come first, since theirs often cover a built-in that any of several capabilities allows.
        for entry in module.entry_points() {
            self.requirements.operand(spirv::ExecutionModel::from_u32(entry.stage.0).map(Operand::from));
            for mode in &entry.modes {
                self.requirements.operand(spirv::ExecutionMode::from_u32(mode.kind.0).map(Operand::from));
            }
        }
        let mut stored = FxHashSet::default();
        for (_, data) in module.variables() {
            self.requirements.operand(enumerants::storage_class(data.mode).map(Operand::from));
            self.infer_from_attributes(&data.attributes, data.mode);
            self.infer_from_memory(data.mode, data.ty, &mut stored);
            if data.binding.is_some()
                && matches!(module.types().kind(data.ty), TypeKind::Array { length: None, .. })
            {
                self.requirements.capability(C::RuntimeDescriptorArray);
            }
        }
        for ty in module.types().iter() {
            if self.declared.has(ty) {
                self.infer_from_type(ty, &mut stored);
            }
        }
        module.insts(module.globals()).chain(module.all_insts()).for_each(|inst| self.infer_from_inst(inst));
    }

    fn infer_from_attributes(&mut self, attributes: &Attributes, mode: Mode) {
        let has_stage =
            |wanted: &[Stage]| self.module.entry_points().iter().any(|it| wanted.contains(&it.stage));
        if let Some(built_in) = attributes.built_in {
            if matches!(built_in, BuiltIn::Layer | BuiltIn::ViewportIndex)
                && mode == Mode::Output
                && has_stage(&[Stage::Vertex, Stage::TessellationEvaluation])
            {
                self.requirements.capability(C::ShaderViewportIndexLayerEXT);
            }
            self.requirements.operand(spirv::BuiltIn::from_u32(built_in.0).map(Operand::from));
        }
        self.infer_from_decorations(&attributes.decorations);
    }

    fn infer_from_decorations(&mut self, decorations: &[Decoration]) {
        // From SPIR-V 1.4 on this needs no extension, and not every device has the one that it came from.
        let is_core = |it: &Decoration| {
            it.kind == DecorationKind::UserSemantic && self.module.environment().version >= Version(1, 4)
        };
        for decoration in decorations.iter().filter(|it| !is_core(it)) {
            self.requirements.operand(spirv::Decoration::from_u32(decoration.kind.0).map(Operand::from));
        }
    }

    /// Each kind of external memory has its own capabilities for narrow types.
    fn infer_from_memory(&mut self, mode: Mode, ty: Type, seen: &mut FxHashSet<(Mode, Type)>) {
        let (types, mut pending) = (self.module.types(), vec![ty]);
        while let Some(ty) = pending.pop() {
            if !seen.insert((mode, ty)) {
                continue;
            }
            pending.extend(types.element(ty));
            for member in types.members(ty) {
                pending.push(member.ty);
                self.infer_from_attributes(&member.attributes, mode);
            }
            self.requirements.capability(match (mode, types.bits(ty)) {
                (Mode::Ssbo | Mode::Global | Mode::ShaderRecord, 8) => C::StorageBuffer8BitAccess,
                (Mode::Ssbo | Mode::Global | Mode::ShaderRecord, 16) => C::StorageBuffer16BitAccess,
                (Mode::Ubo, 8) => C::UniformAndStorageBuffer8BitAccess,
                (Mode::Ubo, 16) => C::UniformAndStorageBuffer16BitAccess,
                (Mode::PushConstant, 8) => C::StoragePushConstant8,
                (Mode::PushConstant, 16) => C::StoragePushConstant16,
                (Mode::Input | Mode::Output, 16) => C::StorageInputOutput16,
                _ => continue,
            });
        }
    }

    fn infer_from_type(&mut self, ty: Type, stored: &mut FxHashSet<(Mode, Type)>) {
        let types = self.module.types();
        match types.kind(ty) {
            TypeKind::Pointer(to) if to.modes == Modes::GLOBAL => {
                self.infer_from_memory(Mode::Global, to.pointee, stored);
            }
            TypeKind::Image(image) => self.infer_from_image(image),
            _ => types.as_opaque(ty).into_iter().for_each(|opaque| self.infer_from_name(&opaque.name)),
        }
    }

    fn infer_from_image(&mut self, image: ImageType) {
        let is_sampled = image.usage == ImageUsage::Sampled;
        let by_usage = |sampled, storage| Some(if is_sampled { sampled } else { storage });
        let shape = match image.dimension {
            Dimension::D1 => by_usage(C::Sampled1D, C::Image1D),
            Dimension::Buffer => by_usage(C::SampledBuffer, C::ImageBuffer),
            Dimension::Cube if image.arrayed => by_usage(C::SampledCubeArray, C::ImageCubeArray),
            Dimension::Subpass => Some(C::InputAttachment),
            Dimension::Tile => Some(C::TileImageColorReadAccessEXT),
            _ if image.multisampled && !is_sampled => Some(C::StorageImageMultisample),
            _ => None,
        };
        let layers = (image.multisampled && image.arrayed && !is_sampled).then_some(C::ImageMSArray);
        let width = (self.module.types().bits(image.texel) == 64).then_some(C::Int64ImageEXT);
        [shape, layers, width].into_iter().flatten().for_each(|needed| self.requirements.capability(needed));
        self.requirements.operand(spirv::ImageFormat::from_u32(image.format.0).map(Operand::from));
    }

    /// For an intrinsic or an opaque type that is named after an opcode.
    fn infer_from_name(&mut self, name: &str) {
        if let Some(grammar) = name.strip_prefix(CORE_PREFIX).and_then(grammar::named) {
            self.requirements.any_of(grammar.capabilities(), grammar.extensions());
        }
    }

    fn infer_from_inst(&mut self, inst: Inst) {
        let (module, op) = (self.module, self.module.op(inst));
        match op {
            Op::Intrinsic(row) => self.infer_from_intrinsic(&module[row]),
            Op::Image(image) => {
                let ty = module.types().as_image(module.type_of(module.operand(inst, 0)));
                let is_formatless = ty.is_some_and(|ty| {
                    ty.format == ImageFormat::Unknown && ty.dimension != Dimension::Subpass
                });
                let offsets = ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS;
                let needs = [
                    (is_formatless && image.op == ImageOp::Read, C::StorageImageReadWithoutFormat),
                    (is_formatless && image.op == ImageOp::Write, C::StorageImageWriteWithoutFormat),
                    (image.options.intersects(offsets), C::ImageGatherExtended),
                    (image.options.contains(ImageOperands::MIN_LOD), C::MinLod),
                ];
                needs.iter().filter(|need| need.0).for_each(|need| self.requirements.capability(need.1));
            }
            Op::DerefArray => self.infer_from_descriptor_index(inst),
            _ => {}
        }
        if matches!(op, Op::PtrEqual | Op::PtrDiff | Op::DerefPtrAsArray | Op::Call(_)) {
            let modes: Modes = module.operands(inst).iter().map(|&value| module.modes_of(value)).collect();
            if modes.has(Mode::Shared) {
                self.requirements.capability(C::VariablePointers);
            } else if modes.has(Mode::Ssbo) {
                self.requirements.capability(C::VariablePointersStorageBuffer);
            }
        }
        // The lesser capability would hold the pointer to one buffer.
        if picked_pointers(module, inst).intersects(Modes::SSBO | Modes::SHARED) {
            self.requirements.capability(C::VariablePointers);
        }
        module
            .results(inst)
            .iter()
            .for_each(|&result| self.infer_from_decorations(module.decorations(result)));
    }

    fn infer_from_intrinsic(&mut self, row: &IntrinsicData) {
        self.infer_from_name(&row.name);
        let Some(set) = row.name.strip_prefix(EXTENDED_PREFIX) else { return };
        let interpolations = Glsl::InterpolateAtCentroid as u32..=Glsl::InterpolateAtOffset as u32;
        match row.arguments.first() {
            Some(Argument::Literal(number)) if set == GLSL && interpolations.contains(number) => {
                self.requirements.capability(C::InterpolationFunction);
            }
            _ => {}
        }
    }

    fn infer_from_descriptor_index(&mut self, inst: Inst) {
        let (module, types) = (self.module, self.module.types());
        let Some((Op::DerefVar(variable), _)) = module.produced_by(module.operand(inst, 0)) else { return };
        let (data, index) = (&module[variable], module.operand(inst, 1));
        if data.binding.is_none() || module.is_module_level(index) {
            return;
        }
        let image = types.as_image(types.without_arrays(data.ty));
        let [dynamic, non_uniform] =
            match (data.mode, image.map(|it| (it.dimension, it.usage == ImageUsage::Sampled))) {
                (Mode::Ubo, _) => {
                    [C::UniformBufferArrayDynamicIndexing, C::UniformBufferArrayNonUniformIndexing]
                }
                (Mode::Ssbo, _) => {
                    [C::StorageBufferArrayDynamicIndexing, C::StorageBufferArrayNonUniformIndexing]
                }
                (_, Some((Dimension::Subpass, _))) => {
                    [C::InputAttachmentArrayDynamicIndexing, C::InputAttachmentArrayNonUniformIndexing]
                }
                (_, Some((Dimension::Buffer, true))) => {
                    [C::UniformTexelBufferArrayDynamicIndexing, C::UniformTexelBufferArrayNonUniformIndexing]
                }
                (_, Some((Dimension::Buffer, false))) => {
                    [C::StorageTexelBufferArrayDynamicIndexing, C::StorageTexelBufferArrayNonUniformIndexing]
                }
                (_, Some((_, false))) => {
                    [C::StorageImageArrayDynamicIndexing, C::StorageImageArrayNonUniformIndexing]
                }
                _ => [C::SampledImageArrayDynamicIndexing, C::SampledImageArrayNonUniformIndexing],
            };
        let is_non_uniform = module.flags(inst).contains(Flags::NON_UNIFORM);
        self.requirements.capability(if is_non_uniform { non_uniform } else { dynamic });
    }
}
