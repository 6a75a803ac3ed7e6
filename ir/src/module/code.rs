//! Instructions and the regions that list them: reading, inserting, moving and removing.

use smallvec::SmallVec;

use super::Module;
use super::constructs::Case;
use super::values::{Origin, ValueData};
use crate::{Flags, Function, Inst, Op, Region, Type, Value, Values};

#[derive(Clone, Debug)]
pub(super) struct InstData {
    pub(super) op: Op,
    pub(super) flags: Flags,
    pub(super) operands: Values,
    pub(super) results: SmallVec<[Value; 2]>,
    /// Boxed, so that the usual instruction stays small.
    pub(super) regions: Option<Box<SmallVec<[Region; 2]>>>,
    pub(super) parent: Region,
    previous: Option<Inst>,
    next: Option<Inst>,
}

#[derive(Clone, Debug)]
pub(super) struct RegionData {
    pub(super) owner: Owner,
    pub(super) parameters: Values,
    pub(super) case: Case,
    first: Option<Inst>,
    last: Option<Inst>,
}

impl RegionData {
    pub(super) fn new(owner: Owner) -> Self {
        Self { owner, parameters: Values::new(), case: Case::default(), first: None, last: None }
    }
}

/// What a region belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It is [`Module::globals`].
    Module,
    /// It is this function's body.
    Function(Function),
    /// It is one of this construct's regions.
    Construct(Inst),
}

/// A place to insert at. It stays after what is inserted, so code comes out in the order it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cursor {
    /// Just before this instruction.
    Before(Inst),
    /// After everything in this region, which should not have its exit yet.
    End(Region),
}

impl Module {
    /// What the instruction does.
    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst].op
    }

    /// Its operands. The list is a copy, so the module may change while it is read.
    #[inline]
    pub fn operands(&self, inst: Inst) -> Values {
        match *self.insts[inst].operands {
            [] => Values::new(),
            [a] => self.resolve(a).into(),
            [a, b] => [self.resolve(a), self.resolve(b)].into(),
            ref operands => self.resolve_all(operands),
        }
    }

    fn resolve_all(&self, values: &[Value]) -> Values {
        let mut values = Values::from(values);
        if self.forwarding {
            values.iter_mut().for_each(|value| *value = self.resolve(*value));
        }
        values
    }

    /// Its operands, with no copy.
    #[inline]
    pub fn iter_operands(&self, inst: Inst) -> impl ExactSizeIterator<Item = Value> {
        self.insts[inst].operands.iter().map(|&operand| self.resolve(operand))
    }

    /// Its operand at `index`.
    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.resolve(self.insts[inst].operands[index])
    }

    /// How many operands it has.
    #[inline]
    pub fn operand_count(&self, inst: Inst) -> usize {
        self.insts[inst].operands.len()
    }

    /// Its results.
    #[inline]
    pub fn results(&self, inst: Inst) -> &[Value] {
        &self.insts[inst].results
    }

    /// Its first result, which it must have.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        self.results(inst)[0]
    }

    /// Its flags.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].flags
    }

    /// Whether the instruction has not been removed.
    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.insts.contains_key(inst)
    }

    /// How many instructions it holds.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The region that lists the instruction.
    #[inline]
    pub fn parent(&self, inst: Inst) -> Region {
        self.insts[inst].parent
    }

    /// The next instruction in its region.
    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next
    }

    /// The previous instruction in its region.
    #[inline]
    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].previous
    }

    /// A region's first instruction.
    #[inline]
    pub fn first(&self, region: Region) -> Option<Inst> {
        self.regions[region].first
    }

    /// A region's last instruction: its exit, once it is complete.
    #[inline]
    pub fn last(&self, region: Region) -> Option<Inst> {
        self.regions[region].last
    }

    /// The place just after an instruction.
    #[inline]
    pub fn after(&self, inst: Inst) -> Cursor {
        self.next(inst).map_or(Cursor::End(self.parent(inst)), Cursor::Before)
    }

    /// The place before everything now in a region.
    pub fn start_of(&self, region: Region) -> Cursor {
        self.first(region).map_or(Cursor::End(region), Cursor::Before)
    }

    /// The region that a cursor is in.
    #[inline]
    pub fn region_at(&self, cursor: Cursor) -> Region {
        match cursor {
            Cursor::Before(inst) => self.parent(inst),
            Cursor::End(region) => region,
        }
    }

    /// Inserts an instruction with results of these types. A [`Builder`](crate::Builder) infers them.
    #[inline]
    pub fn insert(&mut self, at: Cursor, op: Op, operands: &[Value], result_types: &[Type]) -> Inst {
        let (parent, previous, next) = self.neighbours(at);
        let (flags, operands, results) = (Flags::empty(), operands.into(), SmallVec::new());
        let inst = self.insts.insert(InstData {
            op,
            flags,
            operands,
            results,
            regions: None,
            parent,
            previous,
            next,
        });
        self.join(parent, previous, Some(inst), next, Some(inst));
        if let [ty] = *result_types {
            let result = self.values.insert(ValueData { ty, origin: Origin::Result(inst, 0) });
            self.insts[inst].results = SmallVec::from_buf_and_len([result; 2], 1);
        } else {
            result_types.iter().for_each(|&ty| _ = self.add_result(inst, ty));
        }
        inst
    }

    /// Changes what an instruction does.
    #[inline]
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        self.insts[inst].op = op;
    }

    /// Changes one operand.
    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        self.insts[inst].operands[index] = value;
    }

    /// Changes all the operands.
    #[inline]
    pub fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        self.insts[inst].operands = operands.into();
    }

    /// Appends an operand.
    pub fn push_operand(&mut self, inst: Inst, value: Value) {
        self.insts[inst].operands.push(value);
    }

    /// Changes the flags.
    #[inline]
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.insts[inst].flags = flags;
    }

    /// Appends a result.
    pub fn add_result(&mut self, inst: Inst, ty: Type) -> Value {
        let results = &mut self.insts[inst].results;
        let value = self.values.insert(ValueData { ty, origin: Origin::Result(inst, results.len() as u32) });
        results.push(value);
        value
    }

    /// Removes the results at the indices that `keep` refuses. Exits are the caller's to shorten.
    pub fn retain_results(&mut self, inst: Inst, keep: impl FnMut(usize) -> bool) {
        let results = std::mem::take(&mut self.insts[inst].results);
        let kept = self.retain_values(&results, keep, |index| Origin::Result(inst, index));
        self.insts[inst].results = SmallVec::from_slice(&kept);
    }

    /// Moves an instruction, with any regions that it owns.
    pub fn move_to(&mut self, inst: Inst, to: Cursor) {
        if to == Cursor::Before(inst) {
            return;
        }
        let InstData { parent, previous, next, .. } = self.insts[inst];
        self.join(parent, previous, next, next, previous);
        let (parent, previous, next) = self.neighbours(to);
        let data = &mut self.insts[inst];
        (data.parent, data.previous, data.next) = (parent, previous, next);
        self.join(parent, previous, Some(inst), next, Some(inst));
    }

    /// Removes an instruction, with any regions that it owns. Its results must be unused or replaced.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        let data = self.insts.remove(inst).expect("the instruction has been removed already");
        self.join(data.parent, data.previous, data.next, data.next, data.previous);
        data.results.iter().for_each(|&result| self.discard_value(result));
        if let Some(regions) = data.regions {
            self.discard_regions(regions.into_vec());
        }
    }

    /// Removes an instruction, and makes the uses of its results uses of these values.
    #[inline]
    pub fn replace(&mut self, inst: Inst, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.replace_value(self.results(inst)[index], value);
        }
        self.remove(inst);
    }

    pub(super) fn retain_values(
        &mut self,
        values: &[Value],
        mut keep: impl FnMut(usize) -> bool,
        origin: impl Fn(u32) -> Origin,
    ) -> Values {
        let mut kept = Values::new();
        for (index, &value) in values.iter().enumerate() {
            if !keep(index) {
                self.discard_value(value);
                continue;
            }
            if !matches!(self.values[value].origin, Origin::Forwarded(_)) {
                self.values[value].origin = origin(kept.len() as u32);
            }
            kept.push(value);
        }
        kept
    }

    pub(super) fn discard_regions(&mut self, mut pending: Vec<Region>) {
        while let Some(region) = pending.pop().and_then(|region| self.regions.remove(region)) {
            region.parameters.iter().for_each(|&parameter| self.discard_value(parameter));
            let mut next = region.first;
            while let Some(data) = next.and_then(|inst| self.insts.remove(inst)) {
                data.results.iter().for_each(|&result| self.discard_value(result));
                pending.extend(data.regions.iter().flat_map(|regions| regions.iter()));
                next = data.next;
            }
        }
    }

    #[inline]
    fn neighbours(&self, at: Cursor) -> (Region, Option<Inst>, Option<Inst>) {
        match at {
            Cursor::Before(next) => (self.parent(next), self.previous(next), Some(next)),
            Cursor::End(region) => (region, self.last(region), None),
        }
    }

    /// Links `left` forward to `after_left`, and `right` back to `before_right`. `None` is the region's end.
    #[inline]
    fn join(
        &mut self,
        region: Region,
        left: Option<Inst>,
        after_left: Option<Inst>,
        right: Option<Inst>,
        before_right: Option<Inst>,
    ) {
        match left {
            Some(left) => self.insts[left].next = after_left,
            None => self.regions[region].first = after_left,
        }
        match right {
            Some(right) => self.insts[right].previous = before_right,
            None => self.regions[region].last = before_right,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn an_instruction_stays_small() {
        assert_eq!(size_of::<InstData>(), 120);
        assert_eq!(size_of::<ValueData>(), 20);
    }

    #[test]
    fn the_usual_instruction_takes_no_allocation() {
        let mut module = Module::new();
        let one = module.const_u32(1);
        let at = Cursor::End(module.globals());
        let inst = module.insert(at, crate::AluOp::UClamp.into(), &[one; 3], &[Type::U32]);
        let data = &module.insts[inst];
        assert!(!data.operands.0.spilled() && !data.results.spilled() && data.regions.is_none());
    }
}
