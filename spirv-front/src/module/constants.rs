//! Reads constants. Those that depend on specialization become module-level instructions.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{DecorationKind, Error, Op, Qualifiers, Type, Value, Values};
use tepui_spirv::newer;

use crate::binary::{Instruction, Result};
use crate::function::ScopeId;
use crate::ids::ValueInfo;
use crate::reader::{Reader, ResultId};
use crate::refused::{check_is_supported, misplaced};

/// The longest replicated composite that is expanded to its parts. Longer ones stay intrinsics.
const LONGEST_REPLICA: u32 = 1024;

impl<'w> Reader<'w> {
    pub(crate) fn constant(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        use Opcode::*;
        if instruction.opcode == ConstantSampler && self.module.is_kernel() {
            let result = self.result_id(&mut instruction)?;
            return self.pure_intrinsic(result, instruction);
        }
        check_is_supported(instruction)?;
        let (opcode, result) = (instruction.opcode, self.result_id(&mut instruction)?);
        let (types, ty) = (self.module.types(), result.ty);
        let value = match opcode {
            Constant | SpecConstant => {
                ensure!(types.is_scalar(ty) && ty != Type::BOOL, "its type must be an integer or a float");
                let bits = instruction.number(types.bits(ty))?;
                self.module.const_bits(ty, bits)
            }
            ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse => {
                ensure!(ty == Type::BOOL, "its type must be boolean");
                self.module.const_bool(matches!(opcode, ConstantTrue | SpecConstantTrue))
            }
            Undef => self.check_value_type(ty).map(|()| self.module.undef(ty))?,
            ConstantNull => {
                self.check_value_type(ty)?;
                self.check_variable_pointer(ty)?;
                self.module.const_zero(ty)
            }
            ConstantComposite
            | SpecConstantComposite
            | ConstantCompositeReplicateEXT
            | SpecConstantCompositeReplicateEXT => {
                return self.composite_constant(result, instruction);
            }
            SpecConstantOp => return self.computation(result, instruction.nested()?),
            ConstantSizeOfEXT => return self.pure_intrinsic(result, instruction),
            _ => return Err(misplaced(instruction, "in a shader")),
        };
        instruction.finish()?;
        let is_special = matches!(opcode, SpecConstant | SpecConstantTrue | SpecConstantFalse);
        // With no id nothing can specialize it, so it is a constant like any other.
        match is_special.then(|| self.spec_id(result.id)).transpose()?.flatten() {
            Some(spec_id) => self.emit_result(result, Op::SpecConstant(spec_id), &[value]),
            None => self.bind_constant(result, value),
        }
    }

    /// Reads an array that is given as packed words. It stays packed, as an intrinsic.
    pub(super) fn constant_data(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let result = self.result_id(&mut instruction)?;
        if instruction.number == newer::SPEC_CONSTANT_DATA && self.spec_id(result.id)?.is_some() {
            return Err(Error::unsupported(
                "OpSpecConstantDataKHR with a SpecId: constant data that the application replaces",
            ));
        }
        self.pure_intrinsic(result, instruction)
    }

    /// Makes the result id stand for a constant, which can be used anywhere.
    fn bind_constant(&mut self, ResultId { id, declared, .. }: ResultId, value: Value) -> Result<()> {
        let (scope, qualifiers) = (ScopeId::MODULE, Qualifiers::empty());
        self.bind_info(id, ValueInfo { value, scope, declared, qualifiers })
    }

    fn spec_id(&self, id: u32) -> Result<Option<u32>> {
        self.find_decoration(id, &[DecorationKind::SpecId]).map(|annotation| annotation.literal()).transpose()
    }

    fn composite_constant(&mut self, result: ResultId, instruction: Instruction<'w>) -> Result<()> {
        let Some(parts) = self.composite_parts(result.ty, instruction)? else {
            return self.pure_intrinsic(result, instruction);
        };
        let types = self.module.types();
        let is_constant_part = |(&part, index): (&Value, u32)| {
            self.module.constant(part).is_some()
                && types.part(result.ty, index) == Some(self.module.type_of(part))
        };
        if types.part_count(result.ty) != Some(parts.len() as u32)
            || !parts.iter().zip(0..).all(is_constant_part)
        {
            return self.emit_result(result, Op::Construct, &parts);
        }
        let value = self.module.const_composite(result.ty, &parts);
        self.bind_constant(result, value)
    }

    /// The parts of a composite, constant or not. `None` if it must be an intrinsic.
    pub(crate) fn composite_parts(&mut self, ty: Type, instruction: Instruction) -> Result<Option<Values>> {
        use Opcode::{CompositeConstruct, ConstantComposite, SpecConstantComposite};
        if self.module.types().as_opaque(ty).is_some() {
            return Ok(None);
        }
        if matches!(instruction.opcode, CompositeConstruct | ConstantComposite | SpecConstantComposite) {
            return self.values(instruction.rest).map(Some);
        }
        let [part] = instruction.last_words()?;
        let part = self.value(part)?;
        let count = self.module.types().part_count(ty).filter(|&count| count <= LONGEST_REPLICA);
        Ok(count.map(|count| std::iter::repeat_n(part, count as usize).collect()))
    }
}
