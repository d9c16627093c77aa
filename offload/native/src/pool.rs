//! Spreading one call's jobs over cores.
//!
//! The caller starts on the jobs at once and invites pool threads to join in. It never waits for
//! one that has not begun, so a busy pool, or none at all, costs only the parallelism. Rayon's own
//! scopes do wait, which is why this module uses nothing of it but `spawn`.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Work shorter than this takes about as long as waking another core for it.
const MICROS_PER_THREAD: usize = 200;

/// How many cores, of at most `limit`, pay their way on `micros` of work.
pub fn threads_for(micros: usize, limit: usize) -> usize {
    (micros / MICROS_PER_THREAD).min(limit).max(1)
}

/// Runs `work` on every job, on at most `threads` cores, and returns the results in order.
pub fn map<J: Send, R: Send>(
    jobs: impl Iterator<Item = J>,
    threads: usize,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    if threads <= 1 {
        return jobs.map(work).collect();
    }
    let jobs: Vec<J> = jobs.collect();
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let guests = threads.min(jobs.len()).saturating_sub(1);
    let queue = Mutex::new(jobs.into_iter().zip(&mut results));
    let next = || queue.lock().ok()?.next();
    share(guests, &|| {
        while let Some((job, result)) = next() {
            *result = Some(work(job));
        }
    });
    results
        .into_iter()
        .map(|result| result.expect("every job has run"))
        .collect()
}

/// Runs `work` on even groups of at most `most` jobs. Makes a group for each thread if it can.
pub fn map_groups<J: Send, R: Send>(
    jobs: impl Iterator<Item = J>,
    most: usize,
    threads: usize,
    work: impl Fn(Vec<J>) -> R + Sync,
) -> Vec<R> {
    let mut jobs = jobs.collect::<Vec<_>>().into_iter();
    let count = jobs.len().div_ceil(most).max(threads).min(jobs.len());
    let groups = (1..=count).rev().map(|groups_left| {
        let size = jobs.len().div_ceil(groups_left);
        jobs.by_ref().take(size).collect()
    });
    map(groups, threads, work)
}

type Task<'a> = &'a (dyn Fn() + Sync);

/// A guest holds the read lock while it runs the task. Dropping this withdraws the task.
struct Invitation(Arc<RwLock<Option<Task<'static>>>>);

impl Drop for Invitation {
    fn drop(&mut self) {
        *self
            .0
            .write()
            .unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
    }
}

/// Runs `task` here, and on up to `guests` pool threads that are free before it returns.
fn share(guests: usize, task: Task<'_>) {
    // SAFETY: guests use the reference only under the read lock. `invitation` is dropped before
    // this function returns or unwinds, which waits for them and removes the reference.
    let lent = unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) };
    let invitation = Invitation(Arc::new(RwLock::new(Some(lent))));
    if let Some(pool) = pool() {
        for _ in 0..guests.min(pool.current_num_threads()) {
            let slot = Arc::clone(&invitation.0);
            pool.spawn(move || {
                if let Ok(guard) = slot.try_read()
                    && let Some(task) = *guard
                {
                    task();
                }
            });
        }
    }
    task();
}

/// This process's pool, or `None` if threads cannot be started.
///
/// Threads don't survive `fork`, so a child abandons its parent's pool and starts its own. No lock
/// guards the pointer, since a child could inherit it locked.
fn pool() -> Option<&'static ThreadPool> {
    static CURRENT: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(std::ptr::null_mut());

    let process = std::process::id();
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: a published pointer comes from a box that is never freed.
        if let Some((owner, pool)) = unsafe { seen.as_ref() }
            && *owner == process
        {
            return Some(pool);
        }
        let cores = std::thread::available_parallelism().ok()?.get();
        let builder = ThreadPoolBuilder::new()
            .num_threads((cores - 1).max(1))
            .thread_name(|index| format!("cipher-{index}"));
        let fresh = Box::into_raw(Box::new((process, builder.build().ok()?)));
        if CURRENT
            .compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire)
            .is_err()
        {
            // SAFETY: another thread published first, so nothing else has seen this box.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}
