//! Parses source-level debug information: nodes, records, and the scopes of locations.

use super::{Parser, Result, SymbolValue};
use crate::text::lex::TokenKind;
use crate::{
    Cursor, DebugKind, DebugNode, DebugNodeData, DebugOperand, DebugRecord, DebugTarget, Location, Region,
    SourceRange,
};

impl Parser<'_> {
    pub(super) fn debug_node(&mut self) -> Result<DebugNode> {
        self.lookup(
            "!",
            "a debug node",
            |it| if let SymbolValue::Debug(node) = it { Some(node) } else { None },
        )
    }

    /// What follows `debug` at module level: the format, or a node.
    pub(super) fn debug_declaration(&mut self) -> Result<()> {
        if !self.at_symbol("!") {
            return self.string().map(|format| self.module.set_debug_format(format));
        }
        let node = self.debug_node()?;
        self.expect("=")?;
        let kind = self.registered("a kind of debug node", DebugKind::from_name, DebugKind)?;
        self.module[node] = DebugNodeData { kind, operands: self.optional_list(Self::debug_operand)? };
        Ok(())
    }

    fn debug_operand(&mut self) -> Result<DebugOperand> {
        match self.peek().clone() {
            TokenKind::Number(_) => self.number().map(DebugOperand::Number),
            TokenKind::String(_) => self.string().map(DebugOperand::Text),
            _ if self.eat("_") => Ok(DebugOperand::Unknown),
            _ if self.eat("void") => Ok(DebugOperand::Void),
            _ if self.eat("value") => self.in_parentheses(Self::operand).map(DebugOperand::Value),
            _ if self.at_symbol("!") => self.debug_node().map(DebugOperand::Node),
            _ => self.variable().map(DebugOperand::Variable),
        }
    }

    /// Reads a record if one is next, and says whether one was.
    pub(super) fn debug_record(&mut self, region: Region) -> Result<bool> {
        let word = self.ahead(0);
        if !matches!(word, "debug.declare" | "debug.pointee" | "debug.value") {
            return Ok(false);
        }
        self.at += 1;
        let variable = self.debug_node()?;
        self.expect("=")?;
        let target = match word {
            "debug.declare" => DebugTarget::Variable(self.variable()?),
            "debug.pointee" => DebugTarget::Pointee(self.operand()?),
            _ if self.eat("_") => DebugTarget::Unknown,
            _ => DebugTarget::Value(self.operand()?),
        };
        let (mut path, mut expression, mut location) = (Vec::new(), None, None::<Location>);
        self.attributes(|p| {
            if p.eat("path") {
                return p.optional_list(Self::number).map(|indices| path = indices);
            }
            let _ = p.keyed("expression", &mut expression, Self::debug_node)?
                || p.keyed("at", &mut location, Self::location)?;
            Ok(())
        })?;
        let location = location.map(|location| self.module.intern_location(location));
        let record = DebugRecord { variable, path: path.into(), target, expression, location };
        self.module.add_debug_record(Cursor::End(region), record);
        Ok(true)
    }

    /// What is inside `at(...)`.
    pub(super) fn location(&mut self) -> Result<Location> {
        let file = self.string()?;
        self.expect(",")?;
        let mut location = Location::new(file, self.number()?, 0);
        if self.eat(",") {
            location.column = self.number()?;
        }
        while self.eat(",") {
            let is_known = self.keyed("to", &mut location.range, Self::source_range)?
                || self.keyed("in", &mut location.scope, Self::debug_node)?
                || self.keyed("inlined", &mut location.inlined_at, Self::debug_node)?;
            if !is_known {
                return Err(self.expected("`to`, `in` or `inlined`"));
            }
        }
        Ok(location)
    }

    fn source_range(&mut self) -> Result<SourceRange> {
        let source = self.debug_node()?;
        let mut number = || self.expect(",").and_then(|()| self.number());
        Ok(SourceRange { source, end_line: number()?, end_column: number()? })
    }
}
