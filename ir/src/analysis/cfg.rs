//! The control-flow graph of a function: its tree of constructs, seen as basic blocks with phis.
//!
//! ```text
//! %x: u32 = if %c {             block 0: branch on %c to 1 or 2
//!   yield 1                     block 1: go to 3 with 1
//! } else { yield 2 }            block 2: go to 3 with 2
//! return %x                     block 3: %x = phi(1, 2), return %x
//! ```
//!
//! A block starts at the top of each region and after each construct. Blocks are made in program order, in which only
//! a loop's back edge goes backward. So when a block is made all its forward predecessors are known. If it has none it
//! is unreachable and is left out, and otherwise its immediate dominator is their nearest common dominator.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Function, Inst, Module, Op, Region, Value, Values};

/// A basic block of a [`Cfg`]. Blocks are ordered as their code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);

impl Block {
    /// Its place among [`Cfg::blocks`], from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The control-flow graph of a function.
///
/// - Blocks come in program order, each after its dominator. Those of a loop are adjacent.
/// - Code that no path reaches has no block.
/// - No edge is critical. Where one would be, it goes through a block that has no instructions.
/// - A construct's results and a region's parameters are the phis.
///
/// ```
/// # use tepui_ir::{Module, analysis::Cfg};
/// let module = Module::parse(
///     "tepui 1
///      fn @pick(%c: bool) -> u32 {
///        %x: u32 = if %c { yield 1 } else { yield 2 }
///        return %x
///      }",
/// )?;
/// let cfg = Cfg::new(&module, module.functions()[0]);
/// let merge = cfg.blocks().next_back().unwrap();
/// let incoming: Vec<_> = cfg.incoming(merge, 0).map(|(_, value)| module.as_bits(value)).collect();
/// assert_eq!(incoming, [Some(1), Some(2)]);
/// assert_eq!(cfg.dominator(merge), Some(cfg.entry()));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Debug)]
pub struct Cfg<'m> {
    module: &'m Module,
    function: Function,
    blocks: Vec<BlockData>,
    ended_by: FxHashMap<Inst, Block>,
}

/// Where a block starts in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum BlockStart {
    Of(Region),
    After(Inst),
    /// On an edge that would be critical.
    Edge,
}

#[derive(Debug)]
struct BlockData {
    start: BlockStart,
    first: Option<Inst>,
    terminator: Option<Inst>,
    arguments: Values,
    predecessors: SmallVec<[Block; 2]>,
    successors: SmallVec<[Block; 2]>,
    dominator: Option<Block>,
    /// The range of preorder numbers of its subtree in the dominator tree, which makes a dominance test constant time.
    dominated: std::ops::Range<u32>,
    innermost_loop: usize,
    loop_depth: u32,
}

impl<'m> Cfg<'m> {
    /// The graph of one function of a valid module.
    pub fn new(module: &'m Module, function: Function) -> Self {
        let cfg = Self { module, function, blocks: Vec::new(), ended_by: FxHashMap::default() };
        let outside = Loop { outer: 0, header: Block(0), repeats: false };
        let (arriving, following) = Default::default();
        CfgBuilder { cfg, arriving, following, loops: vec![outside], pending: Vec::new() }.make()
    }

    /// The module that it views.
    pub fn module(&self) -> &'m Module {
        self.module
    }

    /// The function that it views.
    pub fn function(&self) -> Function {
        self.function
    }

    /// The block that the function starts at. It defines the function's parameters, and has no phis.
    pub fn entry(&self) -> Block {
        Block(0)
    }

    /// Its blocks, in order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// The values that a block gets from the edge that it is entered by.
    pub fn phis(&self, block: Block) -> &'m [Value] {
        match self.start(block) {
            BlockStart::Of(region) if block != self.entry() => self.module.parameters(region),
            BlockStart::After(construct) => self.module.results(construct),
            _ => &[],
        }
    }

    /// Each predecessor, with the value that it gives to the phi at `index`.
    pub fn incoming(&self, block: Block, index: usize) -> impl Iterator<Item = (Block, Value)> {
        self.predecessors(block).iter().map(move |&from| (from, self.arguments(from)[index]))
    }

    /// What a block gives to its successor's phis. One that has several successors gives nothing.
    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.blocks[block.index()].arguments
    }

    /// A block's instructions, without its terminator. None of them is a construct or an exit.
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + use<'m> {
        let (module, BlockData { first, terminator, .. }) = (self.module, &self.blocks[block.index()]);
        let terminator = *terminator;
        std::iter::successors(*first, |&inst| module.next(inst))
            .take_while(move |&inst| Some(inst) != terminator)
    }

    /// The construct that a block enters or the exit that it takes. A block on an edge has none.
    pub fn terminator(&self, block: Block) -> Option<Inst> {
        self.blocks[block.index()].terminator
    }

    /// The block that a construct or an exit is the terminator of. `None` if no path reaches it.
    pub fn block_ending_in(&self, terminator: Inst) -> Option<Block> {
        self.ended_by.get(&terminator).copied()
    }

    /// The blocks that lead to it, in order.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    /// The blocks that it leads to: one for each region of an `if` or a `switch`, and for a `break_if` the
    /// block after the loop and then the one that repeats it.
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    /// The nearest block that every path to this one goes through. The entry has none.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].dominator
    }

    /// Whether every path to `b` goes through `a`, which holds if they are the same. It takes constant time.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.blocks[a.index()].dominated.contains(&self.blocks[b.index()].dominated.start)
    }

    /// How many loops hold the block in their regions. A loop that never repeats does not count.
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.blocks[block.index()].loop_depth
    }

    pub(super) fn start(&self, block: Block) -> BlockStart {
        self.blocks[block.index()].start
    }

    /// What a block reads at its end: a condition, the arguments, or what leaves the function.
    pub(super) fn read_at_end(&self, block: Block) -> Values {
        match self.terminator(block).map(|inst| (inst, self.module.op(inst))) {
            Some((inst, Op::If | Op::Switch | Op::BreakIf(_))) => self.module.operand(inst, 0).into(),
            Some((inst, _)) => self.module.operands(inst),
            None => self.arguments(block).into(),
        }
    }
}

/// A block, and which of its successors is meant.
type Edge = (Block, usize);

struct Loop {
    outer: usize,
    header: Block,
    repeats: bool,
}

struct CfgBuilder<'m> {
    cfg: Cfg<'m>,
    /// The edges to blocks that are yet to be made.
    arriving: FxHashMap<BlockStart, SmallVec<[Edge; 2]>>,
    /// For each case that falls through, the case after it.
    following: FxHashMap<Region, Region>,
    /// The loops found so far. Entry 0 stands for the function itself.
    loops: Vec<Loop>,
    /// A stack of the places where blocks may start, each with its innermost loop. Recursion could overflow.
    pending: Vec<(BlockStart, usize)>,
}

impl<'m> CfgBuilder<'m> {
    fn make(mut self) -> Cfg<'m> {
        let entry = self.add_block(BlockStart::Of(self.cfg.module[self.cfg.function].body()), &[], 0);
        self.fill(entry);
        while let Some((start, innermost_loop)) = self.pending.pop() {
            if let Some(edges) = self.arriving.remove(&start) {
                let block = self.add_block(start, &edges, innermost_loop);
                self.fill(block);
            }
        }
        let mut depths = vec![0; self.loops.len()];
        for (index, each) in self.loops.iter().enumerate() {
            depths[index] = depths[each.outer] + u32::from(each.repeats);
        }
        self.cfg.blocks.iter_mut().for_each(|block| block.loop_depth = depths[block.innermost_loop]);
        number_dominator_tree(&mut self.cfg.blocks);
        self.cfg
    }

    fn add_block(&mut self, start: BlockStart, edges: &[Edge], innermost_loop: usize) -> Block {
        let block = Block(self.cfg.blocks.len() as u32);
        // From the last predecessor back, the answer only moves up the tree.
        let dominator = edges.iter().rev().map(|edge| edge.0).reduce(|a, b| self.common_dominator(a, b));
        self.cfg.blocks.push(BlockData {
            start,
            first: None,
            terminator: None,
            arguments: Values::new(),
            predecessors: SmallVec::new(),
            successors: SmallVec::new(),
            dominator,
            dominated: 0..1,
            innermost_loop,
            loop_depth: 0,
        });
        edges.iter().for_each(|&edge| self.connect(edge, block));
        block
    }

    fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.cfg.dominator(*later).expect("only the entry has no dominator");
        }
        a
    }

    fn connect(&mut self, (from, index): Edge, to: Block) {
        let successors = &mut self.cfg.blocks[from.index()].successors;
        successors.resize(successors.len().max(index + 1), to);
        successors[index] = to;
        self.cfg.blocks[to.index()].predecessors.push(from);
    }

    /// Finds a block's instructions, and records its outgoing edges for the blocks that are yet to be made.
    fn fill(&mut self, block: Block) {
        let module = self.cfg.module;
        let first = match self.cfg.start(block) {
            BlockStart::Of(region) => module.first(region),
            BlockStart::After(construct) => module.next(construct),
            BlockStart::Edge => None,
        };
        let mut insts = std::iter::successors(first, |&inst| module.next(inst));
        let Some(last) = insts.find(|&inst| module.op(inst).is_construct() || module.is_exit(inst)) else {
            return;
        };
        let data = &mut self.cfg.blocks[block.index()];
        (data.first, data.terminator) = (first, Some(last));
        self.cfg.ended_by.insert(last, block);
        if module.op(last).is_construct() { self.enter(block, last) } else { self.leave(block, last) }
    }

    fn enter(&mut self, block: Block, construct: Inst) {
        let module = self.cfg.module;
        let (regions, operands) = (module.regions(construct), module.operands(construct));
        let outer = self.cfg.blocks[block.index()].innermost_loop;
        let mut inner = outer;
        match module.op(construct) {
            Op::If => {
                self.send((block, 0), BlockStart::Of(regions[0]), &[]);
                self.send((block, 1), BlockStart::Of(regions[1]), &[]);
            }
            Op::Switch => {
                let mut is_fallen_into = false;
                for (index, (region, arguments)) in module.cases(construct).enumerate() {
                    let is_critical = is_fallen_into || !arguments.is_empty();
                    let edge = if is_critical { self.split((block, index)) } else { (block, index) };
                    self.send(edge, BlockStart::Of(region), &operands[arguments]);
                    is_fallen_into =
                        module.last(region).is_some_and(|exit| module.op(exit) == Op::Fallthrough);
                    self.following.extend(is_fallen_into.then(|| (region, regions[index + 1])));
                }
            }
            op => {
                if op == Op::Loop {
                    inner = self.loops.len();
                    self.loops.push(Loop { outer, header: Block(block.0 + 1), repeats: false });
                }
                self.send((block, 0), BlockStart::Of(regions[0]), &operands);
            }
        }
        self.pending.push((BlockStart::After(construct), outer));
        self.pending.extend(regions.iter().rev().map(|&region| (BlockStart::Of(region), inner)));
    }

    fn leave(&mut self, block: Block, exit: Inst) {
        let module = self.cfg.module;
        let Some(target) = module.exit_target(exit) else { return };
        let (operands, edge) = (module.operands(exit), (block, 0));
        match module.op(exit) {
            Op::Break(_) => self.send(edge, BlockStart::After(target), &operands),
            Op::Continue(_) => self.send(edge, BlockStart::Of(module.regions(target)[1]), &operands),
            Op::Fallthrough => {
                self.send(edge, BlockStart::Of(self.following[&module.parent(exit)]), &operands)
            }
            Op::Repeat => self.repeat(edge, &operands),
            _ => {
                let arguments = module.argument_operands(exit).expect("a `break_if` repeats");
                let (out, round) = (self.split(edge), self.split((block, 1)));
                self.send(out, BlockStart::After(target), &operands[arguments.end..]);
                self.repeat(round, &operands[arguments]);
            }
        }
    }

    /// Splits an edge with an empty block, and returns the edge that leaves that block.
    fn split(&mut self, edge: Edge) -> Edge {
        (self.add_block(BlockStart::Edge, &[edge], self.cfg.blocks[edge.0.index()].innermost_loop), 0)
    }

    fn send(&mut self, edge: Edge, to: BlockStart, arguments: &[Value]) {
        self.cfg.blocks[edge.0.index()].arguments = arguments.into();
        self.arriving.entry(to).or_default().push(edge);
    }

    fn repeat(&mut self, edge: Edge, arguments: &[Value]) {
        let from = &mut self.cfg.blocks[edge.0.index()];
        from.arguments = arguments.into();
        let repeated = &mut self.loops[from.innermost_loop];
        repeated.repeats = true;
        let header = repeated.header;
        self.connect(edge, header);
    }
}

fn number_dominator_tree(blocks: &mut [BlockData]) {
    let mut sizes = vec![1; blocks.len()];
    for (index, block) in blocks.iter().enumerate().rev() {
        if let Some(dominator) = block.dominator {
            sizes[dominator.index()] += sizes[index];
        }
    }
    let mut next_free = vec![0; blocks.len()];
    for (index, block) in blocks.iter_mut().enumerate() {
        let start = block.dominator.map_or(0, |dominator| {
            let start = next_free[dominator.index()];
            next_free[dominator.index()] += sizes[index];
            start
        });
        next_free[index] = start + 1;
        block.dominated = start..start + sizes[index];
    }
}
