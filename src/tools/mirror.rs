//! Copies of buffers as some launch left them. A CUDA program frees its buffers before it ends.
//!
//! A fresh clone after each launch would make the next write copy the whole buffer. So a copy is
//! made once, and then only what has changed is copied again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::engine::{Buffer, BufferId, Bytes, Memory, Pages};

#[derive(Default)]
pub struct Mirror {
    copies: BTreeMap<BufferId, Buffer>,
    /// What has been written since each copy was last brought up to date.
    stale: BTreeMap<BufferId, Vec<Range<usize>>>,
    /// Those that a host process writes to unseen, and that are therefore copied whole each time.
    mapped: BTreeSet<BufferId>,
}

impl Mirror {
    /// Every copy of the host's must be noted.
    pub fn note_write(&mut self, id: BufferId, bytes: Range<usize>) {
        if self.copies.contains_key(&id) {
            self.stale.entry(id).or_default().push(bytes);
        }
    }

    /// So must every launch, with the pages that it `overwrote`.
    pub fn note_launch(&mut self, overwrote: &Pages) {
        overwrote.iter().for_each(|(id, bytes, _)| self.note_write(id, bytes));
    }

    /// Runs a launch, and notes it.
    pub fn follow<T>(&mut self, memory: &mut Memory, launch: impl FnOnce(&mut Memory) -> T) -> T {
        if self.copies.is_empty() {
            return launch(memory);
        }
        let (result, overwritten) = memory.record(launch);
        self.note_launch(&overwritten);
        result
    }

    /// Makes a buffer's copy, or brings it up to date. A freed buffer's copy stays as it is.
    pub fn update(&mut self, memory: &Memory, id: BufferId) {
        let buffer = memory.buffer(id);
        let stale = self.stale.remove(&id).unwrap_or_default();
        if buffer.bytes.is_empty() {
            self.mapped.remove(&id);
            return;
        } else if let Bytes::Mapped(_) = buffer.bytes {
            self.mapped.insert(id);
            self.copies.insert(id, buffer.clone());
            return;
        }
        let copy = self.copies.entry(id).or_insert_with(|| buffer.clone());
        for bytes in stale {
            copy.bytes[bytes.clone()].copy_from_slice(&buffer.bytes[bytes]);
        }
    }

    /// Brings all of the copies up to date.
    pub fn refresh(&mut self, memory: &Memory) {
        self.stale.extend(self.mapped.iter().map(|&id| (id, Vec::new())));
        while let Some((&id, _)) = self.stale.first_key_value() {
            self.update(memory, id);
        }
    }

    pub fn into_copies(self) -> BTreeMap<BufferId, Buffer> {
        self.copies
    }
}
