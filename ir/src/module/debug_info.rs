//! The names of values, and the source locations of instructions. The side tables hold only indices, so they are small,
//! and copying code copies no string.

use std::num::NonZeroU32;

use super::Module;
use super::interning::InternTable;
use crate::{Inst, Location, Name, SideTable, SourceLoc, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct DebugInfo {
    /// For each value that has a name, one more than its index in `names`.
    name_of: SideTable<Value, u32>,
    names: Vec<Name>,
    no_name: Name,
    location_of: SideTable<Inst, Option<SourceLoc>>,
    pub(super) locations: InternTable<Location>,
}

crate::reusable!(DebugInfo { name_of, names, no_name, location_of, locations });

impl DebugInfo {
    #[inline(always)]
    pub(super) fn has_name(&self, value: Value) -> bool {
        self.name_of[value] != 0
    }

    #[inline]
    pub(super) fn copy_name(&mut self, from: Value, to: Value) {
        if self.has_name(from) {
            self.name_of[to] = self.name_of[from];
        }
    }

    pub(super) fn retain_names(&mut self, keep: impl Fn(Value) -> bool) {
        self.name_of.retain(keep);
    }
}

impl Module {
    /// The name of a value, which is empty if it has none.
    #[inline]
    pub fn name(&self, value: Value) -> &Name {
        let info = &self.debug_info;
        info.name_of[value].checked_sub(1).map_or(&info.no_name, |index| &info.names[index as usize])
    }

    /// Whether a value has a name.
    #[inline]
    pub fn has_name(&self, value: Value) -> bool {
        self.debug_info.has_name(value)
    }

    /// Names a value.
    pub fn set_name(&mut self, value: Value, name: impl Into<Name>) {
        let (info, name) = (&mut self.debug_info, name.into());
        if name.is_empty() {
            info.name_of.take(value);
        } else {
            info.names.push(name);
            info.name_of[value] = info.names.len() as u32;
        }
    }

    /// Takes the name from a value that is being replaced, and gives it to the new one unless that has its own.
    #[cold]
    pub(super) fn hand_on_name(&mut self, old: Value, new: Value) {
        let name = self.debug_info.name_of.take(old);
        if !self.has_name(new) && self.constant(new).is_none() {
            self.debug_info.name_of[new] = name;
        }
    }

    /// The place in the source that an instruction came from.
    #[inline]
    pub fn location(&self, inst: Inst) -> Option<&Location> {
        self.source_loc(inst).map(|handle| &self[handle])
    }

    /// Records where an instruction came from.
    pub fn set_location(&mut self, inst: Inst, location: Location) {
        let handle = self.intern_location(location);
        self.set_source_loc(inst, handle);
    }

    /// The handle of a location, which is the same for equal ones.
    pub fn intern_location(&mut self, location: Location) -> SourceLoc {
        SourceLoc(NonZeroU32::MIN.saturating_add(self.debug_info.locations.intern(location)))
    }

    /// The handle of an instruction's [location](Self::location), which is quicker to compare and to copy.
    #[inline]
    pub fn source_loc(&self, inst: Inst) -> Option<SourceLoc> {
        self.debug_info.location_of[inst]
    }

    /// Records where an instruction came from, by the handle of that location.
    pub fn set_source_loc(&mut self, inst: Inst, location: SourceLoc) {
        self.debug_info.location_of[inst] = Some(location);
    }

    /// Drops every name but those of entry points, and all that refers to the source: lines, text, source-level
    /// debug information, HLSL's semantics and type names, and the extensions that only those need.
    pub fn strip_debug_info(&mut self) {
        self.strip_source_debug();
        // The locations themselves stay, since a builder may hold the handle of one.
        let locations = std::mem::take(&mut self.debug_info.locations);
        self.debug_info = DebugInfo { locations, ..DebugInfo::default() };
        self.environment.sources.clear();
        self.types.strip_names();
        self.variables.values_mut().for_each(|variable| variable.name = Name::default());
        self.functions.values_mut().for_each(|function| function.name = Name::default());
    }
}

impl std::ops::Index<SourceLoc> for Module {
    type Output = Location;

    #[inline]
    fn index(&self, handle: SourceLoc) -> &Location {
        &self.debug_info.locations.rows[handle.0.get() as usize - 1]
    }
}
