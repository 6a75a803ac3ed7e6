//! Vulkan's rules on handles and logical pointers, which the IR does not enforce and HLSL compilers leave broken.
//!
//! Under logical addressing, a driver must be able to tell from the code alone which resource each access uses. So a
//! handle is never stored, a pointer into a buffer is never kept or chosen, and a call takes only whole variables. The
//! variable-pointer capabilities and bindless textures lift some of that. Atomics, too, are only for memory that is shared.

use crate::{Argument, Capability, Error, Inst, Mode, Modes, Module, Op, Type, TypeKind, Types, Value};

/// The name of the intrinsic that gives a pointer the type of the parameter that it is passed for, in a module that has
/// been read as HLSL compilers write it. It has no meaning until legalization has inlined the call and removed it.
pub const MISMATCHED_POINTER: &str = "hlsl.mismatched_pointer";

/// What a module's capabilities let it do with handles and pointers.
#[derive(Clone, Copy, Debug)]
pub struct LogicalRules {
    /// The modes of the pointers that may be stored, chosen and returned.
    variable_pointers: Modes,
    /// Whether handles are values like any other.
    has_variable_handles: bool,
    /// Whether a struct may describe descriptors in a heap.
    has_heaps: bool,
}

impl LogicalRules {
    /// The rules for a module. One that does not declare `Shader` gets its capabilities from its code, so it is taken to
    /// have variable pointers.
    pub fn of(module: &Module) -> Self {
        let has = |capability| module.environment().enables(capability);
        let mut variable_pointers = Modes::GLOBAL;
        if has(Capability::VariablePointers) || !has(Capability::Shader) {
            variable_pointers |= Modes::SSBO | Modes::SHARED;
        } else if has(Capability::VariablePointersStorageBuffer) {
            variable_pointers |= Modes::SSBO;
        }
        let has_variable_handles = module.environment().handle_bits.is_some() || has(Capability::TensorsARM);
        Self { variable_pointers, has_variable_handles, has_heaps: has(Capability::DescriptorHeapEXT) }
    }

    /// Whether the type is or holds a *resource*: a handle or a pointer that may be neither stored nor chosen.
    #[inline]
    pub fn holds_resource(self, types: &Types, ty: Type) -> bool {
        types.holds_handle(ty) && !self.has_variable_handles || self.holds_fixed_pointer(types, ty)
    }

    fn holds_fixed_pointer(self, types: &Types, ty: Type) -> bool {
        !self.variable_pointers.contains(types.held_pointers(ty))
    }

    /// Checks a whole module.
    ///
    /// # Errors
    ///
    /// The first rule that it breaks, with its place.
    pub fn check(self, module: &Module) -> Result<(), Error> {
        for inst in module.all_insts() {
            if let Some(rule) = self.broken_by(module, inst) {
                return Err(module.error_at(inst, Error::invalid(rule)));
            }
        }
        let types = module.types();
        let functions = module.functions();
        let locals = functions.iter().flat_map(|&function| module[function].locals()).map(|&it| &module[it]);
        for data in module.variables().map(|(_, data)| data).chain(locals) {
            let rule = match data.mode {
                Mode::Uniform if types.holds_handle(data.ty) && is_nested_array(types, data.ty) => {
                    Some("an array of descriptors has more than one dimension")
                }
                _ if self.holds_fixed_pointer(types, data.ty) => Some("a variable holds a pointer"),
                _ => self.broken_by_type(types, data.ty),
            };
            if let Some(rule) = rule {
                return Err(Error::invalid(rule).at(format!("variable {:?}", data.name)));
            }
        }
        for function in functions {
            let parameters = module.parameters(module[function].body()).iter().map(|&it| module.type_of(it));
            let held = parameters.map(|ty| types.as_pointer(ty).map_or(ty, |pointer| pointer.pointee));
            let mut signature = held.chain([module[function].return_type]);
            if let Some(rule) = signature.find_map(|ty| self.broken_by_type(types, ty)) {
                return Err(Error::invalid(rule).at(format!("in function {:?}", module[function].name)));
            }
        }
        Ok(())
    }

    fn broken_by_type(self, types: &Types, ty: Type) -> Option<&'static str> {
        let is_struct = types.as_struct(types.without_arrays(ty)).is_some();
        (is_struct && !self.has_heaps && self.holds_resource(types, ty))
            .then_some("a struct holds a resource")
    }

    fn broken_by(self, module: &Module, inst: Inst) -> Option<&'static str> {
        let (types, op) = (module.types(), module.op(inst));
        let is_resource = |value| self.holds_resource(types, module.type_of(value));
        let points_to_resource =
            |value| module.pointer_of(value).is_some_and(|it| self.holds_resource(types, it.pointee));
        let gives_resource = module.results(inst).iter().any(|&result| is_resource(result));
        match op {
            Op::Store(_) | Op::Copy(..) if points_to_resource(module.operand(inst, 0)) => {
                Some("a resource is stored in a variable")
            }
            Op::Call(_) if !module.iter_operands(inst).all(|argument| self.may_pass(module, argument)) => {
                Some("a function is passed a buffer, or a part of a variable")
            }
            Op::Atomic(_) => broken_by_atomic(module, module.modes_of(module.operand(inst, 0))),
            Op::Intrinsic(_) if is_interpolation(module, inst) => {
                let is_input = module.modes_of(module.operand(inst, 0)) == Modes::INPUT;
                (!is_input).then_some("what is interpolated is not an input")
            }
            Op::Intrinsic(row) if &*module[row].name == MISMATCHED_POINTER => {
                Some("a pointer is passed as one of another storage class or layout")
            }
            _ if gives_resource && is_select(module, inst) => Some("a resource is chosen at run time"),
            Op::Construct | Op::Insert(_) if gives_resource => {
                Some("a struct or array is built from resources")
            }
            Op::If | Op::Switch | Op::Loop | Op::Block | Op::Call(_) => {
                let parameters = module.regions(inst).iter().flat_map(|&region| module.parameters(region));
                let mut arriving = module.results(inst).iter().chain(parameters);
                arriving
                    .any(|&value| self.holds_fixed_pointer(types, module.type_of(value)))
                    .then_some("a pointer is returned, or chosen at run time")
            }
            _ => None,
        }
    }

    fn may_pass(self, module: &Module, argument: Value) -> bool {
        let modes = module.modes_of(argument);
        let whole_only = Modes::FUNCTION | Modes::PRIVATE | Modes::SHARED | Modes::of(Mode::TileImage);
        let is_part = module.producing_op(argument).is_some_and(|op| op.is_deref_step());
        (self.variable_pointers | Modes::UNIFORM).contains(modes) || whole_only.contains(modes) && !is_part
    }
}

/// The rule that an atomic on memory of these modes breaks, if any. Only a kernel may have one on an invocation's own memory.
#[inline]
pub fn broken_by_atomic(module: &Module, modes: Modes) -> Option<&'static str> {
    ((Modes::FUNCTION | Modes::PRIVATE).contains(modes) && !module.is_kernel()).then_some(
        "Vulkan has no atomics on local or private memory, such as the copy that an `inout` parameter is; \
         name the buffer or the shared variable itself",
    )
}

/// Whether the instruction is a `select`, or the intrinsic that stands for one between handles.
pub fn is_select(module: &Module, inst: Inst) -> bool {
    match module.op(inst) {
        Op::Intrinsic(row) => &*module[row].name == "spv.Select" && module.operand_count(inst) == 3,
        op => op == Op::Alu(crate::AluOp::Select),
    }
}

/// Whether the instruction is GLSL.std.450's `InterpolateAtCentroid`, `InterpolateAtSample` or `InterpolateAtOffset`.
pub fn is_interpolation(module: &Module, inst: Inst) -> bool {
    let Op::Intrinsic(row) = module.op(inst) else { return false };
    crate::IoOp::of_interpolation(&module[row]).is_some()
        && module[row].arguments.get(1) == Some(&Argument::Operand)
}

/// Whether the type is an array of arrays.
pub fn is_nested_array(types: &Types, ty: Type) -> bool {
    matches!(types.kind(ty), TypeKind::Array { element, .. } if matches!(types.kind(element), TypeKind::Array { .. }))
}
