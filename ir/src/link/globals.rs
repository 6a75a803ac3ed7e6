//! Gives each module-level value its place in the linked module, before any type is compared or copied.
//!
//! `array<u32, @n>` in one module is `array<u32, @count>` in another if the two lengths are the same computation on the same
//! specialization constants. Value numbering finds that out for scalars and vectors, whose types name no other value. Every
//! other instruction gets a placeholder, which is filled in once types can be copied.

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::mapper::Mapper;
use super::{Linker, Of};
use crate::{Cursor, Error, Inst, Module, Op, SideTable, Type, Values};

/// An instruction of an input, and the one in the linked module that awaits its op, operands and types.
pub(super) type Placeholder = (Of<Inst>, Inst);

impl Linker<'_> {
    pub(super) fn number_globals(&mut self) -> Vec<Placeholder> {
        let (mut numbered, mut placeholders) = (FxHashMap::default(), Vec::new());
        let end = Cursor::End(self.linked.globals());
        for (input, module) in self.modules() {
            for inst in module.insts(module.globals()) {
                let copy = if can_be_numbered(module, inst) {
                    let mut copier = self.copier(input);
                    let operands: Values = module.iter_operands(inst).map(|it| copier.value(it)).collect();
                    let (op, ty) = (module.op(inst), copier.ty(module.type_of(module.result(inst))));
                    *numbered.entry((op, operands.clone(), ty, module.flags(inst))).or_insert_with(|| {
                        let copy = copier.linked().insert(end, op, &operands, &[ty]);
                        copier.annotate_inst(inst, copy);
                        copy
                    })
                } else {
                    let types = vec![Type::U32; module.results(inst).len()];
                    let copy = self.linked.insert(end, Op::Unreachable, &[], &types);
                    placeholders.push(((input, inst), copy));
                    copy
                };
                self.copier(input).map_results(inst, copy);
            }
        }
        placeholders
    }

    pub(super) fn fill_placeholder(&mut self, ((input, inst), copy): Placeholder) {
        let (module, mut copier) = (self.module(input), self.copier(input));
        let operands: Values = module.iter_operands(inst).map(|operand| copier.value(operand)).collect();
        let op = copier.op(module.op(inst));
        copier.linked().set_op(copy, op);
        copier.linked().set_operands(copy, &operands);
        for &result in module.results(inst) {
            let (value, ty) = (copier.value(result), copier.ty(module.type_of(result)));
            copier.linked().set_type(value, ty);
        }
        copier.annotate_inst(inst, copy);
    }
}

/// Puts each initializer before the module-level derefs of its variable, as SPIR-V has it. In a kernel one module's table may
/// hold the address of a variable that a later module defines.
pub(super) fn order_initializers(module: &mut Module) -> Result<(), Error> {
    let (globals, mut order) = (module.globals(), Vec::new());
    if module.insts(globals).all(|inst| module.op(inst).variable().is_none()) {
        return Ok(());
    }
    let needs = |inst| {
        let initializer = module.op(inst).variable().and_then(|variable| module[variable].initializer);
        module.iter_operands(inst).chain(initializer).filter_map(|value| module.producer(value))
    };
    // A depth-first search, which lists an instruction once all that it needs is listed.
    let (mut is_seen, mut is_listed) = (SideTable::<Inst, bool>::new(), SideTable::<Inst, bool>::new());
    for root in module.insts(globals) {
        let mut path = Vec::from_iter((!replace(&mut is_seen[root], true)).then(|| (root, needs(root))));
        while let Some((inst, needed)) = path.last_mut() {
            match needed.find(|&next| !is_listed[next]) {
                Some(next) if replace(&mut is_seen[next], true) => {
                    let error = Error::unsupported("initializers that hold one another's addresses");
                    return Err(module.error_at(next, error));
                }
                Some(next) => path.push((next, needs(next))),
                None => {
                    is_listed[*inst] = true;
                    order.push(*inst);
                    path.pop();
                }
            }
        }
    }
    order.into_iter().for_each(|inst| module.move_to(inst, Cursor::End(globals)));
    Ok(())
}

fn can_be_numbered(module: &Module, inst: Inst) -> bool {
    use Op::{Alu, Construct, Extract, Insert, Shuffle, SpecConstant};
    let is_primitive = |value| module.types().is_primitive(module.type_of(value));
    matches!(module.op(inst), SpecConstant(_) | Alu(_) | Construct | Extract(_) | Insert(_) | Shuffle(_))
        && matches!(*module.results(inst), [result] if is_primitive(result))
        && module.iter_operands(inst).all(is_primitive)
        && !module.is_decorated(inst)
}
