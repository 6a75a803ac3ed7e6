//! Values: their types and their definitions.

use std::num::NonZeroU32;

use super::Module;
use crate::arena::Arena;
use crate::{AluOp, Constant, Extent, Inst, Modes, Op, Pointer, Qualifiers, Region, Type, Value, Values};

/// A value's type and its [`Origin`], which as an enum would take 12 bytes rather than 8.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueData {
    pub(super) ty: Type,
    /// The variant in the low two bits, and its index above them.
    kind: u32,
    /// The bits of the variant's handle.
    handle: NonZeroU32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Result(Inst, usize),
    Parameter(Region, usize),
    /// An index into the module's constants.
    Constant(usize),
    /// It has been [replaced](super::forwarding) by this value.
    Forwarded(Value),
}

impl ValueData {
    #[inline(always)]
    pub(super) fn new(ty: Type, origin: Origin) -> Self {
        let (variant, index, handle) = match origin {
            Origin::Result(inst, index) => (0, index, inst.0),
            Origin::Parameter(region, index) => (1, index, region.0),
            Origin::Constant(index) => (2, index, NonZeroU32::MIN),
            Origin::Forwarded(value) => (3, 0, value.0),
        };
        assert!(index < crate::limits::LIST_LENGTH, "too many results, parameters or constants");
        Self { ty, kind: (index as u32) << 2 | variant, handle }
    }

    #[inline(always)]
    pub(super) fn origin(&self) -> Origin {
        let index = (self.kind >> 2) as usize;
        match self.kind & 3 {
            0 => Origin::Result(Inst(self.handle), index),
            1 => Origin::Parameter(Region(self.handle), index),
            2 => Origin::Constant(index),
            _ => Origin::Forwarded(Value(self.handle)),
        }
    }

    #[inline(always)]
    pub(super) fn set_origin(&mut self, origin: Origin) {
        *self = Self::new(self.ty, origin);
    }

    #[inline(always)]
    pub(super) fn is_forwarded(&self) -> bool {
        matches!(self.origin(), Origin::Forwarded(_))
    }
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
            Origin::Result(inst, index) => Definition::Result(inst, index),
            Origin::Parameter(region, index) => Definition::Parameter(region, index),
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
            Origin::Constant(index) => Some(&self.constants[index]),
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

    /// A bound on its values, removed ones included. A [`SideTable`](crate::SideTable) with this capacity has room for
    /// every value.
    pub fn value_count(&self) -> usize {
        self.values.slot_count()
    }

    #[inline]
    pub(crate) fn intern_constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.interned_constants.get_or_make(ty, constant, |constant| {
            self.constants.push(constant);
            self.values.insert(ValueData::new(ty, Origin::Constant(self.constants.len() - 1)))
        })
    }

    /// The type of each value, constants and replaced values included, in no particular order.
    pub fn value_types(&self) -> impl Iterator<Item = Type> {
        self.values.values().map(|data| data.ty)
    }

    /// Every constant made so far, in use or not.
    pub fn constants(&self) -> impl Iterator<Item = Value> {
        self.values
            .iter()
            .filter(|(_, data)| matches!(data.origin(), Origin::Constant(_)))
            .map(|(value, _)| value)
    }

    /// The type of the value, or of what has replaced it.
    #[inline(always)]
    pub(super) fn resolved_type(&self, value: Value) -> Type {
        self.resolved_data(value).ty
    }

    #[inline(always)]
    fn origin(&self, value: Value) -> Origin {
        self.resolved_data(value).origin()
    }

    #[inline(always)]
    fn resolved_data(&self, value: Value) -> &ValueData {
        let data = &self.values[value];
        if data.is_forwarded() { self.forwarded_data(value) } else { data }
    }

    #[cold]
    #[inline(never)]
    fn forwarded_data(&self, value: Value) -> &ValueData {
        &self.values[self.resolve(value)]
    }
}

/// Frees a value whose definition is going, unless operands may still be forwarded through it.
#[inline(always)]
pub(super) fn discard_value(values: &mut Arena<Value, ValueData>, value: Value) {
    if !values[value].is_forwarded() {
        values.remove(value);
    }
}
