//! Offsets and sizes, against figures worked out from the layout rules.

use tepui_ir::{Extent, Mode, Modes, Module};
use tepui_lower::{AddressFormats, Footprint, LayoutRules, assign_layout, block_size};
use tepui_testing::parse;

fn laid_out(declarations: &str, rules: &LayoutRules) -> Module {
    let mut module = parse(&format!("tepui 1\n{declarations}"));
    assign_layout(&mut module, Modes::SHARED, rules).unwrap();
    module.validate().unwrap();
    module
}

fn fixed(extent: Option<Extent>) -> u32 {
    extent.and_then(Extent::fixed).expect("a fixed extent")
}

fn member_offsets(rules: &LayoutRules) -> Vec<u32> {
    let module = laid_out(
        "struct $S { a: u8, b: vec3<f32>, c: bool, d: array<f16, 3>, e: mat2x2<f32>, f: f64 }
         var @s: shared $S",
        rules,
    );
    let (_, variable) = module.variables().next().unwrap();
    module.types().members(variable.ty).iter().map(|member| fixed(member.offset)).collect()
}

#[test]
fn each_set_of_rules_places_members() {
    assert_eq!(member_offsets(&LayoutRules::scalar()), [0, 4, 16, 20, 28, 48]);
    assert_eq!(member_offsets(&LayoutRules::std430()), [0, 16, 28, 32, 40, 56]);
    assert_eq!(member_offsets(&LayoutRules::std140()), [0, 16, 28, 32, 80, 112]);
    let slots = LayoutRules::custom(|_, _| Footprint { size: 32, alignment: 32 });
    assert_eq!(member_offsets(&slots), [0, 32, 64, 96, 192, 256]);
}

#[test]
fn a_callback_cannot_make_members_overlap() {
    let mut module = parse("tepui 1\nvar @v: shared vec4<f32>");
    let cramped = LayoutRules::custom(|_, _| Footprint { size: 4, alignment: 4 });
    let error = assign_layout(&mut module, Modes::SHARED, &cramped).unwrap_err().to_string();
    assert_eq!(error, "shared variable \"v\": vec4<f32> cannot take 4 bytes at an alignment of 4");
}

#[test]
fn variables_are_packed_in_whole_words() {
    let mut module = laid_out(
        "var @a: shared u8
         var @b: shared f64
         var @c: shared array<u16, 3>
         var @d: shared vec3<f32>
         var @e: shared array<vec4<f32>, 2>",
        &LayoutRules::scalar(),
    );
    let offsets: Vec<u32> = module.variables().map(|(_, data)| fixed(data.offset)).collect();
    assert_eq!(offsets, [40, 32, 44, 52, 0]);
    assert_eq!(block_size(&mut module, Mode::Shared), Ok(Extent::Fixed(4 + 8 + 8 + 12 + 32)));
}

#[test]
fn shared_blocks_overlap() {
    let mut module = laid_out(
        "struct $Words block { words: array<u32, 8, stride(4)> [offset(0)] }
         struct $Bytes block { bytes: array<u8, 40, stride(1)> [offset(0)] }
         var @words: shared $Words
         var @bytes: shared $Bytes",
        &LayoutRules::scalar(),
    );
    assert!(module.variables().all(|(_, data)| fixed(data.offset) == 0));
    assert_eq!(block_size(&mut module, Mode::Shared), Ok(Extent::Fixed(40)));
}

#[test]
fn a_format_that_makes_no_sense_for_a_mode_is_refused() {
    let error = |list: &str| list.parse::<AddressFormats>().unwrap_err().to_string();
    let refusal = error("shared=global64");
    let taken = refusal.strip_prefix("`global64` makes no sense for shared memory, which takes ").unwrap();
    let takes = |name| taken.split(", ").any(|other| other == name);
    assert!(["logical", "offset16", "offset32", "offset32-as-64", "generic62"].into_iter().all(takes));
    assert!(!takes("global64") && !takes("index-offset32"));
    assert!(error("ssbo=offset24").starts_with("`offset24` is no address format; there are logical, "));
    assert!(error("texture=offset32").starts_with("`texture` is no mode"));
    assert_eq!(error("ssbo"), "expected MODE=FORMAT, not `ssbo`");
}
