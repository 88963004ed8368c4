//! The table of branches, as text and as CSV.

use serde::Serialize;

use crate::base::counters::share;
use crate::base::show::{
    FAINT, HEADING, align, as_cell, counted, gauge, grouped, last_part, percent, shortened,
};
use crate::device::{Branch, Divergence, LaunchReport, Packing, Regrouping, Side};

/// With more, only their number is given.
const SIDES_SHOWN: usize = 4;
const LETTERS_SHOWN: usize = 32;

fn total(branch: &Branch, count: fn(&Side) -> u64) -> u64 {
    branch.sides.iter().map(count).sum()
}

fn lanes(branch: &Branch) -> String {
    match branch.sides.len() {
        ..=SIDES_SHOWN => {
            Vec::from_iter(branch.sides.iter().map(|side| grouped(side.lanes))).join(" / ")
        }
        ways => format!("{ways} ways"),
    }
}

/// Such as `30 + 10 = 40`, for one split on average.
fn instructions(branch: &Branch) -> String {
    let each = |count: u64| match count.is_multiple_of(branch.divergent) {
        true => grouped(count / branch.divergent),
        false => format!("{:.1}", count as f64 / branch.divergent as f64),
    };
    let all = each(total(branch, |side| side.instructions));
    match branch.sides.len() {
        ..=SIDES_SHOWN => {
            let sides: Vec<_> = branch.sides.iter().map(|side| each(side.instructions)).collect();
            format!("{} = {all}", sides.join(" + "))
        }
        _ => all,
    }
}

/// Between its splits and their joins.
fn lane_efficiency(branch: &Branch, launch: &LaunchReport) -> f64 {
    let slots = launch.rules.warp_size.times(total(branch, |side| side.instructions));
    share(total(branch, |side| side.thread_instructions), slots)
}

/// It holds terminal styles.
pub fn table(launch: &LaunchReport, divergence: &Divergence) -> String {
    if divergence.branches.is_empty() && divergence.lost_slots == 0 {
        return "  There is no branch, and no lane is ever idle.\n".into();
    }
    let (cells, ends): (Vec<_>, Vec<_>) = rows(launch, divergence).into_iter().map(styled).unzip();
    let mut lines =
        align(&cells).into_iter().zip(ends).map(|(cells, end)| format!("{cells}  {end}"));
    let heading = format!("{HEADING}{}{HEADING:#}\n", lines.next().unwrap_or_default());
    let regrouped =
        divergence.regrouping.filter(|_| divergence.lost_slots > divergence.lost_to_partial_warps);
    let regrouped = regrouped.map(|it| regrouping(launch, it));
    lines.fold(heading, |text, line| text + &line + "\n") + &regrouped.unwrap_or_default()
}

fn styled(Row { cells, what, from }: Row) -> (Vec<String>, String) {
    let from = from.map(|from| format!("  {FAINT}// {from}{FAINT:#}"));
    (cells, what + &from.unwrap_or_default())
}

#[derive(Serialize)]
pub struct Row {
    cells: Vec<String>,
    /// The instruction, or what a sum is of.
    what: String,
    /// The compiler's source line, or the included file.
    from: Option<String>,
}

/// The headings, a row for each branch, and the sums.
pub fn rows(launch: &LaunchReport, divergence: &Divergence) -> Vec<Row> {
    let slots = launch.counters.lane_slots();
    let lost = |lost: u64| [grouped(lost), percent(lost as f64 / slots.max(1) as f64)];
    let headings = [
        "line",
        "ran",
        "split",
        "lanes each way",
        "join",
        "instructions",
        "at",
        "lost slots",
        "of all",
    ];
    let cells = headings.map(str::to_owned).to_vec();
    let mut rows = vec![Row { cells, what: "instruction".into(), from: None }];
    for branch in &divergence.branches {
        let sides = match branch.divergent {
            0 => Default::default(),
            _ => [instructions(branch), percent(lane_efficiency(branch, launch))],
        };
        let (line, text, join) = match &branch.source {
            Some(source) => (source.line, &source.text, source.join),
            None => (branch.line, &branch.instruction, branch.join),
        };
        let join = join.map_or("-".into(), |line| line.to_string());
        let counts = [
            line.to_string(),
            grouped(branch.executions),
            grouped(branch.divergent),
            lanes(branch),
            join,
        ];
        let is_included = branch.file != divergence.branches[0].file;
        let from = branch.origin.as_ref().or(is_included.then_some(&branch.file));
        rows.push(Row {
            cells: [&counts[..], &sides, &lost(branch.lost_slots)].concat(),
            what: shortened(text, LETTERS_SHOWN),
            from: from.map(|from| last_part(from).into()),
        });
    }
    let sum = |count, what: &str| Row {
        cells: [&vec![String::new(); 7][..], &lost(count)].concat(),
        what: what.into(),
        from: None,
    };
    if divergence.lost_to_partial_warps > 0 {
        rows.push(sum(divergence.lost_to_partial_warps, "lanes of a partial warp"));
    }
    rows.push(sum(divergence.lost_slots, &format!("in all, of {}", counted(slots, "lane slot"))));

    rows
}

fn regrouping(
    launch: &LaunchReport,
    Regrouping { compaction, ideal, is_exact }: Regrouping,
) -> String {
    let counters = &launch.counters;
    let ran = Packing {
        warp_instructions: counters.warp_instructions,
        lane_efficiency: counters.lane_efficiency(),
    };
    let row = |label: &str, packing: Packing, bound: &str| {
        let issued = counted(packing.warp_instructions, "warp instruction");
        format!("  {label:15}{}  {bound}{issued}\n", gauge(packing.lane_efficiency))
    };
    let bound = if is_exact { "" } else { "at most " };
    format!(
        "\n{}{}{}",
        row("as it ran", ran, ""),
        row("compacted", compaction, bound),
        row("ideally packed", ideal, bound)
    )
}

/// A row for each cause of each launch, so that the last column adds up to the total.
pub fn csv(launches: &[LaunchReport]) -> String {
    let headings = "launch,kernel,file,line,origin,instruction,kind,executions,divergent,\
        lanes_each_way,join,instructions_each_way,instructions,lane_efficiency,lost_slots";
    let mut rows = vec![Vec::from_iter(headings.split(',').map(str::to_owned))];
    for (number, launch) in (1_u64..).zip(launches) {
        let Some(divergence) = &launch.divergence else { continue };
        let start = [number.to_string(), as_cell(&launch.kernel)];
        for branch in &divergence.branches {
            // With a slash or a dash, a spreadsheet would take two counts for a date.
            let each_way = |count: fn(&Side) -> u64| {
                Vec::from_iter(branch.sides.iter().map(|side| count(side).to_string())).join(" | ")
            };
            let cells = [
                as_cell(&branch.file),
                branch.line.to_string(),
                as_cell(branch.origin.as_deref().unwrap_or_default()),
                as_cell(&branch.instruction),
                branch.kind.name().into(),
                branch.executions.to_string(),
                branch.divergent.to_string(),
                each_way(|side| side.lanes),
                branch.join.map(|line| line.to_string()).unwrap_or_default(),
                each_way(|side| side.instructions),
                total(branch, |side| side.instructions).to_string(),
                format!("{:.4}", lane_efficiency(branch, launch)),
                branch.lost_slots.to_string(),
            ];
            rows.push([&start[..], &cells].concat());
        }
        if divergence.lost_to_partial_warps > 0 {
            let mut cells = vec![String::new(); 13];
            (cells[4], cells[12]) =
                ("partial warp".into(), divergence.lost_to_partial_warps.to_string());
            rows.push([&start[..], &cells].concat());
        }
    }
    super::csv_text(rows)
}
