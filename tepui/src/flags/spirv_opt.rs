//! The flags of spirv-opt that tepui has no flag of its own for. They are taken so that build scripts need no change.

use super::UsageError;
use crate::Pipeline;

/// Flags that spirv-opt hands to its validator. tepui keeps each block's layout, and holds it to no set of rules.
const VALIDATOR_FLAGS: [&str; 8] = [
    "relax-block-layout",
    "uniform-buffer-standard-layout",
    "workgroup-scalar-block-layout",
    "skip-block-layout",
    "skip-validation",
    "relax-struct-store",
    "relax-logical-pointer",
    "before-hlsl-legalization",
];

#[derive(Clone, Debug, clap::Args)]
pub(super) struct SpirvOptFlags {
    #[arg(long, hide = true, conflicts_with = "remove_unused_interface")]
    preserve_bindings: bool,

    #[arg(long, hide = true, conflicts_with = "remove_unused_interface")]
    preserve_interface: bool,

    // No pass removes a specialization constant unless it is asked to give that constant a value.
    #[arg(long = "preserve-spec-constants", hide = true)]
    _preserve_spec_constants: bool,

    #[arg(long, hide = true)]
    preserve_numeric_ids: bool,

    #[arg(long, alias = "strip-reflect", hide = true, overrides_with = "strip_nonsemantic")]
    strip_nonsemantic: bool,

    #[arg(long = "scalar-block-layout", aliases = VALIDATOR_FLAGS, hide = true, action = clap::ArgAction::Count)]
    _validator_flags: u8,
}

impl SpirvOptFlags {
    /// Refuses the flag that cannot be honoured.
    pub(super) fn check(&self) -> Result<(), UsageError> {
        let refusal = "--preserve-numeric-ids cannot be honoured: tepui's IR has no ids, so its output is numbered anew";
        if self.preserve_numeric_ids { Err(UsageError(refusal.into())) } else { Ok(()) }
    }

    /// Appends the passes that the flags ask for.
    pub(super) fn add_passes(&self, pipeline: &mut Pipeline) {
        if self.strip_nonsemantic {
            pipeline.push_named("strip-non-semantic").expect("a pass in the registry");
        }
    }

    /// Whether unused inputs, outputs and descriptors must stay, even for a target that would remove them.
    pub(super) fn preserves_variables(&self) -> bool {
        self.preserve_bindings || self.preserve_interface
    }
}
