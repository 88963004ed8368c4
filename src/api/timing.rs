//! What the timing model says of a launch.

use crate::device::LaunchReport;

/// How long a launch takes on a machine. A serialised report has more figures.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The machine's name.
    pub machine: String,
    /// From the launch to its end.
    pub cycles: u64,
    /// The same at the machine's clock rate.
    pub microseconds: f64,
    /// The warp instructions that one SM issues in a cycle.
    pub ipc: f64,
    /// The mean share of an SM's warps that were resident.
    pub achieved_occupancy: f64,
    /// Each reason that warps waited for, with the cycles summed over them, the costliest first.
    pub stalls: Vec<(&'static str, u64)>,
    /// What bounds the kernel, in a sentence.
    pub bound: String,
}

impl LaunchReport {
    /// `None` unless it was [timed](crate::Launch::timed) or an `.expect` is about its cycles, and
    /// it ran to its end.
    pub fn timing(&self) -> Option<Timing> {
        let timing = self.timing.as_ref()?;
        let stalls = timing.stalls.ranked().into_iter();
        Some(Timing {
            machine: timing.machine.clone(),
            cycles: timing.cycles,
            microseconds: timing.microseconds,
            ipc: timing.ipc,
            achieved_occupancy: timing.achieved_occupancy,
            stalls: stalls.map(|(reason, cycles)| (reason.name(), cycles)).collect(),
            bound: timing.bound.clone(),
        })
    }
}
