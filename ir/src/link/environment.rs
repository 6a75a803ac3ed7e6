//! Checks that the modules can be linked at all, and joins what they ask of a device.

use rustc_hash::FxHashSet;

use super::Linker;
use crate::{Aliasing, Environment, Error, Module, Op, Properties};

impl Linker<'_> {
    /// The result asks for all that any input does, and assumes only what they all do.
    pub(super) fn join_environments(&mut self) -> Result<(), Error> {
        let Some(&(first_name, first)) = self.inputs.first() else {
            return Err(Error::invalid("there is no module to link"));
        };
        let mut joined = first.environment().clone();
        for &(name, module) in self.inputs {
            require_unlowered(module).map_err(|error| error.at(name))?;
            let own = module.environment();
            if let Some(what) = difference(&joined, own) {
                return Err(Error::invalid(format!("{first_name} and {name} have different {what}")));
            }
            joined.version = joined.version.max(own.version);
            joined.handle_bits = joined.handle_bits.or(own.handle_bits);
            if own.aliasing != joined.aliasing {
                joined.aliasing = Aliasing::UnlessRestrict;
            }
        }
        let all = || self.inputs.iter().map(|(_, module)| module.environment());
        joined.capabilities = distinct(all().flat_map(|own| &own.capabilities), |it| it);
        joined.extensions = distinct(all().flat_map(|own| &own.extensions), |it| it);
        joined.sources =
            distinct(all().flat_map(|own| &own.sources), |it| (it.language, it.version, &it.file, &it.text));
        *self.linked.environment_mut() = joined;
        self.linked.set_pointer_bits(first.types().pointer_bits())
    }
}

/// What two environments disagree on that cannot be joined.
fn difference(a: &Environment, b: &Environment) -> Option<String> {
    if a.memory_model != b.memory_model {
        Some(format!("memory models, {} and {}", a.memory_model, b.memory_model))
    } else if a.handle_bits.zip(b.handle_bits).is_some_and(|(a, b)| a != b) {
        Some("widths of bindless handles".into())
    } else {
        (a.has_narrow_pointers != b.has_narrow_pointers).then(|| "widths of pointers".into())
    }
}

/// Lowering gives out offsets and indices as if its module were the only one. Tags belong to one module's memory model.
fn require_unlowered(module: &Module) -> Result<(), Error> {
    let is_lowered = |op: Op| op.site().is_some() || op.variable().is_some() && !op.is_deref();
    let ops = || module.views_in_any_order().map(|view| *view.op());
    if module.properties() != Properties::default() || ops().any(is_lowered) {
        return Err(Error::unsupported("linking a module that has been laid out or lowered; link it first"));
    }
    if ops().any(Op::is_tagged) {
        return Err(Error::unsupported("linking a module whose accesses have tags"));
    }
    Ok(())
}

/// The first item with each key, in order.
fn distinct<'a, T: Clone + 'a, K: Eq + std::hash::Hash>(
    items: impl Iterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<T> {
    let mut seen = FxHashSet::default();
    items.filter(|&item| seen.insert(key(item))).cloned().collect()
}
