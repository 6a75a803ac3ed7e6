//! Which constants may be given to an instruction of relaxed precision.

use tepui_ir::{Constant, Module, Value};

/// Whether a constant lies in the range that SPIR-V promises for `RelaxedPrecision`.
pub(super) fn fits_relaxed(module: &Module, constant: Value) -> bool {
    const LARGEST_FLOAT: f64 = 16384.0;
    if let Some(Constant::Composite(lanes)) = module.constant(constant) {
        return lanes.iter().all(|&lane| fits_relaxed(module, lane));
    }
    if let Some(number) = module.as_float(constant) {
        return number == 0.0 || (1.0 / LARGEST_FLOAT..LARGEST_FLOAT).contains(&number.abs());
    }
    // An op may read its operand with either signedness, so only a signed type is trusted to extend a sign.
    let least = if module.types().is_signed(module.type_of(constant)) { i16::MIN } else { 0 };
    module.as_signed(constant).is_some_and(|number| (least.into()..=i16::MAX.into()).contains(&number))
}
