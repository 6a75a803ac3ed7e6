//! The built-in target `scalar`: a typical GPU, described as any driver would describe its own.

use super::{BackEnd, Options};
use crate::ir::{AluOp, Modes};
use crate::lower::{AccessLimits, Features, Target, TextureFeatures};
use crate::opt::rules::{FUSE_BIT_FIELDS, FUSE_FMA, RuleSet, SCALAR_ALGEBRA, SCALAR_LATE_ALGEBRA};

/// What the machine lacks.
const LACKS: Features = Features::SCALARIZE
    .union(Features::SPIRV.difference(Features::SCALE_SPLATS))
    .union(Features::VECTOR_BITCASTS)
    .union(Features::SPLIT_INT64)
    .union(Features::CONSTANT_DIVISION)
    .union(Features::INTEGER_DIVISION)
    .union(Features::FLOAT_DIVISION)
    .union(Features::UNIT_CLAMPS)
    .union(Features::SIGNED_MODULO)
    .union(Features::DYNAMIC_LANES)
    .union(Features::FLOAT_FORMULAS)
    .union(Features::FLOAT_REMAINDERS)
    .union(Features::EXPONENTIALS)
    .union(Features::INVERSE_TRIGONOMETRY)
    .union(Features::LDEXP)
    .union(Features::FREXP)
    .union(Features::QUANTIZE)
    .union(Features::DOUBLE_DIVISION)
    .union(Features::PACKING);

impl Options {
    /// Everything that a driver for a typical scalar GPU would run. This is the command's `--target scalar`, and a
    /// good start for the description of a real machine.
    ///
    /// ```
    /// use tepui::{Options, Pipeline};
    ///
    /// let mut module = tepui::read(&std::fs::read("../shaders/particles.spv")?)?;
    /// Pipeline::standard(Options::scalar()).run(&mut module)?;
    /// assert!(!module.all_insts().any(|inst| module.op(inst).is_deref()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scalar() -> Self {
        let mut limits = AccessLimits::default();
        (limits.aligned_vectors, limits.immediate) = (false, 0..=4095);
        let mut options = Self {
            optimize: true,
            strict_aliasing: true,
            lower_io: Some("global=global64".parse().expect("the format is built in")),
            shape_accesses: Some(limits),
            expand_opencl_std: Some(vec![crate::ir::OpenClFunction::Fma]),
            legalize: Target::new(LACKS).except(AluOp::Fract, Features::FLOAT_FORMULAS),
            back_end: Some(BackEnd {
                subgroup_size: Some(32),
                has_subgroup_op: |_| true,
                combine_uniform_atomics: true,
                lower_cooperative_matrices: true,
                uniform_descriptors: Modes::UBO | Modes::SSBO | Modes::UNIFORM,
                ..BackEnd::default()
            }),
            ..Self::default()
        };
        options.textures.features = TextureFeatures::PROJECTION
            | TextureFeatures::LOD_OUTSIDE_FRAGMENT
            | TextureFeatures::FETCH_OFFSETS
            | TextureFeatures::FOUR_OFFSETS;
        options.optimizer.unroll_size = 1536;
        let rules = RuleSet::new().with_early(SCALAR_ALGEBRA);
        let rules = rules.and_then(|it| {
            [SCALAR_LATE_ALGEBRA, FUSE_BIT_FIELDS, FUSE_FMA].into_iter().try_fold(it, RuleSet::with_late)
        });
        options.optimizer.rules = rules.expect("the rules are well formed");
        options.optimizer.remove_unused_interface = true;
        options
    }
}
