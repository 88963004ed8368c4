//! The running program, and the line to it. `shim/wire.c` is the other end.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, geteuid};

use super::process::{Process, path_for_others};
use crate::base::cleanup;
use crate::base::cleanup::Cleanup;
use crate::base::number::from_bytes;

const NAME_BYTES: usize = 80;
const WORDS: usize = 10;
const FRAMES: usize = 12;

/// That of a path which comes after an order.
const PATH_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Order {
    Return,
    Repeat,
    Read,
    Write,
    Probe,
    Map,
    Remap,
    Unmap,
    Unshare,
    Guard,
    Spawn,
    Print,
    Length,
}

/// What the program may do with a page. The numbers are `mprotect`'s.
#[derive(Clone, Copy)]
pub enum Protection {
    Hidden = 0,
    ReadOnly = 1,
    Open = 3,
}

/// Return addresses, the innermost first, as offsets into the executable.
pub type Frames = [u64; FRAMES];

pub struct Call {
    /// Without the endings that name a version or a default stream.
    pub name: String,
    /// Whether stream 0 means its thread's own stream, as under `--default-stream per-thread`.
    pub is_per_thread: bool,
    pub is_second_version: bool,
    pub thread: u64,
    pub is_from_callback: bool,
    /// The arguments. The upper half of a 32-bit one is undefined, as are those past the last.
    pub words: [u64; WORDS],
    pub frames: Frames,
}

/// A line that breaks is not an error of any one call: the program has ended, and its exit status
/// says why. From then on, its memory reads as unmapped.
pub struct Link {
    child: Child,
    line: Option<BufReader<UnixStream>>,
    _cleanup: Cleanup,
}

impl Link {
    /// Returns once the program has called, or has ended without doing so.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // An abstract socket has no file, so it needs no folder and leaves nothing behind.
        let name = format!("warpstep-{:016x}", RandomState::new().hash_one(std::process::id()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        let mut link = cleanup::uninterrupted(|| {
            let child = command.env("WARPSTEP_SOCKET", &name).spawn()?;
            io::Result::Ok(Self { _cleanup: Cleanup::of_child(&child), child, line: None })
        })?;
        let mut pause = Duration::from_micros(200);
        while link.line.is_none() && link.child.try_wait()?.is_none() {
            std::thread::sleep(pause);
            pause = (pause * 5 / 4).min(Duration::from_millis(20));
            // Any user could connect to it.
            let is_ours =
                |line: &UnixStream| socket_peercred(line).is_ok_and(|it| it.uid == geteuid());
            if let Some((line, _)) = listener.accept().ok().filter(|(line, _)| is_ours(line)) {
                line.set_nonblocking(false)?;
                link.line = Some(BufReader::new(line));
            }
        }
        Ok(link)
    }

    fn attempt(
        &mut self,
        exchange: impl FnOnce(&mut BufReader<UnixStream>) -> io::Result<()>,
    ) -> bool {
        self.line.take_if(|line| exchange(line).is_err());
        self.line.is_some()
    }

    fn send(&mut self, bytes: &[u8]) -> bool {
        self.attempt(|line| line.get_mut().write_all(bytes))
    }

    fn receive(&mut self, bytes: &mut [u8]) -> bool {
        self.attempt(|line| line.read_exact(bytes))
    }

    fn order(&mut self, order: Order, words: [u64; 3]) {
        let [address, length, extra] = words;
        self.send([order as u64, address, length, extra].map(u64::to_le_bytes).as_flattened());
    }

    fn word(&mut self) -> u64 {
        let mut word = [0; 8];
        if self.receive(&mut word) { u64::from_le_bytes(word) } else { 0 }
    }

    fn ask(&mut self, order: Order, address: u64, length: usize) -> u64 {
        self.order(order, [address, length as u64, 0]);
        self.word()
    }

    /// `None` once the program has ended.
    pub fn next_call(&mut self) -> Option<Call> {
        let mut bytes = [0; NAME_BYTES + 8 * (2 + WORDS + FRAMES)];
        self.receive(&mut bytes).then_some(())?;
        let (name, words) = bytes.split_at(NAME_BYTES);
        let word = |at: usize| from_bytes(&words[8 * at..][..8]);
        let name = String::from_utf8_lossy(name);
        let is_per_thread = name.contains("_ptsz") || name.contains("_ptds");
        let is_second_version = name.contains("_v2");
        let name = ["\0", "_ptsz", "_ptds", "_v2"]
            .iter()
            .fold(&*name, |name, ending| name.trim_end_matches(ending));
        let words = std::array::from_fn(|at| word(2 + at));
        let frames = std::array::from_fn(|at| word(2 + WORDS + at));
        let (thread, is_from_callback) = (word(0), word(1) != 0);
        Some(Call {
            name: name.into(),
            is_per_thread,
            is_second_version,
            thread,
            is_from_callback,
            words,
            frames,
        })
    }

    pub fn answer(&mut self, code: u32) {
        self.order(Order::Return, [0, 0, code.into()]);
    }

    /// In place of an answer: the thread makes the same call again after a pause.
    pub fn put_off(&mut self, pause: Duration) {
        self.order(Order::Repeat, [0, 0, pause.as_micros() as u64]);
    }

    pub fn has_memory(&mut self, address: u64, length: usize) -> bool {
        self.ask(Order::Probe, address, length) != 0
    }

    /// Says whether the program has that memory.
    #[must_use]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        self.ask(Order::Read, address, bytes.len()) != 0 && self.receive(bytes)
    }

    #[must_use]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        self.ask(Order::Write, address, bytes.len()) != 0 && self.send(bytes)
    }

    pub fn read_vec(&mut self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = bytemuck::try_zeroed_vec(length).ok()?;
        self.read(address, &mut bytes).then_some(bytes)
    }

    pub fn read_word(&mut self, address: u64) -> Option<u64> {
        Some(from_bytes(&self.read_vec(address, 8)?))
    }

    pub fn read_string(&mut self, address: u64) -> Option<String> {
        let length = self.ask(Order::Length, address, 0);
        String::from_utf8(self.read_vec(address, length as usize)?).ok()
    }

    /// Maps a file of ours at these very pages, from `offset` on. If it `replaces` nothing, the
    /// pages must be free.
    #[must_use]
    pub fn map(&mut self, pages: Range<u64>, (file, offset): (&File, u64), replaces: bool) -> bool {
        let mut path = path_for_others(file).unwrap_or_default().into_os_string().into_vec();
        path.resize(PATH_BYTES, 0);
        let order = if replaces { Order::Remap } else { Order::Map };
        self.order(order, [pages.start, pages.end - pages.start, offset]);
        self.send(&path) && self.word() != 0
    }

    /// Ends a mapping. If it has `replaced` the program's own pages, it gets them back.
    pub fn unmap(&mut self, pages: Range<u64>, replaced: bool) {
        let order = if replaced { Order::Unshare } else { Order::Unmap };
        self.order(order, [pages.start, pages.end - pages.start, 0]);
    }

    pub fn guard(&mut self, pages: Range<u64>, protection: Protection) {
        self.order(Order::Guard, [pages.start, pages.end - pages.start, protection as u64]);
    }

    /// Has a new thread call `function(data, status)`, and then make the call "returned". With no
    /// function, it makes the call "tick".
    #[must_use]
    pub fn spawn(&mut self, function: u64, data: u64, status: u32) -> bool {
        self.order(Order::Spawn, [function, data, status.into()]);
        self.word() != 0
    }

    pub fn process(&self) -> Process {
        Process(Pid::from_child(&self.child))
    }

    /// Has the program print this on its standard output.
    pub fn print(&mut self, text: &[u8]) {
        self.order(Order::Print, [0, text.len() as u64, 0]);
        self.send(text);
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }
}

/// A run that is cut short leaves no program behind.
impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Those of a call from a signal's handler, made to point at the instruction that faulted.
pub fn at_fault(mut frames: Frames) -> Frames {
    // It comes after the frames of the call, the handler and the return from the signal. The others
    // are return addresses, which lie just past their instructions.
    frames[3] = frames[3].wrapping_add(u64::from(frames[0] != 0));
    frames
}
