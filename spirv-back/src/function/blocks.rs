//! Basic blocks: their labels, their phis, their line numbers and the branches between them.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{Inst, Location, SourceLoc, Value};

use super::control::OpenConstruct;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// A block that is yet to be written, with the edges that lead to it so far.
#[derive(Default)]
pub(super) struct PendingBlock {
    pub(super) label: Id,
    /// For each edge, the label that it comes from and then the values that it carries.
    edges: SmallVec<[Id; 6]>,
}

impl PendingBlock {
    pub(super) fn is_reached(&self) -> bool {
        !self.edges.is_empty()
    }
}

/// The state of writing control flow.
#[derive(Default)]
pub(crate) struct Flow {
    /// The label of the current block.
    pub(super) block: Id,
    /// Whether the current block heads no construct, merges none and starts no region.
    pub(super) is_plain: bool,
    /// Whether a branch needs no merge instruction and may lead anywhere, as in a kernel.
    pub(super) is_unstructured: bool,
    /// The constructs that are being written, from the outermost in.
    pub(super) open: Vec<OpenConstruct>,
    /// The merge blocks and the region blocks of those constructs.
    pub(super) joins: Vec<PendingBlock>,
    /// The loop that the current block heads, as an index into `open`. Its `OpLoopMerge` waits for the
    /// block's end, so that the first instructions of the body need no block of their own.
    pub(super) headed_loop: Option<usize>,
    /// The latest `OpSampledImage` of each instruction, with its block.
    pub(super) handles: FxHashMap<Inst, (Id, Id)>,
    pub(super) location: Option<SourceLoc>,
}

tepui_ir::reusable!(Flow { block, is_plain, is_unstructured, open, joins, headed_loop, handles, location });

impl Writer<'_> {
    pub(super) fn begin_block(&mut self, label: Id) {
        self.code.add(Opcode::Label, [label]);
        (self.flow.block, self.flow.is_plain, self.flow.location) = (label, false, None);
    }

    /// Emits an `OpLine` for the instruction's source location, or an `OpNoLine`, if that differs from the current
    /// one.
    #[inline]
    pub(super) fn locate(&mut self, inst: Inst) {
        self.locate_at(self.module.source_loc(inst));
    }

    #[inline]
    pub(crate) fn locate_at(&mut self, location: Option<SourceLoc>) {
        if location != self.flow.location {
            self.move_to_location(location);
        }
    }

    fn move_to_location(&mut self, location: Option<SourceLoc>) {
        let old = std::mem::replace(&mut self.flow.location, location);
        if self.debug_state.is_some() {
            return self.change_debug_location(old, location);
        }
        let Some(Location { file, line, column, .. }) = location.map(|location| &self.module[location])
        else {
            return self.code.add(Opcode::NoLine, []);
        };
        let file = self.string_id(file);
        self.code.add(Opcode::Line, [file, *line, *column]);
    }

    /// Adds that many blocks to be written later, and gives the index of the first.
    pub(super) fn add_joins(&mut self, count: usize) -> usize {
        let first = self.flow.joins.len();
        self.flow.joins.resize_with(first + count, PendingBlock::default);
        first
    }

    pub(super) fn label_of(&mut self, join: usize) -> Id {
        if self.flow.joins[join].label == 0 {
            self.flow.joins[join].label = self.fresh_id();
        }
        self.flow.joins[join].label
    }

    /// Notes an edge from the current block, and gives the label to branch to.
    pub(super) fn edge_to(&mut self, join: usize, values: &[Value]) -> Result<Id> {
        self.values(values).map(|ids| self.edge_with_ids(join, ids))
    }

    pub(super) fn edge_with_ids(&mut self, join: usize, ids: Words) -> Id {
        let edges = &mut self.flow.joins[join].edges;
        edges.push(self.flow.block);
        edges.extend(ids);
        self.label_of(join)
    }

    /// Begins a block whose edges are all known. What they carry becomes these values.
    pub(super) fn begin_join(&mut self, join: usize, values: &[Value]) -> Result<()> {
        let label = self.label_of(join);
        self.begin_block(label);
        let edges = std::mem::take(&mut self.flow.joins[join].edges);
        for (index, &value) in values.iter().enumerate() {
            let inputs = || edges.chunks(1 + values.len()).map(|edge| [edge[1 + index], edge[0]]);
            let first = edges[1 + index];
            if inputs().all(|[input, _]| input == first) {
                self.ids[value] = first;
            } else {
                self.phi(value, &inputs().flatten().collect::<Words>())?;
            }
        }
        Ok(())
    }

    pub(super) fn phi(&mut self, value: Value, inputs: &[Id]) -> Result<()> {
        let id = self.emit_typed(Opcode::Phi, self.module.type_of(value), inputs)?;
        self.ids[value] = id;
        self.annotate_phi(value, id)
    }

    /// Ends the current block with a branch that needs no `OpSelectionMerge`.
    pub(super) fn branch<const N: usize>(&mut self, opcode: Opcode, operands: [Id; N]) {
        if let Some(index) = self.flow.headed_loop.take() {
            self.loop_merge(index);
        }
        self.code.add(opcode, operands);
    }

    /// Makes sure that the current block heads no loop, so that it can end in any way.
    pub(super) fn leave_loop_header(&mut self) {
        if self.flow.headed_loop.is_some() {
            let (next, location) = (self.fresh_id(), self.flow.location);
            self.branch(Opcode::Branch, [next]);
            self.begin_block(next);
            if location.is_some() {
                self.move_to_location(location);
            }
        }
    }
}
