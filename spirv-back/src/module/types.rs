//! Declares types.
//!
//! Several types of the IR can be one in SPIR-V, where a matrix's layout belongs to a member and a pointer
//! has no permission. So all but structs are looked up by the words that would declare them.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;
use tepui_ir::{
    Capability, DecorationKind, Error, Extent, FloatFormat, ImageType, ImageUsage, Module, OpaqueType,
    SideTable, Type, TypeKind, Value,
};
use tepui_spirv::intrinsics::CORE_PREFIX;
use tepui_spirv::{enumerants, grammar};

use super::structs::Structs;
use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// The types and constants that have been declared.
#[derive(Default)]
pub(crate) struct Declared {
    pub(super) types: SideTable<Type, Id>,
    /// Nearly all types have one or two operands and no symbolic stride. Their keys are quick to hash and to compare.
    by_two_words: FxHashMap<[u64; 2], Id>,
    by_words: FxHashMap<(Opcode, Words, Option<Extent>), Id>,
    pub(super) structs: Structs,
    pub(super) scalars: FxHashMap<(Type, u64), Id>,
    /// Constants in a type other than their own.
    pub(super) converted: FxHashMap<(Value, Type), Id>,
    pub(super) undefined: FxHashMap<Type, Id>,
    pub(crate) alignments: SideTable<Type, u32>,
    pub(crate) made_coherent: SideTable<tepui_ir::Variable, bool>,
}

tepui_ir::reusable!(Declared {
    types,
    by_two_words,
    by_words,
    structs,
    scalars,
    converted,
    undefined,
    alignments,
    made_coherent
});

impl Declared {
    /// Readies empty tables for a module.
    pub(crate) fn prepare(&mut self, module: &Module) {
        self.types.reserve(module.types().iter().len());
        self.by_two_words.reserve(28);
        self.scalars.reserve(28);
        self.structs.prepare(module);
    }

    pub(super) fn has(&self, ty: Type) -> bool {
        self.types[ty] != 0
    }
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
    pub(super) fn find_or_number(
        &mut self,
        opcode: Opcode,
        operands: &[u32],
        stride: Option<Extent>,
    ) -> std::result::Result<Id, Id> {
        let next = self.id_counter.peek();
        let id = *match (operands, stride) {
            ([] | [_] | [_, _], None | Some(Extent::Fixed(_))) => {
                let word = |index| u64::from(operands.get(index).copied().unwrap_or(0));
                let stride = stride.and_then(Extent::fixed).map_or(0, |bytes| u64::from(bytes) + 1);
                let head = (stride << 16 | opcode as u64) << 2 | operands.len() as u64;
                self.declared.by_two_words.entry([head, word(0) << 32 | word(1)]).or_insert(next)
            }
            _ => self.declared.by_words.entry((opcode, Words::from_slice(operands), stride)).or_insert(next),
        };
        if id == next { Err(self.fresh_id()) } else { Ok(id) }
    }

    pub(super) fn intern_with_stride(
        &mut self,
        opcode: Opcode,
        operands: &[u32],
        stride: Option<Extent>,
    ) -> Result<Id> {
        self.find_or_number(opcode, operands, stride)
            .or_else(|id| self.declare_with_stride(id, opcode, operands, stride))
    }

    pub(super) fn declare_with_stride(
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
        self.intern(Opcode::TypeInt, &[bits, (signed && !self.module.is_kernel()).into()])
    }

    fn float_type(&mut self, format: FloatFormat) -> Id {
        match (enumerants::FLOAT_ENCODINGS.iter().find(|row| row.0 == format), format) {
            (Some(&(_, encoding, capability)), _) => {
                self.requirements.capability(capability);
                return self.intern(Opcode::TypeFloat, &[format.bits(), encoding]);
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
                if arithmetic == Capability::Float16 { Capability::Float16Buffer } else { arithmetic },
                Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR,
            ]);
        }
    }

    pub(crate) fn vector_type(&mut self, element: Id, lanes: u32) -> Result<Id> {
        if lanes <= 4 {
            return Ok(self.intern(Opcode::TypeVector, &[element, lanes]));
        }
        if self.module.is_kernel() {
            return self.long_kernel_vector(element, lanes);
        }
        let lanes = self.uint(lanes)?;
        Ok(self.intern(Opcode::TypeVectorIdEXT, &[element, lanes]))
    }

    fn array_type(&mut self, element: Type, length: Option<Extent>, stride: Option<Extent>) -> Result<Id> {
        let stride = if self.module.is_kernel() {
            self.check_c_stride(element, stride).map(|()| None)?
        } else {
            stride
        };
        let element = self.type_id(element)?;
        let length = match length {
            None => return self.intern_with_stride(Opcode::TypeRuntimeArray, &[element], stride),
            Some(Extent::Fixed(length)) => self.uint(length)?,
            Some(Extent::Symbolic(length)) => self.value(self.module.resolve(length))?,
        };
        self.intern_with_stride(Opcode::TypeArray, &[element, length], stride)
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
        if self.module.is_kernel() {
            return Ok(self.kernel_image_type(image, operands));
        }
        Ok(self.intern(Opcode::TypeImage, &operands))
    }

    fn opaque_type(&mut self, opaque: &OpaqueType) -> Result<Id> {
        let grammar = opaque
            .name
            .strip_prefix(CORE_PREFIX)
            .and_then(grammar::named)
            .filter(|it| it.name.starts_with("Type"));
        let grammar =
            grammar.ok_or_else(|| Error::unsupported(format!("the type {:?} in SPIR-V", opaque.name)))?;
        let operands = self.arguments(&opaque.arguments)?;
        Ok(self.intern(grammar.opcode(), &operands))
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
