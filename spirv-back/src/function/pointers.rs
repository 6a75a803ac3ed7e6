//! Writes access chains, pointer casts and device addresses.
//!
//! ```text
//! %items = deref.struct %data, 0  =>  %item = OpAccessChain %pointer_type %data %uint_0 %i
//! %item = deref.array %items, %i
//! ```
//!
//! A chain of derefs becomes one instruction, at each deref that something other than the next deref uses. A cast of
//! a logical pointer emits nothing. The pointer keeps its [`SpirvType`], and an access that needs another type goes
//! through an untyped pointer.

use rspirv::spirv::Op as Opcode;
use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Capability, Error, Flags, InstView, Modes, Name, Op, Pointer, Type, Value, Variable, Version,
};

use crate::section::{Id, Words};
use crate::writer::{Result, SpirvType, Writer};

impl Writer<'_> {
    #[inline]
    pub(super) fn pointer_type_of(&self, value: Value) -> Result<Pointer> {
        self.module.pointer_of(value).ok_or_else(|| Error::invalid("expected a pointer"))
    }

    /// The id of a pointer, and the type that it has in SPIR-V.
    #[inline]
    fn pointer(&mut self, value: Value) -> Result<(Id, Pointer)> {
        if self.ids[value] == 0
            && let Some(&(id, SpirvType::Pointer(held))) = self.spirv_types.get(&value)
        {
            return Ok((id, held));
        }
        Ok((self.value(value)?, self.pointer_type_of(value)?))
    }

    /// A pointer to access memory through: to the value's pointee or untyped, and of any stride.
    #[inline(always)]
    pub(super) fn accessed(&mut self, value: Value) -> Result<Id> {
        match self.ids[value] {
            0 => self.make_accessed(value),
            id => Ok(id),
        }
    }

    #[inline(never)]
    fn make_accessed(&mut self, value: Value) -> Result<Id> {
        let ((id, held), wanted) = (self.pointer(value)?, self.pointer_type_of(value)?);
        if held.pointee == wanted.pointee {
            Ok(id)
        } else {
            self.convert_pointer(id, held, held.to(Type::VOID))
        }
    }

    /// Whether [`accessed`](Self::accessed) gives an untyped pointer.
    pub(super) fn is_untyped(&self, value: Value) -> bool {
        let pointee = self.module.pointer_of(value).map(|pointer| pointer.pointee);
        matches!(self.spirv_types.get(&value), Some((_, SpirvType::Pointer(held))) if Some(held.pointee) != pointee)
    }

    /// An access chain with no index changes a logical pointer's stride, or makes it untyped.
    pub(crate) fn convert_pointer(&mut self, id: Id, held: Pointer, wanted: Pointer) -> Result<Id> {
        if wanted.pointee == Type::VOID {
            self.check_may_reinterpret()?;
        }
        let ty = self.pointer_type(wanted)?;
        if ty == self.pointer_type(held)? {
            Ok(id)
        } else if wanted.pointee == Type::VOID {
            let base =
                self.type_id(if held.pointee == Type::VOID { Type::U32 } else { self.pointee(held) })?;
            self.emit(Opcode::UntypedAccessChainKHR, ty, &[base, id])
        } else if wanted.pointee == held.pointee {
            self.emit(Opcode::AccessChain, ty, &[id])
        } else {
            Err(Error::unsupported("passing on a logical pointer that has been cast to another type"))
        }
    }

    fn check_may_reinterpret(&self) -> Result<()> {
        if self.requirements.declares(Capability::UntypedPointersKHR) {
            return Ok(());
        }
        Err(Error::unsupported(
            "a cast of a logical pointer without untyped pointers; `lower-explicit-io` removes it",
        ))
    }

    #[inline(never)]
    pub(super) fn deref_variable(&mut self, inst: InstView, variable: Variable) -> Result<()> {
        let (result, id) = (inst.result(), self.variables[variable]);
        if self.at_module_level {
            self.declare_early(variable)?;
        }
        self.references.variable(variable);
        let (wanted, declared) = (self.pointer_type_of(result)?, self.declared_pointer(variable));
        if (wanted.pointee, wanted.stride) == (declared.pointee, declared.stride) {
            self.ids[result] = id;
        } else {
            self.spirv_types.insert(
                result,
                (id, SpirvType::Pointer(wanted.to(declared.pointee).with_stride(declared.stride))),
            );
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn access_chain(&mut self, inst: InstView) -> Result<()> {
        let (module, result) = (self.module, inst.result());
        if !self.is_needed(result) {
            return Ok(());
        }
        // The operands are gathered from the last index back to the base.
        let (mut operands, mut step, mut flags) = (Words::new(), inst, inst.flags());
        let (base, steps_base) = loop {
            let (op, parent) = (step.op(), step.operand(0));
            operands.push(match *op {
                Op::DerefStruct(member) => self.uint(member)?,
                Op::DerefArray => self.index(step.operand(1))?,
                _ => self.value(step.operand(1))?,
            });
            let producer = module.producer(parent).map(|producer| module.view(producer));
            let parent_flags = producer.map_or(Flags::empty(), InstView::flags);
            flags |= parent_flags & Flags::NON_UNIFORM;
            match producer.filter(|it| it.op().is_deref_step() && !self.is_needed(parent)) {
                Some(producer) => step = producer,
                None => break (parent, matches!(op, Op::DerefPtrAsArray)),
            }
            flags &= parent_flags | !Flags::IN_BOUNDS;
        };
        let ((mut id, held), mut parent) = (self.pointer(base)?, self.pointer_type_of(base)?);
        if steps_base && module.is_kernel() {
            self.check_c_stride(parent.pointee, parent.stride.map(Into::into))?;
        } else if steps_base {
            parent = self.with_nominal_stride(parent);
        }
        let is_typed = held.pointee == parent.pointee;
        if steps_base && held.stride != parent.stride {
            id = self.convert_pointer(
                id,
                held,
                if is_typed { parent } else { parent.to(Type::VOID).with_stride(parent.stride) },
            )?;
        }
        operands.push(id);
        let opcode = match chain_opcode(is_typed, steps_base, flags.contains(Flags::IN_BOUNDS)) {
            Opcode::PtrAccessChain if module.is_kernel() && flags.contains(Flags::IN_BOUNDS) => {
                Opcode::InBoundsPtrAccessChain
            }
            opcode => opcode,
        };
        let id = if is_typed {
            operands.reverse();
            let id = self.emit_typed(opcode, module.type_of(result), &operands)?;
            self.ids[result] = id;
            id
        } else {
            self.untyped_chain(result, opcode, parent, operands)?
        };
        self.annotate_flags(inst, id, flags)?;
        self.annotate_value(result, id)
    }

    /// Once a module may lay out shared memory, a pointer into it must state a stride to be stepped. That holds
    /// even for memory that is no block, where the stride is ignored.
    fn with_nominal_stride(&self, pointer: Pointer) -> Pointer {
        let must_state = pointer.modes == Modes::SHARED
            && pointer.stride.is_none()
            && self.requirements.declares(Capability::WorkgroupMemoryExplicitLayoutKHR);
        if must_state {
            pointer.with_stride(Some(self.module.types().packed_size(pointer.pointee)))
        } else {
            pointer
        }
    }

    /// Folding can leave a negative index in code that never runs, but SPIR-V forbids one that is a constant.
    #[inline]
    fn index(&mut self, index: Value) -> Result<Id> {
        let id = self.value(index)?;
        match self.module.as_signed(index) {
            Some(..0) if !self.module.is_kernel() => {
                self.emit_typed(Opcode::CopyObject, self.module.type_of(index), &[id])
            }
            _ => Ok(id),
        }
    }

    fn untyped_chain(
        &mut self,
        result: Value,
        opcode: Opcode,
        parent: Pointer,
        mut reversed: Words,
    ) -> Result<Id> {
        self.check_may_reinterpret()?;
        reversed.push(self.type_id(self.pointee(parent))?);
        reversed.reverse();
        let untyped = parent.to(Type::VOID).with_stride(self.pointer_type_of(result)?.stride);
        let ty = self.pointer_type(untyped)?;
        let id = self.emit(opcode, ty, &reversed)?;
        self.spirv_types.insert(result, (id, SpirvType::Pointer(untyped)));
        Ok(id)
    }

    pub(super) fn cast(&mut self, inst: InstView) -> Result<()> {
        let module = self.module;
        let (source, result) = (inst.operand(0), inst.result());
        let (from, to) = (module.type_of(source), self.pointer_type_of(result)?);
        if module.pointer_of(source).is_none() {
            let address = self.value(source)?;
            let id = self.address_to_pointer(address, from, module.type_of(result))?;
            return self.define(inst, id);
        }
        let (id, held) = self.pointer(source)?;
        if module.is_kernel() {
            self.ids[result] = self.kernel_cast(id, held, to)?;
        } else if held.modes != to.modes {
            return Err(Error::unsupported("a cast to other modes in SPIR-V"));
        } else if (held.pointee, held.stride) == (to.pointee, to.stride) {
            self.ids[result] = id;
        } else if to.modes == Modes::GLOBAL && held.pointee != Type::VOID {
            self.emit_result(inst, Opcode::Bitcast, &[id])?;
        } else {
            self.spirv_types.insert(result, (id, SpirvType::Pointer(held)));
        }
        Ok(())
    }

    fn address_to_pointer(&mut self, address: Id, from: Type, to: Type) -> Result<Id> {
        let opcode =
            if self.module.types().is_vector(from) { self.bitcast_of_words() } else { Opcode::ConvertUToPtr };
        self.emit_typed(opcode, to, &[address])
    }

    /// A device address can be cast from and to two words, which only the KHR form of its extension allows.
    fn bitcast_of_words(&mut self) -> Opcode {
        if self.module.environment().version < Version(1, 5) && !self.module.is_kernel() {
            self.requirements.extension("SPV_KHR_physical_storage_buffer");
        }
        Opcode::Bitcast
    }

    fn two_words(&mut self) -> Result<Id> {
        let word = self.type_id(Type::U32)?;
        Ok(self.intern(Opcode::TypeVector, &[word, 2]))
    }

    /// A device address cannot be a constant, so null is made wherever it is used.
    pub(crate) fn null_address(&mut self, ty: Type) -> Result<Id> {
        let (words, zero, opcode) = (self.two_words()?, self.uint(0)?, self.bitcast_of_words());
        let address = self.emit(Opcode::CompositeConstruct, words, &[zero, zero])?;
        self.emit_typed(opcode, ty, &[address])
    }

    pub(super) fn address_of(&mut self, inst: InstView) -> Result<()> {
        let (types, ty) = (self.module.types(), inst.result_type());
        let (pointer, _) = self.pointer(inst.operand(0))?;
        let opcode = match (types.is_vector(ty), types.is_signed(ty) && !self.module.is_kernel()) {
            (true, _) => self.bitcast_of_words(),
            (false, true) => Opcode::Bitcast,
            (false, false) => Opcode::ConvertPtrToU,
        };
        self.emit_result(inst, opcode, &[pointer])
    }

    pub(super) fn compare_pointers(&mut self, inst: InstView) -> Result<()> {
        let (op, operands) = (*inst.op(), inst.operands());
        if self.module.is_kernel() {
            let id = self.compare_addresses(inst)?;
            return self.define(inst, id);
        } else if self.module.modes_of(operands[0]) != Modes::GLOBAL {
            return self.plain(inst, if op == Op::PtrEqual { Opcode::PtrEqual } else { Opcode::PtrDiff });
        } else if op == Op::PtrDiff {
            return Err(Error::unsupported(
                "the difference of device addresses, unless `global` memory is lowered",
            ));
        }
        // SPIR-V compares only logical pointers.
        let (words, bool, opcode) = (self.two_words()?, self.type_id(Type::BOOL)?, self.bitcast_of_words());
        let mut addresses = self.values(&operands)?;
        for address in &mut addresses {
            *address = self.emit(opcode, words, &[*address])?;
        }
        let two_bools = self.intern(Opcode::TypeVector, &[bool, 2]);
        let equal = self.emit(Opcode::IEqual, two_bools, &addresses)?;
        self.emit_result(inst, Opcode::All, &[equal])
    }

    pub(super) fn array_length(&mut self, inst: InstView) -> Result<()> {
        let Some((Op::DerefStruct(member), block)) = self.module.produced_by(inst.operand(0)) else {
            return Err(Error::unsupported("the length of an array that is not reached through its block"));
        };
        let ((id, held), parent) = (self.pointer(block[0])?, self.pointer_type_of(block[0])?);
        if parent.modes == Modes::UBO {
            let buffer = DerefPath::root_variable(self.module, block[0]);
            let name = buffer.map(|buffer| &self.module[buffer].name).filter(|name| !name.is_empty());
            let name =
                name.map_or_else(|| self.module.types().display(parent.pointee).to_string(), Name::to_string);
            return Err(Error::unsupported(format!(
                "the length of an unsized array in the uniform buffer `{name}`, which Vulkan does not tell"
            )));
        }
        let (types, ty) = (self.module.types(), inst.result_type());
        let unsigned = self.int_type(types.bits(ty).max(32), false);
        let length = if held.pointee == parent.pointee {
            self.emit(Opcode::ArrayLength, unsigned, &[id, member])?
        } else {
            let id = self.convert_pointer(id, held, held.to(Type::VOID).with_stride(held.stride))?;
            let block = self.type_id(parent.pointee)?;
            self.emit(Opcode::UntypedArrayLengthKHR, unsigned, &[block, id, member])?
        };
        match types.bits(ty) {
            ..32 => self.emit_result(inst, Opcode::SConvert, &[length]),
            _ if types.is_signed(ty) => self.emit_result(inst, Opcode::Bitcast, &[length]),
            _ => self.define(inst, length),
        }
    }
}

fn chain_opcode(is_typed: bool, steps_base: bool, in_bounds: bool) -> Opcode {
    match (is_typed, steps_base, in_bounds) {
        (true, false, false) => Opcode::AccessChain,
        (true, false, true) => Opcode::InBoundsAccessChain,
        // The in-bounds forms of these need a capability that Vulkan lacks.
        (true, true, _) => Opcode::PtrAccessChain,
        (false, true, _) => Opcode::UntypedPtrAccessChainKHR,
        (false, false, false) => Opcode::UntypedAccessChainKHR,
        (false, false, true) => Opcode::UntypedInBoundsAccessChainKHR,
    }
}
