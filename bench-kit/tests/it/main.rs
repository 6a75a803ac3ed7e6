//! Tests of the benchmark kit. They assert nothing about how long anything takes.

mod benchmark;
mod corpus;
mod heap;
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOCATOR: tepui_bench::heap::CountingAllocator = tepui_bench::heap::CountingAllocator;
