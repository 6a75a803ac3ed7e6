use tepui_exec::FindingKind::{self, *};
use tepui_exec::{Error, Finding, Job};
use tepui_ir::Module;

use crate::{job, kernel, run};

#[track_caller]
fn found(module: &Module, job: &Job, kind: FindingKind, cause: &str) -> Finding {
    let Err(Error::Found(finding)) = tepui_exec::run(module, job) else { panic!("nothing was found") };
    assert_eq!((finding.kind, &*finding.message), (kind, cause));
    *finding
}

#[test]
fn a_finding_names_its_instruction_line_and_invocation() {
    let module = kernel("", 2, r#"store %mine, 1 [at("fill.comp", 12, 5)]"#);
    let mut job = job(&[0; 3]);
    job.workgroups[0] = 2;
    let cause = "the access to 4 bytes at byte 12 is outside buffer `data`, which has 12";
    let finding = found(&module, &job, OutOfBounds, cause);
    assert_eq!(finding.location.as_ref().unwrap().line, 12);
    let message = finding.to_string();
    for part in ["store %mine, 1", "(fill.comp:12:5)", "invocation (1, 0, 0) of workgroup (1, 0, 0)"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn with_robust_access_a_bound_buffer_may_be_left() {
    let robust = |words| {
        let mut job = job(words);
        job.robust_buffer_access = true;
        job
    };
    let body = "%before = deref.array %words, i32(-1)
        %old = atomic.iadd %before, 1
        %after = deref.array %words, 2
        %beyond = load %after
        store %mine, 7
        %first = deref.array %words, 0
        store %first, %beyond";
    let outcome = run(&kernel("", 3, body), &robust(&[1, 2]));
    let kinds: Vec<_> = outcome.warnings.iter().map(|warning| warning.kind).collect();
    assert_eq!(kinds, [OutOfBounds, OutOfBounds, UndefinedStore, OutOfBounds]);
    assert_eq!((outcome.buffers[0].words()[1], outcome.buffers[0].undefined[0]), (7, 0xff));

    // A device address has no bounds to be kept in.
    let mut job = robust(&[0]);
    job.buffers[0].address = Some(1 << 16);
    let module = kernel("", 1, "%pointer: ptr<global, u32> = deref.cast u64(65540)\nstore %pointer, 1");
    found(
        &module,
        &job,
        OutOfBounds,
        "the access to 4 bytes at byte 4 is outside buffer `data`, which has 4",
    );
}

#[test]
fn an_index_may_not_leave_its_array_for_a_neighbour() {
    let module = kernel(
        "struct $Two { a: array<u32, 2>, b: u32 }
         var @two: private $Two",
        3,
        "%two = deref.var @two
         %a = deref.struct %two, 0
         %at = deref.array %a, %id
         store %at, 1",
    );
    let cause = "an index is outside its array, and leads to byte 8 of private variable `two`";
    found(&module, &job(&[0; 3]), OutOfBounds, cause);
}

#[test]
fn a_lowered_access_must_touch_the_variables_that_it_lists() {
    let declarations = "laid_out shared
        lowered shared
        var @a: shared u32 [offset(0)]
        var @b: shared u32 [offset(4)]";
    let module = kernel(declarations, 1, "store_at offset shared(@a) 4, 1");
    found(&module, &job(&[0]), OutOfBounds, "byte 4 of shared memory is in none of the variables listed");
    let module = kernel(declarations, 1, "store_at offset shared(@b) 4, 1 [align(8)]");
    found(&module, &job(&[0]), Misaligned, "the address is 4 past a multiple of 8, where 0 is required");
    let module = kernel(declarations, 1, "store_at offset shared(@b) 0xffffffff, 1");
    found(&module, &job(&[0]), NullPointer, "the pointer is null");
}

#[test]
fn a_device_address_may_be_null_misaligned_or_wild() {
    let load_from = |address: u64| {
        let body = format!("%pointer: ptr<global, u32> = deref.cast u64({address})\n%x = load %pointer");
        kernel("", 1, &body)
    };
    let mut job = job(&[0; 2]);
    job.buffers[0].address = Some(1 << 40);
    run(&load_from((1 << 40) + 4), &job);
    found(&load_from(8), &job, NullPointer, "the pointer is null");
    let cause = "the address is 2 past a multiple of 4, where 0 is required";
    found(&load_from((1 << 40) + 2), &job, Misaligned, cause);
    let cause = "the access to 4 bytes at byte 8 is outside buffer `data`, which has 8";
    found(&load_from((1 << 40) + 8), &job, OutOfBounds, cause);
    found(&load_from(1 << 41), &job, OutOfBounds, "address 0x20000000000 is in no buffer");
}

#[test]
fn an_undefined_value_may_not_decide_a_branch_or_an_address() {
    let with = |ending| kernel("", 1, &format!("%x = load %mine\n%quotient = udiv 0, %x\n{ending}"));
    let branch = with("%zero = ieq %quotient, 0\nif %zero { store %mine, 2 }");
    let switch = with("switch %quotient { default { store %mine, 2 } }");
    let address = with("%at = deref.array %words, %quotient\nstore %at, 2");
    for module in [&branch, &switch, &address] {
        assert_eq!(crate::words(module, &job(&[1])), [2]);
    }
    for module in [&branch, &switch] {
        found(module, &job(&[0]), UndefinedBranch, "the branch depends on an undefined value");
    }
    found(&address, &job(&[0]), UndefinedAddress, "the address depends on an undefined value");
}

#[test]
fn arithmetic_leaves_the_bits_below_an_undefined_one_defined() {
    for operation in ["ineg %x", "isub 0, %x", "iadd %x, %x", "imul %x, 3"] {
        let warnings = |mask: u32| {
            let body = format!(
                "%high = shl u32(undef), 8\n%x = ior %high, 5\n%y = {operation}\n%kept = iand %y, {mask}\nstore %mine, %kept"
            );
            run(&kernel("", 1, &body), &job(&[0])).warnings.len()
        };
        assert_eq!([0xff, 0x200].map(warnings), [0, 1], "{operation}");
    }
}

#[test]
fn storing_an_undefined_value_warns_once_and_goes_on() {
    let module = kernel(
        "fn @stale(%fresh: bool) -> u32 {
           var @kept: u32
           %kept = deref.var @kept
           if %fresh { store %kept, 5 }
           %x = load %kept
           return %x
         }",
        2,
        "%first = call @stale(true)
         %second = call @stale(false)
         store %mine, %second
         %last = deref.array %words, 2
         store %last, %first",
    );
    let outcome = run(&module, &job(&[0; 3]));
    let [warning] = &outcome.warnings[..] else { panic!("{:?}", outcome.warnings) };
    assert_eq!(
        (warning.kind, &*warning.message),
        (UndefinedStore, "an undefined value is stored at byte 0 of `data`")
    );
    assert_eq!(outcome.buffers[0].words()[2], 5);
}

#[test]
fn a_barrier_needs_every_invocation_in_the_same_iteration() {
    let barrier = "barrier [execution(workgroup), scope(workgroup)]";
    let absent = "not every invocation reaches this barrier: invocation (1, 0, 0) of workgroup (0, 0, 0)";
    let module = kernel("", 2, &format!("%first = ieq %id, 0\nif %first {{ {barrier} }}"));
    found(&module, &job(&[0; 2]), DivergentBarrier, &format!("{absent} has ended"));
    let body = format!(
        "^turns: loop (%i: u32 = 0) {{
           %due = ieq %i, %id
           if %due {{
             {barrier}
             break ^turns
           }}
           continue ^turns
         }} continuing {{ repeat 1 }}"
    );
    found(&kernel("", 2, &body), &job(&[0; 2]), DivergentBarrier, &format!("{absent} waits elsewhere"));
}

#[test]
fn the_step_limit_ends_an_endless_loop() {
    let module = kernel("", 2, "^ever: loop { continue ^ever } continuing { repeat }");
    let mut job = job(&[0; 2]);
    job.step_limit = 1000;
    found(
        &module,
        &job,
        StepLimit,
        "no end after 1000 steps; if the loop is not endless, raise the job's `step_limit`",
    );
}

#[test]
fn a_buffer_must_be_bound_and_writable() {
    let module = kernel("", 1, "store %mine, 1");
    found(&module, &Job::new([]), Unbound, "the job has no buffer at set 0, binding 0");
    let mut job = job(&[0]);
    job.buffers[0].uniform = true;
    found(&module, &job, ReadOnly, "it stores to `data`, which the job makes a uniform buffer");
}

#[test]
fn unreachable_code_may_not_be_reached() {
    found(
        &kernel("", 1, "if true { unreachable }"),
        &job(&[0]),
        Unreachable,
        "it is marked as never reached",
    );
}
