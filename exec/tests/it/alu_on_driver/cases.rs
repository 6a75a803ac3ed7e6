//! The types that each op is tried at. The validator picks them from a list, so a new op needs no entry.

use tepui_ir::{AluOp, Builder, Module, Op, Type, Types};

use super::SCALARS;

pub(super) struct Case {
    pub(super) op: AluOp,
    pub(super) operands: Vec<Type>,
    pub(super) results: Vec<Type>,
}

impl Case {
    pub(super) fn describe(&self, types: &Types) -> String {
        let [operands, results] = [&self.operands, &self.results]
            .map(|list| list.iter().map(|&ty| types.display(ty).to_string()).collect::<Vec<_>>().join(", "));
        format!("{}({operands}) -> {results}", self.op)
    }
}

/// Operands and results. `T` is the scalar, `V` three of it, `M` a square matrix and `N` one of two columns, `W`
/// its transpose, and `2` and `4` other vectors. `B` is a boolean, `I` a word, and `*` each scalar in turn.
const LANE_WISE: &str = "T>* T>TT T>TI TT>T TI>T TT>B TT>TT TT>TB TTT>T BTT>T TII>T TTII>T";
const ACROSS_LANES: &str = "T>* V>T V>V VV>T VV>V VVV>V VT>V VVT>V VI>T VTI>V 2>* 4>* I>2 I>4 \
    M>T M>M N>W NT>N N2>V VN>2 MN>N V2>N";

/// Every op that takes this scalar.
pub(super) fn on(module: &mut Module, scalar: Type) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for &op in AluOp::ALL {
        let shapes = if op.is_lane_wise() { LANE_WISE } else { ACROSS_LANES };
        for (operands, results) in shapes.split_whitespace().filter_map(|shape| shape.split_once('>')) {
            if (operands.len(), results.len()) != (op.arity(), op.result_count()) {
                continue;
            }
            for &other in if results == "*" { &SCALARS[..] } else { &SCALARS[..1] } {
                let [Some(operands), Some(results)] = [operands, results].map(|letters| {
                    letters.chars().map(|letter| type_of(module.types_mut(), letter, scalar, other)).collect()
                }) else {
                    continue;
                };
                let case = Case { op, operands, results };
                let is_new =
                    |old: &Case| (old.op, &old.operands, &old.results) != (op, &case.operands, &case.results);
                if cases.last().is_none_or(is_new) && is_in_vulkan(op, scalar) && is_valid(module, &case) {
                    cases.push(case);
                }
            }
        }
    }
    cases
}

fn type_of(types: &mut Types, letter: char, scalar: Type, other: Type) -> Option<Type> {
    let mut matrix = |rows, columns| {
        let column = types.vector(scalar, rows);
        types.is_float(scalar).then(|| types.matrix(column, columns))
    };
    Some(match letter {
        'M' => matrix(3, 3)?,
        'N' => matrix(3, 2)?,
        'W' => matrix(2, 3)?,
        '2' => types.vector(scalar, 2),
        'V' => types.vector(scalar, 3),
        '4' => types.vector(scalar, 4),
        'T' => scalar,
        'B' => Type::BOOL,
        'I' => Type::U32,
        _ => other,
    })
}

fn is_in_vulkan(op: AluOp, scalar: Type) -> bool {
    use AluOp::*;
    let is_elementary = matches!(op, Pow | Exp | Exp2 | Log | Log2) || (Radians..=Atanh).contains(&op);
    if op == QuantizeToF16 { scalar == Type::F32 } else { !(is_elementary && scalar == Type::F64) }
}

fn is_valid(module: &mut Module, case: &Case) -> bool {
    let main = module.entry_points()[0].function;
    let b = &mut Builder::in_function(module, main);
    let operands: Vec<_> = case.operands.iter().map(|&ty| b.const_zero(ty)).collect();
    let inst = b.inst(Op::Alu(case.op), &operands, &case.results);
    let is_valid = b.validate_inst(inst).is_ok();
    b.remove(inst);
    is_valid
}
