//! Converts values and constants from one [`Form`] of their type to another.

use tepui_ir::{Builder, Constant, Error, Module, Op, Type, Value, Values};

use super::TypeConverter;
use super::types::Form;
use crate::legalize::number::Number;
use crate::legalize::type_rules::{WORD, memory_bits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    /// From the form in memory or at an interface, to the form that is computed on.
    Decode,
    /// The opposite. Padding bits come out as 0.
    Encode,
}

impl TypeConverter {
    /// The constant converted to `ty`, which is a legal type for it. `None` if the value is not a constant.
    pub(super) fn constant(&mut self, module: &mut Module, value: Value, ty: Type) -> Option<Value> {
        if let Some(&known) = self.constants.get(&(value, ty)) {
            return Some(known);
        }
        self.convert_constant(module, value, ty).inspect(|&new| _ = self.constants.insert((value, ty), new))
    }

    fn convert_constant(&mut self, module: &mut Module, value: Value, ty: Type) -> Option<Value> {
        let old = module.type_of(value);
        let parts: Values = match module.constant(value)?.clone() {
            _ if old == ty => return Some(value),
            // An undefined integer becomes 0, whose spare bits are right whether it is taken as zero- or
            // sign-extended.
            Constant::Undef if !module.types().is_int(old) => return Some(module.undef(ty)),
            Constant::Undef | Constant::Zero => return Some(module.const_zero(ty)),
            Constant::Composite(parts) if parts.len() == 1 && module.types().part_count(ty) != Some(1) => {
                return self.constant(module, parts[0], ty);
            }
            Constant::Composite(parts) => {
                let part = |(&part, index)| self.constant(module, part, module.types().part(ty, index)?);
                parts.iter().zip(0..).map(part).collect::<Option<_>>()?
            }
            _ => {
                let number = Number::of(module, value)?;
                let Some(words) = module.types().part_count(ty) else {
                    return Some(number.constant(module, ty));
                };
                (0..words).map(|index| module.const_u32(number.word(index))).collect()
            }
        };
        Some(module.const_composite(ty, &parts))
    }

    /// Converts a value that had the type `old` to `ty`, which is the legal type for `old` in another [`Form`].
    pub(super) fn convert(
        &mut self,
        b: &mut Builder,
        value: Value,
        old: Type,
        ty: Type,
        way: Direction,
    ) -> Result<Value, Error> {
        self.growth.visit(b)?;
        let from = b.type_of(value);
        if !b.types().is_primitive(old) && !self.types.converts(b, old, Form::Interface) {
            return Ok(if from == ty { value } else { b.typed(Op::Reshape, &[value], ty) });
        }
        let types = b.types();
        let is_words = self.types.rules.is_split(types, old);
        let is_single = types.is_primitive(old) && types.lanes(old) == 1 && types.is_vector(old);
        if is_single && self.types.rules.lacks_lanes(1) {
            return self.convert(b, value, types.scalar(old), ty, way);
        }
        if types.is_scalar(old) && is_words {
            return Ok(convert_words(b, value, old, ty, way));
        }
        if [old, from, ty].iter().all(|&ty| types.is_primitive(ty)) {
            return Ok(self.convert_lanes(b, value, old, ty, way));
        }
        let count = types.part_count(old).ok_or_else(|| {
            Error::unsupported("converting an array whose length is a specialization constant")
        })?;
        let part = |index| {
            let [old, ty] = [old, ty].map(|whole| b.types().part(whole, index).unwrap_or(whole));
            let part = b.part(value, index);
            self.convert(b, part, old, ty, way)
        };
        let parts: Values = (0..count).map(part).collect::<Result<_, _>>()?;
        Ok(b.construct(ty, &parts))
    }

    fn convert_lanes(&self, b: &mut Builder, mut value: Value, old: Type, ty: Type, way: Direction) -> Value {
        let (types, from, bits) = (b.types(), b.type_of(value), b.types().bits(old));
        if types.is_bool(old) && from != ty {
            let word = if way == Direction::Decode { from } else { ty };
            let (one, zero) = (b.const_bits(word, 1), b.const_zero(word));
            return if way == Direction::Decode { b.ine(value, zero) } else { b.select(value, one, zero) };
        }
        if way == Direction::Encode && self.types.rules.lacks_width(types, old) && bits != memory_bits(bits) {
            let mask = Number::ones(bits).constant(b, from);
            value = b.iand(value, mask);
        }
        if from == ty { value } else { b.uconvert(value, ty) }
    }
}

/// Converts an integer that is split into words. Each side is a 64-bit integer or a list of words, and the form in
/// memory may have extra words of padding.
fn convert_words(b: &mut Builder, mut value: Value, old: Type, ty: Type, way: Direction) -> Value {
    let (from, bits) = (b.type_of(value), b.types().bits(old));
    let has_padding = way == Direction::Encode && bits != memory_bits(bits);
    if from == ty && !has_padding {
        return value;
    }
    let pair = b.types_mut().vector(Type::U32, 2);
    if b.types().is_scalar(from) {
        return b.bitcast(value, pair);
    }
    let (words_type, count) = b.types().part_count(ty).map_or((pair, 2), |count| (ty, count));
    if from != words_type || has_padding {
        let word = |index: u32| match bits.saturating_sub(index * WORD) {
            0 => b.const_u32(0),
            left if left < WORD && has_padding => {
                let word = b.part(value, index);
                b.iand(word, (1u32 << left) - 1)
            }
            _ => b.part(value, index),
        };
        let words: Values = (0..count).map(word).collect();
        value = b.construct(words_type, &words);
    }
    b.reinterpret(value, ty)
}
