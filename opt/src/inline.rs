//! Inlining: replaces calls by the bodies of their callees.
//!
//! ```text
//! %r = call @clamped(%a)               %r = ^b: block {
//!                                        %big = ugt %a, 9
//! fn @clamped(%x: u32) -> u32 {          if %big { break ^b, 9 }
//!   %big = ugt %x, 9              =>     yield %a
//!   if %big { return 9 }               }
//!   return %x
//! }
//! ```
//!
//! A first walk summarizes each function: its depth of nesting, how many calls it has and whether
//! it returns early. The functions that would take too many copies are [set aside](Inliner::plan) before anything is
//! inlined, so inlining never stops half-way. Callers are then processed before their callees, and the walk goes on into the code that
//! it has just inlined, so the work is in proportion to the output. The last call to a function moves the
//! body instead of copying it. A body that returns early is wrapped in a `block`, and its returns become
//! breaks.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{
    Argument, Cloner, Cursor, Error, Function, FunctionHints, Inst, Mode, Module, Op, Progress, Region,
    SideTable, Values,
};

use crate::Options;
use crate::code_size::{MAX_NESTING, inst_size, local_size};
use crate::dead_declarations::root_functions;
use crate::edit::{exit_of, is_optimizable, move_contents};
use crate::multimap::MultiMap;

/// Replaces calls by the bodies of their callees, and removes the functions that this leaves unused.
///
/// A call stays if its callee is imported or marked `DontInline`, if the callee's copies do not fit in
/// [`Options::inline_growth`], or if it is in a continuing region and its callee may end the invocation.
pub fn inline_functions(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    module.infer_flags();
    let order = CallGraph::new(module).callees_first(module.functions())?;
    let mut budget = options.inline_growth;
    Ok(inline_in_order(module, options, &order, &[], &mut budget))
}

/// As [`inline_functions`], given all the functions, callees first. Calls to those in `kept` stay.
/// It takes what it copies from `budget`.
pub(crate) fn inline_in_order(
    module: &mut Module,
    options: &Options,
    order: &[Function],
    kept: &[Function],
    budget: &mut usize,
) -> Progress {
    if order.len() < 2 {
        return Progress::Unchanged;
    }
    let mut tables = module.take_scratch::<Tables>();
    let Tables { callees, inner_calls, cloner } = &mut *tables;
    let mut inliner = Inliner { module, callees, inner_calls, cloner, changed: false };
    order.iter().for_each(|&function| inliner.summarize(function));
    root_functions(inliner.module).for_each(|function| inliner.callees[function].is_named = true);
    kept.iter().for_each(|&function| inliner.callees[function].must_stay = true);
    *budget = inliner.plan(order, options, *budget);
    for &function in order.iter().rev() {
        if inliner.module.has_function(function) && is_optimizable(inliner.module, function) {
            // Inlining into this function makes its summary stale. Its callers are done, so no call to it is
            // inlined later.
            inliner.callees[function].must_stay = true;
            if inliner.makes_calls(function) {
                let body = inliner.module[function].body();
                inliner.region(body, CallSite { function, depth: 0, in_continuing: false });
            }
        }
    }
    let changed = inliner.changed;
    module.keep_scratch(tables);
    changed.into()
}

/// The memory behind an [`Inliner`].
#[derive(Default)]
struct Tables {
    callees: SideTable<Function, CalleeSummary>,
    inner_calls: MultiMap<Function, Function>,
    cloner: Cloner,
}

tepui_ir::reusable!(Tables { callees, inner_calls, cloner });

#[derive(Clone, Copy, Default)]
struct CalleeSummary {
    /// Whether inlining may copy its code, for its own calls or as part of a caller.
    is_copied: bool,
    /// If so, its own size.
    size: usize,
    /// The same with all that will be inlined into it.
    inlined_size: usize,
    depth: u32,
    /// How many calls to it the module holds.
    calls: u32,
    /// Whether something other than a call names it.
    is_named: bool,
    /// Whether calls to it may not be inlined.
    must_stay: bool,
    returns_early: bool,
    /// Whether it may end the invocation.
    terminates: bool,
}

impl CalleeSummary {
    /// How many copies inlining its calls takes. The last call takes the original, unless that is still needed.
    fn copies(&self) -> usize {
        (self.calls as usize).saturating_sub((!self.is_named).into())
    }
}

#[derive(Clone, Copy)]
struct CallSite {
    function: Function,
    depth: u32,
    /// Whether it is inside a loop's continuing region, where nothing may end the invocation.
    in_continuing: bool,
}

struct Inliner<'m> {
    module: &'m mut Module,
    callees: &'m mut SideTable<Function, CalleeSummary>,
    /// The callee of each call in a function.
    inner_calls: &'m mut MultiMap<Function, Function>,
    cloner: &'m mut Cloner,
    changed: bool,
}

/// Why no call to the function can be inlined, whatever its hints and the limits.
pub(crate) fn must_stay(module: &Module, function: Function) -> Option<&'static str> {
    let data = &module[function];
    let returns_early = || {
        let last = exit_of(module, data.body());
        module.op(last) != Op::Return
            || module.insts_within(data.body()).any(|inst| inst != last && module.op(inst) == Op::Return)
    };
    if data.is_imported() {
        Some("inlining a function that is imported")
    } else if data.locals().iter().any(|&local| module[local].offset.is_some()) {
        // A copy of a local that has been given an offset would share that offset with the original.
        Some("inlining a function whose locals have been laid out")
    } else if module.types().holds_handle(data.return_type) && returns_early() {
        // Early returns would become breaks, and a break cannot pass an image or sampler handle.
        Some("inlining a function that returns a handle from within a construct")
    } else {
        None
    }
}

impl Inliner<'_> {
    fn summarize(&mut self, function: Function) {
        let data = &self.module[function];
        let body = data.body();

        let mut callee = CalleeSummary {
            must_stay: must_stay(self.module, function).is_some()
                || data.hints.intersects(FunctionHints::DONT_INLINE | FunctionHints::DONT_OPTIMIZE),
            returns_early: self.module.op(exit_of(self.module, body)) != Op::Return,
            ..CalleeSummary::default()
        };
        self.summarize_region(function, body, 0, &mut callee);
        self.callees[function] = callee;
    }

    fn summarize_region(
        &mut self,
        function: Function,
        region: Region,
        depth: u32,
        callee: &mut CalleeSummary,
    ) {
        callee.depth = callee.depth.max(depth);
        let mut next = self.module.first(region);
        while let Some(inst) = next {
            let view = self.module.view(inst);
            next = view.next();
            match *view.op() {
                Op::Call(inner) => {
                    self.callees[inner].calls += 1;
                    self.inner_calls.push(function, inner);
                }
                Op::Return => callee.returns_early |= depth > 0,
                Op::Terminate | Op::Kill => callee.terminates = true,
                Op::Intrinsic(intrinsic) => {
                    callee.terminates |= next.is_none();
                    for argument in &self.module[intrinsic].arguments {
                        if let Argument::Function(named) = *argument {
                            self.callees[named].is_named = true;
                        }
                    }
                }
                op if op.is_construct() => {
                    for index in 0..self.module.regions(inst).len() {
                        self.summarize_region(function, self.module.regions(inst)[index], depth + 1, callee);
                    }
                }
                _ => {}
            }
        }
    }

    fn region(&mut self, region: Region, site: CallSite) {
        let mut next = self.module.first(region);
        while let Some(inst) = next {
            next = self.module.next(inst);
            match self.module.op(inst) {
                Op::Call(callee) if self.may_inline(callee, site) => {
                    let previous = self.module.previous(inst);
                    self.inline(inst, callee, site.function);
                    if self.makes_calls(callee) {
                        next =
                            previous.map_or(self.module.first(region), |previous| self.module.next(previous));
                    }
                }
                op if op.is_construct() => {
                    for index in 0..self.module.regions(inst).len() {
                        let in_continuing = site.in_continuing || (op == Op::Loop && index == 1);
                        let inner = CallSite { depth: site.depth + 1, in_continuing, ..site };
                        self.region(self.module.regions(inst)[index], inner);
                    }
                }
                _ => {}
            }
        }
    }

    /// Chooses the functions whose calls all stay, so that the copies of the others are within the budget. Returns what
    /// is left for a later run.
    fn plan(&mut self, callees_first: &[Function], options: &Options, budget: usize) -> usize {
        for &function in callees_first.iter().rev() {
            let callee = self.callees[function];
            if callee.is_copied || callee.copies() > 0 {
                self.callees[function].size = self.size_of(function);
                self.inner_calls.get(function).for_each(|inner| self.callees[inner].is_copied = true);
            }
        }
        if options.for_size {
            self.fit(callees_first, 0, true);
            budget
        } else if let Some(left) = self.fit(callees_first, budget, false) {
            left
        } else {
            // Some calls stay in any case, so much growth would buy little, now or in a later run.
            self.fit(callees_first, budget.min(self.module.inst_count()), true);
            0
        }
    }

    /// Spends a budget on the copies of each function in turn. Returns what is left, if it was enough. If `sets_aside`, a function
    /// that does not fit is marked to stay.
    fn fit(&mut self, callees_first: &[Function], mut budget: usize, sets_aside: bool) -> Option<usize> {
        for &function in callees_first {
            let inlined =
                self.inner_calls.get(function).map(|inner| self.callees[inner]).filter(|it| !it.must_stay);
            let size =
                inlined.fold(self.callees[function].size, |size, it| size.saturating_add(it.inlined_size));
            let callee = &mut self.callees[function];
            callee.inlined_size = size;
            let cost = if callee.must_stay { 0 } else { size.saturating_mul(callee.copies()) };
            // The function's frame goes. So does each call, the `return` in its copy, and for each pointer that it passes,
            // most often a local with a deref, a store and a load.
            let parameters = self.module.parameters(self.module[function].body());
            let pointers =
                parameters.iter().filter(|&&it| self.module.modes_of(it).has(Mode::Function)).count();
            let saved = 3 + parameters.len() + callee.calls as usize * (2 + 4 * pointers);
            match budget.checked_sub(cost) {
                Some(left) => budget = left,
                None if sets_aside => callee.must_stay = cost > saved,
                None => return None,
            }
        }
        Some(budget)
    }

    fn makes_calls(&self, function: Function) -> bool {
        self.inner_calls.get(function).next().is_some()
    }

    fn may_inline(&self, function: Function, site: CallSite) -> bool {
        let callee = self.callees[function];
        !(callee.must_stay || (callee.terminates && site.in_continuing))
            && site.depth + callee.depth < MAX_NESTING
    }

    fn size_of(&self, function: Function) -> usize {
        let (module, data) = (&*self.module, &self.module[function]);
        let locals = data.locals().iter().map(|&local| local_size(module, local));
        locals.chain(module.insts_within(data.body()).map(|inst| inst_size(module, inst))).sum()
    }

    #[inline(never)]
    fn inline(&mut self, call: Inst, function: Function, caller: Function) {
        self.changed = true;
        self.callees[function].calls -= 1;
        let callee = self.callees[function];
        let is_last = callee.calls == 0 && !callee.is_named;
        let arguments = self.module.operands(call);
        let mark = self.module.begin_inlining(call);

        let block = callee.returns_early.then(|| {
            let block = self.module.insert(Cursor::Before(call), Op::Block, &[], &[]);
            if let Some(&result) = self.module.results(call).first() {
                self.module.add_result_like(block, result);
            }
            block
        });
        let to = block.map_or(Cursor::Before(call), |block| Cursor::End(self.module.add_region(block)));
        let exit = if is_last {
            self.take_body(function, caller, &arguments, to)
        } else {
            self.copy_body(function, caller, &arguments, to)
        };
        let results: Values = match block {
            Some(block) => {
                let mut walk = self.module.walk_region(self.module.regions(block)[0]);
                while let Some(inst) = walk.next(self.module) {
                    if let Op::Return = self.module.op(inst) {
                        self.module.set_op(inst, Op::Break(block));
                    }
                }
                self.module.results(block).into()
            }
            None => {
                let results = self.module.operands(exit);
                self.module.remove(exit);
                results
            }
        };
        if let Some(mark) = mark {
            self.module.end_inlining(mark, call);
        }
        self.module.replace(call, &results);
    }

    /// Moves a function's code and locals into its caller, and removes the function. Returns the body's exit.
    fn take_body(&mut self, function: Function, caller: Function, arguments: &Values, to: Cursor) -> Inst {
        let body = self.module[function].body();
        crate::edit::bind_parameters(self.module, body, arguments);
        let exit = move_contents(self.module, body, to);
        self.module.move_to(exit, to);
        self.module.move_locals(function, caller);
        self.module.remove_function(function);
        exit
    }

    /// Copies a function's code and locals into a caller. Returns the copy of the body's exit.
    fn copy_body(&mut self, function: Function, caller: Function, arguments: &Values, to: Cursor) -> Inst {
        let body = self.module[function].body();
        for (&parameter, &argument) in self.module.parameters(body).iter().zip(arguments) {
            self.cloner.map_value(parameter, argument);
        }
        for index in 0..self.module[function].locals().len() {
            let local = self.module[function].locals()[index];
            debug_assert_eq!(self.module[local].mode, Mode::Function);
            let copy = self.module.add_variable(self.module[local].clone());
            self.module.make_local(copy, caller);
            self.cloner.map_variable(local, copy);
        }
        self.inner_calls.get(function).for_each(|inner| self.callees[inner].calls += 1);
        self.cloner.clone_region(self.module, body, to);
        match to {
            Cursor::Before(call) => {
                self.module.previous(call).expect("the copy of the exit comes just before")
            }
            Cursor::End(region) => exit_of(self.module, region),
        }
    }
}
