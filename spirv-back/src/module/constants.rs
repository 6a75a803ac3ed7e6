//! Declares constants, and the expressions over specialization constants.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Constant, DecorationKind, Error, Inst, Modes, Type, Value, Version};

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl Writer<'_> {
    /// A `u32` that the IR holds as a plain number, such as a member's index or a scope.
    #[inline]
    pub(crate) fn uint(&mut self, number: u32) -> Result<Id> {
        self.scalar(Type::U32, number.into())
    }

    pub(crate) fn scalar(&mut self, ty: Type, bits: u64) -> Result<Id> {
        if let Some(&id) = self.declared.scalars.get(&(ty, bits)) {
            return Ok(id);
        }
        let id =
            self.declare_scalar([Opcode::ConstantFalse, Opcode::ConstantTrue, Opcode::Constant], ty, bits)?;
        self.declared.scalars.insert((ty, bits), id);
        Ok(id)
    }

    fn declare_scalar(&mut self, [no, yes, number]: [Opcode; 3], ty: Type, bits: u64) -> Result<Id> {
        if ty == Type::BOOL {
            return self.declare_constant(if bits == 0 { no } else { yes }, ty, &[]);
        }
        let mut literal = Words::new();
        self.push_number(ty, bits, &mut literal);
        self.declare_constant(number, ty, &literal)
    }

    /// Encodes a number as one word or two. A narrow signed one fills its word with its sign.
    pub(crate) fn push_number(&self, ty: Type, bits: u64, words: &mut Words) {
        let types = self.module.types();
        match types.bits(ty) {
            33.. => words.extend([bits as u32, (bits >> 32) as u32]),
            width @ 1.. if types.is_signed(ty) && !self.module.is_kernel() => {
                words.push(((bits as i32) << (32 - width) >> (32 - width)) as u32)
            }
            _ => words.push(bits as u32),
        }
    }

    pub(super) fn declare_constant(&mut self, opcode: Opcode, ty: Type, operands: &[u32]) -> Result<Id> {
        let (ty, id) = (self.type_id(ty)?, self.fresh_id());
        self.declarations.add_list(opcode, [ty, id], operands);
        Ok(id)
    }

    pub(crate) fn constant(&mut self, value: Value) -> Result<Id> {
        let (module, ty) = (self.module, self.module.type_of(value));
        if module.modes_of(value) == Modes::GLOBAL && !module.is_undef(value) && !module.is_kernel() {
            return self.null_address(ty);
        }
        let id = self.declare_as(value, ty)?;
        self.name(Target::Whole(id), module.name(value));
        self.ids[value] = id;
        Ok(id)
    }

    /// A constant as a type of its shape.
    pub(crate) fn constant_as(&mut self, value: Value, ty: Type) -> Result<Id> {
        if !self.module.types().is_aggregate(ty) || self.module.type_of(value) == ty {
            return self.value(value);
        }
        if let Some(&id) = self.declared.converted.get(&(value, ty)) {
            return Ok(id);
        }
        let id = self.declare_as(value, ty)?;
        self.declared.converted.insert((value, ty), id);
        Ok(id)
    }

    fn declare_as(&mut self, value: Value, ty: Type) -> Result<Id> {
        let types = self.module.types();
        let pointers = types.held_pointers(ty);
        match self.module.constant(value) {
            Some(&Constant::Scalar(bits)) => self.scalar(ty, bits),
            Some(Constant::Undef) => self.declare_undefined(ty),
            Some(_) if pointers.contains(Modes::GLOBAL) && !self.module.is_kernel() => {
                Err(Error::unsupported("a constant aggregate that holds a device address"))
            }
            Some(Constant::Zero) => self.declare_constant(Opcode::ConstantNull, ty, &[]),
            Some(Constant::Composite(parts)) => {
                let mut ids = Words::new();
                for (&part, part_type) in parts.iter().zip((0..).map_while(|index| types.part(ty, index))) {
                    ids.push(self.constant_as(part, part_type)?);
                }
                self.declare_constant(Opcode::ConstantComposite, ty, &ids)
            }
            _ => Err(Error::unsupported(format!("a constant of type {} in SPIR-V", types.display(ty)))),
        }
    }

    /// An undefined id of the type of each value.
    pub(crate) fn undefined(&mut self, values: &[Value]) -> Result<Words> {
        values.iter().map(|&value| self.declare_undefined(self.module.type_of(value))).collect()
    }

    pub(crate) fn declare_undefined(&mut self, ty: Type) -> Result<Id> {
        if let Some(&id) = self.declared.undefined.get(&ty) {
            return Ok(id);
        }
        // A logical pointer cannot be undefined in SPIR-V, and null is one of the values that it may take.
        let is_logical =
            !Modes::GLOBAL.contains(self.module.types().held_pointers(ty)) && !self.module.is_kernel();
        let id =
            self.declare_constant(if is_logical { Opcode::ConstantNull } else { Opcode::Undef }, ty, &[])?;
        self.declared.undefined.insert(ty, id);
        Ok(id)
    }

    pub(crate) fn spec_constant(&mut self, inst: Inst, spec_id: u32) -> Result<Id> {
        let default = self.module.operand(inst, 0);
        let opcodes = [Opcode::SpecConstantFalse, Opcode::SpecConstantTrue, Opcode::SpecConstant];
        let id = self.declare_scalar(
            opcodes,
            self.module.type_of(default),
            self.module.as_bits(default).unwrap_or(0),
        )?;
        self.decorate(Target::Whole(id), DecorationKind::SpecId, [spec_id]);
        Ok(id)
    }

    pub(crate) fn emit_spec_constant(&mut self, opcode: Opcode, ty: Id, operands: &[u32]) -> Result<Id> {
        use Opcode::*;
        let id = self.fresh_id();
        match opcode {
            CompositeConstruct => self.declarations.add_list(SpecConstantComposite, [ty, id], operands),
            _ if opcode.is_constant() => self.declarations.add_list(opcode, [ty, id], operands),
            _ if is_spec_constant_op(opcode, self.module.environment().version)
                || self.module.is_kernel() && crate::kernel::is_spec_constant_op(opcode) =>
            {
                self.declarations.add_list(SpecConstantOp, [ty, id, opcode as u32], operands);
            }
            _ => return Err(Error::unsupported(format!("Op{opcode:?} on specialization constants"))),
        }
        Ok(id)
    }
}

/// Whether a shader may use the opcode in an `OpSpecConstantOp`.
fn is_spec_constant_op(opcode: Opcode, version: Version) -> bool {
    use Opcode::*;
    match opcode {
        UConvert => version >= Version(1, 4),
        SConvert | FConvert | QuantizeToF16 | SNegate | Not | IAdd | ISub | IMul | UDiv | SDiv | UMod
        | SRem => true,
        SMod | ShiftRightLogical | ShiftRightArithmetic | ShiftLeftLogical | BitwiseOr | BitwiseXor => true,
        BitwiseAnd | VectorShuffle | CompositeExtract | CompositeInsert | Select | LogicalOr | LogicalAnd => {
            true
        }
        LogicalNot | LogicalEqual | LogicalNotEqual | IEqual | INotEqual | ULessThan | SLessThan => true,
        UGreaterThan | SGreaterThan | ULessThanEqual | SLessThanEqual | UGreaterThanEqual => true,
        SGreaterThanEqual | CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV => true,
        _ => false,
    }
}
