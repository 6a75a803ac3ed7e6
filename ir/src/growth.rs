//! The bound on how far passes may grow a module.
//!
//! A few nested types can stand for billions of scalars, and a pass that takes such a value apart makes an instruction
//! for each. The limit is for the whole module, since many operations that each stayed within a limit of their own
//! could still exhaust memory together.

use crate::{Error, Module, Type};

/// What any module may grow by. Code of this size takes about 128 MiB.
const FIRST_ALLOWANCE: usize = 1 << 19;
const ALLOWANCE_PER_INSTRUCTION: usize = 8;

/// A limit on the work of one pass, so that a small hostile module gives an error and not an exhausted machine.
///
/// Make one when the pass starts, and [`check`](Self::check) it in each loop whose length the input decides. Every new
/// instruction counts against it. Work that adds no instruction is counted with [`spend`](Self::spend). The limit is the
/// module's [own](Module::set_instruction_limit), which all passes share, or else the [default](Self::default_for) for its
/// present size.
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
    limit: usize,
    /// The limit, less the work that has been spent.
    ceiling: usize,
}

impl GrowthLimit {
    /// The limit for a pass that starts on this module.
    pub fn of(module: &Module) -> Self {
        let limit = module.instruction_limit().unwrap_or_else(|| Self::default_for(module));
        Self { limit, ceiling: limit }
    }

    /// How many instructions a module of this size may come to hold. It is far above what real shaders need.
    pub fn default_for(module: &Module) -> usize {
        FIRST_ALLOWANCE + (1 + ALLOWANCE_PER_INSTRUCTION) * module.inst_count()
    }

    /// How many more instructions the module may be given.
    pub fn room(self, module: &Module) -> usize {
        self.ceiling.saturating_sub(module.inst_count())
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
            "growing the module past its limit of {} instructions or parts",
            self.limit
        ))
    }
}
