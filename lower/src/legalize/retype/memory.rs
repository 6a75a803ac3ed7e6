//! Retypes the loads, stores and copies of memory in which data has another form than it has in values.
//!
//! ```text
//! %on: bool = load %pointer  // in a buffer  =>  %word: u32 = load %pointer
//!                                                %on: bool = ine %word, 0
//! ```
//!
//! An aggregate whose scalars need converting is moved part by part, since a target that lacks a type cannot load a
//! struct that holds it. A long array is copied in a loop, by way of a local variable.

use tepui_ir::{
    Access, Alignment, AtomicOp, Builder, Error, Inst, Modes, Op, Type, TypeKind, Types, Value, Values,
};

use super::TypeConverter;
use super::convert::Direction::{Decode, Encode};
use super::types::Form;
use crate::legalize::type_rules::TypeRules;

/// The most elements of an array, or of arrays within arrays, that are moved without a loop.
const LONGEST_UNROLLED: u32 = 16;

/// The memory that an access goes to: the retyped pointer, the type that it pointed to before, and the memory's form.
#[derive(Clone, Copy)]
struct MemoryRef {
    pointer: Value,
    old: Type,
    form: Form,
    access: Access,
}

impl MemoryRef {
    /// The part at a fixed index, or the element that `index` picks.
    fn part(self, b: &mut Builder, position: u32, index: Option<Value>) -> Self {
        let pointer = match index {
            Some(index) => b.deref_array(self.pointer, index),
            None => b.deref_part(self.pointer, position),
        };
        if let (Some(parent), Some(child)) = (b.producer(self.pointer), b.producer(pointer)) {
            let flags = b.flags(parent) & tepui_ir::Flags::NON_UNIFORM;
            b.set_flags(child, flags);
        }
        let old = b.types().part(self.old, position).unwrap_or(self.old);
        let declared =
            b.types().members(self.old).get(position as usize).map(|member| member.attributes.qualifiers);
        let access = self.access.aligned(Alignment::default()).with(declared.unwrap_or_default());
        Self { pointer, old, access, ..self }
    }

    fn stored_type(self, b: &Builder) -> Type {
        b.pointer_of(self.pointer).map_or(Type::VOID, |pointer| b.types().bare(pointer.pointee))
    }
}

impl TypeConverter {
    pub(super) fn retype_access(&mut self, b: &mut Builder, inst: Inst) -> Result<Option<Values>, Error> {
        let operands = b.operands(inst);
        match b.op(inst) {
            Op::Load(access) => {
                let (memory, result) = (self.memory_at(b, operands[0], access)?, b.result(inst));
                let ty = b.type_of(result);
                if memory.stored_type(b) == ty {
                    return Ok(None);
                }
                let value = self.load(b, memory, ty)?;
                if let Some((Op::Alu(tepui_ir::AluOp::UConvert), loaded)) = b.produced_by(value) {
                    self.note_loaded(b, result, loaded[0]);
                }
                Ok(Some(value.into()))
            }
            Op::Store(access) => {
                let (memory, value) = (self.memory_at(b, operands[0], access)?, self.held(b, operands[1])?);
                self.store(b, memory, value)?;
                Ok(Some(Values::new()))
            }
            Op::Copy(to, from) => {
                let (target, source) =
                    (self.memory_at(b, operands[0], to)?, self.memory_at(b, operands[1], from)?);
                if !self.converts(b, target) && !self.converts(b, source) {
                    return Ok(None);
                }
                self.copy(b, target, source)?;
                Ok(Some(Values::new()))
            }
            _ => Ok(None),
        }
    }

    fn memory_at(&mut self, b: &mut Builder, pointer: Value, access: Access) -> Result<MemoryRef, Error> {
        let old = b
            .types()
            .as_pointer(self.old_type(b, pointer))
            .ok_or_else(|| Error::invalid("expected a pointer"))?;
        Ok(MemoryRef {
            pointer: self.held(b, pointer)?,
            old: old.pointee,
            form: self.types.form_of(old.modes),
            access,
        })
    }

    fn converts(&mut self, b: &mut Builder, memory: MemoryRef) -> bool {
        self.types.converts(b, memory.old, memory.form)
    }

    /// Whether the memory is read or written in one access, rather than part by part.
    fn is_whole(&mut self, b: &mut Builder, memory: MemoryRef) -> bool {
        let is_single = b.types().is_primitive(memory.old) && b.types().lanes(memory.old) == 1;
        let is_carried_whole =
            b.types().is_primitive(memory.old) && b.types().is_primitive(memory.stored_type(b));
        let is_scalar = is_single && (b.types().is_scalar(memory.old) || self.types.rules.lacks_lanes(1));
        is_scalar || is_carried_whole || !self.converts(b, memory)
    }

    fn load(&mut self, b: &mut Builder, memory: MemoryRef, ty: Type) -> Result<Value, Error> {
        self.growth.visit(b)?;
        if self.is_whole(b, memory) {
            let loaded = b.load_with(memory.pointer, memory.access);
            return match self.converts(b, memory) {
                true => self.convert(b, loaded, memory.old, ty, Decode),
                false => Ok(reshape(b, loaded, ty)),
            };
        }
        let Some(count) = unrolled_count(b, memory.old)? else {
            let temporary = temporary(b, memory, ty);
            self.copy(b, temporary, memory)?;
            return Ok(b.load(temporary.pointer));
        };
        let part = |index| {
            let (memory, ty) = (memory.part(b, index, None), b.types().part(ty, index).unwrap_or(ty));
            self.load(b, memory, ty)
        };
        let parts: Values = (0..count).map(part).collect::<Result<_, _>>()?;
        Ok(b.construct(ty, &parts))
    }

    fn store(&mut self, b: &mut Builder, memory: MemoryRef, value: Value) -> Result<(), Error> {
        self.growth.visit(b)?;
        if self.is_whole(b, memory) {
            let ty = memory.stored_type(b);
            let stored = match self.converts(b, memory) {
                true => self.convert(b, value, memory.old, ty, Encode)?,
                false => reshape(b, value, ty),
            };
            b.store_with(memory.pointer, stored, memory.access);
            return Ok(());
        }
        let Some(count) = unrolled_count(b, memory.old)? else {
            let temporary = temporary(b, memory, b.type_of(value));
            b.store(temporary.pointer, value);
            return self.copy(b, memory, temporary);
        };
        (0..count).try_for_each(|index| {
            let (memory, part) = (memory.part(b, index, None), b.part(value, index));
            self.store(b, memory, part)
        })
    }

    fn copy(&mut self, b: &mut Builder, target: MemoryRef, source: MemoryRef) -> Result<(), Error> {
        self.growth.visit(b)?;
        let TypeKind::Array { length: Some(length), .. } = b.types().kind(source.old) else {
            let bare = b.types().bare(source.old);
            if let Some(members) = b.types().as_struct(bare).map(|definition| definition.members.len() as u32)
            {
                return (0..members).try_for_each(|index| {
                    let (target, source) = (target.part(b, index, None), source.part(b, index, None));
                    self.copy(b, target, source)
                });
            }
            let ty = self.types.legal(b, bare, Form::Value);
            let value = self.load(b, source, ty)?;
            return self.store(b, target, value);
        };
        let count = b.extent_value(length);
        let count = b.zero_extend(count, Type::U32);
        let mut outcome = Ok(());
        b.for_each_index(count, |b, index| {
            let (target, source) = (target.part(b, 0, Some(index)), source.part(b, 0, Some(index)));
            outcome = self.copy(b, target, source);
        });
        outcome
    }
}

fn reshape(b: &mut Builder, value: Value, ty: Type) -> Value {
    if b.type_of(value) == ty { value } else { b.typed(Op::Reshape, &[value], ty) }
}

/// How many parts to move one by one. `None` for an array that is to go in a loop.
fn unrolled_count(b: &Builder, ty: Type) -> Result<Option<u32>, Error> {
    let has_locals = !(b.properties().laid_out | b.properties().lowered).intersects(Modes::FUNCTION);
    let (mut inner, mut elements) = (ty, 1u32);
    while let TypeKind::Array { element, .. } = b.types().kind(inner) {
        (inner, elements) = (element, elements.saturating_mul(b.types().part_count(inner).unwrap_or(1)));
    }
    match b.types().part_count(ty) {
        Some(count) if elements <= LONGEST_UNROLLED || !has_locals => Ok(Some(count)),
        _ if has_locals => Ok(None),
        _ => {
            Err(Error::unsupported("converting an array of no fixed length once function memory is laid out"))
        }
    }
}

fn temporary(b: &mut Builder, like: MemoryRef, ty: Type) -> MemoryRef {
    MemoryRef { pointer: b.local("", ty), old: like.old, form: Form::Value, access: Access::default() }
}

/// Refuses an atomic that would reach padding bits, or that is on words.
pub(super) fn check_atomic(types: &Types, rules: TypeRules, op: AtomicOp, ty: Type) -> Result<(), Error> {
    use AtomicOp::*;
    let stays_in_its_bits = matches!(op, Load | Store | Exchange | IAnd | IOr | IXor)
        && types.is_scalar(ty)
        && rules.stores_natively(crate::legalize::type_rules::memory_bits(types.bits(ty)));
    if rules.lacks_in_memory(types, ty) && !stays_in_its_bits {
        return Err(Error::unsupported(format!(
            "an atomic `{op}` on {}, which the target lacks",
            types.display(ty)
        )));
    }
    Ok(())
}
