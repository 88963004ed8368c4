//! The one device, as the machine describes it. These calls work even after a kernel has faulted.

use super::calls::calls;
use super::{Answer, Call, Error, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::cuda::toolchain::compiler::DEFAULT_TARGET;

/// A block may have this much shared memory without `cudaFuncSetAttribute`.
pub const SHARED_WITHOUT_ASKING: u64 = 48 << 10;
const HEAP_LIMIT: u32 = 2;
const BUS_BITS: u64 = 4096;
/// The attributes for overlapping copies, mapped memory, concurrent kernels, one copy engine,
/// unified addresses, managed memory, concurrent access to it, and cooperative launches.
const FEATURES: [u32; 8] = [15, 19, 31, 40, 41, 83, 89, 95];
/// Those for a watchdog, integration, the compute mode, ECC, the PCI address, the TCC driver, stream
/// priorities, boards, pageable access, launches across devices, memory pools and clusters.
const ZEROS: [u32; 23] = [
    17, 18, 20, 32, 33, 34, 35, 50, 78, 84, 85, 86, 88, 90, 91, 96, 99, 100, 101, 108, 109, 115,
    120,
];

calls! {
    enum DeviceCall {
        "cudaGetDeviceCount" => Count { result: u64 },
        "cudaGetDevice" | "cudaChooseDevice" | "cudaGetDeviceFlags" | "cudaDeviceGetCacheConfig" => Zero {
            result: u64,
        },
        "cudaSetDevice" | "cudaInitDevice" => Choose { device: u32 },
        "cudaDeviceCanAccessPeer" => CanAccessPeer { result: u64, device: u32, peer: u32 },
        "cudaDeviceGetStreamPriorityRange" => Priorities {
            least_result: u64, greatest_result: u64,
        },
        "cudaGetDeviceProperties" => Properties { result: u64, device: u32 },
        "cudaDeviceGetAttribute" => Attribute { result: u64, number: u32, device: u32 },
        "cudaDeviceGetLimit" => GetLimit { result: u64, number: u32 },
        "cudaDeviceSetLimit" => SetLimit { number: u32, value: u64 },
        "cudaSetDeviceFlags"
        | "cudaDeviceSetCacheConfig"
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
            Priorities { least_result, greatest_result } => [least_result, greatest_result]
                .into_iter()
                .filter(|&at| at != 0)
                .try_for_each(|at| self.put(at, 0_u32)),
            Properties { result, device } => exists(device).and_then(|()| {
                self.put_text(result, &format!("warpstep {}", self.device.timer.machine.name))
            }),
            Attribute { result, number, device } => {
                exists(device).and_then(|()| match self.attribute(number) {
                    Some(value) => self.put(result, value.min(i32::MAX as u64) as u32),
                    None => {
                        let why = format!("device attribute {number} is not supported");
                        self.refuse(call, Diagnostic::new(why))
                    }
                })
            }
            // Kernels that use the heap are refused, so its size changes nothing.
            SetLimit { number: HEAP_LIMIT, .. } => Ok(()),
            // The stack and the printf buffer: they are as large as can be from the start.
            GetLimit { result, number } => self.put(result, limit(number)?),
            SetLimit { number, value } => {
                (value <= limit(number)?).then_some(()).ok_or(Error::INVALID_VALUE)
            }
            // Preferences and profiler marks, which change no result.
            Hint {} => Ok(()),
            Reset {} => {
                let _ = self.synchronize();
                self.release_all(call);
                self.reset_variables();
                self.streams.reset();
                // Only a new process gets a device that has faulted back.
                self.errors.sticky = self.errors.sticky.and(Some(Error::DEVICE_UNAVAILABLE));
                Ok(())
            }
        })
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
            14 | 51 => 512, // texture alignments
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
            _ if FEATURES.contains(&number) => 1,
            _ if ZEROS.contains(&number) => 0,
            _ => return None,
        })
    }
}

fn limit(number: u32) -> Option<u64> {
    [limits::LOCAL_BYTES.into(), limits::OUTPUT_BYTES as u64].get(number as usize).copied()
}
