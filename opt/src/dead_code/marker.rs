//! Finds what the effects need.
//!
//! Liveness flows from each live instruction to the parts of its operands that it uses, and to the construct
//! around it. A live construct needs its condition and the exits that target it, but a result or parameter
//! needs the operands that feed it only once it is live itself.
//!
//! Nearly all of that flows backwards, so one pass from the last item to the first does most of the work.
//! What becomes live behind the pass goes on a stack.

use tepui_ir::{
    AluOp, Definition, InstView, Module, Op, Shuffle, SideTable, Traits, Type, Types, Value, Variable,
};

use super::listing::{Edges, Item, Kind, Listing, Use};

/// A set of lanes, columns, elements or members. The last bit stands for all from there on.
pub(super) type Parts = u32;
const ALL: Parts = Parts::MAX;

pub(super) fn part(index: u32) -> Parts {
    1 << index.min(Parts::BITS - 1)
}

/// Marks the live items and parts, and gives the variables that they name.
pub(super) fn mark(module: &Module, listing: &mut Listing) -> SideTable<Variable, bool> {
    let Listing { items, uses, edges, pinned } = listing;
    let position = items.len() as u32;
    let (behind, phis, variables) = Default::default();
    let mut marker = Marker { module, items, uses, edges, position, behind, phis, variables };
    pinned.iter().for_each(|&value| marker.need(value, ALL));
    loop {
        if let Some(phi) = marker.phis.pop() {
            marker.phi(phi);
            continue;
        }
        let Some(index) = marker.behind.pop().or_else(|| marker.step_back()) else { return marker.variables };
        marker.item(index);
    }
}

struct Marker<'a> {
    module: &'a Module,
    items: &'a mut [Item],
    uses: &'a mut SideTable<Value, Use>,
    edges: &'a Edges,
    /// The items from this one on have been passed.
    position: u32,
    /// Those of them that are due.
    behind: Vec<u32>,
    /// The results and parameters of constructs that have become live, or more so.
    phis: Vec<Value>,
    variables: SideTable<Variable, bool>,
}

impl Marker<'_> {
    #[inline]
    fn step_back(&mut self) -> Option<u32> {
        let ahead = &self.items[..self.position as usize];
        self.position = ahead.iter().rposition(|item| item.is_due)? as u32;
        Some(self.position)
    }

    #[inline]
    fn wake(&mut self, index: u32) {
        let item = &mut self.items[index as usize];
        item.is_live = true;
        if !std::mem::replace(&mut item.is_due, true) && index >= self.position {
            self.behind.push(index);
        }
    }

    #[inline]
    fn need_item(&mut self, index: u32) {
        if !self.items[index as usize].is_live {
            self.wake(index);
        }
    }

    #[inline(always)]
    fn need(&mut self, value: Value, parts: Parts) {
        let known = &mut self.uses[value];
        if parts & !known.parts == 0 {
            return;
        }
        known.parts |= parts;
        match known.source.checked_sub(1) {
            Some(index) if self.items[index as usize].kind == Kind::Construct => {
                self.need_item(index);
                self.phis.push(value);
            }
            Some(index) => self.wake(index),
            None => {}
        }
    }

    fn need_variable(&mut self, variable: Variable) {
        if !std::mem::replace(&mut self.variables[variable], true) {
            self.edges.stores.get(variable).for_each(|store| self.need_item(store));
        }
    }

    /// Marks what a live instruction needs.
    #[inline]
    fn item(&mut self, index: u32) {
        let (module, item) = (self.module, &mut self.items[index as usize]);
        item.is_due = false;
        let Item { inst, kind, around, .. } = *item;
        around.into_iter().for_each(|construct| self.need_item(construct));
        let view = module.view(inst);
        match *view.op() {
            Op::DerefVar(variable) => return self.need_variable(variable),
            Op::If | Op::Switch | Op::BreakIf(_) => self.need(view.operand(0), ALL),
            Op::Loop | Op::Block | Op::Break(_) | Op::Continue(_) | Op::Fallthrough | Op::Repeat => {}
            Op::Extract(index) => self.need(view.operand(0), part(index)),
            Op::Alu(op) => self.alu(view, op),
            _ if kind == Kind::Composite && self.composite(view) => {}
            ref op => {
                view.iter_operands().for_each(|operand| self.need(operand, ALL));
                if !matches!(op, Op::Load(_) | Op::Store(_) | Op::DerefStruct(_) | Op::DerefArray) {
                    module.for_each_named_variable(*op, |variable| self.need_variable(variable));
                }
            }
        }
        if kind == Kind::Construct {
            self.edges.exits.get(module.regions(inst)[0]).for_each(|exit| self.need_item(exit));
        }
    }

    #[inline]
    fn alu(&mut self, view: InstView, op: AluOp) {
        let (module, types, result) = (self.module, self.module.types(), view.result());
        let parts = self.uses[result].parts;
        // An undefined lane must not reach a division.
        let is_by_lane = parts != ALL
            && op.result_count() == 1
            && types.is_vector(module.type_of(result))
            && (op.is_lane_wise() || op == AluOp::Scale)
            && !op.traits().contains(Traits::MAY_TRAP);
        for operand in view.iter_operands() {
            let has_lanes = is_by_lane && types.is_vector(module.type_of(operand));
            self.need(operand, if has_lanes { parts } else { ALL });
        }
    }

    fn phi(&mut self, value: Value) {
        let (module, parts) = (self.module, self.uses[value].parts);
        match module.definition(value) {
            Definition::Result(construct, index) => {
                for exit in self.edges.exits.get(module.regions(construct)[0]) {
                    let exit = self.items[exit as usize].inst;
                    if let Some(results) = module.result_operands(exit) {
                        self.need(module.operand(exit, results.start + index), parts);
                    }
                }
            }
            Definition::Parameter(region, index) => {
                for exit in self.edges.entries.get(region) {
                    let first = usize::from(matches!(module.op(exit), Op::BreakIf(_)));
                    self.need(module.operand(exit, first + index), parts);
                }
                if let Some((construct, first)) =
                    module.construct_of(region).zip(self.edges.first_arguments[region])
                {
                    self.need(module.operand(construct, first as usize + index), parts);
                }
            }
            Definition::Constant => {}
        }
    }

    /// Marks the parts of the operands that the live parts of a composite come from, if it may.
    fn composite(&mut self, view: InstView) -> bool {
        let (module, types, result) = (self.module, self.module.types(), view.result());
        let (ty, parts) = (module.type_of(result), self.uses[result].parts);
        let operand = |index| view.operand(index);
        let all_if = |is_needed| if is_needed { ALL } else { 0 };
        match *view.op() {
            // SPIR-V has no undefined handle or pointer to stand in for a dead one.
            _ if types.holds_handle(ty) || !types.held_pointers(ty).is_empty() => return false,
            Op::Insert(index) => {
                let others = if index < Parts::BITS - 1 { parts & !part(index) } else { parts };
                self.need(operand(0), existing(types, ty) & others);
                self.need(operand(1), all_if(parts & part(index) != 0));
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
                (0..2).for_each(|index| self.need(operand(index), picked[index]));
            }
            _ if parts == ALL || view.operand_count() == 1 => return false,
            _ => {
                let mut next = 0;
                for operand in view.iter_operands() {
                    let count = if types.is_vector(ty) { types.lanes(module.type_of(operand)) } else { 1 };
                    self.need(operand, all_if((next..next + count).any(|index| parts & part(index) != 0)));
                    next += count;
                }
            }
        }
        true
    }
}

/// The parts that a type has.
fn existing(types: &Types, ty: Type) -> Parts {
    types.part_count(ty).filter(|&count| count < Parts::BITS).map_or(ALL, |count| (1 << count) - 1)
}
