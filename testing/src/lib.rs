//! What tepui's tests share: the reference tools, a Vulkan driver, generated programs and `.tep` file tests.
//!
//! These helpers panic where a test should fail, with a message that says why. A missing tool is such a
//! failure.

mod cases;
mod damage;
pub mod driver;
mod file_tests;
mod graphs;
mod made_up;
mod modules;
mod programs;
mod scratch;
mod spirv;
pub mod tools;

pub use cases::{Case, feature_shaders, hazards, kernels, read_job, samples};
pub use damage::{damage_binary, damage_spirv, damage_text, reseal_binary};
pub use file_tests::file_tests;
pub use graphs::GraphProgram;
pub use made_up::made_up_job;
pub use modules::{count, count_if, parse, read_spirv, run_cleanly, through_spirv};
pub use programs::{Features, RandomProgram, assert_keeps_results, seeds_or};
pub use scratch::Scratch;
pub use spirv::{
    LayoutRules, assemble, assert_valid, assert_valid_kernel, build_shader, compile_glsl,
    compile_glsl_with_debug_info, compile_glsl_with_lines, compile_hlsl, compile_hlsl_with_debug_info,
    disassemble, files_in, to_bytes, to_words, validate,
};
pub use tepui_exec::{Buffer, Job};
