//! The counting allocator.

use std::hint::black_box;

use tepui_bench::heap::{Usage, measure};

fn counts<T>(work: impl FnOnce() -> T) -> [u64; 3] {
    let Usage { allocations, bytes, peak, .. } = measure(work).1.unwrap();
    [allocations, bytes, peak]
}

#[test]
fn counts_blocks_bytes_and_the_peak() {
    let work = || {
        drop(black_box(vec![0_u8; 1000]));
        let mut grown = black_box(vec![1_u8; 100]);
        grown.reserve_exact(200);
        grown
    };
    assert_eq!(counts(work), [3, 1400, 1000]);
}

#[test]
fn freeing_an_older_block_counts_as_nothing() {
    let older = black_box(vec![1_u8; 1000]);
    assert_eq!(counts(|| drop(older)), [0, 0, 0]);
}

#[test]
fn an_inner_measurement_keeps_the_outer_peak() {
    let [.., peak] = counts(|| {
        drop(black_box(vec![1_u8; 1000]));
        assert_eq!(counts(|| vec![1_u8; 10]), [1, 10, 10]);
    });
    assert_eq!(peak, 1000);
}
