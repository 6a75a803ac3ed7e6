//! The dependence graph that the marker follows.
//!
//! Its nodes are the instructions, in program order. Most of its edges are operands, which are read from the
//! module. One walk records the others: from a construct to its exits, from a region to the exits that enter
//! it, and from a variable to the stores to it. The same walk marks the instructions that have an effect as
//! live.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{ImageOp, Inst, InstView, Modes, Module, Op, Region, SideTable, Value, Variable};

use super::marker::PartMask;
use crate::edit::{is_optimizable, phis_of};
use crate::multimap::MultiMap;

/// The first node, which stands for all that is outside the code, and is always live.
pub(super) const ROOT: u32 = 0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeKind {
    Root,
    Value,
    /// It builds a composite, and may need only some of its operands.
    Composite,
    Store,
    Construct,
    Exit,
}

pub(super) struct Node {
    pub(super) inst: Inst,
    pub(super) kind: NodeKind,
    /// The node of the construct around it. For a function's body, that is the [`ROOT`].
    pub(super) parent: u32,
    pub(super) is_live: bool,
    /// Whether it, or a further part of its result, has become live since the marker last visited it.
    pub(super) is_queued: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ValueState {
    /// The parts of the value that are live.
    pub(super) parts: PartMask,
    /// The node that defines it: the [`ROOT`] for a constant or a function's parameter.
    pub(super) defined_by: u32,
}

#[derive(Default)]
pub(super) struct DependenceGraph {
    pub(super) nodes: Vec<Node>,
    pub(super) values: SideTable<Value, ValueState>,
    pub(super) edges: Edges,
    /// The values of functions marked `DontOptimize`, all of which are live.
    pub(super) pinned: Vec<Value>,
}

/// The dependences that cannot be read from an instruction's operands.
#[derive(Default)]
pub(super) struct Edges {
    /// The exits that target each construct, under its first region.
    pub(super) exits: MultiMap<Region, u32>,
    /// The exits that fill each region's parameters.
    pub(super) entries: MultiMap<Region, Inst>,
    /// Where a region's arguments start among its construct's operands, if they are there.
    pub(super) first_arguments: SideTable<Region, Option<u32>>,
    /// The stores that are live once their variable is.
    pub(super) stores: MultiMap<Variable, u32>,
}

tepui_ir::reusable!(DependenceGraph { nodes, values, edges, pinned });
tepui_ir::reusable!(Edges { exits, entries, first_arguments, stores });

impl DependenceGraph {
    pub(super) fn of(module: &mut Module) -> Self {
        let mut graph: Self = module.take_scratch();
        graph.nodes.reserve_exact(1 + module.inst_count());
        graph.nodes.push(Node {
            inst: Inst::default(),
            kind: NodeKind::Root,
            parent: ROOT,
            is_live: true,
            is_queued: false,
        });
        graph.values.reserve(module.value_count());
        for function in module.functions() {
            let first = graph.nodes.len();
            graph.region(module, module[function].body(), ROOT, None);
            if !is_optimizable(module, function) {
                for node in &mut graph.nodes[first..] {
                    (node.is_live, node.is_queued) = (true, true);
                    graph.pinned.extend(phis_of(module, node.inst));
                }
            }
        }
        graph
    }

    /// Adds the nodes of a region. `following` is the next region of the same construct, which a `fallthrough`
    /// enters.
    fn region(&mut self, module: &Module, region: Region, parent: u32, following: Option<Region>) {
        for view in module.views(region) {
            let (inst, index) = (view.inst, self.nodes.len() as u32);
            let (kind, is_live) = self.classify(module, view, following);
            view.results().iter().for_each(|&result| self.values[result].defined_by = index);
            self.nodes.push(Node { inst, kind, parent, is_live, is_queued: is_live });
            if kind == NodeKind::Construct {
                self.construct(module, inst, index);
            }
        }
    }

    fn construct(&mut self, module: &Module, construct: Inst, index: u32) {
        let (regions, is_loop) = (module.regions(construct), module.op(construct) == Op::Loop);
        let mut first_argument = u32::from(!is_loop);
        for (position, &region) in regions.iter().enumerate() {
            let parameters = module.parameters(region);
            parameters.iter().for_each(|&parameter| self.values[parameter].defined_by = index);
            if !parameters.is_empty() && (!is_loop || position == 0) {
                self.edges.first_arguments[region] = Some(first_argument);
                first_argument += parameters.len() as u32;
            }
            self.region(module, region, index, regions.get(position + 1).copied());
        }
    }

    /// Records the edges of the next node. Returns its kind, and whether it has an effect.
    #[inline]
    fn classify(&mut self, module: &Module, view: InstView, following: Option<Region>) -> (NodeKind, bool) {
        let inst = view.inst;
        match *view.op() {
            Op::Alu(_) | Op::Extract(_) | Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => {
                (NodeKind::Value, false)
            }
            Op::Construct | Op::Insert(_) | Op::Shuffle(_) => (NodeKind::Composite, false),
            Op::Load(access) | Op::LoadAt(_, access) => (NodeKind::Value, !access.is_plain()),
            Op::Store(access) => (NodeKind::Store, !(access.is_plain() && self.defer_store(module, inst))),
            Op::Copy(to, from) => {
                (NodeKind::Store, !(to.is_plain() && from.is_plain() && self.defer_store(module, inst)))
            }
            // An image is volatile or coherent if the load of its handle is.
            Op::Image(image) if image.op == ImageOp::Read => {
                let load = module.producer(module.operand(inst, 0));
                let is_plain = load.and_then(|load| module.op(load).access()).is_none_or(|it| it.is_plain());
                (NodeKind::Value, !(is_plain && module.effects(inst).is_removable()))
            }
            Op::Unreachable => (NodeKind::Exit, false),
            Op::Return => (NodeKind::Value, true),
            op if op.is_construct() => (NodeKind::Construct, false),
            op => match module.exit_target(inst) {
                Some(target) => {
                    let regions = module.regions(target);
                    self.edges.exits.push(regions[0], self.nodes.len() as u32);
                    let entered = match op {
                        Op::Break(_) => None,
                        Op::Continue(_) => Some(regions[1]),
                        Op::Fallthrough => following,
                        _ => Some(regions[0]),
                    };
                    entered.into_iter().for_each(|region| self.edges.entries.push(region, inst));
                    (NodeKind::Exit, false)
                }
                None => (NodeKind::Value, !module.effects(inst).is_removable()),
            },
        }
    }

    /// Makes a store live only once its variable is, if only code that names the variable could read it. Returns
    /// whether it did so.
    #[inline(never)]
    fn defer_store(&mut self, module: &Module, store: Inst) -> bool {
        let pointer = module.operand(store, 0);
        let is_internal =
            (Modes::FUNCTION | Modes::PRIVATE | Modes::SHARED).contains(module.modes_of(pointer));
        let variable = is_internal.then(|| DerefPath::root_variable(module, pointer)).flatten();
        let variable = variable
            .filter(|&variable| module[variable].offset.is_none() && !module.is_shared_block(variable));

        variable.inspect(|&variable| self.edges.stores.push(variable, self.nodes.len() as u32)).is_some()
    }
}
