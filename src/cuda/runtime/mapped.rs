//! Managed, pinned and registered memory: one memory, which both processes map at one address.
//!
//! Registered memory was the program's own before. Its whole pages are swapped for shared ones. A page
//! at either end also holds other data, so that part is copied to and fro.

use std::collections::BTreeMap;
use std::ops::Range;

use warpstep_isa::Type;

use super::memory_kind::Kind;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::show::counted;
use crate::cuda::transport::shared::{self, page_bytes};
use crate::engine::{Buffer, BufferId, Bytes};

/// A registered buffer starts at a multiple of this, so that its offsets are aligned as its addresses.
const ALIGNMENT: u64 = 16;

/// Linux lets a process have 65,530 mappings, and this one needs some of its own.
const MOST_MAPPED: usize = 64_000;

pub struct Mapped {
    /// The addresses that both processes map.
    pages: Range<u64>,
    /// For registered memory: the addresses that the program gave.
    registered: Option<Range<u64>>,
}

/// Registered bytes that are not shared, with what they held when they were last copied.
pub struct Copied {
    address: u64,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Mappings {
    all: BTreeMap<BufferId, Mapped>,
    copied: BTreeMap<BufferId, [Copied; 2]>,
}

impl Mappings {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn has(&self, id: BufferId) -> bool {
        self.all.contains_key(&id)
    }

    /// Whether an address lies before registered memory, and is in its buffer only for alignment.
    pub fn is_padding(&self, id: BufferId, address: u64) -> bool {
        let registered = self.all.get(&id).and_then(|it| it.registered.as_ref());
        registered.is_some_and(|it| address < it.start)
    }

    fn admits_another(&self) -> Result<(), String> {
        match self.all.len() < MOST_MAPPED {
            true => Ok(()),
            false => Err(format!(
                "{} of host memory are the most",
                counted(MOST_MAPPED as u64, "allocation")
            )),
        }
    }
}

/// The stretches in which two slices differ.
fn differences(old: &[u8], new: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for at in (0..if old == new { 0 } else { old.len() }).filter(|&at| old[at] != new[at]) {
        match found.last_mut().filter(|last| last.end == at) {
            Some(last) => last.end += 1,
            None => found.push(at..at + 1),
        }
    }
    found
}

impl Runtime<'_> {
    pub(super) fn shared_pages(&self, id: BufferId) -> Option<Range<u64>> {
        Some(self.mappings.all.get(&id)?.pages.clone()).filter(|pages| !pages.is_empty())
    }

    /// Makes a buffer in the host range one that the program has too. `contents` are its first bytes.
    pub(super) fn share(&mut self, id: BufferId, contents: &[u8]) -> Result<(), String> {
        self.mappings.admits_another()?;
        let start = self.device.memory.address(id);
        let buffer = self.device.memory.buffer_mut(id);
        let length = buffer.bytes.len() as u64;
        let pages = start..(start + length).next_multiple_of(page_bytes());
        let (mut mapping, file) =
            shared::zeroed(0, length).map_err(|it| format!("the host refuses it: {it}"))?;
        mapping[..contents.len()].copy_from_slice(contents);
        if !self.link.map(pages.clone(), (&file, 0), false) {
            return Err("the program has no room to map it".into());
        }
        buffer.bytes = Bytes::Mapped(mapping);
        self.mappings.all.insert(id, Mapped { pages, registered: None });
        Ok(())
    }

    pub(super) fn unshare(&mut self, id: BufferId) {
        self.mappings.copied.remove(&id);
        if let Some(it) = self.mappings.all.remove(&id).filter(|it| !it.pages.is_empty()) {
            self.link.unmap(it.pages, it.registered.is_some());
        }
    }

    fn registrations(&self) -> impl Iterator<Item = (BufferId, &Range<u64>)> {
        let all = self.mappings.copied.keys().map(|id| (*id, &self.mappings.all[id]));
        all.filter_map(|(id, it)| Some((id, it.registered.as_ref()?)))
    }

    pub(super) fn registered_at(&self, address: u64) -> Option<BufferId> {
        self.registrations().find(|(_, it)| it.start == address).map(|(id, _)| id)
    }

    pub(super) fn register(&mut self, call: &Call, address: u64, bytes: u64, flags: u32) -> Answer {
        let end = address.saturating_add(bytes);
        if self.registrations().any(|(_, it)| it.start < end && address < it.end) {
            return Err(Error::ALREADY_REGISTERED);
        }
        let is_cudas =
            self.allocation_at(address).is_some_and(|(_, it, _)| it.kind != Kind::Registered);
        if bytes == 0 || is_cudas || !self.link.has_memory(address, bytes as usize) {
            return Err(Error::INVALID_VALUE);
        }
        let start = address - address % ALIGNMENT;
        let first_page = address - address % page_bytes();
        let mut pages = address.next_multiple_of(page_bytes())..end - end % page_bytes();
        // Pages that the program shares with a file, or may not write, have to stay as they are.
        if pages.is_empty() || !self.link.process().has_to_itself(pages.clone()) {
            pages = end..end;
        }
        let made = self.device.memory.admits(end - start).and_then(|()| {
            self.mappings.admits_another()?;
            shared::zeroed(start - first_page, end - start)
                .map_err(|it| format!("the host refuses it: {it}"))
        });
        let (mut mapping, file) = made.map_err(|why| self.out_of_memory(call, bytes, &why))?;
        let is_read = self.link.read(address, &mut mapping[(address - start) as usize..]);
        if !is_read
            || !(pages.is_empty()
                || self.link.map(pages.clone(), (&file, pages.start - first_page), true))
        {
            return Err(Error::INVALID_VALUE);
        }
        let copied = [address..pages.start, pages.end..end].map(|part| Copied {
            address: part.start,
            bytes: mapping[(part.start - start) as usize..(part.end - start) as usize].to_vec(),
        });
        let name = self.new_name(call);
        let (shape, bytes) = (vec![end - start], Bytes::Mapped(mapping));
        let buffer = Buffer { name, element: Type::B8, shape, bytes, initialized: true };
        let id = self.device.memory.allocate(buffer).map_err(|_| Error::OUT_OF_MEMORY)?;
        self.device.memory.alias(id, start);
        self.mappings.all.insert(id, Mapped { pages, registered: Some(address..end) });
        self.mappings.copied.insert(id, copied);
        self.adopt(id, Kind::Registered, Some(call.frames), flags);
        Ok(())
    }

    /// Takes in what the host has written to the copied bytes, by the time of the call at `frames`.
    pub(super) fn fetch_copied(&mut self, frames: &Frames) {
        let mut written = Vec::new();
        for (&id, parts) in &mut self.mappings.copied {
            for Copied { address, bytes } in parts.iter_mut().filter(|it| !it.bytes.is_empty()) {
                let Some(now) = self.link.read_vec(*address, bytes.len()) else { continue };
                let start = *address - self.device.memory.address(id);
                let changes = differences(bytes, &now).into_iter();
                written
                    .extend(changes.map(|it| (id, start + it.start as u64..start + it.end as u64)));
                self.device.memory.buffer_mut(id).bytes[start as usize..][..now.len()]
                    .copy_from_slice(&now);
                *bytes = now;
            }
        }
        written.into_iter().for_each(|(id, bytes)| _ = self.check_touch(frames, id, bytes, true));
    }

    /// Gives the program those of the copied bytes that the device has changed, and no others.
    fn return_copied(&mut self) {
        for (&id, parts) in &mut self.mappings.copied {
            for Copied { address, bytes } in parts {
                let start = (*address - self.device.memory.address(id)) as usize;
                let now = &self.device.memory.buffer(id).bytes[start..][..bytes.len()];
                for changed in differences(bytes, now) {
                    // If this fails, the program has given the memory up.
                    let _ = self.link.write(*address + changed.start as u64, &now[changed]);
                }
                bytes.copy_from_slice(now);
            }
        }
    }

    /// Runs `work`, which may read and write any buffer.
    pub(super) fn with_memory<T>(
        &mut self,
        frames: &Frames,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.fetch_copied(frames);
        let result = work(self);
        self.return_copied();
        result
    }

    /// The same for running a launch, during which the program can be given no order. Its other threads
    /// stand still, since a tool may run the launch several times, and undo its writes in between.
    pub(super) fn with_memory_alone<T>(
        &mut self,
        frames: &Frames,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.with_memory(frames, |this| {
            let process = this.link.process();
            let _paused =
                (!this.mappings.is_empty() && process.threads() > 1).then(|| process.pause());
            work(this)
        })
    }

    /// Where the emulator has some bytes of the program's, if they are all in one mapped buffer.
    fn mapped_at(&self, address: u64, length: usize) -> Option<(BufferId, Range<usize>)> {
        let (id, offset) = self.device.memory.locate(address)?;
        let start = usize::try_from(offset)
            .ok()
            .filter(|_| self.mappings.has(id) && !self.mappings.is_padding(id, address))?;
        let end = start.checked_add(length)?;
        (end <= self.device.memory.buffer(id).bytes.len()).then_some((id, start..end))
    }

    /// Reads a call's argument. In the program, the page may be protected.
    pub(super) fn read_host(&mut self, address: u64, length: usize) -> Option<Vec<u8>> {
        let Some((id, bytes)) = self.mapped_at(address, length) else {
            return self.link.read_vec(address, length);
        };
        let frames = self.latest_call;
        self.fetch_copied(&frames);
        self.check_touch(&frames, id, bytes.start as u64..bytes.end as u64, false);
        Some(self.device.memory.buffer(id).bytes[bytes].to_vec())
    }

    /// The same for writing a call's result.
    pub(super) fn write_host(&mut self, address: u64, value: &[u8]) -> bool {
        let Some((id, bytes)) = self.mapped_at(address, value.len()) else {
            return self.link.write(address, value);
        };
        let frames = self.latest_call;
        self.check_touch(&frames, id, bytes.start as u64..bytes.end as u64, true);
        self.with_memory(&frames, |this| {
            this.device.memory.buffer_mut(id).bytes[bytes].copy_from_slice(value)
        });
        true
    }
}
