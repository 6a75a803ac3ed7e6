//! Values: their types, their definitions, and replacing one by another.
//!
//! Replacing a value only notes where it is forwarded to. Every accessor follows that note, so no caller
//! sees a stale operand and no use list has to be kept.

use super::Module;
use crate::arena::Arena;
use crate::{AluOp, Constant, Extent, Inst, Modes, Op, Pointer, Qualifiers, Region, Type, Value, Values};

#[derive(Clone, Copy, Debug)]
pub(super) struct ValueData {
    pub(super) ty: Type,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Result(Inst, u32),
    Parameter(Region, u32),
    Constant(u32),
    Forwarded(Value),
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// It is the instruction's result at this index.
    Result(Inst, usize),
    /// It is the region's parameter at this index.
    Parameter(Region, usize),
    /// It is a constant; see [`Module::constant`].
    Constant,
}

impl Module {
    /// The value's type.
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Changes the type of a result or a parameter.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
    }

    /// The value's type, if that is a pointer.
    #[inline]
    pub fn pointer_of(&self, value: Value) -> Option<Pointer> {
        self.types.as_pointer(self.type_of(value))
    }

    /// The modes that a pointer may point into; none for other values.
    #[inline]
    pub fn modes_of(&self, value: Value) -> Modes {
        self.pointer_of(value).map_or(Modes::empty(), |pointer| pointer.modes)
    }

    /// The qualifiers that an access through the pointer must carry because a member of the pointee, at any depth,
    /// is declared volatile or coherent.
    #[inline]
    pub fn covered_qualifiers(&self, pointer: Value) -> Qualifiers {
        let held = self.pointer_of(pointer).map(|pointer| self.types.held_qualifiers(pointer.pointee));
        held.unwrap_or_default() & (Qualifiers::VOLATILE | Qualifiers::COHERENT)
    }

    /// Whether the value's definition has not been removed.
    pub fn has_value(&self, value: Value) -> bool {
        self.values.contains(self.resolve(value))
    }

    /// Where the value, or what has replaced it, comes from.
    #[inline]
    pub fn definition(&self, value: Value) -> Definition {
        match self.origin(value) {
            Origin::Result(inst, index) => Definition::Result(inst, index as usize),
            Origin::Parameter(region, index) => Definition::Parameter(region, index as usize),
            Origin::Constant(_) | Origin::Forwarded(_) => Definition::Constant,
        }
    }

    /// The instruction that the value is a result of.
    #[inline]
    pub fn producer(&self, value: Value) -> Option<Inst> {
        match self.origin(value) {
            Origin::Result(inst, _) => Some(inst),
            _ => None,
        }
    }

    /// The op and operands of the instruction that the value is a result of, to match on.
    #[inline]
    pub fn produced_by(&self, value: Value) -> Option<(Op, Values)> {
        self.producer(value).map(|inst| (self.op(inst), self.operands(inst)))
    }

    /// The operands, if the value is the result of that ALU op.
    ///
    /// # Panics
    ///
    /// If the op does not take `N` operands, whether or not the value matches.
    #[inline]
    #[track_caller]
    pub fn match_alu<const N: usize>(&self, value: Value, op: AluOp) -> Option<[Value; N]> {
        op.assert_arity(N);
        let inst = self.producer(value).filter(|&inst| matches!(self.op(inst), Op::Alu(it) if it == op))?;
        self.operands(inst)[..].try_into().ok()
    }

    /// The value's contents, if it is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Constant> {
        match self.origin(value) {
            Origin::Constant(index) => Some(&self.constants[index as usize]),
            _ => None,
        }
    }

    /// Whether the value is a constant, or an expression over specialization constants.
    #[inline]
    pub fn is_module_level(&self, value: Value) -> bool {
        match self.origin(value) {
            Origin::Result(inst, _) => self.parent(inst) == self.globals,
            origin => matches!(origin, Origin::Constant(_)),
        }
    }

    /// The extent that a module-level integer stands for: fixed if it is a constant that fits.
    pub fn extent(&self, value: Value) -> Extent {
        match self.as_bits(value).map(u32::try_from) {
            Some(Ok(number)) => Extent::Fixed(number),
            _ => Extent::Symbolic(self.resolve(value)),
        }
    }

    /// The value of an extent: a `u32` if it is fixed.
    pub fn extent_value(&mut self, extent: Extent) -> Value {
        match extent {
            Extent::Fixed(number) => self.const_u32(number),
            Extent::Symbolic(value) => self.resolve(value),
        }
    }

    /// Makes every use of `old`, a result or a parameter, a use of `new`, in constant time.
    ///
    /// `new` takes `old`'s name if it has none. The caller must remove the definition of `old`. Types and
    /// declarations that mention a module-level value do not follow it: the optimizer's `specialize` replaces those.
    pub fn replace_value(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old == new {
            return;
        }
        let name = self.names.take(old);
        if !name.is_empty() && self.names[new].is_empty() && self.constant(new).is_none() {
            self.names[new] = name;
        }
        if self.use_counts.get().is_some() {
            self.move_use_count(old, new);
        }
        self.values[old].origin = Origin::Forwarded(new);
        self.forwarding = true;
    }

    /// What has replaced the value, or the value itself. Operands come resolved already.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        if self.forwarding { resolve(&self.values, value) } else { value }
    }

    /// The greatest number of values that it has held at once. A [`SideTable`](crate::SideTable) with this capacity
    /// has room for every value.
    pub fn value_count(&self) -> usize {
        self.values.slot_count()
    }

    #[inline]
    pub(crate) fn intern_constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.interned_constants.get_or_make(ty, constant, |constant| {
            self.constants.push(constant);
            self.values.insert(ValueData { ty, origin: Origin::Constant(self.constants.len() as u32 - 1) })
        })
    }

    /// Every constant made so far, in use or not.
    pub fn constants(&self) -> impl Iterator<Item = Value> {
        self.values
            .iter()
            .filter(|(_, data)| matches!(data.origin, Origin::Constant(_)))
            .map(|(value, _)| value)
    }

    /// The type of the value, or of what has replaced it.
    #[inline(always)]
    pub(super) fn resolved_type(&self, value: Value) -> Type {
        match self.values[value] {
            ValueData { origin: Origin::Forwarded(next), .. } => self.type_of(self.resolve(next)),
            ValueData { ty, .. } => ty,
        }
    }

    #[inline(always)]
    fn origin(&self, value: Value) -> Origin {
        match self.values[value].origin {
            Origin::Forwarded(next) => self.forwarded_origin(next),
            origin => origin,
        }
    }

    #[inline(never)]
    fn forwarded_origin(&self, next: Value) -> Origin {
        self.values[self.resolve(next)].origin
    }
}

#[inline(always)]
fn resolve(values: &Arena<Value, ValueData>, mut value: Value) -> Value {
    while let Some(ValueData { origin: Origin::Forwarded(next), .. }) = values.get(value) {
        value = *next;
    }
    value
}

/// Frees a value whose definition is going, unless operands may still be forwarded through it.
#[inline(always)]
pub(super) fn discard_value(values: &mut Arena<Value, ValueData>, value: Value) {
    if !matches!(values[value].origin, Origin::Forwarded(_)) {
        values.remove(value);
    }
}
