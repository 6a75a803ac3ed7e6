//! Random programs are cut into two modules, which are compiled apart and linked again.

use tepui::ir::{AluOp, Error, Linkage, LinkageKind, Mode};
use tepui::{LinkOutput, Module, Progress, link_modules, opt};
use tepui_exec::{Buffer, Job};
use tepui_testing::{Features, assert_keeps_results, count, parse, read_spirv, run_cleanly, to_bytes};

/// One of two halves. They take turns to define the functions and the private and shared variables, and import the others.
/// Each declares the buffers and built-ins for itself.
fn half(whole: &Module, side: usize) -> Module {
    let mut half = whole.clone();
    let main = half.entry_points()[0].function;
    let mut numbers = 0..;
    let mut next_symbol = || {
        let number: usize = numbers.next().unwrap();
        let kind = if number % 2 == side { LinkageKind::Import } else { LinkageKind::Export };
        Linkage::new(format!("symbol{number}"), kind)
    };
    for function in whole.iter_functions().filter(|&function| function != main) {
        half.set_function_linkage(function, next_symbol());
    }
    for (variable, _) in
        whole.variables().filter(|(_, data)| matches!(data.mode, Mode::Private | Mode::Shared))
    {
        half.set_variable_linkage(variable, next_symbol());
    }
    if side == 1 {
        half.entry_points_mut().clear();
        half.remove_function(main);
    }
    half
}

fn relink(module: &mut Module, compile: impl Fn(Module) -> Result<Module, Error>) -> Result<Progress, Error> {
    let [main, library] = [compile(half(module, 0))?, compile(half(module, 1))?];
    main.validate().and(library.validate())?;
    *module = link_modules(&[("library", &library), ("main", &main)], LinkOutput::Program)?;
    Ok(Progress::Changed)
}

fn optimized(mut module: Module) -> Result<Module, Error> {
    opt::optimize(&mut module, &opt::Options::default()).map(|_| module)
}

#[test]
fn halves_that_are_optimized_apart_keep_the_results() {
    assert_keeps_results(0..12, Features::all(), |module| relink(module, optimized));
}

#[test]
fn halves_that_pass_through_spirv_keep_the_results() {
    let through_spirv = |module| Ok(tepui::read(&to_bytes(&tepui::write(module).unwrap())).unwrap());
    // SPIR-V states float modes on entry points, and the library has none.
    assert_keeps_results(100..112, Features::all() - Features::FLOAT_MODES, |module| {
        relink(module, through_spirv)
    });
}

/// A program with these execution modes, linked to a library that was optimized and stored first.
fn with_optimized_library(modes: &str, library_code: &str) -> Module {
    let library =
        parse(&format!("tepui 1 fn @f(%x: f32) -> f32 [export(\"f\")] {{ {library_code}\n return %y }}"));
    let library = read_spirv(&tepui::write(optimized(library).unwrap()).unwrap());
    let main = parse(&format!(
        r#"tepui 1
        struct $Data block {{ x: f32 [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1){modes}]
        fn @f(%x: f32) -> f32 [import("f")]
        fn @main() {{
          %data = deref.var @data
          %p = deref.struct %data, 0
          %x = load %p
          %y = call @f(%x)
          store %p, %y
        }}"#
    ));
    optimized(link_modules(&[("main", &main), ("library", &library)], LinkOutput::Program).unwrap()).unwrap()
}

#[test]
fn a_library_that_is_optimized_first_takes_the_float_modes_of_its_program() {
    let result = |modes, code, x: f32| {
        let job = Job::new([Buffer::of_words("data", &[x.to_bits()]).bound_at(0, 0)]);
        f32::from_bits(run_cleanly(&with_optimized_library(modes, code), &job).buffers[0].words()[0])
    };
    assert!(result(", SignedZeroInfNanPreserve(32)", "%y = fmul %x, 0.0", f32::INFINITY).is_nan());
    assert_eq!(result(", RoundingModeRTZ(32)", "%y: f32 = fsub 1.0, 1e-10", 0.0), 1f32.next_down());
}

#[test]
fn linking_frees_the_arithmetic_that_was_exact_only_for_being_exported() {
    let products = |code| count(&with_optimized_library("", code), AluOp::FMul);
    assert_eq!(["%y = fmul %x, 0.0", "%y = fmul %x, 0.0 [exact]"].map(products), [0, 1]);
}
