use tepui_exec::{FindingKind, Job, Outcome};

use crate::{kernel, parse, run};

/// Runs a fragment shader that reads `%in` and gives `%out`, both `vec2<f32>`.
fn fragments(declarations: &str, body: &str, job: &str) -> Outcome {
    let module = parse(&format!(
        r#"{declarations}
        var @in: input vec2<f32> [location(1)]
        var @out: output vec2<f32> [location(0)]
        entry fragment "main" @main
        fn @main() {{
          %in.pointer = deref.var @in
          %in = load %in.pointer
          {body}
          %out.pointer = deref.var @out
          store %out.pointer, %out
          return
        }}"#
    ));
    run(&module, &Job::parse(job).unwrap())
}

#[test]
fn vertices_fill_blocks_from_their_inputs() {
    let module = parse(
        r#"struct $PerVertex block { position: vec2<f32> [built_in(Position)], size: f32 [built_in(PointSize)] }
        var @out: output $PerVertex
        var @in: input f32 [location(0), Component(2)]
        var @index: input u32 [built_in(VertexIndex)]
        entry vertex "main" @main
        fn @main() {
          %in = deref.var @in
          %x = load %in
          %index = deref.var @index
          %i = load %index
          %y: f32 = utof %i
          %xy: vec2<f32> = construct %x, %y
          %out = deref.var @out
          %position = deref.struct %out, 0
          store %position, %xy
          return
        }"#,
    );
    let job = |inputs| {
        Job::parse(&format!(r#"{{"buffers": [], "invocations": 2, "inputs": [{inputs}]}}"#)).unwrap()
    };
    let position = |inputs| run(&module, &job(inputs)).get("Position").unwrap().floats();
    assert_eq!(position(r#"{"location": 0, "component": 2, "f32": [5, 6]}"#), [5., 0., 6., 1.]);
    assert_eq!(position(r#"{"location": 0, "component": 2, "f32": [7]}"#), [7., 0., 7., 1.]);

    let refusal = |inputs| tepui_exec::run(&module, &job(inputs)).unwrap_err().to_string();
    assert_eq!(refusal(""), "the shader reads input location 0 component 2, which the job lacks");
    assert_eq!(
        refusal(r#"{"location": 0, "component": 2, "zeros": 12}"#),
        "input location 0 component 2 has 12 bytes; it takes 4 for every invocation, or 8 for all 2"
    );
}

const QUAD: &str = r#"{"invocations": 4, "buffers": [{"name": "count", "binding": 0, "u32": [0]}],
    "inputs": [{"location": 1, "f32": [0, 0, 1, 0, 10, 0, 14, 0]}]}"#;

#[test]
fn derivatives_cross_the_quad() {
    let derivative = |kind| {
        let floats = fragments("", &format!("%out = derivative.{kind} %in"), QUAD).outputs[0].floats();
        floats.into_iter().step_by(2).collect::<Vec<_>>()
    };
    assert_eq!(derivative("fine_x"), [1., 1., 4., 4.]);
    assert_eq!(derivative("fine_y"), [10., 13., 10., 13.]);
    assert_eq!(derivative("coarse_width"), [11.; 4]);
}

#[test]
fn a_demoted_fragment_still_helps_but_a_terminated_one_does_not() {
    let discard = |how| {
        let declarations =
            "struct $Count block { count: u32 [offset(0)] }\nvar @count: ssbo $Count [binding(0, 0)]";
        let body = format!(
            "%x = extract %in, 0
             %second = feq %x, 1.0
             if %second {{ {how} }}
             %block = deref.var @count
             %count = deref.struct %block, 0
             %old = atomic.iadd %count, 1
             %out = derivative.fine_x %in"
        );
        let outcome = fragments(declarations, &body, QUAD);
        assert_eq!((&outcome.discarded[..], outcome.buffers[0].words()), (&[1][..], vec![3]));
        (outcome.outputs[0].undefined[0] == 0).then(|| outcome.outputs[0].floats()[0])
    };
    assert_eq!(discard("demote"), Some(1.0));
    assert_eq!(discard("terminate"), None);
}

#[test]
fn sampling_filters_and_wraps() {
    let sample = |operation: &str, sampler, at| {
        let declarations = "var @texture: uniform sampled<image<f32, d2>> [binding(0, 0)]";
        let body = format!(
            "%pointer = deref.var @texture
             %texture = load %pointer
             %texel: vec4<f32> = image.{operation}
             %out = shuffle %texel, %texel [lanes(0, 3)]"
        );
        let job = format!(
            r#"{{"inputs": [{{"location": 1, "f32": {at}}}], "samplers": [{{"binding": 0 {sampler}}}], "buffers": [
                {{"name": "t", "binding": 0, "image": {{"format": "R32f", "size": [2, 2]}}, "f32": [0, 4, 8, 16]}}]}}"#
        );
        fragments(declarations, &body, &job).outputs[0].floats()
    };
    let plain = "sample %texture, %in";
    assert_eq!(sample(plain, "", "[0.6, 0.4]"), [4., 1.]);
    assert_eq!(sample(plain, "", "[1.1, 7]"), [16., 1.]);
    assert_eq!(sample(plain, r#", "repeat": true"#, "[1.1, -0.1]"), [8., 1.]);
    assert_eq!(sample(plain, r#", "linear": true"#, "[0.5, 0.5]"), [7., 1.]);
    assert_eq!(sample(plain, r#", "linear": true"#, "[0.375, 0.25]"), [1., 1.]);
    assert_eq!(sample("gather %texture, %in, 0", "", "[0.5, 0.5]"), [8., 0.]);
}

#[test]
fn an_attachment_is_read_at_the_fragment() {
    let declarations = r#"var @colour: uniform image<f32, subpass, storage> [binding(0, 0)]
        intrinsic #ext.NonSemantic.DebugBreak() [side_effect]"#;
    let body = "#ext.NonSemantic.DebugBreak()
        %pointer = deref.var @colour
        %colour = load %pointer
        %texel: vec4<f32> = image.read %colour, vec2<i32>(0, 0)
        %out = shuffle %texel, %texel [lanes(0, 0)]";
    let job = r#"{"invocations": 8, "inputs": [{"location": 1, "zeros": 8}], "buffers": [{"name": "t", "binding": 0,
        "image": {"format": "R32f", "size": [4, 2]}, "f32": [0, 1, 4, 5, 2, 3, 6, 7]}]}"#;
    let floats = fragments(declarations, body, job).outputs[0].floats();
    assert_eq!(floats.into_iter().step_by(2).collect::<Vec<_>>(), [0., 1., 2., 3., 4., 5., 6., 7.]);
}

#[test]
fn a_direction_picks_the_face_of_a_cube() {
    let declarations = "var @sky: uniform sampled<image<f32, cube>> [binding(0, 0)]";
    let body = "%pointer = deref.var @sky
        %sky = load %pointer
        %direction: vec3<f32> = construct %in, -0.5
        %texel: vec4<f32> = image.sample %sky, %direction
        %out = shuffle %texel, %texel [lanes(0, 0)]";
    let job = r#"{"invocations": 3, "inputs": [{"location": 1, "f32": [2, 1, 1, -2, 0, 0]}], "buffers": [
        {"name": "t", "binding": 0, "image": {"format": "R32f", "size": [1, 1, 6]}, "f32": [0, 1, 2, 3, 4, 5]}]}"#;
    assert_eq!(fragments(declarations, body, job).outputs[0].floats(), [0., 0., 3., 3., 5., 5.]);
}

#[test]
fn storage_images_convert_formats_and_take_atomics() {
    let module = kernel(
        "var @from: uniform image<f32, d1> [binding(0, 1)]
         var @to: uniform image<f32, d1, storage> [binding(0, 2)]
         var @counts: uniform image<u32, d1, storage, format(R32ui)> [binding(0, 3)]",
        3,
        "%from.pointer = deref.var @from
         %from = load %from.pointer
         %to.pointer = deref.var @to
         %to = load %to.pointer
         %at = umin %id, 1
         %texel: vec4<f32> = image.fetch %from, %at
         image.write %to, %id, %texel
         %counts = deref.var @counts
         %count: ptr<image, u32> = texel_pointer %counts, %at, 0
         %old = atomic.iadd %count, 1
         %width: u32 = image.size %to
         store %mine, %width",
    );
    let job = Job::parse(
        r#"{"buffers": [
            {"name": "data", "binding": 0, "zeros": 12},
            {"name": "from", "binding": 1, "image": {"format": "Rg16f", "size": [2]}, "hex": "0038 00bc 0040 0034"},
            {"name": "to", "binding": 2, "image": {"format": "Rgba8", "size": [2]}, "zeros": 8},
            {"name": "counts", "binding": 3, "image": {"format": "R32ui", "size": [2]}, "zeros": 8}],
          "expect": [
            {"name": "data", "u32": [2, 2, 2]},
            {"name": "to", "hex": "800000ff ff4000ff"},
            {"name": "counts", "u32": [1, 2]}]}"#,
    )
    .unwrap();
    let outcome = run(&module, &job);
    outcome.check(&job).unwrap();
    assert_eq!(
        outcome.warnings.iter().map(|warning| warning.kind).collect::<Vec<_>>(),
        [FindingKind::OutOfBounds]
    );
}
