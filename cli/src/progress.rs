//! Shows the progress of a long task on standard error.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::note;

/// A task that is shorter than this shows nothing.
const DELAY: Duration = Duration::from_millis(200);
const SECONDS_BETWEEN_LOG_LINES: u64 = 5;

/// On a terminal this is a bar, which is erased when it is dropped. In a log it is a line every few seconds.
pub(crate) struct ProgressMeter {
    bar: ProgressBar,
    lines_logged: AtomicU64,
}

impl ProgressMeter {
    pub(crate) fn new(total: u64) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, lines_logged: AtomicU64::new(0) }
    }

    pub(crate) fn show(&self, position: u64, message: String) {
        let lines_due = self.bar.elapsed().as_secs() / SECONDS_BETWEEN_LOG_LINES;
        if !self.bar.is_hidden() && self.bar.elapsed() >= DELAY {
            self.bar.set_position(position);
            self.bar.set_message(message);
        } else if self.lines_logged.fetch_max(lines_due, Ordering::Relaxed) < lines_due {
            note(message);
        }
    }
}
