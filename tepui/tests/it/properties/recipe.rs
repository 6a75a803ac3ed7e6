//! Random options, and a random order of passes.

use fastrand::Rng;
use tepui::ir::{Mode, Op};
use tepui::lower::{AddressFormats, Features, LayoutRules, built_in_formats};
use tepui::opt::SpecValue;
use tepui::spirv::back::prepare::PASS_NAMES;
use tepui::{Module, NamedPass, Options, Pipeline};

use crate::address_formats::TABLE;

/// The passes whose results SPIR-V cannot express, or only with new capabilities. They come last, so that what
/// precedes them is written too.
pub(super) const FOR_BACK_ENDS: &[&str] = &[
    "lower-constant-data",
    "fold-subgroup-size",
    "combine-uniform-atomics",
    "lower-non-uniform-access",
    "lower-subgroup-ops",
    "lower-system-values",
    "derive-system-values",
    "lower-stage-io",
    "lower-handles",
    "narrow-relaxed",
    "fold-conversions",
    "pair-operations",
    "discard-to-demote",
    "demote-to-discard",
    "move-to-preamble",
];

#[derive(Debug)]
pub(super) struct Recipe {
    /// Whether the program is first written as SPIR-V and read back, so that the passes get what the reader makes.
    pub(super) starts_from_spirv: bool,
    /// Whether a pass that reports no progress is checked to have made none, which takes longer than most passes.
    pub(super) checks_progress: bool,
    pub(super) options: Options,
    pub(super) passes: Vec<&'static str>,
    /// What runs after the module has been written.
    pub(super) last_passes: Vec<&'static str>,
}

impl Recipe {
    pub(super) fn new(seed: u64, module: &Module) -> Self {
        let rng = &mut Rng::with_seed(!seed);
        let options = options(rng, module);
        let pipeline = Pipeline::standard(options.clone());
        let standard = pipeline.passes().map(|name| NamedPass::find(name).unwrap().name());
        let mut random = |counts| {
            let mut names: Vec<_> = NamedPass::all().iter().map(NamedPass::name).collect();
            names.retain(|name| {
                !FOR_BACK_ENDS.contains(name)
                    && (!PASS_NAMES.contains(name) || *name == "expand-wildcard-copies")
            });
            let count = rng.usize(counts);
            (0..count).map(|_| names[rng.usize(..names.len())]).collect::<Vec<_>>()
        };
        let mut passes: Vec<_> = match seed % 4 {
            0 => standard.collect(),
            1 => [random(0..=4), standard.collect()].concat(),
            2 => [standard.collect(), random(1..=6)].concat(),
            _ => random(10..=40),
        };
        // The manual has guards come before accesses are widened, since a whole word may pass the end of its block.
        if options.shape_accesses.as_ref().is_some_and(|limits| limits.narrowest > 1) {
            let mut is_widened = false;
            passes.retain(|&name| {
                is_widened |= name == "split-accesses";
                !(is_widened && matches!(name, "guard-accesses" | "clamp-indices"))
            });
        }
        // The writer's first passes have work only at this point, so chance alone would rarely show them any.
        if seed.is_multiple_of(4) {
            passes.extend(["raise-explicit-io", "widen-storage-only-types"]);
        }
        let mut last_passes = Vec::new();
        if rng.u8(..4) == 0 {
            last_passes.extend(FOR_BACK_ENDS);
            rng.shuffle(&mut last_passes);
            last_passes.extend(rng.bool().then_some("optimize"));
        }
        Self {
            starts_from_spirv: rng.bool(),
            checks_progress: rng.u8(..4) == 0,
            options,
            passes,
            last_passes,
        }
    }
}

pub(super) fn options(rng: &mut Rng, module: &Module) -> Options {
    let mut options = Options::default();
    options.optimize = rng.u8(..3) != 0;
    options.strict_aliasing = rng.bool();
    [options.robust, options.zero_shared, options.strip, options.optimizer.remove_unused_interface] =
        [(); 4].map(|()| rng.u8(..4) == 0);
    if rng.u8(..4) == 0 {
        (options.optimizer.inline_growth, options.optimizer.unroll_growth) =
            (rng.usize(..200), rng.usize(..200));
    }
    options.optimizer.unroll_size = [0, 0, 64, 1024][rng.usize(..4)];
    options.optimizer.for_size = rng.u8(..6) == 0;
    if rng.u8(..3) == 0 {
        // The job gives no value, so only the default keeps the results.
        let default = |inst| match module.op(inst) {
            Op::SpecConstant(id) => Some((id, SpecValue::Bits(module.as_bits(module.operand(inst, 0))?))),
            _ => None,
        };
        options.spec = module.insts(module.globals()).filter_map(default).collect();
    }
    options.layout = [LayoutRules::scalar, LayoutRules::std430, LayoutRules::std140][rng.usize(..3)]();
    if rng.u8(..4) != 0 {
        let formats = if rng.bool() { AddressFormats::default() } else { formats(rng) };
        let needs_table = formats.has_device_addresses(Mode::Ubo) || formats.has_device_addresses(Mode::Ssbo);
        (options.lower_io, options.address_table) = (Some(formats), needs_table.then_some(TABLE));
        if rng.u8(..3) == 0 {
            let (narrowest, widest) = (1 << rng.u8(..3), 4 << rng.u8(..4));
            let vectors = ["aligned", "unaligned"][rng.usize(..2)];
            let immediate = ["0..0", "0..4095", "-128..127"][rng.usize(..3)];
            let limits =
                format!("narrowest={narrowest},widest={widest},vectors={vectors},immediate={immediate}");
            options.shape_accesses = Some(limits.parse().unwrap());
        }
    }
    if rng.bool() {
        let one_in = rng.u8(1..8);
        options.legalize =
            Features::names().filter(|_| rng.u8(..one_in) == 0).map(|row| row.1).collect::<Features>().into();
    }
    if rng.bool() {
        // The others need capabilities or fields that the programs lack.
        options.textures = "projection,fetch-offsets".parse().unwrap();
        options.textures.split_samplers = rng.bool().then_some(tepui::ir::Binding { set: 0, binding: 0 });
    }
    options
}

fn formats(rng: &mut Rng) -> AddressFormats {
    use Mode::*;
    [Ubo, Ssbo, Shared, PushConstant, Global, Function, Private].into_iter().fold(
        AddressFormats::logical(),
        |all, mode| {
            // SPIR-V has no device addresses of 32 bits.
            let fitting: Vec<_> = built_in_formats()
                .into_iter()
                .filter(|it| it.addressing(mode).is_some() && it.name() != "global32")
                .collect();
            match rng.u8(..3) {
                0 => all,
                _ => all.with(mode, rng.choice(fitting).unwrap()).unwrap(),
            }
        },
    )
}
