//! SPIR-V has no execution mode for sample shading. An entry point asks for it by listing a `SampleId` input.

use tepui_ir::{BuiltIn, Capability, DecorationKind, Mode, Module, Progress, Type, Variable, VariableData};

use crate::module::states_its_needs;

/// Replaces an entry point's [`sample_shading`](tepui_ir::EntryPoint::sample_shading) with a `SampleId` input.
pub fn declare_sample_id(module: &mut Module) -> Progress {
    if !module.entry_points().iter().any(|entry| entry.sample_shading) {
        return Progress::Unchanged;
    }
    let is_sample_id =
        |data: &VariableData| data.mode == Mode::Input && data.attributes.built_in == Some(BuiltIn::SampleId);
    let declared = module.variables().find(|(_, data)| is_sample_id(data)).map(|(variable, _)| variable);
    let input = declared.unwrap_or_else(|| add_sample_id(module));
    let mut entries = std::mem::take(module.entry_points_mut());
    for entry in entries.iter_mut().filter(|entry| entry.sample_shading) {
        entry.sample_shading = false;
        if !entry.interface.iter().any(|&listed| is_sample_id(&module[listed])) {
            entry.interface.push(input);
        }
    }
    *module.entry_points_mut() = entries;
    Progress::Changed
}

fn add_sample_id(module: &mut Module) -> Variable {
    // For any other module the writer infers the capability from the built-in.
    let environment = module.environment_mut();
    if states_its_needs(environment) && !environment.has(Capability::SampleRateShading) {
        environment.capabilities.push(Capability::SampleRateShading);
    }
    let mut data = VariableData::new("gl_SampleID", Mode::Input, Type::I32).built_in(BuiltIn::SampleId);
    data.attributes.decorations.push(DecorationKind::Flat.into());
    module.add_variable(data)
}
