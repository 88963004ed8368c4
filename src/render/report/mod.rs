//! A run as one self-contained HTML page. Totals are exact; detail is kept for a few warps.

mod advice;
mod graph;
mod lanes;
mod listing;
mod recording;
mod sampling;
mod schedule;

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::diagnostic::Sources;
use crate::base::show::escape;
use crate::device::{Execution, Executor, LaunchReport, Plain};
use crate::engine;
use crate::engine::{BufferId, Jobs, Launch, Memory, OnProgress};
use crate::runner::Report;
use crate::runner::is_waived;
use crate::timing::Watcher;
use crate::tools::Selection;
use crate::tools::check::Checker;
use crate::tools::divergence::Study;

pub use sampling::WARPS_ASKED_FOR;

/// Launches after these are in the page with their totals alone.
const DETAILED_LAUNCHES: usize = 6;
/// A kernel that the page has not shown yet still gets its detail, up to this many in all.
const DETAILED_KERNELS: usize = 16;
const LISTED_LAUNCHES: usize = 500;
const OUTPUT_LETTERS: usize = 64 << 10;
const FINDINGS_SHOWN: usize = 100;

/// Modules in the order that they import each other.
const SCRIPTS: [&str; 7] = [
    include_str!("page/dom.js"),
    include_str!("page/summary.js"),
    include_str!("page/source.js"),
    include_str!("page/access.js"),
    include_str!("page/player.js"),
    include_str!("page/schedule.js"),
    include_str!("page/main.js"),
];

/// What is kept of one launch beyond its totals.
#[derive(Serialize)]
pub struct Detail {
    #[serde(skip)]
    kernel: String,
    #[serde(flatten)]
    listing: listing::Listing,
    advice: Vec<advice::Advice>,
    /// SVG.
    pub graph: String,
    pub warps: Vec<recording::Recording>,
    schedule: schedule::Schedule,
}

pub struct Reporter {
    pub checker: Option<Checker>,
    /// The warps to keep every step of. By default those are chosen that have something to show.
    pub blocks: Selection,
    pub warps: Selection,
    /// By launch.
    pub details: Vec<Option<Detail>>,
}

impl Executor for Reporter {
    fn checks(&self) -> bool {
        self.checker.is_some()
    }

    fn times(&self) -> bool {
        true
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        Some(&mut self.details.last_mut()?.as_mut()?.schedule)
    }

    fn host_wrote(&mut self, memory: &Memory, buffer: BufferId, bytes: Range<usize>) {
        self.checker
            .iter_mut()
            .for_each(|checker| checker.host_wrote(memory, buffer, bytes.clone()));
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let name = &launch.function().name;
        let mut kept = self.details.iter().flatten();
        let count = kept.clone().count();
        let is_detailed = count < DETAILED_LAUNCHES
            || (count < DETAILED_KERNELS && kept.all(|detail| detail.kernel != *name));
        let before = is_detailed.then(|| memory.clone());
        let execution = match &mut self.checker {
            Some(checker) => checker.execute(launch, memory, jobs, progress),
            None => Plain.execute(launch, memory, jobs, progress),
        };
        let detail = before.map(|memory| {
            let stalls = execution.outcome.has_stalled();
            let mut sampling = sampling::SamplingPass::default();
            engine::replay(launch, memory.clone(), jobs, &mut sampling, stalls, progress);
            let profile = &execution.outcome.profile;
            let divergence = advice::could_tell_of_lanes(profile).then(|| {
                let mut study = Study::new(launch);
                engine::replay(launch, memory.clone(), jobs, &mut study, stalls, progress);
                study.finish()
            });
            let findings = execution
                .findings
                .iter()
                .filter(|it| !is_waived(&launch.module, it))
                .chain(&execution.outcome.fault);
            let chosen = sampling.choose(launch, findings, (&self.blocks, &self.warps));
            let listing = listing::Listing::new(launch, profile, sampling.costliest);
            let (graph, nodes) = graph::draw(launch);
            let mut recorder = recording::Recorder::new(chosen, &listing, &nodes);
            engine::replay(launch, memory, jobs, &mut recorder, stalls, progress);
            let mut warps = recorder.finish();
            for recording in &mut warps {
                recording.picture = lanes::draw(recording, launch.warp_size.lanes());
            }
            Detail {
                kernel: name.clone(),
                advice: advice::advise(launch, profile, &divergence.unwrap_or_default(), &listing),
                graph,
                warps,
                schedule: schedule::Schedule::default(),
                listing,
            }
        });
        self.details.push(detail);
        execution
    }
}

impl Reporter {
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

    /// `origins` is the text of each file that the module's `.loc` lines name.
    pub fn page(
        &mut self,
        title: &str,
        report: &Report,
        sources: &Sources,
        origins: &[Option<String>],
    ) -> String {
        let launch = |(launch, detail): (&LaunchReport, &mut Option<Detail>)| {
            let mut totals = json!(launch);
            totals["lines"].take();
            if let Some(lines) = totals.pointer_mut("/timing/lines") {
                lines.take();
            }
            if let Some(detail) = detail {
                detail.listing.annotate(launch.timing.as_ref(), origins);
            }
            json!({ "totals": totals, "detail": detail })
        };
        let launches: Vec<_> = report
            .launches
            .iter()
            .zip(&mut self.details)
            .take(LISTED_LAUNCHES)
            .map(launch)
            .collect();
        let expected = report.launches.iter().flat_map(|launch| &launch.expected_findings);
        let findings: Vec<_> = report.findings.iter().chain(expected).collect();
        let finding = |found: &&crate::engine::Finding| {
            json!({
                "kind": found.kind, "message": found.message, "help": found.diagnostic.help,
                "file": found.place.file, "line": found.place.line, "origin": found.place.origin,
                "text": found.diagnostic.render(sources, false),
            })
        };
        let output: String = report.output.chars().take(OUTPUT_LETTERS).collect();
        let data = json!({
            "title": title,
            "launches": launches,
            "launch_count": report.launches.len(),
            "findings": findings.iter().take(FINDINGS_SHOWN).map(finding).collect::<Vec<_>>(),
            "finding_count": findings.len(),
            "is_checked": self.checker.is_some(),
            "is_output_cut": output.len() < report.output.len(),
            "output": output,
        });
        html(title, &data)
    }
}

fn html(title: &str, data: &Value) -> String {
    // One script has one scope, so what the modules share needs no imports.
    let lines = SCRIPTS
        .iter()
        .flat_map(|script| script.lines())
        .filter(|line| !line.starts_with("import "));
    let script: String =
        lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect();
    // With no `<` in it, no text in the data can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let parts = [&escape(title), include_str!("page/page.css"), &data, &script, ""];
    include_str!("page/page.html")
        .split("{{}}")
        .zip(parts)
        .flat_map(|(around, part)| [around, part])
        .collect()
}
