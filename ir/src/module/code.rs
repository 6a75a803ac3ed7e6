//! Instructions and the regions that list them: reading, inserting, moving and removing.

use smallvec::SmallVec;

use super::Module;
use super::lists::{Lists, Operands};
use super::pool::List;
use super::values::{Origin, ValueData, discard_value};
use crate::{Flags, Function, Inst, Op, Region, Type, Value, Values};

#[derive(Clone, Copy, Debug)]
pub(super) struct InstData {
    pub(super) op: Op,
    pub(super) lists: Lists,
    pub(super) parent: Region,
    pub(super) previous: Option<Inst>,
    pub(super) next: Option<Inst>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RegionData {
    pub(super) owner: Owner,
    pub(super) parameters: List,
    pub(super) first: Option<Inst>,
    pub(super) last: Option<Inst>,
}

impl RegionData {
    pub(super) fn new(owner: Owner) -> Self {
        Self { owner, parameters: List::default(), first: None, last: None }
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
        self.view(inst).operands()
    }

    /// Its operands, without copying the list. The module stays borrowed while they are read.
    #[inline]
    pub fn iter_operands(&self, inst: Inst) -> impl ExactSizeIterator<Item = Value> {
        self.view(inst).iter_operands()
    }

    /// Its operand at `index`.
    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.view(inst).operand(index)
    }

    /// How many operands it has.
    #[inline]
    pub fn operand_count(&self, inst: Inst) -> usize {
        self.view(inst).operand_count()
    }

    /// Its results.
    #[inline]
    pub fn results(&self, inst: Inst) -> &[Value] {
        self.view(inst).results()
    }

    /// Its first result, which it must have.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        self.view(inst).result()
    }

    /// Its flags.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.view(inst).flags()
    }

    /// Whether the instruction has not been removed.
    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.insts.contains(inst)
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
        self.insert_with_result(at, op, operands, result_types).0
    }

    /// As [`insert`](Self::insert), and gives the first result too.
    #[inline(always)]
    pub fn insert_with_result(
        &mut self,
        at: Cursor,
        op: Op,
        operands: &[Value],
        result_types: &[Type],
    ) -> (Inst, Option<Value>) {
        let operands = Operands::new(&mut self.pools, operands);
        let (inst, result) = self.insert_short(at, op, operands, result_types.first().copied());
        for &ty in result_types.get(1..).unwrap_or_default() {
            self.add_result(inst, ty);
        }
        (inst, result)
    }

    /// Inserts an instruction that has one result or none.
    #[inline(always)]
    pub(super) fn insert_short(
        &mut self,
        at: Cursor,
        op: Op,
        operands: Operands,
        ty: Option<Type>,
    ) -> (Inst, Option<Value>) {
        // Apart, the count and the fields are passed in registers.
        self.insert_fields(at, op, operands.count, [operands.first, operands.second], ty)
    }

    #[inline(never)]
    fn insert_fields(
        &mut self,
        at: Cursor,
        op: Op,
        count: u32,
        [first, second]: [Value; 2],
        ty: Option<Type>,
    ) -> (Inst, Option<Value>) {
        // The instruction and its result refer to each other.
        let result = ty.map(|_| self.values.next_handle());
        let lists = Lists::new(Operands { count, first, second }, result);
        let inst = match at {
            Cursor::End(parent) => {
                let region = &mut self.regions[parent];
                let inst =
                    self.insts.insert(InstData { op, lists, parent, previous: region.last, next: None });
                match region.last.replace(inst) {
                    Some(previous) => self.insts[previous].next = Some(inst),
                    None => region.first = Some(inst),
                }
                inst
            }
            Cursor::Before(next) => {
                let InstData { parent, previous, .. } = self.insts[next];
                let inst = self.insts.insert(InstData { op, lists, parent, previous, next: Some(next) });
                self.join(parent, previous, Some(inst), Some(next), Some(inst));
                inst
            }
        };
        if let Some(ty) = ty {
            self.values.insert(ValueData::new(ty, Origin::Result(inst, 0)));
        }
        self.count_operands(inst, 1);
        (inst, result)
    }

    /// Changes what an instruction does.
    #[inline]
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        self.insts[inst].op = op;
    }

    /// Changes one operand.
    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        let old = std::mem::replace(&mut self.insts[inst].lists.operands_mut(&mut self.pools)[index], value);
        if self.use_counts.get().is_some() {
            self.count_use(old, -1);
            self.count_use(value, 1);
        }
    }

    /// Changes all the operands.
    #[inline]
    pub fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        self.count_operands(inst, -1);
        self.insts[inst].lists.set_operands(&mut self.pools, operands);
        self.count_operands(inst, 1);
    }

    /// Appends an operand.
    pub fn push_operand(&mut self, inst: Inst, value: Value) {
        self.insts[inst].lists.push_operand(&mut self.pools, value);
        if self.use_counts.get().is_some() {
            self.count_use(value, 1);
        }
    }

    /// Changes the flags.
    #[inline]
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.insts[inst].lists.set_flags(flags);
        self.flags_seen |= flags;
    }

    /// Appends a result.
    pub fn add_result(&mut self, inst: Inst, ty: Type) -> Value {
        let origin = Origin::Result(inst, self.results(inst).len());
        let value = self.values.insert(ValueData::new(ty, origin));
        self.insts[inst].lists.push_result(&mut self.pools, value);
        value
    }

    /// Removes the results at the indices that `keep` refuses. The caller must remove the matching operands of exits.
    pub fn retain_results(&mut self, inst: Inst, keep: impl FnMut(usize) -> bool) {
        let results = Values::from(self.results(inst));
        let kept = self.retain_values(&results, keep, |index| Origin::Result(inst, index));
        self.insts[inst].lists.set_results(&mut self.pools, &kept);
    }

    /// Moves an instruction, with any regions that it owns. The debug records around it stay where they are.
    pub fn move_to(&mut self, inst: Inst, to: Cursor) {
        if to != Cursor::Before(inst) {
            if self.has_debug_info() {
                self.leave_debug_records(inst);
            }
            self.relink(inst, inst, to);
        }
    }

    /// Moves the instructions from `first` to `last`, which is `first` or follows it in its region. `to` must not be
    /// among them. The debug records before, between and after them go along.
    #[inline]
    pub fn move_range(&mut self, first: Inst, last: Inst, to: Cursor) {
        if self.has_debug_info() {
            return self.move_range_with_records(first, last, to);
        }
        self.relink(first, last, to);
    }

    pub(super) fn relink(&mut self, first: Inst, last: Inst, to: Cursor) {
        let (source, before, after) = (self.parent(first), self.previous(first), self.next(last));
        self.join(source, before, after, after, before);
        let (parent, previous, next) = self.neighbours(to);
        let mut moved = first;
        while moved != last {
            let data = &mut self.insts[moved];
            data.parent = parent;
            moved = data.next.expect("the last instruction of a range follows the first");
        }
        self.insts[first].previous = previous;
        let data = &mut self.insts[last];
        (data.parent, data.next) = (parent, next);
        self.join(parent, previous, Some(first), next, Some(last));
    }

    /// Removes an instruction, with any regions that it owns. Its results must be unused or replaced.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        let &InstData { parent, previous, next, ref lists, .. } = &self.insts[inst];
        let has_overflow = lists.has_overflow();
        self.join(parent, previous, next, next, previous);
        if has_overflow {
            return self.discard_with_regions(inst);
        }
        self.discard_inst(inst);
    }

    #[inline(never)]
    fn discard_with_regions(&mut self, inst: Inst) {
        if self.has_debug_info() {
            self.discard_debug_records(inst);
        }
        let regions = self.regions(inst).into();
        self.discard_inst(inst);
        self.discard_regions(regions);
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
        origin: impl Fn(usize) -> Origin,
    ) -> Values {
        let mut kept = Values::new();
        for (index, &value) in values.iter().enumerate() {
            if !keep(index) {
                discard_value(&mut self.values, value);
                continue;
            }
            if !self.values[value].is_forwarded() {
                self.values[value].set_origin(origin(kept.len()));
            }
            kept.push(value);
        }
        kept
    }

    pub(super) fn discard_regions(&mut self, mut pending: SmallVec<[Region; 8]>) {
        while let Some(region) = pending.pop().and_then(|region| self.regions.remove(region)) {
            for &parameter in &self.pools.values[region.parameters] {
                discard_value(&mut self.values, parameter);
            }
            let mut next = region.first;
            while let Some(inst) = next {
                let view = self.view(inst);
                next = view.next();
                pending.extend(view.regions().iter().copied());
                self.discard_inst(inst);
            }
        }
    }

    /// Frees an instruction and its results, but neither unlinks it nor frees its regions.
    #[inline(always)]
    fn discard_inst(&mut self, inst: Inst) {
        self.count_operands(inst, -1);
        for &result in self.insts[inst].lists.results(&self.pools) {
            discard_value(&mut self.values, result);
        }
        self.insts.remove(inst);
    }

    #[inline(always)]
    fn neighbours(&self, at: Cursor) -> (Region, Option<Inst>, Option<Inst>) {
        match at {
            Cursor::Before(next) => (self.parent(next), self.previous(next), Some(next)),
            Cursor::End(region) => (region, self.last(region), None),
        }
    }

    /// Links `left` forward to `after_left`, and `right` back to `before_right`. `None` is the region's end.
    #[inline(always)]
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
    fn an_instruction_stays_small() {
        assert_eq!(size_of::<InstData>(), 48);
        assert_eq!(size_of::<ValueData>(), 12);
    }
}
