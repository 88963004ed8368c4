//! Copies and sets.

use super::allocations::Kind;
use super::calls::calls;
use super::{Answer, Call, Error, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::show::{counted, grouped};
use crate::engine::{BufferId, FindingKind};

/// By `cudaMemcpyKind`: its name, and whether its destination and its source are on the device.
const DIRECTIONS: [(&str, [bool; 2]); 4] = [
    ("cudaMemcpyHostToHost", [false, false]),
    ("cudaMemcpyHostToDevice", [true, false]),
    ("cudaMemcpyDeviceToHost", [false, true]),
    ("cudaMemcpyDeviceToDevice", [true, true]),
];
const ON_DEVICE: u64 = 3;
const DEFAULT: u64 = 4;

#[derive(Clone, Copy)]
enum Place {
    /// With the kind of allocation, if it is one of CUDA's.
    Host(u64, Option<Kind>),
    Device(BufferId, usize),
}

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

impl Runtime<'_> {
    /// Only the functions whose names end in `Async` have the last argument, the stream.
    pub(super) fn copy_call(&mut self, call: &Call) -> Option<Answer> {
        use CopyCall::*;
        let plain_name = call.name.strip_suffix("Async");
        // A set, or a copy on the device, does not make the host wait.
        let start = |this: &mut Self, stream, kind: u64| match plain_name {
            Some(_) => this.stream(stream),
            None if kind as u32 == ON_DEVICE as u32 => Ok(()),
            None => this.synchronize(),
        };
        Some(match CopyCall::decode(plain_name.unwrap_or(&call.name), &call.words)? {
            Linear { to, from, bytes, kind, stream } => {
                let rows = [Rows::flat(to, bytes), Rows::flat(from, bytes)];
                start(self, stream, kind).and_then(|()| self.copy(call, rows, kind))
            }
            Peer { to, to_device: 0, from, from_device: 0, bytes, stream } => {
                let rows = [Rows::flat(to, bytes), Rows::flat(from, bytes)];
                start(self, stream, ON_DEVICE).and_then(|()| self.copy(call, rows, DEFAULT))
            }
            Peer { .. } => Err(Error::INVALID_DEVICE),
            Pitched { to, to_pitch, from, from_pitch, width, height, kind, stream } => {
                let to = Rows { address: to, pitch: to_pitch, width, height };
                let from = Rows { address: from, pitch: from_pitch, width, height };
                start(self, stream, kind).and_then(|()| self.copy(call, [to, from], kind))
            }
            ToSymbol { symbol, from, bytes, offset, kind, stream } => {
                let from = Rows::flat(from, bytes);
                start(self, stream, kind)
                    .and_then(|()| self.copy_symbol(call, (symbol, offset), from, (kind, true)))
            }
            FromSymbol { to, symbol, bytes, offset, kind, stream } => {
                let to = Rows::flat(to, bytes);
                start(self, stream, kind)
                    .and_then(|()| self.copy_symbol(call, (symbol, offset), to, (kind, false)))
            }
            Set { to, value, bytes, stream } => start(self, stream, ON_DEVICE)
                .and_then(|()| self.set(call, Rows::flat(to, bytes), value)),
            SetPitched { to, pitch, value, width, height, stream } => {
                let rows = Rows { address: to, pitch, width, height };
                start(self, stream, ON_DEVICE).and_then(|()| self.set(call, rows, value))
            }
        })
    }

    fn copy_symbol(
        &mut self,
        call: &Call,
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
        self.copy(call, if is_to { [own, other] } else { [other, own] }, kind)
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
            return Ok(Place::Host(rows.address, None));
        };
        let extent = (rows.height - 1).saturating_mul(rows.pitch).saturating_add(rows.width);
        let name = self.name_of(id);
        let fits = offset >= 0 && extent.saturating_add(offset as u64) <= it.bytes;
        let (kind, message, earlier) = match it.freed {
            None if fits && it.kind == Kind::Device => {
                return Ok(Place::Device(id, offset as usize));
            }
            None if fits => return Ok(Place::Host(rows.address, Some(it.kind))),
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
    fn copy(&mut self, call: &Call, [to, from]: [Rows; 2], kind: u64) -> Answer {
        let kind = kind as u32 as usize;
        if kind > DEFAULT as usize {
            return Err(Error::INVALID_DIRECTION);
        } else if to.width == 0 || to.height == 0 {
            return Ok(());
        }
        let places = [self.place(call, to, "destination")?, self.place(call, from, "source")?];
        if let Some((direction, claimed)) = DIRECTIONS.get(kind) {
            let is_wrong = |at: usize| match places[at] {
                Place::Device(..) => !claimed[at],
                Place::Host(_, kind) => claimed[at] && kind.is_none(),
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
                self.blame(FindingKind::InvalidCopy, &call.frames, wrong.help(help), &[]);
                // A GPU finds device memory by its address, but cannot take the host's for its own.
                (0..2)
                    .all(|at| !is_wrong(at) || !claimed[at])
                    .then_some(())
                    .ok_or(Error::INVALID_VALUE)?;
            }
        }
        let is_flat = to.pitch == to.width && from.pitch == to.width;
        let (width, height) =
            if is_flat { (to.width.saturating_mul(to.height), 1) } else { (to.width, to.height) };
        crate::base::host_memory::require(width as usize);
        for row in 0..height {
            let source = row.wrapping_mul(from.pitch);
            let target = row.wrapping_mul(to.pitch);
            let bytes = match places[1] {
                Place::Device(id, start) => Some(
                    self.device.memory.buffer(id).bytes[start + source as usize..]
                        [..width as usize]
                        .to_vec(),
                ),
                Place::Host(address, _) => {
                    self.link.read_vec(address.wrapping_add(source), width as usize)
                }
            };
            let bytes = bytes.ok_or_else(|| self.no_such_memory(call, "source"))?;
            self.store(call, places[0], target, &bytes)?;
        }
        Ok(())
    }

    fn set(&mut self, call: &Call, rows: Rows, value: u8) -> Answer {
        if rows.width == 0 || rows.height == 0 {
            return Ok(());
        }
        let place = self.place(call, rows, "destination")?;
        if matches!(place, Place::Host(_, None)) {
            let wrong = Diagnostic::new(format!("{} is given host memory", call.name))
                .help("`memset` is for that");
            self.blame(FindingKind::HostPointer, &call.frames, wrong, &[]);
            return Err(Error::INVALID_VALUE);
        }
        crate::base::host_memory::require(rows.width as usize);
        let bytes = vec![value; rows.width as usize];
        (0..rows.height).try_for_each(|row| self.store(call, place, row * rows.pitch, &bytes))
    }

    fn store(&mut self, call: &Call, place: Place, offset: u64, bytes: &[u8]) -> Answer {
        match place {
            Place::Host(address, _) if self.link.write(address.wrapping_add(offset), bytes) => {}
            Place::Host(..) => return Err(self.no_such_memory(call, "destination")),
            Place::Device(id, start) => {
                let start = start + offset as usize;
                let buffer = self.device.memory.buffer_mut(id);
                buffer.bytes[start..][..bytes.len()].copy_from_slice(bytes);
                buffer.initialized |= bytes.len() == buffer.bytes.len();
                self.executor.host_wrote(&self.device.memory, id, start..start + bytes.len());
                self.note_addresses(bytes);
            }
        }
        Ok(())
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
