//! Everything that can go wrong between reading a module and writing it.

use crate::{ir, spirv};

/// Why a module could not be compiled. Its text includes the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The SPIR-V was refused.
    #[error(transparent)]
    Read(#[from] spirv::front::Error),
    /// The IR text was refused.
    #[error(transparent)]
    Parse(#[from] ir::ParseError),
    /// The binary IR was refused.
    #[error(transparent)]
    Load(#[from] ir::BinaryError),
    /// The input has no SPIR-V header, and is not text either.
    #[error("byte {offset}: this is neither SPIR-V nor UTF-8 text")]
    #[non_exhaustive]
    NotText {
        /// Where the first byte that is not UTF-8 lies.
        offset: usize,
    },
    /// The input is empty.
    #[error("the input is empty")]
    Empty,
    /// The input is text in a language that another tool must first turn into SPIR-V.
    #[error("this looks like {language}; tepui reads SPIR-V binaries and IR text, so run `{command}` first")]
    #[non_exhaustive]
    OtherLanguage {
        /// What it seems to be written in.
        language: &'static str,
        /// A command that compiles that language.
        command: &'static str,
    },
    /// The module broke a rule of the IR before any pass ran.
    #[error(transparent)]
    Invalid(ir::Error),
    /// No pass has this name.
    #[error("there is no pass `{0}`")]
    UnknownPass(String),
    /// A pass cannot take the argument that it was given.
    #[error("`{request}`: {cause}")]
    #[non_exhaustive]
    PassArgument {
        /// The pass's name and its argument.
        request: String,
        /// What is wrong with the argument.
        cause: ir::Error,
    },
    /// A pass refused the module.
    #[error("{pass}: {cause}")]
    #[non_exhaustive]
    Refused {
        /// The pass's name.
        pass: String,
        /// What it said.
        cause: ir::Error,
    },
    /// A pass left the module invalid, which is a fault in the pass.
    #[error("`{pass}` left the module invalid: {cause}")]
    #[non_exhaustive]
    Broken {
        /// The pass's name.
        pass: String,
        /// What the validator said.
        cause: ir::Error,
    },
    /// The module is too large to describe.
    #[error(transparent)]
    Reflect(ir::Error),
    /// SPIR-V for Vulkan cannot express the module.
    #[error(transparent)]
    Write(ir::Error),
}

/// Other languages: a name, a command that compiles it, and words that give it away.
const LANGUAGES: [(&str, &str, &[&str]); 5] = [
    ("SPIR-V assembly", "spirv-as", &["OpCapability ", "OpMemoryModel "]),
    ("OpenCL C", "clang --target=spirv64 -c", &["__kernel ", "kernel void ", "get_global_id"]),
    ("GLSL", "glslang -V", &["#version ", "gl_"]),
    ("HLSL or Slang", "dxc -spirv", &["[numthreads", "SV_"]),
    ("WGSL", "naga", &["@compute", "@vertex", "@fragment"]),
];

impl Error {
    /// Why some text is not IR. A parser's complaint is no help if it was never meant to be.
    pub(crate) fn of_text(text: &str, error: ir::ParseError) -> Self {
        let claims_to_be_ir = text.lines().any(|line| line.trim_start().starts_with("tepui "));
        match LANGUAGES.iter().find(|(.., marks)| marks.iter().any(|mark| text.contains(mark))) {
            _ if text.trim().is_empty() => Self::Empty,
            Some(&(language, command, _)) if !claims_to_be_ir => Self::OtherLanguage { language, command },
            _ => Self::Parse(error),
        }
    }
}
