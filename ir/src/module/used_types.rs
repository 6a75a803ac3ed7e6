//! Tells the types that a module has from those that edits have left behind in its table.

use super::Module;
use crate::{Argument, Op, SideTable, Type};

impl Module {
    /// The types of the code and the declarations, and all that those are made of. It takes a walk over the module.
    pub fn used_types(&self) -> Vec<Type> {
        let (mut used, mut is_listed) = (Vec::new(), SideTable::<Type, bool>::new());
        let mut add = |used: &mut Vec<Type>, ty| {
            used.extend((!std::mem::replace(&mut is_listed[ty], true)).then_some(ty))
        };
        self.variables.values().for_each(|data| add(&mut used, data.ty));
        self.functions.values().for_each(|data| add(&mut used, data.return_type));
        for region in self.regions.handles() {
            self.parameters(region).iter().for_each(|&parameter| add(&mut used, self.type_of(parameter)));
        }
        for view in self.views_in_any_order() {
            let values = view.iter_operands().chain(view.results().iter().copied());
            values.for_each(|value| add(&mut used, self.type_of(value)));
            let Op::Intrinsic(row) = *view.op() else { continue };
            for argument in &self[row].arguments {
                match *argument {
                    Argument::Type(ty) => add(&mut used, ty),
                    Argument::Value(value) => add(&mut used, self.type_of(value)),
                    _ => {}
                }
            }
        }
        let mut next = 0;
        while let Some(&ty) = used.get(next) {
            self.mentions(ty, |part| add(&mut used, part), |_| {});
            next += 1;
        }
        used
    }
}
