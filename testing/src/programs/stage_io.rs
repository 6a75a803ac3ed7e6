//! The inputs and outputs of a vertex or a fragment shader.

use tepui_exec::Port;
use tepui_ir::{Argument, Decoration, DecorationKind, Mode, Stage, Type, Variable, VariableData};

use super::Features;
use super::declarations::{Declarer, random_primitive, random_type};

/// Whole quads, since a helper would have no record of its own.
pub(super) const GRAPHICS_INVOCATIONS: u32 = 20;

impl Declarer<'_> {
    /// The input that holds the invocation's index.
    pub(super) fn index_input(&mut self) -> Variable {
        let variable = self.port("id", Mode::Input, Type::U32, 0, 0);
        self.job
            .inputs
            .insert(Port::location(0, 0), (0..GRAPHICS_INVOCATIONS).flat_map(u32::to_le_bytes).collect());
        variable
    }

    pub(super) fn stage_io(&mut self) -> Vec<Variable> {
        if self.stage == Stage::GLCompute {
            return Vec::new();
        }
        let (features, mut variables) = (self.features & Features::FLOATS, Vec::new());
        for (name, mode) in [("input", Mode::Input), ("output", Mode::Output)] {
            // Only what passes from the vertex stage to the fragment stage may be a struct.
            let is_between_stages = (self.stage == Stage::Vertex) == (mode == Mode::Output);
            let types = self.module.types_mut();
            let element = random_primitive(types, self.rng, features);
            let ty = match is_between_stages {
                true => random_type(types, self.rng, features, 1),
                false => types.array(element, self.rng.u32(1..=3)),
            };
            // Two variables share a location.
            let pair = types.vector(Type::U32, 2);
            for (ty, location, component) in [(ty, 2, 0), (pair, 1, 0), (Type::U32, 1, 3)] {
                variables.push(self.port(name, mode, ty, location, component));
            }
        }
        variables
    }

    fn port(&mut self, name: &str, mode: Mode, ty: Type, location: u32, component: u32) -> Variable {
        let mut data = VariableData::new(name, mode, ty);
        data.attributes.location = Some(location);
        let mut decorate = |kind, arguments| data.attributes.decorations.push(Decoration { kind, arguments });
        if component != 0 {
            decorate(DecorationKind::Component, vec![Argument::Literal(component)]);
        }
        if mode == Mode::Input {
            if self.stage == Stage::Fragment {
                decorate(DecorationKind::Flat, Vec::new());
            }
            let bytes = self.bytes(4 * GRAPHICS_INVOCATIONS * self.scalars_in(ty));
            self.job.inputs.insert(Port::location(location, component), bytes);
        }
        self.module.add_variable(data)
    }

    fn scalars_in(&self, ty: Type) -> u32 {
        let types = self.module.types();
        let in_part = |index| self.scalars_in(types.part(ty, index).expect("it has that many parts"));
        types.part_count(ty).map_or(1, |count| (0..count).map(in_part).sum())
    }
}
