//! Marks the accesses whose descriptor may differ between invocations.
//!
//! ```text
//! %buffer = deref.array %buffers, %i [non_uniform]
//! %word = deref.struct %buffer, 0
//! %x = load %word                           becomes      %x = load %word [non_uniform_descriptor]
//! ```
//!
//! SPIR-V puts `NonUniform` on values: an index, a pointer, a loaded handle. Passes replace values all the time, and a
//! mark on a replaced value is lost. So the IR keeps the mark on the access that uses the descriptor. When a module is
//! read, one forward walk propagates marks from values to accesses. Before SPIR-V is written, a backward walk from each
//! marked access puts them on its operands again.

use super::Module;
use crate::{Flags, Inst, Modes, Op, Progress, Qualifiers, SideTable, Value};

/// The memory that is reached through descriptors.
const DESCRIPTOR_MODES: Modes = Modes::UBO.union(Modes::SSBO).union(Modes::UNIFORM).union(Modes::IMAGE);

impl Module {
    /// Whether the descriptor that an instruction accesses may differ between invocations.
    pub fn is_non_uniform(&self, inst: Inst) -> bool {
        let qualifiers = match self.op(inst) {
            Op::Copy(target, source) => target.qualifiers | source.qualifiers,
            op => match op.access() {
                Some(access) => access.qualifiers,
                None => {
                    return self.flags(inst).contains(Flags::NON_UNIFORM) && self.consumes_descriptor(inst);
                }
            },
        };
        qualifiers.contains(Qualifiers::NON_UNIFORM)
    }

    fn consumes_descriptor(&self, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Load(_) => {
                !self.carries_descriptor(self.result(inst))
                    || self.modes_of(self.operand(inst, 0)) != Modes::UNIFORM
            }
            Op::Store(_)
            | Op::Copy(..)
            | Op::Atomic(_)
            | Op::ArrayLength
            | Op::Image(_)
            | Op::Intrinsic(_) => true,
            op => op.site().is_some(),
        }
    }

    /// Whether a value is a handle, a buffer's index, or a pointer to a handle or into a buffer.
    fn carries_descriptor(&self, value: Value) -> bool {
        let (types, ty) = (self.types(), self.type_of(value));
        types.holds_handle(ty)
            || types.held_pointers(ty).intersects(DESCRIPTOR_MODES)
            || matches!(self.producing_op(value), Some(Op::ResourceIndex(_) | Op::BufferIndex))
    }

    /// The operands that decide which descriptor an instruction uses or gives.
    fn descriptor_operands(&self, inst: Inst) -> impl Iterator<Item = Value> {
        let picks = match self.op(inst) {
            Op::DerefArray => self.pointer_of(self.result(inst)).is_some_and(|picked| {
                picked.modes == Modes::UNIFORM
                    || DESCRIPTOR_MODES.contains(picked.modes) && self.types().is_block(picked.pointee)
            }),
            op => op.variable().is_some_and(|variable| DESCRIPTOR_MODES.has(self[variable].mode)),
        };
        self.iter_operands(inst).filter(move |&operand| picks || self.carries_descriptor(operand))
    }

    pub(super) fn mark_non_uniform_accesses(&mut self) {
        if !self.flags_seen.contains(Flags::NON_UNIFORM) {
            return;
        }
        let (mut follows_mark, mut walk) = (SideTable::<Value, bool>::new(), self.walk());
        while let Some(inst) = walk.next(self) {
            let varies = |value| follows_mark[value] || self.value_flags(value).contains(Flags::NON_UNIFORM);
            if self.op(inst).is_construct() || !self.descriptor_operands(inst).any(varies) {
                continue;
            }
            if self.consumes_descriptor(inst) {
                let marked = |access: crate::Access| access.with(Qualifiers::NON_UNIFORM);
                let end =
                    |access, index| if varies(self.operand(inst, index)) { marked(access) } else { access };
                match self.op(inst) {
                    Op::Copy(target, source) => self.set_op(inst, Op::Copy(end(target, 0), end(source, 1))),
                    op => match op.access() {
                        Some(access) => self.set_op(inst, op.with_access(end(access, 0))),
                        None => self.set_flags(inst, self.flags(inst) | Flags::NON_UNIFORM),
                    },
                }
            }
            for &result in self.results(inst) {
                follows_mark[result] = self.carries_descriptor(result);
            }
        }
    }

    /// Puts [`Flags::NON_UNIFORM`] on each value that leads to the descriptor of a [non-uniform](Self::is_non_uniform)
    /// access: handles, pointers and the index that picks it. SPIR-V wants the mark there.
    pub fn mark_non_uniform_operands(&mut self) -> Progress {
        let mut progress = Progress::Unchanged;
        let accesses =
            self.views_in_any_order().map(|view| view.inst).filter(|&inst| self.is_non_uniform(inst));
        let mut pending: Vec<Value> = accesses.flat_map(|inst| self.descriptor_operands(inst)).collect();
        let mut is_seen = SideTable::<Value, bool>::new();
        while let Some(value) = pending.pop() {
            let is_fixed =
                self.is_module_level(value) || matches!(self.producing_op(value), Some(Op::DerefVar(_)));
            if !is_fixed && !std::mem::replace(&mut is_seen[value], true) {
                progress |= (!self.value_flags(value).contains(Flags::NON_UNIFORM)).into();
                self.set_value_flags(value, self.value_flags(value) | Flags::NON_UNIFORM);
                let producer = self.producer(value).filter(|_| self.carries_descriptor(value));
                pending.extend(producer.into_iter().flat_map(|inst| self.descriptor_operands(inst)));
            }
        }
        progress
    }
}
