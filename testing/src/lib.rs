//! What tepui's tests share.
#![forbid(unsafe_code)]
