//! Shares work among the cores. The threads end before the command that started them returns.

use crate::compiler::spawn;
use crate::error::Fallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Does `work` on every item, in order, on as many threads as there are cores but on no more than `most_threads`.
/// With none, the caller does it. Nothing more is started after a failure.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    most_threads: usize,
    work: impl Fn(&T) -> Fallible<R> + Sync,
) -> Fallible<Vec<R>> {
    if most_threads.min(items.len()) == 0 {
        return items.iter().map(work).collect();
    }
    let taken = AtomicUsize::new(0);
    let share = || {
        let indices = std::iter::repeat_with(|| taken.fetch_add(1, Relaxed)).take_while(|&index| index < items.len());
        let done = indices.map(|index| Ok((index, work(&items[index])?))).collect::<Fallible<Vec<_>>>();
        done.inspect_err(|_| taken.store(items.len(), Relaxed))
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(most_threads).min(items.len());
    let shares: Vec<Fallible<_>> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| spawn(scope, share)).collect();
        workers.into_iter().map(|join| join?()).collect()
    });
    let mut done: Vec<_> = shares.into_iter().collect::<Fallible<Vec<_>>>()?.into_iter().flatten().collect();
    done.sort_unstable_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
