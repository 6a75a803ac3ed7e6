//! Turns blocks and branches into the IR's tree.
//!
//! The reader follows edges from the entry block, so it never sees a block that cannot be reached. While a
//! construct is being read, its merge block, continue target and cases have a [`Role`], and an edge to such
//! a block becomes an exit. Every other block is appended to the current region. Phis become the values
//! that an edge carries.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Error, Flags, Inst, Op, Type, Value, Values};
use tepui_spirv::enumerants::{LOOP_FLAGS, SELECTION_FLAGS};

use super::blocks::{Block, BlockId, Merge, Role, branch_targets};
use crate::binary::{Instruction, Result};
use crate::reader::Reader;

/// Control arriving at a block, with a value for each of its phis that is no mere copy.
pub(super) struct Edge {
    pub(super) to: BlockId,
    pub(super) values: Values,
}

/// Where control goes on after a block or a construct; `None` once the region has its exit.
pub(super) type Next = Result<Option<Edge>>;

fn flags_of(control: u32, table: &[(Flags, u32)]) -> Flags {
    table.iter().filter(|&&(_, bit)| control & bit != 0).map(|&(flag, _)| flag).collect()
}

impl<'w> Reader<'w> {
    pub(super) fn at(&mut self, block: BlockId) -> &mut Block {
        &mut self.flow.blocks[block as usize]
    }

    pub(super) fn run_from_entry(&mut self, entry: BlockId) -> Result<()> {
        ensure!(self.at(entry).phis.is_empty(), "a function's first block cannot have phis");
        self.run(Edge { to: entry, values: Values::new() })
    }

    /// Fills the current region, from an edge up to the region's exit.
    pub(super) fn run(&mut self, mut edge: Edge) -> Result<()> {
        loop {
            let next = match self.at(edge.to).role {
                Some(role) => return self.exit(role, &edge.values),
                None => self.step(edge)?,
            };
            let Some(next) = next else { return Ok(()) };
            edge = next;
        }
    }

    /// Reads a block whatever its role, with the construct that it heads.
    pub(super) fn step(&mut self, edge: Edge) -> Next {
        if let Merge::Loop { merge, continuing, control } = self.at(edge.to).merge {
            return self.loop_(edge, merge, continuing, control);
        }
        self.enter(&edge)?;
        self.leave(edge.to)
    }

    /// Reads a block up to its terminator.
    #[inline(never)]
    fn enter(&mut self, edge: &Edge) -> Result<()> {
        let function = self.flow.function;
        let block = self.at(edge.to);
        let (label, phis, mut body) = (block.label, block.phis.clone(), block.body.clone());
        ensure!(block.function == function, "%{label} is no block of this function");
        ensure!(!block.visited, "%{label} is reached in a way that is not structured");
        block.visited = true;
        self.location = None;

        let mut values = edge.values.iter();
        for index in phis {
            let phi = self.flow.phis[index];
            let (mut instruction, _) = self.visit(phi.offset)?;
            let outcome = self.outcome(&mut instruction)?;
            match phi.sole_input {
                Some(input) => self.copy_object(outcome, input)?,
                None => self.bind(outcome, *values.next().expect("an edge has a value for each phi"))?,
            }
        }
        while !body.is_empty() {
            let (instruction, next) = self.visit(body.start)?;
            self.instruction(instruction)?;
            body.start = next;
        }
        Ok(())
    }

    /// Reads a block's terminator, with the selection that it heads.
    fn leave(&mut self, block: BlockId) -> Next {
        let (merge, terminator) = (self.at(block).merge, self.at(block).terminator);
        let (mut instruction, _) = self.visit(terminator)?;
        match (instruction.opcode, merge) {
            (Opcode::Switch, Merge::Selection { merge, control }) => {
                self.switch(block, instruction, merge, flags_of(control, SELECTION_FLAGS))
            }
            (Opcode::Switch, _) => Err(Error::invalid("a switch needs an OpSelectionMerge")),
            (Opcode::BranchConditional, _) => {
                let [condition, then, otherwise] = instruction.words()?;
                let branch = Branch {
                    from: block,
                    condition: self.value(condition)?,
                    to: [self.block(then)?, self.block(otherwise)?],
                };
                match merge {
                    Merge::Selection { merge, control } => {
                        self.selection(branch, merge, flags_of(control, SELECTION_FLAGS))
                    }
                    _ => self.bare_branch(branch),
                }
            }
            (_, Merge::Selection { .. }) => {
                Err(Error::invalid("an OpSelectionMerge needs a conditional branch"))
            }
            (Opcode::Branch, _) => {
                self.block(instruction.word()?).and_then(|to| self.edge(block, to)).map(Some)
            }
            _ => self.leave_function(instruction).map(|()| None),
        }
    }

    #[inline(never)]
    fn leave_function(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let stays = instruction.opcode == Opcode::Unreachable;
        ensure!(stays || self.flow.continuing.is_none(), "a continue construct can be left only at its end");
        let returned = self.flow.function.map_or(Type::VOID, |function| self.module[function].return_type);
        let (op, operands) = match instruction.opcode {
            Opcode::Return => (Op::Return, Values::new()),
            Opcode::ReturnValue => (Op::Return, self.value_as(instruction.word()?, returned)?.into()),
            Opcode::Kill => (Op::Kill, Values::new()),
            Opcode::TerminateInvocation => (Op::Terminate, Values::new()),
            Opcode::Unreachable => (Op::Unreachable, Values::new()),
            _ => return self.core_intrinsic(None, instruction),
        };
        let given = operands.first().map_or(Type::VOID, |&value| self.module.type_of(value));
        ensure!(op != Op::Return || given == returned, "it does not give the function's return type");
        self.emit_unchecked(op, &operands, &[]);
        Ok(())
    }

    /// The edge from one block to another, with its values made usable in the current region.
    #[inline(never)]
    pub(super) fn edge(&mut self, from: BlockId, to: BlockId) -> Result<Edge> {
        let (label, branch_offset) = (self.at(from).label, self.offset);
        let mut values = Values::new();
        for index in self.at(to).phis.clone() {
            if self.flow.phis[index].sole_input.is_some() {
                continue;
            }
            let (mut phi, _) = self.visit(self.flow.phis[index].offset)?;
            let ty = self.outcome(&mut phi)?.ty;
            let input = phi.rest.as_chunks().0.iter().find(|&&[_, parent]| parent == label);
            let &[input, _] =
                input.ok_or_else(|| Error::invalid(format!("it has no value for the edge from %{label}")))?;
            let value = self.value_as(input, ty)?;
            ensure!(self.module.type_of(value) == ty, "%{input} does not have the phi's type");
            values.push(value);
        }
        self.offset = branch_offset;
        Ok(Edge { to, values })
    }

    /// The types of the values that an edge to this block carries.
    #[inline(never)]
    pub(super) fn edge_types(&mut self, to: BlockId) -> Result<Vec<Type>> {
        let (branch_offset, mut types) = (self.offset, Vec::new());
        for index in self.at(to).phis.clone() {
            if self.flow.phis[index].sole_input.is_none() {
                let (mut phi, _) = self.visit(self.flow.phis[index].offset)?;
                let ty = self.outcome(&mut phi)?.ty;
                self.check_value_type(ty)?;
                self.check_variable_pointer(ty)?;
                self.check_may_cross_exits(ty)?;
                types.push(ty);
            }
        }
        self.offset = branch_offset;
        Ok(types)
    }

    #[inline(never)]
    fn exit(&mut self, role: Role, values: &[Value]) -> Result<()> {
        let around = self.module.construct_of(self.scopes.region());
        let (op, target) = match role {
            Role::Merge(target) => (Op::Break(target), target),
            Role::Continue(target) => (Op::Continue(target), target),
            Role::Header(target) if around == Some(target) && self.flow.continuing == around => {
                (Op::Repeat, target)
            }
            Role::Header(_) => {
                return Err(Error::invalid("a back edge must end its loop's continue construct"));
            }
            Role::Case(target, index) if around == Some(target) => {
                self.flow.falls_to = Some(index);
                (Op::Fallthrough, target)
            }
            Role::Case(..) => {
                return Err(Error::invalid("a case can fall through only from outside its constructs"));
            }
        };
        // Instructions are only ever added, so a construct inside the loop has the later handle.
        let stays_inside =
            op == Op::Repeat || self.flow.continuing.is_none_or(|continuing| continuing < target);
        ensure!(stays_inside, "a continue construct can be left only at its end");
        let exit = self.emit_unchecked(op, values, &[]);
        self.scopes.note_exit(target, exit);
        Ok(())
    }

    /// Starts a construct whose results are the values that arrive at `merge`.
    #[inline(never)]
    pub(super) fn construct(
        &mut self,
        op: Op,
        operands: &[Value],
        merge: BlockId,
        flags: Flags,
    ) -> Result<Opened> {
        let types = self.edge_types(merge)?;
        let inst = self.emit(op, operands, &types)?;
        self.module.set_flags(inst, flags);
        Ok(Opened { inst, merge, outer_role: self.at(merge).role.replace(Role::Merge(inst)) })
    }

    /// Ends a construct, and goes on at its merge block if anything reaches that.
    #[inline(never)]
    pub(super) fn close(&mut self, Opened { inst, merge, outer_role }: Opened) -> Next {
        self.at(merge).role = outer_role;
        if self.scopes.exits(inst).iter().any(|&exit| self.module.result_operands(exit).is_some()) {
            return Ok(Some(Edge { to: merge, values: self.module.results(inst).into() }));
        }
        self.emit_unchecked(Op::Unreachable, &[], &[]);
        Ok(None)
    }

    fn selection(&mut self, branch: Branch, merge: BlockId, flags: Flags) -> Next {
        let Some(join) = self.undeclared_join(&branch, merge) else { return self.if_(&branch, merge, flags) };
        // The arms meet before the merge block: they make an `if` of their own, in a block with the rest.
        let block = self.construct(Op::Block, &[], merge, Flags::empty())?;
        let region = self.module.add_region(block.inst);
        self.in_region(region, |reader| {
            reader.if_(&branch, join, flags)?.map_or(Ok(()), |edge| reader.run(edge))
        })?;
        self.close(block)
    }

    fn if_(&mut self, branch: &Branch, merge: BlockId, flags: Flags) -> Next {
        let construct = self.construct(Op::If, &[branch.condition], merge, flags)?;
        self.arms(construct.inst, branch, [true; 2])?;
        self.close(construct)
    }

    /// Fills the arms of an `if`. One that is not taken here just yields.
    fn arms(&mut self, construct: Inst, branch: &Branch, taken: [bool; 2]) -> Result<()> {
        let (offset, location) = (self.offset, self.location.clone());
        for (to, is_taken) in branch.to.into_iter().zip(taken) {
            let region = self.module.add_region(construct);
            (self.offset, self.location) = (offset, None);
            self.in_region(region, |reader| match is_taken {
                true => reader.edge(branch.from, to).and_then(|edge| reader.run(edge)),
                false => reader.exit(Role::Merge(construct), &[]),
            })?;
        }
        (self.offset, self.location) = (offset, location);
        Ok(())
    }

    /// The first block of the `then` arm at which paths meet, before the merge block and undeclared.
    #[inline(never)]
    fn undeclared_join(&mut self, branch: &Branch, merge: BlockId) -> Option<BlockId> {
        let mut current = branch.to[0];
        for _ in 0..if self.flow.has_undeclared_joins { self.flow.blocks.len() } else { 0 } {
            let block = self.at(current).clone();
            if current == merge || block.role.is_some() {
                break;
            } else if block.is_undeclared_join() {
                return Some(current);
            }
            current = match block.merge {
                Merge::Selection { merge, .. } | Merge::Loop { merge, .. } => merge,
                Merge::None => {
                    let (terminator, _) = Instruction::at(self.words, block.terminator).ok()?;
                    branch_targets(terminator).iter().find_map(|&label| {
                        self.block(label).ok().filter(|&next| next != merge && self.at(next).role.is_none())
                    })?
                }
            };
        }
        None
    }

    /// A conditional branch with no merge block of its own, of which one side leaves a construct.
    fn bare_branch(&mut self, branch: Branch) -> Next {
        let roles = branch.to.map(|to| self.at(to).role);
        let leaves = |role| matches!(role, Some(Role::Merge(_) | Role::Continue(_)));
        let taken = match roles {
            _ if branch.to[0] == branch.to[1] => return self.edge(branch.from, branch.to[0]).map(Some),
            [Some(Role::Header(_)), _] | [_, Some(Role::Header(_))] => {
                return self.break_if(&branch).map(|()| None);
            }
            [Some(Role::Continue(_)), other] if leaves(other) => [false, true],
            [role, _] if leaves(role) => [true, false],
            [_, role] if leaves(role) => [false, true],
            // One side falls through at once, so the next case is where both end up.
            [Some(_), _] => return self.if_(&branch, branch.to[0], Flags::empty()),
            [_, Some(_)] => return self.if_(&branch, branch.to[1], Flags::empty()),
            [None, None] => [true, true],
        };
        let construct = self.emit(Op::If, &[branch.condition], &[])?;
        self.arms(construct, &branch, taken)?;
        match taken.iter().position(|&is_taken| !is_taken) {
            Some(rest) => self.edge(branch.from, branch.to[rest]).map(Some),
            None => self.emit(Op::Unreachable, &[], &[]).map(|_| None),
        }
    }

    #[inline(never)]
    fn break_if(&mut self, branch: &Branch) -> Result<()> {
        let around = self
            .module
            .construct_of(self.scopes.region())
            .filter(|&around| self.flow.continuing == Some(around));
        let roles = branch.to.map(|to| self.at(to).role);
        let (target, breaks_if, [header, merge]) = match (around, branch.to) {
            (Some(it), [merge, header]) if roles == [Some(Role::Merge(it)), Some(Role::Header(it))] => {
                (it, true, [header, merge])
            }
            (Some(it), to) if roles == [Some(Role::Header(it)), Some(Role::Merge(it))] => (it, false, to),
            _ => {
                return Err(Error::invalid(
                    "a back edge must end its loop's continue construct, or leave the loop",
                ));
            }
        };
        let mut operands = Values::from(branch.condition);
        for to in [header, merge] {
            operands.extend(self.edge(branch.from, to)?.values.iter().copied());
        }
        let exit = self.emit(Op::BreakIf(breaks_if), &operands, &[])?;
        self.scopes.note_exit(target, exit);
        Ok(())
    }

    fn loop_(&mut self, entry: Edge, merge: BlockId, continuing: BlockId, control: u32) -> Next {
        let header = entry.to;
        ensure!(merge != header && merge != continuing, "a loop's merge block must be a block of its own");
        self.location = None;
        let construct = self.construct(Op::Loop, &entry.values, merge, flags_of(control, LOOP_FLAGS))?;
        let target = construct.inst;
        let (body, into_body) = self.region_entered_at(target, header)?;
        let (tail, into_tail) = self.region_entered_at(target, continuing)?;

        let header_role = self.at(header).role.replace(Role::Header(target));
        let continuing_role = self.at(continuing).role.replace(Role::Continue(target));
        self.in_region(body, |reader| {
            reader.enter(&into_body)?;
            reader.leave(header)?.map_or(Ok(()), |edge| reader.run(edge))
        })?;
        self.at(continuing).role = continuing_role;

        let outer = self.flow.continuing.replace(target);
        let is_reached =
            self.scopes.exits(target).iter().any(|&exit| self.module.op(exit) == Op::Continue(target));
        self.in_region(tail, |reader| {
            if is_reached {
                reader.run(into_tail)?;
            }
            reader.ensure_repeat(&into_body.values);
            Ok(())
        })?;
        (self.flow.continuing, self.at(header).role) = (outer, header_role);
        self.close(construct)
    }

    /// A new region of a construct, with a parameter for each value that arrives at the block.
    #[inline(never)]
    pub(super) fn region_entered_at(
        &mut self,
        construct: Inst,
        to: BlockId,
    ) -> Result<(tepui_ir::Region, Edge)> {
        let region = self.module.add_region(construct);
        let values =
            self.edge_types(to)?.into_iter().map(|ty| self.module.add_parameter(region, ty)).collect();
        Ok((region, Edge { to, values }))
    }

    /// A continuing region must end by repeating, even where control never gets that far.
    #[inline(never)]
    fn ensure_repeat(&mut self, body_parameters: &[Value]) {
        let last = self.module.last(self.scopes.region());
        if last.is_none_or(|last| self.module.op(last) == Op::Unreachable) {
            let undefined = |&parameter: &Value| self.module.undef(self.module.type_of(parameter));
            let values: Values = body_parameters.iter().map(undefined).collect();
            let exit = last.unwrap_or_else(|| self.emit_unchecked(Op::Repeat, &[], &[]));
            self.module.set_op(exit, Op::Repeat);
            self.module.set_operands(exit, &values);
        }
    }
}

struct Branch {
    from: BlockId,
    condition: Value,
    to: [BlockId; 2],
}

/// A construct that is being read.
pub(super) struct Opened {
    pub(super) inst: Inst,
    merge: BlockId,
    outer_role: Option<Role>,
}
