//! Reads imports and exports.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Decoration, DecorationKind, Error, Function, Linkage, LinkageKind};

use crate::binary::{Instruction, Result};
use crate::ids::IdKind;
use crate::reader::{Reader, ResultId};

impl Reader<'_> {
    /// Decodes the operands of `LinkageAttributes`.
    #[cold]
    pub(crate) fn linkage(&self, mut operands: Instruction) -> Result<Decoration> {
        ensure!(self.module.may_have_linkage(), "LinkageAttributes needs the Linkage capability");
        let (name, [number]) = (operands.string()?, operands.last_words()?);
        let kind = LinkageKind::ALL.get(number as usize);
        let kind = *kind.ok_or_else(|| Error::unsupported(format!("the linkage type {number}")))?;
        Ok(Linkage::new(name, kind).into())
    }

    /// Finishes a function that has no blocks.
    #[cold]
    pub(crate) fn imported_function(&mut self, function: Function, parameters: &[ResultId]) -> Result<()> {
        let linkage = self.module[function].linkage().filter(|linkage| linkage.kind == LinkageKind::Import);
        let linkage =
            linkage.ok_or_else(|| Error::invalid("a function that has no body must be imported"))?;
        for (index, parameter) in parameters.iter().enumerate() {
            let value = self.module.parameters(self.module[function].body())[index];
            self.annotate_value(parameter.id, value)?;
            self.ids.define(parameter.id, IdKind::Nothing)?;
        }
        self.module.set_function_linkage(function, linkage);
        Ok(())
    }

    /// Checks each symbol of a module that has been read, whose declarations start at `offset`.
    ///
    /// A library needs no entry point and no function, so only its symbols can show that it has been cut short.
    #[cold]
    pub(super) fn check_symbols(&mut self, mut offset: usize) -> Result<()> {
        while offset < self.words.len() {
            let (instruction, next) = self.visit(offset)?;
            match (instruction.opcode, instruction.rest) {
                (Opcode::Function, _) => break,
                (Opcode::Decorate, &[id, kind, ..]) if kind == DecorationKind::LinkageAttributes.0 => {
                    let target = self.ids.get(id).kind;
                    let fits = matches!(
                        target,
                        IdKind::Function(_) | IdKind::Variable(..) | IdKind::DecorationGroup
                    );
                    ensure!(fits, "%{id} has linkage, and is neither a function nor a variable");
                }
                _ => {}
            }
            offset = next;
        }
        self.offset = self.words.len();
        self.module.iter_functions().try_for_each(|function| self.module.validate_linkage(function))
    }
}
