//! Each reader with everything behind it. The fuzzer in `fuzz/` is built on this file too.
//!
//! A target panics at a fault, and says whether its input got past the reader. Any refusal will do, except one that
//! blames a pass. The input holds the seed that picks the passes: SPIR-V as its generator's number, text as its
//! first line, and the binary form as its second half.

use std::sync::LazyLock;

use fastrand::Rng;
use tepui::ir::analysis::{Cfg, Divergence, Liveness, Registers};
use tepui::ir::{Binding, Mode};
use tepui::lower::{AddressFormats, Features, LayoutRules, Summary, built_in_formats};
use tepui::reflect::Reflection;
use tepui::{Error, Module, NamedPass, Options, Pipeline};
use tepui_exec::{Job, Program};
use tepui_memory_model::{LitmusTest, Model, SourceError, Subject, explore};
use tepui_testing::reseal_binary;

/// What starts a module's text, and so ends the job that comes before it.
pub(crate) const MODULE_START: &str = "tepui 1";

/// The word of a SPIR-V header that holds the seed.
pub(crate) const SEED_WORD: usize = 2;

pub(crate) fn spirv(bytes: &[u8]) -> bool {
    let Ok(module) = tepui::spirv::front::read(bytes).map_err(drop_message) else { return false };
    module.validate().unwrap_or_else(|error| panic!("the reader gave an invalid module: {error}"));
    compile(module, rng_of(&bytes[4 * SEED_WORD..][..4]));
    true
}

pub(crate) fn text(bytes: &[u8]) -> bool {
    let Ok(module) = tepui::read(bytes).map_err(drop_message) else { return false };
    compile(module, rng_of(bytes.split(|&byte| byte == b'\n').next().unwrap_or_default()));
    true
}

/// The binary form, whatever its header says. The loader does not validate, so this does.
pub(crate) fn binary(bytes: &[u8]) -> bool {
    let Ok(module) = Module::from_binary(&reseal_binary(bytes)).map_err(drop_message) else { return false };
    let Ok(()) = module.validate().map_err(drop_message) else { return false };
    let stored = module.to_binary();
    let loaded =
        Module::from_binary(&stored).unwrap_or_else(|error| panic!("its own bytes are refused: {error}"));
    assert!(loaded.to_string() == module.to_string(), "loading changes it:\n{module}\n{loaded}");
    assert!(loaded.to_binary() == stored, "loading changes its bytes:\n{module}");
    compile(module, rng_of(&stored[stored.len() / 2..]));
    true
}

/// A job, followed by the text of its module.
pub(crate) fn job(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (job, module) = text.split_at(text.find(MODULE_START).unwrap_or(text.len()));
    let (Ok(mut job), Ok(module)) = (Job::parse(job), Module::parse(module)) else { return false };
    // A job may ask for a long run, which is no fault.
    if job.buffers.iter().any(|buffer| buffer.bytes.len() > 1 << 20) {
        return true;
    }
    job.workgroups = job.workgroups.map(|count| count.min(2));
    (job.invocations, job.step_limit) = (job.invocations.min(16), job.step_limit.min(5000));
    job.robust_buffer_access = bytes.len().is_multiple_of(2);
    if let Ok(outcome) = tepui_exec::run(&module, &job).map_err(drop_message) {
        drop((outcome.check(&job), outcome.to_json()));
    }
    let seed = bytes.len().is_multiple_of(3).then_some(bytes.len() as u64);
    if let Ok(report) = Program::new(&module, &job).and_then(|it| it.find_races(seed)).map_err(drop_message) {
        report.races.iter().for_each(drop_message);
    }
    search(&Subject::new(module, job), &VULKAN);
    true
}

pub(crate) fn litmus(bytes: &[u8]) -> bool {
    let test = LitmusTest::parse("test", &String::from_utf8_lossy(bytes));
    let Ok(test) = test.map_err(points_at_its_place) else { return false };
    let module = test.subject().module();
    module.validate().unwrap_or_else(|error| panic!("the reader gave an invalid module: {error}"));
    let models = [&*VULKAN, &*PTX, &*OPENCL];
    let model = models.into_iter().find(|model| model.unused_tags(test.subject()).is_ok()).unwrap_or(&VULKAN);
    drop(test.judge(model, &brief()));
    search(test.subject(), model);
    true
}

pub(crate) fn cat(bytes: &[u8]) -> bool {
    static TESTS: LazyLock<[LitmusTest; 4]> = LazyLock::new(|| {
        let herd = include_str!("../../../../memory-model/samples/message-passing.litmus");
        let khronos = include_str!("../../../../memory-model/samples/message-passing.test");
        let ptx = include_str!("../../../../memory-model/samples/ptx-lock.litmus");
        let opencl = include_str!("../../../../memory-model/samples/opencl-message-passing.litmus");
        [herd, khronos, ptx, opencl].map(|text| LitmusTest::parse("test", text).unwrap())
    });
    let model = Model::parse("model", &String::from_utf8_lossy(bytes));
    let Ok(model) = model.map_err(points_at_its_place) else { return false };
    drop(TESTS[bytes.len() % TESTS.len()].judge(&model, &brief()).map_err(drop_message));
    search(TESTS[0].subject(), &model);
    true
}

static VULKAN: LazyLock<Model> = LazyLock::new(Model::vulkan);
static PTX: LazyLock<Model> = LazyLock::new(|| {
    Model::parse("ptx", include_str!("../../../../memory-model/samples/ptx-lite.cat")).unwrap()
});
static OPENCL: LazyLock<Model> = LazyLock::new(|| {
    Model::parse("opencl", include_str!("../../../../memory-model/samples/opencl-lite.cat")).unwrap()
});

fn brief() -> tepui_memory_model::Options {
    let mut options = tepui_memory_model::Options::default();
    options.budget = 100;
    options
}

fn search(subject: &Subject, model: &Model) {
    let Ok(report) = explore(subject, model, &brief()).map_err(drop_message) else { return };
    for outcome in report.outcomes.iter().take(2) {
        drop((outcome.to_string(), outcome.witness.to_string(), outcome.witness.to_dot()));
    }
}

/// Making the message is part of refusing.
fn drop_message(error: impl ToString) {
    assert!(!error.to_string().is_empty());
}

fn points_at_its_place(error: SourceError) {
    assert!(error.to_string().ends_with('^'), "{error}");
}

fn rng_of(seed: &[u8]) -> Rng {
    Rng::with_seed(seed.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(257).wrapping_add(byte.into())))
}

fn compile(mut module: Module, mut rng: Rng) {
    let mut pipeline = Pipeline::standard(options(&mut rng));
    for _ in 0..rng.usize(..8).saturating_sub(2) {
        pipeline.push_named(rng.choice(NamedPass::all()).unwrap().name()).unwrap();
    }
    match pipeline.validate_each(true).run(&mut module) {
        Err(error @ Error::Broken { .. }) => panic!("{error}\n{pipeline:?}"),
        // What a refusal leaves is still fit to be printed.
        Err(error) => return drop((error.to_string(), module.to_string())),
        Ok(_) => {}
    }
    match rng.u8(..4) {
        0 => {
            let text = module.to_string();
            tepui::read(text.as_bytes()).unwrap_or_else(|error| panic!("its text is refused: {error}"));
        }
        1 => analyze(&module),
        _ => {}
    }
    drop(tepui::write(module).map_err(drop_message));
}

/// What a driver's back end would ask.
fn analyze(module: &Module) {
    drop((Reflection::of(module), module.to_dot()));
    for entry in module.entry_points() {
        drop(Summary::of(module, entry));
    }
    let divergence = Divergence::new(module);
    for function in module.functions() {
        let cfg = Cfg::new(module, function);
        drop(Liveness::check_size(&cfg).map(|()| Registers::for_subgroups(&cfg, &divergence)));
    }
}

fn options(rng: &mut Rng) -> Options {
    if rng.u8(..6) == 0 {
        return Options::scalar();
    }
    let mut options = Options::default();
    (options.optimize, options.lower_io) = (rng.bool(), rng.bool().then(|| formats(rng)));
    let needs_table =
        |mode| options.lower_io.as_ref().is_some_and(|formats| formats.has_device_addresses(mode));
    let needs_table = needs_table(Mode::Ubo) || needs_table(Mode::Ssbo);
    options.address_table = needs_table.then_some(Binding { set: 7, binding: 0 });
    options.layout = [LayoutRules::scalar, LayoutRules::std430, LayoutRules::std140][rng.usize(..3)]();
    let features: Vec<_> = Features::names().map(|(_, features, _)| features).collect();
    let share = [0, 0, 0, 0, 16, 128][rng.usize(..6)];
    options.legalize = features.into_iter().filter(|_| rng.u8(..) < share).collect::<Features>().into();
    let limits =
        ["", "narrowest=4", "widest=4,immediate=-8..64", "widest=32,vectors=unaligned"][rng.usize(..4)];
    let mut rarely = || rng.u8(..6) == 0;
    options.shape_accesses = rarely().then(|| limits.parse().unwrap());
    (options.robust, options.zero_shared, options.strip) = (rarely(), rarely(), rarely());
    (options.optimizer.remove_unused_interface, options.optimizer.for_size) = (rarely(), rarely());
    options.legalize_hlsl = rarely();
    options.target_env = rarely().then(|| "vulkan1.3".parse().unwrap());
    options
}

fn formats(rng: &mut Rng) -> AddressFormats {
    let modes = [
        Mode::Ubo,
        Mode::Ssbo,
        Mode::Global,
        Mode::Shared,
        Mode::PushConstant,
        Mode::Function,
        Mode::Private,
    ];
    let all: Vec<_> = built_in_formats().into_iter().collect();
    (0..rng.usize(..16)).fold(AddressFormats::default(), |formats, _| {
        let (mode, format) = (modes[rng.usize(..modes.len())], all[rng.usize(..all.len())].clone());
        formats.clone().with(mode, format).unwrap_or(formats)
    })
}
