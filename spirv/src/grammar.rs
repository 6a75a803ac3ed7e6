//! SPIR-V's grammar: rspirv's table, and the rows that [`newer`] adds to it.
//!
//! Rows are found by indexing or hashing, rather than by rspirv's linear search.

use std::sync::LazyLock;

use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind};
use rspirv::spirv::{self, Op as Opcode};
use rustc_hash::FxHashMap;
use tepui_ir::Capability;

use crate::newer;

/// Stands for every opcode that rspirv's enumeration lacks, so that a `match` on opcodes sends those to its last
/// arm. SPIR-V reserves this opcode and forbids its use, so no other arm names it.
pub const UNLISTED: Opcode = Opcode::ImageSparseSampleProjDrefExplicitLod;

/// The grammar of one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Grammar {
    /// Its name, without the leading `Op`.
    pub name: &'static str,
    /// Its opcode.
    pub number: u32,
    /// Its operands, with the result type and the result id.
    pub operands: &'static [LogicalOperand],
}

impl Grammar {
    /// Its opcode in rspirv's enumeration, or else [`UNLISTED`].
    pub fn opcode(self) -> Opcode {
        Opcode::from_u32(self.number).unwrap_or(UNLISTED)
    }

    /// Whether it has a result type, and whether it has a result id.
    pub fn has_type_and_result(self) -> (bool, bool) {
        let has = |kind| self.operands.iter().take(2).any(|operand| operand.kind == kind);
        (has(OperandKind::IdResultType), has(OperandKind::IdResult))
    }

    /// The capabilities of which it needs one.
    pub fn capabilities(self) -> impl Iterator<Item = Capability> {
        let newer = newer::INSTRUCTIONS.iter().filter(move |row| row.0.number == self.number);
        let listed = LISTED.get(&self.number).into_iter().flat_map(|row| row.capabilities);
        listed.map(|&it| Capability(it as u32)).chain(newer.flat_map(|row| row.1).copied())
    }

    /// The extensions of which it needs one, unless its capability brings that.
    pub fn extensions(self) -> &'static [&'static str] {
        LISTED.get(&self.number).map_or(&[], |row| row.extensions)
    }

    fn of_listed(row: &'static Instruction<'static>) -> Self {
        Self { name: row.opname, number: row.opcode as u32, operands: row.operands }
    }
}

static LISTED: LazyLock<FxHashMap<u32, &'static Instruction<'static>>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|row| (row.opcode as u32, row)).collect());

static BY_NAME: LazyLock<FxHashMap<&str, Grammar>> = LazyLock::new(|| {
    let rows = INSTRUCTION_TABLE.iter().map(Grammar::of_listed);
    rows.chain(newer::INSTRUCTIONS.iter().map(|row| row.0)).map(|row| (row.name, row)).collect()
});

/// The opcodes of the core, by number. Those of extensions are far apart.
static CORE_OPCODES: LazyLock<[Option<Opcode>; 512]> =
    LazyLock::new(|| std::array::from_fn(|number| Opcode::from_u32(number as u32)));

/// The opcode with that number, which is [`UNLISTED`] if it is newer than rspirv.
#[inline]
pub fn opcode(number: u32) -> Option<Opcode> {
    CORE_OPCODES.get(number as usize).copied().unwrap_or_else(|| of(number).map(Grammar::opcode))
}

/// The grammar of the opcode with that number.
pub fn of(number: u32) -> Option<Grammar> {
    let newer = newer::INSTRUCTIONS.binary_search_by_key(&number, |row| row.0.number).ok();
    let newer = newer.map(|index| newer::INSTRUCTIONS[index].0);
    newer.or_else(|| LISTED.get(&number).copied().map(Grammar::of_listed))
}

/// The grammar of the instruction with that name, which lacks the leading `Op`.
pub fn named(name: &str) -> Option<Grammar> {
    BY_NAME.get(name).copied()
}

/// The extensions that bring a capability. It needs one of them, if there are any.
pub fn extensions_of(capability: Capability) -> Vec<&'static str> {
    match spirv::Capability::from_u32(capability.0) {
        Some(listed) => Operand::Capability(listed).required_extensions(),
        None => newer::extension_of(capability).into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_newer_instruction_is_found_by_number_and_by_name() {
        for (row, _) in newer::INSTRUCTIONS {
            assert_eq!(of(row.number).map(|found| found.operands), Some(row.operands), "{}", row.name);
            assert_eq!(named(row.name).map(|found| found.operands), Some(row.operands), "{}", row.name);
            assert!(row.capabilities().all(|needed| !extensions_of(needed).is_empty()), "{}", row.name);
        }
    }

    #[test]
    fn capabilities_imply_what_rspirv_says() {
        let named = (0..8192).map(Capability).filter(|capability| capability.name().is_some());
        for listed in named.filter_map(|capability| spirv::Capability::from_u32(capability.0)) {
            let implied = Operand::Capability(listed).required_capabilities();
            let implied: Vec<_> = implied.into_iter().map(|it| Capability(it as u32)).collect();
            assert_eq!(Capability(listed as u32).implied(), implied, "{listed:?}");
        }
    }
}
