//! Joins libFuzzer to the targets and mutators of the seeded mutation tests. `scripts/fuzz` runs it.

#[path = "../../tepui/tests/it/mutations/originals.rs"]
mod originals;
#[path = "../../tepui/tests/it/mutations/targets.rs"]
mod targets;

use std::path::Path;
use std::{env, fs};

use fastrand::Rng;
use tepui_testing::{damage_binary, damage_spirv, damage_text, to_bytes, to_words};

/// Defines the fuzzer for one [`Target`].
#[macro_export]
macro_rules! fuzz {
    ($target:expr) => {
        use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target};

        fuzz_target!(init: $target.start(), |input: &[u8]| $target.run(input));
        fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| {
            // libFuzzer's own changes reach what no structure would: the inside of a token, and broken lengths.
            if seed % 16 == 0 {
                return libfuzzer_sys::fuzzer_mutate(input, size, most);
            }
            let old = input[..size].to_vec();
            $target.mutate(&old, &old, &mut input[..most], seed)
        });
        fuzz_crossover!(|input: &[u8], donor: &[u8], output: &mut [u8], seed: u32| {
            $target.mutate(input, donor, output, seed)
        });
    };
}

/// A reader, with everything behind it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Spirv,
    Text,
    Binary,
    Job,
    Litmus,
    Cat,
}

impl Target {
    /// Gets the process ready. With `TEPUI_FUZZ_CORPUS`, it first puts the project's own inputs in that folder.
    pub fn start(self) {
        reserve_signal_stack();
        let Some(folder) = env::var_os("TEPUI_FUZZ_CORPUS") else { return };
        for (index, input) in self.originals().iter().enumerate() {
            fs::write(Path::new(&folder).join(format!("original-{index}")), input)
                .expect("a writable folder");
        }
    }

    fn originals(self) -> Vec<Vec<u8>> {
        let texts = match self {
            Self::Spirv => return originals::spirv().iter().map(|words| to_bytes(words)).collect(),
            Self::Binary => return originals::binaries(),
            Self::Text => originals::text(),
            Self::Job => originals::jobs(),
            Self::Litmus => originals::litmus_tests(),
            Self::Cat => originals::models(),
        };
        texts.into_iter().map(String::into_bytes).collect()
    }

    /// Panics if the input shows a fault.
    pub fn run(self, input: &[u8]) {
        let target = match self {
            Self::Spirv => targets::spirv,
            Self::Text => targets::text,
            Self::Binary => targets::binary,
            Self::Job => targets::job,
            Self::Litmus => targets::litmus,
            Self::Cat => targets::cat,
        };
        target(input);
    }

    /// Writes a changed input to `output`, and gives its size.
    pub fn mutate(self, input: &[u8], donor: &[u8], output: &mut [u8], seed: u32) -> usize {
        let rng = &mut Rng::with_seed(seed.into());
        let (picks_other_passes, is_damaged) = (rng.bool(), rng.u8(..8) != 0);
        let changed = if self == Self::Spirv {
            let [mut words, donor] = [input, donor].map(|bytes| to_words(&bytes[..bytes.len() / 4 * 4]));
            if let Some(word) = words.get_mut(targets::SEED_WORD).filter(|_| picks_other_passes) {
                *word = seed;
            }
            to_bytes(&if is_damaged { damage_spirv(rng, &words, &donor) } else { words })
        } else if self == Self::Binary {
            damage_binary(rng, input, donor)
        } else {
            let [mut text, donor] = [input, donor].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            if let Some(at) =
                text.find(targets::MODULE_START).filter(|_| picks_other_passes && self == Self::Text)
            {
                text.replace_range(..at, &format!("// {seed}\n"));
            }
            if is_damaged || self != Self::Text { damage_text(rng, &text, &donor) } else { text }.into_bytes()
        };
        let size = changed.len().min(output.len());
        output[..size].copy_from_slice(&changed[..size]);
        size
    }
}

/// Without a sanitizer, nothing gives libFuzzer a stack on which to save the input that overflowed the usual one.
fn reserve_signal_stack() {
    let memory = vec![0u8; 1 << 20].leak();
    let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the memory is never freed, and nothing else uses it.
    assert_eq!(unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) }, 0);
}
