//! `tepui litmus`: answers a litmus test's questions under a memory model.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tepui::memory_model::{Answer, ForwardProgress, LitmusTest, Termination, Verdict};

use crate::failure::note;
use crate::file_kind::FileKind;
use crate::in_use::FilesInUse;
use crate::listing::{Listing, OutputOptions};
use crate::search_options::{self, SearchOptions};
use crate::{Failure, files};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A herd-style .litmus file or a Khronos .test file, told apart by content; `-` is standard input
    input: PathBuf,

    #[command(flatten)]
    search: SearchOptions,

    #[command(flatten)]
    output: OutputOptions,
}

pub(crate) fn run(Arguments { input, search, output }: &Arguments) -> Result<(), Failure> {
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([input])?;
    let test = files::read_text(FileKind::Test, input, |text| parse_test(input, text))?;
    let model = search.model(test.subject(), &mut in_use)?;
    let mut listing = Listing::new(output, in_use)?;
    if let Some(scheduler) = search.scheduler {
        let termination = search.search(input, |options| test.termination(&model, options))?;
        return list_termination(listing, input, scheduler, &termination);
    }
    let verdict = search.search(input, |options| test.judge(&model, options))?;

    for (number, query) in (1..).zip(&verdict.queries) {
        let text =
            format!("{} is {}", query.question, describe_answer(query, "satisfiable", "unsatisfiable"));
        listing.result(format!("query-{number}"), text, query.witness.as_ref(), false);
    }
    if let Some(claim) = &verdict.condition {
        let text = format!("{} is {}", claim.question, describe_answer(claim, "true", "false"));
        listing.result("condition".into(), text, claim.witness.as_ref(), false);
    }
    if let Some(freedom) = &verdict.race_free {
        let text = match model.has_flags() {
            true => describe_answer(freedom, "none", "found"),
            false => "not defined by the model".into(),
        };
        listing.result("race".into(), text, freedom.witness.as_ref(), false);
    }
    listing.finish(&to_json(&verdict))?;

    if !verdict.completeness.is_complete() {
        let cause = search_options::describe(verdict.completeness);
        return Err(Failure::in_file(input, format_args!("the search is {cause}")));
    }
    match verdict.queries.iter().position(contradicts) {
        Some(index) => {
            Err(Failure::in_file(input, format_args!("the model disagrees with query {}", index + 1)))
        }
        None => Ok(()),
    }
}

pub(crate) fn parse_test(path: &Path, text: &str) -> Result<LitmusTest, Failure> {
    let name = files::display(path);
    let test = LitmusTest::parse(&name, text).map_err(Failure::refused)?;
    for register in test.unset_registers() {
        note(format_args!("warning: {name}: `{register}` is always 0, since its thread never sets it"));
    }
    Ok(test)
}

fn list_termination(
    mut listing: Listing,
    input: &Path,
    scheduler: ForwardProgress,
    termination: &Termination,
) -> Result<(), Failure> {
    let (terminates, text, witness) = match termination {
        Termination::Always => (Some(true), format!("every execution ends under `{scheduler}`"), None),
        Termination::Hangs(hang) => {
            let stuck = hang.stuck.iter().map(|it| format!("\n  {}: {} {}", it.place, it.thread, it.action));
            (
                Some(false),
                format!("it can hang under `{scheduler}`{}", stuck.collect::<String>()),
                Some(&hang.witness),
            )
        }
        _ => (None, "unknown".into(), None),
    };
    listing.result("termination".into(), text, witness, false);
    listing.finish(&json!({ "complete": terminates.is_some(), "terminates": terminates }))?;
    match *termination {
        Termination::Unknown(why) => {
            Err(Failure::in_file(input, format_args!("the search is {}", search_options::describe(why))))
        }
        _ => Ok(()),
    }
}

fn contradicts(answer: &Answer) -> bool {
    answer.holds.zip(answer.expected).is_some_and(|(holds, expected)| holds != expected)
}

fn describe_answer(answer: &Answer, yes: &str, no: &str) -> String {
    let word = answer.holds.map_or("unknown", |holds| if holds { yes } else { no });
    let origin = if answer.is_from_thin_air { " (out of thin air)" } else { "" };
    format!("{word}{origin}{}", if contradicts(answer) { ", but the test says otherwise" } else { "" })
}

fn to_json(verdict: &Verdict) -> Value {
    let mut json = json!({ "complete": verdict.completeness.is_complete() });
    match &verdict.race_free {
        Some(answer) => json["race_free"] = answer.holds.into(),
        None => json["queries"] = verdict.queries.iter().map(|query| query.holds).collect(),
    }
    if let Some(answer) = &verdict.condition {
        json["condition"] = answer.holds.into();
    }
    json
}
