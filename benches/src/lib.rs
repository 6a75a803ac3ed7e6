//! What the benchmarks share: the modules that they run on.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use rspirv::spirv::Op;
use tepui_testing::{files_in, to_bytes, to_words};

/// The project's own shaders.
pub const OWN_SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders");

/// A SPIR-V module in memory.
#[derive(Debug)]
pub struct Sample {
    /// The file that it came from.
    pub path: PathBuf,
    /// Its words.
    pub words: Vec<u32>,
}

impl Sample {
    /// A `.spv` file, or every one under a folder.
    pub fn load(path: &Path) -> Vec<Self> {
        let load = |path: PathBuf| {
            let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            Self { words: to_words(&bytes), path }
        };
        files_in(path, &["spv"]).into_iter().map(load).collect()
    }

    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        count_instructions(&self.words)
    }
}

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
