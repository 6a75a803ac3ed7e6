//! What a job asks of a search through all its executions: inputs to vary, and claims about the outcomes.

use std::fmt;

use super::{Expectation, Job, Reading};

/// The most combinations of values that a job may ask to have tried.
const COMBINATION_LIMIT: usize = 256;

/// A claim about the outcomes that a memory model allows the job.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutcomeClaim {
    /// Which outcomes must match.
    pub kind: ClaimKind,
    /// An outcome matches if it meets all of these.
    pub values: Vec<Expectation>,
}

/// Which outcomes must match an [`OutcomeClaim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClaimKind {
    /// At least one.
    Sometimes,
    /// None.
    Never,
    /// All.
    Always,
}

/// An input, and the 32-bit values to try for it in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variation {
    /// The input.
    pub input: VariedInput,
    /// The bits of each value.
    pub values: Vec<u32>,
    /// How they are read.
    pub reading: Reading,
}

/// The input that a [`Variation`] sets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariedInput {
    /// The word at a byte offset in the buffer with this name.
    Buffer(String, usize),
    /// The word at a byte offset in the push constants.
    PushConstant(usize),
    /// The specialization constant with this id.
    Spec(u32),
}

impl OutcomeClaim {
    /// A claim about the outcomes that meet all of `values`.
    pub fn new(kind: ClaimKind, values: Vec<Expectation>) -> Self {
        Self { kind, values }
    }
}

impl Variation {
    /// Tries these `u32`s.
    pub fn new(input: VariedInput, values: Vec<u32>) -> Self {
        Self { input, values, reading: Reading::U32 }
    }
}

impl Expectation {
    /// Whether these bytes, which lie where its own do, meet it.
    pub fn accepts(&self, found: &[u8]) -> bool {
        let numbers = |bytes| self.reading.numbers(bytes);
        let mut pairs = numbers(found).zip(numbers(&self.bytes));
        found.len() == self.bytes.len()
            && pairs.all(|(found, wanted)| found.is_within(self.tolerance, wanted))
    }
}

impl Job {
    /// The job with each combination of the values of its [variations](Self::variations), and that combination as
    /// text, such as `n[0] = 3, spec 0 = 1`. With none, it gives the job as it is.
    pub fn combinations(&self) -> Result<impl Iterator<Item = (String, Self)>, crate::Error> {
        self.validate()?;
        let count: usize = self.variations.iter().map(|variation| variation.values.len()).product();
        Ok((0..count).map(move |mut rest| {
            let (mut job, mut texts) = (Self { variations: Vec::new(), ..self.clone() }, Vec::new());
            for Variation { input, values, reading } in self.variations.iter().rev() {
                let value = values[rest % values.len()];
                rest /= values.len();
                match job.word_of(input) {
                    Some(word) => word.copy_from_slice(&value.to_le_bytes()),
                    None => job.spec.extend(input.spec_id().map(|id| (id, u64::from(value)))),
                }
                texts.insert(0, format!("{input} = {}", reading.list(&value.to_le_bytes())));
            }
            (texts.join(", "), job)
        }))
    }

    fn word_of(&mut self, input: &VariedInput) -> Option<&mut [u8]> {
        match *input {
            VariedInput::Buffer(ref name, at) => {
                self.buffers.iter_mut().find(|buffer| buffer.name == *name)?.bytes.get_mut(at..at + 4)
            }
            VariedInput::PushConstant(at) => self.push_constants.get_mut(at..at + 4),
            VariedInput::Spec(_) => None,
        }
    }

    /// Checks that the variations and the claims name bytes that the job has.
    pub(super) fn validate_exploring(&self) -> Result<(), String> {
        let in_buffer =
            |name: &str, at: usize, size: usize| match self.buffers.iter().find(|it| it.name == name) {
                None => Err(format!("the job has no buffer `{name}`")),
                Some(buffer) if at.saturating_add(size) > buffer.bytes.len() => Err(format!(
                    "{size} bytes at byte {at} do not fit in `{name}`, which has {}",
                    buffer.bytes.len()
                )),
                Some(_) => Ok(()),
            };
        let mut count = 1usize;
        for (index, Variation { input, values, .. }) in self.variations.iter().enumerate() {
            let checked = match *input {
                _ if values.is_empty() => Err("it needs some values".into()),
                _ if self.variations[..index].iter().any(|it| it.input == *input) => {
                    Err(format!("{input} is given twice"))
                }
                VariedInput::Buffer(ref name, at) => in_buffer(name, at, 4),
                VariedInput::PushConstant(at) if at.saturating_add(4) > self.push_constants.len() => {
                    Err(format!("the push constants have no word at byte {at}"))
                }
                _ => Ok(()),
            };
            checked.map_err(|cause| format!("try[{index}]: {cause}"))?;
            count = count.saturating_mul(values.len());
            if count > COMBINATION_LIMIT || index == COMBINATION_LIMIT {
                return Err(format!("try: there may be at most {COMBINATION_LIMIT} inputs and combinations"));
            }
        }
        for (index, claim) in self.claims.iter().enumerate() {
            let checked = match claim.values.is_empty() {
                true => Err("it needs some values".into()),
                false => claim.values.iter().try_for_each(|it| in_buffer(&it.name, it.at, it.bytes.len())),
            };
            checked.map_err(|cause| format!("outcomes[{index}]: {cause}"))?;
        }
        Ok(())
    }
}

impl VariedInput {
    fn spec_id(&self) -> Option<u32> {
        if let Self::Spec(id) = *self { Some(id) } else { None }
    }
}

/// A place in a buffer: by the index of its word, or else by its byte.
fn place(name: &str, at: usize) -> String {
    if at.is_multiple_of(4) { format!("{name}[{}]", at / 4) } else { format!("{name}[byte {at}]") }
}

impl fmt::Display for VariedInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Buffer(ref name, at) => f.write_str(&place(name, at)),
            Self::PushConstant(at) => f.write_str(&place("push_constants", at)),
            Self::Spec(id) => write!(f, "spec {id}"),
        }
    }
}

impl fmt::Display for OutcomeClaim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            ClaimKind::Sometimes => "sometimes",
            ClaimKind::Never => "never",
            ClaimKind::Always => "always",
        };
        let value = |it: &Expectation| format!("{} = {}", place(&it.name, it.at), it.reading.list(&it.bytes));
        write!(f, "{kind} {}", self.values.iter().map(value).collect::<Vec<_>>().join(" and "))
    }
}
