//! The bound on how far one pass may grow a module.
//!
//! A few nested types can stand for billions of scalars, and a pass that takes such a value apart makes an instruction
//! for each. The limit is for the whole module, since many operations that each stayed within a limit of their own
//! could still exhaust memory together.

use crate::{Error, Module, Type};

/// What a pass may add to any module.
const FIRST_ALLOWANCE: usize = 1 << 19;
const ALLOWANCE_PER_INSTRUCTION: usize = 256;
/// SPIR-V's limit on ids. The cap also keeps the allowances of successive passes from multiplying.
const LARGEST_ALLOWANCE: usize = 1 << 22;

/// A limit on the work of one pass, so that a small hostile module gives an error and not an exhausted machine.
///
/// Make one when the pass starts, and [`check`](Self::check) it in each loop whose length the input decides. Every new
/// instruction counts against it. Work that adds no instruction is counted with [`spend`](Self::spend). The limit grows
/// with the module, and is far above what real shaders need.
///
/// ```
/// use tepui_ir::{GrowthLimit, Module};
///
/// let module = Module::parse("tepui 1 fn @main() { return }")?;
/// let mut limit = GrowthLimit::of(&module);
/// assert!(limit.spend(&module, 1000).is_ok());
/// assert!(limit.spend(&module, 1 << 30).is_err());
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GrowthLimit {
    allowance: usize,
    /// The count of instructions past which the module is refused.
    ceiling: usize,
}

impl GrowthLimit {
    /// The limit for a pass that starts on this module.
    pub fn of(module: &Module) -> Self {
        let count = module.inst_count();
        let allowance =
            LARGEST_ALLOWANCE.min(FIRST_ALLOWANCE + ALLOWANCE_PER_INSTRUCTION.saturating_mul(count));
        Self { allowance, ceiling: count + allowance }
    }

    /// Returns an error if the instructions added so far, and the work spent, exceed the limit.
    #[inline]
    pub fn check(self, module: &Module) -> Result<(), Error> {
        if module.inst_count() > self.ceiling { Err(self.refusal()) } else { Ok(()) }
    }

    /// Spends one unit, for visiting a member or an element. A visit to an empty struct adds no code, but takes time.
    #[inline]
    pub fn visit(&mut self, module: &Module) -> Result<(), Error> {
        self.spend(module, 1)
    }

    /// Counts that many units of work, such as operands about to be added, and then [checks](Self::check) the limit.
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
