//! File tests of stage IO, handles and locals. The `tepui` crate also runs these passes on GLSL.

use tepui_ir::BuiltIn;
use tepui_lower::{HandleTable, LayoutRules, locals_to_scratch, locals_to_selects};
use tepui_lower::{lower_handles, lower_stage_io, lower_system_values};

#[test]
fn files() {
    tepui_testing::file_tests("tests/interface", |name, arguments, module| match name {
        "lower-system-values" => {
            let derived: Vec<_> = arguments.iter().map(|name| BuiltIn::from_name(name).unwrap()).collect();
            lower_system_values(module, &derived)
        }
        "lower-stage-io" => lower_stage_io(module),
        "lower-handles" => {
            let table = HandleTable::new(module)?;
            lower_handles(module, |b, request| table.index(b, request))
        }
        "locals-to-selects" => locals_to_selects(module, arguments[0].parse().unwrap()),
        "locals-to-scratch" => locals_to_scratch(module, &LayoutRules::std430()),
        _ => panic!("there is no pass `{name}`"),
    });
}
