//! Parses operands: symbols, and constants written out.

use super::{Parser, Result, SymbolValue};
use crate::text::lex::TokenKind;
use crate::{FloatFormat, Type, TypeKind, Value};

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Value> {
        match *self.peek() {
            TokenKind::Number(text) if text.starts_with("0x") => self.scalar(Type::U32),
            TokenKind::Number(text) if text.contains(['.', 'e', 'E']) => self.scalar(Type::F32),
            TokenKind::Number(text) => self.scalar(if text.starts_with('-') { Type::I32 } else { Type::U32 }),
            TokenKind::Word("true" | "false") => self.scalar(Type::BOOL),
            TokenKind::Word(_) => self.typed_constant(),
            _ if self.at_symbol("$") => self.typed_constant(),
            _ => self.lookup("%@", "a value", |meaning| {
                if let SymbolValue::Value(it) = meaning { Some(it) } else { None }
            }),
        }
    }

    fn typed_constant(&mut self) -> Result<Value> {
        let (start, ty) = (self.at, self.ty()?);
        self.expect("(")?;
        let value = match () {
            () if self.eat("undef") => self.module.undef(ty),
            () if self.eat("zero") => self.module.const_zero(ty),
            () if self.module.types().is_scalar(ty) => self.scalar(ty)?,
            () => return self.nested(|p| p.composite(ty, start)),
        };
        self.expect(")").map(|()| value)
    }

    fn composite(&mut self, ty: Type, start: usize) -> Result<Value> {
        let mut indices = 0..;
        let mut parts = self.list(")", |p| {
            let wanted = indices.next().and_then(|index| p.module.types().part(ty, index));
            let wanted = wanted.ok_or_else(|| p.expected("`)`, as the type has no more parts"))?;
            let at = p.at;
            let is_bare = matches!(p.peek(), TokenKind::Number(_)) && p.module.types().is_scalar(wanted);
            let part = if is_bare { p.scalar(wanted)? } else { p.operand()? };
            if p.module.constant(part).is_none() || p.module.type_of(part) != wanted {
                return Err(
                    p.error_at(at, format!("expected a constant {}", p.module.types().display(wanted)))
                );
            }
            Ok(part)
        })?;
        let types = self.module.types();
        if let ([lane], true) = (&parts[..], types.is_vector(ty)) {
            parts = vec![*lane; types.lanes(ty) as usize];
        }
        if types.part_count(ty) != Some(parts.len() as u32) {
            return Err(
                self.error_at(start, format!("{} parts do not make a {}", parts.len(), types.display(ty)))
            );
        }
        Ok(self.module.const_composite(ty, &parts))
    }

    fn scalar(&mut self, ty: Type) -> Result<Value> {
        let types = self.module.types();
        let (kind, width) = (types.kind(ty), types.bits(ty));
        let words =
            self.take(&format!("a value that fits {}", types.display(ty)), |token| match (token, kind) {
                (TokenKind::Word(word @ ("true" | "false")), TypeKind::Bool) => {
                    Some([u64::from(*word == "true"), 0, 0, 0])
                }
                (TokenKind::Number(text), TypeKind::Float(format)) if !text.starts_with("0x") => {
                    Some([float_bits(text, format)?, 0, 0, 0])
                }
                (TokenKind::Number(text), TypeKind::Int { .. } | TypeKind::Float(_)) => {
                    integer_bits(text, width)
                }
                _ => None,
            })?;
        Ok(self.module.const_wide(ty, words))
    }

    /// A case's value, which may be negative, as the selector's bits.
    pub(super) fn case_value(&mut self, selector: Type) -> Result<u64> {
        let width = self.module.types().bits(selector).clamp(1, 64);
        self.take("a value that fits the selector, or `default`", |token| match token {
            TokenKind::Number(text) => {
                integer_bits(text, width).map(|words| words[0] & (u64::MAX >> (64 - width)))
            }
            _ => None,
        })
    }
}

fn float_bits(text: &str, format: FloatFormat) -> Option<u64> {
    // Going through `f64` would round an `f32` twice.
    let number =
        if format == FloatFormat::F32 { text.parse::<f32>().ok()?.into() } else { text.parse().ok()? };
    format.encode(number).filter(|&bits| format.decode(bits).is_some_and(f64::is_finite))
}

/// The bits of a decimal or hexadecimal integer, if it fits the width as signed or as unsigned.
fn integer_bits(text: &str, width: u32) -> Option<[u64; 4]> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (digits, radix) = magnitude.strip_prefix("0x").map_or((magnitude, 10), |digits| (digits, 16));
    let mut words = [0u64; 4];
    for digit in digits.chars() {
        let mut carry = u128::from(digit.to_digit(radix)?);
        for word in &mut words {
            carry += u128::from(*word) * u128::from(radix);
            (*word, carry) = (carry as u64, carry >> 64);
        }
        if carry != 0 {
            return None;
        }
    }
    let length = |words: [u64; 4]| {
        (0..4).rfind(|&i| words[i] != 0).map_or(0, |i| 64 * i as u32 + words[i].ilog2() + 1)
    };
    if !text.starts_with('-') || words == [0; 4] {
        return (!digits.is_empty() && length(words) <= width).then_some(words);
    }
    // The negation is the complement of one less.
    for word in &mut words {
        *word = word.wrapping_sub(1);
        if *word != u64::MAX {
            break;
        }
    }
    (length(words) < width).then(|| words.map(|word| !word))
}
