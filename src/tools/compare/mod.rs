//! Several runs side by side: their counts, their results, and where their traces part.

mod outcomes;
mod parting;
mod results;

use std::ops::Range;

use serde::Serialize;

use super::mirror::Mirror;
use crate::base::counters::Counters;
use crate::device::{Execution, Executor, Plain};
use crate::engine::{
    self, Buffer, BufferId, FindingKind, Jobs, Launch, Memory, OnProgress, Reconvergence,
};
use crate::runner::Report;
use crate::runner::kernel::title;
use crate::timing::Timer;
pub use outcomes::{Outcome, Outcomes};
pub use parting::{Parting, Recording, STEPS_COMPARED, Traces};
pub use results::{Likeness, Results};

/// A longer launch would take many seconds to time, and `time` is there for that.
pub const MOST_TIMED: u64 = 5_000_000;

/// Carries out the launches of one run, and keeps what is to be compared.
#[derive(Default)]
pub struct Probe {
    /// Without one, nothing is timed or recorded.
    timer: Option<Timer>,
    pub recording: Recording,
    cycles: Vec<Option<u64>>,
    written: Option<Mirror>,
}

impl Probe {
    pub fn new(timer: Option<Timer>) -> Self {
        Self { timer, ..Self::default() }
    }

    /// For a run whose memory is gone by its end.
    pub fn keeping_written(self) -> Self {
        Self { written: Some(Mirror::default()), ..self }
    }

    /// The buffers that launches wrote, each as the last of those left it.
    pub fn take_written(&mut self) -> Vec<Buffer> {
        self.written.take().unwrap_or_default().into_copies().into_values().collect()
    }
}

impl Executor for Probe {
    fn host_wrote(&mut self, _: &Memory, buffer: BufferId, bytes: Range<usize>) {
        if let Some(written) = &mut self.written {
            written.note_write(buffer, bytes);
        }
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let run = |memory: &mut _| Plain.execute(launch, memory, jobs, progress);
        let (execution, before) = memory.record(run);
        let outcome = &execution.outcome;
        if let Some(written) = &mut self.written {
            written.note_launch(&before);
        }
        let mut cycles = None;
        if let Some(timer) = &self.timer {
            if self.recording.start_launch(launch) {
                let stalls = outcome.has_stalled();
                memory.revisit(before.clone(), |memory| {
                    engine::replay(launch, memory, jobs, &mut self.recording, stalls, progress);
                });
            }
            let issued = outcome.profile.total().warp_instructions;
            if outcome.fault.is_none() && issued <= MOST_TIMED && timer.admit(launch).is_ok() {
                let time = |memory: &mut _| timer.time(launch, (memory, issued), None, progress);
                cycles = memory.revisit(before, time).ok().map(|timing| timing.cycles);
            }
        }
        self.cycles.push(cycles);
        if let Some(written) = &mut self.written {
            outcome.written.iter().for_each(|&id| written.update(memory, id));
        }
        execution
    }
}

/// One run.
#[derive(Serialize)]
pub struct Row {
    /// Its file, or the values that were varied.
    pub label: String,
    /// That of its first launch.
    pub model: Option<Reconvergence>,
    pub counters: Counters,
    pub cycles: Option<u64>,
    /// What stopped it.
    pub fault: Option<FindingKind>,
    /// Where its results first differ from those of the first run that finished.
    pub differs_at: Option<String>,
    #[serde(skip)]
    pub likeness: Option<Likeness>,
    /// Where its trace first parts from the first run's.
    pub parting: Option<Parting>,
    #[serde(skip)]
    pub traces: Traces,
    pub launches: Vec<LaunchRow>,
}

#[derive(Serialize)]
pub struct LaunchRow {
    /// With its grid and block.
    pub kernel: String,
    pub counters: Counters,
    pub cycles: Option<u64>,
}

/// Takes in runs one at a time, and holds on only to what later ones are compared with.
#[derive(Default)]
pub struct Comparison {
    pub rows: Vec<Row>,
    reference: Option<Results>,
    first_trace: Option<Recording>,
}

impl Comparison {
    pub fn add(&mut self, label: String, report: &Report, probe: Probe, results: Results) {
        let launches =
            report.launches.iter().zip(&probe.cycles).map(|(launch, &cycles)| LaunchRow {
                kernel: title(&launch.kernel, launch.grid, launch.block),
                counters: launch.counters,
                cycles,
            });
        let mut counters = Counters::default();
        report.launches.iter().for_each(|launch| counters.add(&launch.counters));
        let fault = report.findings.first().map(|finding| finding.kind);
        let likeness =
            self.reference.as_ref().filter(|_| fault.is_none()).map(|it| it.likeness(&results));
        let (traces, parting) =
            self.first_trace.as_ref().map(|it| it.compare(&probe.recording)).unwrap_or_default();
        self.rows.push(Row {
            label,
            model: report.launches.first().map(|launch| launch.reconvergence),
            counters,
            cycles: probe.cycles.iter().copied().sum(),
            fault,
            differs_at: likeness.as_ref().and_then(Likeness::place),
            likeness,
            parting,
            traces,
            launches: launches.collect(),
        });
        if fault.is_none() {
            self.reference.get_or_insert(results);
        }
        self.first_trace.get_or_insert(probe.recording);
    }
}
