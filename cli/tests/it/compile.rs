use tepui_testing::{driver, read_job, to_words};

use crate::{PARTICLES, Ran, Sandbox};

#[test]
fn a_lowered_shader_runs_and_is_the_same_each_time() {
    let sandbox = Sandbox::new();
    for output in ["a.spv", "b.spv"] {
        sandbox.run(0, &format!("compile --lower-io particles.spv --validate-each -o {output}"));
    }
    assert_eq!(sandbox.read("a.spv"), sandbox.read("b.spv"));
    driver::assert_runs(&to_words(&sandbox.read("a.spv")), &read_job("../shaders/particles.json"));
}

#[test]
fn the_form_follows_the_name_unless_emit_says_otherwise() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(0, "compile particles.spv").stdout;
    let binary = sandbox.run(0, "compile particles.spv -o -").stdout;
    assert!(text.starts_with(b"tepui 1") && binary.starts_with(&PARTICLES[..8]));
    assert_eq!(sandbox.run(0, "compile particles.spv --emit spirv").stdout, binary);
    for (options, expected) in [("out.tep", &text), ("out", &binary), ("out.spv --emit text", &text)] {
        sandbox.run(0, &format!("compile particles.spv -o {options}"));
        assert_eq!(&sandbox.read(options.split(' ').next().unwrap()), expected, "{options}");
    }
}

#[test]
fn the_input_is_known_by_its_content() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(0, "compile particles.spv").stdout;
    let big_endian: Vec<_> = to_words(PARTICLES).into_iter().flat_map(u32::to_be_bytes).collect();
    for input in [PARTICLES, &big_endian, &text] {
        assert_eq!(sandbox.pipe(0, "compile -", input).stdout, text);
    }
}

#[test]
fn a_list_overrides_only_the_modes_that_it_names() {
    let sandbox = Sandbox::new();
    let lowered = sandbox.run(0, "compile particles.spv --lower-io=shared=logical");
    assert!(lowered.text().contains("deref.var @tile") && !lowered.text().contains("deref.var @scene"));
}

#[test]
fn bad_input_is_named_and_leaves_the_output_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("out.spv", "old");
    sandbox.write("cut.spv", &PARTICLES[..PARTICLES.len() / 8 * 4]);
    sandbox.write("typo.tep", "tepui 1\nvar @x: privet u32\n");
    sandbox.write("noise", [0xff; 64]);
    sandbox.write("empty", "");
    let before = sandbox.list(".");
    for input in ["cut.spv", "typo.tep", "noise", "empty", "absent", "."] {
        sandbox
            .run(1, &format!("compile {input} -o out.spv --reflect out.json"))
            .says(&format!("error: {input}:"));
    }
    sandbox.run(1, "compile typo.tep").says("privet").says("^");
    sandbox.run(1, "compile particles.spv -o out.spv --reflect absent/out.json").says("absent/out.json");
    sandbox.run(1, "compile particles.spv -o . --reflect out.json").says("cannot write");
    assert_eq!((sandbox.list("."), sandbox.read("out.spv")), (before, b"old".into()));
}

#[test]
fn a_mistaken_input_gets_advice() {
    let sandbox = Sandbox::new();
    sandbox.pipe(1, "compile -", include_bytes!("../../../shaders/particles.comp")).says("glslang -V");
    sandbox.pipe(1, "compile -", b"OpCapability Shader\n").says("spirv-as");
    sandbox.pipe(1, "compile -", b"kernel void f(global int *p) {}\n").says("OpenCL C");
    sandbox.pipe(1, "compile -", b"tepui 1\nvar @gl_Position: privet u32\n").says("privet");
    sandbox.pipe(1, "compile -", b"\n").says("is empty");
    sandbox.run(1, "compile .").says("is a folder");
}

#[test]
fn constants_can_be_specialized_and_names_stripped() {
    let sandbox = Sandbox::new();
    sandbox.write("matmul.spv", include_bytes!("../../../shaders/quantized_matmul.spv"));
    let ran = sandbox.run(0, "compile matmul.spv -O --spec 0=4 --spec 1=0x2 --strip --reflect out.json");
    assert_eq!(sandbox.json("out.json")["entry_points"][0]["workgroup_size"], serde_json::json!([4, 2, 1]));
    assert!(sandbox.run(0, "compile matmul.spv").text().contains("DEPTH") && !ran.text().contains("DEPTH"));
    sandbox.run(1, "compile matmul.spv --spec 99=1").says("99");
    sandbox.run(2, "compile matmul.spv --spec 0").says("ID=VALUE");
}

#[test]
fn completions_know_the_options() {
    assert!(Sandbox::new().run(0, "completions bash").text().contains("--lower-io"));
}

#[test]
fn wrong_usage_has_status_2() {
    let sandbox = Sandbox::new();
    for (arguments, complaint) in [
        ("particles.spv", "--out-dir"),
        ("-o a --out-dir b", "--out-dir"),
        ("--passes nonesuch", "tepui passes"),
        ("--lower-io=ssbo=nonesuch", "nonesuch"),
        ("--print-after lower-explicit-io", "no option runs"),
        ("--reflect -", "same place"),
        ("-o out.spv --reflect ./out.spv", "same place as out.spv"),
        ("-o out.spv --reflect ./particles.spv", "same place as particles.spv"),
        ("--lower-io shared=offset16", "join them with `=`"),
        ("--out-dir b -j 0", "--jobs"),
        ("- --out-dir b", "no name"),
    ] {
        sandbox.run(2, &format!("compile particles.spv {arguments}")).says(complaint);
    }
    assert_eq!(sandbox.list("."), ["particles.spv"]);
}

#[test]
fn a_batch_compiles_what_it_can() {
    let sandbox = Sandbox::new();
    let alone = sandbox.run(0, "compile particles.spv --lower-io -o -").stdout;
    sandbox.write("copy.comp.spv", PARTICLES);
    sandbox.write("bad.spv", &PARTICLES[..100]);
    let options = "--lower-io --out-dir out/deep -j 3 --reflect some.json";
    let ran = sandbox.run(1, &format!("compile particles.spv bad.spv copy.comp.spv {options}"));
    ran.says("bad.spv:").says("wrote 2 of 3 to out/deep").says("1 of 3 inputs failed");
    assert_eq!(sandbox.list("out/deep"), ["copy.comp.spv", "particles.spv"]);
    assert_eq!(sandbox.read("out/deep/copy.comp.spv"), alone);
    let reflected = sandbox.json("some.json");
    assert!(reflected.as_object().unwrap().keys().eq(["copy.comp.spv", "particles.spv"]), "{reflected}");

    sandbox.run(0, "compile particles.spv copy.comp.spv --out-dir text --emit text --reflect all.json");
    assert_eq!(sandbox.list("text"), ["copy.comp.tep", "particles.tep"]);
    assert_eq!(sandbox.json("all.json")["particles.tep"]["entry_points"][0]["name"], "main");
}

#[test]
fn a_batch_goes_on_past_folders_and_missing_files() {
    let sandbox = Sandbox::new();
    // Were it a file, its output would have the name of the shader's.
    std::fs::create_dir(sandbox.0.join("particles")).unwrap();
    let ran = sandbox.run(1, "compile . particles absent.spv particles.spv --out-dir out");
    ran.says("particles: this is a folder").says("absent.spv: cannot read it").says("3 of 4 inputs failed");
    assert_eq!(sandbox.list("out"), ["particles.spv"]);
}

#[test]
fn a_batch_refuses_names_that_collide() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "compile particles.spv -o particles.tep");
    sandbox
        .run(1, "compile particles.spv particles.tep --out-dir out")
        .says("also the output of particles.spv");
    sandbox.run(1, "compile particles.spv --out-dir .").says("would overwrite");
    assert_eq!(sandbox.list("."), ["particles.spv", "particles.tep"]);
    assert_eq!(sandbox.read("particles.spv"), PARTICLES);

    sandbox.run(2, "compile particles.spv --out-dir out --reflect ./out/particles.spv").says("same place");
    sandbox.run(1, "compile . --out-dir out").says("this is a folder");
    assert!(sandbox.list("out").is_empty());
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let sandbox = Sandbox::new();
    sandbox.write("real.tep", "old");
    std::os::unix::fs::symlink("real.tep", sandbox.0.join("link.tep")).unwrap();
    sandbox.run(0, "compile particles.spv -o link.tep");
    assert!(sandbox.0.join("link.tep").is_symlink() && sandbox.read("real.tep").starts_with(b"tepui 1"));
}

#[test]
fn reflection_is_json() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "compile particles.spv --lower-io -o out.spv --reflect out.json");
    let json = sandbox.json("out.json");
    assert_eq!(json["entry_points"][0]["workgroup_size"][0], 64);
    assert_eq!(json["bindings"][1]["kind"], "storage_buffer");
    let particles = &json["bindings"][1]["block"]["members"][0];
    assert_eq!((&particles["kind"], &particles["stride"]), (&"array".into(), &32.into()));
    assert_eq!(particles["element"]["members"][2]["offset"], 16);
    assert_eq!(json["shared_memory_size"], 1024);
}

#[test]
fn passes_can_be_listed_named_printed_and_timed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(0, "passes").text().lines().any(|line| line.starts_with("lower-explicit-io ")));
    let by_flag = sandbox.run(0, "compile particles.spv --lower-io");
    let watch = "--print-after lower-explicit-io --time-passes";
    let by_name =
        sandbox.run(0, &format!("compile particles.spv --passes assign-layout,lower-explicit-io {watch}"));
    assert_eq!(by_name.text(), by_flag.text());
    by_name.says(by_flag.text()).says("ms  assign-layout").says("ms  all passes on particles.spv");
    assert!(!by_name.stderr.contains("after assign-layout"));
    sandbox.run(1, "compile particles.spv --passes lower-explicit-io").says("run `assign-layout` first");
}

#[test]
fn the_legalizer_takes_features_by_name() {
    let sandbox = Sandbox::new();
    let has_vector_sum = |ran: Ran| ran.text().lines().any(|line| line.contains("<f32> = fadd"));
    assert!(has_vector_sum(sandbox.run(0, "compile particles.spv --legalize split-int64")));
    assert!(!has_vector_sum(
        sandbox.run(0, "compile particles.spv -O --legalize scalarize --legalize splats")
    ));
    sandbox.run(2, "compile particles.spv --legalize scalarise").says("no feature is named `scalarise`");
    assert!(sandbox.run(0, "compile --help").text().contains("constant-division"));
}

#[test]
fn the_graph_marks_divergent_branches() {
    let sandbox = Sandbox::new();
    let text = r#"tepui 1
        fn @"a \"name"(%c: bool) {
          %any = subgroup.any %c
          if %any { if %c { return } }
          return
        }"#;
    sandbox.write("branches.tep", text);
    sandbox.run(0, "compile branches.tep --emit dot --out-dir graphs");
    let dot = String::from_utf8(sandbox.read("graphs/branches.dot")).unwrap();
    let is_red = |part: &str| dot.lines().find(|line| line.contains(part)).expect(part).contains("color=red");
    assert!(!is_red("if %any") && !is_red("f0b0 -> f0b1"), "{dot}");
    assert!(is_red("if %c") && is_red("f0b1 -> f0b2 [label=\"true\""), "{dot}");
    assert!(dot.contains(r#"label="@\"a \\\"name\"";"#), "{dot}");
}

#[test]
fn reflection_has_the_names_that_are_stripped() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "compile particles.spv -O -o named.spv --reflect named.json");
    sandbox.run(0, "compile particles.spv -O --strip -o stripped.spv --reflect stripped.json");
    sandbox.run(0, "compile stripped.spv -o again.spv --reflect nameless.json");
    assert_eq!(sandbox.json("stripped.json"), sandbox.json("named.json"));
    assert_ne!(sandbox.json("nameless.json"), sandbox.json("named.json"));
}
