//! Turns any graph of basic blocks and phis, irreducible ones too, into the IR's tree.
//!
//! A front end fills a [`Graph`] and calls [`Graph::structurize`].
//!
//! ```text
//! entry:     jump head(0)                   %i.2 = ^l: loop (%i = 0) {
//! head(%i):  %c = ult %i, %n                  %c = ult %i, %n
//!            branch %c, body, done    =>      if %c {} else { break ^l, %i }
//! body:      %j = iadd %i, 3                  %j = iadd %i, 3
//!            jump head(%j)                    continue ^l, %j
//! done:      return %i                      }
//!                                           return %i.2
//! ```
//!
//! ```
//! use tepui_ir::structurize::{Edge, Graph};
//! use tepui_ir::{Module, Type};
//!
//! let mut module = Module::new();
//! let function = module.add_function("round_up", &[Type::U32], Type::U32);
//! let mut graph = Graph::new(&module, function);
//! let [head, body, done] = ["head", "body", "done"].map(|name| graph.add_block(&mut module, name));
//! let i = graph.add_phi(&mut module, head, Type::U32);
//!
//! graph.jump(Graph::ENTRY, Edge::new(head, module.const_u32(0)));
//! let mut b = graph.builder(&mut module, head);
//! let n = b.parameter(0);
//! let goes_on = b.ult(i, n);
//! graph.branch(head, goes_on, Edge::new(body, ()), Edge::new(done, ()));
//! let j = graph.builder(&mut module, body).iadd(i, 3);
//! graph.jump(body, Edge::new(head, j));
//! graph.builder(&mut module, done).return_(i);
//!
//! graph.structurize(&mut module)?;
//! module.validate()?;
//! # Ok::<(), tepui_ir::Error>(())
//! ```
//!
//! The method is that of Norman Ramsey's "Beyond Relooper" (2022), with bounds added so that time and size stay
//! near-linear and nesting stays shallow. No code is copied. Each step has a file:
//!
//! 1. `check` refuses a graph that is not in SSA form.
//! 2. `loops` finds the loops, and gives one that has several entries a single header that dispatches to them.
//! 3. `placement` decides from the dominator tree which block goes inside or after which.
//! 4. `emit` makes the constructs, and turns edges into exits and phis into results and parameters.
//! 5. `threading` carries each value that the tree has hidden to its uses.

mod check;
mod dominators;
mod emit;
mod loops;
mod node;
mod placement;
mod threading;

use crate::{
    Builder, Case, Cursor, Error, Flags, Function, Inst, Module, Name, Op, Region, SourceLoc, Type, Value,
    Values,
};
use dominators::Dominators;
use node::{Link, Node, NodeId, Terminator};

/// A basic block of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(NodeId);

/// A way into a block.
#[derive(Clone, Debug)]
pub struct Edge {
    to: Block,
    arguments: Values,
}

impl Edge {
    /// An edge that gives the block's phis these values, in order.
    pub fn new(to: Block, arguments: impl Into<Values>) -> Self {
        Self { to, arguments: arguments.into() }
    }
}

/// A function's body as basic blocks and phis, while a front end builds it.
///
/// Blocks can be made and filled in any order. A value may be used wherever its definition dominates. Each block ends in
/// a [`jump`](Self::jump), a [`branch`](Self::branch) or a [`switch`](Self::switch), or else in an exit that leaves the
/// function, such as [`Builder::return_`]. It may hold whole constructs too.
///
/// The code lives in the module from the start, so the module is not valid until [`structurize`](Self::structurize) has
/// succeeded. Methods panic if they are given a block of another graph.
#[derive(Debug)]
pub struct Graph {
    function: Function,
    nodes: Vec<Node>,
    /// A temporary construct that owns a region for each block but the entry.
    holder: Option<Inst>,
}

impl Graph {
    /// The block that the function starts in. It has no phis, and no edge may lead to it.
    pub const ENTRY: Block = Block(0);

    /// A graph whose entry block is the function's body, with any code that it has so far.
    pub fn new(module: &Module, function: Function) -> Self {
        let entry = Node { name: "entry".into(), code: Some(module[function].body()), ..Node::default() };
        Self { function, nodes: vec![entry], holder: None }
    }

    /// Adds an empty block. Only errors show its name.
    pub fn add_block(&mut self, module: &mut Module, name: impl Into<Name>) -> Block {
        let body = module[self.function].body();
        let holder =
            *self.holder.get_or_insert_with(|| module.insert(module.start_of(body), Op::Block, &[], &[]));
        self.nodes.push(Node { name: name.into(), code: Some(module.add_region(holder)), ..Node::default() });
        Block(self.nodes.len() - 1)
    }

    /// Appends a phi to a block. Each [`Edge`] to the block gives it a value.
    ///
    /// # Panics
    ///
    /// If the block is the entry.
    pub fn add_phi(&mut self, module: &mut Module, block: Block, ty: Type) -> Value {
        assert!(block != Self::ENTRY, "the entry block cannot have phis");
        let phi = module.add_parameter(self.region(block), ty);
        self.nodes[block.0].phis.push(phi);
        phi
    }

    /// The region that holds a block's code for now.
    pub fn region(&self, block: Block) -> Region {
        self.nodes[block.0].code.expect("a block has a region")
    }

    /// A builder at the end of a block.
    pub fn builder<'m>(&self, module: &'m mut Module, block: Block) -> Builder<'m> {
        Builder::new(module, Cursor::End(self.region(block)))
    }

    /// Ends a block with one edge.
    pub fn jump(&mut self, from: Block, edge: Edge) {
        self.terminate(from, Terminator::Jump, [edge]);
    }

    /// Ends a block with a choice between two edges.
    pub fn branch(&mut self, from: Block, condition: Value, then: Edge, otherwise: Edge) {
        self.terminate(from, Terminator::Branch(condition), [then, otherwise]);
    }

    /// Ends a block with a choice by an integer. Exactly one case must be the default.
    pub fn switch(&mut self, from: Block, selector: Value, cases: impl IntoIterator<Item = (Case, Edge)>) {
        let (cases, edges): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        self.terminate(from, Terminator::Switch(selector, cases), edges);
    }

    /// Gives hints: [`Flags::UNROLL`] or [`Flags::DONT_UNROLL`] for the loop that the block is the header of, and
    /// [`Flags::FLATTEN`] or [`Flags::DONT_FLATTEN`] for its branch or switch.
    pub fn set_hints(&mut self, block: Block, hints: Flags) {
        self.nodes[block.0].hints = hints;
    }

    /// Records where a block's branch or switch came from.
    pub fn set_source_loc(&mut self, block: Block, location: SourceLoc) {
        self.nodes[block.0].location = Some(location);
    }

    /// Makes the graph the function's body. Blocks that the entry does not reach are dropped, and phis are
    /// [replaced](Module::replace_value).
    ///
    /// # Errors
    ///
    /// If a block has no end, an edge does not fit its block's phis, or a value is used where its definition does not
    /// dominate. Also if the handle of an image or a sampler would have to cross an exit. The function is then left
    /// half built.
    pub fn structurize(mut self, module: &mut Module) -> Result<(), Error> {
        let dominators = Dominators::new(&self.nodes);
        check::check(&self, module, &dominators)?;
        // Most functions are one block, which is a tree already.
        let Some(holder) = self.holder else { return Ok(()) };
        let has_loops = loops::make_loops(&mut self, module, &dominators);
        let dominators = if has_loops { Dominators::new(&self.nodes) } else { dominators };
        let placement = placement::place(&self.nodes, module, &dominators);
        emit::emit(module, self.function, self.nodes, placement)?;
        module.remove(holder);
        threading::thread_hidden_values(module, self.function)
    }

    fn terminate(&mut self, from: Block, terminator: Terminator, edges: impl IntoIterator<Item = Edge>) {
        let node = &mut self.nodes[from.0];
        node.terminator = terminator;
        node.links = edges.into_iter().map(|edge| Link::new(edge.to.0, edge.arguments)).collect();
    }
}
