//! Random programs are cut into two modules, which are compiled apart and linked again.

use tepui::ir::{Error, Linkage, LinkageKind, Mode};
use tepui::{LinkOutput, Module, Progress, link_modules, opt};
use tepui_testing::{Features, assert_keeps_results, to_bytes};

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
