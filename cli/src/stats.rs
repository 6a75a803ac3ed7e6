//! `tepui stats`: counts the work in shaders after any passes, and compares two sets of options.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Parser;
use tepui::Stats;
use walkdir::WalkDir;

use crate::in_use::FilesInUse;
use crate::pass_options::{PassOptions, Passes};
use crate::{Failure, files, response_file};

/// How many of the shaders that were helped most, and of those that were hurt most, are listed for each figure.
const LISTED: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Shaders, or folders to search for .spv, .tep and .tepb files
    #[arg(required = true)]
    inputs: Vec<PathBuf>,

    /// Compare with what these options make of each shader, such as "-O --lower-io"; "" stands for none
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    baseline: Option<String>,

    #[command(flatten)]
    passes: PassOptions,
}

#[derive(Parser)]
#[command(name = "--baseline", no_binary_name = true, disable_help_flag = true)]
struct Baseline {
    #[command(flatten)]
    passes: PassOptions,
}

/// A shader's figures under each set of options.
type Row<'a> = (&'a Path, Vec<Stats>);

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let baseline = arguments.baseline.as_deref().map(parse_baseline).transpose()?;
    let sides = baseline.iter().map(|it| &it.passes).chain([&arguments.passes]);
    let sides = sides.map(PassOptions::passes).collect::<Result<Vec<_>, _>>()?;
    let paths = find_shaders(&arguments.inputs)?;
    let mut in_use = FilesInUse::new();
    in_use.add_inputs(&paths)?;
    in_use.add_stdout()?;

    let measure = |path| count(path, &sides).map_err(|failure| _ = failure.report()).ok();
    let rows: Vec<Row> = paths.iter().filter_map(|path| measure(path)).collect();
    if !rows.is_empty() {
        files::print(if baseline.is_some() { comparison(&rows) } else { totals(&rows) })?;
    }
    match paths.len() - rows.len() {
        0 => Ok(()),
        failed => {
            Err(Failure::refused(format!("{failed} of {} shaders failed, and are not counted", paths.len())))
        }
    }
}

fn parse_baseline(options: &str) -> Result<Baseline, Failure> {
    let usage =
        |cause: String| Failure::usage(format!("in --baseline: {}", cause.trim_start_matches("error: ")));
    let words = response_file::expand_text(options).map_err(|failure| usage(failure.to_string()))?;
    Baseline::try_parse_from(words).map_err(|error| usage(error.to_string()))
}

fn find_shaders(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            paths.push(input.clone());
            continue;
        }
        let before = paths.len();
        for entry in WalkDir::new(input).sort_by_file_name() {
            let path = entry.map_err(Failure::refused)?.into_path();
            let is_shader = path
                .extension()
                .is_some_and(|it| ["spv", "tep", "tepb"].iter().any(|kind| it.eq_ignore_ascii_case(kind)));
            paths.extend((is_shader && !path.is_dir()).then_some(path));
        }
        if paths.len() == before {
            return Err(Failure::in_file(input, "it holds no .spv, .tep or .tepb file"));
        }
    }
    Ok(paths)
}

fn count<'a>(path: &'a Path, sides: &[Passes]) -> Result<Row<'a>, Failure> {
    let bytes = files::read(path)?;
    let after = |passes: &Passes| {
        let mut module = passes.to_module(&mut tepui::Context::new(), path, &bytes)?;
        passes.run(path, &mut module)?;
        Stats::of(&module).map_err(|error| Failure::in_file(path, error))
    };
    Ok((path, sides.iter().map(after).collect::<Result<_, _>>()?))
}

/// Each figure's name, and its value for each shader under one set of options.
fn columns(rows: &[Row], side: usize) -> Vec<(&'static str, Vec<i128>)> {
    let mut columns: Vec<_> = Stats::default().figures().map(|(name, _)| (name, Vec::new())).collect();
    for (_, stats) in rows {
        columns.iter_mut().zip(stats[side].figures()).for_each(|(column, (_, it))| column.1.push(it.into()));
    }
    columns
}

fn totals(rows: &[Row]) -> String {
    let mut text = format!("{:14}{:>12}\n", "shaders", rows.len());
    for (name, values) in columns(rows, 0) {
        let _ = writeln!(text, "{name:14}{:>12}", values.iter().sum::<i128>());
    }
    text
}

fn comparison(rows: &[Row]) -> String {
    let heading = format!("shaders: {}", rows.len());
    let mut table =
        format!("{heading:14}{:>12}{:>12}{:>10}{:>8}{:>8}\n", "baseline", "now", "change", "helped", "hurt");
    let mut extremes = String::new();
    for ((name, before), (_, after)) in columns(rows, 0).into_iter().zip(columns(rows, 1)) {
        let change = |index: usize| after[index] - before[index];
        let with_sign = |sign| {
            let mut shaders: Vec<_> =
                (0..rows.len()).filter(|&index| change(index).signum() == sign).collect();
            shaders.sort_by_key(|&index| Reverse(change(index).abs()));
            shaders
        };
        let (helped, hurt, [old, new]) =
            (with_sign(-1), with_sign(1), [&before, &after].map(|it| it.iter().sum()));
        let _ = writeln!(
            table,
            "{name:14}{old:>12}{new:>12}{:>10}{:>8}{:>8}",
            percent(old, new),
            helped.len(),
            hurt.len()
        );
        for (verdict, shaders) in [("helped", helped), ("hurt", hurt)] {
            for &index in shaders.iter().take(LISTED) {
                let (old, new, path) = (before[index], after[index], files::display(rows[index].0));
                let _ = writeln!(
                    extremes,
                    "{name:14}{old:>12}{new:>12}{:>10}  {verdict:8}{path}",
                    percent(old, new)
                );
            }
        }
    }
    if extremes.is_empty() { table } else { format!("{table}\n{extremes}") }
}

fn percent(old: i128, new: i128) -> String {
    if old == 0 { String::new() } else { format!("{:+.1}%", (new - old) as f64 * 100.0 / old as f64) }
}
