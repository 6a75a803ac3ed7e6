//! Compiles a model's statements into one graph of operations.
//!
//! Statements are visited in order. A `let` binds a name to a node, a call inlines the function's body, and each
//! operator checks whether its operands are sets or relations. Equal operations share one node, so the evaluator
//! computes each only once. `let rec` becomes a node that stands for a least fixed point.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::model::{Check, Model, Node, NodeId, Operation, ValueKind};
use super::syntax::{self, Binary, CheckKind, Definition, Expression, ExpressionKind, Let, Statement, Unary};
use crate::execution::Base;
use crate::source::{MAX_BYTES, Parsed, Source, SourceError};

/// Bounds on what a model may expand to, which keep its evaluation within the stack and within reason.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 500;
const MAX_IN_A_GROUP: usize = 100;
/// Each `let rec` that lies in another is solved again for every round of the outer one.
const MAX_NESTED_GROUPS: usize = 3;
const MAX_INCLUDES: usize = 100;

/// herd7's libraries. Including one does nothing, since the prelude defines the parts that apply here.
const IN_THE_PRELUDE: [&str; 3] = ["stdlib.cat", "cos.cat", "cos-opt.cat"];

const BUILT_IN: [(&str, &str); 3] = [
    ("vulkan", include_str!("../../models/vulkan.cat")),
    ("sc", include_str!("../../models/sc.cat")),
    ("release-acquire", include_str!("../../models/release-acquire.cat")),
];

const NO_CHAINS: &str = "vulkan-nochains";

type Loader<'a> = &'a dyn Fn(&Path) -> io::Result<String>;

impl Model {
    /// The names of the built-in models.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name).chain([NO_CHAINS])
    }

    /// A built-in model.
    pub fn built_in(name: &str) -> Option<Self> {
        if name == NO_CHAINS {
            return Some(Self { name: name.into(), ..Self::vulkan().without_chains() });
        }
        let (_, text) = BUILT_IN.iter().find(|&&(built_in, _)| built_in == name)?;
        Some(Self::parse(name, text).expect("a built-in model is well formed"))
    }

    /// Vulkan's memory model.
    pub fn vulkan() -> Self {
        Self::built_in("vulkan").expect("a built-in model")
    }

    /// Reads a model that includes only built-in ones. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SourceError> {
        ModelCompiler::compile(name, text, &|_| Err(io::ErrorKind::NotFound.into()))
    }

    /// Reads the text of the file at `path`, and the files beside it that it includes.
    pub fn parse_file(path: &Path, text: &str) -> Result<Self, SourceError> {
        ModelCompiler::compile(&path.to_string_lossy(), text, &read_included)
    }
}

/// Reads an included file. It stops one byte past the size limit, so that the parser refuses a longer one.
fn read_included(path: &Path) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    io::read_to_string(fs::File::open(path)?.take(MAX_BYTES as u64 + 1))
}

struct ModelFile {
    name: String,
    text: String,
}

impl ModelFile {
    fn source(&self) -> Source<'_> {
        Source::new(&self.name, &self.text)
    }
}

#[derive(Clone)]
enum BoundValue {
    Node(NodeId),
    Function(Rc<Definition>, NameScope),
    BuiltIn(Unary),
}

/// The names in force at some place in a file: the first `globals` of the model's, then the local ones.
#[derive(Clone)]
struct NameScope {
    file: Rc<ModelFile>,
    globals: usize,
    locals: Rc<Vec<(String, BoundValue)>>,
}

impl NameScope {
    fn with(&self, names: impl IntoIterator<Item = (String, BoundValue)>) -> Self {
        Self { locals: Rc::new(self.locals.iter().cloned().chain(names).collect()), ..self.clone() }
    }

    fn error(&self, at: usize, message: impl Into<String>) -> SourceError {
        self.file.source().error(at, message)
    }
}

struct ModelCompiler<'a> {
    model: Model,
    load: Loader<'a>,
    globals: Vec<(String, BoundValue)>,
    interned: FxHashMap<Operation, NodeId>,
    included: Vec<PathBuf>,
    steps: usize,
    depth: usize,
    open_groups: usize,
}

impl<'a> ModelCompiler<'a> {
    fn compile(name: &str, text: &str, load: Loader<'a>) -> Parsed<Model> {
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
            this.globals.push((name.into(), BoundValue::BuiltIn(operator)));
        }
        this.file("prelude.cat".into(), include_str!("../../models/prelude.cat").into())?;
        this.file(name.into(), text.into())?;
        let named = this.globals.into_iter().filter_map(|(name, binding)| match binding {
            BoundValue::Node(node) => Some((name, node)),
            _ => None,
        });
        Ok(Model { names: named.collect(), ..this.model })
    }

    fn file(&mut self, name: String, text: String) -> Parsed<()> {
        let file = Rc::new(ModelFile { name, text });
        for statement in syntax::parse(file.source())? {
            let scope = NameScope { file: file.clone(), globals: self.globals.len(), locals: Rc::default() };
            match statement {
                Statement::Let(definitions) => {
                    let defined = self.define(&definitions, &scope)?;
                    self.globals.extend(defined);
                }
                Statement::Include(name, at) => self.include(&name, at, &scope)?,
                Statement::Show(shown, label) => {
                    let node = self.typed(&shown, ValueKind::Relation, &scope)?;
                    self.model.shown.retain(|(other, _)| *other != label);
                    self.model.shown.push((label, node));
                }
                Statement::Unshow(label) => self.model.shown.retain(|(other, _)| *other != label),
                Statement::Check { flag, negated, test, subject, name } => {
                    let violations = self.violations(test, &subject, &scope)?;
                    let name = name.unwrap_or_else(|| file.source().locate(subject.1).to_string());
                    let list = if flag { &mut self.model.flags } else { &mut self.model.axioms };
                    list.push(Check { name, violations, negated });
                }
            }
        }
        Ok(())
    }

    /// What must be empty for the test to hold.
    fn violations(&mut self, test: CheckKind, subject: &Expression, scope: &NameScope) -> Parsed<NodeId> {
        if test == CheckKind::Empty {
            return self.expression(subject, scope);
        }
        let mut relation = self.typed(subject, ValueKind::Relation, scope)?;
        if test == CheckKind::Acyclic {
            relation = self.add(Operation::Unary(Unary::Plus, relation), ValueKind::Relation);
        }
        let identity = self.base(Base::Identity);
        Ok(self.add(Operation::Binary(Binary::Intersection, relation, identity), ValueKind::Relation))
    }

    /// Reads a file once: the one beside the including file, or else the built-in model of that name.
    fn include(&mut self, name: &str, at: usize, scope: &NameScope) -> Parsed<()> {
        let path = Path::new(&scope.file.name).with_file_name(name);
        if self.included.contains(&path) || IN_THE_PRELUDE.contains(&name) {
            return Ok(());
        }
        if self.included.len() == MAX_INCLUDES {
            return Err(scope.error(at, format!("a model may include at most {MAX_INCLUDES} files")));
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

    fn define(&mut self, definitions: &Let, scope: &NameScope) -> Parsed<Vec<(String, BoundValue)>> {
        let Let { recursive, definitions } = definitions;
        if *recursive {
            if let Some(function) = definitions.iter().find(|definition| !definition.parameters.is_empty()) {
                return Err(scope.error(function.body.1, "a function cannot be recursive"));
            }
            if definitions.len() > MAX_IN_A_GROUP || self.open_groups == MAX_NESTED_GROUPS {
                let limits =
                    format!("`let rec` may define {MAX_IN_A_GROUP} names, and nest {MAX_NESTED_GROUPS} deep");
                return Err(scope.error(definitions[0].body.1, limits));
            }
            self.open_groups += 1;
            // The language does not declare whether the names are relations or sets, so both are tried.
            let as_relations = self.fixed_point(definitions, ValueKind::Relation, scope);
            let solved = as_relations
                .or_else(|error| self.fixed_point(definitions, ValueKind::Set, scope).or(Err(error)));
            self.open_groups -= 1;
            return solved;
        }
        let define = |definition: &Rc<Definition>| {
            self.charge(1, definition.body.1, scope)?;
            let binding = match definition.parameters[..] {
                [] if definition.name == "chains" => {
                    let defined = self.typed(&definition.body, ValueKind::Relation, scope)?;
                    BoundValue::Node(self.add(Operation::Chains(defined), ValueKind::Relation))
                }
                [] => self.binding(&definition.body, scope)?,
                _ => BoundValue::Function(definition.clone(), scope.clone()),
            };
            Ok((definition.name.clone(), binding))
        };
        definitions.iter().map(define).collect()
    }

    fn fixed_point(
        &mut self,
        group: &[Rc<Definition>],
        kind: ValueKind,
        scope: &NameScope,
    ) -> Parsed<Vec<(String, BoundValue)>> {
        let first = self.model.nodes.len();
        let names = || group.iter().map(|definition| definition.name.clone());
        let variables: Vec<_> =
            (first..first + group.len()).map(|id| self.add(Operation::Variable(id), kind)).collect();
        let inner = scope.with(names().zip(variables.into_iter().map(BoundValue::Node)));
        let bodies = group.iter().map(|definition| self.typed(&definition.body, kind, &inner));
        let bodies = bodies.collect::<Parsed<Vec<_>>>()?;
        let solve = |index| {
            BoundValue::Node(self.add(Operation::FixedPoint { first, bodies: bodies.clone(), index }, kind))
        };
        Ok(names().zip((0..group.len()).map(solve)).collect())
    }

    fn look_up(&mut self, name: &str, at: usize, scope: &NameScope) -> Parsed<BoundValue> {
        let mut in_force = self.globals[..scope.globals].iter().chain(&*scope.locals);
        if let Some((_, binding)) = in_force.rfind(|(defined, _)| defined == name) {
            return Ok(binding.clone());
        }
        Ok(BoundValue::Node(match Base::named(name) {
            Some(base) => self.base(base),
            None if name.starts_with(char::is_uppercase) => self.base(Base::OwnTag(name.into())),
            None => return Err(scope.error(at, format!("`{name}` is not defined"))),
        }))
    }

    fn binding(&mut self, expression: &Expression, scope: &NameScope) -> Parsed<BoundValue> {
        match &expression.0 {
            ExpressionKind::Name(name) => self.look_up(name, expression.1, scope),
            _ => self.expression(expression, scope).map(BoundValue::Node),
        }
    }

    fn typed(&mut self, expression: &Expression, kind: ValueKind, scope: &NameScope) -> Parsed<NodeId> {
        let node = self.expression(expression, scope)?;
        self.require(node, kind).map_err(|message| scope.error(expression.1, message))
    }

    fn require(&self, node: NodeId, kind: ValueKind) -> Result<NodeId, &'static str> {
        match kind {
            _ if self.model.nodes[node].kind == kind => Ok(node),
            ValueKind::Set => Err("expected a set, but this is a relation"),
            ValueKind::Relation => {
                Err("expected a relation, but this is a set; `[S]` is the identity on a set")
            }
        }
    }

    fn charge(&mut self, steps: usize, at: usize, scope: &NameScope) -> Parsed<()> {
        self.steps += steps;
        if self.steps < MAX_STEPS && self.depth < MAX_DEPTH { Ok(()) } else { Err(too_large(at, scope)) }
    }

    fn expression(&mut self, expression: &Expression, scope: &NameScope) -> Parsed<NodeId> {
        self.charge(1, expression.1, scope)?;
        self.depth += 1;
        let node = self.form(expression, scope);
        self.depth -= 1;
        match node? {
            node if self.model.nodes[node].depth < MAX_DEPTH => Ok(node),
            _ => Err(too_large(expression.1, scope)),
        }
    }

    fn form(&mut self, Expression(form, at): &Expression, scope: &NameScope) -> Parsed<NodeId> {
        let error = |message: &str| scope.error(*at, message);
        match form {
            ExpressionKind::Name(name) => match self.look_up(name, *at, scope)? {
                BoundValue::Node(node) => Ok(node),
                _ => Err(error(&format!("`{name}` is a function, and needs arguments"))),
            },
            ExpressionKind::Unary(operand, operators) => {
                self.charge(operators.len(), *at, scope)?;
                let operand = self.expression(operand, scope)?;
                operators
                    .iter()
                    .try_fold(operand, |node, &operator| self.unary(operator, node))
                    .map_err(error)
            }
            ExpressionKind::Binary(operator, operands) => {
                let mut left = self.expression(&operands[0], scope)?;
                for operand in &operands[1..] {
                    let (needs, gives) = match operator {
                        Binary::Sequence => (ValueKind::Relation, ValueKind::Relation),
                        Binary::Product => (ValueKind::Set, ValueKind::Relation),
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
            ExpressionKind::Call(name, arguments) => self.call(name, arguments, *at, scope),
            ExpressionKind::Let(definitions, body) => {
                let inner = scope.with(self.define(definitions, scope)?);
                self.expression(body, &inner)
            }
        }
    }

    fn call(&mut self, name: &str, arguments: &[Expression], at: usize, scope: &NameScope) -> Parsed<NodeId> {
        let wrong_count =
            |count| scope.error(at, format!("`{name}` takes {count}, not {}, arguments", arguments.len()));
        match (self.look_up(name, at, scope)?, arguments) {
            (BoundValue::Node(_), _) => Err(scope.error(at, format!("`{name}` is not a function"))),
            (BoundValue::BuiltIn(operator), [argument]) => {
                let operand = self.expression(argument, scope)?;
                self.unary(operator, operand).map_err(|message| scope.error(argument.1, message))
            }
            (BoundValue::BuiltIn(_), _) => Err(wrong_count(1)),
            (BoundValue::Function(function, _), _) if function.parameters.len() != arguments.len() => {
                Err(wrong_count(function.parameters.len()))
            }
            (BoundValue::Function(function, outer), _) => {
                self.charge(arguments.len(), at, scope)?;
                let values = arguments.iter().map(|argument| self.binding(argument, scope));
                let values = values.collect::<Parsed<Vec<_>>>()?;
                self.expression(&function.body, &outer.with(function.parameters.iter().cloned().zip(values)))
            }
        }
    }

    fn subtractable(&self, node: NodeId) -> Result<NodeId, &'static str> {
        let never_settles = "a recursive definition cannot subtract or complement what it defines";
        if self.model.nodes[node].free_variable.is_some() { Err(never_settles) } else { Ok(node) }
    }

    fn unary(&mut self, operator: Unary, operand: NodeId) -> Result<NodeId, &'static str> {
        let (needs, gives) = match operator {
            Unary::Complement => {
                let kind = self.model.nodes[self.subtractable(operand)?].kind;
                let mut all = self.base(Base::Everything);
                if kind == ValueKind::Relation {
                    all = self.add(Operation::Binary(Binary::Product, all, all), kind);
                }
                return Ok(self.add(Operation::Binary(Binary::Difference, all, operand), kind));
            }
            Unary::Identity => (ValueKind::Set, ValueKind::Relation),
            Unary::Domain | Unary::Range => (ValueKind::Relation, ValueKind::Set),
            _ => (ValueKind::Relation, ValueKind::Relation),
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
        let kind = if base.is_set() { ValueKind::Set } else { ValueKind::Relation };
        self.add(Operation::Base(base), kind)
    }

    fn add(&mut self, operation: Operation, kind: ValueKind) -> NodeId {
        let nodes = &mut self.model.nodes;
        *self.interned.entry(operation).or_insert_with_key(|operation| {
            nodes.push(Node::new(operation.clone(), kind, nodes));
            nodes.len() - 1
        })
    }
}

fn too_large(at: usize, scope: &NameScope) -> SourceError {
    scope.error(at, "the model is too large once its names are expanded")
}
