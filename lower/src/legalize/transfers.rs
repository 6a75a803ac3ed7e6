//! Legalizes subgroup operations, derivatives, and lowered loads and stores whose data has an illegal type.
//!
//! ```text
//! %y: u64 = subgroup.shuffle_xor %x, 1  =>  %low = subgroup.shuffle_xor %x.0, 1
//!                                           %high = subgroup.shuffle_xor %x.1, 1
//!                                           %y: vec2<u32> = construct %low, %high
//! ```
//!
//! The operation is repeated for each legal piece of the data: a run of lanes, a word, or the promoted integer.

use tepui_ir::{AluOp, Error, Inst, Op, Subgroup, SubgroupOp, Type, Value, Values};

use super::Features;
use super::rewrite::{Outcome, Rewriter};
use super::type_rules::{WORD, memory_bits};
use super::wide::Words;
use super::widen::Extension;

impl Rewriter<'_> {
    /// Rewrites a derivative or a subgroup operation.
    pub(super) fn rewrite_exchange(&mut self, inst: Inst) -> Result<Outcome, Error> {
        if let Outcome::Edited = self.narrow_indices(inst) {
            let (op, operands, ty) = (self.op(inst), self.operands(inst), self.type_of(self.result(inst)));
            return Ok(self.typed(op, &operands, ty).into());
        }
        let (op, operands) = (self.op(inst), self.operands(inst));
        if let Some(shuffled) = self.shuffle_by_words(op, &operands) {
            return Ok(shuffled.into());
        }
        let Some(&value) =
            operands.first().filter(|&&value| self.rules.lacks(self.types(), self.type_of(value)))
        else {
            return Ok(Outcome::Kept);
        };
        let ty = self.type_of(value);
        let exchange = |r: &mut Self, value: Value| {
            let mut operands = operands.clone();
            operands[0] = value;
            r.value(op, &operands)
        };
        if op == Op::Subgroup(Subgroup::Basic(SubgroupOp::AllEqual)) {
            let parts: Values = match self.rules.lacks_vector(self.types(), ty) {
                true => self.lanes_of(value)[..].into(),
                false if self.rules.is_widened(self.types(), ty) => {
                    self.promote(value, Extension::Zero).into()
                }
                false => self.words(value)[..].into(),
            };
            let votes: Values = parts.iter().map(|&part| exchange(self, part)).collect();
            return Ok(votes[1..].iter().fold(votes[0], |all, &vote| self.and(all, vote)).into());
        }
        if self.rules.lacks_vector(self.types(), ty) {
            let lanes = self.piece_lanes(inst, Features::empty()).unwrap_or(1);
            return Ok(self.in_pieces(inst, lanes).into());
        }
        let combiner =
            if let Op::Subgroup(Subgroup::Combine(combiner, _)) = op { Some(combiner) } else { None };
        if self.rules.is_widened(self.types(), ty) {
            // Shifted to the top of its promoted type, a value compares correctly with others and with a scan's
            // identity.
            let orders = matches!(combiner, Some(AluOp::UMin | AluOp::UMax | AluOp::SMin | AluOp::SMax));
            let held = self.promote(value, Extension::Any);
            let spare = if orders { self.bits_of(held) - self.bits_of(value) } else { 0 };
            let at_top = self.shift(AluOp::Shl, held, spare);
            let exchanged = exchange(self, at_top);
            let held = self.shift(AluOp::UShr, exchanged, spare);
            return Ok(self.narrow(held, ty, Extension::Any).into());
        }
        match combiner {
            None | Some(AluOp::IAnd | AluOp::IOr | AluOp::IXor) => {
                let words: Words = self.words(value).iter().map(|&word| exchange(self, word)).collect();
                Ok(self.assemble(&words, ty).into())
            }
            // Half words leave room for the carries of a whole subgroup.
            Some(AluOp::IAdd) => {
                let mut total = self.const_zero(ty);
                for (word, position) in self.words(value).into_iter().zip((0..).step_by(WORD as usize)) {
                    let halves = [(self.iand(word, 0xffff), 0), (self.shift(AluOp::UShr, word, 16), 16)];
                    for (half, offset) in halves {
                        let sum = exchange(self, half);
                        let sum = self.resize(sum, ty, Extension::Zero);
                        let sum = self.shift(AluOp::Shl, sum, position + offset);
                        total = self.iadd(total, sum);
                    }
                }
                Ok(total.into())
            }
            Some(_) if self.rules.stores_natively(self.bits_of(value)) => Ok(Outcome::Kept),
            Some(combiner) => {
                Err(Error::unsupported(format!("a subgroup `{combiner}` of integers that are split")))
            }
        }
    }

    /// Under [`Features::WORD_SHUFFLES`], shuffles a legal scalar of another width as the words that hold its bits.
    fn shuffle_by_words(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle)), &[value, source]) = (op, operands) else {
            return None;
        };
        let (types, ty, bits) = (self.types(), self.type_of(value), self.bits_of(value));
        if !self.wants(Features::WORD_SHUFFLES)
            || bits == WORD
            || !types.is_scalar(ty)
            || self.rules.lacks(types, ty)
        {
            return None;
        }
        if ty == Type::BOOL {
            let (one, zero) = (self.const_u32(1), self.const_u32(0));
            let word = self.select(value, one, zero);
            let word = self.value(op, &[word, source]);
            return Some(self.ine(word, 0));
        }
        if !bits.is_multiple_of(WORD) {
            let [integer, padded] =
                [bits, bits.next_multiple_of(WORD)].map(|bits| self.types_mut().int(bits, false));
            let value = self.reinterpret(value, integer);
            let value = self.zero_extend(value, padded);
            let value = self.value(op, &[value, source]);
            let value = self.zero_extend(value, integer);
            return Some(self.reinterpret(value, ty));
        }
        let vector = self.types_mut().vector(Type::U32, bits / WORD);
        let words = self.bitcast(value, vector);
        let shuffle = |index| {
            let word = self.part(words, index);
            self.value(op, &[word, source])
        };
        let words: Values = (0..bits / WORD).map(shuffle).collect();
        let words = self.construct(vector, &words);
        Some(self.bitcast(words, ty))
    }

    /// Splits a lowered load or store of an illegal vector or a wide integer. Its legal type may be an array, which a
    /// lowered access cannot move.
    pub(super) fn rewrite_lowered_access(&mut self, inst: Inst) -> Outcome {
        let outcome = self.narrow_indices(inst);
        let (op, operands) = (self.op(inst), self.operands(inst));
        let (Some(site), Some(access)) = (op.site(), op.access()) else { return outcome };
        let (address, stored) = operands.split_at(self[site].addressing.operand_count());
        let ty = self.type_of(stored.first().copied().unwrap_or_else(|| self.result(inst)));
        let (types, lanes, bits) = (self.types(), self.types().lanes(ty), self.types().bits(ty));
        let is_words = self.rules.is_split(types, ty) && !self.rules.stores_natively(memory_bits(bits));
        let is_array = types.is_vector(ty) && self.rules.lacks_lanes(lanes);
        if !is_words && !is_array {
            return outcome;
        }
        let transfer = |r: &mut Self, offset: u32, ty: Type, stored: Option<Value>| {
            let access = access.aligned(access.alignment.plus(offset.into()));
            let mut operands = Values::from(address);
            operands[address.len() - 1] =
                crate::memory::shaping::advance(r, address[address.len() - 1], offset.into());
            operands.extend(stored);
            match stored {
                Some(_) => r.inst(Op::StoreAt(site, access), &operands, &[]),
                None => r.inst(Op::LoadAt(site, access), &operands, &[ty]),
            }
        };
        if is_words && !types.is_vector(ty) {
            let is_signed = types.is_signed(ty);
            let whole = self.types_mut().int(memory_bits(bits), is_signed);
            let words = self.types_mut().vector(Type::U32, memory_bits(bits) / WORD);
            let stored = stored.first().map(|&value| {
                let padded = self.resize(value, whole, Extension::Zero);
                self.bitcast(padded, words)
            });
            let access = transfer(self, 0, words, stored);
            let Some(&loaded) = self.results(access).first() else { return ().into() };
            let padded = self.bitcast(loaded, whole);
            return self.resize(padded, ty, Extension::Any).into();
        }
        let is_narrow = self.rules.lacks_width(types, ty) || self.rules.is_only_stored(types, ty);
        let step = if is_narrow { 1 } else { self.rules.most_lanes(types, ty) };
        let size = types.scalar_size(ty).unwrap_or(0);
        let mut pieces = Values::new();
        for start in (0..lanes).step_by(step as usize) {
            let count = step.min(lanes - start);
            let (piece_type, piece) =
                (self.piece_type(ty, count), stored.first().map(|&v| self.piece(v, start, count)));
            let access = transfer(self, start * size, piece_type, piece);
            pieces.extend(self.results(access).iter().copied());
        }
        if stored.is_empty() { self.join(ty, &pieces).into() } else { ().into() }
    }
}
