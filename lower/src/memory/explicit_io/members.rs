//! Notes which member of a variable each access is to, where an offset alone would not do.
//!
//! A variable of 32-bit scalars can always be treated as an array of words. One that mixes in other widths, or has
//! atomics on floats, cannot: a target with typed memory, such as SPIR-V, must know the member to pick the type. Its
//! sites then list the [members](tepui_ir::SiteData::members) on the way.

use rustc_hash::FxHashSet;
use tepui_ir::{AtomicOp, Mode, Module, Op, SideTable, Type, Types, Variable};

/// The struct members on the way from a variable to a pointer, encoded as the digits of one number so that a lowered
/// pointer stays cheap to copy.
///
/// The outermost is the lowest digit, and each digit's base is the number of members in its struct.
#[derive(Clone, Copy, Default)]
pub(super) struct MemberPath {
    digits: u64,
    /// What the next digit is worth.
    scale: u64,
}

impl MemberPath {
    const EMPTY: Self = Self { digits: 0, scale: 1 };

    /// `None` if the number overflows.
    pub(super) fn then(self, member: u32, count: usize) -> Option<Self> {
        let scale = self.scale.checked_mul(count as u64)?;
        Some(Self { digits: self.digits + u64::from(member) * self.scale, scale })
    }

    /// The members, for a path from a variable of this type to a scalar, a vector, a matrix or an array of those.
    pub(super) fn to_list(mut self, module: &Module, mut ty: Type) -> Vec<u32> {
        let (types, mut list) = (module.types(), Vec::new());
        while let members @ [_, ..] = types.members(types.without_arrays(ty)) {
            let member = (self.digits % members.len() as u64) as usize;
            (self.digits, ty) = (self.digits / members.len() as u64, members[member].ty);
            list.push(member as u32);
        }
        list
    }
}

/// Finds the variables whose accesses must name their members.
#[derive(Default)]
pub(super) struct MixedVariables {
    known: SideTable<Variable, Option<bool>>,
    has_typed_accesses: Option<bool>,
}

impl MixedVariables {
    /// The path to a whole variable, if its accesses need one.
    #[inline]
    pub(super) fn start(&mut self, module: &Module, variable: Variable) -> Option<MemberPath> {
        let (data, types) = (&module[variable], module.types());
        // Views of a storage buffer can have any type, and so can those of a block of shared memory.
        if data.mode == Mode::Ssbo
            || module.is_shared_block(variable)
            || types.members(types.without_arrays(data.ty)).is_empty()
            || module.is_kernel()
        {
            return None;
        }
        if self.known[variable].is_none() {
            self.known[variable] = Some(self.is_mixed(module, data.ty, data.mode));
        }
        self.known[variable]?.then_some(MemberPath::EMPTY)
    }

    fn is_mixed(&mut self, module: &Module, ty: Type, mode: Mode) -> bool {
        let scalars = scalars_in(module.types(), ty);
        let is_narrow = |&scalar: &Type| is_narrow(module.types(), scalar);
        match mode {
            Mode::Ubo | Mode::PushConstant => scalars.iter().any(is_narrow),
            _ if scalars.len() < 2 => false,
            _ if scalars.iter().any(is_narrow) => true,
            _ => {
                mode == Mode::Shared
                    && *self.has_typed_accesses.get_or_insert_with(|| needs_typed_memory(module))
            }
        }
    }
}

/// Whether there is an 8- or 16-bit scalar anywhere in the type.
pub fn holds_narrow(types: &Types, ty: Type) -> bool {
    scalars_in(types, ty).into_iter().any(|scalar| is_narrow(types, scalar))
}

fn is_narrow(types: &Types, scalar: Type) -> bool {
    types.scalar_size(scalar).is_some_and(|bytes| bytes < 4)
}

/// The scalars and pointers in a type, each once.
fn scalars_in(types: &Types, ty: Type) -> Vec<Type> {
    let (mut scalars, mut pending, mut seen) = (Vec::new(), vec![ty], FxHashSet::default());
    while let Some(ty) = pending.pop() {
        match (types.element(ty), types.members(ty)) {
            (Some(element), _) => pending.push(element),
            (None, []) if scalars.contains(&ty) => {}
            (None, []) => scalars.push(ty),
            (None, members) if seen.insert(ty) => pending.extend(members.iter().map(|member| member.ty)),
            _ => {}
        }
    }
    scalars
}

/// Whether any atomic or intrinsic reaches shared memory as something other than 32-bit integers.
fn needs_typed_memory(module: &Module) -> bool {
    let is_word = |ty| matches!(ty, Type::U32 | Type::I32);
    module.all_insts().any(|inst| match module.op(inst) {
        Op::Atomic(_) | Op::Intrinsic(_) => module
            .iter_operands(inst)
            .filter_map(|operand| module.pointer_of(operand))
            .any(|to| to.modes.has(Mode::Shared) && !is_word(to.pointee)),
        Op::PointerAt(..) => true,
        Op::AtomicAt(_, atomic) => {
            atomic.op == AtomicOp::Store || !is_word(module.type_of(module.result(inst)))
        }
        _ => false,
    })
}
