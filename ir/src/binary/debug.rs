//! Source-level debug information, which only a module that has it has a section for.
//!
//! ```text
//! section = format, count, nodes, the node of each function if any, count, gaps
//! gap     = how many instructions have passed since the last gap, count, records
//! ```
//!
//! Nodes are numbered as the [`DebugView`] has them. Locations name nodes before those are read, so the decoder checks
//! the numbers at the end.

use super::Result;
use super::definitions::SharedName;
use super::state::{Decoder, Encoder};
use super::wire::Wire;
use crate::{
    Cursor, DebugKind, DebugNode, DebugOperand, DebugRecord, DebugTarget, DebugView, Inst, Name, SourceLoc,
    SourceRange,
};

/// A [`DebugRecord`], with its path as a list.
struct Record {
    variable: DebugNode,
    target: DebugTarget,
    path: Vec<u32>,
    expression: Option<DebugNode>,
    location: Option<SourceLoc>,
}

/// What a [`Location`](crate::Location) has besides its file, line and column.
pub(super) struct Scope {
    pub(super) scope: Option<DebugNode>,
    pub(super) inlined_at: Option<DebugNode>,
    pub(super) range: Option<SourceRange>,
}

// As in the schema, these numbers never change.
records! {
    Record { variable, target; 0 path, 1 expression, 2 location }
    Scope { ; 0 scope, 1 inlined_at, 2 range }
    SourceRange { source, end_line, end_column; }
}

variants! {
    DebugOperand { 0 Number(number), 1 Text(text), 2 Node(node), 3 Variable(variable), 4 Value(value), 5 Void, 6 Unknown };
    DebugTarget { 0 Variable(variable), 1 Pointee(pointer), 2 Value(value), 3 Unknown };
}

impl Wire for DebugNode {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.debug.number(*self).unwrap_or(u32::MAX).write(encoder);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.names_debug_nodes = true;
        decoder.read().map(Self::at)
    }
}

impl Encoder<'_> {
    pub(super) fn debug_info(&mut self, format: &Name) {
        let module = self.module;
        SharedName(format.clone()).write(self);
        let nodes: Vec<_> = self.debug.nodes().collect();
        self.output.count(nodes.len());
        for node in nodes {
            module[node].kind.0.write(self);
            self.debug.operands(node).collect::<Vec<_>>().write(self);
        }
        module.iter_functions().for_each(|function| module.debug_function(function).write(self));

        let has_records = |view: &DebugView, inst| !view.records(inst).is_empty();
        let gaps: Vec<_> =
            module.all_insts().enumerate().filter(|it| has_records(&self.debug, it.1)).collect();
        self.output.count(gaps.len());
        let mut passed = 0;
        for (index, inst) in gaps {
            self.output.count(index - passed);
            passed = index + 1;
            let records = self.debug.records(inst).iter().map(|record| {
                let DebugRecord { variable, ref path, target, expression, location } = *record;
                Record { variable, target, path: path.to_vec(), expression, location }
            });
            records.collect::<Vec<_>>().write(self);
        }
    }
}

impl Decoder<'_> {
    pub(super) fn debug_info(&mut self) -> Result<()> {
        self.input.require(!self.module.has_debug_info(), "it has debug information twice")?;
        let SharedName(format) = self.read()?;
        self.module.set_debug_format(format);
        for _ in 0..self.input.count()? {
            let (kind, operands) = (DebugKind(self.read()?), self.read()?);
            self.module.add_debug_node(kind, operands);
        }
        for function in self.module.functions() {
            if let Some(node) = self.read()? {
                self.module.set_debug_function(function, node);
            }
        }
        let mut insts = self.module.all_insts().collect::<Vec<Inst>>().into_iter();
        for _ in 0..self.input.count()? {
            let inst = insts.nth(self.input.index()?);
            let inst = inst.ok_or_else(|| self.input.malformed("debug records come after all the code"))?;
            for Record { variable, target, path, expression, location } in self.read::<Vec<_>>()? {
                let record = DebugRecord { variable, path: path.into(), target, expression, location };
                self.module.add_debug_record(Cursor::Before(inst), record);
            }
        }
        Ok(())
    }
}
