//! Carries out a run's launches, and decides which of them keep their detail.

use std::collections::BTreeSet;
use std::ops::Range;

use super::detail::{Detail, Seen};
use super::headlines;
use super::rerun::Rerun;
use super::sampling::WARPS_ASKED_FOR;
use crate::device::{Execution, Executor, LaunchReport, Plain};
use crate::engine::{
    BufferId, Finding, FindingKind, Jobs, Launch, Memory, OnProgress, Pages, Profile,
};
use crate::runner::{Report, is_waived};
use crate::timing::Watcher;
use crate::tools::Selection;
use crate::tools::check::Checker;

/// Launches after these are in the page with their totals alone.
const DETAILED_LAUNCHES: usize = 6;
/// A kernel that the page has not shown yet still gets its detail, up to this many in all.
const DETAILED_KERNELS: usize = 16;
pub const FINDINGS_SHOWN: usize = 100;

pub struct Reporter {
    pub(super) checker: Option<Checker>,
    /// The warps to keep every step of. By default those are chosen that have something to show.
    pub blocks: Selection,
    pub warps: Selection,
    /// For a page that can ask again: the one launch that gets its detail, beside those at fault.
    /// It is kept ready to run again.
    pub only: Option<usize>,
    pub is_timed: bool,
    pub(super) launches: Vec<Kept>,
    /// The kernel of each launch that has its detail for no fault of its own.
    shown: Vec<String>,
    findings: usize,
    /// The latest launch and what it overwrote, if it has no detail. An expectation may yet find it
    /// at fault.
    unshown: Option<(Rerun, Pages, Profile)>,
    /// The kind and the line of each finding so far.
    faults: BTreeSet<(FindingKind, u32)>,
}

pub(super) struct Kept {
    /// Such as `x, y, 1000`.
    pub arguments: String,
    /// The kind and the place of what would stop an ordinary run.
    pub stopped_by: Option<String>,
    pub detail: Option<Box<Detail>>,
    /// With the memory that it started from.
    rerun: Option<Box<(Rerun, Memory)>>,
}

impl Reporter {
    pub fn new(checker: Option<Checker>) -> Self {
        Self {
            checker,
            blocks: Selection::default(),
            warps: Selection::default(),
            only: None,
            is_timed: true,
            launches: Vec::new(),
            shown: Vec::new(),
            findings: 0,
            unshown: None,
            faults: BTreeSet::new(),
        }
    }

    pub fn detail(&self, launch: usize) -> Option<&Detail> {
        self.launches.get(launch)?.detail.as_deref()
    }

    pub fn rerun(&self, launch: usize) -> Option<(&Rerun, Memory)> {
        let (rerun, memory) = self.launches.get(launch)?.rerun.as_deref()?;
        Some((rerun, memory.clone()))
    }

    /// Whether some launch has more of the chosen warps than the page keeps.
    pub fn is_asked_too_much(&self, report: &Report) -> bool {
        let chosen = |launch: &LaunchReport| {
            let blocks = self.blocks.below(launch.blocks()).take(WARPS_ASKED_FOR + 1).count();
            let warps = (0..launch.warps()).filter(|&warp| self.warps.contains(warp)).count();
            if self.blocks.is_all() { warps } else { blocks * warps }
        };
        let has_chosen = !self.blocks.is_all() || !self.warps.is_all();
        has_chosen && report.launches.iter().any(|launch| chosen(launch) > WARPS_ASKED_FOR)
    }

    fn has_room_for(&self, kernel: &String) -> bool {
        let count = self.shown.len();
        match self.only {
            Some(only) => only == self.launches.len(),
            None if self.shown.contains(kernel) => count < DETAILED_LAUNCHES,
            None => count < DETAILED_KERNELS,
        }
    }

    /// Says whether the page may list one of them. A CUDA program's repeats are listed only once.
    fn note_findings(&mut self, findings: &[&mut Finding]) -> bool {
        let mut is_listed = false;
        for finding in findings {
            let is_new = self.faults.len() < FINDINGS_SHOWN
                && self.faults.insert((finding.kind, finding.place.line));
            is_listed |= is_new || self.findings < FINDINGS_SHOWN;
            self.findings += 1;
        }
        is_listed
    }
}

impl Executor for Reporter {
    fn checks(&self) -> bool {
        self.checker.is_some()
    }

    fn times(&self) -> bool {
        self.is_timed
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        Some(&mut self.launches.last_mut()?.detail.as_mut()?.schedule)
    }

    fn expectation_failed(&mut self, memory: &mut Memory) {
        let unshown = self.unshown.take().filter(|_| self.findings < FINDINGS_SHOWN);
        if let Some(((rerun, before, profile), kept)) = unshown.zip(self.launches.last_mut()) {
            let has_finished = kept.stopped_by.is_none();
            let seen = Seen { profile: &profile, has_finished, findings: Vec::new() };
            let chosen = Some((&self.blocks, &self.warps));
            let detail = |memory: &mut _| Detail::new(&rerun, memory, seen, chosen, &mut |_| {});
            kept.detail = Some(Box::new(memory.revisit(before, detail)));
        }
        self.findings += 1;
    }

    fn written(&self, memory: &Memory, buffer: BufferId) -> Option<&[bool]> {
        self.checker.as_ref()?.written(memory, buffer)
    }

    fn host_wrote(&mut self, memory: &Memory, buffer: BufferId, bytes: Range<usize>) {
        if let Some(checker) = &mut self.checker {
            checker.host_wrote(memory, buffer, bytes);
        }
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let arguments = headlines::arguments(launch, memory);
        self.unshown = None;
        let (mut execution, before) = memory.record(|memory| match &mut self.checker {
            Some(checker) => checker.execute(launch, memory, jobs, progress),
            None => Plain.execute(launch, memory, jobs, progress),
        });
        let rerun = Rerun::new(launch, jobs, &execution, self.checks());
        let stopper = execution.bad_access().or(execution.outcome.fault.as_ref());
        let stopped_by =
            stopper.map(|it| format!("{} at {}", it.kind, headlines::place(&it.place)));

        let Execution { outcome, findings, .. } = &mut execution;
        let has_finished = outcome.fault.is_none();
        let findings = findings.iter_mut().filter(|it| !is_waived(&launch.module, it));
        let mut findings: Vec<_> = findings.chain(&mut outcome.fault).collect();
        let kernel = &launch.function().name;
        let has_room = self.has_room_for(kernel);
        self.shown.extend(has_room.then(|| kernel.clone()));
        let detail = (self.note_findings(&findings) || has_room).then(|| {
            findings.truncate(FINDINGS_SHOWN);
            let seen = Seen { profile: &outcome.profile, has_finished, findings };
            let chosen = has_room.then_some((&self.blocks, &self.warps));
            let detail = |memory: &mut _| Detail::new(&rerun, memory, seen, chosen, progress);
            Box::new(memory.revisit(before.clone(), detail))
        });
        let rerun = match (self.only, &detail) {
            (Some(_), _) => has_room.then(|| {
                let mut start = memory.clone();
                start.restore(&before);
                Box::new((rerun, start))
            }),
            (None, Some(_)) => None,
            (None, None) => {
                self.unshown = Some((rerun, before, outcome.profile.clone()));
                None
            }
        };
        self.launches.push(Kept { arguments, stopped_by, detail, rerun });
        execution
    }
}
