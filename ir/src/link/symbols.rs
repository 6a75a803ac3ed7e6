//! Resolves symbols: picks one declaration for each name, and checks that the others agree with it.
//!
//! The export is picked if there is one, or else the first `link_once` definition, or else the first import.

use std::collections::BTreeMap;

use super::{LinkOutput, Linker, Of};
use crate::{
    CLayouts, Error, Function, LinkageKind, Mode, Module, Name, ParameterAttribute, Qualifiers, Type,
    Variable,
};

/// Accesses carry these, so code that was compiled without one would not honour it.
const BINDING_QUALIFIERS: Qualifiers =
    Qualifiers::VOLATILE.union(Qualifiers::COHERENT).union(Qualifiers::ALIASED);

/// How many of the missing symbols an error lists.
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Entity {
    Function(Function),
    Variable(Variable),
}

#[derive(Clone, Copy, PartialEq)]
struct Declaration {
    input: usize,
    entity: Entity,
    kind: LinkageKind,
}

impl Linker<'_> {
    pub(super) fn resolve_symbols(&mut self, output: LinkOutput) -> Result<(), Error> {
        let mut missing = Vec::new();
        for (name, declarations) in self.declarations_by_name() {
            let of_kind = |kind| declarations.iter().filter(move |declaration| declaration.kind == kind);
            let mut exports = of_kind(LinkageKind::Export);
            let export = exports.next();
            if let Some((first, second)) = export.zip(exports.next()) {
                let (first, second) = (self.name(first.input), self.name(second.input));
                return Err(Error::invalid(format!(
                    "`{name}` is exported twice, by {first} and by {second}"
                )));
            }
            let chosen = *export.or(of_kind(LinkageKind::LinkOnce).next()).unwrap_or(&declarations[0]);
            if chosen.kind == LinkageKind::Import && output != LinkOutput::Partial {
                missing.push(format!("`{name}`, which {} imports", self.name(chosen.input)));
                continue;
            }
            for &other in declarations.iter().filter(|&&other| other != chosen) {
                self.merge(other, chosen).map_err(|cause| {
                    let (other, chosen) = (self.describe(other), self.describe(chosen));
                    Error::invalid(format!("`{name}` does not match: {other}, but {chosen}{cause}"))
                })?;
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let more = missing.split_off(missing.len().min(MOST_LISTED)).len();
        missing.extend((more > 0).then(|| format!("{more} more")));
        Err(Error::invalid(format!("no module exports {}", missing.join(", or "))))
    }

    fn declarations_by_name(&self) -> BTreeMap<Name, Vec<Declaration>> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (input, module) in self.modules() {
            let functions = module.iter_functions().map(|it| (Entity::Function(it), module[it].linkage()));
            let variables = module.variables().map(|(it, data)| (Entity::Variable(it), data.linkage()));
            for (entity, linkage) in functions.chain(variables) {
                let Some(linkage) = linkage else { continue };
                by_name.entry(linkage.name).or_default().push(Declaration {
                    input,
                    entity,
                    kind: linkage.kind,
                });
            }
        }
        by_name
    }

    /// Makes `chosen` take the place of `other`. An error is what their [descriptions](Self::describe) may not show.
    fn merge(&mut self, other: Declaration, chosen: Declaration) -> Result<(), String> {
        match (other.entity, chosen.entity) {
            (Entity::Function(a), Entity::Function(b)) => {
                let types = [signature(self.module(other.input), a), signature(self.module(chosen.input), b)];
                if types[0].len() != types[1].len() {
                    return Err(String::new());
                }
                let copied = by_value(self.module(other.input), a);
                if copied != by_value(self.module(chosen.input), b) {
                    return Err("; they differ in which parameters are passed by value".into());
                }
                for ((&a, &b), is_copied) in
                    types[0].iter().zip(&types[1]).zip([false].into_iter().chain(copied))
                {
                    self.match_types([(other.input, a), (chosen.input, b)], !is_copied)?;
                }
                self.same_functions.insert((other.input, a), (chosen.input, b));
            }
            (Entity::Variable(a), Entity::Variable(b)) => {
                self.match_variables((other.input, a), (chosen.input, b))?;
                self.same_variables.insert((other.input, a), (chosen.input, b));
            }
            _ => return Err(String::new()),
        }
        Ok(())
    }

    /// If `may_cast`, a kernel's pointers into the same memory match whatever they point to; see [`super::casts`].
    fn match_types(&mut self, pair: [Of<Type>; 2], may_cast: bool) -> Result<(), String> {
        let Err(parts) = self.unify(vec![pair]) else { return Ok(()) };
        let modes = pair.map(|(input, ty)| self.module(input).types().as_pointer(ty).map(|it| it.modes));
        let are_addresses = modes[0] == modes[1] && modes[0].is_some_and(|modes| !modes.has(Mode::Uniform));
        if may_cast && are_addresses && self.linked.is_kernel() { Ok(()) } else { Err(self.explain(parts)) }
    }

    fn match_variables(&mut self, other: Of<Variable>, chosen: Of<Variable>) -> Result<(), String> {
        /// An import may leave out where the variable is.
        fn contradicts<T: PartialEq>(stated: Option<T>, defined: Option<T>) -> bool {
            stated.is_some() && stated != defined
        }
        let (a, b) = (&self.module(other.0)[other.1], &self.module(chosen.0)[chosen.1]);
        if a.mode != b.mode {
            return Err(String::new());
        }
        let types = [(other.0, a.ty), (chosen.0, b.ty)];
        self.match_types(types, true)
            .or_else(|cause| if self.are_same_bytes(types) { Ok(()) } else { Err(cause) })?;
        let what = if contradicts(a.binding, b.binding) {
            "bindings"
        } else if contradicts(a.attributes.location, b.attributes.location) {
            "locations"
        } else if (a.attributes.qualifiers ^ b.attributes.qualifiers).intersects(BINDING_QUALIFIERS) {
            "Volatile, Coherent or Aliased decorations"
        } else {
            return Ok(());
        };
        Err(format!("; their {what} differ"))
    }

    /// Whether a kernel's variables are aggregates of one size. Clang gives a definition the type of its initializer, which
    /// for a union, or for an array that ends in zeros, is not the declared one.
    fn are_same_bytes(&self, pair: [Of<Type>; 2]) -> bool {
        let [a, b] = pair.map(|(input, ty)| {
            let types = self.module(input).types();
            let is_data = types.is_aggregate(ty) && !types.holds_handle(ty);
            CLayouts::default().of(types, ty).ok().filter(|_| is_data).map(|layout| layout.size)
        });
        self.linked.is_kernel() && a.is_some() && a == b
    }

    /// Such as "a.spv imports fn(u32) -> f32".
    fn describe(&self, Declaration { input, entity, kind }: Declaration) -> String {
        let module = self.module(input);
        let spell = |&ty: &Type| module.types().display(ty).to_string();
        let what = match entity {
            Entity::Variable(variable) => {
                format!("var {} {}", module[variable].mode, spell(&module[variable].ty))
            }
            Entity::Function(function) => {
                let types: Vec<_> = signature(module, function).iter().map(spell).collect();
                format!("fn({}) -> {}", types[1..].join(", "), types[0])
            }
        };
        format!(
            "{} {} {what}",
            self.name(input),
            if kind == LinkageKind::Import { "imports" } else { "exports" }
        )
    }

    /// Names the parts of two types that differ, which may lie inside structs.
    fn explain(&self, parts: [Of<Type>; 2]) -> String {
        match parts.map(|(input, ty)| self.module(input).types().display(ty).to_string()) {
            [a, b] if a == b => format!("; they define {a} differently"),
            [a, b] => format!("; {a} is not {b}"),
        }
    }
}

/// The return type, and then those of the parameters.
fn signature(module: &Module, function: Function) -> Vec<Type> {
    let parameters = module.parameters(module[function].body()).iter().map(|&it| module.type_of(it));
    [module[function].return_type].into_iter().chain(parameters).collect()
}

/// For each parameter, whether the callee works on a copy of its pointee.
fn by_value(module: &Module, function: Function) -> Vec<bool> {
    let parameters = module.parameters(module[function].body()).iter();
    parameters.map(|&it| module.has_attribute(it, ParameterAttribute::ByValue)).collect()
}
