//! Removes source-level debug information and HLSL's semantics, with the extensions that only they need.

use crate::{Argument, Decoration, DecorationKind, Location, Module, Version};

impl Module {
    /// Drops all that a driver may ignore but needs an extension to read: every non-semantic instruction, source-level debug
    /// information, and HLSL's semantics, type names and `CounterBuffer` decorations. Names and lines stay.
    pub fn strip_non_semantic(&mut self) {
        let views = self.views_in_any_order().filter(|view| self.is_non_semantic(view.inst));
        for inst in views.map(|view| view.inst).collect::<Vec<_>>() {
            let types: Vec<_> = self.results(inst).iter().map(|&result| self.type_of(result)).collect();
            let results: Vec<_> = types.into_iter().map(|ty| self.undef(ty)).collect();
            self.replace(inst, &results);
        }
        for data in self.variables.values_mut() {
            data.attributes.decorations.retain(|it| it.kind != DecorationKind::CounterBuffer);
        }
        self.strip_source_debug();
    }

    pub(in crate::module) fn strip_source_debug(&mut self) {
        if self.source_debug.take().is_some() {
            // A builder may hold the handle of a location, so the rows stay, without the nodes.
            self.debug_info
                .locations
                .change_rows(|it| *it = Location::new(it.file.clone(), it.line, it.column));
        }
        let (mut has_strings, mut has_counters) = (false, false);
        let mut strip = |decorations: &mut Vec<Decoration>| {
            decorations.retain(|it| {
                !matches!(it.kind, DecorationKind::UserSemantic | DecorationKind::UserTypeGOOGLE)
            });
            has_strings |=
                decorations.iter().flat_map(|it| &it.arguments).any(|it| matches!(it, Argument::Text(_)));
            has_counters |= decorations.iter().any(|it| it.kind == DecorationKind::CounterBuffer);
        };
        self.variables.values_mut().for_each(|data| strip(&mut data.attributes.decorations));
        self.functions.values_mut().for_each(|data| strip(&mut data.decorations));
        self.decorations.values_mut().for_each(&mut strip);
        self.decorations.retain(|_, decorations| !decorations.is_empty());
        self.types.struct_decorations_mut().for_each(strip);

        // SPIR-V 1.4 took in the two extensions' instructions and decorations.
        let is_old = self.environment.version < Version(1, 4);
        let is_needed = |extension: &str| match extension {
            "SPV_GOOGLE_hlsl_functionality1" => is_old && (has_counters || has_strings),
            "SPV_GOOGLE_decorate_string" => is_old && has_strings,
            "SPV_GOOGLE_user_type" | "SPV_KHR_relaxed_extended_instruction" => false,
            "SPV_KHR_non_semantic_info" => {
                self.views_in_any_order().any(|view| self.is_non_semantic(view.inst))
            }
            _ => true,
        };
        self.environment.extensions =
            self.environment.extensions.iter().filter(|it| is_needed(it)).cloned().collect();
    }
}
