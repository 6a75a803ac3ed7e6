//! Parses the `.test` files of Khronos's formal model: straight code with the values that it reads, and
//! queries about its executions.

use std::cmp::Ordering;

use super::ast::{Instruction, Operand, ParsedTest, check_limit};
use super::opcode::Opcode;
use super::questions::{Property, Query};
use crate::execution::Sets;
use crate::formula::{Condition, Formula, Term, comparison};
use crate::source::{Parsed, Scanner, Source};

const MAX_QUERIES: usize = 100;

/// Stores that state no value write numbers from here on, so that no read takes one for another.
const UNSTATED_VALUES: u32 = 1_000_001;

pub(super) fn parse(source: Source<'_>) -> Parsed<(ParsedTest<'_>, Vec<Query>)> {
    let (s, mut test) = (&mut Scanner::new(source, 0, ""), ParsedTest::default());
    let (mut groups, mut queries, mut orders, mut stated) = ([0; 3], Vec::new(), Vec::new(), Vec::new());
    while !s.at_end() {
        let at = s.clone();
        if let Some(level) = ["NEWQF", "NEWWG", "NEWSG"].iter().position(|word| s.eat(word)) {
            groups[level] += 1;
        } else if s.eat("NEWTHREAD") {
            let next = test.threads.last().map_or(1, |thread| thread.id.wrapping_add(1));
            test.add_thread(if s.sees_number() { s.integer()? } else { next }, groups, &at)?;
        } else if s.eat("SSW") {
            orders.push([(s.clone(), s.integer()?), (s.clone(), s.integer()?)]);
        } else if s.eat("SLOC") {
            let pair = (test.location(s)?, test.location(s)?);
            test.aliases.push(pair);
        } else if s.sees("SATISFIABLE") || s.sees("NOSOLUTION") {
            check_limit(queries.len(), MAX_QUERIES, "queries", s)?;
            queries.push(query(s)?);
        } else {
            let instruction = instruction(s, &mut test, &mut stated)?;
            let thread =
                test.threads.len().checked_sub(1).ok_or_else(|| at.error("`NEWTHREAD` must come first"))?;
            test.add_line(thread, instruction, &at)?;
        }
    }
    if test.threads.is_empty() {
        return Err(s.expected("`NEWTHREAD`"));
    }
    for [(first_at, first), (second_at, second)] in orders {
        let pair = (test.thread(first, &first_at)?, test.thread(second, &second_at)?);
        test.system_order.insert(pair);
    }
    test.filter = Some(Formula::All(stated));
    Ok((test, queries))
}

/// A read that states its value adds that to `stated`.
fn instruction<'a>(
    s: &mut Scanner<'a>,
    test: &mut ParsedTest<'a>,
    stated: &mut Vec<Condition>,
) -> Parsed<Instruction<'a>> {
    let opcode = Opcode::parse(s)?;
    if !opcode.is_access() {
        let barrier_group = opcode.sets.contains(Sets::CBAR).then(|| s.integer()).transpose()?;
        return Ok(Instruction::Barrier {
            opcode,
            barrier_group: barrier_group.map(|id| id.to_string()),
            quorum: None,
        });
    }
    let location = test.location(s)?;
    let mut value = s.eat("=").then(|| s.integer()).transpose()?;
    let result = opcode.sets.contains(Sets::R).then(|| {
        let thread = test.threads.len().saturating_sub(1);
        let earlier = test.registers.iter().filter(|register| register.thread == thread).count();
        test.register(thread, earlier as u32)
    });
    if let Some((register, number)) = result.zip(value) {
        stated.push(Formula::Atom(([Term::Register(register), Term::Number(number)], Ordering::is_eq)));
        value = (opcode.sets.contains(Sets::W) && s.sees_number()).then(|| s.integer()).transpose()?;
    }
    let unstated = UNSTATED_VALUES + test.threads.iter().map(|thread| thread.lines.len() as u32).sum::<u32>();
    let data = opcode.sets.contains(Sets::W).then_some(Operand::Number(value.unwrap_or(unstated)));
    Ok(Instruction::Access { opcode, location, result, data })
}

fn query(s: &mut Scanner) -> Parsed<Query> {
    let is_said_satisfiable = s.word("")? == "SATISFIABLE";
    let (start, has_chains) = (s.offset, !s.eat("NOCHAINS"));
    let formula = Formula::parse(s, &mut property)?;
    Ok(Query { is_said_satisfiable, has_chains, formula, text: s.text_since(start) })
}

fn property(s: &mut Scanner) -> Parsed<Property> {
    if s.eat("#") {
        if s.eat("X") {
            s.expect(".")?;
        }
        let (at, name) = (s.offset, s.word("the name of a relation")?.into());
        return Ok(Property::Count { name, at, accepts: comparison(s)?, number: s.integer()? });
    }
    let at = s.offset;
    let property = if s.eat("consistent") {
        Property::Consistent
    } else if s.eat("racefree") {
        Property::Count { name: "dr".into(), at, accepts: Ordering::is_eq, number: 0 }
    } else {
        return Err(s.expected("`consistent[X]`, `racefree[X]` or a count such as `#dr=0`"));
    };
    ["[", "X", "]"].into_iter().try_for_each(|token| s.expect(token)).map(|()| property)
}
