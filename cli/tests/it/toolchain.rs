//! What a build script needs: picking an entry point and an environment, response files, the forms of SPIR-V, and
//! spirv-opt's command line.

use tepui::flags::PassFlags;
use tepui_testing::{LayoutRules, assemble, assert_valid, build_shader, files_in, to_bytes, to_words};

use crate::Sandbox;
use crate::reflect::TWO_KERNELS;

#[test]
fn an_entry_point_is_kept_with_what_it_uses() {
    let sandbox = Sandbox::new();
    sandbox.write("two.tep", TWO_KERNELS);
    sandbox.run(0, "compile two.tep --entry two -o out.spv");
    assert_valid(&to_words(&sandbox.read("out.spv")), LayoutRules::Base);
    let ran = sandbox.run(0, "compile out.spv");
    let has =
        ["@one", "@first", "@large", "@helper", "@second", "@idle"].map(|name| ran.text().contains(name));
    assert_eq!(has, [false, false, false, true, true, true]);
    sandbox.run(1, "compile two.tep --entry three").says("`GLCompute:one`, `GLCompute:two`");

    sandbox.write(
        "same.tep",
        r#"tepui 1 entry vertex "main" @v entry fragment "main" @f fn @v() {} fn @f() {}"#,
    );
    sandbox.run(1, "compile same.tep --entry main").says("give the stage too");
    assert!(!sandbox.run(0, "compile same.tep --entry Fragment:main").text().contains("vertex"));
}

#[test]
fn a_module_must_not_be_newer_than_its_environment() {
    let sandbox = Sandbox::new();
    sandbox.write("new.tep", "tepui 1 spirv 1.5");
    sandbox.run(0, "compile new.tep --target-env vulkan1.2");
    sandbox
        .run(1, "compile new.tep --target-env vulkan1.1spv1.4")
        .says("SPIR-V 1.5")
        .says("target vulkan1.2");
    sandbox.run(2, "compile new.tep --target-env vulkan9").says("vulkan1.3");
}

#[test]
fn a_constant_is_specialized_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tep", "tepui 1 @SIZE = spec_constant 1 [id(4)] var @tile: shared array<f32, @SIZE>");
    assert!(sandbox.run(0, "compile in.tep --spec SIZE=64").text().contains("array<f32, 64>"));
    sandbox.run(1, "compile in.tep --spec SIZES=64").says("no specialization constant is called `SIZES`");
    sandbox.run(1, "compile in.tep --spec SIZE=1.5").says("4 (`SIZE`) does not fit");
    sandbox.run(1, "compile in.tep --spec 5=1").says("the module has 4 (`SIZE`)");
}

#[test]
fn the_library_parses_the_same_flags() {
    let flags = ["-Os", "--inline-growth", "1", "--unroll-growth=2", "--unroll-size=3", "--select-cost=4"];
    let it = PassFlags::parse(flags).unwrap().options().unwrap().optimizer;
    assert_eq!(
        (it.for_size, it.inline_growth, it.unroll_growth, it.unroll_size, it.select_cost),
        (true, 1, 2, 3, 4)
    );
    let scalar = |flag| PassFlags::parse(["--target=scalar", flag]).unwrap().options().unwrap().optimizer;
    assert!(scalar("-O").remove_unused_interface && !scalar("--preserve-bindings").remove_unused_interface);
    let error = PassFlags::parse(["--out-dir"]).unwrap_err().to_string();
    assert!(error.contains("--out-dir") && !error.contains("Usage"), "{error}");
}

#[test]
fn a_response_file_stands_for_its_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write("outer", "compile particles.spv # the input\n-o 'two words.spv' @inner");
    sandbox.write("inner", "-O\r\n--strip\r\n");
    sandbox.run(0, "@outer");
    assert_eq!(sandbox.read("two words.spv"), sandbox.run(0, "compile particles.spv -O --strip -o -").stdout);
    sandbox.write("loop", "@loop");
    sandbox.run(2, "compile @loop").says("does one name itself?");
    sandbox.run(2, "compile @absent").says("absent: cannot read it");
    sandbox.write("wide", "-\0O\0");
    sandbox.run(2, "compile @wide").says("wide: byte 1 is NUL");
}

#[test]
fn no_output_replaces_a_response_file() {
    let sandbox = Sandbox::new();
    sandbox.write("flags", "-O");
    sandbox.write("outer", "@flags");
    for arguments in [
        "@flags particles.spv -o flags",
        "compile @outer particles.spv -o ./flags",
        "@flags particles.spv -o out.spv --reflect flags",
        "reflect @flags particles.spv -o flags",
    ] {
        sandbox.run(2, arguments).says("flags, which is an input");
    }
    assert_eq!(sandbox.read("flags"), b"-O");
}

#[test]
fn a_response_file_in_the_baseline_stays_on_its_side() {
    let sandbox = Sandbox::new();
    sandbox.write("flags", "--strip\n--lower-io\n--robust");
    sandbox.write("both", "-O --baseline '--strip --lower-io --robust'");
    let expected = sandbox.run(0, "stats . @both").stdout;
    for baseline in ["--baseline @flags", "--baseline=@flags"] {
        assert_eq!(sandbox.run(0, &format!("stats . -O {baseline}")).stdout, expected);
    }
}

#[test]
fn repeated_lists_of_texture_features_add_up() {
    let textures = |flags: &[&str]| {
        let it = PassFlags::parse(flags).unwrap().options().unwrap().textures;
        (it.features, it.missing_formats)
    };
    let repeated = ["--lower-textures=projection,Rgba8", "--lower-textures=gradients"];
    assert_eq!(textures(&repeated), textures(&["--lower-textures=projection,Rgba8,gradients"]));
    let arguments = format!("particles.spv {} -o out.spv --time-passes", repeated.join(" "));
    Sandbox::new().run(0, &arguments).says("lower-image-formats");
}

#[test]
fn the_habits_of_other_tools_are_taken_or_corrected() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(0, "compile particles.spv -O -o -").stdout;
    for (output, name) in [("-oa.spv", "a.spv"), ("--output b.spv", "b.spv"), ("--output=c.spv", "c.spv")] {
        sandbox.run(0, &format!("-O particles.spv {output}"));
        assert_eq!(sandbox.read(name), expected);
    }
    for (arguments, advice) in [
        ("-O particles.spv", "add `-o OUTPUT`"),
        ("particles.spv", "`tepui compile`"),
        ("-O3 particles.spv -o out.spv", "write -O, or -Os"),
        ("-Oconfig=f particles.spv -o out.spv", "write @f "),
        ("--preserve-numeric-ids particles.spv -o out.spv", "IR has no ids"),
        ("reflect particles.spv --split-samplers 1:0", "write --split-samplers=1:0"),
    ] {
        sandbox.run(2, arguments).says(advice);
    }
}

#[test]
fn link_writes_the_forms_that_compile_does() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "link particles.spv -o linked.tepb");
    for name in ["out.spv", "out.spvasm", "out.h"] {
        sandbox.run(0, &format!("compile linked.tepb -o {name}"));
        let expected = sandbox.read(name);
        sandbox.run(0, &format!("link particles.spv -o {name}"));
        assert!(sandbox.read(name) == expected, "{name}");
    }
    sandbox.write("two.tep", TWO_KERNELS);
    sandbox.run(1, "link two.tep particles.spv --out-dir stages").says("--entry NAME");
}

#[test]
fn the_command_line_of_spirv_opt_is_taken() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(0, "compile particles.spv -O --strip -o -").stdout;
    let flags = "--target-env=vulkan1.3 --legalize-hlsl -O -O --strip-debug --preserve-bindings --preserve-interface \
        --preserve-spec-constants --scalar-block-layout --relax-block-layout --skip-validation";
    assert_eq!(sandbox.pipe(0, &format!("{flags} -o -"), &sandbox.read("particles.spv")).stdout, expected);
    sandbox.run(2, "particles.spv -o out.spv --reflect particles.spv").says("which is an input");
    assert_eq!(sandbox.run(0, &format!("particles.spv -o particles.spv {flags}")).stderr, "");
    assert_eq!(sandbox.read("particles.spv"), expected);
    sandbox.run(2, "compil particles.spv").says("compile");
}

#[test]
fn a_c_header_holds_the_words() {
    let sandbox = Sandbox::new();
    let words = to_words(&sandbox.run(0, "compile particles.spv -o -").stdout);
    sandbox.run(0, "compile particles.spv -o 2d-sky.frag.h");
    let header = String::from_utf8(sandbox.read("2d-sky.frag.h")).unwrap();
    assert!(
        header.contains(&format!("static const uint32_t shader_2d_sky_frag_spv[{}] = {{", words.len())),
        "{header}"
    );
    let listed =
        header.split([' ', ',']).filter_map(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    assert_eq!(listed.collect::<Vec<_>>(), words);
    assert!(
        sandbox.run(0, "compile particles.spv --emit c-header --array-name kSky").text().contains(" kSky[")
    );
    sandbox.run(2, "compile particles.spv -o out.h --array-name 1x").says("C identifier");
}

/// spirv-as numbers ids anew, so both sides are compared as the IR text that they read as.
#[test]
fn assembly_gives_the_same_module() {
    let sandbox = Sandbox::new();
    let constants = r#"tepui 1 var @"odd \"name\\": private vec4<f32> = vec4<f32>(f32(0x7fc00001), f32(0x1), -0.0, 0.1)
        var @half: private f16 = f16(0.5) var @wide: private vec2<f64> = vec2<f64>(f64(0x1), f64(1e300))
        var @narrow: private i16 = i16(-3) var @long: private i64 = i64(-5000000000)
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() { %p = deref.var @long  %x = load %p  switch %x { case 5000000000 { store %p, i64(1) } default { } } }"#;
    let features = files_in(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../testing/features"),
        &["frag", "comp", "rgen", "mesh"],
    );
    let features = features.iter().map(|path| to_bytes(&build_shader(path)));
    for module in features.chain([constants.into()]) {
        sandbox.write("in", module);
        sandbox.run(0, "compile in -o direct.spv");
        sandbox.run(0, "compile in -o out.spvasm");
        sandbox.write("again.spv", to_bytes(&assemble(str::from_utf8(&sandbox.read("out.spvasm")).unwrap())));
        assert_eq!(sandbox.run(0, "compile again.spv").text(), sandbox.run(0, "compile direct.spv").text());
    }
}
