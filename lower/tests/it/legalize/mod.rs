//! Tests of the legalizer. Most run a kernel before and after, and check that nothing forbidden is left.

mod device;
mod division;
mod emulation;
mod floats;
mod forbidden;
mod kernel;
mod leftovers;
mod numbers;
mod opencl_std;
mod operations;
mod own_ops;
mod policy;
mod precision;
mod programs;
mod random;
mod reference;
mod shuffles;
mod signatures;
mod spirv;

use tepui_ir::Module;
use tepui_lower::{Features, Target, legalize};

/// The features whose quotients may differ from the interpreter's in the last place.
const ROUNDING_OTHERWISE: Features = Features::FLOAT_DIVISION.union(Features::DOUBLE_DIVISION);

/// The module legalized, which must be valid and hold nothing that the features forbid.
#[track_caller]
fn legalized(module: &Module, features: Features) -> Module {
    let mut after = module.clone();
    let checked = legalize(&mut after, &Target::new(features))
        .and_then(|_| after.validate())
        .map_err(|error| error.to_string())
        .and_then(|()| forbidden::check(&after, features));
    if let Err(fault) = checked {
        panic!("with `{features}`: {fault}\n\n{module}");
    }
    after
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    let opened: String = (0..1023).map(|level| format!("%r{level}: vec3<u40> = if %c {{\n")).collect();
    let closed: String =
        (1..=1023).rev().map(|level| format!("yield %r{level} }} else {{ yield %v }}\n")).collect();
    let signature = "fn @f(%v: vec3<u40>, %c: bool) -> vec3<u40>";
    let text = format!("tepui 1\n{signature} {{ {opened} %r1023 = iadd %v, %v\n {closed} return %r0 }}");
    let work = move || drop(legalized(&Module::parse(&text).unwrap(), Features::all()));
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}
