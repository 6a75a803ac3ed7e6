//! Values with Rust's operators, so that a formula reads as one. Each operator emits the op for its operands' type.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use tepui_ir::{AluOp, Type, Value};

use crate::legalize::floats::exponent;
use crate::legalize::floats::format::Format;
use crate::legalize::rewrite::Rewriter;

/// What the values of one expansion share.
pub(super) struct Context<'e> {
    rewriter: RefCell<Rewriter<'e>>,
    /// Whether the target's `fma` rounds once.
    has_fma: bool,
}

impl<'e> Context<'e> {
    pub(super) fn new(rewriter: Rewriter<'e>, has_fma: bool) -> Self {
        Self { rewriter: RefCell::new(rewriter), has_fma }
    }

    pub(super) fn expr(&'e self, value: Value) -> Expr<'e> {
        Expr { context: self, value }
    }
}

/// A scalar or a vector of floats, integers or booleans.
#[derive(Clone, Copy)]
pub(super) struct Expr<'e> {
    context: &'e Context<'e>,
    pub(super) value: Value,
}

/// An [`Expr`], or a Rust number that takes the type of the one beside it.
pub(super) trait Term<'e>: Copy {
    fn beside(self, other: Expr<'e>) -> Expr<'e>;
}

impl<'e> Term<'e> for Expr<'e> {
    fn beside(self, _: Expr<'e>) -> Expr<'e> {
        self
    }
}

impl<'e> Term<'e> for f64 {
    fn beside(self, other: Expr<'e>) -> Expr<'e> {
        other.emit(|r| r.float_like(self, other.value))
    }
}

macro_rules! integer_terms {
    ($($rust:ty),*) => {$(
        impl<'e> Term<'e> for $rust {
            fn beside(self, other: Expr<'e>) -> Expr<'e> {
                let ty = other.ty();
                other.emit(|r| r.const_int(ty, self as i64))
            }
        }
    )*};
}
integer_terms!(i32, u32, u64);

/// A row gives an operator's op for floats, for signed and for unsigned integers, and for booleans.
macro_rules! operators {
    ($($trait:ident $method:ident: $($op:ident)*;)*) => {$(
        impl<'e, T: Term<'e>> $trait<T> for Expr<'e> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(self.op_for_type(&[$(AluOp::$op),*]), other)
            }
        }
    )*};
}
operators! {
    Add add: FAdd IAdd IAdd;
    Sub sub: FSub ISub ISub;
    Mul mul: FMul IMul IMul;
    Div div: FDiv;
    BitAnd bitand: IAnd IAnd IAnd And;
    BitOr bitor: IOr IOr IOr Or;
    BitXor bitxor: IXor IXor IXor Xor;
    Shl shl: Shl Shl Shl;
    Shr shr: SShr SShr UShr;
}

impl Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(self.op_for_type(&[AluOp::FNeg, AluOp::INeg, AluOp::INeg]))
    }
}

impl Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(AluOp::Not)
    }
}

/// The comparisons. Of those on floats, only `ne` holds for NaN.
macro_rules! comparisons {
    ($($method:ident: $($op:ident)*;)*) => {
        impl<'e> Expr<'e> {$(
            pub(super) fn $method(self, other: impl Term<'e>) -> Self {
                self.binary(self.op_for_type(&[$(AluOp::$op),*]), other)
            }
        )*}
    };
}
comparisons! {
    eq: FEq IEq IEq;
    ne: FUNe INe INe;
    lt: FLt SLt ULt;
    gt: FGt SGt UGt;
}

impl<'e> Expr<'e> {
    /// Lends the rewriter. The closure must not use an `Expr`'s operators.
    pub(super) fn build<T>(self, build: impl FnOnce(&mut Rewriter<'e>) -> T) -> T {
        build(&mut self.context.rewriter.borrow_mut())
    }

    pub(super) fn emit(self, build: impl FnOnce(&mut Rewriter<'e>) -> Value) -> Self {
        self.other(self.build(build))
    }

    /// Another value of the same expansion.
    pub(super) fn other(self, value: Value) -> Self {
        self.context.expr(value)
    }

    pub(super) fn ty(self) -> Type {
        self.build(|r| r.type_of(self.value))
    }

    /// The width of its lanes.
    pub(super) fn bits(self) -> u32 {
        self.build(|r| r.bits_of(self.value))
    }

    /// The format of the floats that are as wide as its lanes.
    pub(super) fn format(self) -> Format {
        [Format::HALF, Format::SINGLE].into_iter().find(|it| it.bits == self.bits()).unwrap_or(Format::DOUBLE)
    }

    /// The bits in the significand of that format.
    pub(super) fn precision(self) -> i32 {
        self.format().fraction_bits as i32 + 1
    }

    /// The first number for floats, and the second for doubles.
    pub(super) fn by_format(self, single: usize, double: usize) -> usize {
        if self.format() == Format::DOUBLE { double } else { single }
    }

    fn op_for_type(self, ops: &[AluOp]) -> AluOp {
        let ty = self.ty();
        self.build(|r| match r.types() {
            types if types.is_float(ty) => ops[0],
            types if types.is_bool(ty) => ops[3],
            types if types.is_signed(ty) => ops[1],
            _ => ops[2],
        })
    }

    /// A constant of its type.
    pub(super) fn constant(self, number: impl Term<'e>) -> Self {
        number.beside(self)
    }

    /// An `i32` constant with as many lanes.
    pub(super) fn integer(self, number: i32) -> Self {
        self.emit(|r| {
            let ty = r.shaped_like(Type::I32, self.value);
            r.const_int(ty, number.into())
        })
    }

    pub(super) fn unary(self, op: AluOp) -> Self {
        self.emit(|r| r.value(op, &[self.value]))
    }

    pub(super) fn binary(self, op: AluOp, other: impl Term<'e>) -> Self {
        let other = other.beside(self);
        self.emit(|r| r.value(op, &[self.value, other.value]))
    }

    /// A conversion, lane for lane.
    pub(super) fn convert(self, op: AluOp, scalar: Type) -> Self {
        self.emit(|r| {
            let ty = r.shaped_like(scalar, self.value);
            match op {
                AluOp::Bitcast => r.reinterpret(self.value, ty),
                AluOp::UConvert => r.zero_extend(self.value, ty),
                _ => r.typed(op, &[self.value], ty),
            }
        })
    }

    /// A signed integer as a float in the format of `like`.
    pub(super) fn to_float(self, like: Self) -> Self {
        self.convert(AluOp::SToF, like.format().scalar)
    }

    /// A scalar in as many lanes as `like` has.
    pub(super) fn spread_like(self, like: Self) -> Self {
        let ty = like.ty();
        self.emit(|r| match r.types().lanes(ty) {
            lanes if r.types().is_vector(ty) => r.splat(self.value, lanes),
            _ => self.value,
        })
    }

    /// Its value, but `replacement` where the condition holds.
    pub(super) fn unless(self, condition: Self, replacement: impl Term<'e>) -> Self {
        let replacement = replacement.beside(self);
        self.emit(|r| r.pick(condition.value, replacement.value, self.value))
    }

    pub(super) fn abs(self) -> Self {
        self.unary(AluOp::FAbs)
    }

    /// The float held between `-limit` and `limit`. NaN becomes one of those.
    pub(super) fn within(self, limit: f64) -> Self {
        self.emit(|r| r.nclamp(self.value, -limit, limit))
    }

    pub(super) fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub(super) fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// A float's bits, as an unsigned integer.
    pub(super) fn to_bits(self) -> Self {
        self.emit(|r| r.float_bits(self.value))
    }

    /// The float that has an integer's bits.
    pub(super) fn as_float(self) -> Self {
        self.convert(AluOp::Bitcast, self.format().scalar)
    }

    /// Whether a float's sign bit is set, as that of -0 is.
    pub(super) fn has_sign(self) -> Self {
        self.to_bits().binary(AluOp::SLt, 0)
    }

    /// The float, negated if `other` has its sign bit set.
    pub(super) fn times_sign_of(self, other: Self) -> Self {
        (self.to_bits() ^ (other.to_bits() & self.format().sign())).as_float()
    }

    /// The significand, of magnitude in [0.5, 1), and the exponent. Zeros, infinities and NaN give themselves and 0.
    pub(super) fn split(self) -> [Self; 2] {
        let format = self.format();
        self.build(|r| exponent::split(r, format, self.value)).map(|value| self.other(value))
    }

    /// The float times 2 to any `i32`.
    pub(super) fn scaled(self, exponent: Self) -> Self {
        let format = self.format();
        self.emit(|r| exponent::scale(r, format, self.value, exponent.value))
    }

    /// 2 to an `i32`, which must give a normal number, as a float of this format.
    pub(super) fn power_of_two(self, exponent: Self) -> Self {
        let format = self.format();
        self.emit(|r| exponent::power_of_two(r, format, exponent.value))
    }

    /// `self * factor + term` rounded once, if the target has that.
    pub(super) fn fused(self, factor: Self, term: impl FnOnce() -> Self) -> Option<Self> {
        let term = self.context.has_fma.then(term)?;
        Some(self.emit(|r| r.fma(self.value, factor.value, term.value)))
    }

    /// The polynomial with that many terms, by Horner's rule. `coefficient` is given each power.
    pub(super) fn series(self, terms: usize, coefficient: impl Fn(usize) -> f64) -> Self {
        (0..terms - 1).rev().fold(self.constant(coefficient(terms - 1)), |sum, power| {
            let term = self.constant(coefficient(power));
            sum.fused(self, || term).unwrap_or_else(|| sum * self + term)
        })
    }
}

pub(super) fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}

/// -1 to the power `n`.
pub(super) fn alternating(n: usize) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}
