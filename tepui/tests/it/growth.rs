//! Modules in which two modest counts would multiply are refused, and the same shapes at a usual size are not.

use tepui::ir::{Argument, Decoration, DecorationKind, Op};
use tepui::{Error, Options, Pipeline};
use tepui_testing::to_bytes;

use crate::limits::lines;

const GROWS: &str = "growing the module past its limit";
const ENTRY: &str = "entry compute \"e#\" @e# [workgroup_size(1, 1, 1)]\nfn @e#() { call @main() }";

/// A compute shader in which `%word` points to `%x`, and `%c` depends on it.
fn shader(declarations: &str, body: &str) -> String {
    format!(
        r#"tepui 1
        capability VariablePointers
        struct $Data block {{ word: u32 [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0)]
        {declarations}
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {{
          %data = deref.var @data
          %word = deref.struct %data, 0
          %x = load %word
          %c = ieq %x, 7
          {body}
        }}"#
    )
}

/// Runs the passes, of which the last may be `write`.
fn run(text: &str, passes: &str) -> Result<(), Error> {
    let (mut module, mut pipeline) =
        (tepui::read(text.as_bytes()).unwrap(), Pipeline::new(Options::default()));
    for pass in passes.split(' ').filter(|&pass| pass != "write") {
        pipeline.push_named(pass).unwrap();
    }
    pipeline.run(&mut module)?;
    if passes.ends_with("write") { tepui::write(module).map(drop) } else { Ok(()) }
}

#[track_caller]
fn assert_bounded(shape: fn(usize) -> String, too_many: usize, passes: &str, cause: &str) {
    run(&shape(100), passes).unwrap();
    let error = run(&shape(too_many), passes).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn many_values_carried_through_a_loop_with_many_exits() {
    let shape = |count| {
        let (results, values) = (lines(count, "%r#,").replace('\n', " "), ", %x".repeat(count));
        let exits = lines(count, "if %c { break ^inner }");
        let inner = format!("^inner: loop {{\n{exits}break ^outer, %x{values}\n}}");
        shader("", &format!("{results} %last = ^outer: loop {{\n{inner}\n}}"))
    };
    assert_bounded(shape, 1500, "reduce-control-flow", GROWS);
    assert_bounded(shape, 1500, "write", GROWS);
}

#[test]
fn a_long_chain_of_derefs_used_in_many_regions() {
    let shape = |count| {
        let chain = lines(count, "%p# = deref.ptr_as_array %p~, %x");
        let cases = lines(count, &format!("case # {{ store %p{count}, # }}"));
        let start = "%p0: ptr<ssbo, u32, stride(4)> = deref.cast %word";
        shader("", &format!("{start}\n{chain}switch %x {{\n{cases}default {{}}\n}}"))
    };
    assert_bounded(shape, 1300, "rematerialize-derefs", GROWS);
}

#[test]
fn many_accesses_that_may_each_reach_many_variables() {
    let shape = |count| {
        let choice = lines(count, "%v# = deref.var @v#\n%p# = select %c, %v#, %p~");
        let stores = lines(count, &format!("store %p{count}, #"));
        let variables = lines(count + 1, "var @v~: shared u32");
        shader(&variables, &format!("%p0 = deref.var @v0\n{choice}{stores}"))
    };
    assert_bounded(shape, 600, "assign-layout lower-explicit-io guard-accesses", GROWS);
    assert_bounded(shape, 600, "assign-layout lower-explicit-io write", GROWS);
}

#[test]
fn many_entry_points_that_each_zero_many_variables() {
    let shape = |count| {
        let declarations = lines(count, "var @v#: shared u32") + &lines(count, ENTRY);
        shader(&declarations, &lines(count, "%v# = deref.var @v#"))
    };
    assert_bounded(shape, 1300, "zero-shared-memory", GROWS);
}

#[test]
fn many_values_live_across_many_blocks() {
    let shape = |count| {
        let (values, branches) = (lines(count, "%v# = load %word"), lines(count, "if %c {}"));
        let phi = "%phi = if %c { yield 1 } else { yield 2 }\nstore %word, %phi\n";
        shader("", &[&values, &branches, phi, &lines(count, "store %word, %v#")].concat())
    };
    assert_bounded(shape, 2400, "leave-ssa", "live values come to more than");
}

#[test]
fn many_entry_points_that_share_much_code() {
    let shape = |count| shader(&lines(count, ENTRY), &lines(count, "store %word, #"));
    for pass in ["zero-shared-memory", "lower-stage-io"] {
        assert_bounded(shape, 4100, pass, "entry points that reach more than");
    }
}

#[test]
fn many_entry_points_that_each_need_a_copy_of_a_function() {
    let shape = |count| {
        let entry = "var @v#: shared u32
            entry compute \"e#\" @e# [workgroup_size(1, 1, 1)]
            fn @e#() { %v = deref.var @v#\ncall @fill(%v) }";
        let fill =
            format!("fn @fill(%p: ptr<shared, u32>) {{\n{}store %p, 1 }}", lines(count, "var @l#: u32"));
        shader(&(fill + &lines(count, entry)), "")
    };
    assert_bounded(shape, 1500, "assign-layout lower-explicit-io", GROWS);
}

#[test]
fn many_decorations_on_one_value() {
    let mut module = tepui::read(shader("", "").as_bytes()).unwrap();
    let value = module
        .all_insts()
        .find(|&inst| matches!(module.op(inst), Op::Load(_)))
        .map(|load| module.result(load));
    let mut forms_with = |count| {
        for number in 0..count {
            let arguments = vec![Argument::Literal(number)];
            module.decorate(value.unwrap(), Decoration { kind: DecorationKind::Offset, arguments });
        }
        [module.to_string().into_bytes(), to_bytes(&tepui::write(module.clone()).unwrap())]
    };
    for bytes in forms_with(256) {
        tepui::read(&bytes).unwrap();
    }
    for bytes in forms_with(257) {
        let error = tepui::read(&bytes).unwrap_err().to_string();
        assert!(error.contains("a value has more than 256 decorations"), "{error}");
    }
}

#[test]
fn a_driver_sets_one_limit_for_all_passes() {
    let compile = |limit| {
        let mut module = tepui::read(include_bytes!("../../../shaders/particles.spv")).unwrap();
        let mut options = Options::scalar();
        options.instruction_limit = Some(limit);
        Pipeline::standard(options).run(&mut module).map(|_| module.inst_count())
    };
    assert!(compile(5000).unwrap() > 50);
    let error = compile(50).unwrap_err().to_string();
    assert!(error.contains("past its limit of 50 instructions"), "{error}");
}

#[test]
fn many_splats_of_a_large_cooperative_matrix() {
    let shape = |count| {
        let declarations = r#"capability CooperativeMatrixKHR
            alias $M = opaque<"spv.TypeCooperativeMatrixKHR"(type(u32), value(3), value(256), value(256), value(2)), element(u32)>
            intrinsic #spv.CompositeConstruct(_) [convergent]"#;
        shader(declarations, &lines(count, "%m#: $M = SPLAT(%x)").replace("SPLAT", "#spv.CompositeConstruct"))
    };
    assert_bounded(shape, 2400, "lower-cooperative-matrices", GROWS);
}

/// A chain of that many copies of `@t0`, and a fetch from the last. `between` comes after the first copy.
fn copies_of_textures(count: usize, between: &str) -> String {
    let ty = "array<image<u32, d2>, 1024>";
    let copy = format!("var @t#: {ty}\n%t# = deref.var @t#\n%all# = load %t~\nstore %t#, %all#");
    let copies = lines(count, &copy).replacen("var @t2:", &format!("{between}\nvar @t2:"), 1);
    let fetch = format!(
        "%one = deref.array %t{count}, %x\n%image = load %one
        %texel: vec4<u32> = image.fetch %image, vec2<i32>(0)\n%red = extract %texel, 0\nstore %word, %red"
    );
    shader(
        &format!("var @t0: uniform {ty} [binding(0, 1)]\nvar @other: uniform {ty} [binding(0, 2)]"),
        &format!("%t0 = deref.var @t0\n{copies}{fetch}"),
    )
}

#[test]
fn a_long_chain_of_copies_of_textures_is_followed_at_once() {
    let legalized = |text: String| {
        let mut module = tepui::Module::parse(&text).unwrap();
        tepui::opt::legalize_hlsl(&mut module, &Default::default()).map(|_| module.to_string())
    };
    let text = legalized(copies_of_textures(1000, "")).unwrap();
    assert_eq!(
        (text.matches("deref.var @t").count(), text.matches("deref.var @t0").count()),
        (1, 1),
        "{text}"
    );

    // The first local may hold another array by the time that it is copied.
    let overwrites = "%other = deref.var @other\n%others = load %other\nif %c { store %t1, %others }";
    legalized(copies_of_textures(3, overwrites)).unwrap_err();
}
