//! OpenCL kernels: read, optimized, written, stored and run.

use tepui::ir::{AluOp, Op};
use tepui::{Module, Options, Pipeline};
use tepui_exec::{self as exec, FindingKind, Job, Outcome};
use tepui_testing::{LayoutRules, count_if, disassemble, kernels, read_spirv, through_spirv};

fn optimized(mut module: Module) -> Module {
    let mut options = Options::default();
    options.optimize = true;
    Pipeline::standard(options).validate_each(true).run(&mut module).unwrap();
    module
}

/// Runs the job on the module in every form, and gives the outcome that they agree on.
#[track_caller]
fn assert_runs(module: &Module, job: &Job) -> Outcome {
    let (original, optimized) = (exec::run(module, job).unwrap(), optimized(module.clone()));
    original.check(job).unwrap();
    for module in [module, &optimized] {
        let text = module.to_string();
        let stored = [Module::parse(&text).unwrap(), Module::from_binary(&module.to_binary()).unwrap()];
        stored.iter().for_each(|loaded| assert_eq!(loaded.to_string(), text));
        for form in stored.iter().chain([&through_spirv(module, LayoutRules::Base)]) {
            exec::run(form, job)
                .and_then(|it| it.keeps(&original))
                .unwrap_or_else(|error| panic!("{form}\n{error}"));
        }
    }
    original
}

pub(crate) fn kernel(declarations: &str, parameters: &str, body: &str) -> Module {
    let text = format!(
        "tepui 1\n memory_model opencl\n capability Kernel\n {declarations}\n entry kernel \"main\" @main\n fn @main({parameters}) {{\n{body}\n}}"
    );
    Module::parse(&text).unwrap()
}

/// A job with these arguments and one buffer, `data`, of four words that count from 1.
fn job(arguments: &str, expected: &str) -> Job {
    let buffers = r#""buffers": [{"name": "data", "u32": [1, 2, 3, 4]}]"#;
    let expect = format!(r#""expect": [{{"name": "data", "u32": [{expected}]}}]"#);
    Job::parse(&format!(r#"{{"arguments": [{arguments}], {buffers}, {expect}}}"#)).unwrap()
}

const DATA: &str = r#"{"buffer": "data"}"#;

#[test]
fn what_clang_writes_gives_its_results_in_every_form() {
    let mut printed = String::new();
    for case in kernels() {
        let module = read_spirv(&case.spirv());
        printed += &assert_runs(&module, &case.job()).printed;
        let written = through_spirv(&module, LayoutRules::Base);
        assert_eq!(written.types().pointer_bits(), module.types().pointer_bits());
        assert_eq!(written.environment().capabilities, module.environment().capabilities);
        assert_eq!(tepui::reflect::Reflection::of(&module).unwrap().entry_points.len(), 1);
    }
    assert_eq!(printed, "is  2.50|-300|a,ff%\n");
}

#[test]
fn arguments_may_alias_unless_one_is_restrict() {
    let body = "store %a, 5\n store %b, 6\n %x = load %a\n %y = iadd %x, 1\n store %b, %y";
    let plain = kernel("", "%a: ptr<global, u32>, %b: ptr<global, u32>", body);
    assert_runs(&plain, &job(&format!("{DATA}, {DATA}"), "7"));
    let restrict = kernel("", "%a: ptr<global, u32> [FuncParamAttr(4)], %b: ptr<global, u32>", body);
    assert_eq!(count_if(&optimized(restrict), |op| matches!(op, Op::Load(_))), 0);
}

#[test]
fn floats_are_exact_unless_they_say_otherwise() {
    let adds = |flags| {
        let body = format!("%y = fadd %x, 0.0 {flags}\n store %out, %y");
        let module = optimized(through_spirv(
            &kernel("", "%out: ptr<global, f32>, %x: f32", &body),
            LayoutRules::Base,
        ));
        count_if(&module, |op| op == AluOp::FAdd.into())
    };
    assert_eq!(adds(""), 1);
    assert_eq!(
        adds("[exact, allow(no_nan|no_inf|no_signed_zero|reciprocal|contract|reassociate|transform)]"),
        0
    );
}

#[test]
fn a_callee_can_write_a_local_whose_address_it_gets_as_an_integer() {
    let callee = "fn @set(%address: u64) [dont_inline] {\n %p: ptr<function, u32> = deref.cast %address\n store %p, 9\n }";
    let body = "var @own: u32\n %p = deref.var @own\n store %p, 8\n %address: u64 = ptr_to_int %p
                call @set(%address)\n %x = load %p\n store %out, %x";
    assert_runs(&kernel(callee, "%out: ptr<global, u32>", body), &job(DATA, "9"));
}

#[test]
fn a_store_stays_if_only_a_module_level_pointer_reads_it() {
    let body = "%p = deref.var @tile\n store %p, 9\n %x = load @address\n store %out, %x";
    let module = kernel("var @tile: shared u32\n @address = deref.var @tile", "%out: ptr<global, u32>", body);
    assert_runs(&module, &job(DATA, "9"));
}

#[test]
fn a_local_table_becomes_constant_memory() {
    let body =
        "var @table: array<u32, 3, stride(4)>\n %p = deref.var @table\n store %p, array<u32, 3>(2, 3, 5)
                %i = load %out\n %item = deref.array %p, %i\n %x = load %item\n store %out, %x";
    let module = kernel("", "%out: ptr<global, u32>", body);
    assert_runs(&module, &job(DATA, "3"));
    assert!(disassemble(&tepui::write(optimized(module)).unwrap()).contains("UniformConstant"));
}

#[test]
fn a_layout_that_opencl_c_would_not_give_is_not_written() {
    let gap = "struct $Gap { a: u32 [offset(0)], b: u32 [offset(8)] }";
    for (declarations, pointee) in [(gap, "$Gap"), ("", "array<u32, 2, stride(8)>")] {
        let error =
            tepui::write(kernel(declarations, &format!("%p: ptr<global, {pointee}>"), "")).unwrap_err();
        assert!(error.to_string().contains("layout follows OpenCL C"), "{error}");
    }
}

#[test]
fn a_job_must_fit_the_parameters() {
    let module = kernel("", "%out: ptr<global, u32>, %x: u16, %tile: ptr<shared, u32>", "");
    let refusals = [
        (DATA.into(), "takes 3 arguments, and the job has 1"),
        (r#"{"local": 4}, {"hex": "0000"}, {"local": 4}"#.into(), "which takes a `buffer`"),
        (
            format!(r#"{DATA}, {{"u32": [1]}}, {{"local": 4}}"#),
            "arguments[1]: the parameter is u16, which takes 2 bytes",
        ),
        (format!(r#"{DATA}, {{"hex": "0000"}}, {DATA}"#), "which takes a `local` size"),
    ];
    for (arguments, cause) in refusals {
        let error = exec::run(&module, &job(&arguments, "1")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_access_is_held_to_its_object() {
    let body = "%strided: ptr<shared, u32, stride(4)> = deref.cast %tile\n %p = deref.ptr_as_array %strided, 2\n store %p, 1";
    let module = kernel("", "%tile: ptr<shared, u32>, %next: ptr<shared, u32>", body);
    let finding = |size| {
        let outcome = exec::run(&module, &job(&format!(r#"{{"local": {size}}}, {{"local": 64}}"#), "1"));
        outcome.err().map(|error| error.finding().unwrap().kind)
    };
    assert_eq!([finding(12), finding(8)], [None, Some(FindingKind::OutOfBounds)]);
}
