//! Damage to SPIR-V, by instruction and by word.

use fastrand::Rng;

use super::{edge, pick, rearrange};

const HEADER_WORDS: usize = 5;
const VERSION: usize = 1;
const BOUND: usize = 3;

/// An opcode and its operands. The word count is put back when it is written.
type Instruction = Vec<u32>;

/// The module with one change. Anything after the last whole instruction is dropped.
pub fn damage_spirv(rng: &mut Rng, words: &[u32], donor: &[u32]) -> Vec<u32> {
    let (mut list, donor) = (instructions(words), instructions(donor));
    if list.is_empty() {
        return words.into();
    }
    let mut header = words[..HEADER_WORDS].to_vec();
    let at = rng.usize(..list.len());
    match rng.u8(..32) {
        0 => header[VERSION] = 1 << 16 | rng.u32(..7) << 8,
        1..5 => rearrange(rng, &mut list, &donor),
        5 => _ = list[at].pop(),
        6 => list[at].push(if rng.bool() { edge(rng) as u32 } else { rng.u32(..=header[BOUND]) }),
        7 | 8 => {
            // Capabilities, decorations and the like are valid beside their own kind.
            let kin = pick(rng, &donor, |_, other| other[0] == list[at][0]).map(|(_, other)| other.clone());
            list.splice(at..at, kin);
        }
        9 | 10 if list[at].len() > 2 => {
            // Most instructions have a type and then their result, so this is a valid copy under a new id.
            let mut copy = list[at].clone();
            (copy[2], header[BOUND]) = (header[BOUND], header[BOUND].wrapping_add(1));
            list.insert(at + 1, copy);
        }
        11..15 => {
            let alike = pick(rng, &donor, |_, other| other.len() == list[at].len()).filter(|_| rng.bool());
            list[at][0] = alike.map_or(list[at][0].wrapping_add_signed(rng.i32(-8..=8)), |(_, it)| it[0]);
        }
        _ if list[at].len() > 1 => {
            let index = rng.usize(1..list[at].len());
            list[at][index] = other_operand(rng, &list, &donor, at, index);
        }
        _ => _ = list.remove(at),
    }
    for instruction in list.iter().filter(|instruction| !instruction.is_empty()) {
        header.push((instruction.len() as u32) << 16 | instruction[0] & 0xffff);
        header.extend(&instruction[1..]);
    }
    header
}

fn other_operand(rng: &mut Rng, list: &[Instruction], donor: &[Instruction], at: usize, index: usize) -> u32 {
    let (opcode, old) = (list[at][0], list[at][index]);
    let in_same_place =
        |_, other: &Instruction| other[0] == opcode && other.get(index).is_some_and(|&it| it != old);
    let found = match rng.u8(..10) {
        0 => Some(old ^ 1 << rng.u32(..32)),
        1 | 2 => Some(edge(rng) as u32),
        3 => None,
        4 => pick(rng, donor, in_same_place).map(|(_, other)| other[index]),
        5 | 6 => pick(rng, list, in_same_place).map(|(_, other)| other[index]),
        // An earlier result of the type that this one has.
        _ => {
            list.iter().rfind(|other| other.get(2) == Some(&old) && other.len() > 3).and_then(|definition| {
                let has_type = |_, other: &Instruction| other.len() > 2 && other[1] == definition[1];
                pick(rng, &list[..at], has_type).map(|(_, other)| other[2])
            })
        }
    };
    found.unwrap_or_else(|| old.wrapping_add_signed(rng.i32(-4..=4)))
}

fn instructions(module: &[u32]) -> Vec<Instruction> {
    let mut words = module.get(HEADER_WORDS..).unwrap_or_default();
    let next = || {
        let count = (*words.first()? >> 16) as usize;
        let (first, operands) = words.split_off(..count)?.split_first()?;
        Some([&[first & 0xffff], operands].concat())
    };
    std::iter::from_fn(next).collect()
}
