//! Runs the stages of a pipeline one after another, each on the outputs of the last.

use std::fmt::Display;

use tepui::Module;
use tepui_exec::{Job, Outcome, Port};

use super::{made_up_job, run};

/// Stages in order, with the jobs that they run on and their first results.
pub(super) struct Stages<const N: usize> {
    pub(super) modules: [Module; N],
    jobs: Vec<Job>,
    original: Vec<Outcome>,
}

impl<const N: usize> Stages<N> {
    pub(super) fn new(modules: [Module; N]) -> Result<Self, tepui_exec::Error> {
        let jobs = modules.iter().map(made_up_job).collect::<Result<_, _>>()?;
        let mut stages = Self { modules, jobs, original: Vec::new() };
        stages.original = stages.run()?;
        Ok(stages)
    }

    /// Each invocation takes the outputs of one invocation of the stage before. Those are the first vertex of an input
    /// that has several. Varyings are left out of the results, since linking changes them.
    fn run(&self) -> Result<Vec<Outcome>, tepui_exec::Error> {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for (module, job) in self.modules.iter().zip(&self.jobs) {
            let (mut job, count) = (job.clone(), job.invocations as usize);
            if let Some(produced) = outcomes.last_mut() {
                for (port, made_up) in made_up_job(module)?.inputs {
                    let (Port::Location { .. }, Some(output)) = (port, produced.get(&port.to_string()))
                    else {
                        continue;
                    };
                    let padded =
                        |bytes: &[u8]| [bytes, &made_up].concat().into_iter().take(made_up.len() / count);
                    job.inputs.insert(
                        port,
                        output.bytes.chunks(output.bytes.len() / count).flat_map(padded).collect(),
                    );
                }
                produced.outputs.retain(|output| !output.name.starts_with("location"));
            }
            outcomes.push(run(module, &job)?);
        }
        Ok(outcomes)
    }

    /// Links them, and checks that nothing but the varyings has changed.
    pub(super) fn check<T, E: Display>(
        &mut self,
        link: impl FnOnce(&mut [Module; N]) -> Result<T, E>,
    ) -> Result<T, String> {
        let result = link(&mut self.modules).map_err(|error| error.to_string())?;
        let outcomes = self.run().map_err(|error| error.to_string())?;
        let kept = outcomes.iter().zip(&self.original).try_for_each(|(after, before)| after.keeps(before));
        kept.map(|()| result).map_err(|error| error.to_string())
    }

    #[track_caller]
    pub(super) fn assert_keeps<T, E: Display>(
        &mut self,
        link: impl FnOnce(&mut [Module; N]) -> Result<T, E>,
    ) -> T {
        let last = &self.original[N - 1];
        assert!(last.outputs.iter().any(|it| it.undefined.contains(&0)), "there are no results to compare");
        self.check(link).unwrap_or_else(|failure| {
            panic!("{failure}\n{}", self.modules.each_ref().map(Module::to_string).join("\n"))
        })
    }

    #[track_caller]
    pub(super) fn assert_valid(&self) {
        for module in &self.modules {
            tepui_testing::assert_valid(
                &tepui::write(module.clone()).unwrap(),
                tepui_testing::LayoutRules::Base,
            );
        }
    }
}
