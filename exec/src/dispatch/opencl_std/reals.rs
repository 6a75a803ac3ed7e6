//! The functions of `OpenCL.std` on doubles. Those that C has are `libm`'s, with C99's edge cases, which OpenCL shares.
//! The others follow "Additional Requirements Beyond C99 TC2" in the OpenCL C specification.

use std::f64::consts::PI;

use tepui_ir::OpenClFunction::{self, *};

/// A function that takes one or two floats, gives a float, and does not depend on their format.
pub(super) fn of_floats(function: OpenClFunction, x: f64, y: f64) -> f64 {
    match function {
        Round => libm::round(x),
        Sign if x.is_nan() => 0.0,
        Sign if x == 0.0 => x,
        Sign => x.signum(),
        Maxmag | Minmag if x.abs() < y.abs() || x.abs() > y.abs() => {
            if (x.abs() > y.abs()) == (function == Maxmag) { x } else { y }
        }
        Maxmag => libm::fmaximum_num(x, y),
        Minmag => libm::fminimum_num(x, y),
        Fdim => libm::fdim(x, y),
        Remainder => libm::remainder(x, y),
        Frexp => libm::frexp(x).0,
        Logb if x == 0.0 => f64::NEG_INFINITY,
        Logb if !x.is_finite() => x.abs(),
        Logb => libm::ilogb(x).into(),
        HalfDivide | NativeDivide => x / y,
        HalfRecip | NativeRecip => x.recip(),
        Sqrt => libm::sqrt(x),
        Rsqrt => libm::sqrt(x).recip(),
        Cbrt => libm::cbrt(x),
        Hypot => libm::hypot(x, y),
        Pow => libm::pow(x, y),
        // It is `exp(y * log(x))`, and is NaN wherever that product is.
        Powr if (y * libm::log(x)).is_nan() => f64::NAN,
        Powr => libm::pow(x.abs(), y),
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        Exp10 => libm::pow(10.0, x),
        Expm1 => libm::expm1(x),
        Log => libm::log(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Sinpi => sin_cos_pi(x).0,
        Cospi => sin_cos_pi(x).1,
        Tanpi => sin_cos_pi(x).0 / sin_cos_pi(x).1,
        Atan2 => libm::atan2(x, y),
        Asinpi => libm::asin(x) / PI,
        Acospi => libm::acos(x) / PI,
        Atanpi => libm::atan(x) / PI,
        Atan2pi => libm::atan2(x, y) / PI,
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Tgamma => libm::tgamma(x),
        Lgamma => libm::lgamma(x),
        _ => unreachable!("`{}` is an ALU op, or takes other types", function.name()),
    }
}

/// A function that gives an integer.
pub(super) fn integer(function: OpenClFunction, x: f64, y: f64) -> i32 {
    match function {
        FrexpExponent if x.is_finite() => libm::frexp(x).1,
        // clang's `FP_ILOGBNAN` is not `libm`'s.
        Ilogb if x.is_nan() => i32::MAX,
        Ilogb => libm::ilogb(x),
        Remquo => libm::remquo(x, y).1 % 128,
        // At a pole the sign is 0.
        LgammaR if x > 0.0 || x != x.floor() => libm::lgamma_r(x).1,
        _ => 0,
    }
}

/// The sine and the cosine of `x` half turns. Whole quarter turns are taken off first, which is exact.
fn sin_cos_pi(x: f64) -> (f64, f64) {
    let within_turn = x.abs() % 2.0;
    let quarters = libm::rint(2.0 * within_turn);
    let (sin, cos) = libm::sincos((within_turn - quarters / 2.0) * PI);
    let (sin, cos) = [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quarters as usize % 4];
    // Adding 0 makes a zero positive.
    ((sin + 0.0) * x.signum(), cos + 0.0)
}

/// The `n`th root. The exponent is divided apart, since it would magnify the error of `1 / n`.
pub(super) fn root(x: f64, n: i32) -> f64 {
    let is_odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !is_odd) {
        return f64::NAN;
    }
    let (significand, exponent) = libm::frexp(x.abs());
    let fraction = libm::exp2(f64::from(exponent % n) / f64::from(n));
    let size = libm::ldexp(libm::pow(significand, f64::from(n).recip()) * fraction, exponent / n);
    if is_odd { size.copysign(x) } else { size }
}

/// The Euclidean length, which overflows only if the result does.
pub(super) fn length(vector: &[f64]) -> f64 {
    let has_nan = vector.iter().any(|lane| lane.is_nan());
    if has_nan { f64::NAN } else { vector.iter().fold(0.0, |length, &lane| libm::hypot(length, lane)) }
}

/// One lane of the vector's direction. Zero stays zero, and infinite lanes outweigh all others.
pub(super) fn normalized(vector: &[f64], lane: usize) -> f64 {
    let largest = vector.iter().fold(0.0, |largest, lane| lane.abs().max(largest));
    let scale = |&lane: &f64| if lane.is_infinite() { lane.signum() } else { lane / largest };
    match vector.iter().all(|&lane| lane == 0.0) {
        true => vector[lane],
        false => scale(&vector[lane]) / length(&vector.iter().map(scale).collect::<Vec<_>>()),
    }
}
