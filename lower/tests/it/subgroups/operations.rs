//! Each subgroup operation gives what it did, once it is made of ballots and shuffles.

use tepui_ir::{Builder, Module, Op, Scan, Subgroup, SubgroupOp, Type, Value};
use tepui_lower::{fold_subgroup_size, lower_subgroup_ops};
use tepui_testing::{count_if, run_cleanly};

use super::{glsl, is_shuffle, job};

const RESULTS: u32 = 128;

/// Every operation on what is given, each as a word.
fn every_operation(b: &mut Builder<'_>, word: Value, size: u32) -> Vec<Value> {
    use SubgroupOp::*;
    let basic =
        |b: &mut Builder<'_>, op, operands: &[Value]| b.value(Op::Subgroup(Subgroup::Basic(op)), operands);
    let (small, coarse) = (b.umod(word, 3), b.ushr(word, 31));
    let (condition, float, pair) = (b.ine(small, 0), b.utof(small, Type::F32), b.vector(&[word, small]));
    let (ballot, noise, one) = (basic(b, Ballot, &[condition]), b.splat(word, 4), b.const_u32(1));
    let is_high = b.ine(coarse, 0);
    let conditions = b.vector(&[condition, is_high]);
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
                "and" | "or" => condition,
                "xor" => conditions,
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
        ty if b.types().is_bool(ty) => {
            let parity = b.parity(result);
            b.select(parity, 1u32, 0u32)
        }
        ty if b.types().is_vector(ty) => b.reduce_iadd(result),
        _ => b.reinterpret(result, Type::U32),
    };
    results.into_iter().map(as_word).collect()
}

/// The invocations sit it out whose scrambled index has none of the bits in `mask`. With no mask, none does.
fn kernel(size: u32, invocations: u32, mask: Option<u32>) -> Module {
    let guard = mask.map_or(String::new(), |mask| {
        format!("%bits = iand %word, {mask}  %sits_out = ieq %bits, 0  if %sits_out {{ return }}")
    });
    let text = format!(
        r#"tepui 1
        struct $Out block {{ words: array<u32, stride(4)> [offset(0)] }}
        var @out: ssbo $Out [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size({invocations}, 1, 1)]
        fn @main() {{
          %input = deref.var @id
          %id = load %input
          %word = imul %id, 2654435761
          %first = imul %id, {RESULTS}
          %out = deref.var @out
          %words = deref.struct %out, 0
          {guard}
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

fn is_subgroup_op(op: Op) -> bool {
    matches!(op, Op::Subgroup(_))
}

/// Full subgroups, a last one that is partial, and masks that leave gaps of one invocation and of whole blocks.
const CASES: [(u32, u32, Option<u32>); 7] = [
    (2, 5, Some(0x300)),
    (4, 8, None),
    (8, 21, None),
    (32, 32, None),
    (32, 40, Some(1 << 28)),
    (64, 64, Some(0x7000)),
    (128, 100, Some(0x10)),
];

#[test]
fn every_operation_keeps_its_results() {
    for (size, invocations, mask) in CASES {
        let (mut module, job) = (kernel(size, invocations, mask), job(size, invocations * RESULTS));
        let before = tepui_exec::run(&module, &job).unwrap();
        let has = |op| size == 2 && matches!(op, Subgroup::Combine(..));
        lower_subgroup_ops(&mut module, size, has).unwrap();
        for inst in module.all_insts() {
            assert_ne!(module.op(inst), Op::Loop);
            if let Op::Subgroup(op) = module.op(inst) {
                assert!(module.types().is_scalar(module.type_of(module.operand(inst, 0))));
                assert!(has(op) || matches!(op, Subgroup::Basic(SubgroupOp::Ballot | SubgroupOp::Shuffle)));
            }
        }
        let after = tepui_exec::run(&module, &job).unwrap();
        after.keeps(&before).unwrap_or_else(|error| panic!("{invocations} in subgroups of {size}: {error}"));
    }
}

#[test]
fn subgroups_of_one_have_no_operations() {
    let passes: [fn(&mut Module) -> _; 2] =
        [|module| fold_subgroup_size(module, 1), |module| lower_subgroup_ops(module, 1, |_| true)];
    for pass in passes {
        let (mut module, job) = (kernel(1, 9, None), job(1, 9 * RESULTS));
        let before = tepui_exec::run(&module, &job).unwrap();
        pass(&mut module).unwrap();
        assert_eq!(count_if(&module, is_subgroup_op), 0);
        tepui_exec::run(&module, &job).unwrap().keeps(&before).unwrap();
    }
}

/// A workgroup of 64 in which `code` may use `%id`, `%odd`, which is divergent, and `%first`, which is uniform.
fn with_control_flow(code: &str) -> Module {
    let text = format!(
        r#"tepui 1
        entry compute "main" @main [workgroup_size(64, 1, 1)]
        fn @main() {{
          %id: u32 = system_value LocalInvocationIndex
          %group: u32 = system_value SubgroupId
          %bit = iand %id, 1
          %odd = ine %bit, 0
          %first = ieq %group, 0
          {code}
        }}"#
    );
    Module::parse(&text).unwrap()
}

#[test]
fn the_shuffles_are_logarithmic() {
    for (op, shuffles) in
        [("reduce %id", 6), ("inclusive %id", 5), ("exclusive %id", 5), ("clustered %id, 4", 2)]
    {
        for code in ["%x: u32 = subgroup.iadd.OP", "if %odd { %x: u32 = subgroup.iadd.OP }"] {
            let mut module = with_control_flow(&code.replace("OP", op));
            lower_subgroup_ops(&mut module, 32, |_| false).unwrap();
            assert_eq!(count_if(&module, is_shuffle), shuffles, "{module}");
        }
    }
}

#[test]
fn a_ballot_is_taken_only_where_some_may_be_inactive() {
    let cases = [
        ("SUM", false),
        ("if %first { SUM }", false),
        ("if %first { return } SUM", false),
        ("if %odd { } SUM", false),
        ("SUM if %odd { return }", false),
        ("^l: loop { SUM if %first { break ^l } }", false),
        ("if %odd { SUM }", true),
        ("if %first { if %odd { return } } SUM", true),
        ("^b: block { if %first { if %odd { break ^b } SUM } }", true),
        ("^l: loop { SUM if %odd { break ^l } }", true),
        ("^l: loop { if %odd { continue ^l } SUM }", true),
        ("^l: loop { if %first { SUM } if %odd { return } }", true),
    ];
    for (code, needs_ballot) in cases {
        let mut module = with_control_flow(&code.replace("SUM", "%x: u32 = subgroup.iadd.reduce %id\n"));
        lower_subgroup_ops(&mut module, 32, |_| false).unwrap();
        let ballots = count_if(&module, |op| op == Op::Subgroup(Subgroup::Basic(SubgroupOp::Ballot)));
        assert_eq!(ballots > 0, needs_ballot, "{code}");
    }
}

#[test]
fn extensions_and_unusual_operands_keep_their_results() {
    let original = glsl(
        "comp",
        "#extension GL_ARB_shader_group_vote : require
        #extension GL_KHR_shader_subgroup_rotate : require
        layout(local_size_x = 16) in;
        void main() {
          uint id = gl_LocalInvocationIndex, at = 8 * id;
          words[at] = subgroupRotate(id, 11);
          words[at + 1] = subgroupClusteredRotate(id, 3, 1);
          words[at + 2] = uint(anyInvocationARB(id == 3)) + 2 * uint(allInvocationsARB(id > 3));
          words[at + 3] = floatBitsToUint(subgroupMin(id % 8 == 3 ? uintBitsToFloat(0x7fc00000) : float(id)));
          if (id % 3 != 0) words[at + 4] = floatBitsToUint(subgroupAdd(-0.0));
          subgroupBarrier();
          words[at + 5] = uint(subgroupInclusiveAdd(uint64_t(id) << 31) >> 32);
        }",
    );
    for size in [1, 8] {
        let (mut module, job) = (original.clone(), job(size, 128));
        lower_subgroup_ops(&mut module, size, |_| false).unwrap();
        assert_eq!(count_if(&module, |op| matches!(op, Op::Intrinsic(_))), 0);
        assert_eq!(module.to_string().contains("execution(subgroup)"), size > 1);
        run_cleanly(&module, &job).keeps(&run_cleanly(&original, &job)).unwrap();
    }
}

#[test]
fn a_cluster_may_be_a_specialization_constant() {
    let mut module = Module::parse(
        r#"tepui 1
        @cluster = spec_constant 2 [id(0)]
        struct $Out block { words: array<u32, stride(4)> [offset(0)] }
        var @out: ssbo $Out [binding(0, 0)]
        entry compute "main" @main [workgroup_size(8, 1, 1)]
        fn @main() {
          %id: u32 = system_value LocalInvocationIndex
          %sum: u32 = subgroup.iadd.clustered %id, @cluster
          %out = deref.var @out
          %words = deref.struct %out, 0
          %word = deref.array %words, %id
          store %word, %sum
        }"#,
    )
    .unwrap();
    lower_subgroup_ops(&mut module, 8, |_| false).unwrap();
    let mut job = job(8, 8);
    job.spec.insert(0, 4);
    assert_eq!(run_cleanly(&module, &job).buffers[0].words(), [6, 6, 6, 6, 22, 22, 22, 22]);
}

#[test]
fn what_cannot_be_lowered_is_refused() {
    let error = lower_subgroup_ops(&mut Module::new(), 48, |_| true).unwrap_err();
    assert_eq!(error.to_string(), "a subgroup's size is a power of two up to 128, not 48");

    let text = "tepui 1
        intrinsic #spv.GroupNonUniformPartitionNV(_) [convergent]
        fn @f(%x: u32) { %same: vec4<u32> = #spv.GroupNonUniformPartitionNV(%x) }";
    let error = fold_subgroup_size(&mut Module::parse(text).unwrap(), 1).unwrap_err().to_string();
    assert!(error.ends_with("`spv.GroupNonUniformPartitionNV` in subgroups of one invocation"), "{error}");
}
