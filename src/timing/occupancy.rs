//! How many blocks fit on an SM, and why no more.

use serde::Serialize;

use super::GpuDescription;
use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::base::warp_size::WarpSize;
use crate::engine::Launch;
use crate::ir::flow::register_pressure;

/// For the stack pointer, and the temporaries of instructions that expand to several.
const SPARE_REGISTERS: u64 = 4;

/// What one block needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Demand {
    pub threads: u64,
    /// For each thread.
    pub registers: u64,
    pub shared_bytes: u64,
    #[serde(skip)]
    pub warp_size: WarpSize,
}

impl Demand {
    /// Unless `registers` is given or `ptxas` has counted them, they are estimated. A compiler would spill to make a block fit.
    pub fn of(launch: &Launch, machine: &GpuDescription, registers: Option<u64>) -> Self {
        Self::of_block(launch, launch.threads_per_block(), machine, registers)
    }

    /// The same for another size of block than the launch's.
    pub fn of_block(
        launch: &Launch,
        threads: u32,
        machine: &GpuDescription,
        registers: Option<u64>,
    ) -> Self {
        let threads = threads.into();
        let shared_bytes = launch.shared_bytes();
        let demand = |registers| Self {
            threads,
            registers,
            shared_bytes: shared_bytes.into(),
            warp_size: launch.warp_size,
        };
        let estimate = || {
            let fits = |&count: &u64| demand(count).blocks_by_registers(machine) != Some(0);
            // More than a thread may have only matter to a refusal, which says how many.
            let limit = if fits(&1) { machine.sm.registers_per_thread as u32 } else { u32::MAX };
            let each =
                launch.functions().map(|id| register_pressure(launch.module.function(id), limit));
            let most = launch.function().max_registers.map_or(u64::MAX, u64::from);
            let wanted = (u64::from(each.max().unwrap_or(0)) + SPARE_REGISTERS).min(most);
            (1..=wanted).rfind(fits).unwrap_or(wanted)
        };
        let compiled = launch.function().resources.map(|it| it.registers.into());
        demand(registers.or(compiled).unwrap_or_else(estimate))
    }

    pub fn warps(&self) -> u64 {
        self.warp_size.warps(self.threads)
    }

    fn registers_per_warp(&self, machine: &GpuDescription) -> u64 {
        self.warp_size.times(self.registers).next_multiple_of(machine.sm.register_granule)
    }

    pub fn blocks_by_registers(&self, machine: &GpuDescription) -> Option<u64> {
        let sm = &machine.sm;
        let partitions = machine.sm.register_partitions;
        let warps = (sm.registers / partitions).checked_div(self.registers_per_warp(machine))?;
        let is_allowed = self.registers <= sm.registers_per_thread;
        Some(if is_allowed { warps * partitions / self.warps() } else { 0 })
    }

    pub fn shared_per_block(&self, machine: &GpuDescription) -> u64 {
        (self.shared_bytes + machine.sm.shared_reserved).next_multiple_of(machine.sm.shared_granule)
    }
}

/// One resource of an SM.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Limit {
    pub resource: &'static str,
    pub per_sm: u64,
    /// After the machine's rounding.
    pub per_block: u64,
    /// How many blocks it has room for; `None` if a block needs none of it.
    pub blocks: Option<u64>,
    pub binds: bool,
}

/// How a grid passes through the machine, if all blocks take equally long.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waves {
    pub blocks: u64,
    pub blocks_at_once: u64,
    pub warps_at_once: u64,
    pub waves: u64,
    pub blocks_in_last_wave: u64,
    pub warps_in_last_wave: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Occupancy {
    #[serde(flatten)]
    pub demand: Demand,
    pub blocks_per_sm: u64,
    pub warps_per_sm: u64,
    /// Resident warps over the SM's most.
    pub occupancy: f64,
    /// In a block's last warp.
    pub idle_lanes: u64,
    pub limits: Vec<Limit>,
    #[serde(flatten)]
    pub grid: Option<Waves>,
}

impl Occupancy {
    pub fn new(machine: &GpuDescription, demand: Demand, blocks: Option<u64>) -> Self {
        let sm = &machine.sm;
        let warps = demand.warps();
        let limit = |resource, per_sm: u64, per_block| Limit {
            resource,
            per_sm,
            per_block,
            blocks: per_sm.checked_div(per_block),
            binds: false,
        };
        let mut limits = vec![
            limit("threads", sm.threads, demand.warp_size.times(warps)),
            limit("warps", sm.warps, warps),
            limit("blocks", sm.blocks, 1),
            Limit {
                blocks: demand.blocks_by_registers(machine),
                ..limit("registers", sm.registers, warps * demand.registers_per_warp(machine))
            },
            limit("shared", sm.shared_bytes, demand.shared_per_block(machine)),
        ];
        let blocks_per_sm = limits.iter().filter_map(|limit| limit.blocks).min().unwrap_or(0);
        limits.iter_mut().for_each(|limit| limit.binds = limit.blocks == Some(blocks_per_sm));
        let at_once = blocks_per_sm * machine.sms;
        let grid = blocks.filter(|_| at_once > 0).map(|blocks| {
            let last = (blocks - 1) % at_once + 1;
            Waves {
                blocks,
                blocks_at_once: at_once,
                warps_at_once: at_once * warps,
                waves: blocks.div_ceil(at_once),
                blocks_in_last_wave: last,
                warps_in_last_wave: last * warps,
            }
        });
        Self {
            demand,
            blocks_per_sm,
            warps_per_sm: blocks_per_sm * warps,
            occupancy: (blocks_per_sm * warps) as f64 / sm.warps as f64,
            idle_lanes: demand.warp_size.times(warps) - demand.threads,
            limits,
            grid,
        }
    }

    /// The resources that bind, as words: `threads and shared memory`.
    pub fn binding(&self) -> String {
        let names: Vec<_> =
            self.limits.iter().filter(|limit| limit.binds).map(Limit::name).collect();
        match names.split_last() {
            Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }

    pub fn require_room(&self, machine: &GpuDescription) -> Fallible<()> {
        let Some(limit) = self.limits.iter().find(|limit| limit.blocks == Some(0)) else {
            return Ok(());
        };
        let most = machine.sm.registers_per_thread;
        let why = match limit.resource {
            "registers" if self.demand.registers > most => {
                format!("a thread may have {}", plural(most, "register"))
            }
            _ => format!("it needs {}, and an SM has {}", limit.per_block, limit.per_sm),
        };
        let name = &machine.name;
        let resource = limit.name();
        Err(Diagnostic::new(format!("a block does not fit on an SM of `{name}`"))
            .note(format!("{resource}: {why}")))
    }
}

impl Limit {
    pub fn name(&self) -> &'static str {
        if self.resource == "shared" { "shared memory" } else { self.resource }
    }
}
