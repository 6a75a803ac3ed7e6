//! The expressions of OpenCL tests. Operands are evaluated from left to right.
//!
//! C leaves that order open. It can matter only if both operands access memory and one of the accesses is atomic,
//! so such an expression is refused.

use tepui_ir::AluOp;

use super::{Parser, label};
use crate::execution::Sets;
use crate::litmus::ast::{Instruction, Operand};
use crate::litmus::opcode::Opcode;
use crate::source::{Parsed, Scanner};

#[derive(Clone, Copy)]
enum Operator {
    Strict(AluOp),
    /// `||` or `&&`, with how the left side compares with 0 when it alone gives the result.
    Lazy(AluOp),
}

/// Each with its precedence. Longer symbols come first.
const OPERATORS: [(&str, u8, Operator); 15] = [
    ("||", 1, Operator::Lazy(AluOp::INe)),
    ("&&", 2, Operator::Lazy(AluOp::IEq)),
    ("|", 3, Operator::Strict(AluOp::IOr)),
    ("^", 4, Operator::Strict(AluOp::IXor)),
    ("&", 5, Operator::Strict(AluOp::IAnd)),
    ("==", 6, Operator::Strict(AluOp::IEq)),
    ("!=", 6, Operator::Strict(AluOp::INe)),
    ("<=", 7, Operator::Strict(AluOp::SLe)),
    (">=", 7, Operator::Strict(AluOp::SGe)),
    ("<", 7, Operator::Strict(AluOp::SLt)),
    (">", 7, Operator::Strict(AluOp::SGt)),
    ("+", 8, Operator::Strict(AluOp::IAdd)),
    ("-", 8, Operator::Strict(AluOp::ISub)),
    ("*", 9, Operator::Strict(AluOp::IMul)),
    ("/", 9, Operator::Strict(AluOp::SDiv)),
];

const ZERO: Operand = Operand::Number(0);

/// A location, and the index of an element of it.
pub(super) type Address = (usize, Option<Operand>);

fn order_matters(left: &[(usize, Instruction)], right: &[(usize, Instruction)]) -> bool {
    let [left, right] =
        [left, right].map(|code| code.iter().map(|line| line.1.access_sets()).collect::<Sets>());
    !left.is_empty() && !right.is_empty() && (left | right).contains(Sets::ATOM)
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Parsed<Operand> {
        self.tighter_than(0)
    }

    fn tighter_than(&mut self, floor: u8) -> Parsed<Operand> {
        let start = self.code().len();
        let mut left = self.nested(Self::unary)?;
        while let Some(&(symbol, precedence, operator)) =
            OPERATORS.iter().find(|operator| self.s.sees(operator.0)).filter(|operator| operator.1 > floor)
        {
            let at = self.s.clone();
            self.s.eat(symbol);
            left = match operator {
                Operator::Strict(op) => {
                    let middle = self.code().len();
                    let right = self.nested(|p| p.tighter_than(precedence))?;
                    if order_matters(&self.code()[start..middle], &self.code()[middle..]) {
                        return Err(
                            at.error("an atomic that is unsequenced with another access is not supported")
                        );
                    }
                    self.compute(op, [left, right], &at)?
                }
                Operator::Lazy(settles) => {
                    let result = self.test.temporary(self.thread());
                    let truth =
                        |value| Instruction::Compute { op: AluOp::INe, result, operands: [value, ZERO] };
                    self.emit(truth(left), &at)?;
                    self.emit(
                        Instruction::Jump { label: label(&at), condition: Some((settles, [left, ZERO])) },
                        &at,
                    )?;
                    let right = self.nested(|p| p.tighter_than(precedence))?;
                    self.emit(truth(right), &at)?;
                    self.emit(Instruction::Label(label(&at)), &at)?;
                    Operand::Register(result)
                }
            };
        }
        Ok(left)
    }

    fn code(&self) -> &[(usize, Instruction<'a>)] {
        &self.test.threads[self.thread()].lines
    }

    pub(super) fn compute(&mut self, op: AluOp, operands: [Operand; 2], at: &Scanner) -> Parsed<Operand> {
        let result = self.test.temporary(self.thread());
        self.emit(Instruction::Compute { op, result, operands }, at).map(|()| Operand::Register(result))
    }

    fn unary(&mut self) -> Parsed<Operand> {
        let at = self.s.clone();
        let prefixes = [("-", AluOp::ISub, 0), ("!", AluOp::IEq, 0), ("~", AluOp::IXor, u32::MAX)];
        if let Ok(number) = self.s.clone().integer() {
            self.s.integer().map(|_| Operand::Number(number))
        } else if let Some((_, op, first)) = prefixes.into_iter().find(|prefix| self.s.eat(prefix.0)) {
            let operand = self.nested(Self::unary)?;
            self.compute(op, [Operand::Number(first), operand], &at)
        } else if self.s.sees_number() {
            self.s.integer().map(Operand::Number)
        } else if self.s.eat("(") {
            let inner = self.expression()?;
            self.s.expect(")").map(|()| inner)
        } else if self.s.sees("*") || self.pointer().is_some() {
            let place = self.place()?;
            self.plain_load(place, &at)
        } else if self.sees_call() {
            self.call()?.ok_or_else(|| at.error("this function gives no value"))
        } else {
            self.variable(false).map(Operand::Register)
        }
    }

    fn parameter_in_use(&mut self) -> Parsed<usize> {
        let location = self.pointer().ok_or_else(|| self.s.expected("one of the thread's parameters"))?;
        self.s.skip_token();
        Ok(location)
    }

    /// `*x`, `*(x + i)` or `x[i]`.
    pub(super) fn place(&mut self) -> Parsed<Address> {
        if !self.s.eat("*") {
            let (at, location) = (self.s.clone(), self.parameter_in_use()?);
            if !self.s.eat("[") {
                return Err(at.error("a pointer cannot be used as a value"));
            }
            let index = self.expression()?;
            return self.s.expect("]").map(|()| (location, Some(index)));
        }
        if !self.s.eat("(") {
            return Ok((self.parameter_in_use()?, None));
        }
        let address = self.address()?;
        self.s.expect(")").map(|()| address)
    }

    /// `x`, `x + i` or `&x[i]`.
    pub(super) fn address(&mut self) -> Parsed<Address> {
        if self.s.eat("&") {
            return self.nested(Self::place);
        }
        Ok((self.parameter_in_use()?, self.s.eat("+").then(|| self.expression()).transpose()?))
    }

    /// Makes an access, and gives the register that holds what it reads.
    pub(super) fn access(
        &mut self,
        opcode: Opcode<'a>,
        (location, index): Address,
        data: Option<Operand>,
        at: &Scanner,
    ) -> Parsed<Option<Operand>> {
        let result = opcode.sets.contains(Sets::R).then(|| self.test.temporary(self.thread()));
        self.emit(Instruction::Access { opcode, location, result, data }.at_element(index), at)?;
        Ok(result.map(Operand::Register))
    }

    pub(super) fn plain_load(&mut self, address: Address, at: &Scanner) -> Parsed<Operand> {
        let loaded = self.access(Opcode { sets: Sets::R, ..Opcode::default() }, address, None, at)?;
        Ok(loaded.expect("a load gives a value"))
    }

    pub(super) fn plain_store(&mut self, address: Address, data: Operand, at: &Scanner) -> Parsed<()> {
        self.access(Opcode { sets: Sets::W, ..Opcode::default() }, address, Some(data), at).map(drop)
    }
}
