//! Finds and runs the passes that a pass needs first.
//!
//! A pass that is run too early fails with [`ErrorKind::MissingPass`], which names the pass to run before it. That one
//! may need another in turn: `guard-accesses` asks for `lower-explicit-io`, which may ask for `assign-layout`.

use tepui::ir::ErrorKind;
use tepui::{Error, Module, NamedPass, Options, Pipeline};

/// Runs on `module` whatever `pass` asks for until it succeeds, and appends the names to `ran`. `pass` itself only
/// runs on clones.
pub(crate) fn satisfy(
    pass: &Pipeline,
    module: &mut Module,
    ran: &mut Vec<&'static str>,
) -> Result<(), Error> {
    while let Err(error) = pass.run(&mut module.clone()) {
        // A pass that asks for the same thing twice would go on asking for ever.
        let needed = missing_pass(&error).filter(|needed| !ran.contains(needed)).ok_or(error)?;
        let pipeline = pipeline_of([needed])?;
        satisfy(&pipeline, module, ran)?;
        pipeline.run(module)?;
        ran.push(needed);
    }
    Ok(())
}

/// The pass of the registry that the error asks for.
fn missing_pass(error: &Error) -> Option<&'static str> {
    let Error::Refused { cause, .. } = error else { return None };
    let ErrorKind::MissingPass { pass, .. } = cause.kind() else { return None };
    NamedPass::find(pass).map(NamedPass::name)
}

/// A pipeline of these passes of the registry, with the default options.
pub(crate) fn pipeline_of<'a>(requests: impl IntoIterator<Item = &'a str>) -> Result<Pipeline, Error> {
    let mut pipeline = Pipeline::new(Options::default());
    for request in requests {
        pipeline.push_named(request)?;
    }
    Ok(pipeline)
}
