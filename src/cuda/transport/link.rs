//! The running program, and the line to it. `shim/wire.c` is the other end.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

use crate::base::cleanup;
use crate::base::cleanup::Cleanup;
use crate::base::number::from_bytes;

const NAME_BYTES: usize = 80;
const WORDS: usize = 10;
const FRAMES: usize = 12;

#[derive(Clone, Copy)]
enum Order {
    Return,
    Read,
    Write,
    Map,
    Unmap,
    Print,
    Length,
}

/// Return addresses, the innermost first, as offsets into the executable.
pub type Frames = [u64; FRAMES];

pub struct Call {
    /// Without the endings that name a version or a default stream.
    pub name: String,
    pub thread: u64,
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

    fn order(&mut self, order: Order, address: u64, length: usize) {
        self.send([order as u64, address, length as u64].map(u64::to_le_bytes).as_flattened());
    }

    fn ask(&mut self, order: Order, address: u64, length: usize) -> u64 {
        let mut word = [0; 8];
        self.order(order, address, length);
        if self.receive(&mut word) { u64::from_le_bytes(word) } else { 0 }
    }

    /// `None` once the program has ended.
    pub fn next_call(&mut self) -> Option<Call> {
        let mut bytes = [0; NAME_BYTES + 8 * (1 + WORDS + FRAMES)];
        self.receive(&mut bytes).then_some(())?;
        let (name, words) = bytes.split_at(NAME_BYTES);
        let word = |at: usize| from_bytes(&words[8 * at..][..8]);
        let name = String::from_utf8_lossy(name);
        let name = ["\0", "_ptsz", "_ptds", "_v2"]
            .iter()
            .fold(&*name, |name, ending| name.trim_end_matches(ending));
        let words = std::array::from_fn(|at| word(1 + at));
        let frames = std::array::from_fn(|at| word(1 + WORDS + at));
        Some(Call { name: name.into(), thread: word(0), words, frames })
    }

    pub fn answer(&mut self, code: u32) {
        self.order(Order::Return, code.into(), 0);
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

    /// Gives the program zeroed memory at this very address.
    #[must_use]
    pub fn map(&mut self, address: u64, length: usize) -> bool {
        self.ask(Order::Map, address, length) != 0
    }

    pub fn unmap(&mut self, address: u64, length: usize) {
        self.order(Order::Unmap, address, length);
    }

    /// Has the program print this on its standard output.
    pub fn print(&mut self, text: &[u8]) {
        self.order(Order::Print, 0, text.len());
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
