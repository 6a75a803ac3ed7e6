//! What a run ends with.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::{Error, Finding};
use crate::job::{Buffer, Expectation, Job};
use crate::memory::Bytes;

/// What a buffer holds after a run, or an output for each invocation in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// The buffer's name, or the output's [`Port`](crate::Port) as it is displayed.
    pub name: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// For each byte, the bits of it that are undefined. Bytes past the end of this list are defined.
    pub undefined: Vec<u8>,
}

impl Contents {
    pub(crate) fn new(name: String, Bytes { data, undefined }: Bytes) -> Self {
        Self { name, bytes: data, undefined }
    }

    /// Its whole 32-bit words.
    pub fn words(&self) -> Vec<u32> {
        self.bytes.chunks_exact(4).map(word).collect()
    }

    /// Its whole 32-bit words, as floats.
    pub fn floats(&self) -> Vec<f32> {
        self.words().into_iter().map(f32::from_bits).collect()
    }

    fn undefined_at(&self, at: usize) -> u8 {
        self.undefined.get(at).copied().unwrap_or(0)
    }
}

/// The results of a run that came to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Every buffer and image, in the job's order.
    pub buffers: Vec<Contents>,
    /// The outputs of vertices or fragments. Those of a discarded fragment are undefined.
    pub outputs: Vec<Contents>,
    /// The indices of the fragments that were discarded.
    pub discarded: Vec<u32>,
    /// What a kernel's calls of `printf` wrote.
    pub printed: String,
    /// The findings that did not stop the run: one for each instruction, and at most 32.
    pub warnings: Vec<Finding>,
    /// How many instructions ran. Those that only rename a value do not count.
    pub steps: u64,
}

impl Outcome {
    /// The outcome of running a job elsewhere, such as on a device, from each of its buffers' bytes in turn.
    pub fn of_buffers(job: &Job, bytes: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let contents = |(buffer, bytes): (&Buffer, Vec<u8>)| Contents {
            name: buffer.name.clone(),
            undefined: vec![0; bytes.len()],
            bytes,
        };
        Self { buffers: job.buffers.iter().zip(bytes).map(contents).collect(), ..Self::default() }
    }

    /// Counts in the steps and the warnings of a preamble.
    pub(crate) fn after(mut self, preamble: Self) -> Self {
        self.steps += preamble.steps;
        self.warnings.splice(..0, preamble.warnings);
        self
    }

    /// The buffer or the output with that name.
    pub fn get(&self, name: &str) -> Option<&Contents> {
        self.buffers.iter().chain(&self.outputs).find(|contents| contents.name == name)
    }

    /// Checks what the job expects. An undefined value meets no expectation.
    pub fn check(&self, job: &Job) -> Result<(), Error> {
        let all = self.buffers.iter().chain(&self.outputs).rev();
        let by_name: BTreeMap<_, _> = all.map(|contents| (&contents.name, contents)).collect();
        let is_met = |wanted: &Expectation| Self::meets(by_name.get(&wanted.name).copied(), wanted);
        job.expect.iter().try_for_each(is_met).map_err(Error::Mismatch)
    }

    /// Checks that it has every defined bit of `original`, as a run after a pass must.
    ///
    /// The error names the first difference.
    pub fn keeps(&self, original: &Self) -> Result<(), Error> {
        if self.discarded != original.discarded {
            return Err(Error::Mismatch(format!(
                "fragments {:?} are discarded, not {:?}",
                self.discarded, original.discarded
            )));
        }
        if self.printed != original.printed {
            return Err(Error::Mismatch(format!("it prints {:?}, not {:?}", self.printed, original.printed)));
        }
        for before in original.buffers.iter().chain(&original.outputs) {
            let after = self.get(&before.name);
            if after == Some(before) {
                continue;
            }
            let byte = |at| after.and_then(|after| Some((after.bytes.get(at)?, after.undefined_at(at))));
            let differs = |&at: &usize| {
                let wrong = byte(at).map_or(0xff, |(byte, undefined)| (byte ^ before.bytes[at]) | undefined);
                wrong & !before.undefined_at(at) != 0
            };
            if let Some(at) = (0..before.bytes.len()).find(differs).map(|at| at / 4 * 4) {
                let after = after.filter(|after| at < after.bytes.len());
                let found = after.map_or("nothing".into(), |after| word_at(after, at));
                return Err(Error::Mismatch(format!(
                    "`{}` has {found} at byte {at}, not {}",
                    before.name,
                    word_at(before, at)
                )));
            }
        }
        Ok(())
    }

    /// The result file: `{"buffers": [{"name": ..., "hex": ...}]}`, with any `outputs`, `discarded` and `printed`.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Entry<'a> {
            name: &'a str,
            hex: String,
        }
        #[derive(Serialize)]
        struct File<'a> {
            buffers: Vec<Entry<'a>>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            outputs: Vec<Entry<'a>>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            discarded: &'a [u32],
            #[serde(skip_serializing_if = "str::is_empty")]
            printed: &'a str,
        }
        let [buffers, outputs] = [&self.buffers, &self.outputs]
            .map(|list| list.iter().map(|it| Entry { name: &it.name, hex: hex(&it.bytes) }).collect());
        let file = File { buffers, outputs, discarded: &self.discarded, printed: &self.printed };
        serde_json::to_string_pretty(&file).expect("these types have a JSON form") + "\n"
    }

    fn meets(
        contents: Option<&Contents>,
        Expectation { name, at, bytes, reading, tolerance }: &Expectation,
    ) -> Result<(), String> {
        let contents = contents.ok_or_else(|| format!("`{name}` is expected, but is no buffer or output"))?;
        let (size, end) = (contents.bytes.len(), at.saturating_add(bytes.len()));
        if end > size {
            return Err(format!("`{name}` has {size} bytes, but values are expected up to byte {end}"));
        }
        let pairs = reading.numbers(&contents.bytes[*at..end]).zip(reading.numbers(bytes));
        for ((found, wanted), at) in pairs.zip((*at..).step_by(reading.size())) {
            if (at..at + reading.size()).any(|at| contents.undefined_at(at) != 0) {
                return Err(format!("`{name}` has an undefined value at byte {at}; expected {wanted}"));
            }
            if !found.is_within(*tolerance, wanted) {
                return Err(format!("`{name}` has {found} at byte {at}; expected {wanted}"));
            }
        }
        Ok(())
    }
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

/// Up to four bytes as a hex number, with `??` for an undefined byte.
fn word_at(contents: &Contents, at: usize) -> String {
    let bytes = contents.bytes.iter().enumerate().skip(at).take(4).rev();
    let digits =
        bytes.map(|(at, &byte)| if contents.undefined_at(at) == 0 { hex(&[byte]) } else { "??".into() });
    format!("0x{}", digits.collect::<String>())
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}
