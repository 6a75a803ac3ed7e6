//! Merging, splitting and immediates: on one plain case, and on random accesses under random limits.

use std::fmt::Write;

use fastrand::Rng;
use tepui_exec::{Buffer, Job};
use tepui_ir::{Module, Op, Type};
use tepui_lower::{AccessLimits, AccessShape, AddressFormats};
use tepui_lower::{fold_offsets, infer_alignment, lower_explicit_io, merge_accesses, split_accesses};
use tepui_testing::{count_if, parse};

fn transfers(module: &Module) -> usize {
    count_if(module, |op| matches!(op, Op::LoadAt(..) | Op::StoreAt(..)))
}

fn loaded_types(module: &Module) -> Vec<String> {
    let loads = module.all_insts().filter(|&inst| matches!(module.op(inst), Op::LoadAt(..)));
    loads.map(|load| module.types().display(module.type_of(module.result(load))).to_string()).collect()
}

/// Loads the four members of an array's element, and stores their sum.
fn sum_of_four(first_offset: u32) -> Module {
    let mut module = parse(&format!(
        r#"tepui 1
        struct $Four {{ a: u32 [offset(0)], b: u32 [offset(4)], c: u32 [offset(8)], d: u32 [offset(12)] }}
        struct $Data block {{ sum: u32 [offset(0)], fours: array<$Four, stride(16)> [offset({first_offset})] }}
        var @data: ssbo $Data [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {{
          %id = deref.var @id
          %index = load %id
          %data = deref.var @data
          %fours = deref.struct %data, 1
          %four = deref.array %fours, %index
          %value = load %four
          %a = extract %value, 0
          %b = extract %value, 1
          %c = extract %value, 2
          %d = extract %value, 3
          %ab = iadd %a, %b
          %cd = iadd %c, %d
          %abcd = iadd %ab, %cd
          %sum = deref.struct %data, 0
          store %sum, %abcd
          return
        }}"#
    ));
    lower_explicit_io(&mut module, &AddressFormats::default().without(tepui_ir::Mode::Shared)).unwrap();
    module
}

#[test]
fn four_adjacent_aligned_loads_become_one() {
    let job = Job::new([Buffer::of_words("data", &[0, 1, 2, 4, 8, 16, 32, 64]).bound_at(0, 0)]);
    for (offset, sum, merged) in
        [(16, 120, &["vec4<u32>"][..]), (8, 30, &["vec2<u32>"; 2]), (4, 15, &["u32", "vec2<u32>", "u32"])]
    {
        let mut module = sum_of_four(offset);
        assert_eq!(loaded_types(&module), ["u32"; 4]);
        merge_accesses(&mut module, |module, request| AccessLimits::default().shape(module, request))
            .unwrap();
        assert_eq!(loaded_types(&module), merged);
        assert_eq!(tepui_exec::run(&module, &job).unwrap().buffers[0].words()[0], sum);
    }
}

#[test]
fn three_lanes_can_be_ruled_out() {
    let loads = |limits: &str, loads: &str| {
        let limits: AccessLimits = limits.parse().unwrap();
        let mut module = parse(&format!("tepui 1 lowered shared fn @f() {{\n{loads}\nreturn }}"));
        infer_alignment(&mut module).unwrap();
        merge_accesses(&mut module, |module, request| limits.shape(module, request)).unwrap();
        let merged = loaded_types(&module);
        split_accesses(&mut module, |module, request| limits.shape(module, request)).unwrap();
        [merged, loaded_types(&module)].map(|types| types.join(" "))
    };
    let scalars = [0, 4, 8].map(|at| format!("%at{at}: u32 = load_at offset shared {at}")).join("\n");
    assert_eq!(loads("", &scalars), ["vec3<u32>"; 2]);
    assert_eq!(loads("three-lanes=no", &scalars), ["vec2<u32> u32"; 2]);
    let vector = "%v: vec3<u32> = load_at offset shared 0";
    assert_eq!(loads("three-lanes=no", vector), ["vec3<u32>", "vec2<u32> u32"]);
}

#[test]
fn offsets_that_may_wrap_merge_only_within_a_bound_buffer() {
    let limits: AccessLimits = "vectors=unaligned".parse().unwrap();
    for (mode, loads) in [("ssbo", 1), ("global", 2)] {
        let mut module = parse(&format!(
            "tepui 1 lowered {mode}
            fn @f(%base: u64, %offset: u32) {{
              %next = iadd %offset, 4
              %wide: u64 = uconvert %offset
              %wide_next: u64 = uconvert %next
              %first = iadd %base, %wide
              %second = iadd %base, %wide_next
              %a: u32 = load_at global {mode} %first [align(4)]
              %b: u32 = load_at global {mode} %second [align(4)]
              return
            }}"
        ));
        merge_accesses(&mut module, |module, request| limits.shape(module, request)).unwrap();
        assert_eq!(transfers(&module), loads, "in {mode} memory");
    }
}

#[test]
fn a_policy_that_ignores_alignment_is_refused() {
    let error = split_accesses(&mut sum_of_four(16), |_, _| AccessShape::new(Type::U64, 1));
    assert!(error.unwrap_err().to_string().ends_with("chose 1 of u64 for 4 bytes that are aligned to 16"));
}

#[test]
fn bad_limits_are_refused() {
    let error = |list: &str| list.parse::<AccessLimits>().unwrap_err().to_string();
    assert_eq!(error("widest=12"), "`widest` takes 4, 8, 16 or 32, not `12`");
    assert_eq!(error("narrowest=8"), "`narrowest` takes 1, 2 or 4, not `8`");
    assert_eq!(
        error("immediate=4..9"),
        "`immediate` takes a range that holds 0, such as -128..127, not `4..9`"
    );
    assert_eq!(error("three-lanes=3"), "`three-lanes` takes `yes` or `no`, not `3`");
    assert!(error("lanes=4").starts_with("`lanes` is no limit"));
}

const BUFFER_BYTES: u32 = 128;

/// Loads from, and stores to, two buffers that overlap, and copies what it loads to a third.
fn random_accesses(rng: &mut Rng) -> Module {
    let mut text = String::from(
        r#"tepui 1
        lowered ssbo
        struct $Bytes block { bytes: array<u8, stride(1)> [offset(0)] }
        var @a: ssbo $Bytes [binding(0, 0)]
        var @b: ssbo $Bytes [binding(0, 0)]
        var @out: ssbo $Bytes [binding(0, 1), restrict]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %id = deref.var @id
          %zero = load %id
          %one = iadd %zero, 1
          %a = resource_index @a, 0
          %b = resource_index @b, 0
          %out = resource_index @out, 0
        "#,
    );
    let stride = rng.choice([1, 2, 4, 16, 16, 16]).unwrap();
    writeln!(text, "%base = imul %one, {stride}").unwrap();
    let scalars =
        [("u8", 1), ("i8", 1), ("u16", 2), ("f16", 2), ("u32", 4), ("f32", 4), ("i32", 4), ("u64", 8)];
    let (mut loaded, mut logged) = (Vec::<(String, u32)>::new(), 0);
    for run in 0..8 {
        let (buffer, is_store) = (rng.choice(["a", "a", "b"]).unwrap(), rng.bool() && !loaded.is_empty());
        let ((scalar, size), mut at) = (rng.choice(scalars).unwrap(), rng.u32(0..16) << rng.u32(0..2));
        let source = rng.usize(0..loaded.len().max(1));
        for step in 0..rng.u32(1..5) {
            let (name, lanes) = (format!("%v{run}x{step}"), rng.choice([1, 1, 1, 2, 3]).unwrap());
            let site = format!("indexed ssbo(@{buffer}) %{buffer}, {name}at");
            if at + stride + 24 > BUFFER_BYTES {
                break;
            }
            writeln!(text, "{name}at = iadd %base, {at}").unwrap();
            if is_store {
                let (value, size) = &loaded[(source + step as usize) % loaded.len()];
                writeln!(text, "store_at {site}, {value}").unwrap();
                at += size;
            } else {
                let ty = if lanes == 1 { scalar.into() } else { format!("vec{lanes}<{scalar}>") };
                writeln!(text, "{name}: {ty} = load_at {site}").unwrap();
                writeln!(text, "store_at indexed ssbo(@out) %out, {logged}, {name} [restrict]").unwrap();
                loaded.push((name, size * lanes));
                (at, logged) = (at + size * lanes, logged + size * lanes);
            }
        }
    }
    parse(&(text + "return\n}"))
}

fn assert_within(module: &Module, limits: &AccessLimits) {
    for inst in module.all_insts() {
        let (site, access, value) = match module.op(inst) {
            Op::LoadAt(site, access) => (site, access, module.result(inst)),
            Op::StoreAt(site, access) => (site, access, module.operand(inst, 2)),
            _ => continue,
        };
        let (types, ty) = (module.types(), module.type_of(value));
        let (scalar, lanes) = (types.scalar_size(ty).unwrap(), types.lanes(ty));
        let aligned_to = if limits.aligned_vectors { scalar * lanes } else { scalar };
        let is_allowed = scalar >= limits.narrowest
            && scalar * lanes <= limits.widest
            && (limits.three_lanes || lanes != 3)
            && access.alignment.bytes() >= aligned_to
            && limits.immediate.contains(&module[site].immediate);
        assert!(is_allowed, "{} at {:?} is beyond {limits:?}\n{module}", types.display(ty), access.alignment);
    }
}

#[test]
fn shaped_accesses_move_the_same_bytes_within_the_limits() {
    let mut merged = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut limits = AccessLimits::default();
        limits.narrowest = 1 << rng.u32(0..3);
        limits.widest = 4 << rng.u32(0..4);
        limits.aligned_vectors = rng.bool();
        limits.three_lanes = seed % 2 == 0;
        limits.immediate = -rng.i32(0..8)..=rng.i32(0..64);
        let data = Buffer::new("data", (0..BUFFER_BYTES).map(|_| rng.u8(..)).collect());
        let job = Job::new([data.bound_at(0, 0), Buffer::new("out", vec![0; 1024]).bound_at(0, 1)]);
        let mut module = random_accesses(rng);
        let original = tepui_exec::run(&module, &job).unwrap();
        let check = |module: &Module, pass| {
            let kept = tepui_exec::run(module, &job).and_then(|outcome| outcome.keeps(&original));
            kept.unwrap_or_else(|error| panic!("seed {seed}, after {pass}: {error}\n{module}"));
        };
        infer_alignment(&mut module).unwrap();
        if rng.bool() {
            fold_offsets(&mut module, |_| limits.immediate.clone()).unwrap();
        }
        merged += transfers(&module);
        merge_accesses(&mut module, |module, request| limits.shape(module, request)).unwrap();
        merged -= transfers(&module);
        check(&module, "merging");
        split_accesses(&mut module, |module, request| limits.shape(module, request)).unwrap();
        fold_offsets(&mut module, |_| limits.immediate.clone()).unwrap();
        check(&module, "splitting");
        assert_within(&module, &limits);
    }
    assert!(merged > 500, "only {merged} accesses were merged");
}
