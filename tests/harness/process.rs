//! A process that a test acts on while it runs, or that might hang.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use super::Ran;

/// This only keeps a hang from stopping the whole suite. It says nothing about speed.
const DEADLINE: Duration = Duration::from_secs(300);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// It is killed if the test fails first.
pub struct Running {
    pub child: Child,
    /// Standard output and standard error, if they are kept.
    logs: Option<[File; 2]>,
}

impl Running {
    /// Keeps what it prints.
    pub fn start(command: &mut Command) -> Self {
        let logs = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(logs[0].try_clone().unwrap()).stderr(logs[1].try_clone().unwrap());
        let mut running = Self::start_as_it_is(command);
        running.logs = Some(logs);
        running
    }

    pub fn start_as_it_is(command: &mut Command) -> Self {
        #[cfg(unix)]
        stop_ignoring_signals();
        Self { child: command.spawn().unwrap(), logs: None }
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = self.wait().code();
        let [stdout, stderr] = self.logs.take().unwrap().map(|mut log| {
            let mut bytes = Vec::new();
            log.rewind().and_then(|()| log.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ran::new(status, stdout, stderr)
    }

    /// Sends a signal, and asserts that the process dies of it.
    #[cfg(unix)]
    #[track_caller]
    pub fn end_with(&mut self, signal: rustix::process::Signal) {
        use std::os::unix::process::ExitStatusExt;
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
        assert_eq!(self.wait().signal(), Some(signal.as_raw()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A background job ignores some signals, and so would its children. A handler is not inherited.
#[cfg(unix)]
fn stop_ignoring_signals() {
    use signal_hook::consts::{SIGHUP, SIGINT};
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGHUP] {
            let always = std::sync::Arc::new(true.into());
            signal_hook::flag::register_conditional_default(signal, always).unwrap();
        }
    });
}

/// The fields of `/proc/PID/stat` from the state on, or none if the process is gone.
#[cfg(target_os = "linux")]
fn statistics(process: u32) -> Vec<String> {
    let text = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    text.rsplit(')').next().unwrap().split_whitespace().map(str::to_owned).collect()
}

#[cfg(target_os = "linux")]
pub fn is_alive(process: u32) -> bool {
    statistics(process).first().is_some_and(|state| state != "Z")
}

/// Whether it has computed for half a second, which is far more than it takes to start a launch.
#[cfg(target_os = "linux")]
pub fn is_busy(process: u32) -> bool {
    statistics(process)[11].parse::<u64>().unwrap() > 50
}
