//! What the explorer makes of shaders.

use super::{SPIN_LOCK, VULKAN, explore, subject, subject_of, values};

#[test]
fn a_spin_lock_for_three_is_race_free_until_its_release_is_relaxed() {
    let source = SPIN_LOCK.replace("x = 2", "x = 3");
    let report = explore(&subject_of(&source, &["lock", "count"]));
    assert_eq!((values(&report, "count"), report.races.len()), (vec![vec![3]], 0));

    let report = explore(&subject_of(&source.replace("RELEASE)", "RELAXED)"), &["lock", "count"]));
    assert_eq!(values(&report, "count"), [[1], [2], [3]]);
    let lines =
        report.races.iter().flat_map(|race| &race.accesses).map(|it| it.location.as_ref().unwrap().line);
    let mut texts: Vec<_> = lines.map(|line| source.lines().nth(line as usize - 1).unwrap().trim()).collect();
    texts.sort_unstable();
    assert_eq!(
        texts,
        ["count = seen + 1u;", "count = seen + 1u;", "count = seen + 1u;", "uint seen = count;"]
    );
}

#[test]
fn glsl450_needs_coherent_and_a_memory_barrier_after_the_write() {
    let is_race_free = |qualifier: &str, main: &str| {
        let declarations = format!(
            "layout(binding = 0) buffer Flags {{ uint flag; }};
             layout(binding = 1) {qualifier} buffer Data {{ uint data; }};
             layout(binding = 2) buffer Seen {{ uint seen; }};
             shared uint tile;"
        );
        explore(&subject(&declarations, main)).races.is_empty()
    };
    let flagged = "if (ME == 0) { data = 1; memoryBarrierBuffer(); atomicExchange(flag, 1); }
                   else if (atomicOr(flag, 0) == 1) { memoryBarrierBuffer(); seen = data; }";
    assert!(is_race_free("coherent", flagged));
    assert!(!is_race_free("", flagged));
    assert!(!is_race_free("coherent", &flagged.replacen("Buffer", "Shared", 1)));

    let meeting = |place, middle| format!("if (ME == 0) {place} = 1; {middle}; if (ME == 1) seen = {place};");
    assert!(is_race_free("", &meeting("tile", "barrier()")));
    assert!(!is_race_free("", &meeting("tile", "memoryBarrierShared()")));
    assert!(is_race_free("coherent", &meeting("data", "memoryBarrierBuffer(); barrier()")));
    assert!(!is_race_free("", &meeting("data", "memoryBarrierBuffer(); barrier()")));
    assert!(!is_race_free("coherent", &meeting("data", "barrier(); memoryBarrierBuffer()")));
    assert!(is_race_free(
        "coherent",
        &meeting("data", "memoryBarrierBuffer(); barrier(); memoryBarrierBuffer()")
    ));
}

#[test]
fn accesses_of_mixed_sizes_race_only_where_they_overlap() {
    let views = "layout(binding = 1) buffer Bytes { uint8_t bytes[16]; };
                 layout(binding = 1) buffer Words { uint words[4]; };
                 layout(binding = 2) buffer Seen { uint seen; };";
    let report = explore(&subject(views, "bytes[ME] = uint8_t(1 + ME);"));
    assert_eq!((values(&report, "data"), report.races.len()), (vec![vec![0x0201]], 0));

    let report =
        explore(&subject(views, "if (ME == 0) seen = words[0]; else bytes[1] = bytes[3] = uint8_t(1);"));
    assert_eq!(values(&report, "seen"), [[0], [0x100], [0x100_0000], [0x100_0100]]);
    assert!(report.races[0].to_string().contains("read data[bytes "), "{}", report.races[0]);
}

#[test]
fn two_bindings_of_one_buffer_are_two_references() {
    let mut subject = subject(VULKAN, "if (ME == 0) { data[0] = 1; seen[1] = flags[0]; }");
    assert!(explore(&subject).races.is_empty());
    subject.alias("flags", "data").unwrap();
    assert_eq!(explore(&subject).races.len(), 1);
}

#[test]
fn what_is_undefined_in_only_some_executions_is_a_fault() {
    let faults =
        |main| explore(&subject(VULKAN, main)).faults.iter().map(ToString::to_string).collect::<String>();
    assert_eq!(faults("seen[3 * atomicAdd(flags[0], 1u, RELAXED)] = 1;"), "");
    let outside = faults("seen[4 * atomicAdd(flags[0], 1u, RELAXED)] = 1;");
    assert!(outside.contains("in:"), "{outside}");
    let stuck = faults(
        "if (ME == 0) atomicStore(flags[0], 1u, RELAXED); if (atomicLoad(flags[0], RELAXED) == 1) barrier();",
    );
    assert!(stuck.ends_with("not every invocation comes to this barrier"), "{stuck}");
    let apart = faults("if (ME == 0) { barrier(); } else { barrier(); }");
    assert!(apart.ends_with("not every invocation comes to this barrier"), "{apart}");
}
