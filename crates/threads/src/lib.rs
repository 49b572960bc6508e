//! Sharing a job of a few milliseconds with other threads.
//!
//! There is no pool. A thread lives for one job, so a program that never has a large job never has a second thread, and
//! one that forks loses nothing. If no thread can be had, the caller's does the work.

#[cfg_attr(target_os = "linux", path = "core_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "core_other.rs")]
mod core;

use std::iter::from_fn;
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::core::Core;

/// Locks a mutex even if a holder has panicked, so that one failed call does not fail all later ones.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` here, and `help` once on each of at `most` other cores. There may be none.
pub fn with_help<Own, Help: Send>(
    most: usize,
    work: impl FnOnce() -> Own,
    help: impl Fn() -> Help + Sync,
) -> (Own, Vec<Help>) {
    let core = Core::current();
    let help = || {
        core.leave();
        help()
    };
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, help).inspect(|_| core.let_helper_leave());
        let helpers: Vec<_> = (0..most.min(core.others())).flat_map(spawn).collect();
        let own = work();
        (own, helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic))).collect())
    })
}

/// The results of `work` on each item, in their order. All the work is done here unless the job `is_large`.
/// The other thread gets a `tool` of its own.
pub fn map<Tool: Default, Item, Output: Send>(
    tool: &Tool,
    is_large: bool,
    items: impl DoubleEndedIterator<Item = Item> + Send,
    work: impl Fn(&Tool, Item) -> Output + Sync,
) -> Vec<Output> {
    if !is_large {
        return items.map(|item| work(tool, item)).collect();
    }
    // The threads start at opposite ends, so that they seldom touch the same folder or page table.
    let queue = Mutex::new(items);
    let (mut first, last): (Vec<_>, Vec<Vec<_>>) = with_help(
        1,
        || from_fn(|| lock(&queue).next()).map(|item| work(tool, item)).collect(),
        || {
            let tool = Tool::default();
            from_fn(|| lock(&queue).next_back()).map(|item| work(&tool, item)).collect()
        },
    );
    first.extend(last.into_iter().flatten().rev());
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_whoever_does_the_work() {
        for count in [0, 1, 2, 50_000] {
            let squares = map(&(), true, 0..count, |(), number: u64| number * number);
            assert!(squares.into_iter().eq((0..count).map(|number| number * number)));
        }
    }

    #[test]
    fn a_helper_may_use_every_core_that_its_caller_may() {
        let cores = || thread::available_parallelism().unwrap().get();
        let (own, helpers) = with_help(3, cores, cores);
        assert!(helpers.len() <= 3 && helpers.iter().all(|&count| count == own), "{own} {helpers:?}");
    }
}
