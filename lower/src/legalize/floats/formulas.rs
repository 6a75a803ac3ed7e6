//! Float operations as the formulas from which Vulkan derives their precision, for any format.

use std::f64::consts::{LN_2, LOG2_E, PI};

use tepui_ir::{AluOp, FastMath, Value, Values};

use crate::legalize::rewrite::{Operation, Rewriter};

pub(in crate::legalize) fn by_formula(r: &mut Rewriter, alu: &Operation) -> Values {
    match alu.op {
        AluOp::Modf => split_fraction(r, alu.operands[0]).into(),
        op => formula(r, op, &alu.operands).into(),
    }
}

pub(in crate::legalize) fn remainder(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    let quotient = r.fdiv(a, b);
    let whole = if op == AluOp::FRem { r.trunc(quotient) } else { r.floor(quotient) };
    let taken = r.fmul(b, whole);
    r.fsub(a, taken)
}

pub(in crate::legalize) fn exact_comparison(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    r.keep_floats_exact();
    comparison(r, op, a, b)
}

pub(in crate::legalize) fn product_and_sum(r: &mut Rewriter, operands: &[Value]) -> Value {
    let product = r.fmul(operands[0], operands[1]);
    r.fadd(product, operands[2])
}

fn formula(r: &mut Rewriter, op: AluOp, operands: &[Value]) -> Value {
    use AluOp::*;
    let (a, ty) = (operands[0], r.type_of(operands[0]));
    let zero = r.const_zero(ty);
    match op {
        FClamp | NClamp => {
            let (raise, lower) = if op == FClamp { (FMax, FMin) } else { (NMax, NMin) };
            let raised = r.value(raise, &[a, operands[1]]);
            r.value(lower, &[raised, operands[2]])
        }
        // With a constant weight the other form is as short, and is exact at both ends.
        Mix if r.fast_math() == FastMath::all() && r.constant(operands[2]).is_none() => {
            let span = r.fsub(operands[1], a);
            let step = r.fmul(span, operands[2]);
            r.fadd(a, step)
        }
        Mix => {
            let rest = r.fsub(1.0, operands[2]);
            let (first, second) = (r.fmul(a, rest), r.fmul(operands[1], operands[2]));
            r.fadd(first, second)
        }
        Step => {
            let is_below = r.flt(operands[1], a);
            r.select(is_below, zero, 1.0)
        }
        SmoothStep => {
            let (along, span) = (r.fsub(operands[2], a), r.fsub(operands[1], a));
            let t = r.fdiv(along, span);
            let t = r.fclamp(t, 0.0, 1.0);
            let (square, twice) = (r.fmul(t, t), r.fadd(t, t));
            let slope = r.fsub(3.0, twice);
            r.fmul(square, slope)
        }
        FSign => {
            let (is_positive, is_negative) = (r.flt(zero, a), r.flt(a, zero));
            let not_negative = r.select(is_positive, 1.0, zero);
            r.select(is_negative, -1.0, not_negative)
        }
        Fract => {
            let whole = r.floor(a);
            r.fsub(a, whole)
        }
        Radians => r.fmul(a, PI / 180.0),
        _ => r.fmul(a, 180.0 / PI),
    }
}

/// The fraction and the whole part. A whole number's fraction is a zero of its sign, and so is infinity's.
fn split_fraction(r: &mut Rewriter, a: Value) -> [Value; 2] {
    r.keep_floats_exact();
    let whole = r.trunc(a);
    let (is_whole, fraction, finite) = (r.feq(a, whole), r.fsub(a, whole), r.fclamp(a, -1.0, 1.0));
    let zero = r.fmul(finite, 0.0);
    [r.select(is_whole, zero, fraction), whole]
}

/// Leaves `feq`, `flt`, `fge` and `fune`.
fn comparison(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    use AluOp::*;
    let opposite = match op {
        FLe => return r.fge(b, a),
        FGt => return r.flt(b, a),
        IsNan => return r.fune(a, a),
        IsInf => {
            let magnitude = r.fabs(a);
            return r.feq(magnitude, f64::INFINITY);
        }
        FNe => {
            let (is_less, is_greater) = (r.flt(a, b), r.flt(b, a));
            return r.or(is_less, is_greater);
        }
        FUEq => r.fne(a, b),
        FULt => r.fge(a, b),
        FULe => r.fgt(a, b),
        FUGt => r.fle(a, b),
        _ => r.flt(a, b),
    };
    r.not(opposite)
}

pub(in crate::legalize) fn exponential(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    use AluOp::*;
    match op {
        Exp | Pow => {
            let logarithm = if op == Exp { r.fmul(a, LOG2_E) } else { r.log2(a) };
            let exponent = if op == Exp { logarithm } else { r.fmul(logarithm, b) };
            r.exp2(exponent)
        }
        Log => {
            let binary = r.log2(a);
            r.fmul(binary, LN_2)
        }
        Tan => {
            let (sine, cosine) = (r.sin(a), r.cos(a));
            r.fdiv(sine, cosine)
        }
        Sinh | Cosh => {
            let negated = r.fneg(a);
            let (rising, falling) = (r.exp(a), r.exp(negated));
            let twice = if op == Sinh { r.fsub(rising, falling) } else { r.fadd(rising, falling) };
            r.fmul(twice, 0.5)
        }
        // In this form an overflow gives 1, not infinity over infinity.
        Tanh => {
            let twice = r.fadd(a, a);
            let rising = r.exp(twice);
            let sum = r.fadd(rising, 1.0);
            let shortfall = r.fdiv(2.0, sum);
            r.fsub(1.0, shortfall)
        }
        Asinh | Acosh => {
            // The magnitude keeps the sum from cancelling.
            let (square, magnitude, sign) = (r.fmul(a, a), r.fabs(a), r.fsign(a));
            let moved = r.fadd(square, if op == Asinh { 1.0 } else { -1.0 });
            let root = r.sqrt(moved);
            let sum = r.fadd(magnitude, root);
            let logarithm = r.log(sum);
            if op == Asinh { r.fmul(sign, logarithm) } else { logarithm }
        }
        _ => {
            let (above, below) = (r.fadd(1.0, a), r.fsub(1.0, a));
            let ratio = r.fdiv(above, below);
            let twice = r.log(ratio);
            r.fmul(twice, 0.5)
        }
    }
}
