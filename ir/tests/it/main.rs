//! Tests of the IR through its public interface.

mod builder;
mod generous;
mod text;
mod validate;
