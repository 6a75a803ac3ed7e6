use tepui_exec::{Buffer, Descriptor, FindingKind, Intrinsics, Program};

use crate::{job, kernel, run, words};

#[test]
fn constructs_carry_values() {
    let module = kernel(
        "fn @twice(%x: u32) -> u32 {
           %y = iadd %x, %x
           return %y
         }",
        4,
        "%a: u32, %b: u32 = ^swap: loop (%i: u32 = 0, %x: u32 = 1, %y: u32 = 2) {
           continue ^swap, %i, %y, %x
         } continuing (%j: u32, %p: u32, %q: u32) {
           %next = iadd %j, 1
           %done = uge %j, %id
           break_if %done, %next, %p, %q, %p, %q
         }
         %c: u32 = switch %id {
           case 1 { fallthrough 30 }
           case 2 (%from: u32 = 40) { yield %from }
           default {
             %ten = call @twice(5)
             yield %ten
           }
         }
         %sum = iadd %a, %c
         store %mine, %sum",
    );
    assert_eq!(words(&module, &job(&[0; 4])), [12, 31, 42, 11]);
}

#[test]
fn a_specialized_size_shapes_shared_memory_and_the_workgroup() {
    let mut module = kernel(
        "@n: u32 = spec_constant 2 [id(7)]
         @last: u32 = isub @n, 1
         var @tile: shared array<u32, @n>",
        1,
        "%tile = deref.var @tile
         %local = umod %id, @n
         %slot = deref.array %tile, %local
         store %slot, %id
         barrier [execution(workgroup), scope(workgroup), semantics(acquire_release|shared)]
         %mirror = isub @last, %local
         %other = deref.array %tile, %mirror
         %x = load %other
         store %mine, %x",
    );
    let n = module.result(module.first(module.globals()).unwrap());
    module.entry_points_mut()[0].workgroup_size.as_mut().unwrap()[0] = n;
    let mut job = job(&[0; 6]);
    job.workgroups[0] = 2;
    assert_eq!(words(&module, &job), [1, 0, 3, 2, 0, 0]);
    job.spec.insert(7, 3);
    assert_eq!(words(&module, &job), [2, 1, 0, 5, 4, 3]);
    job.spec.insert(7, 1 << 32);
    let error = tepui_exec::run(&module, &job).unwrap_err().to_string();
    assert_eq!(error, "spec: constant 7 is of type u32, in which 4294967296 does not fit");
}

/// Each invocation waits for the one after it, so the last must run first.
#[test]
fn spinning_makes_progress_within_and_between_workgroups() {
    let module = kernel(
        "",
        4,
        "%next = iadd %id, 1
         %after = deref.array %words, %next
         %seen: u32 = ^spin: loop {
           %flag = atomic.load %after [scope(device)]
           %set = ine %flag, 0
           if %set { break ^spin, %flag }
           continue ^spin
         } continuing { repeat }
         %more = iadd %seen, 1
         atomic.store %mine, %more [scope(device)]",
    );
    let mut job = job(&[[0; 12].as_slice(), &[1]].concat());
    job.workgroups[0] = 3;
    assert_eq!(words(&module, &job), (1..=13).rev().collect::<Vec<_>>());
}

#[test]
fn wildcard_copies_pair_elements_across_layouts() {
    let module = kernel(
        "struct $Pair { a: u32 [offset(4)], b: u32 [offset(0)] }
         struct $Pairs block { pairs: array<$Pair, 2, stride(12)> [offset(0)] }
         var @pairs: ssbo $Pairs [binding(0, 0)]
         var @flat: private array<u32, 2>",
        1,
        "%block = deref.var @pairs
         %pairs = deref.struct %block, 0
         %each = deref.wildcard %pairs
         %a = deref.struct %each, 0
         %b = deref.struct %each, 1
         %flat = deref.var @flat
         %slots = deref.wildcard %flat
         copy %slots, %a
         copy %b, %slots",
    );
    assert_eq!(words(&module, &job(&[1, 2, 3, 4, 5])), [2, 2, 3, 5, 5]);
}

#[test]
fn lowered_addresses_reach_the_same_bytes_in_every_form() {
    let module = crate::parse(
        r#"laid_out shared
        lowered shared|ssbo|global
        struct $Data block { words: array<u32, stride(4)> [offset(0)] }
        var @data: ssbo array<$Data, 2> [binding(0, 0)]
        var @first: shared u32 [offset(0)]
        var @second: shared u32 [offset(4)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %out = resource_index @data, 0
          %in = resource_index @data, 1
          %halves: vec2<u32> = load_at indexed ssbo(@data) %in, 0 [align(8)]
          %a: u32 = load_at global global() %halves
          %whole: u64 = bitcast %halves
          %later = iadd %whole, u64(4)
          %b: u32 = load_at global global() %later
          %low: u32 = uconvert %later
          %c: u32 = load_at global global() %low
          store_at offset shared(@second) u16(4), %b
          %d: u32 = load_at offset shared(@first, @second) 4
          %size: u32 = buffer_size indexed ssbo(@data) %in
          %all: vec5<u32> = construct %a, %b, %c, %d, %size
          store_at indexed ssbo(@data) %out, u64(0), %all
          return
        }"#,
    );
    let mut job = job(&[0; 5]);
    let mut pointer = Buffer::of_words("pointer", &[0; 3]);
    pointer.descriptor = Some(Descriptor::new(0, 0, 1));
    pointer.pointers.push((0, "target".into()));
    job.buffers.extend([pointer, Buffer::of_words("target", &[7, 8])]);
    assert_eq!(words(&module, &job), [7, 8, 8, 8, 12]);
}

#[test]
fn an_immediate_offset_wraps_at_the_width_of_the_address() {
    let module = kernel(
        "laid_out shared lowered shared var @tile: shared array<u32, 2, stride(4)> [offset(0)]",
        1,
        "store_at offset shared(@tile) plus(8) u16(0xfffc), 7
        %x: u32 = load_at offset shared(@tile) plus(-4) 8
        store %mine, %x",
    );
    assert_eq!(words(&module, &job(&[0])), [7]);
}

#[test]
fn masking_makes_part_of_an_undefined_word_defined() {
    let module = kernel(
        "var @word: private u32",
        1,
        "%word = deref.var @word
         %old = load %word
         %kept = iand %old, 0xffff00ff
         %new = ior %kept, 0x2a00
         %shifted = ushr %new, 8
         %byte: u8 = uconvert %shifted
         %wide: u32 = uconvert %byte
         store %mine, %wide
         %next = deref.array %words, 1
         store %next, %new",
    );
    let outcome = run(&module, &job(&[0; 2]));
    assert_eq!(outcome.buffers[0].words()[0], 42);
    assert_eq!(outcome.buffers[0].undefined, [0, 0, 0, 0, 0xff, 0, 0xff, 0xff]);
}

#[test]
fn a_driver_gives_its_intrinsics_their_meaning() {
    let module = kernel(
        "intrinsic #driver.take_next(_, _) [reads(ssbo), writes(ssbo)]",
        1,
        "%taken: u32 = #driver.take_next(%mine, 9)
         store %mine, %taken",
    );
    let mut intrinsics = Intrinsics::new();
    intrinsics.define("driver.take_next", |call| {
        let (old, new) = (call.load(0, 4, 4)?, call.operand(1)[0]);
        call.set_result(0, &[old]);
        call.store(0, 4, 4, new)
    });
    let mut run = |words| Program::new(&module, &job(words))?.run_with(&mut intrinsics);
    assert_eq!(run(&[0, 5]).unwrap().buffers[0].words(), [5, 9]);
    assert_eq!(run(&[0]).unwrap_err().finding().unwrap().kind, FindingKind::OutOfBounds);

    let unknown = tepui_exec::run(&module, &job(&[0, 5])).unwrap_err().to_string();
    assert!(unknown.ends_with("not supported: running the intrinsic `driver.take_next`"), "{unknown}");
}
