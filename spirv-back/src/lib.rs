//! Writes tepui's IR as SPIR-V that Vulkan accepts.
//!
//! Writing has two halves. First, passes on the IR remove what SPIR-V cannot say: lowered accesses become
//! derefs into flat views, generous types and ops are legalized, and far exits become flags. Then the writer
//! encodes what is left, declaring each type and constant once, when it is first needed.
//!
//! ```
//! let module = tepui_ir::Module::parse(
//!     r#"tepui 1
//!     entry compute "main" @main [workgroup_size(64, 1, 1)]
//!     fn @main() { return }"#,
//! )?;
//! let words = tepui_spirv_back::write(&module)?;
//! assert_eq!(words[..2], [0x0723_0203, 0x0001_0300]); // SPIR-V 1.3
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod annotations;
mod exits;
mod function;
mod legal;
mod module;
mod restrictions;
mod rounding;
mod sample_shading;
mod section;
mod survey;
mod views;
mod writer;

use tepui_ir::{Error, Module};

use survey::Survey;

/// Writes a valid module as SPIR-V of the version that its environment states.
///
/// # Errors
///
/// If the module holds something that SPIR-V for Vulkan cannot express, such as a driver's own intrinsic.
pub fn write(module: &Module) -> Result<Vec<u32>, Error> {
    write_owned(module.clone())
}

/// As [`write()`], without the copy that the passes before writing need.
pub fn write_owned(mut module: Module) -> Result<Vec<u32>, Error> {
    sample_shading::declare_sample_id(&mut module);
    views::access_through_views(&mut module)?;
    let mut survey = legal::legalize_and_survey(&mut module)?;
    if rounding::round_by_arithmetic(&mut module).changed() {
        survey = Survey::of(&module);
    }
    if survey.has_non_uniform_accesses || module.may_have_flags(tepui_ir::Flags::NON_UNIFORM) {
        module.mark_non_uniform_operands();
    }
    if survey.has_wildcards {
        tepui_lower::expand_wildcard_copies(&mut module)?;
        survey = Survey::of(&module);
    }
    if exits::shorten(&mut module, &survey)?.changed() {
        survey = Survey::of(&module);
    }
    writer::Writer::new(&module, survey).write_module()
}

/// As [`write()`], into rspirv's form.
///
/// # Errors
///
/// Also if rspirv's loader refuses the module, as it does some valid ones.
pub fn to_rspirv(module: &Module) -> Result<rspirv::dr::Module, Error> {
    rspirv::dr::load_words(write(module)?)
        .map_err(|refusal| Error::unsupported(format!("rspirv cannot load this module: {refusal}")))
}
