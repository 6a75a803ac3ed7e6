//! `tepui explore`: lists what a memory model allows a program, compares two models, or checks passes.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tepui::memory_model::{
    self, ClaimVerdict, Completeness, Fault, FaultKind, LitmusTest, Model, Outcome, Race, Report, Soundness,
    Subject, Witness,
};

use crate::failure::{note, warn_unused};
use crate::in_use::FilesInUse;
use crate::listing::{Listing, OutputOptions};
use crate::pass_options::PassOptions;
use crate::search_options::{self, SearchOptions};
use crate::{Failure, files};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A compute shader as SPIR-V, IR text or binary IR, or a litmus test; `-` is standard input
    input: PathBuf,

    /// A shader's buffers and workgroups, as JSON
    #[arg(long, value_name = "JOB.json")]
    job: Option<PathBuf>,

    /// Bind one of the job's buffers to the memory of another
    #[arg(long, value_name = "NAME=TARGET", value_parser = two_names)]
    alias: Vec<(String, String)>,

    /// Fail unless the search is complete and finds no race, no hang and no other fault
    #[arg(long, group = "question")]
    check: bool,

    /// Stop at the first race; --check does so by default
    #[arg(long, conflicts_with_all = ["against", "compare"], overrides_with = "all_races")]
    first_race: bool,

    /// Go on after the first race, even with --check or after --first-race
    #[arg(long, overrides_with = "first_race")]
    all_races: bool,

    /// Fail if the passes, or the module in AFTER, let a race-free input do anything new
    #[arg(long, value_name = "AFTER", require_equals = true, group = "question")]
    against: Option<Option<PathBuf>>,

    /// List the outcomes, races and faults that only one of --model and this model allows
    #[arg(long, value_name = "NAME|FILE.cat", group = "question")]
    compare: Option<String>,

    #[command(flatten)]
    search: SearchOptions,

    #[command(flatten)]
    output: OutputOptions,

    #[command(flatten)]
    passes: PassOptions,
}

fn two_names(text: &str) -> Result<(String, String), &'static str> {
    let (name, target) = text.split_once('=').ok_or("expected NAME=TARGET, two of the job's buffers")?;
    Ok((name.into(), target.into()))
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let passes = arguments.passes.passes()?;
    if arguments.against == Some(None) && passes.is_empty() {
        return Err(Failure::usage(
            "--against needs passes to check, such as -O, or a module: --against=AFTER",
        ));
    }
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([&arguments.input])?;
    in_use.add_inputs(arguments.job.iter().chain(arguments.against.iter().flatten()))?;
    let before = arguments.subject()?;
    let model = arguments.search.model(&before, &mut in_use)?;
    let (mut after, mut after_path) = (before.clone(), &arguments.input);
    if let Some(Some(path)) = &arguments.against {
        (*after.module_mut(), after_path) = (files::read_module(path)?, path);
    }
    let mut module = std::mem::take(after.module_mut());
    passes.run_for_job(after_path, &mut module, after.job_mut())?;
    *after.module_mut() = module;
    if let (None, Some(id)) = (before.missing_tried_constant(), after.missing_tried_constant()) {
        let cause = format_args!(
            "the job tries values for specialization constant {id}, but the module to explore has it fixed or removed, \
             as --spec and --target leave it; give one value in the job's `spec` in place of `try`"
        );
        return Err(Failure::in_file(after_path, cause));
    }
    let compared =
        arguments.compare.as_ref().map(|name| search_options::read_model(name, &after, &mut in_use));
    let compared = compared.transpose()?;

    let listing = Listing::new(&arguments.output, in_use)?;
    if arguments.against.is_some() {
        arguments.check_pass(listing, &before, &after, after_path, &model)
    } else if let Some(other) = &compared {
        arguments.compare(listing, &after, [&model, other])
    } else {
        arguments.list(listing, &after, &model)
    }
}

impl Arguments {
    fn subject(&self) -> Result<Subject, Failure> {
        let (input, bytes) = (&self.input, files::read(&self.input)?);
        let test = str::from_utf8(&bytes).ok().filter(|text| LitmusTest::is_test(text));
        let mut subject = match (test, &self.job) {
            (Some(_), Some(_)) => {
                return Err(Failure::usage("a litmus test states its own memory; leave out --job"));
            }
            (Some(text), None) => crate::litmus::parse_test(input, text)?.subject().clone(),
            (None, job) => {
                let module = files::to_module(input, &bytes)?;
                let job =
                    job.as_ref().ok_or_else(|| Failure::usage("a shader needs its buffers; give --job"))?;
                Subject::new(module, files::read_job(job)?)
            }
        };
        for (name, target) in &self.alias {
            if name == target {
                warn_unused("--alias", format_args!("when it binds `{name}` to itself"));
            }
            subject
                .alias(name, target)
                .map_err(|error| Failure::refused(format_args!("--alias: {error}")))?;
        }
        Ok(subject)
    }

    fn explore(&self, path: &Path, subject: &Subject, model: &Model) -> Result<Report, Failure> {
        self.search.search(path, |options| {
            let mut options = options.clone();
            options.stop_at_first_race = self.first_race || self.check && !self.all_races;
            memory_model::explore(subject, model, &options)
        })
    }

    fn list(&self, mut listing: Listing, subject: &Subject, model: &Model) -> Result<(), Failure> {
        let report = self.explore(&self.input, subject, model)?;
        list(&mut listing, "", &report.races, false);
        list(&mut listing, "", &report.faults, self.check);
        // The outcomes up to a first race are an arbitrary few.
        if report.completeness != Completeness::FirstRace {
            list(&mut listing, "", &report.outcomes, false);
            for (number, claim) in (1..).zip(&report.claims) {
                let evidence =
                    claim.outcome.map_or(String::new(), |index| format!(", by outcome-{}", index + 1));
                list_claim(&mut listing, number, claim, &report, &evidence);
            }
        }
        listing.line(summary(model.name(), model, &report));
        listing.finish(&report_json(&report))?;
        if report
            .races
            .iter()
            .flat_map(|race| &race.accesses)
            .any(|it| it.inst.is_some() && it.location.is_none())
        {
            note("note: the shader has no source lines; glslang's -g adds them");
        }
        let reason = match () {
            () if self.check && !report.races.is_empty() => "it has a race",
            () if !self.check || report.claims.iter().any(|claim| claim.holds == Some(false)) => {
                return self.require_claims(&[&report]);
            }
            () if report.faults.iter().any(is_hang) => "it can hang",
            () if !report.faults.is_empty() => "it has a fault",
            () if !report.completeness.is_complete() => "the search is incomplete",
            () if report.executions == 0 => "no execution ends",
            () => return Ok(()),
        };
        Err(Failure::in_file(&self.input, reason))
    }

    /// Fails unless each of the job's claims is true in each report.
    fn require_claims(&self, reports: &[&Report]) -> Result<(), Failure> {
        let any =
            |answer| reports.iter().flat_map(|report| &report.claims).any(|claim| claim.holds == answer);
        match () {
            () if any(Some(false)) => Err(Failure::in_file(&self.input, "a claim of the job is false")),
            () if any(None) => Err(Failure::in_file(&self.input, "a claim of the job is not settled")),
            () => Ok(()),
        }
    }

    fn compare(&self, mut listing: Listing, subject: &Subject, models: [&Model; 2]) -> Result<(), Failure> {
        let reports =
            [self.explore(&self.input, subject, models[0])?, self.explore(&self.input, subject, models[1])?];
        let pairs = [(&reports[0], &reports[1]), (&reports[1], &reports[0])];
        let outcomes = pairs.map(|(own, other)| own.outcomes_beyond(other).collect());
        let races = pairs.map(|(own, other)| own.races_beyond(other).collect());
        let faults = pairs.map(|(own, other)| own.faults_beyond(other).collect());
        let of_races = list_differences(&mut listing, models, &races);
        let of_faults = list_differences(&mut listing, models, &faults);
        let of_outcomes = list_differences(&mut listing, models, &outcomes);
        let counts: Vec<_> = [of_outcomes, of_races, of_faults].into_iter().flatten().collect();
        list_claims_of_both(
            &mut listing,
            [0, 1].map(|i| (format!("under {}", models[i].name()), &reports[i])),
        );
        models
            .iter()
            .zip(&reports)
            .for_each(|(model, report)| listing.line(summary(model.name(), model, report)));
        listing.line(match reports.iter().all(|report| report.completeness.is_complete()) {
            true if counts.is_empty() => "the models agree".into(),
            true => format!("the models differ on {}", counts.join(" and ")),
            false => "a search is incomplete, so this list may be too long or too short".into(),
        });
        let sides = [0, 1].map(|i| {
            let mut side = report_json(&reports[i]);
            side["model"] = models[i].name().into();
            side["only_here"] = all_json(outcomes[i].iter().copied());
            side["races_only_here"] = all_json(races[i].iter().copied());
            side["faults_only_here"] = all_json(faults[i].iter().copied());
            side
        });
        listing.finish(&json!({ "models": sides }))?;
        self.require_claims(&reports.each_ref())
    }

    fn check_pass(
        &self,
        mut listing: Listing,
        before: &Subject,
        after: &Subject,
        path: &Path,
        model: &Model,
    ) -> Result<(), Failure> {
        let (before, after) = (self.explore(&self.input, before, model)?, self.explore(path, after, model)?);
        let check = before.check_pass(&after);
        let (word, reason, passes) = match check.soundness {
            Soundness::Sound if before.faults.iter().any(is_hang) => {
                ("sound", "nothing is new, but the input can hang", true)
            }
            Soundness::Sound => ("sound", "nothing is new", true),
            Soundness::Undefined => {
                ("undefined", "the input has a race or undefined behaviour, so a pass may do anything", true)
            }
            Soundness::Unsound
                if before.executions > 0 && after.executions == 0 && check.faults.is_empty() =>
            {
                ("unsound", "no execution ends any more", false)
            }
            Soundness::Unsound if check.faults.iter().copied().any(is_hang) => {
                ("unsound", "the input is race-free, and has a new way to hang", false)
            }
            Soundness::Unsound => ("unsound", "the input is race-free, and can now do something new", false),
            _ => ("unknown", "a search is incomplete", false),
        };
        let always_show_witness = check.soundness == Soundness::Unsound;
        list(&mut listing, "", &before.races, false);
        list(&mut listing, "", &before.faults, false);
        list(&mut listing, "new-", check.races.iter().copied(), always_show_witness);
        list(&mut listing, "new-", check.faults.iter().copied(), always_show_witness);
        list(&mut listing, "new-", check.outcomes.iter().copied(), always_show_witness);
        list_claims_of_both(&mut listing, [("before".into(), &before), ("after".into(), &after)]);
        listing.line(summary("before", model, &before));
        listing.line(summary("after", model, &after));
        listing.line(format_args!("{word}: {reason}"));
        listing.finish(&json!({
            "verdict": word,
            "before": report_json(&before),
            "after": report_json(&after),
            "new": {
                "outcomes": all_json(check.outcomes),
                "races": all_json(check.races),
                "faults": all_json(check.faults),
            },
        }))?;
        if passes {
            self.require_claims(&[&before, &after])
        } else {
            Err(Failure::in_file(path, format_args!("the verdict is `{word}`")))
        }
    }
}

fn is_hang(fault: &Fault) -> bool {
    fault.kind == FaultKind::Hang
}

/// Something that a report lists.
trait ReportItem: Display {
    const NOUN: &str;
    fn witness(&self) -> &Witness;
    fn inputs(&self) -> &str;
    fn to_json(&self) -> Value;
}

impl ReportItem for Outcome {
    const NOUN: &str = "outcome";

    fn inputs(&self) -> &str {
        &self.inputs
    }

    fn witness(&self) -> &Witness {
        &self.witness
    }

    fn to_json(&self) -> Value {
        let values: Value = self.values.iter().cloned().collect();
        json!({ "values": values, "executions": self.executions, "thin_air": self.is_from_thin_air })
    }
}

impl ReportItem for Race {
    const NOUN: &str = "race";

    fn inputs(&self) -> &str {
        &self.inputs
    }

    fn witness(&self) -> &Witness {
        &self.witness
    }

    fn to_json(&self) -> Value {
        let accesses = self
            .accesses
            .iter()
            .map(|it| json!({ "thread": it.thread, "action": it.action, "place": it.place }));
        json!({ "flag": self.flag, "accesses": accesses.collect::<Value>(), "thin_air": self.is_from_thin_air })
    }
}

impl ReportItem for Fault {
    const NOUN: &str = "fault";

    fn inputs(&self) -> &str {
        &self.inputs
    }

    fn witness(&self) -> &Witness {
        &self.witness
    }

    fn to_json(&self) -> Value {
        let stuck = self
            .stuck
            .iter()
            .map(|it| json!({ "thread": it.thread, "action": it.action, "place": it.place }));
        let kind = if is_hang(self) { "hang" } else { "undefined" };
        json!({ "message": self.message, "kind": kind, "stuck": stuck.collect::<Value>() })
    }
}

fn list<'a, T: ReportItem + 'a>(
    listing: &mut Listing,
    prefix: &str,
    items: impl IntoIterator<Item = &'a T>,
    always_show_witness: bool,
) {
    for (number, item) in (1..).zip(items) {
        listing.result(
            format!("{prefix}{}-{number}", T::NOUN),
            item,
            Some(item.witness()),
            always_show_witness,
        );
    }
}

/// Lists a claim, with the witness of the outcome that settles it. That of a counterexample is always shown.
fn list_claim(listing: &mut Listing, number: usize, claim: &ClaimVerdict, report: &Report, evidence: &str) {
    let answer = claim.holds.map_or("unknown".into(), |holds| holds.to_string());
    let witness = claim.outcome.map(|index| &report.outcomes[index].witness);
    let text = format!("{} is {answer}{evidence}", claim.claim);
    listing.result(format!("claim-{number}"), text, witness, claim.holds == Some(false));
}

/// Lists the claims of two reports, each with the words that tell it from the other. Their outcomes have no numbers.
fn list_claims_of_both(listing: &mut Listing, sides: [(String, &Report); 2]) {
    let claims =
        sides.iter().flat_map(|(side, report)| report.claims.iter().map(move |it| (side, report, it)));
    for (number, (side, report, claim)) in (1..).zip(claims) {
        let outcome = claim.outcome.map_or(String::new(), |index| format!(", by {}", report.outcomes[index]));
        list_claim(listing, number, claim, report, &format!(" {side}{outcome}"));
    }
}

/// Lists what only each model allows. If there is anything, it gives a count such as `2 races`.
fn list_differences<T: ReportItem>(
    listing: &mut Listing,
    models: [&Model; 2],
    only: &[Vec<&T>; 2],
) -> Option<String> {
    let mut count = 0;
    for (model, items) in models.iter().zip(only) {
        for item in items {
            count += 1;
            // The first line names a result, and any others give its places.
            let mut text = item.to_string();
            text.insert_str(text.find('\n').unwrap_or(text.len()), &format!(", only under {}", model.name()));
            listing.result(format!("{}-{count}", T::NOUN), text, Some(item.witness()), false);
        }
    }
    (count > 0).then(|| counted(count, T::NOUN))
}

fn all_json<'a, T: ReportItem + 'a>(items: impl IntoIterator<Item = &'a T>) -> Value {
    let with_inputs = |item: &T| {
        let mut json = item.to_json();
        if !item.inputs().is_empty() {
            json["inputs"] = item.inputs().into();
        }
        json
    };
    items.into_iter().map(with_inputs).collect()
}

fn report_json(report: &Report) -> Value {
    let mut json = json!({
        "complete": report.completeness.is_complete(),
        "executions": report.executions,
        "outcomes": all_json(&report.outcomes),
        "races": all_json(&report.races),
        "faults": all_json(&report.faults),
    });
    if !report.claims.is_empty() {
        json["claims"] =
            report.claims.iter().map(|it| json!({ "claim": it.claim, "holds": it.holds })).collect();
    }
    json
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn summary(title: &str, model: &Model, report: &Report) -> String {
    if report.completeness == Completeness::FirstRace {
        return format!("{title}: {}; --all-races looks for more", report.completeness);
    }
    let mut counts =
        vec![counted(report.executions, "execution"), counted(report.outcomes.len() as u64, "outcome")];
    counts.push(match report.races.len() {
        _ if !model.has_flags() => "races not defined by the model".into(),
        0 if report.completeness.is_complete() && report.executions > 0 => "race-free".into(),
        count => counted(count as u64, "race"),
    });
    counts.extend((!report.faults.is_empty()).then(|| counted(report.faults.len() as u64, "fault")));
    format!("{title}: {} ({})", counts.join(", "), search_options::describe(report.completeness))
}
