//! The simplifier: one walk in program order that folds, rewrites, numbers values, forwards memory and
//! tidies control flow.
//!
//! Operands come before their users, so each instruction is seen with its operands already as simple as
//! they will get. A rewrite that needs new instructions [emits](Simplifier::emit) them, which simplifies
//! those in turn. Each kind of rewrite has a file of its own and a bit in [`Rewrites`], and the public
//! passes are this walk with some of the bits.

mod address;
mod aggregates;
mod algebra;
mod anchored;
mod control;
mod conversions;
mod derefs;
mod history;
mod loops;
mod memory;
mod numbering;
mod precision;
mod rules;
mod selects;
mod summary;
mod unroll;
mod vectors;

use rustc_hash::FxHashMap;
use tepui_ir::{
    AluOp, Builder, Cloner, Error, Flags, Inst, InstView, Module, Op, Region, SideTable, Type, Value, Values,
    eval,
};

use crate::edit::is_optimizable;
use crate::links::Links;
use crate::target::Target;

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
    }
}

/// How often one instruction is rewritten, and how deeply emitted instructions emit others.
const MAX_REWRITES: u32 = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub(crate) changed: bool,
    /// Whether something changed behind the walk, so that another may do more.
    pub(crate) exposed_more: bool,
}

/// Simplifies every function. Unrolling takes the instructions that it adds from `unroll_budget`.
pub(crate) fn simplify(
    module: &mut Module,
    rewrites: Rewrites,
    unroll_budget: &mut usize,
) -> Result<Outcome, Error> {
    module.infer_flags();
    let functions = module.functions();
    let summaries = summary::Summaries::new(module, &functions)?;
    let mut simplifier = Simplifier::new(module, rewrites, summaries);
    simplifier.unroll_budget = *unroll_budget;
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
    Ok(simplifier.outcome)
}

/// Folds the module-level expressions whose operands are constants.
pub(crate) fn fold_globals(module: &mut Module) {
    module.infer_flags();
    let mut simplifier = Simplifier::new(module, Rewrites::CONSTANTS, summary::Summaries::default());
    simplifier.region(simplifier.module.globals());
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

/// An instruction as the rewrites see it, with its first result.
struct Subject {
    inst: Inst,
    op: Op,
    operands: Values,
    result: Value,
    ty: Type,
}

impl Subject {
    #[inline(always)]
    fn of(view: InstView) -> Self {
        let (result, ty) = (view.result(), view.result_type());
        Self { inst: view.inst, op: *view.op(), result, ty, operands: view.operands() }
    }
}

struct Simplifier<'m> {
    module: &'m mut Module,
    target: Target,
    rewrites: Rewrites,
    outcome: Outcome,
    /// For each region around the walk, how many loops are around that. Only their values are visible.
    open: SideTable<Region, Option<u16>>,
    /// The loops around the walk, from the outermost in.
    loops: Vec<Inst>,
    depth: u32,
    /// The exits seen so far that target each construct.
    exits: Links<Inst, Inst>,
    /// The conditions of the `if`s around the walk.
    conditions: FxHashMap<Value, bool>,
    numbers: anchored::Anchored<u64, Inst>,
    memory: history::History,
    summaries: summary::Summaries,
    emit_depth: u32,
    unroll_budget: usize,
    cloner: Cloner,
    /// Whether the function that is being walked has locals.
    has_locals: bool,
}

impl<'m> Simplifier<'m> {
    fn new(module: &'m mut Module, rewrites: Rewrites, summaries: summary::Summaries) -> Self {
        let numbers = anchored::Anchored::with_capacity(module.value_count(), module.inst_count() / 4);
        let memory = history::History::new(module);
        Self {
            target: Target::of(module),
            module,
            rewrites,
            outcome: Outcome::default(),
            open: SideTable::new(),
            loops: Vec::new(),
            depth: 0,
            exits: Links::default(),
            conditions: FxHashMap::default(),
            numbers,
            memory,
            summaries,
            emit_depth: 0,
            unroll_budget: 0,
            cloner: Cloner::new(),
            has_locals: false,
        }
    }

    #[inline]
    fn may(&self, rewrites: Rewrites) -> bool {
        self.rewrites.contains(rewrites)
    }

    /// It recurses, so all else is left to functions whose frames do not stay on the stack.
    fn region(&mut self, region: Region) {
        self.open[region] = Some(self.loops.len() as u16);
        let mut next = self.module.first(region);
        while let Some(construct) = self.up_to_construct(&mut next) {
            self.construct(construct);
        }
        self.open[region] = None;
    }

    /// Simplifies the instructions from `next` on, until it steps over a construct.
    #[inline]
    fn up_to_construct(&mut self, next: &mut Option<Inst>) -> Option<Inst> {
        // A construct that never ends takes the rest of its region with it.
        while let Some(inst) = next.filter(|&inst| self.module.has_inst(inst)) {
            let view = self.module.view(inst);
            *next = view.next();
            if view.op().is_construct() {
                return Some(inst);
            }
            self.inst(inst);
        }
        None
    }

    #[inline(never)]
    fn inst(&mut self, inst: Inst) {
        let view = self.module.view(inst);
        match *view.op() {
            Op::Load(access) | Op::LoadAt(_, access) => self.load(inst, access),
            Op::Store(access) | Op::StoreAt(_, access) => self.store(inst, access),
            Op::Alu(op) if op.result_count() == 2 => self.pair(inst, op),
            Op::Alu(_) | Op::Construct if view.has_implicit_splat() => {
                self.expand_splats(inst);
                self.value(&mut Subject::of(self.module.view(inst)))
            }
            Op::Alu(_)
            | Op::Construct
            | Op::Extract(_)
            | Op::Insert(_)
            | Op::Shuffle(_)
            | Op::Reshape
            | Op::DerefVar(_)
            | Op::DerefStruct(_)
            | Op::DerefArray
            | Op::DerefWildcard
            | Op::DerefCast(_)
            | Op::DerefPtrAsArray
            | Op::PtrToInt => self.value(&mut Subject::of(view)),
            _ => match self.module.exit_target(inst) {
                Some(target) => self.exit(inst, target),
                None => self.other(inst),
            },
        }
    }

    /// Rewrites an instruction of one result until no rewrite applies, and then numbers it.
    #[inline(always)]
    fn value(&mut self, subject: &mut Subject) {
        if self.module.decorations(subject.result).is_empty()
            && (self.is_plain_step(subject) || self.rewrite_fully(subject))
        {
            self.number_as(subject);
        }
    }

    /// Whether it is a step into memory or into a composite that has nothing to see through, as most are.
    #[inline(always)]
    fn is_plain_step(&self, subject: &Subject) -> bool {
        let made_by = |index: usize| self.module.producing_op(subject.operands[index]);
        let is_cast = |op: &Op| matches!(op, Op::DerefCast(_) | Op::Alu(AluOp::Bitcast));
        let is_put_together =
            |op: &Op| matches!(op, Op::Construct | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape);
        match subject.op {
            Op::DerefVar(_) => true,
            Op::DerefStruct(_) => !made_by(0).is_some_and(is_cast),
            Op::DerefArray => !made_by(0).is_some_and(is_cast) && !made_by(1).is_some_and(is_cast),
            Op::Extract(_) => made_by(0).is_some_and(|op| !is_put_together(op)),
            _ => false,
        }
    }

    /// Returns whether the instruction is still there.
    fn rewrite_fully(&mut self, subject: &mut Subject) -> bool {
        let is_free =
            self.emit_depth < MAX_REWRITES && self.target.computes_with(self.module.types(), subject.ty);
        for _ in 0..if is_free { MAX_REWRITES } else { 0 } {
            match self.rewrite(subject) {
                None => break,
                Some(Rewrite::Value(value)) => {
                    self.replace(subject.inst, value);
                    return false;
                }
                Some(Rewrite::Inst(op, operands)) => {
                    self.module.set_op(subject.inst, op);
                    self.module.set_operands(subject.inst, &operands);
                    // Promises held for the old operands, and a bitcast must keep every bit.
                    let mut flags = self.module.flags(subject.inst) - Flags::PROMISES;
                    if op == Op::Alu(AluOp::Bitcast) {
                        flags -= Flags::RELAXED;
                    }
                    self.module.set_flags(subject.inst, flags);
                    self.outcome.changed = true;
                    (subject.op, subject.operands) = (op, operands);
                }
            }
        }
        true
    }

    /// Every rewrite takes an op's operands to be shaped like its result.
    fn expand_splats(&mut self, inst: Inst) {
        if self.module.has_implicit_splat(inst) {
            self.module.expand_splats_of(inst);
            self.outcome = Outcome { changed: true, exposed_more: true };
        }
    }

    #[inline]
    fn rewrite(&mut self, subject: &Subject) -> Option<Rewrite> {
        match subject.op {
            Op::Alu(op) => self.alu(subject, op),
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => {
                self.composite(subject)
            }
            _ if self.may(Rewrites::DEREFS) => self.deref(subject),
            _ => None,
        }
    }

    fn pair(&mut self, inst: Inst, op: AluOp) {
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

    /// Inserts an instruction before `at`, at full precision, simplifies it, and gives what it came to.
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
        self.inst(inst);
        self.emit_depth -= 1;
        self.module.resolve(result)
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        self.module.replace(inst, &[value]);
        self.outcome.changed = true;
    }

    /// The instruction that made a value, unless a decoration changes its meaning.
    #[inline]
    fn producer(&self, value: Value) -> Option<(Inst, Op)> {
        let inst = self.module.producer(value).filter(|_| self.module.decorations(value).is_empty())?;
        Some((inst, self.module.op(inst)))
    }

    /// A value as the result of the subject, whose type may differ from it in signedness.
    fn as_result(&self, subject: &Subject, value: Value) -> Option<Rewrite> {
        if self.module.type_of(value) == subject.ty {
            Some(Rewrite::Value(value))
        } else {
            Rewrite::inst(AluOp::Bitcast, value)
        }
    }
}
