//! A scanner for models and tests, and errors that show their line with a caret.

use std::fmt;

use tepui_ir::Location;

const SHOWN_AROUND_CARET: usize = 200;

/// A fault in the text of a model or a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError(Box<(Location, String, String)>);

impl SourceError {
    /// The name of the model or the test.
    pub fn file(&self) -> &str {
        &self.0.0.file
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.0.0.line as usize
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.0.0.column as usize
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (location, message, line) = &*self.0;
        // Of a long line, only what is near the caret is shown.
        let hidden = (location.column as usize).saturating_sub(SHOWN_AROUND_CARET);
        let printable = |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
        let line: String = line.chars().skip(hidden).take(2 * SHOWN_AROUND_CARET).map(printable).collect();
        let before = line.chars().take(location.column as usize - 1 - hidden);
        let indent: String = before.map(|c| if c == '\t' { c } else { ' ' }).collect();
        write!(f, "{location}: {message}\n  {line}\n  {indent}^")
    }
}

impl std::error::Error for SourceError {}

pub(crate) type Parsed<T> = Result<T, SourceError>;

/// A file's name and text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a> {
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
}

/// The longest model or test.
pub(crate) const MAX_BYTES: usize = 1 << 20;

impl<'a> Source<'a> {
    pub(crate) fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text: text.strip_prefix('\u{feff}').unwrap_or(text) }
    }

    /// Refuses text that is too long to be a model or a test.
    pub(crate) fn check_length(self) -> Parsed<()> {
        match self.text.len() {
            0..=MAX_BYTES => Ok(()),
            _ => Err(self.error(0, "this file is longer than 1 MiB")),
        }
    }

    pub(crate) fn locate(self, offset: usize) -> Location {
        let before = &self.text[..offset];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Location::new(self.name, line as u32, column as u32)
    }

    pub(crate) fn error(self, offset: usize, message: impl Into<String>) -> SourceError {
        let location = self.locate(offset);
        let line = self.text.lines().nth(location.line as usize - 1).unwrap_or_default();
        SourceError(Box::new((location, message.into(), line.into())))
    }
}

/// How deeply an expression may nest, so that parsing it cannot overflow the stack.
const MAX_DEPTH: usize = 100;

/// Which comments a language has, besides `// ...` and `/* ... */`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comments {
    /// `(* ... *)`, which nest.
    Herd,
    /// Those, and `# ...`.
    Cat,
    /// `(* ... *)` only with a blank after the star, since `(*p)` reads through a pointer.
    C,
}

/// A place in a source, always at the start of a token: blanks and comments are passed over.
#[derive(Clone, Debug)]
pub(crate) struct Scanner<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) offset: usize,
    /// What a word may hold besides letters, digits and `_`.
    word_marks: &'static str,
    comments: Comments,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(source: Source<'a>, offset: usize, word_marks: &'static str) -> Self {
        let mut scanner = Self { source, offset, word_marks, comments: Comments::Herd, depth: 0 };
        scanner.advance(0);
        scanner
    }

    /// Changes what counts as a comment from here on.
    pub(crate) fn set_comments(&mut self, comments: Comments) {
        self.comments = comments;
        self.advance(0);
    }

    pub(crate) fn rest(&self) -> &'a str {
        &self.source.text[self.offset..]
    }

    pub(crate) fn at_end(&self) -> bool {
        self.rest().is_empty()
    }

    /// Moves past `bytes`, and on to the next token.
    pub(crate) fn advance(&mut self, bytes: usize) {
        self.offset += bytes;
        loop {
            self.offset = self.source.text.len() - self.rest().trim_start().len();
            let Some(length) = comment_length(self.rest(), self.comments) else { return };
            self.offset += length;
        }
    }

    /// The word that comes next; empty if there is none.
    pub(crate) fn peek_word(&self) -> &'a str {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let rest = self.rest();
        let end = rest.find(|c| !plain(c) && !self.word_marks.contains(c)).unwrap_or(rest.len());
        if rest.starts_with(plain) { &rest[..end] } else { "" }
    }

    pub(crate) fn word(&mut self, what: &str) -> Parsed<&'a str> {
        let word = self.peek_word();
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.advance(word.len());
        Ok(word)
    }

    /// Whether this symbol, or this whole word, comes next.
    pub(crate) fn sees(&self, token: &str) -> bool {
        match self.peek_word() {
            "" => self.rest().starts_with(token) && !self.sees_open_comment(),
            word => word == token,
        }
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    pub(crate) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Reads one of some words, and gives what goes with it.
    pub(crate) fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        if let Some(&(_, value)) = choices.iter().find(|(word, _)| self.eat(word)) {
            return Ok(value);
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| format!("`{word}`")).collect();
        Err(self.expected(&match words.split_last() {
            Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
            _ => words.concat(),
        }))
    }

    /// A quoted string's contents, if one comes next.
    pub(crate) fn string(&mut self) -> Parsed<Option<&'a str>> {
        let Some(rest) = self.rest().strip_prefix('"') else { return Ok(None) };
        let (contents, _) = rest.split_once('"').ok_or_else(|| self.error("this string is never closed"))?;
        self.advance(contents.len() + 2);
        Ok(Some(contents))
    }

    /// Moves past a word or a symbol.
    pub(crate) fn skip_token(&mut self) {
        self.advance(self.peek_word().len().max(self.rest().chars().next().map_or(0, char::len_utf8)));
    }

    /// Whether nothing is left, or only a comment that is never closed.
    pub(crate) fn is_stuck(&self) -> bool {
        self.at_end() || self.sees_open_comment()
    }

    fn sees_open_comment(&self) -> bool {
        opens_herd_comment(self.rest(), self.comments) || self.rest().starts_with("/*")
    }

    pub(crate) fn sees_number(&self) -> bool {
        self.rest().starts_with(|c: char| c.is_ascii_digit() || c == '-')
    }

    /// The tokens from an offset up to here, on one line and without comments.
    pub(crate) fn text_since(&self, start: usize) -> String {
        let (mut scanner, mut text) = (Self::new(self.source, start, ""), String::new());
        while let Some(next) = scanner.rest().chars().next().filter(|_| scanner.offset < self.offset) {
            let end = scanner.offset + next.len_utf8();
            scanner.advance(next.len_utf8());
            text.push(next);
            text.extend((end < scanner.offset && scanner.offset < self.offset).then_some(' '));
        }
        text
    }

    /// A decimal or hexadecimal integer that fits 32 bits, signed or not.
    pub(crate) fn integer(&mut self) -> Parsed<u32> {
        let start = self.clone();
        let negative = self.eat("-");
        let word = self.word("a number")?;
        let parsed = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u32::from_str_radix(hex, 16));
        let fitting = parsed.ok().filter(|&number| !negative || number <= 1 << 31);
        let number = fitting.ok_or_else(|| start.expected("a number of at most 32 bits"))?;
        Ok(if negative { number.wrapping_neg() } else { number })
    }

    /// Parses something that may contain itself.
    pub(crate) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.descend()?;
        let parsed = parse(self);
        self.ascend();
        parsed
    }

    /// Enters a level of nesting, which [`Self::ascend`] leaves.
    pub(crate) fn descend(&mut self) -> Parsed<()> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("this nests more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        Ok(())
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> SourceError {
        self.source.error(self.offset, message)
    }

    pub(crate) fn expected(&self, what: &str) -> SourceError {
        match (self.peek_word(), self.rest().chars().next()) {
            _ if self.sees_open_comment() => self.error("this comment is never closed"),
            (_, None) => self.error(format!("expected {what}, but nothing more is there")),
            ("", Some(symbol)) if !symbol.is_ascii_graphic() => {
                self.error(format!("expected {what}, not {symbol:?}"))
            }
            ("", Some(symbol)) => self.error(format!("expected {what}, not `{symbol}`")),
            (word, _) => self.error(format!("expected {what}, not `{word}`")),
        }
    }
}

fn opens_herd_comment(text: &str, comments: Comments) -> bool {
    text.strip_prefix("(*")
        .is_some_and(|rest| comments != Comments::C || rest.starts_with(char::is_whitespace))
}

/// The length of the complete comment that `text` starts with. Those in `(* *)` nest.
fn comment_length(text: &str, comments: Comments) -> Option<usize> {
    if text.starts_with("//") || comments == Comments::Cat && text.starts_with('#') {
        return Some(text.find(['\n', '\r']).unwrap_or(text.len()));
    }
    if let Some(rest) = text.strip_prefix("/*") {
        return rest.find("*/").map(|end| end + 4);
    }
    let (mut rest, mut depth) = (opens_herd_comment(text, comments).then(|| &text.as_bytes()[2..])?, 1);
    while depth > 0 {
        (rest, depth) = match rest {
            [b'(', b'*', rest @ ..] => (rest, depth + usize::from(!is_dereference(rest))),
            [b'*', b')', rest @ ..] => (rest, depth - 1),
            [_, rest @ ..] => (rest, depth),
            [] => return None,
        };
    }
    Some(text.len() - rest.len())
}

/// Whether the text after a `(*` in a comment goes on as C does in `(*(p + 1) = 2)`, so that no comment starts there.
fn is_dereference(text: &[u8]) -> bool {
    const LONGEST: usize = 200;
    let mut depth = 1;
    let closes = |&byte: &u8| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    };
    text.starts_with(b"(")
        && text.iter().take(LONGEST).position(closes).is_some_and(|end| text[end - 1] != b'*')
}
