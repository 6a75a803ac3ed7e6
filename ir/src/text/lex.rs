//! Splits text into tokens.

use std::borrow::Cow;

use super::ParseError;
use super::spelling::word_length;

/// What follows a sigil: a name, a number that tells equal names apart, or both, as in `x.2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Symbol<'t> {
    pub(super) sigil: char,
    pub(super) name: Cow<'t, str>,
    pub(super) number: Option<&'t str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind<'t> {
    Word(&'t str),
    Number(&'t str),
    String(Cow<'t, str>),
    Symbol(Symbol<'t>),
    Punctuation(&'t str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'t> {
    pub(super) kind: TokenKind<'t>,
    pub(super) text: &'t str,
    pub(super) offset: usize,
    pub(super) starts_line: bool,
}

/// The tokens of `text`, the last of which is [`TokenKind::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ParseError> {
    let mut lexer = Lexer { text, at: 0 };
    let mut tokens = Vec::new();
    loop {
        let starts_line = lexer.skip_blanks();
        let offset = lexer.at;
        let kind = lexer.token()?;
        let is_end = kind == TokenKind::End;
        tokens.push(Token {
            kind,
            text: &text[offset..lexer.at],
            offset,
            starts_line: starts_line || is_end,
        });
        if is_end {
            return Ok(tokens);
        }
    }
}

struct Lexer<'t> {
    text: &'t str,
    at: usize,
}

impl<'t> Lexer<'t> {
    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    fn take(&mut self, length: usize) -> &'t str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'t str {
        self.take(self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len()))
    }

    /// Skips white space and comments, and says whether a line ended among them.
    fn skip_blanks(&mut self) -> bool {
        let mut new_line = self.at == 0;
        loop {
            new_line |= self.take_while(char::is_whitespace).contains(['\n', '\r']);
            if !self.rest().starts_with("//") {
                return new_line;
            }
            self.take_while(|c| c != '\n' && c != '\r');
        }
    }

    fn token(&mut self) -> Result<TokenKind<'t>, ParseError> {
        let Some(first) = self.rest().chars().next() else { return Ok(TokenKind::End) };
        Ok(match first {
            '"' => TokenKind::String(self.string()?),
            '%' | '@' | '$' | '^' | '#' | '!' => TokenKind::Symbol(self.symbol(first)?),
            '-' if self.rest().starts_with("->") => TokenKind::Punctuation(self.take(2)),
            '-' | '0'..='9' => TokenKind::Number(self.number()),
            '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>' | ',' | ':' | '=' | '|' => {
                TokenKind::Punctuation(self.take(1))
            }
            _ => match word_length(self.rest()) {
                0 => {
                    return Err(ParseError::new(
                        self.text,
                        self.at,
                        format!("unexpected character {first:?}"),
                    ));
                }
                length => TokenKind::Word(self.take(length)),
            },
        })
    }

    /// Anything that looks like a number. The parser, which knows the type, judges it.
    fn number(&mut self) -> &'t str {
        let mut previous = 'e';
        self.take_while(|c| {
            let follows_exponent = matches!(std::mem::replace(&mut previous, c), 'e' | 'E');
            c.is_ascii_alphanumeric() || c == '.' || (matches!(c, '-' | '+') && follows_exponent)
        })
    }

    fn symbol(&mut self, sigil: char) -> Result<Symbol<'t>, ParseError> {
        let start = self.at;
        self.at += 1;
        let name = if self.rest().starts_with('"') {
            self.string()?
        } else {
            self.take(word_length(self.rest())).into()
        };
        if !name.is_empty() && self.rest().starts_with('.') {
            self.at += 1;
        }
        let number = Some(self.take_while(|c| c.is_ascii_digit())).filter(|digits| !digits.is_empty());
        if name.is_empty() && number.is_none() {
            return Err(ParseError::new(
                self.text,
                start,
                format!("expected a name or a number after `{sigil}`"),
            ));
        }
        Ok(Symbol { sigil, name, number })
    }

    fn string(&mut self) -> Result<Cow<'t, str>, ParseError> {
        let start = self.at;
        self.at += 1;
        let is_plain = |c| !matches!(c, '"' | '\\' | '\n' | '\r');
        let mut string = Cow::Borrowed(self.take_while(is_plain));
        while self.rest().starts_with('\\') {
            let escaped = self.escape()?;
            string.to_mut().push(escaped);
            string.to_mut().push_str(self.take_while(is_plain));
        }
        if !self.rest().starts_with('"') {
            return Err(ParseError::new(self.text, start, "this string does not end on its line"));
        }
        self.at += 1;
        Ok(string)
    }

    fn escape(&mut self) -> Result<char, ParseError> {
        let code_point = || {
            let (digits, _) = self.rest().strip_prefix("\\u{")?.split_once('}')?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, digits.len() + 4))
        };
        let escaped = match self.rest().as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(&byte @ (b'"' | b'\\')) => Some((byte.into(), 2)),
            _ => code_point(),
        };
        let unknown =
            || ParseError::new(self.text, self.at, r#"an escape is one of \n \t \" \\ and \u{hex}"#);
        let (escaped, length) = escaped.ok_or_else(unknown)?;
        self.at += length;
        Ok(escaped)
    }
}
