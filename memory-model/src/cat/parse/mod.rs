//! Parses the `cat` language: files and statements here, and expressions in `expression`.
//!
//! Words such as `end` and `from` are keywords in herd7, but a model that uses none of their constructs may have
//! them as names. A file that cannot be parsed with them reserved is therefore parsed again without.

mod expression;

use std::sync::Arc;

use super::syntax::{
    Arm, Block, Body, CheckKind, Expression, ExpressionKind, Function, Let, Name, Pattern, Position, Role,
    Statement, StatementKind, set_of_tag,
};
use crate::source::{Comments, Parsed, Scanner, Source};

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

const SOFT_KEYWORDS: [&str; 22] = [
    "assert",
    "begin",
    "call",
    "catdep",
    "debug",
    "do",
    "else",
    "end",
    "enum",
    "forall",
    "from",
    "fun",
    "if",
    "instructions",
    "match",
    "not",
    "procedure",
    "subset",
    "then",
    "try",
    "when",
    "with",
];

const MAX_LABELS: usize = 20_000;

pub(super) struct ParsedFile {
    /// The first word of its title, with which herd7's models name their architecture.
    pub(super) architecture: String,
    pub(super) statements: Block,
    pub(super) labels: Vec<String>,
}

/// Parses the file that has this index among its model's.
pub(super) fn parse(source: Source, file: usize) -> Parsed<ParsedFile> {
    source.check_length()?;
    let attempt = |has_soft_keywords| {
        let mut s = Scanner::new(source, 0, "-.");
        s.set_comments(Comments::Cat);
        Parser { s, file, has_soft_keywords, labels: Vec::new() }.file()
    };
    attempt(true).or_else(|error| attempt(false).or(Err(error)))
}

struct Parser<'a> {
    s: Scanner<'a>,
    file: usize,
    has_soft_keywords: bool,
    labels: Vec<String>,
}

impl Parser<'_> {
    fn file(mut self) -> Parsed<ParsedFile> {
        // The title is optional: words on one line, a string, or both.
        let title_end = self.s.offset + self.s.rest().find('\n').unwrap_or(self.s.rest().len());
        let architecture = if self.sees_name() { self.s.peek_word() } else { "" };
        let is_title = |word: &str| !architecture.is_empty() && !word.is_empty() && !KEYWORDS.contains(&word);
        while self.s.offset < title_end && is_title(self.s.peek_word()) {
            self.s.skip_token();
        }
        self.s.string()?;
        self.keyword("catdep");
        if self.s.at_end() {
            return Err(self.s.expected("a definition or an axiom"));
        }
        let mut statements = Vec::new();
        while !self.s.at_end() {
            self.statement(&mut statements)?;
        }
        Ok(ParsedFile { architecture: architecture.into(), statements, labels: self.labels })
    }

    fn position(&self) -> Position {
        Position { file: self.file, offset: self.s.offset }
    }

    fn keyword(&mut self, soft: &str) -> bool {
        self.has_soft_keywords && self.s.eat(soft)
    }

    fn is_name(&self, word: &str) -> bool {
        let is_reserved = KEYWORDS.contains(&word) || self.has_soft_keywords && SOFT_KEYWORDS.contains(&word);
        !word.is_empty() && !is_reserved
    }

    fn sees_name(&self) -> bool {
        self.is_name(self.s.peek_word())
    }

    /// A name, which may end in a prime.
    fn name(&mut self) -> Parsed<Name> {
        if !self.sees_name() {
            return Err(self.s.expected("a name"));
        }
        let (rest, length) = (self.s.rest(), self.s.peek_word().len());
        let name = &rest[..length + usize::from(rest[length..].starts_with('\''))];
        self.s.advance(name.len());
        Ok(name.into())
    }

    fn tag(&mut self) -> Parsed<Name> {
        self.s.expect("'")?;
        self.s.word("a tag").map(Name::from)
    }

    fn separated<T>(&mut self, by: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.s.eat(by) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses something that may contain itself.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.s.descend()?;
        let parsed = parse(self);
        self.s.ascend();
        parsed
    }

    fn label(&mut self, label: String) -> Parsed<usize> {
        if self.labels.len() == MAX_LABELS {
            return Err(self.s.error("the model is too large"));
        }
        self.labels.push(label);
        Ok(self.labels.len() - 1)
    }

    /// The statements up to a word or a symbol that ends a block.
    fn block(&mut self) -> Parsed<Block> {
        self.nested(|p| {
            let mut block = Vec::new();
            while !p.s.at_end() && !["end", "else", "||"].iter().any(|end| p.s.sees(end)) {
                p.statement(&mut block)?;
            }
            Ok(block)
        })
    }

    fn block_and_end(&mut self) -> Parsed<Block> {
        let block = self.block()?;
        self.s.expect("end").map(|()| block)
    }

    fn statement(&mut self, block: &mut Block) -> Parsed<()> {
        let at = self.position();
        let mut add = |kind| block.push(Arc::new(Statement(kind, at)));
        if self.s.eat("let") {
            add(StatementKind::Let(self.definitions()?));
            if self.keyword("when") {
                add(self.check()?);
            }
            self.keyword("in");
        } else if self.s.eat("include") {
            let at = self.position();
            let file = self.s.string()?.ok_or_else(|| self.s.expected("a file's name in quotes"))?;
            block.push(Arc::new(Statement(StatementKind::Include(file.into()), at)));
        } else if self.s.eat("show") {
            self.separated(",", Self::shown)?.into_iter().for_each(add);
        } else if self.s.eat("unshow") {
            self.separated(",", Self::name)?.into_iter().map(StatementKind::Unshow).for_each(add);
        } else if self.keyword("procedure") {
            add(self.procedure()?);
        } else if self.keyword("call") {
            add(StatementKind::Call(self.name()?, self.atom()?));
            self.s.eat("as").then(|| self.name()).transpose()?;
        } else if self.keyword("forall") {
            let pattern = vec![self.name()?];
            let set = self.s.expect("in").and_then(|()| self.expression())?;
            self.s.expect("do")?;
            add(StatementKind::Forall(pattern, set, self.block_and_end()?));
        } else if self.keyword("with") {
            let pattern = vec![self.name()?];
            add(StatementKind::With(pattern, self.s.expect("from").and_then(|()| self.expression())?));
        } else if self.keyword("match") {
            add(StatementKind::Match(self.matched()?, self.arms(Self::block)?));
        } else if self.keyword("if") {
            let (holds, then) = (self.variants()?, self.block()?);
            let otherwise = if self.s.eat("else") { self.block()? } else { Vec::new() };
            self.s.expect("end")?;
            block.extend(if holds { then } else { otherwise });
        } else if self.keyword("enum") {
            self.enumeration()?.into_iter().for_each(add);
        } else if self.keyword("debug") {
            self.expression()?;
        } else if self.s.sees("instructions") {
            return Err(self.s.error("`instructions` belongs in a .bell file, and those are not read"));
        } else {
            add(self.check()?);
        }
        Ok(())
    }

    fn shown(&mut self) -> Parsed<StatementKind> {
        let shown = self.expression()?;
        let label = match &shown.0 {
            ExpressionKind::Name(label) if !self.s.sees("as") => label.clone(),
            _ => self.s.expect("as").and_then(|()| self.name())?,
        };
        Ok(StatementKind::Show { shown, label: self.label(label.to_string())? })
    }

    fn check(&mut self) -> Parsed<StatementKind> {
        // What is undefined unless a test holds is flagged when it does not.
        let unless = self.s.eat("undefined_unless");
        let role = match () {
            () if unless || self.s.eat("flag") => Role::Flag,
            () if self.keyword("assert") => Role::Assertion,
            () => Role::Axiom,
        };
        let negated = self.s.eat("~") != unless;
        let tests = [
            ("acyclic", CheckKind::Acyclic),
            ("irreflexive", CheckKind::Irreflexive),
            ("empty", CheckKind::Empty),
        ];
        let Some((_, test)) = tests.into_iter().find(|(word, _)| self.s.eat(word)) else {
            return Err(self.s.expected("`let`, `include`, `acyclic`, `irreflexive`, `empty` or `flag`"));
        };
        let subject = self.expression()?;
        let label = match self.s.eat("as") {
            true => self.name()?.to_string(),
            false => self.s.source.locate(subject.1.offset).to_string(),
        };
        Ok(StatementKind::Check { role, negated, test, subject, label: self.label(label)? })
    }

    fn procedure(&mut self) -> Parsed<StatementKind> {
        let (recursive, at) = (self.s.eat("rec"), self.position());
        let (name, parameters) = (self.name()?, self.pattern()?);
        self.s.expect("=")?;
        let procedure = Function { parameters, body: Body::Procedure(self.block_and_end()?) };
        let value = Arc::new(Expression(ExpressionKind::Function(Arc::new(procedure)), at));
        Ok(StatementKind::Let(Let { recursive, definitions: vec![(vec![name], value)] }))
    }

    /// `enum name = 'a || 'b` declares the sets `A` and `B`, and defines `name` as `{'a, 'b}`.
    fn enumeration(&mut self) -> Parsed<[StatementKind; 2]> {
        let (at, name) = (self.position(), self.name()?);
        self.s.expect("=")?;
        self.s.eat("||");
        let tags = self.separated("||", Self::tag)?;
        let declaration = StatementKind::DeclareTags(tags.iter().map(|tag| set_of_tag(tag)).collect());
        let members = tags.into_iter().map(ExpressionKind::Tag).chain([ExpressionKind::Empty]);
        let set = Expression(ExpressionKind::Insert(members.map(|it| Expression(it, at)).collect()), at);
        let definitions = vec![(vec![name], Arc::new(set))];
        Ok([declaration, StatementKind::Let(Let { recursive: false, definitions })])
    }

    fn definitions(&mut self) -> Parsed<Let> {
        let recursive = self.s.eat("rec");
        let definitions = self.separated("and", |p| {
            let defined = if p.s.sees("(") { p.pattern()? } else { p.separated(",", Self::binder)? };
            let is_function = defined.len() == 1 && (p.s.sees("(") || p.sees_name());
            let parameters = is_function.then(|| p.pattern()).transpose()?;
            p.s.expect("=")?;
            let body = p.tuple()?;
            let value = if let Some(parameters) = parameters { function(parameters, body) } else { body };
            Ok((defined, Arc::new(value)))
        })?;
        Ok(Let { recursive, definitions })
    }

    fn binder(&mut self) -> Parsed<Name> {
        if self.s.eat("_") { Ok("".into()) } else { self.name() }
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        if !self.s.eat("(") {
            return Ok(vec![self.binder()?]);
        }
        let names = if self.s.sees(")") { Vec::new() } else { self.separated(",", Self::binder)? };
        self.s.expect(")").map(|()| names)
    }

    /// What stands between `match` and the first arm.
    fn matched(&mut self) -> Parsed<Expression> {
        let matched = self.expression()?;
        self.s.expect("with")?;
        self.s.eat("||");
        Ok(matched)
    }

    /// The arms of a `match` on a tag, and its `end`.
    fn arms<T>(&mut self, body: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<Arm<T>>> {
        let arms = self.separated("||", |p| {
            let tag = if p.s.eat("_") { None } else { Some(p.tag()?) };
            p.s.expect("->")?;
            Ok((tag, body(p)?))
        })?;
        self.s.expect("end").map(|()| arms)
    }

    /// Decides a condition on herd7's variants, such as `"a" || not "b"`. No variant is ever set.
    fn variants(&mut self) -> Parsed<bool> {
        let all = |p: &mut Self| Ok(!p.separated("&&", Self::variant)?.contains(&false));
        Ok(self.separated("||", all)?.contains(&true))
    }

    fn variant(&mut self) -> Parsed<bool> {
        self.nested(|p| {
            if p.s.eat("not") {
                return p.variant().map(|holds| !holds);
            }
            if p.s.eat("(") {
                let holds = p.variants()?;
                return p.s.expect(")").map(|()| holds);
            }
            p.s.eat("variant");
            p.s.string()?.map(|_| false).ok_or_else(|| p.s.expected("a variant's name in quotes"))
        })
    }
}

fn function(parameters: Pattern, body: Expression) -> Expression {
    let at = body.1;
    Expression(ExpressionKind::Function(Arc::new(Function { parameters, body: Body::Function(body) })), at)
}
