//! The mark phase: propagates liveness from the instructions that have an effect.
//!
//! A live instruction needs the parts of its operands that it uses, and the construct around it. A live construct needs
//! its condition and the exits that target it. The operands that feed a phi are needed only once that phi is live
//! itself, and the stores to a local, private or shared variable only once live code names that variable.
//!
//! Nearly all of these dependences point backwards, so one scan from the last instruction to the first does most of the
//! work: on reaching an instruction, it has seen the uses. The rest, such as those across the back edge of a loop, make
//! something live that the scan has already passed. That goes on a worklist. To find it, the scan records the exits of
//! each construct and the stores to each variable as it passes them.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Access, AluOp, Definition, ImageOp, Inst, InstView, Modes, Module, Op, Qualifiers, Region, SideTable,
    Site, Traits, Value, Variable,
};

use super::composites::{ALL, PartMask, part};
use crate::edit::{is_optimizable, phis_of};
use crate::multimap::MultiMap;

#[derive(Clone, Copy, Default)]
struct ValueState {
    /// The parts of the value that are live.
    parts: PartMask,
    /// Whether the scan has passed its definition, and it is not on the worklist. More live parts then put it there.
    is_settled: bool,
}

/// What has become live after the scan passed it.
#[derive(Clone, Copy)]
enum Work {
    Value(Value),
    /// A construct or a store.
    Inst(Inst),
}

/// What the marker finds. Its lists are in the order of the scan, last instruction first.
#[derive(Default)]
pub(super) struct Marks {
    values: SideTable<Value, ValueState>,
    /// The live constructs, and the stores that became live with their variable.
    insts: SideTable<Inst, bool>,
    /// The variables that live code names.
    pub(super) variables: SideTable<Variable, bool>,
    /// The sites whose variables have been marked. Many accesses may share one long list.
    sites: SideTable<Site, bool>,
    /// The constructs, and the other instructions that were not yet live when the scan passed them, exits aside.
    pub(super) doubtful: Vec<Inst>,
    /// The instructions that build a composite, and may need only some of their operands.
    pub(super) composites: Vec<Inst>,
    /// The exits that target each construct, under its first region.
    pub(super) exits: MultiMap<Region, Inst>,
    /// The exits that fill each region's parameters.
    entries: MultiMap<Region, Inst>,
    /// Where a region's arguments start among its construct's operands, if they are there.
    first_arguments: SideTable<Region, Option<u32>>,
    /// The stores that are live once their variable is.
    stores: MultiMap<Variable, Inst>,
    worklist: Vec<Work>,
}

tepui_ir::reusable!(Marks {
    values,
    insts,
    variables,
    sites,
    doubtful,
    composites,
    exits,
    entries,
    first_arguments,
    stores,
    worklist
});

impl Marks {
    #[inline]
    pub(super) fn parts(&self, value: Value) -> PartMask {
        self.values[value].parts
    }

    /// Whether one of the [doubtful](Self::doubtful) instructions is live after all.
    #[inline]
    pub(super) fn is_live(&self, view: InstView) -> bool {
        view.results().iter().any(|&result| self.parts(result) != 0) || self.insts[view.inst]
    }
}

pub(super) fn mark(module: &mut Module) -> Box<Marks> {
    let mut marks = module.take_scratch::<Marks>();
    marks.values.reserve(module.value_count());
    let mut marker = Marker { module, marks: &mut marks, last_construct: None, loop_depth: 0 };
    // What a module-level pointer leads to can be read without being named.
    module
        .insts(module.globals())
        .filter_map(|inst| module.op(inst).variable())
        .for_each(|it| marker.mark_variable(it));
    for function in module.iter_functions() {
        let body = module[function].body();
        if is_optimizable(module, function) {
            let plain_return = module
                .last(body)
                .filter(|&exit| module.op(exit) == Op::Return && module.operand_count(exit) == 0);
            let last = plain_return.and_then(|exit| module.previous(exit));
            marker.last_construct = last.filter(|&inst| module.op(inst).is_construct());
            marker.region(body, None);
        } else {
            marker.keep_all(body);
        }
    }
    marker.drain_worklist();
    marks
}

pub(super) struct Marker<'m> {
    pub(super) module: &'m Module,
    pub(super) marks: &'m mut Marks,
    /// The construct just before the function's final `return`, if that has no value, until the scan has passed it. A
    /// `return` within it only leaves it, and so is no reason to keep it.
    last_construct: Option<Inst>,
    /// How many loops the scan is inside.
    loop_depth: u32,
}

impl Marker<'_> {
    /// Marks the values and the variables that a function which must stay as it is uses. Nothing in it becomes doubtful.
    fn keep_all(&mut self, body: Region) {
        let module = self.module;
        for inst in module.insts_within(body) {
            module.for_each_named_variable(module.op(inst), |variable| self.mark_variable(variable));
            module.iter_operands(inst).for_each(|operand| self.mark_value(operand, ALL));
        }
    }

    /// Scans a region. `following` is the next region of the same construct, which a `fallthrough` enters.
    ///
    /// This recurses once for each level of nesting, so the work is done in other functions, to keep its frame small.
    fn region(&mut self, region: Region, following: Option<Region>) {
        let (module, mut has_live) = (self.module, false);
        let mut next = module.last(region).and_then(|exit| self.exit(exit, following));
        while let Some(construct) = self.back_to_construct(next, &mut has_live) {
            self.enter(construct);
            let (regions, is_loop) = (module.regions(construct), matches!(module.op(construct), Op::Loop));
            self.loop_depth += u32::from(is_loop);
            for (index, &inner) in regions.iter().enumerate().rev() {
                self.region(inner, regions.get(index + 1).copied());
            }
            self.loop_depth -= u32::from(is_loop);
            self.last_construct.take_if(|last| *last == construct);
            self.marks.doubtful.push(construct);
            self.drain_worklist();
            next = module.previous(construct);
        }
        if has_live {
            self.mark_around(region);
        }
    }

    /// Scans from `next` back to a construct, which it returns. It notes whether any instruction on the way is live.
    #[inline(never)]
    fn back_to_construct(&mut self, mut next: Option<Inst>, has_live: &mut bool) -> Option<Inst> {
        while let Some(inst) = next {
            let view = self.module.view(inst);
            next = view.previous();
            let is_live = match *view.op() {
                Op::If | Op::Switch | Op::Loop | Op::Block => return Some(inst),
                Op::Alu(_) | Op::Extract(_) | Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => {
                    self.settle(view)
                }
                Op::Construct | Op::Insert(_) | Op::Shuffle(_) => {
                    if self.marks.parts(view.result()) != ALL || !matches!(view.op(), Op::Construct) {
                        self.marks.composites.push(inst);
                    }
                    self.settle(view)
                }
                Op::Load(access) | Op::LoadAt(_, access) => {
                    self.settle(view) || !(access.is_plain() || self.is_idle(access))
                }
                Op::Store(access) => !(access.is_plain() && self.defer_store(view)),
                _ => self.settle(view) || self.has_effect(view),
            };
            if is_live {
                *has_live = true;
                self.mark_operands(view);
            } else {
                self.marks.doubtful.push(inst);
            }
        }
        None
    }

    /// Notes that the scan has passed an instruction's results. Returns whether any of them is live.
    #[inline(always)]
    fn settle(&mut self, view: InstView) -> bool {
        let mut is_live = false;
        for &result in view.results() {
            let state = &mut self.marks.values[result];
            state.is_settled = true;
            is_live |= state.parts != 0;
        }
        is_live
    }

    /// Whether a load that is not plain does nothing if its value is unused. In a loop, a coherent one may be what the loop
    /// waits for.
    fn is_idle(&self, mut access: Access) -> bool {
        access.qualifiers -= Qualifiers::COHERENT;
        self.loop_depth == 0 && access.is_plain()
    }

    #[inline(never)]
    fn has_effect(&mut self, view: InstView) -> bool {
        let module = self.module;
        match *view.op() {
            Op::Copy(to, from) => !(to.is_plain() && from.is_plain() && self.defer_store(view)),
            // An image is volatile or coherent if the load of its handle is.
            Op::Image(image) if image.op == ImageOp::Read => {
                let load = module.producer(view.operand(0));
                let is_plain = load.and_then(|load| module.op(load).access()).is_none_or(|it| it.is_plain());
                !(is_plain && module.effects(view.inst).is_removable())
            }
            _ => !module.effects(view.inst).is_removable(),
        }
    }

    /// Makes a store live only once its variable is, if only code that names the variable could read it, and none has
    /// been found yet. Returns whether it did so.
    #[inline]
    fn defer_store(&mut self, store: InstView) -> bool {
        let (module, pointer) = (self.module, store.operand(0));
        if !(Modes::FUNCTION | Modes::PRIVATE | Modes::SHARED).contains(module.modes_of(pointer)) {
            return false;
        }
        let may_be_unread = |&variable: &Variable| {
            !self.marks.variables[variable]
                && module[variable].offset.is_none()
                && !module.is_shared_block(variable)
                && module[variable].linkage().is_none()
        };
        let variable = DerefPath::root_variable(module, pointer).filter(may_be_unread);
        variable.inspect(|&variable| self.marks.stores.push(variable, store.inst)).is_some()
    }

    /// Readies a construct's phis before its regions are scanned.
    #[inline(never)]
    fn enter(&mut self, construct: Inst) {
        let module = self.module;
        let view = module.view(construct);
        let is_loop = matches!(view.op(), Op::Loop);
        let mut first_argument = u32::from(!is_loop);
        for (position, &region) in view.regions().iter().enumerate() {
            let count = module.parameters(region).len() as u32;
            if count != 0 && (!is_loop || position == 0) {
                self.marks.first_arguments[region] = Some(first_argument);
                first_argument += count;
            }
        }
        phis_of(module, construct).for_each(|&phi| self.marks.values[phi].is_settled = true);
        if self.settle(view) {
            self.mark_inst(construct);
        }
    }

    /// Scans the exit of a region. Returns where the scan goes on, which is the exit itself if it leaves the function.
    #[inline(never)]
    fn exit(&mut self, exit: Inst, following: Option<Region>) -> Option<Inst> {
        let module = self.module;
        let view = module.view(exit);
        let is_early_return = matches!(view.op(), Op::Return) && module.construct_of(view.parent()).is_some();
        let left_by_return = || self.last_construct.filter(|_| is_early_return);
        let Some(target) = module.exit_target(exit).or_else(left_by_return) else {
            return if matches!(view.op(), Op::Unreachable) { view.previous() } else { Some(exit) };
        };
        let regions = module.regions(target);
        self.marks.exits.push(regions[0], exit);
        if self.marks.insts[target] {
            self.mark_exit(view);
        }
        if view.operand_count() != 0 {
            let entered = match view.op() {
                Op::Break(_) => None,
                Op::Continue(_) => Some(regions[1]),
                Op::Fallthrough => following,
                _ => Some(regions[0]),
            };
            entered.inspect(|&region| self.marks.entries.push(region, exit));
            let parameters = entered.map_or(&[][..], |region| module.parameters(region));
            let results = module.result_operands(exit).map_or(&[][..], |_| module.results(target));
            let operands = view.iter_operands().skip(usize::from(matches!(view.op(), Op::BreakIf(_))));
            for (&phi, operand) in parameters.iter().chain(results).zip(operands) {
                self.mark_value(operand, self.marks.parts(phi));
            }
        }
        view.previous()
    }

    #[inline(always)]
    pub(super) fn mark_value(&mut self, value: Value, parts: PartMask) {
        let state = &mut self.marks.values[value];
        let before = state.parts;
        state.parts |= parts;
        if state.is_settled && state.parts != before {
            state.is_settled = false;
            self.marks.worklist.push(Work::Value(value));
        }
    }

    #[inline]
    fn mark_variable(&mut self, variable: Variable) {
        if !std::mem::replace(&mut self.marks.variables[variable], true) {
            for store in self.marks.stores.get(variable) {
                self.marks.insts[store] = true;
                self.marks.worklist.push(Work::Inst(store));
            }
        }
    }

    fn mark_inst(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.marks.insts[inst], true) {
            self.marks.worklist.push(Work::Inst(inst));
        }
    }

    /// Marks the construct that a region belongs to.
    fn mark_around(&mut self, region: Region) {
        if let Some(construct) = self.module.construct_of(region) {
            self.mark_inst(construct);
        }
    }

    /// Marks what the exit of a live construct needs, besides the operands that feed phis.
    fn mark_exit(&mut self, exit: InstView) {
        self.mark_around(exit.parent());
        if let Op::BreakIf(_) = exit.op() {
            self.mark_value(exit.operand(0), ALL);
        }
    }

    /// Marks what a live instruction that is neither a construct nor one's exit needs of its operands.
    #[inline(always)]
    fn mark_operands(&mut self, view: InstView) {
        match *view.op() {
            Op::DerefVar(variable) => return self.mark_variable(variable),
            Op::Extract(index) => return self.mark_value(view.operand(0), part(index)),
            Op::Alu(op) if self.marks.parts(view.result()) != ALL && self.lanes_of_alu(view, op) => return,
            Op::Construct if self.marks.parts(view.result()) == ALL => {}
            Op::Construct | Op::Insert(_) | Op::Shuffle(_) if self.composite(view) => return,
            Op::Alu(_) | Op::Load(_) | Op::Store(_) | Op::DerefStruct(_) | Op::DerefArray => {}
            op => self.mark_named_variables(op),
        }
        for operand in view.iter_operands() {
            self.mark_value(operand, ALL);
        }
    }

    #[inline(never)]
    fn mark_named_variables(&mut self, op: Op) {
        if op.site().is_none_or(|site| !std::mem::replace(&mut self.marks.sites[site], true)) {
            self.module.for_each_named_variable(op, |variable| self.mark_variable(variable));
        }
    }

    /// Marks only the lanes of an op's operands that its live lanes come from. Returns false if the caller must mark them
    /// all.
    #[inline(never)]
    fn lanes_of_alu(&mut self, view: InstView, op: AluOp) -> bool {
        let (module, types, parts) = (self.module, self.module.types(), self.marks.parts(view.result()));
        // An undefined lane must not reach a division.
        let is_by_lane = op.result_count() == 1
            && types.is_vector(view.result_type())
            && (op.is_lane_wise() || op == AluOp::Scale)
            && !op.traits().contains(Traits::MAY_TRAP);
        for operand in view.iter_operands().filter(|_| is_by_lane) {
            self.mark_value(operand, if types.is_vector(module.type_of(operand)) { parts } else { ALL });
        }
        is_by_lane
    }

    #[inline(never)]
    fn drain_worklist(&mut self) {
        let module = self.module;
        while let Some(work) = self.marks.worklist.pop() {
            let inst = match work {
                Work::Inst(inst) => inst,
                Work::Value(value) => {
                    self.marks.values[value].is_settled = true;
                    match module.definition(value) {
                        Definition::Result(inst, _) if !module.op(inst).is_construct() => inst,
                        definition => {
                            self.mark_phi(definition, self.marks.parts(value));
                            continue;
                        }
                    }
                }
            };
            let view = module.view(inst);
            self.mark_around(view.parent());
            if view.op().is_construct() {
                self.mark_control(view);
            } else {
                self.mark_operands(view);
            }
        }
    }

    /// Marks the condition of a live construct, and those of its exits that the scan has passed.
    fn mark_control(&mut self, construct: InstView) {
        if let Op::If | Op::Switch = construct.op() {
            self.mark_value(construct.operand(0), ALL);
        }
        let mut exits = self.marks.exits.cursor(construct.regions()[0]);
        while let Some(exit) = exits.next(&self.marks.exits) {
            self.mark_exit(self.module.view(exit));
        }
    }

    /// Marks the construct of a phi, and these parts of the operands that feed it from exits that the scan has passed.
    fn mark_phi(&mut self, definition: Definition, parts: PartMask) {
        let module = self.module;
        match definition {
            Definition::Result(construct, index) => {
                self.mark_inst(construct);
                let mut exits = self.marks.exits.cursor(module.regions(construct)[0]);
                while let Some(exit) = exits.next(&self.marks.exits) {
                    if let Some(results) = module.result_operands(exit) {
                        self.mark_value(module.operand(exit, results.start + index), parts);
                    }
                }
            }
            Definition::Parameter(region, index) => {
                self.mark_around(region);
                let mut entries = self.marks.entries.cursor(region);
                while let Some(exit) = entries.next(&self.marks.entries) {
                    let first = usize::from(matches!(module.op(exit), Op::BreakIf(_)));
                    self.mark_value(module.operand(exit, first + index), parts);
                }
                if let Some((construct, first)) =
                    module.construct_of(region).zip(self.marks.first_arguments[region])
                {
                    self.mark_value(module.operand(construct, first as usize + index), parts);
                }
            }
            Definition::Constant => {}
        }
    }
}
