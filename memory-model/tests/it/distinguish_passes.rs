//! The search for a program that passes break, with passes that are wrong on purpose.

use tepui_ir::{Atomic, AtomicOp, Inst, Module, Op, Qualifiers, Scope, Semantics};
use tepui_memory_model::distinguish::{Bound, Difference, Error, Features, Kind, against_passes};
use tepui_memory_model::{Model, Options, Soundness, explore};

use crate::parse;

fn bound(events: usize, thread_events: usize, features: Features) -> Bound {
    let mut bound = Bound::for_passes();
    (bound.events, bound.thread_events, bound.features) = (events, thread_events, features);
    bound
}

/// Finds a broken program, and checks that what is printed reads back as one that the pass breaks.
#[track_caller]
fn find(bound: &Bound, pass: impl Fn(&mut Module)) -> Difference {
    let model = Model::vulkan();
    let run = |module: &mut Module, _: &mut _| {
        pass(module);
        Ok::<_, String>(())
    };
    let conclusion = against_passes(&model, bound, run, |_| {}).unwrap();
    let printed = conclusion.to_string();
    let difference = conclusion.difference.unwrap_or_else(|| panic!("{printed}"));
    let (test, options) = (parse(&printed), Options::default());
    let mut subject = test.subject().clone();
    let before = explore(&subject, &model, &options).unwrap();
    pass(subject.module_mut());
    let after = explore(&subject, &model, &options).unwrap();
    assert_eq!(before.check_pass(&after).soundness, Soundness::Unsound, "{printed}");
    let claim = test.judge(&model, &options).unwrap().condition.map(|claim| claim.holds);
    assert_eq!(claim, (difference.kind == Kind::Outcome).then_some(Some(false)), "{printed}");
    difference
}

fn change_ops(module: &mut Module, change: impl Fn(&mut Op)) {
    for inst in module.all_insts().collect::<Vec<_>>() {
        let mut op = module.op(inst);
        change(&mut op);
        if op != module.op(inst) {
            module.set_op(inst, op);
        }
    }
}

fn changing_atomics(change: impl Fn(&mut Atomic)) -> impl Fn(&mut Module) {
    move |module| {
        change_ops(module, |op| {
            if let Op::Atomic(atomic) = op {
                change(atomic);
            }
        })
    }
}

#[test]
fn dropping_a_release_breaks_message_passing() {
    let relax = changing_atomics(|atomic| {
        if atomic.op == AtomicOp::Store {
            atomic.semantics = Semantics::empty();
        }
    });
    let found = find(&bound(5, 2, Features::empty()), relax);
    assert_eq!((found.events, found.kind), (4, Kind::Outcome), "{}", found.text);
    // The observer keeps only the acquire that it needs.
    assert_eq!(
        (found.text.matches(".rel").count(), found.text.matches(".acq").count()),
        (1, 1),
        "{}",
        found.text
    );
}

#[test]
fn narrowing_a_scope_makes_a_race() {
    let found = find(&Bound::for_passes(), changing_atomics(|atomic| atomic.scope = Scope::Workgroup));
    assert_eq!((found.events, found.kind), (2, Kind::Race), "{}", found.text);
}

#[test]
fn dropping_availability_makes_a_race_behind_a_branch() {
    let forget = |module: &mut Module| {
        change_ops(module, |op| {
            if let Op::Store(access) = op {
                access.qualifiers -= Qualifiers::MAKE_AVAILABLE;
            }
        })
    };
    let found = find(&bound(4, 2, Features::PLAIN | Features::VISIBILITY | Features::DEPENDENCIES), forget);
    assert_eq!((found.events, found.kind), (4, Kind::Race), "{}", found.text);
    assert!(found.text.contains("st.av") && found.text.contains("beq"), "{}", found.text);
}

#[test]
fn removing_fences_or_control_barriers_is_caught() {
    for (features, events, needs) in [(Features::FENCES, 5, "membar"), (Features::BARRIERS, 4, "cbar")] {
        let remove = |module: &mut Module| {
            let barriers = module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Barrier(_)));
            barriers.collect::<Vec<_>>().into_iter().for_each(|barrier| module.remove(barrier));
        };
        let found = find(&bound(5, 3, features), remove);
        assert!(found.events == events && found.text.contains(needs), "{}", found.text);
    }
}

/// Gives the third of three atomic loads in a row the result of the first, if they load one variable.
fn forward_over_a_load(module: &mut Module) {
    let is_load = |inst: Inst| matches!(module.op(inst), Op::Atomic(atomic) if atomic.op == AtomicOp::Load);
    let atomics: Vec<_> =
        module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Atomic(_))).collect();
    let variable = |load: Inst| {
        let chain =
            std::iter::successors(Some(load), |&inst| module.producer(*module.operands(inst).first()?));
        chain.last().map(|root| module.op(root))
    };
    let is_redundant = |&&[first, between, last]: &&[Inst; 3]| {
        [first, between, last].into_iter().all(|it| is_load(it) && module.parent(it) == module.parent(first))
            && variable(first) == variable(last)
    };
    let triples: Vec<[Inst; 3]> = atomics.windows(3).map(|it| [it[0], it[1], it[2]]).collect();
    if let Some(&[first, _, last]) = triples.iter().find(is_redundant) {
        module.replace(last, &[module.result(first)]);
    }
}

#[test]
fn forwarding_a_load_over_another_is_caught() {
    let found = find(&bound(5, 3, Features::empty()), forward_over_a_load);
    assert_eq!((found.events, found.kind), (4, Kind::Outcome), "{}", found.text);
}

#[test]
fn a_pass_that_only_strengthens_breaks_nothing() {
    let widen = changing_atomics(|atomic| atomic.scope = Scope::Device);
    let run = |module: &mut Module, _: &mut _| {
        widen(module);
        module.validate()
    };
    let conclusion = against_passes(&Model::vulkan(), &bound(4, 2, Features::SCOPES), run, |_| {}).unwrap();
    assert!(conclusion.difference.is_none() && conclusion.tests > 100, "{conclusion}");
    assert!(conclusion.to_string().contains("up to 4 events (2 in a thread), 2 threads"), "{conclusion}");
}

#[test]
fn a_pass_that_fails_and_a_bound_that_is_too_wide_are_errors() {
    let search = |bound| against_passes(&Model::vulkan(), &bound, |_, _| Err("no luck"), |_| {}).unwrap_err();
    assert!(
        search(Bound::for_passes())
            .to_string()
            .starts_with("the passes fail: no luck, on this test:\n\nVulkan")
    );
    assert!(matches!(search(Bound::for_models()), Error::Bound(_)));
}

#[test]
fn a_search_leaves_out_what_a_model_of_c_would_refuse() {
    let model = crate::model("acyclic po-loc | rf | co | fr | [ACQ_REL]; po");
    let bound = bound(2, 2, Features::BARRIERS | Features::RMW | Features::FENCES);
    let conclusion = against_passes(&model, &bound, |_, _| Ok::<_, String>(()), |_| {}).unwrap().to_string();
    assert!(conclusion.contains("without plain, visibility, scopes, rmw, barriers,"), "{conclusion}");
}
