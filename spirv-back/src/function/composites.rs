//! Writes the instructions that build composites and take them apart, in whichever [`SpirvType`] they have.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Error, InstView, Op, Shuffle, Type, Value, Version};

use crate::section::{Id, Words};
use crate::writer::{Result, SpirvType, Writer};

impl Writer<'_> {
    /// The id of a value, and the type that it has in SPIR-V.
    #[inline]
    fn held(&mut self, value: Value) -> Result<(Id, Type)> {
        if self.ids[value] == 0
            && let Some(&(id, SpirvType::Aggregate(ty))) = self.spirv_types.get(&value)
        {
            return Ok((id, ty));
        }
        Ok((self.value(value)?, self.module.type_of(value)))
    }

    /// The id of a value converted to `ty`, which differs from the value's own type at most in layout.
    #[inline]
    pub(crate) fn value_as(&mut self, value: Value, ty: Type) -> Result<Id> {
        if !self.module.types().is_aggregate(ty) {
            return self.value(value);
        } else if self.module.constant(value).is_some() {
            return self.constant_as(value, ty);
        }
        let (id, held) = self.held(value)?;
        self.convert_aggregate(id, held, ty)
    }

    /// Makes a new id an instruction's one result. Its type `ty` may differ from the result's in layout.
    #[inline]
    pub(super) fn define_as(&mut self, inst: InstView, id: Id, ty: Type) -> Result<()> {
        self.hold(inst.result(), id, ty);
        self.annotate_result(inst, id)
    }

    #[inline]
    fn hold(&mut self, value: Value, id: Id, ty: Type) {
        if ty == self.module.type_of(value) || !self.module.types().is_aggregate(ty) {
            self.ids[value] = id;
        } else {
            self.spirv_types.insert(value, (id, SpirvType::Aggregate(ty)));
        }
    }

    pub(crate) fn convert_aggregate(&mut self, id: Id, from: Type, to: Type) -> Result<Id> {
        let (types, ty) = (self.module.types(), self.type_id(to)?);
        if self.type_id(from)? == ty {
            return Ok(id);
        } else if self.module.environment().version >= Version(1, 4) && !self.at_module_level {
            return self.emit(Opcode::CopyLogical, ty, &[id]);
        }
        let count = spend(types.part_count(to), &mut self.parts_left, || {
            format!("changing the layout of a whole {}", types.display(to))
        })?;
        let mut parts = Words::new();
        for index in 0..count {
            let (from, to) = (self.part_type(from, index)?, self.part_type(to, index)?);
            let part = self.emit_typed(Opcode::CompositeExtract, from, &[id, index])?;
            parts.push(self.convert_aggregate(part, from, to)?);
        }
        self.emit(Opcode::CompositeConstruct, ty, &parts)
    }

    #[inline]
    fn part_type(&self, ty: Type, index: u32) -> Result<Type> {
        self.module.types().part(ty, index).ok_or_else(|| Error::invalid(format!("there is no part {index}")))
    }

    pub(super) fn reshape(&mut self, inst: InstView) -> Result<()> {
        let (id, ty) = self.held(inst.operand(0))?;
        self.hold(inst.result(), id, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn extract(&mut self, inst: InstView, index: u32) -> Result<()> {
        match self.ids[inst.operand(0)] {
            _ if !self.is_needed(inst.result()) => Ok(()),
            whole @ 1.. if self.module.types().is_primitive(inst.result_type()) => {
                self.emit_fixed(inst, Opcode::CompositeExtract, [whole, index])
            }
            _ => self.extract_chain(inst),
        }
    }

    /// Writes an `extract` together with those that lead to it and are needed for nothing else.
    #[inline(never)]
    fn extract_chain(&mut self, inst: InstView) -> Result<()> {
        let (module, mut whole) = (self.module, inst.result());
        // The operands are gathered from the last index back to the composite.
        let (mut operands, mut step) = (Words::new(), inst);
        while let &Op::Extract(index) = step.op() {
            operands.push(index);
            whole = step.operand(0);
            if self.is_needed(whole) || module.is_module_level(whole) {
                break;
            }
            let Some(producer) = module.producer(whole) else { break };
            step = module.view(producer);
        }
        let (id, held) = self.held(whole)?;
        operands.push(id);
        operands.reverse();
        let mut ty = inst.result_type();
        if module.types().is_aggregate(ty) {
            ty = operands[1..].iter().try_fold(held, |whole, &index| self.part_type(whole, index))?;
        }
        let id = self.emit_typed(Opcode::CompositeExtract, ty, &operands)?;
        self.define_as(inst, id, ty)
    }

    pub(super) fn insert(&mut self, inst: InstView, index: u32) -> Result<()> {
        let (whole, ty) = self.held(inst.operand(0))?;
        let part = self.value_as(inst.operand(1), self.part_type(ty, index)?)?;
        let id = self.emit_typed(Opcode::CompositeInsert, ty, &[part, whole, index])?;
        self.define_as(inst, id, ty)
    }

    #[inline(never)]
    pub(super) fn construct(&mut self, inst: InstView) -> Result<()> {
        let (types, ty) = (self.module.types(), inst.result_type());
        if !types.is_aggregate(ty) && inst.operand_count() > 1 {
            if self.module.is_kernel() {
                return self
                    .lanes_of_parts(inst)
                    .and_then(|lanes| self.emit_result(inst, Opcode::CompositeConstruct, &lanes));
            }
            return self.plain(inst, Opcode::CompositeConstruct);
        }
        let parts = inst.operands();
        if types.is_vector(ty) {
            let part = self.value(parts[0])?;
            if types.is_vector(self.module.type_of(parts[0])) {
                self.ids[inst.result()] = part;
                return Ok(());
            }
            return self.emit_result(
                inst,
                Opcode::CompositeConstruct,
                &Words::from_elem(part, types.lanes(ty) as usize),
            );
        }
        let ty = self.lookahead.stored_as.get(&inst.result()).copied().unwrap_or(ty);
        let mut ids = Words::new();
        for (&part, index) in parts.iter().zip(0..) {
            ids.push(self.value_as(part, self.part_type(ty, index)?)?);
        }
        let id = self.emit_typed(Opcode::CompositeConstruct, ty, &ids)?;
        self.define_as(inst, id, ty)
    }

    pub(super) fn shuffle(&mut self, inst: InstView, shuffle: Shuffle) -> Result<()> {
        let mut operands = self.values(&inst.operands())?;
        let number = |&lane: &u8| if lane == Shuffle::UNDEFINED { u32::MAX } else { lane.into() };
        operands.extend(shuffle.lanes().iter().map(number));
        self.emit_result(inst, Opcode::VectorShuffle, &operands)
    }

    /// Before SPIR-V 1.4, `OpSelect` takes only scalars, pointers, and vectors with a condition for each lane.
    pub(super) fn select_by_parts(&mut self, condition: Id, [a, b]: [Id; 2], ty: Type) -> Result<Id> {
        let types = self.module.types();
        if types.is_vector(ty) {
            let bool = self.type_id(Type::BOOL)?;
            let bools = self.vector_type(bool, types.lanes(ty))?;
            let conditions = Words::from_elem(condition, types.lanes(ty) as usize);
            let conditions = self.emit(Opcode::CompositeConstruct, bools, &conditions)?;
            return self.emit_typed(Opcode::Select, ty, &[conditions, a, b]);
        } else if !types.is_aggregate(ty) && !types.is_matrix(ty) {
            return self.emit_typed(Opcode::Select, ty, &[condition, a, b]);
        }
        let count = spend(types.part_count(ty), &mut self.parts_left, || {
            format!("selecting a whole {}", types.display(ty))
        })?;
        let mut parts = Words::new();
        for index in 0..count {
            let ty = self.part_type(ty, index)?;
            let a = self.emit_typed(Opcode::CompositeExtract, ty, &[a, index])?;
            let b = self.emit_typed(Opcode::CompositeExtract, ty, &[b, index])?;
            parts.push(self.select_by_parts(condition, [a, b], ty)?);
        }
        self.emit_typed(Opcode::CompositeConstruct, ty, &parts)
    }
}

/// Takes a count of parts from the budget, if it is a number and there is that much left.
fn spend(count: Option<u32>, budget: &mut usize, what: impl FnOnce() -> String) -> Result<u32> {
    let count = count.filter(|&count| count as usize <= *budget);
    let count = count.ok_or_else(|| {
        Error::unsupported(format!(
            "{}, given its length and what else has been taken apart, before SPIR-V 1.4",
            what()
        ))
    })?;
    *budget -= count as usize;
    Ok(count)
}
