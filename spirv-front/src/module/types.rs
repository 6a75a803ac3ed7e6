//! Reads types, and moves their layout from decorations onto the types themselves.

use rspirv::spirv::{Dim, Op as Opcode, StorageClass};
use tepui_ir::{
    Argument, Capability, DecorationKind, Error, Extent, FloatFormat, ImageFormat, ImageType, ImageUsage,
    MatrixLayout, Member, Mode, OpaqueType, Permission, Pointer, StructType, Type, TypeKind, limits,
};
use tepui_spirv::enumerants;
use tepui_spirv::intrinsics::CORE_PREFIX;

use super::{SharedLayout, name_or_number};
use crate::annotations::Annotation;
use crate::binary::{Instruction, Result};
use crate::ids::IdKind;
use crate::reader::Reader;
use crate::refused::check_is_supported;

impl<'w> Reader<'w> {
    pub(super) fn type_declaration(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        check_is_supported(instruction)?;
        let id = instruction.word()?;
        let kind = match instruction.opcode {
            Opcode::TypeStruct => return self.struct_type(id, instruction),
            Opcode::TypeFunction => return self.ids.define(id, IdKind::FunctionType).map(drop),
            Opcode::TypePointer if self.deferred.pointers.get(&id) == Some(&FORWARDED) => return Ok(()),
            Opcode::TypePointer | Opcode::TypeUntypedPointerKHR => self.pointer_type(id, instruction)?,
            Opcode::TypeVoid => TypeKind::Void,
            Opcode::TypeBool => TypeKind::Bool,
            Opcode::TypeInt => match instruction.last_words()? {
                [bits @ (8 | 16 | 32 | 64), signed] => TypeKind::Int { bits, signed: signed != 0 },
                [bits, _] => return Err(Error::unsupported(format!("a {bits}-bit integer in SPIR-V"))),
            },
            Opcode::TypeFloat => TypeKind::Float(float_format(instruction.word()?, instruction.optional())?),
            Opcode::TypeVector | Opcode::TypeVectorIdEXT => self.vector_type(instruction)?,
            Opcode::TypeMatrix => {
                let [column, columns] = instruction.last_words()?;
                TypeKind::Matrix { column: self.ids.ty(column)?, columns, layout: None }
            }
            Opcode::TypeArray | Opcode::TypeRuntimeArray => {
                let element = self.ids.ty(instruction.word()?)?;
                let is_sized = instruction.opcode == Opcode::TypeArray;
                let length = if is_sized { Some(self.extent(instruction.word()?)?) } else { None };
                let stride = match self.module.is_kernel() {
                    true => Some(self.c_layout(element)?.size.into()),
                    false => self.stride(id)?,
                };
                TypeKind::Array { element, length, stride }
            }
            Opcode::TypeImage => TypeKind::Image(self.image_type(instruction)?),
            Opcode::TypeSampler => TypeKind::Sampler { comparison: false },
            Opcode::TypeSampledImage => TypeKind::SampledImage(self.ids.ty(instruction.word()?)?),
            _ => self.opaque_type(instruction)?,
        };
        self.define_type(id, kind)
    }

    fn define_type(&mut self, id: u32, kind: TypeKind) -> Result<()> {
        let ty = self.intern(kind);
        self.module.validate_type(ty)?;
        if !self.ids.define(id, IdKind::Type(ty))? {
            return Ok(());
        }
        let has_stride = matches!(kind, TypeKind::Array { .. } | TypeKind::Pointer(_));
        let mut annotations = self.annotations_of(id);
        while let Some(annotation) = annotations.next(self) {
            match annotation.kind {
                None => _ = self.module.types_mut().alias(annotation.name()?, ty),
                Some(DecorationKind::ArrayStride | DecorationKind::ArrayStrideIdEXT) if has_stride => {}
                Some(other) => {
                    return Err(Error::unsupported(format!("the decoration {other} on this type")));
                }
            }
        }
        Ok(())
    }

    fn extent(&self, id: u32) -> Result<Extent> {
        let value = self.module_level_value(id)?;
        match self.module.extent(value) {
            Extent::Symbolic(_) if self.module.constant(value).is_some() => {
                Err(Error::unsupported("a length, stride or offset that is not a number below 2^32"))
            }
            extent => Ok(extent),
        }
    }

    /// An offset or a stride, which is a literal or, in a descriptor heap, an id.
    fn decorated_extent(&self, annotation: Annotation) -> Result<Extent> {
        let is_literal = annotation.is(DecorationKind::ArrayStride) || annotation.is(DecorationKind::Offset);
        if is_literal { annotation.literal().map(Extent::Fixed) } else { self.extent(annotation.literal()?) }
    }

    fn stride(&self, id: u32) -> Result<Option<Extent>> {
        let annotation =
            self.find_decoration(id, &[DecorationKind::ArrayStride, DecorationKind::ArrayStrideIdEXT]);
        annotation.map(|annotation| self.decorated_extent(annotation)).transpose()
    }

    fn pointer_type(&mut self, id: u32, mut instruction: Instruction) -> Result<TypeKind> {
        let class = instruction.word()?;
        if self.module.is_kernel() {
            return self.kernel_pointer_type(class, instruction);
        }
        let known = StorageClass::from_u32(class);
        let refusal = || Error::unsupported(format!("the storage class {}", name_or_number(known, class)));
        let mode = known.and_then(enumerants::mode).ok_or_else(refusal)?;
        let is_typed = instruction.opcode == Opcode::TypePointer;
        let pointee = if is_typed { self.ids.ty(instruction.word()?)? } else { Type::VOID };
        let mode = self.mode_holding(mode, pointee);
        if self.ignores_layout(mode) {
            return Ok(TypeKind::Pointer(Pointer::new(mode, self.module.types().bare(pointee))));
        }
        let stride = self
            .stride(id)?
            .map(|stride| stride.fixed().ok_or_else(|| Error::unsupported("a symbolic stride")));
        Ok(TypeKind::Pointer(Pointer::new(mode, pointee).with_stride(stride.transpose()?)))
    }

    /// Before SPIR-V 1.3, a storage buffer is a `Uniform` variable whose struct is a `BufferBlock`.
    pub(super) fn mode_holding(&self, mode: Mode, ty: Type) -> Mode {
        if mode == Mode::Ubo && self.buffer_blocks[self.module.types().without_arrays(ty)] {
            Mode::Ssbo
        } else {
            mode
        }
    }

    /// Whether a layout means nothing in this mode, though older compilers leave one on its types.
    pub(super) fn ignores_layout(&self, mode: Mode) -> bool {
        match mode {
            Mode::Function | Mode::Private => true,
            Mode::Shared => self.shared_layout == SharedLayout::NoBlocks,
            _ => false,
        }
    }

    /// Defines the pointer now, from its `OpTypePointer` further on, and declares the struct that it names.
    pub(super) fn forward_pointer(&mut self, mut instruction: Instruction) -> Result<()> {
        let id = instruction.word()?;
        if !matches!(self.ids.get(id).kind, IdKind::Undefined) {
            return Ok(());
        }
        if self.deferred.pointers.is_empty() {
            self.find_later_types()?;
        }
        let offset = self.deferred.pointers.insert(id, FORWARDED);
        let (mut pointer, _) =
            self.visit(offset.ok_or_else(|| Error::invalid("no OpTypePointer follows for it"))?)?;
        pointer.word()?;
        let [class, pointee] = pointer.last_words()?;
        ensure!(
            class == StorageClass::PhysicalStorageBuffer as u32 || self.module.is_kernel(),
            "only a device address can be declared forward"
        );
        if matches!(self.ids.get(pointee).kind, IdKind::Undefined) {
            ensure!(
                self.deferred.later_structs.contains(&pointee),
                "only a pointer to a struct can be declared forward"
            );
            let declared = self.module.types_mut().declare_struct();
            self.ids.define(pointee, IdKind::Type(declared))?;
        }
        let kind = self.pointer_type(id, pointer)?;
        self.define_type(id, kind)
    }

    fn find_later_types(&mut self) -> Result<()> {
        let mut offset = self.offset;
        while let Ok((mut instruction, next)) = Instruction::at(self.words, offset) {
            match instruction.opcode {
                Opcode::TypePointer => _ = self.deferred.pointers.insert(instruction.word()?, offset),
                Opcode::TypeStruct => _ = self.deferred.later_structs.insert(instruction.word()?),
                Opcode::Function => break,
                _ => {}
            }
            offset = next;
        }
        Ok(())
    }

    fn struct_type(&mut self, id: u32, instruction: Instruction) -> Result<()> {
        let mut definition = StructType::new("", Vec::with_capacity(instruction.rest.len()));
        for &member in instruction.rest {
            definition.members.push(Member::new("", self.ids.ty(member)?));
        }
        let mut matrices =
            smallvec::SmallVec::<[(Option<u32>, bool); 16]>::from_elem((None, false), instruction.rest.len());
        let mut is_buffer_block = false;
        let mut annotations = self.annotations_of(id);
        while let Some(annotation) = annotations.next(self) {
            match (annotation.member.map(|index| index as usize), annotation.kind) {
                (Some(index), _) => {
                    let member = definition.members.get_mut(index);
                    let member = member
                        .ok_or_else(|| Error::invalid(format!("it has no member {index} to annotate")))?;
                    self.annotate_member(member, &mut matrices[index], annotation)?;
                }
                (None, None) => definition.name = annotation.name()?,
                (None, Some(DecorationKind::Block)) => definition.block = true,
                (None, Some(DecorationKind::BufferBlock)) => {
                    (definition.block, is_buffer_block) = (true, true)
                }
                (None, Some(kind)) => {
                    definition.decorations.push(self.decoration(kind, annotation.operands)?)
                }
            }
        }
        for (member, (stride, row_major)) in definition.members.iter_mut().zip(matrices) {
            if let Some(stride) = stride {
                member.ty = self.with_matrix_layout(member.ty, MatrixLayout { stride, row_major });
            }
        }
        let ty = match self.ids.get(id).kind {
            IdKind::Type(declared) if !self.module.types().is_defined(declared) => declared,
            _ => {
                let ty = self.module.types_mut().declare_struct();
                self.ids.define(id, IdKind::Type(ty)).map(|_| ty)?
            }
        };
        let is_defined = |member: &Member| self.module.types().is_defined(member.ty);
        ensure!(definition.members.iter().all(is_defined), "a struct is used before it is defined");
        if self.module.is_kernel() {
            self.place_members(&mut definition)?;
        }
        self.module.types_mut().define_struct(ty, definition, None);
        if is_buffer_block {
            self.buffer_blocks[ty] = true;
        }
        self.module.validate_type(ty)
    }

    fn annotate_member(
        &mut self,
        member: &mut Member,
        matrix: &mut (Option<u32>, bool),
        annotation: Annotation,
    ) -> Result<()> {
        match annotation.kind {
            None => member.name = annotation.name()?,
            Some(DecorationKind::Offset | DecorationKind::OffsetIdEXT) => {
                member.offset = Some(self.decorated_extent(annotation)?);
            }
            Some(DecorationKind::MatrixStride) => matrix.0 = Some(annotation.literal()?),
            Some(DecorationKind::RowMajor) => matrix.1 = true,
            Some(DecorationKind::ColMajor) => matrix.1 = false,
            Some(kind) => self.attribute(&mut member.attributes, kind, annotation)?,
        }
        Ok(())
    }

    /// Applies a member's matrix layout to the matrix in its type, through any arrays around that.
    fn with_matrix_layout(&mut self, ty: Type, layout: MatrixLayout) -> Type {
        let kind = match self.module.types().kind(ty) {
            TypeKind::Matrix { column, columns, .. } => {
                TypeKind::Matrix { column, columns, layout: Some(layout) }
            }
            TypeKind::Array { element, length, stride } => {
                TypeKind::Array { element: self.with_matrix_layout(element, layout), length, stride }
            }
            _ => return ty,
        };
        self.intern(kind)
    }

    fn image_type(&self, mut instruction: Instruction) -> Result<ImageType> {
        let [texel, dim, depth, arrayed, multisampled, sampled, format] = instruction.words()?;
        let dimension = Dim::from_u32(dim).and_then(enumerants::dimension);
        let dimension = dimension.ok_or_else(|| Error::unsupported(format!("image dimension {dim}")))?;
        let usage = match (sampled, instruction.rest) {
            (0, &[access @ 0..=2]) if self.module.is_kernel() => ImageUsage::Storage(
                [Permission::Read, Permission::Write, Permission::ReadWrite][access as usize],
            ),
            _ if self.module.is_kernel() => {
                return Err(Error::invalid("a kernel's image has a Sampled of 0, and an access qualifier"));
            }
            (1, []) => ImageUsage::Sampled,
            (2, []) => ImageUsage::Storage(Permission::ReadWrite),
            _ => return Err(Error::unsupported("an image as OpenCL has it, neither sampled nor storage")),
        };
        let mut image = ImageType::new(self.ids.ty(texel)?, dimension, usage);
        ensure!(image.texel != Type::VOID || self.module.is_kernel(), "an image's texels are scalars");
        image.depth = (depth < 2).then_some(depth == 1);
        (image.arrayed, image.multisampled, image.format) =
            (arrayed != 0, multisampled != 0, ImageFormat(format));
        Ok(image)
    }

    /// A vector, unless it is too long for one, its length can be specialized or it is cooperative.
    fn vector_type(&mut self, instruction: Instruction) -> Result<TypeKind> {
        let [element, lanes] = instruction.last_words()?;
        let lanes = match instruction.opcode {
            Opcode::TypeVector => Some(lanes),
            // Cooperative vectors share the opcode, and their instructions take no other kind.
            _ if self.module.environment().enables(Capability::CooperativeVectorNV) => None,
            _ => self.constant_word(lanes),
        };
        match lanes {
            Some(lanes @ ..=limits::VECTOR_LANES) => {
                Ok(TypeKind::Vector { element: self.ids.ty(element)?, lanes, stride: None })
            }
            _ => self.opaque_type(instruction),
        }
    }

    fn opaque_type(&mut self, instruction: Instruction) -> Result<TypeKind> {
        use Opcode::*;
        let (name, arguments) = self.fixed_arguments(instruction)?;
        let mut opaque = OpaqueType::new(format!("{CORE_PREFIX}{name}"), arguments);
        opaque.handle =
            matches!(instruction.opcode, TypeAccelerationStructureKHR | TypeBufferEXT | TypeTensorARM);
        if let (
            TypeCooperativeMatrixKHR | TypeCooperativeMatrixNV | TypeVector | TypeVectorIdEXT,
            [Argument::Type(element), ..],
        ) = (instruction.opcode, &opaque.arguments[..])
        {
            ensure!(self.module.types().is_scalar(*element), "its components must be scalars");
            opaque.element = Some(*element);
        }
        self.has_opaque_types = true;
        let ty = self.module.types_mut().opaque(opaque);
        Ok(self.module.types().kind(ty))
    }
}

/// Replaces the offset of an `OpTypePointer` once a forward declaration has defined the pointer.
const FORWARDED: usize = 0;

fn float_format(bits: u32, encoding: Option<u32>) -> Result<FloatFormat> {
    let encoded = enumerants::FLOAT_ENCODINGS.iter().find(|row| Some(row.1) == encoding);
    match (bits, encoding, encoded) {
        (16, None, _) => Ok(FloatFormat::F16),
        (32, None, _) => Ok(FloatFormat::F32),
        (64, None, _) => Ok(FloatFormat::F64),
        (_, None, _) => Err(Error::unsupported(format!("a {bits}-bit float with no encoding"))),
        (_, Some(encoding), None) => Err(Error::unsupported(format!("the float encoding {encoding}"))),
        (.., Some(&(format, ..))) => {
            ensure!(bits == format.bits(), "{format} has {} bits, not {bits}", format.bits());
            Ok(format)
        }
    }
}
