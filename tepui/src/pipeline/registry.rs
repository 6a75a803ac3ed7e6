//! The passes that can be asked for by name. A new pass is one more row.

use super::Options;
use crate::ir::BuiltIn;
use crate::lower::LayoutRules;
use crate::{Module, Progress, ir, lower, opt};

macro_rules! passes {
    ($($name:literal: $summary:literal, $run:expr;)*) => {
        &[$(NamedPass { name: $name, summary: $summary, run: $run }),*]
    };
}

const PASSES: &[NamedPass] = passes! {
    // Specializing and stripping.
    "specialize": "Gives specialization constants the values of --spec",
        |module, options| opt::specialize(module, &options.spec);
    "specialize-to-defaults": "Gives every specialization constant its default",
        |module, _| opt::specialize_to_defaults(module);
    "strip-debug-info": "Removes names, source text and line numbers",
        |module, _| { module.strip_debug_info(); Ok(Progress::Changed) };

    "assume-strict-aliasing": "Takes storage buffers to be distinct unless they are declared Aliased",
        |module, _| {
            let old = std::mem::replace(&mut module.environment_mut().aliasing, ir::Aliasing::Strict);
            Ok(Progress::from(old != ir::Aliasing::Strict))
        };
    // The optimizer, and its parts.
    "optimize": "Runs the whole optimizer",
        |module, options| opt::optimize(module, &options.optimizer);
    "inline-functions": "Replaces calls with the bodies of their functions",
        |module, options| opt::inline_functions(module, &options.optimizer);
    "inline-all-functions": "The same for every call, whatever its function asks",
        |module, options| opt::inline_all_functions(module, &options.optimizer);
    "remove-dead-functions": "Removes functions that no entry point reaches",
        |module, _| opt::remove_dead_functions(module);
    "remove-dead-variables": "Removes variables that nothing names",
        |module, options| opt::remove_dead_variables(module, &options.optimizer);
    "remove-dead-code": "Removes instructions that have no effect and no use",
        |module, _| opt::remove_dead_code(module);
    "privates-to-locals": "Moves private variables into the one entry point that uses them",
        |module, _| opt::privates_to_locals(module);
    "split-variables": "Splits local structs and arrays into their parts",
        |module, _| opt::split_variables(module);
    "variables-to-ssa": "Turns local variables into SSA values",
        |module, _| opt::variables_to_ssa(module);
    "simplify-derefs": "Removes casts that change nothing, and folds ptr_as_array steps",
        |module, _| opt::simplify_derefs(module);
    "rematerialize-derefs": "Rebuilds each deref chain beside its use",
        |module, _| opt::rematerialize_derefs(module);
    "repair-deref-modes": "Brings the modes of derefs into line with their variables",
        |module, _| opt::repair_deref_modes(module);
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
    "unroll-loops": "Unrolls the loops that ask for it and have a constant count",
        |module, options| opt::unroll_loops(module, &options.optimizer);
    "trim-capabilities": "Removes capabilities that the module no longer needs",
        |module, _| opt::trim_capabilities(module);

    // Lowering memory.
    "clamp-indices": "Keeps each index within its array, matrix or vector",
        |module, options| lower::clamp_indices(module, &options.formats_if_lowering());
    "zero-shared-memory": "Makes each workgroup start by zeroing its shared variables",
        |module, _| lower::zero_shared_memory(module);
    "expand-wildcard-copies": "Replaces copies through wildcards with loops",
        |module, _| lower::expand_wildcard_copies(module);
    "assign-layout": "Gives offsets and strides to memory that is about to be lowered and has none",
        |module, options| {
            let formats = options.formats();
            lower::assign_layout(module, formats.modes(), &options.layout.clone().with_pointers_of(&formats))
        };
    "lower-explicit-io": "Replaces derefs with loads and stores at computed addresses",
        |module, options| match options.address_table {
            Some(table) => lower::lower_explicit_io_through_table(module, &options.formats(), table),
            None => lower::lower_explicit_io(module, &options.formats()),
        };
    "guard-accesses": "Skips each lowered access that lies outside its buffer or variable",
        |module, _| lower::guard_accesses(module);
    "infer-alignment": "Raises the alignment of lowered accesses to what their arithmetic proves",
        |module, _| lower::infer_alignment(module);
    "merge-accesses": "Merges neighbouring loads, and neighbouring stores, into vectors",
        |module, options| {
            let limits = options.limits();
            lower::merge_accesses(module, |module, request| limits.shape(module, request))
        };
    "split-accesses": "Splits loads and stores into the sizes and alignments of --shape-accesses",
        |module, options| {
            let limits = options.limits();
            lower::split_accesses(module, |module, request| limits.shape(module, request))
        };
    "fold-offsets": "Moves constant offsets into the immediate field of --shape-accesses",
        |module, options| lower::fold_offsets(module, |_| options.limits().immediate);

    // Fitting operations and control flow to a target.
    "legalize": "Rewrites the operations and types that --legalize names",
        |module, options| lower::legalize(module, &options.legalize.into());
    "reduce-control-flow": "Leaves only plain ifs and loops, with exits of one level",
        |module, _| lower::reduce_control_flow(module);
    "leave-ssa": "Replaces phis with local variables, which values share where they can",
        |module, _| lower::leave_ssa(module);

    // Lowering the other derefs, for a back end.
    "lower-system-values": "Replaces loads of built-in inputs with system values",
        |module, _| lower::lower_system_values(module, &[]);
    "derive-system-values": "The same, and computes the global id, local index, subgroup count and masks",
        |module, _| lower::lower_system_values(module, DERIVED);
    "lower-stage-io": "Replaces derefs of inputs and outputs with accesses by location and component",
        |module, _| lower::lower_stage_io(module);
    "lower-handles": "Replaces derefs of images and samplers with indices into binding tables",
        |module, _| {
            let table = lower::HandleTable::new(module)?;
            lower::lower_handles(module, |b, request| table.index(b, request))
        };
    "locals-to-selects": "Replaces computed indices into locals of up to 64 bytes with chains of selects",
        |module, _| lower::locals_to_selects(module, 64);
    "locals-to-scratch": "Puts locals that have a computed index, and private variables, into scratch memory",
        |module, _| lower::locals_to_scratch(module, &LayoutRules::std430());
};

/// The built-ins that most hardware lacks.
const DERIVED: &[BuiltIn] = &[
    BuiltIn::GlobalInvocationId,
    BuiltIn::LocalInvocationIndex,
    BuiltIn::NumSubgroups,
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
];

/// One of tepui's own passes, which takes its settings from [`Options`].
#[derive(Debug)]
pub struct NamedPass {
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Module, &Options) -> Result<Progress, ir::Error>,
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

    /// Runs it.
    pub fn run(&self, module: &mut Module, options: &Options) -> Result<Progress, ir::Error> {
        (self.run)(module, options)
    }
}
