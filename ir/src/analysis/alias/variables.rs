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

/// Whether two pointers are derived from different parameters, of which one is `restrict`.
#[cold]
pub(super) fn are_restrict_parameters(module: &Module, pointers: [Value; 2]) -> bool {
    const MOST_DEREFS: usize = 32;
    let parameter_behind = |pointer| {
        let outermost = DerefPath::ancestors(module, pointer).take(MOST_DEREFS).last();
        let root = outermost.map_or(Some(pointer), |(deref, _)| module.iter_operands(deref).next())?;
        let Definition::Parameter(region, _) = module.definition(root) else { return None };
        (module.construct_of(region).is_none() && module.pointer_of(root).is_some())
            .then(|| module.resolve(root))
    };
    let [Some(a), Some(b)] = pointers.map(parameter_behind) else { return false };
    a != b && [a, b].iter().any(|&it| module.has_attribute(it, ParameterAttribute::NoAlias))
}
