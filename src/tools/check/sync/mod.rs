//! Barriers and `.sync` masks that threads disagree on. Outright deadlocks are the core's to find.

mod hazards;
mod returns;
mod skips;

use warpstep_isa::lanes::{Mask, each};
use warpstep_isa::{Action, Members, Space};

use super::findings::Findings;
use crate::engine::FindingKind::BarrierDivergence;
use crate::engine::{AccessKind, Change, Launch, Pc, Step, lane_list};
pub use hazards::{Hazards, guessed_masks};
pub use returns::Returns;

pub struct BlockSync {
    /// For each warp.
    waits: Vec<Vec<Waiters>>,
    skips: skips::Skips,
}

/// Lanes at a `.sync` instruction.
#[derive(Clone)]
struct Waiters {
    pc: Pc,
    lanes: Mask,
    missing: Mask,
    /// The missing lanes that have gone on to write in the code after it, and where.
    passed: Option<(Pc, Mask)>,
}

impl BlockSync {
    pub fn new(launch: &Launch) -> Self {
        Self { waits: vec![Vec::new(); launch.warps_per_block()], skips: skips::Skips::new(launch) }
    }

    pub fn step(&mut self, step: &Step<'_>, findings: &mut Findings) {
        self.skips.step(step, findings);
        let waits = &mut self.waits[step.warp];
        for wait in waits
            .iter_mut()
            .filter(|wait| wait.passed.is_none() && wait.missing & step.executed != 0)
        {
            let writes = step
                .accesses
                .iter()
                .any(|access| access.kind != AccessKind::Load && access.space != Space::Local);
            if writes && leads_to(step.launch, wait.pc, step.pc) {
                wait.passed = Some((step.pc, wait.missing & step.executed));
            }
        }
        check_own_mask(step, findings);
        for change in step.changes {
            match change {
                &Change::Waiting { lanes, missing } => {
                    waits.push(Waiters { pc: step.pc, lanes, missing, passed: None })
                }
                Change::Exited { lanes } => {
                    waits.iter().for_each(|wait| check_absent(step, wait, *lanes, findings))
                }
                Change::Released { arrivals, .. } => check_same_barrier(step, arrivals, findings),
                _ => {}
            }
        }
        let still_wait = |wait: &Waiters| {
            step.block.warps[step.warp]
                .paths()
                .iter()
                .any(|path| path.is_blocked() && path.pc == wait.pc && path.lanes & wait.lanes != 0)
        };
        waits.retain(still_wait);
    }
}

/// Lanes that leave early are not waited for, and that is fine. Lanes that skip the instruction
/// and carry on with the work after it were wrongly named.
fn check_absent(step: &Step<'_>, wait: &Waiters, exited: Mask, findings: &mut Findings) {
    let Some((passed_at, absent)) = wait.passed.filter(|(_, absent)| absent & exited != 0) else {
        return;
    };
    let launch = step.launch;
    let thread = |lanes| step.block.thread(step.warp, lanes);
    findings.add(launch, BarrierDivergence, [wait.pc; 2], 1, || {
        let message = format!("the mask names {}, which never arrive", lane_list(absent));
        let finding = launch.finding(BarrierDivergence, wait.pc, thread(wait.lanes), message);
        finding
            .with_other(launch, passed_at, thread(absent), "goes on without it")
            .with_help("name only the lanes that take this branch (`vote.sync.ballot` before it), or move the instruction out of the branch")
    });
}

fn check_own_mask(step: &Step<'_>, findings: &mut Findings) {
    let named = matches!(step.instruction().action(), Action::Collective(collective) if collective.members == Members::Named);
    let Some(masks) = step.reads.last().filter(|_| named) else { return };
    if let Some(lane) = each(step.executed).find(|&lane| masks[lane] >> lane & 1 == 0) {
        findings.add(step.launch, BarrierDivergence, [step.pc; 2], 1, || {
            let message = format!(
                "lane {lane} executes this, but its mask {:#010x} leaves it out",
                masks[lane] as u32
            );
            let finding = step.launch.finding(
                BarrierDivergence,
                step.pc,
                step.block.thread(step.warp, 1 << lane),
                message,
            );
            finding.with_help("every lane that executes a `.sync` instruction must be in its mask")
        });
    }
}

fn check_same_barrier(step: &Step<'_>, arrivals: &[(usize, Pc, Mask)], findings: &mut Findings) {
    let launch = step.launch;
    let (warp, pc, lanes) = arrivals[0];
    let mut arrived = vec![0; launch.warps_per_block()];
    for &(warp, pc, lanes) in arrivals {
        if arrived[warp] & lanes != 0 {
            findings.add(launch, BarrierDivergence, [pc; 2], 1, || {
                let message = "a warp arrives at this barrier again before it has opened".into();
                let finding = launch.finding(BarrierDivergence, pc, step.block.thread(warp, lanes), message);
                finding.with_help("after `bar.arrive`, wait at another barrier for the other side before arriving again")
            });
        }
        arrived[warp] |= lanes;
    }
    let must_agree = |pc| matches!(launch.instruction(pc).action(), Action::Barrier(at) if at.aligned && !at.counted);
    if let Some(&(other_warp, other_pc, other_lanes)) =
        arrivals.iter().find(|other| other.1 != pc && (must_agree(pc) || must_agree(other.1)))
    {
        findings.add(launch, BarrierDivergence, [pc, other_pc], 1, || {
            let message = "only part of the block reaches this barrier".into();
            let finding = launch.finding(BarrierDivergence, pc, step.block.thread(warp, lanes), message);
            finding
                .with_other(launch, other_pc, step.block.thread(other_warp, other_lanes), "waits here instead")
                .with_help("move the barrier out of the branch, or make the condition the same for the whole block")
        });
    }
}

/// Whether control can get from one instruction to another within their function.
fn leads_to(launch: &Launch, from: Pc, to: Pc) -> bool {
    let (function, from) = launch.site(from);
    let (other, to) = launch.site(to);
    let flow = launch.module.function(function).flow();
    let mut seen = vec![false; flow.blocks.len()];
    let mut stack = vec![flow.block_of(from)];
    while let Some(block) = stack.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            stack.extend(&flow.successors[block]);
        }
    }
    function == other && seen[flow.block_of(to)]
}
