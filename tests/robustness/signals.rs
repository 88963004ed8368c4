//! A signal, or the loss of the terminal, ends the process and leaves nothing behind.

use std::io::{Read, Write};

use rustix::process::Signal;

use crate::harness::process::{Running, is_busy, wait_until};
use crate::harness::terminal::Screen;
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

/// The full-screen debugger, once it has started to draw.
fn debugger(folder: &Folder) -> Screen {
    let mut screen = Screen::open(folder.command(&["debug", "k.sasm", "--max-steps=1e18"]));
    screen.user.read_exact(&mut [0; 100]).unwrap();
    screen
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    for signal in [Signal::HUP, Signal::TERM] {
        let mut screen = debugger(&folder);
        let mut user = screen.user.try_clone().unwrap();
        let reader = std::thread::spawn(move || {
            let mut shown = Vec::new();
            // A terminal's end is an error, and not an end of file.
            let _ = user.read_to_end(&mut shown);
            shown
        });
        assert!(screen.is_raw());
        screen.process.end_with(signal);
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
        let mut screen = debugger(&folder);
        screen.user.write_all(keys.as_bytes()).unwrap();
        screen.read_until(if keys.is_empty() { "again" } else { "interrupts" });
        drop((screen.user, screen.terminal));
        let status = screen.process.wait();
        assert!(!status.success() && status.code() != Some(101), "{status}");
    }
}
