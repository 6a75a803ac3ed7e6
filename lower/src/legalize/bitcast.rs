//! Rewrites the bitcasts that the target lacks.
//!
//! ```text
//! %bytes: vec4<u8> = bitcast %halves  // array<u16, 2>  =>  %low: u32 = uconvert (extract %halves, 0)
//!                                                           %high: u32 = uconvert (extract %halves, 1)
//!                                                           %word = ior %low, (shl %high, 16)
//!                                                           %bytes: vec4<u8> = bitcast %word
//! ```
//!
//! If both types have the same number of parts, each part is cast by itself. Otherwise the bits go through one
//! integer, as above, provided that the cast to it or the cast from it is legal. Failing that, each scalar of the
//! result is assembled from the scalars of the source that overlap it, which needs no integer wider than they are.

use tepui_ir::{AluOp, Error, Inst, Type, TypeKind, Types, Value, Values};

use super::Features;
use super::rewrite::{Operation, Outcome, Rewriter};
use super::type_rules::{WORD, memory_bits};
use super::widen::Extension;

/// A bitcast is unrolled, and one of more scalars than this would swamp the module.
const MOST_SCALARS: u64 = 1 << 16;

fn is_array(types: &Types, ty: Type) -> bool {
    matches!(types.kind(ty), TypeKind::Array { .. })
}

/// Whether it holds booleans, or has parts that take more bits in memory than they have.
fn is_padded(types: &Types, ty: Type) -> bool {
    let leaf = types.without_arrays(ty);
    types.is_bool(leaf) || (!types.is_scalar(ty) && memory_bits(types.bits(leaf)) != types.bits(leaf))
}

impl Rewriter<'_> {
    pub(super) fn rewrite_bitcast(&mut self, inst: Inst, alu: &Operation) -> Result<Outcome, Error> {
        let (value, to) = (alu.operands[0], alu.results[0]);
        let (types, from) = (self.types(), self.type_of(value));
        let is_lane_wise =
            [from, to].iter().all(|&ty| types.is_vector(ty)) && types.lanes(from) == types.lanes(to);
        if is_lane_wise && let Some(lanes) = self.piece_lanes(inst, Features::SCALARIZE_CONVERSIONS) {
            return Ok(self.in_pieces(inst, lanes).into());
        }
        if self.is_legal_bitcast(from, to) {
            return Ok(Outcome::Kept);
        }
        let bits = types.logical_bits(from).unwrap_or(0);
        if [from, to].iter().any(|&ty| bits / u64::from(types.bits(types.without_arrays(ty))) > MOST_SCALARS)
        {
            return Err(Error::unsupported(format!("a bitcast of more than {MOST_SCALARS} scalars")));
        }
        let is_relabelling = types.is_int(from)
            && types.is_int(to)
            && (is_lane_wise || types.is_scalar(from) && types.is_scalar(to));
        Ok(match types.part_count(to) {
            _ if from == to => value,
            _ if is_relabelling && self.rules.is_widened(types, from) => {
                let held = self.promote(value, Extension::Any);
                self.narrow(held, to, Extension::Any)
            }
            None if types.is_scalar(from) => self.cast_scalar(value, to),
            Some(count) if types.part_count(from) == Some(count) => {
                let part_type = types.element(to).unwrap_or(to);
                let cast = |index| {
                    let part = self.part(value, index);
                    self.reinterpret(part, part_type)
                };
                let parts: Values = (0..count).map(cast).collect();
                self.gather(to, &parts)
            }
            _ => self.through_integer(value, to, bits).unwrap_or_else(|| self.regroup(value, to)),
        }
        .into())
    }

    fn is_legal_bitcast(&self, from: Type, to: Type) -> bool {
        let types = self.types();
        let either = |test: fn(&Types, Type) -> bool| test(types, from) || test(types, to);
        let is_words = |ty| types.scalar(ty) == Type::U32 && types.lanes(ty) == 2;
        // With no 64-bit integer, words are the only way into and out of a double.
        if self.rules.splits(64)
            && ((from == Type::F64 && is_words(to)) || (is_words(from) && to == Type::F64))
        {
            return true;
        }
        let forbids = |feature, applies| applies && self.wants(feature);
        let regroups_lanes = !either(is_array) && types.lanes(from) != types.lanes(to);
        [from, to].iter().all(|&ty| !self.rules.lacks(types, types.without_arrays(ty)))
            && !forbids(Features::ARRAY_BITCASTS, either(is_array))
            && !forbids(Features::PADDED_BITCASTS, either(is_padded))
            && !forbids(Features::VECTOR_BITCASTS, regroups_lanes)
    }

    fn cast_scalar(&mut self, value: Value, to: Type) -> Value {
        let (types, from) = (self.types(), self.type_of(value));
        if from == Type::BOOL {
            self.bool_to_int(value, to)
        } else if to == Type::BOOL {
            self.ine(value, 0)
        } else if types.bits(to) > WORD {
            let words = self.scalar_words(value);
            self.scalar_from_words(&words, to)
        } else {
            self.cast_beside_padding(value, to)
        }
    }

    /// Bitcasts between a narrow float and an integer by way of the first lane of a 32-bit vector. There is no other
    /// way if the target has no integer of the float's width.
    fn cast_beside_padding(&mut self, value: Value, to: Type) -> Value {
        let lanes = WORD / self.bits_of(value);
        if self.types().is_int(to) {
            let vector = self.broadcast(value, lanes);
            let word = self.boundary_cast(AluOp::Bitcast, vector, Type::U32);
            return self.resize(word, to, Extension::Any);
        }
        let (word, ty) = (self.resize(value, Type::U32, Extension::Any), self.types_mut().vector(to, lanes));
        let vector = self.boundary_cast(AluOp::Bitcast, word, ty);
        self.lane(vector, 0)
    }

    fn scalar_words(&mut self, value: Value) -> Values {
        if self.type_of(value) != Type::F64 {
            return self.words(value)[..].into();
        }
        let ty = self.types_mut().vector(Type::U32, 2);
        let words = self.bitcast(value, ty);
        self.lanes_of(words)[..].into()
    }

    fn scalar_from_words(&mut self, words: &[Value], ty: Type) -> Value {
        if ty != Type::F64 {
            return self.assemble(words, ty);
        }
        let vector_type = self.types_mut().vector(Type::U32, 2);
        let vector = self.gather(vector_type, words);
        self.bitcast(vector, ty)
    }

    fn through_integer(&mut self, value: Value, to: Type, bits: u64) -> Option<Value> {
        let from = self.type_of(value);
        let bits = u32::try_from(bits).ok().filter(|&bits| bits <= tepui_ir::limits::INTEGER_BITS)?;
        if self.types().is_scalar(from) || self.types().is_scalar(to) {
            return None;
        }
        let integer = self.types_mut().int(bits, false);
        (self.is_legal_bitcast(from, integer) || self.is_legal_bitcast(integer, to)).then(|| {
            let whole = self.bitcast(value, integer);
            self.bitcast(whole, to)
        })
    }

    fn regroup(&mut self, value: Value, to: Type) -> Value {
        let mut pieces = Vec::new();
        self.flatten(value, &mut pieces);
        self.fill(to, &pieces, &mut 0)
    }

    /// Appends a value's scalars to `pieces` as unsigned integers. A scalar that is split into words gives its words.
    fn flatten(&mut self, value: Value, pieces: &mut Vec<Value>) {
        let (ty, bits) = (self.type_of(value), self.bits_of(value));
        if let Some(count) = self.types().part_count(ty) {
            for index in 0..count {
                let part = self.part(value, index);
                self.flatten(part, pieces);
            }
        } else if self.is_whole_words(bits) {
            pieces.extend(self.scalar_words(value).iter());
        } else {
            let integer = self.types_mut().int(bits, false);
            pieces.push(self.reinterpret(value, integer));
        }
    }

    fn is_whole_words(&self, bits: u32) -> bool {
        self.rules.splits(bits) && bits.is_multiple_of(WORD)
    }

    /// A value of the type from the bits at `position`, which it moves past them.
    fn fill(&mut self, ty: Type, pieces: &[Value], position: &mut u32) -> Value {
        let bits = self.types().bits(ty);
        if let (Some(count), Some(part)) = (self.types().part_count(ty), self.types().element(ty)) {
            let parts: Values = (0..count).map(|_| self.fill(part, pieces, position)).collect();
            return self.gather(ty, &parts);
        }
        if self.is_whole_words(bits) {
            let words: Values = (0..bits / WORD).map(|_| self.fill(Type::U32, pieces, position)).collect();
            return self.scalar_from_words(&words, ty);
        }
        let (integer, piece_bits) = (self.types_mut().int(bits, false), self.bits_of(pieces[0]));
        let mut gathered = None;
        let mut filled = 0;
        while filled < bits {
            let (index, skipped) = ((*position + filled) / piece_bits, (*position + filled) % piece_bits);
            let rest = self.shift(AluOp::UShr, pieces[index as usize], skipped);
            let rest = self.resize(rest, integer, Extension::Zero);
            let placed = self.shift(AluOp::Shl, rest, filled);
            gathered = Some(gathered.map_or(placed, |below: Value| self.ior(below, placed)));
            filled += piece_bits - skipped;
        }
        *position += bits;
        let gathered = gathered.unwrap_or_else(|| self.const_zero(integer));
        self.reinterpret(gathered, ty)
    }
}
