//! Rounding modes, denormals and relaxed precision.

use tepui_exec::Job;

use crate::{job, kernel, parse, words};

/// What `body` leaves in `%result`, given `%x`, the buffer's one word.
fn result(declarations: &str, body: &str, job: &Job) -> u32 {
    let body = format!("%x = load %mine\n{body}\n%bits: u32 = bitcast %result\nstore %mine, %bits");
    words(&kernel(declarations, 1, &body), job)[0]
}

#[test]
fn each_rounding_mode_picks_its_neighbour() {
    const MODES: [&str; 4] = ["nearest_even", "toward_zero", "up", "down"];
    let cases: [(&str, [u32; 4]); 9] = [
        // The sum is 1 even in an `f64`.
        ("fadd 1.0, 1e-30", [0x3f80_0000, 0x3f80_0000, 0x3f80_0001, 0x3f80_0000]),
        ("fsub 1e-30, 1.0", [0xbf80_0000, 0xbf7f_ffff, 0xbf7f_ffff, 0xbf80_0000]),
        ("fsub 1.0, 1.0", [0, 0, 0, 0x8000_0000]),
        ("fdiv 1.0, 3.0", [0x3eaa_aaab, 0x3eaa_aaaa, 0x3eaa_aaab, 0x3eaa_aaaa]),
        ("fdiv 1.0, 0.0", [0x7f80_0000; 4]),
        ("fmul 1e30, 1e30", [0x7f80_0000, 0x7f7f_ffff, 0x7f80_0000, 0x7f7f_ffff]),
        ("fmul 1e-30, -1e-30", [0x8000_0000, 0x8000_0000, 0x8000_0000, 0x8000_0001]),
        ("fma 1.0, 1.0, -1e-30", [0x3f80_0000, 0x3f7f_ffff, 0x3f80_0000, 0x3f7f_ffff]),
        ("stof -16777219", [0xcb80_0002, 0xcb80_0001, 0xcb80_0001, 0xcb80_0002]),
    ];
    for (operation, expected) in cases {
        let found = MODES
            .map(|mode| result("", &format!("%result: f32 = {operation} [rounding({mode})]"), &job(&[0])));
        assert_eq!(found, expected, "{operation}");
    }
    let low_word = |operation: &str, mode: &str| {
        let body = format!(
            "%wide: f64 = {operation} [rounding({mode})]\n%both: vec2<u32> = bitcast %wide\n%result = extract %both, 0"
        );
        result("", &body, &job(&[0]))
    };
    let doubles = [
        ("fdiv f64(1.0), f64(3.0)", [0x5555_5555, 0x5555_5555, 0x5555_5556, 0x5555_5555]),
        ("fmul f64(1e-200), f64(1e-200)", [0, 0, 1, 0]),
        ("fmul f64(1e200), f64(1e200)", [0, u32::MAX, 0, u32::MAX]),
        ("utof u64(18446744073709551615)", [0, u32::MAX, 0, u32::MAX]),
    ];
    for (operation, expected) in doubles {
        assert_eq!(MODES.map(|mode| low_word(operation, mode)), expected, "{operation}");
    }
    let half = |mode| {
        format!(
            "%half: f16 = fconvert 0.7 [rounding({mode})]\n%short: u16 = bitcast %half\n%result: u32 = uconvert %short"
        )
    };
    assert_eq!(MODES.map(|mode| result("", &half(mode), &job(&[0]))), [0x399a, 0x3999, 0x399a, 0x3999]);
}

#[test]
fn the_entry_point_that_runs_a_shared_function_decides_its_modes() {
    let module = parse(
        r#"struct $Data block { third: f32 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "nearest" @nearest [workgroup_size(1, 1, 1)]
        entry compute "truncating" @truncating [workgroup_size(1, 1, 1), RoundingModeRTZ(32)]
        fn @nearest() { call @divide() }
        fn @truncating() { call @divide() }
        fn @divide() {
          %data = deref.var @data
          %place = deref.struct %data, 0
          %third = fdiv 1.0, 3.0
          store %place, %third
        }"#,
    );
    let found = ["nearest", "truncating"].map(|entry| {
        let mut job = job(&[0]);
        job.entry = Some(entry.into());
        words(&module, &job)[0]
    });
    assert_eq!(found, [0x3eaa_aaab, 0x3eaa_aaaa]);
}

#[test]
fn denormals_are_flushed_where_the_instruction_or_else_the_job_says() {
    let found = |operation: &str, word: u32| {
        let body = format!("%float: f32 = bitcast %x\n%result = {operation}");
        [job(&[word]), job(&[word]).unforgiving()].map(|job| result("", &body, &job))
    };
    assert_eq!(found("fmul %float, 0.5", 0x0080_0000), [0x0040_0000, 0]);
    assert_eq!(found("fmul %float, 2.0", 0x0040_0000), [0x0080_0000, 0]);
    assert_eq!(found("fneg %float", 1), [0x8000_0001, 0x8000_0000]);
    assert_eq!(found("fmul %float, 0.5 [denormals(preserve)]", 0x0080_0000), [0x0040_0000; 2]);
    assert_eq!(found("fmul %float, 0.5 [denormals(flush)]", 0x0080_0000), [0; 2]);
    assert_eq!(found("select true, %float, 1.0", 1), [1; 2]);
}

#[test]
fn relaxed_values_have_16_bits_only_if_the_job_says() {
    let found = |body: &str, word: u32| {
        let declarations = "var @medium: private u32 [RelaxedPrecision]";
        [job(&[word]), job(&[word]).unforgiving()].map(|job| result(declarations, body, &job))
    };
    assert_eq!(found("%result = imul %x, 256 [relaxed]", 0x1234), [0x12_3400, 0x3400]);
    // The operand is narrowed, though the result would fit.
    assert_eq!(found("%result = ushr %x, 8 [relaxed]", 0x12_3456), [0x1234, 0x34]);
    assert_eq!(found("%result: i32 = iadd %x, 1 [relaxed]", 0x7fff), [0x8000, 0xffff_8000]);
    assert_eq!(found("%result = load %mine [relaxed]", 0x12_3456), [0x12_3456, 0x3456]);
    let through_variable = "%medium = deref.var @medium\nstore %medium, %x\n%result = load %medium";
    assert_eq!(found(through_variable, 0x12_3456), [0x12_3456, 0x3456]);
    let through_phi = "%result: u32 [relaxed] = if true { yield %x } else { yield 0 }";
    assert_eq!(found(through_phi, 0x12_3456), [0x12_3456, 0x3456]);
    let sum = "%float: f32 = utof %x\n%result = fsub %float, 2048.0 [relaxed]";
    assert_eq!(found(sum, 2049), [1f32.to_bits(), 0]);
    // The lane shares its register with the vector, which must stay whole.
    let lane = "%pair = construct %x, %x\n%lane = extract %pair, 0 [relaxed]\n%whole = extract %pair, 0\n%result = isub %whole, %lane";
    assert_eq!(found(lane, 0x12_3456), [0, 0x12_0000]);
}

#[test]
fn a_job_file_chooses_the_device() {
    let job = Job::parse(r#"{"buffers": [], "narrow_relaxed": true, "flush_denormals": true}"#).unwrap();
    assert_eq!(job, Job::default().unforgiving());
}
