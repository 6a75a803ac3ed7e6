//! Writes the IR's tree of constructs as SPIR-V's structured blocks.
//!
//! ```text
//! %x = if %c {       =>  %head = OpLabel
//!   %a = iadd %i, 1              OpSelectionMerge %end None
//!   yield %a                     OpBranchConditional %c %then %end
//! } else {               %then = OpLabel
//!   yield %i                %a = OpIAdd %uint %i %uint_1
//! }                              OpBranch %end
//!                        %end  = OpLabel
//!                           %x = OpPhi %uint %i %head %a %then
//! ```
//!
//! Each construct has a merge block and a block for each region. An exit records its edge and its values on the block
//! that it leads to, and that block's phis are written when it begins; only the back edge of a loop is patched in
//! later. Open constructs are kept on a stack, so deep nesting needs no recursion. A block that no edge reaches is
//! left out with all its code, or is left empty where SPIR-V requires the block. Only in a continue construct must
//! every block lead on to the back edge, reached or not.
//!
//! A kernel's control flow need not be structured. There an exit is a plain branch however far it leads, and a construct
//! has a merge instruction only to carry a hint.

use rspirv::spirv::Op as Opcode;
use smallvec::SmallVec;
use tepui_ir::{Capability, Error, Flags, Inst, Op, Region, Value, Version};
use tepui_spirv::enumerants::{LOOP_FLAGS, SELECTION_FLAGS};

use crate::prepare::exits::{bare_arms, sole_jump};
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// A construct that is being written.
#[derive(Default)]
pub(super) struct OpenConstruct {
    inst: Inst,
    /// The index of its merge block among the joins. Those of its regions follow.
    merge: usize,
    /// How many of its regions have been begun or passed over.
    begun: usize,
    /// Whether it is a `block` that needs no construct in SPIR-V.
    is_inline: bool,
    /// A loop's header.
    header: Id,
    /// For each of a loop's phis, its parameter's index and where its input from the back edge goes.
    back_edge_inputs: SmallVec<[(usize, usize); 4]>,
    /// Where a loop's `OpLoopMerge` names the continue target.
    continue_operand: usize,
}

/// The next instruction to write in the current block; `None` once that block has ended.
type Next = Result<Option<Inst>>;

fn control_bits(flags: Flags, table: &[(Flags, u32)]) -> u32 {
    table.iter().find(|&&(flag, _)| flags.contains(flag)).map_or(0, |&(_, bit)| bit)
}

impl Writer<'_> {
    pub(super) fn body(&mut self, body: Region) -> Result<()> {
        let module = self.module;
        self.flow.is_unstructured = module.environment().has(Capability::Kernel);
        let mut next = module.first(body);
        let straight_code =
            if module.has_debug_info() { Self::straight_code::<true> } else { Self::straight_code::<false> };
        while let Some(inst) = next {
            let last = straight_code(self, inst)?;
            self.locate(last);
            let step = match module.op(last) {
                Op::If => self.if_(last),
                Op::Switch => self.switch(last),
                Op::Loop => self.loop_(last),
                Op::Block => self.block(last),
                _ => self.exit(last),
            };
            next = match step {
                Ok(None) => self.resume(),
                next => next,
            }
            .map_err(|error| module.error_at(last, error))?;
        }
        Ok(())
    }

    /// Writes the instructions from `inst` up to the next construct or exit, which it returns.
    #[inline(never)]
    fn straight_code<const HAS_DEBUG_INFO: bool>(&mut self, mut inst: Inst) -> Result<Inst> {
        let module = self.module;
        loop {
            if HAS_DEBUG_INFO {
                self.debug_records(inst)?;
            }
            let view = module.view(inst);
            let Some(next) = view.next().filter(|_| !view.op().is_construct()) else { return Ok(inst) };
            if module.source_loc(inst) != self.flow.location && !matches!(view.op(), Op::DerefVar(_)) {
                self.locate(inst);
            }
            self.instruction(view).map_err(|error| module.error_at(inst, error))?;
            inst = next;
        }
    }

    /// After a block has ended, begins the next one that control can reach.
    fn resume(&mut self) -> Next {
        let module = self.module;
        while let Some(open) = self.flow.open.last_mut() {
            let (inst, merge, index) = (open.inst, open.merge, open.begun);
            open.begun += 1;
            let (join, values, first) = match module.regions(inst).get(index) {
                Some(&region) => (merge + 1 + index, module.parameters(region), module.first(region)),
                None => (merge, module.results(inst), module.next(inst)),
            };
            let mut goes_on = self.flow.joins[join].is_reached();
            if goes_on {
                self.begin_join(join, values)?;
            } else if join == merge && !open.is_inline {
                goes_on = self.unreached_merge(inst, merge, values)?;
            } else if join != merge && module.op(inst) == Op::Loop {
                self.unreached_continuing(join)?;
            }
            if join == merge {
                self.close();
            }
            if goes_on {
                return Ok(first);
            }
        }
        Ok(None)
    }

    /// Begins a merge block that no edge reaches, and says whether the code after it must still be written.
    fn unreached_merge(&mut self, inst: Inst, merge: usize, results: &[Value]) -> Result<bool> {
        if !self.declares_merge(inst) && !self.is_in_continue_construct() {
            return Ok(false);
        }
        let label = self.label_of(merge);
        self.begin_block(label);
        if !self.is_in_continue_construct() {
            self.code.add(Opcode::Unreachable, []);
            return Ok(false);
        }
        for (&result, id) in results.iter().zip(self.undefined(results)?) {
            self.ids[result] = id;
        }
        Ok(true)
    }

    fn is_in_continue_construct(&self) -> bool {
        self.flow.open.iter().any(|open| open.begun == 2 && self.module.op(open.inst) == Op::Loop)
    }

    fn open(&mut self, inst: Inst) -> usize {
        let merge = self.add_joins(1 + self.module.regions(inst).len());
        self.flow.open.push(OpenConstruct { inst, merge, ..OpenConstruct::default() });
        merge
    }

    fn close(&mut self) {
        if let Some(open) = self.flow.open.pop() {
            self.flow.joins.truncate(open.merge);
        }
    }

    fn innermost(&mut self) -> &mut OpenConstruct {
        self.flow.open.last_mut().expect("an exit that names a construct is inside it")
    }

    /// Whether a construct gets a merge instruction.
    fn declares_merge(&self, inst: Inst) -> bool {
        let hints = Flags::FLATTEN | Flags::DONT_FLATTEN | Flags::UNROLL | Flags::DONT_UNROLL;
        !self.flow.is_unstructured || self.module.flags(inst).intersects(hints)
    }

    fn selection_merge(&mut self, inst: Inst, merge: usize) {
        if !self.declares_merge(inst) {
            return;
        }
        let operands = [self.label_of(merge), control_bits(self.module.flags(inst), SELECTION_FLAGS)];
        self.code.add(Opcode::SelectionMerge, operands);
    }

    pub(super) fn loop_merge(&mut self, index: usize) {
        let OpenConstruct { inst, merge, .. } = self.flow.open[index];
        let control = control_bits(self.module.flags(inst), LOOP_FLAGS);
        let operands = [self.label_of(merge), self.label_of(merge + 2), control];
        self.code.add(Opcode::LoopMerge, operands);
        self.flow.open[index].continue_operand = self.code.len() - 2;
    }

    /// Notes the edge of a `break` or a `continue` from the current block, and gives the label to branch to.
    fn jump(&mut self, exit: Inst) -> Result<Id> {
        let target = self.module.exit_target(exit);
        let open = self.flow.open.iter().rfind(|open| Some(open.inst) == target);
        let merge = open.ok_or_else(|| Error::invalid("an exit must name an enclosing construct"))?.merge;
        let join = if matches!(self.module.op(exit), Op::Continue(_)) { merge + 2 } else { merge };
        self.edge_to(join, &self.module.operands(exit))
    }

    fn if_(&mut self, inst: Inst) -> Next {
        let module = self.module;
        if let Some(arms) = bare_arms(module, inst) {
            return self.bare_branch(inst, arms);
        }
        self.leave_loop_header();
        let (condition, merge) = (self.value(module.operand(inst, 0))?, self.open(inst));
        let (mut labels, mut direct) = ([0; 2], None);
        for (index, &region) in module.regions(inst).iter().enumerate() {
            // A phi cannot tell two edges from one block apart, so the arms must lead to different ones.
            labels[index] = match sole_jump(module, region).filter(|&exit| direct != Some(module.op(exit))) {
                Some(exit) => {
                    direct = Some(module.op(exit));
                    self.jump(exit)?
                }
                None => self.edge_to(merge + 1 + index, &[])?,
            };
        }
        self.selection_merge(inst, merge);
        self.code.add(Opcode::BranchConditional, [condition, labels[0], labels[1]]);
        Ok(None)
    }

    fn bare_branch(&mut self, inst: Inst, arms: [Inst; 2]) -> Next {
        let module = self.module;
        let condition = self.value(module.operand(inst, 0))?;
        let (mut labels, mut rest) = ([0; 2], None);
        for (label, exit) in labels.iter_mut().zip(arms) {
            if module.op(exit) == Op::Break(inst) {
                self.yield_in_place(inst, exit)?;
                *label = *rest.insert(self.fresh_id());
            } else {
                *label = self.jump(exit)?;
            }
        }
        self.branch(Opcode::BranchConditional, [condition, labels[0], labels[1]]);
        let Some(rest) = rest else { return Ok(None) };
        self.begin_block(rest);
        self.flow.is_plain = true;
        Ok(module.next(inst))
    }

    /// Makes what a construct's only yield carries its results.
    fn yield_in_place(&mut self, construct: Inst, exit: Inst) -> Result<()> {
        for (&result, &value) in self.module.results(construct).iter().zip(&self.module.operands(exit)) {
            self.ids[result] = self.value(value)?;
        }
        Ok(())
    }

    fn switch(&mut self, inst: Inst) -> Next {
        let (module, operands) = (self.module, self.module.operands(inst));
        self.leave_loop_header();
        let (selector, merge) = (self.value(operands[0])?, self.open(inst));
        let (mut default, mut targets) = (0, Words::new());
        let (mut is_fallen_into, mut direct) = (false, None);
        for (index, (region, arguments)) in module.cases(inst).enumerate() {
            let only_leaves = |&exit: &Inst| module.op(exit) == Op::Break(inst) && arguments.is_empty();
            let label =
                match (sole_jump(module, region).filter(only_leaves).filter(|_| !is_fallen_into), direct) {
                    (Some(exit), None) => direct.insert((exit, self.jump(exit)?)).1,
                    (Some(exit), Some((earlier, label)))
                        if module.operands(exit) == module.operands(earlier) =>
                    {
                        label
                    }
                    _ => self.edge_to(merge + 1 + index, &operands[arguments])?,
                };
            is_fallen_into = module.last(region).is_some_and(|exit| module.op(exit) == Op::Fallthrough);
            let case = module.case(region);
            default = if case.default { label } else { default };
            for &value in &case.values {
                self.push_number(module.type_of(operands[0]), value, &mut targets);
                targets.push(label);
            }
        }
        self.selection_merge(inst, merge);
        self.code.add_list(Opcode::Switch, [selector, default], &targets);
        Ok(None)
    }

    fn block(&mut self, inst: Inst) -> Next {
        let merge = self.open(inst);
        let is_inline = !self.lookahead.is_far_target[inst];
        if is_inline || self.flow.is_unstructured {
            let open = self.innermost();
            (open.is_inline, open.begun) = (is_inline, 1);
            return Ok(self.module.first(self.module.regions(inst)[0]));
        }
        self.leave_loop_header();
        let operands = [self.uint(0)?, self.edge_to(merge + 1, &[])?];
        self.selection_merge(inst, merge);
        self.code.add(Opcode::Switch, operands);
        Ok(None)
    }

    fn loop_(&mut self, inst: Inst) -> Next {
        let module = self.module;
        let &[body, continuing] = module.regions(inst) else {
            return Err(Error::invalid("it must have 2 regions"));
        };
        let (initial, repeated) = (module.operands(inst), self.back_edge_values(continuing));
        let (inputs, entry, header) = (self.values(&initial)?, self.flow.block, self.fresh_id());
        self.branch(Opcode::Branch, [header]);
        self.begin_block(header);
        self.open(inst);
        for (index, (&parameter, &again)) in module.parameters(body).iter().zip(&repeated).enumerate() {
            if again == parameter || again == initial[index] {
                self.ids[parameter] = inputs[index];
                continue;
            }
            self.phi(parameter, &[inputs[index], entry, inputs[index], 0])?;
            let input = self.code.len() - 2;
            self.innermost().back_edge_inputs.push((index, input));
        }
        let open = self.innermost();
        (open.header, open.begun) = (header, 1);
        self.flow.headed_loop = self.declares_merge(inst).then_some(self.flow.open.len() - 1);
        Ok(module.first(body))
    }

    fn back_edge_values(&self, continuing: Region) -> tepui_ir::Values {
        let exit = self.module.last(continuing);
        let values = exit
            .and_then(|exit| Some(self.module.operands(exit)[self.module.argument_operands(exit)?].into()));
        values.unwrap_or_default()
    }

    /// Completes the innermost loop's phis with the edge from the current block, and gives its header.
    fn back_edge(&mut self, values: &[Value]) -> Result<Id> {
        for (index, offset) in std::mem::take(&mut self.innermost().back_edge_inputs) {
            if let Some(&value) = values.get(index) {
                let input = self.value(value)?;
                self.code.patch(offset, input);
            }
            self.code.patch(offset + 1, self.flow.block);
        }
        Ok(self.innermost().header)
    }

    /// A loop needs a back edge, even if it never repeats.
    fn unreached_continuing(&mut self, join: usize) -> Result<()> {
        let label = self.label_of(join);
        self.begin_block(label);
        let header = self.back_edge(&[])?;
        self.code.add(Opcode::Branch, [header]);
        Ok(())
    }

    fn exit(&mut self, exit: Inst) -> Next {
        let (module, op) = (self.module, self.module.op(exit));
        if module.exit_target(exit).is_none() && !(op == Op::Unreachable && self.is_in_continue_construct()) {
            return self.leave_function(exit).map(|()| None);
        }
        let OpenConstruct { inst, merge, begun, is_inline, .. } = *self.innermost();
        let operands = module.operands(exit);
        let label = match op {
            Op::Break(target) if target == inst && is_inline => {
                self.yield_in_place(inst, exit)?;
                self.close();
                return Ok(module.next(inst));
            }
            Op::Continue(target)
                if target == inst
                    && (self.flow.is_plain || !self.declares_merge(inst))
                    && !self.flow.joins[merge + 2].is_reached() =>
            {
                return self.continue_in_place(module.regions(inst)[1], &operands);
            }
            Op::Unreachable => {
                self.undefined(module.results(inst)).map(|ids| self.edge_with_ids(merge, ids))?
            }
            Op::Fallthrough => self.edge_to(merge + 1 + begun, &operands)?,
            Op::Repeat => self.back_edge(&operands)?,
            Op::BreakIf(breaks_if) => {
                let (arguments, results) =
                    operands[1..].split_at(module.parameters(module.regions(inst)[0]).len());
                let condition = self.value(operands[0])?;
                let (repeat, leave) = (self.back_edge(arguments)?, self.edge_to(merge, results)?);
                let [yes, no] = if breaks_if { [leave, repeat] } else { [repeat, leave] };
                self.branch(Opcode::BranchConditional, [condition, yes, no]);
                return Ok(None);
            }
            _ => self.jump(exit)?,
        };
        self.branch(Opcode::Branch, [label]);
        Ok(None)
    }

    /// Makes the current block the continue target, since nothing else leads there.
    fn continue_in_place(&mut self, continuing: Region, arguments: &[Value]) -> Next {
        for (&parameter, &argument) in self.module.parameters(continuing).iter().zip(arguments) {
            self.ids[parameter] = self.value(argument)?;
        }
        let open = self.innermost();
        open.begun = 2;
        let (inst, operand) = (open.inst, open.continue_operand);
        if self.declares_merge(inst) {
            self.code.patch(operand, self.flow.block);
        }
        self.flow.is_plain = false;
        Ok(self.module.first(continuing))
    }

    fn leave_function(&mut self, exit: Inst) -> Result<()> {
        self.leave_loop_header();
        let opcode = match self.module.op(exit) {
            Op::Return if self.module.operand_count(exit) == 0 => Opcode::Return,
            Op::Return => Opcode::ReturnValue,
            Op::Kill => Opcode::Kill,
            Op::Unreachable => Opcode::Unreachable,
            Op::Terminate => {
                if self.module.environment().version < Version(1, 6) {
                    self.requirements.extension("SPV_KHR_terminate_invocation");
                }
                Opcode::TerminateInvocation
            }
            _ => return self.lone_instruction(exit),
        };
        let operands = self.values(&self.module.operands(exit))?;
        self.code.add_list(opcode, [], &operands);
        Ok(())
    }
}
