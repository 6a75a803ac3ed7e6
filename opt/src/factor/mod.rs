//! Factoring: multiplies by a common factor once, after the sums, in place of once for each term.
//!
//! ```text
//! %x = fmul %a, %s              %ac = fmul %a, %c
//! %y = fmul %b, %s              %bd = fmul %b, %d
//! %xc = fmul %x, %c        =>   %sum = fadd %ac, %bd
//! %yd = fmul %y, %d             %dot = fmul %sum, %s
//! %dot = fadd %xc, %yd
//! ```
//!
//! Scalar code is full of such factors: the inverse length of a normalized vector, the scale of quantized weights, the stride of
//! an index. No local rule finds them, since a product such as `%x` can go only if all its uses do without it.
//!
//! [`plan`] looks at all the products by one factor, and sorts their uses into groups that each need the factor once. If there
//! are fewer groups than products, [`rewrite`] applies the plan. Plans that touch the same instructions wait for another round.

mod plan;
mod rewrite;

use tepui_ir::{AluOp, Error, FastMath, Flags, InstView, Module, Op, Progress, Type};

/// The most rounds. Each can take one more factor out of a sum.
const MAX_ROUNDS: usize = 3;

/// Takes common factors out of the sums and products of scalars, where that saves multiplications.
///
/// Integers wrap, so their results stay the same. Floats must have 32 bits or more, not be relaxed, and
/// [allow](Flags::fast_math) reassociation. Scalarize and number values first.
pub fn factor_products(module: &mut Module) -> Result<Progress, Error> {
    module.infer_flags();
    let (mut progress, mut candidates) = (Progress::Unchanged, None);
    for _ in 0..MAX_ROUNDS {
        let plans = plan::find(module, &mut candidates);
        if plans.is_empty() {
            break;
        }
        rewrite::apply(module, &plans);
        progress = Progress::Changed;
    }
    Ok(progress)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Add,
    Subtract,
    Multiply,
}

impl Operation {
    /// What an instruction does, if it is one of these and may be regrouped.
    #[inline]
    fn of(module: &Module, view: InstView) -> Option<Self> {
        let (operation, is_float) = match *view.op() {
            Op::Alu(op @ (AluOp::IAdd | AluOp::FAdd)) => (Self::Add, op == AluOp::FAdd),
            Op::Alu(op @ (AluOp::ISub | AluOp::FSub)) => (Self::Subtract, op == AluOp::FSub),
            Op::Alu(op @ (AluOp::IMul | AluOp::FMul)) => (Self::Multiply, op == AluOp::FMul),
            _ => return None,
        };
        let (flags, ty) = (view.flags(), view.result_type());
        let is_allowed = if is_float {
            // In 16 bits, a sum that has not been scaled down yet would soon overflow.
            matches!(ty, Type::F32 | Type::F64)
                && flags.fast_math().contains(FastMath::REASSOCIATE | FastMath::NO_SIGNED_ZERO)
        } else {
            module.types().is_scalar(ty)
        };
        let is_bound = flags.intersects(Flags::RELAXED | Flags::PROMISES | Flags::MODES | Flags::NON_UNIFORM);
        (is_allowed && !is_bound && !module.is_decorated(view.inst)).then_some(operation)
    }

    fn op(self, module: &Module, ty: Type) -> AluOp {
        let [integer, float] = match self {
            Self::Add => [AluOp::IAdd, AluOp::FAdd],
            Self::Subtract => [AluOp::ISub, AluOp::FSub],
            Self::Multiply => [AluOp::IMul, AluOp::FMul],
        };
        if module.types().is_float(ty) { float } else { integer }
    }
}
