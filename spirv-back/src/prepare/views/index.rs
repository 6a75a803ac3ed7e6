//! Divides a byte offset into an element's index, in a form whose arithmetic a driver can still read.
//!
//! ```text
//! (x * 16 + 8) / 4   =>   ((x * 16) >> 4) * 4 + 2
//! ```
//!
//! The driver multiplies the index back into an offset. After a plain shift it would know neither that offset's alignment nor its
//! constant part, and so could not merge accesses or use immediates. Dividing each term would show both, but offsets wrap at 32
//! bits, and `x * 4 + 2` differs from the quotient wherever `x * 16` has wrapped. Every form here is exact.

use tepui_ir::analysis::{alignment_of, known_int, split_constant};
use tepui_ir::{AluOp, Builder, Extent, Inst, Modes, Module, Op, SideTable, Value};

/// The modes whose blocks are far smaller than 1 GiB on any device.
const SMALL: Modes = Modes::SHARED.union(Modes::PRIVATE).union(Modes::FUNCTION).union(Modes::PUSH_CONSTANT);

pub(super) fn divide(b: &mut Builder<'_>, x: Value, divisor: u32) -> Value {
    match divisor {
        1 => x,
        _ if divisor.is_power_of_two() => b.ushr(x, divisor.ilog2()),
        _ => b.udiv(x, divisor),
    }
}

/// `offset / step`, rounded down, for an offset into memory of these modes.
pub(super) fn element_index(b: &mut Builder<'_>, offset: Value, step: u32, modes: Modes) -> Value {
    let (Some(base), constant) = split_constant(b, offset) else { return divide(b, offset, step) };
    if step == 1 || !step.is_power_of_two() || b.types().bits(b.type_of(offset)) != 32 {
        return divide(b, offset, step);
    }
    let constant = i64::from(constant as i32);
    let is_small = SMALL.contains(modes) && constant.abs() < 1 << 30;
    if let Some(index) = of_scaled_index(b, base, constant, step, is_small) {
        return index;
    }
    // Within a small block the rest is a signed number that has not wrapped. Elsewhere only the known low bits are sure to
    // have been added without a carry.
    let low_bits = alignment_of(b, Extent::Symbolic(offset)).offset().into();
    let moved = if is_small { constant } else { constant.clamp(0, low_bits) } & -i64::from(step);
    let rest = if moved == 0 { offset } else { plus(b, base, constant - moved) };
    let multiple = alignment_of(b, Extent::Symbolic(rest)).bytes().max(step);
    let coarse = if is_small { b.sshr(rest, multiple.ilog2()) } else { b.ushr(rest, multiple.ilog2()) };
    let index = times(b, coarse, multiple / step);
    plus(b, index, moved / i64::from(step))
}

/// The quotient of `x * stride + constant`, term by term. `None` unless that is exact, or a mask is the best way to make it so.
fn of_scaled_index(
    b: &mut Builder<'_>,
    product: Value,
    constant: i64,
    step: u32,
    is_small: bool,
) -> Option<Value> {
    let [x, stride] = b.match_alu(product, AluOp::IMul)?;
    let stride = u32::try_from(b.as_bits(stride)?).ok().filter(|it| it.is_multiple_of(step))?;
    let most = known_int(b, x)?.max().saturating_mul(stride.into());
    let cannot_wrap = u64::try_from(constant).is_ok_and(|it| most.saturating_add(it) <= u32::MAX.into());
    let mask_is_best = !is_small && step <= 4 && stride.trailing_zeros() == step.trailing_zeros();
    if constant % i64::from(step) != 0 || !(cannot_wrap || mask_is_best) {
        return None;
    }
    let index = times(b, x, stride / step);
    let index = plus(b, index, constant / i64::from(step));
    Some(if cannot_wrap { index } else { b.iand(index, u32::MAX / step) })
}

/// Removes the sums and products that nothing uses, as the old offsets now may be.
pub(super) fn remove_unused_offsets(module: &mut Module) {
    let mut is_used = SideTable::<Value, bool>::with_capacity(module.value_count());
    let code: Vec<Inst> = module.all_insts().collect();
    for &inst in code.iter().rev() {
        let view = module.view(inst);
        if matches!(view.op(), Op::Alu(AluOp::IAdd | AluOp::IMul)) && !is_used[view.result()] {
            module.remove(inst);
        } else {
            view.iter_operands().for_each(|operand| is_used[operand] = true);
        }
    }
}

fn times(b: &mut Builder<'_>, x: Value, factor: u32) -> Value {
    if factor == 1 { x } else { b.imul(x, factor) }
}

fn plus(b: &mut Builder<'_>, x: Value, constant: i64) -> Value {
    if constant == 0 { x } else { b.iadd(x, constant) }
}
