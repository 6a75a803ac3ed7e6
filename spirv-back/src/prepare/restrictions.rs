//! SPIR-V's restrictions on operands that the IR leaves free: some types, constant indices and fixed pointers.
//!
//! A module that was read from SPIR-V meets them already.

use tepui_ir::{AluOp, Builder, Error, FloatFormat, Inst, Modes, Module, Op, Scan, Subgroup, SubgroupOp};
use tepui_ir::{Progress, Type, Value, Values, Version};

use crate::writer::Result;

pub(crate) fn meet_restrictions(module: &mut Module) -> Result<Progress> {
    let progress = module.try_rewrite(|b, inst| {
        check_float_formats(b, inst).and(check_pointers(b, inst)).map(|()| fix_integer_types(b, inst))
    })?;
    Ok(progress | module.try_rewrite(fix_index)?)
}

/// Gives an exponent, a ballot and what is found in one the types that SPIR-V fixes for them.
fn fix_integer_types(b: &mut Builder<'_>, inst: Inst) -> Option<Values> {
    use SubgroupOp::*;
    let (op, mut operands, &last) = (b.op(inst), b.operands(inst), b.results(inst).last()?);
    let (ty, types) = (b.type_of(last), b.types_mut());
    let (takes_ballot, fixed) = match op {
        Op::Alu(AluOp::Frexp) if types.bits(ty) != 32 => {
            let (significand, exponent) = b.frexp(operands[0]);
            return Some([significand, b.sign_extend(exponent, ty)].into());
        }
        Op::Subgroup(Subgroup::Basic(Ballot)) => (false, types.vector(Type::U32, 4)),
        Op::Subgroup(Subgroup::Basic(InverseBallot | BallotBit)) => (true, Type::BOOL),
        Op::Subgroup(Subgroup::Basic(BallotFindLsb | BallotFindMsb) | Subgroup::BallotCount(_)) => {
            (true, Type::U32)
        }
        _ => return None,
    };
    if takes_ballot && b.types().is_signed(b.type_of(operands[0])) {
        let ballot = b.types_mut().vector(Type::U32, 4);
        operands[0] = b.bitcast(operands[0], ballot);
    } else if fixed == ty {
        return None;
    }
    let result = b.typed(op, &operands, fixed);
    Some(b.zero_extend(result, ty).into())
}

/// Does without a computed index where SPIR-V demands a constant.
fn fix_index(b: &mut Builder<'_>, inst: Inst) -> Result<Option<Value>> {
    let (Op::Subgroup(op), &[value, index]) = (b.op(inst), &b.operands(inst)[..]) else { return Ok(None) };
    let is_old = b.environment().version < Version(1, 5);
    let choices = match op {
        _ if b.is_module_level(index) => return Ok(None),
        Subgroup::Basic(SubgroupOp::QuadBroadcast) if is_old => 4,
        Subgroup::Basic(SubgroupOp::QuadSwap) => 3,
        Subgroup::Combine(_, Scan::Clustered) => {
            return Err(Error::invalid("a cluster's size must be constant"));
        }
        _ => return Ok(None),
    };
    let (index, mut picked) = (b.zero_extend(index, Type::U32), None);
    for choice in 0..choices {
        let choice = b.const_u32(choice);
        let (exchanged, is_meant) = (b.value(Op::Subgroup(op), &[value, choice]), b.ieq(index, choice));
        picked = Some(picked.map_or(exchanged, |other| b.select(is_meant, exchanged, other)));
    }
    Ok(picked)
}

/// The modes of the pointers that an instruction picks at run time, rather than derives from its operand.
pub(crate) fn picked_pointers(module: &Module, inst: Inst) -> Modes {
    let op = module.op(inst);
    if op.is_deref() || matches!(op, Op::TexelPointer | Op::Intrinsic(_)) {
        return Modes::empty();
    }
    let parameters = module.regions(inst).iter().flat_map(|&region| module.parameters(region));
    let held = |&value| module.types().held_pointers(module.type_of(value));
    module.results(inst).iter().chain(parameters).map(held).collect()
}

fn check_pointers(module: &Module, inst: Inst) -> Result<()> {
    match picked_pointers(module, inst) - (Modes::SSBO | Modes::SHARED | Modes::GLOBAL) {
        modes if modes.is_empty() => Ok(()),
        modes => Err(Error::unsupported(format!(
            "a choice between pointers into {modes} memory in SPIR-V; `lower-explicit-io` removes it"
        ))),
    }
}

/// Refuses an operation on a format that it lacks. No other gives the same results.
fn check_float_formats(module: &Module, inst: Inst) -> Result<()> {
    let (types, op) = (module.types(), module.op(inst));
    let format_of = |ty: Type| types.float_format(types.scalar(types.element(ty).unwrap_or(ty)));
    let mut values = module.operands(inst);
    // An integer that is split into words becomes a float by arithmetic.
    if matches!(op, Op::Alu(AluOp::UToF | AluOp::SToF)) && types.bits(module.type_of(values[0])) > 64 {
        values = module.results(inst).into();
    }
    let mut formats = values.iter().filter_map(|&value| format_of(module.type_of(value)));
    match formats.find(|&format| !has(op, format)) {
        Some(format) => Err(Error::unsupported(format!("this operation on {format} in SPIR-V"))),
        None => Ok(()),
    }
}

fn has(op: Op, format: FloatFormat) -> bool {
    use AluOp::*;
    use FloatFormat::{F16, F32, F64};
    match op {
        Op::Alu(FConvert | FToU | FToS | Bitcast | Select | LaneAt | WithLaneAt) => true,
        Op::Alu(QuantizeToF16) | Op::Derivative(_) => format == F32,
        Op::Alu(Pow | Exp | Exp2 | Log | Log2 | Radians | Degrees | Sin | Cos | Tan | Asin | Acos | Atan)
        | Op::Alu(Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh) => matches!(format, F16 | F32),
        Op::Alu(_) | Op::Subgroup(_) => matches!(format, F16 | F32 | F64),
        _ => true,
    }
}
