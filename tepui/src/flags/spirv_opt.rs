//! The flags of spirv-opt that ask for what tepui does anyway. They are taken so that build scripts need no change.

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
#[command(about = None, long_about = None)]
pub(super) struct SpirvOptFlags {
    #[arg(long, hide = true, conflicts_with = "remove_unused_interface")]
    preserve_bindings: bool,

    #[arg(long, hide = true, conflicts_with = "remove_unused_interface")]
    preserve_interface: bool,

    // No pass removes a specialization constant unless it is asked to give that constant a value.
    #[arg(long = "preserve-spec-constants", hide = true)]
    _preserve_spec_constants: bool,

    #[arg(long = "scalar-block-layout", aliases = VALIDATOR_FLAGS, hide = true, action = clap::ArgAction::Count)]
    _validator_flags: u8,
}

impl SpirvOptFlags {
    /// Whether unused inputs, outputs and descriptors must stay, even for a target that would remove them.
    pub(super) fn preserves_variables(&self) -> bool {
        self.preserve_bindings || self.preserve_interface
    }
}
