//! Carries out a launch, and reports what it did.

use std::collections::HashMap;

use super::footprint::{Footprint, Gatherer, Use, may_wait};
use super::in_flight::Work;
use super::missing_waits::wait_for;
use super::order::{Stamp, Stream};
use super::queue::{Operation, Task};
use super::suspended::{Probe, State, Suspended};
use super::{Frames, Runtime};
use crate::base::diagnostic::{Diagnostic, Span, plural};
use crate::device::{Device, Execution, LaunchReport};
use crate::engine::{self, FindingKind, Launch, Memory, Pages, Progress};
use crate::runner::Report;

/// Later launches of a kernel are only counted, so that a loop of them does not flood the screen.
const SHOWN_OF_EACH: u64 = 3;

#[derive(Default)]
pub struct Runs {
    /// By where each kernel is defined.
    counts: HashMap<Span, u64>,
    may_wait: HashMap<Span, bool>,
    /// The `printf` text that waits for the host to synchronise.
    unprinted: Vec<u8>,
    /// The latest launch of each stream that has printed.
    printers: HashMap<Stream, (Stamp, Frames)>,
}

fn memory_of(device: &mut Device) -> &mut Memory {
    &mut device.memory
}

impl Runtime<'_> {
    pub(super) fn is_timed(&self) -> bool {
        self.executor.times() || self.times_launches
    }

    /// Finding a footprint takes another run, so it is left out where no wait can be missing: on the
    /// legacy stream of a program that shares no memory, has none that `cudaFree` frees without waiting,
    /// and has no stream that could overtake it.
    fn needs_footprint(&self, work: &Work) -> bool {
        self.executor.checks()
            && (work.stamp.stream != Stream::Legacy
                || !self.mappings.is_empty()
                || self.pools.is_in_use()
                || self.streams.may_overtake)
    }

    /// Returns the rest of the launch, if it has to wait for something.
    pub(super) fn start(&mut self, work: Work, launch: Launch) -> Option<Operation> {
        match self.with_memory_alone(&work.frames, |this| this.run_alone(&work, &launch)) {
            Some((report, execution, footprint)) => {
                self.conclude_launch(work, &launch, (report, execution), &footprint);
                None
            }
            None => self.resume(work, Box::new(Suspended::new(launch))),
        }
    }

    /// If the launch cannot end by itself, this changes nothing.
    fn run_alone(
        &mut self,
        work: &Work,
        launch: &Launch,
    ) -> Option<(LaunchReport, Execution, Footprint)> {
        let name = launch.function().display_name();
        let is_timed = self.is_timed();
        let needs_footprint = self.needs_footprint(work);
        let Self { device, executor, sink, runs, .. } = self;
        if *runs.may_wait.entry(launch.function().span).or_insert_with(|| may_wait(launch)) {
            let is_enough = executor.is_plain();
            let probe = |it: &mut Device| {
                it.execute(&name, launch, is_timed && is_enough, &mut Probe, *sink)
            };
            let ((report, execution), before) = Memory::record_in(device, memory_of, probe);
            if is_enough && !execution.outcome.abandoned {
                return Some((report, execution, Footprint::default()));
            }
            device.memory.restore(&before);
            (!execution.outcome.abandoned).then_some(())?;
        }
        let mut execute = |it: &mut Device| it.execute(&name, launch, is_timed, *executor, *sink);
        let ((report, execution), before) = match needs_footprint {
            true => Memory::record_in(device, memory_of, execute),
            false => (execute(device), Pages::default()),
        };
        let has_ended = execution.outcome.fault.is_none() && !execution.outcome.abandoned;
        let gatherer = (needs_footprint && has_ended).then(|| Gatherer::new(launch, false));
        if let Some(gatherer) = &gatherer {
            let progress = &mut |progress: &Progress<'_>| sink.progress(&name, progress);
            let jobs = &device.jobs;
            device.memory.revisit(before, |memory| {
                engine::observe_in_parallel(launch, memory, jobs, gatherer, true, progress)
            });
        }
        Some((report, execution, gatherer.map(Gatherer::finish).unwrap_or_default()))
    }

    /// Gives a launch that has waited another slice, and returns the rest of it.
    pub(super) fn resume(&mut self, work: Work, mut launch: Box<Suspended>) -> Option<Operation> {
        self.run_slice(&work, &mut launch, false);
        if launch.state == State::Ended {
            self.replay(work, *launch);
            return None;
        }
        Some(Operation { work, task: Task::Suspended(launch) })
    }

    fn run_slice(&mut self, work: &Work, launch: &mut Suspended, to_end: bool) {
        let name = launch.launch.function().display_name();
        let used =
            self.with_memory_alone(&self.latest_call.clone(), |Self { device, sink, .. }| {
                launch.run(to_end, &mut device.memory, &device.jobs, &mut |it| {
                    sink.progress(&name, it)
                })
            });
        self.sink.end_progress();
        self.release_kept(Some(&used));
        for (id, how, bytes) in used.iter().filter(|(_, how, _)| how.writes()) {
            // Another launch may read these, and be checked, before this one has ended.
            self.executor.host_wrote(
                &self.device.memory,
                id,
                bytes.start as usize..bytes.end as usize,
            );
            if how == Use::Signal && self.mappings.has(id) {
                self.host_has_seen(&work.before);
            }
        }
    }

    /// Has the executor run a launch that has ended, or that will get no more help.
    pub(super) fn replay(&mut self, work: Work, mut launch: Suspended) {
        let name = launch.launch.function().display_name();
        // How long it takes depends on what it waits for.
        let is_timed = self.is_timed() && !launch.was_helped;
        let ran = self.with_memory_alone(
            &self.latest_call.clone(),
            |Self { device, executor, sink, .. }| {
                let (replay, start) = launch.replay(&device.memory);
                let (ran, before) = Memory::record_in(device, memory_of, |device| {
                    device.memory.restore(&start);
                    device.execute(&name, &replay, is_timed, *executor, *sink)
                });
                device.memory.restore(&before);
                ran
            },
        );
        let outcome = &ran.1.outcome;
        if launch.state != State::Ended && outcome.fault.is_none() && !outcome.abandoned {
            self.run_slice(&work, &mut launch, true);
        }
        if self.is_timed() && !is_timed {
            let why = format!(
                "{} is not timed, since it waited for the host or for other work",
                work.name
            );
            self.warn(&work.frames, Diagnostic::new(why));
        }
        // The host may have seen its signal already, when no page was protected.
        let signals =
            launch.footprint.iter().any(|(id, how, _)| how == Use::Signal && self.mappings.has(id));
        let own = work.before.with(work.stamp);
        self.conclude_launch(work, &launch.launch, ran, &launch.footprint);
        if signals {
            self.host_has_seen(&own);
        }
        self.release_kept(None);
    }

    fn conclude_launch(
        &mut self,
        work: Work,
        launch: &Launch,
        (mut report, execution): (LaunchReport, Execution),
        footprint: &Footprint,
    ) {
        let Execution { outcome, findings, .. } = execution;
        self.streams.pass(&report, &self.device.timer.machine);
        if !outcome.output.is_empty() {
            self.runs.unprinted.extend(outcome.output);
            self.runs.printers.insert(work.stamp.stream, (work.stamp, work.frames));
        }
        let count = self.runs.counts.entry(launch.function().span).or_default();
        *count += 1;
        let shown = (*count <= SHOWN_OF_EACH).then(|| self.lines.fold(&report));
        self.sink.end_progress();
        shown.iter().for_each(|shown| self.sink.launched(&self.lines.sources, shown, b""));
        if !self.keeps_lines {
            report.lines = Vec::new();
        }
        let Report { launches, abandoned, .. } = &mut self.report;
        launches.push(report);
        *abandoned = outcome.abandoned;
        let index = launches.len() - 1;
        let frames = work.frames;
        if self.executor.checks() {
            self.check_order(work, footprint);
        }
        self.warn_of_full_heap(&frames);
        self.report_faults(launch, (index, frames), findings, outcome.fault);
    }

    /// Hands the kernels' `printf` text to the program.
    pub(super) fn print_output(&mut self) {
        let text = std::mem::take(&mut self.runs.unprinted);
        if !text.is_empty() {
            self.link.print(&text);
        }
    }

    /// On a GPU, text is lost if its kernel has not ended by the last call that hands any over.
    pub(super) fn report_lost_output(&mut self) {
        let lines = self.runs.unprinted.split_inclusive(|&byte| byte == b'\n').count();
        let printers = self.runs.printers.values();
        let unfinished = printers.filter(|(stamp, _)| lines > 0 || !self.order.host.covers(*stamp));
        let Some(&(stamp, frames)) = unfinished.max_by_key(|(stamp, _)| stamp.number) else {
            return;
        };
        let message = match lines {
            0 => {
                "the program ended without waiting for a kernel's printf, whose text a GPU may lose"
                    .into()
            }
            _ => format!(
                "the program ended before it was given {} from a kernel's printf",
                plural(lines, "line")
            ),
        };
        let lost = Diagnostic::new(message)
            .help(format!("call {} after the launch", wait_for(stamp.stream)));
        self.blame_or_warn(FindingKind::MissingWait, &frames, lost, &[]);
    }

    /// How many launches were not shown.
    pub fn launches_left_out(&self) -> u64 {
        self.runs.counts.values().map(|count| count.saturating_sub(SHOWN_OF_EACH)).sum()
    }
}
