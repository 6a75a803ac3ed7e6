//! Taking tokens, and the small phrases that recur.

use super::{Parser, Result};
use crate::text::ParseError;
use crate::text::lex::{Symbol, TokenKind};
use crate::text::spelling::flag_named;
use crate::{Mode, Modes, Name};

impl<'t> Parser<'t> {
    pub(super) fn peek(&self) -> &TokenKind<'t> {
        &self.tokens[self.at].kind
    }

    /// The text of a token some way ahead.
    pub(super) fn ahead(&self, distance: usize) -> &'t str {
        self.tokens.get(self.at + distance).map_or("", |token| token.text)
    }

    pub(super) fn at_line_start(&self) -> bool {
        self.tokens[self.at].starts_line
    }

    pub(super) fn at_symbol(&self, sigils: &str) -> bool {
        matches!(self.peek(), TokenKind::Symbol(symbol) if sigils.contains(symbol.sigil))
    }

    pub(super) fn error_at(&self, token: usize, message: impl Into<String>) -> ParseError {
        ParseError::new(self.text, self.tokens[token].offset, message)
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        match self.peek() {
            TokenKind::End => self.error_at(self.at, format!("expected {what}, but the text ends")),
            _ => self.error_at(self.at, format!("expected {what}, found `{:.40}`", self.ahead(0))),
        }
    }

    /// Takes this word or punctuation, if it is next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.ahead(0) == text;
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// Takes the next token if `read` makes something of it.
    pub(super) fn take<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(&TokenKind<'t>) -> Option<T>,
    ) -> Result<T> {
        let found = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.at += 1;
        Ok(found)
    }

    pub(super) fn word<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        self.take(what, |kind| if let TokenKind::Word(word) = kind { read(word) } else { None })
    }

    pub(super) fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let what = format!("a whole number that fits {}", std::any::type_name::<T>());
        self.take(&what, |kind| if let TokenKind::Number(digits) = kind { digits.parse().ok() } else { None })
    }

    pub(super) fn string(&mut self) -> Result<Name> {
        self.take("a string", |kind| {
            if let TokenKind::String(string) = kind { Some((**string).into()) } else { None }
        })
    }

    /// A value of an open set, by name or by number.
    pub(super) fn registered<T>(
        &mut self,
        what: &str,
        by_name: fn(&str) -> Option<T>,
        by_number: fn(u32) -> T,
    ) -> Result<T> {
        self.take(what, |kind| match kind {
            TokenKind::Word(name) => by_name(name),
            TokenKind::Number(digits) => digits.parse().ok().map(by_number),
            _ => None,
        })
    }

    /// Takes a symbol with one of these sigils, and gives its token's index.
    pub(super) fn symbol(&mut self, sigils: &str, what: &str) -> Result<usize> {
        let (token, fits) = (self.at, self.at_symbol(sigils));
        self.take(what, |_| fits.then_some(token))
    }

    pub(super) fn symbol_at(&self, token: usize) -> &Symbol<'t> {
        match &self.tokens[token].kind {
            TokenKind::Symbol(symbol) => symbol,
            _ => unreachable!("`symbol` gave this index"),
        }
    }

    pub(super) fn name_at(&self, token: usize) -> Name {
        (*self.symbol_at(token).name).into()
    }

    pub(super) fn in_parentheses<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = parse(self)?;
        self.expect(")").map(|()| inside)
    }

    /// Items between commas, up to and including `close`. A last comma is allowed.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.ahead(0) != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// A list in parentheses, or an empty one if no parenthesis is next.
    pub(super) fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("(") { self.list(")", item) } else { Ok(Vec::new()) }
    }

    /// A list in brackets, if one is next. `attribute` takes one item, or nothing if it does not know it.
    pub(super) fn attributes(&mut self, mut attribute: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat("[") {
            self.list("]", |p| p.known("an attribute that applies here", &mut attribute))?;
        }
        Ok(())
    }

    /// Runs `parse`, which must take something.
    pub(super) fn known(&mut self, what: &str, parse: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.at;
        parse(self)?;
        if self.at == start { Err(self.expected(what)) } else { Ok(()) }
    }

    /// If `key(` is next, stores what `parse` makes of the inside. Says whether it was.
    pub(super) fn keyed<T, S: From<T>>(
        &mut self,
        key: &str,
        slot: &mut S,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<bool> {
        let found = self.eat(key);
        if found {
            *slot = self.in_parentheses(parse)?.into();
        }
        Ok(found)
    }

    /// If the name of one of these flags is next, sets it. Says whether it was.
    pub(super) fn flag<F: bitflags::Flags>(&mut self, flags: &mut F) -> bool {
        let found = flag_named(self.ahead(0)).map(|flag| flags.insert(flag)).is_some();
        self.at += usize::from(found);
        found
    }

    /// `a|b`, or `none`.
    pub(super) fn flag_set<F: bitflags::Flags>(&mut self) -> Result<F> {
        let mut flags = F::empty();
        let mut more = !self.eat("none");
        while more {
            flags.insert(self.word("the name of a flag", flag_named)?);
            more = self.eat("|");
        }
        Ok(flags)
    }

    pub(super) fn modes(&mut self) -> Result<Modes> {
        if self.eat("all") {
            return Ok(Modes::all());
        }
        let mut modes = Modes::from(self.word("a mode", Mode::from_name)?);
        while self.eat("|") {
            modes |= self.word("a mode", Mode::from_name)?.into();
        }
        Ok(modes)
    }
}
