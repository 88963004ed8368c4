//! What works here, in this order of threads, and may not on a GPU. Only the full check looks for it.

use rustc_hash::FxHashMap;
use warpstep_isa::{Action, Members, Opcode};

use crate::base::show::grouped;
use crate::engine::{Change, FindingKind, Launch, Pc, Step, Thread};
use crate::ir::{Function, RegisterId};
use crate::timing::{Demand, GpuDescription, Occupancy};
use crate::tools::check::findings::Findings;

/// Few GPUs hold more blocks than this one.
const LARGE_GPU: &str = "hopper";

pub struct Hazards {
    /// See [`guessed_masks`].
    masks: FxHashMap<Pc, Pc>,
    /// By such a join, a block and a warp: the branch that has split that warp.
    splits: FxHashMap<(Pc, u64, usize), Pc>,
    latest_poll: Option<(Pc, Thread)>,
}

/// Each `activemask` that comes straight after a join and is only used as a mask, with that join.
/// Code that works with whichever lanes are there also counts them or picks one.
pub fn guessed_masks(launch: &Launch) -> FxHashMap<Pc, Pc> {
    let join_before = |pc: Pc| {
        let instruction =
            Some(launch.instruction(pc)).filter(|it| matches!(it.action(), Action::ActiveMask))?;
        let (id, index) = launch.site(pc);
        let function = launch.module.function(id);
        let start = function.flow().blocks[function.flow().block_of(index)].start;
        let meets = |it: &crate::ir::Instruction| {
            matches!(it.action(), Action::Collective(_) | Action::Barrier(_))
        };
        let has_met = function.code[start as usize..index as usize].iter().any(meets);
        (!has_met && is_only_a_mask(function, instruction.written_registers().next()?))
            .then_some((pc, pc - index + start))
    };
    (0..launch.code_len() as Pc).filter_map(join_before).collect()
}

fn is_only_a_mask(function: &Function, mask: RegisterId) -> bool {
    let mut readers =
        function.code.iter().filter(|it| it.read_registers().any(|id| id == mask)).peekable();
    readers.peek().is_some()
        && readers.all(|it| {
            let is_named =
                matches!(it.action(), Action::Collective(it) if it.members == Members::Named);
            let uses = it.read_registers().filter(|&id| id == mask).count();
            let is_last = it.reads.last().is_some_and(|read| read.value.register() == Some(mask));
            is_named && is_last && uses == 1 && it.form.opcode != Opcode::Match
        })
}

impl Hazards {
    pub fn new(launch: &Launch) -> Self {
        Self { masks: guessed_masks(launch), splits: FxHashMap::default(), latest_poll: None }
    }

    pub fn step(&mut self, step: &Step<'_>, findings: &mut Findings) {
        let launch = step.launch;
        let thread = step.block.thread(step.warp, step.active);
        if !step.accesses.is_empty() && launch.polls(step.pc) {
            self.latest_poll = Some((step.user_pc(), thread));
        }
        if !self.masks.is_empty()
            && step.changes.iter().any(|it| matches!(it, Change::Diverged { .. }))
        {
            let (id, index) = launch.site(step.pc);
            let flow = launch.module.function(id).flow();
            let join = flow.joins[flow.block_of(index)].at.map(|join| step.pc - index + join);
            self.splits.extend(join.map(|join| ((join, thread.block, thread.warp), step.pc)));
        }
        let split = self
            .masks
            .get(&step.pc)
            .and_then(|&join| self.splits.get(&(join, thread.block, thread.warp)));
        if let Some(&branch) = split {
            let kind = FindingKind::InactiveLane;
            findings.warn(launch, kind, [step.pc, branch], || {
                let message = "`activemask` straight after a branch may leave out lanes that are still on their way".into();
                launch
                    .finding(kind, step.pc, thread, message)
                    .with_other(launch, branch, thread, "is in a warp that splits here")
                    .with_help("name the lanes that are meant: `0xffffffff` for all, or the result of `__ballot_sync` before the branch")
            });
        }
    }

    /// A launch's last block has started, and none has ended. So they are waiting for each other.
    pub fn all_resident(&self, launch: &Launch, findings: &mut Findings) {
        let Some(((pc, thread), gpu)) = self.latest_poll.zip(GpuDescription::built_in(LARGE_GPU))
        else {
            return;
        };
        let room =
            Occupancy::new(&gpu, Demand::of(launch, &gpu, None), None).blocks_per_sm * gpu.sms;
        if (1..launch.blocks()).contains(&room) {
            findings.warn(launch, FindingKind::Deadlock, [pc; 2], || {
                let (blocks, room) = (grouped(launch.blocks()), grouped(room));
                let message = format!("{blocks} blocks wait for each other, and an H100 holds only {room} of them at once");
                launch
                    .finding(FindingKind::Deadlock, pc, thread, message)
                    .with_help("on a GPU the others would never start: split the kernel in two launches, or use `grid.sync()` in a cooperative launch of as many blocks as fit")
            });
        }
    }
}
