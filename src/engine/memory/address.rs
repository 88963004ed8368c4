//! A warp's addresses, and the array that they fall in.

use warpstep_isa::Space;
use warpstep_isa::lanes::{Rows, Values, WARP};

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
    /// For a local array.
    pub variable: Option<VariableId>,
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
    /// Words, in 32 bits. A signed index has its top bit flipped, which makes it an unsigned one.
    Index { flip: u32 },
}

impl Pointer {
    #[inline(always)]
    pub fn addresses<'a>(self, rows: &'a Rows<'_>) -> Addresses<'a> {
        match self.unit {
            Unit::Short => Addresses::Short(rows.narrow(self.slot), self.offset as u32),
            Unit::Long => Addresses::Long(rows.wide(self.slot), self.offset),
            Unit::Index { flip } => Addresses::Index(rows.narrow(self.slot), flip, self.offset),
        }
    }
}

/// A [`Pointer`] with its row at hand.
#[derive(Clone, Copy)]
pub enum Addresses<'a> {
    Short(&'a [u32; WARP], u32),
    Long(&'a Values, u64),
    Index(&'a [u32; WARP], u32, u64),
}

impl Addresses<'_> {
    /// In bytes, without what is added.
    #[inline(always)]
    pub fn row(self, lane: usize) -> u64 {
        match self {
            Self::Short(row, _) => row[lane].into(),
            Self::Long(row, _) => row[lane],
            Self::Index(row, flip, _) => u64::from(row[lane] ^ flip) * 4,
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
