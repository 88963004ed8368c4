//! Global memory: buffers and module variables, which outlive a launch.
//!
//! Buffers lie a terabyte apart. Shared, const and local arrays lie a megabyte apart, in their 32-bit
//! spaces. So the high bits of an address name its array, and one comparison checks it to the byte.
//! An access that runs off an array lands in no other, and its finding can say which array it left.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use rustc_hash::FxHashMap;
use warpstep_isa::{Space, Type};

use super::bytes::Bytes;
use super::heap::Heap;
use super::journal::{Journals, Pages};
use super::prefix_sums::PrefixSums;
use crate::base::counters::LINE_BYTES;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::engine::results::event::BufferId;
use crate::ir::{FunctionId, Module, Value, VariableId, demangle};

const SLOT_BITS: u32 = 40;
const FIRST_SLOT: u64 = 256;
/// An array in a 32-bit space has a slot of this size, and starts past its middle.
pub const SHORT_SLOT_BITS: u32 = 20;
pub const SHORT_SLOTS: usize = (1 << (32 - SHORT_SLOT_BITS)) - 1;
/// Addresses that a host process can map too, and that Linux leaves free.
const HOST_RANGE: Range<u64> = 1 << 45..1 << 46;
/// There is this much unmapped room on either side of a buffer in that range.
const HOST_GUARD: u64 = 8 << 20;
/// More would reach the addresses of functions and of other spaces.
const MOST_BUFFERS: usize = 1 << 22;
const FIRST_FUNCTION: u64 = 0x6f << 56;
const FUNCTION_BYTES: u64 = 16;

#[derive(Clone, Debug)]
pub struct Buffer {
    /// Once it is in a [`Memory`], only [`Memory::rename`] may change this.
    pub name: String,
    pub element: Type,
    pub shape: Vec<u64>,
    pub bytes: Bytes,
    /// False where the zeros only stand in for memory that nothing has written.
    pub initialized: bool,
}

#[derive(Clone, Default)]
pub struct Memory {
    pub buffers: Vec<Buffer>,
    /// How many functions the modules so far have.
    functions: u64,
    /// The buffer in each slot of const space.
    constants: Vec<BufferId>,
    /// The buffers in the host range, with their addresses. Both ascend.
    host_range: Vec<(BufferId, Range<u64>)>,
    /// The buffers that stand for a host process's own memory: each one's address, and where it ends.
    aliases: FxHashMap<BufferId, Range<u64>>,
    /// The same buffers, by their ends.
    alias_ends: BTreeMap<u64, BufferId>,
    /// Only a device whose modules call `malloc` has one.
    heap: Option<Heap>,
    allocated: u64,
    /// The buffers of each name, the newest last.
    names: FxHashMap<String, Vec<BufferId>>,
    /// How many cache lines each buffer takes.
    lines: PrefixSums,
    journals: Journals,
}

#[inline(always)]
fn slot_address(id: BufferId) -> u64 {
    ((u64::from(id.0) + FIRST_SLOT) << SLOT_BITS) + (1 << (SLOT_BITS - 1))
}

fn lines_of(bytes: &[u8]) -> u32 {
    bytes.len().div_ceil(LINE_BYTES as usize) as u32
}

/// The address in a 32-bit space of the byte at `offset` of the array in `slot`.
pub fn short_address(slot: usize, offset: u32) -> u32 {
    ((slot as u32 + 1) << SHORT_SLOT_BITS) + (1 << (SHORT_SLOT_BITS - 1)) + offset
}

/// The inverse of [`short_address`]; the offset may be negative.
#[inline(always)]
pub fn short_slot(address: u32) -> (usize, i32) {
    let offset = (address & ((1 << SHORT_SLOT_BITS) - 1)) as i32 - (1 << (SHORT_SLOT_BITS - 1));
    (((address >> SHORT_SLOT_BITS) as usize).wrapping_sub(1), offset)
}

/// Where one module's variables and functions are.
#[derive(Clone, Default)]
pub struct ModuleAddresses {
    /// For each global and const variable: its buffer, and its address in its own space.
    variables: Vec<Option<(BufferId, u64)>>,
    first_function: u64,
}

impl ModuleAddresses {
    pub fn buffer(&self, id: VariableId) -> Option<BufferId> {
        self.variables[id.index()].map(|(buffer, _)| buffer)
    }

    pub fn variable(&self, id: VariableId) -> Option<u64> {
        self.variables[id.index()].map(|(_, address)| address)
    }

    pub fn function(&self, id: FunctionId) -> u64 {
        self.first_function + u64::from(id.0) * FUNCTION_BYTES
    }

    /// The inverse of [`Self::function`]. The module may have no such function.
    pub fn function_at(&self, address: u64) -> Option<FunctionId> {
        let offset = address.checked_sub(self.first_function)?;
        let index = offset.is_multiple_of(FUNCTION_BYTES).then_some(offset / FUNCTION_BYTES)?;
        u32::try_from(index).ok().map(FunctionId)
    }
}

impl Memory {
    /// Gives a module's variables their initial values, and its functions their addresses.
    pub fn add_module(
        &mut self,
        module: &Module,
        is_in_host_range: &dyn Fn(VariableId) -> bool,
    ) -> Fallible<ModuleAddresses> {
        let mut addresses = ModuleAddresses {
            variables: vec![None; module.variables.len()],
            first_function: FIRST_FUNCTION + self.functions * FUNCTION_BYTES,
        };
        self.functions += module.functions.len() as u64;
        for (index, variable) in module.variables.iter().enumerate() {
            let (Space::Global | Space::Const, Some(size)) = (variable.space, variable.bytes)
            else {
                continue;
            };
            let fail = |why: String| Diagnostic::at(variable.span, why);
            let mut bytes = self.zeroed(size).map_err(fail)?;
            bytes[..variable.initial.len()].copy_from_slice(&variable.initial);
            let name = demangle(&variable.name);
            let element = variable.element;
            let shape = vec![size / u64::from(element.bytes())];
            let id = self
                .allocate(Buffer { name, element, shape, bytes: bytes.into(), initialized: true })
                .map_err(fail)?;
            if is_in_host_range(VariableId(index as u32)) {
                self.move_into_host_range(id).map_err(fail)?;
            }
            let mut address = self.address(id);
            if variable.space == Space::Const {
                if self.constants.len() == SHORT_SLOTS {
                    return Err(fail(format!("there are more than {SHORT_SLOTS} const variables")));
                }
                address = short_address(self.constants.len(), 0).into();
                self.constants.push(id);
            }
            addresses.variables[index] = Some((id, address));
        }
        self.relocate(module, &addresses)?;
        if self.heap.is_none() && module.declares_malloc() {
            self.make_heap(limits::HEAP_BYTES).map_err(Diagnostic::new)?;
        }
        Ok(addresses)
    }

    fn relocate(&mut self, module: &Module, addresses: &ModuleAddresses) -> Fallible<()> {
        for (index, variable) in module.variables.iter().enumerate() {
            let Some((buffer, _)) = addresses.variables[index] else { continue };
            for relocation in &variable.relocations {
                let address = match relocation.target {
                    Value::Function(id) => Some(addresses.function(id)),
                    Value::Variable { id, offset, generic } => {
                        addresses.variable(id).map(|address| {
                            let window =
                                if generic { module.variable(id).space.window() } else { 0 };
                            (window + address).wrapping_add_signed(offset)
                        })
                    }
                    _ => None,
                };
                let address = address.ok_or_else(|| {
                    Diagnostic::at(
                        variable.span,
                        "an initial value can only point to global or const memory",
                    )
                })?;
                let bytes = &address.to_le_bytes()[relocation.bytes.clone()];
                self.buffer_mut(buffer).bytes[relocation.at..][..bytes.len()]
                    .copy_from_slice(bytes);
            }
        }
        Ok(())
    }

    /// Whether a buffer of this size is within the limits. Ask before making its contents.
    pub fn admits(&self, bytes: u64) -> Result<(), String> {
        if bytes > limits::BUFFER_BYTES {
            Err(format!("{bytes} bytes is too large: {}", limits::BUFFER_RULE))
        } else if self.allocated + bytes > limits::GLOBAL_BYTES {
            Err(format!(
                "this takes global memory past the limit of {} GiB",
                limits::GLOBAL_BYTES >> 30
            ))
        } else if self.buffers.len() == MOST_BUFFERS {
            Err(format!("there have been {MOST_BUFFERS} buffers, which is the limit"))
        } else {
            Ok(())
        }
    }

    /// The contents for a new buffer, if the limits and the host have room.
    pub fn zeroed(&self, bytes: u64) -> Result<Vec<u8>, String> {
        self.admits(bytes)?;
        let zeros = usize::try_from(bytes).ok().and_then(|n| bytemuck::try_zeroed_vec(n).ok());
        zeros.ok_or_else(|| format!("out of memory: the host has no room for {bytes} bytes"))
    }

    pub fn allocate(&mut self, buffer: Buffer) -> Result<BufferId, String> {
        self.admits(buffer.bytes.len() as u64)?;
        let id = BufferId(self.buffers.len() as u32);
        self.allocated += buffer.bytes.len() as u64;
        self.lines.push(lines_of(&buffer.bytes));
        self.names.entry(buffer.name.clone()).or_default().push(id);
        self.buffers.push(buffer);
        Ok(id)
    }

    /// It takes the place of any heap that there was.
    pub fn make_heap(&mut self, size: u64) -> Result<(), String> {
        let (name, bytes) = ("device heap".into(), self.zeroed(size)?.into());
        let buffer =
            Buffer { name, element: Type::B8, shape: vec![size], bytes, initialized: false };
        let heap = Heap::new(self.allocate(buffer)?, size as u32);
        if let Some(old) = self.heap.replace(heap) {
            self.release(old.buffer);
        }
        Ok(())
    }

    pub fn heap(&self) -> Option<&Heap> {
        self.heap.as_ref()
    }

    pub fn is_heap(&self, id: BufferId) -> bool {
        self.heap.as_ref().is_some_and(|heap| heap.buffer == id)
    }

    /// Gives a buffer the address of memory that a host process has already.
    pub fn alias(&mut self, id: BufferId, address: u64) {
        let end = address + self.buffer(id).bytes.len() as u64;
        self.aliases.insert(id, address..end);
        self.alias_ends.insert(end, id);
    }

    /// Gives the newest buffer an address at which a host process can map it.
    pub fn move_into_host_range(&mut self, id: BufferId) -> Result<(), String> {
        let last = self.host_range.last().map_or(HOST_RANGE.start, |(_, range)| range.end);
        let start = last.next_multiple_of(HOST_GUARD) + 2 * HOST_GUARD;
        let end = start + self.buffer(id).bytes.len() as u64;
        (end < HOST_RANGE.end).then_some(()).ok_or("the host's addresses are used up")?;
        self.host_range.push((id, start..end));
        Ok(())
    }

    /// Empties a buffer. Its name stays its own, and so does its address unless that is an alias.
    pub fn release(&mut self, id: BufferId) {
        let bytes = std::mem::take(&mut self.buffer_mut(id).bytes);
        self.allocated -= bytes.len() as u64;
        if let Some(range) = self.aliases.remove(&id) {
            self.alias_ends.remove(&range.end);
        }
        self.lines.subtract(id.0 as usize, lines_of(&bytes));
    }

    /// It becomes the newest buffer with that name.
    pub fn rename(&mut self, id: BufferId, name: String) {
        let old = std::mem::replace(&mut self.buffer_mut(id).name, name.clone());
        self.names.entry(old).or_default().retain(|&other| other != id);
        self.names.entry(name).or_default().push(id);
    }

    /// The cache line that a buffer would start at, if the live ones were packed in their order.
    pub fn first_line(&self, id: BufferId) -> u32 {
        self.lines.before(id.0 as usize)
    }

    pub fn allocated(&self) -> u64 {
        self.allocated
    }

    #[inline(always)]
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0 as usize]
    }

    pub fn buffer_mut(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.buffers[id.0 as usize]
    }

    /// The newest buffer or module variable with this name.
    pub fn find(&self, name: &str) -> Option<BufferId> {
        self.names.get(name)?.last().copied()
    }

    pub fn address(&self, id: BufferId) -> u64 {
        let moved = self.host_range.binary_search_by_key(&id, |(id, _)| *id);
        let range = moved.ok().map(|at| &self.host_range[at].1).or(self.aliases.get(&id));
        range.map_or(slot_address(id), |range| range.start)
    }

    /// The buffer that an address is in or near, and how far it is from that buffer's start.
    #[inline(always)]
    pub fn locate(&self, address: u64) -> Option<(BufferId, i64)> {
        let index = (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT);
        if index >= self.buffers.len() as u64 {
            return self.locate_in_host_range(address);
        }
        let id = BufferId(index as u32);
        Some((id, address.wrapping_sub(slot_address(id)) as i64))
    }

    #[inline(never)]
    fn locate_in_host_range(&self, address: u64) -> Option<(BufferId, i64)> {
        if !HOST_RANGE.contains(&address) {
            let (_, id) = self.alias_ends.range(address.checked_add(1)?..).next()?;
            return Some((*id, address.checked_sub(self.aliases[id].start)? as i64));
        }
        let below = self.host_range.partition_point(|(_, range)| range.end + HOST_GUARD <= address);
        let (id, range) = self.host_range.get(below)?;
        (address >= range.start - HOST_GUARD)
            .then(|| (*id, address.wrapping_sub(range.start) as i64))
    }

    /// The same for an address in const space.
    pub fn locate_constant(&self, address: u32) -> Option<(BufferId, i64)> {
        let (slot, offset) = short_slot(address);
        Some((*self.constants.get(slot)?, offset.into()))
    }
}

/// Going back in time. Only launches' writes are followed, and not those through
/// [`Memory::buffer_mut`].
///
/// These calls nest. A clone goes on with the journals that were open, so it can take the
/// original's place within the call that it was made in.
impl Memory {
    /// Lets a clone take this one's place. What a host process has mapped stays mapped.
    pub fn replace(&mut self, mut clone: Self) {
        for (own, new) in self.buffers.iter_mut().zip(&mut clone.buffers) {
            if let Bytes::Mapped(mapped) = &mut own.bytes {
                mapped.copy_from_slice(&new.bytes);
                std::mem::swap(&mut own.bytes, &mut new.bytes);
            }
        }
        *self = clone;
    }

    /// Runs `work`, and also returns what the pages that it wrote held before.
    pub fn record<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Pages) {
        Self::record_in(self, |memory| memory, work)
    }

    /// The same for work on whatever owns the memory.
    pub fn record_in<O, T>(
        owner: &mut O,
        memory: impl Fn(&mut O) -> &mut Self,
        work: impl FnOnce(&mut O) -> T,
    ) -> (T, Pages) {
        memory(owner).journals.open(false);
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(owner)));
        let before = memory(owner).journals.close();
        (result.unwrap_or_else(|cause| panic::resume_unwind(cause)), before)
    }

    /// Runs `work`, and then undoes its writes, even if the host ran out of memory in between.
    pub fn trial<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.journals.open(true);
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(self)));
        let before = self.journals.close();
        for (id, range, bytes) in before.iter() {
            self.buffer_mut(id).bytes[range].copy_from_slice(bytes);
        }
        self.heap = before.heap.or(self.heap.take());
        result.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    /// A trial that starts from the moment that `pages` were kept at.
    pub fn revisit<T>(&mut self, mut pages: Pages, work: impl FnOnce(&mut Self) -> T) -> T {
        self.trial(|memory| {
            pages.heap.take().into_iter().for_each(|heap| memory.change_heap(heap));
            for (id, page) in pages.into_each() {
                memory.journals.exchange(id, page, &mut memory.buffers[id.0 as usize].bytes);
            }
            work(memory)
        })
    }

    /// It passes over the pages of a buffer that has been released since.
    pub fn restore(&mut self, pages: &Pages) {
        for (id, range, bytes) in pages.iter() {
            if !self.buffer(id).bytes.is_empty() {
                self.will_write(id, range.clone());
                self.buffer_mut(id).bytes[range].copy_from_slice(bytes);
            }
        }
        pages.heap.clone().into_iter().for_each(|heap| self.change_heap(heap));
    }

    /// Adds the pages around some bytes to `pages`, as they are now, unless they are there already.
    pub fn keep(&self, pages: &mut Pages, id: BufferId, range: Range<usize>) {
        let contents = &self.buffer(id).bytes;
        pages.add(id, contents, range.start..range.end.min(contents.len()));
        pages.heap = pages.heap.take().or_else(|| self.heap.clone());
    }

    /// What the innermost trial has written so far, which [`Self::restore`] can bring back after it.
    pub fn changes(&self) -> Pages {
        let mut changes = self.journals.current(|id| &self.buffer(id).bytes);
        changes.heap.clone_from(&self.heap);
        changes
    }

    pub(super) fn change_heap(&mut self, heap: Heap) {
        if let Some(old) = self.heap.replace(heap) {
            self.journals.save_heap(&old);
        }
    }

    /// Whether anything needs [`Self::will_write`].
    pub(super) fn is_journaled(&self) -> bool {
        !self.journals.is_empty()
    }

    /// Comes before each of a launch's writes.
    pub(super) fn will_write(&mut self, id: BufferId, range: Range<usize>) {
        self.journals.save(id, &self.buffers[id.0 as usize].bytes, range);
    }
}
