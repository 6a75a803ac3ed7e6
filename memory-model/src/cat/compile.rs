//! Loads a model: reads its files, and has the interpreter turn their statements into one graph of operations.
//!
//! Equal operations share one node, so the evaluator computes each only once.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::interpret::{Evaluated, Fault, Interpreter, Mode, PRIMITIVES};
use super::model::{Model, Node, NodeId, Operation, ValueKind};
use super::parse::parse;
use super::syntax::{Block, Let, ModelFile, Position, StatementKind, Unary};
use super::value::{Heap, Meaning, Scope, Value};
use super::vocabulary::Vocabulary;
use crate::execution::{Base, Dialect};
use crate::source::{MAX_BYTES, Parsed, Source, SourceError};

const MAX_INCLUDES: usize = 100;

const BUILT_IN: [(&str, &str); 3] = [
    ("vulkan", include_str!("../../models/vulkan.cat")),
    ("sc", include_str!("../../models/sc.cat")),
    ("release-acquire", include_str!("../../models/release-acquire.cat")),
];

const NO_CHAINS: &str = "vulkan-nochains";

const PRELUDE: &str = include_str!("../../models/prelude.cat");
const STANDARD: &str = include_str!("../../models/standard/definitions.cat");
const PTX_SETS: &str = include_str!("../../models/standard/ptx-sets.cat");
const OPENCL_SETS: &str = include_str!("../../models/standard/opencl-sets.cat");

/// herd7's libraries that make `co` a choice. Including one does nothing, since the search chooses `co`.
const NEVER_READ: [&str; 4] = ["stdlib.cat", "cos.cat", "cos-opt.cat", "cos-no-opt.cat"];
/// herd7's libraries whose names are among the standard definitions, so that their files need not be there.
const OPTIONAL: [&str; 3] = ["cross.cat", "filters.cat", "compat.cat"];

pub(super) type Loader<'a> = &'a dyn Fn(&Path) -> io::Result<String>;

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
        compile(name, text, &|_| Err(io::ErrorKind::NotFound.into()), Vocabulary::default())
    }

    /// Reads the text of the file at `path`, and the files beside it that it includes.
    pub fn parse_file(path: &Path, text: &str) -> Result<Self, SourceError> {
        compile(&path.to_string_lossy(), text, &read_included, Vocabulary::default())
    }
}

/// Reads an included file. It stops one byte past the size limit, so that the parser refuses a longer one.
fn read_included(path: &Path) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    io::read_to_string(fs::File::open(path)?.take(MAX_BYTES as u64 + 1))
}

/// Compiles a model for the programs that have this vocabulary.
pub(super) fn compile(name: &str, text: &str, load: Loader, vocabulary: Vocabulary) -> Parsed<Model> {
    let (interned, included, syntax_error, is_ptx) = Default::default();
    let model = Model { vocabulary, ..Model::blank(name) };
    let mut compiler = Compiler { model, load, interned, included, syntax_error, is_ptx };
    match compiler.run(name, text) {
        Ok((heap, scope)) => Ok(compiler.finish(heap, scope)),
        Err(fault) => {
            Err(compiler.syntax_error.unwrap_or_else(|| fault.at.error(&compiler.model.files, fault.message)))
        }
    }
}

pub(super) struct Compiler<'a> {
    pub(super) model: Model,
    load: Loader<'a>,
    interned: FxHashMap<Operation, NodeId>,
    included: Vec<PathBuf>,
    /// Why a file could not be parsed.
    syntax_error: Option<SourceError>,
    /// Whether the title of some file says that it is about PTX.
    is_ptx: bool,
}

impl Compiler<'_> {
    fn run(&mut self, name: &str, text: &str) -> Evaluated<(Heap, Scope)> {
        let (mut heap, mut scope) = (Heap::default(), None);
        for (name, primitive) in PRIMITIVES {
            scope = heap.bind(scope, name.into(), Meaning::Value(Value::Primitive(primitive)));
        }
        let prelude = self.file("prelude.cat", PRELUDE)?;
        let mut standard = self.file("definitions.cat", STANDARD)?;
        match self.model.vocabulary.dialect {
            Dialect::Vulkan => {}
            Dialect::Ptx => standard.extend(self.file("ptx-sets.cat", PTX_SETS)?),
            Dialect::OpenCl => standard.extend(self.file("opencl-sets.cat", OPENCL_SETS)?),
        }
        self.model.vocabulary.standard_files = self.model.files.len();

        let mut interpreter = Interpreter::new(Mode::Compile(self), heap);
        scope = interpreter.block(&prelude, scope)?;
        for statement in &standard {
            scope = match &statement.0 {
                StatementKind::Let(Let { recursive: false, definitions }) => {
                    let (pattern, body) = &definitions[0];
                    interpreter.heap.bind(scope, pattern[0].clone(), Meaning::Lazy(body.clone()))
                }
                _ => interpreter.block(std::slice::from_ref(statement), scope)?,
            };
        }
        let heap = interpreter.heap;
        self.model.vocabulary.standard_bindings = heap.bindings.len();

        let statements = self.file(name, text)?;
        let mut interpreter = Interpreter::new(Mode::Compile(self), heap);
        let scope = interpreter.block(&statements, scope)?;
        Ok((interpreter.heap, scope))
    }

    fn finish(self, heap: Heap, scope: Scope) -> Model {
        let mut model = self.model;
        let in_force: Vec<_> = heap.in_force(scope).map(|binding| &heap.bindings[binding]).collect();
        for binding in in_force.into_iter().rev() {
            match binding.meaning {
                Meaning::Value(Value::Node(node)) => model.names.insert(binding.name.to_string(), node),
                _ => model.names.remove(&*binding.name),
            };
        }
        if self.is_ptx || !model.open_orders.is_empty() {
            model.make_coherence_partial();
        }
        model.chooses_flags = model.flags_may_depend_on_choices();
        if !model.deferred.is_empty() {
            model.heap = heap;
        }
        model
    }

    fn file(&mut self, name: &str, text: &str) -> Evaluated<Block> {
        let file = self.model.files.len();
        let parsed = parse(Source::new(name, text), file).map_err(|error| {
            self.syntax_error = Some(error);
            Fault::new(Position { file, offset: 0 }, "this cannot be parsed")
        })?;
        self.is_ptx |= parsed.architecture == "PTX";
        let file = ModelFile { name: name.into(), text: text.into(), labels: parsed.labels };
        Arc::make_mut(&mut self.model.files).push(file);
        Ok(parsed.statements)
    }

    /// Reads a file once: the one beside the including file, or else the built-in model of that name.
    pub(super) fn include(&mut self, name: &str, at: Position) -> Evaluated<Block> {
        let includer = Path::new(&self.model.files[at.file].name);
        let path = includer.with_file_name(name);
        if self.included.contains(&path) || NEVER_READ.contains(&name) {
            return Ok(Block::new());
        }
        if self.included.len() == MAX_INCLUDES {
            return Err(Fault::new(at, format!("a model may include at most {MAX_INCLUDES} files")));
        }
        let built_in = BUILT_IN.iter().find(|(model, _)| name.strip_suffix(".cat") == Some(model));
        // A file may build on the built-in model whose name it shares.
        let beside = (path != includer).then(|| (self.load)(&path));
        let (shown, text) = match (beside, built_in) {
            (Some(Ok(text)), _) => {
                self.model.included_files.push((path.clone(), self.model.files.len()));
                (path.display().to_string(), text)
            }
            (_, Some((_, text))) => (name.into(), text.to_string()),
            _ if OPTIONAL.contains(&name) => return Ok(Block::new()),
            (Some(Err(error)), None) => return Err(Fault::new(at, format!("cannot read it: {error}"))),
            (None, None) => return Err(Fault::new(at, "a file cannot include itself")),
        };
        self.included.push(path);
        self.file(&shown, &text)
    }

    pub(super) fn add(&mut self, operation: Operation, kind: ValueKind) -> NodeId {
        let nodes = &mut self.model.nodes;
        // `co` is transitive. Without the closure, it is plain that later events add no pair of earlier ones.
        if let Operation::Unary(Unary::Plus, operand) = operation
            && nodes[operand].operation == Operation::Base(Base::Coherence)
        {
            return operand;
        }
        *self.interned.entry(operation).or_insert_with_key(|operation| {
            nodes.push(Node::new(operation.clone(), kind, nodes));
            nodes.len() - 1
        })
    }
}
