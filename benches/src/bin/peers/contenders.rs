//! The compilers that are compared. Each takes words to words, and drops all else that it built.

use std::hint::black_box;

use rspirv::binary::Assemble;
use tepui::{Options, Pipeline};

use crate::spirv_opt::SpirvOpt;

/// Compiles a module, or gives `None` if it is refused.
type Compile = Box<dyn Fn(&[u32]) -> Option<Vec<u32>>>;

pub(crate) struct Contender {
    pub(crate) name: &'static str,
    pub(crate) compile: Compile,
}

pub(crate) const NAMES: [&str; 7] = ["plain", "lower-io", "opt", "opt-lower", "rspirv", "naga", "spirv-opt"];

/// Which contenders do comparable work: the baseline, then the one that is measured against it.
pub(crate) const PAIRS: [(&str, &str); 5] = [
    ("rspirv", "plain"),
    ("naga", "plain"),
    ("plain", "lower-io"),
    ("spirv-opt", "opt"),
    ("opt", "opt-lower"),
];

impl Contender {
    pub(crate) fn new(name: &'static str) -> Result<Self, String> {
        let compile = match name {
            "plain" => tepui(|_| {}),
            "lower-io" => tepui(|options| options.lower_io = Some(Default::default())),
            "opt" => tepui(|options| options.optimize = true),
            "opt-lower" => {
                tepui(|options| (options.optimize, options.lower_io) = (true, Some(Default::default())))
            }
            "rspirv" => Box::new(rspirv),
            "naga" => Box::new(naga),
            "spirv-opt" => {
                let optimizer =
                    SpirvOpt::load().map_err(|error| format!("cannot load spirv-opt: {error}"))?;
                Box::new(move |words: &[u32]| optimizer.optimize(words))
            }
            _ => return Err(format!("there is no contender `{name}`")),
        };
        Ok(Self { name, compile })
    }
}

fn tepui(choose: impl FnOnce(&mut Options)) -> Compile {
    let mut options = Options::default();
    choose(&mut options);
    let pipeline = Pipeline::standard(options);
    Box::new(move |words| {
        let mut module = tepui::spirv::front::read_words(words).ok()?;
        pipeline.run(&mut module).ok()?;
        black_box(tepui::write(module)).ok()
    })
}

fn rspirv(words: &[u32]) -> Option<Vec<u32>> {
    Some(black_box(rspirv::dr::load_words(words).ok()?.assemble()))
}

/// Naga's writer needs what its validator finds. The safety code that it can add is turned off, since the
/// others add none.
fn naga(words: &[u32]) -> Option<Vec<u32>> {
    use naga::{back::spv as back, front::spv as front, valid};
    let options =
        front::Options { adjust_coordinate_space: false, strict_capabilities: false, ..Default::default() };
    let module = front::Frontend::new(words.iter().copied(), &options).parse().ok()?;
    let mut validator = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
    let info = validator.validate(&module).ok()?;
    let options = back::Options {
        lang_version: (1, (words[1] >> 8) as u8),
        flags: back::WriterFlags::empty(),
        zero_initialize_workgroup_memory: back::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    black_box(back::write_vec(&module, &info, &options, None)).ok()
}
