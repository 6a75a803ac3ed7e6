//! Runs a layout shader and a pointer shader through every valid pair of mode and format.

use std::sync::Arc;

use tepui::ir::{Binding, Mode};
use tepui::lower::{AddressFormat, AddressFormats, address_table, built_in_formats};
use tepui::{Module, Options, Pipeline};
use tepui_exec::{Job, Outcome};
use tepui_testing::{LayoutRules, assert_valid, build_shader, driver, feature_shaders, read_spirv};

#[path = "../../examples/own_format.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod own_format;

pub(crate) const TABLE: Binding = Binding { set: 7, binding: 0 };

fn valid_pairs() -> Vec<(Mode, Arc<dyn AddressFormat>)> {
    let formats = [built_in_formats(), vec![Arc::new(own_format::Slot8Offset24)]].concat();
    // The shaders here write to every mode. Constant data has tests of its own.
    let pairs = Mode::ALL
        .iter()
        .filter(|&&mode| mode != Mode::Constant)
        .flat_map(|&mode| formats.iter().map(move |format| (mode, format.clone())));
    let pairs: Vec<_> = pairs.filter(|(mode, format)| format.addressing(*mode).is_some()).collect();
    assert!(pairs.len() >= 38, "a format no longer takes some mode");
    pairs
}

fn can_be_emitted(mode: Mode, format: &dyn AddressFormat) -> bool {
    format.name() != "global32" || !matches!(mode, Mode::Ubo | Mode::Ssbo | Mode::Global)
}

pub(crate) fn compiled(mut module: Module, choose: impl FnOnce(&mut Options)) -> Module {
    let mut options = Options::default();
    options.address_table = Some(TABLE);
    choose(&mut options);
    let result = Pipeline::standard(options).validate_each(true).run(&mut module);
    result.unwrap_or_else(|error| panic!("{error}\n{module}"));
    module
}

fn lowered(module: &Module, mode: Mode, format: &Arc<dyn AddressFormat>, optimize: bool) -> Module {
    println!("{mode}={}, optimize: {optimize}", format.name());
    let formats = AddressFormats::logical().with(mode, format.clone()).unwrap();
    let mut module = compiled(module.clone(), |options| options.lower_io = Some(formats));
    if optimize {
        // Only now, or the optimizer would have left few pointers to lower.
        module = compiled(module, |options| options.optimize = true);
    }
    Module::parse(&module.to_string()).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn interpret(module: &Module, job: &Job) -> Result<Outcome, tepui_exec::Error> {
    let (mut job, entries) = (job.clone(), address_table(module).unwrap());
    job.add_address_table(TABLE, entries);
    tepui_exec::run(module, &job).map(|mut outcome| {
        outcome.buffers.pop();
        outcome
    })
}

pub(crate) fn on_the_driver(module: &Module, job: &Job) -> driver::Outcome {
    let mut job = job.clone();
    job.add_address_table(TABLE, address_table(module).unwrap());
    let words = tepui::spirv::back::write(module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    driver::run(&words, &job)
}

fn layout_shader() -> (Vec<u32>, String) {
    let numbers = |count, first: u32| Vec::from_iter((first..).take(count).map(|number| number as f32));
    let (given, far) = (numbers(52, 1), numbers(30, 100));
    let job = format!(
        r#"{{
        "push_constants": {{"u32": [0, 0, 1, 0, 1065353216, 1073741824, 1077936128, 1082130432]}},
        "buffers": [
            {{"name": "given", "binding": 0, "uniform": true, "f32": {given:?}}},
            {{"name": "first", "binding": 1, "f32": {:?}}},
            {{"name": "second", "binding": 1, "element": 1, "f32": {:?}}},
            {{"name": "links", "binding": 2, "zeros": 8, "pointers": [{{"at": 0, "to": "far"}}]}},
            {{"name": "far", "f32": {far:?}}}
        ]}}"#,
        numbers(36, 0),
        numbers(55, 300),
    );
    (build_shader("tests/shaders/layouts.comp"), job)
}

#[test]
fn the_layout_shader_gives_the_same_bytes_in_the_interpreter() {
    let (words, job) = layout_shader();
    let (module, job) = (read_spirv(&words), Job::parse(&job).unwrap());
    let original = interpret(&module, &job).unwrap();
    for (mode, format) in valid_pairs() {
        for optimize in [false, true] {
            assert_eq!(
                interpret(&lowered(&module, mode, &format, optimize), &job).unwrap().buffers,
                original.buffers
            );
        }
    }
}

#[test]
fn the_layout_shader_gives_the_same_bytes_on_the_driver() {
    let (words, job) = layout_shader();
    let (module, job) = (read_spirv(&words), Job::parse(&job).unwrap());
    let original = driver::run(&words, &job);
    for (mode, format) in valid_pairs() {
        let lowered = lowered(&module, mode, &format, false);
        if !can_be_emitted(mode, &*format) {
            assert!(tepui::write(lowered).unwrap_err().to_string().contains("which Vulkan cannot express"));
            continue;
        }
        let outcome = on_the_driver(&lowered, &job);
        for name in ["first", "second", "far"] {
            assert_eq!(outcome.words(name), original.words(name), "in `{name}`");
        }
        let written = read_spirv(&tepui::write(lowered).unwrap());
        assert_eq!(written.environment().capabilities, module.environment().capabilities);
    }
}

/// The pointer shader for a mode, and its job.
fn pointer_shader(mode: Mode) -> (Module, String) {
    const BY_BINDING: &str = "var @a: MODE $Cells [binding(0, 1)]\nvar @b: MODE $Cells [binding(0, 2)]";
    const PLAIN: &str = "var @a: MODE array<u32, 8>\nvar @b: MODE array<u32, 8>";
    const IN_BLOCKS: &str = "\n%a = deref.struct %a_block, 0\n%b = deref.struct %b_block, 0";
    const FILLED: &str = "%a = deref.var @a\nstore %a, array<u32, 8>(10, 11, 12, 13, 14, 15, 16, 17)
        %b = deref.var @b\nstore %b, array<u32, 8>(20, 21, 22, 23, 24, 25, 26, 27)";
    let (declarations, locals, find) = match mode {
        Mode::Ubo | Mode::Ssbo => {
            (BY_BINDING, "", format!("%a_block = deref.var @a\n%b_block = deref.var @b{IN_BLOCKS}"))
        }
        Mode::Global => {
            let load = "%far = deref.struct %io, 0\n%blocks = load %far";
            (
                "",
                "",
                format!("{load}\n%a_block = extract %blocks, 0\n%b_block = extract %blocks, 1{IN_BLOCKS}"),
            )
        }
        Mode::PushConstant => {
            let find = "%both = deref.var @both\n%a = deref.struct %both, 0\n%b = deref.struct %both, 1";
            ("var @both: MODE $Both", "", find.into())
        }
        Mode::Function => ("", "var @a: array<u32, 8>\nvar @b: array<u32, 8>", FILLED.into()),
        _ => (PLAIN, "", FILLED.into()),
    };
    let (write, written) = match mode {
        Mode::Ubo | Mode::PushConstant => ("%16 = load %b4", 24),
        Mode::Function | Mode::Private => ("store %chosen, 1\nstore %bytes, u8(99)\n%16 = load %b4", 99),
        _ => ("store %bytes, u8(90)\n%old = atomic.iadd %chosen, 9\n%16 = load %b4", 99),
    };
    let integers = match mode {
        Mode::Global => {
            "%address: u64 = ptr_to_int %p\n%sum64 = iadd %address, u64(8)\n%words: vec2<u32> = bitcast %sum64
             %there: ptr<global, u32> = deref.cast %words\n%17 = load %there"
        }
        _ => "%there = deref.ptr_as_array %p, 2\n%17 = load %there",
    };
    let holes = [("DECLARATIONS", declarations), ("LOCALS", locals), ("FIND", &find), ("WRITE", write)];
    let holes = holes.into_iter().chain([("INTEGERS", integers), ("MODE", mode.name())]);
    let text = holes.fold(include_str!("../shaders/pointers.tep").to_owned(), |text, (hole, filling)| {
        text.replace(hole, filling)
    });

    let (a, b) = ("0, 0, 0, 0, 10, 11, 12, 13, 14, 15, 16, 17", "20, 21, 22, 23, 24, 25, 26, 27");
    let (is_uniform, rest) = (mode == Mode::Ubo, ", 0".repeat(19));
    let job = format!(
        r#"{{
        "push_constants": {{"u32": [{a}, {b}]}},
        "buffers": [
            {{"name": "io", "binding": 0, "i32": [0, 0, 0, 0, 5, 0, 0, 0, -1, -2, -3{rest}],
              "pointers": [{{"at": 0, "to": "a"}}, {{"at": 8, "to": "b"}}]}},
            {{"name": "a", "binding": 1, "uniform": {is_uniform}, "u32": [{a}]}},
            {{"name": "b", "binding": 2, "uniform": {is_uniform}, "u32": [0, 0, 0, 0, {b}]}}
        ],
        "expect": [{{"name": "io", "at": 48,
                     "i32": [14, 13, 12, 10, 24, 86, 23, 12, 1, 0, 0, 0, 1, -3, 16, 25, {written}, 17]}}]
        }}"#
    );
    (tepui::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error}")), job)
}

#[test]
fn the_pointer_shader_gives_the_expected_values_in_the_interpreter() {
    for (mode, format) in valid_pairs() {
        let (module, job) = pointer_shader(mode);
        let job = Job::parse(&job).unwrap();
        for module in [lowered(&module, mode, &format, false), lowered(&module, mode, &format, true), module]
        {
            let checked = interpret(&module, &job).and_then(|outcome| outcome.check(&job));
            checked.unwrap_or_else(|error| panic!("{error}\n{module}"));
        }
    }
}

#[test]
fn the_pointer_shader_gives_the_expected_values_on_the_driver() {
    for (mode, format) in valid_pairs().into_iter().filter(|(mode, format)| can_be_emitted(*mode, &**format))
    {
        let (module, job) = pointer_shader(mode);
        let job = Job::parse(&job).unwrap();
        on_the_driver(&lowered(&module, mode, &format, false), &job).check(&job).unwrap();
    }
}

#[test]
fn shaped_accesses_give_the_same_bytes_on_the_driver() {
    let (words, job) = layout_shader();
    let (module, job) = (read_spirv(&words), Job::parse(&job).unwrap());
    let original = driver::run(&words, &job);
    for limits in ["", "widest=4,immediate=-8..64", "vectors=unaligned,widest=32,immediate=0..4095"] {
        let shaped = compiled(module.clone(), |options| {
            (options.optimize, options.zero_shared) = (true, true);
            options.lower_io = Some("global=global64".parse().unwrap());
            options.shape_accesses = Some(limits.parse().unwrap());
        });
        assert_valid(&tepui::spirv::back::write(&shaped).unwrap(), LayoutRules::Base);
        let outcome = on_the_driver(&shaped, &job);
        for name in ["first", "second", "far"] {
            assert_eq!(outcome.words(name), original.words(name), "in `{name}` under `{limits}`");
        }
    }
}

#[test]
fn shaders_of_every_feature_stay_valid() {
    for path in feature_shaders() {
        let words = build_shader(&path);
        let (module, rules) = (read_spirv(&words), LayoutRules::of(&words));
        for (formats, robust) in [("", false), ("ubo=global64,ssbo=global64", false), ("ubo=logical", true)] {
            println!("{} --lower-io={formats}, robust: {robust}", path.display());
            let lowered = compiled(module.clone(), |options| {
                (options.lower_io, options.robust) = (Some(formats.parse().unwrap()), robust);
            });
            assert_valid(&tepui::write(lowered).unwrap_or_else(|error| panic!("{error}")), rules);
        }
    }
}
