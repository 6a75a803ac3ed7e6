//! Intrinsics that stand for SPIR-V instructions. The name gives the opcode, and the row the operands.

use rspirv::spirv::{MemoryAccess, Op as Opcode};
use tepui_ir::{Argument, Error, InstView, IntrinsicData, Modes, Type};
use tepui_spirv::grammar::{self, Grammar};
use tepui_spirv::intrinsics::{CORE_PREFIX, EXTENDED_PREFIX};
use tepui_spirv::newer;

use crate::section::Words;
use crate::writer::{Result, Writer};

impl<'m> Writer<'m> {
    pub(super) fn intrinsic(&mut self, inst: InstView, row: &'m IntrinsicData) -> Result<()> {
        if let Some(set) = row.name.strip_prefix(EXTENDED_PREFIX) {
            return self.extended(inst, row, set);
        }
        let grammar = row.name.strip_prefix(CORE_PREFIX).and_then(grammar::named);
        let grammar =
            grammar.ok_or_else(|| Error::unsupported(format!("the intrinsic {:?} in SPIR-V", row.name)))?;
        let mut operands = self.intrinsic_operands(inst, row, false)?;
        self.state_alignment(inst, grammar.opcode(), &mut operands)?;
        match (grammar.has_type_and_result(), inst.results()) {
            ((true, true), [_]) if grammar.opcode() == grammar::UNLISTED => {
                return self.newer_result(inst, grammar, &operands);
            }
            ((true, true), [_]) => return self.emit_result(inst, grammar.opcode(), &operands),
            ((true, true), []) if grammar.opcode() != grammar::UNLISTED => {
                self.emit_typed(grammar.opcode(), Type::VOID, &operands)?;
            }
            ((false, false), []) => self.code.add_numbered(grammar.number, [], &operands),
            _ => return Err(Error::invalid(format!("its results are not those of Op{}", grammar.name))),
        }
        Ok(())
    }

    /// Writes an instruction that has a result, and that rspirv has no opcode for.
    fn newer_result(&mut self, inst: InstView, grammar: Grammar, operands: &[u32]) -> Result<()> {
        let is_data = matches!(grammar.number, newer::CONSTANT_DATA | newer::SPEC_CONSTANT_DATA);
        if is_data {
            self.check_data_fills(inst.result_type(), operands)?;
        } else if self.at_module_level && grammar.number != newer::POISON {
            return Err(Error::unsupported(format!("Op{} on specialization constants", grammar.name)));
        }
        let (ty, id) = (self.type_id(inst.result_type())?, self.fresh_id());
        let section = if is_data || self.at_module_level { &mut self.declarations } else { &mut self.code };
        section.add_numbered(grammar.number, [ty, id], operands);
        self.define(inst, id)
    }

    /// Specialization can change the length of an array whose contents are given.
    fn check_data_fills(&self, array: Type, words: &[u32]) -> Result<()> {
        let types = self.module.types();
        if types.logical_bits(array).is_some_and(|bits| bits.div_ceil(32) != words.len() as u64) {
            let (count, array) = (words.len(), types.display(array));
            return Err(Error::invalid(format!(
                "{count} words of constant data are not the size of {array}"
            )));
        }
        Ok(())
    }

    /// An access through a device address must state its alignment, which one from a lowered buffer does not.
    fn state_alignment(&mut self, inst: InstView, opcode: Opcode, words: &mut Words) -> Result<()> {
        let mask = match opcode {
            Opcode::CooperativeVectorLoadNV => 2,
            Opcode::CooperativeVectorStoreNV => 3,
            Opcode::CooperativeMatrixLoadKHR | Opcode::CooperativeMatrixLoadNV => 3,
            Opcode::CooperativeMatrixLoadTensorNV | Opcode::CooperativeMatrixStoreTensorNV => 3,
            Opcode::CooperativeMatrixStoreKHR | Opcode::CooperativeMatrixStoreNV => 4,
            _ => return Ok(()),
        };
        let first = inst.operands().first().and_then(|&value| self.module.pointer_of(value));
        let Some(pointer) = first.filter(|pointer| pointer.modes == Modes::GLOBAL) else { return Ok(()) };
        // A stride that the layout does not need may have been left out.
        if words.len() < mask {
            words.resize(mask, self.uint(0)?);
        }
        words.resize(words.len().max(mask + 1), 0);
        if words[mask] & MemoryAccess::ALIGNED.bits() == 0 {
            words[mask] |= MemoryAccess::ALIGNED.bits();
            let types = self.module.types();
            words.insert(mask + 1, types.scalar_size(types.without_arrays(pointer.pointee)).unwrap_or(1));
        }
        Ok(())
    }

    fn extended(&mut self, inst: InstView, row: &IntrinsicData, set: &'m str) -> Result<()> {
        let result = inst.results().first();
        let operands = self.intrinsic_operands(inst, row, true)?;
        let ty = self.type_id(result.map_or(Type::VOID, |&result| self.module.type_of(result)))?;
        let (set, id) = (self.extended_set(set), self.fresh_id());
        let section = if self.at_module_level { &mut self.declarations } else { &mut self.code };
        section.add_list(Opcode::ExtInst, [ty, id, set], &operands);
        if result.is_some() { self.define(inst, id) } else { Ok(()) }
    }

    /// An extended instruction takes only ids, so its strings go through `OpString`.
    fn intrinsic_operands(
        &mut self,
        inst: InstView,
        row: &IntrinsicData,
        is_extended: bool,
    ) -> Result<Words> {
        let (module, mut words) = (self.module, Words::new());
        let operands = inst.operands();
        let mut operands = operands.iter();
        for argument in &row.arguments {
            match *argument {
                Argument::Operand => {
                    let &operand =
                        operands.next().ok_or_else(|| Error::invalid("it has too few operands"))?;
                    let is_access = module.pointer_of(operand).is_some_and(|it| it.pointee != Type::VOID);
                    words.push(if is_access { self.accessed(operand)? } else { self.value(operand)? });
                    continue;
                }
                Argument::Text(ref text) if is_extended => {
                    words.push(self.string_id(text));
                    continue;
                }
                Argument::Variable(variable) => self.references.variable(variable),
                Argument::Function(function) => self.references.function(function),
                _ => {}
            }
            self.argument(argument, &mut words)?;
        }
        Ok(words)
    }
}
