//! The rules on imports and exports.

use crate::linkage::is_linkage;
use crate::{Decoration, Error, Function, Linkage, Mode, Module, VariableData};

pub(super) fn check_function(module: &Module, function: Function) -> Result<(), Error> {
    let data = &module[function];
    check_decorations(module, &data.decorations)?;
    let has_stand_in = || module.insts(data.body()).any(|inst| module.is_stand_in(inst));
    ensure!(!data.is_imported() || has_stand_in(), "an imported function has no body");
    Ok(())
}

#[inline]
pub(super) fn check_variable(module: &Module, data: &VariableData) -> Result<(), Error> {
    if !data.attributes.decorations.iter().any(is_linkage) {
        return Ok(());
    }
    ensure!(data.mode != Mode::Function, "a local cannot be imported or exported");
    ensure!(!data.is_imported() || data.initializer.is_none(), "an imported variable has no initializer");
    check_decorations(module, &data.attributes.decorations)
}

fn check_decorations(module: &Module, decorations: &[Decoration]) -> Result<(), Error> {
    let mut stated = decorations.iter().filter(|decoration| is_linkage(decoration));
    let Some(decoration) = stated.next() else { return Ok(()) };
    ensure!(stated.next().is_none(), "it states its linkage twice");
    ensure!(Linkage::from_decoration(decoration).is_some(), "linkage is a name and a kind from 0 to 2");
    ensure!(module.may_have_linkage(), "imports and exports need the Linkage capability");
    Ok(())
}
