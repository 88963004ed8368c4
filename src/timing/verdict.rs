//! From a finished simulation to its figures, and a sentence on what bounds the kernel.

use warpstep_isa::Unit;

use super::cache::Cache;
use super::figures::{Estimate, Timing};
use super::level1::Level1;
use super::sm::Sm;
use super::{Occupancy, Reason, Simulation};
use crate::base::diagnostic::plural;

/// A resource that is busy for this share of the time is what the kernel waits for.
const SATURATED: f64 = 0.7;

/// With this share of its lane slots idle, a kernel pays for divergence.
const DIVERGENT: f64 = 0.2;

const UNIT_NAMES: [(Unit, &str); 9] = [
    (Unit::Integer, "the integer unit"),
    (Unit::Float, "the float unit"),
    (Unit::Double, "the f64 unit"),
    (Unit::Special, "the special-function unit"),
    (Unit::FloatDivide, "float division"),
    (Unit::IntegerDivide, "integer division"),
    (Unit::Shuffle, "shuffles"),
    (Unit::Tensor, "the tensor cores"),
    (Unit::Control, "the branch unit"),
];

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn hit_rate<'a>(caches: impl Iterator<Item = &'a Cache>) -> Option<f64> {
    let (hits, asked) = caches.fold((0, 0), |sum, cache| (sum.0 + cache.hits, sum.1 + cache.asked));
    (asked > 0).then(|| ratio(hits, asked))
}

pub fn conclude(sim: &Simulation<'_>, sms: &[Sm], limits: Occupancy) -> Timing {
    let Simulation { machine, totals, level2, .. } = sim;
    let ends = sms.iter().map(|sm| sm.end().max(sm.level1.outward.drained()));
    let running = ends.fold(level2.drained(), u64::max);
    let cycles = machine.launch_cycles + running;
    let count = sms.len() as u64;
    let schedulers = machine.scheduler.count;
    let latency = machine.latency.global_load;
    let estimate = (totals.load_batches > 0).then(|| Estimate {
        schedulers,
        latency,
        instructions_between_stalls: ratio(totals.issued, totals.load_batches),
        warps: (schedulers * latency).saturating_mul(totals.load_batches).div_ceil(totals.issued),
    });
    let occupied: u64 = sms.iter().map(|sm| sm.end()).sum();
    let timing = Timing {
        machine: machine.name.clone(),
        cycles,
        issued: totals.issued,
        idle: cycles * count * schedulers - totals.issued,
        launch_cycles: machine.launch_cycles,
        microseconds: ratio(cycles, machine.clock_mhz),
        sms: count,
        ipc: ratio(totals.issued, cycles * count),
        slots_used: ratio(totals.issued, running * count * schedulers),
        waves: limits.grid.as_ref().map_or(0, |grid| grid.waves),
        achieved_occupancy: ratio(totals.warp_cycles, occupied * machine.sm.warps),
        l1_hit_rate: hit_rate(sms.iter().map(|sm| &sm.level1.cache)),
        l2_hit_rate: hit_rate([&level2.cache].into_iter()),
        dram_bytes: level2.dram.bytes,
        stalls: totals.all_stalls(),
        lines: totals.lines(sim.launch),
        limits,
        estimate,
        bound: String::new(),
    };
    let bound = match saturation(sim, sms, running) {
        _ if machine.launch_cycles > running => {
            "Bound by the launch itself: the kernel is shorter than what it costs to start.".into()
        }
        Some(sentence) => sentence,
        None => waiting(&timing, machine.sms),
    };
    let bound = match divergence(sim) {
        Some(loss) if machine.launch_cycles <= running && !bound.contains(&loss) => {
            format!("{bound} Also, {loss}.")
        }
        _ => bound,
    };
    Timing { bound, ..timing }
}

/// What it costs, if that is worth telling.
fn divergence(Simulation { feed, launch, .. }: &Simulation<'_>) -> Option<String> {
    let idle = ratio(feed.diverged_slots, launch.warp_size.times(feed.executed));
    let loss = format!(
        "divergence leaves {:.0}% of the lanes idle, and `run --branches` shows where",
        idle * 100.0
    );
    (idle >= DIVERGENT).then_some(loss)
}

/// The busiest resource, if it is busy enough to be the bound.
fn saturation(sim: &Simulation<'_>, sms: &[Sm], running: u64) -> Option<String> {
    let Simulation { machine, totals, level2, .. } = sim;
    let count = sms.len() as u64;
    let slots = sms.len() as u64 * machine.scheduler.count;
    let mean =
        |cycles: fn(&Level1) -> u64| sms.iter().map(|sm| cycles(&sm.level1)).sum::<u64>() / count;
    let inward = mean(|it| it.inward.busy_cycles());
    let outward = mean(|it| it.outward.busy_cycles());
    let less_traffic = "move fewer bytes";
    let less_work = divergence(sim);
    let less_work = less_work.as_deref().unwrap_or("only fewer instructions will help");
    let units = UNIT_NAMES.map(|(unit, name)| {
        (totals.unit_cycles[unit as usize] / slots, name, "give it less to do")
    });
    let resources = units.into_iter().chain([
        (mean(|it| it.port_cycles), "the SM's memory port", "cut transactions and bank conflicts"),
        (inward.max(level2.link.busy_cycles()), "L2 bandwidth", less_traffic),
        (
            outward.max(level2.store_path.busy_cycles()),
            "the path of stores to L2",
            "write fewer sectors, and whole ones",
        ),
        (level2.dram.link.busy_cycles(), "DRAM bandwidth", less_traffic),
        (
            level2.atomic_cycles(),
            "an atomic unit",
            "spread the atomics over more addresses, or combine them first",
        ),
        (sim.dispatcher.busy_cycles(), "the start of blocks", "give each block more to do"),
        (totals.issued / slots, "instruction issue", less_work),
    ]);
    let (busy, name, advice) = resources.max_by_key(|(busy, ..)| *busy)?;
    let share = ratio(busy, running);
    (share >= SATURATED)
        .then(|| format!("Bound by {name}, in use {:.0}% of the time: {advice}.", share * 100.0))
}

/// Nothing is busy enough, so warps wait; for what, and why there are not more of them.
fn waiting(timing: &Timing, sms: u64) -> String {
    let mut reasons = timing.stalls.ranked().into_iter().map(|(reason, _)| reason);
    let cause = match reasons.find(|reason| *reason != Reason::NotSelected) {
        Some(Reason::GlobalMemory) => "the latency of global memory",
        Some(Reason::SharedMemory) => "the latency of shared memory",
        Some(Reason::Barrier) => "waiting at barriers",
        Some(Reason::Branch) => "the latency of branches",
        Some(Reason::MemoryPort) => "bursts of transactions or bank conflicts",
        Some(Reason::UnitBusy) => "bursts of work for one unit",
        Some(Reason::BlockStart) => "the start-up of short blocks",
        Some(_) => "chains of dependent instructions",
        None => return "Nothing waits: the kernel is too short to have a bound.".into(),
    };
    let limits = &timing.limits;
    let blocks = limits.grid.as_ref().map_or(0, |grid| grid.blocks);
    let why = if blocks < limits.blocks_per_sm * sms {
        let warps = blocks.div_ceil(sms) * limits.demand.warps();
        format!("the launch gives an SM only {} to hide it with", plural(warps, "warp"))
    } else if limits.occupancy < 1.0 {
        format!(
            "the limit on {} holds an SM to {}",
            limits.binding(),
            plural(limits.warps_per_sm, "warp")
        )
    } else {
        "the SMs are full, so each warp needs more independent work".into()
    };
    format!("Bound by {cause}: {why}.")
}
