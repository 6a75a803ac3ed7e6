//! Parses Dat3M's OpenCL tests, and C11 tests, which are the same without scopes. Each thread is a C function whose
//! parameters point to the locations.
//!
//! Statements and expressions are flattened into the instructions of the other syntaxes:
//!
//! ```text
//! if (*x == 1) r = 2;    ->    ld t0, x;  eq t1, t0, 1;  beq t1, 0, End;  add r, 2, 0;  End:
//! ```
//!
//! A device is a queue family, so that the IR's device scope is free to stand for all devices.

mod calls;
mod expression;

use tepui_ir::AluOp;

use super::ast::{Instruction, Operand, ParsedTest, check_limit};
use super::herd;
use super::questions::Claim;
use crate::execution::Dialect;
use crate::source::{Comments, Parsed, Scanner, Source};

const MAX_ELEMENTS: usize = 256;

const SPACES: [(&str, &str); 4] =
    [("global", "GLOBAL"), ("__global", "GLOBAL"), ("local", "LOCAL"), ("__local", "LOCAL")];
const TYPE_WORDS: [&str; 5] = ["const", "volatile", "int", "atomic_int", "_Atomic"];

pub(super) fn parse(source: Source<'_>) -> Parsed<(ParsedTest<'_>, Option<Claim>)> {
    let mut s = Scanner::new(source, 0, "");
    let is_c11 = s.sees("C");
    herd::skip_title(&mut s)?;
    let test = ParsedTest { dialect: Dialect::OpenCl, ..ParsedTest::default() };
    let mut parser = Parser { s, test, is_c11, pointers: Vec::new() };
    parser.s.expect("{")?;
    herd::list(&mut parser.s, "}", |s| declaration(s, &mut parser.test))?;
    parser.s.eat(";");
    while parser.test.threads.is_empty() || parser.s.peek_word().starts_with('P') {
        parser.function()?;
    }
    let claim = herd::questions(&mut parser.s, &mut parser.test)?;
    Ok((parser.test, claim))
}

/// Reads the words of a type, and gives them.
fn type_words<'a>(s: &mut Scanner<'a>) -> Vec<&'a str> {
    let is_of_a_type = |word| TYPE_WORDS.contains(&word) || SPACES.iter().any(|space| space.0 == word);
    std::iter::from_fn(|| is_of_a_type(s.peek_word()).then(|| s.word("").ok())?).collect()
}

/// `[x] = 1`, `int x = 1` or `atomic_int x[2] = {1, 2}`.
fn declaration<'a>(s: &mut Scanner<'a>, test: &mut ParsedTest<'a>) -> Parsed<()> {
    type_words(s);
    let is_bracketed = s.eat("[");
    let location = test.location(s)?;
    let mut values = vec![0];
    if is_bracketed {
        s.expect("]")?;
    } else if s.eat("[") {
        let (at, length) = (s.clone(), s.integer()? as usize);
        check_limit(length.wrapping_sub(1), MAX_ELEMENTS, "elements in an array, and needs one", &at)?;
        values.resize(length, 0);
        s.expect("]")?;
    }
    if s.eat("=") {
        let is_list = s.eat("{");
        for value in &mut values {
            *value = s.integer()?;
            if !(is_list && s.eat(",")) {
                break;
            }
        }
        if is_list {
            s.expect("}")?;
        }
    }
    test.locations[location].initial = values.remove(0);
    test.further_elements.insert(location, values);
    Ok(())
}

struct Parser<'a> {
    s: Scanner<'a>,
    test: ParsedTest<'a>,
    is_c11: bool,
    /// The locations that the current thread has as parameters.
    pointers: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn thread(&self) -> usize {
        self.test.threads.len() - 1
    }

    fn emit(&mut self, instruction: Instruction<'a>, at: &Scanner) -> Parsed<()> {
        self.test.add_line(self.thread(), instruction, at)
    }

    /// Parses something that may contain itself.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.s.descend()?;
        let parsed = parse(self);
        self.s.ascend();
        parsed
    }

    /// `P0@wg 0, dev 0 (global int* x) { ... }`
    fn function(&mut self) -> Parsed<()> {
        let (at, id) = (self.s.clone(), herd::thread_id(&mut self.s)?);
        let placement: &[_] = if self.is_c11 { &[] } else { &["wg", "dev"] };
        self.test.add_thread(id, herd::groups(&mut self.s, placement)?, &at)?;
        self.s.set_comments(Comments::C);
        self.s.expect("(")?;
        self.pointers.clear();
        while !self.s.eat(")") {
            if !self.pointers.is_empty() {
                self.s.expect(",")?;
            }
            self.parameter()?;
        }
        self.s.expect("{")?;
        self.block()?;
        self.s.set_comments(Comments::Herd);
        Ok(())
    }

    /// A location is in each address space that some thread gives it, and is plain if any thread says so.
    fn parameter(&mut self) -> Parsed<()> {
        let words = type_words(&mut self.s);
        if words.is_empty() || !self.s.eat("*") {
            return Err(self.s.expected("a pointer to `int` or `atomic_int`"));
        }
        let location = self.test.location(&mut self.s)?;
        let stated = SPACES.iter().find(|space| words.contains(&space.0)).map(|space| space.1);
        let space = stated.unwrap_or(if self.is_c11 { "GLOBAL" } else { "GENERIC" });
        let is_atomic = words.contains(&"atomic_int") || words.contains(&"_Atomic");
        let tags = &mut self.test.traits(location).tags;
        tags.extend([space].into_iter().chain((!is_atomic).then_some("NAL")).map(Into::into));
        tags.sort();
        tags.dedup();
        self.pointers.retain(|&other| other != location);
        self.pointers.push(location);
        Ok(())
    }

    /// The statements after a `{`, and the `}`.
    fn block(&mut self) -> Parsed<()> {
        while !self.s.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Parsed<()> {
        self.nested(|p| {
            let at = p.s.clone();
            if p.s.eat("{") {
                p.block()
            } else if p.s.eat("if") {
                let (otherwise, end) = (label(&at), label(&p.s));
                p.guarded(otherwise, &at)?;
                if !p.s.eat("else") {
                    return p.emit(Instruction::Label(otherwise), &at);
                }
                p.emit(Instruction::Jump { label: end, condition: None }, &at)?;
                p.emit(Instruction::Label(otherwise), &at)?;
                p.statement().and_then(|()| p.emit(Instruction::Label(end), &at))
            } else if p.s.eat("while") {
                let (head, end) = (label(&at), label(&p.s));
                p.emit(Instruction::Label(head), &at)?;
                p.guarded(end, &at)?;
                p.emit(Instruction::Jump { label: head, condition: None }, &at)?;
                p.emit(Instruction::Label(end), &at)
            } else {
                p.simple_statement(&at).and_then(|()| p.s.expect(";"))
            }
        })
    }

    /// `(condition) statement`, which jumps to `otherwise` unless the condition holds.
    fn guarded(&mut self, otherwise: &'a str, at: &Scanner) -> Parsed<()> {
        self.s.expect("(")?;
        let condition = Some((AluOp::IEq, [self.expression()?, Operand::Number(0)]));
        self.s.expect(")")?;
        self.emit(Instruction::Jump { label: otherwise, condition }, at)?;
        self.statement()
    }

    /// A declaration, an assignment, a call or nothing.
    fn simple_statement(&mut self, at: &Scanner) -> Parsed<()> {
        if self.s.sees(";") {
            return Ok(());
        }
        if herd::sees_prefix(&self.s) || self.s.sees("barrier") || self.s.sees("work_group_barrier") {
            return self.barrier();
        }
        if self.s.sees("*") || self.pointer().is_some() {
            let place = self.place()?;
            let data = self.s.expect("=").and_then(|()| self.expression())?;
            return self.plain_store(place, data, at);
        }
        let is_declared = !type_words(&mut self.s).is_empty();
        if !is_declared && self.sees_call() {
            return self.call().map(drop);
        }
        let variable = self.variable(is_declared)?;
        if is_declared && self.s.sees(";") {
            return Ok(());
        }
        let value = self.s.expect("=").and_then(|()| self.expression())?;
        self.emit(Instruction::copy(variable, value), at)
    }

    /// The location that the parameter which comes next points to.
    fn pointer(&self) -> Option<usize> {
        self.pointers.iter().copied().find(|&it| self.test.locations[it].name == self.s.peek_word())
    }

    /// The register of a local variable. A name has one register in a thread, however often it is declared.
    fn variable(&mut self, is_declared: bool) -> Parsed<usize> {
        if self.s.sees_number() || self.pointer().is_some() {
            return Err(self.s.expected("a variable of type `int`"));
        }
        let (at, name) = (self.s.clone(), self.s.word("a variable of type `int`")?);
        match self.test.variable(self.thread(), name) {
            Some(register) => Ok(register),
            None if is_declared => self.test.add_variable(self.thread(), name, &at),
            None => Err(at.error(format!("`{name}` is not declared"))),
        }
    }
}

/// A label for a place in the source: the text from there on, which no other place has.
fn label<'a>(at: &Scanner<'a>) -> &'a str {
    at.rest()
}
