//! Finds out whether shared memory has an explicit layout.
//!
//! It has one only where its variables are blocks. Elsewhere offsets and strides mean nothing, even in a module
//! that declares `WorkgroupMemoryExplicitLayoutKHR`. Types come before variables, so the reader looks ahead.

use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::FxHashSet;
use tepui_ir::Capability;

use crate::binary::Instruction;
use crate::reader::Reader;

/// Which of a module's shared variables are blocks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SharedLayout {
    NoBlocks,
    AllBlocks,
    /// Some entry points use blocks, and others do not.
    Mixed,
}

impl Reader<'_> {
    /// Scans the declarations that follow the current instruction. Any that is broken is reported when it is read.
    pub(super) fn find_shared_layout(&self) -> SharedLayout {
        const BLOCK: u32 = Decoration::Block as u32;
        const WORKGROUP: u32 = StorageClass::Workgroup as u32;
        if !self.module.environment().enables(Capability::WorkgroupMemoryExplicitLayoutKHR) {
            return SharedLayout::NoBlocks;
        }
        // This holds the ids of blocks, of the groups that make blocks, and of pointers to blocks.
        let mut blocks = FxHashSet::default();
        let (mut has_block, mut has_other, mut offset) = (false, false, self.offset);
        while let Ok((instruction, next)) = Instruction::at(self.words, offset) {
            match (instruction.opcode, instruction.rest) {
                (Opcode::Decorate, &[id, BLOCK]) => _ = blocks.insert(id),
                (Opcode::GroupDecorate, [group, ids @ ..]) if blocks.contains(group) => blocks.extend(ids),
                (Opcode::TypePointer, &[id, _, pointee]) if blocks.contains(&pointee) => {
                    _ = blocks.insert(id)
                }
                (Opcode::Variable, &[ty, _, WORKGROUP, ..]) if !blocks.contains(&ty) => has_other = true,
                (Opcode::Variable | Opcode::UntypedVariableKHR, &[_, _, WORKGROUP, ..]) => has_block = true,
                (Opcode::Function, _) => break,
                _ => {}
            }
            offset = next;
        }
        match (has_block, has_other) {
            (false, _) => SharedLayout::NoBlocks,
            (true, false) => SharedLayout::AllBlocks,
            (true, true) => SharedLayout::Mixed,
        }
    }
}
