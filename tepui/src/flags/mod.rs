//! The flags of the `tepui` command that choose passes, for programs that take the same ones. It needs the `flags` feature.
//!
//! ```
//! use tepui::flags::PassFlags;
//!
//! let flags = PassFlags::parse(["-O", "--strip-debug", "--target-env=spv1.6"])?;
//! assert!(flags.options()?.optimize);
//! let passes: Vec<_> = flags.pipeline()?.passes().map(String::from).collect();
//! assert_eq!(passes, ["optimize", "check-target-env", "strip-debug-info"]);
//! # Ok::<(), tepui::flags::UsageError>(())
//! ```
//!
//! [`PassFlags`] implements `clap::Args`, so a command of your own can also flatten it into its arguments.

mod spirv_opt;
mod unused;
mod values;

use std::ffi::OsString;

use clap::{Args, FromArgMatches};

use crate::ir::{Binding, Mode};
use crate::lower::{AccessLimits, AddressFormats, Features, LayoutRules, TextureLowering};
use crate::opt::SpecValue;
use crate::{EntrySelector, Options, Pipeline, TargetEnv};
use spirv_opt::SpirvOptFlags;
pub use unused::UnusedFlag;
use values::{BuiltInTarget, FEATURE_HELP, SpecKey, list_of, pass_name, pass_request, spec_value};

/// Flags that cannot be parsed, or that contradict one another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

// clap would take a plain doc comment for the summary of each command that has these flags.
#[doc = concat!("The flags that choose passes and their settings.")]
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Passes", args_override_self = true)]
pub struct PassFlags {
    /// Run all that a driver for this machine would before it selects instructions; other options adjust that
    #[arg(long)]
    target: Option<BuiltInTarget>,

    /// Optimize, both before and after any lowering; -Os inlines and unrolls only where the module does not grow
    #[arg(short = 'O', long)]
    optimize: bool,

    // To clap, `-Os` is the two flags `-O` and `-s`.
    #[arg(short = 's', hide = true, requires = "optimize")]
    for_size: bool,

    /// Make valid Vulkan of what DXC's -fcgl and glslang's -D -Od write
    #[arg(long)]
    legalize_hlsl: bool,

    /// Keep only this entry point; give its stage too, as in Fragment:main, if several have the name
    #[arg(long, value_name = "NAME")]
    entry: Option<EntrySelector>,

    /// Where the output must be valid: vulkan1.0 to vulkan1.4, vulkan1.1spv1.4, or spv1.0 to spv1.6. For Vulkan, a
    /// kernel becomes a compute shader
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    /// Give a specialization constant, by id or name, its value: a number, true, false, or 0x and its bits
    #[arg(long, value_name = "ID=VALUE", value_parser = spec_value)]
    spec: Vec<(SpecKey, SpecValue)>,

    /// Remove names, source text, all debug information and HLSL semantics
    #[arg(long, visible_alias = "strip-debug")]
    strip: bool,

    /// Remove inputs, outputs, descriptors and push constants that no code uses
    #[arg(long)]
    remove_unused_interface: bool,

    /// Take storage buffers at different bindings to be distinct unless declared Aliased, as SPIR-V permits
    #[arg(long)]
    strict_aliasing: bool,

    /// Replace derefs with addresses; the list overrides the default's or the target's format for the modes that it names
    #[arg(long, value_name = "MODE=FORMAT,...", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "", value_parser = list_of::<AddressFormats>)]
    lower_io: Option<String>,

    /// Find the buffers that are in a global format through a table in this storage buffer
    #[arg(long, value_name = "SET:BINDING", requires = "lower_io")]
    address_table: Option<Binding>,

    /// Lay out lowered shared, private and local variables as scalar, std430 or std140 [default: scalar]
    #[arg(long, value_name = "RULES")]
    layout: Option<LayoutRules>,

    /// Keep every access within its buffer or variable, whatever its indices
    #[arg(long)]
    robust: bool,

    /// Make each workgroup start by zeroing its shared variables
    #[arg(long)]
    zero_shared: bool,

    /// Merge and split lowered accesses to fit: narrowest=1,widest=16,vectors=aligned,three-lanes=yes,immediate=0..0
    #[arg(long, value_name = "LIMIT=VALUE,...", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "", value_parser = list_of::<AccessLimits>)]
    shape_accesses: Option<String>,

    /// Rewrite what a target lacks; --help lists the features
    #[arg(long, value_name = "FEATURE,...", long_help = FEATURE_HELP.as_str())]
    legalize: Vec<Features>,

    /// Rewrite the image operations and storage formats that a target lacks, such as projection,gradients,Rgb10A2
    #[arg(long, value_name = "FEATURE,...", value_parser = list_of::<TextureLowering>)]
    lower_textures: Vec<String>,

    /// Split combined image-samplers, and add this to each sampler's set and binding [default: 0:0]
    #[arg(long, value_name = "SET:BINDING", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0:0")]
    split_samplers: Option<Binding>,

    /// Run these passes, after those that other options ask for; `tepui passes` lists them and their arguments
    #[arg(long, value_name = "NAME[=ARGUMENT],...", value_delimiter = ',', value_parser = pass_request)]
    passes: Vec<String>,

    /// Leave out these passes, wherever other options ask for them
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = pass_name)]
    skip_pass: Vec<String>,

    /// Validate the IR around every pass; on a failure, name the pass and print the IR
    #[arg(long, alias = "validate-after-all")]
    validate_each: bool,

    /// Refuse a module that would grow past this many instructions [default: 524288, and 9 for each of the input's]
    #[arg(long, value_name = "INSTRUCTIONS")]
    instruction_limit: Option<usize>,

    /// How many instructions inlining may copy in one module [default: 50000]
    #[arg(long, value_name = "INSTRUCTIONS")]
    inline_growth: Option<usize>,

    /// How many instructions unrolling may copy in one module [default: 100000]
    #[arg(long, value_name = "INSTRUCTIONS")]
    unroll_growth: Option<usize>,

    /// Unroll short loops with no hint, up to this size [default: 0, or the target's]
    #[arg(long, value_name = "INSTRUCTIONS")]
    unroll_size: Option<usize>,

    /// Replace an if with selects when its sides cost at most this much [default: 8, or the target's]
    #[arg(long, value_name = "COST")]
    select_cost: Option<u32>,

    #[command(flatten)]
    spirv_opt: SpirvOptFlags,
}

impl PassFlags {
    /// Parses a list of arguments, which does not start with a program's name.
    ///
    /// # Errors
    ///
    /// If an argument is no such flag, or a value does not suit its flag.
    pub fn parse(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, UsageError> {
        let command = clap::Command::new("tepui").no_binary_name(true).disable_help_flag(true);
        let matches = Self::augment_args(command).try_get_matches_from(arguments.into_iter().map(Into::into));
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            // The usage line that follows the cause is about a command, which the caller may not be.
            let text = error.to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or(&text);
            UsageError(cause.trim_start_matches("error: ").trim_end().into())
        })
    }

    /// The options that the flags stand for. `--passes`, `--skip-pass` and `--strip-nonsemantic` show only in the
    /// [pipeline](Self::pipeline).
    ///
    /// # Errors
    ///
    /// If one flag needs another that is missing.
    pub fn options(&self) -> Result<Options, UsageError> {
        self.spirv_opt.check()?;
        let mut options = match self.target {
            Some(BuiltInTarget::Scalar) => Options::scalar(),
            None => Options::default(),
        };
        options.legalize_hlsl = self.legalize_hlsl;
        options.entry = self.entry.clone();
        options.target_env = self.target_env;
        for (key, value) in &self.spec {
            match key {
                SpecKey::Id(id) => options.spec.push((*id, *value)),
                SpecKey::Name(name) => options.spec_by_name.push((name.clone(), *value)),
            }
        }
        options.optimize |= self.optimize;
        let optimizer = &mut options.optimizer;
        optimizer.for_size = self.for_size;
        optimizer.remove_unused_interface |= self.remove_unused_interface;
        optimizer.remove_unused_interface &= !self.spirv_opt.preserves_variables();
        optimizer.inline_growth = self.inline_growth.unwrap_or(optimizer.inline_growth);
        optimizer.unroll_growth = self.unroll_growth.unwrap_or(optimizer.unroll_growth);
        optimizer.unroll_size = self.unroll_size.unwrap_or(optimizer.unroll_size);
        optimizer.select_cost = self.select_cost.unwrap_or(optimizer.select_cost);
        options.strict_aliasing |= self.strict_aliasing;
        options.strip = self.strip;
        options.instruction_limit = self.instruction_limit;
        let misused = |error: crate::ir::Error| UsageError(error.to_string());
        if let Some(list) = &self.lower_io {
            options.lower_io = Some(options.lower_io.unwrap_or_default().adjusted(list).map_err(misused)?);
        }
        options.address_table = self.address_table;
        options.layout = self.layout.clone().unwrap_or_default();
        options.robust = self.robust;
        options.zero_shared = self.zero_shared;
        if let Some(list) = &self.shape_accesses {
            let limits = options.shape_accesses.unwrap_or_default();
            options.shape_accesses = Some(limits.adjusted(list).map_err(misused)?);
        }
        if let (Some(mode), None) = (mode_that_needs_table(&options), self.address_table) {
            return Err(UsageError(format!("{mode} memory in a global format needs --address-table")));
        }
        options.legalize = options.legalize.with_features(self.legalize.iter().copied().collect());
        if !self.lower_textures.is_empty() {
            let given = self.lower_textures.join(",").parse::<TextureLowering>();
            let given = given.map_err(|error| UsageError(error.to_string()))?;
            let of_target = std::mem::replace(&mut options.textures, given);
            options.textures.features |= of_target.features;
        }
        options.textures.split_samplers = self.split_samplers;
        Ok(options)
    }

    /// The passes that the flags ask for.
    ///
    /// # Errors
    ///
    /// If one flag needs another that is missing, or `--skip-pass` names a pass that would not run.
    pub fn pipeline(&self) -> Result<Pipeline, UsageError> {
        self.pipeline_with(self.options()?)
    }

    /// As [`pipeline`](Self::pipeline), from [options](Self::options) that the caller has adjusted.
    pub fn pipeline_with(&self, options: Options) -> Result<Pipeline, UsageError> {
        let mut pipeline = Pipeline::standard(options);
        let removes_variables = self.optimize
            || self.target.is_some()
            || self.passes.iter().any(|name| name == "optimize" || name == "remove-dead-variables");
        if self.remove_unused_interface && !removes_variables {
            pipeline.push_named("remove-dead-variables").map_err(|error| UsageError(error.to_string()))?;
        }
        pipeline.validate_each(self.validate_each);
        for name in &self.passes {
            pipeline.push_named(name).map_err(|error| UsageError(error.to_string()))?;
        }
        self.spirv_opt.add_passes(&mut pipeline);
        for name in &self.skip_pass {
            if !pipeline.passes().any(|pass| pass == name) {
                return Err(UsageError(format!(
                    "--skip-pass names `{name}`, which no option runs as a pass of its own"
                )));
            }
        }
        self.skip_pass.iter().for_each(|name| _ = pipeline.skip(name));
        Ok(pipeline)
    }
}

/// A kind of buffer that is lowered to a global format.
fn mode_that_needs_table(options: &Options) -> Option<Mode> {
    let formats = options.lower_io.as_ref()?;
    [Mode::Ubo, Mode::Ssbo].into_iter().find(|&mode| formats.has_device_addresses(mode))
}
