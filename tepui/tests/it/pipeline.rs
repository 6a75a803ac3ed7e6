use tepui::ir::{self, Op};
use tepui::ir::{Builder, Cursor, Mode, Type, VariableData, limits};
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

#[test]
fn every_optimization_takes_the_deepest_nesting() {
    let mut module = Module::new();
    let output = module.add_variable(VariableData::new("output", Mode::Output, Type::U32));
    let function = module.add_function("deep", &[Type::U32], Type::U32);
    // With a second function, the passes over calls have work to do.
    let other = module.add_function("other", &[], Type::VOID);
    Builder::in_function(&mut module, other).return_(());
    let mut b = Builder::in_function(&mut module, function);
    let (limit, local, output) = (b.parameter(0), b.local("local", Type::U32), b.deref_var(output));
    b.store(local, 0u32);
    let mut inner = b.inst(Op::Return, &[limit], &[]);
    for level in 0..limits::CONSTRUCT_DEPTH as u32 - 1 {
        b.set_cursor(Cursor::Before(inner));
        let old = b.load(local);
        let (new, goes_on) = (b.iadd(old, level), b.ult(old, limit));
        b.store(local, new);
        b.store(output, new);
        if level % 64 == 0 {
            b.loop_(&[], |b, construct, _| b.if_(goes_on, |b| b.break_(construct, &[])));
        } else {
            b.if_(goes_on, |_| ());
        }
        let construct = b.previous(inner).unwrap();
        inner = b.last(b.regions(construct)[0]).unwrap();
    }
    let stores = |module: &Module| {
        let is_store = |&inst: &_| matches!(module.op(inst), Op::Store(_));
        module
            .all_insts()
            .filter(is_store)
            .filter(|&inst| module.modes_of(module.operand(inst, 0)).has(Mode::Output))
            .count()
    };
    let optimizer = NamedPass::all().iter().take_while(|pass| pass.name() != "clamp-indices");
    for pass in optimizer {
        let mut module = module.clone();
        pass.run(&mut module, &Options::default()).unwrap();
        assert!(stores(&module) >= limits::CONSTRUCT_DEPTH - 2, "{}", pass.name());
    }
}

#[test]
fn a_pass_takes_its_argument_and_can_be_skipped() {
    let text = "tepui 1 fn @f(%i: u32) -> u32 {
        var @table: array<u32, 8>
        %table = deref.var @table
        %place = deref.array %table, %i
        %x = load %place
        return %x }";
    let progress = |request, skipped| {
        let mut pipeline = Pipeline::new(Options::default());
        pipeline.push_named(request).unwrap().skip(skipped).run(&mut Module::parse(text).unwrap()).unwrap()
    };
    assert_eq!(progress("locals-to-selects=32", "optimize"), Progress::Changed);
    assert_eq!(progress("locals-to-selects=31", "optimize"), Progress::Unchanged);
    assert_eq!(progress("locals-to-selects=32", "locals-to-selects"), Progress::Unchanged);
    for request in ["locals-to-selects=many", "optimize=3", "legalize=scalarize+nonesuch"] {
        let error = Pipeline::new(Options::default()).push_named(request).unwrap_err();
        assert!(
            matches!(error, Error::PassArgument { .. }) && error.to_string().contains(request),
            "{error}"
        );
    }
}

#[test]
fn text_in_another_encoding_is_not_taken_for_spirv() {
    let utf16: Vec<u8> = "\u{feff}tepui 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(matches!(tepui::read(&utf16), Err(Error::NotText { offset: 0, .. })));
}
