//! Compares the evaluator with the Vulkan driver, for each ALU op on edge values.
//!
//! The constant folder and the interpreter share the evaluator, so neither can check the other. An op that SPIR-V
//! lacks reaches the driver as the back end expands it.

mod cases;
mod freedom;
mod kernel;

use std::collections::BTreeSet;

use fastrand::Rng;
use tepui_ir::eval::Evaluator;
use tepui_ir::{AluOp, Module, Type, Types};

use cases::Case;

/// How many sets of operands each case gets. That is room for every pair of edge values.
const RECORDS: usize = 24 * 24;

const SCALARS: [Type; 8] =
    [Type::BOOL, Type::U8, Type::U16, Type::U32, Type::U64, Type::F16, Type::F32, Type::F64];

/// The lanes of a case's operands, and the lanes that the evaluator makes of them.
#[derive(Clone)]
struct Record {
    operands: Vec<u64>,
    results: Vec<u64>,
}

/// The scalar type of each lane of each of these types.
fn lanes(types: &Types, list: &[Type]) -> Vec<Type> {
    let of = |&ty: &Type| match types.element(ty) {
        Some(part) => lanes(types, &vec![part; types.part_count(ty).unwrap() as usize]),
        None => vec![ty],
    };
    list.iter().flat_map(of).collect()
}

/// Operands for which both the IR and Vulkan define the results.
fn records(types: &Types, case: &Case) -> Vec<Record> {
    let evaluator = Evaluator::new(types, case.op, &case.operands, &case.results).unwrap();
    let edges: Vec<_> =
        lanes(types, &case.operands).iter().map(|&ty| freedom::edges(types, case.op, ty)).collect();
    let counts: Vec<_> = case.operands.iter().map(|&ty| lanes(types, &[ty]).len()).collect();
    let combinations = edges.iter().fold(1usize, |count, edges| count.saturating_mul(edges.len()));
    let (mut rng, tries) =
        (Rng::with_seed(1), if combinations <= RECORDS { combinations } else { 8 * RECORDS });
    let record = |mut number: usize| {
        let mut pick = |count: usize| match combinations <= RECORDS {
            true => {
                let digit = number % count;
                number /= count;
                digit
            }
            false => rng.usize(..count),
        };
        let operands: Vec<_> = edges.iter().map(|edges| edges[pick(edges.len())]).collect();
        let mut rest = &operands[..];
        let slices: Vec<_> = counts.iter().map(|&count| rest.split_off(..count).unwrap()).collect();
        let mut results = vec![0; evaluator.result_words()];
        let is_defined = evaluator.run(&slices, &mut results) == 0;
        Some(Record { operands, results })
            .filter(|record| is_defined && freedom::is_fixed(types, case, record))
    };
    let records: Vec<_> = (0..tries).filter_map(record).take(RECORDS).collect();
    assert!(records.len() >= combinations.min(4), "{} has too few defined results", case.describe(types));
    records.into_iter().cycle().take(RECORDS).collect()
}

fn compare(scalars: &[Type]) {
    let mut failures = Vec::new();
    for &scalar in scalars {
        let mut module = kernel::skeleton();
        let cases = cases::on(&mut module, scalar);
        let records: Vec<_> = cases.iter().map(|case| records(module.types(), case)).collect();
        let found = kernel::run(&mut module, &cases, &records);
        let (types, mut found) = (module.types(), &found[..]);
        for (case, records) in cases.iter().zip(&records) {
            let lanes = lanes(types, &case.results);
            let own = found.split_off(..RECORDS * lanes.len()).unwrap().chunks(lanes.len());
            let differs = |&(record, found): &(&Record, &[u64])| {
                (0..lanes.len())
                    .any(|i| !freedom::allows(types, case.op, lanes[i], record.results[i], found[i]))
            };
            if let Some((Record { operands, results }, found)) = records.iter().zip(own).find(differs) {
                let case = case.describe(types);
                failures
                    .push(format!("{case} of {operands:x?} is {results:x?}, but {found:x?} on the driver"));
            }
        }
    }
    if !tepui_testing::tools::are_recent("`smod` and `modf`, which the driver of that time gets wrong") {
        failures.retain(|failure| !failure.starts_with("smod(") && !failure.starts_with("modf("));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn booleans_and_integers() {
    compare(&SCALARS[..5]);
}

#[test]
fn floats() {
    compare(&SCALARS[5..]);
}

#[test]
fn every_op_has_a_case() {
    let mut module: Module = kernel::skeleton();
    let covered: BTreeSet<_> =
        SCALARS.iter().flat_map(|&ty| cases::on(&mut module, ty)).map(|it| it.op).collect();
    assert_eq!(AluOp::ALL.iter().filter(|op| !covered.contains(op)).collect::<Vec<_>>(), [] as [&AluOp; 0]);
}
