//! The simplifier: one walk that folds constants, applies rewrites, numbers values, forwards memory and
//! simplifies control flow.
//!
//! ```text
//! %a = imul %x, 1
//! %b = iadd %a, %y        %b = iadd %x, %y
//! %c = iadd %y, %x   =>   return 0
//! %d = isub %b, %c
//! return %d
//! ```
//!
//! The walk goes in program order, so an instruction's operands are already simplified when it is reached. It
//! rewrites the instruction until no rewrite applies, and then looks for an equal, earlier one. A rewrite
//! that needs new instructions [emits](Simplifier::emit) them, which simplifies those in turn. Instructions
//! that become unused, like `%b`, are left for dead code removal.
//!
//! Each kind of rewrite has a bit in [`Rewrites`], and a file that adds methods to [`Simplifier`]. The public
//! passes are this walk with some of the bits set.

mod aggregates;
mod algebra;
mod control;
mod conversions;
mod derefs;
mod dominating;
mod hoisting;
mod images;
mod linear;
mod loops;
mod memory;
mod memory_state;
mod mod_ref;
mod numbering;
mod offsets;
mod precision;
mod ranges;
mod rules;
mod selects;
mod signs;
mod struct_phis;
mod transposes;
mod unroll;
mod value_map;
mod vectors;

use tepui_ir::{
    AluOp, Builder, Cloner, Error, Flags, Inst, InstView, Module, Op, Region, SideTable, Type, Value, Values,
    eval,
};

use crate::arithmetic::ArithmeticTypes;
use crate::edit::is_optimizable;
use crate::multimap::MultiMap;
use crate::rules::Phase;
pub(crate) use algebra::check_own;
pub(crate) use rules::{Filter, filter};
pub(crate) use selects::may_run_both_sides;

bitflags::bitflags! {
    /// The kinds of rewrite that a walk makes.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Rewrites: u16 {
        const CONSTANTS = 1;
        const ALGEBRA = 1 << 1;
        const COMPOSITES = 1 << 2;
        const DEREFS = 1 << 3;
        const NUMBERING = 1 << 4;
        const MEMORY = 1 << 5;
        const OFFSETS = 1 << 6;
        const CONTROL = 1 << 7;
        const SELECTS = 1 << 8;
        const HOISTING = 1 << 9;
        const UNROLLING = 1 << 10;
        /// Lets unrolling make the code larger.
        const GROWTH = 1 << 11;
    }
}

/// How often one instruction is rewritten, and how deeply emitted instructions emit others.
const MAX_REWRITES: u32 = 8;

/// What the target will pay to be rid of control flow. [`Options`](crate::Options) describes each.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub(crate) select: u32,
    pub(crate) unroll_size: usize,
}

impl Costs {
    pub(crate) const DEFAULT: Self = Self { select: 8, unroll_size: 0 };
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub(crate) changed: bool,
    /// Whether a change affects code that the walk had already passed, so that another round may do more.
    pub(crate) needs_another_round: bool,
    /// Whether unrolling may have made the indices into a local constant.
    pub(crate) may_have_freed_locals: bool,
}

/// Simplifies every function of a module whose flags have been [inferred](Module::infer_flags). Unrolling takes the instructions that it adds from `unroll_budget`.
pub(crate) fn simplify(
    module: &mut Module,
    rewrites: Rewrites,
    own: Phase,
    costs: Costs,
    unroll_budget: &mut usize,
) -> Result<Outcome, Error> {
    let functions = module.functions();
    let summaries = mod_ref::ModRefSummaries::new(module, &functions)?;
    let mut simplifier = Simplifier::new(module, rewrites, summaries);
    simplifier.unroll_budget = *unroll_budget;
    simplifier.costs = costs;
    simplifier.own = algebra::OwnRules::new(simplifier.module, own);
    // Rewrites look into module-level expressions too.
    let mut globals = simplifier.module.walk_region(simplifier.module.globals());
    while let Some(inst) = globals.next(simplifier.module) {
        simplifier.expand_splats(inst);
    }
    for function in functions {
        if is_optimizable(simplifier.module, function) {
            simplifier.has_locals = !simplifier.module[function].locals().is_empty();
            simplifier.region(simplifier.module[function].body());
        }
    }
    *unroll_budget = simplifier.unroll_budget;
    let (fault, outcome) = (simplifier.own.fault.take(), simplifier.end());
    fault.map_or(Ok(outcome), Err)
}

/// Folds the module-level expressions whose operands are constants.
pub(crate) fn fold_globals(module: &mut Module) {
    module.infer_flags();
    let mut simplifier = Simplifier::new(module, Rewrites::CONSTANTS, mod_ref::ModRefSummaries::default());
    simplifier.region(simplifier.module.globals());
    simplifier.end();
}

/// What an instruction is to become.
enum Rewrite {
    Value(Value),
    Inst(Op, Values),
}

impl Rewrite {
    fn inst(op: impl Into<Op>, operands: impl Into<Values>) -> Option<Self> {
        Some(Self::Inst(op.into(), operands.into()))
    }
}

/// The instruction that is being simplified, decoded once for all the rewrites. `ty` is the type of its result.
struct CurrentInst {
    inst: Inst,
    op: Op,
    operands: Values,
    ty: Type,
}

impl CurrentInst {
    #[inline(always)]
    fn of(view: InstView) -> Self {
        Self { inst: view.inst, op: *view.op(), ty: view.result_type(), operands: view.operands() }
    }
}

struct Simplifier<'m> {
    module: &'m mut Module,
    arithmetic: ArithmeticTypes,
    rewrites: Rewrites,
    own: algebra::OwnRules<'m>,
    outcome: Outcome,
    tables: Box<Tables>,
    /// How many constructs the walk is inside.
    depth: u32,
    /// How many loops are around the innermost branch that the walk is inside. Arithmetic is not hoisted out of those.
    loops_around_branch: usize,
    /// Whether the innermost loop has only a few iterations.
    is_in_short_loop: bool,
    summaries: mod_ref::ModRefSummaries,
    emit_depth: u32,
    unroll_budget: usize,
    costs: Costs,
    /// Whether the function that is being walked has locals.
    has_locals: bool,
}

/// What the walk has learnt so far. It keeps its memory between runs.
#[derive(Default)]
struct Tables {
    /// For each region that the walk is inside, its loop depth. The values of other regions are out of scope.
    scopes: SideTable<Region, Option<u16>>,
    /// The loops that the walk is inside, outermost first.
    loops: Vec<Inst>,
    hoisted: hoisting::HoistedWords,
    counters: ranges::Counters,
    /// The exits seen so far that target each construct.
    exits: MultiMap<Inst, Inst>,
    facts: dominating::Facts,
    numbers: numbering::NumberTable,
    memory: memory_state::MemoryState,
    cloner: Cloner,
}

tepui_ir::reusable!(Tables { scopes, loops, hoisted, counters, exits, facts, numbers, memory, cloner });

impl<'m> Simplifier<'m> {
    fn new(module: &'m mut Module, rewrites: Rewrites, summaries: mod_ref::ModRefSummaries) -> Self {
        let mut tables = module.take_scratch::<Tables>();
        tables.numbers.by_operand.reserve(module.value_count());
        tables.memory.prepare(module);
        Self {
            arithmetic: ArithmeticTypes::of(module),
            module,
            rewrites,
            own: algebra::OwnRules::default(),
            outcome: Outcome::default(),
            tables,
            depth: 0,
            loops_around_branch: 0,
            is_in_short_loop: false,
            summaries,
            emit_depth: 0,
            unroll_budget: 0,
            costs: Costs::DEFAULT,
            has_locals: false,
        }
    }

    fn end(self) -> Outcome {
        self.module.drop_use_counts();
        self.module.keep_scratch(self.tables);
        self.outcome
    }

    #[inline]
    fn may(&self, rewrites: Rewrites) -> bool {
        self.rewrites.contains(rewrites)
    }

    /// Simplifies a region. This recurses once for each level of nesting, so the work is done in other functions,
    /// to keep its stack frame small.
    fn region(&mut self, region: Region) {
        self.tables.scopes[region] = Some(self.tables.loops.len() as u16);
        let (mut next, facts_outside) = (self.module.first(region), self.tables.facts.len());
        while let Some(construct) = self.up_to_construct(&mut next) {
            self.construct(construct);
        }
        self.tables.facts.truncate(facts_outside);
        self.tables.scopes[region] = None;
    }

    /// Simplifies the instructions from `next` up to the next construct, which it returns. `next` is left just
    /// after that.
    #[inline(never)]
    fn up_to_construct(&mut self, next: &mut Option<Inst>) -> Option<Inst> {
        // `next` is gone if it followed a construct that turned out never to finish.
        let mut inst = next.filter(|&inst| self.module.has_inst(inst))?;
        loop {
            self.module.resolve_operands(inst);
            let view = self.module.view(inst);
            *next = view.next();
            if view.op().is_construct() {
                return Some(inst);
            }
            self.inst(inst);
            inst = (*next)?;
        }
    }

    /// As [`inst`](Self::inst), for callers outside the main loop, which need no copy of it.
    #[inline(never)]
    fn lone_inst(&mut self, inst: Inst) {
        self.inst(inst);
    }

    #[inline(always)]
    fn inst(&mut self, inst: Inst) {
        let view = self.module.view(inst);
        let module = &*self.module;
        let is_cast = |op: &Op| matches!(op, Op::DerefCast(_) | Op::Alu(AluOp::Bitcast));
        let builds_composite =
            |op: &Op| matches!(op, Op::Construct | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape);
        let may_rewrite = match *view.op() {
            Op::Load(access) | Op::LoadAt(_, access) => return self.load(inst, access),
            Op::Store(access) | Op::StoreAt(_, access) => return self.store(inst, access),
            Op::DerefVar(variable) => return self.number_deref_var(inst, variable),
            Op::Alu(op) if op.result_count() == 2 => return self.two_result_alu(inst, op),
            // No rewrite applies to most of these three.
            Op::DerefStruct(_) => module.producing_op(view.operand(0)).is_some_and(is_cast),
            Op::DerefArray => {
                module.producing_op(view.operand(0)).is_some_and(is_cast)
                    || module.producing_op(view.operand(1)).is_some_and(is_cast)
            }
            Op::Extract(_) => match module.producing_op(view.operand(0)) {
                Some(Op::Load(_) | Op::SystemValue(_)) if view.result_type() == Type::U32 => {
                    if self.fold_built_in(inst) {
                        return;
                    }
                    false
                }
                source => source.is_none_or(builds_composite),
            },
            Op::Alu(_) | Op::Construct => {
                if view.has_implicit_splat() {
                    self.expand_splats(inst);
                }
                true
            }
            Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => true,
            Op::DerefWildcard | Op::DerefCast(_) | Op::DerefPtrAsArray | Op::PtrToInt => true,
            op @ Op::Intrinsic(_) if self.own.op(module, op).is_some() => true,
            _ => match self.module.exit_target(inst) {
                Some(target) => return self.exit(inst, target),
                None => return self.other(inst),
            },
        };
        if !self.module.is_decorated(inst) && (!may_rewrite || self.rewrite_to_fixed_point(inst)) {
            self.number_undecorated(inst);
        }
    }

    /// Applies rewrites until none matches or the limit is reached. Returns whether the instruction still exists.
    #[inline(never)]
    fn rewrite_to_fixed_point(&mut self, inst: Inst) -> bool {
        let current = &mut CurrentInst::of(self.module.view(inst));
        let may_rewrite =
            self.emit_depth < MAX_REWRITES && self.arithmetic.supports(self.module.types(), current.ty);
        for _ in 0..if may_rewrite { MAX_REWRITES } else { 0 } {
            match self.rewrite(current) {
                None => break,
                Some(Rewrite::Value(value)) => {
                    self.replace(current.inst, value);
                    return false;
                }
                Some(Rewrite::Inst(op, operands)) => {
                    self.module.set_op(current.inst, op);
                    self.module.set_operands(current.inst, &operands);
                    // Flags such as no-wrap were promises about the old operands. A bitcast must keep every bit, so
                    // it cannot be relaxed.
                    let mut flags = self.module.flags(current.inst) - Flags::PROMISES;
                    if op == Op::Alu(AluOp::Bitcast) {
                        flags -= Flags::RELAXED;
                    }
                    self.module.set_flags(current.inst, flags);
                    self.outcome.changed = true;
                    (current.op, current.operands) = (op, operands);
                }
            }
        }
        true
    }

    /// Makes a scalar operand of a vector op an explicit vector, since the rewrites assume that operands have as
    /// many lanes as the result.
    #[inline(never)]
    fn expand_splats(&mut self, inst: Inst) {
        if self.module.has_implicit_splat(inst) {
            self.module.expand_splats_of(inst);
            (self.outcome.changed, self.outcome.needs_another_round) = (true, true);
        }
    }

    #[inline]
    fn rewrite(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        match current.op {
            Op::Alu(op) => self.alu(current, op),
            Op::Intrinsic(_) => self.own.is_active().then(|| self.own_op(current))?,
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => {
                self.composite(current)
            }
            _ if self.may(Rewrites::DEREFS) => self.deref(current),
            _ => None,
        }
    }

    #[inline(never)]
    fn two_result_alu(&mut self, inst: Inst, op: AluOp) {
        self.expand_splats(inst);
        let results: Values = self.module.results(inst).into();
        let types = [results[0], results[1]].map(|result| self.module.type_of(result));
        if self.may(Rewrites::CONSTANTS)
            && results.iter().all(|&result| self.module.decorations(result).is_empty())
            && let Ok(values) =
                eval::fold_with(self.module, op, self.module.flags(inst), &self.module.operands(inst), &types)
        {
            self.outcome.changed = true;
            return self.module.replace(inst, &values);
        }
        self.number(inst);
    }

    /// Inserts an instruction before `at`, at full precision, and simplifies it. Returns the value that it
    /// simplified to.
    fn emit(&mut self, at: Inst, op: impl Into<Op>, operands: &[Value], ty: Type) -> Value {
        self.emit_with(at, op.into(), operands, ty, Flags::empty())
    }

    fn emit_with(&mut self, at: Inst, op: Op, operands: &[Value], ty: Type, flags: Flags) -> Value {
        let mut b = Builder::before(self.module, at);
        b.use_flags(flags);
        let inst = b.inst(op, operands, &[ty]);
        let result = b.result(inst);
        self.outcome.changed = true;
        self.emit_depth += 1;
        self.lone_inst(inst);
        self.emit_depth -= 1;
        self.module.resolve(result)
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        self.module.replace_value(self.module.result(inst), value);
        self.module.remove(inst);
        self.outcome.changed = true;
    }

    /// The instruction that made a value, unless a decoration changes its meaning.
    #[inline]
    fn producer(&self, value: Value) -> Option<(Inst, Op)> {
        let inst = self.module.producer(value).filter(|_| self.module.decorations(value).is_empty())?;
        Some((inst, self.module.op(inst)))
    }

    /// Replaces the current instruction by a value, through a bitcast if their types differ in signedness.
    fn as_result(&self, current: &CurrentInst, value: Value) -> Option<Rewrite> {
        if self.module.type_of(value) == current.ty {
            Some(Rewrite::Value(value))
        } else {
            Rewrite::inst(AluOp::Bitcast, value)
        }
    }
}
