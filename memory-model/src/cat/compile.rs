//! Turns a model's statements into one graph of operations, with functions expanded and types checked.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::syntax::{self, Binary, Definition, Expression, Form, Let, Statement, Test, Unary};
use super::{BUILT_IN, Check, Kind, Loader, Model, Node, NodeId, Operation};
use crate::event::Base;
use crate::source::{Parsed, Source, SourceError};

/// Bounds on what a model may expand to, which keep its evaluation within the stack and within reason.
const MOST_STEPS: usize = 20_000;
const MOST_DEPTH: usize = 500;
const MOST_IN_A_GROUP: usize = 100;
/// Each `let rec` that lies in another is solved again for every round of the outer one.
const MOST_NESTED_GROUPS: usize = 3;
const MOST_INCLUDES: usize = 100;

/// herd7's libraries, of which the prelude has what applies.
const IN_THE_PRELUDE: [&str; 3] = ["stdlib.cat", "cos.cat", "cos-opt.cat"];

struct File {
    name: String,
    text: String,
}

impl File {
    fn source(&self) -> Source<'_> {
        Source::new(&self.name, &self.text)
    }
}

#[derive(Clone)]
enum Meaning {
    Node(NodeId),
    Function(Rc<Definition>, Scope),
    BuiltIn(Unary),
}

/// The names in force at some place in a file: the first `globals` of the model's, then the local ones.
#[derive(Clone)]
struct Scope {
    file: Rc<File>,
    globals: usize,
    locals: Rc<Vec<(String, Meaning)>>,
}

impl Scope {
    fn with(&self, names: impl IntoIterator<Item = (String, Meaning)>) -> Self {
        Self { locals: Rc::new(self.locals.iter().cloned().chain(names).collect()), ..self.clone() }
    }

    fn error(&self, at: usize, message: impl Into<String>) -> SourceError {
        self.file.source().error(at, message)
    }
}

pub(super) struct Compiler<'a> {
    model: Model,
    load: Loader<'a>,
    globals: Vec<(String, Meaning)>,
    interned: FxHashMap<Operation, NodeId>,
    included: Vec<PathBuf>,
    steps: usize,
    depth: usize,
    open_groups: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn compile(name: &str, text: &str, load: Loader<'a>) -> Parsed<Model> {
        let (globals, interned, included) = Default::default();
        let mut this = Self {
            model: Model::blank(name),
            load,
            globals,
            interned,
            included,
            steps: 0,
            depth: 0,
            open_groups: 0,
        };
        for (name, operator) in
            [("domain", Unary::Domain), ("range", Unary::Range), ("toid", Unary::Identity)]
        {
            this.globals.push((name.into(), Meaning::BuiltIn(operator)));
        }
        this.file("prelude.cat".into(), include_str!("../../models/prelude.cat").into())?;
        this.file(name.into(), text.into())?;
        let named = this.globals.into_iter().filter_map(|(name, meaning)| match meaning {
            Meaning::Node(node) => Some((name, node)),
            _ => None,
        });
        Ok(Model { names: named.collect(), ..this.model })
    }

    fn file(&mut self, name: String, text: String) -> Parsed<()> {
        let file = Rc::new(File { name, text });
        for statement in syntax::parse(file.source())? {
            let scope = Scope { file: file.clone(), globals: self.globals.len(), locals: Rc::default() };
            match statement {
                Statement::Let(definitions) => {
                    let defined = self.define(&definitions, &scope)?;
                    self.globals.extend(defined);
                }
                Statement::Include(name, at) => self.include(&name, at, &scope)?,
                Statement::Show(shown, label) => {
                    let node = self.typed(&shown, Kind::Relation, &scope)?;
                    self.model.shown.retain(|(other, _)| *other != label);
                    self.model.shown.push((label, node));
                }
                Statement::Unshow(label) => self.model.shown.retain(|(other, _)| *other != label),
                Statement::Check { flag, negated, test, subject, name } => {
                    let offenders = self.offenders(test, &subject, &scope)?;
                    let name = name.unwrap_or_else(|| file.source().locate(subject.1).to_string());
                    let list = if flag { &mut self.model.flags } else { &mut self.model.axioms };
                    list.push(Check { name, offenders, negated });
                }
            }
        }
        Ok(())
    }

    /// What must be empty for the test to hold.
    fn offenders(&mut self, test: Test, subject: &Expression, scope: &Scope) -> Parsed<NodeId> {
        if test == Test::Empty {
            return self.expression(subject, scope);
        }
        let mut relation = self.typed(subject, Kind::Relation, scope)?;
        if test == Test::Acyclic {
            relation = self.add(Operation::Unary(Unary::Plus, relation), Kind::Relation);
        }
        let identity = self.base(Base::Identity);
        Ok(self.add(Operation::Binary(Binary::Intersection, relation, identity), Kind::Relation))
    }

    /// Reads a file once: the one beside the including file, or else the built-in model of that name.
    fn include(&mut self, name: &str, at: usize, scope: &Scope) -> Parsed<()> {
        let path = Path::new(&scope.file.name).with_file_name(name);
        if self.included.contains(&path) || IN_THE_PRELUDE.contains(&name) {
            return Ok(());
        }
        if self.included.len() == MOST_INCLUDES {
            return Err(scope.error(at, format!("a model may include at most {MOST_INCLUDES} files")));
        }
        let built_in = BUILT_IN.iter().find(|(model, _)| name.strip_suffix(".cat") == Some(model));
        // A file may build on the built-in model whose name it shares.
        let beside = (path != Path::new(&scope.file.name)).then(|| (self.load)(&path));
        let (shown, text) = match (beside, built_in) {
            (Some(Ok(text)), _) => {
                self.model.included_files.push(path.clone());
                (path.display().to_string(), text)
            }
            (_, Some((_, text))) => (name.into(), text.to_string()),
            (Some(Err(error)), None) => return Err(scope.error(at, format!("cannot read it: {error}"))),
            (None, None) => return Err(scope.error(at, "a file cannot include itself")),
        };
        self.included.push(path);
        self.file(shown, text)
    }

    fn define(&mut self, definitions: &Let, scope: &Scope) -> Parsed<Vec<(String, Meaning)>> {
        let Let { recursive, definitions } = definitions;
        if *recursive {
            if let Some(function) = definitions.iter().find(|definition| !definition.parameters.is_empty()) {
                return Err(scope.error(function.body.1, "a function cannot be recursive"));
            }
            if definitions.len() > MOST_IN_A_GROUP || self.open_groups == MOST_NESTED_GROUPS {
                let limits = format!(
                    "`let rec` may define {MOST_IN_A_GROUP} names, and nest {MOST_NESTED_GROUPS} deep"
                );
                return Err(scope.error(definitions[0].body.1, limits));
            }
            self.open_groups += 1;
            // Nothing declares whether they are relations or sets.
            let as_relations = self.fixed_point(definitions, Kind::Relation, scope);
            let solved =
                as_relations.or_else(|error| self.fixed_point(definitions, Kind::Set, scope).or(Err(error)));
            self.open_groups -= 1;
            return solved;
        }
        let define = |definition: &Rc<Definition>| {
            self.charge(1, definition.body.1, scope)?;
            let meaning = match definition.parameters[..] {
                [] if definition.name == "chains" => {
                    let defined = self.typed(&definition.body, Kind::Relation, scope)?;
                    Meaning::Node(self.add(Operation::Chains(defined), Kind::Relation))
                }
                [] => self.meaning(&definition.body, scope)?,
                _ => Meaning::Function(definition.clone(), scope.clone()),
            };
            Ok((definition.name.clone(), meaning))
        };
        definitions.iter().map(define).collect()
    }

    fn fixed_point(
        &mut self,
        group: &[Rc<Definition>],
        kind: Kind,
        scope: &Scope,
    ) -> Parsed<Vec<(String, Meaning)>> {
        let first = self.model.nodes.len();
        let names = || group.iter().map(|definition| definition.name.clone());
        let unknowns: Vec<_> =
            (first..first + group.len()).map(|id| self.add(Operation::Unknown(id), kind)).collect();
        let inner = scope.with(names().zip(unknowns.into_iter().map(Meaning::Node)));
        let bodies = group.iter().map(|definition| self.typed(&definition.body, kind, &inner));
        let bodies = bodies.collect::<Parsed<Vec<_>>>()?;
        let solve = |index| {
            Meaning::Node(self.add(Operation::Solution { first, bodies: bodies.clone(), index }, kind))
        };
        Ok(names().zip((0..group.len()).map(solve)).collect())
    }

    fn look_up(&mut self, name: &str, at: usize, scope: &Scope) -> Parsed<Meaning> {
        let mut in_force = self.globals[..scope.globals].iter().chain(&*scope.locals);
        if let Some((_, meaning)) = in_force.rfind(|(defined, _)| defined == name) {
            return Ok(meaning.clone());
        }
        Ok(Meaning::Node(match Base::named(name) {
            Some(base) => self.base(base),
            None if name.starts_with(char::is_uppercase) => self.base(Base::OwnTag(name.into())),
            None => return Err(scope.error(at, format!("`{name}` is not defined"))),
        }))
    }

    fn meaning(&mut self, expression: &Expression, scope: &Scope) -> Parsed<Meaning> {
        match &expression.0 {
            Form::Name(name) => self.look_up(name, expression.1, scope),
            _ => self.expression(expression, scope).map(Meaning::Node),
        }
    }

    fn typed(&mut self, expression: &Expression, kind: Kind, scope: &Scope) -> Parsed<NodeId> {
        let node = self.expression(expression, scope)?;
        self.require(node, kind).map_err(|message| scope.error(expression.1, message))
    }

    fn require(&self, node: NodeId, kind: Kind) -> Result<NodeId, &'static str> {
        match kind {
            _ if self.model.nodes[node].kind == kind => Ok(node),
            Kind::Set => Err("expected a set, but this is a relation"),
            Kind::Relation => Err("expected a relation, but this is a set; `[S]` is the identity on a set"),
        }
    }

    fn charge(&mut self, steps: usize, at: usize, scope: &Scope) -> Parsed<()> {
        self.steps += steps;
        if self.steps < MOST_STEPS && self.depth < MOST_DEPTH { Ok(()) } else { Err(too_large(at, scope)) }
    }

    fn expression(&mut self, expression: &Expression, scope: &Scope) -> Parsed<NodeId> {
        self.charge(1, expression.1, scope)?;
        self.depth += 1;
        let node = self.form(expression, scope);
        self.depth -= 1;
        match node? {
            node if self.model.nodes[node].depth < MOST_DEPTH => Ok(node),
            _ => Err(too_large(expression.1, scope)),
        }
    }

    fn form(&mut self, Expression(form, at): &Expression, scope: &Scope) -> Parsed<NodeId> {
        let error = |message: &str| scope.error(*at, message);
        match form {
            Form::Name(name) => match self.look_up(name, *at, scope)? {
                Meaning::Node(node) => Ok(node),
                _ => Err(error(&format!("`{name}` is a function, and needs arguments"))),
            },
            Form::Unary(operand, operators) => {
                self.charge(operators.len(), *at, scope)?;
                let operand = self.expression(operand, scope)?;
                operators
                    .iter()
                    .try_fold(operand, |node, &operator| self.unary(operator, node))
                    .map_err(error)
            }
            Form::Binary(operator, operands) => {
                let mut left = self.expression(&operands[0], scope)?;
                for operand in &operands[1..] {
                    let (needs, gives) = match operator {
                        Binary::Sequence => (Kind::Relation, Kind::Relation),
                        Binary::Product => (Kind::Set, Kind::Relation),
                        _ => (self.model.nodes[left].kind, self.model.nodes[left].kind),
                    };
                    self.require(left, needs).map_err(error)?;
                    let right = self.typed(operand, needs, scope)?;
                    if *operator == Binary::Difference {
                        self.subtractable(right).map_err(|message| scope.error(operand.1, message))?;
                    }
                    left = self.add(Operation::Binary(*operator, left, right), gives);
                }
                Ok(left)
            }
            Form::Call(name, arguments) => self.call(name, arguments, *at, scope),
            Form::Let(definitions, body) => {
                let inner = scope.with(self.define(definitions, scope)?);
                self.expression(body, &inner)
            }
        }
    }

    fn call(&mut self, name: &str, arguments: &[Expression], at: usize, scope: &Scope) -> Parsed<NodeId> {
        let wrong_count =
            |count| scope.error(at, format!("`{name}` takes {count}, not {}, arguments", arguments.len()));
        match (self.look_up(name, at, scope)?, arguments) {
            (Meaning::Node(_), _) => Err(scope.error(at, format!("`{name}` is not a function"))),
            (Meaning::BuiltIn(operator), [argument]) => {
                let operand = self.expression(argument, scope)?;
                self.unary(operator, operand).map_err(|message| scope.error(argument.1, message))
            }
            (Meaning::BuiltIn(_), _) => Err(wrong_count(1)),
            (Meaning::Function(function, _), _) if function.parameters.len() != arguments.len() => {
                Err(wrong_count(function.parameters.len()))
            }
            (Meaning::Function(function, outer), _) => {
                self.charge(arguments.len(), at, scope)?;
                let values = arguments.iter().map(|argument| self.meaning(argument, scope));
                let values = values.collect::<Parsed<Vec<_>>>()?;
                self.expression(&function.body, &outer.with(function.parameters.iter().cloned().zip(values)))
            }
        }
    }

    fn subtractable(&self, node: NodeId) -> Result<NodeId, &'static str> {
        let never_settles = "a recursive definition cannot subtract or complement what it defines";
        if self.model.nodes[node].unknown.is_some() { Err(never_settles) } else { Ok(node) }
    }

    fn unary(&mut self, operator: Unary, operand: NodeId) -> Result<NodeId, &'static str> {
        let (needs, gives) = match operator {
            Unary::Complement => {
                let kind = self.model.nodes[self.subtractable(operand)?].kind;
                let mut all = self.base(Base::Everything);
                if kind == Kind::Relation {
                    all = self.add(Operation::Binary(Binary::Product, all, all), kind);
                }
                return Ok(self.add(Operation::Binary(Binary::Difference, all, operand), kind));
            }
            Unary::Identity => (Kind::Set, Kind::Relation),
            Unary::Domain | Unary::Range => (Kind::Relation, Kind::Set),
            _ => (Kind::Relation, Kind::Relation),
        };
        self.require(operand, needs)?;
        let operation = match operator {
            Unary::Star => {
                Operation::Binary(Binary::Union, self.unary(Unary::Plus, operand)?, self.base(Base::Identity))
            }
            Unary::Optional => Operation::Binary(Binary::Union, operand, self.base(Base::Identity)),
            _ => Operation::Unary(operator, operand),
        };
        Ok(self.add(operation, gives))
    }

    fn base(&mut self, base: Base) -> NodeId {
        let kind = if base.is_set() { Kind::Set } else { Kind::Relation };
        self.add(Operation::Base(base), kind)
    }

    fn add(&mut self, operation: Operation, kind: Kind) -> NodeId {
        let nodes = &mut self.model.nodes;
        *self.interned.entry(operation).or_insert_with_key(|operation| {
            nodes.push(Node::new(operation.clone(), kind, nodes));
            nodes.len() - 1
        })
    }
}

fn too_large(at: usize, scope: &Scope) -> SourceError {
    scope.error(at, "the model is too large once its names are expanded")
}
