//! The example of that name.

use tepui_testing::{Buffer, Job, driver, to_words};

#[path = "../../examples/generous_kernel.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod example;

#[test]
fn the_driver_runs_it() {
    let old = -0x0123_4567_89ab_cdef_fedc_ba98_i128;
    let pixels = [0, 1, 0xef_ffff, 0xf0_0000, 0xff_ffff, 0x12_3456, 0xab00_0007];
    let words = [&to_words(&old.to_le_bytes())[..], &pixels].concat();
    let job = Job::new([Buffer::of_words("row", &words).bound_at(0, 0)]);
    let row = driver::run(&tepui::write(example::kernel()).unwrap(), &job).words("row");
    assert_eq!(row[..4], to_words(&(old * -1_000_003 + 0xff_ffff).to_le_bytes()));
    assert_eq!(row[4..], [0x10_0000, 0x10_0001, 0xff_ffff, 0xff_ffff, 0xff_ffff, 0x22_3456, 0x10_0007]);
}
