//! Turns copies through wildcards into loops.
//!
//! ```text
//! copy (deref.wildcard %to), (deref.wildcard %from)  =>  ^each: loop (%i = 0) {
//!                                                          if (uge %i, 8) { break ^each }
//!                                                          copy (deref.array %to, %i), (deref.array %from, %i)
//!                                                          continue ^each, (iadd %i, 1)
//!                                                        }
//! ```
//!
//! The wildcards of a copy's target and source pair up in order. Each pair becomes one loop over the arrays' length,
//! here 8, in which both deref chains are rebuilt with the loop's index instead of the wildcard.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Builder, Error, Inst, Module, Op, Progress, SideTable, Value};

/// Replaces each copy through wildcards by loops of plain copies, and removes the wildcards.
///
/// # Errors
///
/// If a copy's wildcards do not pair up, or something other than a copy uses one.
pub fn expand_wildcard_copies(module: &mut Module) -> Result<Progress, Error> {
    if !module.has_op(|op| matches!(op, Op::DerefWildcard)) {
        return Ok(Progress::Unchanged);
    }
    let mut is_wild = SideTable::<Value, bool>::new();
    let mut derefs = Vec::new();
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let (op, operands) = (module.op(inst), module.operands(inst));
        if op != Op::DerefWildcard && !operands.iter().any(|&operand| is_wild[operand]) {
            continue;
        }
        if op.is_deref_step() {
            is_wild[module.result(inst)] = true;
            derefs.push(inst);
            continue;
        }
        let Op::Copy(..) = op else {
            return Err(module.error_at(inst, Error::invalid("only a copy may use a wildcard")));
        };
        let paths = [operands[0], operands[1]].map(|pointer| {
            let path = DerefPath::new(module, pointer);
            (path.root(), path.steps().to_vec())
        });
        let ends = [0, 1].map(|end| (paths[end].0, &paths[end].1[..]));
        expand(&mut Builder::before(module, inst), op, ends).map_err(|error| module.error_at(inst, error))?;
        module.remove(inst);
    }
    derefs.into_iter().for_each(|deref| module.remove(deref));
    Ok(Progress::Changed)
}

/// Each end is a pointer, and the steps that are still to be taken from it.
fn expand(b: &mut Builder<'_>, copy: Op, ends: [(Value, &[Inst]); 2]) -> Result<(), Error> {
    let [(target, target_steps), (source, source_steps)] = ends.map(|(mut pointer, mut steps)| {
        while let Some((&step, rest)) =
            steps.split_first().filter(|&(&step, _)| b.op(step) != Op::DerefWildcard)
        {
            let mut operands = b.operands(step);
            operands[0] = pointer;
            let (op, flags, ty) = (b.op(step), b.flags(step), b.type_of(b.result(step)));
            let rebuilt = b.inst(op, &operands, &[ty]);
            b.set_flags(rebuilt, flags);
            (pointer, steps) = (b.result(rebuilt), rest);
        }
        (pointer, steps)
    });
    if target_steps.is_empty() && source_steps.is_empty() {
        b.inst(copy, &[target, source], &[]);
        return Ok(());
    }
    let length = |pointer, steps: &[Inst]| {
        steps.first().and_then(|_| b.types().length(b.pointer_of(pointer)?.pointee))
    };
    let length = length(target, target_steps).filter(|&own| Some(own) == length(source, source_steps));
    let length =
        length.ok_or_else(|| Error::invalid("a copy's wildcards must pair up, over equal lengths"))?;
    let (count, mut result) = (b.extent_value(length), Ok(()));
    b.for_each_index(count, |b, index| {
        let (target, source) = (b.deref_array(target, index), b.deref_array(source, index));
        result = expand(b, copy, [(target, &target_steps[1..]), (source, &source_steps[1..])]);
    });
    result
}
