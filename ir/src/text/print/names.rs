//! Unique names, and how values and constants are written as operands.

use rustc_hash::FxHashMap;

use super::Printer;
use crate::text::spelling::{shortened, word_or_quoted};
use crate::{Constant, FloatFormat, Type, TypeKind, Value};

/// Hands out symbols: `%x`, then `%x.1` for the same name again, and `%0` for no name.
pub(super) struct Namespace {
    sigil: char,
    counts: FxHashMap<String, u32>,
}

impl Namespace {
    pub(super) fn new(sigil: char) -> Self {
        Self { sigil, counts: FxHashMap::default() }
    }

    pub(super) fn fresh(&mut self, name: &str) -> String {
        let name = shortened(name);
        let count = self.counts.entry(name.into()).or_default();
        *count += 1;
        match *count - 1 {
            number if name.is_empty() => format!("{}{number}", self.sigil),
            0 => format!("{}{}", self.sigil, word_or_quoted(name)),
            number => format!("{}{}.{number}", self.sigil, word_or_quoted(name)),
        }
    }
}

impl Printer<'_> {
    /// The value as an operand: its symbol, or a constant written out.
    pub(super) fn value(&mut self, value: Value) -> String {
        let module = self.module;
        if !module.has_value(value) {
            return "<removed>".into();
        }
        let value = module.resolve(value);
        match module.constant(value) {
            Some(_) if !self.values[value].is_empty() => self.values[value].clone(),
            Some(constant) => {
                self.values[value] = self.constant(value, constant);
                self.values[value].clone()
            }
            None => self.symbol(value),
        }
    }

    /// The symbol of a result or a parameter.
    pub(super) fn symbol(&mut self, value: Value) -> String {
        let module = self.module;
        if self.values[value].is_empty() {
            let is_global = module.resolve(value) == value && module.is_module_level(value);
            let namespace = if is_global { &mut self.module_namespace } else { &mut self.function_namespace };
            self.values[value] = namespace.fresh(module.name(value));
        }
        self.values[value].clone()
    }

    fn constant(&mut self, value: Value, constant: &Constant) -> String {
        let module = self.module;
        let (types, ty) = (module.types(), module.type_of(value));
        let contents = match constant {
            Constant::Composite(parts) => {
                let part = |&part: &Value| match module.constant(part) {
                    Some(scalar @ (Constant::Scalar(_) | Constant::Wide(_)))
                        if module.name(part).is_empty() =>
                    {
                        self.scalar(module.type_of(part), scalar)
                    }
                    _ => self.value(part),
                };
                parts.iter().map(part).collect::<Vec<_>>().join(", ")
            }
            other => self.scalar(ty, other),
        };
        let is_number = matches!(constant, Constant::Scalar(_)) && !contents.starts_with("0x");
        let text = match ty {
            Type::U32 | Type::F32 | Type::BOOL if is_number => contents,
            _ => format!("{}({contents})", self.ty(ty)),
        };
        // Aggregates are declared once, since they can be long and can nest one part many times over.
        if module.name(value).is_empty()
            && !(types.is_aggregate(ty) && matches!(constant, Constant::Composite(_)))
        {
            return text;
        }
        let symbol = self.module_namespace.fresh(module.name(value));
        self.declare(&format!("const {symbol} = {text}"));
        symbol
    }

    fn scalar(&self, ty: Type, constant: &Constant) -> String {
        match (constant, self.module.types().kind(ty)) {
            (&Constant::Scalar(bits), TypeKind::Bool) => (bits != 0).to_string(),
            (&Constant::Scalar(bits), TypeKind::Float(format)) => match format.decode(bits) {
                Some(number) if number.is_finite() && format == FloatFormat::F64 => format!("{number:?}"),
                Some(number) if number.is_finite() => format!("{:?}", number as f32),
                _ => format!("{bits:#x}"),
            },
            (&Constant::Scalar(bits), TypeKind::Int { bits: width @ 1..=64, signed: true }) => {
                ((bits << (64 - width)) as i64 >> (64 - width)).to_string()
            }
            (Constant::Scalar(bits) | Constant::Wide([bits, 0, 0, 0]), _) => bits.to_string(),
            (Constant::Wide(words), _) => {
                let digits: Vec<String> = words.iter().rev().map(|word| format!("{word:016x}")).collect();
                format!("0x{}", digits.concat().trim_start_matches('0'))
            }
            (Constant::Undef, _) => "undef".into(),
            (Constant::Zero | Constant::Composite(_), _) => "zero".into(),
        }
    }
}
