use crate::{job, kernel, run, words};

/// What `%result` is in each of `count` invocations.
fn results(subgroup_size: u32, count: u32, declarations: &str, body: &str) -> Vec<u32> {
    let mut job = job(&vec![0; count as usize]);
    job.subgroup_size = subgroup_size;
    words(&kernel(declarations, count, &format!("{body}\nstore %mine, %result")), &job)
}

#[test]
fn scans_follow_the_subgroup_size() {
    let sum = |size, scan| results(size, 6, "", &format!("%result = subgroup.iadd.{scan}"));
    assert_eq!(sum(4, "reduce %id"), [6, 6, 6, 6, 9, 9]);
    assert_eq!(sum(8, "inclusive %id"), [0, 1, 3, 6, 10, 15]);
    assert_eq!(sum(4, "exclusive %id"), [0, 0, 1, 3, 0, 4]);
    assert_eq!(sum(8, "clustered %id, 2"), [1, 1, 5, 5, 9, 9]);
    assert_eq!(sum(1, "reduce %id"), [0, 1, 2, 3, 4, 5]);
    assert_eq!(results(2, 2, "", "%result = subgroup.smin.exclusive %id"), [i32::MAX as u32, 0]);
}

#[test]
fn a_ballot_holds_128_invocations() {
    let body = "%ballot = subgroup.ballot true\n%result = extract %ballot, 3";
    assert_eq!(results(128, 100, "", body), [0xf; 100]);
}

#[test]
fn those_that_break_in_different_iterations_meet_only_after_the_loop() {
    let body = "%turn = ushr %id, 1
        %inside: u32 = ^turns: loop (%i: u32 = 0) {
          %due = ieq %i, %turn
          if %due {
            %together = subgroup.iadd.reduce 1
            break ^turns, %together
          }
          continue ^turns, %i
        } continuing (%j: u32) {
          %next = iadd %j, 1
          repeat %next
        }
        %after = subgroup.iadd.reduce 10
        %result = iadd %inside, %after";
    assert_eq!(results(8, 5, "", body), [52, 52, 52, 52, 51]);
}

#[test]
fn calls_from_different_places_do_not_converge() {
    let count = "fn @count() -> u32 {
          %count = subgroup.iadd.reduce 1
          return %count
        }";
    let body = "%first = ieq %id, 0
        %result: u32 = if %first {
          %a = call @count()
          yield %a
        } else {
          %b = call @count()
          yield %b
        }";
    assert_eq!(results(4, 4, count, body), [1, 3, 3, 3]);
}

#[test]
fn an_operation_waits_for_an_invocation_that_takes_many_turns() {
    let body = "%count = imul %id, 50000
        ^slow: loop (%i: u32 = 0) {
          continue ^slow, %i
        } continuing (%j: u32) {
          %next = iadd %j, 1
          %done = uge %j, %count
          break_if %done, %next
        }
        %result = subgroup.iadd.reduce 1";
    assert_eq!(results(2, 2, "", body), [2, 2]);
}

#[test]
fn reading_an_inactive_invocation_is_undefined() {
    let outcome = run(&kernel("", 3, "%x = subgroup.shuffle_xor %id, 1\nstore %mine, %x"), &job(&[0; 3]));
    assert_eq!(outcome.buffers[0].words()[..2], [1, 0]);
    assert_eq!(outcome.buffers[0].undefined, [0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff]);
}
