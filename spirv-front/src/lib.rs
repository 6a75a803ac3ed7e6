//! Reads SPIR-V, as written for Vulkan or OpenCL, into tepui's IR.
//!
//! The reader decodes words directly and checks each instruction as it goes, so whatever it returns is a
//! valid module, and whatever it refuses is named with its place. It is no validator of SPIR-V: a module
//! that breaks a rule which does not matter to the IR may still be read.
//!
//! ```text
//!      OpSelectionMerge %end None              %x: u32 = if %c {
//!      OpBranchConditional %c %then %end         %y = iadd %a, %b
//! %then = OpLabel                                yield %y
//!   %y = OpIAdd %uint %a %b                    } else {
//!      OpBranch %end                             yield %a
//! %end = OpLabel                               }
//!   %x = OpPhi %uint %y %then %a %entry
//! ```
//!
//! One `Reader` goes through the module in order, and keeps a table of what each id stands for (`ids`). Names and
//! decorations come before their targets, so they are stored undecoded until the target is read (`annotations`).
//! Types, constants and variables are read as they come (`module`). Functions are scanned once for their blocks,
//! and then translated in the order of control flow (`function`). Entry points name later ids, so they come last.
#![forbid(unsafe_code)]

/// Returns an error that states the rule, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($rule:tt)+) => {
        if !$condition {
            return Err($crate::error::broken_rule(format_args!($($rule)+)));
        }
    };
}

mod annotations;
mod binary;
mod debug_info;
mod error;
mod function;
mod ids;
mod kernel;
mod module;
mod reader;
mod refused;

use rspirv::binary::Assemble;
use tepui_ir::{ErrorKind, Module};

pub use error::Error;

/// About how many words of SPIR-V give one instruction of the IR.
const WORDS_PER_INSTRUCTION: usize = 5;

/// Reads a SPIR-V binary of either byte order.
pub fn read(bytes: &[u8]) -> Result<Module, Error> {
    read_words(&binary::words_of(bytes)?)
}

/// Reads a SPIR-V module from its words.
pub fn read_words(words: &[u32]) -> Result<Module, Error> {
    let mut module = Module::with_capacity(words.len() / WORDS_PER_INSTRUCTION);
    read_into(words, &mut module, false).map(|()| module)
}

/// As [`read`], into the memory of a module that is no longer needed.
pub fn read_reusing(bytes: &[u8], spent: Module) -> Result<Module, Error> {
    read_words_reusing(&binary::words_of(bytes)?, spent)
}

/// As [`read_words`], into the memory of a module that is no longer needed.
pub fn read_words_reusing(words: &[u32], mut spent: Module) -> Result<Module, Error> {
    spent.clear();
    spent.reserve(words.len() / WORDS_PER_INSTRUCTION);
    read_into(words, &mut spent, false).map(|()| spent)
}

/// As [`read_reusing`], and also takes the pointers, arguments and offsets that HLSL compilers leave for legalization.
///
/// The module is valid, but only the pass `legalize-hlsl` knows what some of it means. Run that before the optimizer.
pub fn read_hlsl(bytes: &[u8], spent: Module) -> Result<Module, Error> {
    read_hlsl_words(&binary::words_of(bytes)?, spent)
}

/// As [`read_hlsl`], from words.
pub fn read_hlsl_words(words: &[u32], mut spent: Module) -> Result<Module, Error> {
    spent.clear();
    read_into(words, &mut spent, true).map(|()| spent)
}

fn read_into(words: &[u32], empty: &mut Module, takes_hlsl: bool) -> Result<(), Error> {
    let read = binary::header(words).map_err(Error::in_header).and_then(|header| {
        let mut tables = empty.take_scratch();
        let mut reader = reader::Reader::new(words, empty, &mut tables, header);
        reader.takes_hlsl = takes_hlsl;
        let read = reader.read_module().map_err(|cause| Error::at(cause, words, reader.offset));
        reader.finish(&mut tables);
        drop(reader);
        empty.keep_scratch(tables);
        read
    });
    // A whole module of a kind that is not supported, such as a data graph, may have no function.
    read.map_err(|error| match error.kind() {
        ErrorKind::Unsupported(_) => error,
        _ => error.truncated_if(binary::is_truncated(words)),
    })
}

/// Reads a module that rspirv has loaded or built.
pub fn from_rspirv(module: &rspirv::dr::Module) -> Result<Module, Error> {
    read_words(&module.assemble())
}

/// Whether the bytes open as a SPIR-V binary does, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    binary::has_magic_number(bytes)
}
