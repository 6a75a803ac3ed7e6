//! Tests of the SPIR-V writer, and of the reader through it.

mod exits;
mod narrow;
mod opencl_std;
mod refusals;
mod round_trip;
mod views;
