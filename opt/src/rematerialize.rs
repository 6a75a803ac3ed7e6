//! Rebuilding derefs in the regions that use them.

use rustc_hash::FxHashMap;
use tepui_ir::{Cloner, Cursor, Error, GrowthLimit, Inst, Module, Progress, Region, Value};

/// Gives each use of a deref a chain of its own region's, from the variable or the cast on.
///
/// A back end that handles one block at a time can then read a whole chain at each access. The derefs that
/// this leaves unused are for [`remove_dead_code`](crate::remove_dead_code).
pub fn rematerialize_derefs(module: &mut Module) -> Result<Progress, Error> {
    let mut rebuilder = Rebuilder::default();
    let (mut walk, growth) = (module.walk(), GrowthLimit::of(module));
    while let Some(inst) = walk.next(module) {
        for index in 0..module.operand_count(inst) {
            let pointer = rebuilder.local_copy(module, module.operand(inst, index), inst);
            module.set_operand(inst, index, pointer);
            growth.check(module)?;
        }
    }
    Ok((!rebuilder.copies.is_empty()).into())
}

#[derive(Default)]
struct Rebuilder {
    copies: FxHashMap<(Value, Region), Value>,
    cloner: Cloner,
}

impl Rebuilder {
    fn local_copy(&mut self, module: &mut Module, pointer: Value, user: Inst) -> Value {
        let region = module.parent(user);
        let mut missing = Vec::new();
        let mut source = Some(pointer);
        while let Some(value) = source {
            if let Some(&copy) = self.copies.get(&(value, region)) {
                source = Some(copy);
                break;
            }
            let is_elsewhere = |&inst: &Inst| module.op(inst).is_deref() && module.parent(inst) != region;
            let Some(deref) = module.producer(value).filter(is_elsewhere) else { break };
            missing.push(deref);
            source = module.operands(deref).first().copied();
        }
        for deref in missing.into_iter().rev() {
            let copy = self.cloner.clone_inst(module, deref, Cursor::Before(user));
            for index in 0..module.operand_count(deref) {
                // The cloner still maps values to their copies in other regions.
                module.set_operand(
                    copy,
                    index,
                    source.filter(|_| index == 0).unwrap_or(module.operand(deref, index)),
                );
            }
            source = Some(module.result(copy));
            self.copies.insert((module.result(deref), region), module.result(copy));
        }
        source.unwrap_or(pointer)
    }
}
