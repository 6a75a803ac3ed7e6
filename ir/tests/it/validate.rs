//! Each broken rule is named, with the instruction that breaks it.

use tepui_ir::{Builder, Module, Type};

const DECLARATIONS: &str = "tepui 1
struct $Data block { word: u32 [offset(0)], rest: array<u32, stride(4)> [offset(4)] }
var @buffer: ssbo $Data [binding(0, 0)]
var @settings: ubo $Data [binding(0, 1)]
var @pushed: push_constant $Data
var @image: uniform image<f32, d2> [binding(0, 2)]
";

/// The line that is marked `// here` must be refused for this rule.
#[track_caller]
fn assert_breaks(body: &str, rule: &str) {
    let text = format!("{DECLARATIONS}fn @main() {{\n{body}\n}}");
    let error = Module::parse(&text).expect_err("it is accepted");
    assert!(error.message().contains(rule), "{error}");
    assert!(text.lines().nth(error.line() - 1).unwrap().ends_with("// here"), "{error}");
}

#[test]
fn derefs() {
    let data = "%data = deref.var @buffer\n";
    assert_breaks(
        &format!("{data}%word: ptr<ubo, u32> = deref.struct %data, 0 // here"),
        "a deref's modes must agree with its parent's",
    );
    assert_breaks(
        &format!("{data}%word: ptr<ssbo, f32> = deref.struct %data, 0 // here"),
        "a deref must point to the type of the part that it picks",
    );
    assert_breaks(
        &format!("{data}%word = deref.struct %data, 0\n%next = deref.ptr_as_array %word, 1 // here"),
        "needs a stride",
    );
    assert_breaks(
        "%data: ptr<ubo, $Data> = deref.var @buffer // here",
        "a deref's mode must be its variable's",
    );
    assert_breaks(
        &format!("{data}%cast: ptr<shared, u32> = deref.cast %data // here"),
        "keep one of its modes",
    );
}

#[test]
fn accesses() {
    let word_of = |variable| format!("%data = deref.var {variable}\n%word = deref.struct %data, 0\n");
    assert_breaks(&(word_of("@settings") + "store %word, 1 // here"), "ubo memory cannot be stored to");
    assert_breaks(
        &(word_of("@pushed") + "store %word, 1 // here"),
        "push_constant memory cannot be stored to",
    );
    assert_breaks(
        &(word_of("@buffer") + "store %word, 1.0 // here"),
        "a store takes its pointee's bare type",
    );
    assert_breaks(&(word_of("@buffer") + "%old = atomic.fadd %word, 1 // here"), "`fadd` cannot work on u32");
    assert_breaks(&(word_of("@buffer") + "%n = array_length %word // here"), "a pointer to a runtime array");
}

#[test]
fn constructs_and_exits() {
    assert_breaks("if 1 { // here\n}", "`if` takes one boolean");
    assert_breaks("%x: u32 = if true {\nyield 1.0 // here\n} else {\nyield 1\n}", "is f32, not u32");
    assert_breaks("switch 1 { // here\ncase 1 {}\n}", "exactly one default case");
    assert_breaks("switch 1 { // here\ncase 1 {}\ncase 1 {}\ndefault {}\n}", "case 1 appears twice");
    assert_breaks("switch 1 {\ndefault {\nfallthrough // here\n}\n}", "a case that has a next one");
    assert_breaks("^b: block {\ncontinue ^b // here\n}", "must name an enclosing loop");
    assert_breaks("^l: loop {} continuing {\nif true {\nbreak ^l // here\n}\n}", "leaves only at its end");
    assert_breaks("return // here\nreturn", "a region has one exit, at its end");
    assert_breaks(
        "%place = deref.var @image\n%image = load %place\n%same = block { // here\nyield %image\n}",
        "a handle cannot cross an exit",
    );
}

#[test]
fn a_lowered_mode_has_no_derefs() {
    let text = format!("{DECLARATIONS}lowered ssbo\nfn @main() {{\n%data = deref.var @buffer\n}}");
    assert!(Module::parse(&text).unwrap_err().message().contains("ssbo memory has been lowered"));
}

#[test]
fn memory_and_handles_stay_out_of_module_level() {
    for line in [
        "@x = deref.var @buffer",
        "@x: u32 = resource_index @buffer, 0",
        "@x: u64 = ptr_to_int ptr<global, u32>(undef)",
        "@x = ptr_equal ptr<ssbo, u32>(undef), ptr<ssbo, u32>(undef)",
        "@x: u32 = array_length ptr<ssbo, array<u32, stride(4)>>(undef)",
    ] {
        let error = Module::parse(&format!("{DECLARATIONS}{line}")).expect_err(line);
        assert!(error.message().contains("only pure operations on values"), "{line}: {error}");
    }
}

#[test]
fn a_value_is_not_visible_outside_its_region() {
    let mut module = Module::new();
    let function = module.add_function("leak", &[Type::BOOL, Type::U32], Type::U32);
    let mut b = Builder::in_function(&mut module, function);
    let (condition, mut x) = (b.parameter(0), b.parameter(1));
    b.if_(condition, |b| x = b.iadd(x, 1));
    b.return_(x);

    let error = module.validate().unwrap_err();
    assert_eq!(error.inst(), module.last(module[function].body()));
    assert!(error.to_string().contains("not defined before it in an enclosing region"), "{error}");
}

#[test]
fn only_descriptors_have_bindings() {
    let error = Module::parse("tepui 1 var @v: private u32 [binding(0, 0)]").unwrap_err();
    assert!(error.message().contains("a private variable has no binding"), "{error}");
}
