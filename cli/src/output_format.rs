//! The forms in which a module is written.

use std::io::{self, IsTerminal};
use std::path::Path;

use tepui::{Context, Module};

use crate::c_header::c_header;
use crate::destination::Destination;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum OutputFormat {
    /// A SPIR-V binary
    Spirv,
    /// SPIR-V assembly, which spirv-as reads
    Spvasm,
    /// A C header that holds the SPIR-V as an array of words
    CHeader,
    /// IR text
    Text,
    /// The binary form of the IR, for caches
    Binary,
    /// Each function's control-flow graph, for Graphviz, with divergent branches in red
    Dot,
}

impl OutputFormat {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::Spvasm => "spvasm",
            Self::CHeader => "h",
            Self::Text => "tep",
            Self::Binary => "tepb",
            Self::Dot => "dot",
        }
    }

    /// What to call it in a message, if it is not text.
    pub(crate) fn binary_name(self) -> Option<&'static str> {
        match self {
            Self::Spirv => Some("SPIR-V"),
            Self::Binary => Some("binary IR"),
            Self::Spvasm | Self::CHeader | Self::Text | Self::Dot => None,
        }
    }

    pub(crate) fn is_spirv(self) -> bool {
        matches!(self, Self::Spirv | Self::Spvasm | Self::CHeader)
    }

    /// The form that an output's name asks for.
    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "tep" => Self::Text,
            "tepb" => Self::Binary,
            "spvasm" => Self::Spvasm,
            "h" | "hh" | "hpp" | "hxx" => Self::CHeader,
            _ => return None,
        })
    }

    /// Refuses to write a binary form to a terminal. `remedy` says how else the subcommand can be made to write text.
    pub(crate) fn refuse_terminal(self, output: &Path, remedy: &str) -> Result<(), Failure> {
        match self.binary_name() {
            Some(name) if Destination::of(output) == Destination::Stdout && io::stdout().is_terminal() => {
                Err(Failure::usage(format!("{name} would garble the terminal; redirect it, or {remedy}")))
            }
            _ => Ok(()),
        }
    }

    /// The module in this form. Only a C header asks for the name of its array.
    pub(crate) fn encode(
        self,
        context: &mut Context,
        module: Module,
        array_name: impl FnOnce() -> String,
        reflection: Option<&mut tepui::reflect::Reflection>,
    ) -> Result<Vec<u8>, tepui::Error> {
        let bytes = match self {
            Self::Spirv | Self::Spvasm | Self::CHeader => {
                let words = context.write(module)?;
                reflection.into_iter().for_each(|it| it.note_written(&words));
                return Ok(match self {
                    Self::Spvasm => tepui::spirv::back::to_assembly(&words).into_bytes(),
                    Self::CHeader => c_header(&array_name(), &words).into_bytes(),
                    _ => words.iter().flat_map(|word| word.to_le_bytes()).collect(),
                });
            }
            Self::Text => module.to_string().into_bytes(),
            Self::Binary => module.to_binary(),
            Self::Dot => module.to_dot().into_bytes(),
        };
        context.recycle(module);
        Ok(bytes)
    }
}
