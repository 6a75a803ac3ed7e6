//! A module that the caller holds between steps.

use std::ffi::c_void;

use tepui::spirv::back;
use tepui::{Error, Module};

use crate::context::{TepuiContext, call};
use crate::options::TepuiOptions;
use crate::output::TepuiOutput;
use crate::pointers::{OutParameter, array, check, destroy, exclusive, shared};
use crate::status::{Failure, TepuiStatus, enumerator};

/// A module in tepui's IR. It belongs to no context. Threads can share it while none changes it.
#[derive(Debug)]
pub struct TepuiModule {
    /// It is taken out while passes run, and stays out if they fail or panic, since it may then be invalid.
    module: Option<Module>,
}

impl TepuiModule {
    pub(crate) fn new(module: Module) -> Self {
        Self { module: Some(module) }
    }

    pub(crate) fn get(&self) -> Result<&Module, Failure> {
        self.module.as_ref().ok_or_else(lost)
    }

    pub(crate) fn take(&mut self) -> Result<Module, Failure> {
        self.module.take().ok_or_else(lost)
    }
}

fn lost() -> Failure {
    TepuiStatus::InvalidArgument
        .because("an earlier call failed while it changed this module, which can only be destroyed")
}

/// What `tepui_module_write` can write.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiFormat {
    /// SPIR-V, in this machine's byte order.
    Spirv = 0,
    /// SPIR-V assembly, as text.
    SpirvAssembly = 1,
    /// The binary form of the IR, as in a `.tepb` file. It is the quickest to read.
    BinaryIr = 2,
    /// The text form of the IR, as in a `.tep` file.
    TextIr = 3,
}

/// Reads SPIR-V of either byte order, binary IR or IR text, which it tells apart. The bytes need no alignment.
///
/// It runs no pass. Give it the options that will be run, since `--legalize-hlsl` lets more SPIR-V in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_read(
    context: *mut TepuiContext,
    options: *const TepuiOptions,
    bytes: *const c_void,
    size: usize,
    module: *mut *mut TepuiModule,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let module = OutParameter::clear(module, "module");
        call(context, |memory| {
            let (module, pipeline) = (module?, &shared(options, "options")?.pipeline);
            module.give(TepuiModule::new(memory.read_for(pipeline, array(bytes.cast(), size, "bytes")?)?));
            Ok(())
        })
    }
}

/// Reads binary IR that nobody could have forged, as from a shader cache of your own.
///
/// It detects damage, but is quicker than `tepui_module_read` since it does not validate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_read_trusted(
    context: *mut TepuiContext,
    bytes: *const c_void,
    size: usize,
    module: *mut *mut TepuiModule,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let module = OutParameter::clear(module, "module");
        call(context, |memory| {
            module?.give(TepuiModule::new(memory.read_trusted(array(bytes.cast(), size, "bytes")?)?));
            Ok(())
        })
    }
}

/// Checks a module against every rule of the IR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_validate(
    context: *mut TepuiContext,
    module: *const TepuiModule,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { call(context, |_| Ok(shared(module, "module")?.get()?.validate().map_err(Error::Invalid)?)) }
}

/// Runs the passes that the options ask for. If a pass fails, the module can only be destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_run(
    context: *mut TepuiContext,
    options: *const TepuiOptions,
    module: *mut TepuiModule,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        call(context, |_| {
            let (pipeline, handle) = (&shared(options, "options")?.pipeline, exclusive(module, "module")?);
            let mut module = handle.take()?;
            pipeline.run(&mut module)?;
            *handle = TepuiModule::new(module);
            Ok(())
        })
    }
}

/// Writes a module in a `TepuiFormat`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_write(
    context: *mut TepuiContext,
    module: *const TepuiModule,
    format: u32,
    output: *mut *mut TepuiOutput,
) -> TepuiStatus {
    use TepuiFormat::*;
    // SAFETY: The crate's contract.
    unsafe {
        let output = OutParameter::clear(output, "output");
        call(context, |_| {
            let (output, module) = (output?, shared(module, "module")?.get()?);
            let words = || back::write(module).map_err(Error::Write);
            let format =
                enumerator(format, "format", &[Spirv, SpirvAssembly, BinaryIr, TextIr], |it| it as u32)?;
            output.give_backed(match format {
                Spirv => TepuiOutput::of_words(words()?),
                SpirvAssembly => TepuiOutput::of_text(back::to_assembly(&words()?)),
                BinaryIr => TepuiOutput::of_bytes(module.to_binary()),
                TextIr => TepuiOutput::of_text(module.to_string()),
            });
            Ok(())
        })
    }
}

/// Frees a module, and keeps its memory in the context for the next one that is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_recycle(
    context: *mut TepuiContext,
    module: *mut TepuiModule,
) -> TepuiStatus {
    // SAFETY: The crate's contract. The module came from `Box::into_raw`, and the caller gives it up.
    unsafe {
        call(context, |memory| {
            check(module, "module")?;
            if let Some(module) = Box::from_raw(module).module {
                memory.recycle(module);
            }
            Ok(())
        })
    }
}

/// Frees a module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_destroy(module: *mut TepuiModule) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { destroy(module) }
}
