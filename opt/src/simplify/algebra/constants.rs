//! What the matcher asks about constants and their types.

use tepui_ir::{Constant, Module, Type, Types, Value};

/// Whether every lane of a constant passes the test. Undefined lanes do not.
pub(super) fn all_lanes(module: &Module, value: Value, test: &impl Fn(Value) -> bool) -> bool {
    match module.constant(value) {
        Some(Constant::Scalar(_) | Constant::Wide(_)) => test(value),
        // Aggregates are not searched, since nested ones can name one constant exponentially often.
        Some(Constant::Composite(_)) if module.types().is_aggregate(module.type_of(value)) => false,
        Some(Constant::Composite(lanes)) => lanes.iter().all(|&lane| all_lanes(module, lane, test)),
        _ => false,
    }
}

pub(super) fn is_defined_constant(module: &Module, value: Value) -> bool {
    all_lanes(module, value, &|_| true)
}

pub(super) fn is_normal(module: &Module, value: Value) -> bool {
    let is_normal_lane = |lane| {
        let least = if module.types().bits(module.type_of(lane)) == 16 { 6.2e-5 } else { 1.2e-38 };
        module.as_float(lane).is_some_and(|number| number.is_finite() && number.abs() >= least)
    };
    all_lanes(module, value, &is_normal_lane)
}

/// A scalar constant, or the one that a vector has in every lane.
pub(super) fn first_lane(module: &Module, value: Value) -> Option<Value> {
    match module.constant(value)? {
        Constant::Composite(lanes) => lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0]),
        _ => Some(value),
    }
}

pub(in crate::simplify) fn is_number(module: &Module, value: Value, number: f64) -> bool {
    let (types, ty) = (module.types(), module.type_of(value));
    let bits = module.as_bits(value).or_else(|| module.as_bits(first_lane(module, value)?));
    let Some(bits) = bits else { return false };
    match types.float_format(ty) {
        Some(format) => format.encode(number) == Some(bits),
        None if number.fract() != 0.0 => false,
        None => types.is_primitive(ty) && number as i64 as u64 & (u64::MAX >> (64 - types.bits(ty))) == bits,
    }
}

/// The constant that has the number in every lane. `None` if the type cannot have one.
pub(super) fn number_constant(module: &mut Module, ty: Type, number: f64) -> Option<Value> {
    if module.types().is_float(ty) {
        module.const_float(ty, number)
    } else {
        (module.types().is_primitive(ty) && number.fract() == 0.0)
            .then(|| module.const_int(ty, number as i64))
    }
}

/// Whether a scalar or a vector has lanes of this type, apart from signedness.
pub(super) fn has_lanes(types: &Types, ty: Type, scalar: Type) -> bool {
    types.same_but_for_sign(types.scalar(ty), scalar)
}
