//! Picking an entry point, and inlining all of it.

use tepui_ir::{AluOp, Module, Stage};
use tepui_opt::{Options, inline_all_functions, keep_entry_point, optimize};

fn module() -> Module {
    let text = r#"tepui 1
        entry compute "first" @first [workgroup_size(1, 1, 1)]
        entry compute "second" @second [workgroup_size(1, 1, 1)]
        entry vertex "draw" @second
        fn @first() { call @helper()  call @helper()  return }
        fn @second() { return }
        fn @helper() [dont_inline] {
          %a = iadd 1, 2  %b = imul %a, %a  %c = imul %b, %b  %d = imul %c, %c  %e = imul %d, %d  %f = imul %e, %e
          barrier [scope(workgroup)]
          return
        }"#;
    Module::parse(text).unwrap()
}

fn function_names(module: &Module) -> Vec<&str> {
    module.functions().into_iter().map(|function| &*module[function].name).collect()
}

#[test]
fn an_entry_point_is_picked_by_stage_and_name() {
    let mut module = module();
    let error = keep_entry_point(&mut module, Stage::GLCompute, None).unwrap_err();
    assert_eq!(error.to_string(), "the module has no GLCompute entry point `main`");
    keep_entry_point(&mut module, Stage::Vertex, None).unwrap();
    assert_eq!((module.entry_points().len(), function_names(&module)), (1, vec!["second"]));
}

#[test]
fn every_call_is_inlined_or_refused() {
    let (mut module, mut options) = (module(), Options::default());
    keep_entry_point(&mut module, Stage::GLCompute, Some("first")).unwrap();
    let mut whole = module.clone();
    inline_all_functions(&mut whole, &options).unwrap();
    assert_eq!(function_names(&whole), ["first"]);
    options.inline_growth = 0;
    let error = inline_all_functions(&mut module, &options).unwrap_err().to_string();
    assert!(error.contains("at `call @helper()`: not supported: a call that cannot be inlined"), "{error}");
}

#[test]
fn shared_code_keeps_denormals_for_the_entry_point_that_asks() {
    let keeps_quotient = |modes: &str| {
        let text = format!(
            r#"tepui 1
            var @x: output f32 [location(0)]
            entry vertex "first" @main {modes}
            entry vertex "second" @main
            fn @main() {{ %p = deref.var @x  %x = load %p  %y = fdiv %x, 3.0  store %p, %y }}"#
        );
        let mut module = Module::parse(&text).unwrap();
        optimize(&mut module, &Options::default()).unwrap();
        module.has_op(|op| *op == AluOp::FDiv.into())
    };
    assert_eq!(["", "[DenormPreserve(32)]"].map(keeps_quotient), [false, true]);
}
