//! Expands a kernel's conversions to floats that round up, down or toward zero.
//!
//! ```text
//! %y: f32 = utof %x [rounding(down)]  =>  %near: f32 = utof %x
//!                                         %is_above = ugt (ftou %near), %x
//!                                         %y: f32 = bitcast (isub (bitcast %near), (select %is_above, 1, 0))
//! ```
//!
//! The device's own conversion gives one of the two floats around the operand. Converting that back is exact, and shows
//! which. If it is the wrong one, the other is one away in the bits of the magnitude, even from infinity.

use tepui_ir::{AluOp, Builder, Flags, Module, Op, Progress, Rounding, Type, Value};

/// Replaces a kernel's conversions to floats under a directed rounding mode with code that needs no mode.
pub fn expand_directed_conversions(module: &mut Module) -> Progress {
    if !module.is_kernel() || !module.may_have_flags(Flags::MODES) {
        return Progress::Unchanged;
    }
    let (mut progress, mut walk) = (Progress::Unchanged, module.walk());
    while let Some(inst) = walk.next(module) {
        let flags = module.flags(inst);
        let (Op::Alu(op @ (AluOp::FConvert | AluOp::UToF | AluOp::SToF)), Some(mode)) =
            (module.op(inst), flags.rounding())
        else {
            continue;
        };
        let (x, ty) = (module.operand(inst, 0), module.type_of(module.result(inst)));
        let is_ieee = [Type::F16, Type::F32, Type::F64].contains(&module.types().scalar(ty));
        if !is_ieee || !matches!(mode, Rounding::TowardZero | Rounding::Up | Rounding::Down) {
            continue;
        }
        module.set_flags(inst, flags.with_rounding(None));
        progress = Progress::Changed;
        if op != AluOp::FConvert || module.types().bits(module.type_of(x)) > module.types().bits(ty) {
            let b = &mut Builder::before(module, inst);
            b.use_flags(Flags::EXACT);
            let rounded = convert(b, op, x, ty, mode);
            module.replace(inst, &[rounded]);
        }
    }
    progress
}

fn convert(b: &mut Builder<'_>, op: AluOp, x: Value, ty: Type, mode: Rounding) -> Value {
    let near = b.typed(op, &[x], ty);
    let (is_above, is_below) = compare(b, op, near, x);
    let width = b.types().bits(ty);
    let words = b.types_mut().unsigned_like(ty, width);
    let bits = b.bitcast(near, words);
    let is_negative = b.slt(bits, 0);
    let [stay, outward, inward] = [0, 1, -1].map(|step| b.const_int(words, step));
    let (is_wrong, step) = match mode {
        Rounding::Up => (is_below, b.select(is_negative, inward, outward)),
        Rounding::Down => (is_above, b.select(is_negative, outward, inward)),
        _ => (b.select(is_negative, is_below, is_above), inward),
    };
    let step = b.select(is_wrong, step, stay);
    let moved = b.iadd(bits, step);
    b.bitcast(moved, ty)
}

/// Whether `near`, which `op` made of `x`, is greater than `x`, and whether it is less.
fn compare(b: &mut Builder<'_>, op: AluOp, near: Value, x: Value) -> (Value, Value) {
    let from = b.type_of(x);
    if op == AluOp::FConvert {
        let back = b.typed(op, &[near], from);
        return (b.fgt(back, x), b.flt(back, x));
    }
    // Rounding may have left the integer's range. A limit that a half cannot hold becomes infinity.
    let is_signed = op == AluOp::SToF;
    let limit = f64::from(b.types().bits(from) - u32::from(is_signed)).exp2();
    let (overflows, underflows) = (b.fge(near, limit), b.feq(near, f64::NEG_INFINITY));
    let (is_outside, ty) = (b.or(overflows, underflows), b.type_of(near));
    let zero = b.const_zero(ty);
    let within = b.select(is_outside, zero, near);
    let back = b.typed(if is_signed { AluOp::FToS } else { AluOp::FToU }, &[within], from);
    let (is_greater, is_less) =
        if is_signed { (b.sgt(back, x), b.slt(back, x)) } else { (b.ugt(back, x), b.ult(back, x)) };
    (b.select(is_outside, overflows, is_greater), b.select(is_outside, underflows, is_less))
}
