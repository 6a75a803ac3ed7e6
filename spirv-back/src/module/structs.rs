//! Declares structs, whose layout becomes decorations, and the pointers through which they can form cycles.

use rspirv::spirv::{Op as Opcode, StorageClass};
use tepui_ir::{
    Capability, DecorationKind, Error, Extent, Member, Mode, Modes, Module, Pointer, SideTable,
    StorageOnlyTypes, Type, TypeKind, Version,
};
use tepui_spirv::enumerants;

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// The state of declaring structs and pointers.
#[derive(Default)]
pub(super) struct Structs {
    /// The structs that have an id and no declaration yet.
    unfinished: SideTable<Type, Option<Unfinished>>,
    /// How many struct declarations are under way.
    open_structs: usize,
    /// Device addresses that have been declared forward, and await their `OpTypePointer`.
    forwarded: Vec<(Id, Pointer)>,
    /// The modes whose types must have no layout, whatever the IR gives them.
    bare_modes: Modes,
    /// Whether storage buffers are `BufferBlock`s, since the module is too old for the `StorageBuffer` class.
    has_buffer_blocks: bool,
    is_buffer_block: SideTable<Type, bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Unfinished {
    Named,
    Open,
}

tepui_ir::reusable!(Structs {
    unfinished,
    open_structs,
    forwarded,
    bare_modes,
    has_buffer_blocks,
    is_buffer_block
});

impl Structs {
    pub(super) fn prepare(&mut self, module: &Module) {
        let lays_out_shared = module.environment().enables(Capability::WorkgroupMemoryExplicitLayoutKHR);
        self.bare_modes = Modes::FUNCTION | Modes::PRIVATE;
        self.bare_modes.set(Modes::SHARED, !lays_out_shared);
        if module.is_kernel() {
            self.bare_modes = Modes::empty();
        }
        self.has_buffer_blocks = !has_storage_buffer_class(module) && self.find_buffer_blocks(module);
    }

    /// Marks the blocks of storage buffers, and says whether they can all be declared `BufferBlock`.
    fn find_buffer_blocks(&mut self, module: &Module) -> bool {
        let blocks = |wanted: bool| {
            let variables = module.variables().filter(move |(_, data)| (data.mode == Mode::Ssbo) == wanted);
            variables.map(|(_, data)| module.types().without_arrays(data.ty))
        };
        let count = blocks(true).map(|block| self.is_buffer_block[block] = true).count();
        // A struct cannot be both kinds of block, so a module that shares one needs the extension after all.
        count == 0 || !blocks(false).any(|block| self.is_buffer_block[block])
    }
}

fn has_storage_buffer_class(module: &Module) -> bool {
    let environment = module.environment();
    environment.version >= Version(1, 3)
        || environment.has_extension(STORAGE_BUFFER_EXTENSION)
        || environment.has_extension("SPV_KHR_variable_pointers")
}

const STORAGE_BUFFER_EXTENSION: &str = "SPV_KHR_storage_buffer_storage_class";

impl Writer<'_> {
    pub(crate) fn storage_class(&mut self, modes: Modes) -> Result<u32> {
        if self.module.is_kernel() {
            return self.kernel_storage_class(modes);
        }
        let class = match modes.single() {
            Some(Mode::Ssbo) if self.declared.structs.has_buffer_blocks => Some(StorageClass::Uniform),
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
        let is_bare = self.declared.structs.bare_modes.contains(pointer.modes);
        if is_bare { self.module.types().bare(pointer.pointee) } else { pointer.pointee }
    }

    pub(crate) fn pointer_type(&mut self, pointer: Pointer) -> Result<Id> {
        let (class, pointee) = (self.storage_class(pointer.modes)?, self.pointee(pointer));
        let stride = pointer
            .stride
            .filter(|_| !self.declared.structs.bare_modes.contains(pointer.modes) && !self.module.is_kernel())
            .map(Extent::Fixed);
        let has_void_pointers =
            self.module.is_kernel() && !self.requirements.declares(Capability::UntypedPointersKHR);
        if pointee == Type::VOID && !has_void_pointers {
            self.requirements.capability(Capability::UntypedPointersKHR);
            return self.intern_with_stride(Opcode::TypeUntypedPointerKHR, &[class], stride);
        }
        // Within a struct, other structs are only named. That ends cycles, and keeps the recursion shallow.
        let is_in_struct = self.declared.structs.open_structs > 0;
        let is_pending =
            self.declared.types[pointee] == 0 || self.declared.structs.unfinished[pointee].is_some();
        // Validation allows no cast to a pointer to types that may only be stored, unless it is declared forward.
        let goes_forward = (pointer.modes == Modes::GLOBAL || self.module.is_kernel())
            && self.module.types().as_struct(pointee).is_some()
            && ((is_in_struct && is_pending) || StorageOnlyTypes::of(self.module.environment()).any());
        if !goes_forward {
            let pointee = self.finished_type(pointee)?;
            return self.intern_with_stride(Opcode::TypePointer, &[class, pointee], stride);
        }
        let pointee = self.name_struct(pointee);
        let id = self.find_or_number(Opcode::TypePointer, &[class, pointee], stride).unwrap_or_else(|id| {
            self.declarations.add(Opcode::TypeForwardPointer, [id, class]);
            self.declared.structs.forwarded.push((id, pointer));
            id
        });
        if is_in_struct { Ok(id) } else { self.finish_forward_pointers().map(|()| id) }
    }

    /// The id of a type whose declaration has been written, which one that has only been named lacks.
    fn finished_type(&mut self, ty: Type) -> Result<Id> {
        let inner = self.module.types().without_arrays(ty);
        match self.declared.structs.unfinished[inner] {
            Some(Unfinished::Open) => Err(Error::unsupported("a struct that points to an array of itself")),
            Some(Unfinished::Named) => self.struct_type(inner).and_then(|_| self.type_id(ty)),
            None => self.type_id(ty),
        }
    }

    fn name_struct(&mut self, ty: Type) -> Id {
        if self.declared.types[ty] == 0 {
            self.declared.types[ty] = self.fresh_id();
            self.declared.structs.unfinished[ty] = Some(Unfinished::Named);
        }
        self.declared.types[ty]
    }

    pub(super) fn struct_type(&mut self, ty: Type) -> Result<Id> {
        let Some(definition) = self.module.types().as_struct(ty) else { return self.type_id(ty) };
        if self.module.is_kernel() {
            // With no offsets written, values and memory can have one type.
            match self.module.types().stripped_from(ty) {
                Some(laid_out) => return self.finished_type(laid_out),
                None => self.check_c_offsets(ty, definition)?,
            }
        }
        let id = self.name_struct(ty);
        self.declared.structs.unfinished[ty] = Some(Unfinished::Open);
        self.declared.structs.open_structs += 1;
        let mut members = Words::new();
        for (member, index) in definition.members.iter().zip(0..) {
            members.push(self.finished_type(member.ty)?);
            self.annotate_member(Target::Member(id, index), member)?;
        }
        self.name(Target::Whole(id), &definition.name);
        if definition.block {
            let is_buffer =
                self.declared.structs.has_buffer_blocks && self.declared.structs.is_buffer_block[ty];
            self.decorate(
                Target::Whole(id),
                if is_buffer { DecorationKind::BufferBlock } else { DecorationKind::Block },
                [],
            );
        }
        self.decorate_all(Target::Whole(id), &definition.decorations)?;
        self.declarations.add_list(Opcode::TypeStruct, [id], &members);
        self.declared.structs.unfinished[ty] = None;
        if self.declared.structs.open_structs == 1 {
            self.finish_forward_pointers()?;
        }
        self.declared.structs.open_structs -= 1;
        Ok(id)
    }

    fn finish_forward_pointers(&mut self) -> Result<()> {
        while let Some((id, pointer)) = self.declared.structs.forwarded.pop() {
            let operands = [self.storage_class(pointer.modes)?, self.finished_type(pointer.pointee)?];
            let pointer = pointer.with_stride(pointer.stride.filter(|_| !self.module.is_kernel()));
            self.declare_with_stride(id, Opcode::TypePointer, &operands, pointer.stride.map(Extent::Fixed))?;
        }
        Ok(())
    }

    fn annotate_member(&mut self, target: Target, member: &Member) -> Result<()> {
        let types = self.module.types();
        self.name(target, &member.name);
        if let Some(offset) = member.offset.filter(|_| !self.module.is_kernel()) {
            self.decorate_extent(target, [DecorationKind::Offset, DecorationKind::OffsetIdEXT], offset)?;
        }
        match types.kind(types.without_arrays(member.ty)) {
            TypeKind::Matrix { layout: Some(layout), .. } => {
                self.decorate(
                    target,
                    if layout.row_major { DecorationKind::RowMajor } else { DecorationKind::ColMajor },
                    [],
                );
                self.decorate(target, DecorationKind::MatrixStride, [layout.stride]);
            }
            TypeKind::Vector { stride: Some(_), .. } => {
                return Err(Error::unsupported("a strided vector outside a matrix in SPIR-V"));
            }
            _ => {}
        }
        self.attributes(target, &member.attributes)
    }
}
