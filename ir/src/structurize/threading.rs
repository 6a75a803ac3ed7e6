//! Makes values visible where the tree has hidden them.
//!
//! In a graph a value can be used wherever its definition dominates. In the tree it can be used only inside its region.
//!
//! ```text
//! ^l: loop {                     %y = ^l: loop {
//!   %x = load %p                   %x = load %p
//!   if %x { break ^l }     =>      if %x { break ^l, %x }
//! }                              }
//! store %q, %x                   store %q, %y
//! ```
//!
//! A deref or a handle is rematerialized at its use. Any other value becomes a result of each construct that it must
//! leave. That can be quadratic, as when a thousand values leave a loop by a thousand exits, so a function has a budget in
//! proportion to its size. Past that, a value is stored to a local variable where it is defined, and loaded where it is
//! used. So is one that some exit cannot see, which happens only where a dispatch has joined paths.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::validate::instruction::may_cross_exits;
use crate::{
    Builder, Cursor, Definition, Error, Function, Inst, Module, Op, Region, Value, Values, Variable,
};

/// How many operands may be added to exits in any function, and how many more for each of its instructions.
const INITIAL_BUDGET: usize = 4096;
const BUDGET_PER_INSTRUCTION: usize = 4;

/// The longest chain of derefs that is rematerialized for one use.
const MAX_CHAIN: usize = 32;

pub(super) fn handle_crosses_exit() -> Error {
    Error::unsupported("an image, sampler or other handle that is chosen by control flow")
}

pub(super) fn thread_hidden_values(module: &mut Module, function: Function) -> Result<(), Error> {
    let (layout, code) = Layout::of(module, module[function].body());
    let mut hidden_uses = Vec::new();
    for (position, &user) in code.iter().enumerate() {
        let operands = module.iter_operands(user).enumerate();
        let hidden = operands.filter(|&(_, value)| !layout.is_visible(module, value, position));
        hidden_uses.extend(hidden.map(|(index, value)| (user, position, index, value)));
    }
    let mut threader = Threader {
        module,
        function,
        layout: &layout,
        budget: INITIAL_BUDGET + BUDGET_PER_INSTRUCTION * code.len(),
        carried: FxHashMap::default(),
        local_copies: FxHashMap::default(),
        spilled: FxHashMap::default(),
    };
    for (user, position, _, value) in &mut hidden_uses {
        *value = threader.bring(*value, *user, *position, MAX_CHAIN)?;
    }
    // Operands change last, so that rematerializing meets only values that the layout knows.
    hidden_uses.into_iter().for_each(|(user, _, index, value)| module.set_operand(user, index, value));
    Ok(())
}

/// Where things are in a function. A *position* is an instruction's index in program order.
///
/// The tables are hashed, since dense ones would cost each function time in the size of the module.
#[derive(Default)]
struct Layout {
    /// The positions within each region, at any depth.
    spans: FxHashMap<Region, Range<usize>>,
    /// The positions at which each value is visible.
    scopes: FxHashMap<Value, Range<usize>>,
    /// The breaks from each construct, with their positions.
    breaks: FxHashMap<Inst, SmallVec<[(Inst, usize); 2]>>,
}

impl Layout {
    /// The layout, and the instructions in program order.
    fn of(module: &Module, body: Region) -> (Self, Vec<Inst>) {
        let (mut layout, code) = (Self::default(), module.insts_within(body).collect::<Vec<_>>());
        // Going backwards, a region is met first at its exit, which is its last position.
        for (position, &inst) in code.iter().enumerate().rev() {
            let region = module.parent(inst);
            let span = layout.spans.entry(region).or_insert(position..position + 1);
            // Results are visible from the next instruction of the region, which was met last.
            layout.scopes.extend(module.results(inst).iter().map(|&result| (result, span.clone())));
            span.start = position;
            if module.previous(inst).is_none() {
                layout.scopes.extend(module.parameters(region).iter().map(|&it| (it, span.clone())));
            }
            if let Op::Break(construct) = module.op(inst) {
                layout.breaks.entry(construct).or_default().push((inst, position));
            }
        }
        (layout, code)
    }

    fn is_visible(&self, module: &Module, value: Value, position: usize) -> bool {
        self.scopes.get(&value).map_or_else(|| module.is_module_level(value), |it| it.contains(&position))
    }

    /// The construct that holds a value's definition, ends before `position`, and whose results are visible there.
    fn construct_to_leave(&self, module: &Module, value: Value, position: usize) -> Option<Inst> {
        let home = match module.definition(value) {
            Definition::Result(inst, _) => module.parent(inst),
            Definition::Parameter(region, _) => region,
            Definition::Constant => return None,
        };
        let construct =
            module.enclosing(home).find(|&it| self.spans[&module.parent(it)].contains(&position))?;
        (self.spans[module.regions(construct).last()?].end <= position).then_some(construct)
    }
}

struct Threader<'a> {
    module: &'a mut Module,
    function: Function,
    layout: &'a Layout,
    budget: usize,
    /// The result that carries a value out of a construct.
    carried: FxHashMap<(Value, Inst), Value>,
    /// What stands for a value in a region, from its first use there on.
    local_copies: FxHashMap<(Value, Region), Value>,
    spilled: FxHashMap<Value, Variable>,
}

impl Threader<'_> {
    /// What `user`, which is at `position`, can use for `value`. Up to `chain` instructions in a row may be copied.
    fn bring(&mut self, value: Value, user: Inst, position: usize, chain: usize) -> Result<Value, Error> {
        if self.layout.is_visible(self.module, value, position) {
            return Ok(value);
        }
        let key = (value, self.module.parent(user));
        if let Some(&copy) = self.local_copies.get(&key) {
            return Ok(copy);
        }
        let ty = self.module.type_of(value);
        let copy =
            match self.module.producer(value).filter(|&it| chain > 0 && self.module.can_rematerialize(it)) {
                Some(inst) => {
                    let mut operands = self.module.operands(inst);
                    for operand in operands.iter_mut() {
                        *operand = self.bring(*operand, user, position, chain - 1)?;
                    }
                    let copy =
                        self.module.insert(Cursor::Before(user), self.module.op(inst), &operands, &[ty]);
                    self.module.set_flags(copy, self.module.flags(inst));
                    self.module.result(copy)
                }
                None if !may_cross_exits(self.module.types(), ty) => return Err(handle_crosses_exit()),
                None if self.spilled.contains_key(&value) => self.reload(value, user),
                None => self.carry(value, position).unwrap_or_else(|| self.reload(value, user)),
            };
        self.local_copies.insert(key, copy);
        Ok(copy)
    }

    /// Threads a value through the exits between its definition and `position`, if the budget allows and each can see it.
    ///
    /// It recurses once for each construct around the definition, and `emit` has bounded those.
    fn carry(&mut self, value: Value, position: usize) -> Option<Value> {
        let layout = self.layout;
        if layout.is_visible(self.module, value, position) {
            return Some(value);
        }
        let construct = layout.construct_to_leave(self.module, value, position)?;
        if let Some(&result) = self.carried.get(&(value, construct)) {
            return Some(result);
        }
        let breaks = layout.breaks.get(&construct)?;
        self.budget = self.budget.checked_sub(breaks.len())?;
        let mut arriving = Values::new();
        for &(_, position) in breaks {
            arriving.push(self.carry(value, position)?);
        }
        breaks.iter().zip(&arriving).for_each(|(&(exit, _), &value)| self.module.push_operand(exit, value));
        let result = self.module.add_result_like(construct, value);
        self.carried.insert((value, construct), result);
        Some(result)
    }

    /// Loads a value from its variable, just before `user`. The first call adds the variable and the store.
    fn reload(&mut self, value: Value, user: Inst) -> Value {
        let module = &mut *self.module;
        let variable = *self.spilled.entry(value).or_insert_with(|| {
            let variable = module.add_local(self.function, "", module.type_of(value));
            let defined = match module.definition(value) {
                Definition::Result(inst, _) => module.after(inst),
                Definition::Parameter(region, _) => module.start_of(region),
                Definition::Constant => unreachable!("a constant is visible everywhere"),
            };
            let mut b = Builder::new(module, defined);
            let pointer = b.deref_var(variable);
            b.store(pointer, value);
            variable
        });
        let mut b = Builder::new(module, Cursor::Before(user));
        let pointer = b.deref_var(variable);
        b.load(pointer)
    }
}
