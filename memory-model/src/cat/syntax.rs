//! Parses the `cat` language.

use std::rc::Rc;

use crate::source::{Parsed, Scanner, Source};

const KEYWORDS: [&str; 13] = [
    "let",
    "rec",
    "and",
    "in",
    "as",
    "include",
    "show",
    "unshow",
    "flag",
    "undefined_unless",
    "acyclic",
    "irreflexive",
    "empty",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Union,
    Sequence,
    Difference,
    Intersection,
    Product,
}

/// The operators, loosest first.
const BINARY: [(&str, Binary); 5] = [
    ("|", Binary::Union),
    (";", Binary::Sequence),
    ("\\", Binary::Difference),
    ("&", Binary::Intersection),
    ("*", Binary::Product),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    Plus,
    Star,
    Optional,
    Inverse,
    Complement,
    Identity,
    Domain,
    Range,
}

/// An expression, and its offset in its file.
#[derive(Debug)]
pub(super) struct Expression(pub(super) ExpressionKind, pub(super) usize);

#[derive(Debug)]
pub(super) enum ExpressionKind {
    Name(String),
    /// An operand, and the operators that apply to it in turn.
    Unary(Box<Expression>, Vec<Unary>),
    /// Two or more operands, which group to the left.
    Binary(Binary, Vec<Expression>),
    Call(String, Vec<Expression>),
    Let(Let, Box<Expression>),
}

#[derive(Debug)]
pub(super) struct Let {
    pub(super) recursive: bool,
    pub(super) definitions: Vec<Rc<Definition>>,
}

#[derive(Debug)]
pub(super) struct Definition {
    pub(super) name: String,
    /// Empty unless it is a function.
    pub(super) parameters: Vec<String>,
    pub(super) body: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CheckKind {
    Acyclic,
    Irreflexive,
    Empty,
}

#[derive(Debug)]
pub(super) enum Statement {
    Let(Let),
    Include(String, usize),
    Show(Expression, String),
    Unshow(String),
    Check { flag: bool, negated: bool, test: CheckKind, subject: Expression, name: Option<String> },
}

pub(super) fn parse(source: Source) -> Parsed<Vec<Statement>> {
    source.check_length()?;
    let s = &mut Scanner::new(source, 0, "-.");
    // The title is optional: words on one line, a string, or both.
    let title_end = s.offset + s.rest().find('\n').unwrap_or(s.rest().len());
    while s.offset < title_end && sees_name(s) {
        name(s)?;
    }
    s.string()?;
    let mut statements = Vec::new();
    while !s.at_end() {
        statement(s, &mut statements)?;
    }
    if statements.is_empty() {
        return Err(s.expected("a definition or an axiom"));
    }
    Ok(statements)
}

fn sees_name(s: &Scanner) -> bool {
    !s.peek_word().is_empty() && !KEYWORDS.contains(&s.peek_word())
}

fn name(s: &mut Scanner) -> Parsed<String> {
    if sees_name(s) { s.word("a name").map(String::from) } else { Err(s.expected("a name")) }
}

fn separated<T>(s: &mut Scanner, by: &str, item: impl Fn(&mut Scanner) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = vec![item(s)?];
    while s.eat(by) {
        items.push(item(s)?);
    }
    Ok(items)
}

fn statement(s: &mut Scanner, statements: &mut Vec<Statement>) -> Parsed<()> {
    if s.eat("let") {
        statements.push(Statement::Let(definitions(s)?));
    } else if s.eat("include") {
        let at = s.offset;
        let file = s.string()?.ok_or_else(|| s.expected("a file's name in quotes"))?;
        statements.push(Statement::Include(file.into(), at));
    } else if s.eat("show") {
        statements.extend(separated(s, ",", shown)?);
    } else if s.eat("unshow") {
        statements.extend(separated(s, ",", name)?.into_iter().map(Statement::Unshow));
    } else {
        statements.push(check(s)?);
    }
    Ok(())
}

fn shown(s: &mut Scanner) -> Parsed<Statement> {
    let shown = expression(s)?;
    let label = match &shown.0 {
        ExpressionKind::Name(label) if !s.sees("as") => label.clone(),
        _ => s.expect("as").and_then(|()| name(s))?,
    };
    Ok(Statement::Show(shown, label))
}

fn check(s: &mut Scanner) -> Parsed<Statement> {
    // What is undefined unless a test holds is flagged when it does not.
    let unless = s.eat("undefined_unless");
    let flag = unless || s.eat("flag");
    let negated = s.eat("~") != unless;
    let tests = [
        ("acyclic", CheckKind::Acyclic),
        ("irreflexive", CheckKind::Irreflexive),
        ("empty", CheckKind::Empty),
    ];
    let test = tests.into_iter().find(|(word, _)| s.eat(word)).map(|(_, test)| test);
    let test =
        test.ok_or_else(|| s.expected("`let`, `include`, `acyclic`, `irreflexive`, `empty` or `flag`"))?;
    let subject = expression(s)?;
    let name = s.eat("as").then(|| name(s)).transpose()?;
    Ok(Statement::Check { flag, negated, test, subject, name })
}

fn definitions(s: &mut Scanner) -> Parsed<Let> {
    let recursive = s.eat("rec");
    let definitions = separated(s, "and", |s| {
        let defined = name(s)?;
        let mut parameters = Vec::new();
        if s.eat("(") {
            parameters = separated(s, ",", name)?;
            s.expect(")")?;
        } else if sees_name(s) {
            parameters.push(name(s)?);
        }
        s.expect("=")?;
        Ok(Rc::new(Definition { name: defined, parameters, body: expression(s)? }))
    })?;
    Ok(Let { recursive, definitions })
}

fn expression(s: &mut Scanner) -> Parsed<Expression> {
    s.nested(|s| {
        let at = s.offset;
        if !s.eat("let") {
            return binary(s, 0);
        }
        let definitions = definitions(s)?;
        s.expect("in")?;
        Ok(Expression(ExpressionKind::Let(definitions, Box::new(expression(s)?)), at))
    })
}

fn binary(s: &mut Scanner, level: usize) -> Parsed<Expression> {
    let Some(&(symbol, operator)) = BINARY.get(level) else { return unary(s) };
    let at = s.offset;
    let mut operands = separated(s, symbol, |s| binary(s, level + 1))?;
    Ok(if operands.len() == 1 {
        operands.remove(0)
    } else {
        Expression(ExpressionKind::Binary(operator, operands), at)
    })
}

/// Whether the `*` that comes next has an operand after it, which makes it a product.
fn sees_product(s: &Scanner) -> bool {
    let mut after = s.clone();
    after.eat("*");
    while after.eat("~") {}
    sees_name(&after) || after.sees("(") || after.sees("[") || after.sees("{")
}

fn unary(s: &mut Scanner) -> Parsed<Expression> {
    let at = s.offset;
    let mut complements = 0;
    while s.eat("~") {
        complements += 1;
    }
    let operand = primary(s)?;
    let mut operators = Vec::new();
    loop {
        operators.push(match () {
            () if s.eat("^-1") => Unary::Inverse,
            () if s.eat("^+") || s.eat("+") => Unary::Plus,
            () if s.eat("^*") || s.sees("*") && !sees_product(s) && s.eat("*") => Unary::Star,
            () if s.eat("?") => Unary::Optional,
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

fn primary(s: &mut Scanner) -> Parsed<Expression> {
    let at = s.offset;
    let form = if s.eat("(") {
        let inner = expression(s)?;
        s.expect(")")?;
        return Ok(inner);
    } else if s.eat("[") {
        let set = expression(s)?;
        s.expect("]")?;
        ExpressionKind::Unary(Box::new(set), vec![Unary::Identity])
    } else if s.eat("{") {
        s.expect("}")?;
        ExpressionKind::Name("{}".into())
    } else if sees_name(s) {
        let name = name(s)?;
        if s.eat("(") {
            let arguments = separated(s, ",", expression)?;
            s.expect(")")?;
            ExpressionKind::Call(name, arguments)
        } else {
            ExpressionKind::Name(name)
        }
    } else {
        return Err(s.expected("a set or a relation"));
    };
    Ok(Expression(form, at))
}
