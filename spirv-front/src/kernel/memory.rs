//! A kernel's memory: the layout of OpenCL C, pointer arithmetic, alignment, and arguments that are passed by value.
//!
//! ```text
//! %q = OpPtrAccessChain %ptr %p %i   =>   %0: ptr<global, f32, stride(4)> = deref.cast %p
//!                                         %q: ptr<global, f32> = deref.ptr_as_array %0, %i
//! ```
//!
//! SPIR-V leaves a kernel's offsets and strides to be worked out, so the reader puts them on each array and struct. A
//! pointer's type has no stride, since a struct may point to itself before its size is known. A cast supplies it.

use rspirv::spirv::{MemoryAccess, Op as Opcode, StorageClass};
use tepui_ir::{
    Access, Alignment, AluOp, Argument, Atomic, AtomicOp, CLayout, Decoration, DecorationKind, Effects,
    Error, Flags, IntrinsicData, Mode, Modes, Op, ParameterAttribute, Pointer, PointerUse, Semantics,
    StructType, Traits, Type, TypeKind, Value,
};
use tepui_spirv::enumerants::KERNEL_CLASSES;
use tepui_spirv::intrinsics::CORE_PREFIX;

use crate::binary::{Instruction, Result};
use crate::ids::{IdKind, ValueInfo};
use crate::reader::{Reader, ResultId};

impl<'w> Reader<'w> {
    pub(crate) fn c_layout(&mut self, ty: Type) -> Result<CLayout> {
        self.layouts.of(self.module.types(), ty)
    }

    pub(crate) fn place_members(&mut self, definition: &mut StructType) -> Result<()> {
        let mut offsets = Vec::new();
        self.layouts.place_members(self.module.types(), definition, |_, offset| offsets.push(offset))?;
        definition
            .members
            .iter_mut()
            .zip(offsets)
            .for_each(|(member, offset)| member.offset = Some(offset.into()));
        Ok(())
    }

    pub(crate) fn kernel_pointer_type(
        &mut self,
        class: u32,
        mut instruction: Instruction,
    ) -> Result<TypeKind> {
        let is_typed = instruction.opcode == Opcode::TypePointer;
        let pointee = if is_typed { self.ids.ty(instruction.word()?)? } else { Type::VOID };
        let Some(&(modes, _)) = KERNEL_CLASSES.iter().find(|row| row.1 as u32 == class) else {
            let name = StorageClass::from_u32(class).map_or(class.to_string(), |known| format!("{known:?}"));
            return Err(Error::unsupported(format!("the storage class {name} in a kernel")));
        };
        let is_handle = modes == Modes::CONSTANT && self.module.types().holds_handle(pointee);
        Ok(TypeKind::Pointer(Pointer::new(if is_handle { Modes::UNIFORM } else { modes }, pointee)))
    }

    /// The pointer with its pointee's size as its stride. An untyped one steps by bytes.
    fn with_size_as_stride(&mut self, value: Value) -> Result<Value> {
        let pointer = self.pointer_type_of(self.module.type_of(value))?;
        let size = if pointer.pointee == Type::VOID { 1 } else { self.c_layout(pointer.pointee)?.size };
        self.cast(value, pointer.with_stride(Some(size)))
    }

    /// Applies the first index of an `OpPtrAccessChain`. Most are 0, since that is how LLVM enters an aggregate.
    pub(crate) fn step_by_size(&mut self, base: Value, index: u32, in_bounds: bool) -> Result<Value> {
        let index = self.value(index)?;
        if self.module.as_bits(index) == Some(0) {
            return Ok(base);
        }
        let strided = self.with_size_as_stride(base)?;
        let moved = self.emit_value(Op::DerefPtrAsArray, &[strided, index], self.module.type_of(base))?;
        if in_bounds {
            self.module.set_value_flags(moved, Flags::IN_BOUNDS);
        }
        Ok(moved)
    }

    pub(super) fn pointer_difference(&mut self, result: ResultId, instruction: Instruction) -> Result<()> {
        let pointers = self.values(&instruction.last_words::<2>()?)?;
        let strided = [self.with_size_as_stride(pointers[0])?, self.with_size_as_stride(pointers[1])?];
        self.emit_result(result, Op::PtrDiff, &strided)
    }

    /// In a kernel, gives an access its pointee's alignment unless its memory `operands` state another.
    ///
    /// What a local's access states beyond that is dropped, since it would stop being true if the local were split.
    pub(crate) fn with_c_alignment(
        &mut self,
        access: Access,
        operands: Instruction,
        pointer: ValueInfo,
    ) -> Result<Access> {
        let pointer = self.module.types().as_pointer(pointer.declared);
        let Some(pointer) = pointer.filter(|it| self.module.is_kernel() && it.pointee != Type::VOID) else {
            return Ok(access);
        };
        let natural = Alignment::new(self.c_layout(pointer.pointee)?.alignment, 0);
        let is_stated = operands.rest.first().is_some_and(|mask| mask & MemoryAccess::ALIGNED.bits() != 0);
        let is_kept =
            is_stated && (!pointer.modes.has(Mode::Function) || access.alignment.bytes() < natural.bytes());
        Ok(if is_kept { access } else { access.aligned(natural) })
    }

    /// An atomic of OpenCL C orders the memory that it is in, though compilers leave that out of its semantics.
    pub(crate) fn with_own_memory(&self, mut semantics: Semantics, pointer: ValueInfo) -> Semantics {
        if self.module.is_kernel() && (semantics.acquires() || semantics.releases()) {
            let classes = [(Mode::Global, Semantics::CROSS_WORKGROUP), (Mode::Shared, Semantics::SHARED)];
            let modes = self.module.modes_of(pointer.value);
            semantics.extend(classes.iter().filter(|row| modes.has(row.0)).map(|row| row.1));
        }
        self.with_both_regions(semantics)
    }

    /// In OpenCL, sequentially consistent atomics and fences that synchronize in global or in local memory do so in both.
    pub(crate) fn with_both_regions(&self, semantics: Semantics) -> Semantics {
        let both = Semantics::CROSS_WORKGROUP | Semantics::SHARED;
        let applies = semantics.contains(Semantics::SEQUENTIAL) && semantics.intersects(both);
        if applies && self.module.is_kernel() { semantics | both } else { semantics }
    }

    /// Reads `OpAtomicFlagTestAndSet` as an exchange with 1, and `OpAtomicFlagClear` as a store of 0.
    pub(crate) fn atomic_flag(&mut self, result: Option<ResultId>, instruction: Instruction) -> Result<()> {
        let [pointer, scope, semantics] = instruction.last_words()?;
        let Some((scope, semantics)) = self.scope(scope).zip(self.semantics(semantics)) else {
            return self.core_intrinsic(result, instruction);
        };
        let flag = self.value_info(pointer)?;
        let semantics = self.with_own_memory(semantics, flag);
        let atomic = |op| Op::Atomic(Atomic::new(op, scope, semantics));
        let [clear, set] = [0, 1].map(|number| self.module.const_u32(number));
        let Some(result) = result else {
            return self.emit(atomic(AtomicOp::Store), &[flag.value, clear], &[]).map(drop);
        };
        let old = self.emit_value(atomic(AtomicOp::Exchange), &[flag.value, set], Type::U32)?;
        self.emit_result(result, AluOp::INe.into(), &[old, clear])
    }

    /// Gives the function a local copy of what each `ByVal` parameter points to, so that no pass need know of that
    /// attribute. The copy is of bytes, since the padding of a union's type holds data.
    pub(crate) fn copy_by_value_parameters(&mut self, parameters: &[ResultId]) -> Result<()> {
        for parameter in parameters {
            let (info, pointer) =
                (self.value_info(parameter.id)?, self.module.types().as_pointer(parameter.ty));
            let is_by_value = self.module.has_attribute(info.value, ParameterAttribute::ByValue);
            let (Some(pointer), Some(function), true) = (pointer, self.flow.function, is_by_value) else {
                continue;
            };
            ensure!(
                pointer.modes == Modes::FUNCTION,
                "a parameter that is passed by value points to Function memory"
            );
            let layout = self.c_layout(pointer.pointee)?;
            let local = self.module.add_local(function, "", pointer.pointee);
            let is_alignment = |it: &&Decoration| it.kind == DecorationKind::Alignment;
            let alignment = self.module.decorations(info.value).iter().find(is_alignment).cloned();
            self.module[local].attributes.decorations.extend(alignment);
            let copy = self.emit_value(Op::DerefVar(local), &[], parameter.ty)?;
            if layout.size != 0 {
                let mut row = IntrinsicData::new(
                    format!("{CORE_PREFIX}CopyMemorySized"),
                    3,
                    Effects::new(Traits::MAY_TRAP),
                );
                row.arguments.extend([MemoryAccess::ALIGNED.bits(), layout.alignment].map(Argument::Literal));
                row.pointers = vec![PointerUse::WRITE, PointerUse::READ];
                let (op, size) =
                    (Op::Intrinsic(self.module.declare_intrinsic(row)), self.module.const_u32(layout.size));
                self.emit(op, &[copy, info.value, size], &[])?;
            }
            self.ids.get_mut(parameter.id)?.kind = IdKind::Value(ValueInfo { value: copy, ..info });
        }
        Ok(())
    }
}
