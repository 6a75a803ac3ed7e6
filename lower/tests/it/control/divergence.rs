//! Nothing that is called uniform ever differs, and what plainly is uniform is called so.

use tepui_exec::{Intrinsics, Job, Program};
use tepui_ir::analysis::Divergence;
use tepui_ir::{Builder, Cursor, Effects, IntrinsicData, Module, Op, Subgroup, SubgroupOp, Value};
use tepui_testing::{Features, RandomProgram, seeds_or};

use super::branching_programs;

/// Each result and parameter, with the place just after its definition.
fn definitions(module: &Module) -> Vec<(Value, Cursor)> {
    let bodies = module.functions().into_iter().map(|function| module[function].body());
    let regions = bodies.chain(module.all_insts().flat_map(|inst| module.regions(inst)).copied());
    let parameters = regions.map(|region| (module.parameters(region), module.start_of(region)));
    let results = module.all_insts().map(|inst| (module.results(inst), module.after(inst)));
    parameters.chain(results).flat_map(|(values, at)| values.iter().map(move |&value| (value, at))).collect()
}

/// The values that the interpreter sees differ between invocations that compute them together.
fn seen_to_differ(module: &Module, job: &Job) -> Vec<Value> {
    let mut watched = module.clone();
    let mut values = definitions(module);
    values.retain(|&(value, _)| module.types().is_primitive(module.type_of(value)));
    let report = watched.declare_intrinsic(IntrinsicData::new("report", 2, Effects::UNKNOWN));
    for (index, &(value, at)) in values.iter().enumerate() {
        let mut b = Builder::new(&mut watched, at);
        // As bits, since a NaN differs from itself.
        let (ty, bits) = (b.type_of(value), b.types().bits(b.type_of(value)));
        let integer = b.types_mut().int(bits, false);
        let integers = b.types_mut().with_scalar(ty, integer);
        let value = if b.types().is_float(ty) { b.bitcast(value, integers) } else { value };
        let operands = [
            b.value(Op::Subgroup(Subgroup::Basic(SubgroupOp::AllEqual)), &[value]),
            b.const_u32(index as u32),
        ];
        b.inst(Op::Intrinsic(report), &operands, &[]);
    }
    let mut differs = vec![false; values.len()];
    let mut intrinsics = Intrinsics::new();
    intrinsics.define("report", |call| {
        differs[call.operand(1)[0] as usize] |= call.operand(0)[0] == 0;
        Ok(())
    });
    Program::new(&watched, job).unwrap().run_with(&mut intrinsics).unwrap();
    drop(intrinsics);
    values.iter().zip(differs).filter_map(|(&(value, _), differs)| differs.then_some(value)).collect()
}

#[test]
fn nothing_called_uniform_ever_differs() {
    let general = seeds_or(0..4).map(|seed| (seed, RandomProgram::new(seed, Features::all())));
    let (mut uniform, mut all) = (0, 0);
    for (seed, RandomProgram { mut module, job }) in branching_programs(0..25).chain(general) {
        let divergence = Divergence::new(&module);
        if let Some(wrong) =
            seen_to_differ(&module, &job).into_iter().find(|&value| divergence.is_uniform(value))
        {
            module.set_name(wrong, "WRONG");
            panic!("{module}\nseed {seed}: %WRONG is called uniform");
        }
        let values = definitions(&module);
        uniform += values.iter().filter(|&&(value, _)| divergence.is_uniform(value)).count();
        all += values.len();
    }
    assert!(4 * uniform > all, "only {uniform} of {all} values are called uniform");
}

/// A name says what its value is: `same_` or `apart_`. The interpreter confirms both.
#[test]
fn the_hard_cases_are_told_apart() {
    let module = Module::parse(include_str!("divergence.tep")).unwrap();
    let (divergence, differing) = (Divergence::new(&module), seen_to_differ(&module, &Job::default()));
    let mut checked = 0;
    for (value, _) in definitions(&module) {
        let name = module.name(value);
        let Some((kind @ ("same" | "apart"), _)) = name.split_once('_') else { continue };
        assert_eq!(differing.contains(&value), kind == "apart", "the interpreter disagrees on %{name}");
        assert_eq!(divergence.is_uniform(value), kind == "same", "the analysis disagrees on %{name}");
        checked += 1;
    }
    assert!(checked > 20);
}

#[test]
fn an_intrinsic_is_divergent_unless_its_row_says_otherwise() {
    let text = "tepui 1
        intrinsic #unknown() [pure]
        intrinsic #first(_) [convergent, uniform]
        intrinsic #twice(_) [pure, keeps_uniform]
        fn @f() {
          %a: u32 = #unknown()
          %b: u32 = #first(%a)
          %c: u32 = #twice(%a)
          %d: u32 = #twice(%b)
          return
        }";
    let module = Module::parse(text).unwrap();
    let divergence = Divergence::new(&module);
    let uniform: Vec<bool> =
        definitions(&module).iter().map(|&(value, _)| divergence.is_uniform(value)).collect();
    assert_eq!(uniform, [false, true, false, true]);
}
