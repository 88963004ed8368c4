//! What must be undone if a signal ends the process: drafts of files, programs, the terminal's mode.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// It is given the signal's number.
type Undo = Box<dyn FnOnce(i32) + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
/// Held by whatever a signal must not cut in two.
static BUSY: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it says that there is nothing left to undo.
#[must_use]
pub struct Cleanup(u64);

impl Cleanup {
    /// Make this and what it undoes within one [`uninterrupted`].
    pub fn new(undo: impl FnOnce(i32) + Send + 'static) -> Self {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        lock(&PENDING).insert(number, Box::new(undo));
        Self(number)
    }

    /// Hands the signal on to a child process, and kills the child if that does not end it.
    pub fn of_child(child: &std::process::Child) -> Self {
        #[cfg(target_os = "linux")]
        let child = rustix::process::Pid::from_child(child);
        #[cfg(target_os = "linux")]
        return Self::new(move |signal| stop(child, signal));
        #[cfg(not(target_os = "linux"))]
        {
            let _ = child;
            Self::new(|_| {})
        }
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        lock(&PENDING).remove(&self.0);
    }
}

#[cfg(target_os = "linux")]
fn stop(child: rustix::process::Pid, signal: i32) {
    use rustix::process::{Signal, WaitOptions, kill_process, waitpid};
    const WAITS: usize = 50;
    for signal in [Signal::from_named_raw(signal).unwrap_or(Signal::TERM), Signal::KILL] {
        let _ = kill_process(child, signal);
        for _ in 0..WAITS {
            if !matches!(waitpid(Some(child), WaitOptions::NOHANG), Ok(None)) {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}

/// Does short `work` wholly before a signal's clean-up, or not at all.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _busy = lock(&BUSY);
    work()
}

/// Undoes everything, the latest first. Nothing new can be started afterwards.
pub fn undo_all(signal: i32) {
    std::mem::forget(lock(&BUSY));
    let pending = std::mem::take(&mut *lock(&PENDING));
    pending.into_values().rev().for_each(|undo| undo(signal));
}
