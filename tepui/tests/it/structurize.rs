//! Graphs of blocks and phis keep their meaning as trees, in bounded size and depth, and in shapes that optimize well.

use tepui::ir::analysis::CountedLoop;
use tepui::ir::structurize::{Block, Edge, Graph};
use tepui::ir::{
    AluOp, Barrier, Builder, EntryPoint, Flags, Member, Mode, Op, Scope, Stage, StructType, Type, Value,
    VariableData,
};
use tepui::{Module, Options, Pipeline};
use tepui_testing::{Buffer, GraphProgram, Job, LayoutRules, assert_valid, count, read_spirv, seeds_or};

#[path = "../../examples/blocks_and_phis.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod example;

fn optimized(mut module: Module) -> Module {
    let mut options = Options::default();
    options.optimize = true;
    Pipeline::standard(options).run(&mut module).unwrap();
    module
}

/// What a shader leaves of these words, with a workgroup for each.
fn run(module: &Module, words: &[u32]) -> Vec<u32> {
    let mut job = Job::new([Buffer::of_words("words", words).bound_at(0, 0)]);
    job.workgroups = [words.len() as u32, 1, 1];
    let outcome = tepui_exec::run(module, &job).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(outcome.warnings, []);
    outcome.buffers[0].words()
}

/// Some inputs for which the program ends, and its results for them.
fn cases(program: &GraphProgram, count: usize, fuel: usize) -> (Vec<u32>, Vec<u32>) {
    let inputs = (1..64u32).map(|index| index.wrapping_mul(0x9e37_79b9));
    inputs.filter_map(|input| Some((input, program.evaluate(input, fuel)?))).take(count).unzip()
}

fn depth(module: &Module) -> usize {
    let exits = module.all_insts().filter(|&inst| module.is_exit(inst));
    exits.map(|exit| module.enclosing(module.parent(exit)).count()).max().unwrap()
}

/// Instructions and operands.
fn size(module: &Module) -> usize {
    module.all_insts().map(|inst| 1 + module.operand_count(inst)).sum()
}

#[test]
fn random_graphs_keep_their_meaning() {
    for seed in seeds_or(0..300) {
        let program = GraphProgram::random(seed, if seed % 10 == 9 { 120 } else { 2 + seed as usize % 24 });
        let ((inputs, expected), module) = (cases(&program, 6, 5000), program.to_shader());
        assert!(!inputs.is_empty(), "seed {seed} never ends");
        assert_eq!(run(&module, &inputs), expected, "seed {seed}");
        assert_eq!(count(&module, Op::Alu(AluOp::IXor)), reached(&module), "seed {seed}");
        if seed % 3 == 0 {
            let words = tepui::write(optimized(module)).unwrap();
            if seed % 21 == 0 {
                assert_valid(&words, LayoutRules::Base);
            }
            let again = read_spirv(&words);
            assert_eq!(run(&again, &inputs), expected, "seed {seed}, optimized and written");
        }
    }
}

/// How many different blocks a shader has, going by their random factors. It is less than their count if one was copied.
fn reached(module: &Module) -> usize {
    let factors = module.all_insts().filter_map(|inst| module.operands_if(inst, AluOp::IMul));
    factors.map(|[_, factor]| factor).collect::<std::collections::HashSet<_>>().len()
}

/// More than the IR's limit on nesting.
const LONG: usize = 2200;

/// Checks a graph whose block `at` has the successors `shape(at)`, and whose last block returns. Gives its depth.
fn check_shape(blocks: usize, bias: f64, shape: impl Fn(usize) -> Vec<usize>) -> usize {
    let successors: Vec<_> =
        (0..blocks).map(|at| if at + 1 == blocks { vec![] } else { shape(at) }).collect();
    check_large(&GraphProgram::with_edges(1, &successors, bias), blocks)
}

fn check_large(program: &GraphProgram, blocks: usize) -> usize {
    let ((inputs, expected), module) = (cases(program, 2, 40_000), program.to_shader());
    assert!(!inputs.is_empty());
    assert_eq!(run(&module, &inputs), expected);
    assert!(size(&module) < 100 * blocks, "{} for {blocks} blocks", size(&module));
    let depth = depth(&module);
    assert!(depth < 512, "{depth} deep");
    depth
}

#[test]
fn chains_of_diamonds_early_exits_and_loops_stay_flat() {
    let diamonds = |at| if at % 3 == 0 { vec![at + 1, at + 2] } else { vec![at / 3 * 3 + 3] };
    assert_eq!(check_shape(3 * LONG + 1, 0.5, diamonds), 1);
    assert_eq!(check_shape(LONG + 1, 0.9999, |at| vec![at + 1, LONG]), 2);
    let own_returns = |at| if at % 2 == 0 { vec![at + 2, at + 1] } else { vec![] };
    assert_eq!(check_shape(2 * LONG + 1, 0.9999, own_returns), 1);
    assert_eq!(check_shape(LONG, 0.5, |at| vec![at + 1, at.max(1)]), 2);
}

#[test]
fn graphs_that_would_nest_without_end_do_not() {
    // Labels that unwind, `else if`s that each have a merge block, and loops within loops.
    check_shape(2 * LONG, 0.999, |at| if at < LONG { vec![at + 1, 2 * LONG - 1 - at] } else { vec![at + 1] });
    check_shape(LONG, 0.5, |at| vec![at + 1, (at + 2).min(LONG - 1)]);
    check_shape(
        2 * LONG,
        0.9997,
        |at| if at < LONG { vec![at + 1] } else { vec![at + 1, 2 * LONG - 1 - at] },
    );
    // A switch that enters a loop at more blocks than one dispatch takes.
    check_shape(4200, 0.5, |at| if at == 0 { (1..4199).collect() } else { vec![at % 4198 + 1, 4199] });
}

#[test]
fn large_random_graphs_stay_in_proportion() {
    for seed in [1, 2, 3] {
        let mut rng = fastrand::Rng::with_seed(seed);
        let successors: Vec<_> =
            (0..LONG).map(|at| vec![at + 1, rng.usize(1..=LONG)]).chain([vec![]]).collect();
        check_large(&GraphProgram::with_edges(seed, &successors, 0.9), LONG);
    }
}

/// A function from `u32` to `u32`, with its parameter, and a graph with `N` blocks besides the entry.
fn function<const N: usize>() -> (Module, Value, Graph, [Block; N]) {
    let mut module = Module::new();
    let function = module.add_function("f", &[Type::U32], Type::U32);
    let mut graph = Graph::new(&module, function);
    let blocks = std::array::from_fn(|index| graph.add_block(&mut module, format!("b{index}")));
    let parameter = graph.builder(&mut module, Graph::ENTRY).parameter(0);
    (module, parameter, graph, blocks)
}

/// What the module's one function gives for an argument.
fn call(module: &Module, argument: u32) -> u32 {
    let (mut module, callee) = (module.clone(), module.functions()[0]);
    let block =
        module.types_mut().add_struct(StructType::block("Word", vec![Member::new("", Type::U32).at(0)]));
    let buffer = module.add_variable(VariableData::new("", Mode::Ssbo, block).bound_at(0, 0));
    let main = module.add_function("main", &[], Type::VOID);
    let mut entry = EntryPoint::new("main", Stage::GLCompute, main);
    entry.workgroup_size = Some([module.const_u32(1); 3]);
    module.entry_points_mut().push(entry);
    let mut b = Builder::in_function(&mut module, main);
    let buffer = b.deref_var(buffer);
    let word = b.deref_struct(buffer, 0);
    let old = b.load(word);
    let new = b.call(callee, &[old])[0];
    b.store(word, new);
    b.return_(());
    run(&module, &[argument])[0]
}

fn to(block: Block) -> Edge {
    Edge::new(block, ())
}

#[test]
fn many_values_leave_by_many_exits_in_linear_size() {
    const COUNT: u32 = 500;
    let (mut module, n, mut graph, [head, done]) = function();
    graph.jump(Graph::ENTRY, Edge::new(head, n));
    let i = graph.add_phi(&mut module, head, Type::U32);
    let values: Vec<_> = (0..COUNT).map(|term| graph.builder(&mut module, head).iadd(i, term)).collect();
    let mut block = head;
    for index in 0..COUNT {
        let next = graph.add_block(&mut module, "");
        let is_done = graph.builder(&mut module, block).ieq(i, 10 + index);
        graph.branch(block, is_done, to(done), to(next));
        block = next;
    }
    graph.jump(block, Edge::new(head, values[1]));
    let mut b = graph.builder(&mut module, done);
    let sum = values.into_iter().reduce(|sum, value| b.iadd(sum, value)).unwrap();
    b.return_(sum);
    graph.structurize(&mut module).unwrap();

    assert_eq!(call(&module, 7), (10..10 + COUNT).sum::<u32>());
    assert!(size(&module) < 80 * COUNT as usize, "{}", size(&module));
}

/// `for (i = 0; i < 4; i++) { if (i == n) { sum = 100; break; } sum += i; }`, tested at the top or rotated.
fn counting_loop(is_rotated: bool) -> Module {
    let (mut module, n, mut graph, [head, body, found, latch, done]) = function();
    let [i, sum, result] = [head, head, done].map(|block| graph.add_phi(&mut module, block, Type::U32));
    graph.set_hints(head, Flags::UNROLL);
    graph.jump(Graph::ENTRY, Edge::new(head, [module.const_u32(0); 2]));
    let is_found = graph.builder(&mut module, body).ieq(i, n);
    graph.branch(body, is_found, to(found), to(latch));
    graph.jump(found, Edge::new(done, module.const_u32(100)));
    let mut b = graph.builder(&mut module, latch);
    let next = [b.iadd(i, 1), b.iadd(sum, i)];
    if is_rotated {
        graph.jump(head, to(body));
        graph.branch(latch, b.ult(next[0], 4), Edge::new(head, next), Edge::new(done, next[1]));
    } else {
        graph.jump(latch, Edge::new(head, next));
        let goes_on = graph.builder(&mut module, head).ult(i, 4);
        graph.branch(head, goes_on, to(body), Edge::new(done, sum));
    }
    graph.builder(&mut module, done).return_(result);
    graph.structurize(&mut module).unwrap();
    module
}

#[test]
fn loops_are_counted_and_unrolled() {
    let module = counting_loop(false);
    let counted = module.all_insts().find_map(|inst| CountedLoop::of(&module, inst)).unwrap();
    assert_eq!(counted.trip_count(&module), Some(4));
    for mut module in [module, counting_loop(true)] {
        assert_eq!([Op::Loop, Op::If, Op::Block].map(|op| count(&module, op)), [1, 2, 0], "{module}");
        tepui::opt::optimize(&mut module, &Default::default()).unwrap();
        assert_eq!(count(&module, Op::Loop), 0, "{module}");
        assert_eq!([2, 9].map(|n| call(&module, n)), [100, 6]);
    }
}

#[test]
fn a_diamond_is_an_if() {
    let (mut module, n, mut graph, [then, otherwise, merge]) = function();
    let is_small = graph.builder(&mut module, Graph::ENTRY).ult(n, 5);
    graph.branch(Graph::ENTRY, is_small, to(then), to(otherwise));
    let doubled = graph.builder(&mut module, then).iadd(n, n);
    graph.jump(then, Edge::new(merge, doubled));
    graph.jump(otherwise, Edge::new(merge, n));
    let phi = graph.add_phi(&mut module, merge, Type::U32);
    module.set_value_flags(phi, Flags::RELAXED);
    graph.builder(&mut module, merge).return_(phi);
    graph.structurize(&mut module).unwrap();

    let ops: Vec<_> =
        module.insts(module[module.functions()[0]].body()).map(|inst| module.op(inst)).collect();
    assert_eq!((&ops[1..], module.inst_count()), (&[Op::If, Op::Return][..], 6), "{module}");
    assert_eq!(module.value_flags(phi), Flags::RELAXED);
}

#[test]
fn a_barrier_on_the_way_out_of_a_loop_comes_after_it() {
    let (mut module, n, mut graph, [head, latch, waits, fails]) = function();
    let i = graph.add_phi(&mut module, head, Type::U32);
    graph.jump(Graph::ENTRY, Edge::new(head, n));
    let has_failed = graph.builder(&mut module, head).ugt(i, 99);
    graph.branch(head, has_failed, to(fails), to(latch));
    let mut b = graph.builder(&mut module, latch);
    let next = b.iadd(i, 1);
    graph.branch(latch, b.ult(next, 9), Edge::new(head, next), to(waits));
    graph.builder(&mut module, fails).return_(n);
    let mut b = graph.builder(&mut module, waits);
    b.barrier(Barrier::new(Some(Scope::Workgroup), Scope::Workgroup, Default::default()));
    b.return_(n);
    graph.structurize(&mut module).unwrap();

    let barrier = module.all_insts().find(|&inst| matches!(module.op(inst), Op::Barrier(_))).unwrap();
    assert!(module.enclosing(module.parent(barrier)).all(|it| module.op(it) != Op::Loop), "{module}");
}

#[test]
fn a_graph_that_is_not_in_ssa_form_is_refused() {
    let refusal = |spoil: fn(&mut Module, &mut Graph, [Block; 2], Value)| {
        let (mut module, n, mut graph, [side, merge]) = function();
        let is_small = graph.builder(&mut module, Graph::ENTRY).ult(n, 5);
        graph.branch(Graph::ENTRY, is_small, to(side), to(merge));
        let doubled = graph.builder(&mut module, side).iadd(n, n);
        graph.jump(side, to(merge));
        spoil(&mut module, &mut graph, [side, merge], doubled);
        graph.structurize(&mut module).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(|module, graph, [_, merge], doubled| graph.builder(module, merge).return_(doubled)),
        "in block b1: it uses a value whose definition does not dominate it"
    );
    assert_eq!(
        refusal(|_, _, _, _| {}),
        "in block b1: a block must end either in edges or in an exit from the function"
    );
    assert_eq!(
        refusal(|_, graph, [side, merge], doubled| graph.jump(side, Edge::new(merge, doubled))),
        "in block b0: the edge to b1 must give each phi one value of its type"
    );
    assert_eq!(
        refusal(|_, graph, [_, merge], _| graph.jump(merge, to(Graph::ENTRY))),
        "in block b1: no edge may lead to the entry block"
    );
}

#[test]
fn the_example_counts_steps() {
    let module = example::collatz().unwrap();
    assert_eq!([1, 6, 27].map(|n| call(&module, n)), [0, 8, 111]);
}
