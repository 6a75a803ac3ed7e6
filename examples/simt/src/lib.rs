//! A compute back end for a small SIMT machine, built on tepui's public API, with an emulator for it.
//!
//! Read it in this order: `machine.rs` is the hardware, `prepare.rs` its description for tepui,
//! `select.rs` instruction selection, and `allocate.rs` register allocation. `emulator.rs` runs the result.
#![forbid(unsafe_code)]

mod allocate;
mod emulator;
mod machine;
mod prepare;
mod select;

use tepui::exec::{Descriptor, Job};
use tepui::ir::analysis::{Cfg, Divergence, Liveness, Registers};
use tepui::ir::{Extent, Stage};
use tepui::lower::Summary;
use tepui::{Module, Pipeline};

pub use emulator::{address_of, run};
pub use machine::Kernel;

/// Compiles for a job's entry point, specialization constants, subgroup size and descriptors.
pub fn compile(mut module: Module, job: &Job) -> Result<Kernel, Box<dyn std::error::Error>> {
    tepui::opt::keep_entry_point(&mut module, Stage::GLCompute, job.entry.as_deref())?;
    if job.subgroup_size > 32 {
        return Err("the machine has at most 32 lanes".into());
    }
    let mut descriptors: Vec<Descriptor> =
        job.buffers.iter().filter_map(|buffer| buffer.descriptor).collect();
    descriptors.sort();
    let mut pipeline = Pipeline::standard(prepare::options(job, descriptors.clone())?);
    pipeline.validate_each(cfg!(debug_assertions)).run(&mut module)?;

    let entry = &module.entry_points()[0];
    let summary = Summary::of(&module, entry)?;
    let size = summary.workgroup_size.ok_or("the entry point has no workgroup size")?;
    let [Extent::Fixed(x), Extent::Fixed(y), Extent::Fixed(z)] = size else {
        return Err("the workgroup's size is not a number".into());
    };
    if x.saturating_mul(y).saturating_mul(z) > 1024 {
        return Err("a workgroup has at most 1,024 invocations".into());
    }
    let within_64_kib = |bytes: Option<u64>, space| {
        let bytes = bytes.filter(|&bytes| bytes <= 1 << 16).map(|bytes| bytes as usize);
        bytes.ok_or(format!("the shader needs more than 64 KiB of {space} memory"))
    };
    let shared_bytes = within_64_kib(summary.shared_bytes, "shared")?;
    let scratch_bytes = within_64_kib(summary.scratch_bytes, "scratch")?;

    let cfg = Cfg::new(&module, entry.function);
    Liveness::check_size(&cfg)?;
    let registers = Registers::for_subgroups(&cfg, &Divergence::new(&module));
    let allocation = allocate::linear_scan(module.types(), &registers);
    let code = select::instructions(&cfg, &registers, &allocation)?;

    let (registers, lanes) = (allocation.used, job.subgroup_size);
    Ok(Kernel { code, registers, lanes, workgroup_size: [x, y, z], shared_bytes, scratch_bytes, descriptors })
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-a-pass.md")]
struct WritingAPass;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/debug-information.md")]
struct DebugInformation;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-a-back-end.md")]
struct WritingABackEnd;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/own-ops-and-rules.md")]
struct OwnOpsAndRules;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/textures.md")]
struct Textures;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/linking.md")]
struct Linking;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/hlsl.md")]
struct Hlsl;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
