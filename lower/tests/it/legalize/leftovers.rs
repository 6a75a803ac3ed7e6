//! What is left with every feature on, against the manual's list.

use std::collections::BTreeSet;

use tepui_ir::{AluOp, Builder, Module, Op, Type};
use tepui_lower::{Features, Target, legalize};

use super::legalized;

/// The ops in the table under "What is left".
fn listed() -> BTreeSet<AluOp> {
    let manual = include_str!("../../../../docs/legalizer.md");
    let section = manual.split("### ").find(|section| section.starts_with("What is left")).unwrap();
    let names = section
        .lines()
        .filter(|line| line.starts_with('|'))
        .flat_map(|row| row.split('`').skip(1).step_by(2));
    names.map(|name| AluOp::from_name(name).unwrap()).collect()
}

/// A function for each way of giving the op this scalar: as its own type, or beside a few others.
fn uses(op: AluOp, scalar: Type, lanes: u32) -> Vec<Module> {
    let mut module = Module::new();
    let types = module.types_mut();
    let mut shaped = |scalar, lanes| types.scalar_or_vector(scalar, lanes);
    let [own, two, three, four] = [lanes, 2, 3, 4].map(|lanes| shaped(scalar, lanes));
    let [boolean, word, single] = [Type::BOOL, Type::U32, Type::F32].map(|scalar| shaped(scalar, lanes));
    let others = [Type::U16, Type::U64, Type::F16, Type::F64].map(|scalar| shaped(scalar, lanes));
    let matrix = if types.is_float(scalar) { types.matrix(two, 2) } else { two };
    let index = Type::U32;
    let signatures: [(&[Type], &[Type]); 22] = [
        (&[own; 3], &[own; 2]),
        (&[own; 2], &[boolean]),
        (&[own; 2], &[own, boolean]),
        (&[own, word], &[own, word]),
        (&[own], &[word]),
        (&[own], &[single]),
        (&[own], &others[0..1]),
        (&[own], &others[1..2]),
        (&[own], &others[2..3]),
        (&[own], &others[3..4]),
        (&[boolean, own, own], &[own]),
        (&[own, index, index], &[own]),
        (&[own, own, index, index], &[own]),
        (&[three; 3], &[three]),
        (&[two, index], &[scalar]),
        (&[two, two], &[scalar]),
        (&[two, scalar, index], &[two]),
        (&[two, two, scalar], &[two]),
        (&[two, two], &[matrix]),
        (&[matrix; 2], &[matrix]),
        (&[matrix], &[scalar]),
        (&[four], &[index]),
    ];
    let singles = [2, 4].map(|lanes| [types.vector(Type::F32, lanes)]);
    let (pair, word) = ([two], [scalar]);
    let packings = [(&pair[..], &[index][..]), (&word, &singles[0]), (&word, &singles[1])];
    let function = |(operands, results): (&[Type], &[Type])| {
        let (operands, results) = (operands.get(..op.arity())?, results.get(..op.result_count())?);
        module.validate_signature(op.into(), operands, results).ok()?;
        let mut module = module.clone();
        let function = module.add_function("f", operands, results[0]);
        let mut b = Builder::in_function(&mut module, function);
        let operands: Vec<_> = (0..operands.len()).map(|index| b.parameter(index)).collect();
        let inst = b.inst(op.into(), &operands, results);
        let result = b.result(inst);
        b.return_(result);
        Some(module)
    };
    let mut seen = BTreeSet::new();
    signatures
        .into_iter()
        .chain(packings)
        .filter_map(function)
        .filter(|module| seen.insert(module.to_string()))
        .collect()
}

/// The functions of `f64` that have no expansion in integers.
fn is_refused(op: AluOp, scalar: Type) -> bool {
    use AluOp::*;
    scalar == Type::F64
        && (matches!(op, Pow | Exp | Exp2 | Log | Log2 | Sin | Cos | Tan) || (Sinh..=Atanh).contains(&op))
}

#[test]
fn every_op_at_every_width_leaves_only_what_the_manual_lists() {
    let scalars = [Type::BOOL, Type::U8, Type::I16, Type::U32, Type::I64, Type::F16, Type::F32, Type::F64];
    let mut left = BTreeSet::new();
    for &op in AluOp::ALL {
        let cases: Vec<_> =
            scalars.iter().flat_map(|&ty| uses(op, ty, 1).into_iter().map(move |it| (ty, it))).collect();
        assert!(!cases.is_empty(), "`{op}` has no case");
        for (scalar, mut module) in cases {
            if is_refused(op, scalar) {
                assert!(legalize(&mut module, &Target::new(Features::all())).is_err(), "{op}");
                continue;
            }
            let after = legalized(&module, Features::all());
            for inst in after.all_insts() {
                let Op::Alu(found) = after.op(inst) else { continue };
                let is_native =
                    |value| [Type::BOOL, Type::U32, Type::I32, Type::F32].contains(&after.type_of(value));
                let moves = matches!(found, AluOp::Select | AluOp::Bitcast);
                assert!(
                    moves || after.iter_operands(inst).chain([after.result(inst)]).all(is_native),
                    "{found}: {module}"
                );
                left.insert(found);
            }
        }
    }
    assert_eq!(left.symmetric_difference(&listed()).collect::<Vec<_>>(), [] as [&AluOp; 0]);
}

/// Without `scalarize`, each expansion has to work on whole vectors.
#[test]
fn every_float_op_is_expanded_as_a_vector() {
    let formats = Features::WIDEN_FLOAT16 | Features::SOFT_DOUBLES;
    let shapes =
        Features::SCALARIZE | Features::SPLIT_INT64 | Features::SPLIT_INT64_MEMORY | Features::WIDE_INTEGERS;
    let integers =
        Features::MIN_MAX | Features::FIND_BITS | Features::BIT_OPS_32 | Features::EXTENDED_MULTIPLY;
    for &op in AluOp::ALL.iter().filter(|op| op.is_lane_wise()) {
        for scalar in [Type::F16, Type::F64].into_iter().filter(|&scalar| !is_refused(op, scalar)) {
            for module in uses(op, scalar, 2) {
                legalized(&module, Features::all() - shapes - integers - formats);
                legalized(&module, formats);
            }
        }
    }
}
