//! The optimizer of tepui.
#![forbid(unsafe_code)]
