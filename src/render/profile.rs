//! A launch's counters as text: the totals, and a table by source line.

use crate::base::counters::{AtomicCounters, Counters, GlobalCounters, SharedCounters};
use crate::base::diagnostic::Sources;
use crate::base::show::{FAINT, HEADING, align, counted, gauge, grouped, percent};
use crate::device::{LaunchReport, LineReport};

fn global(counters: &Counters) -> [(&'static str, GlobalCounters); 3] {
    [
        ("loads", counters.global_load),
        ("stores", counters.global_store),
        ("atomics", counters.global_atomic),
    ]
}

fn shared(counters: &Counters) -> [(&'static str, SharedCounters); 3] {
    [
        ("loads", counters.shared_load),
        ("stores", counters.shared_store),
        ("atomics", counters.shared_atomic),
    ]
}

/// The totals. It holds terminal styles, for the stream to keep or strip.
pub fn summary(launch: &LaunchReport) -> String {
    let counters = &launch.counters;
    let title = crate::runner::kernel::title(&launch.kernel, launch.grid, launch.block);
    let mut text = format!(
        "{HEADING}{title}{HEADING:#}  {FAINT}reconvergence: {}{}{FAINT:#}\n",
        launch.reconvergence.name(),
        launch.rules
    );
    let mut row = |label: &str, share: f64, detail: String| {
        text += &format!("  {label:15}{}  {detail}\n", gauge(share))
    };

    let warp = counted(counters.warp_instructions, "warp instruction");
    let thread = grouped(counters.thread_instructions);
    row("active lanes", counters.lane_efficiency(), format!("{warp}, {thread} by thread"));
    // A jump that has no guard cannot diverge, so it does not count as one that did not.
    if counters.conditional_branches > 0 {
        let all = counters.conditional_branches;
        let divergent = counters.divergent_branches;
        let detail = format!(
            "{} of {} divergent, stack depth {}",
            grouped(divergent),
            grouped(all),
            counters.max_stack_depth
        );
        row("branches", 1.0 - divergent as f64 / all as f64, detail);
    }
    for (kind, access) in global(counters).into_iter().filter(|(_, access)| access.requests > 0) {
        let counts = [
            (access.requests, "request"),
            (access.transactions, "transaction"),
            (access.sectors, "sector"),
        ];
        row(
            &format!("global {kind}"),
            access.efficiency(),
            counts.map(|(count, noun)| counted(count, noun)).join(", "),
        );
    }
    if let AtomicCounters { operations: operations @ 1.., conflicts } = counters.global_atomic_lanes
    {
        let detail = format!(
            "{}, {}",
            counted(operations, "operation"),
            counted(conflicts, "same-address conflict")
        );
        row("atomic lanes", 1.0 - conflicts as f64 / operations as f64, detail);
    }
    for (kind, access) in shared(counters).into_iter().filter(|(_, access)| access.requests > 0) {
        let counts = [
            (access.requests, "request"),
            (access.wavefronts, "wavefront"),
            (access.bank_conflicts, "bank conflict"),
        ];
        let needed = 1.0 - access.bank_conflicts as f64 / access.wavefronts.max(1) as f64;
        row(
            &format!("shared {kind}"),
            needed,
            counts.map(|(count, noun)| counted(count, noun)).join(", "),
        );
    }
    text
}

type Column = (&'static str, fn(&Counters) -> u64);

const COLUMNS: [Column; 5] = [
    ("divergent", |line| line.divergent_branches),
    ("transactions", |line| global(line).iter().map(|(_, access)| access.transactions).sum()),
    ("sectors", |line| global(line).iter().map(|(_, access)| access.sectors).sum()),
    ("wavefronts", |line| shared(line).iter().map(|(_, access)| access.wavefronts).sum()),
    ("conflicts", |line| shared(line).iter().map(|(_, access)| access.bank_conflicts).sum()),
];

/// A row for each source line that ran, and a column for each counter that any of them used.
pub fn table(launch: &LaunchReport, sources: &Sources) -> String {
    let columns: Vec<_> =
        COLUMNS.into_iter().filter(|(_, count)| count(&launch.counters) > 0).collect();
    let cells = |line: &LineReport| -> Vec<String> {
        let counters = &line.counters;
        let counts = columns.iter().map(|(_, count)| {
            Some(count(counters)).filter(|&count| count > 0).map(grouped).unwrap_or_default()
        });
        [
            line.line.to_string(),
            grouped(counters.warp_instructions),
            percent(counters.lane_efficiency()),
        ]
        .into_iter()
        .chain(counts)
        .collect()
    };
    let headings =
        ["line", "issued", "lanes"].into_iter().chain(columns.iter().map(|(name, _)| *name));
    let headings = headings.map(str::to_owned).collect();
    let rows = align(&[vec![headings], launch.lines.iter().map(cells).collect()].concat());

    let mut text = format!("{HEADING}{}  instruction{HEADING:#}\n", rows[0]);
    let mut file = 0;
    let mut origin = &None;
    for (line, row) in launch.lines.iter().zip(&rows[1..]) {
        if line.span.file != file {
            text += &format!("  {FAINT}in {}{FAINT:#}\n", line.file);
        }
        text += &format!("{row}  {}", sources.compact(line.span));
        if let Some(from) = line.origin.as_ref().filter(|_| line.origin != *origin) {
            text += &format!("  {FAINT}// {from}{FAINT:#}");
        }
        text.push('\n');
        file = line.span.file;
        origin = &line.origin;
    }
    text
}
