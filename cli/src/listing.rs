//! What `litmus` and `explore` print: lines of results, whose witnesses can be asked for by name.

use std::fmt::{Display, Write};
use std::fs;
use std::path::PathBuf;

use tepui::memory_model::Witness;

use crate::failure::warn_unused;
use crate::in_use::FilesInUse;
use crate::{Failure, files};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputOptions {
    /// Print the executions behind these results, such as `outcome-2`, `race-1` or `all`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    witness: Vec<String>,

    /// Show every event of a witness, and not only those that matter
    #[arg(long)]
    all_events: bool,

    /// Draw the execution behind each result for Graphviz, as DIR/NAME.dot
    #[arg(long, value_name = "DIR")]
    dot: Option<PathBuf>,

    /// Write the results as JSON too; `-` prints that in place of the text
    #[arg(long, value_name = "RESULT.json")]
    json: Option<PathBuf>,
}

impl OutputOptions {
    fn prints_text(&self) -> bool {
        !self.json.as_deref().is_some_and(files::is_standard)
    }
}

pub(crate) struct Listing<'a> {
    options: &'a OutputOptions,
    in_use: FilesInUse,
    text: String,
    witnesses: Vec<(String, Witness)>,
}

impl<'a> Listing<'a> {
    /// Starts a listing whose outputs leave the files in use alone. Call it before the search, which may be long.
    pub(crate) fn new(options: &'a OutputOptions, mut in_use: FilesInUse) -> Result<Self, Failure> {
        in_use.add_stdout()?;
        if let Some(path) = &options.json {
            in_use.add_output("--json", path)?;
        }
        if !options.witness.is_empty() && !options.prints_text() {
            warn_unused("--witness", "when `--json -` replaces the text; --dot draws the witnesses");
        }
        Ok(Self { options, in_use, text: String::new(), witnesses: Vec::new() })
    }

    pub(crate) fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{line}");
    }

    /// Lists a result, and its witness if the user asked for that or `always_show_witness` is set.
    pub(crate) fn result(
        &mut self,
        name: String,
        text: impl Display,
        witness: Option<&Witness>,
        always_show_witness: bool,
    ) {
        self.line(format_args!("{name}: {text}"));
        let Some(witness) = witness else { return };
        let witness = if self.options.all_events { witness.in_full() } else { witness.clone() };
        if always_show_witness || self.options.witness.iter().any(|wanted| wanted == "all" || *wanted == name)
        {
            witness.to_string().lines().for_each(|line| self.line(format_args!("    {line}")));
        }
        self.witnesses.push((name, witness));
    }

    /// Writes everything that was asked for.
    pub(crate) fn finish(mut self, json: &serde_json::Value) -> Result<(), Failure> {
        let OutputOptions { witness: wanted, dot, json: json_path, .. } = self.options;
        // Only now are the names of the drawings known.
        let mut drawings = Vec::new();
        if let Some(folder) = dot {
            for (name, witness) in &self.witnesses {
                let path = folder.join(format!("{name}.dot"));
                self.in_use.add_output("--dot", &path)?;
                drawings.push((path, witness));
            }
        }
        if self.options.prints_text() {
            files::print(self.text)?;
        }
        if let Some(path) = json_path {
            files::write(path, format!("{json:#}\n"))?;
        }
        if let Some(folder) = dot {
            let cannot_make =
                |error| Failure::in_file(folder, format_args!("cannot make this folder: {error}"));
            fs::create_dir_all(folder).map_err(cannot_make)?;
            for (path, witness) in drawings {
                files::write(&path, witness.to_dot())?;
            }
        }
        let is_known =
            |name: &&String| *name == "all" || self.witnesses.iter().any(|known| known.0 == **name);
        match wanted.iter().find(|name| !is_known(name)) {
            Some(name) => Err(Failure::refused(format!("no result called `{name}` has a witness"))),
            None => Ok(()),
        }
    }
}
