//! Converts between the two ways to discard a fragment: ending its invocation, and demoting it to a helper.
//!
//! ```text
//! if %clipped { terminate }     =>  if %clipped { demote  return }      // discard_to_demote
//!
//! if %clipped { demote }        =>  if %clipped { store %demoted, true }     // demote_to_discard
//! store %counter, 1                 if (not %demoted) { store %counter, 1 }
//! %slope = derivative.x %u          %slope = derivative.x %u
//!                                   if %demoted { kill }
//! ```
//!
//! An invocation that is demoted and returns from its entry point has ended without a trace, so the first direction
//! needs no analysis. In the second, a helper matters only to instructions that look at other invocations, such as
//! derivatives. A `demote` that none of those can follow becomes a `kill` on the spot. Any other sets a flag, and the
//! invocation runs on to the last such instruction, with its writes skipped and its helper queries answered by the flag.

use std::ops::Range;

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    AtomicOp, Builder, BuiltIn, Cloner, Cursor, Error, Function, ImageOp, Inst, Mode, Modes, Module, Op,
    Progress, SideTable, Stage, Traits, Type, Value, Values, Variable, VariableData,
};

/// The memory that a helper's writes still reach.
const OWN_MEMORY: Modes = Modes::FUNCTION.union(Modes::PRIVATE).union(Modes::OUTPUT);

/// The one way in which a machine discards fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Discard {
    /// It ends the invocation. [`demote_to_discard`] leaves only `kill` and `terminate`, which then mean the same.
    Terminate,
    /// It makes the invocation a helper. [`discard_to_demote`] leaves only `demote`.
    Demote,
}

/// Replaces each `terminate` and `kill` with a `demote` and a `return`.
///
/// # Errors
///
/// If one is in a function that is called.
pub fn discard_to_demote(module: &mut Module) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let discards = find_in_fragment_shaders(module, |op| matches!(op, Op::Terminate | Op::Kill))?;
    for &(_, discard) in &discards {
        Builder::before(module, discard).inst(Op::Demote, &[], &[]);
        module.set_op(discard, Op::Return);
    }
    Ok((!discards.is_empty()).into())
}

/// Replaces each `demote` with a `kill`, at once or after the last instruction that needs helper invocations.
///
/// Unless inputs have been lowered, `is_helper` becomes a load of `HelperInvocation`, so the result needs nothing
/// beyond SPIR-V 1.0. The flag of a delayed `kill` is a local, which `variables-to-ssa` turns into values.
///
/// # Errors
///
/// If a shader that demotes has calls, or if a demoted invocation must run an intrinsic that both writes memory and
/// depends on other invocations, as those that begin and end an interlock do.
pub fn demote_to_discard(module: &mut Module) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let mut functions = find_in_fragment_shaders(module, |op| op == Op::Demote)?;
    functions.dedup_by_key(|&mut (function, _)| function);
    let (mut positions, mut cloner) = (SideTable::new(), Cloner::new());
    for &(function, _) in &functions {
        replace_demotes(module, function, &mut positions, &mut cloner)?;
    }
    Ok(Progress::from(!functions.is_empty()) | load_helper_invocation(module))
}

fn has_fragment_shader(module: &Module) -> bool {
    module.entry_points().iter().any(|entry| entry.stage == Stage::Fragment)
}

fn needs_inlining(module: &Module, inst: Inst) -> Error {
    module.error_at(inst, Error::missing_pass("a fragment shader with no calls", "inline-all-functions"))
}

/// The instructions with such an op, each with its function, which must be an entry point that nothing calls.
fn find_in_fragment_shaders(
    module: &Module,
    is_wanted: impl Fn(Op) -> bool,
) -> Result<Vec<(Function, Inst)>, Error> {
    let (mut found, mut is_called) = (Vec::new(), SideTable::<Function, bool>::new());
    for function in module.iter_functions().filter(|_| has_fragment_shader(module)) {
        for inst in module.insts_within(module[function].body()) {
            match module.op(inst) {
                Op::Call(callee) => is_called[callee] = true,
                op => found.extend(is_wanted(op).then_some((function, inst))),
            }
        }
    }
    match found.iter().find(|&&(function, _)| is_called[function]) {
        Some(&(_, inst)) => Err(needs_inlining(module, inst)),
        // What is neither called nor an entry point never runs, and may return a value.
        None => Ok(found.into_iter().filter(|&(it, _)| module[it].return_type == Type::VOID).collect()),
    }
}

/// Where an instruction stands in its function's list of instructions in program order.
#[derive(Clone, Copy, Default)]
struct Position {
    /// The index of the first instruction that can run after it: that of its outermost loop, or else its own.
    reach: usize,
    is_in_loop: bool,
    /// Whether it is in a continuing region, which no exit but its own may leave.
    is_in_continuing: bool,
}

fn note_positions(module: &Module, insts: &[Inst], positions: &mut SideTable<Inst, Position>) {
    for (index, &inst) in insts.iter().enumerate() {
        let region = module.parent(inst);
        let around = module.construct_of(region);
        let outer = around.map_or_else(Position::default, |construct| positions[construct]);
        let continues = around.is_some_and(|it| module.op(it) == Op::Loop && module.regions(it)[1] == region);
        positions[inst] = Position {
            reach: if outer.is_in_loop { outer.reach } else { index },
            is_in_loop: outer.is_in_loop || module.op(inst) == Op::Loop,
            is_in_continuing: outer.is_in_continuing || continues,
        };
    }
}

/// Whether what the instruction does in one invocation depends on its neighbours' running it too.
fn needs_helpers(module: &Module, inst: Inst) -> bool {
    let op = module.op(inst);
    matches!(op, Op::Derivative(_) | Op::Subgroup(_) | Op::Image(_) | Op::Io(_) | Op::Intrinsic(_))
        && module.effects(inst).traits.contains(Traits::CONVERGENT)
}

fn replace_demotes(
    module: &mut Module,
    function: Function,
    positions: &mut SideTable<Inst, Position>,
    cloner: &mut Cloner,
) -> Result<(), Error> {
    let body = module[function].body();
    let insts: Vec<Inst> = module.insts_within(body).collect();
    if let Some(&call) = insts.iter().find(|&&inst| matches!(module.op(inst), Op::Call(_))) {
        return Err(needs_inlining(module, call));
    }
    note_positions(module, &insts, positions);
    let last_need = insts.iter().rposition(|&it| needs_helpers(module, it));
    let (delayed, immediate): (Vec<usize>, Vec<usize>) =
        (0..insts.len()).filter(|&index| module.op(insts[index]) == Op::Demote).partition(|&index| {
            let position = positions[insts[index]];
            position.is_in_continuing || Some(position.reach) <= last_need
        });
    if let (Some(&first), Some(&last)) = (delayed.first(), delayed.last()) {
        // The stretch ends with a whole construct of the function's body, so no loop leads back into it.
        let last = last.max(last_need.unwrap_or(0));
        let end = (last + 1..insts.len()).find(|&index| module.parent(insts[index]) == body);
        let stretch = positions[insts[first]].reach..end.unwrap_or(insts.len());
        delay_demotes(module, function, &insts, stretch, &delayed, cloner)?;
    }
    // Backward, since each takes the rest of its region with it.
    for demote in immediate.into_iter().rev().map(|index| insts[index]) {
        while let Some(next) = module.next(demote) {
            module.remove(next);
        }
        module.set_op(demote, Op::Kill);
    }
    Ok(())
}

/// Makes the `delayed` instructions set a flag, and an invocation that has it act as a helper until the stretch ends.
fn delay_demotes(
    module: &mut Module,
    function: Function,
    insts: &[Inst],
    stretch: Range<usize>,
    delayed: &[usize],
    cloner: &mut Cloner,
) -> Result<(), Error> {
    if module.properties().lowered.has(Mode::Function) {
        return Err(Error::invalid("demotion is converted before local variables are lowered"));
    }
    let b = &mut Builder::before(module, insts[0]);
    let flag = b.add_local(function, "demoted", Type::BOOL);
    let flag = b.deref_var(flag);
    b.store(flag, false);
    for &inst in &insts[stretch.clone()] {
        let b = &mut Builder::before(module, inst);
        if b.op(inst) == Op::Return {
            kill_if(b, flag);
        } else if asks_if_helper(b, inst) {
            let (op, operands) = (b.op(inst), b.operands(inst));
            let (was_helper, is_demoted) = (b.typed(op, &operands, Type::BOOL), b.load(flag));
            let is_helper = b.or(was_helper, is_demoted);
            b.replace(inst, &[is_helper]);
        } else if writes_outside(b, inst) {
            if needs_helpers(b, inst) || b.is_exit(inst) {
                let error = Error::unsupported("running this after a `demote`, with no helper invocations");
                return Err(b.error_at(inst, error));
            }
            skip_if(b, flag, inst, cloner);
        }
    }
    if let Some(&next) = insts.get(stretch.end) {
        kill_if(&mut Builder::new(module, Cursor::Before(next)), flag);
    }
    for demote in delayed.iter().map(|&index| insts[index]) {
        Builder::before(module, demote).store(flag, true);
        module.remove(demote);
    }
    Ok(())
}

fn kill_if(b: &mut Builder<'_>, flag: Value) {
    let is_demoted = b.load(flag);
    b.if_(is_demoted, |b| _ = b.inst(Op::Kill, &[], &[]));
}

fn asks_if_helper(module: &Module, inst: Inst) -> bool {
    let is_built_in = |it: Variable| module[it].attributes.built_in == Some(BuiltIn::HelperInvocation);
    match module.op(inst) {
        Op::IsHelper => true,
        Op::Load(_) => DerefPath::root_variable(module, module.operand(inst, 0)).is_some_and(is_built_in),
        _ => false,
    }
}

/// Whether the instruction writes to memory where a helper's writes have no effect.
fn writes_outside(module: &Module, inst: Inst) -> bool {
    let written = match module.op(inst) {
        Op::Atomic(atomic) | Op::AtomicAt(_, atomic) if atomic.op == AtomicOp::Load => Modes::empty(),
        Op::Store(_) | Op::Copy(..) | Op::Atomic(_) => module.modes_of(module.operand(inst, 0)),
        Op::StoreAt(site, _) | Op::AtomicAt(site, _) => module[site].mode.into(),
        Op::Image(image) if image.op == ImageOp::Write => Modes::IMAGE,
        Op::Intrinsic(_) => module.effects(inst).writes,
        _ => Modes::empty(),
    };
    !OWN_MEMORY.contains(written)
}

/// Moves a write into an `if` that a demoted invocation skips.
///
/// A helper's atomic may give anything. Here a compare-exchange seems to succeed and the others give zero, which ends
/// the usual loops that retry one or wait for a lock.
fn skip_if(b: &mut Builder<'_>, flag: Value, write: Inst, cloner: &mut Cloner) {
    let results = Values::from(b.results(write));
    let skipped: Values = match b.op(write) {
        Op::Atomic(atomic) | Op::AtomicAt(_, atomic) if atomic.op == AtomicOp::CompareExchange => {
            let (comparator, ty) = (b.operand(write, b.operand_count(write) - 1), b.type_of(results[0]));
            b.reinterpret(comparator, ty).into()
        }
        _ => {
            let zero = |&result: &Value| {
                let ty = b.type_of(result);
                b.const_zero(ty)
            };
            results.iter().map(zero).collect()
        }
    };
    let is_demoted = b.load(flag);
    let given = b.if_else(
        is_demoted,
        |_| skipped,
        |b| {
            let at = b.cursor();
            let copy = cloner.clone_inst(b, write, at);
            Values::from(b.results(copy))
        },
    );
    b.replace(write, &given);
}

/// Replaces `is_helper`, which SPIR-V has only together with demotion, with the built-in input.
fn load_helper_invocation(module: &mut Module) -> Progress {
    if !has_fragment_shader(module) || module.properties().lowered.has(Mode::Input) {
        return Progress::Unchanged;
    }
    let is_built_in = |data: &VariableData| data.attributes.built_in == Some(BuiltIn::HelperInvocation);
    let mut input = module.variables().find(|(_, data)| is_built_in(data)).map(|(variable, _)| variable);
    module.rewrite(|b, inst| {
        let [] = b.operands_if(inst, Op::IsHelper)?;
        let data =
            VariableData::new("is_helper", Mode::Input, Type::BOOL).built_in(BuiltIn::HelperInvocation);
        let input = *input.get_or_insert_with(|| b.add_variable(data));
        let pointer = b.deref_var(input);
        Some(b.load(pointer))
    })
}
