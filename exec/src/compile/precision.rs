//! Float modes, and relaxed precision for a job that asks for it to be computed in 16 bits.
//!
//! A relaxed ALU op narrows its 32-bit operands, runs in 16 bits and widens its results. Any other relaxed value,
//! such as a load or a phi, is narrowed and widened once it has been made.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    AluOp, Attributes, DecorationKind, Denormals, Error, Flags, FloatFormat, Inst, Op, Type, Value,
};

use super::state::Compiler;
use crate::memory::Cell;
use crate::program::step::{Alu, Register, Span, Step};

/// The functions that take a lane from 32 bits to 16, and back.
type Resizers = [fn(Cell) -> Cell; 2];

impl Compiler<'_> {
    /// The flags of the current instruction, with the modes that it leaves open taken from the entry point or the job.
    pub(super) fn float_modes(&self) -> Flags {
        let flags = self.float_controls.resolve(self.module, self.current);
        flags.with_denormals(flags.denormals().or(self.job.flush_denormals.then_some(Denormals::Flush)))
    }

    pub(super) fn is_relaxed(&self, value: Value) -> bool {
        self.job.narrow_relaxed
            && (self.module.value_flags(value).contains(Flags::RELAXED) || self.loads_relaxed_variable(value))
    }

    fn loads_relaxed_variable(&self, value: Value) -> bool {
        let module = self.module;
        let Some((Op::Load(_), operands)) = module.produced_by(value) else { return false };
        let is_relaxed = |own: &Attributes| own.decoration(DecorationKind::RelaxedPrecision).is_some();
        let path = DerefPath::new(module, operands[0]);
        let is_relaxed_member =
            |&step: &Inst| match (module.op(step), module.pointer_of(module.operand(step, 0))) {
                (Op::DerefStruct(index), Some(parent)) => {
                    is_relaxed(&module.types().members(parent.pointee)[index as usize].attributes)
                }
                _ => false,
            };
        path.variable().is_some_and(|variable| is_relaxed(&module[variable].attributes))
            || path.steps().iter().any(is_relaxed_member)
    }

    /// Moves a relaxed value to new registers, narrowed. Its old ones may be shared with an operand.
    pub(super) fn narrow_if_relaxed(&mut self, value: Value) -> Result<(), Error> {
        let ty = self.module.type_of(value);
        if self.is_relaxed(value) && self.resizers(ty).is_some() {
            let (from, to) = (self.span(value)?, self.fresh(ty)?);
            self.narrow(ty, to.start, from);
            self.spans[value] = Some(to);
        }
        Ok(())
    }

    /// Keeps of each lane what 16 bits can hold. It does nothing unless the type is made of 32-bit numbers.
    pub(super) fn narrow(&mut self, ty: Type, to: Register, Span { start: from, len, .. }: Span) {
        if let Some([narrow, widen]) = self.resizers(ty) {
            self.emit(Step::Resize { to, from, len, lane: narrow });
            self.emit(Step::Resize { to, from: to, len, lane: widen });
        }
    }

    pub(super) fn relaxed_alu(&mut self, inst: Inst, mut alu: Alu) -> Result<(), Error> {
        let module = self.module;
        if !has_16_bit_form(alu.op) {
            self.emit_alu(alu);
            return self.narrow_if_relaxed(module.result(inst));
        }
        for (span, &operand) in alu.operands.iter_mut().zip(&module.operands(inst)) {
            if let Some([lane, _]) = self.resizers(module.type_of(operand)) {
                let to = self.fresh(module.type_of(operand))?.start;
                self.emit(Step::Resize { to, from: span.start, len: span.len, lane });
                *span = Span { start: to, bits: 16, ..*span };
            }
        }
        alu.results.iter_mut().filter(|span| span.bits == 32).for_each(|span| span.bits = 16);
        let results = alu.results;
        self.emit_alu(Alu { evaluator: alu.evaluator.in_16_bits(), ..alu });
        for (Span { start, len, .. }, &result) in results.into_iter().zip(module.results(inst)) {
            if let Some([_, lane]) = self.resizers(module.type_of(result)) {
                self.emit(Step::Resize { to: start, from: start, len, lane });
            }
        }
        Ok(())
    }

    /// An integer is extended as the signedness of its type says.
    fn resizers(&self, mut ty: Type) -> Option<Resizers> {
        let types = self.module.types();
        while let Some(element) = types.element(ty) {
            ty = element;
        }
        let truncate = |cell: Cell| Cell { bits: cell.bits & 0xffff, undefined: cell.undefined & 0xffff };
        match ty {
            Type::F32 => Some([|cell| flushed(round_to_half(cell)), |cell| widen_half(flushed(cell))]),
            Type::U32 => Some([truncate, |cell| cell]),
            Type::I32 => Some([truncate, sign_extend]),
            _ => None,
        }
    }
}

fn has_16_bit_form(op: AluOp) -> bool {
    use AluOp::*;
    let packs = matches!(op, PackSnorm4x8 | PackSnorm2x16 | PackUnorm4x8 | PackUnorm2x16 | PackHalf2x16);
    let unpacks =
        matches!(op, UnpackSnorm4x8 | UnpackSnorm2x16 | UnpackUnorm4x8 | UnpackUnorm2x16 | UnpackHalf2x16);
    !packs && !unpacks && op != Bitcast
}

fn sign_extend(cell: Cell) -> Cell {
    let extended = |bits: u64| u64::from(bits as i16 as u32);
    Cell { bits: extended(cell.bits), undefined: extended(cell.undefined) }
}

pub(super) fn round_to_half(cell: Cell) -> Cell {
    let half =
        FloatFormat::F16.encode(f32::from_bits(cell.bits as u32).into()).expect("halves can be encoded");
    Cell::of(half, 0xffff, cell.undefined == 0)
}

pub(super) fn widen_half(cell: Cell) -> Cell {
    let number = FloatFormat::F16.decode(cell.bits).expect("halves can be decoded");
    Cell::of((number as f32).to_bits().into(), u32::MAX.into(), cell.undefined == 0)
}

/// Relaxed precision promises no magnitude below the least normal half.
fn flushed(half: Cell) -> Cell {
    if half.bits & 0x7c00 == 0 { Cell { bits: half.bits & 0x8000, ..half } } else { half }
}
