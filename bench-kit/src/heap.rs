//! Counts what a piece of code allocates.
//!
//! Each thread has its own counts. So counting needs no atomics and other threads cannot disturb it, but work that is
//! handed to another thread is not counted.
#![allow(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

/// The system's allocator, with counts for [`measure`] to read. A program opts in by installing it:
///
/// ```
/// use tepui_bench::heap::{self, CountingAllocator};
///
/// #[global_allocator]
/// static ALLOCATOR: CountingAllocator = CountingAllocator;
///
/// fn main() {
///     let (_, usage) = heap::measure(|| vec![0_u8; 100]);
///     assert_eq!(usage.unwrap().bytes, 100);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CountingAllocator;

/// What some work took from the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// How many blocks it allocated or resized.
    pub allocations: u64,
    /// The sum of their sizes. A resized block counts with all of its new size.
    pub bytes: u64,
    /// The most bytes that were in use at once, above those in use when it started.
    pub peak: u64,
}

/// Runs `work`, and gives what it took from the heap, or `None` if [`CountingAllocator`] is not installed.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Option<Usage>) {
    if !is_installed() {
        return (work(), None);
    }
    let before = COUNTS.get();
    COUNTS.set(Counts { peak: before.in_use, ..before });
    let result = work();
    let after = COUNTS.get();
    // An enclosing measurement may have seen a higher peak.
    COUNTS.set(Counts { peak: after.peak.max(before.peak), ..after });
    let usage = Usage {
        allocations: after.allocations - before.allocations,
        bytes: after.bytes.wrapping_sub(before.bytes),
        peak: after.peak.abs_diff(before.in_use),
    };
    (result, Some(usage))
}

fn is_installed() -> bool {
    let before = COUNTS.get().allocations;
    drop(black_box(Box::new(0_u8)));
    COUNTS.get().allocations != before
}

#[derive(Clone, Copy)]
struct Counts {
    allocations: u64,
    bytes: u64,
    /// Negative if this thread has freed more than it allocated.
    in_use: i64,
    peak: i64,
}

thread_local! {
    // With a constant initializer and no destructor, using this never allocates and never panics.
    static COUNTS: Cell<Counts> = const { Cell::new(Counts { allocations: 0, bytes: 0, in_use: 0, peak: 0 }) };
}

/// Counts `block`, unless allocating it failed, and hands it back. It replaces one of `old_size` bytes.
#[inline]
fn counted(block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    if !block.is_null() {
        COUNTS.with(|counts| {
            let Counts { allocations, bytes, in_use, peak } = counts.get();
            let (bytes, in_use) = (bytes.wrapping_add(size as u64), in_use - old_size as i64 + size as i64);
            counts.set(Counts { allocations: allocations + 1, bytes, in_use, peak: peak.max(in_use) });
        });
    }
    block
}

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(unsafe { System.realloc(block, layout, size) }, layout.size(), size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        COUNTS.with(|counts| counts.update(|it| Counts { in_use: it.in_use - layout.size() as i64, ..it }));
        unsafe { System.dealloc(block, layout) }
    }
}
