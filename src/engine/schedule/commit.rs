//! The end of a phase: the SMs' logs are applied to global memory.

use std::collections::BTreeSet;

use super::pool::{Jobs, WORTH_SHARING};
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::{StoreBuffer, commit_range};
use crate::engine::results::event::BufferId;

/// Applies logs in order, and says whether there was anything in them. Threads take a range of
/// addresses each, so the result is that of one thread.
pub fn commit<'a>(
    logs: impl IntoIterator<Item = &'a mut StoreBuffer>,
    memory: &mut Memory,
    jobs: &Jobs,
    written: &mut BTreeSet<BufferId>,
) -> bool {
    let mut logs: Vec<_> = logs.into_iter().filter(|log| log.weight() > 0).collect();
    logs.iter().for_each(|log| log.announce(memory));
    let share = logs.iter().map(|log| log.weight() as u64).sum::<u64>() > 8 * WORTH_SHARING;
    let mut dirty = std::collections::BTreeMap::new();
    for (buffer, range) in logs.iter().flat_map(|log| log.dirty_ranges()) {
        let all = dirty.entry(buffer).or_insert(range.clone());
        *all = all.start.min(range.start)..all.end.max(range.end);
    }
    written.extend(dirty.keys());
    let mut parts = Vec::new();
    let mut buffers = memory.buffers.iter_mut();
    let mut next = 0;
    for (id, range) in dirty {
        let buffer = buffers.nth((id.0 - next) as usize).expect("a logged buffer exists");
        next = id.0 + 1;
        // Parts start on whole lines, so that no atomic straddles two.
        let start = range.start / 128 * 128;
        let size =
            (range.end - start).div_ceil(if share { jobs.count } else { 1 }).next_multiple_of(128);
        let chunks = buffer.bytes[start..range.end].chunks_mut(size).enumerate();
        parts.extend(chunks.map(|(at, bytes)| (id, start + at * size, bytes)));
    }
    jobs.for_each(share, parts, |(buffer, start, bytes)| {
        logs.iter().for_each(|log| commit_range(log, buffer, start, bytes));
    });
    logs.iter_mut().for_each(|log| log.clear());
    !logs.is_empty()
}
