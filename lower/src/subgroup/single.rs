//! Removes every subgroup operation, for subgroups of one invocation.
//!
//! ```text
//! %sum = subgroup.iadd.reduce %x             %sum is %x
//! %before = subgroup.iadd.exclusive %x   =>  %before is 0
//! %votes = subgroup.ballot %c                %votes = construct (select %c, 1, 0), 0, 0, 0
//! ```
//!
//! An exchange gives the invocation its own value, since any other source is inactive, and so undefined. A barrier no
//! longer waits for the subgroup, and goes if that was all that it ordered.

use tepui_ir::{
    Builder, Error, Module, Op, Progress, Scan, Scope, Subgroup, SubgroupOp, Type, Value, Values,
};

use super::extensions::Operation;
use super::scan::identity;

pub(super) fn remove_subgroup_ops(module: &mut Module) -> Result<Progress, Error> {
    module.try_rewrite(|b, inst| match (Operation::of(b, inst), b.op(inst)) {
        (Some(Operation::Plain(op, operands)), _) => {
            let ty = b.type_of(b.result(inst));
            Ok(Some(Values::from(alone(b, op, &operands, ty)?)))
        }
        (Some(Operation::Rotate { value, .. }), _) => Ok(Some(value.into())),
        (None, Op::Barrier(mut barrier)) if barrier.execution == Some(Scope::Subgroup) => {
            barrier.execution = None;
            if !matches!(barrier.scope, Scope::Invocation | Scope::Subgroup) || !barrier.tags.is_empty() {
                b.barrier(barrier);
            }
            Ok(Some(Values::new()))
        }
        (None, Op::Intrinsic(row))
            if ["spv.Group", "spv.Subgroup"].iter().any(|prefix| b[row].name.starts_with(prefix)) =>
        {
            Err(Error::unsupported(format!("`{}` in subgroups of one invocation", &*b[row].name)))
        }
        _ => Ok(None),
    })
}

fn alone(b: &mut Builder<'_>, op: Subgroup, operands: &[Value], ty: Type) -> Result<Value, Error> {
    use Subgroup::{BallotCount, Basic, Combine};
    use SubgroupOp::*;
    let own_bit = |b: &mut Builder<'_>| {
        let word = b.part(operands[0], 0);
        b.iand(word, 1)
    };
    Ok(match op {
        Basic(Elect) => b.const_bool(true),
        // Floats are compared as numbers, so a NaN differs even from itself.
        Basic(AllEqual) if b.types().is_float(b.type_of(operands[0])) => {
            let equal = b.feq(operands[0], operands[0]);
            if b.type_of(equal) == Type::BOOL { equal } else { b.all(equal) }
        }
        Basic(AllEqual) => b.const_bool(true),
        Basic(Ballot) => {
            let word = b.types().scalar(ty);
            let [zero, one] = [0, 1].map(|bits| b.const_bits(word, bits));
            let vote = b.select(operands[0], one, zero);
            b.construct(ty, &[vote, zero, zero, zero])
        }
        Basic(InverseBallot | BallotBit) => {
            let bit = own_bit(b);
            b.ine(bit, 0)
        }
        // A search of an empty ballot is undefined.
        Basic(BallotFindLsb | BallotFindMsb) | BallotCount(Scan::Exclusive) => b.const_zero(ty),
        BallotCount(_) => {
            let bit = own_bit(b);
            b.zero_extend(bit, ty)
        }
        Combine(op, Scan::Exclusive) => identity(b, op, ty)?,
        Basic(All | Any | Broadcast | BroadcastFirst | QuadBroadcast | QuadSwap)
        | Basic(Shuffle | ShuffleXor | ShuffleUp | ShuffleDown)
        | Combine(..) => operands[0],
        _ => return Err(Error::unsupported("lowering this subgroup operation")),
    })
}
