//! The text form: everything survives printing and parsing, and errors point at their cause.

use tepui_ir::{Builder, Module, Type};

const EVERYTHING: &str = include_str!("everything.tep");

#[test]
fn printed_text_is_what_was_parsed() {
    assert_eq!(Module::parse(EVERYTHING).unwrap().to_string(), EVERYTHING);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let variants = [
        format!("\u{feff}{EVERYTHING}"),
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace("  ", "\t"),
        EVERYTHING.replace('\n', " // remark\n"),
        EVERYTHING.trim_end().into(),
    ];
    for variant in variants {
        assert_eq!(Module::parse(&variant).unwrap().to_string(), EVERYTHING);
    }
}

#[test]
fn types_and_exits_may_be_left_out() {
    let short = "tepui 1
        fn @sum(%n: u32) -> u32 {
          %total = ^sum: loop (%i = 0, %acc = 0) {
            %done = uge %i, %n
            if %done { break ^sum, %acc }
            %more = iadd %acc, %i
            %next = iadd %i, 1
            continue ^sum, %next, %more
          }
          return %total
        }";
    let full = Module::parse(short).unwrap().to_string();
    assert!(full.contains("%total: u32 = ^loop: loop (%i: u32 = 0, %acc: u32 = 0) {"), "{full}");
    assert!(full.contains("} continuing (%0: u32, %1: u32) {\n    repeat %0, %1\n"), "{full}");
}

#[test]
fn any_name_survives() {
    for name in
        ["x", "x.1", "7", "a b", "quote\"\\", "line\nbreak\r\0", "\u{202e}é", "in.var.X", "// c", "\u{feff}"]
    {
        let mut module = Module::new();
        let function = module.add_function(name, &[Type::U32, Type::U32], Type::VOID);
        let mut b = Builder::in_function(&mut module, function);
        let parameters = [b.parameter(0), b.parameter(1)];
        parameters.iter().for_each(|&parameter| b.set_name(parameter, name));
        b.return_(());

        let text = module.to_string();
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        let parsed = Module::parse(&text).unwrap();
        let function = &parsed[parsed.functions()[0]];
        assert_eq!(&*function.name, name);
        assert!(parsed.parameters(function.body()).iter().all(|&value| &**parsed.name(value) == name));
    }
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let error = Module::parse("tepui 1\nfn @f() {\n\t%x = iadd 1, %y\n}").unwrap_err();
    assert_eq!(error.to_string(), "3:15: `%y` is not defined here\n   %x = iadd 1, %y\n                ^");
}

#[test]
fn malformed_text_is_refused_with_its_cause() {
    let cases = [
        ("", "expected `tepui 1`"),
        ("tepui 2", "version 2 of the text form"),
        ("tepui 1 fn @f() {", "never closed"),
        ("tepui 1 fn @f() {} fn @f() {}", "defined already"),
        ("tepui 1 const @c = u8(256)", "a value that fits u8"),
        ("tepui 1 const @c = i8(-129)", "a value that fits i8"),
        ("tepui 1 const @c = f16(1e9)", "a value that fits f16"),
        ("tepui 1 const @c = vec3<f32>(1.0, 2.0)", "2 parts do not make"),
        ("tepui 1 var @v: private u300", "1 to 256 bits"),
        ("tepui 1 var @v: private ptr<global, $S>", "`$S` is never defined"),
        ("tepui 1 struct $S { again: $S }", "before it is defined"),
        ("tepui 1 extension \"open", "does not end"),
        ("tepui 1 fn @f() { %x = frobnicate 1 }", "no op `frobnicate`"),
        ("tepui 1 fn @f() { %x = bitcast 1 }", "write `%name: type`"),
        ("tepui 1 fn @f() { %x = ineg 1 [loud] }", "an attribute that applies here"),
    ];
    for (text, cause) in cases {
        let error = Module::parse(text).unwrap_err();
        assert!(error.message().contains(cause), "{text}: {error}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let pieces: Vec<&str> = EVERYTHING.split_inclusive([' ', '\n', '(', '<']).collect();
    let mut refused = 0;
    for at in (0..pieces.len()).step_by(3) {
        let mut damaged = pieces.clone();
        damaged[at] = if at % 2 == 0 { "" } else { pieces[at * 31 % pieces.len()] };
        match Module::parse(&damaged.concat()) {
            Ok(module) => {
                assert_eq!(Module::parse(&module.to_string()).unwrap().to_string(), module.to_string())
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > pieces.len() / 10);
}

#[test]
fn the_manuals_example_parses() {
    let manual = include_str!("../../../docs/ir.md");
    let (_, rest) = manual.split_once("```tep\n").unwrap();
    let module = Module::parse(rest.split_once("```").unwrap().0).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(module.entry_points().len(), 1);
}

#[test]
fn invariant_on_a_lowered_output_is_a_flag_of_the_output() {
    let text = "tepui 1 lowered output
                var @p: output f32 [location(0), Invariant]
                fn @f() { io.store_output @p, 0, 1.0 [location(0), invariant] }";
    let module = Module::parse(text).unwrap();
    let store = module.all_insts().next().unwrap();
    assert!(matches!(module.op(store), tepui_ir::Op::Io(io) if io.flags == tepui_ir::IoFlags::INVARIANT));
    assert!(module.flags(store).is_empty());
}
