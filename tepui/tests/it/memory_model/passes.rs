//! Real passes keep concurrent shaders correct, and the check can tell when one does not.

use tepui::ir::{Binding, Op};
use tepui::{Module, Options, Pipeline, Progress};
use tepui_memory_model::{LitmusTest, Model, Soundness, Subject};

use super::{SPIN_LOCK, VULKAN, explore, subject, subject_of, values};

/// The reader loads the data once before it is written, and again after.
const MESSAGE_PASSING: &str = "
    if (ME == 0) {
        while (atomicLoad(flags[0], ACQUIRE) == 0) {}
        data[0] = 7; data[1] = 8;
        atomicStore(flags[1], 1u, RELEASE);
    } else {
        seen[0] = data[0];
        atomicStore(flags[0], 1u, RELEASE);
        while (atomicLoad(flags[1], ACQUIRE) == 0) {}
        seen[1] = data[1]; seen[2] = data[0];
    }";

const STORE_BUFFERING: &str = "
    atomicStore(flags[ME], 1u, RELEASE);
    seen[ME] = atomicLoad(flags[1 - ME], ACQUIRE);";

const LOAD_BUFFERING: &str = "
    seen[ME] = atomicLoad(flags[ME], RELAXED);
    atomicStore(flags[1 - ME], 1u, RELAXED);";

/// Neighbouring words are written under the lock and outside it, so merging across it would race.
const LOCK: &str = "
    data[3 * ME] = 5;
    while (atomicExchange(flags[0], 1u, ACQUIRE) != 0) {}
    data[1] += 1; data[2] += 2;
    seen[ME] = data[1] + data[2];
    atomicStore(flags[0], 0u, RELEASE);
    data[3 * ME] = 6;";

/// The first store to each half looks dead, and the second load redundant.
const BARRIERS: &str = "
    halves[ME] = uint16_t(1 + ME);
    barrier();
    uint first = halves[1 - ME];
    barrier();
    halves[ME] = uint16_t(10 + ME);
    barrier();
    seen[ME] = 100 * first + halves[1 - ME];";

fn pipelines() -> Vec<(&'static str, Options)> {
    let options = |optimize, formats: Option<&str>, limits: Option<&str>| {
        let mut options = Options::default();
        options.optimize = optimize;
        options.lower_io = formats.map(|formats| formats.parse().unwrap());
        options.shape_accesses = limits.map(|limits| limits.parse().unwrap());
        options.address_table =
            formats.filter(|it| it.contains("global")).map(|_| Binding { set: 7, binding: 0 });
        options
    };
    vec![
        ("-O", options(true, None, None)),
        ("--lower-io", options(false, Some(""), None)),
        ("-O --lower-io", options(true, Some(""), None)),
        ("global64", options(true, Some("ssbo=global64"), None)),
        ("merged accesses", options(true, Some(""), Some("vectors=unaligned,immediate=0..64"))),
        ("split accesses", options(false, Some(""), Some("narrowest=4,widest=4"))),
    ]
}

fn compiled(mut subject: Subject, options: Options) -> Subject {
    let table = options.address_table;
    assert_eq!(
        Pipeline::standard(options).validate_each(true).run(subject.module_mut()).unwrap(),
        Progress::Changed
    );
    if let Some(table) = table {
        let entries = tepui::lower::address_table(subject.module()).unwrap();
        subject.job_mut().add_address_table(table, entries);
    }
    subject
}

#[track_caller]
fn assert_every_pipeline_is_sound(main: &str, seen: &[&[u32]]) {
    // The local gives the optimizer something to do in every shader.
    let subject = subject(&format!("{VULKAN}shared uint16_t halves[2];"), &format!("uint idle = 0; {main}"));
    let before = explore(&subject);
    assert_eq!(values(&before, "seen"), seen);
    for (name, options) in pipelines() {
        let after = explore(&compiled(subject.clone(), options));
        let check = before.check_pass(&after);
        let outcomes = check.outcomes.iter().map(|outcome| format!("\n{outcome}\n{}", outcome.witness));
        let news: String = outcomes.chain(check.races.iter().map(|race| format!("\n{race}"))).collect();
        assert_eq!(check.soundness, Soundness::Sound, "{name}{news}");
    }
}

#[test]
fn message_passing_survives() {
    assert_every_pipeline_is_sound(MESSAGE_PASSING, &[&[0, 8, 7]]);
}

#[test]
fn store_buffering_survives() {
    assert_every_pipeline_is_sound(STORE_BUFFERING, &[&[0, 0], &[0, 1], &[1, 0], &[1, 1]]);
}

#[test]
fn load_buffering_survives() {
    assert_every_pipeline_is_sound(LOAD_BUFFERING, &[&[0, 0], &[0, 1], &[1, 0], &[1, 1]]);
    // An acquire and a release on each side rule the cycle out.
    let ordered = LOAD_BUFFERING.replacen("RELAXED", "ACQUIRE", 1).replace("RELAXED", "RELEASE");
    assert_every_pipeline_is_sound(&ordered, &[&[0, 0], &[0, 1], &[1, 0]]);
}

#[test]
fn a_lock_survives() {
    assert_every_pipeline_is_sound(LOCK, &[&[3, 6], &[6, 3]]);
}

#[test]
fn barriers_survive() {
    assert_every_pipeline_is_sound(BARRIERS, &[&[211, 110]]);
}

/// Replaces each load with the one before it through the same pointer, whatever lies between them.
fn forward_loads_blindly(module: &mut Module) {
    let loads: Vec<_> = module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Load(_))).collect();
    for (index, &load) in loads.iter().enumerate() {
        let place = |inst| (module.operand(inst, 0), module.parent(inst));
        let earlier = loads[..index].iter().find(|&&it| module.has_inst(it) && place(it) == place(load));
        if let Some(&earlier) = earlier {
            module.replace(load, &[module.result(earlier)]);
        }
    }
}

#[test]
fn forwarding_a_load_across_an_acquire_is_caught() {
    let original = subject(VULKAN, MESSAGE_PASSING);
    let mut broken = compiled(original.clone(), pipelines().remove(0).1);
    forward_loads_blindly(broken.module_mut());
    broken.module().validate().unwrap();

    let (before, after) = (explore(&original), explore(&broken));
    let check = before.check_pass(&after);
    assert_eq!((check.soundness, check.outcomes.len()), (Soundness::Unsound, 1));
    assert_eq!(values(&after, "seen"), [[0, 8, 0]]);
    assert!(check.outcomes[0].witness.to_string().contains("write seen[2] = 0"));
}

#[test]
fn a_new_race_or_a_hang_is_unsound_but_an_old_race_excuses_anything() {
    const UNLOCK: &str = "0u, gl_ScopeWorkgroup, RELEASE";
    let report = |unlock| explore(&subject_of(&SPIN_LOCK.replace(UNLOCK, unlock), &["lock", "count"]));
    let (good, racy) = (report(UNLOCK), report("0u, gl_ScopeWorkgroup, RELAXED"));
    let check = good.check_pass(&racy);
    assert!(check.soundness == Soundness::Unsound && !check.races.is_empty());
    assert_eq!(racy.check_pass(&good).soundness, Soundness::Undefined);
    let never_unlocks = report("1u, gl_ScopeWorkgroup, RELEASE");
    assert_eq!(good.check_pass(&never_unlocks).soundness, Soundness::Unsound);
}

#[test]
fn tagged_accesses_stay_where_a_model_can_see_them() {
    let model =
        Model::parse("marks", "flag ~empty [MARK & W]; po; [MARK & W]; po; [MARK & R] as kept").unwrap();
    let text = "Vulkan t {} P0@sg 0, wg 0, qf 0; st.sc0.MARK x, 1; st.sc0.MARK x, 2; ld.sc0.MARK r0, x;";
    let test = LitmusTest::parse("test", text).unwrap();
    for (name, options) in pipelines() {
        let subject = compiled(test.subject().clone(), options);
        let report = tepui_memory_model::explore(&subject, &model, &Default::default()).unwrap();
        assert_eq!(report.races.len(), 1, "{name}");
    }
}
