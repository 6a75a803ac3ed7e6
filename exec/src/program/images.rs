//! What a module declares of the images that its instructions reach.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Mode, Module, Op, Qualifiers, Value, Variable};

use super::Program;

/// The variable that an image comes from, if that is plain to see.
pub(crate) fn image_variable(module: &Module, image: Value) -> Option<Variable> {
    match module.produced_by(image)? {
        (Op::Load(_), operands) => DerefPath::root_variable(module, operands[0]),
        (Op::HandleAt(variable), _) => Some(variable),
        _ => None,
    }
}

impl Program<'_> {
    /// The qualifiers of the variables that one of the job's images is bound to. An image that has come through a call
    /// or a phi is known only so. One with no binding may be behind any variable.
    pub(crate) fn qualifiers_at_binding(&self, buffer: usize) -> Qualifiers {
        let binding = self.job.buffers[buffer].descriptor.map(|descriptor| descriptor.binding);
        let variables = self.module.variables().map(|(_, data)| data);
        variables
            .filter(|data| data.mode == Mode::Uniform && (binding.is_none() || data.binding == binding))
            .map(|data| data.attributes.qualifiers)
            .collect()
    }
}
