//! A run of encoded instructions.

use rspirv::spirv::Op as Opcode;
use tepui_ir::Error;
use tepui_spirv::grammar;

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

tepui_ir::reusable!(Section { words, fault });

impl Section {
    pub(crate) fn reserve(&mut self, words: usize) {
        self.words.reserve(words);
    }

    #[inline(always)]
    pub(crate) fn add<const N: usize>(&mut self, opcode: Opcode, operands: [u32; N]) {
        self.add_fixed(opcode, operands, []);
    }

    /// Adds an instruction whose length is known when this is compiled, in one append.
    #[inline(always)]
    pub(crate) fn add_fixed<const M: usize, const N: usize>(
        &mut self,
        opcode: Opcode,
        first: [u32; M],
        rest: [u32; N],
    ) {
        let mut words = [((1 + M + N) as u32) << 16 | opcode as u32; 8];
        words[1..][..M].copy_from_slice(&first);
        words[1 + M..][..N].copy_from_slice(&rest);
        self.words.extend_from_slice(&words[..1 + M + N]);
    }

    /// Adds an instruction with fixed operands and then any number.
    #[inline]
    pub(crate) fn add_list<const N: usize>(&mut self, opcode: Opcode, fixed: [u32; N], list: &[u32]) {
        self.add_numbered(opcode as u32, fixed, list);
    }

    /// As [`add_list`](Self::add_list), for an opcode that may be newer than rspirv.
    #[inline]
    pub(crate) fn add_numbered<const N: usize>(&mut self, opcode: u32, fixed: [u32; N], list: &[u32]) {
        self.begin(opcode, 1 + N + list.len());
        self.words.extend_from_slice(&fixed);
        // Lists are short, and a copy of unknown length is a call to `memcpy`.
        match *list {
            [] => {}
            [a] => self.words.push(a),
            [a, b] => self.words.extend_from_slice(&[a, b]),
            [a, b, c] => self.words.extend_from_slice(&[a, b, c]),
            _ => self.words.extend_from_slice(list),
        }
    }

    /// Adds an instruction with fixed operands, a string and then any number.
    pub(crate) fn add_text<const N: usize>(
        &mut self,
        opcode: Opcode,
        fixed: [u32; N],
        text: &str,
        list: &[u32],
    ) {
        self.begin(opcode as u32, 1 + N + text.len() / 4 + 1 + list.len());
        self.words.extend_from_slice(&fixed);
        self.add_string(text);
        if !list.is_empty() {
            self.words.extend_from_slice(list);
        }
    }

    fn add_string(&mut self, text: &str) {
        let (whole, rest) = text.as_bytes().as_chunks();
        // The bytes past the end count as 1 in the search for a NUL.
        let (last, padded) = match *rest {
            [a, b, c] => ([a, b, c, 0], [a, b, c, 1]),
            [a, b] => ([a, b, 0, 0], [a, b, 1, 1]),
            [a] => ([a, 0, 0, 0], [a, 1, 1, 1]),
            _ => ([0; 4], [1; 4]),
        };
        let nul_in = |word: u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080;
        let mut nuls = nul_in(u32::from_le_bytes(padded));
        for &bytes in whole {
            let word = u32::from_le_bytes(bytes);
            nuls |= nul_in(word);
            self.words.push(word);
        }
        self.words.push(u32::from_le_bytes(last));
        if nuls != 0 {
            self.refuse(format!("the string {text:?}, since a NUL ends a string in SPIR-V"));
        }
    }

    /// The words of a string, for an instruction that is to be added.
    #[inline]
    pub(crate) fn encode(&mut self, text: &str) -> impl Iterator<Item = u32> {
        let start = self.words.len();
        self.add_string(text);
        self.words.drain(start..)
    }

    #[inline]
    fn begin(&mut self, opcode: u32, length: usize) {
        if length > LONGEST_INSTRUCTION {
            self.refuse_length(opcode, length);
        }
        self.words.push((length as u32) << 16 | opcode);
    }

    #[cold]
    fn refuse_length(&mut self, opcode: u32, length: usize) {
        let name = grammar::of(opcode).map_or("", |grammar| grammar.name);
        self.refuse(format!("an Op{name} of {length} words, which is past SPIR-V's limit"));
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    /// Fills in an operand that was not known when its instruction was added.
    pub(crate) fn patch(&mut self, offset: usize, word: u32) {
        self.words[offset] = word;
    }

    pub(crate) fn append_to(&self, module: &mut Vec<u32>) -> Result<(), Error> {
        module.extend_from_slice(&self.words);
        self.fault.clone().map_or(Ok(()), Err)
    }

    #[cold]
    fn refuse(&mut self, what: String) {
        self.fault.get_or_insert_with(|| Error::unsupported(what));
    }
}
