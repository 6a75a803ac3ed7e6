use tepui::ir::{AluOp, Op, PreambleAccess};
use tepui::lower::{Features, Preamble, move_to_preamble};
use tepui::{BackEnd, Module, Options, Pipeline, Progress};

use super::{assert_keeps, assert_keeps_job, glsl, made_up_job, run, run_passes};

fn shader(body: &str) -> Module {
    let source = format!(
        "layout(location = 0) in float u;
         layout(location = 0) out vec4 colour;
         layout(push_constant) uniform Constants {{ float near; float far; int divisor; int index; }};
         layout(binding = 0) uniform Uniforms {{ vec4 light; vec4 table[4]; }};
         layout(binding = 1) buffer Data {{ float changing; }};
         void main() {{ {body} }}"
    );
    let mut module = glsl("frag", &source);
    run_passes(&mut module, &["optimize"]).unwrap();
    module
}

fn with_bytes(bytes: u32) -> impl Fn(&mut Module) -> Result<Progress, tepui::ir::Error> {
    move |module| {
        let mut preamble = Preamble::default();
        preamble.bytes = bytes;
        let progress = move_to_preamble(module, &preamble);
        run_passes(module, &["remove-dead-code"]).map(|_| progress)
    }
}

/// The ops of the shader itself.
fn left(module: &Module) -> Vec<Op> {
    module
        .insts_within(module[module.entry_points()[0].function].body())
        .map(|inst| module.op(inst))
        .collect()
}

fn has(module: &Module, op: AluOp) -> bool {
    left(module).contains(&op.into())
}

#[test]
fn uniform_work_is_done_once() {
    let mut module = shader(
        "colour = vec4(normalize(light.xyz) * u, u / (far * 2 + near)); if (sin(near) > 0.1) colour.x += 1;",
    );
    let mut job = made_up_job(&module).unwrap();
    job.invocations = 64;
    job.inputs.values_mut().for_each(|bytes| *bytes = bytes.repeat(16));
    let steps = run(&module, &job).unwrap().steps;
    assert_keeps_job(&mut module, &job, with_bytes(256));
    assert!(![AluOp::Normalize, AluOp::Sin, AluOp::FGt].iter().any(|&op| has(&module, op)), "{module}");
    assert!(run(&module, &job).unwrap().steps < steps);
    assert_eq!(with_bytes(256)(&mut module), Ok(Progress::Unchanged));

    // Both forms of the IR keep it, and the shader cannot do without it.
    assert_keeps_job(&mut module, &job, |module| {
        *module = Module::from_binary(&Module::parse(&module.to_string()).unwrap().to_binary()).unwrap();
        Ok(Progress::Changed)
    });
    module.entry_points_mut().pop();
    assert!(run(&module, &job).unwrap_err().to_string().contains("undefined"));
}

#[test]
fn the_budget_goes_to_what_saves_most() {
    let mut module = shader("colour = vec4(u * (near + far), u * sin(cos(near)), 0, 0);");
    assert_eq!(with_bytes(3)(&mut module), Ok(Progress::Unchanged));
    assert_keeps(&mut module, with_bytes(7));
    assert!(has(&module, AluOp::FAdd) && !has(&module, AluOp::Sin), "{module}");
}

#[test]
fn the_target_says_what_is_worth_moving() {
    assert_eq!(with_bytes(256)(&mut shader("colour = vec4(u * near);")), Ok(Progress::Unchanged));
    let (mut module, mut preamble) =
        (shader("colour = vec4(u * sin(near), u * cos(far), 0, 0);"), Preamble::default());
    preamble.cost = |module, inst| 9 * u32::from(module.op(inst) == AluOp::Cos.into());
    assert_keeps(&mut module, |module| {
        Ok(move_to_preamble(module, &preamble) | run_passes(module, &["remove-dead-code"])?)
    });
    assert!(has(&module, AluOp::Sin) && !has(&module, AluOp::Cos), "{module}");
}

#[test]
fn what_could_fault_or_change_stays() {
    let guarded = "if (index < 4) colour = sqrt(table[index]); if (divisor != 0) colour.x += 100 / divisor;";
    let after_exit = "if (index >= 4) return; colour = sqrt(table[index]); colour.x += 100 / divisor;";
    for body in [guarded, after_exit] {
        let mut module = shader(&format!(
            "colour = vec4(u * sin(near)); changing = u; colour.y = cos(changing * far); {body}"
        ));
        let mut job = made_up_job(&module).unwrap();
        job.push_constants[8..].copy_from_slice([0, 1000].map(u32::to_le_bytes).as_flattened());
        assert_keeps_job(&mut module, &job, with_bytes(256));
        assert_eq!(run(&module, &job).unwrap().warnings, []);
        assert!([AluOp::Sqrt, AluOp::SDiv, AluOp::Cos].iter().all(|&op| has(&module, op)), "{module}");
    }
    let mut module = shader("colour = u * sqrt(table[index]) + u * (100 / divisor);");
    assert_keeps(&mut module, with_bytes(256));
    assert!(!has(&module, AluOp::Sqrt) && !has(&module, AluOp::SDiv), "{module}");
}

#[test]
fn a_back_end_gets_a_preamble_of_lowered_code() {
    let source = "layout(local_size_x = 4) in;
        layout(binding = 0) uniform Uniforms { dvec2 scale; uint rows; uint columns; };
        layout(binding = 1) buffer Data { float items[]; };
        void main() { items[gl_GlobalInvocationID.x + rows * columns] *= float(scale.x) + float(scale.y * items[63] + sqrt(scale.x)); }";
    let (mut module, mut options, mut back_end) =
        (glsl("comp", source), Options::default(), BackEnd::default());
    back_end.preamble = Some(Preamble::default());
    (options.optimize, options.back_end) = (true, Some(back_end));
    (options.lower_io, options.legalize) = (Some(Default::default()), Features::SCALARIZE.into());
    assert_keeps(&mut module, |module| Ok(Pipeline::standard(options).run(module).unwrap()));
    assert!(module.preamble_of(&module.entry_points()[0]).is_some());
    let is_load = |op: &&Op| matches!(op, Op::Intrinsic(row) if matches!(PreambleAccess::of(&module[*row]), Some(PreambleAccess::Load(_))));
    assert_eq!(left(&module).iter().filter(is_load).count(), 4, "{module}");
    assert!(
        !left(&module)
            .iter()
            .any(|op| op.site().is_some_and(|site| module[site].mode == tepui::ir::Mode::Ubo))
    );
}
