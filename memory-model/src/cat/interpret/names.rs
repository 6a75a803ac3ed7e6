//! Finds what a name stands for.
//!
//! The model's own definitions come first. Then come the tags that the program carries, the standard definitions
//! and the base sets and relations. Any other name that starts with a capital is a tag that the program lacks.

use super::{Evaluated, Fault, Interpreter, Mode};
use crate::cat::syntax::{Name, Position};
use crate::cat::value::{Meaning, Primitive, Scope, Value};
use crate::cat::vocabulary::{Lack, is_foreign, is_vulkans};
use crate::execution::Base;

/// Passing over this many bindings costs one step on an execution.
const BINDINGS_IN_A_STEP: usize = 256;

impl Interpreter<'_, '_> {
    pub(super) fn look_up(&mut self, name: &Name, at: Position, scope: Scope) -> Evaluated {
        let in_force = self.heap.in_force(scope).enumerate();
        let found = { in_force }.find(|&(_, binding)| self.heap.bindings[binding].name == *name);
        let names = match &self.mode {
            Mode::Compile(compiler) => &compiler.model.vocabulary,
            Mode::Run(run) => {
                self.steps += found.map_or(self.heap.bindings.len(), |it| it.0) / BINDINGS_IN_A_STEP;
                &run.model().vocabulary
            }
        };
        let binding = found.map(|(_, binding)| binding);
        let is_standard = at.file < names.standard_files;
        if is_standard || binding.is_some_and(|binding| binding >= names.standard_bindings) {
            return self.resolve(name, binding, at);
        }

        let is_tag = name.starts_with(char::is_uppercase) && Base::named(name).is_none();
        let (is_carried, is_foreign) = (is_tag && names.has_tag(name), is_foreign(name, names.dialect));
        let lack = match () {
            () if is_foreign => Some(Lack::Foreign),
            () => (is_tag && !is_carried && binding.is_none()).then_some(Lack::Tag),
        };
        if let Mode::Compile(compiler) = &mut self.mode {
            let names = &mut compiler.model.vocabulary;
            names.speaks_vulkan |= is_vulkans(name);
            names.possible_tags.extend(is_tag.then(|| name.clone()));
            names.used.insert(name.clone());
            match lack {
                Some(lack) if self.open_tries == 0 => {
                    _ = names.lacks.entry(name.clone()).or_insert((lack, at))
                }
                _ if is_tag && self.open_tries > 0 && (is_carried || lack.is_some()) => {
                    names.tried_tags.entry(name.clone()).or_insert(at);
                }
                _ => {}
            }
        }
        match lack {
            Some(_) if self.open_tries > 0 => Err(undefined(name, at)),
            // The model is refused before this is used.
            Some(Lack::Foreign) => self.base(Base::named(name).unwrap_or(Base::NoPairs), at),
            _ if is_carried || lack.is_some() => self.base(Base::OwnTag(name.to_string()), at),
            _ => match self.resolve(name, binding, at)? {
                Value::Primitive(Primitive::OrderCovering) => Err(undefined(name, at)),
                value => Ok(value),
            },
        }
    }

    fn resolve(&mut self, name: &str, binding: Option<usize>, at: Position) -> Evaluated {
        let Some(binding) = binding.map(|binding| self.heap.bindings[binding].clone()) else {
            return self.base(Base::named(name).ok_or_else(|| undefined(name, at))?, at);
        };
        match binding.meaning {
            Meaning::Value(Value::Unknown) => Ok(self.unknown()),
            Meaning::Value(value) => self.import(value, at),
            Meaning::Lazy(body) => self.expression(&body, binding.outer),
        }
    }

    /// When running, replaces the compiled nodes in a value by their matrices.
    fn import(&mut self, value: Value, at: Position) -> Evaluated {
        match (value, &mut self.mode) {
            (Value::Node(node), Mode::Run(run)) => Ok(Value::Node(run.import(node))),
            (Value::Tuple(list), Mode::Run(_)) => {
                let parts = self.heap.list(list);
                let parts = parts.iter().map(|&part| self.deeper(at, |this| this.import(part, at)));
                let parts = parts.collect::<Evaluated<_>>()?;
                Ok(self.heap.tuple(parts))
            }
            _ => Ok(value),
        }
    }
}

fn undefined(name: &str, at: Position) -> Box<Fault> {
    Fault::new(at, format!("`{name}` is not defined"))
}
