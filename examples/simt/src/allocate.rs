//! Register allocation: a linear scan, with no spilling, since the machine has registers without limit.

use tepui::ir::analysis::Registers;
use tepui::ir::{Type, Types};

use crate::machine::Operand;

pub(crate) struct Allocation {
    /// For each of tepui's registers, one of the machine's for each word of it.
    pub(crate) words: Vec<Vec<Operand>>,
    /// How many scalar registers that takes, and how many for each lane.
    pub(crate) used: [usize; 2],
}

/// How many registers a value of this type takes. Its parts lie one after another.
pub(crate) fn word_count(types: &Types, ty: Type) -> usize {
    match types.part_count(ty) {
        Some(count) => words_before(types, ty, count),
        None => types.bits(ty).div_ceil(32) as usize,
    }
}

/// How many registers the parts before the one at `index` take.
pub(crate) fn words_before(types: &Types, ty: Type, index: u32) -> usize {
    match types.element(ty) {
        Some(element) => index as usize * word_count(types, element),
        None => types.members(ty)[..index as usize].iter().map(|member| word_count(types, member.ty)).sum(),
    }
}

pub(crate) fn linear_scan(types: &Types, registers: &Registers<'_>) -> Allocation {
    let mut in_order: Vec<_> = registers.iter().collect();
    in_order.sort_by_key(|(_, data)| data.live_span().start);
    let mut words = vec![Vec::new(); in_order.len()];
    // For each scalar register and each lane register, the point from which it is free.
    let mut files: [Vec<u32>; 2] = Default::default();
    for (register, data) in in_order {
        let (span, file) = (data.live_span(), &mut files[usize::from(!data.is_uniform())]);
        for _ in 0..word_count(types, data.ty()) {
            // One IR instruction may become several, so its result stays apart from its operands.
            let index = file.iter().position(|&free| free < span.start).unwrap_or(file.len());
            file.resize(file.len().max(index + 1), 0);
            file[index] = span.end;
            let operand = if data.is_uniform() { Operand::Scalar } else { Operand::Lane };
            words[register.index()].push(operand(index));
        }
    }
    Allocation { words, used: files.map(|file| file.len()) }
}
