//! Tests that the test helpers notice what they are there to notice.

mod driver;
mod file_tests;
mod programs;
