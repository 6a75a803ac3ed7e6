//! The one table of passes by name, which serves the command, the file tests and the benchmarks.
//!
//! A row is a name, a summary and a closure. A pass that takes an argument, as in `locals-to-selects=16`, also names it
//! in brackets, with a type that implements `FromStr`. Its closure then gets that as a third parameter, which is `None`
//! if the pass was asked for by its name alone.

use std::fmt::Display;
use std::str::FromStr;

use super::arguments::{BuiltIns, Interface, Lowering, SpecValues};
use super::back_end::DERIVED;
use super::{EntrySelector, Options, TargetEnv};
use crate::lower::{AccessLimits, AddressFormats, Features, LayoutRules, TextureLowering};
use crate::spirv::back::prepare;
use crate::{Module, Progress, ir, lower, opt};

type Outcome = Result<Progress, ir::Error>;

macro_rules! passes {
    ($($name:literal $([$usage:literal: $argument:ty])?: $summary:literal, $run:expr;)*) => {
        &[$(passes!(@row $name, $summary, $run $(, $usage, $argument)?)),*]
    };
    (@row $name:literal, $summary:literal, $run:expr) => {
        NamedPass {
            name: $name,
            summary: $summary,
            usage: None,
            check: |_| Err(ir::Error::invalid("it takes no argument")),
            run: |module, options, _| ($run as fn(&mut Module, &Options) -> Outcome)(module, options),
        }
    };
    (@row $name:literal, $summary:literal, $run:expr, $usage:literal, $argument:ty) => {
        NamedPass {
            name: $name,
            summary: $summary,
            usage: Some($usage),
            check: |text| parse::<$argument>(text).map(drop),
            run: |module, options, text| {
                let run: fn(&mut Module, &Options, Option<$argument>) -> Outcome = $run;
                run(module, options, text.map(parse).transpose()?)
            },
        }
    };
}

/// Commas separate passes, so a list within an argument is written with `+`.
fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, ir::Error> {
    text.replace('+', ",").parse().map_err(|error: T::Err| ir::Error::invalid(error.to_string()))
}

const PASSES: &[NamedPass] = passes! {
    // Specializing and stripping.
    "specialize" ["ID=VALUE+...": SpecValues]: "Gives specialization constants these values, or those of --spec",
        |module, options, values| {
            let values = values.map_or_else(|| options.spec_values(module), |it| Ok(it.0))?;
            opt::specialize(module, &values)
        };
    "specialize-to-defaults": "Gives every specialization constant its default",
        |module, _| opt::specialize_to_defaults(module);
    "internalize": "Makes the module a whole program: drops its exports, and refuses an import that is used",
        |module, _| module.internalize();
    "select-entry-point" ["[STAGE:]NAME": EntrySelector]: "Keeps this entry point, that of --entry or the first, and removes what only the others use",
        |module, options, entry| {
            match entry.or_else(|| options.entry.clone()).or_else(|| module.entry_points().first().map(EntrySelector::of)) {
                Some(entry) => opt::select_entry_point(module, &entry.name, entry.stage),
                None => Ok(Progress::Unchanged),
            }
        };
    "check-target-env" ["ENV": TargetEnv]: "Refuses a module that is too new for this environment, or that of --target-env",
        |module, options, given| {
            given.or(options.target_env).map_or(Ok(()), |it| it.check(module)).map(|()| Progress::Unchanged)
        };
    "strip-debug-info": "Removes names, source text, all debug information and HLSL semantics",
        |module, _| { module.strip_debug_info(); Ok(Progress::Changed) };
    "strip-non-semantic": "Removes non-semantic instructions and HLSL semantics, and keeps names and lines",
        |module, _| { module.strip_non_semantic(); Ok(Progress::Changed) };
    "assume-strict-aliasing": "Takes storage buffers to be distinct unless they are declared Aliased",
        |module, _| {
            let old = std::mem::replace(&mut module.environment_mut().aliasing, ir::Aliasing::Strict);
            Ok(Progress::from(old != ir::Aliasing::Strict))
        };
    "legalize-hlsl": "Resolves the resources, storage classes and offsets that an HLSL compiler leaves open",
        |module, options| opt::legalize_hlsl(module, &options.optimizer);

    // The optimizer, and its parts.
    "optimize": "Runs the whole optimizer",
        |module, options| opt::optimize(module, &options.optimizer);
    "inline-functions" ["INSTRUCTIONS": usize]: "Replaces calls with the bodies of their functions, copying at most this much",
        |module, options, most| {
            opt::inline_functions(module, &options.optimizer_with(|it| it.inline_growth = most.unwrap_or(it.inline_growth)))
        };
    "inline-all-functions": "The same for every call, whatever its function asks",
        |module, options| opt::inline_all_functions(module, &options.optimizer);
    "remove-dead-functions": "Removes functions that no entry point reaches",
        |module, _| opt::remove_dead_functions(module);
    "remove-dead-variables" ["interface": Interface]: "Removes variables that nothing names; with `interface`, inputs, outputs and descriptors too",
        |module, options, interface| {
            opt::remove_dead_variables(module, &options.optimizer_with(|it| it.remove_unused_interface |= interface.is_some()))
        };
    "remove-dead-code": "Removes instructions that have no effect and no use",
        |module, _| opt::remove_dead_code(module);
    "privates-to-locals": "Moves private variables into the one entry point that uses them",
        |module, _| opt::privates_to_locals(module);
    "split-variables": "Splits local structs and arrays into their parts",
        |module, _| opt::split_variables(module);
    "variables-to-ssa": "Turns local variables into SSA values",
        |module, _| opt::variables_to_ssa(module);
    "locals-to-tables": "Turns local arrays that only ever hold one constant into read-only private variables",
        |module, _| opt::locals_to_tables(module);
    "simplify-derefs": "Removes casts that change nothing, and folds ptr_as_array steps",
        |module, _| opt::simplify_derefs(module);
    "rematerialize-derefs": "Rebuilds each deref chain beside its use",
        |module, _| opt::rematerialize_derefs(module);
    "repair-deref-modes": "Brings the modes of derefs into line with their variables",
        |module, _| opt::repair_deref_modes(module);
    "narrow-generic-pointers": "Gives a kernel's generic pointers the one mode that they can have",
        |module, _| opt::narrow_generic_pointers(module);
    "recover-typed-derefs": "Turns a kernel's casts and byte offsets into member and element derefs",
        |module, _| opt::recover_typed_derefs(module);
    "slice-locals": "Splits a kernel's locals that casts and sized copies reach, by their bytes",
        |module, _| opt::slice_locals(module);
    "drop-blanket-hints": "Removes the DontInline and DontOptimize that clang -O0 puts on every function",
        |module, _| opt::drop_blanket_hints(module);
    "optimize-memory": "Forwards stores and loads, and removes dead stores",
        |module, _| opt::optimize_memory(module);
    "fold-constants": "Replaces instructions on constants with their results",
        |module, _| opt::fold_constants(module);
    "simplify-algebra": "Applies the algebraic rules",
        |module, _| opt::simplify_algebra(module);
    "simplify-composites": "Takes parts of composites from where they were put in",
        |module, _| opt::simplify_composites(module);
    "number-values": "Replaces each instruction with an earlier one that computes the same",
        |module, _| opt::number_values(module);
    "gather-offsets": "Regroups each lowered offset as a computed part plus a constant",
        |module, _| opt::gather_offsets(module);
    "simplify-control-flow": "Removes constant branches, unreachable code and trivial phis",
        |module, _| opt::simplify_control_flow(module);
    "ifs-to-selects": "Replaces small ifs with selects",
        |module, _| opt::ifs_to_selects(module);
    "hoist-invariants": "Moves what does not change out of loops",
        |module, _| opt::hoist_invariants(module);
    "sink-instructions": "Moves arithmetic into the branch that holds all its uses",
        |module, _| opt::sink_instructions(module);
    "factor-products": "Takes common factors out of the sums and products of scalars",
        |module, _| opt::factor_products(module);
    "unroll-loops" ["INSTRUCTIONS": usize]: "Unrolls the loops that have a constant count and ask for it or gain by it, copying at most this much",
        |module, options, most| {
            opt::unroll_loops(module, &options.optimizer_with(|it| it.unroll_growth = most.unwrap_or(it.unroll_growth)))
        };
    "apply-late-rules": "Applies a driver's late rules",
        |module, options| opt::apply_late_rules(module, &options.optimizer);
    "trim-capabilities": "Removes capabilities that the module no longer needs",
        |module, _| opt::trim_capabilities(module);

    // Lowering memory.
    "clamp-indices": "Keeps each index within its array, matrix or vector",
        |module, options| lower::clamp_indices(module, &options.formats_if_lowering());
    "zero-shared-memory": "Makes each workgroup start by zeroing its shared variables",
        |module, _| lower::zero_shared_memory(module);
    "expand-wildcard-copies": "Replaces copies through wildcards with loops",
        |module, _| lower::expand_wildcard_copies(module);
    "assign-layout" ["MODE=FORMAT+...": AddressFormats]: "Gives offsets and strides to memory that is about to be lowered and has none",
        |module, options, formats| {
            let formats = options.formats(formats);
            lower::assign_layout(module, formats.modes(), &options.layout.clone().with_pointers_of(&formats))
        };
    "lower-explicit-io" ["MODE=FORMAT+...+table=SET:BINDING": Lowering]: "Replaces derefs with loads and stores at computed addresses",
        |module, options, lowering| {
            let Lowering { formats, table } = lowering.unwrap_or_default();
            let resources = options.back_end.as_ref().and_then(|it| it.resources.as_deref());
            match (table.or(options.address_table), resources) {
                (Some(_), Some(_)) => Err(ir::Error::invalid("buffers are found by an address table or by `resources`, not both")),
                (Some(table), None) => lower::lower_explicit_io_through_table(module, &options.formats(formats), table),
                (None, Some(resources)) => lower::lower_explicit_io_with(module, &options.formats(formats), resources),
                (None, None) => lower::lower_explicit_io(module, &options.formats(formats)),
            }
        };
    "guard-accesses": "Skips each lowered access that lies outside its buffer or variable",
        |module, _| lower::guard_accesses(module);
    "infer-alignment": "Raises the alignment of lowered accesses to what their arithmetic proves",
        |module, _| lower::infer_alignment(module);
    "merge-accesses" ["LIMIT=VALUE+...": AccessLimits]: "Merges neighbouring loads, and neighbouring stores, into vectors",
        |module, options, limits| lower::merge_accesses(module, options.access_policy(limits));
    "split-accesses" ["LIMIT=VALUE+...": AccessLimits]: "Splits loads and stores into the sizes and alignments that the limits allow",
        |module, options, limits| lower::split_accesses(module, options.access_policy(limits));
    "fold-offsets" ["immediate=MIN..MAX": AccessLimits]: "Moves constant offsets into the immediate field of accesses",
        |module, options, limits| {
            let limits = options.limits(limits);
            lower::fold_offsets(module, |_| limits.immediate.clone())
        };

    // Fitting operations and control flow to a target.
    "expand-opencl-std": "Expands the float functions of OpenCL.std into plain ops, as precise as OpenCL asks",
        |module, options| lower::expand_opencl_std(module, options.expand_opencl_std.as_deref().unwrap_or_default());
    "legalize" ["FEATURE+...": Features]: "Rewrites the operations and types that these features, or those of --legalize, name",
        |module, options, features| lower::legalize(module, &options.target(features));
    "fold-subgroup-size" ["SIZE": u32]: "Replaces what follows from this subgroup size, or 32, with constants",
        |module, options, size| lower::fold_subgroup_size(module, options.subgroup_size(size)?);
    "lower-cooperative-matrices" ["SIZE": u32]: "Rewrites cooperative matrices as arrays and shuffles, for subgroups of this size, or 32",
        |module, options, size| {
            if !lower::has_cooperative_matrices(module) {
                return Ok(Progress::Unchanged);
            }
            lower::lower_cooperative_matrices(module, options.subgroup_size(size)?)
        };
    "combine-uniform-atomics": "Does each atomic whose address is uniform once for the subgroup",
        |module, _| lower::combine_uniform_atomics(module);
    "lower-non-uniform-access": "Replaces each access whose descriptor varies with a loop over its distinct values",
        |module, options| {
            lower::lower_non_uniform_access(module, options.back_end.as_ref().map_or(ir::Modes::all(), |it| it.uniform_descriptors))
        };
    "lower-subgroup-ops" ["SIZE": u32]: "Rewrites subgroup operations as ballots and shuffles, for subgroups of this size, or 32",
        |module, options, size| {
            let back_end = options.back_end.as_ref();
            let size = size.or_else(|| back_end?.subgroup_size).unwrap_or(32);
            lower::lower_subgroup_ops(module, size, |op| back_end.is_some_and(|it| (it.has_subgroup_op)(op)))
        };
    "narrow-relaxed": "Computes relaxed operations in 16 bits",
        |module, options| Ok(lower::narrow_relaxed(module, &options.precision.unwrap_or_default()));
    "fold-conversions": "Makes lowered inputs, outputs and texels give or take f16, where that saves a conversion",
        |module, options| Ok(lower::fold_conversions(module, &options.precision.unwrap_or_default()));
    "pair-operations": "Joins 16-bit scalar operations in vectors of two",
        |module, options| Ok(lower::pair_operations(module, &options.precision.unwrap_or_default()));
    "discard-to-demote": "Replaces terminate and kill with a demotion and a return",
        |module, _| lower::discard_to_demote(module);
    "demote-to-discard": "Replaces demote with a kill, once nothing needs the helper invocation",
        |module, _| lower::demote_to_discard(module);
    "move-to-preamble" ["BYTES": u32]: "Moves uniform work to an entry point that runs once, and stores up to this much, or 256",
        |module, options, bytes| {
            let mut preamble = options.back_end.as_ref().and_then(|it| it.preamble).unwrap_or_default();
            preamble.bytes = bytes.unwrap_or(preamble.bytes);
            Ok(lower::move_to_preamble(module, &preamble))
        };
    "reduce-control-flow": "Leaves only plain ifs and loops, with exits of one level",
        |module, _| lower::reduce_control_flow(module);
    "leave-ssa": "Replaces phis with local variables, which values share where they can",
        |module, _| lower::leave_ssa(module);

    // What only OpenCL kernels have.
    "lower-workgroup-functions": "Rewrites a kernel's work-group functions and asynchronous copies as loops and barriers",
        |module, _| lower::lower_workgroup_functions(module);
    "lower-work-item-functions": "Computes a kernel's built-ins from 32-bit system values",
        |module, _| lower::lower_work_item_functions(module);
    "expand-directed-conversions": "Rounds a kernel's conversions to floats up, down or toward zero by arithmetic",
        |module, _| Ok(lower::expand_directed_conversions(module));
    "kernel-to-compute-shader" ["ENV": TargetEnv]: "Makes a compute shader of a kernel, for this environment, that of --target-env, or Vulkan 1.3",
        |module, options, given| {
            if !module.is_kernel() {
                return Ok(Progress::Unchanged);
            }
            module.internalize()?;
            opt::remove_dead_functions(module)?;
            opt::remove_dead_variables(module, &options.optimizer)?;
            lower::kernel_to_compute_shader(module, given.or(options.target_env).map_or(ir::Version(1, 6), TargetEnv::spirv))?;
            // A shader that was no kernel is spared this second run.
            if options.optimize {
                opt::optimize(module, &options.optimizer)?;
            }
            Ok(Progress::Changed)
        };

    // Fitting images to a target.
    "split-combined-samplers" ["SET:BINDING": ir::Binding]: "Splits combined image-samplers, and adds this to each sampler's set and binding",
        |module, options, shift| {
            let by = shift.or(options.textures.split_samplers).unwrap_or(ir::Binding { set: 0, binding: 0 });
            lower::split_combined_samplers(module, |at| at.checked_add(by))
        };
    "lower-image-formats" ["FORMAT+...": TextureLowering]: "Packs the texels of these storage formats, or those of --lower-textures, in the shader",
        |module, options, given| lower::lower_image_formats(module, &given.as_ref().unwrap_or(&options.textures).missing_formats);
    "lower-textures" ["FEATURE+...": TextureLowering]: "Rewrites the image operations that these features, or those of --lower-textures, name",
        |module, options, given| lower::lower_textures(module, given.as_ref().unwrap_or(&options.textures));

    // Lowering the other derefs, for a back end.
    "lower-system-values" ["BUILT_IN+...": BuiltIns]: "Replaces loads of built-in inputs with system values, and computes these from others",
        |module, options, derived| {
            let derived = derived.map(|it| it.0).or_else(|| options.back_end.as_ref()?.lower_system_values.clone());
            lower::lower_system_values(module, &derived.unwrap_or_default())
        };
    "derive-system-values": "The same, and computes the global id, local index, subgroup count and masks",
        |module, _| lower::lower_system_values(module, DERIVED);
    "outputs-to-locals": "Keeps outputs that are read back or written in parts in locals, and stores them once",
        |module, _| lower::outputs_to_locals(module);
    "lower-stage-io": "Replaces derefs of inputs and outputs with accesses by location and component",
        |module, _| lower::lower_stage_io(module);
    "lower-handles": "Replaces derefs of images and samplers with indices into binding tables",
        |module, options| match options.back_end.as_ref().and_then(|it| it.handle_numbers.as_deref()) {
            Some(numbers) => lower::lower_handles(module, numbers),
            None => {
                let table = lower::HandleTable::new(module)?;
                lower::lower_handles(module, |b, request| table.index(b, request))
            }
        };
    "lower-constant-data": "Moves private variables that only ever hold their initializers into one read-only block",
        |module, options| lower::lower_constant_data(module, &options.layout);
    "locals-to-selects" ["BYTES": u32]: "Replaces computed indices into locals of up to this size, or 64, with chains of selects",
        |module, options, bytes| {
            lower::locals_to_selects(module, bytes.or(options.back_end.as_ref().map(|it| it.locals_to_selects)).unwrap_or(64))
        };
    "locals-to-scratch" ["RULES": LayoutRules]: "Puts indexed locals and private variables into scratch memory, laid out so, or as std430",
        |module, options, rules| {
            let rules = rules.or_else(|| options.back_end.is_some().then(|| options.layout.clone()));
            lower::locals_to_scratch(module, &rules.unwrap_or_else(LayoutRules::std430))
        };

    // Preparing for SPIR-V. Writing runs these by itself.
    "declare-sample-id": "Gives an entry point that runs per sample the input by which SPIR-V says so",
        |module, _| Ok(prepare::declare_sample_id(module));
    "raise-explicit-io": "Turns lowered accesses back into derefs of flat arrays",
        |module, _| prepare::raise_explicit_io(module);
    "widen-storage-only-types": "Moves 8- and 16-bit values that the module may only store in 32 bits",
        |module, _| prepare::widen_storage_only_types(module);
    "legalize-for-spirv": "Rewrites the operations and types that SPIR-V, or the module's capabilities, lack",
        |module, _| prepare::legalize_for_spirv(module);
    "select-opencl-std": "Rewrites a kernel's ops as the instructions of OpenCL.std that SPIR-V needs for them",
        |module, _| prepare::select_opencl_std(module);
    "expand-rounding-modes": "Rounds by arithmetic where SPIR-V cannot state a conversion's rounding mode",
        |module, _| Ok(prepare::expand_rounding_modes(module));
    "mark-non-uniform-operands": "Copies NonUniform from accesses back to the indices, pointers and handles that they use",
        |module, _| Ok(module.mark_non_uniform_operands());
    "shorten-exits": "Replaces the exits that SPIR-V lacks, such as a break out of two loops, with flags",
        |module, _| prepare::shorten_exits(module);
};

/// One of tepui's own passes, which takes its settings from its argument, or else from [`Options`].
#[derive(Debug)]
pub struct NamedPass {
    name: &'static str,
    summary: &'static str,
    usage: Option<&'static str>,
    check: fn(&str) -> Result<(), ir::Error>,
    run: fn(&mut Module, &Options, Option<&str>) -> Outcome,
}

impl NamedPass {
    /// Every pass.
    pub fn all() -> &'static [Self] {
        PASSES
    }

    /// The pass of that name.
    pub fn find(name: &str) -> Option<&'static Self> {
        PASSES.iter().find(|pass| pass.name == name)
    }

    /// Its name. A pass that has a function of its own has that function's name, in kebab case.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The form of its argument, such as `BYTES`, if it takes one. [`Pipeline::push_named`](crate::Pipeline::push_named)
    /// passes it.
    pub fn usage(&self) -> Option<&'static str> {
        self.usage
    }

    /// Runs it with no argument.
    pub fn run(&self, module: &mut Module, options: &Options) -> Result<Progress, ir::Error> {
        self.run_with(module, options, None)
    }

    pub(super) fn run_with(&self, module: &mut Module, options: &Options, argument: Option<&str>) -> Outcome {
        (self.run)(module, options, argument)
    }

    pub(super) fn check_argument(&self, argument: &str) -> Result<(), ir::Error> {
        (self.check)(argument)
    }
}
