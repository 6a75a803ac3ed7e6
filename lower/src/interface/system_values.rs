//! Replaces loads of built-in inputs with system values.
//!
//! ```text
//! var @id: input vec3<u32> [built_in(WorkgroupId)]  =>  %id: vec3<u32> = system_value WorkgroupId
//! %pointer = deref.var @id
//! %id = load %pointer
//! ```
//!
//! One walk finds the input variables that hold only system values. Each load from one becomes a `system_value`, or a
//! formula over other system values if the caller asked for that built-in to be derived. A load of a part extracts it
//! from the whole. The variables are then removed, unless something other than a deref names them.

use tepui_ir::{
    Attributes, Builder, BuiltIn, DecorationKind, Error, Mode, Module, Op, Progress, Qualifiers, SideTable,
    Stage, Type, Value, Variable,
};

use super::derive::Deriver;
use super::locations::is_from_earlier_stage;
use crate::util::chain::{Step, part_at, replace_accesses};

/// Replaces each load of a built-in input with a `system_value`, and removes its variable.
///
/// Those in `derived` are computed from others, for hardware that lacks them:
///
/// | Built-in | From |
/// |---|---|
/// | `GlobalInvocationId` | `WorkgroupId` and `LocalInvocationId` |
/// | `LocalInvocationIndex` | `LocalInvocationId`; if that is derived too, `SubgroupId`, `SubgroupSize` and `SubgroupLocalInvocationId` |
/// | `LocalInvocationId` | `LocalInvocationIndex` |
/// | `SubgroupId`, `SubgroupLocalInvocationId` | `LocalInvocationIndex` and `SubgroupSize` |
/// | `NumSubgroups` | `SubgroupSize` |
/// | The five subgroup masks | `SubgroupLocalInvocationId` and `SubgroupSize` |
///
/// The workgroup's size is the entry points' own, or the system value `WorkgroupSize` if they differ in it.
/// `HelperInvocation` becomes `is_helper`. Built-ins that are volatile, that are interpolated at a centroid or a
/// sample, or that an earlier stage wrote, are left for [`lower_stage_io`](crate::lower_stage_io).
///
/// An entry point that loses `SampleId` or `SamplePosition` gets [`sample_shading`](tepui_ir::EntryPoint::sample_shading).
///
/// # Errors
///
/// If one in `derived` is not in the table, or would be computed from itself.
pub fn lower_system_values(module: &mut Module, derived: &[BuiltIn]) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let deriver = Deriver::new(module, derived)?;
    let mut progress = Progress::Unchanged;
    let reads_derived =
        module.has_op(|op| matches!(op, Op::SystemValue(built_in) if derived.contains(built_in)));
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module).filter(|_| reads_derived) {
        if let Op::SystemValue(built_in) = module.op(inst)
            && derived.contains(&built_in)
        {
            let ty = module.type_of(module.result(inst));
            let value = deriver.value(&mut Builder::before(module, inst), built_in, ty);
            module.replace(inst, &[value.map_err(|error| module.error_at(inst, error))?]);
            progress = Progress::Changed;
        }
    }

    let inputs = BuiltInInputs::of(module);
    keep_sample_shading(module, &inputs)?;
    let replaced = replace_accesses(
        module,
        |_, variable| inputs.chosen[variable],
        |b, inst, chain| {
            let Op::Load(_) = b.op(inst) else { return Ok(None) };
            let (ty, own) = (b[chain.variable].ty, b[chain.variable].attributes.built_in);
            let (whole, steps) = match (own, &chain.steps[..]) {
                (Some(built_in), steps) => (deriver.value(b, built_in, ty)?, steps),
                (None, [Step::Fixed(index), steps @ ..]) => (member(b, &deriver, ty, *index)?, steps),
                (None, steps) => {
                    let count = b.types().members(ty).len() as u32;
                    let members = (0..count)
                        .map(|index| member(b, &deriver, ty, index))
                        .collect::<Result<Vec<_>, _>>()?;
                    let bare = b.types().bare(ty);
                    (b.construct(bare, &members), steps)
                }
            };
            Ok(Some(part_at(b, whole, steps)?.into()))
        },
    )?;
    progress |= replaced.into();
    module.retain_variables(|variable, _| {
        let is_gone = inputs.chosen[variable] && !inputs.named[variable];
        progress |= is_gone.into();
        !is_gone
    });
    Ok(progress)
}

/// Sets `sample_shading` on each entry point that runs for each sample because of an input that is about to be
/// removed.
fn keep_sample_shading(module: &mut Module, inputs: &BuiltInInputs) -> Result<(), Error> {
    module.list_per_sample_inputs()?;
    let mut entries = std::mem::take(module.entry_points_mut());
    for entry in entries.iter_mut().filter(|entry| entry.stage == Stage::Fragment) {
        entry.sample_shading |=
            entry.interface.iter().any(|&input| inputs.chosen[input] && module.is_per_sample_input(input));
    }
    *module.entry_points_mut() = entries;
    Ok(())
}

fn member(b: &mut Builder<'_>, deriver: &Deriver<'_>, block: Type, index: u32) -> Result<Value, Error> {
    let member = &b.types().members(block)[index as usize];
    let (built_in, ty) = (member.attributes.built_in.expect("a chosen block has only built-ins"), member.ty);
    deriver.value(b, built_in, ty)
}

/// Which input variables become system values.
struct BuiltInInputs {
    /// The variables that hold nothing but system values.
    chosen: SideTable<Variable, bool>,
    /// The variables that must stay, since something other than a deref names them.
    named: SideTable<Variable, bool>,
}

impl BuiltInInputs {
    fn of(module: &Module) -> Self {
        // In an intersection shader the ray's length changes with each reported hit, so it is not a system value.
        let intersects = module.entry_points().iter().any(|entry| entry.stage == Stage::IntersectionKHR);
        let is_system_value = |attributes: &Attributes| match attributes.built_in {
            Some(BuiltIn::HelperInvocation) => true,
            Some(BuiltIn::RayTmaxKHR | BuiltIn::HitTNV) if intersects => false,
            Some(built_in) => {
                // A system value does not say where in the pixel it is taken.
                let positions = [DecorationKind::Centroid, DecorationKind::Sample];
                !is_from_earlier_stage(built_in)
                    && positions.iter().all(|&kind| attributes.decoration(kind).is_none())
                    && !attributes.qualifiers.contains(Qualifiers::VOLATILE)
            }
            None => false,
        };
        let mut inputs = Self { chosen: SideTable::new(), named: SideTable::new() };
        for (variable, data) in module.variables().filter(|(_, data)| data.mode == Mode::Input) {
            let members = module.types().members(data.ty);
            inputs.chosen[variable] = is_system_value(&data.attributes)
                || !members.is_empty() && members.iter().all(|member| is_system_value(&member.attributes));
        }
        if !module.variables().any(|(variable, _)| inputs.chosen[variable]) {
            return inputs;
        }
        for view in module.views_in_any_order() {
            let inst = view.inst;
            match *view.op() {
                Op::DerefVar(_) | Op::Alu(_) => {}
                Op::Load(access) | Op::Copy(_, access)
                    if access.qualifiers.contains(Qualifiers::VOLATILE) =>
                {
                    let source = module.operand(inst, module.operand_count(inst) - 1);
                    let variable = tepui_ir::analysis::DerefPath::new(module, source).variable();
                    if let Some(variable) = variable {
                        inputs.chosen[variable] &=
                            module[variable].attributes.built_in == Some(BuiltIn::HelperInvocation);
                    }
                }
                op => module.for_each_named_variable(op, |variable| inputs.named[variable] = true),
            }
        }
        inputs
    }
}
