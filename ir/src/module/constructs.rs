//! Constructs: their regions, and where each exit leads.

use std::ops::Range;

use smallvec::SmallVec;

use super::Module;
use super::code::{Owner, RegionData};
use super::values::{Origin, ValueData};
use crate::{Function, Inst, Op, Region, Type, Value, Values};

/// When a region of a `switch` is chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Case {
    /// The selector's bits, zero-extended, that choose it.
    pub values: Vec<u64>,
    /// Whether it is chosen when no other case is. Each switch has exactly one such.
    pub default: bool,
}

impl Module {
    /// The regions of a construct, and none for other instructions.
    #[inline]
    pub fn regions(&self, inst: Inst) -> &[Region] {
        self.view(inst).regions()
    }

    /// Appends an empty region to a construct.
    pub fn add_region(&mut self, construct: Inst) -> Region {
        let region = self.regions.insert(RegionData::new(Owner::Construct(construct)));
        self.insts[construct].lists.push_region(&mut self.pools, region);
        region
    }

    /// Gives a construct these regions of its own, in this order, and removes its others.
    pub fn set_regions(&mut self, construct: Inst, regions: &[Region]) {
        let mut dropped = SmallVec::from_slice(self.regions(construct));
        self.insts[construct].lists.set_regions(&mut self.pools, regions);
        if dropped.len() != regions.len() {
            let mut kept = SmallVec::<[Region; 8]>::from_slice(regions);
            kept.sort_unstable();
            dropped.retain(|region| kept.binary_search(region).is_err());
            self.discard_regions(dropped);
        }
    }

    /// What a region belongs to.
    #[inline]
    pub fn owner(&self, region: Region) -> Owner {
        self.regions[region].owner
    }

    /// The construct that a region belongs to.
    #[inline]
    pub fn construct_of(&self, region: Region) -> Option<Inst> {
        match self.owner(region) {
            Owner::Construct(construct) => Some(construct),
            Owner::Module | Owner::Function(_) => None,
        }
    }

    /// The constructs around a region, from the innermost out.
    pub fn enclosing(&self, region: Region) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.construct_of(region), |&inner| self.construct_of(self.parent(inner)))
    }

    /// The function that a region is in. It takes time in the region's depth.
    pub fn function_of(&self, region: Region) -> Option<Function> {
        let outermost = self.enclosing(region).last().map_or(region, |construct| self.parent(construct));
        match self.owner(outermost) {
            Owner::Function(function) => Some(function),
            Owner::Module | Owner::Construct(_) => None,
        }
    }

    /// A region's parameters.
    #[inline]
    pub fn parameters(&self, region: Region) -> &[Value] {
        &self.pools.values[self.regions[region].parameters]
    }

    /// Appends a parameter. The caller must add an argument to each instruction that enters the region.
    pub fn add_parameter(&mut self, region: Region, ty: Type) -> Value {
        let parameters = &mut self.regions[region].parameters;
        let origin = Origin::Parameter(region, parameters.length as usize);
        let value = self.values.insert(ValueData::new(ty, origin));
        self.pools.values.push(parameters, value);
        value
    }

    /// Removes the parameters at the indices that `keep` refuses. The caller must remove the matching arguments.
    pub fn retain_parameters(&mut self, region: Region, keep: impl FnMut(usize) -> bool) {
        let parameters = Values::from(self.parameters(region));
        let kept = self.retain_values(&parameters, keep, |index| Origin::Parameter(region, index));
        self.pools.values.set(&mut self.regions[region].parameters, &kept);
    }

    /// When a region of a `switch` is chosen.
    pub fn case(&self, region: Region) -> &Case {
        &self.cases[region]
    }

    /// Says when a region of a `switch` is chosen.
    pub fn set_case(&mut self, region: Region, case: Case) {
        if case != self.cases[region] {
            self.cases[region] = case;
        }
    }

    /// Each region of a `switch`, with the range of the switch's operands that are its arguments.
    pub fn cases(&self, switch: Inst) -> impl Iterator<Item = (Region, Range<usize>)> {
        self.regions(switch).iter().scan(1, |next, &region| {
            let start = std::mem::replace(next, *next + self.parameters(region).len());
            Some((region, start..*next))
        })
    }

    /// The construct that an exit leaves or moves within. `None` if it leaves the function, or is no exit.
    #[inline]
    pub fn exit_target(&self, exit: Inst) -> Option<Inst> {
        let view = self.view(exit);
        match *view.op() {
            Op::Break(construct) | Op::Continue(construct) => Some(construct),
            Op::Fallthrough | Op::Repeat | Op::BreakIf(_) => self.construct_of(view.parent()),
            _ => None,
        }
    }

    /// Which operands of an exit become its target's results. `None` if it never leaves a construct.
    pub fn result_operands(&self, exit: Inst) -> Option<Range<usize>> {
        let count = self.operand_count(exit);
        match self.op(exit) {
            Op::Break(_) => Some(0..count),
            Op::BreakIf(_) => Some(self.argument_operands(exit)?.end..count),
            _ => None,
        }
    }

    /// Which operands of an exit become a region's parameters. `None` if it enters no region.
    pub fn argument_operands(&self, exit: Inst) -> Option<Range<usize>> {
        match self.op(exit) {
            Op::Continue(_) | Op::Fallthrough | Op::Repeat => Some(0..self.operand_count(exit)),
            Op::BreakIf(_) => {
                Some(1..1 + self.parameters(*self.regions(self.exit_target(exit)?).first()?).len())
            }
            _ => None,
        }
    }
}
