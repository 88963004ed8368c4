//! What to fix first: the lines that waste the most, in words.

use serde::Serialize;
use warpstep_isa::lanes::WARP;

use super::listing::Listing;
use crate::base::counters::{Counters, LINE_BYTES};
use crate::base::show::{counted, grouped, last_part, percent};
use crate::engine::{Launch, Pc, Profile};

const MOST_SHOWN: usize = 5;
/// Each takes a walk through the graph.
const BRANCHES_WEIGHED: usize = 64;
/// Less waste than this share of the instructions is not worth a reader's time.
const WORTH_TELLING: f64 = 0.02;

#[derive(Serialize)]
pub struct Advice {
    row: Option<usize>,
    /// As a reader knows it: the CUDA line, where there is one.
    place: Option<String>,
    problem: String,
    remedy: &'static str,
    /// In issue slots, or turns of the memory port: on a real SM one costs about as much as the other.
    #[serde(skip)]
    waste: u64,
}

pub fn advise(launch: &Launch, profile: &Profile, listing: &Listing) -> Vec<Advice> {
    let total = profile.total();
    let mut all = Vec::new();
    let mut add = |pc: Pc, (waste, problem, remedy)| {
        let origin = launch.module.origin(launch.instruction(pc));
        let place = origin
            .map_or(format!("Line {}", launch.line(pc)), |origin| last_part(&origin).to_owned());
        all.push(Advice { row: listing.row_of(pc), place: Some(place), problem, remedy, waste });
    };
    let mut branches: Vec<_> =
        (0..).zip(&profile.instructions).filter(|(_, it)| it.divergent_branches > 0).collect();
    branches.sort_by_key(|(_, counters)| std::cmp::Reverse(counters.divergent_branches));
    for &(pc, counters) in branches.iter().take(BRANCHES_WEIGHED) {
        let idle = idle_lanes(launch, profile, pc);
        let problem = format!(
            "This branch splits its warp {} in {}. Lanes that wait for it to reconverge take {} of all lane slots.",
            counted(counters.divergent_branches, "time"),
            grouped(counters.branches),
            percent(idle as f64 / (total.warp_instructions * WARP as u64) as f64),
        );
        add(
            pc,
            (
                idle / WARP as u64,
                problem,
                "Arrange the data so that neighbouring threads go the same way.",
            ),
        );
    }
    for (pc, counters) in (0..).zip(&profile.instructions) {
        memory_waste(counters).into_iter().for_each(|found| add(pc, found));
    }
    let threads = u64::from(launch.threads_per_block());
    let lanes = (launch.warps_per_block() * WARP) as u64;
    all.push(Advice {
        row: None,
        place: None,
        problem: format!(
            "A block of {} leaves {} of its last warp empty.",
            counted(threads, "thread"),
            counted(lanes - threads, "lane")
        ),
        remedy: "Make the block size a multiple of 32.",
        waste: total.warp_instructions * (lanes - threads) / lanes,
    });
    all.retain(|advice| advice.waste as f64 > WORTH_TELLING * total.warp_instructions as f64);
    all.sort_by_key(|advice| std::cmp::Reverse(advice.waste));
    // An unrolled loop makes one mistake many times.
    let mut told = std::collections::HashSet::new();
    all.into_iter()
        .filter(|advice| told.insert((advice.place.clone(), advice.remedy)))
        .take(MOST_SHOWN)
        .collect()
}

fn memory_waste(counters: &Counters) -> Vec<(u64, String, &'static str)> {
    let each =
        |count: u64, requests: u64| (count as f64 / requests.max(1) as f64 * 10.0).round() / 10.0;
    let global = [
        ("load", counters.global_load),
        ("store", counters.global_store),
        ("atomic", counters.global_atomic),
    ];
    let global = global.into_iter().filter(|(_, it)| it.requests > 0).map(|(kind, it)| {
        let needed = it.bytes.div_ceil(LINE_BYTES.into()).max(it.requests);
        let taken = each(it.transactions, it.requests);
        let enough = each(needed, it.requests);
        let used = percent(it.efficiency());
        let problem = format!("This global {kind} takes {taken} transactions a request where {enough} would do, and uses {used} of their bytes.");
        (it.transactions.saturating_sub(needed), problem, "Give neighbouring lanes neighbouring addresses, from a multiple of 128 bytes.")
    });
    let shared = [
        ("load", counters.shared_load),
        ("store", counters.shared_store),
        ("atomic", counters.shared_atomic),
    ];
    let shared = shared.into_iter().filter(|(_, it)| it.requests > 0).map(|(kind, it)| {
        let conflicts = counted(it.bank_conflicts, "bank conflict");
        let passes = each(it.wavefronts, it.requests);
        let problem = format!("This shared {kind} has {conflicts}, so a request takes {passes} passes through the banks.");
        (it.bank_conflicts, problem, "Pad the array or change the stride, so that lanes use different banks.")
    });
    global.chain(shared).collect()
}

/// The lane slots that are issued empty between a branch and its join, and were full at the branch.
fn idle_lanes(launch: &Launch, profile: &Profile, branch: Pc) -> u64 {
    let (function, index) = launch.site(branch);
    let flow = launch.module.function(function).flow();
    let entry = branch - index;
    let own = flow.block_of(index);
    let mut seen = vec![false; flow.blocks.len()];
    let mut pending = flow.successors[own].clone();
    flow.joins[own].at.into_iter().for_each(|join| seen[flow.block_of(join)] = true);
    let mut warps = 0;
    let mut threads = 0;
    let mut is_loop = false;
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            pending.extend(&flow.successors[block]);
            is_loop |= block == own;
            for counters in flow.blocks[block]
                .clone()
                .map(|index| &profile.instructions[(entry + index) as usize])
            {
                warps += counters.warp_instructions;
                threads += counters.thread_instructions;
            }
        }
    }
    // A loop's branch is inside its own paths, so what reaches it is already thinned out.
    let at_branch = &profile.instructions[branch as usize];
    let full = match is_loop {
        true => f64::from(launch.threads_per_block()) / launch.warps_per_block() as f64,
        false => at_branch.lane_efficiency() * WARP as f64,
    };
    ((warps as f64 * full) as u64).saturating_sub(threads)
}
