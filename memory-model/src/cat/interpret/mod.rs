//! The interpreter of the `cat` language, which runs in two modes.
//!
//! When a model is *compiled* there is no execution. A set or a relation is then a node of the model's graph, and
//! functions, procedures and loops over tags are expanded. Whatever looks inside a set is [`Value::Unknown`], and
//! a statement that meets such a value is deferred. When the deferred statements are *run* on a finished
//! execution, the same code works on matrices of bits.
//!
//! ```text
//! let hb = (po | rf)+                    compiled to a node
//! acyclic hb                             compiled to an axiom, which prunes the search
//! with S from linearisations(SC, hb)     deferred
//! irreflexive S; fr                      deferred, since it needs S
//! ```
//!
//! A branch on an unknown value is still visited *speculatively* when compiling, only to find mistakes in it.

mod definitions;
mod names;
mod operators;
mod primitives;
mod sets;
mod statements;

use std::sync::Arc;

use super::compile::Compiler;
use super::deferred::Run;
use super::model::NodeId;
use super::syntax::{
    Arm, Body, Comparison, Expression, ExpressionKind, Function, Name, Pattern, Position, SetMatch,
};
use super::value::{Heap, Meaning, Scope, Value};

pub(super) use primitives::PRIMITIVES;

/// Bounds that keep evaluation within the stack and within reason.
const MAX_STEPS_TO_COMPILE: usize = 21_000;
const MAX_STEPS_ON_AN_EXECUTION: usize = 1_000_000;
const MAX_DEPTH: usize = 500;

/// A mistake in a model.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) at: Position,
    pub(super) message: String,
    /// Whether `try` lets it through, as it does when a limit is reached.
    is_fatal: bool,
}

impl Fault {
    pub(super) fn new(at: Position, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { at, message: message.into(), is_fatal: false })
    }

    fn fatal(at: Position, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { at, message: message.into(), is_fatal: true })
    }
}

pub(super) type Evaluated<T = Value> = Result<T, Box<Fault>>;

pub(super) enum Mode<'r, 'a> {
    Compile(&'r mut Compiler<'a>),
    Run(Run<'r, 'a>),
}

pub(super) struct Interpreter<'r, 'a> {
    pub(super) mode: Mode<'r, 'a>,
    pub(super) heap: Heap,
    pub(super) steps: usize,
    depth: usize,
    /// How many `let rec` of sets or relations, and how many `try`, are around what is being evaluated.
    open_groups: usize,
    open_tries: usize,
    /// Whether the current statement has met an unknown value.
    needs_execution: bool,
    /// When compiling, the nodes that the expressions of the current statement have come to.
    evaluated: Vec<NodeId>,
    /// During speculation, the functions that it has entered and not left. Recursion is not followed.
    speculation: Option<Vec<Arc<Function>>>,
}

impl<'r, 'a> Interpreter<'r, 'a> {
    pub(super) fn new(mode: Mode<'r, 'a>, heap: Heap) -> Self {
        let (steps, depth, open_groups, open_tries, needs_execution, speculation) = Default::default();
        Self {
            mode,
            heap,
            steps,
            depth,
            open_groups,
            open_tries,
            needs_execution,
            evaluated: Vec::new(),
            speculation,
        }
    }

    fn charge(&mut self, steps: usize, at: Position) -> Evaluated<()> {
        self.steps += steps;
        let is_running = matches!(self.mode, Mode::Run(_));
        let most = if is_running { MAX_STEPS_ON_AN_EXECUTION } else { MAX_STEPS_TO_COMPILE };
        if self.steps < most && self.depth < MAX_DEPTH { Ok(()) } else { Err(self.too_large(at)) }
    }

    fn too_large(&self, at: Position) -> Box<Fault> {
        Fault::fatal(
            at,
            match self.mode {
                Mode::Compile(_) => "the model is too large once its names are expanded".into(),
                Mode::Run(_) if self.depth >= MAX_DEPTH => {
                    format!("this recurses more than {MAX_DEPTH} deep")
                }
                Mode::Run(_) => format!("this takes over {MAX_STEPS_ON_AN_EXECUTION} steps on one execution"),
            },
        )
    }

    /// Does something that may recurse.
    pub(super) fn deeper<T>(
        &mut self,
        at: Position,
        run: impl FnOnce(&mut Self) -> Evaluated<T>,
    ) -> Evaluated<T> {
        self.charge(1, at)?;
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    fn unknown(&mut self) -> Value {
        self.needs_execution = true;
        Value::Unknown
    }

    /// Visits code that may or may not run, to find the mistakes in it and the sets that it names.
    fn speculate<T>(&mut self, visit: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated {
        let is_outermost = self.speculation.is_none();
        self.speculation.get_or_insert_default();
        let (unknown, visited) = (self.unknown(), visit(self));
        self.speculation.take_if(|_| is_outermost);
        visited.map(|_| unknown)
    }

    fn expression(&mut self, expression: &Expression, scope: Scope) -> Evaluated {
        let value = self.deeper(expression.1, |this| this.form(expression, scope))?;
        if let (Value::Node(node), Mode::Compile(_)) = (value, &self.mode) {
            self.evaluated.push(node);
        }
        Ok(value)
    }

    fn all(&mut self, expressions: &[Expression], scope: Scope) -> Evaluated<Vec<Value>> {
        expressions.iter().map(|expression| self.expression(expression, scope)).collect()
    }

    fn form(&mut self, &Expression(ref form, at): &Expression, scope: Scope) -> Evaluated {
        match form {
            ExpressionKind::Name(name) => self.look_up(name, at, scope),
            ExpressionKind::Tag(tag) => Ok(self.heap.tag(tag)),
            ExpressionKind::Unary(operand, operators) => {
                self.charge(operators.len(), at)?;
                let operand = self.expression(operand, scope)?;
                operators.iter().try_fold(operand, |value, &operator| self.unary(operator, value, at))
            }
            ExpressionKind::Binary(operator, operands) => {
                let first = self.expression(&operands[0], scope)?;
                operands[1..].iter().try_fold(first, |left, operand| {
                    let right = self.expression(operand, scope)?;
                    self.binary(*operator, (left, at), (right, operand.1))
                })
            }
            ExpressionKind::Insert(operands) => {
                self.all(operands, scope).and_then(|all| self.insert(all, at))
            }
            ExpressionKind::Empty => Ok(Value::Empty),
            ExpressionKind::Tuple(parts) => self.all(parts, scope).map(|parts| self.heap.tuple(parts)),
            ExpressionKind::Call(name, arguments) => self.call(name, arguments, at, scope),
            ExpressionKind::Function(function) => Ok(self.heap.closure(function, scope)),
            ExpressionKind::Let(definitions, body) => {
                let inner = self.define(definitions, scope)?;
                self.expression(body, inner)
            }
            ExpressionKind::Try(parts) => self.attempt(parts, scope),
            ExpressionKind::If(comparison, parts) => self.conditional(*comparison, parts, scope),
            ExpressionKind::MatchTag(tag, arms) => match self.arm(tag, arms, scope)? {
                Some(body) => self.expression(body, scope),
                None => self
                    .speculate(|it| arms.iter().try_for_each(|arm| it.expression(&arm.1, scope).map(drop))),
            },
            ExpressionKind::MatchSet(set_match) => self.match_set(set_match, scope),
        }
    }

    fn attempt(&mut self, [tried, fallback]: &[Expression; 2], scope: Scope) -> Evaluated {
        self.open_tries += 1;
        let result = self.expression(tried, scope);
        self.open_tries -= 1;
        match result {
            Err(fault) if !fault.is_fatal => self.expression(fallback, scope),
            Ok(Value::Unknown) => self.speculate(|this| this.expression(fallback, scope)),
            _ => result,
        }
    }

    fn conditional(&mut self, comparison: Comparison, parts: &[Expression; 4], scope: Scope) -> Evaluated {
        let (left, right) = (self.expression(&parts[0], scope)?, self.expression(&parts[1], scope)?);
        match self.compare(comparison, left, right, parts[0].1)? {
            Some(holds) => self.expression(&parts[if holds { 2 } else { 3 }], scope),
            None => self.speculate(|this| this.all(&parts[2..], scope)),
        }
    }

    /// The arm that a tag picks, or `None` if the tag is unknown.
    fn arm<'t, T>(&mut self, tag: &Expression, arms: &'t [Arm<T>], scope: Scope) -> Evaluated<Option<&'t T>> {
        self.charge(arms.len() / 16, tag.1)?;
        let name = match self.expression(tag, scope)? {
            Value::Unknown => return Ok(None),
            Value::Tag(index) => &self.heap.tags[index],
            other => return Err(self.mismatch("a tag", other, tag.1)),
        };
        let arm = arms.iter().find(|arm| arm.0.as_ref().is_none_or(|it| it == name));
        arm.map(|arm| Some(&arm.1)).ok_or_else(|| Fault::new(tag.1, format!("no arm matches `'{name}`")))
    }

    fn match_set(&mut self, set_match: &SetMatch, scope: Scope) -> Evaluated {
        let SetMatch { set, if_empty, member_and_rest, otherwise } = set_match;
        let value = self.expression(set, scope)?;
        let parts = self.split(value, set.1)?;
        let with_member = |this: &mut Self| {
            let inner = this.bind(member_and_rest, parts.unwrap_or(Value::Unknown), set.1, scope)?;
            this.expression(otherwise, inner)
        };
        match parts {
            None => self.expression(if_empty, scope),
            Some(Value::Unknown) => self.speculate(|it| it.expression(if_empty, scope).and(with_member(it))),
            Some(_) => with_member(self),
        }
    }

    /// Binds the names of a pattern, in order.
    pub(super) fn bind(
        &mut self,
        pattern: &Pattern,
        value: Value,
        at: Position,
        scope: Scope,
    ) -> Evaluated<Scope> {
        self.charge(pattern.len() / 4, at)?;
        let parts = self.parts(value, pattern.len()).map_err(|count| {
            Fault::new(at, format!("expected a tuple of {} values, but this has {count}", pattern.len()))
        })?;
        let bind =
            |scope, (name, part): (&Name, _)| self.heap.bind(scope, name.clone(), Meaning::Value(part));
        Ok(pattern.iter().zip(parts).fold(scope, bind))
    }

    /// Takes a value apart into so many, or else says how many it has.
    fn parts(&self, value: Value, count: usize) -> Result<Vec<Value>, usize> {
        let parts = match value {
            Value::Tuple(list) if count != 1 => self.heap.list(list).to_vec(),
            Value::Unknown => vec![value; count],
            _ => vec![value],
        };
        if parts.len() == count { Ok(parts) } else { Err(parts.len()) }
    }

    fn call(&mut self, name: &Name, arguments: &[Expression], at: Position, scope: Scope) -> Evaluated {
        let mut callee = self.look_up(name, at, scope)?;
        for argument in arguments {
            if !matches!(callee, Value::Closure(_) | Value::Primitive(_) | Value::Unknown) {
                // A bare name here is more often a misspelt keyword than an argument.
                let is_bare = matches!(argument.0, ExpressionKind::Name(_));
                let message = format!("`{name}` is not a function, or takes no more arguments");
                return Err(Fault::new(if is_bare { argument.1 } else { at }, message));
            }
            let value = self.expression(argument, scope)?;
            callee = match callee {
                Value::Closure(closure) => self.enter(name, closure, value, at, false)?,
                Value::Primitive(primitive) => self.primitive(primitive, value, argument.1, scope)?,
                _ => Value::Unknown,
            };
        }
        Ok(callee)
    }

    /// Runs the body of a function or, for a `call` statement, of a procedure.
    fn enter(
        &mut self,
        name: &str,
        closure: usize,
        argument: Value,
        at: Position,
        is_call: bool,
    ) -> Evaluated {
        let (function, outer) = self.heap.closures[closure].clone();
        let count = function.parameters.len();
        if let Err(given) = self.parts(argument, count) {
            return Err(Fault::new(at, format!("`{name}` takes {count}, not {given}, arguments")));
        }
        let inner = self.bind(&function.parameters, argument, at, outer)?;
        if let Some(entered) = &mut self.speculation {
            if entered.iter().any(|other| Arc::ptr_eq(other, &function)) {
                return Ok(Value::Unknown);
            }
            entered.push(function.clone());
        }
        let result = match (&function.body, is_call) {
            (Body::Function(body), false) => self.expression(body, inner),
            (Body::Procedure(body), true) => self.block(body, inner).map(|_| Value::Empty),
            (_, false) => Err(Fault::new(at, format!("`{name}` is a procedure, which only `call` runs"))),
            (_, true) => Err(Fault::new(at, format!("`{name}` is not a procedure"))),
        };
        self.speculation.as_mut().and_then(Vec::pop);
        result
    }
}
