//! An SM's writes to global memory, kept in a log until the round's end.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::{Update, simd};

use super::global::Memory;
use crate::base::number;
use crate::engine::costs;
use crate::engine::results::event::BufferId;

const LINE: usize = 128;
/// A commit asks the host's cache for the target of a record this much later.
const AHEAD: usize = 12;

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
            (None, size) => target.copy_from_slice(&data[from - offset..][..size]),
        }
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
}

impl StoreBuffer {
    /// About how many bytes it takes.
    #[inline(always)]
    pub fn weight(&self) -> i64 {
        (self.records.len() * costs::STORE_RECORD + self.data.len()) as i64
    }

    /// About how many of its bytes are in long stores.
    pub(in crate::engine) fn bulk_bytes(&self) -> usize {
        self.data.len().saturating_sub(self.records.len() * costs::STORE_RECORD)
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.data.clear();
        self.dirty.clear();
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
        self.dirty.iter().find(|(id, _)| *id == buffer).map(|(_, range)| range)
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
            None => self.dirty.push((buffer, range)),
        }
    }

    /// A store that starts where the last one ended joins its record.
    #[inline(always)]
    pub(in crate::engine) fn store(&mut self, buffer: BufferId, offset: u32, bytes: &[u8]) {
        let length = bytes.len() as u32;
        match self.records.last_mut() {
            Some(last)
                if (last.buffer, last.offset + last.length) == (buffer, offset)
                    && last.update.is_none() =>
            {
                last.length += length
            }
            _ => self.records.push(Record { buffer, offset, length, update: None }),
        }
        self.data.extend_from_slice(bytes);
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
/// date when such a read comes, so a kernel that streams never pays for it.
#[derive(Clone, Default)]
pub struct StoreForwarding {
    index: FxHashMap<(BufferId, u32), usize>,
    lines: Vec<[u8; LINE]>,
    /// How many of the log's records it has seen, how much of the last one, and how much data.
    applied: (usize, u32, usize),
}

impl StoreForwarding {
    /// Needed whenever the log is cleared, or swapped for another.
    pub fn clear(&mut self) {
        if self.applied.0 > 0 {
            self.index.clear();
            self.lines.clear();
            self.applied = (0, 0, 0);
        }
    }

    pub(in crate::engine) fn copied_lines(&self) -> usize {
        self.lines.len()
    }

    pub(in crate::engine) fn catch_up(&mut self, log: &StoreBuffer, memory: &Memory) {
        let (seen, length, mut data) = self.applied;
        // The last record that it saw may have grown since.
        let grown = log.records[..seen].last().filter(|last| last.length > length);
        let tail = grown.map(|last| Record {
            offset: last.offset + length,
            length: last.length - length,
            ..*last
        });
        for record in tail.iter().chain(&log.records[seen..]) {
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
                record.apply(&log.data[data..], line * LINE, &mut self.lines[index]);
            }
            data += record.data_length();
        }
        self.applied = (log.records.len(), log.records.last().map_or(0, |last| last.length), data);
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
