//! Builder methods for derefs and memory.

use super::{Builder, Operand};
use crate::{Access, Alignment, Atomic, Barrier, Name, Op, Pointer, Qualifiers, Type, TypeKind};
use crate::{Value, Values, Variable};

impl Builder<'_> {
    /// Declares a local of the function that the cursor is in, and gives a pointer to it.
    ///
    /// # Panics
    ///
    /// If the cursor is not in a function.
    pub fn local(&mut self, name: impl Into<Name>, ty: Type) -> Value {
        let function = self.function().expect("the cursor is not in a function");
        let variable = self.add_local(function, name, ty);
        self.deref_var(variable)
    }

    /// A pointer to a variable.
    pub fn deref_var(&mut self, variable: Variable) -> Value {
        self.value(Op::DerefVar(variable), &[])
    }

    /// A pointer to a struct's member.
    pub fn deref_struct(&mut self, parent: Value, member: u32) -> Value {
        self.value(Op::DerefStruct(member), &[parent])
    }

    /// A pointer to an element, column or lane.
    pub fn deref_array(&mut self, parent: Value, index: impl Operand) -> Value {
        let index = index.build(self, Some(Type::U32));
        self.value(Op::DerefArray, &[parent, index])
    }

    /// A pointer to the member, element, column or lane at a fixed index.
    pub fn deref_part(&mut self, parent: Value, index: u32) -> Value {
        match self.pointer_of(parent).and_then(|pointer| self.types().as_struct(pointer.pointee)) {
            Some(_) => self.deref_struct(parent, index),
            None => self.deref_array(parent, index),
        }
    }

    /// Every element of an array, for a copy.
    pub fn deref_wildcard(&mut self, parent: Value) -> Value {
        self.value(Op::DerefWildcard, &[parent])
    }

    /// A pointer or a device address as another pointer.
    pub fn deref_cast(&mut self, source: Value, to: Pointer, alignment: Alignment) -> Value {
        let ty = self.types_mut().intern(TypeKind::Pointer(to));
        self.typed(Op::DerefCast(alignment), &[source], ty)
    }

    /// A pointer moved by some number of its strides.
    pub fn deref_ptr_as_array(&mut self, parent: Value, index: impl Operand) -> Value {
        let index = index.build(self, Some(Type::I32));
        self.value(Op::DerefPtrAsArray, &[parent, index])
    }

    /// The access that repeats what the chain to `pointer` declares on its variable and members. It is also
    /// volatile or coherent if any member that it covers is.
    pub fn declared_access(&self, mut pointer: Value) -> Access {
        let mut qualifiers = self.covered_qualifiers(pointer);
        while let Some((op, operands)) = self.produced_by(pointer).filter(|(op, _)| op.is_deref()) {
            let parent = operands.first().and_then(|&parent| self.pointer_of(parent));
            qualifiers |= match (op, parent) {
                (Op::DerefVar(variable), _) => self[variable].attributes.qualifiers,
                (Op::DerefStruct(index), Some(parent)) => {
                    let member = self.types().members(parent.pointee).get(index as usize);
                    member.map_or(Qualifiers::empty(), |member| member.attributes.qualifiers)
                }
                _ => Qualifiers::empty(),
            };
            let Some(&parent) = operands.first() else { break };
            pointer = parent;
        }
        Access::default().with(qualifiers)
    }

    /// Loads, with the [declared access](Self::declared_access).
    pub fn load(&mut self, pointer: Value) -> Value {
        self.load_with(pointer, self.declared_access(pointer))
    }

    /// Loads, with this access.
    pub fn load_with(&mut self, pointer: Value, access: Access) -> Value {
        self.value(Op::Load(access), &[pointer])
    }

    /// Stores, with the [declared access](Self::declared_access).
    pub fn store(&mut self, pointer: Value, value: impl Operand) {
        self.store_with(pointer, value, self.declared_access(pointer));
    }

    /// Stores, with this access.
    pub fn store_with(&mut self, pointer: Value, value: impl Operand, access: Access) {
        let like = self.pointer_of(pointer).map(|pointer| self.types().bare(pointer.pointee));
        let value = value.build(self, like);
        self.inst(Op::Store(access), &[pointer, value], &[]);
    }

    /// Copies from one pointee to another, with the [declared accesses](Self::declared_access).
    pub fn copy(&mut self, target: Value, source: Value) {
        let op = Op::Copy(self.declared_access(target), self.declared_access(source));
        self.inst(op, &[target, source], &[]);
    }

    /// An atomic operation. It gives the old contents, unless it is a store.
    pub fn atomic(&mut self, atomic: Atomic, pointer: Value, data: &[Value]) -> Values {
        let access = atomic.access.with(self.declared_access(pointer).qualifiers);
        let operands: Values = [pointer].iter().chain(data).copied().collect();
        self.inferred(Op::Atomic(Atomic { access, ..atomic }), &operands)
    }

    /// A barrier.
    pub fn barrier(&mut self, barrier: Barrier) {
        self.inst(Op::Barrier(barrier), &[], &[]);
    }

    /// The length of a runtime array.
    pub fn array_length(&mut self, array: Value) -> Value {
        self.value(Op::ArrayLength, &[array])
    }
}
