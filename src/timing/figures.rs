//! What the timing model counts, and the figures that it reports. [`Timing`] is also their JSON.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use warpstep_isa::Unit;

use super::Occupancy;
use super::code::Code;
use super::operation::UNITS;
use crate::base::diagnostic::Span;
use crate::engine::{Launch, Pc};

/// Why a resident warp did not issue in a cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reason {
    GlobalMemory,
    SharedMemory,
    #[default]
    Dependency,
    Barrier,
    Branch,
    MemoryPort,
    UnitBusy,
    NotSelected,
    BlockStart,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::GlobalMemory,
        Self::SharedMemory,
        Self::Dependency,
        Self::Barrier,
        Self::Branch,
        Self::MemoryPort,
        Self::UnitBusy,
        Self::NotSelected,
        Self::BlockStart,
    ];

    /// Its name in JSON.
    pub fn key(self) -> String {
        self.name().replace(' ', "_")
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GlobalMemory => "global memory",
            Self::SharedMemory => "shared memory",
            Self::Dependency => "dependency",
            Self::Barrier => "barrier",
            Self::Branch => "branch",
            Self::MemoryPort => "memory port",
            Self::UnitBusy => "unit busy",
            Self::NotSelected => "not selected",
            Self::BlockStart => "block start",
        }
    }

    #[inline(always)]
    pub(super) fn of_busy(unit: Unit) -> Self {
        if unit == Unit::Memory { Self::MemoryPort } else { Self::UnitBusy }
    }

    pub(super) fn is_slow(self) -> bool {
        matches!(self, Self::GlobalMemory | Self::Barrier | Self::BlockStart)
    }
}

/// Cycles that warps waited, summed over the warps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stalls([u64; Reason::ALL.len()]);

impl Stalls {
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The reasons that occur, the costliest first.
    pub fn ranked(&self) -> Vec<(Reason, u64)> {
        let mut ranked: Vec<_> = Reason::ALL.into_iter().zip(self.0).collect();
        ranked.retain(|(_, cycles)| *cycles > 0);
        ranked.sort_by_key(|(_, cycles)| std::cmp::Reverse(*cycles));
        ranked
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, cycles)| *sum += cycles);
    }
}

impl Serialize for Stalls {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Reason::ALL.map(Reason::key).into_iter().zip(self.0))
    }
}

/// The stalls of the warps that waited to issue one source line.
#[derive(Clone, Debug, Serialize)]
pub struct LineStalls {
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub stalls: Stalls,
    #[serde(skip)]
    pub span: Span,
}

/// The counts of a simulation in progress.
#[derive(Default)]
pub(super) struct Totals {
    pub issued: u64,
    /// Summed over warps: from placement to exit.
    pub warp_cycles: u64,
    pub unit_cycles: [u64; UNITS],
    pub load_batches: u64,
    /// By [`Pc`].
    pub stalls: Vec<Stalls>,
}

impl Totals {
    pub fn stall(&mut self, pc: Pc, reason: Reason, cycles: u64) {
        self.stalls[pc as usize].0[reason as usize] += cycles;
    }

    /// Takes in what was counted with each instruction, once all blocks have finished.
    pub fn add(&mut self, code: &Code<'_>) {
        for slot in &code.slots {
            let operation = &slot.operation;
            self.issued += slot.issued;
            self.unit_cycles[operation.unit as usize] += slot.issued * operation.interval;
            for reason in Reason::ALL {
                self.stall(operation.pc, reason, slot.stalls[reason as usize]);
            }
        }
    }

    pub fn all_stalls(&self) -> Stalls {
        let mut all = Stalls::default();
        self.stalls.iter().for_each(|stalls| all.add(stalls));
        all
    }

    pub fn lines(&self, launch: &Launch) -> Vec<LineStalls> {
        let mut lines = BTreeMap::new();
        for (pc, stalls) in (0..).zip(&self.stalls).filter(|(_, stalls)| stalls.total() > 0) {
            let instruction = launch.instruction(pc);
            let line = launch.line(pc);
            let span = instruction.span;
            let new = || LineStalls {
                file: launch.module.sources.file(span).name.clone(),
                line,
                origin: launch.module.origin(instruction),
                stalls: Stalls::default(),
                span,
            };
            lines.entry((span.file, line)).or_insert_with(new).stalls.add(stalls);
        }
        lines.into_values().collect()
    }
}

/// The rule of thumb: warps = schedulers × latency / instructions between stalls.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Estimate {
    pub schedulers: u64,
    pub latency: u64,
    pub instructions_between_stalls: f64,
    pub warps: u64,
}

/// How long a launch takes on a machine. Slots and rates are of the SMs that were given a block.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Timing {
    pub machine: String,
    pub cycles: u64,
    pub issued: u64,
    pub idle: u64,
    /// The part of `cycles` that every launch costs.
    pub launch_cycles: u64,
    pub microseconds: f64,
    pub sms: u64,
    /// Of one SM.
    pub ipc: f64,
    /// The share of issue slots that were used, the launch's own cycles aside.
    pub slots_used: f64,
    pub waves: u64,
    pub achieved_occupancy: f64,
    /// Of the sectors that loads asked the cache for; `None` if there were none.
    pub l1_hit_rate: Option<f64>,
    pub l2_hit_rate: Option<f64>,
    pub dram_bytes: u64,
    pub stalls: Stalls,
    pub lines: Vec<LineStalls>,
    pub limits: Occupancy,
    /// `None` if the kernel loads nothing from global memory.
    pub estimate: Option<Estimate>,
    /// What bounds the kernel, in a sentence.
    pub bound: String,
}

impl Timing {
    /// One with every figure present, against which the paths of `.expect` lines are checked.
    pub fn sample() -> Self {
        let rate = Some(0.0);
        let estimate = Some(Estimate::default());
        Self { l1_hit_rate: rate, l2_hit_rate: rate, estimate, ..Self::default() }
    }
}
