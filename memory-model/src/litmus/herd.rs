//! Parses herd-style `.litmus` files for Vulkan: a table of code, and a claim about the final state.

use tepui_ir::AluOp;

use super::draft::{Draft, Instruction, Operand};
use super::formula::{Condition, Term, comparison};
use super::opcode::Opcode;
use super::{Claim, Quantifier};
use crate::event::Sets;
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

pub(super) fn parse(source: Source<'_>) -> Parsed<(Draft<'_>, Option<Claim>)> {
    let (s, mut draft) = (&mut Scanner::new(source, 0, ""), Draft::default());
    while !s.sees("{") {
        if s.is_stuck() {
            return Err(s.expected("`{` and the initial values"));
        }
        if s.string()?.is_none() {
            s.skip_token();
        }
    }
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
    threads(s, &mut draft)?;
    while declarations.eat("{") {
        list(&mut declarations, "}", |s| declaration(s, &mut draft))?;
        declarations.eat(";");
    }

    while !s.at_end()
        && !["locations", "filter", "exists", "forall", "not", "~"].iter().any(|word| s.sees(word))
    {
        row(s, &mut draft)?;
    }
    if s.eat("locations") {
        s.expect("[")?;
        list(s, "]", |s| term(s, &mut draft).map(drop))?;
    }
    if s.eat("filter") {
        draft.filter = Some(condition(s, &mut draft)?);
    }
    let claim = (!s.at_end()).then(|| claim(s, &mut draft)).transpose()?;
    if s.at_end() { Ok((draft, claim)) } else { Err(s.expected("the end of the test")) }
}

/// Items with `;` between them, and perhaps after the last.
fn list<'a>(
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

fn thread_id(s: &mut Scanner) -> Parsed<u32> {
    let word = s.peek_word();
    let id =
        word.strip_prefix('P').unwrap_or(word).parse().map_err(|_| s.expected("a thread, such as `P0`"))?;
    s.advance(word.len());
    Ok(id)
}

fn thread(s: &mut Scanner, draft: &Draft) -> Parsed<usize> {
    let at = s.clone();
    draft.thread(thread_id(s)?, &at)
}

fn threads(s: &mut Scanner, draft: &mut Draft) -> Parsed<()> {
    loop {
        let (at, id, mut groups) = (s.clone(), thread_id(s)?, [0; 3]);
        for (group, (before, name)) in groups.iter_mut().rev().zip([("@", "sg"), (",", "wg"), (",", "qf")]) {
            s.expect(before)?;
            // The number may follow with no space.
            s.rest()
                .starts_with(name)
                .then(|| s.advance(name.len()))
                .ok_or_else(|| s.expected(&format!("`{name}`")))?;
            *group = s.integer()?;
        }
        draft.add_thread(id, groups, &at)?;
        if !s.eat("|") {
            return s.expect(";");
        }
    }
}

/// Whether a word and a colon come next, as in a label or a thread's register.
fn sees_prefix(s: &Scanner) -> bool {
    let mut ahead = s.clone();
    ahead.word("").is_ok() && ahead.sees(":")
}

fn declaration<'a>(s: &mut Scanner<'a>, draft: &mut Draft<'a>) -> Parsed<()> {
    if s.eat("ssw") {
        let pair = (thread(s, draft)?, thread(s, draft)?);
        draft.system_order.insert(pair);
    } else if sees_prefix(s) {
        let thread = thread(s, draft)?;
        s.expect(":")?;
        let register = register(s, thread, draft)?;
        s.expect("=")?;
        draft.registers[register].initial = s.integer()?;
    } else {
        let location = draft.location(s)?;
        if s.eat("aliases") {
            let target = draft.location(s)?;
            draft.aliases.push((location, target));
        } else {
            s.expect("=")?;
            draft.locations[location].initial = s.integer()?;
        }
    }
    Ok(())
}

fn row<'a>(s: &mut Scanner<'a>, draft: &mut Draft<'a>) -> Parsed<()> {
    let count = draft.threads.len();
    for thread in 0..count {
        if !s.sees("|") && !s.sees(";") {
            let (at, instruction) = (s.clone(), instruction(s, thread, draft)?);
            draft.add_line(thread, instruction, &at)?;
        }
        let (wanted, other) = if thread + 1 < count { ("|", ";") } else { (";", "|") };
        if s.sees(other) {
            return Err(s.error(format!("a row needs a column for each of the {count} threads")));
        }
        s.expect(wanted)?;
    }
    Ok(())
}

fn register(s: &mut Scanner, thread: usize, draft: &mut Draft) -> Parsed<usize> {
    let name = s.peek_word();
    let number = name.strip_prefix('r').and_then(|digits| digits.parse::<u8>().ok());
    let number = number.ok_or_else(|| s.expected("a register, from `r0` to `r255`"))?;
    s.advance(name.len());
    Ok(draft.register(thread, number.into()))
}

fn operand(s: &mut Scanner, thread: usize, draft: &mut Draft) -> Parsed<Operand> {
    if s.sees_number() {
        s.integer().map(Operand::Number)
    } else {
        register(s, thread, draft).map(Operand::Register)
    }
}

fn operands(s: &mut Scanner, thread: usize, draft: &mut Draft) -> Parsed<[Operand; 2]> {
    let first = operand(s, thread, draft)?;
    s.expect(",")?;
    Ok([first, operand(s, thread, draft)?])
}

fn instruction<'a>(s: &mut Scanner<'a>, thread: usize, draft: &mut Draft<'a>) -> Parsed<Instruction<'a>> {
    if sees_prefix(s) {
        let label = s.word("a label")?;
        return s.expect(":").map(|()| Instruction::Label(label));
    }
    if s.eat("goto") {
        return Ok(Instruction::Jump { label: s.word("a label")?, condition: None });
    }
    if let Some((_, op)) = BRANCHES.into_iter().find(|(name, _)| s.eat(name)) {
        let condition = Some((op, operands(s, thread, draft)?));
        s.expect(",")?;
        return Ok(Instruction::Jump { label: s.word("a label")?, condition });
    }
    if let Some((_, op)) = ARITHMETIC.into_iter().find(|(name, _)| s.eat(name)) {
        let result = register(s, thread, draft)?;
        s.expect(",")?;
        return Ok(Instruction::Compute { op, result, operands: operands(s, thread, draft)? });
    }
    let opcode = Opcode::parse(s)?;
    if opcode.is_access() {
        let (reads, writes) = (opcode.sets.contains(Sets::R), opcode.sets.contains(Sets::W));
        let result = reads
            .then(|| register(s, thread, draft).and_then(|it| s.expect(",").map(|()| it)))
            .transpose()?;
        let location = draft.location(s)?;
        let data = writes.then(|| s.expect(",").and_then(|()| operand(s, thread, draft))).transpose()?;
        return Ok(Instruction::Access { opcode, location, result, data });
    }
    let (mut meeting, mut quorum) = (None, None);
    if opcode.sets.contains(Sets::CBAR) {
        let id = s.integer()?;
        let resource =
            s.eat(",").then(|| s.integer()).transpose()?.map_or(String::new(), |it| format!(".{it}"));
        // No control barrier of Vulkan's reaches beyond a workgroup, whatever its memory scope.
        let [family, workgroup, _] = draft.threads[thread].groups;
        meeting = Some(format!("{id}{resource} in {family}.{workgroup}"));
        quorum = s.eat(",").then(|| s.integer()).transpose()?;
    }
    Ok(Instruction::Barrier { opcode, meeting, quorum })
}

fn term(s: &mut Scanner, draft: &mut Draft) -> Parsed<Term> {
    let term = if sees_prefix(s) {
        let thread = thread(s, draft)?;
        s.expect(":")?;
        Term::Register(register(s, thread, draft)?)
    } else if s.sees_number() {
        Term::Number(s.integer()?)
    } else {
        let is_bracketed = s.eat("[");
        let (at, name) = (s.clone(), s.word("a location, a number, or a register such as `P0:r0`")?);
        if is_bracketed {
            s.expect("]")?;
        }
        let found = draft.locations.iter().position(|location| location.name == name);
        Term::Location(found.ok_or_else(|| at.error(format!("the test has no location `{name}`")))?)
    };
    draft.mentioned.push(term);
    Ok(term)
}

fn condition(s: &mut Scanner, draft: &mut Draft) -> Parsed<Condition> {
    let condition = Condition::parse(s, &mut |s| {
        let (left, accepts) = (term(s, draft)?, comparison(s)?);
        Ok(([left, term(s, draft)?], accepts))
    });
    s.eat(";");
    condition
}

fn claim(s: &mut Scanner, draft: &mut Draft) -> Parsed<Claim> {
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
    let condition = condition(s, draft)?;
    Ok(Claim { quantifier, condition, text: s.text_since(start) })
}
