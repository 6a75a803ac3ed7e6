//! The measure of code size that limits how much inlining and unrolling may copy.
//!
//! An instruction or a local counts 1. It counts 1 more for every 256 bytes of operands, names and
//! decorations that are copied with it, so that a few huge instructions cannot get around a limit.

use tepui_ir::{Argument, Decoration, Inst, Module, Op, Value, Variable};

/// Inlining and unrolling nest constructs no deeper than this, which leaves room under SPIR-V's limit of 1,023.
pub(crate) const MAX_NESTING: u32 = 500;

const BYTES_PER_UNIT: usize = 256;
/// The bytes that are counted for each operand, result, case or argument.
const BYTES_PER_ITEM: usize = 32;

#[inline(always)]
pub(crate) fn inst_size(module: &Module, inst: Inst) -> usize {
    let view = module.view(inst);
    let is_bare = |&result: &Value| !module.has_name(result) && module.decorations(result).is_empty();
    let is_small = !matches!(view.op(), Op::Switch | Op::Loop | Op::Intrinsic(_))
        && view.operand_count() + view.results().len() < BYTES_PER_UNIT / BYTES_PER_ITEM
        && view.results().iter().all(is_bare);
    if is_small { 1 } else { size_by_bytes(module, inst) }
}

#[inline(never)]
fn size_by_bytes(module: &Module, inst: Inst) -> usize {
    let view = module.view(inst);
    let region_bytes = |&region: &_| {
        BYTES_PER_ITEM * module.case(region).values.len()
            + annotation_bytes(module, module.parameters(region))
    };
    let others = match *view.op() {
        Op::Switch | Op::Loop => module.regions(inst).iter().map(region_bytes).sum(),
        Op::Intrinsic(intrinsic) => argument_bytes(&module[intrinsic].arguments),
        _ => 0,
    };
    let items = view.operand_count() + view.results().len();
    1 + (BYTES_PER_ITEM * items + annotation_bytes(module, view.results()) + others) / BYTES_PER_UNIT
}

pub(crate) fn local_size(module: &Module, local: Variable) -> usize {
    1 + (module[local].name.len() + decoration_bytes(&module[local].attributes.decorations)) / BYTES_PER_UNIT
}

#[inline]
fn annotation_bytes(module: &Module, values: &[Value]) -> usize {
    values.iter().map(|&value| module.name(value).len() + decoration_bytes(module.decorations(value))).sum()
}

#[inline]
fn decoration_bytes(decorations: &[Decoration]) -> usize {
    decorations.iter().map(|decoration| BYTES_PER_ITEM + argument_bytes(&decoration.arguments)).sum()
}

fn argument_bytes(arguments: &[Argument]) -> usize {
    let bytes = |argument: &Argument| match argument {
        Argument::Text(text) => text.len(),
        Argument::Operand => 0,
        _ => BYTES_PER_ITEM,
    };
    arguments.iter().map(bytes).sum()
}
