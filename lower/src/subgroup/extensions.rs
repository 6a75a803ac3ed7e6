//! Recognizes subgroup operations, including those of SPIR-V's extensions, which the IR holds as intrinsics.

use tepui_ir::{Inst, Module, Op, Subgroup, SubgroupOp, Type, Value, Values};

use super::SUBGROUP_SCOPE;

pub(super) enum Operation {
    /// One that the IR has an op for, with its operands.
    Plain(Subgroup, Values),
    /// The value of the invocation `delta` above, wrapping around in the cluster or else the subgroup.
    Rotate { value: Value, delta: Value, cluster: Option<Value> },
}

impl Operation {
    #[inline]
    pub(super) fn of(module: &Module, inst: Inst) -> Option<Self> {
        match module.op(inst) {
            Op::Subgroup(op) => Some(Self::Plain(op, module.operands(inst))),
            Op::Intrinsic(row) => Self::of_intrinsic(module, inst, module[row].name.strip_prefix("spv.")?),
            _ => None,
        }
    }

    /// A module may declare anything under a known name, so the types are checked too.
    fn of_intrinsic(module: &Module, inst: Inst, name: &str) -> Option<Self> {
        let fits = |op, operands: &[Value]| {
            let types = |values: &[Value]| values.iter().map(|&it| module.type_of(it)).collect::<Vec<Type>>();
            let op = Op::Subgroup(Subgroup::Basic(op));
            module.validate_signature(op, &types(operands), &types(module.results(inst))).is_ok()
        };
        let operands = module.operands(inst);
        let op = match (name, &operands[..]) {
            ("SubgroupBallotKHR", _) => SubgroupOp::Ballot,
            ("SubgroupAllKHR", _) => SubgroupOp::All,
            ("SubgroupAnyKHR", _) => SubgroupOp::Any,
            ("SubgroupAllEqualKHR", _) => SubgroupOp::AllEqual,
            ("SubgroupFirstInvocationKHR", _) => SubgroupOp::BroadcastFirst,
            ("SubgroupReadInvocationKHR", _) => SubgroupOp::Shuffle,
            ("GroupNonUniformRotateKHR", &[scope, value, delta, ref cluster @ ..]) => {
                let is_valid = module.as_bits(scope) == Some(SUBGROUP_SCOPE)
                    && operands[2..].iter().all(|&count| fits(SubgroupOp::Shuffle, &[value, count]));
                return is_valid.then(|| Self::Rotate { value, delta, cluster: cluster.first().copied() });
            }
            _ => return None,
        };
        fits(op, &operands).then_some(Self::Plain(Subgroup::Basic(op), operands))
    }
}
