//! What to fix first: the lines that waste the most, in words.

use serde::Serialize;

use super::access::{Conflicts, Touch};
use super::listing::Listing;
use crate::base::counters::{Counters, LINE_BYTES};
use crate::base::show::{counted, grouped, last_part, percent};
use crate::device::{Branch, Cause, Divergence};
use crate::engine::{Launch, Pc, Profile};

const MOST_SHOWN: usize = 5;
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
    waste: f64,
}

pub fn advise(
    launch: &Launch,
    profile: &Profile,
    divergence: &Divergence,
    listing: &Listing,
) -> Vec<Advice> {
    let total = profile.total();
    let size = launch.warp_size.lanes() as u64;
    let mut all = Vec::new();
    let mut add = |pc: Pc, (waste, problem, remedy)| {
        let origin = launch.module.origin(launch.instruction(pc));
        let place = origin
            .map_or(format!("Line {}", launch.line(pc)), |origin| last_part(&origin).to_owned());
        all.push(Advice { row: listing.row_of(pc), place: Some(place), problem, remedy, waste });
    };
    for branch in divergence.branches.iter().filter(|branch| branch.lost_slots > 0) {
        let (problem, remedy) = idle_lanes(branch, total.lane_slots());
        add(branch.pc, (branch.lost_slots as f64 / size as f64, problem, remedy));
    }
    for (pc, counters) in (0..).zip(&profile.instructions) {
        memory_waste(counters, listing.costliest(pc))
            .into_iter()
            .for_each(|(waste, problem, remedy)| add(pc, (waste as f64, problem, remedy)));
    }
    let threads = u64::from(launch.threads_per_block());
    let lanes = launch.warp_size.times(launch.warps_per_block() as u64);
    all.push(Advice {
        row: None,
        place: None,
        problem: format!(
            "A block of {} leaves {} of its last warp empty.",
            counted(threads, "thread"),
            counted(lanes - threads, "lane")
        ),
        remedy: "Make the block size a multiple of the warp size.",
        waste: divergence.lost_to_partial_warps as f64 / size as f64,
    });
    all.retain(|advice| advice.waste > WORTH_TELLING * total.warp_instructions as f64);
    all.sort_by(|a, b| b.waste.total_cmp(&a.waste));
    // An unrolled loop makes one mistake many times.
    let mut told = std::collections::HashSet::new();
    all.into_iter()
        .filter(|advice| told.insert((advice.place.clone(), advice.remedy)))
        .take(MOST_SHOWN)
        .collect()
}

fn idle_lanes(branch: &Branch, slots: u64) -> (String, &'static str) {
    let times = format!("{} in {}", counted(branch.divergent, "time"), grouped(branch.executions));
    let share = percent(branch.lost_slots as f64 / slots as f64);
    let same_way = "Arrange the data so that neighbouring threads go the same way.";
    let (what, remedy) = match branch.kind {
        Cause::Branch => (
            format!("This branch splits its warp {times}. Lanes that wait for it to reconverge"),
            same_way,
        ),
        Cause::Call => (
            format!("This call splits its warp {times}. Lanes that wait for it to return"),
            same_way,
        ),
        Cause::Exit => (
            format!("Some lanes leave here before the others, {times}. Those that have left"),
            "Arrange the data so that neighbouring threads have equally much to do.",
        ),
        Cause::Wait => (
            "Lanes part here. Those that wait for the others".into(),
            "Let the whole warp come here together.",
        ),
    };
    (format!("{what} take {share} of all lane slots."), remedy)
}

fn memory_waste(
    counters: &Counters,
    costliest: Option<&Touch>,
) -> Vec<(u64, String, &'static str)> {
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
        let wavefronts = each(it.wavefronts, it.requests);
        let problem = format!("This shared {kind} has {conflicts}, so a request takes {wavefronts} wavefronts.");
        let remedy = match costliest.map(|touch| touch.conflicts).unwrap_or_default() {
            Conflicts::SameWord => "Its lanes take turns at one word. Combine their values within the warp first, or give them separate copies.",
            Conflicts::Stride => "Pad the array or change the stride, so that lanes use different banks.",
            Conflicts::Scattered => "Its addresses are irregular, so only another arrangement of the data gives the lanes different banks.",
        };
        (it.bank_conflicts, problem, remedy)
    });
    global.chain(shared).collect()
}
