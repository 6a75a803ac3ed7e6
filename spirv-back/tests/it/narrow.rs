//! Lowered blocks with 8- and 16-bit members: their loads stay within the block, and their copies keep every bit.

use tepui_exec::{Buffer, Job};
use tepui_ir::{AluOp, Module, Op};
use tepui_spirv_front::read_words;
use tepui_testing::compile_glsl;

use crate::views::lowered;

/// Lowers a shader that may only store halves, runs it on a block of exactly these, and gives its output.
fn copied(declarations: &str, body: &str, formats: &str, halves: &[u16]) -> (Module, Vec<u16>) {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_16bit_storage : require
        {declarations}
        void main() {{ {body} }}"
    );
    let module = read_words(&lowered(&compile_glsl("comp", &source), formats)).unwrap();
    let mut input = Buffer::of_words("in", &[]).bound_at(0, 0);
    input.bytes = halves.iter().flat_map(|half| half.to_le_bytes()).collect();
    let job = Job::new([input, Buffer::of_words("out", &[0; 4]).bound_at(0, 1)]);
    let words = tepui_exec::run(&module, &job).unwrap().buffers[1].words();
    (module, words.iter().flat_map(|&word| [word as u16, (word >> 16) as u16]).collect())
}

fn converts_floats(module: &Module) -> bool {
    module.all_insts().any(|inst| module.op(inst) == Op::Alu(AluOp::FConvert))
}

/// A signalling NaN, a denormal and a quiet NaN with a payload.
const FRAGILE: [u16; 3] = [0x7c01, 0x0001, 0xfe55];

#[test]
fn a_copy_of_three_halves_is_no_conversion() {
    for (block, formats) in [("uniform", "ssbo=index-offset32"), ("buffer", "ssbo=index-offset32")] {
        let declarations = format!(
            "layout(binding = 0) {block} In {{ f16vec3 a; }}; layout(binding = 1) buffer Out {{ f16vec3 b; }};"
        );
        let (module, halves) = copied(&declarations, "b = a;", formats, &FRAGILE);
        assert_eq!(halves[..3], FRAGILE, "{block}");
        assert!(!converts_floats(&module), "{module}");
    }
}

#[test]
fn a_uniform_block_is_indexed_as_it_is_declared() {
    let declarations = "struct Cell { uint first; float16_t last; };
        layout(binding = 0) uniform In { Cell cells[2]; };
        layout(binding = 1) buffer Out { uint zero; float16_t b; };";
    // The block ends in the middle of a word.
    let halves = [0, 0, 1, 0, 0, 0, 0, 0, 0, 0, FRAGILE[0]];
    let (_, halves) = copied(declarations, "b = cells[zero + 1].last;", "ubo=index-offset32", &halves);
    assert_eq!(halves[2], FRAGILE[0]);
}
