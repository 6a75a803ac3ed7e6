//! The syntax tree of the `cat` language.

use std::sync::Arc;

use crate::source::{Source, SourceError};

pub(super) type Name = Arc<str>;

/// One file of a model.
#[derive(Clone, Debug)]
pub(super) struct ModelFile {
    pub(super) name: String,
    pub(super) text: String,
    /// What its checks and its shown relations are called. Statements refer to these by index.
    pub(super) labels: Vec<String>,
}

/// A byte of one of a model's files.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) file: usize,
    pub(super) offset: usize,
}

impl Position {
    pub(super) fn error(self, files: &[ModelFile], message: impl Into<String>) -> SourceError {
        let ModelFile { name, text, .. } = &files[self.file];
        Source::new(name, text).error(self.offset, message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Union,
    Sequence,
    Difference,
    Intersection,
    Product,
}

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

#[derive(Debug)]
pub(super) struct Expression(pub(super) ExpressionKind, pub(super) Position);

#[derive(Debug)]
pub(super) enum ExpressionKind {
    Name(Name),
    /// `'name`
    Tag(Name),
    /// An operand, and the operators that apply to it in turn.
    Unary(Box<Expression>, Vec<Unary>),
    /// Two or more operands, which group to the left.
    Binary(Binary, Vec<Expression>),
    /// `a ++ b ++ S`, where the last is the set. `{a, b}` is written so too.
    Insert(Vec<Expression>),
    /// `{}`
    Empty,
    Tuple(Vec<Expression>),
    /// `f a b`, which calls what `f a` gives. `f(a, b)` has one argument, a tuple.
    Call(Name, Vec<Expression>),
    Function(Arc<Function>),
    Let(Let, Box<Expression>),
    /// `try a with b`
    Try(Box<[Expression; 2]>),
    /// `if` with a comparison: its two sides, and then the two branches.
    If(Comparison, Box<[Expression; 4]>),
    MatchTag(Box<Expression>, Vec<Arm<Expression>>),
    MatchSet(Box<SetMatch>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Comparison {
    Equal,
    Subset,
    Member,
}

/// The tag that an arm is for, or `None` for all others, and its body.
pub(super) type Arm<T> = (Option<Name>, T);

/// `match set with {} -> if_empty || member ++ rest -> otherwise end`
#[derive(Debug)]
pub(super) struct SetMatch {
    pub(super) set: Expression,
    pub(super) if_empty: Expression,
    pub(super) member_and_rest: Pattern,
    pub(super) otherwise: Expression,
}

/// One name for a whole value, or else a name for each part of a tuple. `_` is the empty name.
pub(super) type Pattern = Vec<Name>;

#[derive(Debug)]
pub(super) struct Function {
    pub(super) parameters: Pattern,
    pub(super) body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    Function(Expression),
    Procedure(Block),
}

#[derive(Debug)]
pub(super) struct Let {
    pub(super) recursive: bool,
    pub(super) definitions: Vec<(Pattern, Arc<Expression>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CheckKind {
    Acyclic,
    Irreflexive,
    Empty,
}

/// What a check does with an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Forbids it unless the check holds.
    Axiom,
    /// Reports it if the check holds.
    Flag,
    /// Is an error in the model unless the check holds.
    Assertion,
}

pub(super) type Block = Vec<Arc<Statement>>;

#[derive(Debug)]
pub(super) struct Statement(pub(super) StatementKind, pub(super) Position);

#[derive(Debug)]
pub(super) enum StatementKind {
    /// `procedure` and `enum` are written as definitions too.
    Let(Let),
    Include(String),
    Show {
        shown: Expression,
        label: usize,
    },
    Unshow(Name),
    Check {
        role: Role,
        negated: bool,
        test: CheckKind,
        subject: Expression,
        label: usize,
    },
    Call(Name, Expression),
    Forall(Pattern, Expression, Block),
    With(Pattern, Expression),
    Match(Expression, Vec<Arm<Block>>),
    /// Says that these sets are tags, which a program may well not use.
    DeclareTags(Vec<Name>),
}

/// The set of the events that carry the tag `'name` is `Name`.
pub(super) fn set_of_tag(tag: &str) -> Name {
    let (first, rest) = tag.split_at(1);
    (first.to_ascii_uppercase() + rest).into()
}
