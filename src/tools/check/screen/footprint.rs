//! The cells of global memory that a block has accessed, and those that all finished blocks have.

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::each;

use super::claim::{Claim, Claimant, HALF, Kinds};
use crate::base::host_memory;
use crate::engine::{Access, BufferId, Memory};
use crate::tools::check::written::Written;

const LINE_CELLS: usize = u32::BITS as usize;
const PAGE_LINES: usize = 32;
/// Past this many lines, a block whose accesses are scattered takes more room than the full check.
const SPARSE_LINES: usize = 1 << 13;
/// It counts as scattered with fewer accesses than this to a line.
const DENSE_ACCESSES: usize = 4;

/// The size of a cell, as a power of two. No write is narrower, so a write covers its cells whole.
#[derive(Clone, Copy)]
pub struct Grain(pub u32);

impl Grain {
    #[inline(always)]
    pub fn cell(self, offset: u32) -> usize {
        (offset >> self.0) as usize
    }

    /// How many cells each lane reaches.
    pub fn cells(self, access: &Access) -> usize {
        debug_assert!(access.bytes.is_power_of_two(), "an access is made of whole cells");
        self.cell(access.bytes).max(1)
    }

    /// Its [`Access::half_runs`] in cells, if each lane accesses just one.
    #[inline(always)]
    pub fn half_runs(self, access: &Access) -> Option<[(usize, usize); 2]> {
        let halves = access.half_runs().filter(|_| access.bytes == 1 << self.0)?;
        Some(halves.map(|(lane, offset)| (lane, self.cell(offset))))
    }
}

/// A bit for each cell of a line.
#[derive(Clone, Copy, Default)]
struct Summary {
    accessed: u32,
    /// For each bit of [`Kinds`].
    kinds: [u32; Kinds::BITS],
}

impl Summary {
    fn add(&mut self, cells: u32, kinds: Kinds) {
        self.accessed |= cells;
        for (bit, have) in self.kinds.iter_mut().enumerate() {
            *have |= if kinds.has(bit) { cells } else { 0 };
        }
    }

    /// Takes in another block's accesses, and says whether none of them conflicts with those here.
    fn merge(&mut self, other: &Self) -> bool {
        let common = self.accessed & other.accessed;
        self.accessed |= other.accessed;
        self.kinds.iter_mut().zip(other.kinds).for_each(|(ours, theirs)| *ours |= theirs);
        let [first, second, third, fourth] = self.kinds;
        common & (first & third | second & fourth) == 0
    }

    fn written(&self) -> u32 {
        self.kinds[Kinds::WRITES]
    }
}

#[derive(Default)]
struct Line {
    buffer: BufferId,
    number: usize,
    summary: Summary,
    claims: [Claim; LINE_CELLS],
}

#[derive(Default)]
pub struct BlockFootprint {
    lines: Vec<Line>,
    /// Into `lines`.
    index: FxHashMap<(BufferId, u32), u32>,
    /// Each lane's access counts once.
    accesses: usize,
}

impl BlockFootprint {
    pub fn clear(&mut self) {
        self.index.clear();
        // Clearing costs the table's whole size, so one large block must not leave it large for good.
        self.index.shrink_to(4 * self.lines.len());
        self.lines.clear();
        self.accesses = 0;
    }

    fn line(&mut self, buffer: BufferId, number: usize) -> &mut Line {
        let at = *self.index.entry((buffer, number as u32)).or_insert_with(|| {
            let at = self.lines.len();
            host_memory::reserve(&mut self.lines, at + 1);
            self.lines.push(Line { buffer, number, ..Line::default() });
            at as u32
        });
        &mut self.lines[at as usize]
    }

    /// Says whether the block is still surely free of races, and worth following.
    pub fn claim(
        &mut self,
        buffer: BufferId,
        access: &Access,
        grain: Grain,
        kinds: Kinds,
        claimant: Claimant,
    ) -> bool {
        let count = grain.cells(access);
        let run = u32::MAX >> (LINE_CELLS - count);
        let mut is_free = true;
        let mut left = access.telling_lanes();
        for (lane, cell) in grain.half_runs(access).into_iter().flatten() {
            let line = self.line(buffer, cell / LINE_CELLS);
            if let Some(cells) = line.claims[cell % LINE_CELLS..].first_chunk_mut() {
                const HALF_BITS: u32 = (1 << HALF) - 1;
                is_free &= claimant.claim_half(cells, lane);
                line.summary.add(HALF_BITS << (cell % LINE_CELLS), kinds);
                left &= !(HALF_BITS << lane);
            }
        }
        while let Some(first) = each(left).next() {
            let number = grain.cell(access.offsets[first]) / LINE_CELLS;
            let line = self.line(buffer, number);
            let mut cells = 0;
            for lane in each(left) {
                let cell = grain.cell(access.offsets[lane]).wrapping_sub(number * LINE_CELLS);
                if cell >= LINE_CELLS {
                    break;
                }
                is_free &= claimant.claim(&mut line.claims[cell], lane);
                for next in 1..count {
                    is_free &= claimant.claim(&mut line.claims[cell + next], lane);
                }
                cells |= run << cell;
                left &= left - 1;
            }
            line.summary.add(cells, kinds);
        }
        self.accesses += access.lanes.count_ones() as usize;
        is_free && self.lines.len() <= SPARSE_LINES.max(self.accesses / DENSE_ACCESSES)
    }

    pub fn has_written(&self, buffer: BufferId, cell: usize) -> bool {
        self.index.get(&(buffer, (cell / LINE_CELLS) as u32)).is_some_and(|&at| {
            self.lines[at as usize].summary.written() >> (cell % LINE_CELLS) & 1 == 1
        })
    }
}

#[derive(Default)]
pub struct LaunchFootprint {
    pages: FxHashMap<(BufferId, usize), Box<[Summary; PAGE_LINES]>>,
}

impl LaunchFootprint {
    /// Takes in a finished block, and says whether it has no conflict with those before.
    pub fn merge(&mut self, block: &BlockFootprint) -> bool {
        block.lines.iter().all(|line| {
            let page = self.pages.entry((line.buffer, line.number / PAGE_LINES));
            page.or_insert_with(new_page)[line.number % PAGE_LINES].merge(&line.summary)
        })
    }

    /// Marks all that the launch wrote as defined.
    pub fn define(&self, written: &mut Written, memory: &Memory, Grain(grain): Grain) {
        let mut totals = FxHashMap::<BufferId, usize>::default();
        for (&(id, _), page) in &self.pages {
            let cells: u32 = page.iter().map(|line| line.written().count_ones()).sum();
            *totals.entry(id).or_default() += (cells as usize) << grain;
        }
        for (id, bytes) in totals {
            if bytes == memory.buffer(id).bytes.len() {
                written.define(memory, id, 0..bytes);
            }
        }
        for (&(id, number), page) in &self.pages {
            let Some(flags) = written.flags_mut(memory, id) else { continue };
            for (line, summary) in (number * PAGE_LINES..).zip(page.iter()) {
                for cell in each(summary.written()) {
                    flags[(line * LINE_CELLS + cell) << grain..][..1 << grain].fill(true);
                }
            }
        }
    }
}

fn new_page() -> Box<[Summary; PAGE_LINES]> {
    host_memory::require(size_of::<[Summary; PAGE_LINES]>());
    Box::default()
}
