//! Links all the stages of a graphics pipeline.

use crate::ir::{Error, Stage};
use crate::{Module, lower, opt};

/// The stages of a graphics pipeline, in the order in which they run.
const ORDER: [Stage; 9] = [
    Stage::TaskEXT,
    Stage::TaskNV,
    Stage::MeshEXT,
    Stage::MeshNV,
    Stage::Vertex,
    Stage::TessellationControl,
    Stage::TessellationEvaluation,
    Stage::Geometry,
    Stage::Fragment,
];

/// A constant moves on by one stage in each round. The rest are for what it makes dead, which moves back at once.
const MOST_ROUNDS: usize = 8;

/// Optimizes the stages of one graphics pipeline, and links each with the next. They may be given in any order.
///
/// It repeats [`link_stages`](lower::link_stages) and [`pack_varyings`](lower::pack_varyings) while they find more.
/// **The modules then fit only one another.** The first stage's inputs, the last stage's outputs and all descriptors
/// keep their places, so the application's pipeline needs no change.
///
/// # Errors
///
/// If a module does not have exactly one entry point, if the stages do not make a pipeline, or if a pass refuses one.
pub fn link_pipeline(modules: &mut [Module], options: &opt::Options) -> Result<(), Error> {
    let mut stages = Vec::new();
    for (module, number) in modules.iter_mut().zip(1..) {
        let (rank, stage) = rank(module).map_err(|error| error.at(format!("module {number}")))?;
        stages.push((rank, stage, module));
    }
    stages.sort_by_key(|&(rank, ..)| rank);
    if let Some(pair) = stages.windows(2).find(|pair| pair[0].1 == pair[1].1) {
        return Err(Error::invalid(format!("a pipeline has only one {} stage", pair[0].1)));
    }
    for (.., module) in &mut stages {
        module.internalize()?;
        opt::optimize(module, options)?;
    }
    // A task shader hands its mesh shaders a payload, and no varyings.
    let has_task = matches!(
        stages[..],
        [(_, Stage::TaskEXT, _), (_, Stage::MeshEXT, _), ..]
            | [(_, Stage::TaskNV, _), (_, Stage::MeshNV, _), ..]
    );
    let stages = &mut stages[usize::from(has_task)..];
    for _ in 0..MOST_ROUNDS {
        let mut has_changed = false;
        for next in (1..stages.len()).rev() {
            let [(.., producer), (.., consumer)] = &mut stages[next - 1..=next] else { unreachable!() };
            if (lower::link_stages(producer, consumer)? | lower::pack_varyings(producer, consumer)?).changed()
            {
                opt::optimize(producer, options)?;
                opt::optimize(consumer, options)?;
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
    Ok(())
}

fn rank(module: &Module) -> Result<(usize, Stage), Error> {
    let [entry] = module.entry_points() else {
        return Err(Error::unsupported("linking a module that does not have exactly one entry point"));
    };
    match ORDER.iter().position(|&stage| stage == entry.stage) {
        Some(rank) => Ok((rank, entry.stage)),
        None => Err(Error::invalid(format!("a graphics pipeline has no {} stage", entry.stage))),
    }
}
