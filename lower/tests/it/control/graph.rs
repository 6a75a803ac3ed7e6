//! The graph, liveness and registers, against their definitions and against the paths that invocations take.

use std::collections::{BTreeSet, HashMap};

use tepui_exec::{Intrinsics, Program};
use tepui_ir::analysis::{Block, Cfg, Home, Liveness, Registers};
use tepui_ir::{Builder, Effects, IntrinsicData, Module, Op, Value, Values};
use tepui_testing::RandomProgram;

use super::branching_programs;

fn graphs(module: &Module) -> Vec<Cfg<'_>> {
    module.functions().into_iter().map(|function| Cfg::new(module, function)).collect()
}

/// The blocks that the entry reaches without going through `avoided`.
fn reached_without(cfg: &Cfg<'_>, avoided: Block) -> BTreeSet<Block> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![cfg.entry()]);
    while let Some(block) = pending.pop() {
        if block != avoided && reached.insert(block) {
            pending.extend(cfg.successors(block));
        }
    }
    reached
}

fn read_at_end(cfg: &Cfg<'_>, block: Block) -> Values {
    let module = cfg.module();
    match cfg.terminator(block).map(|last| (module.op(last), module.operands(last))) {
        Some((Op::If | Op::Switch | Op::BreakIf(_), operands)) => operands[0].into(),
        Some((Op::Return, operands)) => operands,
        _ => cfg.arguments(block).into(),
    }
}

#[test]
fn edges_and_dominators_are_as_defined() {
    for (_, program) in branching_programs(0..15) {
        for cfg in &graphs(&program.module) {
            for block in cfg.blocks() {
                for &to in cfg.successors(block) {
                    assert!(cfg.predecessors(to).contains(&block));
                    assert!(cfg.successors(block).len() == 1 || cfg.predecessors(to).len() == 1);
                    assert_eq!(cfg.arguments(block).len(), cfg.phis(to).len());
                    assert!(to > block || (cfg.dominates(to, block) && cfg.loop_depth(to) > 0));
                }
                let reached = reached_without(cfg, block);
                assert!(cfg.blocks().all(|other| cfg.dominates(block, other) != reached.contains(&other)));
                let nearest = cfg.blocks().rfind(|&other| other != block && cfg.dominates(other, block));
                assert_eq!(cfg.dominator(block), nearest);
            }
        }
    }
}

#[test]
fn liveness_is_the_least_solution_of_its_equations() {
    for (_, program) in branching_programs(0..8) {
        let module = &program.module;
        for cfg in &graphs(module) {
            let mut live_in = vec![BTreeSet::<Value>::new(); cfg.blocks().len()];
            let live_out = |live_in: &[BTreeSet<Value>], block| -> BTreeSet<Value> {
                cfg.successors(block).iter().flat_map(|to| &live_in[to.index()]).copied().collect()
            };
            let mut is_settled = false;
            while !std::mem::replace(&mut is_settled, true) {
                for block in cfg.blocks().rev() {
                    let mut live = live_out(&live_in, block);
                    live.extend(&read_at_end(cfg, block));
                    cfg.insts(block).for_each(|inst| live.extend(&module.operands(inst)));
                    let results = cfg.insts(block).flat_map(|inst| module.results(inst));
                    results.chain(cfg.phis(block)).for_each(|defined| _ = live.remove(defined));
                    live.retain(|&value| block != cfg.entry() && !module.is_module_level(value));
                    is_settled &= live == live_in[block.index()];
                    live_in[block.index()] = live;
                }
            }
            let liveness = Liveness::new(cfg);
            for block in cfg.blocks() {
                assert!(liveness.live_in(block).iter().eq(&live_in[block.index()]));
                assert!(liveness.live_out(block).iter().eq(&live_out(&live_in, block)));
            }
        }
    }
}

#[test]
fn loop_depth_counts_the_loops_that_repeat() {
    let text = "tepui 1
        fn @f(%c: bool) {
          ^once: loop {
            ^outer: loop {
              ^inner: loop { continue ^inner } continuing { break_if %c }
              if %c { break ^once }
              continue ^outer
            } continuing { repeat }
            unreachable
          } continuing { repeat }
          return
        }";
    let module = Module::parse(text).unwrap();
    let cfg = &graphs(&module)[0];
    let depths: Vec<u32> = cfg.blocks().map(|block| cfg.loop_depth(block)).collect();
    assert_eq!(depths, [0, 0, 1, 2, 2, 2, 2, 1, 1, 1, 1, 1, 0]);
}

/// The blocks that each call goes through on the interpreter, with the index of its function.
fn paths(program: &RandomProgram, graphs: &[Cfg<'_>]) -> Vec<(usize, Vec<usize>)> {
    let mut traced = program.module.clone();
    let visit = traced.declare_intrinsic(IntrinsicData::new("visit", 2, Effects::UNKNOWN));
    for (function, cfg) in graphs.iter().enumerate() {
        for (block, last) in cfg.blocks().filter_map(|block| Some((block, cfg.terminator(block)?))) {
            let place = [function, block.index()].map(|index| traced.const_u32(index as u32));
            Builder::before(&mut traced, last).inst(Op::Intrinsic(visit), &place, &[]);
        }
    }
    let (mut paths, mut current) = (Vec::new(), HashMap::new());
    let mut intrinsics = Intrinsics::new();
    intrinsics.define("visit", |call| {
        let [function, block] = [0, 1].map(|index| call.operand(index)[0] as usize);
        if block == 0 {
            current.insert((call.invocation(), function), paths.len());
            paths.push((function, Vec::new()));
        }
        paths[current[&(call.invocation(), function)]].1.push(block);
        Ok(())
    });
    Program::new(&traced, &program.job).unwrap().run_with(&mut intrinsics).unwrap();
    drop(intrinsics);
    paths.sort();
    paths.dedup();
    paths
}

/// Follows a path with a token for each value computed, both in SSA form and in registers.
struct Replay<'a> {
    cfg: &'a Cfg<'a>,
    registers: &'a Registers<'a>,
    tokens: HashMap<Home, usize>,
    expected: HashMap<Value, usize>,
    count: usize,
}

impl Replay<'_> {
    fn define(&mut self, value: Value) {
        self.count += 1;
        self.expected.insert(value, self.count);
        self.tokens.insert(self.registers.of(value), self.count);
    }

    fn read(&mut self, value: Value) -> usize {
        if !self.expected.contains_key(&value) {
            assert!(self.cfg.module().is_module_level(value), "a value is read before it is defined");
            self.define(value);
        }
        assert_eq!(
            self.tokens[&self.registers.of(value)],
            self.expected[&value],
            "a register was overwritten"
        );
        self.expected[&value]
    }

    fn run(&mut self, block: Block) {
        let (cfg, module) = (self.cfg, self.cfg.module());
        for inst in cfg.insts(block) {
            module.operands(inst).iter().for_each(|&operand| _ = self.read(operand));
            module.results(inst).iter().for_each(|&result| self.define(result));
        }
        let given: Vec<usize> = read_at_end(cfg, block).iter().map(|&value| self.read(value)).collect();
        for each in self.registers.moves(block) {
            self.tokens.insert(Home::Register(each.to), self.tokens[&each.from]);
        }
        if let &[next] = cfg.successors(block) {
            self.expected.extend(cfg.phis(next).iter().copied().zip(given));
        }
    }
}

#[test]
fn invocations_follow_the_edges_and_find_their_values_in_registers() {
    let (mut copies, mut moves) = (0, 0);
    for (seed, program) in branching_programs(0..30) {
        let (module, graphs) = (&program.module, graphs(&program.module));
        let registers: Vec<Registers> = graphs.iter().map(Registers::new).collect();
        for (function, path) in paths(&program, &graphs) {
            let (cfg, registers) = (&graphs[function], &registers[function]);
            let mut replay =
                Replay { cfg, registers, tokens: HashMap::new(), expected: HashMap::new(), count: 0 };
            module.parameters(module[cfg.function()].body()).iter().for_each(|&value| replay.define(value));
            let mut block = cfg.entry();
            replay.run(block);
            for &next in &path[1..] {
                let past_edge = |to| if cfg.terminator(to).is_none() { cfg.successors(to)[0] } else { to };
                let taken = cfg.successors(block).iter().find(|&&to| past_edge(to).index() == next);
                let taken = *taken.unwrap_or_else(|| panic!("seed {seed}: no edge leads to block {next}"));
                block = past_edge(taken);
                if taken != block {
                    replay.run(taken);
                }
                replay.run(block);
            }
            assert!(cfg.successors(block).is_empty());
        }
        for (cfg, registers) in graphs.iter().zip(&registers) {
            let computed =
                |block| cfg.arguments(block).iter().filter(|&&value| !module.is_module_level(value));
            let from_registers =
                |block| registers.moves(block).iter().filter(|m| matches!(m.from, Home::Register(_)));
            copies += cfg.blocks().flat_map(computed).count();
            moves += cfg.blocks().flat_map(from_registers).count();
        }
    }
    assert!(2 * moves < copies, "{moves} of {copies} copies are left after coalescing");
}
