//! The edge values, and where Vulkan lets a device differ from the evaluator.

use tepui_ir::AluOp::{self, *};
use tepui_ir::{FloatFormat, Type, Types};

use super::{Case, Record, lanes};

/// Whether a device may compute it by a formula of its own, and so be a little off, or far off at extremes.
fn is_approximate(op: AluOp) -> bool {
    matches!(op, FDiv | Reciprocal | FRem | FMod | Fma | Mix | SmoothStep | ReduceFAdd | ReduceFMul)
        || (Sqrt..=Atanh).contains(&op)
        || (Dot..=Inverse).contains(&op) && !matches!(op, OuterProduct | Transpose)
        || (UnpackSnorm4x8..=UnpackUnorm2x16).contains(&op)
}

fn least_normal(format: FloatFormat) -> u64 {
    1 << format.encode(f64::INFINITY).unwrap().trailing_zeros()
}

pub(super) fn edges(types: &Types, op: AluOp, ty: Type) -> Vec<u64> {
    let bits = u64::from(types.bits(ty));
    let (ones, sign) = (u64::MAX >> (64 - bits), 1 << (bits - 1));
    let mut edges = match types.float_format(ty) {
        None => {
            let half = 1 << (bits / 2);
            let small = [0, 1, 2, 3, 7, bits - 1, bits, half - 1, half, 0x0123_4567_89ab_cdef];
            // The last needs rounding as a float, in a way that goes wrong if it is done twice.
            let large = [sign - 1, sign, sign + 1, sign + (sign >> 24) + 1];
            small
                .into_iter()
                .chain(large)
                .chain([1, 2, 3, 7].map(u64::wrapping_neg))
                .map(|it| it & ones)
                .collect()
        }
        Some(format) => {
            let encode = |value| format.encode(value).unwrap();
            let mut edges = vec![0.0, -0.0, 0.25, 0.5, -0.5, 0.75, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0];
            if !is_approximate(op) {
                edges.extend([
                    0.1,
                    -128.5,
                    255.0,
                    65519.0,
                    2147483648.0,
                    f64::INFINITY,
                    -f64::INFINITY,
                    f64::NAN,
                ]);
            }
            let mut edges: Vec<_> = edges.into_iter().map(encode).collect();
            let (one, infinity) = (encode(1.0), encode(f64::INFINITY));
            edges.extend(
                [one + 1, one - 1, least_normal(format), infinity - 1]
                    .into_iter()
                    .filter(|_| !is_approximate(op)),
            );
            edges
        }
    };
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// Whether Vulkan says what the results of this record are.
pub(super) fn is_fixed(types: &Types, case: &Case, record: &Record) -> bool {
    let floats = |list, words: &[u64]| -> Vec<(f64, bool)> {
        let decode = |(ty, &word): (Type, &u64)| {
            let format = types.float_format(ty)?;
            let value = format.decode(word)?;
            Some((value, value != 0.0 && value.abs() <= format.decode(least_normal(format))?))
        };
        lanes(types, list).into_iter().zip(words).filter_map(decode).collect()
    };
    let (operands, results) =
        (floats(&case.operands, &record.operands), floats(&case.results, &record.results));
    // A denormal may be flushed, even one that would round up to the least normal number.
    if results.iter().any(|&(value, is_tiny)| is_tiny || is_approximate(case.op) && !value.is_finite()) {
        return false;
    }
    let x: Vec<_> = operands.into_iter().map(|(value, _)| value).collect();
    let is_tie = |value: f64| value.fract().abs() == 0.5;
    match case.op {
        FMin | FMax | ReduceFMin | ReduceFMax | FSign => !x.iter().any(|x| x.is_nan()),
        FClamp => !x[0].is_nan() && x[1] <= x[2],
        NClamp => x[1] <= x[2],
        SmoothStep => x[0] < x[1],
        Ldexp => x[0].is_finite(),
        Round => !is_tie(x[0]),
        PackSnorm4x8 | PackUnorm4x8 | PackSnorm2x16 | PackUnorm2x16 => {
            x.iter().all(|&x| !x.is_nan() && !is_tie(x))
        }
        _ => true,
    }
}

/// Whether a device may give `found` for a lane that the evaluator makes `expected`.
pub(super) fn allows(types: &Types, op: AluOp, ty: Type, expected: u64, found: u64) -> bool {
    let Some(format) = types.float_format(ty) else { return expected == found };
    let [x, y] = [expected, found].map(|bits| format.decode(bits).unwrap());
    if is_approximate(op) {
        let tolerance = match ty {
            Type::F16 => 2e-2,
            _ if (Sin..=Atanh).contains(&op) => 5e-4,
            _ => 1e-5,
        };
        return (x - y).abs() <= tolerance * x.abs().max(1.0);
    }
    // These may give either zero.
    let picks = matches!(op, FSign | ReduceFMin | ReduceFMax) || (FMin..=Saturate).contains(&op);
    expected == found || (x.is_nan() && y.is_nan()) || (picks && x == y)
}
