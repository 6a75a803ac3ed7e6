//! Each rule of Vulkan's model, on a program that needs it and on one that just misses it.

use tepui_memory_model::Model;

use crate::{judge, text_of};

const RELEASE: &str = "st.atom.rel.dv.sc0.semsc0 flag, 1";
const ACQUIRE: &str = "ld.atom.acq.dv.sc0.semsc0 r0, flag";
const PUBLISH: &str = "st.av.dv.sc0 x, 1";
const OBSERVE: &str = "ld.vis.dv.sc0 r1, x";

/// Whether the last thread surely reads 1 into `r1`, with no race, once the filter holds.
#[track_caller]
fn is_safe_under(model: &Model, declarations: &str, threads: &[&[&str]], filter: &str) -> bool {
    let threads: Vec<_> = threads.iter().map(|lines| lines.join("; ")).collect();
    let text = |claim: &str| text_of(declarations, &threads, &format!("filter ({filter}) {claim}"));
    let claim = format!("(P{}:r1 == 1)", threads.len() - 1);
    assert!(judge(&text(&format!("exists {claim}")), model).0, "no execution passes the filter");
    let (is_sure, is_race_free) = judge(&text(&format!("forall {claim}")), model);
    assert!(is_sure || !is_race_free, "a stale value with no race");
    is_race_free
}

#[track_caller]
fn passes_message(writer: &[&str], reader: &[&str]) -> bool {
    is_safe_under(&Model::vulkan(), "", &[writer, reader], "P1:r0 == 1")
}

#[test]
fn synchronizing_takes_a_release_and_an_acquire() {
    let (set, get) = ("st.atom.dv.sc0 flag, 1", "ld.atom.dv.sc0 r0, flag");
    let (release, acquire) = ("membar.rel.dv.semsc0", "membar.acq.dv.semsc0");
    assert!(passes_message(&[PUBLISH, RELEASE], &[ACQUIRE, OBSERVE]));
    assert!(passes_message(&[PUBLISH, release, set], &[get, acquire, OBSERVE]));
    assert!(!passes_message(&[PUBLISH, set], &[ACQUIRE, OBSERVE]));
    assert!(!passes_message(&[PUBLISH, release, set], &[acquire, get, OBSERVE]));
}

#[test]
fn a_scope_must_hold_both_threads() {
    let places = ["0 0 0", "1 0 0", "0 1 0", "0 0 1"];
    for (width, scope) in ["sg", "wg", "qf", "dv"].into_iter().enumerate() {
        for (distance, place) in places.into_iter().enumerate() {
            let writer = format!("0 0 0: {PUBLISH}; {RELEASE}").replace("dv", scope);
            let reader = format!("{place}: {ACQUIRE}; {OBSERVE}").replace("dv", scope);
            assert_eq!(passes_message(&[&writer], &[&reader]), width >= distance, "{scope} from {place}");
        }
    }
}

#[test]
fn semantics_order_only_the_classes_that_they_name() {
    for class in ["sc1", "sc2", "sc3"] {
        let (publish, observe) = (PUBLISH.replace("sc0", class), OBSERVE.replace("sc0", class));
        let naming = |line: &str| line.replace("semsc0", &format!("sem{class}"));
        assert!(!passes_message(&[&publish, RELEASE], &[ACQUIRE, &observe]));
        assert!(!passes_message(&[&publish, &naming(RELEASE)], &[ACQUIRE, &observe]));
        assert!(passes_message(&[&publish, &naming(RELEASE)], &[&naming(ACQUIRE), &observe]));
    }
}

#[test]
fn a_write_must_be_made_available_and_visible_and_not_be_private() {
    let (release, acquire) =
        (RELEASE.replace("semsc0", "semsc0.semav"), ACQUIRE.replace("semsc0", "semsc0.semvis"));
    let (store, load) = ("st.nonpriv.sc0 x, 1", "ld.nonpriv.sc0 r1, x");
    assert!(passes_message(&[store, &release], &[&acquire, load]));
    assert!(!passes_message(&[store, RELEASE], &[&acquire, load]));
    assert!(!passes_message(&[store, &release], &[ACQUIRE, load]));
    assert!(!passes_message(&["st.sc0 x, 1", &release], &[&acquire, load]));
}

#[test]
fn a_neighbour_carries_a_write_outward_only_with_chains() {
    let threads: [&[&str]; 3] = [
        &["0 0 0: st.av.wg.sc0 x, 1", "st.atom.rel.wg.sc0.semsc0 near, 1"],
        &["1 0 0: ld.atom.acq.wg.sc0.semsc0 r0, near", "st.atom.rel.dv.sc0.semsc0.semav flag, 1"],
        &[ACQUIRE, OBSERVE],
    ];
    let is_safe =
        |name| is_safe_under(&Model::built_in(name).unwrap(), "", &threads, "P1:r0 == 1 /\\ P2:r0 == 1");
    assert!(is_safe("vulkan") && !is_safe("vulkan-nochains"));
}

#[test]
fn a_release_sequence_goes_on_only_through_updates() {
    let is_safe = |middle| {
        is_safe_under(
            &Model::vulkan(),
            "",
            &[&[PUBLISH, RELEASE], &[middle], &[ACQUIRE, OBSERVE]],
            "P2:r0 == 2",
        )
    };
    assert!(is_safe("rmw.atom.dv.sc0.add r0, flag, 1"));
    assert!(!is_safe("st.atom.dv.sc0 flag, 2"));
}

#[test]
fn a_control_barrier_orders_what_its_semantics_or_the_fences_around_it_name() {
    let is_safe = |first: &str, second: &str| {
        let (first, second) = (format!("0 0 0: {PUBLISH}; {first}"), format!("1 0 0: {second}; {OBSERVE}"));
        is_safe_under(&Model::vulkan(), "", &[&[&first], &[&second]], "0 == 0")
    };
    assert!(is_safe("cbar.acq_rel.wg.semsc0 1", "cbar.acq_rel.wg.semsc0 1"));
    assert!(is_safe("membar.rel.wg.semsc0; cbar.wg 1", "cbar.wg 1; membar.acq.wg.semsc0"));
    assert!(!is_safe("cbar.wg 1", "cbar.wg 1"));
    assert!(!is_safe("cbar.acq_rel.wg.semsc0 1", "cbar.acq_rel.wg.semsc0 2"));
}

#[test]
fn another_reference_sees_a_write_only_through_the_device() {
    let is_safe = |declarations, writer, reader| {
        is_safe_under(&Model::vulkan(), declarations, &[writer, reader], "0 == 0")
    };
    let (writer, reader) = (&["st.sc0 x, 1", "avdevice"][..], &["visdevice", "ld.sc0 r1, y"][..]);
    let ordered = "y aliases x; } { ssw 0 1";
    assert!(!is_safe("y aliases x", writer, reader));
    assert!(!is_safe(ordered, &[PUBLISH], &["ld.vis.dv.sc0 r1, y"]));
    assert!(is_safe("} { ssw 0 1", &[PUBLISH], &[OBSERVE]));
    let threads = [&writer[..1], &writer[1..], &reader[..1], &reader[1..]];
    assert!(is_safe_under(&Model::vulkan(), &format!("{ordered}; ssw 1 2; ssw 2 3"), &threads, "0 == 0"));
}

#[test]
fn only_private_readers_may_see_two_writes_out_of_order() {
    let is_seen = |store: &str, load: &str| {
        let threads = [format!("{store} x, 1; {store} x, 2"), format!("{load} r0, x; {load} r1, x")];
        judge(&text_of("", &threads, "exists (P1:r0 == 2 /\\ P1:r1 == 1)"), &Model::vulkan()).0
    };
    assert!(is_seen("st.sc0", "ld.sc0"));
    assert!(!is_seen("st.av.dv.sc0", "ld.vis.dv.sc0"));
    assert!(!is_seen("st.atom.dv.sc0", "ld.atom.dv.sc0"));
}

#[test]
fn updates_are_atomic_within_their_scope() {
    let verdict = |scope| {
        let add = format!("rmw.atom.{scope}.sc0.add r0, x, 1");
        judge(&text_of("", &[&add, &add], "forall (x == 2)"), &Model::vulkan())
    };
    assert_eq!([verdict("dv"), verdict("wg")], [(true, true), (false, false)]);
}
