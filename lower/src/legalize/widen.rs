//! Integer promotion: computes on an integer of an illegal width in the next wider legal type.
//!
//! ```text
//! %sum: u24 = iadd %a, %b    =>  %sum: u32 = iadd %a, %b
//! %less = ult %sum, u24(10)      %masked = iand %sum, 16777215
//!                                %less = ult %masked, 10
//! ```
//!
//! An operation promotes its operands, works on those, and truncates the result; the example shows what is left once
//! [`retype`](super::retype) has removed those conversions. The spare high bits of a promoted value may hold
//! anything. They are masked, or filled with the sign, only for an operation whose result depends on them, and not
//! even then if they are known to be right already.

use tepui_ir::{AluOp, Error, Inst, Modes, Op, Type, Value, Values};

use super::number::Number;
use super::rewrite::{Operation, Outcome, Rewriter};
use super::type_rules::{WORD, with_bits};
use super::{features, wide};

/// What fills the bits above a value's width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Extension {
    #[default]
    Any,
    Zero,
    Sign,
}

/// How an op's promoted operands must be extended, and how its promoted result is then extended.
fn extensions(op: AluOp) -> Option<(Extension, Extension)> {
    use {AluOp::*, Extension::Any, Extension::Sign, Extension::Zero};
    Some(match op {
        IAdd | ISub | IMul | INeg | IAnd | IOr | IXor | INot | Shl | Select | BitFieldInsert => (Any, Any),
        UBitField => (Any, Zero),
        SBitField => (Any, Sign),
        UDiv | UMod | UMin | UMax | UClamp | UShr | USubSat => (Zero, Zero),
        IEq | INe | ULt | ULe | UGt | UGe | UToF | BitCount => (Zero, Any),
        FindLsb | UFindMsb => (Zero, Sign),
        SRem | SMod | SMin | SMax | SClamp | SShr | SSign | SFindMsb => (Sign, Sign),
        SDiv | SAbs | SLt | SLe | SGt | SGe | SToF => (Sign, Any),
        _ => return None,
    })
}

/// How many trailing operands are counts, whose width has nothing to do with the result's.
fn count_operands(op: AluOp) -> usize {
    use AluOp::*;
    match op {
        Shl | UShr | SShr | Ldexp => 1,
        BitFieldInsert | UBitField | SBitField => 2,
        _ => 0,
    }
}

impl Rewriter<'_> {
    /// Rewrites an operation that involves a width which the target lacks, or lacks for this op.
    pub(super) fn rewrite_width(&mut self, alu: &Operation) -> Result<Outcome, Error> {
        use AluOp::*;
        if let Some(operands) = self.narrow_counts(alu) {
            return Ok(self.emit(alu.op, &operands, &alu.results).into());
        }
        let (operand, ty) = (alu.operands[usize::from(alu.op == Select)], alu.results[0]);
        let word = with_bits(self.types_mut(), ty, WORD);
        Ok(match alu.op {
            UConvert => self.convert(operand, ty, Extension::Zero),
            SConvert => self.convert(operand, ty, Extension::Sign),
            UShlSat | SShlSat => features::expand(self, alu)?.into(),
            Frexp => {
                let results = self.emit(Frexp, &[operand], &[ty, word]);
                [results[0], self.resize(results[1], alu.results[1], Extension::Sign)].into()
            }
            BitCount if ty != word => {
                let count = self.bit_count(operand, word);
                self.resize(count, ty, Extension::Zero).into()
            }
            FToU | FToS if self.rules.is_widened(self.types(), ty) => {
                let promoted = self.promoted_type(ty);
                let held = self.typed(alu.op, &[operand], promoted);
                self.narrow(held, ty, Extension::Any).into()
            }
            FToU | FToS => wide::from_float(self, alu.op, operand, ty).into(),
            _ => {
                let operand_type = self.type_of(operand);
                if self.promoted_type(operand_type) != operand_type {
                    self.widen(alu, operand_type)?.into()
                } else if self.types().is_vector(operand_type) {
                    self.lane_by_lane(alu).into()
                } else {
                    wide::split(self, alu)?.into()
                }
            }
        })
    }

    /// The operands with each count made a word, if one is of a width that the target lacks.
    fn narrow_counts(&mut self, alu: &Operation) -> Option<Values> {
        let mut operands = alu.operands.clone();
        let first = operands.len() - count_operands(alu.op);
        for count in &mut operands[first..] {
            let ty = self.type_of(*count);
            if !self.rules.lacks_width(self.types(), ty) {
                continue;
            }
            let word = with_bits(self.types_mut(), ty, WORD);
            if alu.op == AluOp::Ldexp && self.types().bits(ty) > WORD {
                *count = self.sclamp(*count, i32::MIN, i32::MAX);
            }
            *count = self.resize(
                *count,
                word,
                if alu.op == AluOp::Ldexp { Extension::Sign } else { Extension::Zero },
            );
        }
        (*operands != *alu.operands).then_some(operands)
    }

    /// The type that an integer is computed in. For one that the target has, that is whole words.
    pub(super) fn promoted_type(&mut self, ty: Type) -> Type {
        let bits = self.types().bits(ty);
        let is_lacking = self.rules.lacks_width(self.types(), ty);
        let held = if is_lacking { self.rules.held_bits(bits) } else { bits.next_multiple_of(WORD) };
        with_bits(self.types_mut(), ty, held)
    }

    fn widen(&mut self, alu: &Operation, ty: Type) -> Result<Values, Error> {
        let (op, a, promoted) = (alu.op, alu.operands[0], self.promoted_type(ty));
        let spare = self.types().bits(promoted) - self.types().bits(ty);
        let Some((mut needed, mut left)) = extensions(op) else {
            return Ok(match op {
                AluOp::BitReverse => {
                    let held = self.promote(a, Extension::Any);
                    let reversed = self.bit_reverse(held);
                    let lowered = self.shift(AluOp::UShr, reversed, spare);
                    self.narrow(lowered, ty, Extension::Zero).into()
                }
                AluOp::UMulExtended | AluOp::SMulExtended => self.widen_product(alu, ty),
                _ => features::expand(self, alu)?,
            });
        };
        let data = usize::from(op == AluOp::Select)..alu.operands.len() - count_operands(op);
        let mut operands = alu.operands.clone();
        let all_are =
            |extension| alu.operands[data.clone()].iter().all(|&value| self.is_extended(value, extension));
        if matches!(op, AluOp::IAnd | AluOp::IOr | AluOp::IXor | AluOp::Select | AluOp::IEq | AluOp::INe)
            && let Some(known) =
                [Extension::Zero, Extension::Sign].into_iter().find(|&extension| all_are(extension))
        {
            (needed, left) = (known, known);
        }
        operands[data].iter_mut().for_each(|operand| *operand = self.promote(*operand, needed));
        if op == AluOp::BitCount || !self.types().is_int(alu.results[0]) {
            return Ok(self.emit(op, &operands, &alu.results));
        }
        let held = self.value(op, &operands);
        Ok(self.narrow(held, alu.results[0], left).into())
    }

    fn widen_product(&mut self, alu: &Operation, ty: Type) -> Values {
        let extension = if alu.op == AluOp::UMulExtended { Extension::Zero } else { Extension::Sign };
        let [a, b] = [0, 1].map(|index| self.promote(alu.operands[index], extension));
        let bits = self.types().bits(ty);
        let halves = if 2 * bits <= self.bits_of(a) {
            let product = self.imul(a, b);
            [product, self.shift(AluOp::UShr, product, bits)]
        } else {
            let product = self.inferred(alu.op, &[a, b]);
            [product[0], self.funnel(product[1], product[0], bits)]
        };
        halves.map(|half| self.narrow(half, ty, Extension::Any)).into()
    }

    /// The low half of `high` and `low` together, shifted right by more than 0 and less than their width.
    pub(super) fn funnel(&mut self, high: Value, low: Value, count: u32) -> Value {
        let raised = self.shift(AluOp::Shl, high, self.bits_of(high) - count);
        let lowered = self.shift(AluOp::UShr, low, count);
        self.ior(raised, lowered)
    }

    /// Rewrites a conversion between widths, of which the target lacks one or both.
    fn convert(&mut self, value: Value, ty: Type, extension: Extension) -> Outcome {
        let (types, from) = (self.types(), self.type_of(value));
        if self.is_fresh_from_memory(value) && !self.rules.lacks_width(types, ty) {
            return Outcome::Kept;
        }
        if self.rules.is_widened(types, from) {
            let shows = types.bits(ty) > types.bits(from);
            let held = self.promote(value, if shows { extension } else { Extension::Any });
            self.resize(held, ty, extension).into()
        } else if self.rules.is_widened(types, ty) {
            let promoted = self.promoted_type(ty);
            let held = self.resize(value, promoted, extension);
            self.narrow(held, ty, Extension::Any).into()
        } else {
            wide::convert(self, value, ty, extension).into()
        }
    }

    /// Whether the instruction only promotes a value that was just loaded, or truncates a promoted one.
    ///
    /// Retyping puts just such a conversion beside each narrow load and store, so taking one apart would only add masks.
    pub(super) fn is_promotion_boundary(&self, inst: Inst) -> bool {
        let Some([operand]) = self.operands_if(inst, AluOp::UConvert) else { return false };
        let promotes = |narrow: Value, wide: Value| {
            self.rules.is_widened(self.types(), self.type_of(narrow))
                && self.rules.held_bits(self.bits_of(narrow)) == self.bits_of(wide)
        };
        let result = self.result(inst);
        promotes(result, operand) || (promotes(operand, result) && self.is_fresh_from_memory(operand))
    }

    /// Whether it is an 8- or 16-bit value loaded from memory that keeps its width. Any target converts those.
    fn is_fresh_from_memory(&self, value: Value) -> bool {
        let keeps_width = match self.produced_by(value) {
            Some((Op::Load(_), pointer)) => Modes::EXTERNAL.contains(self.modes_of(pointer[0])),
            Some((Op::LoadAt(..), _)) => true,
            _ => false,
        };
        keeps_width && matches!(self.bits_of(value), 8 | 16)
    }

    fn is_extended(&self, value: Value, extension: Extension) -> bool {
        self.state.extensions[value] == extension || self.constant(value).is_some()
    }

    /// The value in its promoted type, with the spare bits filled as `extension` asks.
    pub(super) fn promote(&mut self, value: Value, extension: Extension) -> Value {
        let (ty, bits) = (self.type_of(value), self.bits_of(value));
        let promoted = self.promoted_type(ty);
        if self.constant(value).is_some() || !self.rules.is_widened(self.types(), ty) {
            return self.resize(value, promoted, extension);
        }
        if self.is_fresh_from_memory(value) {
            let op = if extension == Extension::Sign { AluOp::SConvert } else { AluOp::UConvert };
            return self.boundary_cast(op, value, promoted);
        }
        let cut_from =
            self.boundary_source(value, AluOp::UConvert).filter(|&held| self.type_of(held) == promoted);
        let held = cut_from.unwrap_or_else(|| self.boundary_cast(AluOp::UConvert, value, promoted));
        match extension {
            _ if cut_from.is_some() && self.state.extensions[value] == extension => held,
            Extension::Any => held,
            Extension::Zero => {
                let mask = self.number_like(Number::ones(bits), held);
                self.iand(held, mask)
            }
            Extension::Sign => {
                let spare = self.bits_of(held) - bits;
                let at_top = self.shift(AluOp::Shl, held, spare);
                self.shift(AluOp::SShr, at_top, spare)
            }
        }
    }

    /// Truncates a promoted value to `ty`, and records that its spare bits were filled as `extension` says.
    pub(super) fn narrow(&mut self, held: Value, ty: Type, extension: Extension) -> Value {
        if !self.rules.is_widened(self.types(), ty) {
            return self.resize(held, ty, Extension::Any);
        }
        let promoted = self.promoted_type(ty);
        let held = self.relabel(held, promoted);
        let value = self.boundary_cast(AluOp::UConvert, held, ty);
        self.state.extensions[value] = extension;
        value
    }

    /// An integer extended, cut or relabelled to `ty`, with no instruction for a constant.
    pub(super) fn resize(&mut self, value: Value, ty: Type, extension: Extension) -> Value {
        let (from, bits) = (self.type_of(value), self.bits_of(value));
        if from == ty {
            return value;
        }
        if let Some(number) = Number::of(self, value) {
            return if extension == Extension::Sign { number.sign_extended(bits) } else { number }
                .constant(self, ty);
        }
        if self.is_undef(value) {
            // An extended value has known spare bits, which an undefined value of the wider type would not have.
            return self.const_zero(ty);
        }
        if self.constant(value).is_some() {
            let scalar = self.types().scalar(ty);
            let lanes: Values =
                self.lanes_of(value).iter().map(|&lane| self.resize(lane, scalar, extension)).collect();
            return self.gather(ty, &lanes);
        }
        match extension {
            _ if bits == self.types().bits(ty) => self.bitcast(value, ty),
            Extension::Sign => self.sconvert(value, ty),
            _ => self.uconvert(value, ty),
        }
    }

    /// An integer as `ty`, which differs at most in signedness. Any other value is returned as it is.
    pub(super) fn relabel(&mut self, value: Value, ty: Type) -> Value {
        if self.types().is_int(ty) { self.resize(value, ty, Extension::Any) } else { value }
    }
}
