//! Gives values their registers, and translates the operations on them.

use tepui_ir::eval::Evaluator;
use tepui_ir::{AluOp, Constant, Error, Inst, Op, Shuffle, Subgroup, SubgroupOp};
use tepui_ir::{Type, TypeKind, Value};

use super::state::{Compiler, SIZE_LIMIT};
use crate::error;
use crate::memory::{Cell, low_bits};
use crate::program::alu;
use crate::program::step::{Alu, Register, Request, Span, Step};

impl Compiler<'_> {
    /// Works out the specialization constants, and the expressions over them.
    pub(super) fn module_level(&mut self) -> Result<(), error::Error> {
        let module = self.module;
        for inst in module.insts(module.globals()) {
            let (op, operands) = (module.op(inst), module.operands(inst));
            if module.is_non_semantic(inst) {
                continue;
            }
            self.current = inst;
            let mut evaluate = || {
                self.operation(op, inst, &operands)?;
                let is_pure = self.steps.drain(..).all(|step| {
                    alu::compute(&step, &mut self.registers)
                        || super::kernel::compute_address(&step, &mut self.registers)
                });
                if is_pure { Ok(()) } else { Err(Error::unsupported("this operation at module level")) }
            };
            evaluate().map_err(|error| module.error_at(inst, error))?;
            if let Op::SpecConstant(id) = op
                && let Some(&bits) = self.job.spec.get(&id)
            {
                self.specialize(module.result(inst), id, bits)?;
            }
        }
        self.origins.clear();
        Ok(())
    }

    fn specialize(&mut self, constant: Value, id: u32, bits: u64) -> Result<(), error::Error> {
        let (ty, span) = (self.module.type_of(constant), self.span(constant)?);
        let bits = if ty == Type::BOOL { (bits != 0).into() } else { bits };
        let is_negative = (bits as i64) >> (span.bits.min(64) - 1) == -1;
        if bits & !low_bits(span.bits) != 0 && !is_negative {
            let ty = self.module.types().display(ty);
            return Err(error::Error::Job(format!(
                "spec: constant {id} is of type {ty}, in which {bits} does not fit"
            )));
        }
        let fill = if is_negative && self.module.types().is_signed(ty) { u64::MAX } else { 0 };
        for (index, cell) in self.registers[span.range()].iter_mut().enumerate() {
            *cell = Cell::new(if index == 0 { bits } else { fill } & span.mask(index));
        }
        Ok(())
    }

    /// The registers of a value.
    pub(super) fn span(&mut self, value: Value) -> Result<Span, Error> {
        if let Some(span) = self.spans[value] {
            return Ok(span);
        }
        let span = self.fresh(self.module.type_of(value))?;
        if self.module.constant(value).is_some() {
            self.write_constant(value, span.start)?;
        }
        Ok(*self.spans[value].insert(span))
    }

    /// New registers for a value of the type, which start undefined.
    pub(super) fn fresh(&mut self, ty: Type) -> Result<Span, Error> {
        let (span, leaves) = (self.view(ty, self.registers.len())?, self.leaves(ty)?);
        self.reserve_registers(leaves.len())?;
        self.registers.extend(leaves.iter().map(|leaf| Cell::undefined(leaf.mask)));
        Ok(span)
    }

    pub(super) fn reserve_registers(&self, count: usize) -> Result<(), Error> {
        if (self.registers.len() as u64).saturating_add(count as u64) > SIZE_LIMIT {
            return Err(Error::unsupported(format!(
                "values that hold more than {SIZE_LIMIT} scalars in all"
            )));
        }
        Ok(())
    }

    pub(super) fn constant_register(&mut self, bits: u64) -> Register {
        self.registers.push(Cell::new(bits));
        self.registers.len() - 1
    }

    fn view(&mut self, ty: Type, start: Register) -> Result<Span, Error> {
        let types = self.module.types();
        let column = if let TypeKind::Matrix { column, .. } = types.kind(ty) { column } else { ty };
        Ok(Span { start, len: self.register_count(ty)?, bits: types.bits(column) })
    }

    /// Lets a value live in registers that already hold it.
    pub(super) fn alias(&mut self, value: Value, start: Register) -> Result<(), Error> {
        self.spans[value] = Some(self.view(self.module.type_of(value), start)?);
        Ok(())
    }

    fn write_constant(&mut self, value: Value, start: Register) -> Result<usize, Error> {
        let len = self.register_count(self.module.type_of(value))?;
        let cells = &mut self.registers[start..start + len];
        match self.module.constant(value) {
            Some(&Constant::Scalar(bits)) => cells[0] = Cell::new(bits),
            Some(Constant::Wide(words)) => cells.copy_from_slice(&words.map(Cell::new)),
            Some(Constant::Zero) => cells.fill(Cell::ZERO),
            // Nested empty structs can stand for billions of parts.
            Some(Constant::Composite(parts)) if len != 0 => {
                parts
                    .iter()
                    .try_fold(start, |at, &part| self.write_constant(part, at).map(|len| at + len))?;
            }
            _ => {}
        }
        Ok(len)
    }

    pub(super) fn copy(&mut self, to: Register, from: Span) {
        self.emit(Step::Move { to, from: from.start, len: from.len });
    }

    /// Translates anything but a construct, an exit or a call.
    pub(super) fn operation(&mut self, op: Op, inst: Inst, operands: &[Value]) -> Result<(), Error> {
        let module = self.module;
        let spans = operands.iter().map(|&operand| self.span(operand)).collect::<Result<Vec<_>, _>>()?;
        let result = || module.result(inst);
        self.uniformity(inst, operands, &spans)?;
        match op {
            Op::Alu(op) => return self.alu(op, inst, operands, &spans),
            Op::Construct if module.has_implicit_splat(inst) => {
                self.span(result())?.range().step_by(spans[0].len).for_each(|to| self.copy(to, spans[0]));
            }
            Op::Construct | Op::SampledImage | Op::SpecConstant(_) => self.concatenate(result(), &spans)?,
            Op::Extract(index) => match self.part(module.type_of(operands[0]), index.into())? {
                Some(part) => self.alias(result(), spans[0].start + part.register as usize)?,
                None => self.span(result()).map(drop)?,
            },
            Op::Insert(index) => {
                let to = self.span(result())?.start;
                if let Some(part) = self.part(module.type_of(operands[0]), index.into())? {
                    self.copy(to, spans[0]);
                    self.copy(to + part.register as usize, spans[1]);
                }
            }
            Op::Shuffle(shuffle) => self.shuffle(result(), shuffle, spans[0], spans[1])?,
            Op::Reshape | Op::ImageOf => self.alias(result(), spans[0].start)?,
            Op::Demote => self.emit(Step::Demote),
            Op::IsHelper => {
                let to = self.span(result())?.start;
                self.emit(Step::IsHelper(to));
            }
            Op::Intrinsic(row)
                if module.is_kernel() && self.kernel_intrinsic(&module[row], inst, &spans)? => {}
            Op::Intrinsic(row) if self.extension(&module[row], inst, &spans)? => {}
            Op::Barrier(_)
            | Op::Subgroup(_)
            | Op::Derivative(_)
            | Op::Image(_)
            | Op::TexelPointer
            | Op::Intrinsic(_) => self.request(op, inst, spans)?,
            _ => self.memory_operation(op, inst, operands, &spans)?,
        }
        module.results(inst).iter().try_for_each(|&result| self.narrow_if_relaxed(result))
    }

    fn alu(&mut self, op: AluOp, inst: Inst, operands: &[Value], spans: &[Span]) -> Result<(), Error> {
        let module = self.module;
        let mut results = [Span::default(); 2];
        for (span, &result) in results.iter_mut().zip(module.results(inst)) {
            *span = self.span(result)?;
        }
        if op == AluOp::Select && spans[0].len == 1 && !module.has_implicit_splat(inst) {
            let (Span { start: to, len, .. }, from) = (results[0], [spans[2].start, spans[1].start]);
            self.emit(Step::Select { to, condition: spans[0].start, from, len });
            return self.narrow_if_relaxed(module.result(inst));
        }
        let types = |values: &[Value]| values.iter().map(|&value| module.type_of(value)).collect::<Vec<_>>();
        let evaluator = self.evaluator(op, &types(operands), &types(module.results(inst)))?;
        let operands = std::array::from_fn(|index| *spans.get(index).unwrap_or(&spans[0]));
        let alu = Alu { op, evaluator, operands, results };
        if self.is_relaxed(module.results(inst)[0]) {
            return self.relaxed_alu(inst, alu);
        }
        self.emit_alu(alu);
        Ok(())
    }

    pub(super) fn emit_alu(&mut self, alu: Alu) {
        self.emit(if alu.evaluator.works_by_lane() { Step::Lanes(alu) } else { Step::Alu(alu) });
    }

    /// An op under the float modes of the instruction that is being translated.
    pub(super) fn evaluator(
        &self,
        op: AluOp,
        operands: &[Type],
        results: &[Type],
    ) -> Result<Evaluator, Error> {
        Evaluator::new(self.module.types(), op, operands, results)
            .map(|evaluator| evaluator.with_modes(self.float_modes()))
            .ok_or_else(|| Error::unsupported("arithmetic on floats other than f16, f32 and f64"))
    }

    fn concatenate(&mut self, result: Value, parts: &[Span]) -> Result<(), Error> {
        let whole = self.span(result)?;
        if parts.iter().map(|part| part.len).sum::<usize>() != whole.len {
            return Err(Error::invalid("the parts do not make up the array at its specialized length"));
        }
        let mut to = whole.start;
        for &part in parts {
            self.copy(to, part);
            to += part.len;
        }
        Ok(())
    }

    fn shuffle(&mut self, result: Value, shuffle: Shuffle, a: Span, b: Span) -> Result<(), Error> {
        let (to, len) = (self.span(result)?.start, a.lane_len());
        for (index, &lane) in
            shuffle.lanes().iter().enumerate().filter(|&(_, &lane)| lane != Shuffle::UNDEFINED)
        {
            let at = usize::from(lane) * len;
            let from = if at < a.len { a.start + at } else { b.start + at - a.len };
            self.emit(Step::Move { to: to + index * len, from, len });
        }
        Ok(())
    }

    pub(super) fn request(&mut self, op: Op, inst: Inst, operands: Vec<Span>) -> Result<(), Error> {
        let module = self.module;
        let results =
            module.results(inst).iter().map(|&result| self.span(result)).collect::<Result<_, _>>()?;
        let first = || module.type_of(module.operand(inst, 0));
        let lane = || module.types().scalar(first());
        let evaluators = match op {
            Op::Subgroup(Subgroup::Combine(op, _)) => vec![self.evaluator(op, &[lane(); 2], &[lane()])?],
            Op::Subgroup(Subgroup::Basic(SubgroupOp::AllEqual)) if module.types().is_float(first()) => {
                vec![self.evaluator(AluOp::FEq, &[lane(); 2], &[Type::BOOL])?]
            }
            Op::Derivative(_) => {
                let on_lanes = |op: AluOp| self.evaluator(op, &[lane(); 2][..op.arity()], &[lane()]);
                vec![on_lanes(AluOp::FSub)?, on_lanes(AluOp::FAbs)?, on_lanes(AluOp::FAdd)?]
            }
            _ => Vec::new(),
        };
        self.emit(Step::Request(Box::new(Request {
            op,
            operands,
            results,
            evaluators,
            spans_workgroup: false,
        })));
        Ok(())
    }
}
