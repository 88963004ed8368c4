//! The screen of one block.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, each, for_each};
use warpstep_isa::{Action, Scope, Space};

use super::claim::{Claim, Clock, Kinds};
use super::footprint::BlockFootprint;
use super::setup::Setup;
use crate::engine::{Access, AccessKind, BufferId, Change, Pc, Step, Target};
use crate::tools::check::copies::Copies;
use crate::tools::check::findings::Findings;
use crate::tools::check::meetings::{Meeting, meetings};
use crate::tools::check::roles::Role;
use crate::tools::check::shadow::BlockShadow;
use crate::tools::check::sync::BlockSync;
use crate::tools::check::undefined::Undefined;
use crate::tools::check::written::are_set;

/// How a buffer has been accessed, taken as a whole.
#[derive(Clone, Copy, Default)]
pub struct BufferUse {
    kinds: Kinds,
    /// Whether some access has not been followed cell by cell.
    has_unfollowed: bool,
    /// Whether it is read in a way that an order does not make safe: by a copy, or as read-only.
    has_delicate_read: bool,
}

impl BufferUse {
    pub fn add(&mut self, other: Self) {
        self.kinds.add(other.kinds);
        self.has_unfollowed |= other.has_unfollowed;
        self.has_delicate_read |= other.has_delicate_read;
    }

    pub fn is_doubtful(self) -> bool {
        self.has_delicate_read && self.kinds.has(Kinds::WRITES)
    }

    /// Whether an access that was not followed could be in a race.
    pub fn needs_following(self) -> bool {
        self.has_unfollowed && self.kinds.conflict()
    }
}

pub struct BlockScreen {
    pub buffers: FxHashMap<BufferId, BufferUse>,
    pub footprint: BlockFootprint,
    /// By cell.
    shared: Vec<Claim>,
    /// By warp.
    copies: Vec<Copies>,
    clock: Clock,
    undefined: Undefined,
    shadow: BlockShadow,
    sync: BlockSync,
    findings: Findings,
}

impl BlockScreen {
    /// It is ready for a block once it has been restarted.
    pub fn new(setup: &Setup<'_>) -> Self {
        let cells = setup.shared_grain.cell(setup.launch.shared_bytes()) + 1;
        Self {
            buffers: FxHashMap::default(),
            footprint: BlockFootprint::default(),
            shared: vec![Claim::default(); cells],
            copies: vec![Copies::default(); setup.launch.warps_per_block()],
            clock: Clock::new(setup.launch.warps_per_block()),
            undefined: Undefined::new(setup.code.clone(), None),
            shadow: BlockShadow::default(),
            sync: BlockSync::new(setup.launch),
            findings: Findings::default(),
        }
    }

    pub fn restart(&mut self, setup: &Setup<'_>) {
        self.buffers.clear();
        self.footprint.clear();
        // A barrier ends all claims on shared memory, but for those of copies in flight.
        self.clock.block_barrier();
        if self.copies.iter_mut().fold(false, |any, copies| any | copies.abandon()) {
            self.shared.fill(Claim::default());
        }
        self.undefined.forget_origins();
        self.undefined.start_block(setup.launch, &mut self.shadow);
    }

    #[inline]
    pub fn absorb(&mut self, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        self.undefined.absorb(&mut self.shadow.warps[warp], pcs, active)
    }

    /// Says whether the full check would surely find nothing so far, within this block.
    pub fn step(&mut self, setup: &Setup<'_>, step: &Step<'_>) -> bool {
        // Only the full check knows of mbarriers' phases, of branches, and of memory that `malloc` reuses.
        let is_beyond = match step.instruction().action() {
            Action::Mbarrier(..) | Action::BulkCopy => true,
            Action::ActiveMask => setup.guessed_masks.contains_key(&step.pc),
            _ => matches!(step.changes.first(), Some(Change::Allocated { .. })),
        };
        if is_beyond
            || step.fault.is_some()
            || !step.accesses.iter().all(|it| self.access(setup, step, it))
        {
            return false;
        }
        for (_, landed) in self.copies[step.warp].step(step) {
            // All that came before the copy was ordered before it, so its write can stand for that.
            self.replace_shared(setup, &landed, Claim::default());
            self.shared(setup, step.warp, Role::Write, &landed);
        }
        self.undefined.step(&mut self.shadow, step, &mut self.findings);
        self.sync.step(step, &mut self.findings);
        meetings(step, |meeting| match meeting {
            Meeting::Block => self.clock.block_barrier(),
            Meeting::Lanes { is_whole_warp: true, .. } => self.clock.warp_sync(step.warp),
            // To leave out an order can only cast more doubt.
            _ => {}
        });
        self.findings.is_empty() && !self.clock.is_spent()
    }

    fn access(&mut self, setup: &Setup<'_>, step: &Step<'_>, access: &Access) -> bool {
        if !matches!(access.space, Space::Global | Space::Shared) {
            // Nothing writes const memory while a kernel runs, and it starts with contents.
            return true;
        }
        let role = setup.usages[step.pc as usize].role(access, step.instruction());
        match access.target {
            Target::Buffer(id) => {
                role != Role::InFlight && self.global(setup, step, id, role, access)
            }
            _ if role == Role::InFlight => {
                let is_free = self.shared(setup, step.warp, role, access);
                self.replace_shared(setup, access, Claim::IN_FLIGHT);
                self.copies[step.warp].start(step.pc, access);
                is_free
            }
            _ => self.shared(setup, step.warp, role, access),
        }
    }

    fn shared(&mut self, setup: &Setup<'_>, warp: usize, role: Role, access: &Access) -> bool {
        let grain = setup.shared_grain;
        let claimant = self.clock.claimant(warp, Kinds::of(role));
        let claims = &mut self.shared[..];
        let mut is_free = true;
        if let Some(halves) = grain.half_runs(access) {
            for (lane, cell) in halves {
                let cells = claims[cell..].first_chunk_mut().expect("the access is in bounds");
                is_free &= claimant.claim_half(cells, lane);
            }
            return is_free;
        }
        for next in 0..grain.cells(access) {
            for_each(access.telling_lanes(), |lane| {
                is_free &=
                    claimant.claim(&mut claims[grain.cell(access.offsets[lane]) + next], lane)
            });
        }
        is_free
    }

    fn replace_shared(&mut self, setup: &Setup<'_>, access: &Access, claim: Claim) {
        let grain = setup.shared_grain;
        for lane in each(access.lanes) {
            self.shared[grain.cell(access.offsets[lane])..][..grain.cells(access)].fill(claim);
        }
    }

    fn global(
        &mut self,
        setup: &Setup<'_>,
        step: &Step<'_>,
        id: BufferId,
        role: Role,
        access: &Access,
    ) -> bool {
        let grain = setup.global_grain;
        if role.scope() == Some(Scope::Block) || (role.writes() && grain.cell(access.bytes) == 0) {
            return false;
        }
        let kinds = Kinds::of(role);
        let is_followed = access.kind == AccessKind::Store || setup.followed.contains(&id);
        let has_delicate_read =
            role == Role::Fetching || setup.usages[step.pc as usize].is_read_only;
        let buffer = self.buffers.entry(id).or_default();
        buffer.add(BufferUse { kinds, has_unfollowed: !is_followed, has_delicate_read });
        if buffer.needs_following() {
            // The launch will be screened again. The block goes on, to find more such buffers.
            return true;
        }
        if access.kind != AccessKind::Store
            && let Some(flags) = setup.written.flags(step.memory, id)
            && !are_set(flags, access)
            && !self.has_written(setup, id, flags, access)
        {
            return false;
        }
        let claimant = self.clock.claimant(step.warp, kinds);
        !is_followed || self.footprint.claim(id, access, grain, kinds, claimant)
    }

    /// Whether this block has written all of an access that was not defined before the launch.
    fn has_written(
        &self,
        setup: &Setup<'_>,
        id: BufferId,
        flags: &[bool],
        access: &Access,
    ) -> bool {
        let grain = setup.global_grain;
        each(access.lanes).all(|lane| {
            let offset = access.offsets[lane];
            let before = flags.get(offset as usize..(offset + access.bytes) as usize);
            let mut cells = grain.cell(offset)..grain.cell(offset) + grain.cells(access);
            before.is_some_and(|before| !before.contains(&false))
                || cells.all(|cell| self.footprint.has_written(id, cell))
        })
    }
}
