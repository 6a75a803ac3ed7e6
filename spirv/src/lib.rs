//! What tepui's SPIR-V reader and writer share: the mapping of opcodes and enumerants.
#![forbid(unsafe_code)]
