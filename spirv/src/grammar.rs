//! SPIR-V's grammar, found by indexing or hashing rather than by rspirv's linear search.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, OperandKind};
use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

type Grammar = &'static Instruction<'static>;

static BY_OPCODE: LazyLock<FxHashMap<Opcode, Grammar>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opcode, grammar)).collect());

static BY_NAME: LazyLock<FxHashMap<&str, Grammar>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opname, grammar)).collect());

/// The opcodes of the core, by number. Those of extensions are far apart.
static CORE_OPCODES: LazyLock<[Option<Opcode>; 512]> =
    LazyLock::new(|| std::array::from_fn(|number| Opcode::from_u32(number as u32)));

/// The opcode with that number.
#[inline]
pub fn opcode(number: u32) -> Option<Opcode> {
    CORE_OPCODES.get(number as usize).copied().unwrap_or_else(|| Opcode::from_u32(number))
}

/// The grammar of an opcode.
pub fn of(opcode: Opcode) -> Option<Grammar> {
    BY_OPCODE.get(&opcode).copied()
}

/// The grammar of the instruction with that name, which lacks the leading `Op`.
pub fn named(name: &str) -> Option<Grammar> {
    BY_NAME.get(name).copied()
}

/// Whether the instruction has a result type, and whether it has a result id.
pub fn has_type_and_result(grammar: Grammar) -> (bool, bool) {
    let has = |kind| grammar.operands.iter().take(2).any(|operand| operand.kind == kind);
    (has(OperandKind::IdResultType), has(OperandKind::IdResult))
}
