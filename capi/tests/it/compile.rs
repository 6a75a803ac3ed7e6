//! Compiling gives what the Rust library gives, whichever way the options were made.

use std::thread;

use tepui_capi::TepuiStatus::{InvalidInput, InvalidOptions, Refused};
use tepui_testing::{LayoutRules, assert_valid, compile_hlsl, to_bytes};

use crate::*;

#[test]
fn one_context_compiles_many_shaders_and_outlasts_errors() {
    let api = Api::new();
    let options = api.options(&["-O", "--lower-io"]).unwrap();
    for words in ["particles", "skinning", "particles"].map(shader) {
        assert_eq!(api.compile(options.0, &words), Ok(compiled_in_rust(&words, &["-O", "--lower-io"])));
        assert_fails(api.compile(options.0, &words[..3]), InvalidInput, "header");
        assert_fails(api.compile(options.0, &[]), InvalidInput, "magic number");
    }
}

#[test]
fn each_kind_of_error_has_its_status() {
    let (api, words) = (Api::new(), shader("skinning"));
    let compile = |flags| api.compile(api.options(flags).unwrap().0, &words);
    assert_fails(api.options(&["--fast"]), InvalidOptions, "--fast");
    assert_fails(api.options(&["--lower-io=ssbo=global64"]), InvalidOptions, "--address-table");
    assert_fails(compile(&["--target", "scalar"]), InvalidOptions, "back end");
    assert_fails(compile(&["--entry", "absent"]), Refused, "absent");
    assert_fails(api.read("#version 450"), InvalidInput, "GLSL");
}

#[test]
fn hlsl_is_read_for_legalizing() {
    let source = "Texture2D t; SamplerState s; struct Material { Texture2D t; SamplerState s; };
        float4 shade(Material m, float2 uv) { return m.t.Sample(m.s, uv); }
        float4 main(float2 uv : UV) : SV_Target { Material m; m.t = t; m.s = s; return shade(m, uv); }";
    let (api, words) = (Api::new(), compile_hlsl("frag", source));
    assert!(api.compile(api.options(&[]).unwrap().0, &words).unwrap_err().1.contains("--legalize-hlsl"));
    assert_valid(
        &api.compile(api.options(&["--legalize-hlsl"]).unwrap().0, &words).unwrap(),
        LayoutRules::Base,
    );
}

#[test]
fn each_setter_does_what_its_flag_does() {
    use TepuiOption::*;
    let api = Api::new();
    // `Debug` shows the passes and all their settings.
    let pipeline = |options: &Owned<TepuiOptions>| {
        format!("{:?}", unsafe { &*options.0 }).split_once("pipeline: ").unwrap().1.to_owned()
    };
    let check = |flags: &[&str], set: &dyn Fn(*mut TepuiContext, *mut TepuiOptions) -> TepuiStatus| {
        let options = api.options(if flags == ["-Os"] { &["-O"] } else { &[] }).unwrap();
        api.call(|context| set(context, options.0)).unwrap();
        assert_eq!(pipeline(&options), pipeline(&api.options(flags).unwrap()), "{flags:?}");
    };
    for (flag, option, value) in [
        ("-O", Optimize, 1),
        ("-Os", ForSize, 1),
        ("--legalize-hlsl", LegalizeHlsl, 1),
        ("--strip", Strip, 1),
        ("--lower-io", LowerIo, 1),
        ("--robust", Robust, 1),
        ("--zero-shared", ZeroShared, 1),
        ("--strict-aliasing", StrictAliasing, 1),
        ("--inline-growth=7", InlineGrowth, 7),
        ("--unroll-growth=7", UnrollGrowth, 7),
        ("--unroll-size=7", UnrollSize, 7),
        ("--select-cost=7", SelectCost, 7),
    ] {
        check(&[flag], &|context, it| unsafe { tepui_options_set(context, it, option as u32, value) });
    }
    check(&["--entry=main"], &|context, it| unsafe {
        tepui_options_set_entry(context, it, c"main".as_ptr())
    });
    check(&["--target-env=spv1.5"], &|context, it| unsafe {
        tepui_options_set_target_env(context, it, c"spv1.5".as_ptr())
    });
    check(&["--spec=3=0x40"], &|context, it| unsafe {
        tepui_options_specialize(context, it, 3, 1);
        tepui_options_specialize(context, it, 3, 64)
    });

    let options = api.options(&["-O", "--skip-pass=optimize"]).unwrap();
    let before = pipeline(&options);
    let outcome = api.call(|context| unsafe { tepui_options_set(context, options.0, Optimize as u32, 0) });
    assert_fails(outcome, InvalidOptions, "--skip-pass");
    assert_eq!(pipeline(&options), before);
}

#[test]
fn a_module_goes_through_every_form() {
    let (api, words) = (Api::new(), shader("skinning"));
    let misaligned = [&[0][..], &to_bytes(&words)].concat();
    let module = api.read(&misaligned[1..]).unwrap();
    let binary = api.write(&module, TepuiFormat::BinaryIr).unwrap().bytes();
    let text = api.write(&module, TepuiFormat::TextIr).unwrap().text();
    assert!(tepui::Module::is_binary(&binary));
    assert_eq!(api.write(&api.read(&text).unwrap(), TepuiFormat::TextIr).unwrap().text(), text);
    assert!(api.write(&module, TepuiFormat::SpirvAssembly).unwrap().text().contains("OpEntryPoint Vertex"));
    assert_fails(api.read(&binary[..binary.len() - 1]), InvalidInput, "");

    api.call(|context| unsafe { tepui_module_recycle(context, module.0) }).unwrap();
    std::mem::forget(module);
    let module = api.read_trusted(binary).unwrap();
    api.call(|context| unsafe { tepui_module_validate(context, module.0) }).unwrap();
    api.run(&["-O"], &module).unwrap();
    let output = api.write(&module, TepuiFormat::Spirv).unwrap();
    assert_eq!(output.words(), compiled_in_rust(&words, &["-O"]));
    assert_eq!(output.bytes(), to_bytes(&output.words()));
}

#[test]
fn forged_binary_ir_is_refused_unless_it_is_trusted() {
    let (api, mut invalid) = (Api::new(), tepui::Module::new());
    invalid.add_function("empty", &[], tepui::ir::Type::VOID);
    assert_fails(api.read(invalid.to_binary()), InvalidInput, "must end in an exit");
    let module = api.read_trusted(invalid.to_binary()).unwrap();
    let outcome = api.call(|context| unsafe { tepui_module_validate(context, module.0) });
    assert_fails(outcome, InvalidInput, "must end in an exit");
}

#[test]
fn a_module_that_a_pass_refused_can_only_be_destroyed() {
    let api = Api::new();
    let module = api.read(to_bytes(&shader("skinning"))).unwrap();
    assert_fails(api.run(&["--entry=absent"], &module), Refused, "absent");
    assert_fails(api.write(&module, TepuiFormat::Spirv), TepuiStatus::InvalidArgument, "only be destroyed");
}

#[test]
fn threads_share_options_and_keep_their_own_results_and_messages() {
    fn can_be_shared<T: Send + Sync>() {}
    can_be_shared::<(TepuiOptions, TepuiModule, TepuiContext)>();

    let owned = Api::new().options(&["-O"]).unwrap();
    let (options, all_have_failed) = (unsafe { &*owned.0 }, &std::sync::Barrier::new(3));
    thread::scope(|scope| {
        for name in ["particles", "skinning", "radix_scatter"] {
            scope.spawn(move || {
                let (api, flag) = (Api::new(), format!("--{name}"));
                let failed = api.options(&[&flag]).is_err();
                all_have_failed.wait();
                assert!(failed && text(unsafe { tepui_context_message(api.0.0) }).contains(&flag));
                let words = shader(name);
                let expected = compiled_in_rust(&words, &["-O"]);
                (0..4).for_each(|_| assert_eq!(api.compile(options, &words).unwrap(), expected));
            });
        }
    });
}
