//! Reads SPIR-V into tepui's IR.
#![forbid(unsafe_code)]
