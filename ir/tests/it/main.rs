//! Tests of the IR through its public interface.

mod text;
