//! The order of passes that gives what [`Options`] asks for.
//!
//! The optimizer runs twice: on derefs, where it is plain which accesses can alias, and on what lowering and the legalizer
//! have made. Then come the passes that it would undo.

use super::{BackEnd, Options, Pipeline};
use crate::lower::{Discard, Features};

impl Pipeline {
    /// The passes that the options ask for, in the order that they need.
    ///
    /// A later release may add passes or change their order.
    pub fn standard(options: Options) -> Self {
        let mut order = Order { options: &options, passes: Vec::new() };
        order.prepare();
        order.add_if(options.optimize, &["optimize"]);
        order.add_if(options.is_for_vulkan(), &["kernel-to-compute-shader"]);
        let before_lowering = order.passes.len();
        order.lower();
        order.add_if(options.optimize && order.passes.len() > before_lowering, &["optimize"]);
        order.finish();
        let passes = order.passes;
        Self::of_named(options, &passes)
    }

    /// The passes that [`write()`](crate::write) starts with. Run them first to print, time or validate them.
    pub fn for_spirv() -> Self {
        Self::of_named(Options::default(), crate::spirv::back::prepare::PASS_NAMES)
    }
}

/// The names of the passes that have been chosen so far.
struct Order<'o> {
    options: &'o Options,
    passes: Vec<&'static str>,
}

impl Order<'_> {
    fn add_if(&mut self, is_wanted: bool, passes: &[&'static str]) {
        if is_wanted {
            self.passes.extend(passes);
        }
    }

    /// What must come before the optimizer first runs.
    fn prepare(&mut self) {
        let options = self.options;
        let needs_whole_program = options.back_end.is_some()
            || options.entry.is_some()
            || options.is_for_vulkan()
            || options.lower_io.is_some()
            || options.zero_shared
            || options.robust
            || options.textures.split_samplers.is_some()
            || !options.textures.missing_formats.is_empty();
        self.add_if(needs_whole_program, &["internalize"]);
        self.add_if(options.entry.is_some(), &["select-entry-point"]);
        self.add_if(options.strict_aliasing, &["assume-strict-aliasing"]);
        self.add_if(!options.spec.is_empty() || !options.spec_by_name.is_empty(), &["specialize"]);
        // A specialization constant may decide which resource is used.
        self.add_if(options.back_end.is_some(), &["specialize-to-defaults"]);
        self.add_if(options.legalize_hlsl, &["legalize-hlsl"]);
        if let Some(back_end) = &options.back_end {
            self.add_if(back_end.inline_all_functions, &["inline-all-functions"]);
            // A kernel's subgroup size is not that of a shader, which is about to be folded.
            self.passes.push("lower-workgroup-functions");
            self.add_if(back_end.lower_system_values.is_some(), &["lower-work-item-functions"]);
            self.add_if(back_end.lower_stage_io, &["outputs-to-locals"]);
            // Module-level expressions over a matrix's length can be folded once that is known.
            self.add_if(
                back_end.lower_cooperative_matrices,
                &["lower-cooperative-matrices", "specialize-to-defaults"],
            );
            self.add_if(back_end.subgroup_size.is_some(), &["fold-subgroup-size"]);
            self.add_if(back_end.discard == Some(Discard::Demote), &["discard-to-demote"]);
            self.add_if(back_end.discard == Some(Discard::Terminate), &["demote-to-discard"]);
        }
        // The optimizer may assume that indices are in range, and that unwritten memory is undefined.
        // Zeroing comes first, since clamping may lower shared memory.
        self.add_if(options.zero_shared, &["zero-shared-memory"]);
        self.add_if(options.robust, &["clamp-indices"]);
    }

    /// Derefs go, mode by mode. Then accesses, operations and types shrink to the target's.
    fn lower(&mut self) {
        let options = self.options;
        self.add_if(
            options.expand_opencl_std.is_some(),
            &["expand-opencl-std", "expand-directed-conversions"],
        );
        // These follow handles back to their variables, and may take derivatives, so they come before both are lowered.
        self.add_if(options.textures.split_samplers.is_some(), &["split-combined-samplers"]);
        self.add_if(!options.textures.missing_formats.is_empty(), &["lower-image-formats"]);
        self.add_if(options.textures.rewrites_operations(), &["lower-textures"]);
        if let Some(back_end) = &options.back_end {
            self.lower_interface(back_end);
        }
        if let Some(formats) = &options.lower_io {
            // A kernel's events cannot lie in lowered memory.
            self.add_if(options.back_end.is_none(), &["lower-workgroup-functions"]);
            self.passes.extend(["assign-layout", "lower-explicit-io"]);
            // Guards come before shaping: a merged access that straddled the end would lose its valid part.
            self.add_if(options.robust && !formats.modes().is_empty(), &["guard-accesses"]);
        }
        // Locals come last, since they may hold pointers into the other modes.
        if let Some(back_end) = &options.back_end {
            self.passes.extend(["locals-to-selects", "variables-to-ssa", "remove-dead-code"]);
            self.add_if(back_end.locals_to_scratch, &["locals-to-scratch"]);
        }
        // Conversions are folded while vectors are still whole.
        self.add_if(options.precision.is_some(), &["narrow-relaxed", "fold-conversions"]);
        if options.shape_accesses.is_some() {
            self.passes.push(if options.optimize { "gather-offsets" } else { "number-values" });
            self.passes.extend(["infer-alignment", "merge-accesses", "split-accesses"]);
            // Once the legalizer has split the additions to a 64-bit address, their constants can no longer be found.
            self.add_if(!options.legalize.lacks_nothing(), &["fold-offsets"]);
        }
        // The loops come after shaping, which could not merge accesses across them.
        if let Some(back_end) = &options.back_end
            && !back_end.uniform_descriptors.is_empty()
            && back_end.subgroup_size != Some(1)
        {
            self.passes.push("lower-non-uniform-access");
            self.add_if(back_end.subgroup_size.is_some(), &["lower-subgroup-ops"]);
        }
        // All the passes above may emit arithmetic of any width.
        self.add_if(!options.legalize.lacks_nothing(), &["legalize"]);
    }

    fn lower_interface(&mut self, back_end: &BackEnd) {
        self.add_if(back_end.constant_data, &["lower-constant-data"]);
        // Lowering cannot follow a pointer through a local. The optimizer, if it has run, has removed those.
        self.add_if(!self.options.optimize, &["privates-to-locals", "variables-to-ssa"]);
        self.add_if(
            back_end.combine_uniform_atomics && back_end.subgroup_size != Some(1),
            &["combine-uniform-atomics"],
        );
        // Lowered subgroup operations read system values, which may have to be derived.
        self.add_if(back_end.subgroup_size.is_some(), &["lower-subgroup-ops"]);
        self.add_if(back_end.lower_system_values.is_some(), &["lower-system-values"]);
        // A derived system value may read the subgroup's size anew.
        self.add_if(back_end.subgroup_size.is_some(), &["fold-subgroup-size"]);
        self.add_if(back_end.lower_stage_io, &["lower-stage-io"]);
        self.add_if(back_end.lower_handles, &["lower-handles"]);
    }

    /// What the optimizer would undo, or be hindered by.
    fn finish(&mut self) {
        let options = self.options;
        let shapes = options.shape_accesses.is_some();
        // The optimizer can expose or make what the target lacks: a divisor becomes a constant, two bitcasts become one,
        // a vector's phi becomes a select. Only the legalizer knows all of that, a policy included, so it has the last word.
        let legalizes_again = options.optimize && !options.legalize.lacks_nothing();
        self.add_if(
            options.precision.is_some(),
            &["pair-operations", "simplify-composites", "remove-dead-code"],
        );
        self.add_if(legalizes_again, &["legalize"]);
        self.add_if(options.optimize && options.back_end.is_some(), &["factor-products"]);
        self.add_if(shapes, &["fold-offsets"]);
        // The pass for the late rules also numbers values and removes dead code.
        let has_late_rules = options.optimize && options.optimizer.rules.has_late_rules();
        self.add_if((shapes || legalizes_again) && !has_late_rules, &["number-values", "remove-dead-code"]);
        // An addition that a late rule has fused could no longer become an immediate offset.
        self.add_if(has_late_rules, &["apply-late-rules"]);
        // Every walk of the simplifier, even one that only numbers values, writes a shift's scalar count out as a vector. And
        // the late rules of a description that was derived from `scalar` may make what it has since been told that it lacks.
        let may_undo = Features::SCALAR_SHIFTS
            | if has_late_rules { Features::FMA | Features::BIT_FIELDS } else { Features::empty() };
        let may_be_undone = options.legalize.features().intersects(may_undo);
        self.add_if(may_be_undone && (shapes || legalizes_again), &["legalize", "remove-dead-code"]);
        self.add_if(options.optimize && options.back_end.is_some(), &["sink-instructions"]);
        // Costs are those of the machine's own instructions.
        let has_preamble = options.back_end.as_ref().is_some_and(|it| it.preamble.is_some());
        self.add_if(has_preamble, &["move-to-preamble", "remove-dead-code"]);
        self.add_if(
            options.back_end.as_ref().is_some_and(|it| it.plain_control_flow),
            &["reduce-control-flow"],
        );
        self.add_if(options.target_env.is_some(), &["check-target-env"]);
        self.add_if(options.strip, &["strip-debug-info"]);
    }
}
