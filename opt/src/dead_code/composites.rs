//! Liveness of lanes and members: which operands the live parts of a composite come from, and trimming the others.

use tepui_ir::{Inst, InstView, Module, Op, Shuffle, Type, Types};

use super::marker::{Marker, Marks};

/// A set of lanes, columns, elements or members. The last bit stands for all from there on.
pub(super) type PartMask = u32;

pub(super) const ALL: PartMask = PartMask::MAX;

pub(super) fn part(index: u32) -> PartMask {
    1 << index.min(PartMask::BITS - 1)
}

/// The parts that a type has.
pub(super) fn all_parts(types: &Types, ty: Type) -> PartMask {
    types.part_count(ty).filter(|&count| count < PartMask::BITS).map_or(ALL, |count| (1 << count) - 1)
}

impl Marker<'_> {
    /// Marks only the operands that the live parts of a composite come from. Returns false if the caller must mark
    /// them all.
    #[inline(never)]
    pub(super) fn composite(&mut self, view: InstView) -> bool {
        let (module, types, result) = (self.module, self.module.types(), view.result());
        let (ty, parts) = (module.type_of(result), self.marks.parts(result));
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

/// Replaces the dead operands of a composite by undefined values, or bypasses an `insert` of a dead part. It leaves a
/// composite that is dead as a whole. Returns whether anything changed.
pub(super) fn trim_composite(module: &mut Module, marks: &Marks, inst: Inst) -> bool {
    let view = module.view(inst);
    let parts = marks.parts(view.result());
    if parts == 0 {
        return false;
    }
    if let &Op::Insert(index) = view.op()
        && parts & part(index) == 0
    {
        module.replace(inst, &[view.operand(0)]);
        return true;
    }
    if view.iter_operands().all(|operand| marks.parts(operand) != 0) {
        return false;
    }
    let mut changed = false;
    for index in 0..module.operand_count(inst) {
        let operand = module.operand(inst, index);
        if marks.parts(operand) == 0 && module.constant(operand).is_none() {
            let undefined = module.undef(module.type_of(operand));
            module.set_operand(inst, index, undefined);
            changed = true;
        }
    }
    changed
}
