//! Instructions that have a result: ALU ops, composites, images and subgroup operations.

use rspirv::spirv::{GlslStd450Op, GroupOperation, Op as Opcode};
use tepui_ir::{
    Access, Alignment, AluOp, Builder, Cursor, Error, ImageOperands, Op, Scope, Shuffle, Subgroup, Type,
    Value, Values,
};
use tepui_spirv::ops;

use super::memory::atomic_op;
use crate::binary::{Instruction, Result};
use crate::reader::{Reader, ResultId};

#[inline]
pub(super) fn alu_op(opcode: Opcode) -> Option<AluOp> {
    match opcode {
        Opcode::VectorTimesScalar | Opcode::MatrixTimesScalar => Some(AluOp::Scale),
        Opcode::VectorTimesMatrix | Opcode::MatrixTimesVector | Opcode::MatrixTimesMatrix => {
            Some(AluOp::MatMul)
        }
        _ => ops::core_alu(opcode),
    }
}

impl<'w> Reader<'w> {
    /// Reads what follows the result id, in a function or in an `OpSpecConstantOp`.
    #[inline(never)]
    pub(crate) fn computation(&mut self, result: ResultId, mut instruction: Instruction<'w>) -> Result<()> {
        use Opcode::*;
        if self.module.is_kernel() && self.kernel_computation(result, instruction)? {
            return Ok(());
        }
        let plain = match instruction.opcode {
            CompositeExtract => return self.extract(result, instruction),
            CompositeInsert => return self.insert(result, instruction),
            CompositeConstruct | CompositeConstructReplicateEXT => {
                return self.composite(result, instruction);
            }
            VectorShuffle => return self.shuffle(result, instruction),
            RawAccessChainNV => return self.raw_access_chain(result, instruction),
            CopyObject => return self.copy_object(result, instruction.word()?),
            ArrayLength | UntypedArrayLengthKHR => return self.array_length(result, instruction),
            Bitcast | ConvertUToPtr | ConvertPtrToU => return self.bitcast(result, instruction),
            PtrEqual | PtrNotEqual | PtrDiff => return self.compare_pointers(result, instruction),
            Select if !self.module.types().is_primitive(result.ty) => {
                return self.select(result, instruction);
            }
            CopyLogical => Op::Reshape,
            SampledImage => Op::SampledImage,
            Image => Op::ImageOf,
            ImageTexelPointer => Op::TexelPointer,
            IsHelperInvocationEXT => Op::IsHelper,
            opcode => match alu_op(opcode) {
                Some(op) => {
                    let is_done = self.alu(result, op, instruction.rest)?;
                    return if is_done { Ok(()) } else { self.pure_intrinsic(result, instruction) };
                }
                None => return self.rarer_computation(result, instruction),
            },
        };
        let operands = self.values(instruction.rest)?;
        self.emit_result(result, plain, &operands)
    }

    fn rarer_computation(&mut self, result: ResultId, instruction: Instruction<'w>) -> Result<()> {
        if ops::image(instruction.opcode).is_some() {
            return self.image(Some(result), instruction);
        }
        if atomic_op(instruction.opcode).is_some() {
            return self.atomic(Some(result), instruction);
        }
        let derivative =
            ops::derivative(instruction.opcode).map(|axis| (Op::Derivative(axis), instruction.rest));
        let Some((op, ids)) = derivative.or_else(|| self.subgroup(instruction)) else {
            return self.core_intrinsic(Some(result), instruction);
        };
        let operands = self.values(ids)?;
        if self.involves_opaque(result.ty, &operands) {
            return self.core_intrinsic(Some(result), instruction);
        }
        self.emit_result(result, op, &operands)
    }

    /// The op and its operands, unless its scope or group operation leaves it to be an intrinsic.
    fn subgroup(&self, mut instruction: Instruction<'w>) -> Option<(Op, &'w [u32])> {
        let opcode = instruction.opcode;
        let scope = instruction.optional()?;
        let mut scan = || GroupOperation::from_u32(instruction.optional()?).and_then(ops::scan);
        let subgroup = match (ops::subgroup(opcode), ops::combiner(opcode)) {
            (Some(op), _) => Subgroup::Basic(op),
            (_, Some(op)) => Subgroup::Combine(op, scan()?),
            _ if opcode == Opcode::GroupNonUniformBallotBitCount => Subgroup::BallotCount(scan()?),
            _ => return None,
        };
        (self.scope(scope)? == Scope::Subgroup).then_some((Op::Subgroup(subgroup), instruction.rest))
    }

    #[inline]
    fn involves_opaque(&self, result: Type, operands: &[Value]) -> bool {
        let types = self.module.types();
        let is_opaque = |ty| types.as_opaque(ty).is_some();
        self.has_opaque_types
            && (is_opaque(result)
                || types.members(result).iter().any(|member| is_opaque(member.ty))
                || operands.iter().any(|&operand| is_opaque(self.module.type_of(operand))))
    }

    /// Reads an ALU op. Returns false, and does nothing, if it works on cooperative matrices or the like.
    #[inline]
    fn alu(&mut self, result: ResultId, op: AluOp, ids: &[u32]) -> Result<bool> {
        let operands = self.values(ids)?;
        if self.involves_opaque(result.ty, &operands) {
            return Ok(false);
        }
        match op.result_count() {
            1 => self.emit_result(result, op.into(), &operands)?,
            _ => self.emit_pair(result, op.into(), &operands)?,
        }
        Ok(true)
    }

    /// As [`alu`](Self::alu), for the commonest case: two operands and one result, in a function, with no opaque types.
    #[inline(always)]
    pub(super) fn binary_alu(&mut self, result: ResultId, op: AluOp, [a, b]: [u32; 2]) -> Result<()> {
        let (a, b) = (self.value(a)?, self.value(b)?);
        self.module.validate_signature(
            op.into(),
            &[self.module.type_of(a), self.module.type_of(b)],
            &[result.ty],
        )?;
        let (_, value) = self.emit_value_unchecked(op.into(), &[a, b], result.ty);
        self.bind(result, value)
    }

    /// Reads a GLSL.std.450 instruction. Returns false, and does nothing, if it is to be an intrinsic.
    #[inline]
    pub(super) fn glsl(&mut self, result: ResultId, op: GlslStd450Op, ids: &[u32]) -> Result<bool> {
        match (op, ids) {
            (GlslStd450Op::PackDouble2x32 | GlslStd450Op::UnpackDouble2x32, _) => {
                self.alu(result, AluOp::Bitcast, ids)
            }
            (GlslStd450Op::Modf, &[value, pointer]) => {
                self.split_and_store(result, AluOp::Modf, value, pointer)
            }
            (GlslStd450Op::Frexp, &[value, pointer]) => {
                self.split_and_store(result, AluOp::Frexp, value, pointer)
            }
            _ => ops::glsl_alu(op).map_or(Ok(false), |op| self.alu(result, op, ids)),
        }
    }

    /// The forms of `modf` and `frexp` that store their second result.
    fn split_and_store(&mut self, result: ResultId, op: AluOp, value: u32, pointer: u32) -> Result<bool> {
        let (value, target) = (self.value(value)?, self.value_info(pointer)?);
        let stored =
            self.module.types().bare(self.pointer_type_of(self.module.type_of(target.value))?.pointee);
        let inst = self.emit(op.into(), &[value], &[result.ty, stored])?;
        let results = Values::from(self.module.results(inst));
        self.emit(Op::Store(Access::default().with(target.qualifiers)), &[target.value, results[1]], &[])?;
        self.bind(result, results[0]).map(|()| true)
    }

    fn select(&mut self, result: ResultId, instruction: Instruction<'w>) -> Result<()> {
        let [condition, a, b] = instruction.last_words()?;
        self.check_variable_pointer(result.ty)?;
        // Bindless handles are plain numbers to the device, so it can choose between them.
        let may_choose_handles = self.module.environment().handle_bits.is_some() || self.takes_hlsl;
        if may_choose_handles && self.module.types().holds_handle(result.ty) {
            return self.pure_intrinsic(result, instruction);
        }
        self.check_may_cross_exits(result.ty).map_err(Error::unless_hlsl_is_legalized)?;
        let operands = [self.value(condition)?, self.value_as(a, result.ty)?, self.value_as(b, result.ty)?];
        if self.involves_opaque(Type::VOID, &operands[..1]) {
            return self.pure_intrinsic(result, instruction);
        }
        self.emit_result(result, AluOp::Select.into(), &operands)
    }

    fn bitcast(&mut self, result: ResultId, instruction: Instruction<'w>) -> Result<()> {
        let [source] = instruction.last_words()?;
        let source = self.value_info(source)?;
        let types = self.module.types();
        match (types.as_pointer(source.declared), types.as_pointer(result.ty)) {
            (Some(_), Some(_)) => {
                let value =
                    self.emit_value(Op::DerefCast(Alignment::default()), &[source.value], result.ty)?;
                self.bind_with(result, value, source.qualifiers)
            }
            (None, Some(_)) => self.emit_result(result, Op::DerefCast(Alignment::default()), &[source.value]),
            (Some(_), None) => self.emit_result(result, Op::PtrToInt, &[source.value]),
            (None, None) if instruction.opcode != Opcode::Bitcast => {
                Err(Error::invalid("expected a pointer"))
            }
            (None, None) if self.alu(result, AluOp::Bitcast, instruction.rest)? => Ok(()),
            (None, None) => self.pure_intrinsic(result, instruction),
        }
    }

    fn compare_pointers(&mut self, result: ResultId, instruction: Instruction) -> Result<()> {
        let mut operands = [Value::default(); 2];
        for (operand, id) in operands.iter_mut().zip(instruction.last_words::<2>()?) {
            *operand = self.value_info(id).and_then(|info| self.cast_to_declared(info))?;
            self.check_variable_pointer(self.module.type_of(*operand))?;
        }
        match instruction.opcode {
            Opcode::PtrEqual => self.emit_result(result, Op::PtrEqual, &operands),
            Opcode::PtrDiff => {
                let operands = self.with_stride_of_their_array(operands)?;
                self.emit_result(result, Op::PtrDiff, &operands)
            }
            _ => {
                let equal = self.emit_value(Op::PtrEqual, &operands, Type::BOOL)?;
                self.emit_result(result, AluOp::Not.into(), &[equal])
            }
        }
    }

    #[inline]
    fn composite(&mut self, result: ResultId, instruction: Instruction<'w>) -> Result<()> {
        let Some(mut parts) = self.composite_parts(result.ty, instruction)? else {
            return self.pure_intrinsic(result, instruction);
        };
        if !self.module.types().held_pointers(result.ty).is_empty() {
            self.check_variable_pointer(result.ty)?;
            for (part, &id) in parts.iter_mut().zip(instruction.rest) {
                *part = self.value_info(id).and_then(|info| self.as_declared(info))?;
            }
        }
        self.emit_result(result, Op::Construct, &parts)
    }

    #[inline(always)]
    fn part(&mut self, whole: Value, index: u32) -> Result<Value> {
        let (types, ty) = (self.module.types(), self.module.type_of(whole));
        let part = types
            .part(ty, index)
            .ok_or_else(|| Error::invalid(format!("{} has no part {index}", types.display(ty))))?;
        Ok(self.emit_value_unchecked(Op::Extract(index), &[whole], part).1)
    }

    #[inline(always)]
    pub(super) fn extract(&mut self, result: ResultId, mut instruction: Instruction) -> Result<()> {
        let mut value = self.value(instruction.word()?)?;
        ensure!(!instruction.rest.is_empty(), "it needs an index");
        for &index in instruction.rest {
            value = self.part(value, index)?;
        }
        ensure!(self.module.type_of(value) == result.ty, "its result type is not the part's");
        self.bind(result, value)
    }

    fn insert(&mut self, result: ResultId, mut instruction: Instruction) -> Result<()> {
        let [part, whole] = instruction.words()?;
        let mut value = self.value_info(part).and_then(|info| self.as_declared(info))?;
        let (_, outer) = instruction.rest.split_last().ok_or_else(|| Error::invalid("it needs an index"))?;
        let mut enclosing = Values::from(self.value(whole)?);
        for (level, &index) in outer.iter().enumerate() {
            enclosing.push(self.part(enclosing[level], index)?);
        }
        for (&whole, &index) in enclosing.iter().zip(instruction.rest).rev() {
            value = self.emit_value(Op::Insert(index), &[whole, value], self.module.type_of(whole))?;
        }
        ensure!(self.module.type_of(value) == result.ty, "its result type is not the composite's");
        self.bind(result, value)
    }

    fn shuffle(&mut self, result: ResultId, whole: Instruction<'w>) -> Result<()> {
        let mut instruction = whole;
        let operands = self.values(&instruction.words::<2>()?)?;
        if self.involves_opaque(result.ty, &operands) {
            return self.pure_intrinsic(result, whole);
        }
        let is_lane = |lane: u32| lane == u32::MAX || lane < Shuffle::UNDEFINED.into();
        ensure!(instruction.rest.iter().copied().all(is_lane), "it picks a lane that its operands lack");
        let lanes: smallvec::SmallVec<[u8; 16]> = instruction.rest.iter().map(|&lane| lane as u8).collect();
        if let Some(shuffle) = Shuffle::new(&lanes) {
            return self.emit_result(result, Op::Shuffle(shuffle), &operands);
        }
        let mut b = Builder::new(self.module, Cursor::End(self.scopes.region()));
        let pieces: Values = lanes
            .chunks(Shuffle::MAX_LANES)
            .map(|lanes| b.shuffle(operands[0], operands[1], lanes))
            .collect();
        pieces.iter().filter_map(|&piece| b.producer(piece)).try_for_each(|inst| b.validate_inst(inst))?;
        self.emit_result(result, Op::Construct, &pieces)
    }

    pub(super) fn image(&mut self, result: Option<ResultId>, instruction: Instruction) -> Result<()> {
        let mut image =
            ops::image(instruction.opcode).ok_or_else(|| Error::unsupported("this image operation"))?;
        let split = instruction.rest.split_at_checked(image.fixed_operand_count());
        let (fixed, optional) = split.ok_or_else(|| Error::invalid("it has too few operands"))?;
        let mut operands = self.values(fixed)?;
        if let Some((&mask, ids)) = optional.split_first() {
            let options = ImageOperands::from_bits(mask);
            image.options =
                options.ok_or_else(|| Error::unsupported(format!("the image operands {mask:#x}")))?;
            operands.extend(self.values(ids)?.iter().copied());
            if image.options.intersects(super::hlsl::OFFSETS) {
                self.check_offsets(image, &operands)?;
            }
        }
        ensure!(
            ops::image_opcode(image) == Some(instruction.opcode),
            "only explicit sampling takes Lod or Grad, and must"
        );
        match result {
            Some(result) if image.sparse => self.emit_pair(result, Op::Image(image), &operands),
            Some(result) => self.emit_result(result, Op::Image(image), &operands),
            None => self.emit(Op::Image(image), &operands, &[]).map(drop),
        }
    }
}
