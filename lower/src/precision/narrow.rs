//! Computes relaxed operations in 16 bits.
//!
//! ```text
//! %lit = fmul %albedo, %light [relaxed]  =>  %a: f16 = fconvert %albedo
//! %sum = fadd %lit, 0.5 [relaxed]            %l: f16 = fconvert %light
//! store %out, %sum                           %lit = fmul %a, %l
//!                                            %sum = fadd %lit, f16(0.5)
//!                                            %wide: f32 = fconvert %sum
//!                                            store %out, %wide
//! ```
//!
//! [`Webs`] chooses the values, phis among them, and each is given the 16-bit type in place. An operand is then
//! converted only where it enters or leaves a web, once in each region that needs it.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{
    AluOp, Builder, Capability, Constant, Flags, Module, Progress, SideTable, Type, Value, Values,
};

use super::Precision;
use super::webs::Webs;

/// Makes [relaxed](Flags::RELAXED) arithmetic on `f32` and 32-bit integers 16-bit, with the moves and phis between.
///
/// An operation stays in 32 bits if it has a constant that 16 bits cannot hold, or a rounding or denormal mode. So do
/// those on matrices, and integer divisions, shifts and bit counts. A module that declares capabilities gains
/// `Float16` or `Int16`. Run `variables-to-ssa` first, since memory keeps its types.
pub fn narrow_relaxed(module: &mut Module, precision: &Precision) -> Progress {
    if !module.may_have_flags(Flags::RELAXED) {
        return Progress::Unchanged;
    }
    module.infer_flags();
    let Webs { values, flows } = Webs::of(module, precision);
    if values.is_empty() {
        return Progress::Unchanged;
    }
    let mut wide_types = SideTable::<Value, Option<Type>>::new();
    for value in values {
        let wide = module.type_of(value);
        if let Some(narrow) = narrow_type(module, wide) {
            wide_types[value] = Some(wide);
            module.set_type(value, narrow);
        }
        // A promise not to wrap was made of 32 bits.
        module.set_value_flags(value, module.value_flags(value) - Flags::RELAXED - Flags::PROMISES);
    }
    let takes_narrow: FxHashSet<_> = flows.iter().map(|flow| (flow.inst, flow.index)).collect();
    let (mut converted, mut walk) = (FxHashMap::default(), module.walk());
    while let Some(inst) = walk.next(module) {
        for (index, &operand) in module.operands(inst).iter().enumerate() {
            let wanted = match (wide_types[operand], takes_narrow.contains(&(inst, index))) {
                (None, true) => narrow_type(module, module.type_of(operand)),
                (wide, false) => wide,
                (Some(_), true) => None,
            };
            let Some(ty) = wanted else { continue };
            let value = *converted.entry((operand, module.parent(inst))).or_insert_with(|| {
                let b = &mut Builder::before(module, inst);
                b.disinherit();
                convert(b, operand, ty)
            });
            module.set_operand(inst, index, value);
        }
    }
    // The entry points may have modes for `f16`.
    module.infer_flags();
    Progress::Changed
}

/// The 16-bit form of a type, if it has one. The module is given the capability for it.
fn narrow_type(module: &mut Module, wide: Type) -> Option<Type> {
    let (scalar, capability) = match module.types().scalar(wide) {
        Type::F32 => (Type::F16, Capability::Float16),
        Type::I32 => (Type::I16, Capability::Int16),
        Type::U32 => (Type::U16, Capability::Int16),
        _ => return None,
    };
    module.environment_mut().require(capability);
    Some(module.types_mut().with_scalar(wide, scalar))
}

/// A value in another width. An integer is extended as the signedness of its type says, which is SPIR-V's rule.
pub(super) fn convert(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let lane_type = b.types().scalar(ty);
    match b.constant(value).cloned() {
        Some(Constant::Undef) => b.undef(ty),
        Some(Constant::Composite(lanes)) => {
            let lanes: Values = lanes.iter().map(|&lane| convert(b, lane, lane_type)).collect();
            b.const_composite(ty, &lanes)
        }
        _ if b.types().is_float(ty) => match b.as_float(value).and_then(|number| b.const_float(ty, number)) {
            Some(constant) => constant,
            None => b.typed(AluOp::FConvert, &[value], ty),
        },
        _ if b.types().is_signed(ty) => b.sign_extend(value, ty),
        _ => b.zero_extend(value, ty),
    }
}
