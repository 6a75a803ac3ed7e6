//! Splits a phi of a small struct into one for each member.
//!
//! ```text
//! %pair = if %c {                       %first, %second = if %c {
//!   %made = construct %x, %y              yield %x, %y
//!   yield %made                    =>   } else {
//! } else {                                yield 0, 1
//!   yield $Pair(0, 1)                   }
//! }                                     %pair = construct %first, %second
//! ```
//!
//! It is done before the construct is walked, so the walk cancels each new `extract` against what built the struct. Each member
//! can then be found constant or dead by itself. A struct that comes whole from memory or from a call is left whole.

use smallvec::SmallVec;
use tepui_ir::{Builder, Definition, Flags, Inst, Module, Op, Type, Value, Values};

use super::Simplifier;
use crate::edit::phis_of;

const MOST_MEMBERS: usize = 8;

/// Finding the exits of a construct takes a walk through it, so deeper ones are left, to keep the time linear.
const MOST_DEPTH: u32 = 16;

/// An instruction that feeds a phi: the index of that operand, and the index after those for the phi's neighbours.
type Feed = (Inst, usize, usize);

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn split_struct_phis(&mut self, construct: Inst) {
        let (module, types) = (&*self.module, self.module.types());
        let is_small = |ty| {
            let is_simple = |ty| types.is_primitive(ty) && self.arithmetic.supports(types, ty);
            (1..=MOST_MEMBERS).contains(&types.members(ty).len())
                && types.members(ty).iter().all(|it| is_simple(it.ty))
        };
        let may_split = |&phi: &Value| is_small(module.type_of(phi)) && module.decorations(phi).is_empty();
        let phis: Values = phis_of(module, construct).copied().filter(may_split).collect();
        if phis.is_empty() || self.depth > MOST_DEPTH || module.op(construct) == Op::Switch {
            return;
        }
        let within = module.regions(construct).iter().flat_map(|&region| module.insts_within(region));
        let exits: Vec<Inst> = within.filter(|&inst| module.exit_target(inst) == Some(construct)).collect();
        let is_taken_apart = |&phi: &Value| {
            feeds(module, construct, &exits, phi).iter().all(|&(inst, index, _)| {
                !matches!(
                    module.producing_op(module.operand(inst, index)),
                    Some(Op::Load(_) | Op::LoadAt(..) | Op::Call(_))
                )
            })
        };
        // Adding a phi moves operands along, so a construct with very many is left.
        if phis.len() <= MOST_MEMBERS && phis.iter().all(is_taken_apart) {
            phis.iter().for_each(|&phi| split(self.module, construct, &exits, phi));
            self.remove_replaced_phis(construct, &exits);
            // The `extract`s before a loop, and the `construct` after it, are outside what is about to be walked.
            self.outcome.needs_another_round = true;
        }
    }
}

fn feeds(module: &Module, construct: Inst, exits: &[Inst], phi: Value) -> SmallVec<[Feed; 4]> {
    let feed = |inst, operands: std::ops::Range<usize>, index| (inst, operands.start + index, operands.end);
    match module.definition(phi) {
        Definition::Parameter(region, index) => {
            let is_body = region == module.regions(construct)[0];
            let enters = |&&exit: &&Inst| matches!(module.op(exit), Op::Continue(_)) != is_body;
            let passed = exits
                .iter()
                .filter(enters)
                .filter_map(|&exit| Some(feed(exit, module.argument_operands(exit)?, index)));
            passed
                .chain(is_body.then(|| feed(construct, 0..module.operand_count(construct), index)))
                .collect()
        }
        Definition::Result(_, index) => {
            exits.iter().filter_map(|&exit| Some(feed(exit, module.result_operands(exit)?, index))).collect()
        }
        Definition::Constant => SmallVec::new(),
    }
}

/// Adds a phi for each member, and replaces the old one by a struct of those.
fn split(module: &mut Module, construct: Inst, exits: &[Inst], phi: Value) {
    let (ty, flags) = (module.type_of(phi), module.value_flags(phi) & Flags::NON_UNIFORM);
    let members: SmallVec<[Type; MOST_MEMBERS]> = module.types().members(ty).iter().map(|it| it.ty).collect();
    for (inst, index, end) in feeds(module, construct, exits, phi) {
        let mut b = Builder::before(module, inst);
        let operands = b.operands(inst);
        let parts: Values =
            (0..members.len() as u32).map(|member| b.extract(operands[index], member)).collect();
        b.set_operands(inst, &[&operands[..end], &parts, &operands[end..]].concat());
    }
    let region =
        if let Definition::Parameter(region, _) = module.definition(phi) { Some(region) } else { None };
    let add = |&member: &Type| {
        let part = match region {
            Some(region) => module.add_parameter(region, member),
            None => module.add_result(construct, member),
        };
        module.set_value_flags(part, flags);
        part
    };
    let parts: Values = members.iter().map(add).collect();
    let at = region.map_or(module.after(construct), |region| module.start_of(region));
    let whole = Builder::new(module, at).construct(ty, &parts);
    module.replace_value(phi, whole);
}
