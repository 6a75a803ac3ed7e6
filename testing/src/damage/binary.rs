//! Damages the binary form of the IR, and seals it again so that the damage gets past the checksum.
//!
//! The header's layout is taken from `docs/ir.md` and not from the library, so these tests also hold the two together.

use fastrand::Rng;
use xxhash_rust::xxh64::xxh64;

use super::{edge, rearrange};

const HEADER_LENGTH: usize = 28;

/// Gives the bytes a header that is right for all that follows it, in the place of their own.
pub fn reseal_binary(bytes: &[u8]) -> Vec<u8> {
    let (version, payload) = (1u32, bytes.get(HEADER_LENGTH..).unwrap_or_default());
    let (length, checksum) = ((HEADER_LENGTH + payload.len()) as u64, xxh64(payload, version.into()));
    let numbers = [&version.to_le_bytes()[..], &length.to_le_bytes(), &checksum.to_le_bytes()].concat();
    [b"\x89TEP\r\n\x1a\n", &numbers[..], payload].concat()
}

/// The bytes with one small change after the header, which is not resealed.
pub fn damage_binary(rng: &mut Rng, bytes: &[u8], donor: &[u8]) -> Vec<u8> {
    let (header, payload) = bytes.split_at(HEADER_LENGTH.min(bytes.len()));
    let mut payload = payload.to_vec();
    let at = rng.usize(..payload.len().max(1));
    // Most numbers take one byte, so most changes keep the length and with it the meaning of all the rest.
    match (rng.u8(..8), payload.get(at).copied()) {
        (0 | 1, Some(byte)) => payload[at] = byte ^ 1 << rng.u8(..8),
        (2 | 3, Some(byte)) => payload[at] = byte.wrapping_add_signed(rng.i8(-2..=2)),
        (4 | 5, Some(_)) => payload[at] = rng.u8(..64),
        (6, Some(_)) => drop(payload.splice(at..=at, leb128(edge(rng)))),
        _ => rearrange(rng, &mut payload, donor),
    }
    [header, &payload].concat()
}

fn leb128(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
