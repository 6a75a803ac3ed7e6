//! Whole shaders through the example back end, against their jobs and against the interpreter.

use std::fs;

use tepui::Module;
use tepui::exec::{Buffer, Job, Outcome};
use tepui_testing::{Features, RandomProgram, hazards, seeds_or, to_bytes};

fn emulate(module: Module, job: &Job) -> Result<Outcome, Box<dyn std::error::Error>> {
    let kernel = simt::compile(module, job)?;
    Ok(Outcome::of_buffers(job, simt::run(&kernel, job).map_err(|error| format!("{kernel}\n{error}"))?))
}

#[test]
fn every_hazard_gives_its_expected_values() {
    for case in hazards() {
        let job = Job::parse(&fs::read_to_string(case.path().with_extension("json")).unwrap()).unwrap();
        let outcome = emulate(tepui::read(&to_bytes(&case.spirv())).unwrap(), &job);
        let checked = outcome.and_then(|outcome| Ok(outcome.check(&job)?));
        checked.unwrap_or_else(|error| panic!("{}: {error}", case.path().display()));
    }
}

fn assert_agrees(seed: u64, mut program: RandomProgram) {
    // Addresses end up in buffers, so the interpreter must use the machine's.
    for (index, buffer) in program.job.buffers.iter_mut().enumerate() {
        buffer.address = Some(simt::address_of(index));
    }
    let outcome = emulate(program.module.clone(), &program.job);
    let kept = outcome.and_then(|outcome| Ok(outcome.keeps(&program.outcome())?));
    kept.unwrap_or_else(|error| panic!("{}\n{error}\nseed {seed}", program.module));
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    // The machine runs compute shaders on buffers. Its floats and atomics have 32 bits, and it has no float modes.
    let lacking = Features::IMAGES
        | Features::STAGE_IO
        | Features::DOUBLES
        | Features::WIDE_ATOMICS
        | Features::NARROW_STORAGE
        | Features::FLOAT_MODES;
    seeds_or(0..20).for_each(|seed| assert_agrees(seed, RandomProgram::new(seed, Features::all() - lacking)));
}

/// These keep many values in scalar registers, across branches that only some lanes take.
#[test]
fn branching_programs_agree_with_the_interpreter() {
    for seed in seeds_or(0..60) {
        let mut program = RandomProgram::branching(seed, Features::CALLS | Features::SUBGROUPS);
        program.job.subgroup_size = 4 << (seed % 4);
        assert_agrees(seed, program);
    }
}

/// A kernel of eight invocations, each of which stores the `%result` of `body` in its own word.
fn kernel(declarations: &str, body: &str) -> (Module, Job) {
    let text = format!(
        r#"tepui 1
        {declarations}
        struct $Out block {{ words: array<u32, 8, stride(4)> [offset(0)] }}
        var @out: ssbo $Out [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(8, 1, 1)]
        fn @main() {{
          %input = deref.var @id
          %id = load %input
          %out = deref.var @out
          %words = deref.struct %out, 0
          %word = deref.array %words, %id
          {body}
          store %word, %result
          return
        }}"#
    );
    (Module::parse(&text).unwrap(), Job::new([Buffer::of_words("out", &[0; 8]).bound_at(0, 0)]))
}

fn results(declarations: &str, body: &str) -> Vec<u32> {
    let (module, job) = kernel(declarations, body);
    emulate(module, &job).unwrap().buffers[0].words()
}

#[test]
fn module_level_expressions_become_immediates() {
    assert_eq!(
        results("@wide: u32 = uconvert u16(500)", "%result = iadd %id, @wide"),
        Vec::from_iter(500..508)
    );
}

#[test]
fn a_long_array_goes_through_scratch_as_one_value() {
    let body = "var @first: array<u32, 100>
        var @second: array<u32, 100>
        %first = deref.var @first
        %second = deref.var @second
        %written = deref.array %first, %id
        store %written, %id
        %whole = load %first
        store %written, 99
        store %second, %whole
        %own = load %word
        %index = iadd %id, %own
        %read = deref.array %second, %index
        %result = load %read";
    assert_eq!(results("", body), Vec::from_iter(0..8));
}

#[test]
fn uniform_values_take_scalar_registers() {
    let body = "%first = deref.array %words, 0
        %shared = load %first
        %square = imul %shared, %shared
        %result = ixor %square, %id";
    let (module, job) = kernel("", body);
    let assembly = simt::compile(module, &job).unwrap().to_string();
    assert!(["load.global.b32 s", "mul s", "xor v"].iter().all(|line| assembly.contains(line)), "{assembly}");
}

#[test]
fn what_the_machine_lacks_is_refused() {
    let (module, job) =
        kernel("", "%double: f64 = utof %id\n %root = sqrt %double\n %result: u32 = ftou %root");
    let error = simt::compile(module, &job).unwrap_err().to_string();
    assert!(
        error.contains("utof") && error.ends_with("the machine has no doubles or half floats"),
        "{error}"
    );
}
