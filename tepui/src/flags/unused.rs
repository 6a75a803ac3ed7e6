//! Finds the flags that the others leave with nothing to do, whatever the module is.

use std::fmt;

use super::PassFlags;
use crate::Pipeline;

/// A flag that has no effect. The results are still right, so this deserves a warning and no more.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnusedFlag {
    /// The flag, such as `--address-table`.
    pub flag: &'static str,
    /// When it has no effect, such as "with an empty list".
    pub when: String,
}

impl fmt::Display for UnusedFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} does nothing {}", self.flag, self.when)
    }
}

impl PassFlags {
    /// The flags that do nothing in their [pipeline](Self::pipeline). `writes_spirv` says what becomes of its result.
    pub fn unused(&self, pipeline: &Pipeline, writes_spirv: bool) -> Vec<UnusedFlag> {
        let options = pipeline.options();
        let has = |name: &str| pipeline.passes().any(|pass| pass == name);
        let has_no_features = self.legalize.iter().all(|features| features.is_empty());
        let is_bare = |name| self.passes.iter().any(|request| request == name);
        let inlines =
            ["optimize", "inline-functions", "inline-all-functions", "legalize-hlsl"].into_iter().any(has);
        let unrolls = ["optimize", "unroll-loops", "legalize-hlsl"].into_iter().any(has);
        let rows = [
            (
                options.lower_io.as_ref().is_some_and(|formats| formats.modes().is_empty()),
                "--lower-io",
                "when every mode is `logical`",
            ),
            (
                self.address_table.is_some() && super::mode_that_needs_table(options).is_none(),
                "--address-table",
                "unless --lower-io gives `ubo` or `ssbo` a global format",
            ),
            (
                !self.lower_textures.is_empty() && !has("lower-textures") && !has("lower-image-formats"),
                "--lower-textures",
                "without a feature or a format",
            ),
            (!self.legalize.is_empty() && has_no_features, "--legalize", "with an empty list"),
            (
                is_bare("legalize") && has_no_features,
                "--passes legalize",
                "without an argument or --legalize",
            ),
            (
                is_bare("specialize") && self.spec.is_empty(),
                "--passes specialize",
                "without an argument; --spec runs that pass",
            ),
            (
                self.strict_aliasing && writes_spirv && pipeline.passes().len() == 1,
                "--strict-aliasing",
                "to SPIR-V when no pass runs",
            ),
            (self.inline_growth.is_some() && !inlines, "--inline-growth", "without -O"),
            (self.unroll_growth.is_some() && !unrolls, "--unroll-growth", "without -O"),
            (
                self.unroll_size.is_some() && !has("optimize") && !has("unroll-loops"),
                "--unroll-size",
                "without -O",
            ),
            (self.select_cost.is_some() && !has("optimize"), "--select-cost", "without -O"),
        ];
        let mut unused: Vec<_> = rows
            .into_iter()
            .filter(|row| row.0)
            .map(|(_, flag, when)| UnusedFlag { flag, when: when.into() })
            .collect();
        for (index, (key, _)) in self.spec.iter().enumerate() {
            if self.spec[index + 1..].iter().any(|(later, _)| later == key) {
                unused.push(UnusedFlag {
                    flag: "--spec",
                    when: format!("when a later one sets constant {key} again"),
                });
            }
        }
        unused
    }

    /// `--layout`, if the pipeline lays nothing out by it. A caller that reads those rules itself need not ask.
    pub fn unused_layout(&self, pipeline: &Pipeline) -> Option<UnusedFlag> {
        let formats = pipeline.options().lower_io.as_ref();
        let lowers_variables = formats.is_none_or(|to| !(to.modes() - crate::ir::Modes::EXTERNAL).is_empty());
        let is_used = lowers_variables && pipeline.passes().any(|pass| pass == "assign-layout");
        (self.layout.is_some() && !is_used).then(|| UnusedFlag {
            flag: "--layout",
            when: "unless --lower-io lowers shared, private or local variables".into(),
        })
    }
}
