//! A signal ends the process as it usually would, once nothing is left behind.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::signal::*;
use signal_hook::{flag, low_level};

use crate::base::cleanup;

#[cfg(unix)]
const ENDING: &[i32] = &[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGXFSZ];
#[cfg(not(unix))]
const ENDING: &[i32] = &[SIGINT, SIGTERM];

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(20);
/// How long an interrupted launch has to say where its warps are, and a clean-up has to finish.
const GRACE: Duration = Duration::from_secs(3);

/// The signal that has come, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static IS_LAUNCHING: AtomicBool = AtomicBool::new(false);

/// Starts a thread that waits for signals, so that they work whatever the main thread is stuck in.
pub fn watch() {
    // If an allocation that asked nobody fails, Rust says so and aborts. That is an error too.
    let _ = flag::register_conditional_shutdown(SIGABRT, 2, Arc::new(true.into()));
    if in_background(wait).is_ok() {
        let ignored = ignored_signals();
        for &signal in ENDING.iter().filter(|&signal| ignored >> (signal - 1) & 1 == 0) {
            // If it cannot be caught, it only keeps its usual effect.
            let _ = flag::register_usize(signal, RECEIVED.clone(), signal as usize);
        }
    }
}

fn in_background(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    thread::Builder::new().stack_size(256 << 10).spawn(work).map(drop)
}

/// A bit for each signal that our parent has us ignore, as `nohup` does, from signal 1 up.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // Where the system does not say, signal 1 is SIGHUP, and `nohup` takes the terminal away.
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or_else(|| u64::from(!std::io::stdout().is_terminal()))
}

fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
}

fn wait() {
    while received().is_none() {
        thread::sleep(TICK);
    }
    if is_interrupted() && IS_LAUNCHING.load(Ordering::SeqCst) {
        thread::sleep(GRACE);
    }
    obey();
}

/// While this is so, Ctrl-C leaves the main thread time to see it and to say where the warps are.
pub fn set_launching(is_launching: bool) {
    IS_LAUNCHING.store(is_launching, Ordering::SeqCst);
}

/// Whether Ctrl-C has been pressed.
pub fn is_interrupted() -> bool {
    received() == Some(SIGINT)
}

/// Ends the process if a signal has come.
pub fn obey() {
    if let Some(signal) = received() {
        end(signal);
    }
}

fn end(signal: i32) -> ! {
    let die = move || {
        let _ = low_level::emulate_default_handler(signal);
        low_level::exit(128 + signal)
    };
    let _ = in_background(move || {
        thread::sleep(GRACE);
        die();
    });
    cleanup::undo_all(signal);
    die()
}

/// A terminal that goes away sends SIGHUP only to its own session. This stands in for that.
#[cfg(unix)]
pub fn watch_terminal() {
    use rustix::event::{PollFd, PollFlags, poll};
    static ONCE: std::sync::Once = std::sync::Once::new();
    let watch = || {
        let input = std::io::stdin();
        let output = std::io::stdout();
        let mut ends = [PollFd::new(&input, PollFlags::HUP), PollFd::new(&output, PollFlags::HUP)];
        while poll(&mut ends, None) == Err(rustix::io::Errno::INTR) {}
        if ends.iter().any(|end| end.revents().intersects(PollFlags::HUP | PollFlags::ERR)) {
            end(SIGHUP);
        }
    };
    ONCE.call_once(|| _ = in_background(watch));
}
