//! The renaming step of SSA construction: replaces loads and stores by values, or by accesses to smaller
//! variables.
//!
//! One walk in program order keeps the current value of each leaf. An access to a split aggregate becomes one
//! for each of its parts. On entering a region, each leaf that has a phi takes a new parameter as its value
//! if the region can be entered in several ways, and otherwise the value that it had before the construct.
//! Each exit passes the current values on. After the construct, the leaves that are read again take new
//! results as their values. The [parent module](super) has an example.

use std::ops::Range;

use tepui_ir::{
    Access, AluOp, Builder, Flags, Function, Inst, Module, Op, Region, Type, Value, Values, Variable,
};

use super::accesses::{LocalAccesses, Pointee, Storage};
use super::debug::{VariableTracker, declare_parts};
use crate::edit::{constant_lane, exit_of};

/// With `DEBUG`, it also keeps the module's debug records true. The walk is compiled both ways, so that a module that has
/// none pays nothing.
pub(super) fn rewrite<const DEBUG: bool>(
    module: &mut Module,
    accesses: &LocalAccesses,
    functions: &[Function],
) {
    let Some(&function) = functions.first() else { return };
    let mut tables = module.take_scratch::<Tables>();
    let Tables { states, phis, ranges } = &mut *tables;
    states.resize(accesses.nodes.len(), NodeState::default());
    ranges.resize(accesses.constructs.len(), 0..0);
    let tracker = DEBUG.then(|| Box::new(VariableTracker::new(module, accesses, functions)));
    let mut rewriter =
        Rewriter::<DEBUG> { module, accesses, function, states, phis, ranges, loop_start: None, tracker };
    for &function in functions {
        rewriter.function = function;
        rewriter.region(rewriter.module[function].body());
    }
    if DEBUG {
        declare_parts(module, accesses, |node| states[node as usize].variable);
    }
    module.keep_scratch(tables);
}

/// The memory behind a [`Rewriter`].
#[derive(Default)]
struct Tables {
    states: Vec<NodeState>,
    phis: Vec<Phi>,
    ranges: Vec<Range<usize>>,
}

tepui_ir::reusable!(Tables { states, phis, ranges });

/// The state of one node.
#[derive(Clone, Copy, Default)]
struct NodeState {
    /// `None` until something is stored.
    value: Option<Value>,
    variable: Option<Variable>,
}

/// A leaf that needs a phi at a construct which the walk is inside.
#[derive(Clone, Copy)]
struct Phi {
    node: u32,
    on_entry: Option<Value>,
    is_read_after: bool,
}

struct Rewriter<'a, const DEBUG: bool> {
    module: &'a mut Module,
    accesses: &'a LocalAccesses,
    function: Function,
    states: &'a mut [NodeState],
    /// The phis of the constructs that the walk is inside, as a stack. `ranges` gives the part of it that each
    /// construct has.
    phis: &'a mut Vec<Phi>,
    ranges: &'a mut [Range<usize>],
    /// The position of the innermost open loop.
    loop_start: Option<u32>,
    tracker: Option<Box<VariableTracker>>,
}

impl<const DEBUG: bool> Rewriter<'_, DEBUG> {
    fn region(&mut self, region: Region) {
        let mut next = self.module.first(region);
        while let Some(inst) = self.up_to_construct(&mut next) {
            let outer_loop = self.loop_start;
            let phis = self.open(inst);
            for index in 0..self.module.regions(inst).len() {
                let inner = self.enter(inst, index, phis.clone());
                self.region(inner);
            }
            self.close(inst, phis);
            self.loop_start = outer_loop;
        }
    }

    /// Rewrites the instructions from `next` up to the next construct, which it returns. `next` is left just after that.
    #[inline(never)]
    fn up_to_construct(&mut self, next: &mut Option<Inst>) -> Option<Inst> {
        while let Some(inst) = *next {
            if DEBUG && let Some(tracker) = &mut self.tracker {
                tracker.reach(self.module, self.accesses, inst, |node| self.states[node as usize].value);
            }
            let view = self.module.view(inst);
            *next = view.next();
            match *view.op() {
                Op::If | Op::Switch | Op::Loop | Op::Block => return Some(inst),
                Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => self.deref(inst, view.result()),
                Op::Load(_) => {
                    if let Some(pointee) = self.replaced(view.operand(0)) {
                        let (result, value) = (view.result(), self.read(inst, pointee));
                        self.module.replace_value(result, value);
                        self.module.remove(inst);
                    }
                }
                Op::Store(_) => {
                    if let Some(pointee) = self.replaced(view.operand(0)) {
                        self.write(inst, pointee, view.operand(1));
                        self.module.remove(inst);
                    }
                }
                Op::Copy(target, source) => self.copy(inst, target, source),
                op @ (Op::Break(_) | Op::Continue(_) | Op::Fallthrough | Op::Repeat | Op::BreakIf(_)) => {
                    self.exit(inst, op)
                }
                _ => {}
            }
        }
        None
    }

    fn storage(&self, pointee: Pointee) -> Storage {
        self.accesses.nodes[pointee.node() as usize].storage
    }

    /// What a pointer points to, if that is no longer one piece of memory.
    #[inline]
    fn replaced(&self, pointer: Value) -> Option<Pointee> {
        self.accesses.pointees[pointer]
            .filter(|&pointee| matches!(self.storage(pointee), Storage::Value | Storage::Split))
    }

    fn deref(&mut self, inst: Inst, result: Value) {
        let Some(pointee) = self.accesses.pointees[result] else { return };
        match (self.storage(pointee), pointee) {
            (Storage::Value | Storage::Split, _) => self.module.remove(inst),
            (Storage::Variable, Pointee::Node(node)) => {
                let variable = self.variable(node);
                self.module.set_op(inst, Op::DerefVar(variable));
                self.module.set_operands(inst, &[]);
            }
            _ => {}
        }
    }

    fn variable(&mut self, node: u32) -> Variable {
        *self.states[node as usize].variable.get_or_insert_with(|| {
            let node = &self.accesses.nodes[node as usize];
            let mut data = self.module[self.accesses.locals[node.local as usize].variable].clone();
            data.ty = node.ty;
            // Decorations such as `AliasedPointer` are allowed only on a variable that holds pointers.
            if self.module.types().held_pointers(node.ty).is_empty() {
                data.attributes.decorations.clear();
            }
            if node.is_relaxed && data.attributes.decorations.is_empty() {
                data.attributes.decorations.push(tepui_ir::DecorationKind::RelaxedPrecision.into());
            }
            let variable = self.module.add_variable(data);
            self.module.make_local(variable, self.function);
            variable
        })
    }

    fn pointer_to(&mut self, node: u32, at: Inst) -> Value {
        let variable = self.variable(node);
        Builder::before(self.module, at).deref_var(variable)
    }

    fn ty(&self, node: u32) -> Type {
        self.module.types().bare(self.accesses.nodes[node as usize].ty)
    }

    /// The precision of the values that stand for a node.
    fn precision(&self, node: u32) -> Flags {
        let (node, types) = (&self.accesses.nodes[node as usize], self.module.types());
        let is_relaxed = node.is_relaxed && types.as_struct(types.without_arrays(node.ty)).is_none();
        if is_relaxed { Flags::RELAXED } else { Flags::empty() }
    }

    fn builder_for(&mut self, node: u32, at: Inst) -> Builder<'_> {
        let (precision, mut b) = (self.precision(node), Builder::before(self.module, at));
        b.use_flags(precision);
        b
    }

    fn phi_for(&mut self, node: u32, add: impl FnOnce(&mut Module, Type) -> Value) -> Option<Value> {
        let (ty, precision) = (self.ty(node), self.precision(node));
        let phi = add(self.module, ty);
        if !precision.is_empty() {
            self.module.set_value_flags(phi, precision);
        }
        Some(phi)
    }

    fn current(&mut self, node: u32) -> Value {
        self.states[node as usize].value.unwrap_or_else(|| {
            // SPIR-V has no undefined logical pointer, but it has a null one. For addresses it is the reverse.
            let ty = self.ty(node);
            let is_logical = !tepui_ir::Modes::GLOBAL.contains(self.module.types().held_pointers(ty));
            if is_logical { self.module.const_zero(ty) } else { self.module.undef(ty) }
        })
    }

    /// The value that a load of a leaf gives. A scalar or vector that was never stored to reads as zero, since a
    /// driver may give zero there and a shader that writes only three lanes of a colour may count on that.
    fn loaded(&mut self, node: u32) -> Value {
        match self.states[node as usize].value {
            None if self.module.types().is_primitive(self.ty(node)) => self.module.const_zero(self.ty(node)),
            _ => self.current(node),
        }
    }

    #[inline(always)]
    fn read(&mut self, at: Inst, pointee: Pointee) -> Value {
        // Only a node that lives in a value ever has one.
        let stored = if let Pointee::Node(node) = pointee { self.states[node as usize].value } else { None };
        stored.unwrap_or_else(|| self.build_read(at, pointee))
    }

    fn build_read(&mut self, at: Inst, pointee: Pointee) -> Value {
        let node = &self.accesses.nodes[pointee.node() as usize];
        match (pointee, node.storage) {
            (Pointee::Lane(node, index), _) => {
                let (vector, index) = (self.loaded(node), self.module.resolve(index));
                let mut b = self.builder_for(node, at);
                match constant_lane(&b, vector, index) {
                    Some(lane) => b.part(vector, lane),
                    None => b.value(AluOp::LaneAt, &[vector, index]),
                }
            }
            (_, Storage::Value) => self.loaded(pointee.node()),
            (_, Storage::Split) => {
                let parts: Values =
                    node.children.clone().map(|child| self.read(at, Pointee::Node(child))).collect();
                let ty = self.module.types().bare(node.ty);
                Builder::before(self.module, at).construct(ty, &parts)
            }
            _ => {
                let pointer = self.pointer_to(pointee.node(), at);
                Builder::before(self.module, at).load(pointer)
            }
        }
    }

    fn write(&mut self, at: Inst, pointee: Pointee, value: Value) {
        let node = &self.accesses.nodes[pointee.node() as usize];
        match (pointee, node.storage) {
            (Pointee::Lane(node, index), _) => {
                let (vector, index) = (self.loaded(node), self.module.resolve(index));
                let mut b = self.builder_for(node, at);
                let changed = match constant_lane(&b, vector, index) {
                    Some(lane) => b.with_part(vector, lane, value),
                    None => b.value(AluOp::WithLaneAt, &[vector, value, index]),
                };
                self.assign(at, node, changed);
            }
            (_, Storage::Value) => self.assign(at, pointee.node(), value),
            (_, Storage::Split) => {
                for (child, index) in node.children.clone().zip(0..) {
                    let part = Builder::before(self.module, at).part(value, index);
                    self.write(at, Pointee::Node(child), part);
                }
            }
            _ => {
                let pointer = self.pointer_to(pointee.node(), at);
                Builder::before(self.module, at).store(pointer, value);
            }
        }
    }

    #[inline(always)]
    fn assign(&mut self, store: Inst, node: u32, value: Value) {
        self.states[node as usize].value = Some(value);
        if DEBUG && let Some(tracker) = &mut self.tracker {
            tracker.store(self.module, store, node, value);
        }
    }

    #[inline(never)]
    fn copy(&mut self, inst: Inst, target_access: Access, source_access: Access) {
        let operands = self.module.operands(inst);
        let (target, source) = (self.replaced(operands[0]), self.replaced(operands[1]));
        if target.is_none() && source.is_none() {
            return;
        }
        let mut value = match source {
            Some(source) => self.read(inst, source),
            None => Builder::before(self.module, inst).load_with(operands[1], source_access),
        };
        let wanted = match target {
            Some(Pointee::Lane(node, _)) => Some(self.module.types().scalar(self.ty(node))),
            Some(target) => Some(self.ty(target.node())),
            None => self.module.pointer_of(operands[0]).map(|to| self.module.types().bare(to.pointee)),
        };
        if let Some(wanted) = wanted.filter(|&wanted| wanted != self.module.type_of(value)) {
            value = Builder::before(self.module, inst).typed(Op::Reshape, &[value], wanted);
        }
        match target {
            Some(target) => self.write(inst, target, value),
            None => Builder::before(self.module, inst).store_with(operands[0], value, target_access),
        }
        self.module.remove(inst);
    }

    /// Pushes a construct's phis on the stack, and passes it their initial values if it is a loop or a switch.
    #[inline(never)]
    fn open(&mut self, construct: Inst) -> Range<usize> {
        if DEBUG && let Some(tracker) = &mut self.tracker {
            tracker.open_construct();
        }
        let accesses = self.accesses;
        let index = accesses.index_of(self.module, construct);
        let (info, first) = (&accesses.constructs[index], self.phis.len());
        let mut link = info.last_phi;
        while let Some((node, earlier)) = link.map(|link| accesses.phis[link as usize]) {
            let data = &accesses.nodes[node as usize];
            let local = &accesses.locals[data.local as usize];
            let is_read_again = self.loop_start.is_some_and(|start| !local.is_defined_after(start));
            let is_read_after = is_read_again || local.last_read > info.positions.end;
            if data.storage == Storage::Value {
                self.phis.push(Phi { node, on_entry: self.states[node as usize].value, is_read_after });
            }
            link = earlier;
        }
        self.phis[first..].reverse();
        let phis = first..self.phis.len();
        self.ranges[index] = phis.clone();
        match self.module.op(construct) {
            Op::Loop => {
                self.loop_start = Some(info.positions.start);
                self.push_arguments(construct, phis.clone(), false);
            }
            Op::Switch if !phis.is_empty() => self.add_case_arguments(construct, phis.clone()),
            _ => {}
        }
        phis
    }

    /// Gives a switch the arguments for the cases that can also be fallen into.
    fn add_case_arguments(&mut self, switch: Inst, phis: Range<usize>) {
        let old = self.module.operands(switch);
        let cases: Vec<_> = self.module.cases(switch).collect();
        self.module.set_operands(switch, &old[..1]);
        for (index, (_, arguments)) in cases.into_iter().enumerate() {
            old[arguments].iter().for_each(|&argument| self.module.push_operand(switch, argument));
            if self.is_fallen_into(switch, index) {
                self.push_arguments(switch, phis.clone(), false);
            }
        }
    }

    fn is_fallen_into(&self, construct: Inst, index: usize) -> bool {
        let regions = self.module.regions(construct);
        index > 0 && self.module.op(exit_of(self.module, regions[index - 1])) == Op::Fallthrough
    }

    #[inline(never)]
    fn enter(&mut self, construct: Inst, index: usize, phis: Range<usize>) -> Region {
        let region = self.module.regions(construct)[index];
        let has_parameters = self.module.op(construct) == Op::Loop || self.is_fallen_into(construct, index);
        for position in phis {
            let Phi { node, on_entry, .. } = self.phis[position];
            self.states[node as usize].value = if has_parameters {
                self.phi_for(node, |module, ty| module.add_parameter(region, ty))
            } else {
                on_entry
            };
            if DEBUG
                && has_parameters
                && let Some(tracker) = &mut self.tracker
            {
                let start = self.module.start_of(region);
                tracker.record(self.module, start, construct, node, self.states[node as usize].value);
            }
        }
        region
    }

    #[inline(never)]
    fn close(&mut self, construct: Inst, phis: Range<usize>) {
        for position in phis.clone() {
            let Phi { node, on_entry, is_read_after } = self.phis[position];
            self.states[node as usize].value = if is_read_after {
                self.phi_for(node, |module, ty| module.add_result(construct, ty))
            } else {
                on_entry
            };
        }
        if DEBUG && let Some(tracker) = &mut self.tracker {
            let results = self.phis[phis.clone()].iter().filter(|phi| phi.is_read_after);
            let results = results.filter_map(|phi| Some((phi.node, self.states[phi.node as usize].value?)));
            tracker.close_construct(self.module, self.accesses, construct, &results.collect());
        }
        self.phis.truncate(phis.start);
    }

    #[inline(never)]
    fn exit(&mut self, exit: Inst, op: Op) {
        let Some(target) = self.module.exit_target(exit) else { return };
        let phis = self.ranges[self.accesses.index_of(self.module, target)].clone();
        if let Op::BreakIf(_) = op {
            let old = self.module.operands(exit);
            let arguments = self.module.parameters(self.module.regions(target)[0]).len() - phis.len();
            let (leading, results) = old.split_at(1 + arguments);
            self.module.set_operands(exit, leading);
            self.push_arguments(exit, phis.clone(), false);
            results.iter().for_each(|&result| self.module.push_operand(exit, result));
        }
        self.push_arguments(exit, phis, matches!(op, Op::Break(_) | Op::BreakIf(_)));
    }

    /// Appends the phis' current values to an instruction's operands. With `as_results`, it leaves out those that
    /// are not read after the construct.
    fn push_arguments(&mut self, inst: Inst, phis: Range<usize>, as_results: bool) {
        for position in phis {
            let Phi { node, is_read_after, .. } = self.phis[position];
            if is_read_after || !as_results {
                let value = self.current(node);
                self.module.push_operand(inst, value);
            }
        }
    }
}
