//! Tests of the legalizer. Most run a kernel before and after, and check that nothing forbidden is left.

mod floats;
mod forbidden;
mod kernel;
mod operations;
mod policy;
mod programs;
mod random;
mod reference;
mod signatures;
mod spirv;

use tepui_ir::Module;
use tepui_lower::{Features, Target, legalize};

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
fn files() {
    tepui_testing::file_tests("tests/legalize", |name, arguments, module| {
        assert_eq!(name, "legalize");
        legalize(module, &Target::new(arguments.concat().parse().unwrap()))
    });
}
