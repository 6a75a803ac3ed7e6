use tepui::ir::{BuiltIn, Capability, Error, ErrorKind, Op};
use tepui::lower::{Discard, demote_to_discard, discard_to_demote};
use tepui::{BackEnd, Module, Options, Pipeline, Progress};
use tepui_exec::{Job, Port};
use tepui_testing::{LayoutRules, assert_valid, count, read_spirv};

use super::{assert_keeps_job, glsl, made_up_job, run, run_passes};

/// A fragment shader in which `is_cut` holds for the second and the third fragment of a quad.
fn shader(functions: &str, body: &str) -> Module {
    let mut module = glsl(
        "frag",
        &format!(
            "#extension GL_EXT_demote_to_helper_invocation : require
             #extension GL_EXT_terminate_invocation : require
             layout(location = 0) in float u;
             layout(location = 0) out vec4 colour;
             layout(binding = 0) buffer Data {{ uint count; uint lock; uint marks[]; }};
             layout(binding = 1, rgba32f) uniform image2D image;
             #define index (int(gl_FragCoord.x) + 2 * int(gl_FragCoord.y))
             #define is_cut (index == 1 || index == 2)
             {functions} void main() {{ {body} }}"
        ),
    );
    run_passes(&mut module, &["variables-to-ssa"]).unwrap();
    module
}

/// A job whose fragments lie in one quad.
fn quad_job(module: &Module) -> Job {
    let mut job = made_up_job(module).unwrap();
    job.inputs.remove(&Port::BuiltIn(BuiltIn::FragCoord));
    job
}

/// Runs `pass`, which must keep the results of a quad that has discarded fragments.
#[track_caller]
fn assert_keeps(module: &mut Module, pass: impl FnOnce(&mut Module) -> Result<Progress, Error>) {
    let job = quad_job(module);
    assert_eq!(run(module, &job).unwrap().discarded, [1, 2]);
    assert_keeps_job(module, &job, pass);
}

/// Checks that no demotion is left and that the results stay, also through SPIR-V. Returns whether a flag was needed.
#[track_caller]
fn is_delayed(mut module: Module) -> bool {
    let mut original = module.clone();
    assert_keeps(&mut module, demote_to_discard);
    assert_eq!(count(&module, Op::Demote) + count(&module, Op::IsHelper), 0);
    let has_flag = module.to_string().contains("@demoted");
    run_passes(&mut module, &["optimize"]).unwrap();
    assert!(!module.environment().has(Capability::DemoteToHelperInvocation));
    let words = tepui::write(module).unwrap();
    assert_valid(&words, LayoutRules::Base);
    assert_keeps(&mut original, |module| {
        *module = read_spirv(&words);
        Ok(true.into())
    });
    has_flag
}

#[test]
fn a_demotion_that_no_derivative_follows_ends_the_invocation() {
    let body = "float slope = dFdx(u); if (is_cut) demote; atomicAdd(count, 1); colour = vec4(slope);";
    assert!(!is_delayed(shader("", body)));
}

#[test]
fn a_demoted_invocation_still_serves_derivatives_but_writes_nothing() {
    let body = "if (is_cut) demote;
        marks[index] = 7; atomicAdd(count, 1); imageStore(image, ivec2(index, 0), vec4(9));
        colour = vec4(dFdxFine(u * u), dFdyFine(float(helperInvocationEXT())), 0, 1);
        marks[index + 4] = 8;";
    assert!(is_delayed(shader("", body)));
}

#[test]
fn a_derivative_in_the_next_iteration_follows_a_demotion() {
    let body = "float sum = 0;
        for (int i = 0; i < 3; i++) { marks[4 * i + index] = 5; sum += dFdxFine(u * i); if (is_cut && i == 1) demote; }
        colour = vec4(sum);";
    assert!(is_delayed(shader("", body)));
}

#[test]
fn an_early_return_is_still_discarded() {
    let body = "if (is_cut) demote; colour = vec4(u); if (count > 0) { colour.x = dFdxFine(u); return; } colour.y = dFdy(u);";
    assert!(is_delayed(shader("", body)));
}

#[test]
fn a_demotion_in_a_continuing_region_waits_for_the_loop() {
    let cut = "void cut(int i) { if (is_cut && i == 1) demote; }";
    let mut module =
        shader(cut, "for (int i = 0; i < 3; cut(i++)) marks[4 * i + index] = 5; colour = vec4(u);");
    let refusal = demote_to_discard(&mut module.clone()).unwrap_err();
    assert!(
        matches!(refusal.kind(), ErrorKind::MissingPass { pass: "inline-all-functions", .. }),
        "{refusal}"
    );
    run_passes(&mut module, &["inline-all-functions"]).unwrap();
    assert!(is_delayed(module));
}

#[test]
fn a_demoted_invocation_leaves_a_loop_that_retries_an_atomic() {
    let body = "if (is_cut) demote;
        uint old = 0;
        while (true) { uint seen = atomicCompSwap(count, old, old + 3); if (seen == old) break; old = seen; }
        colour = vec4(dFdxFine(u));";
    // A real helper's atomics give undefined values, on which the interpreter refuses to branch.
    let mut module = shader("", body);
    let job = quad_job(&module);
    demote_to_discard(&mut module).unwrap();
    let outcome = run(&module, &job).unwrap();
    assert_eq!(outcome.discarded, [1, 2]);
    assert_eq!(outcome.buffers[0].words()[0], u32::from(job.buffers[0].bytes[0]) + 6);
}

#[test]
fn an_interlock_after_a_demotion_is_refused() {
    let source = "#extension GL_EXT_demote_to_helper_invocation : require
        #extension GL_ARB_fragment_shader_interlock : require
        layout(location = 0) in float u;
        void main() { if (u < 0) demote; beginInvocationInterlockARB(); endInvocationInterlockARB(); }";
    let refusal = demote_to_discard(&mut glsl("frag", source)).unwrap_err().to_string();
    assert!(
        refusal.contains("BeginInvocationInterlock") && refusal.contains("after a `demote`"),
        "{refusal}"
    );
}

#[test]
fn a_discard_that_becomes_a_demotion_still_leaves_its_loop() {
    let cut = "void cut() { if (is_cut) terminateInvocation; }";
    let mut module =
        shader(cut, "while (is_cut) { marks[index] = 3; cut(); } atomicAdd(count, 1); colour = vec4(u);");
    assert!(discard_to_demote(&mut module.clone()).unwrap_err().to_string().contains("inline-all-functions"));
    run_passes(&mut module, &["inline-all-functions"]).unwrap();
    assert_keeps(&mut module, discard_to_demote);
    assert_eq!([Op::Terminate, Op::Kill, Op::Demote].map(|op| count(&module, op)), [0, 0, 1]);
    assert_valid(&tepui::write(module).unwrap(), LayoutRules::Base);
}

#[test]
fn a_back_end_gets_the_one_kind_that_it_has() {
    let body = "if (index == 1) demote; colour = vec4(dFdxFine(u)); if (index == 2) terminateInvocation; marks[index] = 1;";
    for (discard, lacking) in [(Discard::Terminate, Op::Demote), (Discard::Demote, Op::Terminate)] {
        let (mut module, mut options, mut back_end) =
            (shader("", body), Options::default(), BackEnd::default());
        back_end.discard = Some(discard);
        (options.optimize, options.back_end) = (true, Some(back_end));
        assert_keeps(&mut module, |module| Ok(Pipeline::standard(options).run(module).unwrap()));
        assert_eq!(count(&module, lacking), 0);
    }
}
