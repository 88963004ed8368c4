//! An SM's writes to global memory, kept in a log until the round's end.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice};
use warpstep_isa::lanes::{ALL, Mask, WARP, each};
use warpstep_isa::{Update, simd};

use super::cells::Cell;
use super::global::Memory;
use super::heap::Heap;
use super::prefetch::HOST_LINE;
use crate::base::number;
use crate::engine::costs;
use crate::engine::results::event::BufferId;

pub(super) const LINE: usize = 128;
/// A commit asks the host's cache for the target of a record this much later.
const AHEAD: usize = 12;
/// The same for the bytes of the log, and of a long record's target.
const LOG_AHEAD: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub buffer: BufferId,
    pub offset: u32,
    pub length: u32,
    /// For an atomic whose result nobody waits for. Its data is the two operands.
    pub update: Option<Update>,
}

impl Record {
    pub fn data_length(&self) -> usize {
        if self.update.is_some() { 16 } else { self.length as usize }
    }

    /// Applies the part of it that falls in `bytes`, which start at `start` in its buffer.
    #[inline(always)]
    pub fn apply(&self, data: &[u8], start: usize, bytes: &mut [u8]) {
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
    pub(super) records: Vec<Record>,
    pub(super) data: Vec<u8>,
    /// For each buffer written: a range that covers all of its writes.
    dirty: Vec<(BufferId, Range<usize>)>,
    /// The [`buffer_bit`]s of those, which spare most loads the search.
    dirty_bits: u64,
    /// The records and bytes of stores that were overwritten before they were logged. The schedule
    /// counts them all the same.
    skipped: (usize, usize),
    /// The heap after its calls of `malloc` and `free`, if it has any.
    heap: Option<Box<Heap>>,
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
        self.heap = None;
    }

    /// The heap as this SM sees it.
    pub(in crate::engine) fn heap<'a>(&'a self, memory: &'a Memory) -> Option<&'a Heap> {
        self.heap.as_deref().or(memory.heap())
    }

    /// Only one log can change the heap, so this is for the serial phase. It weighs as a record.
    pub(in crate::engine) fn heap_mut(&mut self, memory: &Memory) -> Option<&mut Heap> {
        self.skipped.0 += 1;
        self.heap = self.heap.take().or_else(|| memory.heap().cloned().map(Box::new));
        self.heap.as_deref_mut()
    }

    /// Lets memory keep what the log is about to overwrite, and hands over its heap. It comes before
    /// every commit.
    pub(in crate::engine) fn announce(&self, memory: &mut Memory) {
        if let Some(heap) = &self.heap {
            memory.change_heap((**heap).clone());
        }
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
