//! Files of the wrong kind, and names that look like syntax.

use serde_json::json;
use tepui::Module;
use tepui_testing::to_bytes;

use crate::{PARTICLES, Sandbox};

const TEST: &str = include_str!("../../../memory-model/samples/message-passing.litmus");

#[test]
fn a_file_in_the_wrong_place_is_named_for_what_it_is() {
    let sandbox = Sandbox::new();
    let files: [(&str, &str, &[u8], &str); 10] = [
        ("shader", "binary", PARTICLES, "this is a shader, not"),
        ("shader", "text", b"// A remark.\ntepui 1\n", "this is a shader, not"),
        ("job", "job", br#"{"buffers": [{"name": "gl_Position", "zeros": 4}]}"#, "after --job"),
        ("test", "herd", TEST.as_bytes(), "this is a litmus test, not"),
        ("test", "khronos", b"NEWWG\nNEWSG\nNEWTHREAD\nst.sc0 x = 1\n", "this is a litmus test, not"),
        ("model", "model", include_bytes!("../../../memory-model/models/sc.cat"), "after --model"),
        ("", "glsl", include_bytes!("../../../shaders/particles.comp"), "this looks like GLSL"),
        ("", "assembly", b"; SPIR-V\nOpCapability Shader\n", "this looks like SPIR-V assembly"),
        ("", "empty", b"", "it is empty"),
        ("", "blank", b"\xef\xbb\xbf\r\n", "it is empty"),
    ];
    files.iter().for_each(|(_, name, contents, _)| sandbox.write(name, contents));
    for (takes, command) in [
        ("shader", "compile FILE"),
        ("shader", "layout FILE"),
        ("shader", "run FILE --job job"),
        ("job", "run binary --job FILE"),
        ("test", "litmus FILE"),
        ("model", "litmus herd --model FILE"),
        ("shader or test", "explore FILE --job job"),
        ("job", "explore binary --job FILE"),
        ("shader", "explore herd --against=FILE"),
        ("model", "explore herd --compare FILE"),
    ] {
        for (_, name, _, advice) in files.iter().filter(|(kind, ..)| kind.is_empty() || !takes.contains(kind))
        {
            sandbox.run(1, &command.replace("FILE", name)).says(&format!("error: {name}: ")).says(advice);
        }
        sandbox.run(1, &command.replace("FILE", ".")).says("this is a folder");
    }
}

#[test]
fn a_truncated_shader_is_called_so() {
    let sandbox = Sandbox::new();
    for length in [1, 3, 4, 19, 20, 28, 101, 400, PARTICLES.len() / 8 * 4, PARTICLES.len() - 4] {
        sandbox.pipe(1, "compile -", &PARTICLES[..length]).says("truncated").says("copy or build it again");
    }
}

/// Whatever ends a string, a label, a record or a comment in any of the outputs, and a keyword and a number.
const NAME: &str = "7 fn \"]; }\\\" {<b>|&lt;\\N // \n\r\t\u{1b}é\u{2028}\\";

/// A shader in which everything has that name.
fn module() -> Module {
    let text = r#"tepui 1
        struct $NAME block { NAME: u32 [offset(0)] }
        var @NAME: ssbo $NAME [binding(0, 0)]
        @NAME.1 = spec_constant 5 [id(0)]
        entry compute NAME @NAME.2 [workgroup_size(1, 1, 1)]
        fn @NAME.2() {
          %NAME = deref.var @NAME
          %NAME.1 = deref.struct %NAME, 0
          store %NAME.1, @NAME.1 [at(NAME, 1)]
        }"#;
    let escaped: String = NAME.chars().map(|c| format!("\\u{{{:x}}}", u32::from(c))).collect();
    text.replace("NAME", &format!("\"{escaped}\"")).parse().unwrap()
}

/// A Graphviz file with each of its strings emptied.
fn skeleton(dot: &[u8]) -> String {
    let (mut chars, mut outside, mut is_inside) =
        (str::from_utf8(dot).unwrap().chars(), String::new(), false);
    while let Some(c) = chars.next() {
        match c {
            '"' => is_inside = !is_inside,
            '\\' if is_inside => assert!(matches!(chars.next(), Some('"' | '\\' | 'l' | 'n'))),
            '&' if is_inside => assert!(chars.as_str().starts_with("amp;")),
            _ if is_inside => assert!(!c.is_control()),
            _ => outside.push(c),
        }
    }
    outside
}

#[test]
fn names_stay_text_in_every_output() {
    let sandbox = Sandbox::new();
    let (named, mut plain) = (module(), module());
    plain.strip_debug_info();
    let mut skeletons = Vec::new();
    for (module, name) in [(plain, "plain"), (named, NAME)] {
        sandbox.write("in.spv", to_bytes(&tepui::write(module).unwrap()));
        sandbox.write("job.json", json!({"buffers": [{"name": name, "binding": 0, "zeros": 4}]}).to_string());
        sandbox.run(0, "compile in.spv -o out.tep");
        sandbox.run(0, "compile out.tep -o out.dot --emit dot --reflect reflect.json");
        sandbox.run(0, "run out.tep --job job.json -o run.json");
        sandbox.run(0, "explore out.tep --job job.json --json explore.json --dot dots");
        skeletons.push(["out.dot", "dots/outcome-1.dot"].map(|file| skeleton(&sandbox.read(file))));
    }
    assert_eq!(skeletons[0], skeletons[1]);
    let reflection = sandbox.json("reflect.json");
    for place in ["entry_points/0", "bindings/0", "bindings/0/block/members/0", "spec_constants/0"] {
        assert_eq!(reflection.pointer(&format!("/{place}/name")), Some(&json!(NAME)), "{place}");
    }
    assert_eq!(sandbox.json("run.json")["buffers"][0], json!({"name": NAME, "hex": "05000000"}));
    assert_eq!(sandbox.json("explore.json")["outcomes"][0]["values"], json!({NAME: 5}));
}

#[test]
fn a_name_that_is_not_utf8_is_mended() {
    let mut bytes = to_bytes(&tepui::write(module()).unwrap());
    while let Some(at) = bytes.windows(2).position(|pair| pair == "é".as_bytes()) {
        bytes[at + 1] = b'!';
    }
    let ran = Sandbox::new().pipe(0, "compile - -o out.tep --reflect -", &bytes);
    let reflection: serde_json::Value = serde_json::from_str(ran.text()).unwrap();
    assert_eq!(reflection["bindings"][0]["name"], NAME.replace('é', "\u{fffd}!"));
}
