//! Recognizes the intrinsic that stands for `OpCopyMemorySized`, which is C's `memcpy`.

use tepui_ir::{Alignment, Argument, Inst, Module, Op, Value};

pub(super) const NAME: &str = "spv.CopyMemorySized";

/// The bit of SPIR-V's memory operands that is followed by an alignment.
const ALIGNED: u32 = 2;

/// A copy of a constant number of bytes, which is neither volatile nor ordered.
#[derive(Clone, Copy)]
pub(super) struct SizedCopy {
    pub(super) target: Value,
    pub(super) source: Value,
    pub(super) size: u32,
    /// What is known of both addresses.
    pub(super) alignment: Alignment,
}

impl SizedCopy {
    pub(super) fn of(module: &Module, inst: Inst) -> Option<Self> {
        let Op::Intrinsic(row) = module.op(inst) else { return None };
        let &[target, source, size] = &module.operands(inst)[..] else { return None };
        let are_pointers = module.pointer_of(target).and(module.pointer_of(source)).is_some();
        if &*module[row].name != NAME || !are_pointers || !module.results(inst).is_empty() {
            return None;
        }
        use Argument::Literal;
        let bytes = match *module[row].arguments.get(3..)? {
            [] | [Literal(0)] => 1,
            [Literal(ALIGNED), Literal(both)] => both,
            [Literal(ALIGNED), Literal(first), Literal(ALIGNED), Literal(second)] => first.min(second),
            _ => return None,
        };
        let size = module.as_bits(size)?.try_into().ok()?;
        Some(Self { target, source, size, alignment: Alignment::new(bytes.max(1), 0) })
    }
}
