//! Finds accesses to one byte that nothing orders.

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::each;
use warpstep_isa::{Action, Mbarrier, Scope, Space};

use super::accesses::{Accesses, Past};
use super::channels::{Channels, Stamp};
use super::copies::Copies;
use super::findings::{Element, Findings};
use super::meetings::{Meeting, meetings};
use super::order::BlockOrder;
use super::roles::{Role, Usage, usages};
use crate::engine::{
    Access, AccessKind, BufferId, Change, Finding, FindingKind, Launch, Pc, Step, Target, Thread,
    Writes,
};

pub struct Races {
    usages: Vec<Usage>,
    /// By instruction.
    is_waived: Vec<bool>,
    /// If it is known which buffers the launch writes, the others need no history.
    writes: Writes,
    global: FxHashMap<BufferId, Accesses>,
    channels: Channels,
    /// The linear index of each block that has started.
    started: Vec<u64>,
}

pub struct BlockRaces {
    order: BlockOrder,
    shared: Accesses,
    /// By warp.
    copies: Vec<Copies>,
    /// The copies that land when a phase of an mbarrier ends, by [`phase`].
    awaited: FxHashMap<u32, Vec<(Actor, Access)>>,
}

/// Who makes an access, and when.
#[derive(Clone, Copy)]
struct Actor {
    pc: Pc,
    role: Role,
    warp: usize,
    time: u32,
}

/// An mbarrier's even and odd phases each release at a byte of their own. So a thread that passes
/// one phase learns nothing of those who have already arrived in the next.
fn phase(offset: u32, is_odd: bool) -> u32 {
    offset + u32::from(is_odd)
}

impl Races {
    pub fn new(launch: &Launch, writes: Writes) -> Self {
        let usages = usages(launch);
        let waivers = launch.module.waivers.iter().filter(|it| it.kind == FindingKind::Race.name());
        let is_waived =
            |pc| waivers.clone().any(|it| (it.function, it.instruction) == launch.site(pc));
        Self {
            is_waived: (0..usages.len() as Pc).map(is_waived).collect(),
            usages,
            writes,
            global: FxHashMap::default(),
            channels: Channels::default(),
            started: Vec::new(),
        }
    }

    pub fn start_block(&mut self, step: &Step<'_>) -> BlockRaces {
        let warps = step.launch.warps_per_block();
        self.started.push(step.block.index());
        let order = BlockOrder::new(self.started.len() as u32 - 1, warps);
        let (shared, awaited) = Default::default();
        BlockRaces { order, shared, copies: vec![Copies::default(); warps], awaited }
    }

    pub fn step(&mut self, block: &mut BlockRaces, step: &Step<'_>, findings: &mut Findings) {
        let instruction = step.instruction();
        let warp = step.warp;
        for access in step
            .accesses
            .iter()
            .filter(|access| matches!(access.space, Space::Global | Space::Shared))
        {
            let role = self.usages[step.pc as usize].role(access, instruction);
            let actor = Actor { pc: step.pc, role, warp, time: block.order.time };
            self.access(block, step, actor, access, findings);
            let has_mbarrier = instruction.addresses.len() > 2;
            if role == Role::InFlight && !has_mbarrier {
                block.copies[warp].start(step.pc, access);
            }
        }
        step.changes.iter().for_each(|change| self.change(block, step, change, findings));
        if let Action::Fence(order) = instruction.action() {
            each(step.executed).for_each(|lane| block.order.fence(warp, lane, order.scope));
        }
        for (pc, access) in block.copies[warp].step(step) {
            let actor = Actor { pc, role: Role::Write, warp, time: block.order.time };
            self.access(block, step, actor, &access, findings);
        }
        let order = &mut block.order;
        meetings(step, |meeting| match meeting {
            Meeting::Block => order.block_barrier(),
            Meeting::Arrival { barrier } => order.arrive(barrier, warp),
            Meeting::Warps { barrier, warps } => order.counted_barrier(barrier, &warps),
            Meeting::Lanes { lanes, is_whole_warp } => order.warp_sync(warp, lanes, is_whole_warp),
        });
    }

    fn change(
        &mut self,
        block: &mut BlockRaces,
        step: &Step<'_>,
        change: &Change,
        findings: &mut Findings,
    ) {
        let warp = step.warp;
        let action = step.instruction().action();
        match *change {
            Change::Signalled { lane, offset, is_odd } => {
                let is_own = |it: &&Access| it.kind == AccessKind::Store && it.lanes == 1 << lane;
                let (copies, releases) = match action {
                    Action::Mbarrier(Mbarrier::ArriveAfterCopies { .. }, _) => {
                        (block.copies[warp].take(1 << lane, 0), true)
                    }
                    Action::Mbarrier(_, order) => (Vec::new(), order.release),
                    _ => (
                        step.accesses
                            .iter()
                            .filter(is_own)
                            .map(|it| (step.pc, it.clone()))
                            .collect(),
                        true,
                    ),
                };
                let time = block.order.time;
                let landing = |(pc, access)| (Actor { pc, role: Role::Write, warp, time }, access);
                let at = phase(offset, is_odd);
                block.awaited.entry(at).or_default().extend(copies.into_iter().map(landing));
                let scope = releases.then_some(Scope::Block);
                block.order.write((warp, lane), (None, at), scope, &mut self.channels);
            }
            Change::Passed { lane, offset, is_odd } => {
                let at = phase(offset, is_odd);
                for (actor, access) in block.awaited.remove(&at).unwrap_or_default() {
                    self.access(block, step, actor, &access, findings);
                }
                block.order.read((warp, lane), (None, at), &self.channels);
            }
            Change::Allocated { buffer, ref bytes } => self
                .global
                .entry(buffer)
                .or_default()
                .forget(bytes.start / 4..bytes.end.div_ceil(4)),
            _ => {}
        }
    }

    fn access(
        &mut self,
        block: &mut BlockRaces,
        step: &Step<'_>,
        Actor { pc, role, warp, time }: Actor,
        access: &Access,
        findings: &mut Findings,
    ) {
        let buffer = if let Target::Buffer(id) = access.target { Some(id) } else { None };
        let is_read_only = |id| self.writes.as_ref().is_some_and(|writes| !writes.contains(&id));
        if !access.order.strong && buffer.is_some_and(is_read_only) {
            return;
        }
        let history = match buffer {
            Some(id) => self.global.entry(id).or_default(),
            None => &mut block.shared,
        };
        let order = &mut block.order;
        // An mbarrier orders threads by its phases, and not by each access.
        let synchronises = access.order.strong
            && !matches!(step.instruction().action(), Action::Mbarrier(..) | Action::BulkCopy);
        let size = access.bytes as usize;
        let is_waived = self.is_waived[pc as usize];
        for lane in each(access.lanes) {
            let offset = access.offsets[lane];
            if synchronises && access.kind != AccessKind::Store {
                order.read((warp, lane), (buffer, offset), &self.channels);
            }
            // Each lane that releases moves the clock on.
            let time = if synchronises { order.time } else { time };
            let stamp = Stamp { block: order.id, warp: warp as u8, lanes: 1 << lane, time };
            let skipped = offset as usize % 4;
            let length = size.min(4);
            let mut race = None;
            for word in 0..size.div_ceil(4) {
                let data = access
                    .data
                    .get(lane * size + 4 * word..)
                    .filter(|_| access.kind == AccessKind::Store);
                let value = data.map_or(0, |data| {
                    (crate::base::number::from_bytes(&data[..length]) as u32) << (8 * skipped)
                });
                let new = Past {
                    stamp,
                    pc,
                    role,
                    is_waived,
                    bytes: ((1 << length) - 1) << skipped,
                    value,
                };
                let unordered = |stamp| order.unordered(stamp, warp, lane, &self.channels);
                let found = history.record(offset as usize / 4 + word, new, unordered);
                race = race.filter(|race: &Past| !race.is_waived).or(found).or(race);
            }
            if let Some(past) = race {
                let earlier = Thread {
                    block: self.started[past.stamp.block as usize],
                    warp: past.stamp.warp.into(),
                    lane: past.stamp.lanes.trailing_zeros() as usize,
                };
                let later = (pc, role, Thread { block: step.block.index(), warp, lane });
                let first = || describe(step, access, later, (past.pc, past.role, earlier));
                // What mends a race between blocks or warps mends that between their lanes too.
                let reach =
                    if past.stamp.block == order.id { u8::from(earlier.warp != warp) } else { 2 };
                findings.add_ranked(
                    step.launch,
                    FindingKind::Race,
                    [pc, past.pc],
                    (1, reach),
                    first,
                );
            }
            if synchronises && access.kind != AccessKind::Load {
                let releases = access.order.release.then_some(access.order.scope);
                order.write((warp, lane), (buffer, offset), releases, &mut self.channels);
            }
        }
    }
}

fn describe(
    step: &Step<'_>,
    access: &Access,
    later: (Pc, Role, Thread),
    earlier: (Pc, Role, Thread),
) -> Box<Finding> {
    let launch = step.launch;
    let (pc, role, thread) = later;
    let (other_pc, other_role, other) = earlier;
    let element =
        Element::new(launch, step.memory, access.target, access.offsets[thread.lane], access.bytes);
    let (between, fix) = match () {
        _ if other_role == Role::InFlight => (
            "a thread and a copy in flight",
            match (0..launch.code_len() as Pc)
                .any(|pc| matches!(launch.instruction(pc).action(), Action::Mbarrier(..)))
            {
                true => {
                    "wait for its mbarrier's phase (`wait`, `consumer_wait`) before using the copy"
                }
                false => "wait with `cp.async.wait_group`, then a barrier, before using the copy",
            },
        ),
        _ if thread.block != other.block
            && role
                .scope()
                .zip(other_role.scope())
                .is_some_and(|(a, b)| a.min(b) == Scope::Block) =>
        {
            ("blocks", "an atomic with `.cta` scope is atomic only within its block; use `.gpu`")
        }
        _ if thread.block != other.block => (
            "blocks",
            "use atomics, a fence (`__threadfence()`) before the atomic that hands the data over, or a second launch",
        ),
        _ if thread.warp != other.warp => (
            "warps",
            "put a barrier (`bar.sync`, `__syncthreads()`) between the two, or use atomics",
        ),
        _ => (
            "lanes of one warp",
            "lanes need not run in lockstep: put `bar.warp.sync` (`__syncwarp()`) or a barrier between the two, or use atomics",
        ),
    };
    let fix = if pc == other_pc
        && role.writes()
        && thread.warp == other.warp
        && thread.block == other.block
    {
        "give each thread its own element, or use an atomic"
    } else {
        fix
    };
    let mut finding = launch.finding(
        FindingKind::Race,
        pc,
        thread,
        format!("race on {} between {between}", element.shown),
    );
    finding.diagnostic.labels[0].1 =
        format!("{} {} it{}", launch.thread_name(thread), role.verb(), launch.origin_suffix(pc));
    finding
        .with_other(launch, other_pc, other, &format!("{} it", other_role.verb()))
        .about(&element)
        .with_help(fix)
}
