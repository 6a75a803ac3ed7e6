//! Runs statements, and defers those that need an execution.

use std::sync::Arc;

use super::{Evaluated, Fault, Interpreter, Mode};
use crate::cat::deferred::DeferredStatement;
use crate::cat::model::{Check, ValueKind};
use crate::cat::syntax::{
    Binary, CheckKind, Expression, Name, Position, Role, Statement, StatementKind, Unary,
};
use crate::cat::value::{Meaning, Scope, Value};
use crate::execution::Base;

impl Interpreter<'_, '_> {
    /// Runs some statements, and gives the scope after them. It stops once an axiom has failed.
    pub(in crate::cat) fn block(&mut self, block: &[Arc<Statement>], mut scope: Scope) -> Evaluated<Scope> {
        for statement in block {
            if matches!(&self.mode, Mode::Run(run) if run.has_failed) {
                break;
            }
            scope = self.statement(statement, scope)?;
        }
        Ok(scope)
    }

    fn statement(&mut self, statement: &Arc<Statement>, scope: Scope) -> Evaluated<Scope> {
        if self.speculation.is_some() {
            return self.deeper(statement.1, |this| this.perform(statement, scope));
        }
        let first = self.evaluated.len();
        let after = self.deeper(statement.1, |this| this.perform(statement, scope))?;
        let inputs = self.evaluated.split_off(first);
        if let (true, Mode::Compile(compiler)) = (std::mem::take(&mut self.needs_execution), &mut self.mode) {
            let bindings: Vec<_> = self.heap.in_force(after).take_while(|&it| Some(it) != scope).collect();
            bindings.iter().for_each(|&it| self.heap.bindings[it].meaning = Meaning::Value(Value::Unknown));
            compiler.model.deferred.push(DeferredStatement {
                statement: statement.clone(),
                scope,
                bindings,
                inputs,
            });
        }
        Ok(after)
    }

    fn perform(&mut self, &Statement(ref kind, at): &Statement, scope: Scope) -> Evaluated<Scope> {
        match kind {
            StatementKind::Let(definitions) => return self.define(definitions, scope),
            StatementKind::Include(name) => return self.include(name, at, scope),
            StatementKind::With(pattern, set) => {
                self.require_top_level("with", at)?;
                let value = self.expression(set, scope)?;
                self.members(value, set.1)?;
                let choice = self.unknown();
                return self.bind(pattern, choice, at, scope);
            }
            StatementKind::Match(tag, arms) => match self.arm(tag, arms, scope)? {
                Some(body) if !self.needs_execution => return self.block(body, scope),
                _ => {
                    _ = self
                        .speculate(|it| arms.iter().try_for_each(|arm| it.block(&arm.1, scope).map(drop)))?
                }
            },
            StatementKind::Call(name, argument) => self.call_procedure(name, argument, at, scope)?,
            StatementKind::Forall(pattern, set, body) => {
                let value = self.expression(set, scope)?;
                let pass = |this: &mut Self, member| {
                    let inner = this.bind(pattern, member, at, scope)?;
                    this.block(body, inner).map(drop)
                };
                match self.members(value, set.1)?.filter(|_| !self.needs_execution) {
                    Some(members) => members.into_iter().try_for_each(|member| pass(self, member))?,
                    None => _ = self.speculate(|this| pass(this, Value::Unknown))?,
                }
            }
            &StatementKind::Check { role, negated, test, ref subject, label } => {
                let violations = self.violations(test, subject, scope)?;
                self.check(role, negated, violations, (at, label))?;
            }
            StatementKind::Show { shown, label } => self.show(shown, (at, *label), scope)?,
            StatementKind::Unshow(label) => {
                if let Mode::Compile(compiler) = &mut self.mode {
                    compiler.model.shown.retain(|(other, _)| **other != **label);
                }
            }
            StatementKind::DeclareTags(names) => return self.declare_tags(names, at, scope),
        }
        Ok(scope)
    }

    fn require_top_level(&self, keyword: &str, at: Position) -> Evaluated<()> {
        match (&self.mode, &self.speculation) {
            (Mode::Compile(_), None) => Ok(()),
            _ => Err(Fault::fatal(
                at,
                format!("`{keyword}` cannot be in a block that depends on the execution"),
            )),
        }
    }

    fn include(&mut self, name: &str, at: Position, scope: Scope) -> Evaluated<Scope> {
        self.require_top_level("include", at)?;
        let Mode::Compile(compiler) = &mut self.mode else { return Ok(scope) };
        let statements = compiler.include(name, at)?;
        self.block(&statements, scope)
    }

    fn declare_tags(&mut self, names: &[Name], at: Position, scope: Scope) -> Evaluated<Scope> {
        self.charge(names.len(), at)?;
        names.iter().try_fold(scope, |scope, name| {
            let set = self.base(Base::named(name).unwrap_or(Base::OwnTag(name.to_string())), at)?;
            Ok(self.heap.bind(scope, name.clone(), Meaning::Value(set)))
        })
    }

    fn call_procedure(
        &mut self,
        name: &Name,
        argument: &Expression,
        at: Position,
        scope: Scope,
    ) -> Evaluated<()> {
        let (callee, argument) = (self.look_up(name, at, scope)?, self.expression(argument, scope)?);
        match callee {
            Value::Unknown => Ok(callee),
            Value::Closure(closure) if self.needs_execution => {
                self.speculate(|this| this.enter(name, closure, argument, at, true))
            }
            Value::Closure(closure) => self.enter(name, closure, argument, at, true),
            _ => Err(Fault::new(at, format!("`{name}` is not a procedure"))),
        }
        .map(drop)
    }

    /// The members of the set that a `with` chooses from.
    pub(in crate::cat) fn choices(&mut self, set: &Expression, scope: Scope) -> Evaluated<Vec<Value>> {
        let value = self.expression(set, scope)?;
        Ok(self.members(value, set.1)?.unwrap_or_default())
    }

    /// What must be empty for a test to hold.
    fn violations(&mut self, test: CheckKind, subject: &Expression, scope: Scope) -> Evaluated {
        let (mut value, at) = (self.expression(subject, scope)?, subject.1);
        let kind = match (test, value) {
            (_, Value::Unknown) => return Ok(value),
            // Only whether it has members matters.
            (CheckKind::Empty, Value::Set(_)) => return self.base(Base::Everything, at),
            (CheckKind::Empty, _) => self.kind(value).unwrap_or(ValueKind::Set),
            _ => ValueKind::Relation,
        };
        value = Value::Node(self.node(value, kind, at)?);
        if test == CheckKind::Empty {
            return Ok(value);
        }
        if test == CheckKind::Acyclic {
            value = self.unary(Unary::Plus, value, at)?;
        }
        let identity = self.base(Base::Identity, at)?;
        self.binary(Binary::Intersection, (value, at), (identity, at))
    }

    fn check(
        &mut self,
        role: Role,
        negated: bool,
        violations: Value,
        label: (Position, usize),
    ) -> Evaluated<()> {
        self.needs_execution |= role == Role::Assertion && matches!(self.mode, Mode::Compile(_));
        let (Value::Node(violations), false) = (violations, self.needs_execution) else { return Ok(()) };
        match &mut self.mode {
            Mode::Compile(compiler) => {
                let model = &mut compiler.model;
                let check = Check { name: model.label(label).into(), violations, negated };
                if role == Role::Flag { &mut model.flags } else { &mut model.axioms }.push(check);
                Ok(())
            }
            Mode::Run(run) => run.check(role, negated, violations, label),
        }
    }

    fn show(&mut self, shown: &Expression, label: (Position, usize), scope: Scope) -> Evaluated<()> {
        let value = self.expression(shown, scope)?;
        if self.needs_execution {
            return Ok(());
        }
        let node = self.node(value, ValueKind::Relation, shown.1)?;
        match &mut self.mode {
            Mode::Compile(compiler) => {
                let label = compiler.model.label(label).to_owned();
                compiler.model.shown.retain(|(other, _)| *other != label);
                compiler.model.shown.push((label, node));
            }
            Mode::Run(run) => run.show(node, label),
        }
        Ok(())
    }
}
