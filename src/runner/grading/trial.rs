//! One run of a grader on one seed. It goes on after a fault, since later launches have points too.

use std::collections::BTreeSet;

use super::confine::{Confined, hidden_buffers, is_under};
use super::taint::Taint;
use crate::base::diagnostic::Fallible;
use crate::device::{Executor, LaunchReport, NoopSink};
use crate::engine::{BufferId, Finding, FindingKind};
use crate::ir::script::Script;
use crate::runner::agenda::{Agenda, Task};
use crate::runner::expect::{self, Subject};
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

impl Trial {
    /// The kernels under `prefix` are the submission's.
    pub fn run(
        session: &mut Session,
        script: &Script,
        prefix: &str,
        executor: &mut dyn Executor,
    ) -> Fallible<Self> {
        let mut trial = Self::default();
        let mut report = Report::default();
        let mut damage = Damage::default();
        let mut latest_arguments = BTreeSet::new();
        // The buffers whose contents a submission can have had a hand in.
        let mut handed_over = BTreeSet::new();
        let mut agenda = Agenda::new(&script.steps, session, false)?;
        while let Some(task) = agenda.next(&session.device.memory) {
            match task {
                Task::Launch(planned) => {
                    let module = session.module.clone();
                    let (name, at) = &planned.spec.kernel;
                    let is_submitted = is_under(
                        prefix,
                        &module.function(kernel::resolve(&module, name, *at)?).name,
                    );
                    let hidden =
                        is_submitted.then(|| hidden_buffers(&module, script, &planned.spec));
                    let mut confined = Confined {
                        inner: executor,
                        hidden: &hidden.unwrap_or_default(),
                        taint: &mut damage.taint,
                        has_read_taint: false,
                        written: BTreeSet::new(),
                    };
                    let printed = report.output.len();
                    damage.is_latest_stopped =
                        session.launch(&planned, &mut confined, &mut NoopSink, &mut report)?;
                    let Confined { has_read_taint, written, .. } = confined;
                    let is_faulty = has_read_taint || !report.findings.is_empty();
                    let names: Vec<_> = planned
                        .spec
                        .buffers()
                        .into_iter()
                        .map(|(name, _)| name.to_owned())
                        .collect();
                    if is_submitted || names.iter().any(|name| handed_over.contains(name)) {
                        handed_over.extend(names);
                    } else if trial.graders_fault.is_none() && !has_read_taint {
                        trial.graders_fault = report.findings.first().cloned();
                    }
                    let above = trial.judgements.len();
                    trial.faults.extend(report.findings.drain(..).map(|fault| (above, fault)));

                    let memory = &session.device.memory;
                    if is_submitted {
                        let passed = planned
                            .spec
                            .buffers()
                            .into_iter()
                            .filter_map(|(name, _)| memory.find(name));
                        latest_arguments = passed.collect();
                        damage.arguments =
                            if is_faulty { latest_arguments.clone() } else { BTreeSet::new() };
                    }
                    damage.is_latest_faulty = is_faulty;
                    if is_faulty {
                        damage.has_printed |= report.output.len() > printed;
                        written.into_iter().for_each(|buffer| damage.taint.add(buffer, memory));
                    }
                    if damage.is_latest_stopped {
                        agenda.leave_loops();
                    }
                }
                Task::Check(check) => {
                    let memory = &session.device.memory;
                    let is_void = damage.voids(check.subject(memory));
                    // After a hang or a crash, wrong values are no news.
                    let failure = check.judge(memory, &report).err();
                    let failure = failure.filter(|_| !(is_void && damage.is_latest_stopped));
                    trial.has_unchecked |= check.needs_checker() && !executor.checks();
                    let failure = failure.map(|why| expect::finding(why, &session.module.sources));
                    trial.judgements.push(Judgement { is_void, failure });
                }
                // It could show a hidden input.
                Task::Print(_) => {}
                Task::Endless(why) => {
                    let fault = Finding::new(FindingKind::StepLimit, why, &session.module.sources);
                    trial.faults.push((trial.judgements.len(), fault));
                    damage.is_latest_faulty = true;
                    damage.arguments.extend(&latest_arguments);
                }
            }
        }
        trial.launches = report.launches;
        Ok(trial)
    }
}
