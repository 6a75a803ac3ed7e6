//! The code as a flat list, with the edges that liveness follows against the flow of operands.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{ImageOp, Inst, InstView, Modes, Module, Op, Region, SideTable, Value, Variable};

use super::marker::Parts;
use crate::edit::{is_optimizable, phis_of};
use crate::links::Links;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Value,
    /// It builds a composite, and may need only some of its operands.
    Composite,
    Store,
    Construct,
    Exit,
}

pub(super) struct Item {
    pub(super) inst: Inst,
    pub(super) kind: Kind,
    /// The item of the construct around it.
    pub(super) around: Option<u32>,
    pub(super) is_live: bool,
    /// Whether it has become live, or more so, and has yet to pass that on.
    pub(super) is_due: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    pub(super) parts: Parts,
    /// One more than the index of the item that defines it, or 0 if none does.
    pub(super) source: u32,
}

pub(super) struct Listing {
    pub(super) items: Vec<Item>,
    pub(super) uses: SideTable<Value, Use>,
    pub(super) edges: Edges,
    /// The values of functions marked `DontOptimize`, all of which are live.
    pub(super) pinned: Vec<Value>,
}

/// The dependences that cannot be read from an instruction's operands.
#[derive(Default)]
pub(super) struct Edges {
    /// The exits that target each construct, under its first region.
    pub(super) exits: Links<Region, u32>,
    /// The exits that fill each region's parameters.
    pub(super) entries: Links<Region, Inst>,
    /// Where a region's arguments start among its construct's operands, if they are there.
    pub(super) first_arguments: SideTable<Region, Option<u32>>,
    /// The stores that are live once their variable is.
    pub(super) stores: Links<Variable, u32>,
}

impl Listing {
    pub(super) fn of(module: &Module) -> Self {
        let mut listing = Self {
            items: Vec::with_capacity(module.inst_count()),
            uses: SideTable::with_capacity(module.value_count()),
            edges: Edges::default(),
            pinned: Vec::new(),
        };
        for function in module.functions() {
            let first = listing.items.len();
            listing.region(module, module[function].body(), None, None);
            if !is_optimizable(module, function) {
                for item in &mut listing.items[first..] {
                    (item.is_live, item.is_due) = (true, true);
                    listing.pinned.extend(phis_of(module, item.inst));
                }
            }
        }
        listing
    }

    /// Lists a region, which `following` comes after in its construct.
    fn region(&mut self, module: &Module, region: Region, around: Option<u32>, following: Option<Region>) {
        for view in module.views(region) {
            let (inst, index) = (view.inst, self.items.len() as u32);
            let (kind, is_live) = self.classify(module, view, following);
            view.results().iter().for_each(|&result| self.uses[result].source = index + 1);
            self.items.push(Item { inst, kind, around, is_live, is_due: is_live });
            if kind == Kind::Construct {
                self.construct(module, inst, index);
            }
        }
    }

    fn construct(&mut self, module: &Module, construct: Inst, index: u32) {
        let (regions, is_loop) = (module.regions(construct), module.op(construct) == Op::Loop);
        let mut first_argument = u32::from(!is_loop);
        for (position, &region) in regions.iter().enumerate() {
            let parameters = module.parameters(region);
            parameters.iter().for_each(|&parameter| self.uses[parameter].source = index + 1);
            if !parameters.is_empty() && (!is_loop || position == 0) {
                self.edges.first_arguments[region] = Some(first_argument);
                first_argument += parameters.len() as u32;
            }
            self.region(module, region, Some(index), regions.get(position + 1).copied());
        }
    }

    /// Files the next item, and says whether it has an effect.
    #[inline]
    fn classify(&mut self, module: &Module, view: InstView, following: Option<Region>) -> (Kind, bool) {
        let inst = view.inst;
        match *view.op() {
            Op::Alu(_) | Op::Extract(_) | Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => {
                (Kind::Value, false)
            }
            Op::Construct | Op::Insert(_) | Op::Shuffle(_) => (Kind::Composite, false),
            Op::Load(access) | Op::LoadAt(_, access) => (Kind::Value, !access.is_plain()),
            Op::Store(access) => (Kind::Store, !(access.is_plain() && self.defer_store(module, inst))),
            Op::Copy(to, from) => {
                (Kind::Store, !(to.is_plain() && from.is_plain() && self.defer_store(module, inst)))
            }
            // An image is volatile or coherent if the load of its handle is.
            Op::Image(image) if image.op == ImageOp::Read => {
                let load = module.producer(module.operand(inst, 0));
                let is_plain = load.and_then(|load| module.op(load).access()).is_none_or(|it| it.is_plain());
                (Kind::Value, !(is_plain && module.effects(inst).is_removable()))
            }
            Op::Unreachable => (Kind::Exit, false),
            Op::Return => (Kind::Value, true),
            op if op.is_construct() => (Kind::Construct, false),
            op => match module.exit_target(inst) {
                Some(target) => {
                    let regions = module.regions(target);
                    self.edges.exits.push(regions[0], self.items.len() as u32);
                    let entered = match op {
                        Op::Break(_) => None,
                        Op::Continue(_) => Some(regions[1]),
                        Op::Fallthrough => following,
                        _ => Some(regions[0]),
                    };
                    entered.into_iter().for_each(|region| self.edges.entries.push(region, inst));
                    (Kind::Exit, false)
                }
                None => (Kind::Value, !module.effects(inst).is_removable()),
            },
        }
    }

    /// Ties a store to its variable, if only code that names the variable could read it.
    #[inline(never)]
    fn defer_store(&mut self, module: &Module, store: Inst) -> bool {
        let pointer = module.operand(store, 0);
        let is_internal =
            (Modes::FUNCTION | Modes::PRIVATE | Modes::SHARED).contains(module.modes_of(pointer));
        let variable = is_internal.then(|| DerefPath::root_variable(module, pointer)).flatten();
        let variable = variable
            .filter(|&variable| module[variable].offset.is_none() && !module.is_shared_block(variable));

        variable.inspect(|&variable| self.edges.stores.push(variable, self.items.len() as u32)).is_some()
    }
}
