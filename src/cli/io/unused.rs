//! Says so when a flag, or a part of one, has no effect. It is a warning, and changes no status.

use std::fmt::Display;

use super::console::Console;
use crate::base::diagnostic::plural;
use crate::device::LaunchReport;
use crate::engine::Reconvergence;
use crate::ir::Module;
use crate::runner::Report;
use crate::tools::Selection;

/// The names of those flags that were given.
pub fn given<const N: usize>(flags: [(&'static str, bool); N]) -> Vec<&'static str> {
    flags.into_iter().filter_map(|(name, is_given)| is_given.then_some(name)).collect()
}

pub fn flags(console: &Console, names: impl IntoIterator<Item = impl Display>, why: &str) {
    for name in names {
        console.warn(format!("`{name}` has no effect: {why}"));
    }
}

/// For the parts of a list that lie past the last of `count` things, such as blocks.
pub fn beyond(console: &Console, flag: &str, selection: &Selection, count: u64, noun: &str) {
    let parts = selection.parts_without(|range| *range.start() < count);
    let why = match count {
        1 => format!("the only {noun} is 0"),
        _ => format!("the last {noun} is {}", count.saturating_sub(1)),
    };
    flags(console, parts.map(|part| format!("{flag} {part}")), &why);
}

/// The same for `--block` and `--warp`, against the largest of the launches.
pub fn blocks_and_warps(console: &Console, report: &Report, blocks: &Selection, warps: &Selection) {
    let most = |count: fn(&LaunchReport) -> u64| report.launches.iter().map(count).max();
    if let Some((most_blocks, most_warps)) =
        most(LaunchReport::blocks).zip(most(LaunchReport::warps))
    {
        beyond(console, "--block", blocks, most_blocks, "block");
        beyond(console, "--warp", warps, most_warps, "warp");
    }
}

/// For the expectations that a run could not judge.
pub fn expectations(console: &Console, report: &Report) {
    if report.expectations_unchecked > 0 {
        let skipped = plural(report.expectations_unchecked, "expectation");
        console.note(format!("{skipped} skipped, which only `warpstep check` can judge"));
    }
    if report.expectations_abandoned > 0 {
        let skipped = plural(report.expectations_abandoned, "expectation");
        console.note(format!("{skipped} skipped, because the run was left before its end"));
    }
}

/// Only the stack has a place to keep a join.
pub fn joins(console: &Console, module: &Module, report: &Report) {
    let other = report.launches.iter().find(|launch| launch.reconvergence != Reconvergence::Stack);
    if let Some(launch) =
        other.filter(|_| module.functions.iter().any(|it| !it.own_joins.is_empty()))
    {
        let model = launch.reconvergence.name();
        console.warn(format!(
            "a branch's own join has no effect under `{model}`; use `--reconvergence stack`"
        ));
    }
}
