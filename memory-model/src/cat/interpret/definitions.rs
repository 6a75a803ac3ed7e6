//! `let` and `let rec`.
//!
//! Recursive functions see their own names. Recursive sets and relations are a least fixed point: a node of the
//! graph when compiling, and an iteration when running.

use std::sync::Arc;

use super::{Evaluated, Fault, Interpreter, Mode};
use crate::cat::model::{Operation, ValueKind};
use crate::cat::syntax::{Expression, ExpressionKind, Let, Name};
use crate::cat::value::{Meaning, Scope, Value};

const MAX_IN_A_GROUP: usize = 100;
/// Each `let rec` that lies in another is solved again for every round of the outer one.
const MAX_NESTED_GROUPS: usize = 3;

type Group<'g> = [(&'g Name, &'g Expression)];

impl Interpreter<'_, '_> {
    /// Gives the scope after some definitions. Their names are bound last, and in order.
    pub(super) fn define(&mut self, definitions: &Let, scope: Scope) -> Evaluated<Scope> {
        if definitions.recursive {
            return self.define_recursively(definitions, scope);
        }
        let mut inner = scope;
        for (pattern, body) in &definitions.definitions {
            let mut value = self.expression(body, scope)?;
            if matches!(&pattern[..], [name] if &**name == "chains")
                && matches!((value, &self.mode), (Value::Node(_), Mode::Compile(_)))
            {
                let defined = self.node(value, ValueKind::Relation, body.1)?;
                value = self.add(Operation::Chains(defined), ValueKind::Relation, body.1)?;
            }
            inner = self.bind(pattern, value, body.1, inner)?;
        }
        Ok(inner)
    }

    fn define_recursively(&mut self, Let { definitions, .. }: &Let, scope: Scope) -> Evaluated<Scope> {
        let at = definitions[0].1.1;
        if definitions.iter().any(|(pattern, _)| pattern.len() != 1) {
            return Err(Fault::new(at, "`let rec` cannot define a tuple"));
        }
        let group: Vec<_> = definitions.iter().map(|(pattern, body)| (&pattern[0], &**body)).collect();
        let function = |body: &Expression| match &body.0 {
            ExpressionKind::Function(function) => Some(Arc::clone(function)),
            _ => None,
        };
        let functions: Vec<_> = group.iter().filter_map(|&(_, body)| function(body)).collect();
        self.charge(group.len(), at)?;
        let values = if functions.len() == group.len() {
            // This is the scope that is about to be made.
            let inner = Some(self.heap.bindings.len() + group.len() - 1);
            functions.iter().map(|function| self.heap.closure(function, inner)).collect()
        } else if !functions.is_empty() {
            return Err(Fault::new(at, "one `let rec` defines either functions, or sets and relations"));
        } else if group.len() > MAX_IN_A_GROUP || self.open_groups == MAX_NESTED_GROUPS {
            let limits =
                format!("`let rec` may define {MAX_IN_A_GROUP} names, and nest {MAX_NESTED_GROUPS} deep");
            return Err(Fault::fatal(at, limits));
        } else {
            self.open_groups += 1;
            let solved = self.least_solution(&group, scope);
            self.open_groups -= 1;
            solved?
        };
        Ok(self.bind_group(&group, &values, scope))
    }

    fn bind_group(&mut self, group: &Group, values: &[Value], scope: Scope) -> Scope {
        let named = group.iter().zip(values);
        named.fold(scope, |scope, (&(name, _), &value)| {
            self.heap.bind(scope, name.clone(), Meaning::Value(value))
        })
    }

    /// Evaluates the bodies of a group once, with these values for its names.
    fn round(&mut self, group: &Group, values: &[Value], scope: Scope) -> Evaluated<Vec<Value>> {
        let inner = self.bind_group(group, values, scope);
        group.iter().map(|&(_, body)| self.expression(body, inner)).collect()
    }

    fn least_solution(&mut self, group: &Group, scope: Scope) -> Evaluated<Vec<Value>> {
        if let Mode::Compile(_) = self.mode {
            // The language does not declare which names are sets. Most groups have none.
            return self.fixed_point(group, &vec![ValueKind::Relation; group.len()], scope).or_else(
                |fault| {
                    self.kinds(group, scope)
                        .and_then(|kinds| self.fixed_point(group, &kinds, scope))
                        .or(Err(fault))
                },
            );
        }
        let mut values = vec![Value::Empty; group.len()];
        loop {
            let next = self.round(group, &values, scope)?;
            if next == values {
                return Ok(values);
            }
            values = next;
        }
    }

    /// Finds which names are sets by starting from `{}`, which takes the kind of whatever it is combined with.
    fn kinds(&mut self, group: &Group, scope: Scope) -> Evaluated<Vec<ValueKind>> {
        let mut values = vec![Value::Empty; group.len()];
        let undecided = |values: &[Value]| values.iter().filter(|&&value| value == Value::Empty).count();
        loop {
            let before = undecided(&values);
            values = self.round(group, &values, scope)?;
            if !(1..before).contains(&undecided(&values)) {
                return Ok(values.iter().map(|&value| self.kind(value).unwrap_or(ValueKind::Set)).collect());
            }
        }
    }

    fn fixed_point(&mut self, group: &Group, kinds: &[ValueKind], scope: Scope) -> Evaluated<Vec<Value>> {
        let Mode::Compile(compiler) = &self.mode else { unreachable!("only a graph has variables") };
        let (first, at) = (compiler.model.nodes.len(), group[0].1.1);
        let variables = (first..).zip(kinds).map(|(id, &kind)| self.add(Operation::Variable(id), kind, at));
        let variables = variables.collect::<Evaluated<Vec<_>>>()?;
        let bodies = self.round(group, &variables, scope)?;
        if bodies.contains(&Value::Unknown) {
            return Ok(vec![Value::Unknown; group.len()]);
        }
        let bodies = (0..group.len()).map(|index| self.node(bodies[index], kinds[index], group[index].1.1));
        let bodies = bodies.collect::<Evaluated<Vec<_>>>()?;
        let solve = |index| {
            self.add(Operation::FixedPoint { first, bodies: bodies.clone(), index }, kinds[index], at)
        };
        (0..group.len()).map(solve).collect()
    }
}
