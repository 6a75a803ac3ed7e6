//! A compute back end that writes LLVM IR as text. It uses only tepui's public API, and does not link to LLVM.
//!
//! Read it in this order: `triple.rs` holds what differs between the machines, `prepare.rs` describes them to tepui,
//! `subgroups.rs` is the back end's one pass, and `select/` writes the text. `run/` executes the result.
#![deny(unsafe_code)]

mod prepare;
#[allow(unsafe_code, reason = "it calls compiled shaders and the CUDA driver")]
mod run;
mod select;
mod subgroups;
mod triple;

use tepui::exec::{Descriptor, Job};
use tepui::ir::{Binding, Extent, Stage};
use tepui::lower::Summary;
use tepui::{Module, Pipeline};

pub use run::{Run, assemble, run};
pub use triple::Triple;

/// Why a shader was refused, or could not be run.
pub type Error = Box<dyn std::error::Error>;

/// A shader as LLVM IR, and what is needed to launch it.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The LLVM module, whose one function is `@shader`.
    pub text: String,
    triple: Triple,
    sizes: Sizes,
    /// The buffer that each entry of the address table stands for.
    descriptors: Vec<Descriptor>,
    /// The bindings that the code uses.
    bindings: Vec<Binding>,
}

/// The shape of a workgroup, and the bytes in each block of memory.
#[derive(Clone, Copy, Debug)]
struct Sizes {
    workgroup: [u32; 3],
    invocations: u32,
    push_constants: usize,
    shared: usize,
    scratch: usize,
}

/// Compiles a module for a job's entry point, specialization constants and robustness.
pub fn compile(mut module: Module, triple: Triple, job: &Job) -> Result<Kernel, Error> {
    tepui::opt::keep_entry_point(&mut module, Stage::GLCompute, job.entry.as_deref())?;
    Pipeline::standard(prepare::options(triple, job)?).run(&mut module)?;
    subgroups::lower(&mut module, triple)?;

    let summary = Summary::of(&module, &module.entry_points()[0])?;
    let sizes = Sizes::of(&summary)?;
    let bindings = summary.resources.iter().filter_map(|&variable| module[variable].binding).collect();
    let descriptors = tepui::lower::address_table(&module)?;
    Ok(Kernel { text: select::module(&module, triple, sizes)?, triple, sizes, descriptors, bindings })
}

impl Sizes {
    fn of(summary: &Summary) -> Result<Self, Error> {
        let Some([Extent::Fixed(x), Extent::Fixed(y), Extent::Fixed(z)]) = summary.workgroup_size else {
            return Err("the entry point has no fixed workgroup size".into());
        };
        let invocations = x.saturating_mul(y).saturating_mul(z);
        if !(1..=1024).contains(&invocations) {
            return Err(format!("a workgroup has 1 to 1,024 invocations, not {x} by {y} by {z}").into());
        }
        let checked = |bytes: Option<u64>, what| {
            let bytes = bytes.filter(|&bytes| bytes <= 1 << 20).map(|bytes| bytes as usize);
            bytes.ok_or(format!("the shader needs more than 1 MiB of {what}"))
        };
        Ok(Self {
            workgroup: [x, y, z],
            invocations,
            push_constants: checked(summary.push_constant_bytes, "push constants")?,
            shared: checked(summary.shared_bytes, "shared memory")?,
            scratch: checked(summary.scratch_bytes, "scratch memory")?,
        })
    }
}
