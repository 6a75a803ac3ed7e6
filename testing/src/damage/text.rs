//! Damage to any of the text formats, by line and by token.

use fastrand::Rng;

use super::{edge, pick, rearrange};

const ODDITIES: &[&str] =
    &["é", "\0", "\"", "\\", "(*", "//", "~", "-", "{", "}", "[", "<", ",", "\r", "1e999"];

/// The text with one change.
pub fn damage_text(rng: &mut Rng, text: &str, donor: &str) -> String {
    if text.is_empty() || rng.u8(..5) == 0 {
        let mut lines = text.split_inclusive('\n').collect();
        rearrange(rng, &mut lines, &donor.split_inclusive('\n').collect::<Vec<_>>());
        return lines.concat();
    }
    let (mut own, spare) = (tokens(text), tokens(donor));
    let wants_word = rng.u8(..4) != 0;
    let is_wanted = |_, token: &&str| !wants_word || token.starts_with(is_in_word);
    let (at, &old) = pick(rng, &own, is_wanted).unwrap_or((0, &own[0]));
    let new = other_token(rng, &own, &spare, at);
    let replace = |token: &str| match token.strip_prefix(old.trim_end()) {
        Some(space) if space.trim().is_empty() => format!("{new}{space}"),
        _ => token.into(),
    };
    match rng.u8(..32) {
        0 => own.truncate(at),
        1 => own.insert(at, ODDITIES[rng.usize(..ODDITIES.len())]),
        2 | 3 => rearrange(rng, &mut own, &spare),
        4..10 => {
            // A list, a type or a body gives way to one that is spelled with the same brackets.
            let is_opening = |_, token: &&str| token.starts_with(['(', '[', '{', '<']);
            let Some((start, opening)) = pick(rng, &own, is_opening) else { return text.into() };
            let Some((other, _)) = pick(rng, &spare, |_, token| token == opening) else { return text.into() };
            let with_name = usize::from(start > 0 && other > 0 && rng.bool());
            let borrowed = &spare[other - with_name..group_end(&spare, other)];
            own.splice(start - with_name..group_end(&own, start), borrowed.iter().copied());
        }
        // A type or a length that changes everywhere is likely to stay consistent.
        10..15 => return own.iter().map(|&token| replace(token)).collect(),
        _ => return [&own[..at], &[&*replace(old)], &own[at + 1..]].concat().concat(),
    }
    own.concat()
}

fn other_token(rng: &mut Rng, own: &[&str], spare: &[&str], at: usize) -> String {
    let old = own[at].trim_end();
    let stem = old.trim_end_matches(|c: char| c.is_ascii_digit());
    let source = if old.starts_with(SIGILS) || rng.u8(..4) == 0 { own } else { spare };
    let (context, heeds_context) = (before(own, at), rng.u8(..4) != 0);
    let fits = |other: usize, token: &&str| {
        token.trim_end() != old
            && kind(token) == kind(old)
            && (!heeds_context || before(source, other) == context)
    };
    match stem.len() < old.len() && !old.starts_with(SIGILS) && rng.u8(..3) != 0 {
        true => format!("{stem}{}", edge(rng)),
        false => pick(rng, source, fits).map_or("", |(_, token)| token.trim_end()).into(),
    }
}

fn before<'a>(tokens: &[&'a str], at: usize) -> Option<&'a str> {
    Some(tokens[at.checked_sub(1)?].trim_end())
}

const SIGILS: [char; 5] = ['%', '@', '$', '^', '#'];

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || SIGILS.contains(&c)
}

/// What the tokens that can stand for this one have in common.
fn kind(token: &str) -> Option<char> {
    token.chars().next().map(|first| match first {
        '0'..='9' => '0',
        'a'..='z' => 'a',
        'A'..='Z' => 'A',
        _ if SIGILS.contains(&first) => first,
        _ => '.',
    })
}

/// Words and single symbols, each with the space that follows it.
fn tokens(mut text: &str) -> Vec<&str> {
    let next = || {
        let first = text.chars().next()?;
        let rest =
            if is_in_word(first) { text.trim_start_matches(is_in_word) } else { &text[first.len_utf8()..] };
        let token;
        (token, text) = text.split_at(text.len() - rest.trim_start().len());
        Some(token)
    };
    std::iter::from_fn(next).collect()
}

/// Where the brackets that open at `start` end.
fn group_end(tokens: &[&str], start: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        depth += i32::from(token.starts_with(['(', '[', '{', '<']));
        depth -= i32::from(token.starts_with([')', ']', '}', '>']));
        depth == 0
    };
    tokens[start..].iter().position(closes).map_or(tokens.len(), |length| start + length + 1)
}
