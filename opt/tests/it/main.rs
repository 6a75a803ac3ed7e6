//! The optimizer, tested from outside.

mod files;
mod passes;
