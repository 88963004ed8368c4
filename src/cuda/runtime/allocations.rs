//! Device, managed and pinned memory: allocating it, freeing it, and telling which it is.

use std::collections::{BTreeMap, BTreeSet};

use warpstep_isa::Type;

use super::calls::calls;
use super::memory_kind::Kind;
use super::order::Stream;
use super::queue::Task;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::{Diagnostic, plural};
use crate::base::limits;
use crate::base::show::counted;
use crate::engine::{Buffer, BufferId, Finding, FindingKind};

const PITCH_ALIGNMENT: u64 = 512;
const LEAKS_SHOWN: usize = 10;
/// No GPU has more, so a larger allocation does not fail by any limit of the emulator's.
const LARGEST_GPU: u64 = 1 << 40;
/// The flag of pinned memory that a kernel can use, which all of it can.
const MAPPED: u32 = 2;

pub struct Allocation {
    pub kind: Kind,
    pub bytes: u64,
    /// `None` for a module's variable.
    pub made: Option<Frames>,
    pub freed: Option<Frames>,
    /// The call of `cudaFreeAsync`, whose turn may not have come yet.
    freed_later: Option<Frames>,
    /// Those that pinned or registered memory was made with.
    flags: u32,
    /// For stream-ordered memory.
    pool: Option<u64>,
}

#[derive(Default)]
pub struct Allocations {
    pub all: BTreeMap<BufferId, Allocation>,
    /// Those that the program has made, and has not freed.
    live: BTreeSet<BufferId>,
}

calls! {
    enum AllocationCall {
        "cudaMalloc" => Malloc { result: u64, bytes: u64 },
        "cudaMallocAsync" => MallocAsync { result: u64, bytes: u64, stream: u64 },
        "cudaMallocFromPoolAsync" => MallocFromPool { result: u64, bytes: u64, pool: u64, stream: u64 },
        "cudaMallocManaged" => MallocManaged { result: u64, bytes: u64, flags: u32 },
        "cudaMallocHost" => MallocHost { result: u64, bytes: u64 },
        "cudaHostAlloc" => HostAlloc { result: u64, bytes: u64, flags: u32 },
        "cudaMallocPitch" => MallocPitch {
            result: u64, pitch_result: u64, width: u64, height: u64,
        },
        "cudaFree" | "cudaFreeHost" => Free { address: u64 },
        "cudaFreeAsync" => FreeAsync { address: u64, stream: u64 },
        "cudaHostRegister" => Register { address: u64, bytes: u64, flags: u32 },
        "cudaHostUnregister" => Unregister { address: u64 },
        "cudaHostGetDevicePointer" => DevicePointer { result: u64, address: u64 },
        "cudaHostGetFlags" => Flags { result: u64, address: u64 },
        "cudaPointerGetAttributes" => Attributes { result: u64, address: u64 },
        "cudaMemAdvise" => Advise { address: u64 },
        "cudaMemPrefetchAsync" => Prefetch { address: u64 },
        "cudaMemGetInfo" => Info { free_result: u64, total_result: u64 },
        "cudaGetSymbolAddress" => SymbolAddress { result: u64, symbol: u64 },
        "cudaGetSymbolSize" => SymbolSize { result: u64, symbol: u64 },
    }
}

impl Runtime<'_> {
    pub(super) fn allocation_call(&mut self, call: &Call) -> Option<Answer> {
        AllocationCall::decode(&call.name, &call.words)
            .map(|it| self.answer_of_allocation(call, it))
    }

    fn answer_of_allocation(&mut self, call: &Call, decoded: AllocationCall) -> Answer {
        use AllocationCall::*;
        match decoded {
            MallocManaged { flags: 0 | 3.., .. }
            | HostAlloc { flags: 8.., .. }
            | Register { flags: 16.., .. } => Err(Error::INVALID_VALUE),
            Malloc { result, bytes } => {
                self.allocate(call, result, (Kind::Device, 0), bytes).map(drop)
            }
            MallocAsync { result, bytes, stream } => {
                self.allocate_async(call, result, bytes, self.pools.current, stream)
            }
            MallocFromPool { result, bytes, pool, stream } => {
                self.allocate_async(call, result, bytes, pool, stream)
            }
            MallocManaged { result, bytes, .. } => {
                self.allocate(call, result, (Kind::Managed, 0), bytes).map(drop)
            }
            MallocHost { result, bytes } => {
                self.allocate(call, result, (Kind::Pinned, 0), bytes).map(drop)
            }
            HostAlloc { result, bytes, flags } => {
                self.allocate(call, result, (Kind::Pinned, flags), bytes).map(drop)
            }
            MallocPitch { result, pitch_result, width, height } => {
                let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
                self.put(pitch_result, if height == 0 { 0 } else { pitch })?;
                self.allocate(call, result, (Kind::Device, 0), pitch.saturating_mul(height))
                    .map(drop)
            }
            Free { address: 0 } => Ok(()),
            // Stream-ordered memory is freed at once, whatever may still be using it.
            Free { address } if self.live_at(address).is_some_and(|it| it.pool.is_some()) => {
                let id = self.freeable(call, address)?;
                let apart =
                    Stream::Created { handle: self.streams.new_handle(), is_blocking: false };
                let done = self.enqueue(call, apart, Task::Free(id));
                self.finish_with_wait(call, done, false)
            }
            Free { address } => {
                self.synchronize()?;
                let id = self.freeable(call, address)?;
                self.release(id, call.frames);
                Ok(())
            }
            FreeAsync { address, stream } => {
                let stream = self.stream(call, stream)?;
                if address != 0 {
                    let id = self.freeable(call, address)?;
                    self.allocations
                        .all
                        .entry(id)
                        .and_modify(|it| it.freed_later = Some(call.frames));
                    self.enqueue(call, stream, Task::Free(id));
                }
                Ok(())
            }
            Register { address, bytes, flags } => self.register(call, address, bytes, flags),
            Unregister { address } => {
                let id = self.registered_at(address).ok_or(Error::NOT_REGISTERED)?;
                self.synchronize()?;
                self.release(id, call.frames);
                Ok(())
            }
            DevicePointer { result, address } => match self.live_at(address).map(|it| it.kind) {
                Some(Kind::Device) | None => Err(Error::INVALID_VALUE),
                Some(_) => self.put(result, address),
            },
            Flags { result, address } => match self.live_at(address) {
                Some(it @ Allocation { kind: Kind::Pinned | Kind::Registered, .. }) => {
                    self.put(result, it.flags | MAPPED)
                }
                _ => Err(Error::INVALID_VALUE),
            },
            Attributes { result, address } => {
                let (kind, device, host) = match self.live_at(address).map(|it| it.kind) {
                    Some(Kind::Device) => (2, address, 0),
                    Some(Kind::Managed) => (3, address, address),
                    Some(Kind::Pinned | Kind::Registered) => (1, address, address),
                    None => (u64::from(-2_i32 as u32) << 32, 0, address),
                };
                self.put(result, [kind, device, host])
            }
            // Hints about where pages lie, which change no result.
            Advise { address } | Prefetch { address }
                if self.live_at(address).is_none_or(|it| it.kind != Kind::Managed) =>
            {
                Err(Error::INVALID_VALUE)
            }
            Advise { .. } => Ok(()),
            Prefetch { .. } => {
                // The second version, which is the only one from CUDA 13 on, has flags before its stream.
                let has_flags = call.is_second_version || self.toolkit >= 13;
                let stream = self.stream(call, call.words[3 + usize::from(has_flags)])?;
                self.enqueue(call, stream, Task::Hint);
                Ok(())
            }
            Info { free_result, total_result } => {
                let free = limits::GLOBAL_BYTES - self.device.memory.allocated();
                let answers = [(free_result, free), (total_result, limits::GLOBAL_BYTES)];
                answers
                    .into_iter()
                    .filter(|(at, _)| *at != 0)
                    .try_for_each(|(at, bytes)| self.put(at, bytes))
            }
            SymbolAddress { result, symbol } => {
                let id = self.symbol(call, symbol)?;
                self.put(result, self.device.memory.address(id))
            }
            SymbolSize { result, symbol } => {
                let id = self.symbol(call, symbol)?;
                self.put(result, self.allocations.all[&id].bytes)
            }
        }
    }

    /// The allocation that an address is in or near, even a freed one, and the offset in it.
    pub(super) fn allocation_at(&self, address: u64) -> Option<(BufferId, &Allocation, i64)> {
        let (id, offset) = self.device.memory.locate(address)?;
        (!self.mappings.is_padding(id, address)).then_some(())?;
        Some((id, self.allocations.all.get(&id)?, offset))
    }

    fn live_at(&self, address: u64) -> Option<&Allocation> {
        let (_, it, offset) = self.allocation_at(address)?;
        (it.freed.is_none() && (0..it.bytes as i64).contains(&offset)).then_some(it)
    }

    pub(super) fn is_on_heap(&self, address: u64) -> bool {
        self.device.memory.heap().is_some_and(|heap| heap.find(address).is_some())
    }

    pub(super) fn name_of(&self, id: BufferId) -> &str {
        &self.device.memory.buffer(id).name
    }

    /// That of the variable which the call's line allocates for, if it shows one.
    pub(super) fn new_name(&mut self, call: &Call) -> String {
        let named =
            self.lines.caller(&call.frames).and_then(|span| self.lines.allocated_name(span));
        named.unwrap_or_else(|| format!("allocation{}", self.allocations.all.len() + 1))
    }

    /// Says so if a GPU might have had the room.
    pub(super) fn out_of_memory(&mut self, call: &Call, bytes: u64, why: &str) -> Error {
        self.causes.allocation_failed(call, bytes);
        if bytes <= LARGEST_GPU {
            let message = format!(
                "{} of {} fails by a limit of the emulator",
                call.name,
                counted(bytes, "byte")
            );
            let note = "the program is given cudaErrorMemoryAllocation, where a GPU may have room";
            self.warn(&call.frames, Diagnostic::new(message).note(why).note(note));
        }
        Error::OUT_OF_MEMORY
    }

    /// No bytes make no buffer, and a null pointer.
    fn allocate(
        &mut self,
        call: &Call,
        result: u64,
        (kind, flags): (Kind, u32),
        bytes: u64,
    ) -> Answer<Option<BufferId>> {
        self.put(result, 0_u64)?;
        if bytes == 0 {
            self.causes.allocation_failed(call, 0);
            return Ok(None);
        }
        let name = self.new_name(call);
        let id = self
            .new_buffer(name, kind, bytes)
            .map_err(|why| self.out_of_memory(call, bytes, &why))?;
        self.adopt(id, kind, Some(call.frames), flags);
        self.put(result, self.device.memory.address(id)).map(|()| Some(id))
    }

    fn new_buffer(&mut self, name: String, kind: Kind, size: u64) -> Result<BufferId, String> {
        let memory = &mut self.device.memory;
        let (shape, bytes) = (vec![size], memory.zeroed(size)?.into());
        // The host's writes to the others cannot be seen, so they count as initialised.
        let initialized = kind != Kind::Device;
        let id = memory.allocate(Buffer { name, element: Type::B8, shape, bytes, initialized })?;
        if kind != Kind::Device {
            let shared = memory.move_into_host_range(id).and_then(|()| self.share(id, &[]));
            shared.inspect_err(|_| self.device.memory.release(id))?;
        }
        Ok(id)
    }

    fn allocate_async(
        &mut self,
        call: &Call,
        result: u64,
        bytes: u64,
        pool: u64,
        stream: u64,
    ) -> Answer {
        let stream = self.stream(call, stream)?;
        self.pools.has(pool).then_some(()).ok_or(Error::INVALID_VALUE)?;
        if let Some(id) = self.allocate(call, result, (Kind::Device, 0), bytes)? {
            self.allocations.all.entry(id).and_modify(|it| it.pool = Some(pool));
            self.pools.count(pool, bytes as i64);
            self.enqueue(call, stream, Task::Allocate(id));
        }
        Ok(())
    }

    /// Takes note of a new buffer.
    pub(super) fn adopt(&mut self, id: BufferId, kind: Kind, made: Option<Frames>, flags: u32) {
        let bytes = self.device.memory.buffer(id).bytes.len() as u64;
        self.allocations.all.insert(
            id,
            Allocation { kind, bytes, made, freed: None, freed_later: None, flags, pool: None },
        );
        self.allocations.live.extend(made.map(|_| id));
    }

    /// The allocation that starts at this address, if this call may free it.
    fn freeable(&mut self, call: &Call, address: u64) -> Answer<BufferId> {
        let name = &call.name;
        let (message, earlier) = match self.allocation_at(address) {
            Some((id, it, offset))
                if let Some(made) = it.made.filter(|_| it.kind != Kind::Registered) =>
            {
                match (it.freed.or(it.freed_later), self.name_of(id)) {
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
                    _ => return Ok(id),
                }
            }
            _ if self.is_on_heap(address) => (
                format!(
                    "{name} is given memory from a kernel's `malloc`, which only a kernel can free"
                ),
                None,
            ),
            _ => (format!("{name} is given memory that CUDA did not allocate"), None),
        };
        let mut wrong = Diagnostic::new(message);
        wrong.help = earlier.is_none().then(|| self.extra_ampersand(address)).flatten();
        self.blame(FindingKind::InvalidFree, &call.frames, wrong, earlier.as_slice());
        Err(Error::INVALID_VALUE)
    }

    /// The address is never used again, so a later use is always caught.
    pub(super) fn release(&mut self, id: BufferId, frames: Frames) {
        if let Some(&Allocation { pool: Some(pool), bytes, freed: None, .. }) =
            self.allocations.all.get(&id)
        {
            self.pools.count(pool, -(bytes as i64));
        }
        self.unshare(id);
        self.causes.forget(id);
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
    }

    pub(super) fn report_leaks(&mut self) {
        let mut by_call = indexmap::IndexMap::<_, (BufferId, u64, u64)>::new();
        for (id, made, bytes) in
            self.live().filter(|(id, ..)| self.allocations.all[id].kind != Kind::Registered)
        {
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
        self.report_heap_leak();
    }

    /// It is told at the oldest allocation that is left.
    fn report_heap_leak(&mut self) {
        let left: Vec<_> =
            self.device.memory.heap().into_iter().flat_map(|heap| heap.live().copied()).collect();
        let Some(oldest) = left.first().filter(|_| self.executor.checks()) else { return };
        let bytes: u64 = left.iter().map(|it| u64::from(it.bytes)).sum();
        let mut leak =
            Diagnostic::at(oldest.made, "memory from `malloc` or `new` in a kernel is never freed")
                .note(format!(
                    "{} in {}",
                    counted(bytes, "byte"),
                    plural(left.len(), "allocation")
                ));
        leak.is_warning = true;
        self.lines.sources.restate(&mut leak);
        self.add(Finding::new(FindingKind::Leak, leak, &self.lines.sources));
    }
}
