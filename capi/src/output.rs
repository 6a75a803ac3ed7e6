//! The buffers that the library hands out. Each is the vector that tepui wrote, and is never copied.

use std::ptr;

use crate::pointers::{Backed, destroy};
use crate::status::TepuiStatus;

/// SPIR-V, binary IR or text that the library has written. Read its fields, and free it with `tepui_output_destroy`.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiOutput {
    /// Its bytes. Text is followed by a zero, which `size` does not count.
    pub bytes: *const u8,
    /// How many bytes.
    pub size: usize,
    /// The same memory as words if it is SPIR-V, and otherwise null.
    pub words: *const u32,
    /// How many words, or 0 if it is not SPIR-V.
    pub word_count: usize,
}

pub(crate) enum OutputStorage {
    Words { _words: Vec<u32> },
    Bytes { _bytes: Vec<u8> },
}

pub(crate) type BackedOutput = Backed<TepuiOutput, OutputStorage>;

impl TepuiOutput {
    pub(crate) fn of_words(words: Vec<u32>) -> BackedOutput {
        let (start, word_count) = (words.as_ptr(), words.len());
        let view = Self { bytes: start.cast(), size: size_of_val(&words[..]), words: start, word_count };
        Backed { view, storage: OutputStorage::Words { _words: words } }
    }

    pub(crate) fn of_bytes(bytes: Vec<u8>) -> BackedOutput {
        let view = Self { bytes: bytes.as_ptr(), size: bytes.len(), words: ptr::null(), word_count: 0 };
        Backed { view, storage: OutputStorage::Bytes { _bytes: bytes } }
    }

    pub(crate) fn of_text(text: String) -> BackedOutput {
        let mut output = Self::of_bytes((text + "\0").into_bytes());
        output.view.size -= 1;
        output
    }
}

/// Frees an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_output_destroy(output: *mut TepuiOutput) -> TepuiStatus {
    // SAFETY: The crate's contract, and every output is the start of a `BackedOutput`.
    unsafe { destroy(output.cast::<BackedOutput>()) }
}
