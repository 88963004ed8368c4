//! The scheduler, against one that looks at every warp in every cycle.

use proptest::prelude::*;

use super::*;

/// A unit, its interval, and how long the warp's next instruction then waits for its operands.
type Instruction = (Unit, u64, u64);

/// The cycle, the warp, and for how long it had waited for its unit.
type Issue = (u64, usize, u64);

fn instruction() -> impl Strategy<Value = Instruction> {
    let units = [(Unit::Integer, 2), (Unit::Float, 1), (Unit::Special, 8), (Unit::Memory, 1)];
    (prop::sample::select(units.to_vec()), prop_oneof![0..4_u64, 0..300_u64])
        .prop_map(|((unit, interval), wait)| (unit, interval, wait))
}

/// Other schedulers keep the memory port busy for a part of each 16 cycles.
fn port_free(now: u64) -> u64 {
    now / 16 * 16 + now / 16 % 5 * 4
}

fn plainly(warps: &[Vec<Instruction>], policy: Policy) -> Vec<Issue> {
    let mut done = vec![0; warps.len()];
    let mut ready = vec![0; warps.len()];
    let mut throttled = vec![0; warps.len()];
    let mut free = [0; UNITS];
    let mut issues: Vec<Issue> = Vec::new();
    let mut now = 0;
    while issues.len() < warps.iter().map(Vec::len).sum() {
        free[Unit::Memory as usize] = port_free(now);
        let mut able = Vec::new();
        for warp in (0..warps.len()).filter(|&warp| ready[warp] <= now) {
            match warps[warp].get(done[warp]) {
                Some(&(unit, ..)) if free[unit as usize] > now => throttled[warp] += 1,
                Some(_) => able.push(warp),
                None => {}
            }
        }
        let last = issues.last().map(|&(_, warp, _)| warp);
        let preferred = able.iter().find(|&&warp| match policy {
            Policy::GreedyThenOldest => Some(warp) == last,
            _ => Some(warp) > last,
        });
        if let Some(&warp) = preferred.or(able.first()) {
            let (unit, interval, wait) = warps[warp][done[warp]];
            issues.push((now, warp, std::mem::take(&mut throttled[warp])));
            free[unit as usize] = now + interval;
            ready[warp] = now + 1 + wait;
            done[warp] += 1;
        }
        now += 1;
    }
    issues
}

fn quickly(warps: &[Vec<Instruction>], policy: Policy) -> Vec<Issue> {
    let rules = Scheduling { policy, ..Scheduling::default() };
    let mut scheduler = Scheduler::default();
    for (warp, instructions) in warps.iter().enumerate() {
        scheduler.admit(warp);
        scheduler.offer(warp, instructions[0].0, 0, 0);
    }
    let mut done = vec![0; warps.len()];
    let mut issues = Vec::new();
    let mut now = 0;
    while !scheduler.seats().is_empty() {
        if let Some(seat) = scheduler.choose(now, port_free(now), &rules) {
            let warp = scheduler.seats()[seat].warp;
            let (_, interval, wait) = warps[warp][done[warp]];
            issues.push((now, warp, scheduler.issue(seat, now, interval)));
            done[warp] += 1;
            match warps[warp].get(done[warp]) {
                Some(&(unit, ..)) => scheduler.offer(seat, unit, now + 1 + wait, now + 1),
                None => scheduler.dismiss(seat),
            }
        }
        now = scheduler.wake.max(now + 1);
    }
    issues
}

proptest! {
    #![proptest_config(crate::seeded_cases(200))]

    #[test]
    fn it_chooses_and_counts_as_a_look_at_every_warp_would(
        warps in prop::collection::vec(prop::collection::vec(instruction(), 1..8), 1..3 * GROUP),
        policy in prop::sample::select(&[Policy::RoundRobin, Policy::GreedyThenOldest][..]),
    ) {
        prop_assert_eq!(quickly(&warps, policy), plainly(&warps, policy));
    }
}
