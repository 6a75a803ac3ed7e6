//! Works through many inputs on several threads, so that no input can stop the others.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, thread};

use crate::Failure;

/// Calls `work` with the index of each input on up to `jobs` threads, and gives the results in order.
///
/// A panic becomes the failure of the input that caused it.
pub(crate) fn in_parallel<T: Send>(
    inputs: &[PathBuf],
    jobs: usize,
    work: impl Fn(usize) -> Result<T, Failure> + Sync,
) -> Vec<Result<T, Failure>> {
    let (count, next) = (inputs.len(), AtomicUsize::new(0));
    // Each input has a module of its own, so a panic leaves nothing half changed for the others to see.
    let attempt = |i: usize| {
        panic::catch_unwind(AssertUnwindSafe(|| work(i))).unwrap_or_else(|panic| {
            let cause = format!("tepui panicked, which is a bug in tepui: {}", message_of(&*panic));
            Err(Failure::in_file(&inputs[i], cause))
        })
    };
    let drain = || {
        let claimed = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&i| i < count);
        claimed.map(|i| (i, attempt(i))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // This thread works too, so a helper that cannot be started only costs time.
        let helpers: Vec<_> =
            (1..jobs.min(count)).map_while(|_| crate::worker().spawn_scoped(scope, drain).ok()).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(i, _)| i);
    results.into_iter().map(|(_, result)| result).collect()
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("there is no message")
}

/// No module is meant to make a pass panic, so this cannot be tested by running the command.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_fails_only_its_own_input() {
        let inputs = ["a.spv", "b.spv", "c.spv", "d.spv"].map(PathBuf::from);
        for jobs in [1, 3] {
            let results = in_parallel(&inputs, jobs, |i| match i {
                0 => panic!("a fixed message"),
                2 => panic!("input {i}"),
                _ => Ok(10 * i),
            });
            let results: Vec<_> = results.into_iter().map(|it| it.map_err(|it| it.to_string())).collect();
            let failed = |file, why| Err(format!("{file}: tepui panicked, which is a bug in tepui: {why}"));
            assert_eq!(
                results,
                [failed("a.spv", "a fixed message"), Ok(10), failed("c.spv", "input 2"), Ok(30)]
            );
        }
    }
}
