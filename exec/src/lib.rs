//! The reference interpreter of tepui.
#![forbid(unsafe_code)]
