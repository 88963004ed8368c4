//! One run of a grader on one seed. It goes on after a fault, since later launches have points too.

use std::collections::BTreeSet;

use super::confine::{Confined, hidden_buffers, is_under};
use super::taint::Taint;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::device::{Executor, LaunchReport, NoopSink};
use crate::engine::{BufferId, Finding, FindingKind};
use crate::ir::script::Script;
use crate::runner::agenda::{Planned, Task};
use crate::runner::expect::{self, Check, Subject};
use crate::runner::{Report, Session, kernel};

#[derive(Default)]
pub struct Trial {
    /// One for each expectation.
    pub judgements: Vec<Judgement>,
    /// Faults and the checker's findings, each with the number of expectations above its launch.
    pub faults: Vec<(usize, Finding)>,
    /// The first fault of one of the grader's own launches that no submission had a hand in.
    pub graders_fault: Option<Finding>,
    pub launches: Vec<LaunchReport>,
    /// Whether an expectation needs the checker, which was off.
    pub has_unchecked: bool,
}

pub struct Judgement {
    /// Whether it follows from a launch that had a fault or a finding.
    pub is_void: bool,
    pub failure: Option<Finding>,
}

/// What follows from faulty launches so far. A launch that reads what one wrote counts as one too.
#[derive(Default)]
struct Damage {
    taint: Taint,
    is_latest_faulty: bool,
    /// Whether the latest launch did not run to its end.
    is_latest_stopped: bool,
    /// The arguments of the submission's latest launch, if that is faulty.
    arguments: BTreeSet<BufferId>,
    has_printed: bool,
}

impl Damage {
    fn voids(&self, subject: Subject) -> bool {
        match subject {
            Subject::Elements(all) => all.into_iter().any(|(buffer, bytes)| {
                self.arguments.contains(&buffer) || self.taint.covers_any(buffer, bytes)
            }),
            Subject::Output => self.is_latest_faulty || self.has_printed,
            Subject::LatestLaunch => self.is_latest_faulty,
        }
    }
}

/// A trial that is under way.
struct Running<'a> {
    session: &'a mut Session,
    script: &'a Script,
    prefix: &'a str,
    executor: &'a mut dyn Executor,
    trial: Trial,
    report: Report,
    damage: Damage,
    /// Of the submission's latest launch.
    arguments: BTreeSet<BufferId>,
    /// The buffers whose contents the submission can have had a hand in.
    handed_over: BTreeSet<BufferId>,
}

impl Trial {
    /// The kernels under `prefix` are the submission's.
    pub fn run(
        session: &mut Session,
        script: &Script,
        prefix: &str,
        executor: &mut dyn Executor,
    ) -> Fallible<Self> {
        let mut agenda = session.agenda(&script.steps, false)?;
        let (trial, report, damage, arguments, handed_over) = Default::default();
        let mut running = Running {
            session,
            script,
            prefix,
            executor,
            trial,
            report,
            damage,
            arguments,
            handed_over,
        };
        while let Some(task) = agenda.next(&running.session.device.memory) {
            match task {
                Task::Launch(planned) => {
                    running.launch(&planned)?;
                    if running.damage.is_latest_stopped {
                        agenda.leave_loops();
                    }
                }
                Task::Check(check) => running.judge(check),
                // It could show a hidden input.
                Task::Print(_) => {}
                Task::Endless(why) => running.give_up(why),
            }
        }
        Ok(Self { launches: running.report.launches, ..running.trial })
    }
}

impl Running<'_> {
    fn launch(&mut self, planned: &Planned<'_, '_>) -> Fallible<()> {
        let Self { session, trial, report, damage, .. } = self;
        let (module, (name, at)) = (session.module.clone(), &planned.spec.kernel);
        let is_submitted =
            is_under(self.prefix, &module.function(kernel::resolve(&module, name, *at)?).name);
        let hidden = is_submitted.then(|| hidden_buffers(&module, self.script, &planned.spec));
        let mut confined = Confined {
            inner: self.executor,
            hidden: &hidden.unwrap_or_default(),
            taint: &mut damage.taint,
            has_read_taint: false,
            written: BTreeSet::new(),
        };
        let printed = report.output.len();
        damage.is_latest_stopped = session.launch(planned, &mut confined, &mut NoopSink, report)?;
        let Confined { has_read_taint, written, .. } = confined;
        let is_faulty = has_read_taint || !report.findings.is_empty();

        let memory = &session.device.memory;
        let passed: BTreeSet<_> =
            planned.spec.buffers().into_iter().filter_map(|(name, _)| memory.find(name)).collect();
        if is_submitted || !passed.is_disjoint(&self.handed_over) {
            self.handed_over.extend(&passed);
        } else if trial.graders_fault.is_none() && !has_read_taint {
            trial.graders_fault = report.findings.first().cloned();
        }
        let above = trial.judgements.len();
        trial.faults.extend(report.findings.drain(..).map(|fault| (above, fault)));

        if is_submitted {
            damage.arguments = if is_faulty { passed.clone() } else { BTreeSet::new() };
            self.arguments = passed;
        }
        damage.is_latest_faulty = is_faulty;
        if is_faulty {
            damage.has_printed |= report.output.len() > printed;
            written.into_iter().for_each(|buffer| damage.taint.add(buffer, memory));
        }
        Ok(())
    }

    fn judge(&mut self, check: &Check<'_>) {
        let memory = &self.session.device.memory;
        let is_void = self.damage.voids(check.subject(memory));
        // After a hang or a crash, wrong values are no news.
        let failure = check.judge(memory, &self.report).err();
        let failure = failure.filter(|_| !(is_void && self.damage.is_latest_stopped));
        self.trial.has_unchecked |= check.needs_checker() && !self.executor.checks();
        let failure = failure.map(|why| expect::finding(why, &self.session.module.sources));
        self.trial.judgements.push(Judgement { is_void, failure });
    }

    /// A `.repeat` that never ends counts as a fault of the latest launch.
    fn give_up(&mut self, why: Box<Diagnostic>) {
        let fault = Finding::new(FindingKind::StepLimit, why, &self.session.module.sources);
        self.trial.faults.push((self.trial.judgements.len(), fault));
        self.damage.is_latest_faulty = true;
        self.damage.arguments.extend(&self.arguments);
    }
}
