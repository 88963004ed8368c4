//! A warp's addresses, and the array that they fall in.

use warpstep_isa::lanes::{Rows, Values, WARP, per_lane};
use warpstep_isa::{Kind, Space, Type};

use crate::engine::results::event::Target;
use crate::ir::VariableId;

/// The array that an address is in or near.
#[derive(Clone, Copy)]
pub struct Region {
    pub space: Space,
    pub target: Target,
    /// Where the array starts in the target.
    pub start: u32,
    pub length: u32,
    /// How far the address is from that start.
    pub distance: i64,
    /// For a local array: its variable, and where it starts in that.
    pub variable: Option<(VariableId, u32)>,
}

/// Where a warp's addresses are: a row, and what to add to it.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub slot: u32,
    pub unit: Unit,
    pub offset: u64,
}

/// What a row of addresses holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes, in 32 bits.
    Short,
    /// Bytes, in 64 bits.
    Long,
    /// Elements, in 32 bits.
    Index(Scale),
}

/// How an index becomes bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scale {
    /// A signed index has its top bit flipped, which makes it an unsigned one.
    pub flip: u32,
    pub shift: u32,
}

impl Scale {
    /// For a term of an address, if it is a 32-bit index into elements of a usual size.
    pub fn of(ty: Type, factor: u64) -> Option<Self> {
        let flip = u32::from(ty.kind() == Kind::Signed) << 31;
        let fits = ty.bits() == 32 && factor.is_power_of_two() && factor <= 4096;
        fits.then(|| Self { flip, shift: factor.ilog2() })
    }

    #[inline(always)]
    pub fn bytes(self, index: u32) -> u64 {
        u64::from(index ^ self.flip) << self.shift
    }
}

/// Addresses that are affine in the block's index, and the same distances apart in every warp. No
/// row holds them, and no instruction computes them.
#[derive(Clone, Debug)]
pub struct Affine {
    /// From lane 0 to each lane.
    pub steps: [i32; WARP],
    /// Lane 0's in each warp of the first block.
    pub firsts: Box<[u64]>,
    /// From one block to the next, along each axis.
    pub strides: [u64; 3],
    /// `None` if the warps are very far apart.
    pub spread: Option<Spread>,
}

/// How the first addresses of a block's warps lie. It leaves out any warps past the 32nd.
#[derive(Clone, Debug)]
pub struct Spread {
    /// From the first warp to each.
    pub steps: [i32; WARP],
    pub least: i32,
    pub most: i32,
    /// All steps are multiples of 2 to this power.
    pub zeros: u32,
}

impl Spread {
    pub fn of(firsts: &[u64]) -> Option<Self> {
        let mut steps = [0; WARP];
        for (step, first) in steps.iter_mut().zip(firsts) {
            *step = i32::try_from(first.wrapping_sub(firsts[0]) as i64).ok()?;
        }
        let zeros = steps.iter().map(|step| step.trailing_zeros()).min()?;
        Some(Self { steps, least: steps.into_iter().min()?, most: steps.into_iter().max()?, zeros })
    }
}

impl Affine {
    /// Lane 0's.
    #[inline(always)]
    pub fn first(&self, block: &[u64; 3], warp: usize) -> u64 {
        self.firsts[warp].wrapping_add(dot(&self.strides, block))
    }

    #[inline(always)]
    pub fn all(&self, first: u64) -> Values {
        per_lane(|lane| first.wrapping_add_signed(self.steps[lane].into()))
    }
}

/// How far a block is from the first, given the strides along each axis.
#[inline(always)]
pub fn dot(strides: &[u64; 3], block: &[u64; 3]) -> u64 {
    let along = |axis: usize| strides[axis].wrapping_mul(block[axis]);
    along(0).wrapping_add(along(1)).wrapping_add(along(2))
}

impl Pointer {
    #[inline(always)]
    pub fn addresses<'a>(self, rows: &'a Rows<'_>) -> Addresses<'a> {
        match self.unit {
            Unit::Short => Addresses::Short(rows.narrow(self.slot), self.offset as u32),
            Unit::Long => Addresses::Long(rows.wide(self.slot), self.offset),
            Unit::Index(scale) => Addresses::Index(rows.narrow(self.slot), scale, self.offset),
        }
    }
}

/// A [`Pointer`] with its row at hand.
#[derive(Clone, Copy)]
pub enum Addresses<'a> {
    Short(&'a [u32; WARP], u32),
    Long(&'a Values, u64),
    Index(&'a [u32; WARP], Scale, u64),
}

impl Addresses<'_> {
    /// In bytes, without what is added.
    #[inline(always)]
    pub fn row(self, lane: usize) -> u64 {
        match self {
            Self::Short(row, _) => row[lane].into(),
            Self::Long(row, _) => row[lane],
            Self::Index(row, scale, _) => scale.bytes(row[lane]),
        }
    }

    #[inline(always)]
    pub fn of(self, lane: usize) -> u64 {
        match self {
            Self::Short(row, offset) => row[lane].wrapping_add(offset).into(),
            Self::Long(_, offset) | Self::Index(.., offset) => self.row(lane).wrapping_add(offset),
        }
    }
}
