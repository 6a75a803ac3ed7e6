//! The first scan of the functions, which declares them and finds their blocks.
//!
//! For each block it records the offsets of the phis, the body and the terminator, the merge instruction, and the
//! number of predecessors. It translates no code.

use std::ops::Range;

use rspirv::spirv::Op as Opcode;
use smallvec::SmallVec;
use tepui_ir::{Error, Function, FunctionHints, Inst, Type};
use tepui_spirv::newer;

use super::control::OpenConstruct;
use super::recursion::CallDirections;
use crate::binary::{Instruction, Result};
use crate::ids::IdKind;
use crate::reader::{Reader, ResultId};
use crate::refused::misplaced;

pub(super) type BlockId = u32;

/// What a branch to a block means while the construct that the block belongs to is being read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It is this construct's merge block.
    Merge(Inst),
    /// It is this loop's continue target.
    Continue(Inst),
    /// It is this loop's header, so the branch is the back edge.
    Header(Inst),
    /// It starts the case with this index of this switch.
    Case(Inst, usize),
}

#[derive(Clone, Copy, Default)]
pub(super) enum Merge {
    #[default]
    None,
    Selection {
        merge: BlockId,
        control: u32,
    },
    Loop {
        merge: BlockId,
        continuing: BlockId,
        control: u32,
    },
}

#[derive(Clone, Default)]
pub(super) struct Block {
    pub(super) label: u32,
    /// The function that defines it; `None` while it has only been named.
    pub(super) function: Option<Function>,
    /// Its phis, as a range of [`FlowState::phis`].
    pub(super) phis: Range<usize>,
    /// The offsets of its other instructions, short of the merge and the terminator.
    pub(super) body: Range<usize>,
    pub(super) terminator: usize,
    pub(super) merge: Merge,
    /// How many blocks branch to it, not counting switches.
    pub(super) predecessors: u32,
    /// Whether it is a merge block or a continue target, where paths are expected to meet.
    pub(super) is_declared_join: bool,
    pub(super) role: Option<Role>,
    pub(super) visited: bool,
}

impl Block {
    /// Whether paths meet here although no merge instruction names this block.
    pub(super) fn is_undeclared_join(&self) -> bool {
        let back_edges = u32::from(matches!(self.merge, Merge::Loop { .. }));
        self.predecessors > 1 + back_edges && !self.is_declared_join
    }
}

#[derive(Clone, Copy)]
pub(super) struct Phi {
    pub(super) offset: usize,
    /// Its input, if that is the same id on every edge. Such a trivial phi is read as a copy.
    pub(super) sole_input: Option<u32>,
}

/// The state of reading control flow.
#[derive(Default)]
pub(crate) struct FlowState {
    pub(crate) function: Option<Function>,
    pub(super) blocks: Vec<Block>,
    pub(super) phis: Vec<Phi>,
    /// The constructs that are being read, from the outermost in.
    pub(super) open: Vec<OpenConstruct>,
    pub(super) has_undeclared_joins: bool,
    /// Whether the functions may have any graph of blocks, as those of kernels may.
    pub(super) is_unstructured: bool,
    pub(super) calls: CallDirections,
    /// The innermost loop whose continuing region is being read.
    pub(super) continuing: Option<Inst>,
    /// The case that the one being read falls through to.
    pub(super) falls_to: Option<usize>,
}

tepui_ir::reusable!(FlowState {
    function,
    blocks,
    phis,
    open,
    has_undeclared_joins,
    is_unstructured,
    calls,
    continuing,
    falls_to
});

/// What the first scan finds of a function.
pub(super) struct ScannedFunction {
    pub(super) function: Function,
    pub(super) parameters: SmallVec<[ResultId; 4]>,
    pub(super) entry: BlockId,
}

impl<'w> Reader<'w> {
    pub(super) fn scan_functions(&mut self, mut offset: usize) -> Result<SmallVec<[ScannedFunction; 2]>> {
        let mut functions = SmallVec::new();
        while offset < self.words.len() {
            let (instruction, next) = self.visit(offset)?;
            offset = next;
            match instruction.opcode {
                Opcode::Function => functions.extend(self.scan_function(instruction, &mut offset)?),
                Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR => {
                    self.deferred.trailing.push(self.offset)
                }
                Opcode::Line | Opcode::NoLine | Opcode::Nop => {}
                _ => return Err(misplaced(instruction, "between or after functions")),
            }
        }
        self.flow.has_undeclared_joins = self.flow.blocks.iter().any(Block::is_undeclared_join);
        if self.flow.has_undeclared_joins {
            self.discount_unreachable_blocks(
                functions.iter().map(|it: &ScannedFunction| it.entry).collect(),
            )?;
        }
        Ok(functions)
    }

    /// Takes the edges from unreachable blocks out of the predecessor counts, so that they make no joins.
    fn discount_unreachable_blocks(&mut self, mut pending: Vec<BlockId>) -> Result<()> {
        let mut unreached: Vec<_> =
            self.flow.blocks.iter().map(|it| it.function.map(|_| it.terminator)).collect();
        while let Some(block) = pending.pop() {
            let Some(offset) = unreached[block as usize].take() else { continue };
            // The width of a switch's literals is not known yet, so each word that could be a label counts.
            let (terminator, _) = self.visit(offset)?;
            let is_switch = terminator.opcode == Opcode::Switch;
            let labels = if is_switch { terminator.rest } else { branch_targets(terminator) };
            pending.extend(labels.iter().filter_map(|&label| match self.ids.get(label).kind {
                IdKind::Label(target) => Some(target),
                _ => None,
            }));
        }
        for offset in unreached.into_iter().flatten() {
            for &label in branch_targets(self.visit(offset)?.0) {
                let target = self.block(label)?;
                let target = self.at(target);
                // `is_undeclared_join` expects a loop's header to have a back edge, even an unreachable one.
                target.predecessors -= u32::from(!matches!(target.merge, Merge::Loop { .. }));
            }
        }
        Ok(())
    }

    /// Gives `None` for an imported function, which has no code to read.
    fn scan_function(&mut self, header: Instruction, offset: &mut usize) -> Result<Option<ScannedFunction>> {
        let function = self.declare_function(header)?;
        let (mut parameters, mut entry) = (SmallVec::new(), None);
        loop {
            let (mut instruction, next) = self.visit(*offset)?;
            *offset = next;
            match instruction.opcode {
                Opcode::FunctionParameter if entry.is_none() => {
                    let parameter = self.result_id(&mut instruction)?;
                    self.check_value_type(parameter.ty)?;
                    self.module.add_parameter(self.module[function].body(), parameter.ty);
                    parameters.push(parameter);
                }
                Opcode::Label => {
                    let block = self.block(instruction.word()?)?;
                    entry.get_or_insert(block);
                    *offset = self.scan_block(block, function, next)?;
                }
                Opcode::FunctionEnd => {
                    let Some(entry) = entry else {
                        return self.imported_function(function, &parameters).map(|()| None);
                    };
                    return Ok(Some(ScannedFunction { function, parameters, entry }));
                }
                Opcode::Line | Opcode::NoLine | Opcode::Nop => {}
                Opcode::ExtInst if self.is_debug_info(instruction) => {}
                _ => return Err(Error::invalid("this instruction must be in a block")),
            }
        }
    }

    fn declare_function(&mut self, mut instruction: Instruction) -> Result<Function> {
        let result = self.result_id(&mut instruction)?;
        let [control, _function_type] = instruction.last_words()?;
        if result.ty != Type::VOID {
            self.check_value_type(result.ty)?;
            self.check_variable_pointer(result.ty)?;
        }
        let function = self.module.add_function("", &[], result.ty);
        let hints = FunctionHints::from_bits(control)
            .ok_or_else(|| Error::unsupported(format!("the function control {control:#x}")))?;
        self.module[function].hints = hints;
        let mut annotations = self.annotations_of(result.id);
        while let Some(annotation) = annotations.next(self) {
            match annotation.kind {
                None => self.module[function].name = annotation.name()?,
                Some(kind) => {
                    let decoration = self.decoration(kind, annotation.operands)?;
                    self.module[function].decorations.push(decoration);
                }
            }
        }
        self.ids.define(result.id, IdKind::Function(function)).map(|_| function)
    }

    /// The block with that label, which need not have been seen yet.
    pub(super) fn block(&mut self, label: u32) -> Result<BlockId> {
        if let IdKind::Label(block) = self.ids.get(label).kind {
            return Ok(block);
        }
        let block = self.flow.blocks.len() as BlockId;
        self.ids.define(label, IdKind::Label(block)).map_err(|_| self.ids.is_not(label, "a label"))?;
        self.flow.blocks.push(Block { label, ..Block::default() });
        Ok(block)
    }

    /// Finds the parts of the block whose label ends at `start`, and gives the offset just past it.
    fn scan_block(&mut self, id: BlockId, function: Function, start: usize) -> Result<usize> {
        use Opcode::*;
        ensure!(self.at(id).function.is_none(), "the label is defined twice");
        let first_phi = self.flow.phis.len();
        let (mut body_start, mut merge, mut offset) = (start, None, start);
        let (terminator, end) = loop {
            // Only the opcode and the length matter to most instructions, so they are not decoded.
            let first = self.words.get(offset).copied().unwrap_or(0);
            if first >> 16 != 0 && !may_delimit_block(first & 0xffff) {
                offset += (first >> 16) as usize;
                continue;
            }
            let (instruction, next) = self.visit(offset)?;
            match instruction.opcode {
                Phi => {
                    self.check_only_debug_info(body_start..offset)?;
                    self.flow.phis.push(self::Phi { offset, sole_input: sole_input(instruction)? });
                    body_start = next;
                }
                SelectionMerge | LoopMerge => merge = Some((self.merge(id, instruction)?, offset)),
                Label => return Err(Error::invalid("the block before it has no terminator")),
                Branch | BranchConditional | Switch | Kill | Return | ReturnValue | Unreachable => {
                    break (instruction, next);
                }
                TerminateInvocation | IgnoreIntersectionKHR | TerminateRayKHR | EmitMeshTasksEXT => {
                    break (instruction, next);
                }
                _ if instruction.number == newer::ABORT => break (instruction, next),
                _ => {}
            }
            offset = next;
        };
        self.count_predecessors(terminator)?;
        let body_end = merge.map_or(offset, |(_, at)| at);
        if merge.is_some() {
            self.check_only_debug_info(Instruction::at(self.words, body_end)?.1..offset)?;
        }
        let block = &mut self.flow.blocks[id as usize];
        (block.function, block.merge) = (Some(function), merge.map_or(Merge::None, |(merge, _)| merge));
        (block.phis, block.body, block.terminator) =
            (first_phi..self.flow.phis.len(), body_start..body_end, offset);
        Ok(end)
    }

    /// Checks that these instructions are only debug information, and so can be skipped.
    fn check_only_debug_info(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        while start < end {
            let (instruction, next) = self.visit(start)?;
            let is_droppable = matches!(instruction.opcode, Opcode::Line | Opcode::NoLine | Opcode::Nop)
                || (instruction.opcode == Opcode::ExtInst && self.is_debug_info(instruction));
            ensure!(is_droppable, "it cannot stand before a phi, or between a merge and its branch");
            start = next;
        }
        Ok(())
    }

    fn merge(&mut self, header: BlockId, mut instruction: Instruction) -> Result<Merge> {
        let mut declare_join = |label| {
            let block = self.block(label)?;
            self.at(block).is_declared_join |= block != header;
            Ok::<_, Error>(block)
        };
        let merge = declare_join(instruction.word()?)?;
        Ok(match instruction.opcode {
            Opcode::LoopMerge => Merge::Loop {
                merge,
                continuing: declare_join(instruction.word()?)?,
                control: instruction.word()?,
            },
            _ => Merge::Selection { merge, control: instruction.word()? },
        })
    }

    fn count_predecessors(&mut self, terminator: Instruction) -> Result<()> {
        for &label in branch_targets(terminator) {
            let block = self.block(label)?;
            self.at(block).predecessors += 1;
        }
        Ok(())
    }
}

/// The distinct labels of an `OpBranch` or an `OpBranchConditional`.
pub(super) fn branch_targets<'w>(terminator: Instruction<'w>) -> &'w [u32] {
    let targets = match terminator.opcode {
        Opcode::Branch => terminator.rest.get(..1),
        Opcode::BranchConditional => terminator.rest.get(1..3).map(|to| &to[usize::from(to[0] == to[1])..]),
        _ => None,
    };
    targets.unwrap_or(&[])
}

/// False for most opcodes, and for none that is a phi, a merge, a label or a terminator.
fn may_delimit_block(opcode: u32) -> bool {
    opcode >= Opcode::Phi as u32
}

fn sole_input(mut phi: Instruction) -> Result<Option<u32>> {
    let [_, id] = phi.words()?;
    let mut inputs = phi.rest.iter().step_by(2).copied().filter(|&input| input != id);
    Ok(inputs.next().filter(|&first| inputs.all(|input| input == first)))
}
