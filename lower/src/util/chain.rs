//! Deref chains from a variable as lists of indices, for the passes that replace a variable's accesses.

use smallvec::SmallVec;
use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Builder, Error, Flags, GrowthLimit, Inst, Mode, Modes, Module, Op, SideTable, Value, Values, Variable,
};

/// The index of a member, element, column or lane.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// One that the type is known to have.
    Fixed(u32),
    Computed(Value),
}

impl Step {
    pub(crate) fn as_u32(self, b: &mut Builder<'_>) -> Value {
        match self {
            Self::Fixed(index) => b.const_u32(index),
            Self::Computed(index) => b.sign_extend(index, tepui_ir::Type::U32),
        }
    }

    /// The step that a `deref.struct` or `deref.array` takes.
    pub(crate) fn of(module: &Module, deref: Inst) -> Option<Self> {
        match module.op(deref) {
            Op::DerefStruct(member) => Some(Self::Fixed(member)),
            Op::DerefArray => {
                let (parent, index) =
                    (module.pointer_of(module.operand(deref, 0))?, module.operand(deref, 1));
                let count = module.types().part_count(parent.pointee).unwrap_or(0);
                let fixed = module.as_signed(index).filter(|index| (0..count.into()).contains(index));
                Some(fixed.map_or(Self::Computed(index), |index| Self::Fixed(index as u32)))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub(crate) variable: Variable,
    pub(crate) steps: SmallVec<[Step; 4]>,
    pub(crate) is_non_uniform: bool,
}

impl Chain {
    /// `None` unless the pointer comes from a variable by members and indices alone.
    pub(crate) fn of(module: &Module, pointer: Value) -> Option<Self> {
        let path = DerefPath::new(module, pointer);
        let steps = path.steps().iter().map(|&step| Step::of(module, step)).collect::<Option<_>>()?;
        let is_non_uniform = path.steps().iter().any(|&step| module.flags(step).contains(Flags::NON_UNIFORM));
        Some(Self { variable: path.variable()?, steps, is_non_uniform })
    }
}

/// The one of `count` values that `index` picks, by a chain of selects. Any other index picks the last.
pub(crate) fn pick<'m>(
    b: &mut Builder<'m>,
    index: Value,
    count: u32,
    mut value: impl FnMut(&mut Builder<'m>, u32) -> Result<Value, Error>,
) -> Result<Value, Error> {
    let index = Step::Computed(index).as_u32(b);
    let last = value(b, count - 1)?;
    (0..count - 1).rev().try_fold(last, |otherwise, candidate| {
        let (value, is_picked) = (value(b, candidate)?, b.ieq(index, candidate));
        Ok(b.select(is_picked, value, otherwise))
    })
}

/// The most parts that a pass takes one value or one index apart into.
pub(crate) const MOST_PARTS: u32 = 1 << 16;

/// How many parts a type has, for a pass that visits each.
pub(crate) fn part_count(module: &Module, ty: tepui_ir::Type) -> Result<u32, Error> {
    match module.types().part_count(ty) {
        Some(count @ ..=MOST_PARTS) => Ok(count),
        None if module.types().length(ty).is_some() => {
            Err(Error::missing_pass("a fixed length for this array", "specialize-to-defaults"))
        }
        _ => Err(Error::unsupported(format!("taking {} apart", module.types().display(ty)))),
    }
}

/// What a load would give, by these steps from a variable that holds `whole`.
pub(crate) fn part_at(b: &mut Builder<'_>, whole: Value, steps: &[Step]) -> Result<Value, Error> {
    steps.iter().try_fold(whole, |value, &step| match step {
        Step::Fixed(index) => Ok(b.part(value, index)),
        Step::Computed(index) => {
            pick(b, index, part_count(b, b.type_of(value))?, |b, index| Ok(b.part(value, index)))
        }
    })
}

/// The error for a pointer that is used for something other than an access, or that cannot be traced to a variable.
pub(crate) fn escaped(module: &Module, inst: Inst) -> Error {
    let modes: Modes = module.operands(inst).iter().map(|&operand| module.modes_of(operand)).collect();
    let is_parameter = |&operand: &Value| {
        module.pointer_of(operand).is_some()
            && module.producer(DerefPath::new(module, operand).root()).is_none()
    };
    let error = if matches!(module.op(inst), Op::Call(_)) || module.operands(inst).iter().any(is_parameter) {
        Error::missing_pass("the variable that this pointer is from", "inline-all-functions")
    } else {
        Error::unsupported(format!("this use of a pointer into {modes} memory"))
    };
    module.error_at(inst, error)
}

/// Whether any value, used or not, may be a pointer into these modes. It is much quicker than a look at each operand.
pub(crate) fn has_pointers(module: &Module, modes: Modes) -> bool {
    let types = module.types();
    module.value_types().any(|ty| types.as_pointer(ty).is_some_and(|pointer| pointer.modes.intersects(modes)))
}

/// Records that no pointer into these modes is left, after checking it.
pub(crate) fn mark_lowered(module: &mut Module, modes: Modes) -> Result<(), Error> {
    let takes_one =
        |&inst: &Inst| module.iter_operands(inst).any(|value| module.modes_of(value).intersects(modes));
    if has_pointers(module, modes)
        && let Some(inst) = module.all_insts().find(takes_one)
    {
        return Err(escaped(module, inst));
    }
    module.properties_mut().lowered |= modes;
    Ok(())
}

/// Replaces each instruction whose first operand points into a chosen variable, and removes those derefs.
///
/// `replace` builds its results, or gives `None` if it has no meaning for it. A copy comes as a load and a store.
/// Returns whether there was any such deref.
pub(crate) fn replace_accesses(
    module: &mut Module,
    is_chosen: impl Fn(&Module, Variable) -> bool,
    mut replace: impl FnMut(&mut Builder<'_>, Inst, &Chain) -> Result<Option<Values>, Error>,
) -> Result<bool, Error> {
    if !module.has_op(|op| matches!(*op, Op::DerefVar(root) if is_chosen(module, root))) {
        return Ok(false);
    }
    crate::expand_wildcard_copies(module)?;
    let (mut is_tracked, mut derefs) =
        (SideTable::<Value, bool>::with_capacity(module.value_count()), Vec::new());
    let (mut walk, growth) = (module.walk(), GrowthLimit::of(module));
    while let Some(view) = walk.next_view(module) {
        let inst = view.inst;
        let accesses = match *view.op() {
            Op::DerefVar(variable) if is_chosen(module, variable) => [None; 2],
            _ if !view.iter_operands().any(|operand| is_tracked[operand]) => continue,
            Op::DerefStruct(_) | Op::DerefArray => [None; 2],
            Op::Copy(to, from) => {
                let ends = module.operands(inst);
                let b = &mut Builder::before(module, inst);
                let loaded = b.load_with(ends[1], from);
                let ty =
                    b.pointer_of(ends[0]).map_or(b.type_of(loaded), |target| b.types().bare(target.pointee));
                let value =
                    if ty == b.type_of(loaded) { loaded } else { b.typed(Op::Reshape, &[loaded], ty) };
                let store = b.inst(Op::Store(to), &[ends[0], value], &[]);
                b.remove(inst);
                [b.producer(loaded), Some(store)]
                    .map(|half| half.filter(|&half| is_tracked[b.operand(half, 0)]))
            }
            _ => [Some(inst), None],
        };
        if accesses == [None; 2] {
            is_tracked[module.result(inst)] = true;
            derefs.push(inst);
        }
        for access in accesses.into_iter().flatten() {
            let operands = module.operands(access);
            let is_sole_pointer = !operands[1..].iter().any(|&operand| is_tracked[operand]);
            let results = match Chain::of(module, operands[0]).filter(|_| is_sole_pointer) {
                Some(chain) => replace(&mut Builder::before(module, access), access, &chain),
                None => Ok(None),
            };
            let results =
                growth.check(module).and(results).map_err(|error| module.error_at(access, error))?;
            module.replace(access, &results.ok_or_else(|| escaped(module, access))?);
        }
    }
    derefs.into_iter().for_each(|deref| module.remove(deref));
    Ok(true)
}

/// Moves variables into private memory. Their pointers must be used only to reach them.
pub(crate) fn make_private(module: &mut Module, variables: &[Variable]) {
    move_variables(module, variables, Mode::Private);
}

/// Moves variables into another mode. Their pointers must be used only to reach them.
pub(crate) fn move_variables(module: &mut Module, variables: &[Variable], mode: Mode) {
    let mut moved = SideTable::<Variable, Option<Variable>>::new();
    for &variable in variables {
        let old = &module[variable];
        let mut new = tepui_ir::VariableData::new(old.name.clone(), mode, old.ty);
        new.initializer = old.initializer;
        moved[variable] = Some(module.add_variable(new));
    }
    redirect_derefs(module, &moved, mode);
    module.retain_variables(|variable, _| moved[variable].is_none());
}

/// Makes the derefs of some variables lead to others, which have the same types and are in `mode`.
pub(crate) fn redirect_derefs(
    module: &mut Module,
    moved: &SideTable<Variable, Option<Variable>>,
    mode: Mode,
) {
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        match module.op(inst) {
            Op::DerefVar(variable) => match moved[variable] {
                Some(new) => module.set_op(inst, Op::DerefVar(new)),
                None => continue,
            },
            op if op.is_deref_step() && module.modes_of(module.operand(inst, 0)) == mode.into() => {}
            _ => continue,
        }
        let Some(mut pointer) = module.pointer_of(module.result(inst)) else { continue };
        pointer.modes = mode.into();
        let ty = module.types_mut().intern(tepui_ir::TypeKind::Pointer(pointer));
        module.set_type(module.result(inst), ty);
    }
}
