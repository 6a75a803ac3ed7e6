//! Turns local arrays that only ever hold one constant into constant data.
//!
//! ```text
//! fn @f(%i: u32) -> u32 {                   var @primes: private array<u32, 3> = array<u32, 3>(2, 3, 5) [non_writable]
//!   var @primes: array<u32, 3>              fn @f(%i: u32) -> u32 {
//!   %p = deref.var @primes                    %p = deref.var @primes
//!   store %p, array<u32, 3>(2, 3, 5)   =>     %e = deref.array %p, %i
//!   %e = deref.array %p, %i                   %x = load %e
//!   %x = load %e
//! ```
//!
//! Front ends copy a constant array to a local wherever a computed index reads it, and each invocation would do so in scratch
//! memory. A local qualifies if it is stored whole or element by element, always with the same constants. It does not matter
//! where those stores are, since a load that comes before them may give anything. Equal tables become one variable.

use rustc_hash::FxHashMap;
use tepui_ir::{
    AluOp, Attributes, Error, Function, Inst, InstView, Mode, Modes, Module, Op, Progress, Qualifiers,
    SideTable, Value, Variable, VariableData,
};

use crate::edit::is_optimizable;
use crate::privates::repair;

/// Replaces each local array that only ever holds one constant by a *table*: a private variable that has the constant as its
/// initializer, and is [`NON_WRITABLE`](Qualifiers::NON_WRITABLE). In a kernel it is a `constant` variable.
pub fn locals_to_tables(module: &mut Module) -> Result<Progress, Error> {
    // A new variable would have no place in a block that has been laid out.
    if module.properties().laid_out.intersects(Modes::FUNCTION | Modes::PRIVATE) {
        return Ok(Progress::Unchanged);
    }
    let is_worth_a_look = |&function: &Function| {
        is_optimizable(module, function)
            && module[function].locals().iter().any(|&local| may_be_table(module, local))
    };
    let functions: Vec<_> = module.iter_functions().filter(is_worth_a_look).collect();
    if functions.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let mut finder = module.take_scratch::<TableFinder>();
    functions.into_iter().for_each(|function| finder.function(module, function));
    let candidates = std::mem::take(&mut finder.candidates);
    module.keep_scratch(finder);

    let (mut tables, mut is_replaced) = (FxHashMap::default(), SideTable::<Variable, bool>::new());
    for candidate in candidates {
        let Some(contents) = candidate.contents(module) else { continue };
        let mut data = module[candidate.local].clone();
        (data.mode, data.initializer) = (Mode::Private, Some(contents));
        let is_plain = data.attributes == Attributes::default();
        data.attributes.qualifiers = Qualifiers::NON_WRITABLE;
        if module.is_kernel() {
            (data.mode, data.attributes.qualifiers) = (Mode::Constant, Qualifiers::empty());
        }
        let key = (contents, data.ty, (!is_plain).then_some(candidate.local));
        let table = *tables.entry(key).or_insert_with(|| module.add_variable(data));
        candidate.stores.iter().for_each(|&(_, _, store)| module.remove(store));
        for deref in candidate.derefs {
            if let Op::DerefVar(_) = module.op(deref) {
                module.set_op(deref, Op::DerefVar(table));
            }
            repair(module, deref);
        }
        is_replaced[candidate.local] = true;
    }
    if !tables.is_empty() {
        module.retain_variables(|variable, _| !is_replaced[variable]);
    }
    Ok((!tables.is_empty()).into())
}

/// The contents of a variable, if it is a table.
pub(crate) fn contents_of(data: &VariableData) -> Option<Value> {
    data.initializer.filter(|_| {
        data.mode == Mode::Constant
            || data.mode == Mode::Private && data.attributes.qualifiers.contains(Qualifiers::NON_WRITABLE)
    })
}

fn may_be_table(module: &Module, local: Variable) -> bool {
    let (types, data) = (module.types(), &module[local]);
    types.is_aggregate(data.ty)
        && types.element(data.ty).is_some()
        && !types.holds_handle(data.ty)
        && types.held_pointers(data.ty).is_empty()
        && (data.attributes.qualifiers - Qualifiers::NON_WRITABLE).is_empty()
}

/// The part of a local that a pointer points to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Whole,
    Element(u32),
    Other,
}

struct Candidate {
    local: Variable,
    /// Its derefs, in program order.
    derefs: Vec<Inst>,
    /// Each store, after the part that it writes and the constant.
    stores: Vec<(Part, Value, Inst)>,
    /// Whether anything else has been done with it than loads and those stores.
    is_ruled_out: bool,
}

impl Candidate {
    /// The one constant that its stores give it.
    fn contents(&self, module: &mut Module) -> Option<Value> {
        if self.is_ruled_out {
            return None;
        }
        let mut stored: Vec<_> = self.stores.iter().map(|&(part, value, _)| (part, value)).collect();
        stored.sort_unstable();
        stored.dedup();
        if let [(Part::Whole, whole)] = stored[..] {
            return Some(whole);
        }
        let ty = module.types().bare(module[self.local].ty);
        let is_each_element = module.types().part_count(ty)? as usize == stored.len()
            && stored.iter().zip(0..).all(|(&(part, _), index)| part == Part::Element(index));
        is_each_element.then(|| module.const_composite(ty, &Vec::from_iter(stored.iter().map(|it| it.1))))
    }
}

#[derive(Default)]
struct TableFinder {
    candidates: Vec<Candidate>,
    /// The index in `candidates` of each local that is one.
    indices: SideTable<Variable, Option<u32>>,
    /// For each pointer into a candidate, that index and the part.
    pointees: SideTable<Value, Option<(u32, Part)>>,
}

tepui_ir::reusable!(TableFinder { candidates, indices, pointees });

impl TableFinder {
    fn function(&mut self, module: &Module, function: Function) {
        let mut left = 0;
        for &local in module[function].locals().iter().filter(|&&local| may_be_table(module, local)) {
            self.indices[local] = Some(self.candidates.len() as u32);
            self.candidates.push(Candidate {
                local,
                derefs: Vec::new(),
                stores: Vec::new(),
                is_ruled_out: false,
            });
            left += 1;
        }
        let mut walk = module.walk_region(module[function].body());
        while let Some(view) = walk.next_view(module).filter(|_| left > 0) {
            // Most instructions can take no pointer.
            if !matches!(*view.op(), Op::Alu(op) if op != AluOp::Select)
                && !matches!(view.op(), Op::Extract(_))
            {
                self.inst(module, view, &mut left);
            }
        }
    }

    /// `left` counts the function's candidates that have not been ruled out.
    fn inst(&mut self, module: &Module, view: InstView, left: &mut u32) {
        let mut first_escaping = 0;
        match *view.op() {
            Op::DerefVar(variable) => {
                self.indices[variable].inspect(|&index| self.add_deref(view, index, Part::Whole));
                return;
            }
            op @ (Op::DerefArray | Op::DerefStruct(_)) => {
                if let Some((index, parent)) = self.pointees[view.operand(0)] {
                    let element = (parent == Part::Whole && op == Op::DerefArray)
                        .then(|| u32::try_from(module.as_bits(view.operand(1))?).ok());
                    self.add_deref(view, index, element.flatten().map_or(Part::Other, Part::Element));
                }
                return;
            }
            Op::Load(access) if access.is_plain() => return,
            Op::Store(access) if access.is_plain() => {
                let value = view.operand(1);
                if let Some((index, part)) = self.pointees[view.operand(0)]
                    && part != Part::Other
                    && module.constant(value).is_some()
                    && !module.is_undef(value)
                {
                    self.candidates[index as usize].stores.push((part, value, view.inst));
                    first_escaping = 1;
                }
            }
            _ => {}
        }
        let mut rule_out = |candidates: &mut [Candidate], index: u32| {
            *left -= u32::from(!std::mem::replace(&mut candidates[index as usize].is_ruled_out, true));
        };
        for operand in view.iter_operands().skip(first_escaping) {
            self.pointees[operand].inspect(|&(index, _)| rule_out(&mut self.candidates, index));
        }
        module.for_each_named_variable(*view.op(), |variable| {
            self.indices[variable].inspect(|&index| rule_out(&mut self.candidates, index));
        });
    }

    fn add_deref(&mut self, deref: InstView, index: u32, part: Part) {
        self.candidates[index as usize].derefs.push(deref.inst);
        self.pointees[deref.result()] = Some((index, part));
    }
}
