//! The bound on how far one pass may grow a module.
//!
//! A few nested types can stand for billions of parts, and one operation on them is an instruction for each. The
//! bound is for the whole module, since many operations that each kept to one of their own would still multiply.

use crate::{Error, Module, Type};

/// What a pass may add to any module.
const FIRST_ALLOWANCE: usize = 1 << 19;
const ALLOWANCE_PER_INSTRUCTION: usize = 256;
/// SPIR-V could not number more. It also keeps the allowances of successive passes from multiplying.
const LARGEST_ALLOWANCE: usize = 1 << 22;

/// What is left of a pass's allowance, which new instructions use up, and so do the parts that it visits.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    allowance: usize,
    /// The count of instructions past which the module is refused.
    ceiling: usize,
}

impl Growth {
    /// The allowance for a pass that starts on this module.
    pub fn of(module: &Module) -> Self {
        let count = module.inst_count();
        let allowance =
            LARGEST_ALLOWANCE.min(FIRST_ALLOWANCE + ALLOWANCE_PER_INSTRUCTION.saturating_mul(count));
        Self { allowance, ceiling: count + allowance }
    }

    /// Refuses a module that has grown too far.
    #[inline]
    pub fn check(self, module: &Module) -> Result<(), Error> {
        if module.inst_count() > self.ceiling { Err(self.refusal()) } else { Ok(()) }
    }

    /// The same, before a visit to a part of an aggregate. An empty struct adds no code, but it takes time.
    #[inline]
    pub fn visit(&mut self, module: &Module) -> Result<(), Error> {
        self.spend(module, 1)
    }

    /// The same, for that many parts, or operands that instructions are about to gain.
    #[inline]
    pub fn spend(&mut self, module: &Module, count: usize) -> Result<(), Error> {
        self.ceiling = self.ceiling.saturating_sub(count);
        self.check(module)
    }

    /// Visits each member of a type at any depth, so that one with too many is refused before any code is made.
    pub fn visit_members(&mut self, module: &Module, ty: Type) -> Result<(), Error> {
        let types = module.types();
        self.visit(module)?;
        types
            .members(types.without_arrays(ty))
            .iter()
            .try_for_each(|member| self.visit_members(module, member.ty))
    }

    #[cold]
    fn refusal(self) -> Error {
        Error::unsupported(format!(
            "growing the module by more than {} instructions or parts",
            self.allowance
        ))
    }
}
