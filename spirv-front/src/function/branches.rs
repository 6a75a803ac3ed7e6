//! Reads a conditional branch as an `if`.

use tepui_ir::{Flags, Inst, Op, SourceLoc, Value};

use super::blocks::{BlockId, Merge, Role, branch_targets};
use super::control::{Construct, Next, OpenConstruct};
use crate::binary::Instruction;
use crate::reader::Reader;

#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub(super) from: BlockId,
    pub(super) condition: Value,
    pub(super) to: [BlockId; 2],
}

pub(super) struct OpenIf {
    inst: Inst,
    branch: Branch,
    /// The arms that follow their edge. One that does not just yields, and its edge is followed afterwards.
    taken: [bool; 2],
    construct: Option<Construct>,
    /// The branch's place in the module and in the source.
    offset: usize,
    location: Option<SourceLoc>,
}

impl Reader<'_> {
    pub(super) fn selection(&mut self, branch: Branch, merge: BlockId, flags: Flags) -> Next {
        let Some(join) = self.undeclared_join(&branch, merge) else { return self.if_(branch, merge, flags) };
        // The arms meet before the merge block: they make an `if` of their own, in a block with the rest.
        let block = self.construct(Op::Block, &[], merge, Flags::empty())?;
        self.scopes.open_region(self.module.add_region(block.inst))?;
        self.flow.open.push(OpenConstruct::Block(block));
        self.if_(branch, join, flags)
    }

    /// A conditional branch with no merge block of its own, of which one side leaves a construct.
    pub(super) fn bare_branch(&mut self, branch: Branch) -> Next {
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
            [Some(_), _] => return self.if_(branch, branch.to[0], Flags::empty()),
            [_, Some(_)] => return self.if_(branch, branch.to[1], Flags::empty()),
            [None, None] => [true, true],
        };
        let inst = self.emit(Op::If, &[branch.condition], &[])?;
        self.open_if(inst, branch, taken, None)
    }

    fn if_(&mut self, branch: Branch, merge: BlockId, flags: Flags) -> Next {
        let construct = self.construct(Op::If, &[branch.condition], merge, flags)?;
        self.open_if(construct.inst, branch, [true; 2], Some(construct))
    }

    fn open_if(
        &mut self,
        inst: Inst,
        branch: Branch,
        taken: [bool; 2],
        construct: Option<Construct>,
    ) -> Next {
        let (offset, location) = (self.offset, self.location.take());
        self.resume_if(OpenIf { inst, branch, taken, construct, offset, location })
    }

    pub(super) fn resume_if(&mut self, open: OpenIf) -> Next {
        let OpenIf { inst, branch, taken, offset, .. } = open;
        let begun = self.module.regions(inst).len();
        if begun > 0 {
            self.scopes.close_region();
        }
        (self.offset, self.location) = (offset, None);
        if let Some(&is_taken) = taken.get(begun) {
            self.scopes.open_region(self.module.add_region(inst))?;
            self.flow.open.push(OpenConstruct::If(open));
            return match is_taken {
                true => self.edge(branch.from, branch.to[begun]).map(Some),
                false => self.exit(Role::Merge(inst), &[]).map(|()| None),
            };
        }
        self.location = open.location;
        match (open.construct, taken.iter().position(|&is_taken| !is_taken)) {
            (Some(construct), _) => self.close(construct),
            (None, Some(rest)) => self.edge(branch.from, branch.to[rest]).map(Some),
            (None, None) => self.emit(Op::Unreachable, &[], &[]).map(|_| None),
        }
    }

    /// The first block of the `then` arm at which paths meet, before the merge block and undeclared.
    fn undeclared_join(&mut self, branch: &Branch, merge: BlockId) -> Option<BlockId> {
        let mut current = branch.to[0];
        if current == branch.to[1] {
            return Some(current).filter(|&both| both != merge && self.at(both).role.is_none());
        }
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
}
