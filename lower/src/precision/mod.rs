//! 16-bit arithmetic: relaxed operations done in 16 bits, conversions folded into accesses, and operations in pairs.

mod fold;
mod narrow;
mod pairs;
mod webs;

use std::fmt;

use tepui_ir::AluOp;

pub use fold::fold_conversions;
pub use narrow::narrow_relaxed;
pub use pairs::pair_operations;

/// What a machine can do in 16 bits. The default can do all of it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Precision {
    /// Whether relaxed `f32` arithmetic [becomes](narrow_relaxed) `f16`.
    pub floats: bool,
    /// Whether relaxed 32-bit integer arithmetic becomes 16-bit.
    pub integers: bool,
    /// Which ops it has in 16 bits. By default it has all.
    pub has_op: fn(AluOp) -> bool,
    /// Whether a load of an `f32` input [can give](fold_conversions) `f16`.
    pub inputs: bool,
    /// Whether a store to an `f32` output can take `f16`.
    pub outputs: bool,
    /// Whether an image of `f32` texels can give and take `f16`.
    pub texels: bool,
    /// Which ops it can do on [two 16-bit lanes at once](pair_operations). The default is [`Precision::typical_pair`].
    pub has_pair: fn(AluOp) -> bool,
}

impl Precision {
    /// The ops that packed arithmetic usually has: sums, products, minima and maxima, bitwise ops, and conversions of
    /// width.
    pub fn typical_pair(op: AluOp) -> bool {
        use AluOp::*;
        matches!(op, FAdd | FSub | FMul | Fma | FNeg | FAbs | FMin | FMax | NMin | NMax | FConvert)
            || matches!(op, IAdd | ISub | IMul | INeg | UMin | UMax | SMin | SMax | UConvert | SConvert)
            || matches!(op, IAnd | IOr | IXor | INot)
    }
}

impl Default for Precision {
    fn default() -> Self {
        Self {
            floats: true,
            integers: true,
            has_op: |_| true,
            inputs: true,
            outputs: true,
            texels: true,
            has_pair: Self::typical_pair,
        }
    }
}

impl fmt::Debug for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Precision")
            .field("floats", &self.floats)
            .field("integers", &self.integers)
            .field("inputs", &self.inputs)
            .field("outputs", &self.outputs)
            .field("texels", &self.texels)
            .finish_non_exhaustive()
    }
}
