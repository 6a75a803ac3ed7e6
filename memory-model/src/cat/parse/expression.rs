//! Parses the expressions of the `cat` language.

use super::{Parser, function};
use crate::cat::syntax::{Binary, Comparison, Expression, ExpressionKind, SetMatch, Unary};
use crate::source::{Parsed, Scanner};

/// The operators, loosest first. `None` inserts into a set.
const BINARY: [(&str, Option<Binary>); 6] = [
    ("|", Some(Binary::Union)),
    ("++", None),
    (";", Some(Binary::Sequence)),
    ("\\", Some(Binary::Difference)),
    ("&", Some(Binary::Intersection)),
    ("*", Some(Binary::Product)),
];

impl Parser<'_> {
    /// An expression, or several with commas between them.
    pub(super) fn tuple(&mut self) -> Parsed<Expression> {
        let at = self.position();
        let mut parts = self.separated(",", Self::expression)?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression(ExpressionKind::Tuple(parts), at) })
    }

    pub(super) fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|p| match p.s.peek_word() {
            word @ ("let" | "fun" | "try" | "if" | "match") if !p.is_name(word) => p.compound(word),
            _ => p.binary(0),
        })
    }

    /// An expression that starts with this keyword.
    fn compound(&mut self, keyword: &str) -> Parsed<Expression> {
        let at = self.position();
        self.s.skip_token();
        let form = match keyword {
            "let" => ExpressionKind::Let(self.definitions()?, Box::new(self.after("in")?)),
            "fun" => return Ok(function(self.pattern()?, self.after("->")?)),
            "try" => ExpressionKind::Try(Box::new([self.expression()?, self.after("with")?])),
            "if" if self.sees_variant() => {
                let (holds, then, otherwise) = (self.variants()?, self.after("then")?, self.after("else")?);
                return Ok(if holds { then } else { otherwise });
            }
            "if" => self.conditional()?,
            _ => self.matching()?,
        };
        Ok(Expression(form, at))
    }

    fn after(&mut self, token: &str) -> Parsed<Expression> {
        self.s.expect(token).and_then(|()| self.expression())
    }

    fn sees_variant(&self) -> bool {
        let mut ahead = self.s.clone();
        while ahead.eat("(") || ahead.eat("not") || ahead.eat("variant") {}
        ahead.sees("\"")
    }

    fn conditional(&mut self) -> Parsed<ExpressionKind> {
        let left = self.expression()?;
        let comparisons =
            [("=", Comparison::Equal), ("subset", Comparison::Subset), ("in", Comparison::Member)];
        let Some((_, comparison)) = comparisons.into_iter().find(|(token, _)| self.s.eat(token)) else {
            return Err(self.s.expected("`=`, `subset` or `in`"));
        };
        let parts = [left, self.expression()?, self.after("then")?, self.after("else")?];
        Ok(ExpressionKind::If(comparison, Box::new(parts)))
    }

    fn matching(&mut self) -> Parsed<ExpressionKind> {
        let set = self.matched()?;
        let mut ahead = self.s.clone();
        if ahead.sees("'") || ahead.eat("_") && ahead.sees("->") {
            return Ok(ExpressionKind::MatchTag(Box::new(set), self.arms(Self::tuple)?));
        }
        let empty_arm = |p: &mut Self| {
            ["{", "}", "->"].iter().try_for_each(|token| p.s.expect(token))?;
            p.tuple()
        };
        let first = self.s.sees("{").then(|| empty_arm(self)).transpose()?;
        if first.is_some() {
            self.s.expect("||")?;
        }
        let member_and_rest = vec![self.binder()?, self.s.expect("++").and_then(|()| self.binder())?];
        let otherwise = self.s.expect("->").and_then(|()| self.tuple())?;
        let if_empty = first.map_or_else(|| self.s.expect("||").and_then(|()| empty_arm(self)), Ok)?;
        self.s.expect("end")?;
        Ok(ExpressionKind::MatchSet(Box::new(SetMatch { set, if_empty, member_and_rest, otherwise })))
    }

    fn binary(&mut self, level: usize) -> Parsed<Expression> {
        let Some(&(symbol, operator)) = BINARY.get(level) else { return self.unary() };
        let at = self.position();
        let mut operands = vec![self.binary(level + 1)?];
        while !self.s.sees("||") && self.s.eat(symbol) {
            operands.push(self.binary(level + 1)?);
        }
        Ok(match operator {
            _ if operands.len() == 1 => operands.remove(0),
            Some(operator) => Expression(ExpressionKind::Binary(operator, operands), at),
            None => Expression(ExpressionKind::Insert(operands), at),
        })
    }

    fn starts_atom(&self, s: &Scanner) -> bool {
        self.is_name(s.peek_word()) || ["(", "[", "{", "'", "begin"].iter().any(|token| s.sees(token))
    }

    /// Whether this symbol comes next with an operand after it, which makes it a binary operator.
    fn sees_infix(&self, symbol: &str) -> bool {
        let mut after = self.s.clone();
        after.eat(symbol) && {
            while after.eat("~") {}
            self.starts_atom(&after)
        }
    }

    fn unary(&mut self) -> Parsed<Expression> {
        let at = self.position();
        let mut complements = 0;
        while self.s.eat("~") {
            complements += 1;
        }
        let operand = self.application()?;
        let mut operators = Vec::new();
        loop {
            operators.push(match () {
                () if self.sees_infix("++") || self.sees_infix("*") => break,
                () if self.s.eat("^") => {
                    self.s.one_of(&[("-1", Unary::Inverse), ("+", Unary::Plus), ("*", Unary::Star)])?
                }
                () if self.s.eat("+") => Unary::Plus,
                () if self.s.eat("*") => Unary::Star,
                () if self.s.eat("?") => Unary::Optional,
                () => break,
            });
        }
        operators.extend(std::iter::repeat_n(Unary::Complement, complements));
        Ok(if operators.is_empty() {
            operand
        } else {
            Expression(ExpressionKind::Unary(Box::new(operand), operators), at)
        })
    }

    fn application(&mut self) -> Parsed<Expression> {
        let (may_be_function, first) = (self.sees_name(), self.atom()?);
        let mut arguments = Vec::new();
        while may_be_function && self.starts_atom(&self.s) && (self.has_soft_keywords || self.s.sees("(")) {
            arguments.push(self.atom()?);
        }
        Ok(match first {
            Expression(ExpressionKind::Name(name), at) if !arguments.is_empty() => {
                Expression(ExpressionKind::Call(name, arguments), at)
            }
            _ => first,
        })
    }

    pub(super) fn atom(&mut self) -> Parsed<Expression> {
        let at = self.position();
        let (inner, end) = if self.s.eat("(") {
            (
                if self.s.sees(")") {
                    Expression(ExpressionKind::Tuple(Vec::new()), at)
                } else {
                    self.tuple()?
                },
                ")",
            )
        } else if self.keyword("begin") {
            (self.tuple()?, "end")
        } else if self.s.eat("[") {
            (Expression(ExpressionKind::Unary(Box::new(self.expression()?), vec![Unary::Identity]), at), "]")
        } else if self.s.eat("{") {
            let mut members =
                if self.s.sees("}") { Vec::new() } else { self.separated(",", Self::expression)? };
            members.push(Expression(ExpressionKind::Empty, at));
            (Expression(ExpressionKind::Insert(members), at), "}")
        } else if self.s.sees("'") {
            return Ok(Expression(ExpressionKind::Tag(self.tag()?), at));
        } else if self.sees_name() {
            return Ok(Expression(ExpressionKind::Name(self.name()?), at));
        } else {
            return Err(self.s.expected("a set or a relation"));
        };
        self.s.expect(end).map(|()| inner)
    }
}
