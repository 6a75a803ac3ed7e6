//! What copies count against the limits on growth. Each counts 1, and more for whatever else is copied with it.

use tepui_ir::{Argument, Decoration, Inst, Module, Op, Value, Variable};

/// Inlining and unrolling nest constructs no deeper than this, which leaves room under SPIR-V's limit of 1,023.
pub(crate) const MAX_NESTING: u32 = 500;

const BYTES_PER_UNIT: usize = 256;
/// What stands for an operand, a result, a case or an argument.
const BYTES_PER_ITEM: usize = 32;

#[inline]
pub(crate) fn weight(module: &Module, inst: Inst) -> usize {
    let view = module.view(inst);
    let of_region = |&region: &_| {
        BYTES_PER_ITEM * module.case(region).values.len() + of_annotations(module, module.parameters(region))
    };
    let others = match *view.op() {
        Op::Switch | Op::Loop => module.regions(inst).iter().map(of_region).sum(),
        Op::Intrinsic(intrinsic) => of_arguments(&module[intrinsic].arguments),
        _ => 0,
    };
    let items = view.operand_count() + view.results().len();
    1 + (BYTES_PER_ITEM * items + of_annotations(module, view.results()) + others) / BYTES_PER_UNIT
}

pub(crate) fn weight_of_local(module: &Module, local: Variable) -> usize {
    1 + (module[local].name.len() + of_decorations(&module[local].attributes.decorations)) / BYTES_PER_UNIT
}

#[inline]
fn of_annotations(module: &Module, values: &[Value]) -> usize {
    values.iter().map(|&value| module.name(value).len() + of_decorations(module.decorations(value))).sum()
}

#[inline]
fn of_decorations(decorations: &[Decoration]) -> usize {
    decorations.iter().map(|decoration| BYTES_PER_ITEM + of_arguments(&decoration.arguments)).sum()
}

fn of_arguments(arguments: &[Argument]) -> usize {
    let bytes = |argument: &Argument| match argument {
        Argument::Text(text) => text.len(),
        Argument::Operand => 0,
        _ => BYTES_PER_ITEM,
    };
    arguments.iter().map(bytes).sum()
}
