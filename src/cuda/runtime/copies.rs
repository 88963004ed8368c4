//! The calls that copy and set memory, and what can be wrong with them.

use super::calls::calls;
use super::memory_kind::Kind;
use super::order::Stream;
use super::queue::Task;
use super::transfer::{Blocking, Place, Source, Transfer};
use super::{Answer, Call, Error, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::host_memory;
use crate::base::show::{counted, grouped};
use crate::engine::FindingKind;

/// By `cudaMemcpyKind`: its name, and whether its destination and its source are on the device.
const DIRECTIONS: [(&str, [bool; 2]); 4] = [
    ("cudaMemcpyHostToHost", [false, false]),
    ("cudaMemcpyHostToDevice", [true, false]),
    ("cudaMemcpyDeviceToHost", [false, true]),
    ("cudaMemcpyDeviceToDevice", [true, true]),
];
const DEFAULT: u64 = 4;

/// Rows of bytes, a pitch apart.
#[derive(Clone, Copy)]
struct Rows {
    address: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

impl Rows {
    fn flat(address: u64, width: u64) -> Self {
        Self { address, pitch: width, width, height: 1 }
    }

    /// From the first byte to the last.
    fn extent(self) -> u64 {
        (self.height - 1).saturating_mul(self.pitch).saturating_add(self.width)
    }
}

calls! {
    enum CopyCall {
        "cudaMemcpy" => Linear { to: u64, from: u64, bytes: u64, kind: u64, stream: u64 },
        "cudaMemcpyPeer" => Peer {
            to: u64, to_device: u32, from: u64, from_device: u32, bytes: u64, stream: u64,
        },
        "cudaMemcpy2D" => Pitched {
            to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64,
            kind: u64, stream: u64,
        },
        "cudaMemcpyToSymbol" => ToSymbol {
            symbol: u64, from: u64, bytes: u64, offset: u64, kind: u64, stream: u64,
        },
        "cudaMemcpyFromSymbol" => FromSymbol {
            to: u64, symbol: u64, bytes: u64, offset: u64, kind: u64, stream: u64,
        },
        "cudaMemset" => Set { to: u64, value: u8, bytes: u64, stream: u64 },
        "cudaMemset2D" => SetPitched {
            to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: u64,
        },
    }
}

fn is_async(call: &Call) -> bool {
    call.name.ends_with("Async")
}

impl Runtime<'_> {
    pub(super) fn copy_call(&mut self, call: &Call) -> Option<Answer> {
        let name = call.name.strip_suffix("Async").unwrap_or(&call.name);
        CopyCall::decode(name, &call.words).map(|it| self.answer_of_copy(call, it))
    }

    fn answer_of_copy(&mut self, call: &Call, decoded: CopyCall) -> Answer {
        use CopyCall::*;
        let (Linear { stream, .. }
        | Peer { stream, .. }
        | Pitched { stream, .. }
        | ToSymbol { stream, .. }
        | FromSymbol { stream, .. }
        | Set { stream, .. }
        | SetPitched { stream, .. }) = decoded;
        // The others have no such argument.
        let stream = self.stream(call, if is_async(call) { stream } else { 0 })?;
        match decoded {
            Linear { to, from, bytes, kind, .. } => {
                self.copy(call, stream, [Rows::flat(to, bytes), Rows::flat(from, bytes)], kind)
            }
            Peer { to, to_device: 0, from, from_device: 0, bytes, .. } => {
                self.copy(call, stream, [Rows::flat(to, bytes), Rows::flat(from, bytes)], DEFAULT)
            }
            Peer { .. } => Err(Error::INVALID_DEVICE),
            Pitched { to, to_pitch, from, from_pitch, width, height, kind, .. } => {
                let to = Rows { address: to, pitch: to_pitch, width, height };
                let from = Rows { address: from, pitch: from_pitch, width, height };
                self.copy(call, stream, [to, from], kind)
            }
            ToSymbol { symbol, from, bytes, offset, kind, .. } => self.copy_symbol(
                call,
                stream,
                (symbol, offset),
                Rows::flat(from, bytes),
                (kind, true),
            ),
            FromSymbol { to, symbol, bytes, offset, kind, .. } => self.copy_symbol(
                call,
                stream,
                (symbol, offset),
                Rows::flat(to, bytes),
                (kind, false),
            ),
            Set { to, value, bytes, .. } => self.set(call, stream, Rows::flat(to, bytes), value),
            SetPitched { to, pitch, value, width, height, .. } => {
                self.set(call, stream, Rows { address: to, pitch, width, height }, value)
            }
        }
    }

    fn copy_symbol(
        &mut self,
        call: &Call,
        stream: Stream,
        (symbol, offset): (u64, u64),
        other: Rows,
        (kind, is_to): (u64, bool),
    ) -> Answer {
        let id = self.symbol(call, symbol)?;
        let own = Rows { address: self.device.memory.address(id).wrapping_add(offset), ..other };
        if DIRECTIONS
            .get(kind as u32 as usize)
            .is_some_and(|(_, on_device)| !on_device[usize::from(!is_to)])
        {
            let wrong = Diagnostic::new(format!(
                "the direction of this {} leaves out the symbol",
                call.name
            ));
            self.blame(FindingKind::InvalidCopy, &call.frames, wrong, &[]);
            return Err(Error::INVALID_DIRECTION);
        }
        self.copy(call, stream, if is_to { [own, other] } else { [other, own] }, kind)
    }

    /// Where rows are, if they are all within one live allocation, or in none of CUDA's.
    fn place(&mut self, call: &Call, rows: Rows, role: &str) -> Answer<Place> {
        if rows.width > rows.pitch {
            let wide = format!(
                "rows of {} do not fit in the {role}'s pitch of {}",
                counted(rows.width, "byte"),
                rows.pitch
            );
            self.blame(FindingKind::InvalidCopy, &call.frames, Diagnostic::new(wide), &[]);
            return Err(if call.name.contains("Memset") {
                Error::INVALID_VALUE
            } else {
                Error::INVALID_PITCH
            });
        }
        let Some((id, it, offset)) = self.allocation_at(rows.address) else {
            if self.is_on_heap(rows.address) {
                let wrong = Diagnostic::new(format!(
                    "the {role} of {} is from a kernel's `malloc`",
                    call.name
                ))
                .help(
                    "only kernels can use that memory; have one copy it to memory from cudaMalloc",
                );
                self.blame(FindingKind::InvalidCopy, &call.frames, wrong, &[]);
                return Err(Error::INVALID_VALUE);
            }
            return Ok(Place::Pageable(rows.address));
        };
        let extent = rows.extent();
        let name = self.name_of(id);
        let fits = offset >= 0 && extent.saturating_add(offset as u64) <= it.bytes;
        let (kind, message, earlier) = match it.freed {
            None if fits => return Ok(Place::Buffer(id, offset as u64, it.kind)),
            Some(freed) => (
                FindingKind::UseAfterFree,
                format!("the {role} of {}, `{name}`, has been freed", call.name),
                Some((freed, "freed here")),
            ),
            None => {
                let from = if offset == 0 { String::new() } else { format!(" from byte {offset}") };
                let size = counted(extent, "byte");
                let has = grouped(it.bytes);
                (
                    FindingKind::InvalidCopy,
                    format!(
                        "{} of {size}{from} runs past the end of `{name}`, which has {has}",
                        call.name
                    ),
                    it.made.map(|made| (made, "allocated here")),
                )
            }
        };
        self.blame(kind, &call.frames, Diagnostic::new(message), earlier.as_slice());
        Err(Error::INVALID_VALUE)
    }

    /// `rows` are the destination and the source.
    fn copy(&mut self, call: &Call, stream: Stream, [to, from]: [Rows; 2], kind: u64) -> Answer {
        let kind = kind as u32 as usize;
        if kind > DEFAULT as usize {
            return Err(Error::INVALID_DIRECTION);
        } else if to.width == 0 || to.height == 0 {
            return Ok(());
        }
        let places = [self.place(call, to, "destination")?, self.place(call, from, "source")?];
        if let Some((direction, claimed)) = DIRECTIONS.get(kind) {
            let is_wrong = |at: usize| match places[at] {
                Place::Buffer(.., kind) => !claimed[at] && kind == Kind::Device,
                Place::Pageable(_) => claimed[at],
            };
            if let Some(at) = (0..2).find(|&at| is_wrong(at)) {
                let role = ["destination", "source"][at];
                let side = if claimed[at] { "host" } else { "device" };
                let wrong = Diagnostic::new(format!(
                    "{} is told {direction}, but its {role} is on the {side}",
                    call.name
                ));
                let help = if is_wrong(0) && is_wrong(1) {
                    "the destination comes first"
                } else if claimed[at] {
                    "pass the pointer from cudaMalloc, with no `&`; a `__device__` variable needs cudaMemcpyToSymbol or cudaMemcpyFromSymbol"
                } else {
                    "name the right direction, or `cudaMemcpyDefault`"
                };
                let wrong = match [to, from][at].address {
                    0 => self.null_pointer(call, role),
                    _ => wrong.help(help),
                };
                self.blame(FindingKind::InvalidCopy, &call.frames, wrong, &[]);
                // A GPU finds device memory by its address, but cannot take the host's for its own.
                (0..2)
                    .all(|at| !is_wrong(at) || !claimed[at])
                    .then_some(())
                    .ok_or(Error::INVALID_VALUE)?;
            }
        }
        for ((place, rows), role) in
            places.into_iter().zip([to, from]).zip(["destination", "source"])
        {
            if matches!(place, Place::Pageable(_))
                && !self.link.has_memory(rows.address, rows.extent() as usize)
            {
                return Err(self.no_such_memory(call, role));
            }
        }
        let blocking = Blocking::of_copy(places.map(Place::kind), to.extent(), is_async(call));
        if blocking != Blocking::No {
            let waited = self.wait(&self.order.before(stream));
            if !is_async(call) && waited != Err(Error::REPEAT) {
                self.print_output();
            }
            waited?;
        } else if !is_async(call) {
            self.print_output();
        }
        let source = match places[1] {
            Place::Buffer(id, start, _) => Source::Buffer { id, start, pitch: from.pitch },
            // The program may reuse it as soon as the call returns.
            Place::Pageable(_) => {
                Source::Staged(self.stage(from).ok_or_else(|| self.no_such_memory(call, "source"))?)
            }
        };
        self.give(
            call,
            stream,
            Transfer { to: places[0], pitch: to.pitch, source, width: to.width, height: to.height },
            blocking,
        )
    }

    fn stage(&mut self, rows: Rows) -> Option<Vec<u8>> {
        let bytes = rows.width.saturating_mul(rows.height) as usize;
        host_memory::require(bytes);
        let mut staged = vec![0; bytes];
        let parts =
            staged.chunks_mut(if rows.pitch == rows.width { bytes } else { rows.width as usize });
        (0..)
            .zip(parts)
            .all(|(row, part)| self.link.read(rows.address + row * rows.pitch, part))
            .then_some(staged)
    }

    fn set(&mut self, call: &Call, stream: Stream, rows: Rows, value: u8) -> Answer {
        if rows.width == 0 || rows.height == 0 {
            return Ok(());
        }
        let to = self.place(call, rows, "destination")?;
        let Some(kind) = to.kind() else {
            let help = self.extra_ampersand(rows.address).unwrap_or("`memset` is for that".into());
            let wrong = match rows.address {
                0 => self.null_pointer(call, "destination"),
                _ => Diagnostic::new(format!("{} is given host memory", call.name)).help(help),
            };
            self.blame(FindingKind::HostPointer, &call.frames, wrong, &[]);
            return Err(Error::INVALID_VALUE);
        };
        let Rows { pitch, width, height, .. } = rows;
        let transfer = Transfer { to, pitch, source: Source::Value(value), width, height };
        self.give(call, stream, transfer, Blocking::of_set(kind, is_async(call)))
    }

    fn give(
        &mut self,
        call: &Call,
        stream: Stream,
        transfer: Transfer,
        blocking: Blocking,
    ) -> Answer {
        let done = self.enqueue(call, stream, Task::Transfer(transfer));
        if blocking == Blocking::UntilDone {
            self.finish_with_wait(call, done, false)
        } else {
            Ok(())
        }
    }

    fn no_such_memory(&mut self, call: &Call, role: &str) -> Error {
        let wrong = Diagnostic::new(format!(
            "the {role} of {} is not all in the program's memory",
            call.name
        ));
        self.blame(
            FindingKind::InvalidCopy,
            &call.frames,
            wrong.help("check the pointer and the size, which is in bytes"),
            &[],
        );
        Error::INVALID_VALUE
    }
}
