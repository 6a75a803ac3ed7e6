//! tepui's `-O` through its C API, called as a C program calls it.

use std::hint::black_box;
use std::{ptr, slice};

use tepui_capi::*;

type Compile = unsafe extern "C" fn(
    *mut TepuiContext,
    *const TepuiOptions,
    *const u32,
    usize,
    *mut *mut TepuiOutput,
) -> TepuiStatus;

pub(crate) struct CApi {
    context: *mut TepuiContext,
    options: *mut TepuiOptions,
}

impl CApi {
    pub(crate) fn new() -> Result<Self, String> {
        let mut api = Self { context: ptr::null_mut(), options: ptr::null_mut() };
        // SAFETY: Every pointer is to a live variable or string, and a null context is only an error.
        let status = unsafe {
            tepui_context_create(&mut api.context);
            tepui_options_parse(api.context, [c"-O".as_ptr()].as_ptr(), 1, &mut api.options)
        };
        if status == TepuiStatus::Ok { Ok(api) } else { Err(format!("cannot set up the C API: {status:?}")) }
    }

    /// The harness wants a vector, so this also pays for a copy that a C program would not make.
    pub(crate) fn optimize(&mut self, words: &[u32]) -> Option<Vec<u32>> {
        // A call through a pointer is not inlined, just as one from C is not.
        let compile = black_box::<Compile>(tepui_compile);
        let mut output = ptr::null_mut();
        // SAFETY: The context and the options are live, and the output is read before it is destroyed.
        unsafe {
            if compile(self.context, self.options, words.as_ptr(), words.len(), &mut output)
                != TepuiStatus::Ok
            {
                return None;
            }
            let words = slice::from_raw_parts((*output).words, (*output).word_count).to_vec();
            tepui_output_destroy(output);
            Some(black_box(words))
        }
    }
}

impl Drop for CApi {
    fn drop(&mut self) {
        // SAFETY: Each is live or null, and is not used again.
        unsafe {
            tepui_options_destroy(self.options);
            tepui_context_destroy(self.context);
        }
    }
}
