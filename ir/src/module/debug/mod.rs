//! Source-level debug information: what SPIR-V says with `NonSemantic.Shader.DebugInfo`.
//!
//! None of it is an instruction or an operand, so no pass can count it, and none is held back by it.
//!
//! | What | Held as | File |
//! |---|---|---|
//! | Sources, types, functions, lexical blocks, variables, inlined calls | [`DebugNode`]s, in one table | [`nodes`] |
//! | The scope of an instruction, and where it was inlined | Fields of its [`Location`](crate::Location) | [`scopes`] |
//! | Where a variable lives, and what it holds | [`DebugRecord`]s, between instructions | [`records`] |
//!
//! Nodes and records refer to values and variables *weakly*: they follow a value that is replaced, and do not keep one
//! alive. Whoever reads them does so through a [`DebugView`], which says "unknown" for whatever has gone.

mod nodes;
mod records;
mod salvage;
mod scopes;
mod sources;
mod strip;
mod view;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

pub use nodes::{DebugKind, DebugNode, DebugNodeData, DebugOperand};
pub use records::{DebugRecord, DebugTarget};
pub use scopes::{DebugFrame, InlineMark, SourceRange};
pub use view::DebugView;

use super::Module;
use crate::{Function, Name, SideTable};

/// The tables, which a module has only if it has such information.
#[derive(Clone, Debug, Default)]
pub(super) struct SourceDebug {
    /// The name of SPIR-V's instruction set, which ends in its version.
    format: Name,
    nodes: Vec<DebugNodeData>,
    /// The [`DebugKind::Function`] that describes each function.
    functions: SideTable<Function, Option<DebugNode>>,
    records: FxHashMap<records::Anchor, VecDeque<DebugRecord>>,
    /// How many records have been added, which is limited.
    records_added: usize,
}

impl Module {
    /// Whether it has source-level debug information. Names and line numbers alone do not count.
    #[inline(always)]
    pub fn has_debug_info(&self) -> bool {
        self.source_debug.is_some()
    }

    /// The name of the SPIR-V instruction set whose [kinds](DebugKind) and operands the nodes have.
    pub fn debug_format(&self) -> Option<&Name> {
        self.source_debug.as_ref().map(|debug| &debug.format)
    }

    /// Changes the [format](Self::debug_format), which is `NonSemantic.Shader.DebugInfo.100` at first.
    pub fn set_debug_format(&mut self, format: impl Into<Name>) {
        self.source_debug_mut().format = format.into();
    }

    fn source_debug_mut(&mut self) -> &mut SourceDebug {
        let new = || SourceDebug { format: "NonSemantic.Shader.DebugInfo.100".into(), ..Default::default() };
        self.source_debug.get_or_insert_with(|| Box::new(new()))
    }
}
