//! Reading and writing keeps all that a module means, in every stage and extension.

use std::collections::BTreeSet;

use tepui_ir::Module;
use tepui_spirv_back::{to_rspirv, write};
use tepui_spirv_front::read_words;
use tepui_testing::{LayoutRules, assert_valid, build_shader, disassemble, feature_shaders, samples};

/// The starts of opcodes that the IR says in another way, or that are left out where nothing needs them.
const RESPELLED: &[&str] = &[
    "OpSourceExtension",
    "OpModuleProcessed",
    "OpExtInstImport",
    "OpDecorationGroup",
    "OpGroupDecorate",
    "OpGroupMemberDecorate",
    "OpCopyObject",
    "OpConstant",
    "OpUntypedVariable",
    "OpUntypedArrayLength",
];

/// Each opcode, and each line that declares something, less its ids.
fn facts(words: &[u32]) -> BTreeSet<String> {
    let stated = ["OpCapability", "OpExtension", "OpEntryPoint", "OpExecutionMode", "OpLine", "OpString"];
    let mut facts = BTreeSet::from([format!("version {:#x}", words[1])]);
    for line in disassemble(words).lines().filter(|line| !line.starts_with(';')) {
        let literals: Vec<_> = line.split_whitespace().filter(|it| !it.starts_with(['%', '='])).collect();
        let is_kept = |opcode: &&&str| !RESPELLED.iter().any(|start| opcode.starts_with(start));
        let Some(&opcode) = literals.first().filter(is_kept) else { continue };
        let is_annotation = opcode.contains("Decorate") || opcode.ends_with("Name");
        let is_stated = is_annotation || stated.iter().any(|it| opcode.starts_with(it));
        // An offset can come from a group, which names no member.
        facts.insert(match literals[..] {
            [.., "Offset", bytes] => format!("Offset {bytes}"),
            _ if is_stated => literals.join(" "),
            _ => opcode.into(),
        });
    }
    facts
}

#[test]
fn nothing_is_lost_and_nothing_is_asked_of_the_device() {
    // The size is stated in place of its built-in, and a name may be empty.
    let is_respelled = |fact: &&String| fact.contains("WorkgroupSize") || fact.ends_with("\"\"");
    let mut failures = Vec::new();
    for path in feature_shaders() {
        let original = build_shader(&path);
        let module = read_words(&original).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let written = write(&module).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_valid(&written, LayoutRules::of(&original));

        let (before, after) = (facts(&original), facts(&written));
        let lost = before.difference(&after).filter(|fact| !is_respelled(fact));
        let asked = after.difference(&before).filter(|fact| fact.starts_with("OpCapability"));
        failures.extend(lost.chain(asked).map(|fact| format!("{}: {fact}", path.display())));

        let parsed = Module::parse(&module.to_string()).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(facts(&write(&parsed).unwrap()), after, "{} through text", path.display());
        assert_eq!(facts(&write(&read_words(&written).unwrap()).unwrap()), after, "{} again", path.display());
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn rspirv_gets_the_same_words() {
    use rspirv::binary::Assemble;
    let module = read_words(&samples()[0].spirv()).unwrap();
    assert_eq!(to_rspirv(&module).unwrap().assemble()[5..], write(&module).unwrap()[5..]);
}

fn written(declarations: &str, body: &str) -> String {
    let entry = "entry compute \"main\" @main [workgroup_size(1, 1, 1)]";
    let text = format!("tepui 1\nspirv 1.5\n{declarations}\n{entry}\nfn @main() {{\n{body}\n}}");
    let words = write(&Module::parse(&text).unwrap_or_else(|error| panic!("{error}"))).unwrap();
    assert_valid(&words, LayoutRules::Base);
    disassemble(&words)
}

#[test]
fn a_copy_from_a_device_address_states_its_alignment() {
    let body = "%from: ptr<global, u32> = deref.cast u64(64)\n%to = deref.var @word\ncopy %to, %from";
    assert!(written("var @word: private u32", body).contains("Aligned 4"));
}

#[test]
fn a_local_that_is_stored_to_is_not_called_non_writable() {
    let body = "var @table: u32 [non_writable]\n%table = deref.var @table\nstore %table, 1";
    assert!(!written("", body).contains("NonWritable"));
}

#[test]
fn a_value_that_may_only_be_stored_goes_unnamed() {
    let declarations = "capability Shader  capability StorageBuffer16BitAccess
        struct $Data block { small: u16 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]";
    let body = "%data = deref.var @data
        %place = deref.struct %data, 0
        %narrow = load %place
        %wide: u32 = uconvert %narrow";
    let listing = written(declarations, body);
    assert!(listing.contains("\"wide\"") && !listing.contains("\"narrow\""), "{listing}");
}

#[test]
fn a_library_keeps_a_mode_that_allows_everything() {
    let text = r#"tepui 1
        capability Shader  capability Linkage  capability FloatControls2
        extension "SPV_KHR_float_controls2"
        fn @square(%x: f32) -> f32 [export("square")] {
          %y = fmul %x, %x [exact, allow(no_nan|no_inf|no_signed_zero|reciprocal|contract|reassociate|transform)]
          %z = fmul %y, %y
          return %z
        }"#;
    let listing = disassemble(&write(&Module::parse(text).unwrap()).unwrap());
    assert_eq!(listing.matches("FPFastMathMode").count(), 1, "{listing}");
}
