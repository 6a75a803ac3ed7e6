//! The physical layout: byte order, the header and truncation.

use rspirv::spirv::{Capability, Op};
use tepui_spirv_front::{from_rspirv, is_spirv, read, read_words};
use tepui_testing::to_bytes;

use crate::shader;

fn small() -> Vec<u32> {
    shader("", "", "OpStore %cell %one")
}

#[test]
fn either_byte_order_and_rspirv_give_the_same_module() {
    let words = small();
    let expected = read_words(&words).unwrap().to_string();
    let swapped: Vec<u32> = words.iter().map(|word| word.swap_bytes()).collect();
    for bytes in [to_bytes(&words), to_bytes(&swapped)] {
        assert!(is_spirv(&bytes));
        assert_eq!(read(&bytes).unwrap().to_string(), expected);
    }
    assert_eq!(from_rspirv(&rspirv::dr::load_words(&words).unwrap()).unwrap().to_string(), expected);
}

#[test]
fn every_truncation_is_refused() {
    let bytes = to_bytes(&small());
    for length in 0..bytes.len() {
        assert!(read(&bytes[..length]).is_err(), "the first {length} bytes were accepted");
    }
}

#[test]
fn a_module_for_linking_is_whole_with_no_function() {
    let mut words = small()[..5].to_vec();
    words.extend([2 << 16 | Op::Capability as u32, Capability::Linkage as u32]);
    words.extend([3 << 16 | Op::MemoryModel as u32, 0, 1]);
    assert!(read_words(&words).unwrap().may_have_linkage());
}

#[test]
fn a_bad_header_is_named() {
    let refusal = |index: usize, word| {
        let mut words = small();
        words[index] = word;
        read_words(&words).unwrap_err().to_string()
    };
    assert_eq!(refusal(0, 7), "this is not SPIR-V: it lacks the magic number");
    assert_eq!(refusal(1, 0x1_0700), "not supported: SPIR-V 1.7; versions 1.0 to 1.6 are known");
    assert_eq!(refusal(3, u32::MAX), "the id bound, 4294967295, is past SPIR-V's limit of 4194303");
    assert!(refusal(3, 2).ends_with("is not within the id bound"));
    assert_eq!(
        refusal(5, 0x2_fffe),
        "word 5: not supported: opcode 65534, which is not in SPIR-V's grammar as this version knows it"
    );
}

#[test]
fn the_largest_bound_is_accepted() {
    let mut words = small();
    words[3] = 4_194_303;
    assert_eq!(read_words(&words).unwrap().to_string(), read_words(&small()).unwrap().to_string());
}

#[test]
fn an_error_quotes_its_instruction() {
    let words = shader("", "", "%sum = OpIAdd %uint %one %half");
    let error = read_words(&words).unwrap_err();
    assert_eq!(words[error.word()] & 0xffff, Op::IAdd as u32);
    assert!(error.to_string().starts_with(&format!("word {}, `%13 = OpIAdd %6 ", error.word())), "{error}");
}
