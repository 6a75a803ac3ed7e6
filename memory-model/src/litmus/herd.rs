//! Parses herd-style `.litmus` files for Vulkan and PTX: a table of code, and a claim about the final state.

use tepui_ir::AluOp;

use super::ast::{Instruction, Operand, ParsedTest};
use super::opcode::Opcode;
use super::ptx;
use super::questions::{Claim, Quantifier};
use crate::execution::{Dialect, Sets};
use crate::formula::{Condition, Term, comparison};
use crate::source::{Parsed, Scanner, Source};

const ARITHMETIC: [(&str, AluOp); 7] = [
    ("add", AluOp::IAdd),
    ("sub", AluOp::ISub),
    ("mul", AluOp::IMul),
    ("div", AluOp::SDiv),
    ("and", AluOp::IAnd),
    ("or", AluOp::IOr),
    ("xor", AluOp::IXor),
];

const BRANCHES: [(&str, AluOp); 6] = [
    ("beq", AluOp::IEq),
    ("bne", AluOp::INe),
    ("blt", AluOp::SLt),
    ("ble", AluOp::SLe),
    ("bgt", AluOp::SGt),
    ("bge", AluOp::SGe),
];

/// Moves on to the `{` of the initial values.
pub(super) fn skip_title(s: &mut Scanner) -> Parsed<()> {
    while !s.sees("{") {
        if s.is_stuck() {
            return Err(s.expected("`{` and the initial values"));
        }
        if s.string()?.is_none() {
            s.skip_token();
        }
    }
    Ok(())
}

pub(super) fn parse(source: Source<'_>, dialect: Dialect) -> Parsed<(ParsedTest<'_>, Option<Claim>)> {
    let (s, mut test) = (&mut Scanner::new(source, 0, ""), ParsedTest { dialect, ..ParsedTest::default() });
    skip_title(s)?;
    // These name threads, which are declared after them.
    let mut declarations = s.clone();
    while s.sees("{") {
        let opening = s.clone();
        while !s.eat("}") {
            if s.is_stuck() {
                return Err(opening.error("this `{` is never closed"));
            }
            s.skip_token();
        }
        s.eat(";");
    }
    threads(s, &mut test)?;
    while declarations.eat("{") {
        list(&mut declarations, "}", |s| declaration(s, &mut test))?;
        declarations.eat(";");
    }

    while !s.at_end()
        && !["locations", "filter", "exists", "forall", "not", "~"].iter().any(|word| s.sees(word))
    {
        row(s, &mut test)?;
    }
    if let Some(&(_, at)) = test.constant_registers.iter().find(|&&(register, _)| test.sets(register)) {
        return Err(source.error(at, "a barrier whose id or quorum is computed is not supported"));
    }
    let claim = questions(s, &mut test)?;
    Ok((test, claim))
}

/// All that follows the code: the locations to show, the filter and the claim.
pub(super) fn questions(s: &mut Scanner, test: &mut ParsedTest) -> Parsed<Option<Claim>> {
    if s.eat("locations") {
        s.expect("[")?;
        list(s, "]", |s| term(s, test).map(drop))?;
    }
    if s.eat("filter") {
        test.filter = Some(condition(s, test)?);
    }
    let claim = (!s.at_end()).then(|| claim(s, test)).transpose()?;
    if s.at_end() { Ok(claim) } else { Err(s.expected("the end of the test")) }
}

/// Items with `;` between them, and perhaps after the last.
pub(super) fn list<'a>(
    s: &mut Scanner<'a>,
    end: &str,
    mut item: impl FnMut(&mut Scanner<'a>) -> Parsed<()>,
) -> Parsed<()> {
    while !s.eat(end) {
        if !s.eat(";") {
            item(s)?;
            if !s.sees(end) {
                s.expect(";")?;
            }
        }
    }
    Ok(())
}

pub(super) fn thread_id(s: &mut Scanner) -> Parsed<u32> {
    let word = s.peek_word();
    let id =
        word.strip_prefix('P').unwrap_or(word).parse().map_err(|_| s.expected("a thread, such as `P0`"))?;
    s.advance(word.len());
    Ok(id)
}

fn thread(s: &mut Scanner, test: &ParsedTest) -> Parsed<usize> {
    let at = s.clone();
    test.thread(thread_id(s)?, &at)
}

/// A thread's place, such as `@sg 0, wg 1, qf 0`, given what the dialect calls its groups from the innermost on.
pub(super) fn groups(s: &mut Scanner, names: &[&str]) -> Parsed<[u32; 3]> {
    let mut groups = [0; 3];
    for (index, (group, name)) in groups[..names.len()].iter_mut().rev().zip(names).enumerate() {
        s.expect(if index == 0 { "@" } else { "," })?;
        // The number may follow with no space.
        s.rest()
            .starts_with(name)
            .then(|| s.advance(name.len()))
            .ok_or_else(|| s.expected(&format!("`{name}`")))?;
        *group = s.integer()?;
    }
    Ok(groups)
}

fn threads(s: &mut Scanner, test: &mut ParsedTest) -> Parsed<()> {
    let names: &[_] = if test.dialect == Dialect::Ptx { &["cta", "gpu"] } else { &["sg", "wg", "qf"] };
    loop {
        let (at, id) = (s.clone(), thread_id(s)?);
        test.add_thread(id, groups(s, names)?, &at)?;
        if !s.eat("|") {
            return s.expect(";");
        }
    }
}

/// Whether a word and a colon come next, as in a label or a thread's register.
pub(super) fn sees_prefix(s: &Scanner) -> bool {
    let mut ahead = s.clone();
    ahead.word("").is_ok() && ahead.sees(":")
}

fn declaration<'a>(s: &mut Scanner<'a>, test: &mut ParsedTest<'a>) -> Parsed<()> {
    if s.eat("ssw") {
        let pair = (thread(s, test)?, thread(s, test)?);
        test.system_order.insert(pair);
    } else if sees_prefix(s) {
        let thread = thread(s, test)?;
        s.expect(":")?;
        let register = register(s, thread, test)?;
        s.expect("=")?;
        test.registers[register].initial = s.integer()?;
        test.declared_registers.insert(register);
    } else {
        let location = test.location(s)?;
        if test.dialect == Dialect::Ptx && s.eat("@") {
            ptx::alias(s, location, test)?;
        } else if s.eat("aliases") {
            let target = test.location(s)?;
            test.aliases.push((location, target));
        } else {
            s.expect("=")?;
            test.locations[location].initial = s.integer()?;
        }
    }
    Ok(())
}

fn row<'a>(s: &mut Scanner<'a>, test: &mut ParsedTest<'a>) -> Parsed<()> {
    let count = test.threads.len();
    for thread in 0..count {
        if !s.sees("|") && !s.sees(";") {
            let at = s.clone();
            let instructions = match control_or_arithmetic(s, thread, test)? {
                Some(instruction) => vec![instruction],
                None if test.dialect == Dialect::Ptx => ptx::instruction(s, thread, test)?,
                None => vec![access_or_barrier(s, thread, test)?],
            };
            instructions.into_iter().try_for_each(|instruction| test.add_line(thread, instruction, &at))?;
        }
        let (wanted, other) = if thread + 1 < count { ("|", ";") } else { (";", "|") };
        if s.sees(other) {
            return Err(s.error(format!("a row needs a column for each of the {count} threads")));
        }
        s.expect(wanted)?;
    }
    Ok(())
}

pub(super) fn register(s: &mut Scanner, thread: usize, test: &mut ParsedTest) -> Parsed<usize> {
    let name = s.peek_word();
    let number = name.strip_prefix('r').and_then(|digits| digits.parse::<u8>().ok());
    let number = number.ok_or_else(|| s.expected("a register, from `r0` to `r255`"))?;
    s.advance(name.len());
    Ok(test.register(thread, number.into()))
}

pub(super) fn operand(s: &mut Scanner, thread: usize, test: &mut ParsedTest) -> Parsed<Operand> {
    if s.sees_number() {
        s.integer().map(Operand::Number)
    } else {
        register(s, thread, test).map(Operand::Register)
    }
}

pub(super) fn operands(s: &mut Scanner, thread: usize, test: &mut ParsedTest) -> Parsed<[Operand; 2]> {
    let first = operand(s, thread, test)?;
    s.expect(",")?;
    Ok([first, operand(s, thread, test)?])
}

/// An instruction that is the same in both dialects, if one comes next.
fn control_or_arithmetic<'a>(
    s: &mut Scanner<'a>,
    thread: usize,
    test: &mut ParsedTest,
) -> Parsed<Option<Instruction<'a>>> {
    if sees_prefix(s) {
        let label = s.word("a label")?;
        return s.expect(":").map(|()| Some(Instruction::Label(label)));
    }
    if s.eat("goto") {
        return Ok(Some(Instruction::Jump { label: s.word("a label")?, condition: None }));
    }
    if let Some((_, op)) = BRANCHES.into_iter().find(|(name, _)| s.eat(name)) {
        let condition = Some((op, operands(s, thread, test)?));
        s.expect(",")?;
        return Ok(Some(Instruction::Jump { label: s.word("a label")?, condition }));
    }
    if let Some((_, op)) = ARITHMETIC.into_iter().find(|(name, _)| s.eat(name)) {
        let result = register(s, thread, test)?;
        s.expect(",")?;
        return Ok(Some(Instruction::Compute { op, result, operands: operands(s, thread, test)? }));
    }
    Ok(None)
}

fn access_or_barrier<'a>(
    s: &mut Scanner<'a>,
    thread: usize,
    test: &mut ParsedTest<'a>,
) -> Parsed<Instruction<'a>> {
    let opcode = Opcode::parse(s)?;
    if opcode.is_access() {
        let (reads, writes) = (opcode.sets.contains(Sets::R), opcode.sets.contains(Sets::W));
        let result =
            reads.then(|| register(s, thread, test).and_then(|it| s.expect(",").map(|()| it))).transpose()?;
        let location = test.location(s)?;
        let data = writes.then(|| s.expect(",").and_then(|()| operand(s, thread, test))).transpose()?;
        return Ok(Instruction::Access { opcode, location, result, data });
    }
    let (mut barrier_group, mut quorum) = (None, None);
    if opcode.sets.contains(Sets::CBAR) {
        let id = s.integer()?;
        let resource =
            s.eat(",").then(|| s.integer()).transpose()?.map_or(String::new(), |it| format!(".{it}"));
        // No control barrier of Vulkan's reaches beyond a workgroup, whatever its memory scope.
        let [family, workgroup, _] = test.threads[thread].groups;
        barrier_group = Some(format!("{id}{resource} in {family}.{workgroup}"));
        quorum = s.eat(",").then(|| s.integer()).transpose()?;
    }
    Ok(Instruction::Barrier { opcode, barrier_group, quorum })
}

fn variable(s: &mut Scanner, thread: usize, test: &ParsedTest) -> Parsed<usize> {
    let (at, name) = (s.clone(), s.word("a variable")?);
    test.variable(thread, name).ok_or_else(|| match test.locations.iter().any(|it| it.name == name) {
        true => at.error("a claim about the value of a pointer is not supported"),
        false => at.error(format!("this thread has no variable `{name}`")),
    })
}

/// Reads a register that a claim names, and notes it if it can only be 0 by default.
fn observed_register(s: &mut Scanner, thread: usize, test: &mut ParsedTest) -> Parsed<usize> {
    let register = register(s, thread, test)?;
    if !test.sets(register) && !test.declared_registers.contains(&register) {
        test.unset_registers.insert(format!("P{thread}:r{}", test.registers[register].number));
    }
    Ok(register)
}

fn term(s: &mut Scanner, test: &mut ParsedTest) -> Parsed<Term> {
    let term = if sees_prefix(s) {
        let thread = thread(s, test)?;
        s.expect(":")?;
        Term::Register(if test.dialect == Dialect::OpenCl {
            variable(s, thread, test)?
        } else {
            observed_register(s, thread, test)?
        })
    } else if s.sees_number() {
        Term::Number(s.integer()?)
    } else {
        let is_bracketed = s.eat("[");
        let (at, name) = (s.clone(), s.word("a location, a number, or a register such as `P0:r0`")?);
        if is_bracketed {
            s.expect("]")?;
        }
        let found = test.locations.iter().position(|location| location.name == name);
        Term::Location(found.ok_or_else(|| at.error(format!("the test has no location `{name}`")))?)
    };
    test.mentioned.push(term);
    Ok(term)
}

fn condition(s: &mut Scanner, test: &mut ParsedTest) -> Parsed<Condition> {
    let condition = Condition::parse(s, &mut |s| {
        let (left, accepts) = (term(s, test)?, comparison(s)?);
        Ok(([left, term(s, test)?], accepts))
    });
    s.eat(";");
    condition
}

fn claim(s: &mut Scanner, test: &mut ParsedTest) -> Parsed<Claim> {
    let start = s.offset;
    let quantifier = if s.eat("forall") {
        Quantifier::All
    } else if s.eat("~") || s.eat("not") {
        s.expect("exists").map(|()| Quantifier::None)?
    } else {
        s.eat("exists")
            .then_some(Quantifier::Some)
            .ok_or_else(|| s.expected("`exists`, `~exists` or `forall`"))?
    };
    let condition = condition(s, test)?;
    Ok(Claim { quantifier, condition, text: s.text_since(start) })
}
