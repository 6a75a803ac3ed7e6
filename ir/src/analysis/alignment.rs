//! What arithmetic tells of a number's low bits.

use crate::{Alignment, AluOp, Extent, Module, Op, Value};

/// How many definitions one question may read. It keeps every caller linear.
const FUEL: u32 = 96;

/// What is known of an offset modulo a power of two, from the arithmetic that gives it.
///
/// A symbolic extent may hold any integer value here, not only a module-level one.
pub fn alignment_of(module: &Module, offset: Extent) -> Alignment {
    match offset {
        Extent::Fixed(number) => Alignment::new(0, number),
        Extent::Symbolic(value) => infer(module, value, &mut { FUEL }),
    }
}

impl Alignment {
    /// What is known of the sum of two numbers.
    pub fn of_sum(a: Self, b: Self) -> Self {
        a.plus_multiple_of(b.multiple()).plus(b.offset().into())
    }

    /// What is known of the product of two numbers.
    pub fn of_product(a: Self, b: Self) -> Self {
        let unknown =
            (a.multiple() * b.multiple()) | (a.multiple() * b.offset()) | (b.multiple() * a.offset());
        Self::new(unknown, a.offset() * b.offset())
    }
}

fn of_either(a: Alignment, b: Alignment) -> Alignment {
    Alignment::new(a.multiple() | b.multiple() | (a.offset() ^ b.offset()), a.offset())
}

fn infer(module: &Module, value: Value, fuel: &mut u32) -> Alignment {
    let bits = module.types().bits(module.type_of(value));
    // A number narrower than the largest multiple wraps at its own width.
    let wrap = if bits < Alignment::MAX.ilog2() { 1 << bits } else { 0 };
    if let Some(number) = module.as_bits(value) {
        return Alignment::new(wrap, number as u32);
    }
    let producer = module.producer(value).filter(|_| *fuel > 0);
    let Some((inst, Op::Alu(op))) = producer.map(|inst| (inst, module.op(inst))) else {
        return Alignment::default();
    };
    *fuel -= 1;
    let mut operand = |index| infer(module, module.operand(inst, index), fuel);
    let is_scalar = |value| module.types().is_scalar(module.type_of(value));
    let known = match op {
        _ if !is_scalar(value) || !is_scalar(module.operand(inst, 0)) => Alignment::default(),
        AluOp::IAdd => Alignment::of_sum(operand(0), operand(1)),
        AluOp::ISub => {
            Alignment::of_sum(operand(0), Alignment::of_product(operand(1), Alignment::new(0, u32::MAX)))
        }
        AluOp::IMul => Alignment::of_product(operand(0), operand(1)),
        AluOp::Shl => match module.as_bits(module.operand(inst, 1)) {
            Some(count) => Alignment::of_product(operand(0), Alignment::new(0, 1 << count.min(8))),
            None => Alignment::new(operand(0).bytes(), 0),
        },
        AluOp::IAnd => Alignment::new(operand(0).bytes().max(operand(1).bytes()), 0),
        AluOp::IOr => {
            let (a, b) = (operand(0), operand(1));
            Alignment::new(a.multiple() | b.multiple(), a.offset() | b.offset())
        }
        AluOp::UMin | AluOp::UMax | AluOp::SMin | AluOp::SMax => of_either(operand(0), operand(1)),
        AluOp::Select => of_either(operand(1), operand(2)),
        AluOp::UConvert | AluOp::SConvert | AluOp::Bitcast => operand(0),
        _ => Alignment::default(),
    };
    known.plus_multiple_of(wrap)
}
