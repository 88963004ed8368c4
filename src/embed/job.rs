//! A run that can be carried out any number of times, and always does the same.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use super::inputs::{Array, Call};
use super::module::Module;
use crate::api::Error;
use crate::base::diagnostic::Sources;
use crate::cli::io::console::{self, Refusal, within_memory};
use crate::device::{Executor, LaunchReport, Listener, Plain, Timed};
use crate::engine::{Buffer, Finding, Progress};
use crate::ir::script::{Script, Step};
use crate::render::{profile, time};
use crate::runner::data::Printed;
use crate::runner::{Report, Session};
use crate::tools::check::Checker;
use crate::tools::divergence::Studied;

/// Says whether to give a run up. It is asked about twenty times a second, on the caller's thread.
pub type Interrupted<'a> = dyn Fn() -> bool + 'a;

const PATIENCE: f64 = 0.05;

/// A module, the arrays that it starts with and what is launched. It has its own copy of the arrays.
#[derive(Clone)]
pub struct Job {
    pub(super) module: Module,
    arrays: Arc<[Array]>,
    call: Option<Call>,
}

/// What a run does beside running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// Nothing, as in `warpstep run`.
    Plain,
    /// What `warpstep check` does.
    Check,
    /// What `warpstep time` does.
    Time,
    /// What `warpstep run --branches` does.
    Branches,
}

/// What came of a run. Its texts are those of the command line, with no colour.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// It serialises to what `--json` prints.
    pub report: Report,
    /// Each launch's counters, or its cycles if it was timed; and the buffers that `.print` shows.
    pub summary: String,
    /// One for each of the report's findings.
    pub findings: Vec<String>,
    /// What does not fail the run.
    pub warnings: Vec<String>,
    /// The buffers and variables that are not among the job's arrays with the same bytes.
    pub changed: Vec<Array>,
}

impl Module {
    /// Without a call, it is the module's own buffers, launches and expectations. With one, those
    /// are left out.
    pub fn job(&self, arrays: Vec<Array>, call: Option<Call>) -> Job {
        Job { module: self.clone(), arrays: arrays.into(), call }
    }
}

/// A job that is ready for its first launch.
pub(super) struct Started {
    pub session: Session,
    pub script: Script,
    /// On what had to be assumed about data files.
    notes: Vec<String>,
}

impl Job {
    /// A fault is among the outcome's findings. An error means that it could not start, or was
    /// interrupted.
    pub fn run(&self, tool: Tool, interrupted: &Interrupted<'_>) -> Result<Outcome, Error> {
        Ok(within_memory(|| {
            let mut started = self.start()?;
            let executor: &mut dyn Executor = match tool {
                Tool::Plain => &mut Plain,
                Tool::Check => &mut Checker::default(),
                Tool::Time => &mut Timed(None),
                Tool::Branches => &mut Studied,
            };
            let (report, summary) = started.run(executor, interrupted)?;
            let sources = &self.module.code.sources;
            let text = |finding: &Finding| console::as_text(&finding.diagnostic, sources);
            let notes = started.notes.iter().map(|note| format!("note: {note}"));
            let is_changed = |buffer: &&Buffer| {
                !self.arrays.iter().any(|it| it.name == buffer.name && it.bytes == *buffer.bytes)
            };
            let buffers = started.session.device.memory.buffers.iter();
            Ok(Outcome {
                summary,
                findings: report.findings.iter().map(text).collect(),
                warnings: notes.chain(report.warnings().map(text)).collect(),
                changed: buffers.filter(is_changed).map(Array::of).collect(),
                report,
            })
        })?)
    }

    pub(super) fn start(&self) -> Result<Started, Refusal> {
        let Module { code, script, .. } = &self.module;
        let mut script = Script::clone(script);
        let (mut session, notes) = match self.call {
            Some(_) => (self.module.flags().open(code, &script)?, Vec::new()),
            None => self.module.flags().start_quietly(code, &script)?,
        };
        self.arrays.iter().try_for_each(|array| array.define(&mut session))?;
        if let Some(call) = &self.call {
            script.buffers.clear();
            script.steps = vec![Step::Launch(call.resolve(&session)?)];
        }
        Ok(Started { session, script, notes })
    }
}

impl Started {
    /// Gives the report and its summary.
    pub fn run(
        &mut self,
        executor: &mut dyn Executor,
        interrupted: &Interrupted<'_>,
    ) -> Result<(Report, String), Refusal> {
        let mut host =
            Host { interrupted, start: Instant::now(), asked: 0.0, summary: String::new() };
        let run = || self.session.run(&self.script.steps, executor, &mut host);
        match panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(report) => {
                let report = report.map_err(Refusal::within(&self.session.module.sources))?;
                Ok((report, console::without_styles(host.summary.trim_end())))
            }
            Err(cause) if cause.is::<GivenUp>() => {
                Err(String::from("the run was interrupted").into())
            }
            Err(cause) => panic::resume_unwind(cause),
        }
    }
}

/// What an interrupted run unwinds with. All of its state is dropped, so no tool needs a way out.
struct GivenUp;

struct Host<'a> {
    interrupted: &'a Interrupted<'a>,
    start: Instant,
    asked: f64,
    summary: String,
}

impl Host<'_> {
    fn ask(&mut self) {
        if self.now() >= self.asked + PATIENCE {
            if (self.interrupted)() {
                panic::resume_unwind(Box::new(GivenUp));
            }
            self.asked = self.now();
        }
    }
}

impl Listener for Host<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn progress(&mut self, _: &str, _: &Progress<'_>) {
        self.ask();
    }

    fn launched(&mut self, sources: &Sources, launch: &LaunchReport, _: &[u8]) {
        self.ask();
        if !launch.is_repetition {
            self.summary += &match &launch.timing {
                Some(timing) => time::summary(launch, timing, sources),
                None => profile::summary(launch),
            };
            self.summary.push('\n');
        }
    }

    fn printed(&mut self, buffer: &Buffer) {
        self.summary += &Printed(buffer).text();
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Job").field("call", &self.call).finish_non_exhaustive()
    }
}
