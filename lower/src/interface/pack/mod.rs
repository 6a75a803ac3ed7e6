//! Links two stages by component: removes constant, unread and duplicate scalars, and packs the rest tightly.
//!
//! ```text
//! // producer                                   =>  // producer
//! var @uv: output vec2<f32> [location(0)]           var @uv_tint: output vec3<f32> [location(0)]
//! var @tint: output vec4<f32> [location(3)]
//! store @uv, (%u, %v)                               store @uv_tint[0], %u
//! store @tint, (%red, %u, %unread, 1.0)             store @uv_tint[1], %v
//!                                                   store @uv_tint[2], %red
//! // consumer                                       // consumer
//! %tint = load @tint                                %all = load @uv_tint
//!                                                   %tint = construct %all[2], %all[0], undef, 1.0
//! ```
//!
//! Variables that cannot be taken apart stay where they are, and so does whatever shares a location with them in either
//! stage ([`movable`]). For each scalar of the others, the pass finds what the producer stores and whether anything
//! reads it ([`flow`]). Scalars that are left are sorted into classes that may share a location, and each class fills
//! vectors at the lowest free locations ([`plan`]). Both stages then declare those vectors, so their interfaces match
//! type for type, and each old access becomes accesses to their lanes ([`rewrite`]).

mod flow;
mod movable;
mod plan;
mod rewrite;

use tepui_ir::{Error, Module, Progress};

use super::varyings::StageInterface;
use plan::Plan;

/// Links two stages by component, and gives what is left the fewest and lowest locations.
///
/// A scalar goes if `consumer` does not read it, if `producer` always sets it to one constant, or if it always equals
/// another. **The two modules then fit only each other.** Each has one entry point, and its inputs and outputs have
/// not been lowered. Optimize both before and after, and run [`link_stages`](crate::link_stages) first, which also
/// removes unread variables that this pass cannot move.
///
/// These variables stay as they are: built-ins; those that [matter by being there](Module::needed_by_presence); those
/// that take a computed index, but for a vertex's; those with a decoration that the pass does not know; those whose
/// type the module may only store; and inputs that no output of their type matches.
///
/// # Errors
///
/// If the second stage cannot follow the first.
pub fn pack_varyings(producer: &mut Module, consumer: &mut Module) -> Result<Progress, Error> {
    let (mut outputs, mut inputs) = StageInterface::between(producer, consumer)?;
    let taken = movable::keep_movable(&mut outputs, &mut inputs)?;
    let Some(plan) = Plan::new(&mut outputs, &mut inputs, &taken)? else { return Ok(Progress::Unchanged) };
    rewrite::rewrite_producer(outputs, &plan)?;
    rewrite::rewrite_consumer(inputs, &plan)?;
    Ok(Progress::Changed)
}
