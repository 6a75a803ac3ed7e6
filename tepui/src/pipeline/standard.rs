//! What a caller can ask for, and the order of passes that gives it.

use super::Pipeline;
use crate::lower::{AddressFormats, Features};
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
    /// Replaces derefs with addresses in these formats.
    pub lower_io: Option<AddressFormats>,
    /// What the legalizer takes out, after any lowering of memory.
    pub legalize: Features,
    /// Whether to remove names, source text and line numbers.
    pub strip: bool,
}

impl Options {
    /// The formats for a lowering pass, which can also be asked for by name alone.
    pub(super) fn formats(&self) -> AddressFormats {
        self.lower_io.clone().unwrap_or_default()
    }
}

impl Pipeline {
    /// The passes that the options ask for, in the order that they need.
    pub fn standard(options: Options) -> Self {
        let mut lowering = Vec::new();
        if options.lower_io.is_some() {
            lowering.extend(["assign-layout", "lower-explicit-io"]);
        }
        lowering.extend((!options.legalize.is_empty()).then_some("legalize"));

        let mut passes = Vec::new();
        passes.extend((!options.spec.is_empty()).then_some("specialize"));
        passes.extend(options.optimize.then_some("optimize"));
        passes.extend(&lowering);
        passes.extend((options.optimize && !lowering.is_empty()).then_some("optimize"));
        passes.extend(options.strip.then_some("strip-debug-info"));
        Self::of_named(options, &passes)
    }
}
