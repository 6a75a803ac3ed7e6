//! Tests of the IR through its public interface.

mod builder;
mod editing;
mod generous;
mod growth;
mod linking;
mod matching;
mod meaning;
mod signatures;
mod text;
mod validate;
