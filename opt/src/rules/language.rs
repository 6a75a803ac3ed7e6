//! What a rule is made of. [`rules!`](crate::rules!) builds these from their written form.

use std::fmt;

use tepui_ir::analysis::KnownInt;
use tepui_ir::eval::OwnOp;
use tepui_ir::{AluOp, Error, FastMath, Module, Op, Traits, Type};

/// A rewrite of one expression into another.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The rule as it was written, for messages.
    pub text: &'static str,
    /// The outermost op of the pattern.
    pub op: Operator,
    /// The patterns of that op's operands.
    pub operands: &'static [Pattern],
    /// What takes the place of a match.
    pub replacement: Pattern,
    /// What must all hold of a match.
    pub conditions: &'static [Condition],
    /// What every instruction that it matches must allow.
    pub needs: FastMath,
}

impl Rule {
    pub(crate) fn pattern(&self) -> Pattern {
        Pattern::Op(self.op, self.operands)
    }

    /// An error that quotes the rule.
    pub(crate) fn error(&self, fault: impl fmt::Display) -> Error {
        let words: Vec<_> = self.text.split_whitespace().collect();
        Error::invalid(fault.to_string()).at(format_args!("the rule `{}`", words.join(" ")))
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

/// An expression on either side of a rule.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Pattern {
    /// A value, which is the same wherever the variable appears.
    Variable(Variable),
    /// A constant that has this number in every lane.
    Number(f64),
    /// The result of an op on these operands.
    Op(Operator, &'static [Pattern]),
    /// An expression whose lanes have this scalar type, apart from signedness.
    Typed(Type, &'static Pattern),
}

impl Pattern {
    /// Visits this expression and all those inside it.
    pub(crate) fn visit(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        match self {
            Self::Op(_, operands) => operands.iter().for_each(|operand| operand.visit(visit)),
            Self::Typed(_, inner) => inner.visit(visit),
            Self::Variable(_) | Self::Number(_) => {}
        }
    }
}

/// A name that a pattern gives to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variable {
    /// `a`: any value.
    A,
    /// `b`: any value.
    B,
    /// `c`: any value.
    C,
    /// `d`: any value.
    D,
    /// `K`: any constant.
    K,
    /// `L`: any constant.
    L,
    /// `M`: any constant.
    M,
}

impl Variable {
    pub(crate) const COUNT: usize = 7;

    pub(crate) const fn is_constant(self) -> bool {
        matches!(self, Self::K | Self::L | Self::M)
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["a", "b", "c", "d", "K", "L", "M"][*self as usize])
    }
}

/// An op that a rule may name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operator {
    /// One of tepui's.
    Alu(AluOp),
    /// One of the driver's.
    Own(&'static OwnOp),
}

impl Operator {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Alu(op) => op.name(),
            Self::Own(op) => op.name(),
        }
    }

    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Alu(op) => op.arity(),
            Self::Own(op) => op.arity(),
        }
    }

    /// Whether its first two operands may be exchanged.
    #[inline]
    pub(crate) fn commutes(self) -> bool {
        match self {
            Self::Alu(op) => op.traits(),
            Self::Own(op) => op.traits(),
        }
        .contains(Traits::COMMUTATIVE)
    }

    /// Whether an instruction's op is this one.
    #[inline]
    pub(crate) fn is(self, module: &Module, op: Op) -> bool {
        match (self, op) {
            (Self::Alu(wanted), Op::Alu(op)) => wanted == op,
            (Self::Own(wanted), Op::Intrinsic(row)) => wanted.has_row(&module[row]),
            _ => false,
        }
    }

    /// The op that stands for it in a module.
    #[inline]
    pub(crate) fn declare(self, module: &mut Module) -> Op {
        match self {
            Self::Alu(op) => op.into(),
            Self::Own(op) => op.declare(module),
        }
    }
}

/// What a rule asks of a match, beyond its shape.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Condition {
    /// Nothing else uses the instructions that the pattern looks into, so they will be removed.
    UsedOnce,
    /// The variable is a constant, and the bits of each of its lanes pass the test.
    Bits(Variable, fn(u64) -> bool),
    /// The variable is a float constant, and each of its lanes passes the test.
    Float(Variable, fn(f64) -> bool),
    /// The variables are constants with one value in all their lanes, and the bits of those pass the test together.
    BothBits(Variable, Variable, fn(u64, u64) -> bool),
    /// The variable is an integer, and what is known of its bits and its range passes the test.
    Known(Variable, fn(KnownInt) -> bool),
    /// `K` is a scalar power of two.
    PowerOfTwo,
    /// `K` and `L` are scalars of one width, whose sum is less than the width of the result.
    ShiftsAddUp,
    /// `a` has the type of the result.
    LikeResult,
    /// The same, in a module with no poison values. A select ignores poison on its other side, and logic does not.
    IsLogic,
    /// The result is a scalar or a vector.
    Primitive,
    /// The result is a scalar.
    Scalar,
    /// `K` is a float whose reciprocal is exact.
    HasReciprocal,
}

impl Condition {
    /// The variables that it asks about.
    pub(crate) fn variables(self) -> Vec<Variable> {
        match self {
            Self::UsedOnce | Self::Primitive | Self::Scalar => vec![],
            Self::Bits(variable, _) | Self::Float(variable, _) | Self::Known(variable, _) => vec![variable],
            Self::BothBits(first, second, _) => vec![first, second],
            Self::PowerOfTwo | Self::HasReciprocal => vec![Variable::K],
            Self::ShiftsAddUp => vec![Variable::K, Variable::L],
            Self::LikeResult | Self::IsLogic => vec![Variable::A],
        }
    }
}
