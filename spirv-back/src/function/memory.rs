//! Loads, stores, copies, atomics and barriers.

use rspirv::spirv::{MemoryAccess, Op as Opcode};
use tepui_ir::analysis::DerefPath;
use tepui_ir::analysis::logical::broken_by_atomic;
use tepui_ir::{
    Access, Atomic, AtomicOp, Barrier, Capability, DecorationKind, Error, InstView, MemoryModel, Modes, Op,
    Qualifiers, Scope, Semantics, Type, Value, Version,
};
use tepui_spirv::enumerants::{self, ACCESS_QUALIFIERS};
use tepui_spirv::ops;

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl Writer<'_> {
    #[inline(always)]
    pub(super) fn load(&mut self, inst: InstView, access: Access) -> Result<()> {
        let (source, types, ty) = (inst.operand(0), self.module.types(), inst.result_type());
        if types.is_primitive(ty) && !self.needs_memory_operands(source, access) {
            let pointer = self.accessed(source)?;
            return self.emit_fixed(inst, Opcode::Load, [pointer]);
        }
        self.any_load(inst, access)
    }

    #[inline(never)]
    fn any_load(&mut self, inst: InstView, access: Access) -> Result<()> {
        if self.is_made_at_each_use(inst) {
            return Ok(());
        }
        let (id, ty) = self.load_from(inst.operand(0), access)?;
        self.define_as(inst, id, ty)
    }

    /// The loaded id, and its type, which keeps the memory's layout.
    #[inline]
    pub(super) fn load_from(&mut self, source: Value, access: Access) -> Result<(Id, Type)> {
        let ty = self.pointee(self.pointer_type_of(source)?);
        let mut operands = Words::new();
        operands.push(self.accessed(source)?);
        self.memory_operands(source, access, Qualifiers::MAKE_AVAILABLE, &mut operands)?;
        Ok((self.emit_typed(Opcode::Load, ty, &operands)?, ty))
    }

    #[inline(always)]
    pub(super) fn store(&mut self, inst: InstView, access: Access) -> Result<()> {
        let (target, value) = (inst.operand(0), inst.operand(1));
        if self.module.types().is_primitive(self.module.type_of(value))
            && !self.needs_memory_operands(target, access)
        {
            let (value, pointer) = (self.value(value)?, self.accessed(target)?);
            self.code.add(Opcode::Store, [pointer, value]);
            return Ok(());
        }
        self.any_store(inst, access)
    }

    #[inline(never)]
    fn any_store(&mut self, inst: InstView, access: Access) -> Result<()> {
        let target = inst.operand(0);
        let value = self.value_as(inst.operand(1), self.pointee(self.pointer_type_of(target)?))?;
        self.store_to(target, value, access)
    }

    #[inline]
    fn store_to(&mut self, target: Value, value: Id, access: Access) -> Result<()> {
        let (pointer, mut options) = (self.accessed(target)?, Words::new());
        self.memory_operands(target, access, Qualifiers::MAKE_VISIBLE, &mut options)?;
        self.code.add_list(Opcode::Store, [pointer, value], &options);
        Ok(())
    }

    pub(super) fn copy(&mut self, inst: InstView, writes: Access, reads: Access) -> Result<()> {
        let (target, source) = (inst.operand(0), inst.operand(1));
        let (to, from) =
            (self.pointee(self.pointer_type_of(target)?), self.pointee(self.pointer_type_of(source)?));
        let mut options = [Words::new(), Words::new()];
        self.memory_operands(target, writes, Qualifiers::MAKE_VISIBLE, &mut options[0])?;
        self.memory_operands(source, reads, Qualifiers::MAKE_AVAILABLE, &mut options[1])?;
        let has_options = options.iter().any(|words| !words.is_empty());
        // With a device address at one end, the other would have to state an alignment too.
        let is_address = |pointer| self.module.modes_of(pointer) == Modes::GLOBAL || self.module.is_kernel();
        let is_one_instruction = to == from
            && is_address(target) == is_address(source)
            && !self.is_untyped(target)
            && !self.is_untyped(source)
            && (!has_options || self.module.environment().version >= Version(1, 4));
        if !is_one_instruction {
            let (loaded, _) = self.load_from(source, reads)?;
            let converted = self.convert_aggregate(loaded, from, to)?;
            return self.store_to(target, converted, writes);
        }
        options.iter_mut().filter(|words| has_options && words.is_empty()).for_each(|words| words.push(0));
        let pointers = [self.accessed(target)?, self.accessed(source)?];
        self.code.add_list(Opcode::CopyMemory, pointers, &options.concat());
        Ok(())
    }

    /// Appends the memory operands of an access, if it needs any. `without` is for the other direction.
    #[inline]
    fn memory_operands(
        &mut self,
        pointer: Value,
        access: Access,
        without: Qualifiers,
        words: &mut Words,
    ) -> Result<()> {
        if !self.needs_memory_operands(pointer, access) {
            return Ok(());
        }
        let states_alignment = self.must_state_alignment(pointer);
        let mut qualifiers = access.qualifiers - without;
        // On an image's variable, these are about its texels rather than its handle.
        if self.module.modes_of(pointer) == Modes::UNIFORM {
            qualifiers -= Qualifiers::DECLARED;
        }
        self.declare_coherence(pointer, qualifiers);
        let stated = ACCESS_QUALIFIERS.iter().filter(|&&(qualifier, _)| qualifiers.contains(qualifier));
        let mut mask: MemoryAccess = stated.map(|&(_, bit)| bit).collect();
        mask.set(MemoryAccess::ALIGNED, states_alignment);
        if !mask.is_empty() {
            words.push(mask.bits());
        }
        if states_alignment {
            // A member of a kernel's packed struct is aligned only as its access states.
            let scalars = if self.module.is_kernel() {
                1
            } else {
                self.scalar_alignment(self.pointer_type_of(pointer)?.pointee)
            };
            words.push(access.alignment.bytes().max(scalars));
        }
        if qualifiers.intersects(Qualifiers::MAKE_AVAILABLE | Qualifiers::MAKE_VISIBLE) {
            words.push(self.scope(access.scope)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn needs_memory_operands(&self, pointer: Value, access: Access) -> bool {
        !access.qualifiers.is_empty() || self.must_state_alignment(pointer)
    }

    #[inline(always)]
    fn must_state_alignment(&self, pointer: Value) -> bool {
        let types = self.module.types();
        types.held_pointers(self.module.type_of(pointer)) == Modes::GLOBAL
            || self.module.is_kernel()
            || self.lookahead.has_intrinsics && self.is_raw_chain(pointer)
    }

    /// Whether the pointer is an `OpRawAccessChainNV`.
    #[inline(never)]
    fn is_raw_chain(&self, pointer: Value) -> bool {
        let module = self.module;
        matches!(module.producing_op(pointer), Some(&Op::Intrinsic(row)) if &*module[row].name == "spv.RawAccessChainNV")
    }

    /// Under the GLSL memory model an access cannot be marked coherent. So this decorates its buffer `Coherent`,
    /// unless the buffer or a member on the way is already.
    fn declare_coherence(&mut self, pointer: Value, qualifiers: Qualifiers) {
        let module = self.module;
        if !qualifiers.contains(Qualifiers::COHERENT)
            || module.modes_of(pointer) != Modes::SSBO
            || module.environment().memory_model != MemoryModel::Glsl450
        {
            return;
        }
        let path = DerefPath::new(module, pointer);
        let Some(variable) = path.variable() else { return };
        let members = path.steps().iter().filter_map(|&step| match module.op(step) {
            Op::DerefStruct(index) => module
                .types()
                .members(module.pointer_of(module.operand(step, 0))?.pointee)
                .get(index as usize),
            _ => None,
        });
        let mut declared = members.map(|member| &member.attributes).chain([&module[variable].attributes]);
        if !declared.any(|attributes| attributes.qualifiers.contains(Qualifiers::COHERENT))
            && !module.covered_qualifiers(pointer).contains(Qualifiers::COHERENT)
            && !std::mem::replace(&mut self.declared.made_coherent[variable], true)
        {
            self.decorate(Target::Whole(self.variables[variable]), DecorationKind::Coherent, []);
        }
    }

    /// The size of the largest scalar in a type.
    fn scalar_alignment(&mut self, ty: Type) -> u32 {
        let types = self.module.types();
        if self.declared.alignments[ty] == 0 {
            let parts = types.element(ty).into_iter().chain(types.members(ty).iter().map(|member| member.ty));
            let largest = parts.map(|part| self.scalar_alignment(part)).max();
            self.declared.alignments[ty] = largest.or(types.scalar_size(ty)).unwrap_or(1);
        }
        self.declared.alignments[ty]
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Result<Id> {
        let number =
            enumerants::spirv_scope(scope).ok_or_else(|| Error::unsupported(format!("the scope {scope}")))?;
        if scope == Scope::Device && self.module.environment().memory_model == MemoryModel::Vulkan {
            self.requirements.capability(Capability::VulkanMemoryModelDeviceScope);
        }
        self.uint(number as u32)
    }

    pub(super) fn atomic(&mut self, inst: InstView, atomic: Atomic) -> Result<()> {
        let opcode =
            ops::atomic_opcode(atomic.op).ok_or_else(|| Error::unsupported("this atomic in SPIR-V"))?;
        let values = inst.operands();
        let pointer = self.pointer_type_of(values[0])?;
        if let Some(rule) = broken_by_atomic(self.module, pointer.modes) {
            return Err(Error::invalid(rule));
        }
        self.require_atomic(atomic.op, pointer.pointee);
        // Under the GLSL450 model, `Volatile` is declared on the variable instead.
        let is_volatile = atomic.access.qualifiers.contains(Qualifiers::VOLATILE)
            && self.module.environment().memory_model == MemoryModel::Vulkan;
        let volatile = if is_volatile { Semantics::VOLATILE } else { Semantics::empty() };
        let mut operands = Words::new();
        operands.extend([
            self.accessed(values[0])?,
            self.scope(atomic.scope)?,
            self.uint((atomic.semantics | volatile).bits().into())?,
        ]);
        if atomic.op == AtomicOp::CompareExchange {
            operands.push(self.uint((atomic.failure | volatile).bits().into())?);
        }
        operands.extend(self.values(&values[1..])?);
        if atomic.op == AtomicOp::Store {
            self.code.add_list(opcode, [], &operands);
            return Ok(());
        }
        self.emit_result(inst, opcode, &operands)
    }

    fn require_atomic(&mut self, op: AtomicOp, ty: Type) {
        self.requirements.capability(match (op, ty) {
            (_, Type::U64 | Type::I64) => Capability::Int64Atomics,
            (AtomicOp::FAdd, Type::F16) => Capability::AtomicFloat16AddEXT,
            (AtomicOp::FAdd, Type::F32) => Capability::AtomicFloat32AddEXT,
            (AtomicOp::FAdd, Type::F64) => Capability::AtomicFloat64AddEXT,
            (AtomicOp::FMin | AtomicOp::FMax, Type::F16) => Capability::AtomicFloat16MinMaxEXT,
            (AtomicOp::FMin | AtomicOp::FMax, Type::F32) => Capability::AtomicFloat32MinMaxEXT,
            (AtomicOp::FMin | AtomicOp::FMax, Type::F64) => Capability::AtomicFloat64MinMaxEXT,
            _ => return,
        });
    }

    pub(super) fn barrier(&mut self, barrier: Barrier) -> Result<()> {
        let memory = [self.scope(barrier.scope)?, self.uint(barrier.semantics.bits().into())?];
        match barrier.execution {
            Some(scope) => {
                let execution = self.scope(scope)?;
                self.code.add_list(Opcode::ControlBarrier, [execution], &memory);
            }
            None => self.code.add(Opcode::MemoryBarrier, memory),
        }
        Ok(())
    }
}
