//! The page on address formats shows what lowering gives.

use std::fs;

use tepui_ir::Modes;
use tepui_lower::{AddressFormats, LayoutRules, assign_layout, built_in_formats, lower_explicit_io};
use tepui_testing::parse;

/// The first listing after a heading.
fn listing<'a>(page: &'a str, heading: &str) -> &'a str {
    let after = |text: &'a str, mark| text.split_once(mark).unwrap_or_else(|| panic!("no {mark}")).1;
    after(after(page, heading), "```tep\n").split("```").next().unwrap()
}

#[test]
fn each_format_is_listed_as_it_lowers() {
    let page =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/address-formats.md")).unwrap();
    let shader = listing(&page, "## One shader in each format");
    for format in built_in_formats() {
        let fits = |modes: &Modes| modes.modes().all(|mode| format.addressing(mode).is_some());
        let modes =
            [Modes::SSBO, Modes::SHARED | Modes::GLOBAL, Modes::SHARED].into_iter().find(fits).unwrap();
        let with = |formats: AddressFormats, mode| formats.with(mode, format.clone()).unwrap();
        let formats = modes.modes().fold(AddressFormats::logical(), with);
        let mut module = parse(&format!("tepui 1\n{}", shader.replace("ssbo", &modes.to_string())));
        assign_layout(&mut module, modes, &LayoutRules::scalar()).unwrap();
        lower_explicit_io(&mut module, &formats).unwrap();
        let text = module.to_string();
        assert_eq!(listing(&page, &format!("### `{}`", format.name())), &text[text.find("fn @").unwrap()..]);
    }
}
