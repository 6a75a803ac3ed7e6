//! Debug nodes, which describe the source program: its files, types, functions, blocks and variables.

use std::num::NonZeroU32;

use crate::{Error, Function, Module, Name, Value, Variable};

/// A row in a module's table of debug information; see [`DebugNodeData`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DebugNode(NonZeroU32);

impl DebugNode {
    pub(crate) fn at(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }

    /// How many nodes were added before it.
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

open_enum! {
    /// What a node describes. Names and numbers are those of `NonSemantic.Shader.DebugInfo`, less the prefix `Debug`.
    pub struct DebugKind {
        InfoNone = 0, CompilationUnit = 1, TypeBasic = 2, TypePointer = 3, TypeQualifier = 4, TypeArray = 5,
        TypeVector = 6, Typedef = 7, TypeFunction = 8, TypeEnum = 9, TypeComposite = 10, TypeMember = 11,
        TypeInheritance = 12, TypePtrToMember = 13, TypeTemplate = 14, TypeTemplateParameter = 15,
        TypeTemplateTemplateParameter = 16, TypeTemplateParameterPack = 17, GlobalVariable = 18,
        FunctionDeclaration = 19, Function = 20, LexicalBlock = 21, LexicalBlockDiscriminator = 22,
        InlinedAt = 25, LocalVariable = 26, InlinedVariable = 27, Operation = 30, Expression = 31,
        MacroDef = 32, MacroUndef = 33, ImportedEntity = 34, Source = 35, SourceContinued = 102,
        BuildIdentifier = 105, StoragePath = 106, EntryPoint = 107, TypeMatrix = 108, TypeVectorIdEXT = 109,
        TypeCooperativeMatrixKHR = 110,
    }
}

/// An operand of a debug node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugOperand {
    /// A line, a size, flags or the like.
    Number(u32),
    /// A name, or source text.
    Text(Name),
    /// Another node, which may be a later one.
    Node(DebugNode),
    /// A module-level variable. The node does not keep it alive.
    Variable(Variable),
    /// A module-level value. The node does not keep it alive.
    Value(Value),
    /// The type `void`.
    Void,
    /// Something that is not known, or has been optimized out.
    Unknown,
}

/// The contents of a [`DebugNode`]. The operands are in the order of `NonSemantic.Shader.DebugInfo`'s specification.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugNodeData {
    /// What it describes.
    pub kind: DebugKind,
    /// Its operands.
    pub operands: Vec<DebugOperand>,
}

impl DebugNodeData {
    /// The operand at `index`, if that is a node.
    pub fn node(&self, index: usize) -> Option<DebugNode> {
        if let Some(&DebugOperand::Node(node)) = self.operands.get(index) { Some(node) } else { None }
    }

    /// The operand at `index`, if that is a number.
    pub fn number(&self, index: usize) -> Option<u32> {
        if let Some(&DebugOperand::Number(number)) = self.operands.get(index) { Some(number) } else { None }
    }

    /// The name of a variable, a function, a member or a type that has one, or of a source's file.
    pub fn name(&self) -> Option<&Name> {
        if let Some(DebugOperand::Text(name)) = self.operands.first() { Some(name) } else { None }
    }

    /// The scope around a variable, a function or a lexical block.
    pub fn parent(&self) -> Option<DebugNode> {
        match self.kind {
            DebugKind::LocalVariable | DebugKind::GlobalVariable | DebugKind::Function => self.node(5),
            DebugKind::LexicalBlock => self.node(3),
            DebugKind::LexicalBlockDiscriminator => self.node(2),
            _ => None,
        }
    }

    /// The [`DebugKind::Source`] that declares a variable, a function or a lexical block.
    pub fn source(&self) -> Option<DebugNode> {
        match self.kind {
            DebugKind::LocalVariable | DebugKind::GlobalVariable | DebugKind::Function => self.node(2),
            DebugKind::LexicalBlock | DebugKind::LexicalBlockDiscriminator => self.node(0),
            _ => None,
        }
    }

    /// The language of a [`DebugKind::CompilationUnit`], by its number in SPIR-V's registry.
    pub fn language(&self) -> Option<u32> {
        self.number(3).filter(|_| self.kind == DebugKind::CompilationUnit)
    }

    /// The variable that a [`DebugKind::GlobalVariable`] describes. It may have been removed since.
    pub fn variable(&self) -> Option<Variable> {
        match (self.kind, self.operands.get(7)) {
            (DebugKind::GlobalVariable, Some(&DebugOperand::Variable(variable))) => Some(variable),
            _ => None,
        }
    }
}

impl Module {
    /// Adds a node. Equal nodes stay distinct, as two calls on one line are.
    pub fn add_debug_node(&mut self, kind: DebugKind, operands: Vec<DebugOperand>) -> DebugNode {
        let nodes = &mut self.source_debug_mut().nodes;
        nodes.push(DebugNodeData { kind, operands });
        DebugNode::at(nodes.len() as u32 - 1)
    }

    /// Every node, in the order in which they were added.
    pub fn debug_nodes(&self) -> impl ExactSizeIterator<Item = (DebugNode, &DebugNodeData)> {
        let nodes = self.source_debug.as_ref().map_or(&[][..], |debug| &debug.nodes);
        nodes.iter().enumerate().map(|(index, data)| (DebugNode::at(index as u32), data))
    }

    /// The [`DebugKind::Function`] that describes a function.
    pub fn debug_function(&self, function: Function) -> Option<DebugNode> {
        self.source_debug.as_ref()?.functions[function]
    }

    /// Says which [`DebugKind::Function`] describes a function.
    pub fn set_debug_function(&mut self, function: Function, node: DebugNode) {
        self.source_debug_mut().functions[function] = Some(node);
    }

    /// Checks that every node that is named is there.
    pub(crate) fn validate_debug_info(&self) -> Result<(), Error> {
        let count = self.debug_nodes().len();
        let check = |node: DebugNode| {
            ensure!(node.index() < count, "debug information names a node that is not there");
            Ok(())
        };
        self.debug_info.locations.rows.iter().flat_map(|location| location.nodes()).try_for_each(check)?;
        let Some(debug) = &self.source_debug else { return Ok(()) };
        ensure!(
            debug.format.starts_with("NonSemantic.Shader.DebugInfo."),
            "{:?} is no format of debug information",
            debug.format
        );
        let operands =
            debug.nodes.iter().flat_map(|data| (0..data.operands.len()).filter_map(|at| data.node(at)));
        let functions = self.iter_functions().filter_map(|function| debug.functions[function]);
        let records =
            debug.records.values().flatten().flat_map(|it| it.expression.into_iter().chain([it.variable]));
        operands.chain(functions).chain(records).try_for_each(check)
    }
}

impl std::ops::Index<DebugNode> for Module {
    type Output = DebugNodeData;

    fn index(&self, node: DebugNode) -> &DebugNodeData {
        &self.source_debug.as_ref().expect("a debug node of this module").nodes[node.index()]
    }
}

impl std::ops::IndexMut<DebugNode> for Module {
    fn index_mut(&mut self, node: DebugNode) -> &mut DebugNodeData {
        &mut self.source_debug_mut().nodes[node.index()]
    }
}
