//! The stride of a pointer, where SPIR-V takes it from the array around the pointee and not from the pointer's type.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Error, Extent, Modes, Op, Type, TypeKind, Value, limits};

use crate::binary::Result;
use crate::module::SharedLayout;
use crate::reader::Reader;

impl Reader<'_> {
    /// The operands of an `OpPtrDiff`, as pointers whose stride is the distance between two elements.
    pub(super) fn with_stride_of_their_array(&mut self, [a, b]: [Value; 2]) -> Result<[Value; 2]> {
        let pointer = self.pointer_type_of(self.module.type_of(a))?;
        ensure!(self.module.type_of(a) == self.module.type_of(b), "its operands must have one type");
        let array = self.array_around(a).or_else(|| self.array_around(b));
        let stride = match (array, pointer.stride) {
            // The difference of untyped pointers is in bytes.
            _ if pointer.pointee == Type::VOID => Some(1),
            (Some(array), _) if self.module.types().has_layout(array) => {
                self.module.types().stride(array).and_then(Extent::fixed)
            }
            (Some(_), _) => None,
            (None, Some(_)) => {
                self.without_ignored_stride(a).map(|a| self.module.pointer_of(a))?.and_then(|it| it.stride)
            }
            (None, None) if self.is_laid_out(pointer.modes) => self.stride_of_arrays_of(pointer.pointee),
            (None, None) => None,
        };
        if stride.is_none() && pointer.modes.intersects(Modes::EXTERNAL) {
            return Err(Error::unsupported(
                "the difference of pointers that have no ArrayStride, into an array whose stride cannot be told",
            ));
        }
        Ok([self.cast(a, pointer.with_stride(stride))?, self.cast(b, pointer.with_stride(stride))?])
    }

    /// A pointer that is about to be stepped, without its stride if it points into shared memory that is no block.
    ///
    /// Only a module with both kinds of shared memory has such a stride left on its types.
    pub(super) fn without_ignored_stride(&mut self, value: Value) -> Result<Value> {
        let pointer = self.pointer_type_of(self.module.type_of(value))?;
        if self.shared_layout != SharedLayout::Mixed || pointer.modes != Modes::SHARED {
            return Ok(value);
        }
        let types = self.module.types();
        let is_packed =
            types.is_scalar(pointer.pointee) && pointer.stride == types.scalar_size(pointer.pointee);
        match DerefPath::root_variable(self.module, self.source_of(value)) {
            Some(variable) if self.module.is_shared_block(variable) => Ok(value),
            Some(_) => {
                let stride = self.array_around(value).and_then(|array| types.stride(array)?.fixed());
                self.cast(value, pointer.with_stride(stride.filter(|_| pointer.pointee != Type::VOID)))
            }
            None if is_packed || pointer.stride.is_none() => Ok(value),
            None => Err(Error::unsupported(
                "stepping a variable pointer with an ArrayStride, where only some shared variables are blocks",
            )),
        }
    }

    fn is_laid_out(&self, modes: Modes) -> bool {
        modes.intersects(Modes::EXTERNAL)
            || modes == Modes::SHARED && self.shared_layout == SharedLayout::AllBlocks
    }

    /// The pointer that this one is made from by steps, and by casts that keep its pointee.
    fn source_of(&self, pointer: Value) -> Value {
        let pointee = |value| self.module.pointer_of(value).map(|it| it.pointee);
        let parent = |&value: &Value| match self.module.produced_by(value)? {
            (Op::DerefPtrAsArray | Op::DerefCast(_), from) if pointee(from[0]) == pointee(value) => {
                Some(from[0])
            }
            _ => None,
        };
        std::iter::successors(Some(pointer), parent).take(limits::TYPE_DEPTH).last().unwrap_or(pointer)
    }

    /// The type of the array that a pointer points into, if its derefs show that.
    fn array_around(&self, pointer: Value) -> Option<Type> {
        match self.module.produced_by(self.source_of(pointer))? {
            (Op::DerefArray, operands) => Some(self.module.pointer_of(operands[0])?.pointee),
            _ => None,
        }
    }

    /// The stride that all the module's laid-out arrays of this type have, if they agree.
    fn stride_of_arrays_of(&mut self, element: Type) -> Option<u32> {
        if self.array_strides.is_empty() {
            let types = self.module.types();
            for ty in types.iter() {
                if let TypeKind::Array { element, stride: Some(stride), .. } = types.kind(ty) {
                    let known = self.array_strides.entry(element).or_insert(stride.fixed());
                    *known = known.filter(|&known| Some(known) == stride.fixed());
                }
            }
        }
        self.array_strides.get(&element).copied().flatten()
    }
}
