//! Store forwarding: how an SM's loads see the writes that it has logged in this round.

use bytemuck::pod_read_unaligned;
use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, WARP, each};

use super::cells::Cell;
use super::global::Memory;
use super::store_buffer::{LINE, Record, StoreBuffer, buffer_bit};
use crate::engine::results::event::BufferId;

/// The lines that a log has changed, for an SM that reads its own writes. It is only brought up to
/// date when such a read comes, and only for the buffers that have had one. So a kernel that streams
/// never pays for it.
#[derive(Clone, Default)]
pub struct StoreForwarding {
    index: FxHashMap<(BufferId, u32), usize>,
    lines: Vec<[u8; LINE]>,
    /// The [`buffer_bit`]s of those buffers.
    followed: u64,
    /// How many of the log's records it has seen, how much of the last one, and how much data.
    applied: (usize, u32, usize),
}

impl StoreForwarding {
    /// Needed whenever the log is cleared, or swapped for another.
    pub fn clear(&mut self) {
        if self.followed != 0 {
            self.index.clear();
            self.lines.clear();
            self.followed = 0;
            self.applied = (0, 0, 0);
        }
    }

    pub(in crate::engine) fn copied_lines(&self) -> usize {
        self.lines.len()
    }

    /// It comes before a read of `buffer`.
    #[inline(always)]
    pub(in crate::engine) fn catch_up(
        &mut self,
        log: &StoreBuffer,
        memory: &Memory,
        buffer: BufferId,
    ) {
        if self.applied.2 < log.data.len() {
            self.replay(log, memory, self.followed, self.applied);
        }
        if self.followed & buffer_bit(buffer) == 0 {
            self.followed |= buffer_bit(buffer);
            self.replay(log, memory, buffer_bit(buffer), (0, 0, 0));
        }
    }

    /// Applies the writes to some buffers, from a place in the log on.
    fn replay(
        &mut self,
        log: &StoreBuffer,
        memory: &Memory,
        buffers: u64,
        from: (usize, u32, usize),
    ) {
        let (seen, length, mut data) = from;
        // The last record that it saw may have grown since.
        let grown = log.records[..seen].last().filter(|last| last.length > length);
        let tail = grown.map(|last| Record {
            offset: last.offset + length,
            length: last.length - length,
            ..*last
        });
        for record in tail.iter().chain(&log.records[seen..]) {
            let own = &log.data[data..];
            data += record.data_length();
            if buffer_bit(record.buffer) & buffers == 0 {
                continue;
            }
            let first = record.offset as usize;
            let last = (record.offset + record.length - 1) as usize;
            for line in first / LINE..=last / LINE {
                let index = *self.index.entry((record.buffer, line as u32)).or_insert_with(|| {
                    let mut copy = [0; LINE];
                    let rest = &memory.buffer(record.buffer).bytes[line * LINE..];
                    copy[..rest.len().min(LINE)].copy_from_slice(&rest[..rest.len().min(LINE)]);
                    self.lines.push(copy);
                    self.lines.len() - 1
                });
                record.apply(own, line * LINE, &mut self.lines[index]);
            }
        }
        self.applied = (log.records.len(), log.records.last().map_or(0, |last| last.length), data);
    }

    /// The cells of some lanes, as an SM sees them that has logged `log`.
    #[inline(always)]
    pub(in crate::engine) fn read<T: Cell>(
        &mut self,
        (log, memory): (&StoreBuffer, &Memory),
        buffer: BufferId,
        offsets: &[u32; WARP],
        lanes: Mask,
    ) -> [T; WARP] {
        self.catch_up(log, memory, buffer);
        let mut cells = [T::default(); WARP];
        let mut latest = (usize::MAX, &[][..]);
        for lane in each(lanes) {
            let offset = offsets[lane] as usize;
            if offset / LINE != latest.0 {
                latest = (offset / LINE, self.bytes(memory, buffer, (offset / LINE * LINE) as u32));
            }
            cells[lane] = pod_read_unaligned(&latest.1[offset % LINE..][..size_of::<T>()]);
        }
        cells
    }

    /// The bytes from `offset` to at least the end of their line or their buffer.
    #[inline(always)]
    pub(in crate::engine) fn bytes<'a>(
        &'a self,
        memory: &'a Memory,
        buffer: BufferId,
        offset: u32,
    ) -> &'a [u8] {
        match self.index.get(&(buffer, offset / LINE as u32)) {
            Some(&index) => &self.lines[index][offset as usize % LINE..],
            None => &memory.buffer(buffer).bytes[offset as usize..],
        }
    }
}
