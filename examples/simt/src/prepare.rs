//! The description of the machine, from which tepui picks the passes that leave a module with only what it has.

use std::sync::Arc;

use tepui::exec::{Descriptor, Job};
use tepui::ir::eval::OwnOp;
use tepui::ir::{Builder, Effects, Error, IntrinsicData, LaneType::Int, Op, Traits, Type, Value, Variable};
use tepui::lower::{AccessRequest, AccessShape, Base, Features, Resources, Target};
use tepui::opt::rules::{Rule, RuleSet};
use tepui::opt::{SpecValue, rules};
use tepui::{BackEnd, Options};

use crate::machine;

/// `slot` gives the low and high words of a buffer's address, and its size.
pub(crate) const DESCRIPTOR: &str = "simt.descriptor";

/// `a, b, c` give `a * b + c`.
pub(crate) static MULTIPLY_ADD: OwnOp = OwnOp::new("simt.multiply_add", &[Int(32); 3], Int(32), |lane| {
    Some(lane.bits(0) * lane.bits(1) + lane.bits(2))
})
.commutative();

static LATE_RULES: &[Rule] = rules! {
    (IAdd (IMul a b) c) => (#MULTIPLY_ADD a b c);
};

pub(crate) fn options(job: &Job, descriptors: Vec<Descriptor>) -> Result<Options, Error> {
    let mut back_end = BackEnd::default();
    back_end.resources = Some(Arc::new(DescriptorSlots(descriptors)));
    back_end.access_policy = Some(Arc::new(|_, request, _| one_integer(request)));
    back_end.subgroup_size = Some(job.subgroup_size);
    back_end.locals_to_selects = 16;
    // The machine runs only compute shaders, and has no images and no memory for constant data.
    (back_end.lower_stage_io, back_end.lower_handles, back_end.constant_data) = (false, false, false);

    let mut options = Options::default();
    options.spec = job.spec.iter().map(|(&id, &bits)| (id, SpecValue::Bits(bits))).collect();
    options.optimize = true;
    options.optimizer.remove_unused_interface = true;
    options.optimizer.rules = RuleSet::new().with_late(LATE_RULES)?;
    options.lower_io = Some("ubo=global2x32,ssbo=global2x32,global=global2x32,shared=offset16".parse()?);
    options.shape_accesses = Some("immediate=0..4095".parse()?);
    // The machine divides and has `fma`, but has neither `scale` nor `saturate`. Doubles are refused, not emulated.
    let needless = Features::INTEGER_DIVISION
        | Features::FLOAT_DIVISION
        | Features::FMA
        | Features::SCALE_SPLATS
        | Features::UNIT_CLAMPS
        | Features::DOUBLE_DIVISION
        | Features::SOFT_DOUBLES;
    options.legalize = Target::new(Features::all() - needless).with_policy(|module, inst, choice| {
        // Expand no op that has an instruction.
        if matches!(module.op(inst), Op::Alu(op) if machine::alu(op).is_some()) {
            choice.features -= Features::MIN_MAX | Features::BIT_COUNT | Features::EXTENDED_MULTIPLY;
        }
    });
    options.back_end = Some(back_end);
    Ok(options)
}

/// The job's descriptors, in the order of their slots.
struct DescriptorSlots(Vec<Descriptor>);

impl Resources for DescriptorSlots {
    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error> {
        let first = self.0.iter().position(|each| Some(each.binding) == b[variable].binding);
        let first = first.ok_or_else(|| Error::invalid("the job binds nothing to this buffer"))?;
        let element = b.zero_extend(element, Type::U32);
        let (slot, ty) = (b.iadd(element, first as u32), b.types_mut().vector(Type::U32, 3));
        // The result depends on the slot alone.
        let effects = Effects::new(Traits::PURE | Traits::KEEPS_UNIFORM);
        let descriptor = b.declare_intrinsic(IntrinsicData::new(DESCRIPTOR, 1, effects));
        let words = b.typed(Op::Intrinsic(descriptor), &[slot], ty);
        Ok(Base::Device { address: b.shuffle(words, words, &[0, 1]), size: b.extract(words, 2) })
    }
}

/// An access moves 1, 2 or 4 bytes, at a multiple of that.
fn one_integer(request: &AccessRequest) -> AccessShape {
    let scalar = match request.alignment.bytes().min(request.bytes) {
        1 => Type::U8,
        2 | 3 => Type::U16,
        _ => Type::U32,
    };
    AccessShape::new(scalar, 1)
}

#[test]
fn the_rules_are_right() -> Result<(), Error> {
    RuleSet::new().with_late(LATE_RULES)?.check()
}
