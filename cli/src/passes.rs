//! `tepui passes`.

use tepui::NamedPass;

use crate::{Failure, files};

pub(crate) fn run() -> Result<(), Failure> {
    let width = NamedPass::all().iter().map(|pass| pass.name().len()).max().unwrap_or(0);
    let line = |pass: &NamedPass| {
        let usage = pass.usage().map(|usage| format!("{:width$}  Argument: {}={usage}\n", "", pass.name()));
        format!("{:width$}  {}\n{}", pass.name(), pass.summary(), usage.unwrap_or_default())
    };
    files::print(NamedPass::all().iter().map(line).collect::<String>())
}
