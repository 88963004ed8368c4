//! Copies and sets.

use super::allocations::Kind;
use super::{Answer, Call, Error, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::engine::{BufferId, FindingKind};
use crate::tools::show::{counted, grouped};

/// By `cudaMemcpyKind`: its name, and whether its destination and its source are on the device.
const DIRECTIONS: [(&str, [bool; 2]); 4] = [
    ("cudaMemcpyHostToHost", [false, false]),
    ("cudaMemcpyHostToDevice", [true, false]),
    ("cudaMemcpyDeviceToHost", [false, true]),
    ("cudaMemcpyDeviceToDevice", [true, true]),
];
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

impl Runtime<'_> {
    pub(super) fn copy_call(&mut self, call: &Call) -> Option<Answer> {
        let [a, b, c, d, e, f, g, h, ..] = call.words;
        let (name, is_async) =
            call.name.strip_suffix("Async").map_or((&*call.name, false), |name| (name, true));
        let rows = |address, pitch, width, height| Rows { address, pitch, width, height };
        // A set, or a copy on the device, does not make the host wait.
        let start = |this: &mut Self, stream, kind: u64| match is_async {
            true => this.stream(stream),
            false if kind as u32 == 3 => Ok(()),
            false => this.synchronize(),
        };
        let mut answer = || match name {
            "cudaMemcpy" => Some(
                start(self, e, d)
                    .and_then(|()| self.copy(call, [Rows::flat(a, c), Rows::flat(b, c)], d)),
            ),
            "cudaMemcpyPeer" if (b as u32, d as u32) != (0, 0) => Some(Err(Error::INVALID_DEVICE)),
            "cudaMemcpyPeer" => Some(
                start(self, f, 3)
                    .and_then(|()| self.copy(call, [Rows::flat(a, e), Rows::flat(c, e)], DEFAULT)),
            ),
            "cudaMemcpy2D" => Some(
                start(self, h, g)
                    .and_then(|()| self.copy(call, [rows(a, b, e, f), rows(c, d, e, f)], g)),
            ),
            "cudaMemcpyToSymbol" => Some(
                start(self, f, e)
                    .and_then(|()| self.copy_symbol(call, (a, d), Rows::flat(b, c), (e, true))),
            ),
            "cudaMemcpyFromSymbol" => Some(
                start(self, f, e)
                    .and_then(|()| self.copy_symbol(call, (b, d), Rows::flat(a, c), (e, false))),
            ),
            "cudaMemset" => {
                Some(start(self, d, 3).and_then(|()| self.set(call, Rows::flat(a, c), b as u8)))
            }
            "cudaMemset2D" => {
                Some(start(self, f, 3).and_then(|()| self.set(call, rows(a, b, d, e), c as u8)))
            }
            _ => None,
        };
        answer()
    }

    fn copy_symbol(
        &mut self,
        call: &Call,
        (symbol, offset): (u64, u64),
        other: Rows,
        (kind, is_to): (u64, bool),
    ) -> Answer {
        let id = self.symbol(call, symbol)?;
        let own = Rows { address: self.session.memory.address(id).wrapping_add(offset), ..other };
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
                    self.session.memory.buffer(id).bytes[start + source as usize..]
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
                let buffer = self.session.memory.buffer_mut(id);
                buffer.bytes[start..][..bytes.len()].copy_from_slice(bytes);
                buffer.initialized |= bytes.len() == buffer.bytes.len();
                self.executor.host_wrote(&self.session.memory, id, start..start + bytes.len());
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
