//! Divides a byte offset into an element's index, in a form whose arithmetic a driver can still read.
//!
//! ```text
//! (x * 16 + y * 4 + 8) / 4   =>   (x * 4 + y + 2) & 0x3fffffff
//! (x * 32 + 16) / 16         =>   ((x * 32) >> 5) * 2 + 1
//! ```
//!
//! The driver multiplies the index back into an offset. After a plain shift it would know neither that offset's alignment nor its
//! constant part, and so could not merge accesses or use immediates. Dividing each term shows both, but offsets wrap at 32
//! bits, so a mask must drop the bits that the offset lost. A driver removes that mask as it multiplies, if the elements are no
//! wider than a word. Wider ones get the second form. Every form here is exact.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::{alignment_of, known_int, split_constant};
use tepui_ir::{AluOp, Builder, Extent, Inst, Modes, Module, Op, SideTable, Value};

/// The modes whose blocks are far smaller than 1 GiB on any device.
const SMALL: Modes = Modes::SHARED.union(Modes::PRIVATE).union(Modes::FUNCTION).union(Modes::PUSH_CONSTANT);

/// How many levels of sums and products are divided term by term.
const MAX_DEPTH: u32 = 6;

/// The quotients of the sums and products in offsets. Each is computed once, beside what it divides.
#[derive(Default)]
pub(super) struct Quotients(FxHashMap<(Value, u32), Value>);

impl Quotients {
    /// `offset / step`, if dividing each term suits them.
    pub(super) fn index(&mut self, b: &mut Builder<'_>, offset: Value, step: u32) -> Option<Value> {
        if !matches!(step, 2 | 4) || b.types().bits(b.type_of(offset)) != 32 {
            return None;
        }
        let (base, constant) = split_constant(b, offset);
        let (base, constant) = (base?, i64::from(constant as i32));
        let is_suited = constant % i64::from(step) == 0 && !cannot_wrap(b, base, constant);
        let quotient = is_suited.then(|| self.of_terms(b, base, step, MAX_DEPTH))??;
        let index = plus(b, quotient, constant / i64::from(step));
        Some(b.iand(index, u32::MAX / step))
    }

    /// A number that gives `x` when it is multiplied by `step`, if `x` is a sum of multiples or a product with one.
    fn of_terms(&mut self, b: &mut Builder<'_>, x: Value, step: u32, depth: u32) -> Option<Value> {
        if let Some(&quotient) = self.0.get(&(x, step)) {
            return Some(quotient);
        }
        let inst = b.producer(x).filter(|_| depth > 0 && !b.is_module_level(x))?;
        let Op::Alu(op @ (AluOp::IAdd | AluOp::ISub | AluOp::IMul)) = b.op(inst) else { return None };
        let [left, right] = [0, 1].map(|index| b.operand(inst, index));
        let is_multiple = [left, right].map(|it| alignment_of(b, Extent::Symbolic(it)).bytes() >= step);
        let b = &mut Builder::before(b, inst);
        let quotient = match (op, is_multiple) {
            (AluOp::IMul, [_, true]) if b.as_bits(right) == Some(step.into()) => left,
            (AluOp::IMul, [true, _] | [_, true]) => {
                let (factor, multiple) = if is_multiple[1] { (left, right) } else { (right, left) };
                let quotient = self.of_multiple(b, multiple, step, depth - 1);
                b.imul(factor, quotient)
            }
            (_, [true, true]) => {
                let terms = [left, right].map(|it| self.of_multiple(b, it, step, depth - 1));
                b.value(op, &terms)
            }
            _ => return None,
        };
        self.0.insert((x, step), quotient);
        Some(quotient)
    }

    fn of_multiple(&mut self, b: &mut Builder<'_>, x: Value, step: u32, depth: u32) -> Value {
        match b.as_bits(x) {
            Some(bits) => b.const_u32(bits as u32 / step),
            None => self.of_terms(b, x, step, depth).unwrap_or_else(|| divide(b, x, step)),
        }
    }
}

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
    if let Some(index) = of_scaled_index(b, base, constant, step) {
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

/// The quotient of `x * stride + constant`, term by term, if that is exact with no mask.
fn of_scaled_index(b: &mut Builder<'_>, product: Value, constant: i64, step: u32) -> Option<Value> {
    let [x, stride] = b.match_alu(product, AluOp::IMul)?;
    let stride = u32::try_from(b.as_bits(stride)?).ok().filter(|it| it.is_multiple_of(step))?;
    (constant % i64::from(step) == 0 && cannot_wrap(b, product, constant)).then(|| {
        let index = times(b, x, stride / step);
        plus(b, index, constant / i64::from(step))
    })
}

/// Whether `product` has a constant factor, and stays within 32 bits when `constant` is added.
fn cannot_wrap(module: &Module, product: Value, constant: i64) -> bool {
    let most = || {
        let [x, stride] = module.match_alu(product, AluOp::IMul)?;
        module
            .as_bits(stride)?
            .checked_mul(known_int(module, x)?.max())?
            .checked_add(constant.try_into().ok()?)
    };
    most().is_some_and(|most| most <= u32::MAX.into())
}

/// Removes the sums and products that nothing uses, as the old offsets now may be.
pub(super) fn remove_unused_offsets(module: &mut Module) {
    let mut is_used = SideTable::<Value, bool>::with_capacity(module.value_count());
    let code: Vec<Inst> = module.all_insts().collect();
    for &inst in code.iter().rev() {
        let view = module.view(inst);
        if matches!(view.op(), Op::Alu(AluOp::IAdd | AluOp::ISub | AluOp::IMul)) && !is_used[view.result()] {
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
