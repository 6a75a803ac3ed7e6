//! Short text that would stand for an endless walk, or for endless text.

use tepui_ir::Module;

/// `first`, and then a line for each level, in which `#` stands for the level and `~` for the one before.
fn levels(first: &str, count: usize, template: &str) -> String {
    let line =
        |level: usize| template.replace('#', &level.to_string()).replace('~', &(level - 1).to_string());
    format!("tepui 1\n{first}\n{}\n", (1..=count).map(line).collect::<Vec<_>>().join("\n"))
}

#[test]
fn no_chain_of_types_escapes_the_limit_on_depth() {
    let (alias, laid_out) = ("alias $T0 = u32", "struct $T0 { a: u32 [offset(0)] }");
    for (first, count, template, rule) in [
        (alias, 12, r#"alias $T# = opaque<"x"(type($T~), type($T~))>"#, "nest more than 512 deep"),
        (alias, 2, r#"alias $T# = opaque<"x"(value($T~(zero)))>"#, "a value in a type is a scalar"),
        (laid_out, 600, "struct $T# { a: ptr<function, bare<$T~>> [offset(0)] }", "nest more than 512 deep"),
        (laid_out, 1, "struct $T# { a: u32 [Flat(type($T~))] }", "decorations name no type"),
        (laid_out, 1, "struct $T# [Flat(value(bare<$T~>(zero)))] {}", "a value in a type is a scalar"),
    ] {
        let text = levels(first, count, template) + &format!("var @v: private bare<$T{count}>");
        let error = Module::parse(&text).map(drop).expect_err(template);
        assert!(error.message().contains(rule), "{error}");
    }
}

#[test]
fn a_long_name_is_not_repeated_whole() {
    let name = "n".repeat(100_000);
    let start = format!("struct ${name} {{}} var @v: private ${name} fn @f() {{ %v = deref.var @v");
    let text = Module::parse(&(levels(&start, 100, "%x# = load %v") + "}")).unwrap().to_string();
    assert!(text.len() < 200_000);
    assert_eq!(Module::parse(&text).unwrap().to_string(), text);
}
