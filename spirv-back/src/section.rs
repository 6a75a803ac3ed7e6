//! A run of encoded instructions.

use rspirv::spirv::Op as Opcode;
use tepui_ir::Error;

/// A SPIR-V id. 0 stands for none.
pub(crate) type Id = u32;

/// The operands of one instruction.
pub(crate) type Words = smallvec::SmallVec<[u32; 12]>;

/// The most words in an instruction.
pub(crate) const LONGEST_INSTRUCTION: usize = u16::MAX as usize;

#[derive(Default)]
pub(crate) struct Section {
    words: Vec<u32>,
    /// The first thing that could not be encoded. It is reported at the end, so that adding cannot fail.
    fault: Option<Error>,
}

impl Section {
    pub(crate) fn with_capacity(words: usize) -> Self {
        Self { words: Vec::with_capacity(words), fault: None }
    }

    #[inline]
    pub(crate) fn add<const N: usize>(&mut self, opcode: Opcode, operands: [u32; N]) {
        self.add_list(opcode, operands, &[]);
    }

    /// Adds an instruction with fixed operands and then any number.
    #[inline]
    pub(crate) fn add_list<const N: usize>(&mut self, opcode: Opcode, fixed: [u32; N], list: &[u32]) {
        let length = 1 + N + list.len();
        if length > LONGEST_INSTRUCTION {
            return self.refuse(format!("an Op{opcode:?} of {length} words, which is past SPIR-V's limit"));
        }
        self.words.reserve(length);
        self.words.push((length as u32) << 16 | opcode as u32);
        self.words.extend(fixed);
        // Lists are short, and a loop beats a call to `memcpy`.
        list.iter().for_each(|&word| self.words.push(word));
    }

    /// Adds an instruction with fixed operands, a string and then any number.
    pub(crate) fn add_text<const N: usize>(
        &mut self,
        opcode: Opcode,
        fixed: [u32; N],
        text: &str,
        list: &[u32],
    ) {
        let mut rest = Words::new();
        self.encode(text, &mut rest);
        rest.extend_from_slice(list);
        self.add_list(opcode, fixed, &rest);
    }

    /// Appends a string to the operands of an instruction that is to be added.
    pub(crate) fn encode(&mut self, text: &str, operands: &mut Words) {
        if text.as_bytes().contains(&0) {
            self.refuse(format!("the string {text:?}, since a NUL ends a string in SPIR-V"));
        }
        let (whole, rest) = text.as_bytes().as_chunks();
        operands.extend(whole.iter().copied().map(u32::from_le_bytes));
        operands.push(rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    /// Fills in an operand that was not known when its instruction was added.
    pub(crate) fn patch(&mut self, offset: usize, word: u32) {
        self.words[offset] = word;
    }

    pub(crate) fn append_to(self, module: &mut Vec<u32>) -> Result<(), Error> {
        module.extend_from_slice(&self.words);
        self.fault.map_or(Ok(()), Err)
    }

    #[cold]
    fn refuse(&mut self, what: String) {
        self.fault.get_or_insert_with(|| Error::unsupported(what));
    }
}
