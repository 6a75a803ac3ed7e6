//! A builder method for each row of the ALU table.

use super::{Builder, Operand};
use crate::op::alu::{Signature, alu_table};
use crate::{AluOp, Type, Value};

impl Builder<'_> {
    /// The type that a Rust number takes as the operand at `index`, from the values beside it.
    fn literal_type(&self, op: AluOp, index: usize, given: &[Option<Value>]) -> Option<Type> {
        let from =
            |skipped: usize| given.iter().skip(skipped).flatten().next().map(|&value| self.type_of(value));
        let is_last = index + 1 == given.len();
        match op.signature() {
            Signature::Select if index == 0 => None,
            Signature::Select => from(1),
            Signature::BitField if index + 2 >= given.len() => Some(Type::U32),
            Signature::LaneAt | Signature::WithLaneAt if is_last => Some(Type::U32),
            Signature::WithLaneAt => from(0).map(|ty| self.types().scalar(ty)),
            Signature::ByScalar if is_last => {
                from(0).map(|ty| self.types().scalar(self.types().element(ty).unwrap_or(ty)))
            }
            _ => from(0),
        }
    }

    /// An integer zero-extended, cut or relabelled to `ty`, with no instruction if it has that type.
    pub fn zero_extend(&mut self, value: Value, ty: Type) -> Value {
        self.resize(AluOp::UConvert, value, ty, self.as_bits(value).map(|bits| [bits, 0, 0, 0]))
    }

    /// An integer sign-extended, cut or relabelled to `ty`, with no instruction if it has that type.
    pub fn sign_extend(&mut self, value: Value, ty: Type) -> Value {
        let extend = |number: i64| [number, number >> 63, number >> 63, number >> 63].map(|word| word as u64);
        self.resize(AluOp::SConvert, value, ty, self.as_signed(value).map(extend))
    }

    /// A float converted to `ty`, with no instruction if it has that type.
    pub fn convert_float(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.fconvert(value, ty) }
    }

    /// The same bits as `ty`, with no instruction if the value has that type.
    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.bitcast(value, ty) }
    }

    fn resize(&mut self, convert: AluOp, value: Value, ty: Type, constant: Option<[u64; 4]>) -> Value {
        match constant {
            _ if self.type_of(value) == ty => value,
            Some(words) => self.const_wide(ty, words),
            None if self.types().bits(self.type_of(value)) == self.types().bits(ty) => {
                self.bitcast(value, ty)
            }
            None => self.typed(convert, &[value], ty),
        }
    }
}

macro_rules! operands {
    ($builder:ident, $variant:ident, $($operand:ident),*) => {{
        let given = [$($operand.value()),*];
        let mut indices = 0..;
        [$({
            let index = indices.next().filter(|_| $operand.value().is_none());
            let like = index.and_then(|index| $builder.literal_type(AluOp::$variant, index, &given));
            $operand.build($builder, like)
        }),*]
    }};
}

macro_rules! method {
    ($doc:literal $variant:ident $name:ident($($operand:ident),*)) => {
        #[doc = $doc]
        pub fn $name(&mut self, $($operand: impl Operand),*) -> Value {
            let operands = operands!(self, $variant, $($operand),*);
            self.value(AluOp::$variant, &operands)
        }
    };
    ($doc:literal $variant:ident $name:ident($($operand:ident),*) pair) => {
        #[doc = $doc]
        pub fn $name(&mut self, $($operand: impl Operand),*) -> (Value, Value) {
            let operands = operands!(self, $variant, $($operand),*);
            let results = self.inferred(AluOp::$variant, &operands);
            (results[0], results[1])
        }
    };
    ($doc:literal $variant:ident $name:ident($($operand:ident),*) ty) => {
        #[doc = $doc]
        pub fn $name(&mut self, $($operand: Value),*, ty: Type) -> Value {
            self.typed(AluOp::$variant, &[$($operand),*], ty)
        }
    };
}

macro_rules! methods {
    ($($doc:literal $variant:ident $name:ident($($operand:ident),*) $(-> $form:ident)?:
        $signature:expr $(, $note:ident)? => $($meaning:expr),+;)*) => {
        /// ALU operations. A Rust number takes the type of the value beside it: `b.imul(index, 4)`.
        impl Builder<'_> {
            $(method!($doc $variant $name($($operand),*) $($form)?);)*
        }
    };
}
alu_table!(methods);
