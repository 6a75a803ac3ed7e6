//! What each id stands for.

use tepui_ir::{Error, Function, Qualifiers, Type, Value, Variable};

use crate::binary::Result;
use crate::function::ScopeId;

/// A value, as the reader knows it.
#[derive(Clone, Copy)]
pub(crate) struct Known {
    pub(crate) value: Value,
    /// The region that it can be used in as it is.
    pub(crate) scope: ScopeId,
    /// Its type in SPIR-V, which may have a layout that the value lacks, or be an untyped pointer.
    pub(crate) declared: Type,
    /// What accesses through it inherit from its variable and members.
    pub(crate) qualifiers: Qualifiers,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Meaning {
    #[default]
    Undefined,
    Type(Type),
    FunctionType,
    Value(Known),
    /// A variable, with its latest deref. Until it has one, the value is null and the scope is never open.
    Variable(Variable, Known),
    Function(Function),
    /// An index into the reader's blocks.
    Label(u32),
    /// An index into the reader's strings.
    String(u32),
    ExtendedSet(ExtendedSet),
    DecorationGroup,
    /// The result of a `void` instruction, or debug information that is dropped.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtendedSet {
    Glsl,
    /// Dropped, but for line numbers.
    ShaderDebugInfo,
    /// Dropped.
    OtherDebugInfo,
    /// Kept as intrinsics. It holds the index of its name in the reader's strings.
    Other(u32),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub(crate) meaning: Meaning,
    /// Its latest name or decoration, as an index plus one; 0 for none.
    pub(crate) notes: u32,
}

/// Two levels, so that a small module with a huge bound touches little memory.
pub(crate) struct Ids {
    /// For each id, its index in `entries`. Index 0 is a blank that all unseen ids share.
    slots: Vec<u32>,
    entries: Vec<Entry>,
}

impl Ids {
    pub(crate) fn new(bound: u32, word_count: usize) -> Self {
        let mut entries = Vec::with_capacity((bound as usize).min(word_count / 2) + 1);
        entries.push(Entry::default());
        Self { slots: vec![0; bound as usize], entries }
    }

    #[inline]
    pub(crate) fn get(&self, id: u32) -> &Entry {
        &self.entries[self.slots.get(id as usize).map_or(0, |&slot| slot as usize)]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: u32) -> Result<&mut Entry> {
        let Some(slot) = self.slots.get_mut(id as usize).filter(|_| id != 0) else {
            return Err(refusal(id, "is not within the id bound"));
        };
        if *slot == 0 {
            *slot = self.entries.len() as u32;
            self.entries.push(Entry::default());
        }
        Ok(&mut self.entries[*slot as usize])
    }

    /// Gives an id its meaning, and says whether it has names or decorations.
    #[inline(always)]
    pub(crate) fn define(&mut self, id: u32, meaning: Meaning) -> Result<bool> {
        let entry = self.get_mut(id)?;
        if !matches!(entry.meaning, Meaning::Undefined) {
            return Err(refusal(id, "is defined twice"));
        }
        entry.meaning = meaning;
        Ok(entry.notes != 0)
    }

    #[inline]
    pub(crate) fn ty(&self, id: u32) -> Result<Type> {
        match self.get(id).meaning {
            Meaning::Type(ty) => Ok(ty),
            _ => Err(self.is_not(id, "a type")),
        }
    }

    pub(crate) fn function(&self, id: u32) -> Result<Function> {
        match self.get(id).meaning {
            Meaning::Function(function) => Ok(function),
            _ => Err(self.is_not(id, "a function")),
        }
    }

    pub(crate) fn variable(&self, id: u32) -> Result<Variable> {
        match self.get(id).meaning {
            Meaning::Variable(variable, _) => Ok(variable),
            _ => Err(self.is_not(id, "a variable")),
        }
    }

    #[cold]
    pub(crate) fn is_not(&self, id: u32, wanted: &str) -> Error {
        match self.get(id).meaning {
            Meaning::Undefined => refusal(id, "is not defined before it is used"),
            _ => Error::invalid(format!("%{id} is not {wanted}")),
        }
    }
}

#[cold]
fn refusal(id: u32, cause: &str) -> Error {
    Error::invalid(format!("%{id} {cause}"))
}
