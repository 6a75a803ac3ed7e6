//! When Vulkan lets different variables be the same memory.

use crate::analysis::DerefPath;
use crate::{Aliasing, Definition, Mode, Modes, Module, ParameterAttribute, Qualifiers, Value, Variable};

/// Whether a qualifier holds for all of a variable: it is declared on that, or on each member of its block.
pub(super) fn declares(module: &Module, variable: Variable, qualifier: Qualifiers) -> bool {
    module.variable_qualifiers(variable).contains(qualifier)
}

pub(super) fn may_overlap(module: &Module, a: Variable, b: Variable) -> bool {
    let (first, second) = (&module[a], &module[b]);
    let either = |qualifier| declares(module, a, qualifier) || declares(module, b, qualifier);
    match (first.mode, second.mode) {
        _ if a == b || first.binding.is_some() && first.binding == second.binding => true,
        (Mode::Ssbo, Mode::Ssbo) if module.environment().aliasing != Aliasing::Strict => {
            !either(Qualifiers::RESTRICT)
        }
        (Mode::Shared, Mode::Shared) if module.is_shared_block(a) && module.is_shared_block(b) => true,
        // All the variables of such a mode are views of one record.
        (Mode::IncomingRayPayload | Mode::HitAttribute | Mode::IncomingCallableData, _) => true,
        _ => either(Qualifiers::ALIASED) && !either(Qualifiers::RESTRICT),
    }
}

/// Whether an access in these modes, whose variable is not known, may reach this variable.
pub(super) fn may_be_reached_through(module: &Module, variable: Variable, modes: Modes) -> bool {
    match module[variable].mode {
        mode if modes.has(mode) => true,
        Mode::Ubo => declares(module, variable, Qualifiers::ALIASED),
        _ => !declares(module, variable, Qualifiers::RESTRICT),
    }
}

/// The parameter of its function that a pointer is derived from.
fn parameter_behind(module: &Module, pointer: Value) -> Option<Value> {
    const MOST_DEREFS: usize = 32;
    let outermost = DerefPath::ancestors(module, pointer).take(MOST_DEREFS).last();
    let root = outermost.map_or(Some(pointer), |(deref, _)| module.iter_operands(deref).next())?;
    let Definition::Parameter(region, _) = module.definition(root) else { return None };
    (module.construct_of(region).is_none() && module.pointer_of(root).is_some()).then(|| module.resolve(root))
}

/// Whether two pointers of a kernel are derived from different parameters, of which one is `restrict`, or from a
/// variable and a parameter that cannot reach it.
#[cold]
pub(super) fn have_separate_origins(module: &Module, [a, b]: [Value; 2]) -> bool {
    let is_restrict = |parameter| module.has_attribute(parameter, ParameterAttribute::NoAlias);
    // A function's locals do not exist yet when its arguments are chosen.
    let is_apart = |parameter, other| {
        DerefPath::root_variable(module, other)
            .is_some_and(|variable| module[variable].mode == Mode::Function || is_restrict(parameter))
    };
    match [a, b].map(|pointer| parameter_behind(module, pointer)) {
        [Some(a), Some(b)] => a != b && (is_restrict(a) || is_restrict(b)),
        [Some(parameter), None] => is_apart(parameter, b),
        [None, Some(parameter)] => is_apart(parameter, a),
        [None, None] => false,
    }
}
