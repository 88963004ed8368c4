//! What a block would issue if its threads were packed into new warps at each branch.
//!
//! Thread-block compaction (Fung and Aamodt, 2011) has one reconvergence stack for a whole block. Two
//! threads run a stretch of code together under it exactly when they have gone the same ways since the
//! last joins. So each thread carries a hash of those ways, and equal hashes are counted up.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, WARP, each};

use super::code::Way;
use crate::base::warp_size::WarpSize;
use crate::engine::Pc;

/// Stretches that wait for more threads, in all blocks together. It bounds the memory.
const MOST_WAITING: usize = 1 << 20;

/// What a thread goes back to when it comes to a join, or returns.
#[derive(Clone, Copy)]
struct Entry {
    /// `None` for a call.
    join: Option<Pc>,
    history: u64,
}

#[derive(Clone, Default)]
struct Path {
    history: u64,
    stack: Vec<Entry>,
}

impl Path {
    /// Within the present call.
    fn entry_for(&self, join: Pc) -> Option<usize> {
        let mut frame =
            self.stack.iter().enumerate().rev().take_while(|(_, entry)| entry.join.is_some());
        frame.find_map(|(at, entry)| (entry.join == Some(join)).then_some(at))
    }

    fn pop_to(&mut self, at: usize, hash: &mut Hash) {
        self.history = hash.of(self.stack[at].history, None);
        self.stack.truncate(at);
    }
}

/// Most lanes of a warp ask for the same hash in turn.
#[derive(Default)]
struct Hash(Option<((u64, Option<Choice>), u64)>);

type Choice = (Pc, Way);

impl Hash {
    /// Without a `choice`, the history of all who were together and have met again.
    fn of(&mut self, history: u64, choice: Option<Choice>) -> u64 {
        let key = (history, choice);
        self.0.take_if(|(known, _)| *known != key);
        self.0
            .get_or_insert_with(|| (key, BuildHasherDefault::<DefaultHasher>::new().hash_one(key)))
            .1
    }
}

/// One execution of a stretch of code, by all the threads of a block that come to it together.
struct Stretch {
    instructions: u64,
    by_lane: [u16; WARP],
    threads: u32,
}

pub struct BlockPaths {
    /// By warp and lane.
    paths: Vec<[Path; WARP]>,
    waiting: FxHashMap<(u64, Pc), Stretch>,
    threads: u32,
}

impl BlockPaths {
    pub fn new(warps: usize, threads: u32) -> Self {
        Self { paths: vec![Default::default(); warps], waiting: FxHashMap::default(), threads }
    }
}

#[derive(Default)]
pub struct Regrouper {
    size: WarpSize,
    pub compacted: u64,
    pub packed: u64,
    pub has_overflowed: bool,
    waiting: usize,
    hash: Hash,
}

impl Regrouper {
    pub fn new(size: WarpSize) -> Self {
        Self { size, ..Self::default() }
    }

    /// Lanes of a warp start a stretch of so many instructions.
    pub fn start(
        &mut self,
        block: &mut BlockPaths,
        (warp, lanes): (usize, Mask),
        pc: Pc,
        instructions: u64,
    ) {
        let mut histories = [0; WARP];
        for lane in each(lanes) {
            let path = &mut block.paths[warp][lane];
            if let Some(at) = path.entry_for(pc) {
                path.pop_to(at, &mut self.hash);
            }
            histories[lane] = path.history;
        }
        let mut rest = lanes;
        while let Some(first) = each(rest).next() {
            let key = (histories[first], pc);
            let stretch = block.waiting.entry(key).or_insert_with(|| {
                self.waiting += 1;
                Stretch { instructions, by_lane: [0; WARP], threads: 0 }
            });
            for lane in each(rest).filter(|&lane| histories[lane] == key.0) {
                stretch.by_lane[lane] += 1;
                stretch.threads += 1;
                rest &= !(1 << lane);
            }
            if stretch.threads == block.threads {
                block.waiting.remove(&key).into_iter().for_each(|whole| self.count(&whole));
            }
        }
        if self.waiting > MOST_WAITING {
            self.has_overflowed = true;
            self.finish(block);
        }
    }

    /// Lanes go one way at a branch, or on past a `ret` or an `exit`. The outer join is first.
    pub fn go(
        &mut self,
        block: &mut BlockPaths,
        warp: usize,
        pc: Pc,
        joins: [Option<Pc>; 2],
        (way, lanes): (Way, Mask),
    ) {
        for lane in each(lanes) {
            let path = &mut block.paths[warp][lane];
            for join in joins {
                if join.is_some_and(|join| path.entry_for(join).is_none()) {
                    path.stack.push(Entry { join, history: path.history });
                }
            }
            path.history = self.hash.of(path.history, Some((pc, way)));
        }
    }

    pub fn call(&mut self, block: &mut BlockPaths, warp: usize, lanes: Mask) {
        for lane in each(lanes) {
            let path = &mut block.paths[warp][lane];
            path.stack.push(Entry { join: None, history: path.history });
        }
    }

    pub fn finish_call(&mut self, block: &mut BlockPaths, warp: usize, lanes: Mask) {
        for lane in each(lanes) {
            let path = &mut block.paths[warp][lane];
            if let Some(at) = path.stack.iter().rposition(|entry| entry.join.is_none()) {
                path.pop_to(at, &mut self.hash);
            }
        }
    }

    /// No more threads will come to what waits in this block.
    pub fn finish(&mut self, block: &mut BlockPaths) {
        std::mem::take(&mut block.waiting).values().for_each(|stretch| self.count(stretch));
    }

    fn count(&mut self, stretch: &Stretch) {
        let fullest_lane = stretch.by_lane.into_iter().max().unwrap_or(0);
        self.compacted += stretch.instructions * u64::from(fullest_lane);
        self.packed += stretch.instructions * self.size.warps(stretch.threads.into());
        self.waiting -= 1;
    }
}
