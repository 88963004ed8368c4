//! What can be asked and set of a kernel.

use std::collections::HashMap;

use super::calls::calls;
use super::device::SHARED_WITHOUT_ASKING;
use super::modules::Kernel;
use super::{Answer, Call, Error, Runtime};
use crate::base::limits;
use crate::engine::{Launch, LaunchConfig};
use crate::timing::{Demand, Occupancy};

const MAX_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;
/// The attributes of a kernel that are about clusters.
const CLUSTERS: std::ops::RangeInclusive<u32> = 10..=15;

/// What the program has set, by the address of each kernel's stand-in.
#[derive(Default)]
pub struct Settings {
    /// Of dynamic shared memory.
    allowances: HashMap<u64, u64>,
    /// A percentage, or -1. It is a preference, which a GPU may ignore too.
    carveouts: HashMap<u64, i32>,
}

calls! {
    enum KernelCall {
        "cudaGetKernel" => Handle { result: u64, kernel: u64 },
        "cudaFuncGetName" => Name { result: u64, kernel: u64 },
        "cudaFuncGetAttributes" => Attributes { result: u64, kernel: u64 },
        "cudaFuncSetAttribute" | "cudaKernelSetAttributeForDevice" => SetAttribute {
            kernel: u64, number: u32, value: i32,
        },
        "cudaFuncSetCacheConfig" | "cudaFuncSetSharedMemConfig" => Prefer { kernel: u64 },
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
        | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => MostBlocks {
            result: u64, kernel: u64, threads: u32, shared: u64,
        },
        "cudaOccupancyAvailableDynamicSMemPerBlock" => MostShared {
            result: u64, kernel: u64, blocks: u32, threads: u32,
        },
    }
}

impl Runtime<'_> {
    pub(super) fn kernel_call(&mut self, call: &Call) -> Option<Answer> {
        KernelCall::decode(&call.name, &call.words).map(|it| self.answer_of_kernel(call, it))
    }

    fn answer_of_kernel(&mut self, call: &Call, decoded: KernelCall) -> Answer {
        use KernelCall::*;
        match decoded {
            Handle { result, kernel } => {
                self.kernel(call, kernel).and_then(|_| self.put(result, kernel))
            }
            Name { result, kernel } => {
                self.kernel(call, kernel).and_then(|it| self.put(result, it.name))
            }
            Attributes { result, kernel } => self.attributes(call, result, kernel),
            SetAttribute { kernel, number, value } => {
                let (_, demand) = self.demand(call, kernel, 1)?;
                let most = self.most_shared().saturating_sub(demand.shared_bytes) as i32;
                match number {
                    MAX_DYNAMIC_SHARED if (0..=most).contains(&value) => {
                        self.settings.allowances.insert(kernel, value as u64);
                    }
                    PREFERRED_CARVEOUT if (-1..=100).contains(&value) => {
                        self.settings.carveouts.insert(kernel, value);
                    }
                    _ if CLUSTERS.contains(&number) => {
                        return self.refuse_feature(call, &call.name, "thread block clusters");
                    }
                    _ => return Err(Error::INVALID_VALUE),
                }
                Ok(())
            }
            Prefer { kernel } => self.kernel(call, kernel).map(drop),
            MostBlocks { result, kernel, threads, shared } => {
                let blocks = self.occupancy(call, kernel, threads, shared)?;
                self.put(result, blocks as u32)
            }
            MostShared { result, kernel, blocks, threads } => {
                let (_, demand) = self.demand(call, kernel, threads.max(1))?;
                let fits = |&dynamic: &u64| self.blocks_per_sm(demand, dynamic) >= blocks.into();
                let sizes = Vec::from_iter(0..=self.allowance(kernel, demand.shared_bytes));
                let most = sizes[..sizes.partition_point(fits)].last().copied().unwrap_or(0);
                self.put(result, most)
            }
        }
    }

    /// Refuses a kernel that needs something unsupported.
    pub(super) fn prepare(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        config: LaunchConfig,
    ) -> Answer<Launch> {
        kernel.loaded.prepare(config).or_else(|why| self.refuse_kernel(call, kernel, why))
    }

    /// What a block of so many threads needs, without any dynamic shared memory.
    fn demand(&mut self, call: &Call, address: u64, threads: u32) -> Answer<(Kernel, Demand)> {
        let kernel = self.kernel(call, address)?;
        let block = kernel.function().required_block.unwrap_or([1; 3]);
        let launch = self.prepare(call, &kernel, self.device.config(kernel.id, [1; 3], block))?;
        let timer = &self.device.timer;
        Ok((kernel, Demand::of_block(&launch, threads, &timer.machine, timer.registers)))
    }

    /// The dynamic shared memory that a kernel may have beside its `fixed` bytes.
    pub(super) fn allowance(&self, kernel: u64, fixed: u64) -> u64 {
        let default = SHARED_WITHOUT_ASKING.min(self.most_shared()).saturating_sub(fixed);
        self.settings.allowances.get(&kernel).copied().unwrap_or(default)
    }

    /// The largest block for which an SM has the registers.
    pub(super) fn most_threads(&self, demand: Demand) -> u32 {
        let machine = &self.device.timer.machine;
        let fits = |&threads: &u32| {
            Demand { threads: threads.into(), ..demand }.blocks_by_registers(machine) != Some(0)
        };
        (1..=limits::BLOCK_THREADS / 32).map(|warps| 32 * warps).rfind(fits).unwrap_or(0)
    }

    fn attributes(&mut self, call: &Call, result: u64, address: u64) -> Answer {
        let (kernel, demand) = self.demand(call, address, limits::BLOCK_THREADS)?;
        let function = kernel.function();
        let threads = self.most_threads(demand).min(function.max_threads.unwrap_or(u32::MAX));
        let target = function.target.unwrap_or(0);
        let local = function.resources.map_or(function.frame_bytes, |it| it.stack_bytes);
        let sizes = [demand.shared_bytes, 0, local.into()];
        let counts = [
            threads,
            demand.registers as u32,
            target,
            target,
            0,
            self.allowance(address, demand.shared_bytes) as u32,
            self.settings.carveouts.get(&address).copied().unwrap_or(-1) as u32,
        ];
        self.put(result, sizes).and_then(|()| self.put(result + 24, counts))
    }

    fn blocks_per_sm(&self, demand: Demand, dynamic: u64) -> u64 {
        let demand = Demand { shared_bytes: demand.shared_bytes + dynamic, ..demand };
        Occupancy::new(&self.device.timer.machine, demand, None).blocks_per_sm
    }

    pub(super) fn occupancy(
        &mut self,
        call: &Call,
        kernel: u64,
        threads: u32,
        dynamic: u64,
    ) -> Answer<u64> {
        (threads as i32 > 0).then_some(()).ok_or(Error::INVALID_VALUE)?;
        let (_, demand) = self.demand(call, kernel, threads)?;
        let is_allowed = threads <= limits::BLOCK_THREADS
            && dynamic <= self.allowance(kernel, demand.shared_bytes);
        Ok(if is_allowed { self.blocks_per_sm(demand, dynamic) } else { 0 })
    }
}
