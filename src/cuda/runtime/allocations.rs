//! Device, managed and pinned memory.
//!
//! The last two have one address for host and device, and a copy in each process. The program's is
//! the true one, except during a launch that can reach it.

use std::collections::{BTreeMap, BTreeSet};

use warpstep_isa::Type;

use super::calls::calls;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::{Diagnostic, plural};
use crate::base::limits;
use crate::base::show::counted;
use crate::engine::{Buffer, BufferId, FindingKind, Pages};

const PITCH_ALIGNMENT: u64 = 512;
const LEAKS_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
}

pub struct Allocation {
    pub kind: Kind,
    pub bytes: u64,
    /// `None` for a module's variable.
    pub made: Option<Frames>,
    pub freed: Option<Frames>,
}

#[derive(Default)]
pub struct Allocations {
    pub all: BTreeMap<BufferId, Allocation>,
    /// The live ones that the host has a copy of, and whose addresses have reached the device.
    /// Only these are copied for a launch.
    reachable: BTreeSet<BufferId>,
    /// The other live ones that the host has a copy of.
    unreachable: BTreeSet<BufferId>,
    /// Those that the program has made, and has not freed.
    live: BTreeSet<BufferId>,
    /// Host memory that was pinned where it lay: its start and its length.
    registered: BTreeMap<u64, u64>,
}

calls! {
    enum AllocationCall {
        "cudaMalloc" => Malloc { result: u64, bytes: u64 },
        "cudaMallocAsync" => MallocAsync { result: u64, bytes: u64, stream: u64 },
        "cudaMallocManaged" => MallocManaged { result: u64, bytes: u64 },
        "cudaMallocHost" | "cudaHostAlloc" => MallocHost { result: u64, bytes: u64 },
        "cudaMallocPitch" => MallocPitch {
            result: u64, pitch_result: u64, width: u64, height: u64,
        },
        "cudaFree" | "cudaFreeHost" => Free { address: u64 },
        "cudaFreeAsync" => FreeAsync { address: u64, stream: u64 },
        "cudaHostRegister" => Register { address: u64, bytes: u64 },
        "cudaHostUnregister" => Unregister { address: u64 },
        "cudaHostGetDevicePointer" => DevicePointer { result: u64, address: u64 },
        "cudaPointerGetAttributes" => Attributes { result: u64, address: u64 },
        "cudaMemPrefetchAsync" | "cudaMemAdvise" => Advise { address: u64 },
        "cudaStreamAttachMemAsync" => Attach { stream: u64 },
        "cudaMemGetInfo" => Info { free_result: u64, total_result: u64 },
    }
}

impl Runtime<'_> {
    pub(super) fn allocation_call(&mut self, call: &Call) -> Option<Answer> {
        use AllocationCall::*;
        Some(match AllocationCall::decode(&call.name, &call.words)? {
            Malloc { result, bytes } => self.allocate(call, result, Kind::Device, bytes),
            MallocAsync { result, bytes, stream } => {
                self.stream(stream).and_then(|()| self.allocate(call, result, Kind::Device, bytes))
            }
            MallocManaged { result, bytes } => self.allocate(call, result, Kind::Managed, bytes),
            MallocHost { result, bytes } => self.allocate(call, result, Kind::Pinned, bytes),
            MallocPitch { result, pitch_result, width, height } => {
                let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
                let bytes = pitch.saturating_mul(height);
                self.put(pitch_result, pitch)
                    .and_then(|()| self.allocate(call, result, Kind::Device, bytes))
            }
            Free { address } => self.synchronize().and_then(|()| self.free(call, address)),
            FreeAsync { address, stream } => {
                self.stream(stream).and_then(|()| self.free(call, address))
            }
            Register { address, bytes } => match self.allocations.registered.insert(address, bytes)
            {
                Some(_) => Err(Error::ALREADY_REGISTERED),
                None => Ok(()),
            },
            Unregister { address } => {
                self.allocations.registered.remove(&address).map(drop).ok_or(Error::NOT_REGISTERED)
            }
            DevicePointer { result, address } => match self.kind_at(address) {
                Some(Kind::Pinned | Kind::Managed) => self.put(result, address),
                _ if self.is_registered(address) => {
                    let why = "device access to memory from `cudaHostRegister` is not supported";
                    self.refuse(call, Diagnostic::new(why))
                }
                _ => Err(Error::INVALID_VALUE),
            },
            Attributes { result, address } => {
                let (kind, device, host) = match self.kind_at(address) {
                    Some(Kind::Device) => (2, address, 0),
                    Some(Kind::Managed) => (3, address, address),
                    Some(Kind::Pinned) => (1, address, address),
                    None if self.is_registered(address) => (1, 0, address),
                    None => (u64::from(-2_i32 as u32) << 32, 0, address),
                };
                self.put(result, [kind, device, host])
            }
            // Hints about where pages lie, which change no result.
            Advise { address } if self.kind_at(address) == Some(Kind::Managed) => Ok(()),
            Advise { .. } => Err(Error::INVALID_VALUE),
            Attach { stream } => self.stream(stream),
            Info { free_result, total_result } => {
                let free = limits::GLOBAL_BYTES - self.device.memory.allocated();
                self.put(free_result, free)
                    .and_then(|()| self.put(total_result, limits::GLOBAL_BYTES))
            }
        })
    }

    fn is_registered(&self, address: u64) -> bool {
        let below = self.allocations.registered.range(..=address).next_back();
        below.is_some_and(|(start, length)| address - start < *length)
    }

    /// The allocation that an address is in or near, even a freed one, and the offset in it.
    pub(super) fn allocation_at(&self, address: u64) -> Option<(BufferId, &Allocation, i64)> {
        let (id, offset) = self.device.memory.locate(address)?;
        Some((id, self.allocations.all.get(&id)?, offset))
    }

    fn kind_at(&self, address: u64) -> Option<Kind> {
        let (_, it, offset) = self.allocation_at(address)?;
        (it.freed.is_none() && (0..it.bytes as i64).contains(&offset)).then_some(it.kind)
    }

    pub(super) fn name_of(&self, id: BufferId) -> &str {
        &self.device.memory.buffer(id).name
    }

    fn allocate(&mut self, call: &Call, result: u64, kind: Kind, bytes: u64) -> Answer {
        self.put(result, 0_u64)?;
        if bytes == 0 {
            return Ok(());
        }
        let named =
            self.lines.caller(&call.frames).and_then(|span| self.lines.allocated_name(span));
        let name = named.unwrap_or_else(|| format!("allocation{}", self.allocations.all.len() + 1));
        let memory = &mut self.device.memory;
        let contents = memory.zeroed(bytes).map_err(|_| Error::OUT_OF_MEMORY)?;
        // The host's writes to the others cannot be seen, so they count as initialised.
        let buffer = Buffer {
            name,
            element: Type::B8,
            shape: vec![bytes],
            bytes: contents.into(),
            initialized: kind != Kind::Device,
        };
        let id = memory.allocate(buffer).map_err(|_| Error::OUT_OF_MEMORY)?;
        if kind != Kind::Device {
            memory.move_into_host_range(id).map_err(|_| Error::OUT_OF_MEMORY)?;
        }
        self.adopt(id, kind, Some(call.frames))?;
        self.put(result, self.device.memory.address(id))
    }

    /// Takes note of a new buffer, and gives the program its copy if it is to have one.
    pub(super) fn adopt(&mut self, id: BufferId, kind: Kind, made: Option<Frames>) -> Answer {
        let address = self.device.memory.address(id);
        let bytes = self.device.memory.buffer(id).bytes.len();
        if kind != Kind::Device {
            self.link.map(address, bytes).then_some(()).ok_or(Error::OUT_OF_MEMORY)?;
            let Allocations { reachable, unreachable, .. } = &mut self.allocations;
            // Code can name a module's variable.
            if made.is_none() { reachable } else { unreachable }.insert(id);
        }
        let allocation = Allocation { kind, bytes: bytes as u64, made, freed: None };
        self.allocations.all.insert(id, allocation);
        self.allocations.live.extend(made.map(|_| id));
        Ok(())
    }

    fn free(&mut self, call: &Call, address: u64) -> Answer {
        let name = &call.name;
        let (message, earlier) = match self.allocation_at(address) {
            _ if address == 0 => return Ok(()),
            Some((id, it, offset)) if let Some(made) = it.made => {
                match (it.freed, self.name_of(id)) {
                    (Some(freed), buffer) => {
                        (format!("`{buffer}` is freed twice"), Some((freed, "first freed here")))
                    }
                    (_, buffer) if offset != 0 => (
                        format!(
                            "{name} is given an address {offset} bytes from the start of `{buffer}`"
                        ),
                        Some((made, "allocated here")),
                    ),
                    (_, buffer) if (it.kind == Kind::Pinned) != (name == "cudaFreeHost") => {
                        let right =
                            if it.kind == Kind::Pinned { "cudaFreeHost" } else { "cudaFree" };
                        (
                            format!("`{buffer}` must be freed with {right}"),
                            Some((made, "allocated here")),
                        )
                    }
                    _ => {
                        self.release(id, call.frames);
                        return Ok(());
                    }
                }
            }
            _ => (format!("{name} is given memory that CUDA did not allocate"), None),
        };
        self.blame(
            FindingKind::InvalidFree,
            &call.frames,
            Diagnostic::new(message),
            earlier.as_slice(),
        );
        Err(Error::INVALID_VALUE)
    }

    /// The address is never used again, so a later use is always caught.
    fn release(&mut self, id: BufferId, frames: Frames) {
        if self.allocations.reachable.remove(&id) || self.allocations.unreachable.remove(&id) {
            self.link
                .unmap(self.device.memory.address(id), self.device.memory.buffer(id).bytes.len());
        }
        self.device.memory.release(id);
        self.allocations.live.remove(&id);
        self.allocations.all.entry(id).and_modify(|it| it.freed = Some(frames));
    }

    fn live(&self) -> impl Iterator<Item = (BufferId, Frames, u64)> {
        let live = self.allocations.live.iter().map(|id| (id, &self.allocations.all[id]));
        live.filter_map(|(&id, it)| Some((id, it.made?, it.bytes)))
    }

    pub(super) fn release_all(&mut self, call: &Call) {
        self.live()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|(id, ..)| self.release(id, call.frames));
        self.allocations.registered.clear();
    }

    pub(super) fn report_leaks(&mut self) {
        let mut by_call = indexmap::IndexMap::<_, (BufferId, u64, u64)>::new();
        for (id, made, bytes) in self.live() {
            let (_, count, all) = by_call.entry(made).or_insert((id, 0, 0));
            *count += 1;
            *all += bytes;
        }
        for (made, (id, count, bytes)) in by_call.into_iter().take(LEAKS_SHOWN) {
            let mut leak = Diagnostic::new(format!("`{}` is never freed", self.name_of(id)));
            leak.is_warning = true;
            self.blame(
                FindingKind::Leak,
                &made,
                leak.note(format!("{} in {}", counted(bytes, "byte"), plural(count, "allocation"))),
                &[],
            );
        }
    }

    /// These bytes go to the device, and with them any addresses that they hold. Returns the
    /// allocations that launches can reach only from now on.
    pub(super) fn note_addresses(&mut self, bytes: &[u8]) -> Vec<BufferId> {
        let Allocations { reachable, unreachable, .. } = &mut self.allocations;
        if unreachable.is_empty() {
            return Vec::new();
        }
        let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let named = words.filter_map(|word| Some(self.device.memory.locate(word)?.0));
        let reached: Vec<_> = named.filter(|id| unreachable.remove(id)).collect();
        reachable.extend(&reached);
        reached
    }

    /// Fetches the host's copy of all that a launch can reach, and says whether there is any.
    pub(super) fn fetch_mapped(&mut self) -> bool {
        let mut pending = Vec::from_iter(self.allocations.reachable.iter().copied());
        while let Some(id) = pending.pop() {
            let memory = &mut self.device.memory;
            // If this fails, the program has ended.
            let _ = self.link.read(memory.address(id), &mut memory.buffer_mut(id).bytes);
            let bytes = memory.buffer(id).bytes.clone();
            self.executor.host_wrote(memory, id, 0..bytes.len());
            pending.extend(self.note_addresses(&bytes));
        }
        !self.allocations.reachable.is_empty()
    }

    /// Writes back only what the launch changed, as other host threads may change the rest. Changes
    /// in pages that follow each other go in one piece.
    pub(super) fn return_mapped(&mut self, before: &Pages) {
        let memory = &self.device.memory;
        let is_mapped = |(id, ..): &(BufferId, _, _)| self.allocations.reachable.contains(id);
        let mut changes = Vec::new();
        for (id, page, old) in before.iter().filter(is_mapped) {
            let pairs = old.iter().zip(&memory.buffer(id).bytes[page.clone()]);
            let differs = |(old, new): (&u8, &u8)| old != new;
            let ends = pairs.clone().position(differs).zip(pairs.clone().rposition(differs));
            changes.extend(ends.map(|(first, last)| (id, page.clone(), first, last)));
        }
        changes.sort_unstable_by_key(|(id, page, ..)| (*id, page.start));
        for piece in changes.chunk_by(|a, b| (a.0, a.1.end) == (b.0, b.1.start)) {
            let ((id, first_page, first, _), (_, last_page, _, last)) =
                (&piece[0], &piece[piece.len() - 1]);
            let (start, end) = (first_page.start + first, last_page.start + last);
            let bytes = &memory.buffer(*id).bytes[start..=end];
            let _ = self.link.write(memory.address(*id) + start as u64, bytes);
        }
    }
}
