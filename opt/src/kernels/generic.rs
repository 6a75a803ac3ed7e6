//! Address space inference: narrows each generic pointer that can only be in one mode.
//!
//! ```text
//! %a: ptr<generic, u32> = deref.cast %first           %p: ptr<shared, u32> = select %c, %first, %second
//! %b: ptr<generic, u32> = deref.cast %second    =>    store %p, 1
//! %p: ptr<generic, u32> = select %c, %a, %b
//! store %p, 1
//! ```
//!
//! One walk builds a graph with an edge from each generic operand to the deref, select or phi that it flows into.
//! A cast from one mode seeds its result with that mode. A pointer that comes from elsewhere, such as a parameter
//! or a load, is seeded with all its modes. A worklist then spreads the modes along the edges. It starts from the
//! empty set, so a pointer that a loop steps keeps the mode that it entered with. Last, each value with one mode is
//! retyped in place, and its users are repaired: one that needs a generic pointer, such as a call, gets a cast.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Alignment, AluOp, Builder, Error, Inst, Modes, Module, Op, Pointer, Progress, Semantics, SideTable, Type,
    TypeKind, Value,
};

use super::{optimizable_insts, sized_copy};
use crate::multimap::MultiMap;

/// Gives each generic pointer of a kernel the one mode that it can have, where its derefs, selects and phis show that.
///
/// It also answers `to_global`, `to_local`, `to_private` and `get_fence` for such pointers. It does not look into
/// memory or across calls, so inline and put locals in SSA form first.
pub fn narrow_generic_pointers(module: &mut Module) -> Result<Progress, Error> {
    if !module.is_kernel() || !has_generic_pointers(module) {
        return Ok(Progress::Unchanged);
    }
    let mut inference = Inference::default();
    optimizable_insts(module).for_each(|inst| inference.visit(module, inst));
    inference.propagate();

    let mut changed = false;
    for &value in &inference.derived {
        if let Some(mode) = inference.possible[value].single() {
            let ty = with_modes(module, module.type_of(value), mode.into());
            module.set_type(value, ty);
            changed = true;
        }
    }
    for operand in &inference.operands {
        changed |= inference.repair(module, operand);
    }
    Ok(changed.into())
}

pub(super) fn has_generic_pointers(module: &Module) -> bool {
    module.types().iter().any(|ty| is_generic(module, ty))
}

fn is_generic(module: &Module, ty: Type) -> bool {
    module.types().as_pointer(ty).is_some_and(|pointer| pointer.modes.single().is_none())
}

/// An operand that was generic when the pass began.
struct GenericOperand {
    user: Inst,
    index: usize,
    modes: Modes,
}

#[derive(Default)]
struct Inference {
    /// The modes that each generic value has been found to have so far.
    possible: SideTable<Value, Modes>,
    successors: MultiMap<Value, Value>,
    worklist: Vec<Value>,
    /// The generic values that others flow into, which are the ones that may be retyped.
    derived: Vec<Value>,
    is_derived: SideTable<Value, bool>,
    operands: Vec<GenericOperand>,
}

impl Inference {
    fn visit(&mut self, module: &Module, user: Inst) {
        for (index, value) in module.iter_operands(user).enumerate() {
            if !is_generic(module, module.type_of(value)) {
                continue;
            }
            self.operands.push(GenericOperand { user, index, modes: module.modes_of(value) });
            // A value is defined before its uses, and a phi has been given an operand by then, unless it never runs.
            if !self.is_derived[value] {
                self.add_modes(value, modes_at_source(module, value));
            }
            let next = flows_into(module, user, index);
            if let Some(next) = next.filter(|&next| module.modes_of(next) == module.modes_of(value)) {
                self.successors.push(value, next);
                if !std::mem::replace(&mut self.is_derived[next], true) {
                    self.derived.push(next);
                }
            }
        }
    }

    fn add_modes(&mut self, value: Value, modes: Modes) {
        if !self.possible[value].contains(modes) {
            self.possible[value] |= modes;
            self.worklist.push(value);
        }
    }

    fn propagate(&mut self) {
        while let Some(value) = self.worklist.pop() {
            let mut successors = self.successors.cursor(value);
            while let Some(next) = successors.next(&self.successors) {
                self.add_modes(next, self.possible[value]);
            }
        }
    }

    /// Gives an operand the modes that its user now needs, or the fewest that it accepts. Returns whether it changed.
    fn repair(&self, module: &mut Module, &GenericOperand { user, index, modes }: &GenericOperand) -> bool {
        let value = module.operand(user, index);
        let known = module.modes_of(value).single().or(self.possible[value].single()).map(Modes::from);
        if known.is_some_and(|known| answer_query(module, user, value, known)) {
            return true;
        }
        let wanted = match (module.op(user), flows_into(module, user, index)) {
            (Op::DerefCast(_), Some(result)) => {
                let to = module.modes_of(result);
                let is_valid = module.modes_of(value).intersects(to);
                match before_widening(module, value, to) {
                    Some(_) if to.single().is_some() => to,
                    _ if is_valid => return false,
                    _ => modes,
                }
            }
            (_, Some(next)) => module.modes_of(next),
            _ if accepts_any_mode(module, user, index) => known.unwrap_or(modes),
            _ => modes,
        };
        let is_different = wanted != module.modes_of(value);
        if is_different {
            let converted = convert(&mut Builder::before(module, user), value, wanted);
            module.set_operand(user, index, converted);
        }
        is_different
    }
}

/// The modes of a generic value that no other generic value flows into.
fn modes_at_source(module: &Module, value: Value) -> Modes {
    let own = module.modes_of(value);
    if module.is_undef(value) {
        return Modes::empty();
    }
    // Null is the global address 0. In other memory 0 may be the offset of a variable.
    if module.is_zero(value) && own.contains(Modes::GLOBAL) {
        return Modes::GLOBAL;
    }
    // Module-level derefs are not walked, so follow them here.
    const MOST_DEREFS: usize = 32;
    let derefs = DerefPath::ancestors(module, value).take(MOST_DEREFS);
    let mut parents = derefs.filter_map(|(deref, _)| module.iter_operands(deref).next());
    let narrow = parents.find_map(|parent| module.modes_of(parent).single());
    narrow.map(Modes::from).filter(|&modes| own.contains(modes)).unwrap_or(own)
}

/// The deref, select or phi that takes its address from this operand.
fn flows_into(module: &Module, inst: Inst, index: usize) -> Option<Value> {
    let parameter = |region, index| module.parameters(region).get(index).copied();
    match module.op(inst) {
        op if op.is_deref() || op == Op::Alu(AluOp::Select) => Some(module.result(inst)),
        Op::Loop => parameter(module.regions(inst)[0], index),
        Op::Switch => {
            let (region, arguments) = module.cases(inst).find(|(_, arguments)| arguments.contains(&index))?;
            parameter(region, index - arguments.start)
        }
        op => {
            let construct = module.exit_target(inst)?;
            if let Some(results) = module.result_operands(inst).filter(|it| it.contains(&index)) {
                return Some(module.results(construct)[index - results.start]);
            }
            let regions = module.regions(construct);
            let entered = match op {
                Op::Continue(_) => 1,
                Op::Fallthrough => regions.iter().position(|&it| it == module.parent(inst))? + 1,
                _ => 0,
            };
            parameter(regions[entered], index - module.argument_operands(inst)?.start)
        }
    }
}

/// Whether the instruction only accesses memory through this operand.
fn accepts_any_mode(module: &Module, inst: Inst, index: usize) -> bool {
    match module.op(inst) {
        Op::Load(_) | Op::Store(_) | Op::Atomic(_) => index == 0,
        Op::Copy(..) => true,
        _ => module.intrinsic_name(inst) == Some(sized_copy::NAME),
    }
}

/// Replaces an instruction that asks for the mode of `pointer`, which is `known`. Returns whether it was one.
fn answer_query(module: &mut Module, inst: Inst, pointer: Value, known: Modes) -> bool {
    let (&[result], 1) = (module.results(inst), module.operand_count(inst)) else { return false };
    let ty = module.type_of(result);
    let answer = match (module.intrinsic_name(inst), module.pointer_of(result)) {
        (Some("spv.GenericCastToPtrExplicit"), Some(to)) if to.modes == known => {
            cast(&mut Builder::before(module, inst), pointer, to)
        }
        (Some("spv.GenericCastToPtrExplicit"), Some(_)) => module.const_zero(ty),
        (Some("spv.GenericPtrMemSemantics"), None) if ty == Type::U32 => {
            let semantics = match known {
                Modes::GLOBAL => Semantics::CROSS_WORKGROUP,
                Modes::SHARED => Semantics::SHARED,
                _ => Semantics::empty(),
            };
            module.const_u32(semantics.bits().into())
        }
        _ => return false,
    };
    module.replace(inst, &[answer]);
    true
}

fn with_modes(module: &mut Module, ty: Type, modes: Modes) -> Type {
    let mut pointer = module.types().as_pointer(ty).expect("a pointer");
    pointer.modes = modes;
    module.types_mut().intern(TypeKind::Pointer(pointer))
}

fn convert(b: &mut Builder, value: Value, modes: Modes) -> Value {
    let ty = b.type_of(value);
    let ty = with_modes(b, ty, modes);
    match () {
        () if b.is_undef(value) => b.undef(ty),
        () if b.is_zero(value) => b.const_zero(ty),
        () => cast(b, value, b.types().as_pointer(ty).expect("a pointer")),
    }
}

/// Casts a pointer. If that undoes another cast, it starts from what was cast.
fn cast(b: &mut Builder, value: Value, to: Pointer) -> Value {
    let source = before_widening(b, value, to.modes).unwrap_or(value);
    super::cast(b, source, to)
}

/// The pointer in these modes that a plain cast made `value` from.
fn before_widening(module: &Module, value: Value, modes: Modes) -> Option<Value> {
    let [source] = module.operands_if(module.producer(value)?, Op::DerefCast(Alignment::default()))?;
    (module.modes_of(source) == modes).then_some(source)
}
