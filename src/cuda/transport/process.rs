//! What can be done to the program's process from outside, without its help.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

/// Our own child, which has not been waited for.
#[derive(Clone, Copy)]
pub struct Process(pub(super) Pid);

/// The process runs again when this is dropped.
pub struct Paused(Pid);

/// A path by which another process can open a file, for as long as we have it open.
pub fn path_for_others(file: &File) -> io::Result<PathBuf> {
    Ok(Path::new("/proc/self").canonicalize()?.join(format!("fd/{}", file.as_raw_fd())))
}

impl Process {
    fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0.as_raw_nonzero()).into()
    }

    pub fn threads(self) -> u64 {
        // The folder has a link from each thread's own, and two more.
        fs::metadata(self.path("task")).map_or(0, |folder| folder.nlink().saturating_sub(2))
    }

    /// Returns once all its threads stand still. Until they go on, it obeys no order.
    pub fn pause(self) -> Paused {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        // If either fails, it has ended.
        let _ = kill_process(self.0, Signal::STOP)
            .and_then(|()| retry_on_intr(|| waitid(WaitId::Pid(self.0), options)));
        Paused(self.0)
    }

    /// Whether these addresses are all writable, and shared with no file or process.
    pub fn has_to_itself(self, addresses: Range<u64>) -> bool {
        let maps = fs::read(self.path("maps")).unwrap_or_default();
        let private = |line: &str| {
            let (start, end) = line.split_once(" rw-p ")?.0.split_once('-')?;
            Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        };
        let maps = String::from_utf8_lossy(&maps);
        let reach = |at, range: Range<u64>| if range.contains(&at) { range.end } else { at };
        maps.lines().filter_map(private).fold(addresses.start, reach) >= addresses.end
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}
