//! Works through many inputs on several threads, so that no input can stop the others.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use rayon::prelude::*;
use tepui::Context;

use crate::Failure;

/// Calls `work` with the index of each input on up to `jobs` threads, and gives the results in order.
///
/// Each thread keeps one context for all its inputs. A panic becomes the failure of the input that caused it.
pub(crate) fn in_parallel<T: Send>(
    inputs: &[PathBuf],
    jobs: usize,
    work: impl Fn(&mut Context, usize) -> Result<T, Failure> + Sync,
) -> Result<Vec<Result<T, Failure>>, Failure> {
    thread_local! {
        static CONTEXT: RefCell<Context> = RefCell::default();
    }
    // A context does not hold a module while that is worked on, so a panic leaves nothing half changed in it.
    let attempt = |i: usize| {
        panic::catch_unwind(AssertUnwindSafe(|| CONTEXT.with_borrow_mut(|context| work(context, i))))
            .unwrap_or_else(|panic| {
                let cause = format!("tepui panicked, which is a bug in tepui: {}", message_of(&*panic));
                Err(Failure::in_file(&inputs[i], cause))
            })
    };
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(jobs.min(inputs.len())).stack_size(crate::STACK_BYTES);
    let pool = pool.build().map_err(|error| Failure::refused(format!("cannot start a thread: {error}")))?;
    // Inputs differ widely in size, so each is a task of its own.
    Ok(pool.install(|| (0..inputs.len()).into_par_iter().with_max_len(1).map(attempt).collect()))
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
            let results = in_parallel(&inputs, jobs, |_, i| match i {
                0 => panic!("a fixed message"),
                2 => panic!("input {i}"),
                _ => Ok(10 * i),
            });
            let results: Vec<_> =
                results.unwrap().into_iter().map(|it| it.map_err(|it| it.to_string())).collect();
            let failed = |file, why| Err(format!("{file}: tepui panicked, which is a bug in tepui: {why}"));
            assert_eq!(
                results,
                [failed("a.spv", "a fixed message"), Ok(10), failed("c.spv", "input 2"), Ok(30)]
            );
        }
    }
}
