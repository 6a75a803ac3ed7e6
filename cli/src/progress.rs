//! Tells the user that a long task is moving.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A status on standard error. On a terminal it is one line, rewritten and at last erased; in a log, a line
/// now and then. A short task shows nothing.
pub(crate) struct Status {
    start: Instant,
    is_terminal: bool,
    last_shown: Mutex<Option<Instant>>,
}

const ERASE_LINE: &str = "\r\x1b[K";

impl Status {
    pub(crate) fn new() -> Self {
        Self { start: Instant::now(), is_terminal: io::stderr().is_terminal(), last_shown: Mutex::new(None) }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub(crate) fn show(&self, status: impl Display) {
        let pause = Duration::from_millis(if self.is_terminal { 200 } else { 5000 });
        // If another thread is showing its status, this one is not needed.
        let Ok(mut last_shown) = self.last_shown.try_lock() else { return };
        if last_shown.unwrap_or(self.start).elapsed() >= pause {
            *last_shown = Some(Instant::now());
            let line = if self.is_terminal { format!("{ERASE_LINE}{status}") } else { format!("{status}\n") };
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }

    /// Erases the status, so that other output can follow.
    pub(crate) fn clear(&self) {
        if self.is_terminal && self.last_shown.lock().is_ok_and(|shown| shown.is_some()) {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
}
