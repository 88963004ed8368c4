//! Finds accesses to one byte that nothing orders.

mod accesses;
mod advice;
mod channels;
mod completion;
mod order;
mod uses;
mod visit;

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::each;
use warpstep_isa::{Action, Mbarrier, Scope, Space};

use super::copies::Copies;
use super::findings::Findings;
use super::meetings::{Meeting, meetings};
use super::purposes::{Purposes, is_swap};
use super::roles::{Role, Usage, usages_with};
use crate::engine::{
    Access, AccessKind, BufferId, Change, FindingKind, Launch, Pc, Step, Target, Writes,
};
use accesses::Accesses;
use channels::Channels;
use order::BlockOrder;
use uses::Use;

pub struct Races {
    setup: Setup,
    global: FxHashMap<BufferId, Accesses>,
    traffic: Traffic,
    /// The linear index of each block that has started.
    started: Vec<u64>,
}

/// What is known before the launch runs. The lists are by program counter.
struct Setup {
    usages: Vec<Usage>,
    is_waived: Vec<bool>,
    /// See [`Purposes::prompted`]. It is empty if no access is.
    is_prompted: Vec<bool>,
    /// See [`completion`].
    has_signals: bool,
    doubtful_loads: FxHashMap<Pc, uses::Elements>,
    has_swap: bool,
    /// If it is known which buffers the launch writes, the others need no history.
    writes: Writes,
}

impl Setup {
    fn is_never_written(&self, access: &Access) -> bool {
        let Target::Buffer(id) = access.target else { return false };
        self.writes.as_ref().is_some_and(|writes| !writes.contains(&id))
    }
}

/// What threads have told each other through memory.
#[derive(Default)]
struct Traffic {
    channels: Channels,
    /// See [`completion`].
    signals: Channels,
    /// How many times a thread has acted on what an atomic or a poll found.
    observations: u32,
}

pub struct BlockRaces {
    order: BlockOrder,
    heard: completion::Heard,
    shared: Accesses,
    /// By warp.
    copies: Vec<Copies>,
    /// The copies that land when a phase of an mbarrier ends, by [`phase`].
    awaited: FxHashMap<u32, Vec<(Actor, Access)>>,
    /// By warp: the loads whose values have not been used yet.
    unused: Vec<Vec<(Actor, Access, Vec<Use>)>>,
}

impl BlockRaces {
    /// The first of some instructions that may use such a load, or else their end.
    pub fn next_use(&self, warp: usize, pcs: Range<Pc>) -> Pc {
        let uses = self.unused[warp].iter().flat_map(|(.., uses)| uses).map(|it| it.pc);
        uses.filter(|pc| pcs.contains(pc)).min().unwrap_or(pcs.end)
    }
}

/// Who makes an access, and when.
#[derive(Clone, Copy)]
struct Actor {
    pc: Pc,
    /// The same, or the user's call if that is in a library.
    user_pc: Pc,
    role: Role,
    warp: usize,
    time: u32,
}

impl Actor {
    /// For an access of a copy that has been waited for.
    fn landing(pc: Pc, access: &Access, warp: usize, time: u32) -> Self {
        Self { pc, user_pc: pc, role: Role::landed(access), warp, time }
    }
}

/// An mbarrier's even and odd phases each release at a byte of their own. So a thread that passes
/// one phase learns nothing of those who have already arrived in the next.
fn phase(offset: u32, is_odd: bool) -> u32 {
    offset + u32::from(is_odd)
}

impl Races {
    pub fn new(launch: &Launch, writes: Writes) -> Self {
        let waivers = launch.module.waivers.iter().filter(|it| it.kind == FindingKind::Race.name());
        let is_waived =
            |pc| waivers.clone().any(|it| (it.function, it.instruction) == launch.site(pc));
        let purposes = Purposes::new(launch);
        let usages = usages_with(launch, purposes.as_ref());
        let prompted = purposes.map(|it| it.prompted(|pc| usages[pc as usize].in_loop));
        let setup = Setup {
            usages,
            is_prompted: prompted.filter(|all| all.contains(&true)).unwrap_or_default(),
            is_waived: (0..launch.code_len() as Pc).map(is_waived).collect(),
            has_signals: completion::has_signals(launch),
            doubtful_loads: uses::doubtful_loads(launch),
            has_swap: launch.code().any(|it| is_swap(it.action())),
            writes,
        };
        Self {
            setup,
            global: FxHashMap::default(),
            traffic: Traffic::default(),
            started: Vec::new(),
        }
    }

    pub fn start_block(&mut self, step: &Step<'_>) -> BlockRaces {
        let warps = step.launch.warps_per_block();
        self.started.push(step.block.index());
        let order = BlockOrder::new(self.started.len() as u32 - 1, warps);
        let (shared, awaited, heard) = Default::default();
        BlockRaces {
            order,
            shared,
            copies: vec![Copies::default(); warps],
            awaited,
            heard,
            unused: vec![Vec::new(); warps],
        }
    }

    pub fn step(&mut self, block: &mut BlockRaces, step: &Step<'_>, findings: &mut Findings) {
        let instruction = step.instruction();
        let warp = step.warp;
        if !block.unused[warp].is_empty() {
            self.use_loads(block, step, findings);
        }
        for access in step
            .accesses
            .iter()
            .filter(|access| matches!(access.space, Space::Global | Space::Shared))
        {
            let role = self.setup.usages[step.pc as usize].role(access, instruction);
            let actor =
                Actor { pc: step.pc, user_pc: step.user_pc(), role, warp, time: block.order.time };
            match self
                .setup
                .doubtful_loads
                .get(&step.pc)
                .filter(|_| !self.setup.is_never_written(access))
            {
                Some(elements) => {
                    self.load(block, step, (actor, access), elements.clone(), findings)
                }
                None => self.access(block, step, actor, access, findings),
            }
            let has_mbarrier = instruction.addresses.len() > 2;
            if role.is_in_flight() && !has_mbarrier && !self.setup.is_never_written(access) {
                block.copies[warp].start(actor.user_pc, access);
            }
        }
        step.changes.iter().for_each(|change| self.change(block, step, change, findings));
        if let Action::Fence(order) = instruction.action() {
            each(step.executed).for_each(|lane| block.order.fence(warp, lane, *order));
        }
        for (pc, access) in block.copies[warp].step(step) {
            let actor = Actor::landing(pc, &access, warp, block.order.time);
            self.access(block, step, actor, &access, findings);
        }
        let order = &mut block.order;
        meetings(step, |meeting| match meeting {
            Meeting::Block => {
                order.block_barrier();
                block.heard.barrier();
            }
            Meeting::Arrival { barrier } => order.arrive(barrier, warp),
            Meeting::Warps { barrier, warps } => order.counted_barrier(barrier, &warps),
            Meeting::Lanes { lanes, is_whole_warp } => order.warp_sync(warp, lanes, is_whole_warp),
        });
    }

    /// Each element of a load is a read now, or once it is used.
    fn load(
        &mut self,
        block: &mut BlockRaces,
        step: &Step<'_>,
        (actor, access): (Actor, &Access),
        elements: uses::Elements,
        findings: &mut Findings,
    ) {
        let bytes = access.bytes / elements.len() as u32;
        for (index, uses) in (0..).zip(elements) {
            let offsets = access.offsets.map(|offset| offset + index * bytes);
            let element = Access { bytes, offsets, halves: Default::default(), ..access.clone() };
            match uses {
                None => self.access(block, step, actor, &element, findings),
                Some(uses) if uses.is_empty() => {}
                Some(uses) => block.unused[actor.warp].push((actor, element, uses)),
            }
        }
    }

    /// A thread's synchronisation changes what its earlier reads are ordered with, so they cannot be
    /// put off past that.
    fn use_loads(&mut self, block: &mut BlockRaces, step: &Step<'_>, findings: &mut Findings) {
        let synchronises = step.accesses.iter().any(|access| access.order.strong)
            || match step.instruction().action() {
                Action::Barrier(_) | Action::Fence(_) | Action::Mbarrier(..) | Action::BulkCopy => {
                    true
                }
                Action::Collective(collective) => collective.orders_memory,
                _ => false,
            };
        let mut unused = std::mem::take(&mut block.unused[step.warp]);
        unused.retain_mut(|(actor, access, uses)| {
            let forced = if synchronises { step.executed } else { 0 };
            let lanes = access.lanes & uses.iter().fold(forced, |lanes, it| lanes | it.lanes(step));
            if lanes != 0 {
                self.access(block, step, *actor, &Access { lanes, ..access.clone() }, findings);
            }
            let loads_again = if step.pc == actor.pc { step.executed } else { 0 };
            access.lanes &= step.block.warps[step.warp].live & !(lanes | loads_again);
            access.lanes != 0
        });
        block.unused[step.warp] = unused;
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
                let is_own = |it: &&Access| {
                    it.kind != AccessKind::Atomic && !it.order.strong && it.lanes == 1 << lane
                };
                let (copies, releases) = match action {
                    Action::Mbarrier(Mbarrier::ArriveAfterCopies { .. }, _) => {
                        (block.copies[warp].take(1 << lane, 0), true)
                    }
                    Action::Mbarrier(_, order) => (Vec::new(), order.release),
                    _ => (
                        step.accesses
                            .iter()
                            .filter(is_own)
                            .map(|it| (step.user_pc(), it.clone()))
                            .collect(),
                        true,
                    ),
                };
                let time = block.order.time;
                let landing = |(pc, access)| (Actor::landing(pc, &access, warp, time), access);
                let at = phase(offset, is_odd);
                block.awaited.entry(at).or_default().extend(copies.into_iter().map(landing));
                let scope = releases.then_some(Scope::Block);
                block.order.write(
                    (warp, lane),
                    (None, at),
                    (scope, false),
                    &mut self.traffic.channels,
                );
            }
            Change::Passed { lane, offset, is_odd } => {
                let at = phase(offset, is_odd);
                for (actor, access) in block.awaited.remove(&at).unwrap_or_default() {
                    self.access(block, step, actor, &access, findings);
                }
                block.order.read((warp, lane), (None, at), true, &self.traffic.channels);
            }
            Change::Allocated { buffer, ref bytes } => self
                .global
                .entry(buffer)
                .or_default()
                .forget(bytes.start / 4..bytes.end.div_ceil(4)),
            _ => {}
        }
    }
}
