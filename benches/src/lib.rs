//! What the benchmarks share: the project's shaders, and counts of SPIR-V instructions.

use std::iter;

use rspirv::spirv::Op;
use tepui_testing::to_bytes;

/// The project's own shaders.
pub const OWN_SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders");

/// The words of each instruction of a SPIR-V module.
fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    const HEADER_WORDS: usize = 5;
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    iter::from_fn(move || rest.split_off(..(rest.first()? >> 16).max(1) as usize))
}

/// How many instructions a SPIR-V module has.
pub fn count_instructions(words: &[u32]) -> usize {
    instructions(words).count()
}

/// How many instructions a SPIR-V module has in the bodies of its functions, without labels and debug information.
pub fn count_code(words: &[u32]) -> usize {
    let (mut debug_sets, mut is_in_functions) = (Vec::new(), false);
    let is_code = |inst: &&[u32]| {
        let op = Op::from_u32(inst[0] & 0xffff);
        is_in_functions |= op == Some(Op::Function);
        if op == Some(Op::ExtInstImport)
            && String::from_utf8_lossy(&to_bytes(&inst[2..])).contains("DebugInfo")
        {
            debug_sets.push(inst[1]);
        }
        match op {
            Some(Op::Function | Op::FunctionParameter | Op::FunctionEnd) => false,
            Some(Op::Label | Op::Nop | Op::Line | Op::NoLine) => false,
            Some(Op::ExtInst) if debug_sets.contains(&inst[3]) => false,
            _ => is_in_functions,
        }
    };
    instructions(words).filter(is_code).count()
}
