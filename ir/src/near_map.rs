//! A hash map for keys that come in runs, such as the offsets 0, 4, 8 and so on.
//!
//! An ordinary hash scatters a run over the whole table, so in a large module each key misses the cache.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use rustc_hash::FxHasher;

/// Keys that differ only in the low bits of their last field have neighbouring buckets.
pub type NearMap<K, V> = HashMap<K, V, BuildHasherDefault<NearHasher>>;

/// Longer runs would save few misses, and take more probes where they collide.
const RUN_BITS: u32 = 6;

/// The table takes a bucket from the low bits of a hash, and tells neighbours apart by the top seven.
const STEP: u64 = 1 | 1 << (u64::BITS - 7);

/// The hasher of a [`NearMap`].
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "`FxHasher` has none")]
pub struct NearHasher {
    earlier: FxHasher,
    last: u64,
}

impl Hasher for NearHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.earlier.write(bytes);
    }

    #[inline]
    fn write_u32(&mut self, field: u32) {
        self.write_u64(field.into());
    }

    #[inline]
    fn write_u64(&mut self, field: u64) {
        self.earlier.write_u64(std::mem::replace(&mut self.last, field));
    }

    #[inline]
    fn write_usize(&mut self, field: usize) {
        self.write_u64(field as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        let mut run = self.earlier.clone();
        run.write_u64(self.last >> RUN_BITS);
        run.finish().wrapping_add((self.last % (1 << RUN_BITS)).wrapping_mul(STEP))
    }
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use rustc_hash::FxHashSet;

    use super::*;

    /// How many different values `part` takes from the hashes of the keys.
    fn spread(keys: impl Iterator<Item = (u32, u64)>, part: impl Fn(u64) -> u64) -> usize {
        let hasher = BuildHasherDefault::<NearHasher>::default();
        keys.map(|key| part(hasher.hash_one(key))).collect::<FxHashSet<_>>().len()
    }

    fn bucket(hash: u64) -> u64 {
        hash % (1 << 16)
    }

    #[test]
    fn a_run_is_close_together_yet_told_apart() {
        let run = || (640..704).map(|last| (7, last));
        assert!(spread(run(), |hash| bucket(hash) / 64) <= 2);
        assert_eq!(spread(run(), bucket), 64);
        assert_eq!(spread(run(), |hash| hash >> 57), 64);
    }

    #[test]
    fn other_keys_are_scattered() {
        assert!(spread((0..1000).map(|first| (first, 7)), bucket) > 900);
        for shift in [RUN_BITS, 23, 32] {
            assert!(spread((0..1000).map(|last| (7, last << shift)), bucket) > 900, "{shift}");
        }
    }
}
