//! Restates debug records in terms of what will outlive dead code.
//!
//! ```text
//! %v = construct %x, %y          debug.value !7 = %x [path(0)]
//! debug.value !7 = %v      =>    debug.value !7 = %y [path(1)]
//! %sum = fadd %x, %y             %sum = fadd %x, %y
//! ```
//!
//! A composite is often built only to be taken apart, and in scalar code every vector is. A record of one becomes a
//! record for each part. A record of what a `deref.var` points to becomes one of the variable.

use super::{DebugRecord, DebugTarget};
use crate::{Module, Op, Value};

/// The most instructions that are looked through for one record, and the most parts that each may have.
const MOST_STEPS: usize = 16;
const MOST_PARTS: u32 = 64;

impl Module {
    /// Makes debug records name the parts of each composite that `is_going`: that is about to be removed, or to lose a
    /// part. Call it before removing dead code.
    #[inline]
    pub fn salvage_debug_records(&mut self, is_going: impl Fn(&Module, Value) -> bool) {
        if self.has_debug_info() {
            self.salvage(&is_going);
        }
    }

    #[cold]
    fn salvage(&mut self, is_going: &dyn Fn(&Module, Value) -> bool) {
        let mut pending = Vec::new();
        self.rewrite_debug_records(|module, record, kept| {
            let mut steps = 0;
            pending.push(record);
            while let Some(mut record) = pending.pop() {
                match record.target {
                    DebugTarget::Pointee(pointer) if module.has_value(pointer) => {
                        if let Some(&Op::DerefVar(variable)) = module.producing_op(pointer) {
                            record.target = DebugTarget::Variable(variable);
                        }
                    }
                    DebugTarget::Value(value)
                        if steps < MOST_STEPS
                            && record.expression.is_none()
                            && module.has_value(value)
                            && is_going(module, module.resolve(value)) =>
                    {
                        if let Some(parts) = module.records_of_parts(&record, value) {
                            steps += 1;
                            pending.extend(parts.into_iter().rev());
                            continue;
                        }
                    }
                    _ => {}
                }
                kept.push(record);
            }
        });
    }

    /// The records that say, in order, what `record` does, if `value` is put together from others.
    fn records_of_parts(&self, record: &DebugRecord, value: Value) -> Option<Vec<DebugRecord>> {
        let ((op, operands), types, ty) = (self.produced_by(value)?, self.types(), self.type_of(value));
        let whole = |target| DebugRecord { target, ..record.clone() };
        let part = |index, value| {
            let mut part = whole(DebugTarget::Value(value));
            part.path.push(index);
            part
        };
        let count = types.part_count(ty).filter(|&count| count <= MOST_PARTS);
        Some(match (op, &operands[..]) {
            (Op::Reshape, &[source]) => vec![whole(DebugTarget::Value(source))],
            (Op::Insert(index), &[base, new]) => vec![whole(DebugTarget::Value(base)), part(index, new)],
            (Op::Construct, &[only]) if types.part(ty, 0) == Some(self.type_of(only)) => {
                (0..count?).map(|index| part(index, only)).collect()
            }
            (Op::Construct, parts) if parts.len() == count? as usize => {
                parts.iter().zip(0..).map(|(&value, index)| part(index, value)).collect()
            }
            _ => return None,
        })
    }
}
