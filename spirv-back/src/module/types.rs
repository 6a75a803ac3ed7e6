//! Declares types, and turns their layout back into decorations.
//!
//! Several types of the IR can be one in SPIR-V, where a matrix's layout belongs to a member and a pointer
//! has no permission. So all but structs are looked up by the words that would declare them.

use rspirv::spirv::{FPEncoding, Op as Opcode, StorageClass};
use rustc_hash::FxHashMap;
use tepui_ir::{
    Capability, DecorationKind, Error, Extent, FloatFormat, ImageType, ImageUsage, Member, Mode, Modes,
    Module, OpaqueType, Pointer, SideTable, Type, TypeKind, Value, Version,
};
use tepui_spirv::intrinsics::CORE_PREFIX;
use tepui_spirv::{enumerants, grammar};

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::views::StoredOnly;
use crate::writer::{Result, Writer};

/// The types and constants that have been declared.
pub(crate) struct Declared {
    types: SideTable<Type, Id>,
    by_words: FxHashMap<(Opcode, Words, Option<Extent>), Id>,
    /// The structs that have an id and no declaration yet.
    unfinished: SideTable<Type, Option<Unfinished>>,
    /// How many struct declarations are under way.
    open_structs: usize,
    /// Device addresses that have been declared forward, and await their `OpTypePointer`.
    forwarded: Vec<(Id, Pointer)>,
    /// The modes whose types must have no layout, whatever the IR gives them.
    bare_modes: Modes,
    /// The blocks of storage buffers, where the module is too old for the `StorageBuffer` class.
    buffer_blocks: Option<SideTable<Type, bool>>,
    pub(super) scalars: FxHashMap<(Type, u64), Id>,
    /// Constants in a type other than their own.
    pub(super) converted: FxHashMap<(Value, Type), Id>,
    pub(super) undefined: FxHashMap<Type, Id>,
    pub(crate) alignments: SideTable<Type, u32>,
    pub(crate) made_coherent: SideTable<tepui_ir::Variable, bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Unfinished {
    Named,
    Open,
}

impl Declared {
    pub(crate) fn new(module: &Module) -> Self {
        let types = module.types();
        let lays_out_shared = module.environment().has(Capability::WorkgroupMemoryExplicitLayoutKHR);
        let mut bare_modes = Modes::FUNCTION | Modes::PRIVATE;
        bare_modes.set(Modes::SHARED, !lays_out_shared);
        Self {
            types: SideTable::with_capacity(types.iter().len()),
            by_words: FxHashMap::with_capacity_and_hasher(28, Default::default()),
            unfinished: SideTable::new(),
            open_structs: 0,
            forwarded: Vec::new(),
            bare_modes,
            buffer_blocks: buffer_blocks(module),
            scalars: FxHashMap::with_capacity_and_hasher(28, Default::default()),
            converted: FxHashMap::default(),
            undefined: FxHashMap::default(),
            alignments: SideTable::new(),
            made_coherent: SideTable::new(),
        }
    }

    pub(super) fn has(&self, ty: Type) -> bool {
        self.types[ty] != 0
    }
}

fn has_storage_buffer_class(module: &Module) -> bool {
    let environment = module.environment();
    environment.version >= Version(1, 3)
        || environment.has_extension(STORAGE_BUFFER_EXTENSION)
        || environment.has_extension("SPV_KHR_variable_pointers")
}

const STORAGE_BUFFER_EXTENSION: &str = "SPV_KHR_storage_buffer_storage_class";

fn buffer_blocks(module: &Module) -> Option<SideTable<Type, bool>> {
    if has_storage_buffer_class(module) {
        return None;
    }
    let blocks = |wanted: bool| {
        let variables = module.variables().filter(move |(_, data)| (data.mode == Mode::Ssbo) == wanted);
        variables.map(|(_, data)| module.types().without_arrays(data.ty))
    };
    let mut is_buffer = SideTable::new();
    blocks(true).for_each(|block| is_buffer[block] = true);
    // A struct cannot be both kinds of block, so a module that shares one needs the extension after all.
    (!blocks(false).any(|block| is_buffer[block])).then_some(is_buffer)
}

impl Writer<'_> {
    #[inline]
    pub(crate) fn type_id(&mut self, ty: Type) -> Result<Id> {
        match self.declared.types[ty] {
            0 => self.declare_type(ty),
            id => Ok(id),
        }
    }

    fn declare_type(&mut self, ty: Type) -> Result<Id> {
        let types = self.module.types();
        let id = match types.kind(ty) {
            TypeKind::Void => self.intern(Opcode::TypeVoid, &[]),
            TypeKind::Bool => self.intern(Opcode::TypeBool, &[]),
            TypeKind::Int { bits: bits @ (8 | 16 | 32 | 64), signed } => self.int_type(bits, signed),
            TypeKind::Float(format) => self.float_type(format),
            TypeKind::Vector { element, lanes: lanes @ 2.., .. } => {
                let element = self.type_id(element)?;
                self.vector_type(element, lanes)?
            }
            TypeKind::Matrix { column, columns, .. } => {
                let column = self.type_id(column)?;
                self.intern(Opcode::TypeMatrix, &[column, columns])
            }
            TypeKind::Array { element, length, stride } => self.array_type(element, length, stride)?,
            TypeKind::Struct { .. } => self.struct_type(ty)?,
            TypeKind::Pointer(pointer) => self.pointer_type(pointer)?,
            TypeKind::Image(image) => self.image_type(image)?,
            TypeKind::Sampler { .. } => self.intern(Opcode::TypeSampler, &[]),
            TypeKind::SampledImage(image) => {
                let image = self.type_id(image)?;
                self.intern(Opcode::TypeSampledImage, &[image])
            }
            _ => match types.as_opaque(ty) {
                Some(opaque) => self.opaque_type(opaque)?,
                None => return Err(Error::unsupported(format!("the type {} in SPIR-V", types.display(ty)))),
            },
        };
        self.declared.types[ty] = id;
        Ok(id)
    }

    /// The id of the type that these operands declare.
    pub(crate) fn intern(&mut self, opcode: Opcode, operands: &[u32]) -> Id {
        self.find_or_number(opcode, operands, None).unwrap_or_else(|id| {
            self.declarations.add_list(opcode, [id], operands);
            id
        })
    }

    /// The id that a type has, or else the id that it is now to be declared with.
    fn find_or_number(
        &mut self,
        opcode: Opcode,
        operands: &[u32],
        stride: Option<Extent>,
    ) -> std::result::Result<Id, Id> {
        use std::collections::hash_map::Entry;
        match self.declared.by_words.entry((opcode, Words::from_slice(operands), stride)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(place) => Err(*place.insert(self.numbering.next())),
        }
    }

    fn intern_with_stride(&mut self, opcode: Opcode, operands: &[u32], stride: Option<Extent>) -> Result<Id> {
        self.find_or_number(opcode, operands, stride)
            .or_else(|id| self.declare_with_stride(id, opcode, operands, stride))
    }

    fn declare_with_stride(
        &mut self,
        id: Id,
        opcode: Opcode,
        operands: &[u32],
        stride: Option<Extent>,
    ) -> Result<Id> {
        if let Some(stride) = stride {
            let kinds = [DecorationKind::ArrayStride, DecorationKind::ArrayStrideIdEXT];
            self.decorate_extent(Target::Whole(id), kinds, stride)?;
        }
        self.declarations.add_list(opcode, [id], operands);
        Ok(id)
    }

    pub(crate) fn int_type(&mut self, bits: u32, signed: bool) -> Id {
        match bits {
            8 => self.requirements.one_of(EIGHT_BITS),
            16 => self.sixteen_bits(Capability::Int16),
            64 => self.requirements.capability(Capability::Int64),
            _ => {}
        }
        self.intern(Opcode::TypeInt, &[bits, signed.into()])
    }

    fn float_type(&mut self, format: FloatFormat) -> Id {
        let encoding = match format {
            FloatFormat::BFloat16 => Some((FPEncoding::BFloat16KHR, Capability::BFloat16TypeKHR)),
            FloatFormat::F8E4M3 => Some((FPEncoding::Float8E4M3EXT, Capability::Float8EXT)),
            FloatFormat::F8E5M2 => Some((FPEncoding::Float8E5M2EXT, Capability::Float8EXT)),
            _ => None,
        };
        match (encoding, format) {
            (Some((encoding, capability)), _) => {
                self.requirements.capability(capability);
                return self.intern(Opcode::TypeFloat, &[format.bits(), encoding as u32]);
            }
            (_, FloatFormat::F16) => self.sixteen_bits(Capability::Float16),
            (_, FloatFormat::F64) => self.requirements.capability(Capability::Float64),
            _ => {}
        }
        self.intern(Opcode::TypeFloat, &[format.bits()])
    }

    /// A 16-bit type needs the capability to compute with it, or one to store it.
    fn sixteen_bits(&mut self, arithmetic: Capability) {
        let extensions = &self.module.environment().extensions;
        if !extensions.iter().any(|name| name.starts_with("SPV_AMD_gpu_shader_")) {
            self.requirements.one_of(&[
                arithmetic,
                Capability::StorageBuffer16BitAccess,
                Capability::StoragePushConstant16,
                Capability::StorageInputOutput16,
                Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR,
            ]);
        }
    }

    pub(crate) fn vector_type(&mut self, element: Id, lanes: u32) -> Result<Id> {
        if lanes <= 4 {
            return Ok(self.intern(Opcode::TypeVector, &[element, lanes]));
        }
        let lanes = self.uint(lanes)?;
        Ok(self.intern(Opcode::TypeVectorIdEXT, &[element, lanes]))
    }

    fn array_type(&mut self, element: Type, length: Option<Extent>, stride: Option<Extent>) -> Result<Id> {
        let element = self.type_id(element)?;
        let length = match length {
            None => return self.intern_with_stride(Opcode::TypeRuntimeArray, &[element], stride),
            Some(Extent::Fixed(length)) => self.uint(length)?,
            Some(Extent::Symbolic(length)) => self.value(self.module.resolve(length))?,
        };
        self.intern_with_stride(Opcode::TypeArray, &[element, length], stride)
    }

    pub(crate) fn storage_class(&mut self, modes: Modes) -> Result<u32> {
        let class = match modes.single() {
            Some(Mode::Ssbo) if self.declared.buffer_blocks.is_some() => Some(StorageClass::Uniform),
            mode => mode.and_then(enumerants::storage_class),
        };
        match class {
            Some(StorageClass::StorageBuffer) if !has_storage_buffer_class(self.module) => {
                self.requirements.extension(STORAGE_BUFFER_EXTENSION);
            }
            Some(StorageClass::PhysicalStorageBuffer) => {
                self.requirements.capability(Capability::PhysicalStorageBufferAddresses);
            }
            _ => {}
        }
        let class =
            class.ok_or_else(|| Error::unsupported(format!("a pointer into {modes} memory in SPIR-V")))?;
        Ok(class as u32)
    }

    /// The type that a pointer's pointee has in SPIR-V.
    #[inline]
    pub(crate) fn pointee(&self, pointer: Pointer) -> Type {
        let is_bare = self.declared.bare_modes.contains(pointer.modes);
        if is_bare { self.module.types().bare(pointer.pointee) } else { pointer.pointee }
    }

    pub(crate) fn pointer_type(&mut self, pointer: Pointer) -> Result<Id> {
        let (class, pointee) = (self.storage_class(pointer.modes)?, self.pointee(pointer));
        let stride =
            pointer.stride.filter(|_| !self.declared.bare_modes.contains(pointer.modes)).map(Extent::Fixed);
        if pointee == Type::VOID {
            self.requirements.capability(Capability::UntypedPointersKHR);
            return self.intern_with_stride(Opcode::TypeUntypedPointerKHR, &[class], stride);
        }
        // Within a struct, other structs are only named. That ends cycles, and keeps the recursion shallow.
        let is_in_struct = self.declared.open_structs > 0;
        let is_pending = self.declared.types[pointee] == 0 || self.declared.unfinished[pointee].is_some();
        // Validation allows no cast to a pointer to types that may only be stored, unless it is declared forward.
        let goes_forward = pointer.modes == Modes::GLOBAL
            && self.module.types().as_struct(pointee).is_some()
            && ((is_in_struct && is_pending) || StoredOnly::of(self.module).any());
        if !goes_forward {
            let pointee = self.finished_type(pointee)?;
            return self.intern_with_stride(Opcode::TypePointer, &[class, pointee], stride);
        }
        let pointee = self.name_struct(pointee);
        let id = self.find_or_number(Opcode::TypePointer, &[class, pointee], stride).unwrap_or_else(|id| {
            self.declarations.add(Opcode::TypeForwardPointer, [id, class]);
            self.declared.forwarded.push((id, pointer));
            id
        });
        if is_in_struct { Ok(id) } else { self.finish_forward_pointers().map(|()| id) }
    }

    /// The id of a type whose declaration has been written, which one that has only been named lacks.
    fn finished_type(&mut self, ty: Type) -> Result<Id> {
        let inner = self.module.types().without_arrays(ty);
        match self.declared.unfinished[inner] {
            Some(Unfinished::Open) => Err(Error::unsupported("a struct that points to an array of itself")),
            Some(Unfinished::Named) => self.struct_type(inner).and_then(|_| self.type_id(ty)),
            None => self.type_id(ty),
        }
    }

    fn name_struct(&mut self, ty: Type) -> Id {
        if self.declared.types[ty] == 0 {
            self.declared.types[ty] = self.fresh_id();
            self.declared.unfinished[ty] = Some(Unfinished::Named);
        }
        self.declared.types[ty]
    }

    fn struct_type(&mut self, ty: Type) -> Result<Id> {
        let Some(definition) = self.module.types().as_struct(ty) else { return self.type_id(ty) };
        let id = self.name_struct(ty);
        self.declared.unfinished[ty] = Some(Unfinished::Open);
        self.declared.open_structs += 1;
        let mut members = Words::new();
        for (member, index) in definition.members.iter().zip(0..) {
            members.push(self.finished_type(member.ty)?);
            self.annotate_member(Target::Member(id, index), member)?;
        }
        self.name(Target::Whole(id), &definition.name);
        if definition.block {
            let is_buffer = self.declared.buffer_blocks.as_ref().is_some_and(|blocks| blocks[ty]);
            self.decorate(
                Target::Whole(id),
                if is_buffer { DecorationKind::BufferBlock } else { DecorationKind::Block },
                &[],
            );
        }
        self.decorate_all(Target::Whole(id), &definition.decorations)?;
        self.declarations.add_list(Opcode::TypeStruct, [id], &members);
        self.declared.unfinished[ty] = None;
        if self.declared.open_structs == 1 {
            self.finish_forward_pointers()?;
        }
        self.declared.open_structs -= 1;
        Ok(id)
    }

    fn finish_forward_pointers(&mut self) -> Result<()> {
        while let Some((id, pointer)) = self.declared.forwarded.pop() {
            let operands = [StorageClass::PhysicalStorageBuffer as u32, self.finished_type(pointer.pointee)?];
            self.declare_with_stride(id, Opcode::TypePointer, &operands, pointer.stride.map(Extent::Fixed))?;
        }
        Ok(())
    }

    fn annotate_member(&mut self, target: Target, member: &Member) -> Result<()> {
        let types = self.module.types();
        self.name(target, &member.name);
        if let Some(offset) = member.offset {
            self.decorate_extent(target, [DecorationKind::Offset, DecorationKind::OffsetIdEXT], offset)?;
        }
        match types.kind(types.without_arrays(member.ty)) {
            TypeKind::Matrix { layout: Some(layout), .. } => {
                self.decorate(
                    target,
                    if layout.row_major { DecorationKind::RowMajor } else { DecorationKind::ColMajor },
                    &[],
                );
                self.decorate(target, DecorationKind::MatrixStride, &[layout.stride]);
            }
            TypeKind::Vector { stride: Some(_), .. } => {
                return Err(Error::unsupported("a strided vector outside a matrix in SPIR-V"));
            }
            _ => {}
        }
        self.attributes(target, &member.attributes)
    }

    fn image_type(&mut self, image: ImageType) -> Result<Id> {
        let dim =
            enumerants::dim(image.dimension).ok_or_else(|| Error::unsupported("this image dimension"))?;
        let operands = [
            self.type_id(image.texel)?,
            dim as u32,
            image.depth.map_or(2, u32::from),
            image.arrayed.into(),
            image.multisampled.into(),
            if image.usage == ImageUsage::Sampled { 1 } else { 2 },
            image.format.0,
        ];
        Ok(self.intern(Opcode::TypeImage, &operands))
    }

    fn opaque_type(&mut self, opaque: &OpaqueType) -> Result<Id> {
        let grammar =
            opaque.name.strip_prefix(CORE_PREFIX).and_then(grammar::named).filter(|it| it.opcode.is_type());
        let grammar =
            grammar.ok_or_else(|| Error::unsupported(format!("the type {:?} in SPIR-V", opaque.name)))?;
        let operands = self.arguments(&opaque.arguments)?;
        Ok(self.intern(grammar.opcode, &operands))
    }

    pub(super) fn name_aliases(&mut self) {
        for (name, ty) in self.module.types().aliases() {
            if let id @ 1.. = self.declared.types[ty] {
                self.name(Target::Whole(id), name);
            }
        }
    }
}

/// An 8-bit type needs the capability to compute with it, or one to store it.
const EIGHT_BITS: &[Capability] = &[
    Capability::Int8,
    Capability::StorageBuffer8BitAccess,
    Capability::StoragePushConstant8,
    Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR,
];
