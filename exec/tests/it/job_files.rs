use tepui_exec::Job;

use crate::{job, kernel, run};

#[test]
fn a_job_reads_the_same_however_it_was_saved() {
    let text = "{\n\"workgroups\": [2],\n\"buffers\": [{\"name\": \"a\", \"i32\": [-2]}]\n}\n";
    let job = Job::parse(text).unwrap();
    assert_eq!((job.workgroups, &job.buffers[0].bytes[..]), ([2, 1, 1], &[0xfe, 0xff, 0xff, 0xff][..]));
    for variant in [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace(' ', "\t"),
        text.trim_end().into(),
    ] {
        assert_eq!(Job::parse(&variant).as_ref(), Ok(&job));
    }
}

#[test]
fn a_bad_job_is_refused_by_name() {
    let buffer = |keys: &str| format!(r#"{{"buffers": [{{"name": "a", {keys}}}]}}"#);
    let top = |keys: &str| format!(r#"{{"buffers": [], {keys}}}"#);
    for (text, message) in [
        ("{}".into(), "missing field `buffers`"),
        (r#"{"buffers": [{"na"#.into(), "at line 1 column 17; the job is truncated"),
        (top(r#""workgroup": [1]"#), "unknown field `workgroup`"),
        (top(r#""workgroups": [1, 1, 1, 1]"#), "workgroups: it takes one to three numbers, not 4"),
        (top(r#""subgroup_size": 12"#), "`subgroup_size` is a power of two up to 128, not 12"),
        (top(r#""spec": {"0": 0.5}"#), "spec: constant 0 takes its bits as an integer, not 0.5"),
        (top(r#""spec": {"width": 1}"#), "spec: `width` is not a constant's id"),
        (top(r#""inputs": [{"built_in": "Colour", "zeros": 4}]"#), "inputs[0]: `Colour` is no built-in"),
        (top(r#""expect": [{"name": "a", "u32": []}]"#), "expect[0]: it needs some values"),
        (top(r#""entry": "main"} {"#), "trailing characters at line 1"),
        (buffer(r#""u128": [1]"#), "buffers[0].u128: unknown field `u128`"),
        (buffer(r#""i8": [-128, 128]"#), "buffers[0].i8[1]: invalid value: integer `128`"),
        (buffer(r#""f16": [65504, 65520]"#), "buffers[0]: f16[1]: 6.552e4 does not fit in an f16"),
        (buffer(r#""u32": [0, 4294967296]"#), "buffers[0].u32[1]: invalid value: integer `4294967296`"),
        (buffer(r#""f32": [1e39]"#), "buffers[0]: f32[0]: 1e39 does not fit in an f32"),
        (buffer(r#""hex": "0g""#), "buffers[0]: hex: `g` is no hex digit"),
        (buffer(r#""hex": "012""#), "buffers[0]: hex: the last byte lacks a digit"),
        (buffer(r#""zeros": 99999999999"#), "zeros: 99999999999 in all is more than the limit"),
        (buffer(r#""zeros": 600000000}, {"name": "b", "zeros": 600000000"#), "zeros: 1200000000 in all"),
        (top(r#""workgroups": [4294967295, 4294967295, 4294967295]"#), "past the limit of 16777216"),
        (buffer(&format!(r#""u32": {}"#, "[".repeat(100_000))), "buffers[0].u32[0]: invalid type: sequence"),
        (buffer(r#""zeros": 4, "u32": [1]"#), "buffers[0]: it needs exactly one of"),
        (buffer(r#""zeros": 4, "set": 1"#), "buffers[0]: `set` and `element` need a `binding`"),
        (buffer(r#""zeros": 4}, {"name": "a", "zeros": 4"#), "two buffers are named `a`"),
        (
            buffer(r#""zeros": 4, "binding": 1}, {"name": "b", "zeros": 4, "binding": 1"#),
            "buffer `b` is the second at set 0, binding 1",
        ),
        (buffer(r#""zeros": 8, "pointers": [{"at": 0, "to": "b"}]"#), "points to `b`, which the job lacks"),
        (buffer(r#""zeros": 8, "pointers": [{"at": 4, "to": "a"}]"#), "at byte 4 does not fit in buffer `a`"),
        (
            buffer(r#""zeros": 8, "image": {"format": "Rgba8", "size": [3]}"#),
            "image `a` has 8 bytes, but its size and format need 12",
        ),
        (
            buffer(r#""zeros": 8, "image": {"format": "R8", "size": [5, 2], "layers": 3, "levels": 3}"#),
            "image `a` has 8 bytes, but its size and format need 39",
        ),
        (
            buffer(r#""zeros": 8, "image": {"format": "R8", "size": [7], "levels": 4}"#),
            "image `a` has 4 levels, but its size allows 1 to 3",
        ),
        (top(r#""samplers": [{"binding": 0, "compare": "<"}]"#), "samplers[0]: `<` is no comparison"),
        (
            top(r#""samplers": [{"binding": 0, "min_lod": 2, "max_lod": 1}]"#),
            "a `max_lod` below its `min_lod`",
        ),
        (
            top(r#""samplers": [{"binding": 0, "lod_bias": 1e99}]"#),
            "samplers[0].lod_bias: number out of range",
        ),
        (
            top(r#""samplers": [{"binding": 3, "repeat": true, "border": [0, 0, 0, 0]}]"#),
            "the sampler at set 0, binding 3 has a `border`",
        ),
    ] {
        let error = Job::parse(&text).expect_err(&text).to_string();
        assert!(error.contains(message), "{text} gives: {error}");
    }
}

#[test]
fn expectations_name_the_first_wrong_value() {
    let outcome = run(&kernel("", 1, "store %mine, 0x3fc00000"), &job(&[0, 7]));
    let check = |keys: &str| {
        let job = Job::parse(&format!(r#"{{"buffers": [], "expect": [{{{keys}}}]}}"#)).unwrap();
        outcome.check(&job).err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert_eq!(check(r#""name": "data", "f32": [1.25], "tolerance": 0.25"#), "");
    assert_eq!(check(r#""name": "data", "f32": [1.25]"#), "`data` has 1.5 at byte 0; expected 1.25");
    assert_eq!(check(r#""name": "data", "at": 4, "i32": [-7]"#), "`data` has 7 at byte 4; expected -7");
    assert_eq!(
        check(r#""name": "data", "zeros": 9"#),
        "`data` has 8 bytes, but values are expected up to byte 9"
    );
    assert_eq!(check(r#""name": "date", "zeros": 1"#), "`date` is expected, but is no buffer or output");
}

#[test]
fn a_pass_may_define_what_was_undefined_but_not_the_reverse() {
    let [undefined, zero, one] = ["u32(undef)", "0", "1"]
        .map(|value| run(&kernel("", 1, &format!("store %mine, {value}")), &job(&[9])));
    assert_eq!(one.keeps(&undefined), Ok(()));
    assert_eq!(
        undefined.keeps(&zero).unwrap_err().to_string(),
        "`data` has 0x???????? at byte 0, not 0x00000000"
    );
    assert_eq!(one.keeps(&zero).unwrap_err().to_string(), "`data` has 0x00000001 at byte 0, not 0x00000000");
}

#[test]
fn bytes_added_to_an_outcome_are_defined() {
    let short = run(&kernel("", 1, "store %mine, 1"), &job(&[9]));
    let mut long = short.clone();
    long.buffers[0].bytes.extend([7, 0, 0, 0]);
    assert_eq!(long.keeps(&long), Ok(()));
    assert_eq!(short.keeps(&long).unwrap_err().to_string(), "`data` has nothing at byte 4, not 0x00000007");
    let wanted = r#"{"buffers": [{"name": "data", "set": 0, "binding": 0, "zeros": 8}],
        "expect": [{"name": "data", "u32": [1, 7]}]}"#;
    assert_eq!(long.check(&Job::parse(wanted).unwrap()), Ok(()));
}

#[test]
fn numbers_of_every_width_are_read_and_compared_exactly() {
    for (key, given, bytes, near, shown) in [
        ("u8", "255", &255u8.to_le_bytes()[..], "254", "255"),
        ("i8", "-1", &(-1i8).to_le_bytes(), "0", "-1"),
        ("u16", "65535", &u16::MAX.to_le_bytes(), "65534", "65535"),
        ("i16", "-300", &(-300i16).to_le_bytes(), "-301", "-300"),
        (
            "u64",
            "18446744073709551615",
            &u64::MAX.to_le_bytes(),
            "18446744073709551614",
            "18446744073709551615",
        ),
        (
            "i64",
            "-9223372036854775808",
            &i64::MIN.to_le_bytes(),
            "-9223372036854775807",
            "-9223372036854775808",
        ),
        ("f16", "1.5", &[0, 0x3e], "1.501", "1.5"),
        (
            "f64",
            "2.2250738585072011e-308",
            &(f64::MIN_POSITIVE.next_down()).to_le_bytes(),
            "0",
            "2.225073858507201e-308",
        ),
        ("f64", "0.9999999999999999", &1f64.next_down().to_le_bytes(), "1", "0.9999999999999999"),
    ] {
        let check = |expected: &str, tolerance: u32| {
            let job = Job::parse(&format!(
                r#"{{"buffers": [{{"name": "a", "{key}": [0, {given}]}}], "arguments": [{{"{key}": [{given}]}}],
                    "expect": [{{"name": "a", "{key}": [0, {expected}], "tolerance": {tolerance}}}]}}"#
            ))
            .unwrap();
            assert_eq!(job.launch.arguments, [tepui_exec::KernelArgument::Value(bytes.to_vec())], "{key}");
            let found = &job.buffers[0].bytes;
            let checked = tepui_exec::Outcome::of_buffers(&job, [found.clone()]).check(&job);
            assert_eq!(job.expect[0].accepts(found), checked.is_ok(), "{key}");
            checked.map_err(|error| error.to_string())
        };
        assert_eq!([check(given, 0), check(near, 1)], [Ok(()), Ok(())], "{key}");
        let error = check(near, 0).unwrap_err();
        assert!(error.starts_with(&format!("`a` has {shown} at byte {}; expected", bytes.len())), "{error}");
    }
}
