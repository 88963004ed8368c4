//! A copy or a set in a stream: how long its call waits, and carrying it out.

use super::footprint::{Footprint, Use};
use super::in_flight::Work;
use super::memory_kind::Kind;
use super::{Frames, Runtime};
use crate::base::host_memory;
use crate::engine::BufferId;

/// After a `cudaMemcpy` of up to this many pageable bytes, a kernel in another stream found them
/// there in all of 200 tries on an H100. After one of 256 KiB, it did in two tries of three.
const SENT_AT_ONCE: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub enum Place {
    /// An address in memory that CUDA knows nothing of.
    Pageable(u64),
    /// With the offset in it.
    Buffer(BufferId, u64, Kind),
}

impl Place {
    /// `None` for pageable memory.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Pageable(_) => None,
            Self::Buffer(.., kind) => Some(kind),
        }
    }
}

pub enum Source {
    Buffer {
        id: BufferId,
        start: u64,
        pitch: u64,
    },
    /// The rows of pageable memory, one after another.
    Staged(Vec<u8>),
    Value(u8),
}

/// Rows of bytes, which are a pitch apart in the destination.
pub struct Transfer {
    pub to: Place,
    pub pitch: u64,
    pub source: Source,
    pub width: u64,
    pub height: u64,
}

/// How long the host waits in a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    No,
    /// For the stream's earlier work, and until the source has been read.
    UntilStaged,
    UntilDone,
}

impl Blocking {
    /// For a destination and a source of these kinds.
    pub fn of_copy(kinds: [Option<Kind>; 2], bytes: u64, is_async: bool) -> Self {
        use Kind::{Device, Managed};
        match kinds {
            [Some(Device), Some(Device)] => Self::No,
            [Some(Device), None] if !is_async && bytes > SENT_AT_ONCE => Self::UntilStaged,
            [None, _] => Self::UntilDone,
            [Some(Device | Managed), _] | [_, Some(Device | Managed)] if is_async => Self::No,
            _ => Self::UntilDone,
        }
    }

    pub fn of_set(kind: Kind, is_async: bool) -> Self {
        if is_async || kind == Kind::Device { Self::No } else { Self::UntilDone }
    }
}

impl Runtime<'_> {
    pub(super) fn transfer(&mut self, work: Work, transfer: &Transfer) {
        let footprint = self.with_memory(&work.frames, |this| this.move_rows(transfer));
        if self.executor.checks() {
            self.note_rows(&work.frames, transfer);
            self.check_order(work, &footprint);
        }
    }

    /// Keeps what a transfer fills, and looks at what it brings to the host.
    fn note_rows(
        &mut self,
        frames: &Frames,
        Transfer { to, pitch, source, width, height }: &Transfer,
    ) {
        if let Place::Buffer(id, start, _) = *to {
            let bytes = start..start + (height - 1) * pitch + width;
            self.causes.filled(id, bytes, *frames, matches!(source, Source::Value(_)));
        }
        if let (&Source::Buffer { id, start, pitch }, false) =
            (source, to.kind() == Some(Kind::Device))
        {
            let row =
                |row: u64| (start + row * pitch) as usize..(start + row * pitch + width) as usize;
            self.check_written(frames, id, &Vec::from_iter((0..*height).map(row)));
        }
    }

    /// A buffer that another stream has freed since the call has no bytes to move.
    fn move_rows(&mut self, Transfer { to, pitch, source, width, height }: &Transfer) -> Footprint {
        let is_flat =
            pitch == width && !matches!(source, Source::Buffer { pitch, .. } if pitch != width);
        let (width, height) = if is_flat { (width * height, 1) } else { (*width, *height) };
        let range = |start: u64| start as usize..(start + width) as usize;
        let mut footprint = Footprint::default();
        let read = if width * height <= 8 { Use::Sample } else { Use::Read };
        let mut row_bytes = Vec::new();
        host_memory::require(width as usize);
        for row in 0..height {
            let bytes = match *source {
                Source::Staged(ref rows) => &rows[range(row * width)],
                Source::Value(value) => {
                    row_bytes.resize(width as usize, value);
                    &row_bytes
                }
                Source::Buffer { id, start, pitch } => {
                    let start = start + row * pitch;
                    let Some(bytes) = self.device.memory.buffer(id).bytes.get(range(start)) else {
                        break;
                    };
                    footprint.add(id, read, start..start + width);
                    bytes.clone_into(&mut row_bytes);
                    &row_bytes
                }
            };
            match *to {
                // If this fails, the program has ended.
                Place::Pageable(address) => _ = self.link.write(address + row * pitch, bytes),
                Place::Buffer(id, start, _) => {
                    let start = start + row * pitch;
                    let buffer = self.device.memory.buffer_mut(id);
                    let Some(target) = buffer.bytes.get_mut(range(start)) else { break };
                    target.copy_from_slice(bytes);
                    buffer.initialized |= bytes.len() == buffer.bytes.len();
                    footprint.add(id, Use::Write, start..start + width);
                    self.executor.host_wrote(&self.device.memory, id, range(start));
                }
            }
        }
        footprint
    }
}
