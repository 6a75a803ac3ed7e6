//! The rules on the ops that replace derefs to inputs, outputs and handles.

use crate::{Error, Io, IoFlags, IoOp, Mode, Module, Slot, Type, Variable};

pub(crate) fn check_named_variable(module: &Module, variable: Variable, mode: Mode) -> Result<(), Error> {
    ensure!(
        module.has_variable(variable) && module[variable].mode == mode,
        "it must name a variable in {mode} memory"
    );
    Ok(())
}

pub(crate) fn check_io(module: &Module, io: Io, operands: &[Type], results: &[Type]) -> Result<(), Error> {
    let types = module.types();
    check_named_variable(module, io.variable, io.op.mode())?;
    let (indices, rest) = operands.split_at(io.index_count().min(operands.len()));
    ensure!(
        indices == &[Type::U32; 2][..io.index_count()],
        "it starts with a `u32` offset, and any `u32` vertex"
    );
    let ty = match (io.op, rest, results) {
        (IoOp::StoreOutput, &[ty], []) => ty,
        (IoOp::InterpolateAtSample, &[sample], &[ty]) if types.is_int(sample) && types.is_scalar(sample) => {
            ty
        }
        (IoOp::InterpolateAtOffset, &[offset], &[ty])
            if types.is_float(offset) && types.lanes(offset) == 2 =>
        {
            ty
        }
        (op, [], &[ty]) if !op.takes_data() => ty,
        _ => return Err(Error::invalid(format!("the operands and results do not fit `{}`", io.op))),
    };
    ensure!(
        types.is_primitive(ty) && io.span != 0,
        "it moves one scalar or vector, over a span that is not 0"
    );
    ensure!(
        !io.flags.contains(IoFlags::CONVERTED) || types.scalar(ty) == Type::F16,
        "a `converted` access moves `f16`"
    );
    let end = u32::from(io.component) + types.lanes(ty) * types.bits(ty).div_ceil(32);
    ensure!(
        end <= 4 || matches!(io.slot(), Slot::BuiltIn(_)),
        "it must stay within its location's four components"
    );
    Ok(())
}
