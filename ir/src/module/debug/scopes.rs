//! The source function that an instruction is in, and the calls through which it was inlined.
//!
//! A [`Location`] names its innermost lexical scope. If its code has been inlined, it also names an
//! [`InlinedAt`](DebugKind::InlinedAt) node, which has the line and the scope of the call, and in turn the `InlinedAt`
//! of that call. Every pass hands locations on to the code that it makes, so only the inliner has to know of this.

use std::fmt;

use rustc_hash::FxHashMap;

use super::records::Anchor;
use super::{DebugKind, DebugNode, DebugOperand};
use crate::{Cursor, Inst, Location, Module, Name, SourceLoc};

/// What `DebugLine` says of a [`Location`] besides where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceRange {
    /// The [`DebugKind::Source`] of its file.
    pub source: DebugNode,
    /// Its last line.
    pub end_line: u32,
    /// Its last column, or 0 if that is not known.
    pub end_column: u32,
}

/// One frame of the call stack that the source program has at some instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DebugFrame {
    /// The name of the function, which is empty if it is not known.
    pub function: Name,
    /// The name of the file.
    pub file: Name,
    /// The line, or 0 if it is not known.
    pub line: u32,
    /// The column, or 0 if it is not known.
    pub column: u32,
    /// The innermost lexical scope.
    pub scope: Option<DebugNode>,
}

impl fmt::Display for DebugFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Location::new(self.file.clone(), self.line, self.column).fmt(f)?;
        if self.function.is_empty() { Ok(()) } else { write!(f, " in {}", self.function) }
    }
}

/// Where the code that replaces a call will start; see [`Module::begin_inlining`].
#[derive(Debug)]
pub struct InlineMark {
    anchor: Anchor,
    /// How many of the records there are the caller's own.
    own_records: usize,
}

impl Module {
    /// The call stack of the source program at a location: the function that it is in, and then each that this was
    /// inlined into.
    pub fn debug_frames(&self, location: &Location) -> Vec<DebugFrame> {
        let Location { ref file, line, column, scope, .. } = *location;
        let calls = self.inlined_calls(location.inlined_at).map(|call| {
            self.frame(&Name::default(), self[call].number(0).unwrap_or(0), 0, self[call].node(1))
        });
        std::iter::once(self.frame(file, line, column, scope)).chain(calls).collect()
    }

    /// A location as a message gives it: `a.frag:13 in shade, called from a.frag:17 in main`.
    pub fn describe_location(&self, location: &Location) -> String {
        self.debug_frames(location)
            .iter()
            .map(DebugFrame::to_string)
            .collect::<Vec<_>>()
            .join(", called from ")
    }

    fn frame(&self, file: &Name, line: u32, column: u32, scope: Option<DebugNode>) -> DebugFrame {
        // A parent comes before its child, unless the input is damaged.
        let mut scopes = std::iter::successors(scope, |&it| self[it].parent().filter(|&parent| parent < it));
        let function = scopes.find(|&it| self[it].kind == DebugKind::Function);
        let name_of =
            |node: Option<DebugNode>| node.and_then(|it| self[it].name()).cloned().unwrap_or_default();
        let file =
            if file.is_empty() { name_of(scope.and_then(|it| self[it].source())) } else { file.clone() };
        DebugFrame { function: name_of(function), file, line, column, scope }
    }

    /// An [`InlinedAt`](DebugKind::InlinedAt) node, and those of the calls further out.
    pub fn inlined_calls(&self, innermost: Option<DebugNode>) -> impl Iterator<Item = DebugNode> {
        std::iter::successors(innermost, |&call| self[call].node(2).filter(|&outer| outer < call))
    }

    /// Notes where the code that is about to be put before a call starts, for [`end_inlining`](Self::end_inlining).
    /// `None` if the module has no debug information.
    #[inline]
    pub fn begin_inlining(&self, call: Inst) -> Option<InlineMark> {
        let debug = self.source_debug.as_ref()?;
        let anchor = self.anchor(Cursor::Before(call));
        Some(InlineMark { anchor, own_records: debug.records.get(&anchor).map_or(0, |list| list.len()) })
    }

    /// Makes the code and the records between the mark and the call say that they were inlined there.
    #[cold]
    pub fn end_inlining(&mut self, mark: InlineMark, call: Inst) {
        let Some(&Location { line, scope: Some(scope), inlined_at, .. }) = self.location(call) else {
            return;
        };
        let operands = [DebugOperand::Number(line), DebugOperand::Node(scope)];
        let operands = operands.into_iter().chain(inlined_at.map(DebugOperand::Node)).collect();
        let site = self.add_debug_node(DebugKind::InlinedAt, operands);
        let mut inliner = Relocator { site, calls: FxHashMap::default() };

        inliner.records(self, mark.anchor, mark.own_records);
        let first = match mark.anchor {
            Anchor::Start(region) => self.first(region),
            Anchor::After(inst) => self.next(inst),
        };
        let mut pending: Vec<Inst> =
            std::iter::successors(first, |&inst| self.next(inst)).take_while(|&inst| inst != call).collect();
        while let Some(inst) = pending.pop() {
            if let Some(old) = self.source_loc(inst) {
                let new = inliner.location(self, old);
                self.set_source_loc(inst, new);
            }
            inliner.records(self, Anchor::After(inst), 0);
            for region in self.regions(inst).to_vec() {
                inliner.records(self, Anchor::Start(region), 0);
                pending.extend(self.insts(region));
            }
        }
    }
}

/// Adds one call to the outer end of the locations in an inlined body.
struct Relocator {
    site: DebugNode,
    /// What each call that had been inlined into that body has become.
    calls: FxHashMap<DebugNode, DebugNode>,
}

impl Relocator {
    fn location(&mut self, module: &mut Module, old: SourceLoc) -> SourceLoc {
        let mut location = module[old].clone();
        if location.scope.is_none() {
            return old;
        }
        let mut outer = self.site;
        for call in module.inlined_calls(location.inlined_at).collect::<Vec<_>>().into_iter().rev() {
            outer = *self.calls.entry(call).or_insert_with(|| {
                let operands =
                    module[call].operands.iter().take(2).cloned().chain([DebugOperand::Node(outer)]);
                module.add_debug_node(DebugKind::InlinedAt, operands.collect())
            });
        }
        location.inlined_at = Some(outer);
        module.intern_location(location)
    }

    fn records(&mut self, module: &mut Module, anchor: Anchor, skipped: usize) {
        let Some(mut list) = module.source_debug_mut().records.remove(&anchor) else { return };
        for record in list.range_mut(skipped.min(list.len())..) {
            record.location = record.location.map(|old| self.location(module, old));
        }
        module.source_debug_mut().records.insert(anchor, list);
    }
}
