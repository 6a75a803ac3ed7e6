//! Simplifies derefs: bypasses casts that change nothing, and folds `ptr_as_array` into the step before it.
//! In an array of stride 4:
//!
//! ```text
//! %third = deref.array %items, 2                           %0 = iadd 2, %i
//! %p: ptr<ssbo, u32, stride(4)> = deref.cast %third   =>   %q = deref.array %items, %0
//! %q = deref.ptr_as_array %p, %i
//! ```
//!
//! Each rewrite looks only at the instructions that made a deref's parent. A cast that changes only the
//! stride is bypassed by every user but `ptr_as_array`, which is the one that reads the stride. Two casts in
//! a row become one, and so does a round trip through an integer. A `ptr_as_array` adds its index to its
//! parent's if both step by the same stride.

use tepui_ir::{Alignment, AluOp, Extent, Inst, Modes, Op, Pointer, Type, TypeKind, Value};

use super::{CurrentInst, Rewrite, Rewrites, Simplifier};

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn deref(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let (parent, last) = (current.operands[0], current.operands.len() - 1);
        let mut index = current.operands[last];
        match current.op {
            Op::DerefCast(alignment) => return self.cast(current, alignment),
            Op::PtrToInt => return self.address_of_cast(current),
            Op::DerefPtrAsArray => {
                if let Some(rewrite) = self.ptr_as_array(current) {
                    return Some(rewrite);
                }
            }
            // Sign casts are dropped from the index, so that value numbering sees equal derefs as equal.
            Op::DerefArray => index = self.without_sign_cast(index),
            _ => {}
        }
        let source = self.without_cast(parent, matches!(current.op, Op::DerefPtrAsArray));
        let has_changed = (source, index) != (parent, current.operands[last]);
        has_changed.then(|| Rewrite::Inst(current.op, [source, index][..=last].into()))
    }

    /// Lets a load or store go past a cast that changes only its pointer's stride.
    #[inline]
    pub(super) fn bypass_cast(&mut self, access: Inst, pointer: Value) {
        let source = if self.may(Rewrites::DEREFS) { self.without_cast(pointer, false) } else { pointer };
        if source != pointer {
            self.module.set_operand(access, 0, source);
            self.outcome.changed = true;
        }
    }

    /// Looks through a cast that changes nothing, or that changes only the stride when `needs_stride` is false.
    #[inline]
    fn without_cast(&self, pointer: Value, needs_stride: bool) -> Value {
        let Some(source) = self.source_of_plain_cast(pointer) else { return pointer };
        let seen = |pointer: Pointer| if needs_stride { pointer } else { pointer.with_stride(None) };
        let is_same = self.module.pointer_of(source).map(seen) == self.module.pointer_of(pointer).map(seen);
        if is_same { source } else { pointer }
    }

    #[inline]
    fn source_of_plain_cast(&self, pointer: Value) -> Option<Value> {
        let cast = self.module.producer(pointer)?;
        let &Op::DerefCast(alignment) = self.module.view(cast).op() else { return None };
        let is_plain = alignment == Alignment::default() && self.module.decorations(pointer).is_empty();
        is_plain.then(|| self.module.operand(cast, 0))
    }

    fn cast(&mut self, current: &CurrentInst, alignment: Alignment) -> Option<Rewrite> {
        let (module, source) = (&*self.module, current.operands[0]);
        if module.type_of(source) == current.ty && alignment == Alignment::default() {
            return Some(Rewrite::Value(source));
        }
        let modes = module.types().as_pointer(current.ty)?.modes;
        let (inner, op) = self.producer(source)?;
        let alignment = match op {
            // A cast that narrows the modes carries information, so only one with the same modes is skipped.
            Op::DerefCast(known) if module.modes_of(source) == modes => alignment.best(known),
            Op::PtrToInt if self.is_whole_address(source) => alignment,
            _ => return None,
        };
        let origin = module.operand(inner, 0);
        let is_reachable = module.pointer_of(origin).is_none_or(|origin| origin.modes == modes);
        is_reachable.then(|| Rewrite::Inst(Op::DerefCast(alignment), origin.into()))
    }

    fn is_whole_address(&self, value: Value) -> bool {
        let (types, ty) = (self.module.types(), self.module.type_of(value));
        types.bits(ty) * types.lanes(ty) == types.pointer_bits()
    }

    fn address_of_cast(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let (cast, Op::DerefCast(_)) = self.producer(current.operands[0])? else { return None };
        let source = self.module.operand(cast, 0);
        let is_round_trip = self.module.type_of(source) == current.ty && self.is_whole_address(source);
        is_round_trip.then_some(Rewrite::Value(source))
    }

    fn ptr_as_array(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let (module, types) = (&*self.module, self.module.types());
        let (parent, distance) = (current.operands[0], current.operands[1]);
        if module.as_signed(distance) == Some(0)
            && let Some(same) = [parent, self.without_cast(parent, false)]
                .into_iter()
                .find(|&it| module.type_of(it) == current.ty)
        {
            return Some(Rewrite::Value(same));
        }
        let pointer = module.pointer_of(parent)?;
        let is_address = pointer.modes.intersects(Modes::GLOBAL) || module.is_kernel();
        let (step, op) = self.producer(self.without_cast(parent, false))?;
        let base = Some(op).filter(|op| op.is_deref_step()).map(|_| module.operand(step, 0))?;
        let base_pointer = module.pointer_of(base)?;
        let has_same_stride = match (op, types.kind(base_pointer.pointee)) {
            (Op::DerefPtrAsArray, _) => base_pointer.stride == pointer.stride,
            (Op::DerefArray, TypeKind::Array { element, length, stride }) => {
                // A device address may be stepped out of its array, which an index may not.
                let goes_on = length.is_none() && module.as_signed(distance).is_some_and(|steps| steps >= 0);
                let stays_inside = goes_on || !is_address;
                stays_inside && !types.is_block(element) && stride == pointer.stride.map(Extent::Fixed)
            }
            _ => false,
        };
        if !has_same_stride {
            return None;
        }
        let start = module.operand(step, 1);
        let is_word = |index| types.bits(module.type_of(index)) == 32;
        let index = match (module.as_signed(start), module.as_signed(distance)) {
            (Some(0), _) => distance,
            (_, Some(0)) => start,
            (Some(a), Some(b)) => {
                self.module.const_int(Type::I32, i32::try_from(a.checked_add(b)?).ok()?.into())
            }
            // Within a buffer the sum cannot wrap. Between device addresses it may.
            _ if is_word(start) && is_word(distance) && !is_address => {
                self.emit(current.inst, AluOp::IAdd, &[start, distance], Type::I32)
            }
            _ => return None,
        };
        Rewrite::inst(op, [base, index])
    }
}
