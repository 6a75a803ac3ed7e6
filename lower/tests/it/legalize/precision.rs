//! The float expansions that approximate, against the bounds in Vulkan's table and in the manual.

use tepui_ir::AluOp::{self, *};
use tepui_ir::{Flags, Type};
use tepui_lower::Features;

use super::device::{Device, Probe};
use super::numbers::{Floats, rows, sweep};

#[derive(Clone, Copy, Debug)]
enum Bound {
    Ulp(f64),
    Relative(f64),
}

/// Checks an op against `exact`, which gives `None` for operands that Vulkan promises nothing for.
#[track_caller]
fn check(
    (op, ty, flags): (AluOp, Type, Flags),
    (features, device): (Features, Device),
    bound: Bound,
    exact: impl Fn(&[f64]) -> Option<f64>,
) {
    let (floats, operands) = (Floats::of(ty).unwrap(), &[ty; 2][..op.arity()]);
    let mut rows = rows(operands, sweep(300));
    // The polynomials' errors are greatest somewhere in here.
    rows.extend((-100..100).map(|step| floats.bits(f64::from(step) / 100.0)));
    let results = Probe::of(op, operands, None, flags).after(features, device, &rows);
    let least = floats.format.least_normal();
    for (row, results) in rows.chunks(op.arity()).zip(results) {
        let x: Vec<_> = row.iter().map(|&bits| floats.number(bits)).collect();
        let Some(expected) = exact(&x) else { continue };
        if device.flushes && x.iter().chain([&expected]).any(|&it| it != 0.0 && it.abs() < 2.0 * least) {
            continue;
        }
        let found = floats.number(results[0].unwrap());
        let allowed = match bound {
            Bound::Ulp(count) => count * floats.ulp(expected),
            Bound::Relative(part) => (part * expected.abs()).max(2.0 * floats.ulp(expected)),
        };
        // Near the greatest float, infinity is as good.
        let held = |number: f64| number.clamp(-1.0 / least * 4.0, 1.0 / least * 4.0);
        let is_right = match expected {
            _ if expected.is_nan() => found.is_nan(),
            _ if expected.is_infinite() || x.contains(&0.0) && expected == 0.0 => {
                found.to_bits() == expected.to_bits()
            }
            _ => (held(found) - held(expected)).abs() <= allowed,
        };
        assert!(is_right, "{op} of {x:?} is {expected:e}, not {found:e}, with `{features}` on {device:?}");
    }
}

#[test]
fn a_quotient_is_a_product() {
    let quotient = |x: &[f64]| {
        let is_in_range = (2f64.powi(-126)..=2f64.powi(126)).contains(&x[1].abs());
        (is_in_range || !x[1].is_normal()).then(|| x[0] / x[1])
    };
    check(
        (FDiv, Type::F32, Flags::empty()),
        (Features::FLOAT_DIVISION, Device::IDEAL),
        Bound::Ulp(2.5),
        quotient,
    );
    // The correction of tiny operands or of a tiny quotient may underflow, which leaves the plain product.
    let corrected = |x: &[f64]| {
        quotient(x).filter(|q| ![x[0], x[1], *q].iter().any(|it| (1e-90..1e-30).contains(&it.abs())))
    };
    for device in Device::ALL {
        for features in [Features::FLOAT_DIVISION, Features::FLOAT_DIVISION | Features::FMA] {
            check((FDiv, Type::F32, Flags::EXACT), (features, device), Bound::Ulp(2.5), corrected);
        }
    }
}

#[test]
fn doubles_are_refined_from_singles() {
    let split = Features::DOUBLE_DIVISION | Features::FMA | Features::FLOAT_DIVISION;
    for (features, device, bound) in
        [(Features::DOUBLE_DIVISION, Device::HIGH, 1.0), (split, Device::LOW, 2.0)]
    {
        // Only the estimate's format is flushed, so no operand is excused.
        let device = Device { flushes: false, ..device };
        let check = |op, exact: fn(&[f64]) -> f64| {
            check((op, Type::F64, Flags::empty()), (features, device), Bound::Ulp(bound), |x| Some(exact(x)));
        };
        check(FDiv, |x| x[0] / x[1]);
        check(Reciprocal, |x| 1.0 / x[0]);
        check(Sqrt, |x| x[0].sqrt());
        check(InverseSqrt, |x| inverse_sqrt(x[0]));
    }
}

/// Rounded nearly correctly, which `1 / sqrt(x)` is not.
fn inverse_sqrt(x: f64) -> f64 {
    let scale = if x < 1e-200 { 2f64.powi(100) } else { 1.0 };
    let (x, root) = (x * scale * scale, x.sqrt() * scale);
    let inverse = 1.0 / root;
    let error = (-root).mul_add(inverse, 1.0) - 0.5 * (-root).mul_add(root, x) / x;
    scale * if error.is_finite() { inverse.mul_add(error, inverse) } else { inverse }
}

#[test]
fn inverse_trigonometry() {
    let features = Features::INVERSE_TRIGONOMETRY | Features::FLOAT_DIVISION;
    let singles = Device::ALL.map(|device| (Type::F32, device, Bound::Relative(1e-4)));
    let others =
        [(Type::F16, Device::HIGH, Bound::Ulp(1.5)), (Type::F64, Device::IDEAL, Bound::Relative(1e-4))];
    for (ty, device, bound) in singles.into_iter().chain(others) {
        let check = |op, flags, exact: fn(&[f64]) -> Option<f64>| {
            check((op, ty, flags), (features, device), bound, exact)
        };
        check(Asin, Flags::empty(), |x| Some(x[0].asin()));
        check(Acos, Flags::empty(), |x| Some(x[0].acos()));
        check(Atan, Flags::empty(), |x| Some(x[0].atan()));
        check(Atan2, Flags::empty(), |x| {
            (x != [0.0; 2] && x.iter().any(|it| it.is_finite())).then(|| x[0].atan2(x[1]))
        });
        check(Atan2, Flags::EXACT, |x| (x != [0.0; 2]).then(|| x[0].atan2(x[1])));
    }
}
