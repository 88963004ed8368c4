//! A job's trace, snapshot and page. Each runs it again.

use std::path::Path;

use super::job::{Interrupted, Job};
use crate::api::Error;
use crate::cli::commands::test::results::{Tested, Verdict};
use crate::cli::commands::test::snapshot::Test;
use crate::cli::commands::test::subject::Subject;
use crate::cli::flags::directives;
use crate::cli::io::console::{self, Console, Refusal, within_memory};
use crate::device::{Executor, Plain};
use crate::engine::Reconvergence;
use crate::ir;
use crate::ir::script::{Script, SnapshotSpec};
use crate::render::report::{Reporter, html};
use crate::runner::model;
use crate::tools::Selection;
use crate::tools::check::Checker;
use crate::tools::compare::MOST_TIMED;
use crate::tools::snapshot::Recorder;
use crate::tools::trace::{Format, InMemory, Settings, Tracer};

/// The flags of `warpstep trace`. Start from `TraceOptions::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TraceOptions {
    /// What each instruction writes.
    pub values: bool,
    /// Where each lane loads and stores.
    pub addresses: bool,
    /// A JSON object on each line, in place of text.
    pub jsonl: bool,
    /// Only these, as in `0,4-7`.
    pub block: Option<String>,
    /// Only these of a block.
    pub warp: Option<String>,
    /// Only these of the `.sasm` or PTX.
    pub line: Option<String>,
}

fn selection(list: Option<&str>) -> Result<Selection, String> {
    let parse = |list: &str| list.parse().map_err(|why| format!("cannot choose `{list}`: {why}"));
    list.map_or(Ok(Selection::default()), parse)
}

impl Job {
    /// What `warpstep trace` prints. It ends at the first fault.
    pub fn trace(
        &self,
        options: &TraceOptions,
        interrupted: &Interrupted<'_>,
    ) -> Result<String, Error> {
        Ok(within_memory(|| {
            let settings = Settings {
                format: if options.jsonl { Format::JsonLines } else { Format::Text },
                values: options.values,
                addresses: options.addresses,
                is_for_terminal: true,
                blocks: selection(options.block.as_deref())?,
                warps: selection(options.warp.as_deref())?,
                lines: selection(options.line.as_deref())?,
                by_origin: false,
            };
            let mut text = InMemory::default();
            let mut tracer = Tracer::new(settings, &mut text);
            drop(self.start()?.run(&mut tracer, interrupted)?);
            let is_filtered =
                [&options.block, &options.warp, &options.line].iter().any(|it| it.is_some());
            if tracer.finish().map_err(|error| error.to_string())? == 0 && is_filtered {
                return Err(String::from("no instruction that ran matches the filters").into());
            }
            Ok(text.into_text())
        })?)
    }

    /// What `warpstep report` writes, with its `--block` and `--warp`. A run that would take long to
    /// time, or does not fit on the machine, is drawn without its cycles.
    pub fn page(
        &self,
        title: &str,
        (block, warp): (Option<&str>, Option<&str>),
        interrupted: &Interrupted<'_>,
    ) -> Result<String, Error> {
        Ok(within_memory(|| {
            let (plain, _) = self.start()?.run(&mut Plain, interrupted)?;
            let issued: u64 = plain.launches.iter().map(|it| it.counters.warp_instructions).sum();
            let mut started = self.start()?;
            let untimed = match started.session.validate(&started.script.steps, true) {
                Err(why) => Some(why.message),
                Ok(()) => (issued > MOST_TIMED).then(|| "that would take long".into()),
            };
            let mut reporter = Reporter::new(Some(Checker::default()));
            (reporter.blocks, reporter.warps) = (selection(block)?, selection(warp)?);
            reporter.is_timed = untimed.is_none();
            let (report, _) = started.run(&mut reporter, interrupted)?;
            let mut data = reporter.page_data(&report, &self.module.code.sources);
            if let Some((why, launches)) = untimed.zip(data["launches"].as_array_mut()) {
                let note = format!("No cycles were counted: {why}.");
                launches.iter_mut().for_each(|launch| launch["untimed"] = note.clone().into());
            }
            Ok(html(title, &data))
        })?)
    }

    /// The text that `.snapshot OPTIONS;` would keep.
    pub fn snapshot(&self, options: &str, interrupted: &Interrupted<'_>) -> Result<String, Error> {
        Ok(within_memory(|| {
            let subject = Snapshotted::new(self, options, interrupted)?;
            let refuse = Refusal::within(&subject.job.module.code.sources);
            let own_model = subject.spec.model.as_ref().map(model).transpose().map_err(&refuse)?;
            let mut recorder = Recorder::new(&subject.spec, &subject.script);
            subject.run_under(own_model, &mut recorder)?;
            Ok(recorder.finish().map_err(&refuse)?.text())
        })?)
    }

    /// Holds that snapshot to the one in `PROGRAM.NAME.snapshot`, as `warpstep test` does. One that is
    /// new or differs is stored if `update` is set. Otherwise it waits for `warpstep review`, and the
    /// result says how it differs.
    pub fn test(
        &self,
        (program, name): (&Path, &str),
        options: &str,
        update: bool,
        interrupted: &Interrupted<'_>,
    ) -> Result<Option<String>, Error> {
        Ok(within_memory(|| {
            let subject = Snapshotted::new(self, options, interrupted)?;
            let spec = &SnapshotSpec { name: Some(name.into()), ..subject.spec.clone() };
            let mut tested = Tested::nothing();
            let test = Test { subject: &subject, spec, program, has_failed: false, update };
            test.judge(&mut tested, &mut Console::new(false))?;
            let explanation = console::without_styles(&tested.shown.explanation());
            Ok((tested.verdict == Verdict::Failed).then_some(explanation))
        })?)
    }
}

/// A job whose module has been assembled with a `.snapshot`.
struct Snapshotted<'a> {
    job: Job,
    script: Script,
    spec: SnapshotSpec,
    interrupted: &'a Interrupted<'a>,
}

impl<'a> Snapshotted<'a> {
    fn new(job: &Job, options: &str, interrupted: &'a Interrupted<'a>) -> Result<Self, Refusal> {
        let mut job = job.clone();
        job.module = job.module.with(directives::snapshot(options))?;
        let script = job.start()?.script;
        let spec = script.snapshots.last().cloned().unwrap_or_default();
        Ok(Self { job, script, spec, interrupted })
    }

    fn run_under(
        &self,
        model: Option<Reconvergence>,
        executor: &mut dyn Executor,
    ) -> Result<(), Refusal> {
        let mut started = self.job.start()?;
        let options = &mut started.session.device.options;
        options.reconvergence = model.or(options.reconvergence);
        started.run(executor, self.interrupted).map(drop)
    }
}

impl Subject for Snapshotted<'_> {
    fn program(&self) -> (&ir::Module, &Script) {
        (&self.job.module.code, &self.script)
    }

    fn run(
        &self,
        _seed: u64,
        model: Option<Reconvergence>,
        executor: &mut dyn Executor,
        _: &mut Console,
    ) -> Result<Tested, Refusal> {
        self.run_under(model, executor).map(|()| Tested::nothing())
    }
}
