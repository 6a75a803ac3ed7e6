//! A shader compiler library: SPIR-V in, a deref-based SSA IR, lowering and optimization, SPIR-V out.
#![forbid(unsafe_code)]
