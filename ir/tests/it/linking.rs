//! Linkage in the IR, and the linker. Linked programs are run in the command's tests.

use tepui_ir::analysis::Divergence;
use tepui_ir::{Builder, LinkOutput, Linkage, LinkageKind, Module, Op, Type, Version, link_modules};

const MAIN: &str = "entry compute \"main\" @main [workgroup_size(1, 1, 1)]";

fn parse(text: &str) -> Module {
    Module::parse(&format!("tepui 1 {text}")).unwrap_or_else(|error| panic!("{error}"))
}

/// Links modules called `a`, `b` and so on, and checks that both stored forms hold the result.
fn link(texts: &[&str], output: LinkOutput) -> Result<Module, String> {
    let modules: Vec<_> = texts.iter().map(|text| parse(text)).collect();
    let inputs: Vec<_> = ["a", "b", "c"].into_iter().zip(&modules).collect();
    let linked = link_modules(&inputs, output).map_err(|error| error.to_string())?;
    assert_is_stored(&linked);
    Ok(linked)
}

fn assert_is_stored(module: &Module) {
    module.validate().unwrap();
    let (text, loaded) = (module.to_string(), Module::from_binary(&module.to_binary()).unwrap());
    loaded.validate().unwrap();
    assert_eq!(loaded.to_string(), text);
    assert_eq!(Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}")).to_string(), text);
}

#[track_caller]
fn assert_refused(texts: &[&str], cause: &str) {
    let error = link(texts, LinkOutput::Library).map(|module| module.to_string()).unwrap_err();
    assert!(error.contains(cause), "{error}");
}

fn count(module: &Module, words: &str) -> usize {
    module.to_string().matches(words).count()
}

#[test]
fn importing_a_function_drops_its_code_and_leaves_its_result_unknown() {
    let mut module = parse("fn @f(%x: u32) -> u32 { var @local: u32  return 1 }");
    let imported = module.functions()[0];
    module.set_function_linkage(imported, Linkage::new("f", LinkageKind::Import));
    let caller = module.add_function("g", &[], Type::U32);
    let mut b = Builder::in_function(&mut module, caller);
    let argument = b.const_u32(1);
    let result = b.typed(Op::Call(imported), &[argument], Type::U32);
    b.return_(result);
    assert_is_stored(&module);
    assert!(module.to_string().contains("fn @f(%x: u32) -> u32 [import(\"f\")]\n"), "{module}");
    assert!(!Divergence::new(&module).is_uniform(result));
}

#[test]
fn the_rules_of_linkage_are_enforced() {
    for (text, rule) in [
        ("fn @f() [import(\"f\")] { return }", "has no body"),
        ("fn @f() [export(\"f\")]", "expected `{`"),
        ("fn @f() [export(\"f\"), export(\"g\")] { return }", "twice"),
        ("fn @f() [LinkageAttributes(\"f\", 3)] { return }", "a kind from 0 to 2"),
        ("var @v: private u32 = 1 [import(\"v\")]", "has no initializer"),
        ("fn @f() { var @v: u32 [export(\"v\")] }", "a local cannot"),
        ("entry vertex \"f\" @f  fn @f() [import(\"f\")]", "cannot be imported"),
    ] {
        let error = Module::parse(&format!("tepui 1 {text}")).unwrap_err().to_string();
        assert!(error.contains(rule), "{text}: {error}");
    }
    let mut module = parse("fn @f() { return }");
    let function = module.functions()[0];
    module[function].decorations.push(Linkage::new("f", LinkageKind::Import).into());
    assert!(module.validate().unwrap_err().to_string().contains("need the Linkage capability"));
}

#[test]
fn missing_doubled_and_mismatched_symbols_are_named() {
    let (import, export) = ("fn @f(%x: u32) [import(\"f\")]", "fn @g(%x: u32) [export(\"f\")] { return }");
    assert_refused(&[import, ""], "no module exports `f`, which a imports");
    assert_refused(&[import, export, export], "`f` is exported twice, by b and by c");
    assert_refused(
        &[import, "fn @f(%x: i32) [export(\"f\")] { return }"],
        "`f` does not match: a imports fn(u32) -> void, but b exports fn(i32) -> void",
    );
    assert_refused(&[import, "fn @f() [link_once(\"f\")] { return }"], "b exports fn() -> void");
    assert_refused(&[import, "var @f: shared u32 [export(\"f\")]"], "b exports var shared u32");
    let variable = |rest| format!("struct $S block {{ x: u32 [offset(0)] }} var @v: {rest}");
    for (import, cause) in [
        ("ubo $S [import(\"v\")]", "a imports var ubo $S"),
        ("ssbo $S [binding(0, 1), import(\"v\")]", "their bindings differ"),
        ("ssbo $S [coherent, import(\"v\")]", "Coherent"),
    ] {
        assert_refused(&[&variable(import), &variable("ssbo $S [binding(0, 0), export(\"v\")]")], cause);
    }
}

#[test]
fn modules_that_cannot_be_one_are_refused() {
    let main = &format!("{MAIN} fn @main() {{ return }}");
    assert_refused(&[main, main], "a and b both have a GLCompute entry point `main`");
    assert_refused(&["memory_model vulkan", ""], "different memory models");
    assert_refused(&["", "laid_out shared"], "b: not supported: linking a module that has been laid out");
    let calls = |own, other| {
        format!("fn @o() [import(\"{other}\")] fn @{own}() [export(\"{own}\")] {{ call @o() return }}")
    };
    assert_refused(&[&calls("f", "g"), &calls("g", "f")], "must not call itself");
    assert!(link(&["", ""], LinkOutput::Program).unwrap_err().contains("no module has an entry point"));
    assert!(link(&[], LinkOutput::Library).unwrap_err().contains("no module to link"));
}

#[test]
fn an_export_wins_over_link_once_and_otherwise_the_first_does() {
    let define = |kind, number| format!("fn @f() -> u32 [{kind}(\"f\")] {{ return {number} }}");
    for (last, kept) in [("link_once", "return 1"), ("export", "return 3")] {
        let texts = [&*define("link_once", 1), &define("link_once", 2), &define(last, 3)];
        let linked = link(&texts, LinkOutput::Library).unwrap();
        assert_eq!((count(&linked, "fn "), count(&linked, kept)), (1, 1), "{linked}");
    }
}

#[test]
fn a_partial_link_joins_open_imports_and_a_later_one_closes_them() {
    let user =
        |name| format!("fn @h() [import(\"h\")] fn @{name}() [export(\"{name}\")] {{ call @h() return }}");
    let partial = link(&[&user("f"), &user("g")], LinkOutput::Partial).unwrap();
    assert_eq!((count(&partial, "import("), count(&partial, "export(")), (1, 2));
    let main = parse(&format!(
        "{MAIN} fn @f() [import(\"f\")] fn @h() [export(\"h\")] {{ return }} fn @main() {{ call @f() return }}"
    ));
    let program = link_modules(&[("main", &main), ("partial", &partial)], LinkOutput::Program).unwrap();
    assert_eq!((count(&program, "fn "), count(&program, "port("), count(&program, "Linkage")), (3, 0, 0));
}

#[test]
fn structs_match_by_shape_through_cycles_and_layouts() {
    let import = "struct $A { value: u32 [offset(0)], next: ptr<global, $A> [offset(8)] }
        fn @f(%p: ptr<global, $A>) -> bare<$A> [import(\"f\")]
        fn @g(%p: ptr<global, $A>) -> u32 [export(\"g\")] { %a = call @f(%p)  %x = extract %a, 0  return %x }";
    // The same list, with its cycle unrolled once.
    let export = |offset| {
        format!(
            "struct $B {{ x: u32 [offset(0)], y: ptr<global, $C> [offset(8)] }}
            struct $C {{ x: u32 [offset(0)], y: ptr<global, $B> [offset({offset})] }}
            struct $Plain {{ x: u32, y: ptr<global, $C> }}
            fn @f(%p: ptr<global, $B>) -> $Plain [export(\"f\")] {{
              %b = load %p [align(8)]  %plain: $Plain = reshape %b  return %plain
            }}"
        )
    };
    for texts in [[import, &export(8)], [&export(8), import]] {
        let linked = link(&texts, LinkOutput::Library).unwrap();
        assert_eq!(count(&linked, "offset(8)"), 1, "{linked}");
    }
    assert_refused(&[import, &export(16)], "$A is not $C");
}

#[test]
fn specialization_constants_are_shared_and_may_be_lengths() {
    let module = |id, kind| {
        format!(
            "@n = spec_constant 4 [id({id})]  @twice = imul @n, 2
            var @tile: shared array<u32, @twice> [{kind}(\"tile\")]"
        )
    };
    let linked = link(&[&module(1, "import"), &module(1, "export")], LinkOutput::Library).unwrap();
    assert_eq!(["spec_constant", "imul", "var "].map(|words| count(&linked, words)), [1; 3]);
    assert_refused(&[&module(1, "import"), &module(2, "export")], "`tile` does not match");
}

#[test]
fn a_built_in_is_shared_if_declared_alike_and_needs_no_export() {
    let reader = |ty, head: &str, rest| {
        format!(
            "var @id: input {ty} [built_in(LocalInvocationIndex), import(\"__spirv_BuiltInIndex\")]
            {head} {{ %p = deref.var @id  %x = load %p  {rest} return }}"
        )
    };
    let main = reader("u32", &format!("{MAIN} fn @f() [import(\"f\")] fn @main()"), "call @f()");
    let library = |ty| reader(ty, "fn @f() [export(\"f\")]", "");
    let program = link(&[&main, &library("u32")], LinkOutput::Program).unwrap();
    assert_eq!((count(&program, "var @id:"), program.variables().count()), (1, 1));
    assert!(!program.may_have_linkage());
    assert_refused(
        &[&main, &library("i32")],
        "a and b declare the built-in LocalInvocationIndex differently",
    );
    let unused = link(&[&main.replace("call @f()", ""), &library("i32")], LinkOutput::Program).unwrap();
    assert_eq!(unused.variables().count(), 2);
}

#[test]
fn environments_names_and_lines_are_joined() {
    let a = "spirv 1.5 aliasing strict capability Int64 extension \"SPV_a\" source [file(\"a.comp\")]";
    let b = "capability Int64 capability Int8 source [file(\"b.comp\")] alias $Word = u32
        fn @f(%x: u32) -> u32 [export(\"f\")] { %sum = iadd %x, 1 [at(\"b.comp\", 3, 7)]  return %sum }";
    let linked = link(&[a, b], LinkOutput::Library).unwrap();
    assert_eq!(linked.environment().version, Version(1, 5));
    let once = [
        "Int64",
        "Int8",
        "SPV_a",
        "file(\"a",
        "file(\"b",
        "$Word",
        "%sum: u32 = iadd %x, 1 [at(\"b.comp\", 3, 7)]",
    ];
    assert_eq!((once.map(|words| count(&linked, words)), count(&linked, "strict")), ([1; 7], 0));
}

#[test]
fn internalizing_refuses_only_the_imports_that_are_used() {
    let module = |code| {
        parse(&format!(
            "{MAIN} var @v: private u32 [import(\"v\")] fn @f() [import(\"f\")]
            fn @g() [export(\"g\")] {{ call @f() return }} fn @main() {{ {code} return }}"
        ))
    };
    for (code, symbol) in [("call @g()", "`f`"), ("%p = deref.var @v", "`v`")] {
        let mut open = module(code);
        assert!(open.internalize().unwrap_err().to_string().contains(symbol));
        assert_eq!(open.to_string(), module(code).to_string());
    }
    let mut closed = module("");
    assert!(closed.require_whole_program().is_err());
    assert!(closed.internalize().unwrap().changed() && !closed.internalize().unwrap().changed());
    assert_eq!(closed.to_string(), parse(&format!("{MAIN} fn @main() {{ return }}")).to_string());
}

#[test]
fn only_kernels_may_disagree_on_pointees() {
    let modules = |model: &str, exported: &str| {
        let import = "var @p: constant ptr<global, u32> [import(\"p\")]
            @address = deref.var @p
            var @table: constant ptr<constant, ptr<global, u32>> = @address
            fn @f(%p: ptr<global, u32>) -> ptr<global, u32> [import(\"f\")]
            fn @g() -> u32 [export(\"g\")] {
              %at = deref.var @p  %p = load %at  %q = call @f(%p)  %x = load %q  return %x
            }";
        let export = format!(
            "var @p: constant ptr<global, u8> = ptr<global, u8>(zero) [export(\"p\")]
            fn @f(%p: {exported}) -> {exported} [export(\"f\")] {{ return %p }}"
        );
        [format!("{model} {import}"), format!("{model} {export}")]
    };
    let [a, b] = modules("memory_model opencl capability Kernel", "ptr<global, f32>");
    assert_eq!(count(&link(&[&a, &b], LinkOutput::Library).unwrap(), "deref.cast"), 4);
    let [a, b] = modules("memory_model opencl capability Kernel", "ptr<shared, u32>");
    assert_refused(&[&a, &b], "`f` does not match");
    let shader = |pointee, kind| format!("var @p: private ptr<global, {pointee}> [{kind}(\"p\")]");
    assert_refused(&[&shader("u32", "import"), &shader("u8", "export")], "u32 is not u8");
}

#[test]
fn a_kernels_aggregate_may_be_defined_as_another_of_its_size() {
    let modules = |length: u32| {
        let import = "var @table: constant array<u32, 4, stride(4)> [import(\"table\")]
            fn @g() -> u32 [export(\"g\")] { %all = deref.var @table  %p = deref.array %all, 3  %x = load %p  return %x }";
        let export = format!(
            "struct $Start {{ 0: u32 [offset(0)], 1: array<u32, {length}, stride(4)> [offset(4)] }}
            var @table: constant $Start = bare<$Start>(zero) [export(\"table\")]"
        );
        [import, &export].map(|text| format!("memory_model opencl capability Kernel {text}"))
    };
    let [a, b] = modules(3);
    assert_eq!(count(&link(&[&a, &b], LinkOutput::Library).unwrap(), "deref.cast"), 1);
    let [a, b] = modules(2);
    assert_refused(&[&a, &b], "`table` does not match");
}
