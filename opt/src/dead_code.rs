//! Dead code: instructions, lanes, phis, whole constructs, and stores to variables that nothing reads.
//!
//! Nothing is live until an effect needs it. Liveness flows from each live instruction to the parts of its
//! operands that it uses, and to the construct around it. A live construct needs its condition and the exits
//! that target it, but a result or parameter needs the operands that feed it only once it is live itself.
//! So cycles of dead phis go, and loops that do nothing.

use smallvec::SmallVec;
use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    AluOp, Definition, Error, FunctionHints, ImageOp, Inst, Modes, Module, Op, Progress, Region, Shuffle,
    SideTable, Traits, Type, Types, Value, Variable,
};

use crate::edit::{entered_region, prune};
use crate::links::Links;
use crate::privates::named_variables;

/// Removes the code, and the parts of vectors and aggregates, that no effect depends on.
///
/// A loop that has no effect is assumed to end, as Vulkan requires.
pub fn remove_dead_code(module: &mut Module) -> Result<Progress, Error> {
    Ok(sweep(module).changed.into())
}

pub(crate) struct Swept {
    pub(crate) changed: bool,
    /// Whether the removals may let the simplifier do more.
    pub(crate) exposed_more: bool,
    /// The variables that the remaining code names.
    pub(crate) used: SideTable<Variable, bool>,
}

pub(crate) fn sweep(module: &mut Module) -> Swept {
    let mut marker = Marker {
        module,
        live: Live {
            parts: SideTable::with_capacity(module.value_count()),
            insts: SideTable::with_capacity(module.inst_count() + 1),
            variables: SideTable::new(),
            exits: Links::new(),
        },
        entries: Links::new(),
        stores: Links::new(),
        composites: Vec::new(),
        values: Vec::with_capacity(32),
        insts: Vec::with_capacity(32),
    };
    let mut order = Vec::with_capacity(module.inst_count());
    for function in module.functions() {
        let keeps_all = module[function].hints.contains(FunctionHints::DONT_OPTIMIZE);
        for inst in module.insts_within(module[function].body()) {
            order.push((inst, marker.seed(inst)));
            if keeps_all {
                marker.need_inst(inst);
                module.results(inst).iter().for_each(|&result| marker.need(result, ALL));
            }
        }
    }
    marker.propagate();

    let Marker { live, composites, .. } = marker;
    // This needs the types of dead operands, so it comes before they go.
    let mut exposed_more = false;
    for inst in composites.into_iter().filter(|&inst| live.insts[inst]) {
        exposed_more |= live.trim_composite(module, inst);
    }
    let mut changed = exposed_more;
    for (inst, kind) in order {
        if live.insts[inst] {
            let is_pruned = kind == Kind::Construct
                && prune(module, inst, live.exits.get(inst), |_, value| live.parts[value] != 0);
            changed |= is_pruned;
            exposed_more |= is_pruned;
        } else if kind != Kind::Exit && module.has_inst(inst) {
            module.remove(inst);
            changed = true;
            exposed_more |= kind != Kind::Value;
        }
    }
    Swept { changed, exposed_more, used: live.variables }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Store,
    Construct,
    Exit,
}

/// A set of lanes, columns, elements or members. The last bit stands for all from there on.
type Parts = u32;
const ALL: Parts = Parts::MAX;

fn part(index: u32) -> Parts {
    1 << index.min(Parts::BITS - 1)
}

struct Live {
    parts: SideTable<Value, Parts>,
    insts: SideTable<Inst, bool>,
    variables: SideTable<Variable, bool>,
    exits: Links<Inst, Inst>,
}

impl Live {
    /// Cuts the dead operands out of a live instruction that builds a composite. Returns whether it had any.
    fn trim_composite(&self, module: &mut Module, inst: Inst) -> bool {
        if let Op::Insert(index) = module.op(inst)
            && self.parts[module.result(inst)] & part(index) == 0
        {
            module.replace(inst, &[module.operand(inst, 0)]);
            return true;
        }
        let mut changed = false;
        for index in 0..module.operand_count(inst) {
            let operand = module.operand(inst, index);
            if self.parts[operand] == 0 && !module.is_module_level(operand) {
                let undefined = module.undef(module.type_of(operand));
                module.set_operand(inst, index, undefined);
                changed = true;
            }
        }
        changed
    }
}

struct Marker<'m> {
    module: &'m Module,
    live: Live,
    /// The exits that enter each region.
    entries: Links<Region, Inst>,
    /// The stores that are live once their variable is.
    stores: Links<Variable, Inst>,
    composites: Vec<Inst>,
    /// What has become live, or more so, and has yet to pass that on.
    values: Vec<Value>,
    insts: Vec<Inst>,
}

impl Marker<'_> {
    /// Files an instruction, and makes it live if it has an effect.
    #[inline]
    fn seed(&mut self, inst: Inst) -> Kind {
        let module = self.module;
        let (kind, is_needed) = match module.op(inst) {
            Op::Alu(_) | Op::Extract(_) | Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => {
                (Kind::Value, false)
            }
            Op::Construct | Op::Insert(_) | Op::Shuffle(_) => {
                self.composites.push(inst);
                (Kind::Value, false)
            }
            Op::Load(access) | Op::LoadAt(_, access) => (Kind::Value, !access.is_plain()),
            Op::Store(access) => (Kind::Store, !(access.is_plain() && self.defer_store(inst))),
            Op::Copy(to, from) => {
                (Kind::Store, !(to.is_plain() && from.is_plain() && self.defer_store(inst)))
            }
            // An image is volatile or coherent if the load of its handle is.
            Op::Image(image) if image.op == ImageOp::Read => {
                let handle =
                    module.producer(module.operand(inst, 0)).and_then(|load| module.op(load).access());
                (
                    Kind::Value,
                    handle.is_some_and(|access| !access.is_plain()) || !module.effects(inst).is_removable(),
                )
            }
            Op::Unreachable => (Kind::Exit, false),
            op if op.is_construct() => (Kind::Construct, false),
            _ => match module.exit_target(inst) {
                Some(target) => {
                    self.live.exits.push(target, inst);
                    if let Some(region) = entered_region(module, inst) {
                        self.entries.push(region, inst);
                    }
                    (Kind::Exit, false)
                }
                None => (Kind::Value, !module.effects(inst).is_removable()),
            },
        };
        if is_needed {
            self.need_inst(inst);
        }
        kind
    }

    /// Ties a store to its variable, if only this invocation's code could read that.
    fn defer_store(&mut self, store: Inst) -> bool {
        let pointer = self.module.operand(store, 0);
        let is_own = (Modes::FUNCTION | Modes::PRIVATE).contains(self.module.modes_of(pointer));
        let variable = is_own.then(|| DerefPath::new(self.module, pointer).variable()).flatten();
        let variable = variable.filter(|&variable| self.module[variable].offset.is_none());
        variable.inspect(|&variable| self.stores.push(variable, store)).is_some()
    }

    #[inline]
    fn need_inst(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.live.insts[inst], true) {
            self.insts.push(inst);
        }
    }

    #[inline]
    fn need(&mut self, value: Value, parts: Parts) {
        let known = &mut self.live.parts[value];
        if parts & !*known != 0 {
            *known |= parts;
            self.values.push(value);
        }
    }

    fn need_variable(&mut self, variable: Variable) {
        if !std::mem::replace(&mut self.live.variables[variable], true) {
            for store in self.stores.get(variable) {
                if !std::mem::replace(&mut self.live.insts[store], true) {
                    self.insts.push(store);
                }
            }
        }
    }

    fn propagate(&mut self) {
        loop {
            if let Some(value) = self.values.pop() {
                self.value(value);
            } else if let Some(inst) = self.insts.pop() {
                self.inst(inst);
            } else {
                return;
            }
        }
    }

    /// Marks what a live instruction needs whichever of its results are used.
    fn inst(&mut self, inst: Inst) {
        let module = self.module;
        self.need_surroundings(inst);
        let op = module.op(inst);
        let needed = match op {
            Op::If | Op::Switch | Op::BreakIf(_) => 1,
            Op::Loop | Op::Break(_) | Op::Continue(_) | Op::Fallthrough | Op::Repeat => 0,
            _ => module.operand_count(inst),
        };
        (0..needed).for_each(|index| self.need(module.operand(inst, index), ALL));
        match op {
            Op::DerefVar(variable) => self.need_variable(variable),
            _ if op.is_construct() => {
                for exit in self.live.exits.get(inst) {
                    if !std::mem::replace(&mut self.live.insts[exit], true) {
                        self.insts.push(exit);
                    }
                }
            }
            _ => named_variables(module, op, |variable| self.need_variable(variable)),
        }
    }

    #[inline]
    fn need_surroundings(&mut self, inst: Inst) {
        if let Some(construct) = self.module.construct_of(self.module.parent(inst)) {
            self.need_inst(construct);
        }
    }

    fn value(&mut self, value: Value) {
        let parts = self.live.parts[value];
        match self.module.definition(value) {
            Definition::Constant => {}
            Definition::Parameter(region, index) => self.parameter(region, index, parts),
            Definition::Result(inst, index) if self.module.op(inst).is_construct() => {
                self.need_inst(inst);
                let (module, exits) = (self.module, self.live.exits.get(inst));
                let feed = |exit| Some(module.operand(exit, module.result_operands(exit)?.start + index));
                let feeds: SmallVec<[Value; 8]> = exits.filter_map(feed).collect();
                feeds.into_iter().for_each(|feed| self.need(feed, parts));
            }
            Definition::Result(inst, _) => {
                if self.operand_parts(inst, value, parts) {
                    self.live.insts[inst] = true;
                    self.need_surroundings(inst);
                } else {
                    self.need_inst(inst);
                }
            }
        }
    }

    fn parameter(&mut self, region: Region, index: usize, parts: Parts) {
        let module = self.module;
        let Some(construct) = module.construct_of(region) else { return };
        let first_argument = match module.op(construct) {
            Op::Loop => (module.regions(construct)[0] == region).then_some(0),
            _ => module.cases(construct).find(|(case, _)| *case == region).map(|(_, range)| range.start),
        };
        let feed = |exit| Some(module.operand(exit, module.argument_operands(exit)?.start + index));
        let mut feeds: SmallVec<[Value; 8]> = self.entries.get(region).filter_map(feed).collect();
        feeds.extend(first_argument.map(|first| module.operand(construct, first + index)));
        feeds.into_iter().for_each(|feed| self.need(feed, parts));
    }

    /// Marks the parts of the operands that these parts of the result come from, if the op tells them apart.
    #[inline]
    fn operand_parts(&mut self, inst: Inst, result: Value, parts: Parts) -> bool {
        let (module, types) = (self.module, self.module.types());
        let ty = module.type_of(result);
        let operand = |index| module.operand(inst, index);
        let all_if = |is_needed| if is_needed { ALL } else { 0 };
        match module.op(inst) {
            Op::Extract(index) => self.need(operand(0), part(index)),
            // SPIR-V has no undefined handle or pointer to stand in for a dead one.
            Op::Insert(_) | Op::Construct
                if types.holds_handle(ty) || !types.held_pointers(ty).is_empty() =>
            {
                return false;
            }
            Op::Construct if module.operand_count(inst) == 1 => return false,
            Op::Insert(index) => {
                let is_exact = index < Parts::BITS - 1;
                self.need(
                    operand(0),
                    existing(types, ty) & if is_exact { parts & !part(index) } else { parts },
                );
                self.need(operand(1), all_if(parts & part(index) != 0));
            }
            Op::Construct => {
                let mut next = 0;
                for operand in (0..module.operand_count(inst)).map(operand) {
                    let count = if types.is_vector(ty) { types.lanes(module.type_of(operand)) } else { 1 };
                    self.need(operand, all_if((next..next + count).any(|index| parts & part(index) != 0)));
                    next += count;
                }
            }
            Op::Shuffle(shuffle) => {
                let first_count = types.lanes(module.type_of(operand(0)));
                for (&lane, index) in shuffle.lanes().iter().zip(0..) {
                    if lane != Shuffle::UNDEFINED && parts & part(index) != 0 {
                        match u32::from(lane).checked_sub(first_count) {
                            None => self.need(operand(0), part(lane.into())),
                            Some(lane) => self.need(operand(1), part(lane)),
                        }
                    }
                }
            }
            // An undefined lane must not reach a division.
            Op::Alu(op)
                if types.is_vector(ty)
                    && (op.is_lane_wise() || op == AluOp::Scale)
                    && !op.traits().contains(Traits::MAY_TRAP) =>
            {
                for operand in (0..op.arity()).map(operand) {
                    self.need(operand, if types.is_vector(module.type_of(operand)) { parts } else { ALL });
                }
            }
            _ => return false,
        }
        true
    }
}

/// The parts that a type has.
fn existing(types: &Types, ty: Type) -> Parts {
    types.part_count(ty).filter(|&count| count < Parts::BITS).map_or(ALL, |count| (1 << count) - 1)
}
