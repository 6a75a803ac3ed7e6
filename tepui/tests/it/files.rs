//! The file tests in `tests/files`, whose passes come from the registry.

use tepui::{Error, Options, Pipeline};

#[test]
fn each_file_gives_its_snapshot_and_keeps_its_results() {
    tepui_testing::file_tests("tests/files", |pass, module| {
        match Pipeline::new(Options::default()).push_named(pass).and_then(|pipeline| pipeline.run(module)) {
            Err(Error::Refused { cause, .. }) => Err(cause),
            result => Ok(result.unwrap()),
        }
    });
}
