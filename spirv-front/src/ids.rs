//! What each id stands for.

use rustc_hash::FxHashMap;
use tepui_ir::{Error, Function, Qualifiers, Type, Value, Variable};

use crate::binary::Result;
use crate::function::ScopeId;

/// The IR value of an id, with what the reader must remember about it.
#[derive(Clone, Copy)]
pub(crate) struct ValueInfo {
    pub(crate) value: Value,
    /// The region that defines it. It can be used directly while that region is open.
    pub(crate) scope: ScopeId,
    /// Its type in SPIR-V, which may have a layout that the value lacks, or be an untyped pointer.
    pub(crate) declared: Type,
    /// The qualifiers that accesses through it inherit from its variable and members.
    pub(crate) qualifiers: Qualifiers,
}

/// What an id stands for.
#[derive(Clone, Copy)]
pub(crate) enum IdKind {
    Undefined,
    Type(Type),
    FunctionType,
    Value(ValueInfo),
    /// A variable, with its latest deref. Until it has one, the value is null and the scope is never open.
    Variable(Variable, ValueInfo),
    Function(Function),
    /// An index into the reader's blocks.
    Label(u32),
    /// An index into the reader's strings.
    String(u32),
    ExtendedSet(ExtendedSet),
    DecorationGroup,
    Debug(tepui_ir::DebugNode),
    /// The result of a `void` instruction, or OpenCL's debug information or an alias scope, which are dropped.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtendedSet {
    Glsl,
    OpenCl,
    /// Kept as debug nodes, records and locations.
    ShaderDebugInfo,
    /// Dropped.
    OtherDebugInfo,
    /// Kept as intrinsics. It holds the index of its name in the reader's strings.
    Other(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct IdEntry {
    pub(crate) kind: IdKind,
    /// Its latest name or decoration, as an index plus one; 0 for none.
    pub(crate) annotations: u32,
}

/// A table by id. It is as long as the module at most, so a small module with a huge bound takes little memory.
#[derive(Default)]
pub(crate) struct Ids {
    dense: Vec<IdEntry>,
    /// The ids past the table's end.
    sparse: FxHashMap<u32, IdEntry>,
    bound: u32,
}

const BLANK: IdEntry = IdEntry { kind: IdKind::Undefined, annotations: 0 };

tepui_ir::reusable!(Ids { dense, sparse, bound });

impl Ids {
    /// Readies an empty table for a module.
    pub(crate) fn prepare(&mut self, bound: u32, word_count: usize) {
        // No id is 0, so the table starts at 1.
        let length = (bound.saturating_sub(1) as usize).min(word_count / 2);
        self.dense.resize(length, BLANK);
        self.bound = bound;
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: u32) -> &IdEntry {
        self.dense.get(id.wrapping_sub(1) as usize).unwrap_or_else(|| self.get_sparse(id))
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, id: u32) -> Result<&mut IdEntry> {
        let index = id.wrapping_sub(1) as usize;
        if index < self.dense.len() { Ok(&mut self.dense[index]) } else { self.get_sparse_mut(id) }
    }

    #[cold]
    fn get_sparse(&self, id: u32) -> &IdEntry {
        self.sparse.get(&id).unwrap_or(&BLANK)
    }

    #[cold]
    fn get_sparse_mut(&mut self, id: u32) -> Result<&mut IdEntry> {
        if !(1..self.bound).contains(&id) {
            return Err(refusal(id, "is not within the id bound"));
        }
        Ok(self.sparse.entry(id).or_insert(BLANK))
    }

    /// Gives an id its meaning, and says whether it has names or decorations.
    #[inline(always)]
    pub(crate) fn define(&mut self, id: u32, kind: IdKind) -> Result<bool> {
        let entry = self.get_mut(id)?;
        if !matches!(entry.kind, IdKind::Undefined) {
            return Err(refusal(id, "is defined twice"));
        }
        entry.kind = kind;
        Ok(entry.annotations != 0)
    }

    #[inline]
    pub(crate) fn ty(&self, id: u32) -> Result<Type> {
        match self.get(id).kind {
            IdKind::Type(ty) => Ok(ty),
            _ => Err(self.is_not(id, "a type")),
        }
    }

    pub(crate) fn function(&self, id: u32) -> Result<Function> {
        match self.get(id).kind {
            IdKind::Function(function) => Ok(function),
            _ => Err(self.is_not(id, "a function")),
        }
    }

    pub(crate) fn variable(&self, id: u32) -> Result<Variable> {
        match self.get(id).kind {
            IdKind::Variable(variable, _) => Ok(variable),
            _ => Err(self.is_not(id, "a variable")),
        }
    }

    #[cold]
    pub(crate) fn is_not(&self, id: u32, wanted: &str) -> Error {
        match self.get(id).kind {
            IdKind::Undefined => refusal(id, "is not defined before it is used"),
            _ => Error::invalid(format!("%{id} is not {wanted}")),
        }
    }
}

#[cold]
fn refusal(id: u32, cause: &str) -> Error {
    Error::invalid(format!("%{id} {cause}"))
}
