//! Divergence analysis: which values and branches are the same throughout a subgroup.
//!
//! ```text
//! %odd = ine %lane_bit, 0                            divergent, because its operand is
//! %x: u32 = if %odd { yield 1 } else { yield 2 }     divergent, because invocations take different exits
//! %y: u32 = if %odd { yield 7 } else { yield 7 }     uniform, because every exit gives the same value
//! ```
//!
//! One walk builds a dependence graph whose nodes are *facts*, each of which starts as uniform. An edge says "if this
//! is divergent, so is that", and divergence is propagated as edges are added. There is a fact for each value. There
//! are two more for each construct: whether invocations may leave it at different times or by different exits
//! ("apart"), and whether they may end a loop iteration apart. An `if` with a divergent condition is left apart, and so
//! is any construct that an exit from inside such an `if` leaves. The results of a construct that is left apart are
//! divergent, unless every exit gives the same value and no loop in between can change it.

mod graph;
pub(crate) mod uniformity;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Argument, Definition, Function, Inst, Module, Op, Region, SideTable, Value};
use graph::{Fact, Graph};
use uniformity::Uniformity;

/// What may differ between the invocations of a subgroup that run an instruction together.
///
/// Invocations at the same instruction, in the same call and iteration, are taken to run together. An intrinsic's
/// results are divergent unless its row has [`Traits::UNIFORM`](crate::Traits::UNIFORM) or
/// [`Traits::KEEPS_UNIFORM`](crate::Traits::KEEPS_UNIFORM).
///
/// ```
/// # use tepui_ir::{Module, analysis::Divergence};
/// let module = Module::parse(
///     "tepui 1
///      fn @rounds(%limit: u32) -> u32 {
///        %last: u32 = ^count: loop (%i: u32 = 0) {
///          %done = uge %i, %limit
///          if %done { break ^count, %i }
///          %next = iadd %i, 1
///          continue ^count, %next
///        } continuing (%j: u32) { repeat %j }
///        return %last
///      }",
/// )?;
/// let count = module.all_insts().next().unwrap();
/// let divergence = Divergence::new(&module);
/// // Those still in the loop agree on `%i`, but they leave at different iterations.
/// assert!(divergence.is_uniform(module.parameters(module.regions(count)[0])[0]));
/// assert!(!divergence.is_uniform(module.result(count)));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Debug)]
pub struct Divergence<'m> {
    module: &'m Module,
    graph: Graph,
    values: SideTable<Value, Option<Fact>>,
    constructs: SideTable<Inst, Option<ConstructFacts>>,
}

#[derive(Clone, Copy, Debug)]
struct ConstructFacts {
    left_apart: Fact,
    continued_apart: Fact,
    /// How many loops are around its regions.
    loop_depth: u32,
}

impl<'m> Divergence<'m> {
    /// Analyses every function of a valid module. A parameter is uniform if it is so in every call.
    pub fn new(module: &'m Module) -> Self {
        let values = SideTable::with_capacity(module.value_count());
        let found = Self { module, graph: Graph::default(), values, constructs: SideTable::new() };
        let (functions, following, given, passed) = Default::default();
        let mut builder = GraphBuilder { found, functions, following, given, passed };
        for function in module.functions() {
            module.insts_within(module[function].body()).for_each(|inst| builder.visit(function, inst));
        }
        for function in module.functions() {
            if module[function].is_exported() || !builder.callee(function).is_called {
                builder.diverge(module.parameters(module[function].body()));
            }
        }
        builder.found
    }

    /// Whether the value is the same in all the invocations that compute it, or use it, together.
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.values[self.module.resolve(value)].is_some_and(|fact| self.graph.is_divergent(fact))
    }

    /// Whether it is an `if`, a `switch` or a `break_if` at which invocations may go different ways.
    pub fn is_divergent_branch(&self, inst: Inst) -> bool {
        matches!(self.module.op(inst), Op::If | Op::Switch | Op::BreakIf(_))
            && !self.is_uniform(self.module.operand(inst, 0))
    }

    /// Whether some invocations may leave the construct while others that entered with them are still inside.
    pub fn is_left_apart(&self, construct: Inst) -> bool {
        self.constructs[construct].is_some_and(|facts| self.graph.is_divergent(facts.left_apart))
    }

    /// Whether some invocations may `continue` this loop while others are still in its body.
    pub fn is_continued_apart(&self, construct: Inst) -> bool {
        self.constructs[construct].is_some_and(|facts| self.graph.is_divergent(facts.continued_apart))
    }
}

#[derive(Clone, Copy)]
struct FunctionFacts {
    returned: Fact,
    left_apart: Fact,
    is_called: bool,
}

/// A place where control flow meets.
#[derive(Clone, Copy)]
struct Join {
    /// Whether invocations may arrive apart.
    apart: Fact,
    loop_depth: u32,
}

struct GraphBuilder<'m> {
    found: Divergence<'m>,
    functions: SideTable<Function, Option<FunctionFacts>>,
    /// For each case of a `switch`, the case after it.
    following: SideTable<Region, Option<Region>>,
    /// For each phi's fact, a value that it has been given.
    given: FxHashMap<Fact, Value>,
    /// The pairs of a construct and an outer join that are already connected, so that no edge is added twice.
    passed: FxHashSet<(Inst, Fact)>,
}

impl GraphBuilder<'_> {
    fn visit(&mut self, function: Function, inst: Inst) {
        let module = self.found.module;
        let (op, operands, results) = (module.op(inst), module.operands(inst), module.results(inst));
        match op {
            _ if op.is_construct() => return self.enter(inst, &operands),
            Op::Return => {
                let FunctionFacts { returned, left_apart, .. } = self.callee(function);
                self.pass_out(inst, None, left_apart);
                let join = Join { apart: left_apart, loop_depth: 0 };
                return operands.iter().for_each(|&value| self.merge(value, returned, join));
            }
            Op::Call(callee) => {
                let facts = FunctionFacts { is_called: true, ..self.callee(callee) };
                self.functions[callee] = Some(facts);
                self.carry(&operands, module.parameters(module[callee].body()));
                for &result in results {
                    let result = self.fact(result);
                    self.found.graph.connect(facts.returned, result);
                }
                return;
            }
            Op::Intrinsic(intrinsic) => {
                for argument in &module[intrinsic].arguments {
                    if let Argument::Function(callee) = *argument {
                        self.diverge(module.parameters(module[callee].body()));
                    }
                }
            }
            _ => {}
        }
        if let Some(target) = module.exit_target(inst) {
            return self.leave(inst, target, &operands);
        }
        let sources = match module.op(inst).uniformity(module, inst) {
            Uniformity::Divergent => return self.diverge(results),
            Uniformity::Uniform => return,
            Uniformity::AsOperands => &operands[..],
            Uniformity::AsOperand(index) => &operands[index..=index],
            Uniformity::AsEitherOperand => {
                self.found.values[results[0]] = Some(self.found.graph.add_needing(2));
                &operands[..]
            }
        };
        for &result in results {
            let result = self.fact(result);
            sources.iter().for_each(|&source| self.follow(source, result));
        }
    }

    fn enter(&mut self, construct: Inst, operands: &[Value]) {
        let module = self.found.module;
        let op = module.op(construct);
        let loop_depth = self.loop_depth(module.parent(construct)) + u32::from(op == Op::Loop);
        let (left_apart, continued_apart) = (self.found.graph.add(), self.found.graph.add());
        self.found.constructs[construct] = Some(ConstructFacts { left_apart, continued_apart, loop_depth });
        match op {
            Op::If => self.follow(operands[0], left_apart),
            Op::Switch => {
                self.follow(operands[0], left_apart);
                let join = Join { apart: self.fact(operands[0]), loop_depth };
                for (region, arguments) in module.cases(construct) {
                    self.merge_all(&operands[arguments], module.parameters(region), join);
                }
                module.regions(construct).windows(2).for_each(|pair| self.following[pair[0]] = Some(pair[1]));
            }
            _ => self.carry(operands, module.parameters(module.regions(construct)[0])),
        }
    }

    fn leave(&mut self, exit: Inst, target: Inst, operands: &[Value]) {
        let module = self.found.module;
        let (op, regions) = (module.op(exit), module.regions(target));
        let Some(ConstructFacts { left_apart, continued_apart, loop_depth }) = self.found.constructs[target]
        else {
            return;
        };
        if let Some(results) = module.result_operands(exit) {
            let join = Join { apart: left_apart, loop_depth: self.loop_depth(module.parent(target)) };
            self.pass_out(exit, Some(target), left_apart);
            self.merge_all(&operands[results], module.results(target), join);
        }
        match op {
            // Other invocations may be waiting at the continuing region.
            Op::Break(_) => self.found.graph.connect(continued_apart, left_apart),
            Op::Continue(_) => {
                self.pass_out(exit, Some(target), continued_apart);
                self.merge_all(
                    operands,
                    module.parameters(regions[1]),
                    Join { apart: continued_apart, loop_depth },
                );
            }
            Op::Repeat => self.carry(operands, module.parameters(regions[0])),
            Op::BreakIf(_) => {
                self.follow(operands[0], left_apart);
                self.carry(&operands[1..], module.parameters(regions[0]));
            }
            Op::Fallthrough => {
                let (next, apart) =
                    (self.following[module.parent(exit)], self.fact(module.operand(target, 0)));
                let phis = next.map_or(&[][..], |next| module.parameters(next));
                self.merge_all(operands, phis, Join { apart, loop_depth });
            }
            _ => {}
        }
    }

    /// Makes a join divergent if any construct between the exit and the join is left apart.
    fn pass_out(&mut self, exit: Inst, target: Option<Inst>, apart: Fact) {
        let module = self.found.module;
        for construct in module.enclosing(module.parent(exit)) {
            if Some(construct) == target || !self.passed.insert((construct, apart)) {
                break;
            }
            if let Some(facts) = self.found.constructs[construct] {
                self.found.graph.connect(facts.left_apart, apart);
                self.found.graph.connect(facts.continued_apart, apart);
            }
        }
    }

    fn merge_all(&mut self, values: &[Value], phis: &[Value], join: Join) {
        for (&value, &phi) in values.iter().zip(phis) {
            let phi = self.fact(phi);
            self.merge(value, phi, join);
        }
    }

    fn merge(&mut self, value: Value, phi: Fact, join: Join) {
        let module = self.found.module;
        self.follow(value, phi);
        let loop_depth = match module.definition(value) {
            Definition::Result(inst, _) => self.loop_depth(module.parent(inst)),
            Definition::Parameter(region, _) => self.loop_depth(region),
            Definition::Constant => 0,
        };
        if *self.given.entry(phi).or_insert(value) != value || loop_depth > join.loop_depth {
            self.found.graph.connect(join.apart, phi);
        }
    }

    /// Makes each parameter as divergent as its argument. It is for edges that all invocations take together.
    fn carry(&mut self, values: &[Value], parameters: &[Value]) {
        for (&value, &parameter) in values.iter().zip(parameters) {
            let parameter = self.fact(parameter);
            self.follow(value, parameter);
        }
    }

    fn follow(&mut self, source: Value, follower: Fact) {
        if self.found.module.constant(source).is_none() {
            let source = self.fact(source);
            self.found.graph.connect(source, follower);
        }
    }

    fn diverge(&mut self, values: &[Value]) {
        for &value in values {
            let fact = self.fact(value);
            self.found.graph.diverge(fact);
        }
    }

    fn loop_depth(&self, region: Region) -> u32 {
        let construct = self.found.module.construct_of(region);
        construct.and_then(|construct| self.found.constructs[construct]).map_or(0, |facts| facts.loop_depth)
    }

    fn fact(&mut self, value: Value) -> Fact {
        *self.found.values[value].get_or_insert_with(|| self.found.graph.add())
    }

    fn callee(&mut self, function: Function) -> FunctionFacts {
        let graph = &mut self.found.graph;
        *self.functions[function].get_or_insert_with(|| FunctionFacts {
            returned: graph.add(),
            left_apart: graph.add(),
            is_called: false,
        })
    }
}
