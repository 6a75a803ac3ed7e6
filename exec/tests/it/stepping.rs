use std::collections::BTreeSet;

use tepui_exec::{Datum, Event, Invocation, Memory, MemoryAccess, Program};

use crate::{job, kernel};

#[track_caller]
fn read(invocation: &mut Invocation<'_>, answer: u64) -> MemoryAccess {
    let Ok(Event::Read(access)) = invocation.resume() else { panic!("it does not read") };
    invocation.supply(answer.into());
    access
}

#[track_caller]
fn write(invocation: &mut Invocation<'_>) -> (MemoryAccess, u64) {
    let Ok(Event::Write(access, datum)) = invocation.resume() else { panic!("it does not write") };
    (access, datum.defined().unwrap())
}

#[test]
fn clones_take_different_answers() {
    let body = "%old = atomic.compare_exchange %mine, 8, 3 [scope(device)]
        barrier [scope(device), semantics(release|buffer)]";
    let (module, job) = (kernel("", 2, body), job(&[0, 6]));
    let program = Program::new(&module, &job).unwrap();
    let mut succeeds = program.invocation([0; 3], 1);
    let asked = succeeds.resume().unwrap();
    let mut fails = succeeds.clone();

    let access = read(&mut succeeds, 3);
    assert_eq!((access.memory, access.offset, access.size), (Memory::Buffer(0), 4, 4));
    assert_eq!(program.initial_value(&access).defined(), Some(6));
    assert_eq!(write(&mut succeeds), (access, 8));
    assert_eq!(Event::Read(read(&mut fails, 4)), asked);
    for invocation in [&mut succeeds, &mut fails] {
        assert!(matches!(invocation.resume(), Ok(Event::Barrier(..))));
        assert_eq!([invocation.resume(), invocation.resume()], [Ok(Event::End), Ok(Event::End)]);
    }
}

#[test]
fn dependencies_pass_through_private_memory() {
    let module = kernel(
        "var @kept: private u32",
        1,
        "%flag = load %mine
         %index = load %mine
         %value = load %mine
         %kept = deref.var @kept
         store %kept, %value
         %set = ine %flag, 0
         if %set {
           %again = load %kept
           %zero = isub %again, %again
           %at = deref.array %words, %index
           store %at, %zero
           store %kept, 1
           %one = load %kept
           store %mine, %one
         }",
    );
    let job = job(&[0; 2]);
    let program = Program::new(&module, &job).unwrap();
    let mut invocation = program.invocation([0; 3], 0).with_dependencies();
    for _ in 0..3 {
        assert_eq!(read(&mut invocation, 1).dependencies, Default::default());
    }
    let mut next = || {
        let on = write(&mut invocation).0.dependencies;
        [on.control, on.address, on.data]
    };
    assert_eq!(next(), [0, 1, 2].map(|read| BTreeSet::from([read])));
    assert_eq!(next(), [BTreeSet::from([0]), BTreeSet::new(), BTreeSet::new()]);
}

#[test]
fn a_spin_loop_can_be_told_from_one_that_gets_somewhere() {
    let body = "^spin: loop {
          %flag = atomic.load %mine [scope(device)]
          %done = ieq %flag, 9
          if %done { break ^spin }
          continue ^spin
        } continuing { repeat }";
    let (module, job) = (kernel("", 1, body), job(&[0]));
    let program = Program::new(&module, &job).unwrap();
    let mut invocation = program.invocation([0; 3], 0);
    let [first, second, third] = [0, 0, 1].map(|answer| {
        read(&mut invocation, answer);
        assert!(matches!(invocation.resume(), Ok(Event::Repeat(_))));
        invocation.clone()
    });
    assert!(second.repeats(&first) && !third.repeats(&second));
}

#[test]
fn masking_atomics_define_the_bits_that_they_set_or_clear() {
    let body = "%cleared = atomic.iand %mine, 0xffffff00 [scope(device)]
        %set = atomic.ior %mine, 0x0105 [scope(device)]";
    let (module, job) = (kernel("", 1, body), job(&[0]));
    let program = Program::new(&module, &job).unwrap();
    let (mut invocation, mut word) = (program.invocation([0; 3], 0), Datum::new(0, 0xffff_ffff));
    for _ in 0..2 {
        assert!(matches!(invocation.resume(), Ok(Event::Read(_))));
        invocation.supply(word);
        let Ok(Event::Write(_, written)) = invocation.resume() else { panic!("it does not write") };
        word = written;
    }
    assert_eq!(word, Datum::new(0x0105, 0xffff_fe00));
}
