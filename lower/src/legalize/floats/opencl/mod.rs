//! Expands the float functions of `OpenCL.std` into plain ops, for a machine that promises only what Vulkan does.
//!
//! ```text
//! %y = exp %x [exact]  =>  %k = round_even (%x / ln 2)
//!                          %r = %x - %k * ln 2, with that constant in two parts
//!                          %y = (a polynomial in %r) * 2 to the %k, or %x if that is NaN
//! ```
//!
//! Vulkan's `exp2`, `log2` and `sin` may be off by hundreds of times what OpenCL allows, and its `fma` may round twice,
//! so nothing here uses them. A function with an [exact] result works on a float's bits. Any other reduces its argument to a
//! small range, sums a Taylor series there, and selects the edge cases last. Where a step would lose bits, it is done on
//! [pairs](pair) of floats. Quotients and roots start from the device's estimate, and are refined. The number of terms
//! follows from the format, so the same code serves floats and doubles. Halves are computed as floats.

mod arcs;
mod circular;
mod exact;
mod exponential;
mod expr;
mod logarithm;
mod pair;
mod reduction;
mod roots;
mod special;

use tepui_ir::{AluOp, Error, FastMath, Flags, GrowthLimit, Inst, Module, OpenClFunction, Progress};
use tepui_ir::{Op, Rounding, Type, Value, Values};

use crate::legalize::rewrite::{RewriteState, Rewriter, list_insts_since};
use expr::{Context, Expr};

/// Expands the [`OpenClFunction`]s that a GPU lacks, or has with less precision or other edge cases than OpenCL's.
///
/// Those in `kept` are the target's own, and stay. So does an ALU op that allows [any identity](FastMath::TRANSFORM). ALU
/// ops count only while the module [is a kernel](Module::is_kernel), so run this before making a shader of it.
///
/// The new code is exact. It needs sums and products that round to nearest and keep infinities, NaN and signed zeros.
///
/// ```
/// use tepui_ir::{Builder, Module, OpenClFunction, Type};
///
/// let mut module = Module::new();
/// let function = module.add_function("f", &[Type::F32], Type::F32);
/// let mut b = Builder::in_function(&mut module, function);
/// let root = b.opencl(OpenClFunction::Cbrt, &[b.parameter(0)]);
/// b.return_(root);
///
/// tepui_lower::expand_opencl_std(&mut module, &[])?;
/// assert!(module.all_insts().all(|inst| OpenClFunction::of(&module, inst).is_none()));
/// # Ok::<(), tepui_ir::Error>(())
/// ```
///
/// # Errors
///
/// For a function on floats of another format than `f16`, `f32` and `f64`. The message names `OpenCL.std` and the function.
pub fn expand_opencl_std(module: &mut Module, kept: &[OpenClFunction]) -> Result<Progress, Error> {
    if !module.may_use_opencl_std() {
        return Ok(Progress::Unchanged);
    }
    module.infer_flags();
    let (mut progress, growth, mut walk) = (Progress::Unchanged, GrowthLimit::of(module), module.walk());
    while let Some(inst) = walk.next(module) {
        let Some(function) = to_expand(module, inst, kept) else { continue };
        let previous = module.previous(inst);
        let results = expand(module, inst, function, kept.contains(&OpenClFunction::Fma))
            .and_then(|results| growth.check(module).map(|()| results))
            .map_err(|error| module.error_at(inst, error))?;
        let mut built = Vec::new();
        list_insts_since(module, previous, inst, &mut built);
        for new in built {
            let flags = module.flags(new);
            if to_expand(module, new, kept).is_some() {
                // The device's own estimate is meant, and a second run must not expand it.
                module.set_flags(new, flags.with_fast_math(FastMath::ALGEBRAIC));
            } else if function == OpenClFunction::Mad {
                module.set_flags(new, flags.with_fast_math(flags.fast_math() | FastMath::CONTRACT));
            } else if module.computes_floats(new) {
                module.set_flags(new, flags.as_strict_as(Flags::EXACT));
            }
        }
        module.replace(inst, &results);
        progress = Progress::Changed;
    }
    Ok(progress)
}

/// The function that an instruction computes, unless it can stay as it is.
fn to_expand(module: &Module, inst: Inst, kept: &[OpenClFunction]) -> Option<OpenClFunction> {
    use AluOp::*;
    let function = OpenClFunction::of(module, inst).filter(|function| !kept.contains(function))?;
    match function.alu() {
        // Vulkan asks as much of these as OpenCL does.
        Some(Ceil | Floor | Trunc | RoundEven | FAbs | NMax | NMin | NClamp | FMax | FMin) => None,
        Some(Step | Mix | SmoothStep | Degrees | Radians) => None,
        Some(_) if module.flags(inst).fast_math().contains(FastMath::TRANSFORM) => None,
        _ => Some(function),
    }
}

/// Builds the results of an instruction just before it.
fn expand(module: &mut Module, inst: Inst, function: OpenClFunction, has_fma: bool) -> Result<Values, Error> {
    use OpenClFunction::*;
    let types_of = |values: &[Value]| values.iter().map(|&value| module.type_of(value)).collect::<Vec<_>>();
    let (mut operands, results) = (module.operands(inst), types_of(module.results(inst)));
    let is_alu = matches!(module.op(inst), Op::Alu(_));
    if !is_alu {
        function.check(module.types(), &types_of(&operands), &results)?;
    } else if ![Type::F16, Type::F32, Type::F64].contains(&module.types().scalar(results[0])) {
        return Err(refusal(function));
    }
    let mut state = RewriteState::default();
    let mut r = Rewriter::before(module, inst, &mut state);
    // These depend on the format's last bit, or are as simple in it as in any other.
    let stays_narrow = matches!(function, Fma | Fract | Nextafter | Nan | Copysign | Mad);
    for operand in operands.iter_mut() {
        if r.types().is_vector(results[0]) && r.types().is_scalar(r.type_of(*operand)) {
            let lanes = r.types().lanes(results[0]);
            *operand = r.splat(*operand, lanes);
        }
        if r.types().scalar(r.type_of(*operand)) == Type::F16 && !stays_narrow {
            let floats = r.shaped_like(Type::F32, *operand);
            *operand = r.fconvert(*operand, floats);
        }
    }
    let context = Context::new(r, has_fma);
    let operands: Vec<_> = operands.iter().map(|&operand| context.expr(operand)).collect();
    let values = match function {
        Modf => exact::modf(operands[0]).to_vec(),
        _ => vec![value(function, &operands)?],
    };
    Ok(values.into_iter().zip(results).map(|(value, ty)| as_result(value, ty)).collect())
}

/// A float rounded back to a half if the result is one, or an integer with the result's signedness.
fn as_result(value: Expr<'_>, ty: Type) -> Value {
    value.build(|r| {
        if r.type_of(value.value) == ty || r.types().is_int(ty) {
            return r.reinterpret(value.value, ty);
        }
        let inst = r.inst(AluOp::FConvert.into(), &[value.value], &[ty]);
        let flags = r.flags(inst).with_rounding(Some(Rounding::NearestEven));
        r.set_flags(inst, flags);
        r.result(inst)
    })
}

fn refusal(function: OpenClFunction) -> Error {
    Error::unsupported(format!("`{}` of OpenCL.std on a target that does not have it", function.name()))
}

/// The result of a function that has one.
fn value<'e>(function: OpenClFunction, operands: &[Expr<'e>]) -> Result<Expr<'e>, Error> {
    use OpenClFunction::*;
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    if let Some(estimate) = estimate(function, x, y) {
        return Ok(estimate);
    }
    Ok(match function.precise() {
        Mad => x * operands[1] + y,
        precise @ (Exp | Exp2 | Exp10 | Expm1) => exponential::exponential(precise, x),
        Sinh | Cosh | Tanh => exponential::hyperbolic(function, x),
        precise @ (Log | Log2 | Log10 | Log1p) => logarithm::logarithm(precise, x),
        Asinh | Acosh | Atanh => logarithm::inverse_hyperbolic(function, x),
        Pow => exponential::pow(x, y),
        Powr => exponential::powr(x, y),
        Pown | Rootn => exponential::integer_power(x, y, function == Rootn),
        Cbrt => exponential::integer_power(x, x.integer(3), true),
        Sqrt => roots::sqrt(x),
        Rsqrt => roots::rsqrt(x),
        Hypot => roots::hypot(x, y),
        Length => roots::length(x),
        Distance => roots::length(x - y),
        Normalize => roots::normalize(x),
        precise @ (Sin | Cos | Tan) => circular::of_radians(precise, x),
        Sinpi | Cospi | Tanpi => circular::of_half_turns(function, x),
        Asin | Acos | Atan | Atan2 | Asinpi | Acospi | Atanpi | Atan2pi => arcs::inverse(function, x, y),
        Erf | Erfc => special::error_function(function, x),
        Tgamma | Lgamma | LgammaR => special::gamma(function, x),
        _ => return exact::value(function, operands)?.ok_or_else(|| refusal(function)),
    })
}

/// The device's own op, for a function that asks no more than Vulkan promises of it.
fn estimate<'e>(function: OpenClFunction, x: Expr<'e>, y: Expr<'e>) -> Option<Expr<'e>> {
    use std::f64::consts::{LOG2_10, LOG10_2};

    use OpenClFunction::*;
    Some(match function {
        NativeDivide | HalfDivide => x / y,
        NativeRecip | HalfRecip => x.constant(1.0) / x,
        FastLength => x.unary(AluOp::Length),
        FastDistance => x.binary(AluOp::Distance, y),
        FastNormalize => {
            let square = x.binary(AluOp::Dot, x);
            (x * square.unary(AluOp::InverseSqrt).spread_like(x)).unless(square.eq(0.0), x)
        }
        // Vulkan has the rest only for floats.
        _ if x.bits() != 32 => return None,
        NativeExp10 => (x * LOG2_10).unary(AluOp::Exp2),
        NativeLog10 => x.unary(AluOp::Log2) * LOG10_2,
        NativePowr => (x.unary(AluOp::Log2) * y).unary(AluOp::Exp2),
        NativeCos | NativeSin | NativeTan | NativeExp | NativeExp2 | NativeLog | NativeLog2 | NativeSqrt
        | NativeRsqrt => x.unary(function.precise().alu()?),
        _ => return None,
    })
}
