//! Running out of the host's memory is an error, where Rust would abort the process.
//!
//! Whatever grows with a user's input asks here first. A refusal unwinds to the nearest [`catch`],
//! so the inner loops need no error path. Some room is always kept free for the small allocations
//! that never ask.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::diagnostic::{Diagnostic, Fallible};

const HEADROOM: usize = 48 << 20;
/// The host is asked again once this much more is in use, since asking takes two system calls.
const ASKING_INTERVAL: usize = 8 << 20;

static USED_SINCE_ASKING: AtomicUsize = AtomicUsize::new(0);

/// What a refusal unwinds with: the bytes that were wanted.
struct Refused(usize);

/// Runs `work`, and gives an error if the host refuses it memory.
pub fn catch<T>(work: impl FnOnce() -> T) -> Fallible<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|cause| match cause.downcast::<Refused>() {
        Ok(refused) => {
            let wanted = refused.0.div_ceil(1 << 20);
            Diagnostic::new(format!("out of memory: the host has no room for {wanted} MiB more"))
                .help("try smaller buffers or blocks; `run` takes less memory than the other commands")
        }
        Err(other) => panic::resume_unwind(other),
    })
}

/// Comes before allocating about this many bytes at once.
pub fn require(bytes: usize) {
    if is_time_to_ask(bytes) {
        ask(bytes.saturating_add(HEADROOM));
    }
}

/// Comes after allocating about this many bytes, in small pieces.
pub fn note_use(bytes: usize) {
    if is_time_to_ask(bytes) {
        ask(HEADROOM);
    }
}

/// Gives a vector room for `length` items in all.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, length: usize) {
    if length > items.capacity() {
        grow(items, length);
    }
}

#[cold]
fn grow<T>(items: &mut Vec<T>, length: usize) {
    let before = items.capacity();
    if items.try_reserve(length - items.len()).is_err() {
        refuse(length.saturating_mul(size_of::<T>()));
    }
    note_use((items.capacity() - before) * size_of::<T>());
}

fn is_time_to_ask(bytes: usize) -> bool {
    let bytes = bytes.min(ASKING_INTERVAL);
    USED_SINCE_ASKING.fetch_add(bytes, Ordering::Relaxed) + bytes >= ASKING_INTERVAL
}

#[cold]
fn ask(bytes: usize) {
    let mut trial = Vec::<u8>::new();
    if trial.try_reserve_exact(bytes).is_err() {
        refuse(bytes);
    }
    // The compiler would otherwise leave out an allocation that nothing uses.
    std::hint::black_box(&trial);
    USED_SINCE_ASKING.store(0, Ordering::Relaxed);
}

#[cold]
fn refuse(bytes: usize) -> ! {
    // Unlike a panic, this prints nothing.
    panic::resume_unwind(Box::new(Refused(bytes)))
}
