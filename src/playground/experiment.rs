//! A text under one setting of the knobs, and the ways to run it.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::knobs::{Knob, Knobs, Settings};
use super::{NAME, NO_FILES};
use crate::assemble::{self, Input};
use crate::base::diagnostic::{Diagnostic, Fallible, Sources};
use crate::base::show::grouped;
use crate::device::{Executor, Listener, Timed};
use crate::editor::Document;
use crate::engine::{Buffer, FindingKind, Memory, Progress};
use crate::ir::script::Script;
use crate::render::report::{Reporter, Rerun, Window};
use crate::runner::data::Printed;
use crate::runner::{Report, Session, kernel, stated_memory};
use crate::tools::check::Checker;
use crate::tools::trace::{self, InMemory, Tracer};

/// The checker, the timing model and stepping each keep copies, and a phone's tab has little room.
const MEMORY_BYTES: u64 = 64 << 20;
const PRINTS_SHOWN: usize = 64;
const BUFFERS_SHOWN: usize = 32;

/// It is given a way to get the progress as JSON, which takes a moment.
pub type Tell<'a> = dyn FnMut(&dyn Fn() -> String) + 'a;

pub struct Experiment<'a> {
    text: &'a str,
    knobs: Knobs<'a>,
}

/// A run that can still be stepped through.
pub struct Finished {
    reporter: Reporter,
    launch: usize,
}

/// Hears of a run for the page.
struct Page<'a, 't> {
    tell: &'a mut Tell<'t>,
    printed: Vec<String>,
}

#[derive(Serialize)]
struct Verdict {
    line: u32,
    text: String,
    /// `None` if the run stopped before it.
    holds: Option<bool>,
    why: Option<String>,
}

fn progress_json(&Progress { launch, finished_blocks, whereabouts }: &Progress<'_>) -> String {
    let title =
        kernel::title(&launch.function().display_name(), launch.config.grid, launch.config.block);
    let Diagnostic { message, labels, .. } = *whereabouts();
    let places = labels
        .iter()
        .map(|(span, who)| format!("line {} ({who})", launch.module.sources.line(*span)));
    let places = Vec::from_iter(places).join(", ");
    let whereabouts = if places.is_empty() { message } else { format!("{message}: {places}") };
    json!({ "title": title, "finished": finished_blocks, "blocks": launch.blocks(), "whereabouts": whereabouts }).to_string()
}

impl Listener for Page<'_, '_> {
    fn progress(&mut self, _: &str, progress: &Progress<'_>) {
        (self.tell)(&|| progress_json(progress));
    }

    fn printed(&mut self, buffer: &Buffer) {
        if self.printed.len() <= PRINTS_SHOWN {
            let is_last = self.printed.len() == PRINTS_SHOWN;
            self.printed.push(if is_last {
                "Later prints are left out.".into()
            } else {
                Printed(buffer).text()
            });
        }
    }
}

fn explain(sources: &Sources) -> impl Fn(Box<Diagnostic>) -> String {
    |error| error.render(sources, false)
}

impl<'a> Experiment<'a> {
    pub fn new(text: &'a str, document: &'a Document, settings: &'a Settings) -> Self {
        Self { text, knobs: Knobs { settings, constants: document.constants().collect() } }
    }

    /// A session with no buffers yet.
    fn open(&self) -> Result<(Session, Script), String> {
        let overrides = self.knobs.directives().map_err(explain(&Sources::default()))?;
        let input = Input { name: NAME, text: self.text, overrides: &overrides };
        let assembly = assemble::assemble(&input, &mut |_, _| Err(NO_FILES.into())).accept();
        let (module, mut script) =
            assembly.map_err(|it| it.diagnostics[0].render(&it.sources, false))?;
        let module = Arc::new(module);
        let mut open = || -> Fallible<Session> {
            kernel::require_launch(&module, &script)?;
            self.knobs.adjust_script(&mut script)?;
            let bytes = stated_memory(&module, &script)?;
            if bytes > MEMORY_BYTES {
                let (wanted, most) = (grouped(bytes.div_ceil(1 << 20)), MEMORY_BYTES >> 20);
                let why = format!(
                    "the buffers and variables take {wanted} MiB, and the playground has room for {most}"
                );
                return Err(
                    Diagnostic::new(why).help("make them smaller, or run it with `warpstep run`")
                );
            }
            let mut session = Session::new(module.clone(), &script, self.knobs.options()?)?;
            match self.knobs.machine()? {
                Some(machine) => session.device.timer.machine = machine,
                None => session.load_machine(&script, &mut |_, _| Err(NO_FILES.into()))?,
            }
            self.knobs.adjust_machine(&mut session.device.timer.machine)?;
            Ok(session)
        };
        let session = open().map_err(explain(&module.sources))?;
        Ok((session, script))
    }

    /// With no run. If a setting is wrong, the others stand as the program has them.
    pub fn knobs(&self) -> Vec<Knob> {
        let knobs = Knobs { settings: &Settings::new(), constants: Vec::new() };
        let opened = self.open().or_else(|_| Experiment { knobs, ..*self }.open()).ok();
        self.knobs.list(opened.as_ref().map(|(session, script)| (session, script)), None)
    }

    /// Everything that the page shows, with the detail of one launch, or why nothing ran.
    pub fn run(&self, launch: usize, tell: &mut Tell<'_>) -> (Value, Option<Finished>) {
        let (mut session, script) = match self.open() {
            Ok(opened) => opened,
            Err(why) => {
                return (json!({ "knobs": self.knobs(), "error": why }), None);
            }
        };
        let module = session.module.clone();
        let mut reporter = Reporter::new(Some(Checker::default()));
        reporter.only = Some(launch);
        let mut page = Page { tell, printed: Vec::new() };
        let mut untimed = None;
        let ran = make_buffers(&mut session, &script).and_then(|()| {
            // A launch that does not fit on the machine can still be stepped through.
            untimed = session.validate(&script.steps, true).err();
            reporter.is_timed = untimed.is_none();
            session.run(&script.steps, &mut reporter, &mut page)
        });
        let shown = ran.as_ref().ok().and_then(|report| report.launches.get(launch));
        let knobs = self.knobs.list(Some((&session, &script)), shown);
        let mut report = match ran {
            Ok(report) => report,
            Err(why) => {
                return (json!({ "knobs": knobs, "error": explain(&module.sources)(why) }), None);
            }
        };
        let foreseen = report.launches.iter_mut().flat_map(|it| &mut it.expected_findings);
        let helps =
            report.findings.iter_mut().chain(foreseen).filter_map(|it| it.diagnostic.help.as_mut());
        helps.for_each(|help| *help = without_flags(help));
        let expectations = take_verdicts(&mut report, &script, &module.sources);
        let buffers = session.device.memory.buffers.iter().take(BUFFERS_SHOWN);
        let answer = json!({
            "knobs": knobs,
            "run": reporter.page_data(&report, &module.sources),
            "untimed": untimed.map(|why| format!("No cycles were counted: {}.", why.message)),
            "expectations": expectations,
            "printed": page.printed,
            "buffers": Vec::from_iter(buffers.map(|buffer| Printed(buffer).text())),
        });
        (answer, Some(Finished { reporter, launch }))
    }

    fn execute(&self, executor: &mut dyn Executor, tell: &mut Tell<'_>) -> Result<Report, String> {
        let (mut session, script) = self.open()?;
        let page = &mut Page { tell, printed: Vec::new() };
        let ran = make_buffers(&mut session, &script)
            .and_then(|()| session.run(&script.steps, executor, page));
        ran.map_err(explain(&session.module.sources))
    }

    /// As `warpstep trace` prints it.
    pub fn trace(&self, tell: &mut Tell<'_>) -> Result<String, String> {
        let mut text = InMemory::default();
        let mut tracer = Tracer::new(trace::Settings::default(), &mut text);
        drop(self.execute(&mut tracer, tell)?);
        tracer.finish().map_err(|error| error.to_string())?;
        Ok(text.into_text())
    }

    /// As `warpstep time --json` prints them.
    pub fn counters(&self, tell: &mut Tell<'_>) -> Result<String, String> {
        Ok(format!("{:#}\n", json!(self.execute(&mut Timed(None), tell)?)))
    }
}

/// Advice is written for the command line.
fn without_flags(help: &str) -> String {
    help.replace("`--reconvergence ", "the model `")
        .replace("`--max-steps", "`warpstep run --max-steps")
}

fn make_buffers(session: &mut Session, script: &Script) -> Fallible<()> {
    session.make_buffers(script, &mut |_, _| Err(NO_FILES.into())).map(drop)
}

/// With a knob turned, an expectation that fails is no bug. So these leave the findings.
fn take_verdicts(report: &mut Report, script: &Script, sources: &Sources) -> Vec<Verdict> {
    let failures = report.findings.extract_if(.., |it| it.kind == FindingKind::Expectation);
    let failures: Vec<_> = failures.collect();
    let judged = report.expectations_met + failures.len();
    let verdict = |(index, span): (usize, crate::base::diagnostic::Span)| {
        let is_own = |at: crate::base::diagnostic::Span| span.range().contains(&at.range().start);
        let failure = failures.iter().find(|it| it.diagnostic.span().is_some_and(is_own));
        Verdict {
            line: sources.line(span),
            text: crate::base::show::shortened(&sources.compact(span), 100),
            holds: (index < judged).then_some(failure.is_none()),
            why: failure.map(|it| [&[it.message.clone()][..], it.notes()].concat().join("; ")),
        }
    };
    script.expectations().map(|expectation| expectation.span).enumerate().map(verdict).collect()
}

impl Finished {
    pub fn rerun(&self) -> Result<(&Rerun, Memory), String> {
        self.reporter.rerun(self.launch).ok_or("that launch did not run".into())
    }

    /// The steps of any warp, from any on. It is null if the warp has no such step.
    pub fn record(&self, warp: (u64, usize), first: u64, tell: &mut Tell<'_>) -> Value {
        let window = Window { first, ..Window::new(warp, "asked for") };
        let kept = self.reporter.detail(self.launch).zip(self.rerun().ok());
        let progress = &mut |progress: &Progress<'_>| tell(&|| progress_json(progress));
        json!(kept.and_then(|(detail, (rerun, mut memory))| {
            detail.record(rerun, &mut memory, vec![window], progress).pop()
        }))
    }
}
