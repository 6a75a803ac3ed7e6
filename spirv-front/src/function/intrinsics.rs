//! Reads instructions that have no op of their own in the IR, as intrinsics.
//!
//! SPIR-V's grammar says which operands are ids. Those that are values become the intrinsic's operands, and the
//! rest become fixed arguments in its declaration.

use rspirv::grammar::{OperandKind, OperandQuantifier};
use rspirv::spirv::{GlslStd450Op, MemoryAccess, Op as Opcode};
use tepui_ir::{
    Argument, Effects, Error, ImageOperands, IntrinsicData, Op, OpaqueType, Traits, Type, Values,
};
use tepui_spirv::intrinsics::{self, CORE_PREFIX, EXTENDED_PREFIX, GLSL, Row};
use tepui_spirv::newer;

use super::ScopeId;
use super::memory::ALIAS_SCOPES;
use super::recursion::CallDirections;
use crate::binary::{Instruction, Result};
use crate::ids::{ExtendedSet, IdKind};
use crate::reader::{Reader, ResultId};
use crate::refused::{check_is_supported, misplaced};

#[inline]
pub(super) fn has_result_type(instruction: Instruction) -> bool {
    use Opcode::{CompositeConstruct, CompositeInsert, VectorShuffle};
    matches!(instruction.opcode, CompositeConstruct | CompositeInsert | VectorShuffle)
        || instruction.grammar().has_type_and_result().0
}

/// An operand as the grammar reads it.
enum RawOperand {
    Id(u32),
    Fixed(Argument),
}

/// The name of an instruction, and the operands that follow its result.
fn parse(mut instruction: Instruction) -> Result<(&'static str, Vec<RawOperand>)> {
    use OperandKind::*;
    let grammar = instruction.grammar();
    let literal = |word| RawOperand::Fixed(Argument::Literal(word));
    let mut parsed = Vec::new();
    for operand in grammar.operands.iter().filter(|operand| !matches!(operand.kind, IdResultType | IdResult))
    {
        let mut is_due = operand.quantifier == OperandQuantifier::One || !instruction.rest.is_empty();
        while is_due {
            match operand.kind {
                IdRef | IdScope | IdMemorySemantics => parsed.push(RawOperand::Id(instruction.word()?)),
                LiteralString => parsed.push(RawOperand::Fixed(Argument::Text(instruction.string()?))),
                PairLiteralIntegerIdRef
                | PairIdRefLiteralInteger
                | PairIdRefIdRef
                | Decoration
                | ExecutionMode
                | LoopControl
                | LiteralContextDependentNumber
                | LiteralSpecConstantOpInteger => {
                    return Err(Error::invalid("this instruction cannot stand here"));
                }
                kind => {
                    let word = instruction.word()?;
                    let (literals, ids) = parameters_of(kind, word);
                    let hints = if kind == MemoryAccess { word & ALIAS_SCOPES.bits() } else { 0 };
                    parsed.push(literal(word & !hints));
                    for index in 0..literals + ids {
                        let word = instruction.word()?;
                        parsed.push(if index < literals { literal(word) } else { RawOperand::Id(word) });
                    }
                    parsed.truncate(parsed.len() - hints.count_ones() as usize);
                }
            }
            is_due = operand.quantifier == OperandQuantifier::ZeroOrMore && !instruction.rest.is_empty();
        }
    }
    instruction.finish().map(|()| (grammar.name, parsed))
}

/// How many literals, and then how many ids, follow a mask.
fn parameters_of(kind: OperandKind, mask: u32) -> (usize, usize) {
    let count = |bits: u32| (mask & bits).count_ones() as usize;
    let without_parameter =
        MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    match kind {
        OperandKind::MemoryAccess => {
            (count(MemoryAccess::ALIGNED.bits()), count(!(without_parameter | MemoryAccess::ALIGNED).bits()))
        }
        OperandKind::ImageOperands => (0, ImageOperands::from_bits_truncate(mask).operand_count()),
        OperandKind::TensorAddressingOperands => (0, count(!0)),
        OperandKind::TensorOperands => (0, count(0b1110)),
        _ => (0, 0),
    }
}

impl<'w> Reader<'w> {
    /// The name and arguments of an instruction whose ids are all fixed before any code runs.
    pub(crate) fn fixed_arguments(&self, instruction: Instruction) -> Result<(&'static str, Vec<Argument>)> {
        let (name, parsed) = parse(instruction)?;
        let argument = |parsed| match parsed {
            RawOperand::Id(id) => self.argument(id),
            RawOperand::Fixed(argument) => Ok(argument),
        };
        Ok((name, parsed.into_iter().map(argument).collect::<Result<_>>()?))
    }

    pub(crate) fn core_intrinsic(
        &mut self,
        result: Option<ResultId>,
        instruction: Instruction,
    ) -> Result<()> {
        check_is_supported(instruction)?;
        let (opcode, row) = (instruction.opcode, intrinsics::core(instruction.grammar()));
        let is_declaration = opcode.is_type()
            || opcode.is_constant()
            || opcode.is_annotation()
            || opcode.is_debug()
            || opcode == Opcode::SamplerImageAddressingModeNV
            || matches!(instruction.number, newer::CONSTANT_DATA | newer::SPEC_CONSTANT_DATA);
        let is_structure = (opcode as u32) <= Opcode::ArrayLength as u32 && opcode != Opcode::CopyMemorySized;
        if is_declaration || is_structure || opcode.is_control_flow() {
            return Err(misplaced(instruction, "here"));
        }
        let (name, parsed) = parse(instruction)?;
        self.intrinsic(result, format!("{CORE_PREFIX}{name}"), row, parsed)
    }

    /// An instruction that would be an op or a constant if its types were not opaque.
    pub(crate) fn pure_intrinsic(&mut self, result: ResultId, instruction: Instruction) -> Result<()> {
        let (name, parsed) = parse(instruction)?;
        // Arithmetic on a cooperative matrix is the whole subgroup's, so it stays under its control flow.
        let effects =
            if self.flow.function.is_some() { Effects::new(Traits::CONVERGENT) } else { Effects::PURE };
        self.intrinsic(Some(result), format!("{CORE_PREFIX}{name}"), (effects, &[]), parsed)
    }

    pub(super) fn is_debug_info(&self, instruction: Instruction) -> bool {
        let set = instruction.rest.get(2).map(|&set| self.ids.get(set).kind);
        matches!(set, Some(IdKind::ExtendedSet(ExtendedSet::ShaderDebugInfo | ExtendedSet::OtherDebugInfo)))
    }

    /// Reads an `OpExtInst`, in a function or outside one.
    #[inline]
    pub(crate) fn extended(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let mut result = self.result_id(&mut instruction)?;
        let [set, number] = instruction.words()?;
        let IdKind::ExtendedSet(set) = self.ids.get(set).kind else {
            return Err(self.ids.is_not(set, "an extended instruction set"));
        };
        let name = match set {
            ExtendedSet::ShaderDebugInfo => return self.debug_info(result.id, number, instruction),
            ExtendedSet::OtherDebugInfo => return self.ids.define(result.id, IdKind::Nothing).map(drop),
            ExtendedSet::Other(name) => self.strings[name as usize].clone(),
            ExtendedSet::OpenCl if self.opencl_std(result, number, instruction.rest)? => return Ok(()),
            ExtendedSet::OpenCl => tepui_spirv::opencl::SET.into(),
            ExtendedSet::Glsl => {
                let op = GlslStd450Op::from_u32(number)
                    .ok_or_else(|| Error::unsupported(format!("instruction {number} of GLSL.std.450")))?;
                ensure!(self.flow.function.is_some(), "it must be in a function");
                if self.glsl(result, op, instruction.rest)? {
                    return Ok(());
                }
                GLSL.into()
            }
        };
        let is_dropped = |&id: &u32| match self.ids.get(id).kind {
            IdKind::Undefined => instruction.opcode == Opcode::ExtInstWithForwardRefsKHR,
            kind => {
                matches!(kind, IdKind::Label(_) | IdKind::Nothing | IdKind::Debug(_) | IdKind::FunctionType)
            }
        };
        if name.starts_with("NonSemantic.") && instruction.rest.iter().any(is_dropped) {
            return self.ids.define(result.id, IdKind::Nothing).map(drop);
        }
        let mut row = intrinsics::extended(&name, number);
        if self.flow.function.is_none() {
            // Module-level instructions, such as clspv's reflection, may name one another. So each needs a value
            // even if its type is `void`.
            row.0 = Effects::new(Traits::PURE | Traits::SIDE_EFFECT);
            let void = OpaqueType::new(format!("{CORE_PREFIX}TypeVoid"), Vec::new());
            result.ty =
                if result.ty == Type::VOID { self.module.types_mut().opaque(void) } else { result.ty };
        }
        let ids = instruction.rest.iter().map(|&id| RawOperand::Id(id));
        let parsed = std::iter::once(RawOperand::Fixed(Argument::Literal(number))).chain(ids).collect();
        self.intrinsic(Some(result), format!("{EXTENDED_PREFIX}{name}"), row, parsed)
    }

    fn intrinsic(
        &mut self,
        result: Option<ResultId>,
        name: String,
        (effects, uses): Row,
        parsed: Vec<RawOperand>,
    ) -> Result<()> {
        let mut row = IntrinsicData::new(name, 0, effects);
        row.pointers = uses.to_vec();
        let mut operands = Values::new();
        for each in parsed {
            row.arguments.push(match each {
                RawOperand::Id(id) if self.is_operand(id) => {
                    let info = self.value_info(id)?;
                    let pointer = self.module.types().as_pointer(info.declared);
                    let is_untyped = pointer.is_some_and(|it| it.pointee == Type::VOID);
                    operands.push(if is_untyped { self.as_declared(info)? } else { info.value });
                    Argument::Operand
                }
                RawOperand::Id(id) => self.argument(id)?,
                RawOperand::Fixed(argument) => argument,
            });
        }
        if row.arguments.iter().any(|argument| matches!(argument, Argument::Function(_))) {
            self.flow.calls = CallDirections::UNKNOWN;
        }
        let op = Op::Intrinsic(self.module.declare_intrinsic(row));
        match result {
            Some(result) if result.ty != Type::VOID => self.emit_result(result, op, &operands),
            _ => {
                self.emit(op, &operands, &[])?;
                result.map_or(Ok(()), |result| self.ids.define(result.id, IdKind::Nothing).map(drop))
            }
        }
    }

    fn is_operand(&self, id: u32) -> bool {
        match self.ids.get(id).kind {
            IdKind::Value(_) => true,
            IdKind::Variable(..) => self.scopes.current() != ScopeId::MODULE,
            _ => false,
        }
    }
}
