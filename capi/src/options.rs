//! Options. Their pipeline is built when they change, so a compilation pays nothing for it.

use std::ffi::c_char;
use std::ptr;

use tepui::flags::PassFlags;
use tepui::opt::SpecValue;
use tepui::{Options, Pipeline};

use crate::context::{TepuiContext, call};
use crate::pointers::{OutParameter, destroy, exclusive, text, texts};
use crate::status::{Failure, TepuiStatus, enumerator};

/// What to do to a module. Any number of threads and contexts can use it at once, while none changes it.
#[derive(Debug)]
pub struct TepuiOptions {
    /// The flags that it started from. They hold `--passes` and `--skip-pass`, which `Options` does not.
    flags: PassFlags,
    pub(crate) pipeline: Pipeline,
}

/// What `tepui_options_set` can set. A switch takes 0 or 1. Each has the meaning of the flag that it names.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiOption {
    /// The switch `-O`.
    Optimize = 0,
    /// The switch `-Os`. Turning it on turns on `-O` too.
    ForSize = 1,
    /// The switch `--legalize-hlsl`.
    LegalizeHlsl = 2,
    /// The switch `--strip`.
    Strip = 3,
    /// The switch `--lower-io`, with the default address formats.
    LowerIo = 4,
    /// The switch `--robust`.
    Robust = 5,
    /// The switch `--zero-shared`.
    ZeroShared = 6,
    /// The switch `--strict-aliasing`.
    StrictAliasing = 7,
    /// The number `--inline-growth`.
    InlineGrowth = 8,
    /// The number `--unroll-growth`.
    UnrollGrowth = 9,
    /// The number `--unroll-size`.
    UnrollSize = 10,
    /// The number `--select-cost`.
    SelectCost = 11,
    /// The number `--instruction-limit`.
    InstructionLimit = 12,
}

impl TepuiOption {
    fn of(number: u32) -> Result<Self, Failure> {
        use TepuiOption::*;
        let all = [
            Optimize,
            ForSize,
            LegalizeHlsl,
            Strip,
            LowerIo,
            Robust,
            ZeroShared,
            StrictAliasing,
            InlineGrowth,
            UnrollGrowth,
            UnrollSize,
            SelectCost,
            InstructionLimit,
        ];
        enumerator(number, "option", &all, |it| it as u32)
    }

    fn set(self, options: &mut Options, value: u32) -> Result<(), Failure> {
        let switch = || enumerator(value, "value", &[false, true], u32::from);
        match self {
            Self::Optimize => options.optimize = switch()?,
            Self::ForSize => {
                options.optimizer.for_size = switch()?;
                options.optimize |= options.optimizer.for_size;
            }
            Self::LegalizeHlsl => options.legalize_hlsl = switch()?,
            Self::Strip => options.strip = switch()?,
            Self::LowerIo => options.lower_io = switch()?.then(Default::default),
            Self::Robust => options.robust = switch()?,
            Self::ZeroShared => options.zero_shared = switch()?,
            Self::StrictAliasing => options.strict_aliasing = switch()?,
            Self::InlineGrowth => options.optimizer.inline_growth = value as usize,
            Self::UnrollGrowth => options.optimizer.unroll_growth = value as usize,
            Self::UnrollSize => options.optimizer.unroll_size = value as usize,
            Self::SelectCost => options.optimizer.select_cost = value,
            Self::InstructionLimit => options.instruction_limit = Some(value as usize),
        }
        Ok(())
    }
}

fn invalid(cause: impl std::fmt::Display) -> Failure {
    TepuiStatus::InvalidOptions.because(cause)
}

/// Makes options that run no pass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_create(
    context: *mut TepuiContext,
    options: *mut *mut TepuiOptions,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { tepui_options_parse(context, ptr::null(), 0, options) }
}

/// Makes options from the flags of `tepui compile` that choose passes, such as {"-O", "--target-env", "vulkan1.3"}.
///
/// The list does not start with a program's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_parse(
    context: *mut TepuiContext,
    flags: *const *const c_char,
    flag_count: usize,
    options: *mut *mut TepuiOptions,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let options = OutParameter::clear(options, "options");
        call(context, |_| {
            let flags = PassFlags::parse(texts(flags, flag_count, "flags")?).map_err(invalid)?;
            options?.give(TepuiOptions { pipeline: flags.pipeline().map_err(invalid)?, flags });
            Ok(())
        })
    }
}

/// Sets one `TepuiOption`. This and the other setters change nothing if they fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_set(
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
    option: u32,
    value: u32,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { edit(context, options, |options| TepuiOption::of(option)?.set(options, value)) }
}

/// Keeps only one entry point, as `--entry` does: "main", or "Fragment:main".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_set_entry(
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
    name: *const c_char,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        edit(context, options, |options| {
            options.entry = Some(text(name, "name")?.parse().map_err(invalid)?);
            Ok(())
        })
    }
}

/// Says where the output must be valid, as `--target-env` does: "vulkan1.3", say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_set_target_env(
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
    name: *const c_char,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        edit(context, options, |options| {
            options.target_env = Some(text(name, "name")?.parse().map_err(invalid)?);
            Ok(())
        })
    }
}

/// Gives a specialization constant its value, as the bits that `VkSpecializationInfo` would hold.
///
/// A `--spec` that gives the same constant a value by its name wins over this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_specialize(
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
    id: u32,
    bits: u64,
) -> TepuiStatus {
    let specialize = |options: &mut Options| {
        options.spec.retain(|&(earlier, _)| earlier != id);
        options.spec.push((id, SpecValue::Bits(bits)));
        Ok(())
    };
    // SAFETY: The crate's contract.
    unsafe { edit(context, options, specialize) }
}

/// Frees options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_options_destroy(options: *mut TepuiOptions) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { destroy(options) }
}

/// Changes a copy of the options, and keeps it if a pipeline can be built from it.
unsafe fn edit(
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
    change: impl FnOnce(&mut Options) -> Result<(), Failure>,
) -> TepuiStatus {
    // SAFETY: The caller passes on the crate's contract.
    unsafe {
        call(context, |_| {
            let options = exclusive(options, "options")?;
            let mut changed = options.pipeline.options().clone();
            change(&mut changed)?;
            options.pipeline = options.flags.pipeline_with(changed).map_err(invalid)?;
            Ok(())
        })
    }
}
