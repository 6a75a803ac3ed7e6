//! Prints source-level debug information: nodes, records, and the scopes of locations.

use super::{Printer, applied, bracketed};
use crate::text::spelling::{quoted, shortened};
use crate::{DebugNode, DebugOperand, DebugRecord, DebugTarget, Location};

impl Printer<'_> {
    pub(super) fn node_name(&self, node: DebugNode) -> String {
        self.debug.number(node).map_or("<removed>".into(), |number| format!("!{number}"))
    }

    /// The format, and a line for each node.
    pub(super) fn debug_nodes(&mut self) -> String {
        let Some(format) = self.module.debug_format() else { return String::new() };
        let mut text = format!("debug {}\n", quoted(format));
        for node in self.debug.nodes().collect::<Vec<_>>() {
            let operands: Vec<_> = self.debug.operands(node).map(|it| self.debug_operand(it)).collect();
            text +=
                &format!("debug {} = {}\n", self.node_name(node), applied(self.module[node].kind, &operands));
        }
        text
    }

    fn debug_operand(&mut self, operand: DebugOperand) -> String {
        match operand {
            DebugOperand::Number(number) => number.to_string(),
            DebugOperand::Text(text) => quoted(&text),
            DebugOperand::Node(node) => self.node_name(node),
            DebugOperand::Variable(variable) => self.variable_name(variable),
            DebugOperand::Value(value) => format!("value({})", self.value(value)),
            DebugOperand::Void => "void".into(),
            DebugOperand::Unknown => "_".into(),
        }
    }

    pub(super) fn debug_record(&mut self, record: &DebugRecord) -> String {
        let (word, target) = match record.target {
            DebugTarget::Variable(variable) => ("declare", self.variable_name(variable)),
            DebugTarget::Pointee(pointer) => ("pointee", self.value(pointer)),
            DebugTarget::Value(value) => ("value", self.value(value)),
            DebugTarget::Unknown => ("value", "_".into()),
        };
        let path: Vec<_> = record.path.iter().map(u32::to_string).collect();
        let mut attributes = Vec::from_iter((!path.is_empty()).then(|| applied("path", &path)));
        attributes.extend(record.expression.map(|node| format!("expression({})", self.node_name(node))));
        attributes.extend(record.location.map(|location| self.location(&self.module[location])));
        format!("debug.{word} {} = {target}{}", self.node_name(record.variable), bracketed(&attributes))
    }

    pub(super) fn location(&self, at: &Location) -> String {
        let mut parts = vec![quoted(shortened(&at.file)), at.line.to_string(), at.column.to_string()];
        parts.extend(
            at.range
                .map(|it| format!("to({}, {}, {})", self.node_name(it.source), it.end_line, it.end_column)),
        );
        parts.extend(at.scope.map(|scope| format!("in({})", self.node_name(scope))));
        parts.extend(at.inlined_at.map(|call| format!("inlined({})", self.node_name(call))));
        applied("at", &parts)
    }
}
