//! The tepui command.
#![forbid(unsafe_code)]
