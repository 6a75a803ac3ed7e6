//! Tests of the IR through its public interface.

mod generous;
mod text;
