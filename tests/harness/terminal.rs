//! A command on a terminal of its own.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rustix::fs::OFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use super::process::Running;

pub struct Screen {
    pub process: Running,
    /// The user's side of the terminal.
    pub user: File,
    /// The program's side.
    pub terminal: File,
}

impl Screen {
    pub fn open(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let user = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&user).unwrap();
        let name = pty::ptsname(&user, []).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = std::ffi::OsStr::from_bytes(name.as_bytes());
        let terminal = File::from(rustix::fs::open(name, flags, 0.into()).unwrap());
        let size = Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&user, size).unwrap();

        let [input, output, errors] = [(); 3].map(|()| terminal.try_clone().unwrap());
        command.env("TERM", "xterm").stdin(input).stdout(output).stderr(errors);
        Self { process: Running::start_as_it_is(&mut command), user, terminal }
    }

    /// What is shown from now on, up to the end of `awaited`.
    #[track_caller]
    pub fn read_until(&mut self, awaited: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(awaited.as_bytes()) {
            let mut ready = [rustix::event::PollFd::new(&self.user, rustix::event::PollFlags::IN)];
            let deadline = rustix::event::Timespec { tv_sec: 300, tv_nsec: 0 };
            let is_silent = rustix::event::poll(&mut ready, Some(&deadline)) == Ok(0);
            assert!(!is_silent, "no {awaited:?} in: {}", String::from_utf8_lossy(&shown));
            let mut byte = [0];
            self.user.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        String::from_utf8_lossy(&shown).into_owned()
    }

    pub fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.terminal).unwrap().local_modes.contains(LocalModes::ICANON)
    }
}
