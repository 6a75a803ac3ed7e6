//! Clamps the indices of derefs.
//!
//! An index into a sized array, a matrix or a vector is clamped to the last element. A runtime array may
//! have no last element, so a pointer into one carries a condition instead, which guards each access.

use tepui_ir::{
    AluOp, Builder, Error, Extent, Flags, Inst, Mode, Modes, Module, Op, Progress, SideTable, Type, Value,
};

use super::survey::{modes_that_lose_bounds, points_to_runtime_array};
use super::{guard_each, only_if};
use crate::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};

const COVERED: Modes = Modes::UBO
    .union(Modes::SSBO)
    .union(Modes::PUSH_CONSTANT)
    .union(Modes::SHARED)
    .union(Modes::FUNCTION)
    .union(Modes::PRIVATE)
    .union(Modes::UNIFORM)
    .union(Modes::of(Mode::TaskPayload));

/// Keeps each deref within its array, matrix or vector, and each access within its runtime array.
///
/// `formats` are those that the module will be lowered to. Where one is [bounded](AddressFormats::bounded),
/// or [`guard_accesses`](crate::guard_accesses) can check it, pointer arithmetic and runtime arrays are left
/// to that. Elsewhere the part of a block before its runtime array must be bound, since a deref cannot ask.
///
/// A mode that was to stay logical is lowered and guarded here, with 32-bit offsets, if its pointers are
/// stepped, cast or handed on so that derefs do not tell their bounds.
///
/// # Errors
///
/// If that is so of a mode that cannot be lowered, or whose format is global and not bounded. Also if an
/// intrinsic reaches past its pointer, as a cooperative matrix's load does.
pub fn clamp_indices(module: &mut Module, formats: &AddressFormats) -> Result<Progress, Error> {
    let is_checked_later = |&mode: &Mode| {
        formats.get(mode).is_some_and(|format| format.is_bounded() || !formats.has_device_addresses(mode))
    };
    // Images are in arrays with a length to clamp to, or in a heap or an array that has no bounds at all.
    let strict = COVERED - Modes::UNIFORM - COVERED.modes().filter(is_checked_later).map(Modes::of).collect();
    let lowerable = AddressFormats::plain(strict - formats.modes()).modes();
    let mut lost = modes_that_lose_bounds(module, strict, lowerable)?;
    if lost.intersects(Modes::FUNCTION | Modes::PRIVATE) {
        // Such memory can hold pointers, and they need addresses once it is lowered.
        lost = lowerable;
    }
    let mut clamper =
        Clamper { strict: strict - lost, conditions: SideTable::new(), lengths: SideTable::new() };
    let mut progress = Progress::Unchanged;
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        progress |= clamper.visit(module, inst);
    }
    if !lost.is_empty() {
        let formats = AddressFormats::plain(lost);
        assign_layout(module, lost, &LayoutRules::scalar().with_pointers_of(&formats))?;
        progress |= lower_explicit_io(module, &formats)?;
    }
    if module.properties().lowered.intersects(strict) {
        let is_due = |&inst: &Inst| module.op(inst).site().is_some_and(|site| strict.has(module[site].mode));
        let accesses: Vec<Inst> = module.all_insts().filter(is_due).collect();
        progress |= guard_each(module, &accesses)?;
    }
    Ok(progress)
}

struct Clamper {
    /// The modes in which no later pass checks anything.
    strict: Modes,
    /// What must hold for each pointer into a runtime array to be valid.
    conditions: SideTable<Value, Option<Value>>,
    /// The `array_length` in each of those conditions.
    lengths: SideTable<Value, Option<Value>>,
}

impl Clamper {
    fn visit(&mut self, module: &mut Module, inst: Inst) -> Progress {
        let (op, operands) = (module.op(inst), module.operands(inst));
        match op {
            Op::Alu(AluOp::LaneAt | AluOp::WithLaneAt) => {
                let lanes = module.types().lanes(module.type_of(operands[0]));
                clamp(module, inst, operands.len() - 1, lanes.into())
            }
            Op::ResourceIndex(buffers) => {
                let (types, ty) = (module.types(), module[buffers].ty);
                let length = types.element(ty).and(types.length(ty));
                length.map_or(Progress::Unchanged, |length| clamp(module, inst, 0, length))
            }
            _ if op.is_deref() => {
                self.conditions[module.result(inst)] =
                    operands.first().and_then(|&parent| self.conditions[parent]);
                self.lengths[module.result(inst)] = operands.first().and_then(|&parent| self.lengths[parent]);
                let is_indexed = op == Op::DerefArray && module.modes_of(operands[0]).intersects(COVERED);
                if is_indexed { self.index(module, inst) } else { Progress::Unchanged }
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Copy(..) => {
                if module.is_non_uniform(inst) {
                    // The length comes from the same descriptor as the access.
                    let lengths = operands.iter().filter_map(|&pointer| self.lengths[pointer]);
                    lengths.for_each(|length| module.set_value_flags(length, Flags::NON_UNIFORM));
                }
                let source = operands.get(1).and_then(|&second| self.conditions[second]);
                let condition = match (self.conditions[operands[0]], source) {
                    (Some(target), Some(source)) => Some(Builder::before(module, inst).and(target, source)),
                    (target, source) => target.or(source),
                };
                condition.map(|condition| only_if(module, inst, condition)).is_some().into()
            }
            _ => Progress::Unchanged,
        }
    }

    fn index(&mut self, module: &mut Module, deref: Inst) -> Progress {
        let (parent, result) = (module.operand(deref, 0), module.result(deref));
        let Some(pointer) = module.pointer_of(parent) else { return Progress::Unchanged };
        if let Some(length) = module.types().length(pointer.pointee) {
            return clamp(module, deref, 1, length);
        }
        if !pointer.modes.intersects(self.strict) || !points_to_runtime_array(module, parent) {
            return Progress::Unchanged;
        }
        let b = &mut Builder::before(module, deref);
        let (index, length) = (b.operand(deref, 1), b.array_length(parent));
        self.lengths[result] = Some(length);
        let index = at_least_32_bits(b, index);
        let ty = b.type_of(index);
        let length = b.zero_extend(length, ty);
        self.conditions[result] = Some(b.ult(index, length));
        Progress::Changed
    }
}

/// A negative index stays negative, and so is huge when it is read as unsigned.
fn at_least_32_bits(b: &mut Builder<'_>, index: Value) -> Value {
    if b.types().bits(b.type_of(index)) < 32 { b.sign_extend(index, Type::U32) } else { index }
}

fn clamp(module: &mut Module, inst: Inst, operand: usize, length: Extent) -> Progress {
    let index = module.operand(inst, operand);
    let known = module.as_signed(index);
    if known.is_some_and(|index| (0..length.fixed().map_or(1, i64::from)).contains(&index)) {
        return Progress::Unchanged;
    }
    let flags =
        module.producer(index).map_or(Flags::empty(), |source| module.flags(source) & Flags::NON_UNIFORM);
    let b = &mut Builder::before(module, inst);
    b.use_flags(flags);
    let index = at_least_32_bits(b, index);
    let ty = b.type_of(index);
    let clamped = match length {
        Extent::Fixed(length) if known.is_some() => b.const_bits(ty, (length - 1).into()),
        Extent::Fixed(length) => b.umin(index, length - 1),
        Extent::Symbolic(length) => {
            let length = b.zero_extend(length, ty);
            let last = b.isub(length, 1);
            b.umin(index, last)
        }
    };
    module.set_operand(inst, operand, clamped);
    Progress::Changed
}
