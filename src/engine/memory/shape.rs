//! How a warp's cells lie in memory, and the quickest way to move each arrangement.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use warpstep_isa::lanes::{ALL, Mask, SharedMemory, WARP, blend, for_each, mask_of};

use super::cells::Cell;

/// In a block that is 16 threads wide, each half of a warp is a row.
pub const HALF: usize = WARP / 2;
/// The first lane of each half.
const HALVES: Mask = 1 | 1 << HALF;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// Lane `n` has cell `n`.
    Run,
    /// Each half has a run of its own.
    HalfRuns,
    /// Each half has one cell.
    Broadcast,
    #[default]
    Other,
}

/// The lanes whose cell does not come right after that of the lane before.
#[inline(always)]
pub fn breaks(offsets: &[u32; WARP], bytes: u32) -> Mask {
    let before = previous(offsets);
    mask_of(|lane| offsets[lane] != before[lane].wrapping_add(bytes))
}

/// For each lane, the offset of the lane before. Lane 0 has its own.
#[inline(always)]
pub fn previous(offsets: &[u32; WARP]) -> [u32; WARP] {
    let mut before = [offsets[0]; WARP];
    before[1..].copy_from_slice(&offsets[..WARP - 1]);
    before
}

impl Shape {
    /// The offsets may count from anywhere, and wrap round.
    #[inline(always)]
    pub fn of(offsets: &[u32; WARP], bytes: u32) -> Self {
        match breaks(offsets, bytes) {
            1 => Self::Run,
            HALVES => Self::HalfRuns,
            ALL if breaks(offsets, 0) & !HALVES == 0 => Self::Broadcast,
            _ => Self::Other,
        }
    }

    /// Its [`breaks`], if it is made of runs.
    #[inline(always)]
    pub fn breaks(self) -> Option<Mask> {
        match self {
            Self::Run => Some(1),
            Self::HalfRuns => Some(HALVES),
            Self::Broadcast | Self::Other => None,
        }
    }

    /// What all 32 lanes load, given each lane's offset.
    #[inline(always)]
    pub fn read<T: Cell>(self, source: &[u8], offset: impl Fn(usize) -> u32) -> [T; WARP] {
        let size = size_of::<T>();
        let mut cells = [T::default(); WARP];
        let (low, high) = cells.split_at_mut(HALF);
        if self == Self::Run {
            return pod_read_unaligned(run::<T>(source, offset(0), WARP));
        } else if self == Self::HalfRuns {
            cast_slice_mut(low).copy_from_slice(run::<T>(source, offset(0), HALF));
            cast_slice_mut(high).copy_from_slice(run::<T>(source, offset(HALF), HALF));
        } else if self == Self::Broadcast {
            low.copy_from_slice(&[pod_read_unaligned(run::<T>(source, offset(0), 1)); HALF]);
            high.copy_from_slice(&[pod_read_unaligned(run::<T>(source, offset(HALF), 1)); HALF]);
        } else {
            let last = last_cell::<T>(source);
            for (lane, cell) in cells.iter_mut().enumerate() {
                let at = offset(lane) as usize;
                assert!(at <= last);
                *cell = pod_read_unaligned(&source[at..at + size]);
            }
        }
        cells
    }

    /// Where lanes write the same cell, the highest wins. Idle lanes must be in bounds too.
    #[inline(always)]
    pub fn write<T: Cell>(
        self,
        shared: &mut SharedMemory,
        offset: impl Fn(usize) -> u32,
        cells: &[T; WARP],
        lanes: Mask,
    ) {
        let size = size_of::<T>();
        shared.was_written = true;
        let target = shared.bytes.as_mut_slice();
        if self == Self::Run && (lanes == ALL || size <= 8) {
            let run = &mut target[offset(0) as usize..offset(0) as usize + size * WARP];
            let mut merged = *cells;
            if lanes != ALL {
                merged = pod_read_unaligned(run);
                blend(&mut merged, *cells, lanes);
            }
            run.copy_from_slice(cast_slice(&merged));
        } else {
            let last = last_cell::<T>(target);
            for_each(lanes, |lane| {
                let at = offset(lane) as usize;
                assert!(at <= last);
                target[at..at + size].copy_from_slice(bytes_of(&cells[lane]));
            });
        }
    }
}

/// The bytes of `count` cells.
#[inline(always)]
fn run<T>(source: &[u8], offset: u32, count: usize) -> &[u8] {
    &source[offset as usize..offset as usize + count * size_of::<T>()]
}

/// Comparing with this, once for each lane, spares the two checks that slicing makes.
#[inline(always)]
fn last_cell<T>(bytes: &[u8]) -> usize {
    bytes.len().checked_sub(size_of::<T>()).expect("an array that is accessed has a cell")
}
