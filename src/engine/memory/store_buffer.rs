//! An SM's writes to global memory, kept in a log until the round's end.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{ALL, Mask, WARP, each};
use warpstep_isa::{Update, simd};

use super::cells::Cell;
use super::global::Memory;
use super::prefetch::HOST_LINE;
use crate::base::number;
use crate::engine::costs;
use crate::engine::results::event::BufferId;

const LINE: usize = 128;
/// A commit asks the host's cache for the target of a record this much later.
const AHEAD: usize = 12;
/// The same for the bytes of the log, and of a long record's target.
const LOG_AHEAD: usize = 1024;

#[derive(Clone, Copy)]
struct Record {
    buffer: BufferId,
    offset: u32,
    length: u32,
    /// For an atomic whose result nobody waits for. Its data is the two operands.
    update: Option<Update>,
}

impl Record {
    fn data_length(&self) -> usize {
        if self.update.is_some() { 16 } else { self.length as usize }
    }

    /// Applies the part of it that falls in `bytes`, which start at `start` in its buffer.
    #[inline(always)]
    fn apply(&self, data: &[u8], start: usize, bytes: &mut [u8]) {
        let offset = self.offset as usize;
        let from = offset.max(start);
        let to = (offset + self.length as usize).min(start + bytes.len());
        if from >= to {
            return;
        }
        let target = &mut bytes[from - start..to - start];
        match (self.update, target.len()) {
            // A constant size spares the calls to `memcpy`.
            (Some(update), 4) => apply_update(update, data, &mut target[..4]),
            (Some(update), _) => apply_update(update, data, target),
            (None, 4) => target.copy_from_slice(&data[from - offset..][..4]),
            (None, _) => copy(&data[from - offset..], target),
        }
    }
}

/// Its place in a rough set of buffers. Every 64th has the same.
#[inline(always)]
pub fn buffer_bit(buffer: BufferId) -> u64 {
    1_u64.wrapping_shl(buffer.0)
}

/// Fills `target`. Neither is likely to be in the host's cache, and `memcpy` does not look ahead.
#[inline(always)]
fn copy(source: &[u8], target: &mut [u8]) {
    let mut at = 0;
    while at + HOST_LINE <= target.len() {
        simd::prefetch(source, at + LOG_AHEAD);
        if at + LOG_AHEAD < target.len() {
            simd::prefetch(target, at + LOG_AHEAD);
        }
        target[at..at + HOST_LINE].copy_from_slice(&source[at..at + HOST_LINE]);
        at += HOST_LINE;
    }
    if at < target.len() {
        let end = target.len();
        target[at..].copy_from_slice(&source[at..end]);
    }
}

#[inline(always)]
fn apply_update(update: Update, operands: &[u8], target: &mut [u8]) {
    let b = number::from_bytes(&operands[..8]);
    let c = number::from_bytes(&operands[8..16]);
    let new = update(number::from_bytes(target), b, c).to_le_bytes();
    target.copy_from_slice(&new[..target.len()]);
}

#[derive(Clone, Default)]
pub struct StoreBuffer {
    records: Vec<Record>,
    data: Vec<u8>,
    /// For each buffer written: a range that covers all of its writes.
    dirty: Vec<(BufferId, Range<usize>)>,
    /// The [`buffer_bit`]s of those, which spare most loads the search.
    dirty_bits: u64,
    /// The records and bytes of stores that were overwritten before they were logged. The schedule
    /// counts them all the same.
    skipped: (usize, usize),
}

impl StoreBuffer {
    /// About how many bytes it takes.
    #[inline(always)]
    pub fn weight(&self) -> i64 {
        let (records, bytes) = self.size();
        (records * costs::STORE_RECORD + bytes) as i64
    }

    /// About how many of its bytes are in long stores.
    pub(in crate::engine) fn bulk_bytes(&self) -> usize {
        let (records, bytes) = self.size();
        bytes.saturating_sub(records * costs::STORE_RECORD)
    }

    #[inline(always)]
    fn size(&self) -> (usize, usize) {
        (self.records.len() + self.skipped.0, self.data.len() + self.skipped.1)
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.data.clear();
        self.dirty.clear();
        self.dirty_bits = 0;
        self.skipped = (0, 0);
    }

    /// Lets memory keep what the log is about to overwrite. It comes before every commit.
    pub(in crate::engine) fn announce(&self, memory: &mut Memory) {
        if memory.is_journaled() {
            for &Record { buffer, offset, length, .. } in &self.records {
                memory.will_write(buffer, offset as usize..offset as usize + length as usize);
            }
        }
    }

    /// Applies the whole log.
    pub fn commit(&self, memory: &mut Memory) {
        self.announce(memory);
        for (id, _) in &self.dirty {
            commit_range(self, *id, 0, &mut memory.buffer_mut(*id).bytes);
        }
    }

    pub fn dirty_ranges(&self) -> impl Iterator<Item = (BufferId, Range<usize>)> {
        self.dirty.iter().cloned()
    }

    #[inline(always)]
    fn dirty_range(&self, buffer: BufferId) -> Option<&Range<usize>> {
        self.may_write_any(buffer_bit(buffer)).then_some(())?;
        self.dirty.iter().find(|(id, _)| *id == buffer).map(|(_, range)| range)
    }

    /// `buffers` is made of [`buffer_bit`]s.
    #[inline(always)]
    pub(in crate::engine) fn may_write_any(&self, buffers: u64) -> bool {
        self.dirty_bits & buffers != 0
    }

    #[inline(always)]
    pub(in crate::engine) fn may_cover(
        &self,
        buffer: BufferId,
        range: impl FnOnce() -> Range<usize>,
    ) -> bool {
        self.dirty_range(buffer).is_some_and(|dirty| {
            let range = range();
            range.start < dirty.end && dirty.start < range.end
        })
    }

    /// Must cover the writes that follow.
    #[inline(always)]
    pub(in crate::engine) fn touch(&mut self, buffer: BufferId, range: Range<usize>) {
        match self.dirty.iter_mut().find(|(id, _)| *id == buffer) {
            Some((_, all)) => *all = all.start.min(range.start)..all.end.max(range.end),
            None => self.add_dirty(buffer, range),
        }
    }

    #[cold]
    fn add_dirty(&mut self, buffer: BufferId, range: Range<usize>) {
        self.dirty.push((buffer, range));
        self.dirty_bits |= buffer_bit(buffer);
    }

    /// Logs the cells of some lanes, in their order, and returns what that adds to its weight.
    /// `breaks` are as in [`super::shape::breaks`].
    #[inline(always)]
    pub(in crate::engine) fn store<T: Cell>(
        &mut self,
        buffer: BufferId,
        offset: impl Fn(usize) -> u32,
        cells: &[T; WARP],
        (lanes, breaks): (Mask, Mask),
    ) -> u32 {
        let size = size_of::<T>() as u32;
        let records = self.records.len();
        // The log has left the host's cache since the last round.
        for line in 0..size_of_val(cells).div_ceil(HOST_LINE) {
            simd::prefetch(&self.data, self.data.len() + LOG_AHEAD + line * HOST_LINE);
        }
        if lanes == ALL && breaks == 1 {
            self.data.extend_from_slice(cast_slice(cells));
            self.record(buffer, offset(0), WARP as u32 * size);
        } else {
            if lanes == ALL {
                self.data.extend_from_slice(cast_slice(cells));
            } else {
                each(lanes).for_each(|lane| self.data.extend_from_slice(bytes_of(&cells[lane])));
            }
            let mut ends = lanes & (breaks >> 1 | !(lanes >> 1));
            for first in each(lanes & (breaks | !(lanes << 1))) {
                let count = ends.trailing_zeros() + 1 - first as u32;
                ends &= ends - 1;
                self.record(buffer, offset(first), count * size);
            }
        }
        ((self.records.len() - records) * costs::STORE_RECORD) as u32 + lanes.count_ones() * size
    }

    /// Logs `count` stores to one place, of which this is the last.
    #[inline(always)]
    pub(in crate::engine) fn overwrite(
        &mut self,
        buffer: BufferId,
        offset: u32,
        bytes: &[u8],
        count: usize,
    ) {
        self.record(buffer, offset, bytes.len() as u32);
        self.data.extend_from_slice(bytes);
        self.skipped.0 += count - 1;
        self.skipped.1 += (count - 1) * bytes.len();
    }

    /// A store that starts where the last one ended joins its record.
    #[inline(always)]
    fn record(&mut self, buffer: BufferId, offset: u32, length: u32) {
        match self.records.last_mut() {
            Some(last)
                if (last.buffer, last.offset + last.length) == (buffer, offset)
                    && last.update.is_none() =>
            {
                last.length += length
            }
            _ => self.records.push(Record { buffer, offset, length, update: None }),
        }
    }

    #[inline(always)]
    pub(in crate::engine) fn update(
        &mut self,
        buffer: BufferId,
        offset: u32,
        length: u32,
        update: Update,
        operands: [u64; 2],
    ) {
        self.records.push(Record { buffer, offset, length, update: Some(update) });
        self.data.extend_from_slice(operands.map(u64::to_le_bytes).as_flattened());
    }
}

/// Applies a log to `bytes`, the part of `buffer` that starts at `start`.
pub fn commit_range(log: &StoreBuffer, buffer: BufferId, start: usize, bytes: &mut [u8]) {
    if log.may_cover(buffer, || start..start + bytes.len()) {
        let mut data = log.data.as_slice();
        for (index, record) in log.records.iter().enumerate() {
            if let Some(later) = log.records.get(index + AHEAD) {
                let at = (later.offset as usize).wrapping_sub(start);
                simd::prefetch(bytes, at);
                simd::prefetch(bytes, at.wrapping_add(later.length.min(LINE as u32) as usize - 1));
            }
            if record.buffer == buffer {
                record.apply(data, start, bytes);
            }
            data = &data[record.data_length()..];
        }
    }
}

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
