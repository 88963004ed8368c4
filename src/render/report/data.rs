//! All that a page draws, as JSON. `page/types.d.ts` describes it.

use serde_json::{Value, json};

use super::headlines;
use super::reporter::{FINDINGS_SHOWN, Kept, Reporter};
use crate::base::diagnostic::Sources;
use crate::device::LaunchReport;
use crate::engine::Finding;
use crate::render::branches;
use crate::runner::{Report, kernel};

/// After these, only launches with detail or with a finding are listed.
const LISTED_LAUNCHES: usize = 500;
const OUTPUT_LETTERS: usize = 64 << 10;

impl Reporter {
    pub fn page_data(&mut self, report: &Report, sources: &Sources) -> Value {
        let foreseen = report.launches.iter().flat_map(|launch| &launch.expected_findings);
        let mut findings: Vec<_> = report.findings.iter().map(|it| (it, false)).collect();
        findings.extend(report.warnings().map(|it| (it, false)));
        findings.extend(foreseen.map(|it| (it, true)));
        let finding_count = findings.len();
        findings.truncate(FINDINGS_SHOWN);

        let mut launches = Vec::new();
        for (index, (launch, kept)) in report.launches.iter().zip(&mut self.launches).enumerate() {
            let is_blamed = || findings.iter().any(|(it, _)| it.occasion.launch == Some(index));
            if index < LISTED_LAUNCHES || kept.detail.is_some() || is_blamed() {
                launches.push(launch_data(index, launch, kept));
            }
        }
        let output: String = report.output.chars().take(OUTPUT_LETTERS).collect();
        json!({
            "launches": launches,
            "launch_count": report.launches.len(),
            "findings": Vec::from_iter(findings.iter().map(|&(it, is_foreseen)| finding_data(it, is_foreseen, sources))),
            "finding_count": finding_count,
            "is_checked": self.checker.is_some(),
            "is_output_cut": output.len() < report.output.len(),
            "output": output,
        })
    }
}

fn launch_data(index: usize, launch: &LaunchReport, kept: &mut Kept) -> Value {
    let mut totals = json!(launch);
    totals["lines"].take();
    if let Some(lines) = totals.pointer_mut("/timing/lines") {
        lines.take();
    }
    if let Some(detail) = &mut kept.detail {
        detail.listing.annotate(launch.timing.as_ref());
    }
    let untimed = match &kept.stopped_by {
        Some(why) => format!("This launch has no cycle count, because an ordinary run stops early: {why}."),
        None => "This launch has no cycle count, because it fails in the machine's order of warps, as its finding says.".into(),
    };
    let divergence = kept.detail.as_ref().and_then(|detail| detail.divergence.as_ref());
    let title = kernel::title(&launch.kernel, launch.grid, launch.block);
    json!({
        "index": index,
        "title": format!("{title}({})", kept.arguments),
        "blocks": launch.blocks(),
        "warps": launch.warps(),
        "warp_size": launch.warp_size(),
        "figures": headlines::figures(launch),
        "untimed": launch.timing.is_none().then_some(untimed),
        "branches": divergence.map(|divergence| branches::rows(launch, divergence)),
        "totals": totals,
        "detail": kept.detail,
    })
}

fn finding_data(finding: &Finding, is_foreseen: bool, sources: &Sources) -> Value {
    let Finding { kind, message, place, occasion, diagnostic, .. } = finding;
    let moment = occasion.thread.zip(occasion.step).map(|(thread, step)| {
        json!({ "block": thread.block, "warp": thread.warp, "step": step, "lane": thread.lane })
    });
    json!({
        "kind": kind, "message": message, "help": diagnostic.help, "is_foreseen": is_foreseen,
        "is_warning": diagnostic.is_warning,
        "place": (place.line > 0).then(|| headlines::place(place)),
        "file": place.file, "line": place.line,
        "launch": occasion.launch, "moment": moment,
        "text": diagnostic.render(sources, false),
    })
}
