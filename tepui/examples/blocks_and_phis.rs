//! A front end that builds blocks and phis, for a language with registers and `goto`, and leaves the rest to the
//! structurizer. Its program jumps into the middle of a loop, so the graph is irreducible.
//!
//!     cargo run -p tepui --example blocks_and_phis

use std::collections::HashMap;

use tepui::ir::structurize::{Edge, Graph};
use tepui::ir::{AluOp, Type, Value};
use tepui::{Module, Options, Pipeline};

/// An instruction of the language. All operands are registers.
#[derive(Clone, Copy)]
enum Statement {
    Set(usize, u32),
    Compute(usize, AluOp, usize, usize),
    /// Goes to the first label if the register is not zero, and else to the second.
    Test(usize, &'static str, &'static str),
    Goto(&'static str),
    Return(usize),
}

use Statement::*;

const REGISTERS: usize = 4;
/// The argument, the result, a constant 1, and a temporary.
const N: usize = 0;
const STEPS: usize = 1;
const ONE: usize = 2;
const T: usize = 3;

/// Counts the steps of the Collatz sequence down to 1. An odd number's successor is even, so `odd` goes to `even`.
const COLLATZ: &[(&str, &[Statement])] = &[
    ("start", &[Set(ONE, 1), Compute(T, AluOp::IAnd, N, ONE), Test(T, "check", "even")]),
    ("check", &[Compute(T, AluOp::ISub, N, ONE), Test(T, "odd", "done")]),
    (
        "odd",
        &[
            Set(T, 3),
            Compute(N, AluOp::IMul, N, T),
            Compute(N, AluOp::IAdd, N, ONE),
            Compute(STEPS, AluOp::IAdd, STEPS, ONE),
            Goto("even"),
        ],
    ),
    (
        "even",
        &[
            Compute(N, AluOp::UShr, N, ONE),
            Compute(STEPS, AluOp::IAdd, STEPS, ONE),
            Compute(T, AluOp::IAnd, N, ONE),
            Test(T, "check", "even"),
        ],
    ),
    ("done", &[Return(STEPS)]),
];

/// Compiles the program to a function from `u32` to `u32`.
pub(crate) fn collatz() -> Result<Module, tepui::ir::Error> {
    let mut module = Module::new();
    let function = module.add_function("collatz", &[Type::U32], Type::U32);
    let mut graph = Graph::new(&module, function);

    // Every block gets a phi for every register. The optimizer removes those that are not needed.
    let mut blocks = HashMap::new();
    for &(label, _) in COLLATZ {
        let block = graph.add_block(&mut module, label);
        let phis: [Value; REGISTERS] = std::array::from_fn(|_| graph.add_phi(&mut module, block, Type::U32));
        blocks.insert(label, (block, phis));
    }
    let edge = |label, registers: [Value; REGISTERS]| Edge::new(blocks[label].0, registers);

    let mut registers = [module.const_u32(0); REGISTERS];
    registers[N] = graph.builder(&mut module, Graph::ENTRY).parameter(0);
    graph.jump(Graph::ENTRY, edge("start", registers));

    for &(label, statements) in COLLATZ {
        let (block, mut registers) = blocks[label];
        let mut b = graph.builder(&mut module, block);
        for &statement in statements {
            match statement {
                Set(to, number) => registers[to] = b.const_u32(number),
                Compute(to, op, x, y) => registers[to] = b.value(op, &[registers[x], registers[y]]),
                Test(tested, then, otherwise) => {
                    let is_set = b.ine(registers[tested], 0);
                    graph.branch(block, is_set, edge(then, registers), edge(otherwise, registers));
                }
                Goto(target) => graph.jump(block, edge(target, registers)),
                Return(result) => b.return_(registers[result]),
            }
        }
    }
    graph.structurize(&mut module)?;
    module.validate()?;
    Ok(module)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut module, mut options) = (collatz()?, Options::default());
    options.optimize = true;
    Pipeline::standard(options).run(&mut module)?;
    print!("{module}");
    Ok(())
}
