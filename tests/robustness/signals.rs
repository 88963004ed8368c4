//! A signal, or the loss of the terminal, ends the process and leaves nothing behind.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::OFlags;
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::harness::process::{Running, is_busy, wait_until};
use crate::harness::{Folder, IDLE, SAXPY};

const ENDLESS: &str = ".kernel spin() {
    setp.lt.u32 %low, %tid.x, 32;
    @%low bra again;
    bar.sync 0;
again:
    bra again;
}
.launch spin<<<3, 64>>>();";

#[test]
fn a_signal_during_a_save_leaves_the_old_file_and_no_other() {
    let program = format!("{IDLE}.buffer big = u8[400000000];");
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let folder = Folder::with(&[("k.sasm", &program), ("big.txt", "precious")]);
        let mut saving =
            Running::start(&mut folder.command(&["run", "k.sasm", "--save=big=big.txt"]));
        let is_draft = |name: &String| {
            name.starts_with('.') && folder.path(name).metadata().is_ok_and(|file| file.len() > 0)
        };
        wait_until("a draft is being written", || folder.names().iter().any(is_draft));
        saving.end_with(signal);
        assert_eq!(folder.names(), ["big.txt", "k.sasm"]);
        assert_eq!(folder.read("big.txt"), "precious");
    }
}

#[test]
fn ctrl_c_says_where_the_warps_were() {
    let folder = Folder::with(&[("k.sasm", ENDLESS)]);
    for command in ["run", "check", "time", "report"] {
        let mut running =
            Running::start(&mut folder.command(&[command, "k.sasm", "--max-steps=1e18"]));
        wait_until("the launch runs", || is_busy(running.child.id()));
        running.end_with(Signal::INT);
        let told = running.finish().says("interrupted with 0 of 3 blocks finished");
        told.says("bra again").says("waiting at barrier 0");
    }
}

/// The full-screen debugger, on a terminal of its own.
struct Screen {
    debugger: Running,
    /// The user's side of the terminal.
    user: File,
    /// The program's side.
    terminal: File,
}

impl Screen {
    /// Returns once the debugger has started to draw.
    fn open(folder: &Folder) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut user = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&user).unwrap();
        let name = pty::ptsname(&user, []).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = std::ffi::OsStr::from_bytes(name.as_bytes());
        let terminal = File::from(rustix::fs::open(name, flags, 0.into()).unwrap());
        let size = Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&user, size).unwrap();

        let mut command = folder.command(&["debug", "k.sasm", "--max-steps=1e18"]);
        let [input, output, errors] = [(); 3].map(|()| terminal.try_clone().unwrap());
        let debugger = Running::start_as_it_is(command.stdin(input).stdout(output).stderr(errors));
        user.read_exact(&mut [0; 100]).unwrap();
        Self { debugger, user, terminal }
    }

    fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.terminal).unwrap().local_modes.contains(LocalModes::ICANON)
    }
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    for signal in [Signal::HUP, Signal::TERM] {
        let mut screen = Screen::open(&folder);
        let mut user = screen.user.try_clone().unwrap();
        let reader = std::thread::spawn(move || {
            let mut shown = Vec::new();
            // A terminal's end is an error, and not an end of file.
            let _ = user.read_to_end(&mut shown);
            shown
        });
        assert!(screen.is_raw());
        screen.debugger.end_with(signal);
        assert!(!screen.is_raw());
        drop(screen);
        let leave_full_screen = "\x1b[?1049l";
        assert!(String::from_utf8_lossy(&reader.join().unwrap()).contains(leave_full_screen));
    }
}

#[test]
fn the_debugger_ends_when_its_terminal_goes_away() {
    let folder = Folder::with(&[("k.sasm", ENDLESS)]);
    for keys in ["", "c"] {
        let Screen { mut debugger, mut user, terminal } = Screen::open(&folder);
        user.write_all(keys.as_bytes()).unwrap();
        let mut shown = Vec::new();
        let awaited = if keys.is_empty() { "again" } else { "interrupts" };
        while !String::from_utf8_lossy(&shown).contains(awaited) {
            let mut byte = [0];
            user.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        drop((user, terminal));
        let status = debugger.wait();
        assert!(!status.success() && status.code() != Some(101), "{status}");
    }
}
