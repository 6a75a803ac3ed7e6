//! From SPIR-V to SPIR-V in one call.

use tepui::{Context, Module, Pipeline};

use crate::context::{TepuiContext, call};
use crate::options::TepuiOptions;
use crate::output::TepuiOutput;
use crate::pointers::{OutParameter, array, shared};
use crate::reflection::TepuiReflection;
use crate::status::{Failure, TepuiStatus};

/// Reads SPIR-V, runs the passes that the options ask for, and writes SPIR-V.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_compile(
    context: *mut TepuiContext,
    options: *const TepuiOptions,
    words: *const u32,
    word_count: usize,
    output: *mut *mut TepuiOutput,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let output = OutParameter::clear(output, "output");
        call(context, |memory| {
            let (output, pipeline) = (output?, &shared(options, "options")?.pipeline);
            let mut module = read(memory, pipeline, array(words, word_count, "words")?)?;
            pipeline.run(&mut module)?;
            output.give_backed(TepuiOutput::of_words(memory.write(module)?));
            Ok(())
        })
    }
}

/// As `tepui_compile`, and describes the result. The description keeps the names that `--strip` removes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_compile_and_reflect(
    context: *mut TepuiContext,
    options: *const TepuiOptions,
    words: *const u32,
    word_count: usize,
    output: *mut *mut TepuiOutput,
    reflection: *mut *mut TepuiReflection,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let output = OutParameter::clear(output, "output");
        let reflection = OutParameter::clear(reflection, "reflection");
        call(context, |memory| {
            let (output, reflection, pipeline) =
                (output?, reflection?, &shared(options, "options")?.pipeline);
            let mut module = read(memory, pipeline, array(words, word_count, "words")?)?;
            let mut described = pipeline.run_and_reflect(&mut module, |_| {})?;
            let written = memory.write(module)?;
            described.note_written(&written);
            reflection.give_backed(TepuiReflection::of(described));
            output.give_backed(TepuiOutput::of_words(written));
            Ok(())
        })
    }
}

/// Reads the caller's words where they lie.
fn read(memory: &mut Context, pipeline: &Pipeline, words: &[u32]) -> Result<Module, Failure> {
    if pipeline.options().back_end.is_some() {
        return Err(TepuiStatus::InvalidOptions.because(
            "--target gives code for a back end, which SPIR-V cannot hold; use tepui_module_run, and write IR",
        ));
    }
    Ok(memory.read_words_for(pipeline, words)?)
}
