//! Owns the arrays and strings that a reflection's structs point to.

use std::any::Any;
use std::ffi::c_char;
use std::ptr;

/// Vectors of any type. Their elements never move, and are freed with the arena.
#[derive(Default)]
pub(crate) struct Arena(Vec<Box<dyn Any>>);

impl Arena {
    /// Converts each item, and keeps the results. With no item it gives null, so an `Option` makes an optional struct.
    pub(super) fn array<S, T: 'static>(
        &mut self,
        items: impl IntoIterator<Item = S>,
        mut convert: impl FnMut(&mut Self, S) -> T,
    ) -> *const T {
        // Not `collect`, whose frames would multiply the stack that a nested struct takes unoptimized.
        let mut converted = Vec::new();
        for item in items {
            converted.push(convert(self, item));
        }
        if converted.is_empty() {
            return ptr::null();
        }
        let start = converted.as_ptr();
        self.0.push(Box::new(converted));
        start
    }

    pub(super) fn text(&mut self, text: &str) -> *const c_char {
        self.array(text.bytes().chain([0]), |_, byte| byte).cast()
    }

    pub(super) fn optional_text(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.text(text))
    }

    /// The lengths of nested arrays.
    pub(super) fn dimensions(&mut self, lengths: &[Option<u32>]) -> *const u32 {
        self.array(lengths, |_, length| length.unwrap_or(super::TEPUI_NONE))
    }
}
