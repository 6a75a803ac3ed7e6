//! The compilers that are compared. Each takes words to words, and drops or clears all else that it built.
//!
//! A contender keeps what its API lets it reuse from one module to the next. Its `-fresh` form starts anew for each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hint::black_box;

use naga::{back::spv as back, front::spv as front, valid};
use rspirv::binary::Assemble;
use tepui::{Context, Options, Pipeline};

use crate::c_api::CApi;
use crate::spirv_opt::SpirvOpt;

/// Compiles a module, or gives `None` if it is refused.
type Compile = Box<dyn FnMut(&[u32]) -> Option<Vec<u32>>>;

pub(crate) struct Contender {
    pub(crate) name: &'static str,
    compile: RefCell<Compile>,
}

pub(crate) const NAMES: [&str; 13] = [
    "plain",
    "plain-fresh",
    "lower-io",
    "opt",
    "opt-fresh",
    "opt-c",
    "opt-lower",
    "scalar",
    "rspirv",
    "naga",
    "naga-fresh",
    "spirv-opt",
    "spirv-opt-fresh",
];

/// Which contenders do comparable work: the baseline, then the one that is measured against it.
pub(crate) const PAIRS: [(&str, &str); 10] = [
    ("rspirv", "plain"),
    ("naga", "plain"),
    ("naga-fresh", "plain"),
    ("naga-fresh", "plain-fresh"),
    ("plain", "lower-io"),
    ("spirv-opt", "opt"),
    ("spirv-opt-fresh", "opt-fresh"),
    ("opt", "opt-c"),
    ("opt", "opt-lower"),
    ("opt", "scalar"),
];

impl Contender {
    pub(crate) fn new(name: &'static str) -> Result<Self, String> {
        let (kind, reuses) = name.strip_suffix("-fresh").map_or((name, true), |kind| (kind, false));
        let compile = match kind {
            "plain" => tepui(reuses, |_| {}),
            "lower-io" => tepui(reuses, |options| options.lower_io = Some(Default::default())),
            "opt" => tepui(reuses, |options| options.optimize = true),
            "opt-c" => {
                let mut api = CApi::new()?;
                Box::new(move |words: &[u32]| api.optimize(words))
            }
            "opt-lower" => tepui(reuses, |options| {
                (options.optimize, options.lower_io) = (true, Some(Default::default()))
            }),
            "scalar" => scalar(),
            "rspirv" => Box::new(rspirv),
            "naga" => {
                let mut naga = Naga::new();
                Box::new(
                    move |words: &[u32]| {
                        if reuses { naga.translate(words) } else { Naga::new().translate(words) }
                    },
                )
            }
            "spirv-opt" => {
                let optimizer =
                    SpirvOpt::load(reuses).map_err(|error| format!("cannot load spirv-opt: {error}"))?;
                Box::new(move |words: &[u32]| optimizer.optimize(words))
            }
            _ => return Err(format!("there is no contender `{name}`")),
        };
        Ok(Self { name, compile: RefCell::new(compile) })
    }

    pub(crate) fn compile(&self, words: &[u32]) -> Option<Vec<u32>> {
        self.compile.borrow_mut()(words)
    }
}

/// A back end takes the module as it is, so this gives no words.
fn scalar() -> Compile {
    let (pipeline, mut context) = (Pipeline::standard(Options::scalar()), Context::new());
    Box::new(move |words| {
        let mut module = context.read_words(words).ok()?;
        pipeline.run(&mut module).ok()?;
        context.recycle(black_box(module));
        Some(Vec::new())
    })
}

fn tepui(reuses: bool, choose: impl FnOnce(&mut Options)) -> Compile {
    let mut options = Options::default();
    choose(&mut options);
    let (pipeline, mut context) = (Pipeline::standard(options), Context::new());
    if reuses {
        return Box::new(move |words| {
            let mut module = context.read_words(words).ok()?;
            pipeline.run(&mut module).ok()?;
            black_box(context.write(module)).ok()
        });
    }
    Box::new(move |words| {
        let mut module = tepui::spirv::front::read_words(words).ok()?;
        pipeline.run(&mut module).ok()?;
        black_box(tepui::write(module)).ok()
    })
}

fn rspirv(words: &[u32]) -> Option<Vec<u32>> {
    Some(black_box(rspirv::dr::load_words(words).ok()?.assemble()))
}

struct Naga {
    validator: valid::Validator,
    /// A writer for each minor version of SPIR-V.
    writers: BTreeMap<u8, back::Writer>,
}

impl Naga {
    fn new() -> Self {
        let validator = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
        Self { validator, writers: BTreeMap::new() }
    }

    /// Naga's writer needs what its validator finds. The safety code that it can add is turned off, since the others
    /// add none.
    fn translate(&mut self, words: &[u32]) -> Option<Vec<u32>> {
        let options = front::Options {
            adjust_coordinate_space: false,
            strict_capabilities: false,
            ..Default::default()
        };
        let module = front::Frontend::new(words.iter().copied(), &options).parse().ok()?;
        let info = self.validator.validate(&module).ok()?;
        let minor = (words[1] >> 8) as u8;
        let options = || back::Options {
            lang_version: (1, minor),
            flags: back::WriterFlags::empty(),
            zero_initialize_workgroup_memory: back::ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            emit_int_div_checks: false,
            ..Default::default()
        };
        let writer = match self.writers.entry(minor) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(back::Writer::new(&options()).ok()?),
        };
        let mut output = Vec::new();
        writer.write(&module, &info, None, &None, &mut output).ok()?;
        Some(black_box(output))
    }
}
