//! The mark phase: propagates liveness from the instructions that have an effect.
//!
//! A live instruction needs the parts of its operands that it uses, and the construct around it. A live
//! construct needs its condition and the exits that target it. The operands that feed a phi are needed only
//! once that phi is live itself.
//!
//! Nearly all of these dependences point backwards, so one scan from the last node to the first does most of
//! the work. A node that becomes live after the scan has passed it, as across the back edge of a loop, goes
//! on a worklist.

use tepui_ir::{
    AluOp, Definition, InstView, Module, Op, Shuffle, SideTable, Traits, Type, Types, Value, Variable,
};

use super::graph::{DependenceGraph, Edges, Node, NodeKind, ValueState};

/// A set of lanes, columns, elements or members. The last bit stands for all from there on.
pub(super) type PartMask = u32;
const ALL: PartMask = PartMask::MAX;

pub(super) fn part(index: u32) -> PartMask {
    1 << index.min(PartMask::BITS - 1)
}

/// Marks the live nodes and parts. Returns the variables that live code names.
pub(super) fn mark(module: &Module, graph: &mut DependenceGraph) -> SideTable<Variable, bool> {
    let DependenceGraph { nodes, values, edges, pinned } = graph;
    let position = nodes.len() as u32;
    let (worklist, phis, variables) = Default::default();
    let mut marker = Marker { module, nodes, values, edges, position, worklist, phis, variables };
    pinned.iter().for_each(|&value| marker.mark_value(value, ALL));
    loop {
        if let Some(phi) = marker.phis.pop() {
            marker.phi(phi);
            continue;
        }
        let Some(index) = marker.worklist.pop().or_else(|| marker.next_in_scan()) else {
            return marker.variables;
        };
        marker.node(index);
    }
}

struct Marker<'a> {
    module: &'a Module,
    nodes: &'a mut [Node],
    values: &'a mut SideTable<Value, ValueState>,
    edges: &'a Edges,
    /// How far the backward scan has come: it has passed the nodes from this index on.
    position: u32,
    /// The queued nodes that the scan has already passed.
    worklist: Vec<u32>,
    /// The phis that have gained live parts since they were last visited.
    phis: Vec<Value>,
    variables: SideTable<Variable, bool>,
}

impl Marker<'_> {
    #[inline]
    fn next_in_scan(&mut self) -> Option<u32> {
        let ahead = &self.nodes[..self.position as usize];
        self.position = ahead.iter().rposition(|node| node.is_queued)? as u32;
        Some(self.position)
    }

    #[inline]
    fn enqueue(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        node.is_live = true;
        if !std::mem::replace(&mut node.is_queued, true) && index >= self.position {
            self.worklist.push(index);
        }
    }

    #[inline]
    fn mark_node(&mut self, index: u32) {
        if !self.nodes[index as usize].is_live {
            self.enqueue(index);
        }
    }

    #[inline(always)]
    fn mark_value(&mut self, value: Value, parts: PartMask) {
        let known = &mut self.values[value];
        if parts & !known.parts == 0 {
            return;
        }
        known.parts |= parts;
        let index = known.defined_by;
        match self.nodes[index as usize].kind {
            NodeKind::Root => {}
            NodeKind::Construct => self.mark_phi(index, value),
            _ => self.enqueue(index),
        }
    }

    #[inline(never)]
    fn mark_phi(&mut self, construct: u32, phi: Value) {
        self.mark_node(construct);
        self.phis.push(phi);
    }

    fn mark_variable(&mut self, variable: Variable) {
        if !std::mem::replace(&mut self.variables[variable], true) {
            self.edges.stores.get(variable).for_each(|store| self.mark_node(store));
        }
    }

    /// Marks what a live instruction needs.
    #[inline]
    fn node(&mut self, index: u32) {
        let (module, node) = (self.module, &mut self.nodes[index as usize]);
        node.is_queued = false;
        let Node { inst, kind, parent, .. } = *node;
        self.mark_node(parent);
        let view = module.view(inst);
        match *view.op() {
            Op::DerefVar(variable) => return self.mark_variable(variable),
            Op::If | Op::Switch | Op::BreakIf(_) => self.mark_value(view.operand(0), ALL),
            Op::Loop | Op::Block | Op::Break(_) | Op::Continue(_) | Op::Fallthrough | Op::Repeat => {}
            Op::Extract(index) => self.mark_value(view.operand(0), part(index)),
            Op::Alu(op) => self.alu(view, op),
            _ if kind == NodeKind::Composite && self.composite(view) => {}
            ref op => {
                view.iter_operands().for_each(|operand| self.mark_value(operand, ALL));
                if !matches!(op, Op::Load(_) | Op::Store(_) | Op::DerefStruct(_) | Op::DerefArray) {
                    module.for_each_named_variable(*op, |variable| self.mark_variable(variable));
                }
            }
        }
        if kind == NodeKind::Construct {
            self.edges.exits.get(module.regions(inst)[0]).for_each(|exit| self.mark_node(exit));
        }
    }

    #[inline]
    fn alu(&mut self, view: InstView, op: AluOp) {
        let (module, types, result) = (self.module, self.module.types(), view.result());
        let parts = self.values[result].parts;
        // An undefined lane must not reach a division.
        let is_by_lane = parts != ALL
            && op.result_count() == 1
            && types.is_vector(module.type_of(result))
            && (op.is_lane_wise() || op == AluOp::Scale)
            && !op.traits().contains(Traits::MAY_TRAP);
        for operand in view.iter_operands() {
            let has_lanes = is_by_lane && types.is_vector(module.type_of(operand));
            self.mark_value(operand, if has_lanes { parts } else { ALL });
        }
    }

    fn phi(&mut self, value: Value) {
        let (module, parts) = (self.module, self.values[value].parts);
        match module.definition(value) {
            Definition::Result(construct, index) => {
                for exit in self.edges.exits.get(module.regions(construct)[0]) {
                    let exit = self.nodes[exit as usize].inst;
                    if let Some(results) = module.result_operands(exit) {
                        self.mark_value(module.operand(exit, results.start + index), parts);
                    }
                }
            }
            Definition::Parameter(region, index) => {
                for exit in self.edges.entries.get(region) {
                    let first = usize::from(matches!(module.op(exit), Op::BreakIf(_)));
                    self.mark_value(module.operand(exit, first + index), parts);
                }
                if let Some((construct, first)) =
                    module.construct_of(region).zip(self.edges.first_arguments[region])
                {
                    self.mark_value(module.operand(construct, first as usize + index), parts);
                }
            }
            Definition::Constant => {}
        }
    }

    /// Marks only the operands that the live parts of a composite come from. Returns false if the caller must mark
    /// them all.
    fn composite(&mut self, view: InstView) -> bool {
        let (module, types, result) = (self.module, self.module.types(), view.result());
        let (ty, parts) = (module.type_of(result), self.values[result].parts);
        let operand = |index| view.operand(index);
        let all_if = |is_needed| if is_needed { ALL } else { 0 };
        match *view.op() {
            // SPIR-V has no undefined handle or pointer to stand in for a dead one.
            _ if types.holds_handle(ty) || !types.held_pointers(ty).is_empty() => return false,
            Op::Insert(index) => {
                let others = if index < PartMask::BITS - 1 { parts & !part(index) } else { parts };
                self.mark_value(operand(0), all_parts(types, ty) & others);
                self.mark_value(operand(1), all_if(parts & part(index) != 0));
            }
            Op::Shuffle(shuffle) => {
                let (first_count, mut picked) = (types.lanes(module.type_of(operand(0))), [0; 2]);
                for (&lane, index) in shuffle.lanes().iter().zip(0..) {
                    if lane != Shuffle::UNDEFINED && parts & part(index) != 0 {
                        match u32::from(lane).checked_sub(first_count) {
                            None => picked[0] |= part(lane.into()),
                            Some(lane) => picked[1] |= part(lane),
                        }
                    }
                }
                (0..2).for_each(|index| self.mark_value(operand(index), picked[index]));
            }
            _ if parts == ALL || view.operand_count() == 1 => return false,
            _ => {
                let mut next = 0;
                for operand in view.iter_operands() {
                    let count = if types.is_vector(ty) { types.lanes(module.type_of(operand)) } else { 1 };
                    self.mark_value(
                        operand,
                        all_if((next..next + count).any(|index| parts & part(index) != 0)),
                    );
                    next += count;
                }
            }
        }
        true
    }
}

/// The parts that a type has.
fn all_parts(types: &Types, ty: Type) -> PartMask {
    types.part_count(ty).filter(|&count| count < PartMask::BITS).map_or(ALL, |count| (1 << count) - 1)
}
