//! The validator. Each error names the instruction or declaration, and the rule that it breaks.

mod alu;
mod declarations;
pub(crate) mod instruction;
pub(crate) mod interface;
mod linkage;
pub(crate) mod memory;
mod structure;

use crate::analysis::CallGraph;
use crate::{Error, Inst, Module, Op, Type};

/// Builds the error out of line, so that a check that passes costs only a few machine instructions.
#[cold]
#[inline(never)]
pub(crate) fn broken(rule: std::fmt::Arguments) -> Error {
    Error::invalid(rule.to_string())
}

impl Module {
    /// Checks every rule of the IR, and the [properties](Module::properties) that the module claims.
    ///
    /// Passes may assume a valid module, and must leave one.
    pub fn validate(&self) -> Result<(), Error> {
        self.validate_debug_info()?;
        let mut types = declarations::TypeChecker::default();
        structure::check_code(self, &mut types)?;
        declarations::check(self, &mut types)?;
        self.iter_functions().try_for_each(|function| self.validate_linkage(function))?;
        CallGraph::new(self).callees_first(self.functions()).map(drop)
    }

    /// Checks one instruction's operands and results against its op, but not its place in the code.
    ///
    /// A reader calls this as it goes, so that it can give the error a place in its own input.
    pub fn validate_inst(&self, inst: Inst) -> Result<(), Error> {
        instruction::check(self, inst)
    }

    /// Checks operand and result types against an op, before such an instruction is inserted in a function.
    #[inline(always)]
    pub fn validate_signature(&self, op: Op, operands: &[Type], results: &[Type]) -> Result<(), Error> {
        instruction::check_signature(self, op, operands, results)
    }

    /// Checks one type, but not those inside it. The caller adds the place to the error.
    pub fn validate_type(&self, ty: Type) -> Result<(), Error> {
        declarations::check_type(self, ty)
    }

    /// Checks one variable's declaration, but not its type. The caller adds the place to the error.
    pub fn validate_variable(&self, variable: crate::Variable) -> Result<(), Error> {
        declarations::check_variable(self, variable)
    }

    /// Checks what one function says of its linkage.
    pub fn validate_linkage(&self, function: crate::Function) -> Result<(), Error> {
        linkage::check_function(self, function)
            .map_err(|error| error.at(format!("function {:?}", self[function].name)))
    }

    /// Checks one entry point. The caller adds the place to the error.
    pub fn validate_entry_point(&self, entry: &crate::EntryPoint) -> Result<(), Error> {
        declarations::check_entry_point(self, entry)
    }
}
