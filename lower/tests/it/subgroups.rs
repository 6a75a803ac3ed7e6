//! Each subgroup operation gives what it did, once it is made of ballots and shuffles.

use tepui_exec::{Buffer, Job};
use tepui_ir::{Builder, Module, Op, Scan, Subgroup, SubgroupOp, Type, Value};
use tepui_lower::lower_subgroup_ops;

const INVOCATIONS: u32 = 70;
const RESULTS: u32 = 128;

/// Every operation on what is given, each as a word.
fn every_operation(b: &mut Builder<'_>, word: Value, size: u32) -> Vec<Value> {
    use SubgroupOp::*;
    let basic =
        |b: &mut Builder<'_>, op, operands: &[Value]| b.value(Op::Subgroup(Subgroup::Basic(op)), operands);
    let (small, coarse) = (b.umod(word, 3), b.ushr(word, 31));
    let (condition, float, pair) = (b.ine(small, 0), b.utof(small, Type::F32), b.vector(&[word, small]));
    let (ballot, noise, one) = (basic(b, Ballot, &[condition]), b.splat(word, 4), b.const_u32(1));
    let (index, cluster) = (b.umod(word, size), b.const_u32(size.min(4)));

    let mut results = vec![basic(b, Elect, &[]), basic(b, BroadcastFirst, &[pair])];
    results.extend([All, Any].map(|op| basic(b, op, &[condition])));
    results.extend([coarse, one, condition, float, pair].map(|value| basic(b, AllEqual, &[value])));
    results.extend([InverseBallot, BallotFindLsb, BallotFindMsb].map(|op| basic(b, op, &[ballot])));
    results.extend([basic(b, BallotBit, &[noise, index]), basic(b, Shuffle, &[pair, index])]);
    let exchanges = [Broadcast, ShuffleXor, ShuffleUp, ShuffleDown, QuadBroadcast, QuadSwap];
    results.extend(exchanges.map(|op| basic(b, op, &[word, one])));
    for scan in [Scan::Reduce, Scan::Inclusive, Scan::Exclusive, Scan::Clustered] {
        let cluster = (scan == Scan::Clustered).then_some(cluster);
        if cluster.is_none() {
            results.push(b.value(Op::Subgroup(Subgroup::BallotCount(scan)), &[noise]));
        }
        for &op in Subgroup::COMBINERS {
            let value = match op.name() {
                "and" | "or" | "xor" => condition,
                "iadd" => pair,
                name if name.starts_with('f') => float,
                _ => word,
            };
            let operands: Vec<Value> = [value].into_iter().chain(cluster).collect();
            results.push(b.value(Op::Subgroup(Subgroup::Combine(op, scan)), &operands));
        }
    }
    let as_word = |result: Value| match b.type_of(result) {
        Type::BOOL => b.select(result, 1u32, 0u32),
        ty if b.types().is_vector(ty) => b.reduce_iadd(result),
        _ => b.reinterpret(result, Type::U32),
    };
    results.into_iter().map(as_word).collect()
}

/// Some invocations sit it out.
fn kernel(size: u32) -> Module {
    let text = format!(
        r#"tepui 1
        struct $Out block {{ words: array<u32, stride(4)> [offset(0)] }}
        var @out: ssbo $Out [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size({INVOCATIONS}, 1, 1)]
        fn @main() {{
          %input = deref.var @id
          %id = load %input
          %word = imul %id, 2654435761
          %first = imul %id, {RESULTS}
          %out = deref.var @out
          %words = deref.struct %out, 0
          %seventh = umod %id, 7
          %sits_out = ieq %seventh, 0
          if %sits_out {{ return }}
          return
        }}"#
    );
    let mut module = Module::parse(&text).unwrap();
    let defined: Vec<Value> = module.all_insts().flat_map(|inst| module.results(inst)).copied().collect();
    let named = |name| defined.iter().copied().find(|&value| &**module.name(value) == name).unwrap();
    let ([word, first, words], end) =
        (["word", "first", "words"].map(named), module.all_insts().last().unwrap());
    let mut b = Builder::before(&mut module, end);
    for (result, offset) in every_operation(&mut b, word, size).into_iter().zip(0..RESULTS) {
        let index = b.iadd(first, offset);
        let place = b.deref_array(words, index);
        b.store(place, result);
    }
    module
}

#[test]
fn every_operation_keeps_its_results() {
    for size in [4, 32, 64] {
        let out = Buffer::of_words("out", &vec![0; (INVOCATIONS * RESULTS) as usize]).bound_at(0, 0);
        let (mut module, mut job) = (kernel(size), Job::new([out]));
        job.subgroup_size = size;
        let before = tepui_exec::run(&module, &job).unwrap();
        let has = |op| size == 32 && matches!(op, Subgroup::Combine(..));
        lower_subgroup_ops(&mut module, size, has).unwrap();
        for inst in module.all_insts() {
            if let Op::Subgroup(op) = module.op(inst) {
                let is_scalar = module.types().is_scalar(module.type_of(module.operand(inst, 0)));
                assert!(
                    is_scalar
                        && (has(op)
                            || matches!(op, Subgroup::Basic(SubgroupOp::Ballot | SubgroupOp::Shuffle)))
                );
            }
        }
        let after = tepui_exec::run(&module, &job).unwrap();
        after.keeps(&before).unwrap_or_else(|error| panic!("size {size}: {error}"));
    }
}

#[test]
fn a_size_that_no_subgroup_has_is_refused() {
    let error = lower_subgroup_ops(&mut Module::new(), 48, |_| true).unwrap_err();
    assert_eq!(error.to_string(), "a subgroup's size is a power of two up to 128, not 48");
}
