//! Reads functions.
//!
//! A first scan ([`blocks`]) declares every function and finds its blocks. Each function is then translated in the
//! order of its control flow ([`control`]), one instruction at a time, straight into the IR's tree of regions. A
//! value that is used outside the region that defines it is made visible there when the use is read ([`scopes`]).
//! A kernel's functions need not be structured, and go through the structurizer instead ([`unstructured`]).

mod blocks;
mod branches;
mod computation;
mod control;
pub(crate) mod hlsl;
mod intrinsics;
mod loops;
mod memory;
mod opencl_std;
mod pointers;
mod recursion;
mod scopes;
mod strides;
mod switch;
mod unstructured;

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Capability, Error, Location, Op, Type, Values};

pub(crate) use blocks::FlowState;
pub(crate) use scopes::{ScopeId, Scopes};

use crate::binary::{Instruction, Result};
use crate::ids::IdKind;
use crate::reader::Reader;
use blocks::ScannedFunction;

impl<'w> Reader<'w> {
    /// Reads the functions, the first of which is at `offset`.
    pub(crate) fn functions(&mut self, offset: usize) -> Result<()> {
        for scanned in self.scan_functions(offset)? {
            self.function(&scanned)?;
        }
        (self.flow.function, self.location, self.offset) = (None, None, self.words.len());
        Ok(())
    }

    fn function(&mut self, scanned: &ScannedFunction) -> Result<()> {
        let body = self.module[scanned.function].body();
        self.flow.function = Some(scanned.function);
        self.flow.calls.first.get_or_insert(scanned.function);
        self.scopes.open_region(body)?;
        for (index, &parameter) in scanned.parameters.iter().enumerate() {
            self.bind(parameter, self.module.parameters(body)[index])?;
        }
        if self.module.is_kernel() {
            self.copy_by_value_parameters(&scanned.parameters)?;
        }
        // Most functions of a kernel are one block, which is a tree already.
        self.flow.is_unstructured =
            self.module.environment().has(Capability::Kernel) && self.branches(scanned.entry)?;
        match self.flow.is_unstructured {
            true => self.read_graph(scanned.function, scanned.entry)?,
            false => self.read_body(scanned.entry)?,
        }
        self.scopes.close_region();
        Ok(())
    }

    /// Reads an instruction that is neither a phi, a merge nor a terminator.
    #[inline(always)]
    fn instruction(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        use Opcode::*;
        match instruction.opcode {
            Load => self.load(instruction),
            Store => self.store(instruction),
            CompositeExtract => {
                let result = self.result_id(&mut instruction)?;
                self.extract(result, instruction)
            }
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.access_chain(instruction)
            }
            UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR => self.access_chain(instruction),
            UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR => self.access_chain(instruction),
            ExtInst | ExtInstWithForwardRefsKHR => self.extended(instruction),
            Variable | UntypedVariableKHR => self.variable(instruction),
            FunctionCall => self.call(instruction),
            CopyMemory => self.copy_memory(instruction),
            AtomicStore => self.atomic(None, instruction),
            ControlBarrier | MemoryBarrier => self.barrier(instruction),
            ImageWrite => self.image(None, instruction),
            DemoteToHelperInvocation => self.emit(Op::Demote, &[], &[]).map(drop),
            Undef => self.constant(instruction),
            Line => {
                let [file, line, column] = instruction.last_words()?;
                let location = Location::new(self.string(file)?, line, column);
                if self.module.has_debug_info() {
                    self.set_line(location);
                } else {
                    self.location = Some(self.module.intern_location(location));
                }
                Ok(())
            }
            NoLine if self.module.has_debug_info() => {
                self.set_line(Location::new("", 0, 0));
                Ok(())
            }
            NoLine => {
                self.location = None;
                Ok(())
            }
            Nop => Ok(()),
            // They only say that a local's contents are undefined, which nothing can rely on.
            LifetimeStart | LifetimeStop if self.module.is_kernel() => Ok(()),
            AtomicFlagClear if self.module.is_kernel() => self.atomic_flag(None, instruction),
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => {
                self.ids.define(instruction.word()?, IdKind::Nothing).map(drop)
            }
            Phi => Err(Error::invalid("a phi must come first in its block")),
            opcode => {
                let alu = computation::alu_op(opcode);
                if alu.is_none() && !intrinsics::has_result_type(instruction) {
                    return self.core_intrinsic(None, instruction);
                }
                let result = self.result_id(&mut instruction)?;
                match (alu, instruction.rest) {
                    (Some(op), &[a, b]) if op.result_count() == 1 && !self.has_opaque_types => {
                        self.binary_alu(result, op, [a, b])
                    }
                    _ => self.computation(result, instruction),
                }
            }
        }
    }

    #[inline(never)]
    fn call(&mut self, mut instruction: Instruction) -> Result<()> {
        let result = self.result_id(&mut instruction)?;
        let callee = self.ids.function(instruction.word()?)?;
        self.flow.calls.add(self.flow.function, callee);
        let parameters = Values::from(self.module.parameters(self.module[callee].body()));
        ensure!(
            parameters.len() == instruction.rest.len(),
            "the callee takes {} arguments",
            parameters.len()
        );
        let mut arguments = Values::new();
        for (&id, &parameter) in instruction.rest.iter().zip(&parameters) {
            let (info, wanted) = (self.value_info(id)?, self.module.type_of(parameter));
            let fits = self.module.type_of(info.value) == wanted;
            arguments.push(if fits { info.value } else { self.mismatched_argument(info, wanted)? });
        }
        if result.ty != Type::VOID {
            return self.emit_result(result, Op::Call(callee), &arguments);
        }
        self.emit(Op::Call(callee), &arguments, &[])?;
        self.ids.define(result.id, IdKind::Nothing).map(drop)
    }
}
