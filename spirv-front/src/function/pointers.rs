//! Access chains and casts, and the rules on variable pointers.
//!
//! A deref's type follows from its parent's, not from what SPIR-V declares, since only the parent knows a
//! matrix's layout and whether a `Uniform` block is a storage buffer. An untyped pointer keeps the type that
//! its access chain gave it, and is cast where another is wanted.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Alignment, Capability, Error, Flags, Modes, Op, Pointer, Type, TypeKind, Value};

use crate::binary::{Instruction, Result};
use crate::ids::{IdKind, ValueInfo};
use crate::reader::{Reader, ResultId};

impl Reader<'_> {
    pub(crate) fn pointer_type_of(&self, ty: Type) -> Result<Pointer> {
        self.module.types().as_pointer(ty).ok_or_else(|| Error::invalid("expected a pointer"))
    }

    #[inline(never)]
    pub(super) fn access_chain(&mut self, mut instruction: Instruction) -> Result<()> {
        let result = self.result_id(&mut instruction)?;
        self.chain(result, instruction)
    }

    /// Reads what follows the result id of an access chain.
    #[inline(always)]
    pub(crate) fn chain(&mut self, result: ResultId, mut instruction: Instruction) -> Result<()> {
        use Opcode::*;
        let opcode = instruction.opcode;
        let is_typed =
            matches!(opcode, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain);
        let steps_base = !matches!(
            opcode,
            AccessChain | InBoundsAccessChain | UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR
        );
        let in_bounds = !matches!(
            opcode,
            AccessChain | PtrAccessChain | UntypedAccessChainKHR | UntypedPtrAccessChainKHR
        );

        let mut info = self.chain_base(&mut instruction, is_typed)?;
        let declared = self.pointer_type_of(result.ty)?;
        let mut pointer = self.pointer_type_of(self.module.type_of(info.value))?;
        if steps_base && self.module.is_kernel() {
            info.value = self.step_by_size(info.value, instruction.word()?, in_bounds)?;
        } else if steps_base {
            self.check_variable_pointer(self.module.type_of(info.value))?;
            info.value = self.without_ignored_stride(info.value)?;
            pointer = self.pointer_type_of(self.module.type_of(info.value))?;
            let index = self.value(instruction.word()?)?;
            let ty = self.intern(TypeKind::Pointer(pointer));
            info.value = self.emit_value(Op::DerefPtrAsArray, &[info.value, index], ty)?;
        }
        while let Some(index) = instruction.optional() {
            let (op, index, pointee) = self.step_into(pointer.pointee, index, &mut info)?;
            pointer =
                pointer.to(pointee).with_stride(declared.stride.filter(|_| instruction.rest.is_empty()));
            let ty = if pointer == declared { result.ty } else { self.intern(TypeKind::Pointer(pointer)) };
            let (inst, deref) = match index {
                Some(index) => self.emit_value_unchecked(op, &[info.value, index], ty),
                None => self.emit_value_unchecked(op, &[info.value], ty),
            };
            if in_bounds {
                self.module.set_flags(inst, Flags::IN_BOUNDS);
            }
            info.value = deref;
        }
        if pointer.stride != declared.stride {
            info.value = self.cast(info.value, pointer.with_stride(declared.stride))?;
        }
        self.bind_with(result, info.value, info.qualifiers)
    }

    /// Reads an `OpRawAccessChainNV` as an intrinsic. Only its base knows whether `Uniform` means a storage buffer.
    pub(super) fn raw_access_chain(&mut self, result: ResultId, instruction: Instruction) -> Result<()> {
        let [base] = { instruction }.words()?;
        let base = self.value_info(base)?;
        let (modes, pointee) = (self.module.modes_of(base.value), self.pointer_type_of(result.ty)?.pointee);
        let fits = matches!(modes, Modes::SSBO | Modes::GLOBAL);
        ensure!(fits, "its base must be a storage buffer or a device address");
        let ty = self.intern(TypeKind::Pointer(Pointer::new(modes, pointee)));
        self.core_intrinsic(Some(ResultId { ty, ..result }), instruction)?;
        let info = self.value_info(result.id)?;
        let qualifiers = info.qualifiers | base.qualifiers | self.module.covered_qualifiers(base.value);
        self.ids.get_mut(result.id)?.kind = IdKind::Value(ValueInfo { qualifiers, ..info });
        Ok(())
    }

    /// Takes the base of a chain, which an untyped chain precedes with the type to read it as.
    pub(super) fn chain_base(&mut self, instruction: &mut Instruction, is_typed: bool) -> Result<ValueInfo> {
        if is_typed {
            return self.value_info(instruction.word()?);
        }
        let [ty, base] = instruction.words()?;
        let (ty, info) = (self.ids.ty(ty)?, self.value_info(base)?);
        let stride = self.pointer_type_of(info.declared)?.stride;
        let pointer = self.pointer_type_of(self.module.type_of(info.value))?;
        Ok(ValueInfo { value: self.cast(info.value, pointer.to(ty).with_stride(stride))?, ..info })
    }

    /// The deref that one index of a chain stands for, its index operand, and the type that it points to.
    #[inline]
    fn step_into(&mut self, ty: Type, index: u32, info: &mut ValueInfo) -> Result<(Op, Option<Value>, Type)> {
        if let Some(element) = self.module.types().element(ty) {
            let index = self.value(index)?;
            let (types, index_type) = (self.module.types(), self.module.type_of(index));
            ensure!(types.is_int(index_type) && types.is_scalar(index_type), "an index must be an integer");
            return Ok((Op::DerefArray, Some(index), element));
        }
        let picked = self
            .constant_word(index)
            .and_then(|at| Some((at, self.module.types().members(ty).get(at as usize)?)));
        let Some((at, member)) = picked else {
            return Err(Error::invalid(format!(
                "%{index} picks no part of {}",
                self.module.types().display(ty)
            )));
        };
        info.qualifiers |= member.attributes.qualifiers;
        Ok((Op::DerefStruct(at), None, member.ty))
    }

    /// The pointer as another type, with no instruction if it has that type.
    pub(crate) fn cast(&mut self, value: Value, to: Pointer) -> Result<Value> {
        let ty = self.intern(TypeKind::Pointer(to));
        if self.module.type_of(value) == ty {
            return Ok(value);
        }
        self.emit_value(Op::DerefCast(Alignment::default()), &[value], ty)
    }

    /// The value of an id, cast to `wanted` if it is a pointer that SPIR-V declares with that type.
    #[inline]
    pub(super) fn value_as(&mut self, id: u32, wanted: Type) -> Result<Value> {
        let info = self.value_info(id)?;
        if self.module.type_of(info.value) == wanted { Ok(info.value) } else { self.as_declared(info) }
    }

    /// The value with the type that SPIR-V gives it, which is needed wherever it leaves its chain.
    #[inline(always)]
    pub(super) fn as_declared(&mut self, info: ValueInfo) -> Result<Value> {
        match self.module.types().as_pointer(info.declared) {
            Some(_) => self.pointer_as_declared(info.value, info.declared),
            None => Ok(info.value),
        }
    }

    fn pointer_as_declared(&mut self, value: Value, declared: Type) -> Result<Value> {
        let Some((actual, declared)) = self.pointer_types(value, declared) else { return Ok(value) };
        let loses_layout = actual.pointee != declared.pointee && declared.pointee != Type::VOID;
        ensure!(
            !loses_layout || actual.modes == Modes::GLOBAL,
            "a variable pointer must not point to a matrix or into one"
        );
        self.cast(value, actual.to(declared.pointee).with_stride(declared.stride))
    }

    /// As [`as_declared`](Self::as_declared), for a use that looks at the address and never at the layout.
    pub(super) fn cast_to_declared(&mut self, info: ValueInfo) -> Result<Value> {
        let Some((actual, declared)) = self.pointer_types(info.value, info.declared) else {
            return Ok(info.value);
        };
        self.cast(info.value, actual.to(declared.pointee).with_stride(declared.stride))
    }

    /// A pointer's type in the IR, and in SPIR-V.
    fn pointer_types(&self, value: Value, declared: Type) -> Option<(Pointer, Pointer)> {
        self.module.pointer_of(value).zip(self.module.types().as_pointer(declared))
    }

    /// The pointer that an access of type `accessed` goes through: if untyped, it is cast to that type.
    #[inline(always)]
    pub(super) fn accessed_as(&mut self, info: ValueInfo, accessed: Type) -> Result<Value> {
        match self.module.types().as_pointer(info.declared) {
            Some(Pointer { pointee: Type::VOID, .. }) => self.untyped_as(info.value, accessed),
            _ => Ok(info.value),
        }
    }

    fn untyped_as(&mut self, value: Value, accessed: Type) -> Result<Value> {
        let types = self.module.types();
        let actual = self.pointer_type_of(self.module.type_of(value))?;
        // A matrix has its layout from the chain, but an array's stride is the accessed type's.
        let strides = |ty| {
            std::iter::successors(Some(ty), |&ty| types.element(ty)).filter(|&ty| types.is_aggregate(ty))
        };
        let [has, wants] = [actual.pointee, accessed].map(|ty| strides(ty).map(|array| types.stride(array)));
        if types.bare(actual.pointee) == types.bare(accessed) && has.eq(wants) {
            return Ok(value);
        }
        self.cast(value, actual.to(accessed))
    }

    /// `OpCopyObject`: the id stands for the same value.
    pub(super) fn copy_object(&mut self, result: ResultId, source: u32) -> Result<()> {
        let info = self.value_info(source)?;
        ensure!(self.module.types().bare(info.declared) == result.ty, "a copy must have its operand's type");
        self.drop_arithmetic_decorations(result.id)?;

        self.bind_info(result.id, info)
    }

    /// Checks that the module may choose, store or return the logical pointers in a type.
    #[inline]
    pub(crate) fn check_variable_pointer(&self, ty: Type) -> Result<()> {
        let logical = self.module.types().held_pointers(ty) - Modes::GLOBAL;
        if logical.is_empty() || self.module.is_kernel() {
            return Ok(());
        }
        let has = |capability| self.module.environment().enables(capability);
        let never = logical - Modes::SSBO - Modes::SHARED;
        if !never.is_empty() {
            return self
                .allow_for_hlsl(format!("a pointer into {never} memory cannot be a variable pointer"));
        }
        let is_allowed = has(Capability::VariablePointers)
            || (logical == Modes::SSBO && has(Capability::VariablePointersStorageBuffer));
        if is_allowed {
            return Ok(());
        }
        self.allow_for_hlsl(format!(
            "a variable pointer into {logical} memory needs the VariablePointers capability"
        ))
    }
}
