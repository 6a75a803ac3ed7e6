//! Finds how each local is accessed, and chooses the [`Storage`] of each of its parts.
//!
//! ```text
//! %p = deref.var @v              @v           Split
//! %a = deref.struct %p, 0   =>     member 0   Value
//! %b = deref.struct %p, 1          member 1   Variable
//! %e = deref.array %b, %i
//! ```
//!
//! One walk in program order maps each pointer into a local to a node of that local's tree. A deref with a
//! constant index creates the node's children. A computed index into an array keeps that node in memory, and
//! any use of a pointer other than a plain load, store or copy keeps the whole local there. So does a kernel's
//! index that may leave its array. The walk also numbers the instructions. Those numbers, called *positions*, tell
//! whether an access is before, inside or after a construct.

use std::ops::Range;

use tepui_ir::analysis::DerefPath;
use tepui_ir::analysis::logical::LogicalRules;
use tepui_ir::{
    AluOp, Attributes, DecorationKind, Function, Inst, InstView, Module, Op, Region, SideTable, Type, Value,
    Variable,
};

/// The most parts that one variable is split into, which bounds the cost of loading or storing it whole.
const MAX_PARTS: u32 = 256;

/// Where a part of a variable will live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    /// In an SSA value.
    Value,
    /// In its children, each of which has a storage of its own.
    Split,
    /// In a new variable.
    Variable,
    /// Where it is: in the original variable, or within a part that gets a new one.
    Unchanged,
}

/// A local, or one of its members, elements or columns.
pub(super) struct Node {
    pub(super) ty: Type,
    pub(super) local: u32,
    pub(super) children: Range<u32>,
    pub(super) storage: Storage,
    /// Whether it is declared `RelaxedPrecision`, which the phis and moves that replace it keep.
    pub(super) is_relaxed: bool,
    needs_memory: bool,
    /// The position of the last store that [`phis`](super::phis) has followed.
    pub(super) last_store: u32,
}

#[derive(Default)]
pub(super) struct Local {
    pub(super) variable: Variable,
    pub(super) root: u32,
    /// How many leaves its tree has.
    parts: u32,
    stores: u32,
    is_accessed: bool,
    /// The region and position of a store to the whole variable that dominates every other access, if there is one.
    definition: Option<(Region, u32)>,
    /// The position of its last load, or 0 if it has none.
    pub(super) last_read: u32,
}

impl Local {
    /// Whether its dominating store comes after `start`. If so, a construct that starts there and stores to the
    /// local holds all of its accesses.
    pub(super) fn is_defined_after(&self, start: u32) -> bool {
        self.definition.is_some_and(|(_, position)| position > start)
    }
}

/// What a pointer into a local points to.
#[derive(Clone, Copy)]
pub(super) enum Pointee {
    Node(u32),
    /// The lane of this node that the value picks.
    Lane(u32, Value),
    /// Something inside this node, which stays in memory.
    Within(u32),
}

impl Pointee {
    pub(super) fn node(self) -> u32 {
        let (Self::Node(node) | Self::Lane(node, _) | Self::Within(node)) = self;
        node
    }
}

/// What is known of a construct.
pub(super) struct ConstructInfo {
    pub(super) positions: Range<u32>,
    pub(super) parent: Option<u32>,
    /// How many exits target it.
    pub(super) exits: u32,
    /// The index in [`LocalAccesses::phis`] of the last phi that it has been given.
    pub(super) last_phi: Option<u32>,
}

/// A store within a construct.
pub(super) struct Store {
    pub(super) node: u32,
    pub(super) construct: u32,
    pub(super) position: u32,
}

#[derive(Default)]
pub(super) struct LocalAccesses {
    pub(super) nodes: Vec<Node>,
    pub(super) locals: Vec<Local>,
    pub(super) pointees: SideTable<Value, Option<Pointee>>,
    pub(super) stores: Vec<Store>,
    pub(super) constructs: Vec<ConstructInfo>,
    /// For each phi, its leaf and the index of the same construct's previous phi.
    pub(super) phis: Vec<(u32, Option<u32>)>,
    /// For each region, the index in `constructs` of the construct that it belongs to.
    owners: SideTable<Region, Option<u32>>,
    roots: SideTable<Variable, Option<u32>>,
    /// The regions that the walk is inside.
    is_open: SideTable<Region, bool>,
    position: u32,
}

tepui_ir::reusable!(LocalAccesses {
    nodes,
    locals,
    pointees,
    stores,
    constructs,
    phis,
    owners,
    roots,
    is_open,
    position
});

impl LocalAccesses {
    pub(super) fn new(module: &mut Module) -> Box<Self> {
        let mut accesses = module.take_scratch::<Self>();
        accesses.pointees.reserve(module.value_count());
        accesses
    }

    /// The index of a construct in `constructs`.
    pub(super) fn index_of(&self, module: &Module, construct: Inst) -> usize {
        self.owners[module.regions(construct)[0]].expect("a construct that has been analyzed") as usize
    }

    /// The node of a whole local.
    pub(super) fn root(&self, variable: Variable) -> Option<u32> {
        self.roots[variable]
    }

    /// Whether the variable is gone after the rewrite.
    pub(super) fn replaces(&self, variable: Variable) -> bool {
        self.roots[variable].is_some_and(|root| self.nodes[root as usize].storage != Storage::Unchanged)
    }

    /// Analyzes a function, and returns whether any of its locals can be replaced.
    pub(super) fn function(&mut self, module: &Module, function: Function, to_values: bool) -> bool {
        let (first_node, first_local) = (self.nodes.len(), self.locals.len());
        self.locals.reserve(module[function].locals().len());
        for &variable in module[function].locals() {
            let (root, local) = (self.nodes.len() as u32, self.locals.len() as u32);
            self.roots[variable] = Some(root);
            self.add_node(module[variable].ty, local, is_relaxed(&module[variable].attributes));
            self.nodes[root as usize].needs_memory = module[variable].offset.is_some();
            self.locals.push(Local { variable, root, parts: 1, ..Local::default() });
        }
        self.region(module, module[function].body());

        for local in &self.locals[first_local..] {
            let root = &mut self.nodes[local.root as usize];
            let needs_no_phi = local.stores == 1 && local.definition.is_some();
            root.needs_memory |= !needs_no_phi && !may_be_phi(module, root.ty);
        }
        for index in first_node..self.nodes.len() {
            self.choose_storage(index, to_values);
        }
        self.place_phis();
        self.locals[first_local..].iter().any(|local| self.replaces(local.variable))
    }

    /// Chooses the storage of a node. Its parent must have been done already, and parents come first in `nodes`.
    fn choose_storage(&mut self, index: usize, to_values: bool) {
        let node = &mut self.nodes[index];
        let is_root = self.locals[node.local as usize].root as usize == index;
        node.storage = match node.storage {
            Storage::Unchanged => Storage::Unchanged,
            _ if !node.needs_memory && !node.children.is_empty() => Storage::Split,
            _ if !node.needs_memory && to_values => Storage::Value,
            _ if is_root => Storage::Unchanged,
            _ => Storage::Variable,
        };
        if node.storage != Storage::Split {
            node.children.clone().for_each(|child| self.nodes[child as usize].storage = Storage::Unchanged);
        }
    }

    fn add_node(&mut self, ty: Type, local: u32, is_relaxed: bool) {
        let (children, storage) = (0..0, Storage::Value);
        self.nodes.push(Node {
            ty,
            local,
            is_relaxed,
            children,
            storage,
            needs_memory: false,
            last_store: 0,
        });
    }

    /// This recurses once for each level of nesting, so the work is done in another function, to keep its frame small.
    fn region(&mut self, module: &Module, region: Region) {
        self.is_open[region] = true;
        let mut next = module.first(region);
        while let Some(construct) = self.up_to_construct(module, &mut next, region) {
            let index = self.constructs.len();
            let (positions, parent) = (self.position..self.position, self.owners[region]);
            self.constructs.push(ConstructInfo { positions, parent, exits: 0, last_phi: None });
            for &inner in module.regions(construct) {
                self.owners[inner] = Some(index as u32);
                self.region(module, inner);
            }
            self.constructs[index].positions.end = self.position;
        }
        self.is_open[region] = false;
    }

    /// Visits the instructions from `next` to the next construct, which it returns. `next` is left just after that.
    #[inline(never)]
    fn up_to_construct(&mut self, module: &Module, next: &mut Option<Inst>, region: Region) -> Option<Inst> {
        while let Some(inst) = *next {
            let view = module.view(inst);
            *next = view.next();
            self.position += 1;
            self.inst(module, view, region);
            if view.op().is_construct() {
                return Some(inst);
            }
        }
        None
    }

    #[inline(always)]
    fn inst(&mut self, module: &Module, view: InstView, region: Region) {
        match *view.op() {
            // Most instructions can neither take a pointer nor give one.
            Op::Alu(op) if op != AluOp::Select => {}
            Op::Extract(_) | Op::Shuffle(_) => {}
            Op::DerefVar(variable) => {
                if let Some(root) = self.roots[variable] {
                    self.pointees[view.result()] = Some(Pointee::Node(root));
                }
            }
            Op::DerefStruct(_) | Op::DerefArray => {
                if let Some(parent) = self.pointees[view.operand(0)] {
                    self.pointees[view.result()] = Some(self.step(module, view.inst, parent));
                }
            }
            Op::Load(access) if access.is_plain() => self.access(view.operand(0), region, false),
            Op::Store(access) if access.is_plain() => {
                self.escape(view.operand(1));
                self.access(view.operand(0), region, true);
            }
            Op::Construct if module.types().is_primitive(view.result_type()) => {}
            _ => self.other_inst(module, view, region),
        }
    }

    #[inline(never)]
    fn other_inst(&mut self, module: &Module, view: InstView, region: Region) {
        match *view.op() {
            Op::Copy(target, source) if target.is_plain() && source.is_plain() => {
                let operands = view.operands();
                if operands.iter().any(|&pointer| may_have_wildcard(module, pointer)) {
                    operands.iter().for_each(|&pointer| self.escape(pointer));
                }
                self.access(operands[1], region, false);
                self.access(operands[0], region, true);
            }
            op => {
                view.iter_operands().for_each(|operand| self.escape(operand));
                if let Some(target) = module.exit_target(view.inst) {
                    let index = self.index_of(module, target);
                    self.constructs[index].exits += 1;
                }
                module.for_each_named_variable(op, |variable| {
                    if let Some(root) = self.roots[variable] {
                        self.nodes[root as usize].needs_memory = true;
                    }
                });
            }
        }
    }

    /// What a member or array deref points to, given what its parent points to.
    fn step(&mut self, module: &Module, deref: Inst, parent: Pointee) -> Pointee {
        if module.may_leave_array(deref) {
            self.escape(module.operand(deref, 0));
        }
        let Pointee::Node(index) = parent else { return parent };
        let (types, ty) = (module.types(), self.nodes[index as usize].ty);
        let part = match module.op(deref) {
            Op::DerefStruct(member) => Some(i64::from(member)),
            _ => module.as_signed(module.operand(deref, 1)),
        };
        let count = types.part_count(ty).unwrap_or(0);
        let is_in_range = part.map(|part| (0..i64::from(count)).contains(&part));
        if types.is_vector(ty) && is_in_range != Some(false) {
            return Pointee::Lane(index, module.operand(deref, 1));
        }
        match part {
            Some(part) if is_in_range == Some(true) && self.split(module, index, count) => {
                Pointee::Node(self.nodes[index as usize].children.start + part as u32)
            }
            _ => {
                self.nodes[index as usize].needs_memory = true;
                Pointee::Within(index)
            }
        }
    }

    /// Creates the children of a node, unless its local would then have too many parts. Returns whether it has
    /// them.
    fn split(&mut self, module: &Module, index: u32, count: u32) -> bool {
        let Node { ty, local, is_relaxed: is_all_relaxed, ref children, .. } = self.nodes[index as usize];
        if !children.is_empty() {
            return true;
        }
        let parts = &mut self.locals[local as usize].parts;
        if count > MAX_PARTS + 1 - *parts {
            return false;
        }
        *parts += count - 1;
        let first = self.nodes.len() as u32;
        self.nodes[index as usize].children = first..first + count;
        for (part, index) in (0..count).filter_map(|part| module.types().part(ty, part)).zip(0..) {
            let member = module.types().members(ty).get(index);
            let is_relaxed = is_all_relaxed || member.is_some_and(|member| is_relaxed(&member.attributes));
            self.add_node(part, local, is_relaxed);
        }
        true
    }

    #[inline]
    fn access(&mut self, pointer: Value, region: Region, is_store: bool) {
        let Some(pointee) = self.pointees[pointer] else { return };
        let local = &mut self.locals[self.nodes[pointee.node() as usize].local as usize];
        if !std::mem::replace(&mut local.is_accessed, true) {
            let is_whole = matches!(pointee, Pointee::Node(node) if node == local.root);
            local.definition = (is_store && is_whole).then_some((region, self.position));
        } else if local.definition.is_some_and(|(region, _)| !self.is_open[region]) {
            local.definition = None;
        }
        if is_store {
            local.stores += 1;
            let (node, position) = (pointee.node(), self.position);
            self.stores.extend(self.owners[region].map(|construct| Store { node, construct, position }));
        }
        // A store to one lane reads the others.
        if !is_store || matches!(pointee, Pointee::Lane(..)) {
            local.last_read = self.position;
        }
    }

    #[inline]
    fn escape(&mut self, value: Value) {
        if let Some(pointee) = self.pointees[value] {
            let root = self.locals[self.nodes[pointee.node() as usize].local as usize].root;
            self.nodes[root as usize].needs_memory = true;
        }
    }
}

fn is_relaxed(attributes: &Attributes) -> bool {
    attributes.decoration(DecorationKind::RelaxedPrecision).is_some()
}

fn may_have_wildcard(module: &Module, pointer: Value) -> bool {
    let is_wildcard = |&step: &Inst| matches!(module.op(step), Op::DerefWildcard);
    DerefPath::if_short(module, pointer).is_none_or(|path| path.steps().iter().any(is_wildcard))
}

/// Whether a phi may have this type. A phi of buffer or shared pointers needs variable pointers.
fn may_be_phi(module: &Module, ty: Type) -> bool {
    let types = module.types();
    !types.holds_handle(ty)
        && (types.held_pointers(ty).is_empty()
            || module.is_kernel()
            || !LogicalRules::of(module).holds_resource(types, ty))
}
