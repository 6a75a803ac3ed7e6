//! Links two stages: propagates constant outputs into the next stage, and removes the varyings that it does not read.
//!
//! ```text
//! // producer                          =>  // producer: the store and @alpha_out are gone
//! store (deref.var @alpha_out), 1.0
//! // consumer                              // consumer: @alpha_in is gone
//! %alpha = load (deref.var @alpha_in)      %y = fmul %x, 1.0
//! %y = fmul %x, %alpha
//! ```
//!
//! The two stages need not declare the same variables, so they are compared by the 32-bit components of locations.
//! First the producer's stores show which components always hold one constant. The consumer's inputs that are wholly
//! constant, or never read, are then removed. Last, each output that overlaps no remaining input is removed, or
//! becomes a private variable if the producer reads it back.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{Error, IoFlags, Module, Progress, Value, Values, Variable};

use super::locations::{IoLayout, IoPart};
use super::varyings::{Component, StageInterface, Varying, first_component};
use crate::util::chain::{Chain, Step, make_private, part_at, part_count, replace_accesses};

/// Removes the varyings that `consumer` does not read, and hands it those that `producer` always sets to a constant.
///
/// Each module has one entry point, and its inputs and outputs have not been lowered. It works on whole variables and
/// keeps their locations. Built-ins, outputs that transform feedback captures and inputs that make a shader run for
/// each sample stay. Optimize both modules before, to expose constants and dead reads, and after, to drop dead code.
///
/// [`pack_varyings`](crate::pack_varyings) goes on by component, where locations may change.
///
/// # Errors
///
/// If the second stage cannot follow the first.
pub fn link_stages(producer: &mut Module, consumer: &mut Module) -> Result<Progress, Error> {
    let (mut first, mut second) = StageInterface::between(producer, consumer)?;
    let constants = first.constants()?;
    let (read, progress) = second.drop_inputs(&constants)?;
    Ok(progress | first.drop_outputs(&read)?)
}

/// For each component, the width and the bits of the constant that it always holds, or `None` if it varies.
type Constants = FxHashMap<Component, Option<(u32, u64)>>;

impl StageInterface<'_> {
    /// Finds the output components that are only ever given one constant. On a path with no store the value is
    /// undefined, so it may as well be that constant.
    fn constants(&mut self) -> Result<Constants, Error> {
        let (module, mut constants) = (&mut *self.module, Constants::default());
        for Varying { variable, io, covered, usage } in &self.varyings {
            let skipped = usize::from(io.flags.contains(IoFlags::ARRAYED));
            let initial = module[*variable].initializer.map(|value| Some((Default::default(), value)));
            let stored = usage.stores.iter().map(|&store| {
                let chain = Chain::of(module, module.operand(store, 0))?;
                Some((chain.steps, module.operand(store, 1)))
            });
            let mut is_known = !usage.is_pinned;
            for store in initial.into_iter().chain(stored).collect::<Vec<_>>() {
                let mut target = store.as_ref().filter(|(steps, _)| steps.len() >= skipped).map(|_| *io);
                for step in store.iter().flat_map(|(steps, _)| steps).skip(skipped) {
                    target = match (target, step) {
                        (Some(whole), &Step::Fixed(index)) => Some(self.layout.part(module, whole, index)?),
                        _ => None,
                    };
                }
                is_known = is_known
                    && match target.zip(store) {
                        Some((target, (_, value))) => {
                            record(module, &mut self.layout, target, value, &mut constants)?
                        }
                        None => false,
                    };
            }
            if !is_known {
                constants.extend(covered.iter().map(|&component| (component, None)));
            }
        }
        Ok(constants)
    }

    /// Removes the inputs that are constant or unread, and returns the components of those that are left.
    fn drop_inputs(&mut self, constants: &Constants) -> Result<(FxHashSet<Component>, Progress), Error> {
        let (module, mut read) = (&mut *self.module, FxHashSet::default());
        let mut dropped = FxHashMap::<Variable, Option<(Value, bool)>>::default();
        for Varying { variable, io, covered, usage } in &self.varyings {
            let constant = constant_at(module, &mut self.layout, *io, constants)?;
            if usage.is_pinned || usage.is_needed || (!usage.reads.is_empty() && constant.is_none()) {
                read.extend(covered);
            } else {
                dropped.insert(*variable, constant.map(|value| (value, io.flags.contains(IoFlags::ARRAYED))));
            }
        }
        replace_accesses(
            module,
            |_, variable| dropped.contains_key(&variable),
            |b, _, chain| {
                let Some((constant, is_arrayed)) = dropped[&chain.variable] else { return Ok(None) };
                let Some(steps) = chain.steps.get(usize::from(is_arrayed)..) else {
                    let ty = b.types().bare(b[chain.variable].ty);
                    let vertices = vec![constant; part_count(b, ty)? as usize];
                    return Ok(Some(b.const_composite(ty, &vertices).into()));
                };
                part_at(b, constant, steps).map(|value| Some(value.into()))
            },
        )?;
        module.retain_variables(|variable, _| !dropped.contains_key(&variable));
        Ok((read, (!dropped.is_empty()).into()))
    }

    fn drop_outputs(&mut self, read: &FxHashSet<Component>) -> Result<Progress, Error> {
        let is_shared = self.shares_outputs();
        let module = &mut *self.module;
        let (mut dropped, mut private) = (FxHashSet::default(), Vec::new());
        for Varying { variable, io, covered, usage } in &self.varyings {
            let members = module.types().members(module.types().without_arrays(io.ty));
            if usage.is_pinned || usage.is_needed || covered.iter().any(|it| read.contains(it)) {
                continue;
            }
            // A block's type suits no other memory.
            if usage.reads.is_empty() {
                dropped.insert(*variable);
            } else if !is_shared && members.is_empty() {
                private.push(*variable);
            }
        }
        replace_accesses(
            module,
            |_, variable| dropped.contains(&variable),
            |_, _, _| Ok(Some(Values::new())),
        )?;
        module.retain_variables(|variable, _| !dropped.contains(&variable));
        make_private(module, &private);
        Ok((!dropped.is_empty() || !private.is_empty()).into())
    }
}

/// Notes what a store writes, if that is a constant, and says whether it is.
fn record(
    module: &mut Module,
    layout: &mut IoLayout,
    io: IoPart,
    value: Value,
    constants: &mut Constants,
) -> Result<bool, Error> {
    if module.types().is_scalar(io.ty) {
        let stored = module.as_bits(value).map(|bits| (module.types().bits(io.ty), bits));
        let known = constants.entry(first_component(io)?).or_insert(stored);
        *known = stored.filter(|_| *known == stored);
        return Ok(stored.is_some());
    }
    for index in 0..part_count(module, io.ty)? {
        let (part, Some(value)) = (layout.part(module, io, index)?, module.const_part(value, index)) else {
            return Ok(false);
        };
        if !record(module, layout, part, value, constants)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The constant that an input always receives, if each of its scalars receives one.
fn constant_at(
    module: &mut Module,
    layout: &mut IoLayout,
    io: IoPart,
    constants: &Constants,
) -> Result<Option<Value>, Error> {
    let ty = module.types().bare(io.ty);
    if module.types().is_scalar(io.ty) {
        let width = module.types().bits(ty);
        let known = constants.get(&first_component(io)?).copied().flatten().filter(|known| known.0 == width);
        return Ok(known.map(|(_, bits)| module.const_bits(ty, bits)));
    }
    let mut parts = Values::new();
    for index in 0..part_count(module, ty)? {
        let part = layout.part(module, io, index)?;
        let Some(constant) = constant_at(module, layout, part, constants)? else { return Ok(None) };
        parts.push(constant);
    }
    Ok(Some(module.const_composite(ty, &parts)))
}
