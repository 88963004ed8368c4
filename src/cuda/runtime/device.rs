//! The one device, as the machine describes it. These calls work even after a kernel has faulted.

use std::collections::HashMap;

use super::calls::calls;
use super::streams::PRIORITIES;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::cuda::toolchain::compiler::DEFAULT_TARGET;

/// A block may have this much shared memory without `cudaFuncSetAttribute`.
pub const SHARED_WITHOUT_ASKING: u64 = 48 << 10;
/// The flag that is always set, since a kernel can use all pinned memory.
const MAP_HOST: u32 = 8;
const STACK_LIMIT: u32 = 0;
const PRINTF_LIMIT: u32 = 1;
const HEAP_LIMIT: u32 = 2;
const SMALLEST_HEAP: u64 = 4 << 20;
/// Of six sizes of allocation, this much of an H100's heap could be used with the worst.
const SURE_PERCENT_OF_HEAP: u64 = 45;
const BUS_BITS: u64 = 4096;
/// A line for each attribute that does not depend on the machine: its number, its value and its name.
/// The values are an H100's, but 0 for features that are left out.
const ATTRIBUTES: &str = include_str!("attributes.txt");

/// What the program can set of the device.
pub struct Limits {
    pub stack: u64,
    heap: u64,
    has_warned: bool,
    /// These change nothing here, and are only read back. The limits are by number.
    others: HashMap<u32, u64>,
    flags: u32,
    cache_preference: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let others = [(PRINTF_LIMIT, 8_650_752), (4, 2048), (5, 64), (6, 0)].into();
        Self {
            stack: 1024,
            heap: limits::HEAP_BYTES,
            has_warned: false,
            others,
            flags: 0,
            cache_preference: 0,
        }
    }
}

calls! {
    enum DeviceCall {
        "cudaGetDeviceCount" => Count { result: u64 },
        "cudaGetDevice" | "cudaChooseDevice" | "cudaDeviceGetByPCIBusId" => Zero { result: u64 },
        "cudaDeviceGetPCIBusId" => BusId { result: u64, length: i32, device: u32 },
        "cudaGetDeviceFlags" => GetFlags { result: u64 },
        "cudaSetDeviceFlags" => SetFlags { flags: u32 },
        "cudaDeviceGetCacheConfig" => GetCache { result: u64 },
        "cudaDeviceSetCacheConfig" => SetCache { preference: u32 },
        "cudaSetDevice" | "cudaInitDevice" => Choose { device: u32 },
        "cudaDeviceCanAccessPeer" => CanAccessPeer { result: u64, device: u32, peer: u32 },
        "cudaDeviceGetStreamPriorityRange" => Priorities {
            least_result: u64, greatest_result: u64,
        },
        "cudaGetDeviceProperties" => Properties { result: u64, device: u32 },
        "cudaDeviceGetAttribute" => Attribute { result: u64, number: u32, device: u32 },
        "cudaDeviceGetLimit" => GetLimit { result: u64, number: u32 },
        "cudaDeviceSetLimit" => SetLimit { number: u32, value: u64 },
        "cudaCtxResetPersistingL2Cache"
        | "cudaDeviceSetSharedMemConfig"
        | "cudaProfilerStart"
        | "cudaProfilerStop" => Hint {},
        "cudaDeviceReset" | "cudaThreadExit" => Reset {},
    }
}

impl Runtime<'_> {
    pub(super) fn device_call(&mut self, call: &Call) -> Option<Answer> {
        use DeviceCall::*;
        let exists = |device: u32| (device == 0).then_some(()).ok_or(Error::INVALID_DEVICE);
        Some(match DeviceCall::decode(&call.name, &call.words)? {
            Count { result } => self.put(result, 1_u32),
            Zero { result } => self.put(result, 0_u32),
            Choose { device } => exists(device),
            CanAccessPeer { result, device, peer } => {
                exists(device).and(exists(peer)).and_then(|()| self.put(result, 0_u32))
            }
            Priorities { least_result, greatest_result } => {
                let answers =
                    [(least_result, *PRIORITIES.end()), (greatest_result, *PRIORITIES.start())];
                answers
                    .into_iter()
                    .filter(|(at, _)| *at != 0)
                    .try_for_each(|(at, it)| self.put(at, it))
            }
            BusId { length: ..13, .. }
            | SetFlags { flags: 0x100.. }
            | SetCache { preference: 4.. } => Err(Error::INVALID_VALUE),
            BusId { result, device, .. } => {
                exists(device).and_then(|()| self.put(result, *b"0000:00:00.0\0"))
            }
            GetFlags { result } => self.put(result, self.limits.flags | MAP_HOST),
            SetFlags { flags } => {
                self.limits.flags = flags;
                Ok(())
            }
            GetCache { result } => self.put(result, self.limits.cache_preference),
            SetCache { preference } => {
                self.limits.cache_preference = preference;
                Ok(())
            }
            Properties { result, device } => exists(device).and_then(|()| {
                self.put_text(result, &format!("warpstep {}", self.device.timer.machine.name))
            }),
            Attribute { result, number, device } => exists(device).and_then(|()| {
                let value = self.attribute(number).ok_or(Error::INVALID_VALUE)?;
                self.put(result, value.min(i32::MAX as u64) as u32)
            }),
            GetLimit { result, number: STACK_LIMIT } => self.put(result, self.limits.stack),
            GetLimit { result, number: HEAP_LIMIT } => self.put(result, self.limits.heap),
            GetLimit { result, number } => match self.limits.others.get(&number) {
                Some(&value) => self.put(result, value),
                None => Err(Error::UNSUPPORTED_LIMIT),
            },
            SetLimit { number, value } => self.set_limit(call, number, value),
            // Preferences and profiler marks, which change no result.
            Hint {} => Ok(()),
            Reset {} if self.synchronize() == Err(Error::REPEAT) => Err(Error::REPEAT),
            Reset {} => {
                self.limits = Limits::default();
                self.launches.have_used_heap = false;
                // The default size has been allocated before.
                let _ = self.resize_heap();
                self.release_all(call);
                self.reset_variables();
                self.streams.reset();
                // Only a new process gets a device that has faulted back.
                self.errors.sticky = self.errors.sticky.and(Some(Error::DEVICE_UNAVAILABLE));
                Ok(())
            }
        })
    }

    fn set_limit(&mut self, call: &Call, number: u32, value: u64) -> Answer {
        self.synchronize()?;
        match number {
            STACK_LIMIT if value >= limits::LOCAL_BYTES.into() => return Err(Error::INVALID_VALUE),
            STACK_LIMIT => self.limits.stack = value.next_multiple_of(16),
            HEAP_LIMIT if self.launches.have_used_heap => return Err(Error::INVALID_VALUE),
            HEAP_LIMIT => {
                let old = std::mem::replace(&mut self.limits.heap, value.max(SMALLEST_HEAP));
                if let Err(why) = self.device.memory.admits(value).and_then(|()| self.resize_heap())
                {
                    self.limits.heap = old;
                    return Err(self.out_of_memory(call, value, &why));
                }
            }
            _ => *self.limits.others.get_mut(&number).ok_or(Error::UNSUPPORTED_LIMIT)? = value,
        }
        Ok(())
    }

    /// A GPU loses much of its heap to bookkeeping, and by no simple rule.
    pub(super) fn warn_of_full_heap(&mut self, frames: &Frames) {
        let used = self.device.memory.heap().map_or(0, |heap| heap.most_used());
        if used * 100 > self.limits.heap * SURE_PERCENT_OF_HEAP
            && !std::mem::replace(&mut self.limits.has_warned, true)
        {
            let message = format!(
                "kernels use {}% of the heap, and on a GPU `malloc` may fail sooner",
                used * 100 / self.limits.heap
            );
            let help = "ask for more before the first launch, with `cudaDeviceSetLimit(cudaLimitMallocHeapSize, BYTES)`";
            self.warn(frames, Diagnostic::new(message).help(help));
        }
    }

    /// Gives the heap, if there is one, the size that the program has asked for. That empties it.
    pub(super) fn resize_heap(&mut self) -> Result<(), String> {
        let memory = &mut self.device.memory;
        if memory.heap().is_some() { memory.make_heap(self.limits.heap) } else { Ok(()) }
    }

    /// The most shared memory that a block can ask for.
    pub(super) fn most_shared(&self) -> u64 {
        let sm = &self.device.timer.machine.sm;
        sm.shared_bytes.saturating_sub(sm.shared_reserved).min(limits::SHARED_BYTES.into())
    }

    /// By the number of its `cudaDeviceAttr`.
    fn attribute(&self, number: u32) -> Option<u64> {
        let machine = &self.device.timer.machine;
        let target = self.modules.target().unwrap_or(DEFAULT_TARGET);
        let sm = &machine.sm;
        let memory = &machine.memory;
        let clock = machine.clock_mhz * 1000;
        Some(match number {
            1 => limits::BLOCK_THREADS.into(),
            2..=4 => limits::BLOCK_SHAPE[number as usize - 2].into(),
            5..=7 => limits::GRID_SHAPE[number as usize - 5].into(),
            8 => SHARED_WITHOUT_ASKING.min(self.most_shared()),
            9 => limits::CONST_BYTES.into(),
            10 => 32,
            11 => limits::BUFFER_BYTES, // the widest pitch
            12 | 82 => sm.registers,
            13 => clock,
            16 => machine.sms,
            // The usual sum for peak bandwidth, twice the clock times the bus, gives the machine's.
            36 => clock * memory.dram_bytes_per_cycle * 8 / (2 * BUS_BITS),
            37 => BUS_BITS,
            38 => memory.l2_bytes,
            39 => sm.threads,
            75 => (target / 10).into(),
            76 => (target % 10).into(),
            79 | 80 => (memory.l1_bytes > 0).into(),
            81 => sm.shared_bytes,
            97 => self.most_shared(),
            106 => sm.blocks,
            111 => sm.shared_reserved,
            _ => {
                let value = |line: &'static str| {
                    line.strip_prefix(&format!("{number} "))?.split(' ').next()
                };
                ATTRIBUTES.lines().find_map(value)?.parse().ok()?
            }
        })
    }
}
