//! Refuses a module that breaks Vulkan's [rules on handles and pointers](LogicalRules), as unlegalized HLSL does.
//!
//! Nearly every module keeps them, so the full check runs only where the types or the lookahead give cause.

use tepui_ir::analysis::logical::{LogicalRules, is_nested_array};
use tepui_ir::{Capability, Error, Modes, Module, Type, Types};

use crate::lookahead::Lookahead;
use crate::module::states_its_needs;

pub(super) fn check_logical_rules(module: &Module, lookahead: &Lookahead) -> Result<(), Error> {
    let (types, environment) = (module.types(), module.environment());
    let may_break_any = lookahead.has_unusual_arguments
        || lookahead.has_intrinsics && environment.has(Capability::InterpolationFunction)
        || types.iter().any(|ty| is_suspect(types, ty));
    if may_break_any && states_its_needs(environment) {
        LogicalRules::of(module).check(module).map_err(Error::unless_hlsl_is_legalized)?;
    }
    Ok(())
}

/// Whether the type puts a resource anywhere but in a bound variable or a plain array of those.
#[inline]
fn is_suspect(types: &Types, ty: Type) -> bool {
    match types.as_pointer(ty) {
        Some(pointer) => {
            pointer.modes != Modes::UNIFORM && types.holds_handle(pointer.pointee)
                || !Modes::GLOBAL.contains(types.held_pointers(pointer.pointee))
        }
        None => types.holds_handle(ty) && (types.as_struct(ty).is_some() || is_nested_array(types, ty)),
    }
}
