//! Variables that change what a pipeline does by being declared, whether or not any code uses them.
//!
//! Vulkan counts a variable in an entry point's interface as statically used. An unread `SampleId` input still makes
//! a fragment shader run once for each sample, and an unwritten output still takes its place in a transform feedback
//! buffer. A pass that removes variables asks [`Module::needed_by_presence`] first.

use super::Module;
use crate::analysis::CallGraph;
use crate::{
    Attributes, BuiltIn, DecorationKind, Error, ExecutionModeKind, Function, Mode, Op, SideTable, Stage,
    Variable, VariableData,
};

/// The built-in inputs that have a value for each sample.
const PER_SAMPLE: [BuiltIn; 4] = [
    BuiltIn::SampleId,
    BuiltIn::SamplePosition,
    BuiltIn::BaryCoordSmoothSampleAMD,
    BuiltIn::BaryCoordNoPerspSampleAMD,
];

/// The built-in outputs for which Vulkan's fixed functions ask whether the interface includes them.
const OVERRIDES: [BuiltIn; 7] = [
    BuiltIn::Layer,
    BuiltIn::ViewportIndex,
    BuiltIn::ViewportMaskNV,
    BuiltIn::PrimitiveShadingRateKHR,
    BuiltIn::SampleMask,
    BuiltIn::FragDepth,
    BuiltIn::FragStencilRefEXT,
];

/// The intrinsics whose last operand is the location of a variable, and the modes that it may be in.
const BY_LOCATION: [(&str, [Mode; 2]); 3] = [
    ("spv.TraceNV", [Mode::RayPayload, Mode::IncomingRayPayload]),
    ("spv.TraceMotionNV", [Mode::RayPayload, Mode::IncomingRayPayload]),
    ("spv.ExecuteCallableNV", [Mode::CallableData, Mode::IncomingCallableData]),
];

impl Module {
    /// The variables that must stay even if no instruction names them.
    ///
    /// | Variable | What it does by being there |
    /// |---|---|
    /// | A [per-sample input](Self::is_per_sample_input) | Makes the shader run once for each sample |
    /// | An output with an offset, under the `Xfb` mode | Sets the stride and the use of a transform feedback buffer |
    /// | A `PassthroughNV` input | Is copied to the next stage |
    /// | An output such as `Layer`, `SampleMask` or `FragDepth` | Takes the place of the pipeline's own value |
    /// | A payload or callable data whose location an NV instruction gives | Is handed to the shader that is called |
    /// | An [indirect](VariableData::indirect) buffer in an interface | Has its descriptor read by the driver's code |
    ///
    /// A block counts if any of its members does.
    pub fn needed_by_presence(&self) -> Vec<Variable> {
        let mut modes = self.entry_points.iter().flat_map(|entry| &entry.modes);
        let captures = modes.any(|mode| mode.kind == ExecutionModeKind::Xfb);
        let (mut locations, mut needed) = (None, Vec::new());
        for (variable, data) in self.variables() {
            let has = |kind| self.declares(data, |own| own.decoration(kind).is_some());
            let is_needed = match data.mode {
                Mode::Input => self.is_per_sample_input(variable) || has(DecorationKind::PassthroughNV),
                Mode::Output => {
                    let members = self.types.members(self.types.without_arrays(data.ty));
                    let has_offset =
                        || has(DecorationKind::Offset) || members.iter().any(|it| it.offset.is_some());
                    captures && has_offset() || self.declares(data, |own| is_one_of(own, &OVERRIDES))
                }
                mode if BY_LOCATION.iter().any(|(_, modes)| modes.contains(&mode)) => {
                    let named = locations.get_or_insert_with(|| self.named_locations());
                    let is_named = |location| named.binary_search(&(mode, location)).is_ok();
                    data.attributes.location.is_some_and(|own| is_named(Some(own.into())) || is_named(None))
                }
                _ => false,
            };
            needed.extend(is_needed.then_some(variable));
        }
        let listed = self.entry_points.iter().flat_map(|entry| &entry.interface);
        needed.extend(listed.filter(|&&variable| self[variable].indirect));
        needed
    }

    /// Whether a fragment shader that has this input runs once for each sample: it or a member of its block is
    /// decorated `Sample`, or is a built-in such as `SampleId` or `SamplePosition`.
    pub fn is_per_sample_input(&self, variable: Variable) -> bool {
        let is_per_sample = |own: &Attributes| {
            is_one_of(own, &PER_SAMPLE) || own.decoration(DecorationKind::Sample).is_some()
        };
        self[variable].mode == Mode::Input && self.declares(&self[variable], is_per_sample)
    }

    /// Makes each fragment entry point whose code names a [per-sample input](Self::is_per_sample_input) list one in its
    /// interface, so that it still runs for each sample once that code is gone.
    ///
    /// A module from SPIR-V lists them already. The optimizer and the lowering of inputs call this first.
    ///
    /// # Errors
    ///
    /// If a function calls itself.
    pub fn list_per_sample_inputs(&mut self) -> Result<(), Error> {
        if !self.variables().any(|(variable, _)| self.is_per_sample_input(variable)) {
            return Ok(());
        }
        // A built-in comes first, since a device may ignore a `Sample` input whose value is not needed.
        let rank = |input: &Variable| self[*input].attributes.built_in.is_some();
        let (calls, mut reached) = (CallGraph::new(self), SideTable::<Function, Option<Variable>>::new());
        for function in calls.callees_first(self.entry_points.iter().map(|entry| entry.function))? {
            let own = self.insts_within(self[function].body()).filter_map(|inst| self.op(inst).variable());
            let inherited = calls.callees(function).iter().filter_map(|&callee| reached[callee]);
            reached[function] =
                own.filter(|&it| self.is_per_sample_input(it)).chain(inherited).max_by_key(rank);
        }
        for entry in self.entry_points.iter_mut().filter(|entry| entry.stage == Stage::Fragment) {
            let unlisted = reached[entry.function].filter(|input| !entry.interface.contains(input));
            entry.interface.extend(unlisted);
        }
        Ok(())
    }

    /// Whether the test holds for the variable or for a member of its block.
    fn declares(&self, data: &VariableData, test: impl Fn(&Attributes) -> bool) -> bool {
        let members = self.types.members(self.types.without_arrays(data.ty));
        test(&data.attributes) || members.iter().any(|member| test(&member.attributes))
    }

    /// The locations that intrinsics give, sorted. `None` is one that a specialization constant may make any.
    fn named_locations(&self) -> Vec<(Mode, Option<u64>)> {
        let mut named = Vec::new();
        for inst in self.all_insts() {
            let Op::Intrinsic(row) = self.op(inst) else { continue };
            for (_, modes) in BY_LOCATION.iter().filter(|(name, _)| *name == &*self[row].name) {
                let location = self.iter_operands(inst).last().and_then(|location| self.as_bits(location));
                named.extend(modes.map(|mode| (mode, location)));
            }
        }
        named.sort_unstable();
        named
    }
}

fn is_one_of(attributes: &Attributes, built_ins: &[BuiltIn]) -> bool {
    attributes.built_in.is_some_and(|built_in| built_ins.contains(&built_in))
}
