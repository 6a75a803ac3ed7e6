//! Copies source-level debug information. The linked module has the nodes of each input in turn, so each input stays a
//! compilation unit of its own.

use super::Linker;
use super::copy::Copier;
use super::mapper::Mapper;
use crate::{Cursor, DebugNode, DebugOperand, DebugRecord, DebugTarget, DebugView, Location, Value};

impl Linker<'_> {
    /// Copies nodes and records. All code must have been copied.
    pub(super) fn copy_debug_info(&mut self) {
        for (input, source) in self.modules() {
            let Some(format) = source.debug_format() else { continue };
            // Each version takes in the earlier ones.
            if self.linked.debug_format().is_none_or(|known| known < format) {
                self.linked.set_debug_format(format.clone());
            }
            self.copier(input).debug_info();
            for function in source.iter_functions() {
                if self.same_functions.contains_key(&(input, function)) {
                    continue;
                }
                let mut copier = self.copier(input);
                if let Some((copy, node)) =
                    copier.map().functions[function].zip(source.debug_function(function))
                {
                    let node = copier.node(node);
                    self.linked.set_debug_function(copy, node);
                }
            }
        }
        self.define_pointees();
    }
}

impl Copier<'_, '_> {
    fn node(&mut self, node: DebugNode) -> DebugNode {
        DebugNode::at((self.map().first_debug_node + node.index()) as u32)
    }

    pub(super) fn location(&mut self, location: &Location) -> Location {
        let mut copy = location.clone();
        let source = copy.range.as_mut().map(|range| &mut range.source);
        for node in [source, copy.scope.as_mut(), copy.inlined_at.as_mut()].into_iter().flatten() {
            *node = self.node(*node);
        }
        copy
    }

    /// What a value has become, unless its code was left out.
    fn copied_value(&mut self, value: Value) -> Option<Value> {
        if self.source.constant(value).is_some() { Some(self.value(value)) } else { self.map().values[value] }
    }

    fn debug_info(&mut self) {
        let view = DebugView::new(self.source);
        for (node, data) in self.source.debug_nodes() {
            let operands = view.operands(node).map(|operand| self.debug_operand(operand)).collect();
            self.linked().add_debug_node(data.kind, operands);
        }
        for (inst, copy) in std::mem::take(&mut self.map().debug_insts) {
            for record in view.records(inst) {
                let record = self.debug_record(record);
                self.linked().add_debug_record(Cursor::Before(copy), record);
            }
        }
    }

    fn debug_operand(&mut self, operand: DebugOperand) -> DebugOperand {
        let copy = match operand {
            DebugOperand::Node(node) => Some(DebugOperand::Node(self.node(node))),
            DebugOperand::Variable(variable) => self.map().variables[variable].map(DebugOperand::Variable),
            DebugOperand::Value(value) => self.copied_value(value).map(DebugOperand::Value),
            other => Some(other),
        };
        copy.unwrap_or(DebugOperand::Unknown)
    }

    fn debug_record(&mut self, record: &DebugRecord) -> DebugRecord {
        let target = match record.target {
            DebugTarget::Variable(variable) => self.map().variables[variable].map(DebugTarget::Variable),
            DebugTarget::Pointee(pointer) => self.copied_value(pointer).map(DebugTarget::Pointee),
            DebugTarget::Value(value) => self.copied_value(value).map(DebugTarget::Value),
            DebugTarget::Unknown => None,
        };
        let source = self.source;
        let location = record.location.map(|location| self.location(&source[location]));
        DebugRecord {
            variable: self.node(record.variable),
            path: record.path.clone(),
            target: target.unwrap_or(DebugTarget::Unknown),
            expression: record.expression.map(|node| self.node(node)),
            location: location.map(|location| self.linked().intern_location(location)),
        }
    }
}
