//! The one description of a target and of what to do for it, which every pass of a pipeline reads.

use super::{BackEnd, EntrySelector, TargetEnv};
use crate::Module;
use crate::ir::{Binding, Error, OpenClFunction};
use crate::lower::{
    AccessLimits, AccessRequest, AccessShape, AddressFormats, Features, LayoutRules, Precision, Target,
    TextureLowering,
};
use crate::opt::{self, SpecValue};

/// What the target has, and what to do to a module for it. The default does nothing.
///
/// A driver fills one in, with a [`back_end`](Self::back_end), and [`Pipeline::standard`](crate::Pipeline::standard) then
/// runs all that comes before instruction selection.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The one entry point to keep. With `None`, all stay.
    pub entry: Option<EntrySelector>,
    /// Where the output must be valid. A module whose version of SPIR-V is too new for it is refused.
    ///
    /// For Vulkan, an OpenCL kernel [becomes a compute shader](crate::lower::kernel_to_compute_shader).
    pub target_env: Option<TargetEnv>,
    /// Values for specialization constants, by id. They become plain constants before any other pass runs.
    pub spec: Vec<(u32, SpecValue)>,
    /// The same by the constants' names. A value here takes the place of one for the same constant in `spec`.
    pub spec_by_name: Vec<(String, SpecValue)>,
    /// Whether to make valid Vulkan of what HLSL compilers write before they optimize.
    ///
    /// Read such a module with [`Context::read_for`](crate::Context::read_for), since the other readers refuse some of it.
    pub legalize_hlsl: bool,
    /// Whether to optimize, both before and after lowering.
    pub optimize: bool,
    /// The target's costs and budgets, and its own ops and rules.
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
    /// The operations, widths and vector lengths that the target lacks. [`Features`] convert to this with `into`.
    pub legalize: Target<'static>,
    /// Expands a kernel's `OpenCL.std` functions into plain ops, but for these, which the target has as OpenCL defines them.
    pub expand_opencl_std: Option<Vec<OpenClFunction>>,
    /// The image operations and formats that the target lacks, and whether it has combined image-samplers.
    pub textures: TextureLowering,
    /// What the target does in 16 bits. With `None`, relaxed operations keep their flag and their 32 bits.
    pub precision: Option<Precision>,
    /// What a back end that makes machine code wants lowered besides. With `None`, the result can be written as SPIR-V.
    pub back_end: Option<BackEnd>,
    /// The most instructions that the module may grow to, in the passes and then in the writer. Past that it is refused.
    ///
    /// Memory and time are in proportion. The default is 524,288, and nine for each instruction of the input.
    pub instruction_limit: Option<usize>,
    /// Whether to remove names, source text and line numbers.
    pub strip: bool,
}

impl Options {
    /// The values for the module's specialization constants, all by id.
    pub(super) fn spec_values(&self, module: &Module) -> Result<Vec<(u32, SpecValue)>, Error> {
        let mut values = self.spec.clone();
        for (name, value) in &self.spec_by_name {
            values.push((crate::opt::spec_id_by_name(module, name)?, *value));
        }
        Ok(values)
    }

    pub(super) fn is_for_vulkan(&self) -> bool {
        self.target_env.is_some_and(|it| it.vulkan().is_some())
    }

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

    /// The policy for merging and splitting accesses: the limits, and then the back end's say.
    pub(super) fn access_policy(
        &self,
        argument: Option<AccessLimits>,
    ) -> impl Fn(&Module, &AccessRequest) -> AccessShape {
        let limits = self.limits(argument);
        let policy = self.back_end.as_ref().and_then(|it| it.access_policy.as_deref());
        move |module, request| {
            let shape = limits.shape(module, request);
            policy.map_or(shape, |policy| policy(module, request, shape))
        }
    }

    /// The legalizer's target: that of the pass's argument, or else of these options.
    pub(super) fn target(&self, argument: Option<Features>) -> Target<'static> {
        let target = argument.map_or_else(|| self.legalize.clone(), Target::new);
        let target = self.precision.iter().fold(target, |target, precision| precision.keeping_pairs(target));
        if self.back_end.is_some() { target.native() } else { target }
    }

    /// The subgroup size for a pass: that of its argument, or else of the back end. With no back end it is 32.
    pub(super) fn subgroup_size(&self, argument: Option<u32>) -> Result<u32, Error> {
        let size = argument.or(self.back_end.as_ref().map_or(Some(32), |it| it.subgroup_size));
        size.ok_or_else(|| Error::invalid("it needs the back end's `subgroup_size`"))
    }

    pub(super) fn optimizer_with(&self, change: impl FnOnce(&mut opt::Options)) -> opt::Options {
        let mut options = self.optimizer.clone();
        change(&mut options);
        options
    }
}
