//! Rematerializes derefs: copies each deref chain into the regions that use it.
//!
//! ```text
//! %data = deref.var @data           if %c {
//! %a = deref.struct %data, 0          %data.1 = deref.var @data
//! if %c {                      =>     %a.1 = deref.struct %data.1, 0
//!   store %a, 1                       store %a.1, 1
//! }                                 }
//! ```
//!
//! For each operand, the pass follows the chain towards its root until it meets a deref that is in the user's
//! region or already has a copy there. It clones the derefs that it passed just before the user. The
//! originals are left for dead code removal.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::DerefPath;
use tepui_ir::{Cloner, Cursor, Error, GrowthLimit, Inst, Module, Progress, Region, Value};

/// Copies the chain of derefs behind each pointer operand into the region of the instruction that uses it.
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
    /// A pointer equal to `pointer` whose derefs are in the region of `user`.
    fn local_copy(&mut self, module: &mut Module, pointer: Value, user: Inst) -> Value {
        let region = module.parent(user);
        let (mut missing, mut source) = (Vec::new(), Some(pointer));
        for (deref, _) in DerefPath::ancestors(module, pointer) {
            let copy = self.copies.get(&(module.result(deref), region)).copied();
            if copy.is_some() || module.parent(deref) == region {
                source = copy.or(source);
                break;
            }
            missing.push(deref);
            source = module.operands(deref).first().copied();
        }
        for deref in missing.into_iter().rev() {
            let copy = self.cloner.clone_inst(module, deref, Cursor::Before(user));
            for index in 0..module.operand_count(deref) {
                // The cloner still maps values to their copies in other regions.
                let operand = source.filter(|_| index == 0).unwrap_or(module.operand(deref, index));
                module.set_operand(copy, index, operand);
            }
            source = Some(module.result(copy));
            self.copies.insert((module.result(deref), region), module.result(copy));
        }
        source.unwrap_or(pointer)
    }
}
