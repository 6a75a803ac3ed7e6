//! The table of features. Each names something that the legalizer takes out. A row reads:
//!
//! ```text
//! bit FLAG "name" "help", Op | Op => expansion;
//! ```
//!
//! The last part is for a feature that expands ALU ops. The expansion builds the results from simpler ops with the
//! builder `r`. It may use the instruction `alu`, its `op`, and its first and last operands `a` and `b`. It must work
//! at any width and for any number of lanes, since it also serves for widths that the target lacks.

use std::fmt;
use std::str::FromStr;

use tepui_ir::{AluOp, Error, Values};

use super::floats::{self, formulas};
use super::rewrite::{Operation, Rewriter};
use super::{divide, expand};

macro_rules! features {
    (
        |$r:ident, $alu:ident, $op:ident, $a:ident, $b:ident|
        single { $($bit:literal $flag:ident $name:literal $help:literal $(, $($expanded:ident)|+ => $expansion:expr)?;)* }
        groups { $($group:ident $group_name:literal $group_help:literal = $($member:ident)|+;)* }
    ) => {
        bitflags::bitflags! {
            /// What [`legalize`](crate::legalize()) rewrites. It parses from names, as in `scalarize,split-int64`.
            ///
            /// A group, such as [`SPIRV`](Self::SPIRV), may gain members.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Features: u128 {
                $(#[doc = concat!("`", $name, "`: ", $help, ".")] const $flag = 1 << $bit;)*
                $(#[doc = concat!("`", $group_name, "`: ", $group_help, ".")]
                const $group = $(Self::$member.bits())|+;)*
            }
        }

        const NAMES: &[(&str, Features, &str)] =
            &[$(($group_name, Features::$group, $group_help),)* $(($name, Features::$flag, $help),)*];

        /// The feature that asks for the op to be expanded. It is empty if the op has no expansion.
        pub(super) fn expanding(op: AluOp) -> Features {
            match op { $($($(AluOp::$expanded)|+ => Features::$flag,)?)* _ => Features::empty() }
        }

        /// Builds the op's expansion, or refuses an op that has none.
        pub(super) fn expand($r: &mut Rewriter, $alu: &Operation) -> Result<Values, Error> {
            let ($op, $a, $b) = ($alu.op, $alu.operands[0], $alu.operands[$alu.operands.len() - 1]);
            match $op {
                $($($(AluOp::$expanded)|+ => Ok($expansion.into()),)?)*
                _ => Err(Error::unsupported(format!("`{}` at a width that the target lacks", $op))),
            }
        }
    };
}

features! {
    |r, alu, op, a, b|
    single {
        0 SCALARIZE_ARITHMETIC "scalarize-arithmetic" "arithmetic, bitwise and logical operations go lane by lane";
        1 SCALARIZE_COMPARISONS "scalarize-comparisons" "comparisons go lane by lane";
        2 SCALARIZE_SELECTS "scalarize-selects" "selects go lane by lane";
        3 SCALARIZE_CONVERSIONS "scalarize-conversions" "conversions and lane-for-lane bitcasts go lane by lane";
        4 SCALARIZE_REDUCTIONS "scalarize-reductions" "reductions, dot products and geometric functions go lane by lane";
        5 SCALARIZE_PHIS "scalarize-phis" "vectors cross exits as their lanes";
        6 MATRICES "matrices" "matrix operations become vector ones";

        7 ARRAY_BITCASTS "array-bitcasts" "no bitcast has an array on either side";
        8 VECTOR_BITCASTS "vector-bitcasts" "a bitcast of a vector is lane for lane";
        9 PADDED_BITCASTS "padded-bitcasts" "no bitcast has booleans, or lanes or elements with padding bits";

        10 SPLATS "splats" "implicit splats are written out";
        11 SCALE_SPLATS "scale-splats" "a float vector times a scalar becomes `scale`";
        12 SCALAR_SHIFTS "scalar-shifts" "a shift by a splat becomes a shift by the scalar";
        13 SINGLE_LANE_REDUCTIONS "single-lane-reductions" "a reduction of one lane becomes a bitcast";

        14 VECTOR_LENGTHS "vector-lengths" "a vector of one lane becomes a scalar, and one too long an array";
        15 ODD_WIDTHS "odd-widths" "an integer of an odd width lives in the next native one";
        16 WIDEN_INT8 "widen-int8" "8-bit integers are only loaded, stored and converted";
        17 WIDEN_INT16 "widen-int16" "16-bit integers are only loaded, stored and converted";
        18 WIDE_INTEGERS "wide-integers" "integers of more than 64 bits become 32-bit words";
        19 SPLIT_INT64 "split-int64" "integers of more than 32 bits are computed on as 32-bit words";
        20 SPLIT_INT64_MEMORY "split-int64-memory" "as `split-int64`, and memory holds them as words too";
        21 MEMORY_BOOLEANS "memory-booleans" "laid-out memory holds booleans as `u32`";

        22 SATURATING "saturating" "saturating arithmetic and shifts are expanded",
            UAddSat | SAddSat | USubSat | SSubSat | UMulSat | SMulSat | UShlSat | SShlSat
            => expand::saturating(r, op, a, b);
        23 OVERFLOW "overflow" "arithmetic that reports overflow is expanded",
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow
            => expand::overflowing(r, op, a, b);
        24 CARRIES "carries" "`add_carry` and `sub_borrow` are expanded",
            AddCarry | SubBorrow => expand::carrying(r, op, a, b, alu.results[1]);
        25 EXTENDED_MULTIPLY "extended-multiply" "`umul_extended` and `smul_extended` are expanded",
            UMulExtended | SMulExtended => expand::multiply_extended(r, op, a, b);
        26 MIN_MAX "min-max" "integer minimum, maximum, clamp, magnitude and sign become selects",
            UMin | UMax | SMin | SMax | UClamp | SClamp | SAbs | SSign => expand::selecting(r, op, &alu.operands);
        27 BIT_FIELDS "bit-fields" "bit fields become shifts and masks",
            BitFieldInsert | UBitField | SBitField => expand::bit_field(r, op, &alu.operands);
        28 ZERO_COUNTS "zero-counts" "`clz` and `ctz` become searches for a set bit",
            Clz | Ctz => expand::search(r, op, a);
        29 FIND_BITS "find-bits" "searches for a set bit become population counts",
            FindLsb | UFindMsb | SFindMsb => expand::search(r, op, a);
        30 BIT_COUNT "bit-count" "population counts become shifts, masks and sums",
            BitCount => expand::bit_count(r, a, alu.results[0]);
        31 BIT_REVERSE "bit-reverse" "`bit_reverse` becomes shifts and masks", BitReverse => expand::reverse(r, a, 1);
        32 BYTE_SWAP "byte-swap" "`byte_swap` becomes shifts and masks", ByteSwap => expand::reverse(r, a, 8);
        33 BIT_OPS_32 "bit-ops-32" "bit fields, counts, searches and reversal are done on 32 bits alone";
        34 CONSTANT_DIVISION "constant-division" "division by a constant becomes multiplication",
            UDiv | SDiv | UMod | SRem | SMod => divide::expand(r, alu);
        35 REDUCTIONS "reductions" "reductions other than `any`, `all` and `dot` are expanded";
        36 DYNAMIC_LANES "dynamic-lanes" "`lane_at` and `with_lane_at` become selects";
        37 SPEC_EXPRESSIONS "spec-expressions" "what SPIR-V cannot compute at module level moves into functions";
        38 SIGNED_MODULO "signed-modulo" "`smod` becomes `srem` and a correction";

        39 FLOAT_FORMULAS "float-formulas" "clamps, `mix`, steps, signs, fractions and angles become arithmetic",
            FClamp | NClamp | Mix | Step | SmoothStep | FSign | Fract | Modf | Radians | Degrees
            => formulas::by_formula(r, alu);
        40 FLOAT_REMAINDERS "float-remainders" "`frem` and `fmod` become a quotient, rounded and taken away",
            FRem | FMod => formulas::remainder(r, op, a, b);
        41 FLOAT_COMPARISONS "float-comparisons" "floats are compared only by `feq`, `fune`, `flt` and `fge`",
            FNe | FLe | FGt | FUEq | FULt | FULe | FUGt | FUGe | IsNan | IsInf => formulas::exact_comparison(r, op, a, b);
        42 EXPONENTIALS "exponentials" "powers, logarithms, `tan` and hyperbolics use `exp2`, `log2`, `sin` and `cos`",
            Exp | Log | Pow | Tan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => formulas::exponential(r, op, a, b);
        43 PACKING "packing" "normalized integers are packed and unpacked by arithmetic",
            PackSnorm4x8 | PackUnorm4x8 | PackSnorm2x16 | PackUnorm2x16
            | UnpackSnorm4x8 | UnpackUnorm4x8 | UnpackSnorm2x16 | UnpackUnorm2x16
            => floats::packing::normalized(r, alu);

        44 INTEGER_DIVISION "integer-division" "every integer division and remainder is expanded";
        45 FLOAT_DIVISION "float-division" "`fdiv` becomes a product with a `reciprocal`",
            FDiv => floats::division::by_reciprocal(r, a, b);
        46 RECIPROCAL "reciprocal" "`reciprocal` becomes `fdiv`, unless `float-division` is on",
            Reciprocal => r.fdiv(1.0, a);
        47 UNIT_CLAMPS "unit-clamps" "a clamp from 0 to 1 becomes `saturate`";
        48 SATURATE "saturate" "`saturate` becomes `nclamp`, unless `unit-clamps` is on",
            Saturate => r.nclamp(a, 0.0, 1.0);
        49 FMA "fma" "`fma` becomes a product and a sum", Fma => formulas::product_and_sum(r, &alu.operands);
        50 INVERSE_TRIGONOMETRY "inverse-trigonometry" "`asin`, `acos`, `atan` and `atan2` become polynomials",
            Asin | Acos | Atan | Atan2 => floats::trigonometry::inverse(r, alu)?;
        51 LDEXP "ldexp" "`ldexp` becomes products with powers of two", Ldexp => floats::exponent::ldexp(r, a, b)?;
        52 FREXP "frexp" "`frexp` takes a float's bits apart", Frexp => floats::exponent::frexp(r, a, alu.results[1])?;
        53 QUANTIZE "quantize" "`quantize_to_f16` rounds in integers", QuantizeToF16 => floats::halves::quantize(r, alu)?;
        54 HALF_PACKING "half-packing" "pairs of halves are packed and unpacked by conversions, or in integers",
            PackHalf2x16 | UnpackHalf2x16 => floats::halves::pack_or_unpack(r, alu)?;
        55 HALF_CONVERSIONS "half-conversions" "`fconvert` to and from `f16` is done in integers";
        56 WIDEN_FLOAT16 "widen-float16" "`f16` is computed as `f32`, and is itself only moved and converted";
        57 DOUBLE_DIVISION "double-division" "quotients and square roots of `f64` are refined from those of `f32`";
        58 DOUBLE_ROUNDING "double-rounding" "`f64` is rounded to whole numbers in integers";
        59 SOFT_DOUBLES "soft-doubles" "`f64` is computed in integers, and is itself only moved and bitcast";

        60 WORD_SHUFFLES "word-shuffles" "`subgroup.shuffle` moves a scalar as 32-bit words";
    }
    groups {
        SCALARIZE "scalarize" "every `scalarize-` feature, and `matrices`" =
            SCALARIZE_ARITHMETIC | SCALARIZE_COMPARISONS | SCALARIZE_SELECTS | SCALARIZE_CONVERSIONS
            | SCALARIZE_REDUCTIONS | SCALARIZE_PHIS | MATRICES;
        SPIRV "spirv" "whatever SPIR-V for Vulkan lacks on every device" =
            ARRAY_BITCASTS | PADDED_BITCASTS | SPLATS | SCALE_SPLATS | SINGLE_LANE_REDUCTIONS | VECTOR_LENGTHS
            | ODD_WIDTHS | WIDE_INTEGERS | MEMORY_BOOLEANS | SATURATING | OVERFLOW | ZERO_COUNTS | BYTE_SWAP
            | BIT_OPS_32 | REDUCTIONS | SPEC_EXPRESSIONS | RECIPROCAL | SATURATE;
    }
}

impl Features {
    /// Pairs that would undo each other. The first makes an op that the second expands.
    const OPPOSITES: [(Self, Self); 2] =
        [(Self::FLOAT_DIVISION, Self::RECIPROCAL), (Self::UNIT_CLAMPS, Self::SATURATE)];

    /// The features that no instruction may have on a target with these: one of each opposite pair.
    pub(super) fn overruled(self) -> Self {
        Self::OPPOSITES
            .iter()
            .map(|&(makes, expands)| if self.contains(makes) { expands } else { makes })
            .collect()
    }

    /// Each name that it parses from, with the features that it stands for and a line of help.
    pub fn names() -> impl Iterator<Item = (&'static str, Self, &'static str)> {
        NAMES.iter().copied()
    }
}

impl FromStr for Features {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        let find = |name: &str| {
            let row = Self::names().find(|row| row.0 == name);
            row.map(|row| row.1).ok_or_else(|| unknown(name))
        };
        list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find).collect()
    }
}

fn unknown(name: &str) -> Error {
    let names: Vec<_> = Features::names().map(|row| row.0).collect();
    Error::invalid(format!("no feature is named `{name}`; there are {}", names.join(", ")))
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = *self;
        let mut names = Vec::new();
        for (name, features, _) in Self::names() {
            if left.contains(features) {
                left -= features;
                names.push(name);
            }
        }
        f.pad(&names.join(","))
    }
}
