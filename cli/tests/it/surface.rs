//! What a script can name on the command line, which must stay from one release to the next.

use std::{env, fs};

use tepui::NamedPass;
use tepui::lower::{Features, built_in_formats};
use tepui::memory_model::Model;

use crate::Sandbox;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The first column of a command's help: its subcommands, arguments and options.
fn listed_in_help(command: &str) -> Vec<String> {
    let help = Sandbox::new().run(0, &format!("{command} -h"));
    let rows = help.text().lines().filter(|line| line.starts_with("  ") && !line.starts_with("        "));
    rows.filter_map(|row| row.trim_start().split("  ").next()).map(String::from).collect()
}

fn surface() -> Vec<String> {
    let top = listed_in_help("");
    let mut lines: Vec<_> = top.iter().map(|row| format!("tepui {row}")).collect();
    for command in top.iter().filter(|row| !row.starts_with('-') && *row != "help") {
        lines.extend(listed_in_help(command).iter().map(|row| format!("tepui {command} {row}")));
    }
    lines.extend(NamedPass::all().iter().map(|pass| format!("pass {}", pass.name())));
    lines.extend(built_in_formats().iter().map(|format| format!("format {}", format.name())));
    lines.extend(Features::names().map(|(name, ..)| format!("feature {name}")));
    lines.extend(Model::built_in_names().map(|name| format!("model {name}")));
    lines.sort();
    lines
}

#[test]
fn it_is_as_listed() {
    let (found, path) = (surface(), format!("{ROOT}/api/command.txt"));
    if env::var_os("TEPUI_BLESS").is_some_and(|value| value == "1") {
        fs::write(&path, found.join("\n") + "\n").unwrap();
    }
    let listed: Vec<_> = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    let gone: Vec<_> = listed.iter().filter(|line| !found.contains(line)).collect();
    assert!(gone.is_empty(), "what has been released must stay: {gone:#?}");
    let new: Vec<_> = found.iter().filter(|line| !listed.contains(line)).collect();
    assert!(new.is_empty(), "TEPUI_BLESS=1 adds these to api/command.txt: {new:#?}");
}

#[test]
fn the_manual_names_all_of_it() {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let manual: String = pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap()).collect();
    // Passes go by their functions' names too.
    let manual = manual.replace('_', "-");
    let surface = surface();
    let names = surface.iter().flat_map(|line| match line.strip_prefix("tepui ") {
        Some(row) => row.split([' ', '[']).filter(|word| word.starts_with("--")).collect::<Vec<_>>(),
        None => line.split(' ').skip(1).collect(),
    });
    let missing: Vec<_> = names.filter(|name| !manual.contains(name)).collect();
    assert!(missing.is_empty(), "docs/ lacks {missing:?}");
}
