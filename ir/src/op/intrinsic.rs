//! Intrinsics: operations that have no variant in [`Op`]. The IR knows only their name, their effects
//! and perhaps their signature, which each module lists in a table.

use super::{Effects, Signature, Traits};
use crate::{Argument, Inst, Modes, Module, Name, Op};

bitflags::bitflags! {
    /// What an intrinsic does with one pointer operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct PointerUse: u32 {
        /// It may read through it, also beyond the pointee.
        const READ = 1;
        /// It may write through it, also beyond the pointee.
        const WRITE = 2;
        /// Lowering may hand it a `pointer_at` in its place. Without this, lowering refuses the pointer.
        const ADDRESS = 4;
    }
}

/// A row in a module's table of intrinsics. Drivers declare their own with
/// [`Module::declare_intrinsic`](crate::Module::declare_intrinsic).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct IntrinsicData {
    /// Its name. Those from SPIR-V are `spv.` and the opcode, or `ext.` and the instruction set.
    pub name: Name,
    /// Its fixed arguments, with an [`Argument::Operand`] in the place of each operand.
    pub arguments: Vec<Argument>,
    /// What it does, apart from what goes through its pointer operands.
    pub effects: Effects,
    /// What it does through each operand that is a pointer. Past the end of the list: anything.
    pub pointers: Vec<PointerUse>,
    /// The types that it takes and gives, if it works lane by lane. Without one, any types are valid.
    pub signature: Option<Signature>,
}

impl IntrinsicData {
    /// An intrinsic with that many operands and no fixed argument.
    pub fn new(name: impl Into<Name>, operand_count: usize, effects: Effects) -> Self {
        let arguments = vec![Argument::Operand; operand_count];
        Self { name: name.into(), arguments, effects, pointers: Vec::new(), signature: None }
    }

    /// Whether it is like an ALU op: it has a signature, and is a pure function of its operands that never traps.
    pub fn is_alu(&self) -> bool {
        let harmless = Traits::COMMUTATIVE | Traits::UNIFORM | Traits::KEEPS_UNIFORM;
        self.signature.is_some()
            && Effects { traits: self.effects.traits - harmless, ..self.effects } == Effects::PURE
    }

    /// Whether it is from one of SPIR-V's `NonSemantic` instruction sets, which a driver may ignore.
    pub fn is_non_semantic(&self) -> bool {
        self.name.starts_with("ext.NonSemantic.")
    }

    /// How many operands an instruction of it has.
    pub fn operand_count(&self) -> usize {
        self.arguments.iter().filter(|&argument| *argument == Argument::Operand).count()
    }

    /// What it does through the operand at `index`, if that is a pointer.
    pub fn pointer_use(&self, index: usize) -> PointerUse {
        self.pointers.get(index).copied().unwrap_or(PointerUse::READ | PointerUse::WRITE)
    }
}

impl Module {
    /// The [name](IntrinsicData::name) of the intrinsic that an instruction is, if it is one.
    #[inline]
    pub fn intrinsic_name(&self, inst: Inst) -> Option<&str> {
        if let Op::Intrinsic(row) = self.op(inst) { Some(&self[row].name) } else { None }
    }

    /// Whether an instruction is a [non-semantic](IntrinsicData::is_non_semantic) intrinsic.
    #[inline]
    pub fn is_non_semantic(&self, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Intrinsic(row) if self[row].is_non_semantic())
    }
}

impl Effects {
    /// The effects of an instruction that nothing is known of.
    pub const UNKNOWN: Self = Self {
        traits: Traits::SIDE_EFFECT.union(Traits::CONVERGENT).union(Traits::MAY_TRAP),
        reads: Modes::all(),
        writes: Modes::all(),
    };
}
