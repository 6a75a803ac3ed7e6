//! Programs with any control-flow graph, and a direct evaluator of them, for testing the structurizer.
//!
//! Each block mixes a value from one of its dominators into a word of memory, and chooses its successor by the result.
//! So the word that is left depends on the whole path, and on every phi along it.

use std::fmt::Write;

use fastrand::Rng;
use tepui_ir::structurize::{Edge, Graph};
use tepui_ir::{Case, Module, Type, Value};

/// The most blocks for which all dominators are worked out. Past that, a block knows of a sole predecessor only.
const MAX_EXACT_BLOCKS: usize = 128;

/// A block's phi, or with an index past those, the word that the block computes.
#[derive(Clone, Copy, Debug)]
struct Operand {
    block: usize,
    index: usize,
}

#[derive(Clone, Debug)]
struct Block {
    phi_count: usize,
    factor: u32,
    term: Operand,
    /// The dominator whose pointer to the word it uses.
    pointer: usize,
    /// The successors, with the values for their phis.
    edges: Vec<(usize, Vec<Operand>)>,
}

/// A program that changes one word.
#[derive(Clone, Debug)]
pub struct GraphProgram {
    blocks: Vec<Block>,
    /// A block with two successors goes to the first if its word is below this.
    threshold: u32,
}

impl GraphProgram {
    /// A program with `count` blocks and random edges, of which a share lead backwards.
    pub fn random(seed: u64, count: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (reach, backwards) = (*rng.choice(&[2, 4, 16, count]).unwrap(), rng.u32(0..40));
        let successors = (0..count).map(|from| {
            let degree = if from + 1 == count { 0 } else { *rng.choice(&[1, 1, 2, 2, 2, 2, 2, 4]).unwrap() };
            let mut targets: Vec<_> = (0..degree)
                .map(|index| match from > 0 && index > 0 && rng.u32(0..50) < backwards {
                    true => from.saturating_sub(rng.usize(0..reach)).max(1),
                    // The first edge stays near, so that most blocks are reached.
                    false => (from + rng.usize(1..=if index == 0 { 2 } else { reach })).min(count - 1),
                })
                .collect();
            // A side exit.
            if degree == 1 && from > 4 && rng.u32(0..count as u32) < 2 {
                targets.clear();
            }
            rng.shuffle(&mut targets);
            targets
        });
        Self::with_edges(seed, &successors.collect::<Vec<_>>(), 0.5)
    }

    /// A program whose blocks have these successors. The first of two is taken with the chance `bias`.
    pub fn with_edges(seed: u64, successors: &[Vec<usize>], bias: f64) -> Self {
        let (mut rng, dominators) = (Rng::with_seed(seed), known_dominators(successors));
        let phi_counts: Vec<_> =
            (0..successors.len()).map(|block| if block == 0 { 0 } else { rng.usize(0..3) }).collect();
        let blocks = successors.iter().enumerate().map(|(own, targets)| {
            // A block's own word is not there yet when its term is read.
            let mut operand = |is_at_end: bool| loop {
                let block = if rng.bool() { own } else { *rng.choice(&dominators[own]).unwrap() };
                let index = rng.usize(0..=phi_counts[block]);
                if is_at_end || block != own || index < phi_counts[own] || own == 0 {
                    break Operand { block, index };
                }
            };
            let term = operand(false);
            let mut edges: Vec<(usize, Vec<_>)> = Vec::new();
            for &to in targets {
                // SPIR-V cannot tell two edges between the same blocks apart.
                let earlier = edges.iter().find(|edge| edge.0 == to).cloned();
                edges.push(
                    earlier.unwrap_or_else(|| (to, (0..phi_counts[to]).map(|_| operand(true)).collect())),
                );
            }
            let pointer = *rng.choice(&dominators[own]).unwrap();
            Block { phi_count: phi_counts[own], factor: rng.u32(..) | 1, term, pointer, edges }
        });
        Self { blocks: blocks.collect(), threshold: (bias * f64::from(u32::MAX)) as u32 }
    }

    /// The word that is left, or `None` if that takes more than `fuel` blocks.
    pub fn evaluate(&self, mut word: u32, fuel: usize) -> Option<u32> {
        // The entry's term is its own word, which counts as 1 until it is computed.
        let (mut values, mut current) = (vec![[1u32; 3]; self.blocks.len()], 0);
        for _ in 0..fuel {
            let block = &self.blocks[current];
            let sum =
                word.wrapping_mul(block.factor).wrapping_add(values[block.term.block][block.term.index]);
            word = sum ^ (sum >> 15);
            values[current][block.phi_count] = word;
            let (to, arguments) = match &block.edges[..] {
                [] => return Some(word),
                [first, second] => [second, first][usize::from(word < self.threshold)],
                edges => &edges[word as usize % edges.len()],
            };
            let arguments: Vec<_> = arguments.iter().map(|it| values[it.block][it.index]).collect();
            values[*to][..arguments.len()].copy_from_slice(&arguments);
            current = *to;
        }
        None
    }

    /// A compute shader, built through the structurizer, in which each workgroup changes its own word of the buffer at
    /// binding 0.
    pub fn to_shader(&self) -> Module {
        let mut module = Module::parse(
            r#"tepui 1
            struct $Words block { words: array<u32, stride(4)> [offset(0)] }
            var @words: ssbo $Words [binding(0, 0)]
            var @id: input vec3<u32> [built_in(WorkgroupId)]
            entry compute "main" @main [workgroup_size(1, 1, 1)]
            fn @main() { return }"#,
        )
        .expect("valid text");
        let variables: Vec<_> = module.variables().map(|(variable, _)| variable).collect();
        let function = module.entry_points()[0].function;
        module.remove(module.last(module[function].body()).expect("the return"));

        let mut graph = Graph::new(&module, function);
        let mut blocks = vec![Graph::ENTRY];
        blocks.extend((1..self.blocks.len()).map(|index| graph.add_block(&mut module, index.to_string())));
        let mut b = graph.builder(&mut module, Graph::ENTRY);
        let id = b.deref_var(variables[1]);
        let id = b.load(id);
        let (id, one) = (b.extract(id, 0), b.const_u32(1));

        // A dominator may have a higher number than its block, so operands are filled in once all values exist.
        let (mut values, mut pointers, mut users) = (Vec::<Vec<Value>>::new(), Vec::new(), Vec::new());
        for (block, &handle) in self.blocks.iter().zip(&blocks) {
            let mut own: Vec<_> =
                (0..block.phi_count).map(|_| graph.add_phi(&mut module, handle, Type::U32)).collect();
            let mut b = graph.builder(&mut module, handle);
            let buffer = b.deref_var(variables[0]);
            let words = b.deref_struct(buffer, 0);
            let pointer = b.deref_array(words, id);
            let old = b.load(pointer);
            let product = b.imul(old, block.factor);
            let sum = b.iadd(product, one);
            let high = b.ushr(sum, 15);
            let word = b.ixor(sum, high);
            b.store(pointer, word);
            own.push(word);
            values.push(own);
            pointers.push(pointer);
            users.push([old, sum].map(|value| b.producer(value).expect("an instruction")));
        }
        for (index, (block, &handle)) in self.blocks.iter().zip(&blocks).enumerate() {
            let value = |operand: &Operand| values[operand.block][operand.index];
            if index > 0 {
                module.set_operand(users[index][0], 0, pointers[block.pointer]);
                module.set_operand(users[index][1], 1, value(&block.term));
            }
            let edge = |(to, arguments): &(usize, Vec<_>)| {
                Edge::new(blocks[*to], arguments.iter().map(value).collect::<Vec<_>>())
            };
            let (mut b, word) = (graph.builder(&mut module, handle), values[index][block.phi_count]);
            match &block.edges[..] {
                [] => b.return_(()),
                [only] => graph.jump(handle, edge(only)),
                [first, second] => {
                    graph.branch(handle, b.ult(word, self.threshold), edge(first), edge(second))
                }
                edges => {
                    let case = |index| Case { values: vec![index], default: index == 0 };
                    let selector = b.umod(word, edges.len() as u32);
                    graph.switch(handle, selector, (0..).map(case).zip(edges.iter().map(edge)));
                }
            }
        }
        graph.structurize(&mut module).unwrap_or_else(|error| panic!("{error}"));
        module
    }

    /// SPIR-V assembly with no merge instruction, for an OpenCL kernel `main` that changes the word that its one
    /// parameter points to. It has about ten instructions for each block.
    pub fn to_kernel_assembly(&self) -> String {
        let mut text = format!(
            "; Version: 1.0
            OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical32 OpenCL
            OpEntryPoint Kernel %main \"main\"
            %void = OpTypeVoid
            %bool = OpTypeBool
            %uint = OpTypeInt 32 0
            %pointer = OpTypePointer CrossWorkgroup %uint
            %signature = OpTypeFunction %void %pointer
            %one = OpConstant %uint 1
            %shift = OpConstant %uint 15
            %threshold = OpConstant %uint {}\n",
            self.threshold
        );
        macro_rules! line {
            ($($format:tt)*) => { writeln!(text, $($format)*).expect("a string takes any text") };
        }
        let mut incoming = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            line!("%factor{from} = OpConstant %uint {}", block.factor);
            if block.edges.len() > 2 {
                line!("%count{from} = OpConstant %uint {}", block.edges.len());
            }
            for (to, arguments) in &block.edges {
                if incoming[*to].last().is_none_or(|&(last, _)| last != from) {
                    incoming[*to].push((from, arguments));
                }
            }
        }
        line!("%main = OpFunction %void None %signature\n%word = OpFunctionParameter %pointer");
        let name = |operand: Operand| format!("%v{}_{}", operand.block, operand.index);
        for (at, block) in self.blocks.iter().enumerate() {
            line!("%b{at} = OpLabel");
            for index in 0..block.phi_count {
                let inputs =
                    incoming[at].iter().map(|(from, values)| format!(" {} %b{from}", name(values[index])));
                line!("%v{at}_{index} = OpPhi %uint{}", inputs.collect::<String>());
            }
            let term = if at == 0 { "%one".into() } else { name(block.term) };
            let word = name(Operand { block: at, index: block.phi_count });
            line!("%old{at} = OpLoad %uint %word\n%product{at} = OpIMul %uint %old{at} %factor{at}");
            line!("%sum{at} = OpIAdd %uint %product{at} {term}");
            line!("%high{at} = OpShiftRightLogical %uint %sum{at} %shift");
            line!("{word} = OpBitwiseXor %uint %sum{at} %high{at}\nOpStore %word {word}");
            match &block.edges[..] {
                [] => line!("OpReturn"),
                [(only, _)] => line!("OpBranch %b{only}"),
                [(first, _), (second, _)] => {
                    line!("%is_low{at} = OpULessThan %bool {word} %threshold");
                    line!("OpBranchConditional %is_low{at} %b{first} %b{second}");
                }
                edges => {
                    let cases =
                        edges.iter().enumerate().skip(1).map(|(case, (to, _))| format!(" {case} %b{to}"));
                    line!("%selector{at} = OpUMod %uint {word} %count{at}");
                    line!("OpSwitch %selector{at} %b{}{}", edges[0].0, cases.collect::<String>());
                }
            }
        }
        text + "OpFunctionEnd\n"
    }
}

/// For each block, some that dominate it, the entry among them. It shares no code with the structurizer.
fn known_dominators(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let count = successors.len();
    let edges = || successors.iter().enumerate().flat_map(|(from, to)| to.iter().map(move |&to| (from, to)));
    if count > MAX_EXACT_BLOCKS {
        let mut predecessors = vec![Vec::new(); count];
        edges().for_each(|(from, to)| predecessors[to].push(from));
        return predecessors
            .into_iter()
            .map(|from| if let [only] = from[..] { vec![0, only] } else { vec![0] })
            .collect();
    }
    let mut sets = vec![u128::MAX; count];
    sets[0] = 1;
    loop {
        let before = sets.clone();
        edges().for_each(|(from, to)| sets[to] &= sets[from] | 1 << to);
        if sets == before {
            let members = |set: u128| (0..count).filter(|&block| set >> block & 1 == 1).collect();
            // Only the set of a block that is never reached is still full.
            return sets
                .into_iter()
                .map(|set| if set == u128::MAX { vec![0] } else { members(set) })
                .collect();
        }
    }
}
