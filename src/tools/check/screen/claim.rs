//! All that the screen remembers of a cell of memory within one block, in 64 bits.
//!
//! A claim has two halves, and claims are merged with an *or*. A warp's number goes into one half and
//! its complement into the other, so the halves share a bit as soon as two warps have been merged.
//! Lanes are kept in the same way, and so are the [`Kinds`] of access.

use warpstep_isa::lanes::WARP;
use warpstep_isa::simd;

use crate::tools::check::roles::Role;

/// The lanes in half a warp.
pub const HALF: usize = WARP / 2;

/// Some roles, as two pairs of bits. Where the pairs have a bit in common, two of the roles conflict.
#[derive(Clone, Copy, Default)]
pub struct Kinds(u8);

impl Kinds {
    pub const BITS: usize = 4;
    /// The bit that all roles have that write, and no others.
    pub const WRITES: usize = 3;

    /// It agrees with [`Role::conflicts`] within a block. From the left, the bits say that the role:
    ///
    /// 1. writes;
    /// 2. writes in a way that even a peek conflicts with;
    /// 3. conflicts with every write, being a plain read or write;
    /// 4. conflicts with the writes of the second kind.
    ///
    /// A poll has none. It conflicts only with a plain write, which has all, and so conflicts with
    /// any other thread's access.
    pub fn of(role: Role) -> Self {
        Self(match role {
            Role::Poll(_) => 0b00_00,
            Role::Peek => 0b00_01,
            Role::Read | Role::Fetching => 0b00_11,
            Role::Claim(_) => 0b10_00,
            Role::Count(_) | Role::Signal(_) => 0b11_00,
            Role::Write | Role::InFlight => 0b11_11,
        })
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn has(self, bit: usize) -> bool {
        self.0 >> bit & 1 == 1
    }

    pub fn conflict(self) -> bool {
        self.0 & self.0 >> 2 != 0
    }
}

// The fields of a half. The first two cover the accesses since the warp's last `bar.warp.sync`, and
// the others those since the block's last barrier.
const LANES: u64 = 0x1f;
const KINDS_IN_WARP: u64 = 0b11 << 5;
const WARPS: u64 = 0xff << 7;
const KINDS_IN_BLOCK: u64 = 0b11 << 15;
const HALF_BITS: u32 = 17;

const IN_WARP: u64 = halves(LANES | KINDS_IN_WARP, LANES | KINDS_IN_WARP);
const IN_BLOCK: u64 = halves(WARPS | KINDS_IN_BLOCK, WARPS | KINDS_IN_BLOCK);
/// The time of the latest access is above the halves.
const TICK: u64 = 1 << (2 * HALF_BITS);

const fn halves(low: u64, high: u64) -> u64 {
    low | high << HALF_BITS
}

static BY_LANE: [u64; WARP] = {
    let mut all = [0; WARP];
    let mut lane = 0;
    while lane < WARP {
        all[lane] = halves(lane as u64, !(lane as u64) & LANES);
        lane += 1;
    }
    all
};

#[derive(Clone, Copy, Default)]
pub struct Claim(u64);

impl Claim {
    /// That of a `cp.async`. No barrier ends it, and every access conflicts with it.
    pub const IN_FLIGHT: Self = Self(u64::MAX);
}

/// Ticks at each synchronisation. Its times are in place, so they compare with whole claims.
#[derive(Default)]
pub struct Clock {
    now: u64,
    /// That of the latest barrier of the whole block.
    barrier: u64,
    /// By warp: that of its latest `bar.warp.sync` with all its lanes.
    synced: Vec<u64>,
}

impl Clock {
    pub fn new(warps: usize) -> Self {
        Self { now: TICK, barrier: TICK, synced: vec![0; warps] }
    }

    /// Once it is, nothing orders anything any more.
    pub fn is_spent(&self) -> bool {
        self.now > u64::MAX - TICK
    }

    pub fn block_barrier(&mut self) {
        if !self.is_spent() {
            self.now += TICK;
            self.barrier = self.now;
        }
    }

    pub fn warp_sync(&mut self, warp: usize) {
        if !self.is_spent() {
            self.now += TICK;
            self.synced[warp] = self.now;
        }
    }

    pub fn claimant(&self, warp: usize, Kinds(kinds): Kinds) -> Claimant {
        let half = |warp: u64, kinds: u8| {
            let kinds = u64::from(kinds & 0b11);
            kinds << 5 | warp << 7 & WARPS | kinds << 15
        };
        let claim = halves(half(warp as u64, kinds), half(!(warp as u64), kinds >> 2));
        Claimant { claim: self.now | claim, barrier: self.barrier, synced: self.synced[warp] }
    }
}

/// One access of a warp.
#[derive(Clone, Copy)]
pub struct Claimant {
    claim: u64,
    barrier: u64,
    synced: u64,
}

impl Claimant {
    /// Adds a lane's access to a cell, and says whether the cell is still surely free of races.
    #[inline(always)]
    pub fn claim(&self, Claim(cell): &mut Claim, lane: usize) -> bool {
        if *cell < self.barrier {
            *cell = self.claim | BY_LANE[lane];
            return true;
        }
        self.add(cell, BY_LANE[lane]) == 0
    }

    /// The same for half a warp, whose lanes each access the next of these cells.
    #[inline(always)]
    pub fn claim_half(&self, cells: &mut [Claim; HALF], first_lane: usize) -> bool {
        simd::vectorized(ClaimingHalf(*self, cells, first_lane))
    }

    /// Returns 0 if the cell is still free. It has no branch, so that a loop of it is vectorised.
    #[inline(always)]
    fn add(&self, cell: &mut u64, lane: u64) -> u64 {
        let kept_if = |holds: bool, bits: u64| u64::from(holds).wrapping_neg() & bits;
        let in_warp = kept_if(*cell >= self.synced, IN_WARP);
        let earlier = *cell & kept_if(*cell >= self.barrier, IN_BLOCK | in_warp);
        *cell = self.claim | lane | earlier;
        let both = *cell & *cell >> HALF_BITS;
        let others = both & WARPS | kept_if(both & KINDS_IN_WARP != 0, both & LANES);
        kept_if(both & KINDS_IN_BLOCK != 0, others)
    }
}

struct ClaimingHalf<'a>(Claimant, &'a mut [Claim; HALF], usize);

impl simd::Work for ClaimingHalf<'_> {
    type Output = bool;

    #[inline(always)]
    fn run(self) -> bool {
        let Self(claimant, cells, first_lane) = self;
        let lanes = &BY_LANE[first_lane..first_lane + HALF];
        let mut copy = *cells;
        let mut doubts = 0;
        for at in 0..HALF {
            doubts |= claimant.add(&mut copy[at].0, lanes[at]);
        }
        *cells = copy;
        doubts == 0
    }
}

#[cfg(test)]
mod tests {
    use warpstep_isa::Scope::Device;

    use super::*;

    #[test]
    fn kinds_conflict_where_roles_do() {
        use Role::*;
        let roles = [
            Read,
            Fetching,
            Peek,
            Poll(Device),
            Write,
            Signal(Device),
            Count(Device),
            Claim(Device),
        ];
        for (one, other) in roles.iter().flat_map(|&one| roles.map(|other| (one, other))) {
            let mut kinds = Kinds::of(one);
            assert_eq!(kinds.has(Kinds::WRITES), one.writes());
            kinds.add(Kinds::of(other));
            assert_eq!(kinds.conflict(), one.conflicts(other, true), "{one:?}, {other:?}");
        }
    }
}
