//! Turns [tokens](super::tokens) back into derefs of the variables that they stand for.
//!
//! ```text
//! %source, %index = if %c { yield 1, %i } else { yield 1, %j }         %index = if %c { yield %i } else { yield %j }
//! %p = #hlsl.token_target(%source, %index)                        =>   %p = deref.array (deref.var @textures), %index
//! ```
//!
//! This is sparse constant propagation of the source numbers, through phis, selects and the locals that are still in
//! memory. It differs from the simplifier's in that it ignores the paths on which no resource was assigned, since using
//! one there is undefined. The index may stay a computed value.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::DerefPath;
use tepui_ir::{AluOp, Builder, Error, Flags, Inst, Module, Op, Type, Value, Variable};

use super::tokens::{SOURCE, Tokens};

/// Where a source number can be.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Holder {
    Value(Value),
    /// The tokens in a local that these members lead to, in any element of the arrays on the way.
    Memory(Variable, Vec<u32>),
}

/// The sources that may reach a holder. Two are enough to explain why it cannot be resolved.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sources {
    #[default]
    None,
    One(u64),
    Two(u64, u64),
    Unknown,
}

impl Sources {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, any) | (any, Self::None) => any,
            (Self::One(a), Self::One(b)) if a != b => Self::Two(a, b),
            (Self::One(_), any) | (any, _) => any,
        }
    }
}

/// Resolves every token that has one source.
///
/// # Errors
///
/// Describes the first token that is left. The module is valid all the same, and unrolling may yet resolve it.
pub(super) fn resolve_tokens(module: &mut Module, tokens: &Tokens) -> Result<(), Error> {
    let is_target = |module: &Module, inst| module.op(inst) == Op::Intrinsic(tokens.target);
    if !module.all_insts().any(|inst| is_target(module, inst)) {
        return Ok(());
    }
    let flow = Flow::solve(module, tokens);
    let mut first_failure = None;
    module.rewrite(|b, inst| {
        let resolved =
            is_target(b, inst).then(|| resolve(b, inst, flow.sources_of(b, b.operand(inst, 0)), tokens))?;
        resolved.map_err(|cause| _ = first_failure.get_or_insert_with(|| b.error_at(inst, cause))).ok()
    });
    first_failure.map_or(Ok(()), Err)
}

fn resolve(b: &mut Builder<'_>, inst: Inst, sources: Sources, tokens: &Tokens) -> Result<Value, Error> {
    let unknown = || Error::unsupported("a resource that is chosen at run time");
    let source = |number| tokens.source(number).ok_or_else(unknown);
    let source = match sources {
        Sources::One(number) => source(number)?,
        Sources::None => return Err(Error::invalid("it uses a resource that is never assigned")),
        Sources::Unknown => return Err(unknown()),
        Sources::Two(first, second) => {
            let [first, second] = [source(first)?, source(second)?].map(|it| describe(b, it.variable));
            return Err(Error::unsupported(format!(
                "a resource that is chosen at run time, between {first} and {second}; bind them as one array"
            )));
        }
    };
    let wanted = b.type_of(b.result(inst));
    let (index, is_whole) = (
        b.operand(inst, 1),
        b.pointer_of(b.result(inst)).is_some_and(|it| it.pointee == b[source.variable].ty),
    );
    let mut pointer = b.deref_var(source.variable);
    if !is_whole && b.types().element(b[source.variable].ty).is_some() {
        pointer = b.deref_array(pointer, index);
        if source.is_non_uniform && b.constant(index).is_none() {
            b.set_value_flags(pointer, Flags::NON_UNIFORM);
        }
    }
    if b.type_of(pointer) == wanted { Ok(pointer) } else { Err(unknown()) }
}

fn describe(module: &Module, variable: Variable) -> String {
    let data = &module[variable];
    match data.binding {
        Some(binding) if data.name.is_empty() => format!("the one at {binding}"),
        _ => format!("`{}`", data.name),
    }
}

/// The graph along which source numbers are copied, and what reaches each node.
#[derive(Default)]
struct Flow {
    successors: FxHashMap<Holder, Vec<Holder>>,
    sources: FxHashMap<Holder, Sources>,
    /// The holders whose sources have grown since their successors last heard.
    pending: Vec<Holder>,
}

impl Flow {
    fn solve(module: &Module, tokens: &Tokens) -> Self {
        let mut flow = Self::default();
        module.all_insts().for_each(|inst| flow.add_edges(module, inst, tokens));
        while let Some(holder) = flow.pending.pop() {
            let sources = flow.sources[&holder];
            for successor in flow.successors.get(&holder).cloned().unwrap_or_default() {
                flow.reach(successor, sources);
            }
        }
        flow
    }

    fn sources_of(&self, module: &Module, value: Value) -> Sources {
        match module.as_bits(value) {
            Some(0) => Sources::None,
            Some(number) => Sources::One(number),
            None => self.sources.get(&Holder::Value(value)).copied().unwrap_or_default(),
        }
    }

    fn reach(&mut self, holder: Holder, sources: Sources) {
        let known = self.sources.entry(holder.clone()).or_default();
        if known.join(sources) != *known {
            *known = known.join(sources);
            self.pending.push(holder);
        }
    }

    fn copy(&mut self, module: &Module, from: Value, to: Holder) {
        match module.constant(from) {
            Some(_) => self.reach(to, self.sources_of(module, from)),
            None => self.successors.entry(Holder::Value(from)).or_default().push(to),
        }
    }

    fn copy_all(&mut self, module: &Module, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to).filter(|(_, to)| module.type_of(**to) == Type::U32) {
            self.copy(module, from, Holder::Value(to));
        }
    }

    fn add_edges(&mut self, module: &Module, inst: Inst, tokens: &Tokens) {
        let (op, operands, results) = (module.op(inst), module.operands(inst), module.results(inst));
        let memory = op.access().and_then(|_| source_member(module, operands[0], tokens));
        let target = module.exit_target(inst);
        let parameters = |construct, index: usize| module.parameters(module.regions(construct)[index]);
        match (op, memory, target) {
            (Op::Store(_), Some(memory), _) => self.copy(module, operands[1], memory),
            (Op::Load(_), Some(memory), _) => {
                self.successors.entry(memory).or_default().push(Holder::Value(results[0]))
            }
            (Op::Alu(AluOp::Select), ..) => self.copy_all(module, &operands[1..], &[results[0]; 2]),
            (Op::Loop, ..) => self.copy_all(module, &operands, parameters(inst, 0)),
            (Op::Switch, ..) => {
                for (case, arguments) in module.cases(inst) {
                    self.copy_all(module, &operands[arguments], module.parameters(case));
                }
            }
            (Op::If | Op::Block, ..) => {}
            (_, _, Some(target)) => {
                if let Some(range) = module.result_operands(inst) {
                    self.copy_all(module, &operands[range], module.results(target));
                }
                if let Some(range) = module.argument_operands(inst).filter(|range| !range.is_empty()) {
                    let entered = match op {
                        Op::Continue(_) => 1,
                        Op::Fallthrough => {
                            1 + module
                                .regions(target)
                                .iter()
                                .take_while(|&&it| it != module.parent(inst))
                                .count()
                        }
                        _ => 0,
                    };
                    self.copy_all(module, &operands[range], parameters(target, entered));
                }
            }
            _ => results.iter().for_each(|&result| self.reach(Holder::Value(result), Sources::Unknown)),
        }
    }
}

/// The memory that a pointer points to, if that is the source number of a token.
fn source_member(module: &Module, pointer: Value, tokens: &Tokens) -> Option<Holder> {
    let [token] = module.operands_if(module.producer(pointer)?, Op::DerefStruct(SOURCE))?;
    module.pointer_of(token).filter(|it| it.pointee == tokens.ty)?;
    let path = DerefPath::new(module, token);
    let members = path.steps().iter().filter_map(|&step| match module.op(step) {
        Op::DerefStruct(index) => Some(index),
        _ => None,
    });
    Some(Holder::Memory(path.variable()?, members.collect()))
}
