//! Turns blocks and branches into the IR's tree of regions. The crate's header has an example.
//!
//! The reader follows edges from the entry block, so it never sees an unreachable block. While a construct is being
//! read, its merge block, continue target and cases have a [`Role`], and an edge to such a block becomes an exit,
//! such as `break` or `continue`. Every other block is appended to the current region. A block's phis become the
//! operands of the exits that lead to it.
//!
//! Open constructs are kept on an explicit stack, so deep nesting cannot overflow the call stack. Whenever a region
//! ends, the innermost open construct is *resumed*: it begins its next region, or closes if it has no more.

use std::ops::Range;

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Error, Flags, Inst, Op, Region, Type, Value, Values};
use tepui_spirv::enumerants::{LOOP_FLAGS, SELECTION_FLAGS};

use super::blocks::{Block, BlockId, Merge, Role};
use super::branches::{Branch, OpenIf};
use super::loops::OpenLoop;
use super::switch::OpenSwitch;
use crate::binary::{Instruction, Result};
use crate::reader::Reader;

/// Control arriving at a block, with a value for each of its phis that is not trivial.
#[derive(Clone)]
pub(super) struct Edge {
    pub(super) to: BlockId,
    pub(super) values: Values,
}

/// Where control goes on in the current region; `None` if the innermost open construct is to be resumed.
pub(super) type Next = Result<Option<Edge>>;

/// A construct that is being read.
pub(super) enum OpenConstruct {
    If(OpenIf),
    Switch(OpenSwitch),
    Loop(OpenLoop),
    Block(Construct),
}

/// A construct, and the block that it merges at.
pub(super) struct Construct {
    pub(super) inst: Inst,
    merge: BlockId,
    outer_role: Option<Role>,
}

pub(super) fn flags_of(control: u32, table: &[(Flags, u32)]) -> Flags {
    table.iter().filter(|&&(_, bit)| control & bit != 0).map(|&(flag, _)| flag).collect()
}

impl<'w> Reader<'w> {
    pub(super) fn at(&mut self, block: BlockId) -> &mut Block {
        &mut self.flow.blocks[block as usize]
    }

    /// Fills the current region, which is a function's body.
    pub(super) fn read_body(&mut self, entry: BlockId) -> Result<()> {
        ensure!(self.at(entry).phis.is_empty(), "a function's first block cannot have phis");
        let mut next = Some(Edge { to: entry, values: Values::new() });
        loop {
            next = match next {
                Some(edge) => match self.at(edge.to).role {
                    Some(role) => self.exit(role, &edge.values).map(|()| None)?,
                    None => self.read_block(edge)?,
                },
                None => match self.flow.open.pop() {
                    Some(OpenConstruct::If(construct)) => self.resume_if(construct)?,
                    Some(OpenConstruct::Switch(construct)) => self.resume_switch(construct)?,
                    Some(OpenConstruct::Loop(construct)) => self.resume_loop(construct)?,
                    Some(OpenConstruct::Block(construct)) => {
                        self.scopes.close_region();
                        self.close(construct)?
                    }
                    None => return Ok(()),
                },
            };
        }
    }

    /// Reads a block, ignoring its role, and opens the construct that it is the header of.
    pub(super) fn read_block(&mut self, edge: Edge) -> Next {
        if let Merge::Loop { merge, continuing, control } = self.at(edge.to).merge {
            return self.loop_(edge, merge, continuing, flags_of(control, LOOP_FLAGS));
        }
        self.block_body(&edge)?;
        self.terminator(edge.to)
    }

    /// Reads a block up to its terminator.
    pub(super) fn block_body(&mut self, edge: &Edge) -> Result<()> {
        let function = self.flow.function;
        let block = self.at(edge.to);
        let (label, phis, body) = (block.label, block.phis.clone(), block.body.clone());
        ensure!(block.function == function, "%{label} is no block of this function");
        ensure!(!block.visited, "%{label} is reached in a way that is not structured");
        block.visited = true;
        self.location = None;

        let mut values = edge.values.iter();
        for index in phis {
            let phi = self.flow.phis[index];
            let (mut instruction, _) = self.visit(phi.offset)?;
            let result = self.result_id(&mut instruction)?;
            match phi.sole_input {
                Some(input) => self.copy_object(result, input)?,
                None => {
                    let &value = values.next().expect("an edge has a value for each phi");
                    // Where only one edge is ever taken, the phi is the very instruction that feeds it.
                    if self.module.producing_op(value).is_some_and(|op| !op.is_construct()) {
                        self.drop_arithmetic_decorations(result.id)?;
                    }
                    self.bind(result, value)?;
                }
            }
        }
        self.straight_code(body)
    }

    /// Reads the instructions in this range of offsets.
    #[inline(never)]
    fn straight_code(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        while start < end {
            let (instruction, next) = self.visit(start)?;
            self.instruction(instruction)?;
            start = next;
        }
        Ok(())
    }

    /// Reads a block's terminator, with the selection that it heads.
    pub(super) fn terminator(&mut self, block: BlockId) -> Next {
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

    pub(super) fn leave_function(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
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
    pub(super) fn edge(&mut self, from: BlockId, to: BlockId) -> Result<Edge> {
        let (label, branch_offset) = (self.at(from).label, self.offset);
        let mut values = Values::new();
        for index in self.at(to).phis.clone() {
            if self.flow.phis[index].sole_input.is_some() {
                continue;
            }
            let (mut phi, _) = self.visit(self.flow.phis[index].offset)?;
            let ty = self.result_id(&mut phi)?.ty;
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
    pub(super) fn edge_types(&mut self, to: BlockId) -> Result<Vec<Type>> {
        let (branch_offset, mut types) = (self.offset, Vec::new());
        for index in self.at(to).phis.clone() {
            if self.flow.phis[index].sole_input.is_none() {
                let (mut phi, _) = self.visit(self.flow.phis[index].offset)?;
                let ty = self.result_id(&mut phi)?.ty;
                self.check_value_type(ty)?;
                self.check_variable_pointer(ty)?;
                self.check_may_cross_exits(ty)?;
                types.push(ty);
            }
        }
        self.offset = branch_offset;
        Ok(types)
    }

    pub(super) fn exit(&mut self, role: Role, values: &[Value]) -> Result<()> {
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
    pub(super) fn construct(
        &mut self,
        op: Op,
        operands: &[Value],
        merge: BlockId,
        flags: Flags,
    ) -> Result<Construct> {
        let types = self.edge_types(merge)?;
        let inst = self.emit(op, operands, &types)?;
        self.module.set_flags(inst, flags);
        Ok(Construct { inst, merge, outer_role: self.at(merge).role.replace(Role::Merge(inst)) })
    }

    /// Ends a construct, and goes on at its merge block if anything reaches that.
    pub(super) fn close(&mut self, Construct { inst, merge, outer_role }: Construct) -> Next {
        self.at(merge).role = outer_role;
        if self.scopes.exits(inst).iter().any(|&exit| self.module.result_operands(exit).is_some()) {
            return Ok(Some(Edge { to: merge, values: self.module.results(inst).into() }));
        }
        self.emit_unchecked(Op::Unreachable, &[], &[]);
        Ok(None)
    }

    /// A new region of a construct, with a parameter for each value that arrives at the block.
    pub(super) fn region_entered_at(&mut self, construct: Inst, to: BlockId) -> Result<(Region, Edge)> {
        let region = self.module.add_region(construct);
        let values =
            self.edge_types(to)?.into_iter().map(|ty| self.module.add_parameter(region, ty)).collect();
        Ok((region, Edge { to, values }))
    }
}
