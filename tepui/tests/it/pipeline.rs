use tepui::ir::{self, Op};
use tepui::{Error, Module, NamedPass, Options, Pipeline, Progress};

fn particles() -> Module {
    tepui::read(include_bytes!("../../../shaders/particles.spv")).unwrap()
}

fn lowering() -> Pipeline {
    let mut options = Options::default();
    options.lower_io = Some(Default::default());
    Pipeline::standard(options)
}

#[test]
fn a_pass_of_the_callers_own_runs_where_it_is_put() {
    let mut pipeline = lowering();
    let expects = |lowered: bool| {
        move |module: &mut Module| {
            assert_eq!(module.all_insts().any(|inst| matches!(module.op(inst), Op::LoadAt(..))), lowered);
            Ok(Progress::Unchanged)
        }
    };
    pipeline.insert_before("lower-explicit-io", "early", expects(false)).unwrap().push("late", expects(true));

    let mut seen = Vec::new();
    let observe = |report: tepui::PassReport| seen.push((report.pass.to_owned(), report.progress.changed()));
    assert!(pipeline.run_observed(&mut particles(), observe).unwrap().changed());
    let last = [("early".into(), false), ("lower-explicit-io".into(), true), ("late".into(), false)];
    assert!(seen.ends_with(&last), "{seen:?}");
}

#[test]
fn validation_names_the_pass_that_broke_the_module() {
    let mut pipeline = Pipeline::new(Options::default());
    pipeline.push("drop-returns", |module| {
        let returns: Vec<_> = module.all_insts().filter(|&inst| module.op(inst) == Op::Return).collect();
        returns.into_iter().for_each(|inst| module.remove(inst));
        Ok(Progress::Changed)
    });
    let mut broken = particles();
    pipeline.run(&mut broken).unwrap();

    pipeline.validate_each(true);
    let error = pipeline.run(&mut particles()).unwrap_err();
    assert!(matches!(&error, Error::Broken { pass, .. } if pass == "drop-returns"), "{error}");
    assert!(matches!(pipeline.run(&mut broken), Err(Error::Invalid(_))));
}

#[test]
fn a_refusal_names_the_pass_and_stops_the_rest() {
    let mut pipeline = Pipeline::new(Options::default());
    pipeline.push("picky", |_| Err(ir::Error::unsupported("anything"))).push("next", |_| unreachable!());
    assert_eq!(pipeline.run(&mut Module::new()).unwrap_err().to_string(), "picky: not supported: anything");
}

#[test]
fn passes_are_found_by_name() {
    for pass in NamedPass::all() {
        assert!(std::ptr::eq(NamedPass::find(pass.name()).unwrap(), pass), "{} is taken twice", pass.name());
    }
    assert!(matches!(lowering().push_named("nonesuch"), Err(Error::UnknownPass(_))));
}
