//! The passes that leave a module with only what the machine has.

use tepui::exec::{Descriptor, Job};
use tepui::ir::{AluOp, Builder, BuiltIn, Effects, Error, IntrinsicData, Op, Traits};
use tepui::ir::{Type, Value, Variable};
use tepui::lower::{self, AccessRequest, AccessShape, AddressFormats, Base, Features, LayoutRules, Target};
use tepui::opt::SpecValue;
use tepui::{Module, Options, Pipeline, Progress};

use crate::machine;

/// `slot` gives the low and high words of a buffer's address, and its size.
pub(crate) const DESCRIPTOR: &str = "simt.descriptor";
/// `a, b, c` give `a * b + c`.
pub(crate) const MULTIPLY_ADD: &str = "simt.multiply_add";

/// The built-ins that the machine has no special register for.
const DERIVED: &[BuiltIn] = {
    use BuiltIn as B;
    &[
        B::GlobalInvocationId,
        B::LocalInvocationIndex,
        B::NumSubgroups,
        B::SubgroupEqMask,
        B::SubgroupGeMask,
        B::SubgroupGtMask,
        B::SubgroupLeMask,
        B::SubgroupLtMask,
    ]
};

pub(crate) fn pipeline(job: &Job, descriptors: Vec<Descriptor>) -> Result<Pipeline, tepui::Error> {
    let mut options = Options::default();
    options.spec = job.spec.iter().map(|(&id, &bits)| (id, SpecValue::Bits(bits))).collect();
    options.optimizer.remove_unused_interface = true;
    let lanes = job.subgroup_size;

    let mut pipeline = Pipeline::new(options);
    pipeline.validate_each(cfg!(debug_assertions));
    pipeline.push_named("specialize")?.push_named("specialize-to-defaults")?;
    pipeline.push_named("inline-all-functions")?.push_named("optimize")?;

    // Derefs go, mode by mode. Locals come last, since they may hold pointers into the others.
    pipeline.push("system-values", |module| lower::lower_system_values(module, DERIVED));
    pipeline.push("memory", move |module| lower_memory(module, &descriptors)).push_named("optimize")?;
    pipeline.push("small-locals", |module| lower::locals_to_selects(module, 16)).push_named("optimize")?;
    pipeline.push("large-locals", |module| lower::locals_to_scratch(module, &LayoutRules::default()));

    // Then operations and types shrink to the machine's.
    pipeline.push("subgroups", move |module| lower::lower_subgroup_ops(module, lanes, |_| false));
    pipeline.push("accesses", shape_accesses).push("legalize", legalize).push_named("optimize")?;

    // The optimizer would undo these, or be hindered by them.
    pipeline.push("offsets", |module| lower::fold_offsets(module, |_| 0..=4095));
    pipeline.push("multiply-add", fuse_multiply_add).push_named("remove-dead-code")?;
    pipeline.push_named("reduce-control-flow")?;
    Ok(pipeline)
}

/// Calls one of the machine's intrinsics. Both depend on their operands alone.
fn call(b: &mut Builder<'_>, name: &str, operands: &[Value], ty: Type) -> Value {
    let effects = Effects::new(Traits::PURE | Traits::KEEPS_UNIFORM);
    let intrinsic = b.declare_intrinsic(IntrinsicData::new(name, operands.len(), effects));
    b.typed(Op::Intrinsic(intrinsic), operands, ty)
}

fn fuse_multiply_add(module: &mut Module) -> Result<Progress, Error> {
    Ok(module.rewrite(|b, inst| {
        let [x, y] = b.operands_if(inst, AluOp::IAdd)?;
        let product = |product, addend| Some((b.match_alu(product, AluOp::IMul)?, addend));
        let ([left, right], addend) = product(x, y).or_else(|| product(y, x))?;
        Some(call(b, MULTIPLY_ADD, &[left, right, addend], b.type_of(b.result(inst))))
    }))
}

fn lower_memory(module: &mut Module, descriptors: &[Descriptor]) -> Result<Progress, Error> {
    let formats: AddressFormats =
        "ubo=global2x32,ssbo=global2x32,global=global2x32,shared=offset16".parse()?;
    let find_buffer = |b: &mut Builder<'_>, variable: Variable, element: Value| {
        let first = descriptors.iter().position(|each| Some(each.binding) == b[variable].binding);
        let first = first.ok_or_else(|| Error::invalid("the job binds nothing to this buffer"))?;
        let element = b.zero_extend(element, Type::U32);
        let (slot, ty) = (b.iadd(element, first as u32), b.types_mut().vector(Type::U32, 3));
        let words = call(b, DESCRIPTOR, &[slot], ty);
        Ok(Base::Device { address: b.shuffle(words, words, &[0, 1]), size: b.extract(words, 2) })
    };
    Ok(lower::assign_layout(module, formats.modes(), &LayoutRules::default())?
        | lower::lower_explicit_io_with(module, &formats, &find_buffer)?)
}

/// An access moves 1, 2 or 4 bytes, at a multiple of that.
fn shape_accesses(module: &mut Module) -> Result<Progress, Error> {
    lower::split_accesses(module, |_, request: &AccessRequest| {
        let scalar = match request.alignment.bytes().min(request.bytes) {
            1 => Type::U8,
            2 | 3 => Type::U16,
            _ => Type::U32,
        };
        AccessShape::new(scalar, 1)
    })
}

fn legalize(module: &mut Module) -> Result<Progress, Error> {
    let features = Features::all() - Features::SCALE_SPLATS;
    let target = Target::new(features).with_policy(|module, inst, choice| {
        // Expand no op that has an instruction.
        if matches!(module.op(inst), Op::Alu(op) if machine::alu(op).is_some()) {
            choice.features -= Features::MIN_MAX | Features::BIT_COUNT | Features::EXTENDED_MULTIPLY;
        }
    });
    lower::legalize(module, &target)
}
