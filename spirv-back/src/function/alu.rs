//! ALU ops. The IR ignores an integer's signedness where some of SPIR-V's opcodes do not, so those get casts.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{AluOp, Error, InstView, Type, Value, Version};
use tepui_spirv::intrinsics::GLSL;
use tepui_spirv::ops;

use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl Writer<'_> {
    #[inline(never)]
    pub(super) fn alu(&mut self, inst: InstView, op: AluOp) -> Result<()> {
        use AluOp::*;
        let (module, types, ty) = (self.module, self.module.types(), inst.result_type());
        let first = || inst.operand_type(0);
        match op {
            Scale if types.is_matrix(ty) => self.plain(inst, Opcode::MatrixTimesScalar),
            Scale => self.plain(inst, Opcode::VectorTimesScalar),
            MatMul if types.is_matrix(ty) => self.plain(inst, Opcode::MatrixTimesMatrix),
            MatMul if types.is_matrix(first()) => self.plain(inst, Opcode::MatrixTimesVector),
            MatMul => self.plain(inst, Opcode::VectorTimesMatrix),
            Dot if !types.is_vector(first()) => self.plain(inst, Opcode::FMul),
            Any | All if !types.is_vector(first()) => self.same_bits(inst),
            Select if first() == Type::BOOL && module.environment().version < Version(1, 4) => {
                let ids = self.values(&inst.operands())?;
                let id = self.select_by_parts(ids[0], [ids[1], ids[2]], ty)?;
                self.define(inst, id)
            }
            FConvert if first() == ty => self.same_bits(inst),
            Bitcast | UConvert | SConvert
                if types.is_int(ty) && types.is_int(first()) && types.bits(ty) == types.bits(first()) =>
            {
                self.same_bits(inst)
            }
            UDiv | UMod | AddCarry | SubBorrow | UMulExtended => self.with_signedness(inst, op, 2, false),
            // Cutting is the same either way, and a type that may only be stored allows no cast of its sign.
            UConvert if types.is_signed(ty) && types.bits(ty) < types.bits(first()) => {
                self.plain(inst, Opcode::SConvert)
            }
            UConvert | FToU => self.with_signedness(inst, op, 0, false),
            SMulExtended | BitFieldInsert => self.with_signedness(inst, op, 2, types.is_signed(ty)),
            UBitField | SBitField | BitReverse => self.with_signedness(inst, op, 1, types.is_signed(ty)),
            _ => {
                if let Some(opcode) = ops::alu_opcode(op).filter(|_| op.result_count() == 1) {
                    return self.plain(inst, opcode);
                }
                let mut operands = Words::new();
                let opcode = self.alu_opcode(op, &mut operands)?;
                for operand in inst.iter_operands() {
                    operands.push(self.value(operand)?);
                }
                self.emit_results(inst, opcode, &operands)
            }
        }
    }

    /// The opcode of an op. For an extended instruction, it appends the operands that name it.
    #[inline]
    fn alu_opcode(&mut self, op: AluOp, operands: &mut Words) -> Result<Opcode> {
        if let Some(opcode) = ops::alu_opcode(op) {
            return Ok(opcode);
        }
        let number = ops::alu_glsl(op).ok_or_else(|| Error::unsupported(format!("`{op}` in SPIR-V")))?;
        operands.extend([self.extended_set(GLSL), number as u32]);
        Ok(Opcode::ExtInst)
    }

    /// Adds the operation that gives an instruction's results. SPIR-V gives two as a struct.
    #[inline]
    pub(super) fn emit_results(&mut self, inst: InstView, opcode: Opcode, operands: &[Id]) -> Result<()> {
        let &[first, second] = inst.results() else {
            return self.emit_result(inst, opcode, operands);
        };
        let members = [self.type_id(self.module.type_of(first))?, self.type_id(self.module.type_of(second))?];
        self.emit_pair(inst, opcode, operands, members)
    }

    fn emit_pair(&mut self, inst: InstView, opcode: Opcode, operands: &[Id], members: [Id; 2]) -> Result<()> {
        let ty = self.intern(Opcode::TypeStruct, &members);
        let pair = self.emit(opcode, ty, operands)?;
        self.annotate_flags(inst, pair, inst.flags())?;
        for ((&result, member), index) in inst.results().iter().zip(members).zip(0..) {
            if self.is_needed(result) {
                let part = self.emit(Opcode::CompositeExtract, member, &[pair, index])?;
                self.ids[result] = self.cast_result(part, member, result)?;
                self.annotate_value(result, part)?;
            }
        }
        Ok(())
    }

    /// Writes an op whose results and first `count` operands must have this signedness.
    fn with_signedness(&mut self, inst: InstView, op: AluOp, count: usize, signed: bool) -> Result<()> {
        let mut operands = Words::new();
        let opcode = self.alu_opcode(op, &mut operands)?;
        for (index, &operand) in inst.operands().iter().enumerate() {
            operands.push(if index < count {
                self.integer_as(operand, signed)?
            } else {
                self.value(operand)?
            });
        }
        self.emit_integers(inst, opcode, &operands, signed)
    }

    /// Adds the operation that gives an instruction's results, which in SPIR-V must have this signedness.
    pub(super) fn emit_integers(
        &mut self,
        inst: InstView,
        opcode: Opcode,
        operands: &[Id],
        signed: bool,
    ) -> Result<()> {
        let ty = self.integer_type(inst.result_type(), signed)?;
        if inst.results().len() == 2 {
            return self.emit_pair(inst, opcode, operands, [ty; 2]);
        }
        let (id, result) = (self.emit(opcode, ty, operands)?, inst.result());
        self.ids[result] = self.cast_result(id, ty, result)?;
        self.annotate_result(inst, id)
    }

    /// Writes an op that changes nothing, or only the signedness.
    fn same_bits(&mut self, inst: InstView) -> Result<()> {
        let (source, ty) = (inst.operand(0), inst.result_type());
        let id = self.value(source)?;
        if self.module.type_of(source) == ty || self.module.is_kernel() {
            self.ids[inst.result()] = id;
            return Ok(());
        }
        let type_id = self.type_id(ty)?;
        let id = self.change_signedness(id, type_id)?;
        self.define(inst, id)
    }

    /// An integer type, or a vector of one, with this signedness.
    fn integer_type(&mut self, ty: Type, signed: bool) -> Result<Id> {
        let types = self.module.types();
        if types.is_signed(ty) == signed {
            return self.type_id(ty);
        }
        let lane = self.int_type(types.bits(ty), signed);
        if types.is_vector(ty) { self.vector_type(lane, types.lanes(ty)) } else { Ok(lane) }
    }

    pub(crate) fn integer_as(&mut self, value: Value, signed: bool) -> Result<Id> {
        let ty = self.module.type_of(value);
        if self.module.types().is_signed(ty) == signed || self.module.is_kernel() {
            return self.value(value);
        }
        if let (Type::I32 | Type::U32, Some(bits)) = (ty, self.module.as_bits(value)) {
            return self.scalar(if signed { Type::I32 } else { Type::U32 }, bits);
        }
        let (id, ty) = (self.value(value)?, self.integer_type(ty, signed)?);
        self.change_signedness(id, ty)
    }

    /// An id of type `held`, with the signedness of the value that it is to stand for.
    fn cast_result(&mut self, id: Id, held: Id, result: Value) -> Result<Id> {
        let wanted = self.type_id(self.module.type_of(result))?;
        if wanted == held { Ok(id) } else { self.change_signedness(id, wanted) }
    }

    fn change_signedness(&mut self, id: Id, ty: Id) -> Result<Id> {
        // A specialization constant cannot be cast, but a bitwise op's result may have either signedness.
        if self.at_module_level {
            self.emit(Opcode::BitwiseOr, ty, &[id, id])
        } else {
            self.emit(Opcode::Bitcast, ty, &[id])
        }
    }
}
