//! What sets a module of OpenCL kernels apart from one of shaders: the width of its pointers, the layout of its
//! types, and the attributes of its parameters.

use crate::analysis::known_int;
use crate::{
    Argument, DecorationKind, Error, Inst, MemoryModel, Module, Op, SideTable, StructType, Type, TypeKind,
    Types, Value,
};

/// What a `FuncParamAttr` decoration says of a parameter. The others only matter to a calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterAttribute {
    /// The application passes the pointee, not the pointer. The function never writes through it: the reader
    /// gives it a local copy.
    ByValue = 2,
    /// C's `restrict`: during the call, memory that is written through it is reached through no other parameter.
    NoAlias = 4,
}

impl Module {
    /// Whether it is for OpenCL. Every pointer is then an address, whatever its modes, and all memory has a layout.
    #[inline]
    pub fn is_kernel(&self) -> bool {
        self.environment().memory_model == MemoryModel::OpenCl
    }

    /// Sets the [width of a pointer](Types::pointer_bits). It changes no offset or stride that exists already.
    ///
    /// # Errors
    ///
    /// Unless it is 32 or 64.
    pub fn set_pointer_bits(&mut self, bits: u32) -> Result<(), Error> {
        ensure!(matches!(bits, 32 | 64), "a pointer has 32 or 64 bits, not {bits}");
        self.environment_mut().has_narrow_pointers = bits == 32;
        self.types_mut().has_narrow_pointers = bits == 32;
        Ok(())
    }

    /// Whether an instruction is a `deref.array` whose element may lie outside its array, in the memory around that.
    ///
    /// Only a kernel's may, since SPIR-V bounds the indices of logical pointers alone. LLVM folds the steps of a `char *`
    /// into such an index. An array that is a whole variable has no memory around it.
    #[inline]
    pub fn may_leave_array(&self, inst: Inst) -> bool {
        self.is_kernel() && self.has_unbounded_index(inst)
    }

    #[cold]
    fn has_unbounded_index(&self, inst: Inst) -> bool {
        let Some([array, index]) = self.operands_if(inst, Op::DerefArray) else { return false };
        let (types, ty) = (self.types(), self.pointer_of(array).map_or(Type::VOID, |it| it.pointee));
        let is_below = |count: u32| {
            known_int(self, index).is_some_and(|known| known.is_non_negative() && known.max() < count.into())
        };
        types.is_aggregate(ty)
            && !matches!(self.producing_op(array), Some(Op::DerefVar(_)))
            && !types.part_count(ty).is_some_and(is_below)
    }

    /// Whether a parameter has this attribute.
    pub fn has_attribute(&self, parameter: Value, attribute: ParameterAttribute) -> bool {
        let arguments = [Argument::Literal(attribute as u32)];
        let mut decorations = self.decorations(parameter).iter();
        decorations.any(|it| it.kind == DecorationKind::FuncParamAttr && it.arguments == arguments)
    }
}

/// A type's `sizeof` and `alignof` in OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CLayout {
    /// Its bytes, with the padding at its end.
    pub size: u32,
    /// The power of two that its address is a multiple of.
    pub alignment: u32,
}

/// Lays types out as OpenCL C does, and remembers the results. It ignores the offsets and strides that they state.
///
/// A vector is aligned to its size, and one of three lanes takes the room of four. A struct is aligned as its most
/// aligned member and padded to a multiple of that, unless it is decorated `CPacked`.
///
/// ```
/// use tepui_ir::{CLayouts, Type, Types};
///
/// let mut types = Types::default();
/// let float3 = types.vector(Type::F32, 3);
/// let layout = CLayouts::default().of(&types, float3)?;
/// assert_eq!((layout.size, layout.alignment), (16, 16));
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CLayouts(SideTable<Type, Option<CLayout>>);

impl CLayouts {
    /// The layout of a type.
    ///
    /// # Errors
    ///
    /// If it has no fixed size, or takes 4 GiB.
    pub fn of(&mut self, types: &Types, ty: Type) -> Result<CLayout, Error> {
        if let Some(layout) = self.0[ty] {
            return Ok(layout);
        }
        let no_size =
            || Error::unsupported(format!("{} in a kernel, since it has no fixed size", types.display(ty)));
        let aligned_to_size = |size| CLayout { size, alignment: size };
        let layout = match (types.kind(ty), types.as_struct(ty)) {
            _ if !types.is_defined(ty) => {
                return Err(Error::invalid("a struct is used before it is defined"));
            }
            (_, Some(definition)) => self.place_members(types, definition, |_, _| {})?,
            (TypeKind::Array { element, .. }, _) => {
                let (element, count) = (self.of(types, element)?, types.part_count(ty).ok_or_else(no_size)?);
                CLayout { size: element.size.checked_mul(count).ok_or_else(too_large)?, ..element }
            }
            (TypeKind::Void | TypeKind::Matrix { .. }, _) => return Err(no_size()),
            // Images, samplers and events never reach memory that the application sees.
            _ => aligned_to_size(types.scalar_size(ty).unwrap_or(8) * types.lanes(ty).next_power_of_two()),
        };
        self.0[ty] = Some(layout);
        Ok(layout)
    }

    /// The layout of a struct. `place` is given the index and the offset of each member.
    ///
    /// # Errors
    ///
    /// As for [`of`](Self::of).
    pub fn place_members(
        &mut self,
        types: &Types,
        definition: &StructType,
        mut place: impl FnMut(usize, u32),
    ) -> Result<CLayout, Error> {
        let is_packed = definition.decorations.iter().any(|it| it.kind == DecorationKind::CPacked);
        let (mut end, mut alignment) = (0u32, 1);
        for (index, member) in definition.members.iter().enumerate() {
            let layout = self.of(types, member.ty)?;
            let needed = if is_packed { 1 } else { layout.alignment };
            let offset = end.checked_next_multiple_of(needed).ok_or_else(too_large)?;
            place(index, offset);
            end = offset.checked_add(layout.size).ok_or_else(too_large)?;
            alignment = alignment.max(needed);
        }
        Ok(CLayout { size: end.checked_next_multiple_of(alignment).ok_or_else(too_large)?, alignment })
    }
}

fn too_large() -> Error {
    Error::unsupported("a type that takes 4 GiB or more")
}
