//! A launch's timing and occupancy as text. It holds terminal styles.

use crate::base::diagnostic::{Sources, plural};
use crate::base::show::{FAINT, HEADING, align, bar, counted, gauge, grouped, percent};
use crate::device::LaunchReport;
use crate::runner::kernel;
use crate::timing::{Estimate, GpuDescription, Occupancy, Timing};

const LINES_SHOWN: usize = 8;

pub fn summary(launch: &LaunchReport, timing: &Timing, sources: &Sources) -> String {
    let Timing { machine, cycles, limits, .. } = timing;
    let title = kernel::title(&launch.kernel, launch.grid, launch.block);
    let mut text = format!(
        "{HEADING}{title}{HEADING:#} on {machine}: {HEADING}{}{HEADING:#}",
        counted(*cycles, "cycle")
    );
    if timing.launch_cycles > 0 {
        text += &format!(
            " ({:.1} µs), {} of them to launch",
            timing.microseconds,
            grouped(timing.launch_cycles)
        );
    }
    let mut row = |label: &str, meter: String, detail: String| {
        text += format!("\n  {label:15}{meter}  {detail}").trim_end();
    };
    let issued = grouped(timing.issued);
    let idle = grouped(timing.idle);
    let sms =
        if timing.sms > 1 { format!(" on each of {} SMs", timing.sms) } else { String::new() };
    row(
        "issue slots",
        gauge(timing.slots_used),
        format!("{issued} issued, {idle} idle, IPC {:.2}{sms}", timing.ipc),
    );
    let warps = plural(limits.warps_per_sm, "warp");
    let registers = plural(limits.demand.registers, "register");
    let room =
        format!("{}; an SM holds {warps} at {registers} a thread", counted(timing.waves, "wave"));
    row("occupancy", bar(timing.achieved_occupancy), room);
    let traffic = format!("{} to and from DRAM", counted(timing.dram_bytes, "byte"));
    for (label, rate, detail) in
        [("L1 hits", timing.l1_hit_rate, String::new()), ("L2 hits", timing.l2_hit_rate, traffic)]
    {
        rate.into_iter().for_each(|rate| row(label, bar(rate), detail.clone()));
    }
    text += "\n";
    text + &stalls(timing, sources) + "\n  " + &timing.bound + "\n"
}

fn stalls(timing: &Timing, sources: &Sources) -> String {
    let total = timing.stalls.total();
    if total == 0 {
        return String::new();
    }
    let share = |cycles: u64| cycles as f64 / total as f64;
    let mut text =
        format!("\n  {HEADING}stalls{HEADING:#}  {FAINT}cycles that warps waited{FAINT:#}\n");
    for (reason, cycles) in timing.stalls.ranked() {
        text += &format!("  {:15}{}  {}\n", reason.name(), bar(share(cycles)), grouped(cycles));
    }
    let mut lines: Vec<_> = timing.lines.iter().collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.stalls.total()));
    lines.truncate(LINES_SHOWN);
    let cells =
        lines.iter().map(|line| vec![line.line.to_string(), percent(share(line.stalls.total()))]);
    let rows =
        align(&[vec!["line".into(), "stalls".into()]].into_iter().chain(cells).collect::<Vec<_>>());
    text += &format!("\n{HEADING}{}  {:15}waiting to issue{HEADING:#}\n", rows[0], "mostly");
    for (line, row) in lines.iter().zip(&rows[1..]) {
        let reason = line.stalls.ranked().first().map_or("", |(reason, _)| reason.name());
        text += &format!("{row}  {reason:15}{}", sources.compact(line.span));
        text.extend(line.origin.iter().map(|origin| format!("  {FAINT}// {origin}{FAINT:#}")));
        text += "\n";
    }
    text
}

pub fn rule_of_thumb(estimate: &Estimate, most_warps: u64) -> String {
    let Estimate { schedulers, latency, instructions_between_stalls, warps } = *estimate;
    let fit = match warps <= most_warps {
        true => format!(
            "{}% of the {most_warps} that an SM holds",
            Trimmed(100.0 * warps as f64 / most_warps as f64)
        ),
        false => format!("more than the {most_warps} that an SM holds"),
    };
    format!(
        "{} × {} / {} instructions between stalls = {}, {fit}",
        plural(schedulers, "scheduler"),
        plural(latency, "cycle"),
        Trimmed(instructions_between_stalls),
        plural(warps, "warp"),
    )
}

/// A number with at most two decimals, and no zeros at their end.
struct Trimmed(f64);

impl std::fmt::Display for Trimmed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&((self.0 * 100.0).round() / 100.0).to_string())
    }
}

pub fn occupancy_table(occupancy: &Occupancy, machine: &GpuDescription) -> String {
    let Occupancy { demand, blocks_per_sm, warps_per_sm, idle_lanes, .. } = *occupancy;
    let mut text = format!(
        "  {} in {}, with {}; {} a thread; {} of shared memory\n\n",
        plural(demand.threads, "thread"),
        plural(demand.warps(), "warp"),
        plural(idle_lanes, "idle lane"),
        plural(demand.registers, "register"),
        counted(demand.shared_bytes, "byte"),
    );
    let headings = ["an SM has", "a block takes", "room for"].map(str::to_owned).to_vec();
    let cells = occupancy.limits.iter().map(|limit| {
        let room = limit.blocks.map_or("any".into(), grouped);
        vec![grouped(limit.per_sm), grouped(limit.per_block), room]
    });
    let rows = align(&[headings].into_iter().chain(cells).collect::<Vec<_>>());
    text += &format!("{HEADING}  {:13}{}{HEADING:#}\n", "limit", rows[0]);
    for (limit, row) in occupancy.limits.iter().zip(&rows[1..]) {
        text +=
            &format!("  {:13}{row}{}\n", limit.name(), if limit.binds { "  ← binds" } else { "" });
    }
    let blocks = plural(blocks_per_sm, "block");
    let most = machine.sm.warps;
    text += &format!(
        "\n  occupancy    {}  {blocks}, {warps_per_sm} of {most} warps\n",
        gauge(occupancy.occupancy)
    );
    if let Err(why) = occupancy.require_room(machine) {
        text += &format!("  A block does not fit; {}.\n", why.notes.concat());
    }
    if let Some(grid) = &occupancy.grid {
        let both =
            |blocks, warps| format!("{} ({})", counted(blocks, "block"), counted(warps, "warp"));
        text += &format!(
            "  {} in {}: {} at once, {} in the last\n",
            counted(grid.blocks, "block"),
            counted(grid.waves, "wave"),
            both(grid.blocks_at_once, grid.warps_at_once),
            both(grid.blocks_in_last_wave, grid.warps_in_last_wave),
        );
    }
    text
}
