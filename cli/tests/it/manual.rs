//! The manual names everything that can be given on the command line.

use std::fs;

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

#[test]
fn the_manual_names_every_option_pass_format_feature_and_model() {
    let top = listed_in_help("");
    let commands = top.iter().filter(|row| !row.starts_with('-') && *row != "help");
    let rows: Vec<_> = commands.flat_map(|command| listed_in_help(command)).chain(top.clone()).collect();
    let words = rows.iter().flat_map(|row| row.split([' ', '[']));
    let mut names: Vec<_> = words.filter(|word| word.starts_with("--")).map(String::from).collect();
    names.extend(NamedPass::all().iter().map(|pass| pass.name().into()));
    names.extend(built_in_formats().iter().map(|format| format.name().into()));
    names.extend(Features::names().map(|(name, ..)| name.into()));
    names.extend(Model::built_in_names().map(String::from));

    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let manual: String = pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap()).collect();
    // The manual may name a pass by its function.
    let manual = manual.replace('_', "-");
    names.retain(|name| !manual.contains(name));
    assert!(names.is_empty(), "docs/ lacks {names:?}");
}

#[test]
fn the_help_of_each_subcommand_starts_with_its_summary() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(0, "--help");
    let overview = help.text();
    let commands = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows: Vec<_> =
        commands.map_while(|line| line.trim().split_once(' ')).filter(|row| row.0 != "help").collect();
    assert!(rows.len() > 8, "{overview}");
    for (name, summary) in rows {
        assert_eq!(sandbox.run(0, &format!("{name} -h")).text().lines().next(), Some(summary.trim()));
    }
}
