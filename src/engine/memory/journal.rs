//! Undo journals: the pages of global memory as they were before a launch overwrote them.
//!
//! Tools run a launch more than once. Going back to its start costs only what it wrote, however
//! much memory there is.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::heap::Heap;
use crate::base::host_memory;
use crate::engine::results::event::BufferId;

const PAGE_BYTES: usize = 4096;

/// Parts of buffers, with what they held at some moment.
#[derive(Clone, Default)]
pub struct Pages {
    bytes: FxHashMap<(BufferId, u32), Arc<[u8]>>,
    /// What was allocated on the heap at that moment, if that has changed.
    pub(super) heap: Option<Heap>,
}

impl Pages {
    /// Each with its buffer and its place there, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (BufferId, Range<usize>, &[u8])> {
        self.bytes.iter().map(|(&(buffer, page), bytes)| {
            let start = page as usize * PAGE_BYTES;
            (buffer, start..start + bytes.len(), &bytes[..])
        })
    }

    pub(super) fn add(&mut self, buffer: BufferId, contents: &[u8], range: Range<usize>) {
        for page in pages_of(range) {
            self.bytes.entry((buffer, page)).or_insert_with(|| copy_page(contents, page));
        }
    }

    pub(super) fn into_each(self) -> impl Iterator<Item = (BufferId, (u32, Arc<[u8]>))> {
        self.bytes.into_iter().map(|((buffer, page), bytes)| (buffer, (page, bytes)))
    }
}

#[derive(Clone)]
struct Journal {
    pages: Pages,
    /// Whether its writes will be undone, so that the journals around it need not hear of them.
    is_trial: bool,
}

/// The open journals, the innermost last.
#[derive(Clone, Default)]
pub(super) struct Journals(Vec<Journal>);

impl Journals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn open(&mut self, is_trial: bool) {
        self.0.push(Journal { pages: Pages::default(), is_trial });
    }

    pub fn close(&mut self) -> Pages {
        self.0.pop().expect("a journal is open").pages
    }

    /// The pages of the innermost journal, as `contents` has them now.
    pub fn current<'a>(&self, contents: impl Fn(BufferId) -> &'a [u8]) -> Pages {
        let written = self.0.last().into_iter().flat_map(|journal| journal.pages.bytes.keys());
        let bytes =
            written.map(|&(id, page)| ((id, page), copy_page(contents(id), page))).collect();
        Pages { bytes, heap: None }
    }

    /// Puts an earlier page back, in a trial that has just been opened. Unless it is shared, its own
    /// memory keeps what it replaces.
    pub fn exchange(
        &mut self,
        buffer: BufferId,
        (page, mut bytes): (u32, Arc<[u8]>),
        contents: &mut [u8],
    ) {
        host_memory::require(bytes.len());
        let place = &mut contents[page as usize * PAGE_BYTES..][..bytes.len()];
        Arc::make_mut(&mut bytes).swap_with_slice(place);
        self.0.last_mut().expect("a trial is open").pages.bytes.insert((buffer, page), bytes);
    }

    /// Keeps the pages of `range`, which is about to be overwritten, unless they are kept already.
    pub fn save(&mut self, buffer: BufferId, contents: &[u8], range: Range<usize>) {
        for page in pages_of(range) {
            let mut copy = None;
            for journal in self.0.iter_mut().rev() {
                // Those around it were opened earlier, and so have it too.
                if journal.pages.bytes.contains_key(&(buffer, page)) {
                    break;
                }
                let copy = copy.get_or_insert_with(|| copy_page(contents, page));
                journal.pages.bytes.insert((buffer, page), Arc::clone(copy));
                if journal.is_trial {
                    break;
                }
            }
        }
    }

    /// The same for the heap's allocations.
    pub fn save_heap(&mut self, heap: &Heap) {
        for journal in self.0.iter_mut().rev() {
            journal.pages.heap.get_or_insert_with(|| heap.clone());
            if journal.is_trial {
                break;
            }
        }
    }
}

fn pages_of(range: Range<usize>) -> Range<u32> {
    (range.start / PAGE_BYTES) as u32..range.end.div_ceil(PAGE_BYTES) as u32
}

fn copy_page(contents: &[u8], page: u32) -> Arc<[u8]> {
    let rest = &contents[page as usize * PAGE_BYTES..];
    let bytes = &rest[..rest.len().min(PAGE_BYTES)];
    host_memory::require(bytes.len());
    bytes.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use warpstep_isa::Type;

    use super::*;
    use crate::engine::{Buffer, Memory, StoreBuffer};

    const LENGTH: usize = 5 * PAGE_BYTES + 100;

    #[derive(Clone, Debug)]
    enum Deed {
        Store { buffer: u32, offset: usize, length: usize, byte: u8 },
        Record(Vec<Deed>),
        Trial(Vec<Deed>),
    }

    fn deeds() -> impl Strategy<Value = Vec<Deed>> {
        let store = (0..2_u32, 0..LENGTH, 1..2 * PAGE_BYTES, any::<u8>()).prop_map(
            |(buffer, offset, length, byte)| Deed::Store { buffer, offset, length, byte },
        );
        let deed = store.prop_recursive(4, 32, 4, |inner| {
            let inner = prop::collection::vec(inner, 0..4);
            prop_oneof![inner.clone().prop_map(Deed::Record), inner.prop_map(Deed::Trial)]
        });
        prop::collection::vec(deed, 1..4)
    }

    fn two_buffers() -> Memory {
        let mut memory = Memory::default();
        for name in ["a", "b"] {
            let (name, bytes) = (name.into(), vec![0; LENGTH].into());
            let shape = vec![LENGTH as u64];
            let buffer = Buffer { name, element: Type::U8, shape, bytes, initialized: true };
            memory.allocate(buffer).unwrap();
        }
        memory
    }

    fn contents(memory: &Memory) -> Vec<Vec<u8>> {
        memory.buffers.iter().map(|buffer| buffer.bytes.to_vec()).collect()
    }

    fn store(memory: &mut Memory, buffer: u32, offset: usize, bytes: &[u8]) {
        let mut log = StoreBuffer::default();
        log.touch(BufferId(buffer), offset..offset + bytes.len());
        log.overwrite(BufferId(buffer), offset as u32, bytes, 1);
        log.commit(memory);
    }

    /// Holds each way back against a whole copy.
    fn perform(deeds: &[Deed], memory: &mut Memory) {
        for deed in deeds {
            let start = contents(memory);
            match deed {
                &Deed::Store { buffer, offset, length, byte } => {
                    store(memory, buffer, offset, &vec![byte; length.min(LENGTH - offset)]);
                }
                Deed::Record(inner) => {
                    let ((), before) = memory.record(|memory| perform(inner, memory));
                    let end = contents(memory);
                    assert!(memory.revisit(before, |memory| contents(memory)) == start);
                    assert!(contents(memory) == end);
                }
                Deed::Trial(inner) => {
                    let (end, changes) = memory.trial(|memory| {
                        perform(inner, memory);
                        (contents(memory), memory.changes())
                    });
                    assert!(contents(memory) == start);
                    assert!(memory.revisit(changes, |memory| contents(memory)) == end);
                }
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn nested_journals_agree_with_whole_copies(deeds in deeds()) {
            perform(&deeds, &mut two_buffers());
        }
    }

    #[test]
    fn only_the_written_pages_are_copied() {
        let mut memory = two_buffers();
        let place = memory.buffers[1].bytes.as_ptr();
        let ((), before) = memory.record(|memory| {
            store(memory, 1, 0, &[1]);
            store(memory, 1, LENGTH - 1, &[1]);
        });
        assert_eq!(before.iter().map(|(_, range, _)| range.len()).sum::<usize>(), PAGE_BYTES + 100);
        assert_eq!(memory.buffers[1].bytes.as_ptr(), place);
    }

    #[test]
    fn a_trial_that_runs_out_of_memory_is_undone() {
        let mut memory = two_buffers();
        let refused = host_memory::catch(|| {
            memory.trial(|memory| {
                store(memory, 0, 0, &[1]);
                host_memory::require(usize::MAX);
            })
        });
        assert!(refused.is_err());
        assert_eq!(memory.buffers[0].bytes[0], 0);
    }
}
