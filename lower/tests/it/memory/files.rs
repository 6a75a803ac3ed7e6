//! The `.tep` files in `tests/memory`.

use tepui_ir::{Binding, Error, Module, Progress};
use tepui_lower as lower;
use tepui_lower::{AccessLimits, AddressFormats, LayoutRules};

fn apply(pass: &str, arguments: &[&str], module: &mut Module) -> Result<Progress, Error> {
    let list = arguments.first().copied().unwrap_or_default();
    let (formats, limits) = (list.parse::<AddressFormats>(), list.parse::<AccessLimits>());
    let lay_out = |module: &mut Module, formats: &AddressFormats| {
        lower::assign_layout(module, formats.modes(), &LayoutRules::scalar().with_pointers_of(formats))
    };
    match pass {
        "lower" => formats.and_then(|to| Ok(lay_out(module, &to)? | lower::lower_explicit_io(module, &to)?)),
        "lower-through-table" => formats.and_then(|formats| {
            lay_out(module, &formats)?;
            lower::lower_explicit_io_through_table(module, &formats, Binding { set: 7, binding: 0 })
        }),
        "lower-explicit-io" => lower::lower_explicit_io(module, &formats?),
        "clamp-indices" if list.is_empty() => lower::clamp_indices(module, &AddressFormats::logical()),
        "guard-accesses" => lower::guard_accesses(module),
        "zero-shared-memory" => lower::zero_shared_memory(module),
        "infer-alignment" => lower::infer_alignment(module),
        "merge-accesses" => limits.and_then(|to| lower::merge_accesses(module, |m, it| to.shape(m, it))),
        "split-accesses" => limits.and_then(|to| lower::split_accesses(module, |m, it| to.shape(m, it))),
        "fold-offsets" => limits.and_then(|to| lower::fold_offsets(module, |_| to.immediate.clone())),
        _ => panic!("there is no pass `{pass}`"),
    }
}

#[test]
fn files() {
    tepui_testing::file_tests(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/memory"), apply);
}
