//! Inputs that are large, or that stand for something large.

use std::fmt::Write;

use tepui_ir::{Modes, Module};
use tepui_lower::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io, zero_shared_memory};
use tepui_testing::parse;

fn lowered(mut module: Module) -> Result<Module, tepui_ir::Error> {
    assign_layout(&mut module, Modes::SHARED, &LayoutRules::scalar())?;
    lower_explicit_io(&mut module, &AddressFormats::default())?;
    module.validate().map(|()| module)
}

/// Copies one shared variable of the type `$S{depth}` to another.
fn copying(leaf: &str, members: usize, depth: usize) -> Module {
    let mut text = format!("tepui 1\nstruct $S0 {{ leaf: {leaf} }}\n");
    for level in 1..=depth {
        let members: Vec<_> = (0..members).map(|member| format!("m{member}: $S{}", level - 1)).collect();
        writeln!(text, "struct $S{level} {{ {} }}", members.join(", ")).unwrap();
    }
    parse(&format!(
        r#"{text}
        var @from: shared $S{depth}
        var @to: shared $S{depth}
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {{
          %from = deref.var @from
          %to = deref.var @to
          copy %to, %from
          %value = load %from
          store %to, %value
          return
        }}"#
    ))
}

#[test]
fn a_long_array_is_moved_in_a_loop() {
    let module = lowered(copying("array<array<vec4<f32>, 4096>, 4096>", 1, 0)).unwrap();
    assert!(module.inst_count() < 200, "{module}");
}

#[test]
fn the_deepest_struct_fits_a_small_stack() {
    let lower = || {
        let mut module = copying("u32", 1, tepui_ir::limits::TYPE_DEPTH - 2);
        zero_shared_memory(&mut module).and_then(|_| lowered(module)).unwrap();
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(lower).unwrap().join().unwrap();
}

#[test]
fn a_struct_of_a_billion_members_is_refused() {
    let mut module = copying("u8", 2, 30);
    for error in [lowered(module.clone()).unwrap_err(), zero_shared_memory(&mut module).unwrap_err()] {
        assert!(error.to_string().contains("growing the module past its limit"), "{error}");
    }
}

#[test]
fn accesses_share_the_bound_on_members() {
    let members = |ty| (0..400).map(|member| format!("m{member}: {ty},")).collect::<String>();
    let copies = |count| {
        parse(&format!(
            r#"tepui 1
            struct $Empty {{}}
            struct $Row {{ {} }}
            struct $Grid {{ {} }}
            var @from: shared $Grid
            var @to: shared $Grid
            fn @f() {{
              %from = deref.var @from
              %to = deref.var @to
              {}
              return
            }}"#,
            members("$Empty"),
            members("$Row"),
            "copy %to, %from\n".repeat(count),
        ))
    };
    lowered(copies(1)).unwrap();
    let error = lowered(copies(8)).map(drop).unwrap_err();
    assert!(error.to_string().contains("growing the module past its limit"), "{error}");
}
