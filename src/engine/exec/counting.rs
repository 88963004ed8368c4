//! Counting, as cheaply as it can be done, and the profile that the counts add up to.

use std::ops::{Range, RangeInclusive};

use indexmap::IndexMap;
use warpstep_isa::Action;
use warpstep_isa::lanes::{ALL, Mask, WARP};

use super::traffic::Traffic;
use crate::base::counters::{Counters, SharedCounters};
use crate::engine::compile::launch::Launch;
use crate::engine::compile::plan::{BasicBlock, Plan};
use crate::engine::memory::prefetch::Prefetcher;
use crate::engine::results::event::AccessKind;
use crate::engine::results::place::Pc;

/// One host thread's counts. They only ever add up, so it does not matter who ran what.
#[derive(Clone)]
pub struct RawCounters {
    /// Warp and thread instructions, as the difference from the instruction before: a
    /// stretch of any length is counted with two additions.
    issues: Vec<[i64; 2]>,
    /// For whole basic blocks, by where they start: those of the optimised plan, then the plain. Each
    /// has its runs and the lanes that were idle in them, so that a full warp takes one addition.
    basic_blocks: Vec<[u64; 2]>,
    /// Divergent branches, and the deepest stack.
    splits: Vec<[u64; 2]>,
    /// For each memory instruction, in each plan likewise.
    pub(super) traffic: Vec<Traffic>,
    pub(super) prefetcher: Prefetcher,
}

impl RawCounters {
    pub fn new(launch: &Launch) -> Self {
        Self {
            issues: vec![[0; 2]; launch.code_len() + 1],
            basic_blocks: vec![[0; 2]; 2 * launch.code_len()],
            splits: vec![[0; 2]; launch.code_len()],
            traffic: vec![Traffic::default(); 2 * launch.image.memory_sites.len()],
            prefetcher: Prefetcher::default(),
        }
    }

    #[inline(always)]
    pub(super) fn issued(&mut self, from: Pc, to: Pc, lanes: Mask) {
        self.issued_by(from..to, 1, lanes.count_ones());
    }

    #[inline(always)]
    pub(super) fn issued_by(&mut self, pcs: Range<Pc>, warps: u32, threads: u32) {
        for (pc, sign) in [(pcs.start, 1), (pcs.end, -1)] {
            let counts = &mut self.issues[pc as usize];
            counts[0] += sign * i64::from(warps);
            counts[1] += sign * i64::from(threads);
        }
    }

    #[inline(always)]
    pub(super) fn ran(&mut self, basic_block: &BasicBlock, lanes: Mask) {
        let [runs, idle] = &mut self.basic_blocks[basic_block.counter as usize];
        *runs += 1;
        if lanes != ALL {
            *idle += u64::from(lanes.count_zeros());
        }
    }

    /// The basic blocks that have run, each with its warps and its threads.
    fn whole_blocks(&self) -> impl Iterator<Item = (usize, [u64; 2])> {
        let counts =
            self.basic_blocks.iter().map(|&[runs, idle]| [runs, runs * WARP as u64 - idle]);
        counts.enumerate().filter(|(_, [warps, _])| *warps > 0)
    }

    /// Counts a basic block up to the instruction that faulted.
    #[cold]
    pub(super) fn cut_short(
        &mut self,
        launch: &Launch,
        plan: &Plan,
        basic_block: RangeInclusive<Pc>,
        lanes: Mask,
    ) {
        self.issued(*basic_block.start(), basic_block.end() + 1, lanes);
        for &(pc, kind) in plan.proven.iter().filter(|(pc, _)| basic_block.contains(pc)) {
            self.add_proven(launch, pc, kind, 1);
        }
    }

    fn add_proven(&mut self, launch: &Launch, pc: Pc, kind: AccessKind, requests: u64) {
        self.traffic(launch.image.sites[pc as usize].memory_site).shared[kind as usize]
            .add(&SharedCounters { requests, wavefronts: requests, bank_conflicts: 0 });
    }

    /// The surcharges of all that was issued. `sums` has those before each [`Pc`].
    pub fn weigh(&self, launch: &Launch, sums: &[Surcharge]) -> u64 {
        let charge = |warps: i128, lanes: i128, sum: Surcharge| {
            warps * i128::from(sum.per_warp) + lanes * i128::from(sum.per_lane)
        };
        let plan = launch.plan(false);
        let whole_blocks = self.whole_blocks().map(|(counter, counts)| {
            let start = counter % launch.code_len();
            let end = plan.basic_blocks[start].issued_until() as usize;
            let [warps, lanes] = counts.map(i128::from);
            charge(warps, lanes, sums[end]) - charge(warps, lanes, sums[start])
        });
        // Counts are added where a stretch starts and taken away where it ends.
        let stretches = self.issues.iter().zip(sums);
        let stretches =
            stretches.map(|(&[warps, lanes], &sum)| -charge(warps.into(), lanes.into(), sum));
        whole_blocks.chain(stretches).sum::<i128>() as u64
    }

    pub fn transactions(&self) -> u64 {
        let global = self.traffic.iter().flat_map(|traffic| &traffic.global);
        global.map(|counters| counters.transactions).sum()
    }

    /// The same counts, with the basic blocks taken apart into their instructions.
    fn itemized(&self, launch: &Launch) -> Self {
        let mut counters = self.clone();
        let plan = launch.plan(false);
        // How often the optimised plan has run each instruction, as a difference again.
        let mut optimized = vec![0; launch.code_len() + 1];
        for (counter, counts) in self.whole_blocks() {
            let counts = counts.map(u64::cast_signed);
            let start = counter % launch.code_len();
            let end = plan.basic_blocks[start].issued_until() as usize;
            for (kind, count) in counts.iter().enumerate() {
                counters.issues[start][kind] += count;
                counters.issues[end][kind] -= count;
            }
            if counter == start {
                optimized[start] += counts[0];
                optimized[end] -= counts[0];
            }
        }
        (1..optimized.len()).for_each(|pc| optimized[pc] += optimized[pc - 1]);
        for &(pc, kind) in &plan.proven {
            counters.add_proven(launch, pc, kind, optimized[pc as usize] as u64);
        }
        counters
    }

    #[inline(always)]
    pub(super) fn split(&mut self, pc: Pc, is_divergent_branch: bool, depth: usize) {
        let [divergent, deepest] = &mut self.splits[pc as usize];
        *divergent += u64::from(is_divergent_branch);
        *deepest = (*deepest).max(depth as u64);
    }

    #[inline(always)]
    pub(super) fn traffic(&mut self, memory_site: u32) -> &mut Traffic {
        &mut self.traffic[memory_site as usize]
    }
}

/// The counters of each instruction of a launch.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// By [`Pc`].
    pub instructions: Vec<Counters>,
}

impl Profile {
    pub fn new<'a>(launch: &Launch, by_thread: impl IntoIterator<Item = &'a RawCounters>) -> Self {
        let mut instructions = vec![
            Counters { warp_size: launch.warp_size, ..Counters::default() };
            launch.code_len()
        ];
        for raw in by_thread {
            let mut warps = 0;
            let mut threads = 0;
            let raw = raw.itemized(launch);
            for (pc, counters) in instructions.iter_mut().enumerate() {
                warps += raw.issues[pc][0];
                threads += raw.issues[pc][1];
                let instruction = launch.instruction(pc as Pc);
                let issues = u64::from(instruction.issues().max(1));
                counters.warp_instructions += warps as u64 * issues;
                counters.thread_instructions += threads as u64 * issues;
                if matches!(instruction.action(), Action::Branch | Action::Switch) {
                    counters.branches += warps as u64;
                    counters.conditional_branches +=
                        if instruction.is_choice() { warps as u64 } else { 0 };
                }
                let [divergent, deepest] = raw.splits[pc];
                counters.divergent_branches += divergent;
                counters.max_stack_depth =
                    counters.max_stack_depth.max(deepest).max(warps.min(1) as u64);
            }
            for (&pc, &Traffic { ref global, ref shared, atomic_bytes, atomic_lanes, .. }) in
                launch.image.memory_sites.iter().cycle().zip(&raw.traffic)
            {
                let counters = &mut instructions[pc as usize];
                counters.global_load.add(&global[AccessKind::Load as usize]);
                counters.global_store.add(&global[AccessKind::Store as usize]);
                counters.global_atomic.add(&global[AccessKind::Atomic as usize]);
                if let Some(size) = atomic_bytes.checked_div(atomic_lanes) {
                    let addresses = global[AccessKind::Atomic as usize].bytes / size;
                    counters.global_atomic_lanes.operations += atomic_lanes;
                    counters.global_atomic_lanes.conflicts += atomic_lanes - addresses;
                }
                counters.shared_load.add(&shared[AccessKind::Load as usize]);
                counters.shared_store.add(&shared[AccessKind::Store as usize]);
                counters.shared_atomic.add(&shared[AccessKind::Atomic as usize]);
            }
        }
        Self { instructions }
    }

    pub fn total(&self) -> Counters {
        let mut total = Counters::default();
        self.instructions.iter().for_each(|counters| total.add(counters));
        total
    }

    /// The source lines that ran, in order, each with its first instruction that ran.
    pub fn lines(&self, launch: &Launch) -> Vec<(Pc, Counters)> {
        let mut lines = IndexMap::new();
        for (pc, counters) in (0..).zip(&self.instructions).filter(|(_, c)| c.warp_instructions > 0)
        {
            let line = (launch.instruction(pc).span.file, launch.line(pc));
            lines.entry(line).or_insert((pc, Counters::default())).1.add(counters);
        }
        lines.sort_keys();
        lines.into_values().collect()
    }
}

/// What the watchdog adds to an instruction's steps.
#[derive(Clone, Copy, Default)]
pub struct Surcharge {
    pub per_warp: u64,
    pub per_lane: u64,
}
