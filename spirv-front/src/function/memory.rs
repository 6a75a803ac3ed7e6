//! Loads, stores, copies, atomics and barriers.

use rspirv::spirv::{self, MemoryAccess, Op as Opcode};
use tepui_ir::{
    Access, Alignment, Atomic, AtomicOp, Barrier, Error, Op, Qualifiers, Scope, Semantics, Type, TypeKind,
    Values,
};
use tepui_spirv::enumerants::{self, ACCESS_QUALIFIERS};
use tepui_spirv::ops;

use crate::binary::{Instruction, Result};
use crate::ids::ValueInfo;
use crate::reader::{Reader, ResultId};

/// The memory operands that promise an access not to alias others. They are dropped, with the id that follows each.
pub(super) const ALIAS_SCOPES: MemoryAccess =
    MemoryAccess::ALIAS_SCOPE_INTEL_MASK.union(MemoryAccess::NO_ALIAS_INTEL_MASK);

/// The atomic of an opcode. An increment or a decrement is an addition or a subtraction of 1.
pub(super) fn atomic_op(opcode: Opcode) -> Option<AtomicOp> {
    match opcode {
        Opcode::AtomicIIncrement => Some(AtomicOp::IAdd),
        Opcode::AtomicCompareExchangeWeak => Some(AtomicOp::CompareExchange),
        Opcode::AtomicIDecrement => Some(AtomicOp::ISub),
        _ => ops::atomic(opcode),
    }
}

impl<'w> Reader<'w> {
    #[inline(always)]
    pub(super) fn load(&mut self, mut instruction: Instruction) -> Result<()> {
        let result = self.result_id(&mut instruction)?;
        let source = self.value_info(instruction.word()?)?;
        let access = self.last_memory_operands(instruction, source)?.with(self.inherited(source));
        let pointer = self.accessed_as(source, result.declared)?;
        self.module.validate_signature(Op::Load(access), &[self.module.type_of(pointer)], &[result.ty])?;
        let (_, value) = self.emit_value_unchecked(Op::Load(access), &[pointer], result.ty);
        self.bind(result, value)
    }

    #[inline(always)]
    pub(super) fn store(&mut self, mut instruction: Instruction) -> Result<()> {
        let [target, value] = instruction.words()?;
        let (target, stored) = (self.value_info(target)?, self.value_info(value)?);
        let access = self.last_memory_operands(instruction, target)?.with(self.inherited(target));
        let operands = [self.accessed_as(target, stored.declared)?, self.as_declared(stored)?];
        let types = [self.module.type_of(operands[0]), self.module.type_of(operands[1])];
        if let Err(error) = self.module.validate_signature(Op::Store(access), &types, &[]) {
            return self.mismatched_store(access, operands, error);
        }
        self.emit_unchecked(Op::Store(access), &operands, &[]);
        Ok(())
    }

    /// The memory operands that end a load or a store. Most have none.
    #[inline(always)]
    fn last_memory_operands(&mut self, instruction: Instruction, pointer: ValueInfo) -> Result<Access> {
        if instruction.rest.is_empty() && !self.module.is_kernel() {
            return Ok(Access::default());
        }
        let mut rest = instruction;
        let (access, _) = self.memory_operands(&mut rest)?;
        rest.finish()?;
        self.with_c_alignment(access, instruction, pointer)
    }

    pub(super) fn copy_memory(&mut self, mut instruction: Instruction) -> Result<()> {
        let [target, source] = instruction.words()?;
        let (target, source) = (self.value_info(target)?, self.value_info(source)?);
        let mut stated = [instruction; 2];
        let (mut writes, visible_scope) = self.memory_operands(&mut instruction)?;
        let mut reads = writes;
        if instruction.rest.is_empty() {
            reads.scope = visible_scope;
        } else {
            stated[1] = instruction;
            reads = self.memory_operands(&mut instruction)?.0;
        }
        instruction.finish()?;
        writes = self.with_c_alignment(writes, stated[0], target)?;
        reads = self.with_c_alignment(reads, stated[1], source)?;
        writes.qualifiers -= Qualifiers::MAKE_VISIBLE;
        reads.qualifiers -= Qualifiers::MAKE_AVAILABLE;

        let pointees =
            [self.pointer_type_of(target.declared)?.pointee, self.pointer_type_of(source.declared)?.pointee];
        let copied = if pointees[0] == Type::VOID { pointees[1] } else { pointees[0] };
        let operands = [self.accessed_as(target, copied)?, self.accessed_as(source, copied)?];
        let op = Op::Copy(writes.with(self.inherited(target)), reads.with(self.inherited(source)));
        self.emit(op, &operands, &[]).map(drop)
    }

    /// The qualifiers that an access inherits from its variable, and from the members that it is in or covers.
    #[inline(always)]
    fn inherited(&self, pointer: ValueInfo) -> Qualifiers {
        // Most modules declare nothing volatile or coherent.
        let may_cover_any = !self.untraced_qualifiers.is_empty();
        pointer.qualifiers
            | if may_cover_any { self.module.covered_qualifiers(pointer.value) } else { Qualifiers::empty() }
    }

    /// Takes a set of memory operands, if there is one. Also gives the scope of `MakePointerVisible`, since
    /// a copy may state two scopes.
    #[inline(always)]
    fn memory_operands(&self, instruction: &mut Instruction) -> Result<(Access, Scope)> {
        match instruction.optional() {
            Some(bits) => self.stated_access(bits, instruction),
            None => Ok(Default::default()),
        }
    }

    fn stated_access(&self, bits: u32, instruction: &mut Instruction) -> Result<(Access, Scope)> {
        let mut access = Access::default();
        let mut mask = MemoryAccess::from_bits_retain(bits);
        if mask.contains(MemoryAccess::ALIGNED) {
            let bytes = instruction.word()?;
            // Older versions of glslang write 0 where they know nothing.
            ensure!(bytes.count_ones() <= 1, "an alignment must be a power of two");
            access.alignment = Alignment::new(bytes.max(1), 0);
        }
        let mut scope_if = |bit| {
            let scope = mask.contains(bit).then(|| instruction.word()).transpose()?.map(|id| self.scope(id));
            scope
                .map(|scope| scope.ok_or_else(|| Error::unsupported("an access whose scope is no constant")))
                .transpose()
        };
        let available = scope_if(MemoryAccess::MAKE_POINTER_AVAILABLE)?;
        let visible = scope_if(MemoryAccess::MAKE_POINTER_VISIBLE)?;
        access.scope = available.or(visible).unwrap_or_default();
        for &(qualifier, bit) in ACCESS_QUALIFIERS {
            access.qualifiers.set(qualifier, mask.contains(bit));
            mask -= bit;
        }
        for _ in (mask & ALIAS_SCOPES).iter() {
            instruction.word()?;
        }
        if !(mask - MemoryAccess::ALIGNED - ALIAS_SCOPES).is_empty() {
            return Err(Error::unsupported(format!("the memory operands {bits:#x}")));
        }
        Ok((access, visible.unwrap_or_default()))
    }

    /// The scope that an id holds, if it is a constant.
    pub(crate) fn scope(&self, id: u32) -> Option<Scope> {
        spirv::Scope::from_u32(self.constant_word(id)?).and_then(enumerants::scope)
    }

    pub(crate) fn semantics(&self, id: u32) -> Option<Semantics> {
        Semantics::from_bits(self.constant_word(id)?.try_into().ok()?)
    }

    pub(super) fn atomic(&mut self, result: Option<ResultId>, whole: Instruction<'w>) -> Result<()> {
        let mut instruction = whole;
        let op = atomic_op(whole.opcode).ok_or_else(|| Error::unsupported("this atomic"))?;
        let [pointer, scope, semantics] = instruction.words()?;
        let has_failure = op == AtomicOp::CompareExchange;
        let failure =
            if has_failure { self.semantics(instruction.word()?) } else { Some(Semantics::empty()) };
        let (Some(scope), Some(semantics), Some(failure)) =
            (self.scope(scope), self.semantics(semantics), failure)
        else {
            return self.core_intrinsic(result, whole);
        };
        let target = self.value_info(pointer)?;
        let mut atomic = Atomic::new(op, scope, self.with_own_memory(semantics, target));
        atomic.failure = self.with_own_memory(failure, target);
        atomic.access = Access::default().with(target.qualifiers);

        let mut data = self.values(instruction.rest)?;
        let ty = result.map(|result| result.ty).or(data.first().map(|&value| self.module.type_of(value)));
        let ty = ty.ok_or_else(|| Error::invalid("it has too few operands"))?;
        if matches!(whole.opcode, Opcode::AtomicIIncrement | Opcode::AtomicIDecrement) {
            ensure!(self.module.types().is_int(ty), "its result must be an integer");
            data.push(self.module.const_bits(ty, 1));
        }
        if data.iter().any(|&value| self.module.type_of(value) != ty) {
            self.match_signedness(&mut data, ty)?;
        }
        let operands: Values = [self.accessed_as(target, ty)?].iter().chain(&data).copied().collect();
        match result {
            Some(result) => self.emit_result(result, Op::Atomic(atomic), &operands),
            None => self.emit(Op::Atomic(atomic), &operands, &[]).map(drop),
        }
    }

    pub(super) fn barrier(&mut self, whole: Instruction<'w>) -> Result<()> {
        let mut instruction = whole;
        let waits = whole.opcode == Opcode::ControlBarrier;
        let execution = if waits { self.scope(instruction.word()?) } else { None };
        let [scope, semantics] = instruction.last_words()?;
        match (self.scope(scope), self.semantics(semantics)) {
            (Some(scope), Some(semantics)) if execution.is_some() == waits => {
                // Compilers write OpenCL's `barrier` as sequentially consistent, which it is not.
                let semantics = if waits { semantics } else { self.with_both_regions(semantics) };
                self.emit(Op::Barrier(Barrier::new(execution, scope, semantics)), &[], &[]).map(drop)
            }
            _ => self.core_intrinsic(None, whole),
        }
    }

    pub(super) fn array_length(&mut self, result: ResultId, mut instruction: Instruction) -> Result<()> {
        let is_typed = instruction.opcode == Opcode::ArrayLength;
        let block = self.chain_base(&mut instruction, is_typed)?.value;
        let [index] = instruction.last_words()?;
        let pointer = self.pointer_type_of(self.module.type_of(block))?;
        let member = self.module.types().members(pointer.pointee).get(index as usize);
        let member = member.ok_or_else(|| Error::invalid(format!("its struct has no member {index}")))?.ty;
        let ty = self.intern(TypeKind::Pointer(pointer.to(member)));
        let array = self.emit_value(Op::DerefStruct(index), &[block], ty)?;
        self.emit_result(result, Op::ArrayLength, &[array])
    }
}
