//! Translates constructs, exits and calls to jumps.
//!
//! Regions are laid out in program order, so of two steps in one iteration the later has the higher index.
//! The scheduler relies on that to tell who must wait for whom. An exit moves its values straight to their
//! targets: no region sees the parameters or results that its exits write, so the moves cannot interfere.

use tepui_ir::{Error, Function, Inst, Op, Region, Value};

use super::objects::unlinked;
use super::state::Compiler;
use crate::error::{Fault, FindingKind};
use crate::program::Loop;
use crate::program::step::{Span, Step, ZERO};

/// What is left to translate. Constructs nest too deeply to recurse over.
enum Work {
    From(Inst),
    Enter(Region),
    Leave(Inst),
}

impl Compiler<'_> {
    pub(super) fn function(&mut self, function: Function) -> Result<(), Error> {
        let module = self.module;
        let body = module[function].body();
        self.place_region(body);
        self.current = module.first(body).expect("a valid region has an exit");
        for &local in module[function].locals() {
            // A local that cannot be allocated is reported where it is used.
            let Ok(object) = self.object(local) else { continue };
            let (start, size) = (self.objects[object].start, self.objects[object].size);
            // Once locals are laid out, the gap between two may hold another function's.
            let padding = if self.has_layout(tepui_ir::Modes::FUNCTION) { 1 } else { 16 };
            match self.steps.last_mut() {
                Some(Step::Undefine(range)) if range.end.next_multiple_of(padding) == start => {
                    range.end = start + size
                }
                _ => self.emit(Step::Undefine(start..start + size)),
            }
        }

        let mut pending = vec![Work::From(self.current)];
        while let Some(work) = pending.pop() {
            match work {
                Work::Enter(region) => {
                    self.place_region(region);
                    pending.extend(module.first(region).map(Work::From));
                }
                Work::Leave(construct) => {
                    let end = self.end_label(construct);
                    self.labels[end] = self.steps.len();
                    if module.op(construct) == Op::Loop {
                        self.innermost_loop = self.innermost_loop.and_then(|index| self.loops[index].outer);
                    }
                }
                Work::From(inst) => {
                    pending.extend(module.next(inst).map(Work::From));
                    if module.op(inst).is_construct() {
                        pending.push(Work::Leave(inst));
                        pending.extend(module.regions(inst).iter().rev().copied().map(Work::Enter));
                    }
                    self.current = inst;
                    // An instruction that cannot be run is an error only if an invocation reaches it.
                    if let Err(error) = self.instruction(function, inst) {
                        self.emit(Step::Fail(error.into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn instruction(&mut self, function: Function, inst: Inst) -> Result<(), Error> {
        let module = self.module;
        let operands = module.operands(inst);
        let enclosing = || module.exit_target(inst).expect("a valid exit has a target");
        match module.op(inst) {
            Op::If => self.branch(operands[0], false, module.regions(inst)[1])?,
            Op::Switch => self.switch(inst, &operands)?,
            Op::Block => {}
            Op::Loop => self.enter_loop(inst, &operands)?,
            Op::Break(construct) => self.leave(construct, &operands)?,
            Op::Continue(construct) => {
                let continuing = module.regions(construct)[1];
                self.pass(&operands, module.parameters(continuing))?;
                let label = self.region_label(continuing);
                self.jump(module.regions(construct)[0], label);
            }
            Op::Fallthrough => {
                let mut regions = module.regions(enclosing()).iter();
                regions.find(|&&region| region == module.parent(inst));
                self.pass(&operands, module.parameters(*regions.next().expect("a valid case follows")))?;
            }
            Op::Repeat => self.repeat(enclosing(), &operands)?,
            Op::BreakIf(when) => {
                let arguments = module.argument_operands(inst).expect("it repeats");
                self.pass(&operands[arguments.end..], module.results(enclosing()))?;
                let (condition, target) = (self.span(operands[0])?.start, self.end_label(enclosing()));
                self.emit(Step::Branch { condition, when, target });
                self.repeat(enclosing(), &operands[arguments])?;
            }
            Op::Call(callee) if module[callee].is_imported() => {
                return Err(unlinked(module[callee].linkage()));
            }
            Op::Call(callee) => self.call(callee, &operands, module.results(inst))?,
            Op::Return => {
                if let Some(&value) = operands.first() {
                    let (to, from) = (self.returned(function)?, self.span(value)?);
                    self.copy(to.start, from);
                }
                self.emit(Step::Return);
            }
            Op::Terminate | Op::Kill => self.emit(Step::Discard),
            Op::Unreachable => {
                self.emit(Step::Fail(Fault::new(FindingKind::Unreachable, "it is marked as never reached")));
            }
            op => self.operation(op, inst, &operands)?,
        }
        Ok(())
    }

    fn branch(&mut self, condition: Value, when: bool, region: Region) -> Result<(), Error> {
        let (condition, target) = (self.span(condition)?.start, self.region_label(region));
        self.emit(Step::Branch { condition, when, target });
        Ok(())
    }

    fn switch(&mut self, inst: Inst, operands: &[Value]) -> Result<(), Error> {
        let module = self.module;
        let (mut cases, mut default) = (Vec::new(), 0);
        for (region, arguments) in module.cases(inst) {
            self.pass(&operands[arguments], module.parameters(region))?;
            let (case, label) = (module.case(region), self.region_label(region));
            cases.extend(case.values.iter().map(|&value| (value, label)));
            default = if case.default { label } else { default };
        }
        cases.sort_unstable();
        let selector = self.span(operands[0])?.start;
        self.emit(Step::Switch { selector, cases, default });
        Ok(())
    }

    fn enter_loop(&mut self, inst: Inst, arguments: &[Value]) -> Result<(), Error> {
        let counter = self.constant_register(0);
        self.loops.push(Loop { start: self.steps.len(), counter, outer: self.innermost_loop });
        self.innermost_loop = Some(self.loops.len() - 1);
        self.emit(Step::Move { to: counter, from: ZERO, len: 1 });
        self.pass(arguments, self.module.parameters(self.module.regions(inst)[0]))
    }

    fn repeat(&mut self, construct: Inst, arguments: &[Value]) -> Result<(), Error> {
        let body = self.module.regions(construct)[0];
        self.pass(arguments, self.module.parameters(body))?;
        let counter = self.loops[self.innermost_loop.expect("a loop is open")].counter;
        let target = self.region_label(body);
        self.emit(Step::Repeat { counter, target });
        Ok(())
    }

    fn leave(&mut self, construct: Inst, results: &[Value]) -> Result<(), Error> {
        self.pass(results, self.module.results(construct))?;
        let label = self.end_label(construct);
        self.jump(*self.module.regions(construct).last().expect("a construct has a region"), label);
        Ok(())
    }

    /// Jumps to a label that follows the region `before`, unless this exit ends that region.
    fn jump(&mut self, before: Region, label: usize) {
        if self.module.parent(self.current) != before {
            self.emit(Step::Jump(label));
        }
    }

    fn call(&mut self, callee: Function, arguments: &[Value], results: &[Value]) -> Result<(), Error> {
        let body = self.module[callee].body();
        self.pass(arguments, self.module.parameters(body))?;
        let label = self.region_label(body);
        self.emit(Step::Call(label));
        if let Some(&result) = results.first() {
            let (to, from) = (self.span(result)?, self.returned(callee)?);
            self.copy(to.start, from);
            self.narrow_if_relaxed(result)?;
        }
        Ok(())
    }

    fn pass(&mut self, values: &[Value], targets: &[Value]) -> Result<(), Error> {
        for (&value, &target) in values.iter().zip(targets) {
            // A target that a pass has replaced has no uses left.
            if self.module.resolve(target) == target {
                let (to, from) = (self.span(target)?, self.span(value)?);
                self.copy(to.start, from);
                if self.is_relaxed(target) {
                    self.narrow(self.module.type_of(target), to.start, to);
                }
            }
        }
        Ok(())
    }

    /// The registers in which a function leaves what it returns.
    fn returned(&mut self, function: Function) -> Result<Span, Error> {
        let span =
            self.returned[function].map_or_else(|| self.fresh(self.module[function].return_type), Ok)?;
        Ok(*self.returned[function].insert(span))
    }

    fn place_region(&mut self, region: Region) {
        let label = self.region_label(region);
        self.labels[label] = self.steps.len();
    }

    fn region_label(&mut self, region: Region) -> usize {
        *self.region_labels[region].get_or_insert_with(|| new_label(&mut self.labels))
    }

    fn end_label(&mut self, construct: Inst) -> usize {
        *self.end_labels[construct].get_or_insert_with(|| new_label(&mut self.labels))
    }
}

fn new_label(labels: &mut Vec<usize>) -> usize {
    labels.push(usize::MAX);
    labels.len() - 1
}
