//! What a caller can ask for, and the order of passes that gives it.

use super::Pipeline;
use crate::ir::Binding;
use crate::lower::{AccessLimits, AddressFormats, Features, LayoutRules};
use crate::opt::{self, SpecValue};

/// What to do to a module. The default does nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Values for specialization constants, by id. They become plain constants before any other pass runs.
    pub spec: Vec<(u32, SpecValue)>,
    /// Whether to optimize, both before and after lowering.
    pub optimize: bool,
    /// The optimizer's limits.
    pub optimizer: opt::Options,
    /// Whether storage buffers at different bindings are taken to be distinct unless they are declared `Aliased`.
    ///
    /// That is SPIR-V's rule. By default they may overlap unless one is `Restrict`, as GLSL allows.
    pub strict_aliasing: bool,
    /// Replaces derefs with addresses in these formats.
    pub lower_io: Option<AddressFormats>,
    /// The storage buffer that holds the address of each buffer in a global format.
    pub address_table: Option<Binding>,
    /// How shared, private and local variables are laid out when they are lowered.
    pub layout: LayoutRules,
    /// Whether to keep every access within its buffer or variable, whatever its indices.
    pub robust: bool,
    /// Whether each workgroup starts by zeroing its shared variables.
    pub zero_shared: bool,
    /// Merges and splits lowered accesses to fit these limits.
    pub shape_accesses: Option<AccessLimits>,
    /// What the legalizer takes out, after any lowering of memory.
    pub legalize: Features,
    /// Whether to remove names, source text and line numbers.
    pub strip: bool,
}

impl Options {
    /// The formats for a lowering pass: those of its argument, or else of these options, or else the defaults.
    pub(super) fn formats(&self, argument: Option<AddressFormats>) -> AddressFormats {
        let formats = argument.or_else(|| self.lower_io.clone()).unwrap_or_default();
        if self.robust { formats.bounded() } else { formats }
    }

    /// The formats that the standard pipeline will lower to, which may be none.
    pub(super) fn formats_if_lowering(&self) -> AddressFormats {
        if self.lower_io.is_some() { self.formats(None) } else { AddressFormats::logical() }
    }

    pub(super) fn limits(&self, argument: Option<AccessLimits>) -> AccessLimits {
        argument.or_else(|| self.shape_accesses.clone()).unwrap_or_default()
    }

    pub(super) fn optimizer_with(&self, change: impl FnOnce(&mut opt::Options)) -> opt::Options {
        let mut options = self.optimizer.clone();
        change(&mut options);
        options
    }
}

impl Pipeline {
    /// The passes that the options ask for, in the order that they need.
    ///
    /// A later release may add passes or change their order.
    pub fn standard(options: Options) -> Self {
        let mut lowering = Vec::new();
        if let Some(formats) = &options.lower_io {
            lowering.extend(["assign-layout", "lower-explicit-io"]);
            // Guards come before shaping: a merged access that straddled the end would lose its valid part.
            lowering.extend((options.robust && !formats.modes().is_empty()).then_some("guard-accesses"));
        }
        if options.shape_accesses.is_some() {
            lowering.push(if options.optimize { "optimize" } else { "number-values" });
            lowering.extend(["infer-alignment", "merge-accesses", "split-accesses"]);
        }
        lowering.extend((!options.legalize.is_empty()).then_some("legalize"));

        let mut passes = Vec::from_iter(options.strict_aliasing.then_some("assume-strict-aliasing"));
        passes.extend((!options.spec.is_empty()).then_some("specialize"));
        // The optimizer may assume that indices are in range, and that unwritten memory is undefined.
        // Zeroing comes first, since clamping may lower shared memory.
        passes.extend(options.zero_shared.then_some("zero-shared-memory"));
        passes.extend(options.robust.then_some("clamp-indices"));
        passes.extend(options.optimize.then_some("optimize"));
        passes.extend(&lowering);
        passes.extend((options.optimize && !lowering.is_empty()).then_some("optimize"));
        if options.shape_accesses.is_some() {
            passes.extend(["fold-offsets", "number-values", "remove-dead-code"]);
        }
        passes.extend(options.strip.then_some("strip-debug-info"));
        Self::of_named(options, &passes)
    }

    /// The passes that [`write()`](crate::write) starts with. Run them first to print, time or validate them.
    pub fn for_spirv() -> Self {
        Self::of_named(Options::default(), crate::spirv::back::prepare::PASS_NAMES)
    }
}
