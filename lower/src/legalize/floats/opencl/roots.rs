//! Square roots and lengths. Each scales its operands to lie near 1, so that no step overflows or meets a denormal.

use tepui_ir::AluOp;

use super::expr::Expr;
use super::pair::Pair;

/// A number in [1, 4), and the power of four that it must be multiplied by to give the positive `x`.
fn by_fours(x: Expr<'_>) -> [Expr<'_>; 2] {
    let [significand, exponent] = x.split();
    let exponent = exponent - 1;
    [significand * x.power_of_two((exponent & 1) + 1), exponent >> 1]
}

/// The square root, correctly rounded, as OpenCL asks of doubles.
pub(super) fn sqrt(x: Expr<'_>) -> Expr<'_> {
    let ([square, exponent], format) = (by_fours(x), x.format());
    let near = Pair::of(square).sqrt().high.to_bits();
    // The root may be one unit off. As integers the square less the root's square is small, so its low bits are enough.
    let root = near - format.power_of_two(-1);
    let whole = square.to_bits() & (format.least_normal() - 1) | format.least_normal();
    let excess = ((whole + whole).unless(square.lt(2.0), whole) << format.fraction_bits) - root * root;
    let (is_low, is_high) = (excess.binary(AluOp::SGt, root), excess.binary(AluOp::SLe, -root));
    let nearest = near.unless(is_low, near + 1).unless(is_high, near - 1).as_float();
    (nearest * x.power_of_two(exponent)).unless(x.eq(0.0) | !x.is_finite(), x).unless(x.lt(0.0), f64::NAN)
}

pub(super) fn rsqrt(x: Expr<'_>) -> Expr<'_> {
    let [square, exponent] = by_fours(x);
    let inverse = match x.bits() {
        // Vulkan's 2 ULP are OpenCL's too.
        32 => square.unary(AluOp::InverseSqrt),
        _ => (Pair::of(x.constant(1.0)) / Pair::of(square).sqrt()).high,
    };
    let number = (inverse * x.power_of_two(-exponent)).unless(x.eq(f64::INFINITY), 0.0);
    let pole = x.constant(f64::INFINITY).times_sign_of(x);
    number.unless(x.eq(0.0), pole).unless(x.binary(AluOp::FULt, 0.0), f64::NAN)
}

pub(super) fn hypot<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let largest = x.abs().binary(AluOp::NMax, y.abs());
    let [_, exponent] = largest.split();
    let [x, y] = [x, y].map(|side| side.scaled(-exponent));
    Pair::sum(x * x, y * y).sqrt().high.scaled(exponent).unless(largest.eq(f64::INFINITY), largest)
}

/// The greatest magnitude among the lanes that are not NaN.
fn largest_lane(vector: Expr<'_>) -> Expr<'_> {
    let (sizes, ty) = (vector.abs(), vector.ty());
    let Some(lanes) = vector.build(|r| r.types().part_count(ty)) else { return sizes };
    let lane = |index| sizes.emit(|r| r.extract(sizes.value, index));
    (1..lanes).fold(lane(0), |largest, index| largest.binary(AluOp::NMax, lane(index)))
}

pub(super) fn length(vector: Expr<'_>) -> Expr<'_> {
    let [_, exponent] = largest_lane(vector).split();
    let scaled = vector.scaled((-exponent).spread_like(vector));
    let square = scaled.binary(AluOp::Dot, scaled);
    Pair::of(square).sqrt().high.scaled(exponent).unless(!square.is_finite(), square)
}

/// A vector of zeros stays as it is. If any lane is infinite, those count as 1 and the others as 0.
pub(super) fn normalize(vector: Expr<'_>) -> Expr<'_> {
    let largest = largest_lane(vector);
    let [_, exponent] = largest.split();
    let signs = (vector * 0.0).unless(vector.abs().eq(f64::INFINITY), vector.within(1.0));
    let scaled = vector.scaled((-exponent).spread_like(vector)).unless(largest.eq(f64::INFINITY), signs);
    let square = scaled.binary(AluOp::Dot, scaled);
    let inverse = (Pair::of(square.constant(1.0)) / Pair::of(square).sqrt()).high;
    (scaled * inverse.spread_like(vector)).unless(square.eq(0.0), vector)
}
