//! Clamps the indices of derefs.
//!
//! An index into a sized array, a matrix or a vector is clamped to the last element. A runtime array may
//! have no last element, so a pointer into one carries a condition instead, which guards each access.

use tepui_ir::{
    Addressing, AluOp, Builder, Error, Extent, Flags, Inst, Mode, Modes, Module, Op, PointerUse, Progress,
    SideTable, Type, Value,
};

use super::only_if;
use crate::AddressFormats;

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
/// `formats` are those that the module will be lowered to. Where one is bounded, or
/// [`guard_accesses`](crate::guard_accesses) can check it, pointer arithmetic and runtime arrays are left
/// to that. Elsewhere the part of a block before its runtime array must be bound, as Vulkan demands.
///
/// # Errors
///
/// In those other modes, if a pointer is stepped, cast or handed on so that its bounds cannot be followed.
pub fn clamp_indices(module: &mut Module, formats: &AddressFormats) -> Result<Progress, Error> {
    let is_checked_later = |&mode: &Mode| {
        formats
            .get(mode)
            .is_some_and(|format| format.is_bounded() || format.addressing(mode) != Some(Addressing::Global))
    };
    let later: Modes = COVERED.modes().filter(is_checked_later).map(Modes::of).collect();
    let mut clamper = Clamper { strict: COVERED - later, conditions: SideTable::new() };
    let mut progress = Progress::Unchanged;
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        progress |= clamper.visit(module, inst).map_err(|error| module.error_at(inst, error))?;
    }
    Ok(progress)
}

struct Clamper {
    /// The modes in which no later pass checks anything.
    strict: Modes,
    /// What must hold for each pointer into a runtime array to be valid.
    conditions: SideTable<Value, Option<Value>>,
}

impl Clamper {
    fn visit(&mut self, module: &mut Module, inst: Inst) -> Result<Progress, Error> {
        let (op, operands) = (module.op(inst), module.operands(inst));
        let modes = operands.first().map_or(Modes::empty(), |&pointer| module.modes_of(pointer));
        let refuse = |what: &str| {
            Err(Error::unsupported(format!(
                "robust access to {what}, unless its mode is lowered to an offset or is bounded"
            )))
        };
        let is_strict = |&pointer: &Value| module.modes_of(pointer).intersects(self.strict);
        match op {
            Op::Alu(AluOp::LaneAt | AluOp::WithLaneAt) => {
                let lanes = module.types().lanes(module.type_of(operands[0]));
                Ok(clamp(module, inst, operands.len() - 1, lanes.into()))
            }
            Op::DerefPtrAsArray if is_strict(&operands[0]) && module.as_bits(operands[1]) != Some(0) => {
                refuse("a pointer that is stepped")
            }
            Op::DerefCast(_) if is_strict(&operands[0]) && !keeps_pointee(module, inst) => {
                refuse("a pointer that is cast")
            }
            _ if op.is_deref() => {
                let result = module.result(inst);
                self.conditions[result] = operands.first().and_then(|&parent| self.conditions[parent]);
                let is_indexed = op == Op::DerefArray && modes.intersects(COVERED);
                Ok(if is_indexed { self.index(module, inst) } else { Progress::Unchanged })
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Copy(..) => {
                let source = operands.get(1).and_then(|&second| self.conditions[second]);
                let condition = match (self.conditions[operands[0]], source) {
                    (_, Some(_)) if !matches!(op, Op::Copy(..)) => return refuse("a pointer that is stored"),
                    (Some(target), Some(source)) => Some(Builder::before(module, inst).and(target, source)),
                    (target, source) => target.or(source),
                };
                Ok(condition.map(|condition| only_if(module, inst, condition)).is_some().into())
            }
            Op::PtrEqual | Op::PtrDiff => Ok(Progress::Unchanged),
            Op::Intrinsic(intrinsic)
                if (0..operands.len()).any(|index| {
                    module[intrinsic].pointer_use(index).contains(PointerUse::ADDRESS)
                        && is_strict(&operands[index])
                }) =>
            {
                Err(Error::unsupported("robust access by an intrinsic that reaches past its pointer"))
            }
            _ if operands.iter().any(|&operand| self.conditions[operand].is_some()) => {
                refuse("a pointer into a runtime array that is handed on")
            }
            _ => Ok(Progress::Unchanged),
        }
    }

    fn index(&mut self, module: &mut Module, deref: Inst) -> Progress {
        let (parent, result) = (module.operand(deref, 0), module.result(deref));
        let Some(pointer) = module.pointer_of(parent) else { return Progress::Unchanged };
        if let Some(length) = module.types().length(pointer.pointee) {
            return clamp(module, deref, 1, length);
        }
        // Arrays of descriptors, and the elements of opaque types, have no stride.
        if !pointer.modes.intersects(self.strict) || module.types().stride(pointer.pointee).is_none() {
            return Progress::Unchanged;
        }
        let b = &mut Builder::before(module, deref);
        let (index, length) = (b.operand(deref, 1), b.array_length(parent));
        let index = at_least_32_bits(b, index);
        let ty = b.type_of(index);
        let length = b.zero_extend(length, ty);
        self.conditions[result] = Some(b.ult(index, length));
        Progress::Changed
    }
}

fn keeps_pointee(module: &Module, cast: Inst) -> bool {
    let pointee = |value| module.pointer_of(value).map(|pointer| pointer.pointee);
    pointee(module.operand(cast, 0)) == pointee(module.result(cast))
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
