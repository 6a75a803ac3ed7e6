//! Reads a function whose blocks may form any graph, as a kernel's may.
//!
//! Each block that the entry reaches is read into a block of a [`Graph`], and the structurizer then makes the tree. A block
//! is read after one of its predecessors, and so after all its dominators, whose ids it may use. Merge instructions give
//! only their hints.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::structurize::{self, Graph};
use tepui_ir::{Error, Function, Op, Values};
use tepui_spirv::enumerants::{LOOP_FLAGS, SELECTION_FLAGS};

use super::blocks::{BlockId, Merge};
use super::control::{Edge, flags_of};
use crate::binary::{Instruction, Result};
use crate::reader::Reader;

/// A function that is being read.
struct OpenGraph {
    graph: Graph,
    /// The graph's block for each that an edge has led to.
    blocks: FxHashMap<BlockId, structurize::Block>,
    /// The blocks that have yet to be read, each with its phis.
    pending: Vec<Edge>,
    /// The id that a phi takes from a predecessor, by the phi's offset and the predecessor's label. A search of the
    /// phi itself for each edge would be quadratic.
    inputs: FxHashMap<(usize, u32), u32>,
}

impl Reader<'_> {
    /// Whether a block leads to any other.
    pub(super) fn branches(&mut self, block: BlockId) -> Result<bool> {
        let offset = self.at(block).terminator;
        let (terminator, _) = Instruction::at(self.words, offset)?;
        Ok(matches!(terminator.opcode, Opcode::Branch | Opcode::BranchConditional | Opcode::Switch))
    }

    /// Fills the body of a function.
    #[inline(never)]
    pub(super) fn read_graph(&mut self, function: Function, entry: BlockId) -> Result<()> {
        ensure!(self.at(entry).phis.is_empty(), "a function's first block cannot have phis");
        let mut open = OpenGraph {
            graph: Graph::new(self.module, function),
            blocks: FxHashMap::from_iter([(entry, Graph::ENTRY)]),
            pending: vec![Edge { to: entry, values: Values::new() }],
            inputs: FxHashMap::default(),
        };
        while let Some(arrival) = open.pending.pop() {
            self.scopes.open_region(open.graph.region(open.blocks[&arrival.to]))?;
            self.block_body(&arrival)?;
            self.graph_terminator(&mut open, arrival.to)?;
            self.scopes.close_region();
        }
        // The structurizer's errors name a block, and are reported at the start of its function.
        self.offset = self.at(entry).body.start;
        open.graph.structurize(self.module)
    }

    fn graph_terminator(&mut self, open: &mut OpenGraph, from: BlockId) -> Result<()> {
        let (block, offset) = (open.blocks[&from], self.at(from).terminator);
        match self.at(from).merge {
            Merge::Selection { control, .. } => {
                open.graph.set_hints(block, flags_of(control, SELECTION_FLAGS))
            }
            Merge::Loop { control, .. } => open.graph.set_hints(block, flags_of(control, LOOP_FLAGS)),
            Merge::None => {}
        }
        self.location.inspect(|&location| open.graph.set_source_loc(block, location));
        let (mut instruction, _) = self.visit(offset)?;
        match instruction.opcode {
            Opcode::Branch => {
                let to = self.block(instruction.word()?)?;
                let edge = self.graph_edge(open, from, to)?;
                open.graph.jump(block, edge);
            }
            Opcode::BranchConditional => {
                let [condition, then, otherwise] = instruction.words()?;
                let (condition, then, otherwise) =
                    (self.value(condition)?, self.block(then)?, self.block(otherwise)?);
                self.module.validate_signature(Op::If, &[self.module.type_of(condition)], &[])?;
                let edges = (self.graph_edge(open, from, then)?, self.graph_edge(open, from, otherwise)?);
                open.graph.branch(block, condition, edges.0, edges.1);
            }
            Opcode::Switch => {
                let selector = self.value(instruction.word()?)?;
                self.module.validate_signature(Op::Switch, &[self.module.type_of(selector)], &[])?;
                let mut cases = SmallVec::<[_; 4]>::new();
                for (to, case) in self.cases(selector, instruction)? {
                    cases.push((case, self.graph_edge(open, from, to)?));
                }
                open.graph.switch(block, selector, cases);
            }
            _ => self.leave_function(instruction)?,
        }
        Ok(())
    }

    fn graph_edge(&mut self, open: &mut OpenGraph, from: BlockId, to: BlockId) -> Result<structurize::Edge> {
        let (label, branch_offset) = (self.at(from).label, self.offset);
        let block = match open.blocks.get(&to) {
            Some(&block) => block,
            None => self.add_graph_block(open, to)?,
        };
        ensure!(block != Graph::ENTRY, "no branch may lead to a function's first block");
        let mut arguments = Values::new();
        for index in self.at(to).phis.clone() {
            let phi = self.flow.phis[index];
            if phi.sole_input.is_none() {
                let (mut instruction, _) = self.visit(phi.offset)?;
                let ty = self.result_id(&mut instruction)?.ty;
                let missing = || Error::invalid(format!("it has no value for the edge from %{label}"));
                let input = *open.inputs.get(&(phi.offset, label)).ok_or_else(missing)?;
                let value = self.value_as(input, ty)?;
                ensure!(self.module.type_of(value) == ty, "%{input} does not have the phi's type");
                arguments.push(value);
            }
        }
        self.offset = branch_offset;
        Ok(structurize::Edge::new(block, arguments))
    }

    /// Adds a block and its phis to the graph, and schedules it for reading.
    fn add_graph_block(&mut self, open: &mut OpenGraph, id: BlockId) -> Result<structurize::Block> {
        let (label, function) = (self.at(id).label, self.at(id).function);
        ensure!(function == self.flow.function, "%{label} is no block of this function");
        let block = open.graph.add_block(self.module, format!("%{label}"));
        let types = self.edge_types(id)?;
        let values = types.into_iter().map(|ty| open.graph.add_phi(self.module, block, ty)).collect();
        for index in self.at(id).phis.clone() {
            let offset = self.flow.phis[index].offset;
            let (mut phi, _) = self.visit(offset)?;
            self.result_id(&mut phi)?;
            open.inputs
                .extend(phi.rest.as_chunks().0.iter().map(|&[input, parent]| ((offset, parent), input)));
        }
        open.blocks.insert(id, block);
        open.pending.push(Edge { to: id, values });
        Ok(block)
    }
}
