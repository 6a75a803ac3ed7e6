//! What the passes of this folder know of built-in inputs, both before and after those become system values.

use tepui_ir::{BuiltIn, Inst, Module, Op, Value};

/// A built-in input, or one lane of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BuiltInRead {
    pub(super) built_in: BuiltIn,
    pub(super) lane: Option<u32>,
}

impl BuiltInRead {
    /// What a `system_value` or a load reads.
    pub(super) fn by(module: &Module, inst: Inst) -> Option<Self> {
        let (pointer, lane) = match module.op(inst) {
            Op::SystemValue(built_in) => return Some(Self { built_in, lane: None }),
            Op::Load(_) => {
                let deref = module.producer(module.operand(inst, 0))?;
                match module.operands_if(deref, Op::DerefArray) {
                    Some([parent, index]) => {
                        (module.producer(parent)?, Some(module.as_bits(index)?.try_into().ok()?))
                    }
                    None => (deref, None),
                }
            }
            _ => return None,
        };
        let Op::DerefVar(variable) = module.op(pointer) else { return None };
        Some(Self { built_in: module[variable].attributes.built_in?, lane })
    }

    /// The same for a value, which may also be a lane that is extracted from the whole.
    pub(super) fn of(module: &Module, value: Value) -> Option<Self> {
        let inst = module.producer(value)?;
        let Op::Extract(lane) = module.op(inst) else { return Self::by(module, inst) };
        let whole = Self::by(module, module.producer(module.operand(inst, 0))?)?;
        Some(Self { lane: Some(lane), ..whole })
    }
}

/// The size of a workgroup along each axis, if every entry point has the same constant one.
pub(super) fn workgroup_size(module: &Module) -> Option<[u32; 3]> {
    let mut sizes = module.entry_points().iter().map(|entry| {
        let [x, y, z] = entry.workgroup_size?.map(|count| module.extent(count).fixed());
        Some([x?, y?, z?])
    });
    sizes.next()?.filter(|&first| sizes.all(|other| other == Some(first)))
}

/// The invocations in a workgroup of that [size](workgroup_size).
pub(super) fn workgroup_invocations(module: &Module) -> Option<u32> {
    workgroup_size(module)?.into_iter().try_fold(1, u32::checked_mul)
}
