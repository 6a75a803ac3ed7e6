//! Turns lowered accesses back into derefs, into flat arrays that lie over the same memory.
//!
//! SPIR-V has no pointer casts, so each variable becomes one or more *views*: arrays of one scalar or vector
//! type.
//!
//! ```text
//! var @s: shared $Pair [offset(0)]                  var @s: shared array<u32, 2>
//! %x: f32 = load_at offset shared(@s) %offset       %index = ushr %offset, 2
//!                                                   %word = load (deref.array (deref.var @s), %index)
//!                                                   %x: f32 = bitcast %word
//! ```
//!
//! The steps:
//!
//! 1. [`branches`]: an access that may touch several variables becomes a branch with one access for each.
//! 2. [`halves`]: a copy of 16-bit floats that the module may only store becomes one that needs no conversion.
//! 3. [`plan`]: the scalars that each variable is viewed in are chosen, and accesses are split to match.
//! 4. [`rewrite`]: each access becomes a [`position`] in a view, which [`table`] declares. Where a view holds one member
//!    of a struct, or is the declared block, [`members`] turns the offset back into indices.

mod branches;
mod halves;
mod index;
mod kernel;
mod members;
mod plan;
mod position;
mod rewrite;
mod table;

use tepui_ir::{Builder, Error, Function, Inst, Mode, Modes, Module, Op, Progress};

/// The lowered instructions of a module.
#[derive(Default)]
struct LoweredInsts {
    accesses: Vec<(Function, Inst)>,
    indices: Vec<Inst>,
}

impl LoweredInsts {
    fn find(module: &Module) -> Self {
        let mut found = Self { accesses: Vec::with_capacity(32), indices: Vec::with_capacity(32) };
        for function in module.functions() {
            for inst in module.insts_within(module[function].body()) {
                match module.op(inst) {
                    Op::ResourceIndex(_) | Op::BufferIndex => found.indices.push(inst),
                    op if op.site().is_some() => found.accesses.push((function, inst)),
                    _ => {}
                }
            }
        }
        found
    }
}

/// Replaces the variables of the lowered modes with flat arrays, and their accesses with derefs of those.
///
/// # Errors
///
/// If an access has no form in SPIR-V, such as one at a 32-bit device address.
pub fn raise_explicit_io(module: &mut Module) -> Result<Progress, Error> {
    if !module.is_kernel() && module.variables().any(|(_, data)| data.mode == Mode::Constant) {
        return Err(Error::unsupported("constant data in SPIR-V; it is only for a back end"));
    }
    // Lowering these leaves their variables as the interface, and gives ops that the writer refuses.
    let modes =
        module.properties().lowered - (Modes::INPUT | Modes::OUTPUT | Modes::UNIFORM | Modes::CONSTANT);
    if module.is_kernel() && modes.has(Mode::Global) {
        kernel::replace_accesses(module)?;
    } else if !modes.is_empty() {
        replace_accesses(module, modes)?;
    }
    Ok((!modes.is_empty()).into())
}

fn replace_accesses(module: &mut Module, modes: Modes) -> Result<(), Error> {
    let mut lowered = LoweredInsts::find(module);
    if modes.has(Mode::Function) {
        branches::merge_locals(module, &lowered)?;
    }
    let mut numbering = branches::BufferNumbers::default();
    if branches::branch_on_variable(module, &lowered, &mut numbering)?.changed() {
        lowered = LoweredInsts::find(module);
    }
    if halves::copy_exactly(module, &lowered).changed() {
        lowered = LoweredInsts::find(module);
    }
    let plan = plan::ViewPlan::new(module, &lowered)?;
    if plan.split_to_fit(module, &lowered)?.changed() {
        // Splitting may have made more halves pass through words.
        halves::copy_exactly(module, &lowered);
        lowered = LoweredInsts::find(module);
    }
    let (mut views, mut quotients) = (table::Views::default(), index::Quotients::default());
    for &(function, inst) in &lowered.accesses {
        rewrite::access(
            &mut Builder::before(module, inst),
            &plan,
            &mut views,
            &mut quotients,
            function,
            inst,
        )
        .map_err(|error| module.error_at(inst, error))?;
    }
    index::remove_unused_offsets(module);
    numbering.replace_indices(module, &lowered.indices)?;
    views.declare(module, modes)?;
    let properties = module.properties_mut();
    // Memory that was laid out but never lowered keeps its types.
    (properties.lowered, properties.laid_out) = (Modes::empty(), properties.laid_out - modes);
    Ok(())
}
