//! Happens-before.
//!
//! Each block has a clock that ticks at every synchronisation, and an access is stamped with it.
//! What a thread knows of its own block is kept as times: for the block, for warps, for lanes. What
//! it learns through memory is kept in [`Channels`].

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{ALL, Mask, WARP, each, mask_of};
use warpstep_isa::{Order, Scope};

use super::channels::{Channels, Facts, Location, Stamp, Subject};
use crate::engine::BufferId;

/// Above this many facts, the fences before a barrier are taken to be the whole block's.
const MOST_FENCED: usize = 64;
/// A thread or a block remembers so many of the words that it has acted on.
const MOST_OBSERVED: usize = 8;

/// A word, in a buffer or else in shared memory, by its offset.
pub type Word = (Option<BufferId>, u32);

/// What a thread, or a whole block, has to do with other threads through memory.
#[derive(Clone, Default)]
struct Ties {
    acquired: Facts,
    /// The part of that which came from its own block, or by an acquiring read, or before a fence.
    confirmed: Facts,
    /// The words that it has acted on, each with the number of that observation, in that order.
    observed: Vec<(u32, Word)>,
    /// What its next strong write releases to its block alone, and to the device.
    fenced: [Facts; 2],
}

impl Ties {
    fn merge(&mut self, other: &Self) {
        self.acquired.merge(&other.acquired);
        self.confirmed.merge(&other.confirmed);
        other.observed.iter().for_each(|&observation| self.observe(observation));
        self.fenced.iter_mut().zip(&other.fenced).for_each(|(ours, theirs)| ours.merge(theirs));
    }

    fn fenced(&self, scope: Scope) -> &Facts {
        &self.fenced[scope as usize]
    }

    fn observe(&mut self, observation: (u32, Word)) {
        if let Err(at) = self.observed.binary_search(&observation) {
            self.observed.insert(at, observation);
            self.observed.drain(..self.observed.len().saturating_sub(MOST_OBSERVED));
        }
    }
}

#[derive(Clone)]
struct WarpOrder {
    /// How far all of its lanes know each warp, itself included.
    warps: Vec<u32>,
    /// How far each lane knows each other lane, after syncs of part of the warp.
    lanes: Option<Box<[[u32; WARP]; WARP]>>,
}

pub struct BlockOrder {
    pub id: u32,
    pub time: u32,
    /// How far every thread knows the whole block.
    pub floor: u32,
    warps: Vec<WarpOrder>,
    everyone: Ties,
    threads: FxHashMap<(usize, usize), Ties>,
    /// What `bar.arrive` has brought to each barrier: a warp, and when.
    arrived: FxHashMap<(usize, usize), u32>,
}

impl BlockOrder {
    pub fn new(id: u32, warps: usize) -> Self {
        let (everyone, threads, arrived) = Default::default();
        Self {
            id,
            time: 0,
            floor: 0,
            warps: vec![WarpOrder { warps: vec![0; warps], lanes: None }; warps],
            everyone,
            threads,
            arrived,
        }
    }

    fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time
    }

    /// The lanes of `stamp` whose access does not happen before what this thread does now.
    #[inline]
    pub fn unordered(
        &self,
        mut stamp: Stamp,
        warp: usize,
        lane: usize,
        channels: &Channels,
    ) -> Mask {
        if stamp.block == self.id {
            let own = &self.warps[warp];
            if stamp.time < self.floor || stamp.time < own.warps[stamp.warp as usize] {
                return 0;
            } else if stamp.warp as usize == warp {
                let synced = own
                    .lanes
                    .as_ref()
                    .map_or(0, |known| mask_of(|other| stamp.time < known[lane][other]));
                stamp.lanes &= !(synced | 1 << lane);
            }
        }
        if stamp.lanes == 0 || channels.is_empty() {
            return stamp.lanes;
        }
        channels.unknown(self.ties(warp, lane).map(|ties| &ties.acquired), stamp)
    }

    /// Whether a thread has learnt something through memory, and has had no fence since.
    pub fn lacks_fence(&self, warp: usize, lane: usize) -> bool {
        self.ties(warp, lane).any(|ties| ties.acquired != ties.confirmed)
    }

    /// Like [`Self::unordered`] for another block's access, if the reader's fence is insisted on.
    pub fn unconfirmed(&self, stamp: Stamp, warp: usize, lane: usize, channels: &Channels) -> Mask {
        channels.unknown(self.ties(warp, lane).map(|ties| &ties.confirmed), stamp)
    }

    /// A thread acts on what an atomic or a poll has found in a word.
    pub fn observe(&mut self, thread: (usize, usize), number: u32, word: Word) {
        self.threads.entry(thread).or_default().observe((number, word));
    }

    /// The number of the latest such observation that a thread knows of. The strong writes to the word
    /// before that are over, which lets the thread with the last ticket reset the counter.
    pub fn observed(&self, warp: usize, lane: usize, word: Word) -> u32 {
        let all = self.ties(warp, lane).flat_map(|ties| &ties.observed);
        all.filter(|(_, own)| *own == word).map(|(number, _)| *number).max().unwrap_or(0)
    }

    fn ties(&self, warp: usize, lane: usize) -> impl Iterator<Item = &Ties> {
        self.threads.get(&(warp, lane)).into_iter().chain([&self.everyone])
    }

    /// A barrier of the whole block. Threads that have exited count as having arrived.
    pub fn block_barrier(&mut self) {
        self.floor = self.tick();
        for (_, ties) in self.threads.drain() {
            self.everyone.merge(&ties);
        }
        for fenced in self.everyone.fenced.iter_mut().filter(|fenced| fenced.0.len() > MOST_FENCED)
        {
            fenced.0.retain(|subject, _| matches!(subject, Subject::Channel(_)));
            fenced.learn(Subject::Block(self.id), self.floor);
        }
    }

    /// A warp gives what it has done so far to a counted barrier, and goes on.
    pub fn arrive(&mut self, barrier: usize, warp: usize) {
        let now = self.tick();
        self.arrived.insert((barrier, warp), now);
    }

    /// A barrier of some warps, each given with whether it waited.
    pub fn counted_barrier(&mut self, barrier: usize, warps: &[(usize, bool)]) {
        let now = self.tick();
        let mut known = vec![0; self.warps.len()];
        let mut ties = Ties::default();
        for &(warp, _) in warps {
            known
                .iter_mut()
                .zip(self.warps[warp].warps.iter().copied())
                .for_each(|(known, theirs)| *known = theirs.max(*known));
            known[warp] = known[warp].max(self.arrived.remove(&(barrier, warp)).unwrap_or(now));
            self.pool(warp, ALL, &mut ties);
        }
        for &(warp, _) in warps.iter().filter(|(_, waited)| *waited) {
            self.warps[warp].warps.clone_from(&known);
            self.share(warp, ALL, &ties);
        }
    }

    /// `whole` says that these are all the lanes that the warp has left.
    pub fn warp_sync(&mut self, warp: usize, lanes: Mask, whole: bool) {
        let now = self.tick();
        let mut ties = Ties::default();
        if whole {
            self.warps[warp].warps[warp] = now;
        } else {
            let table = self.warps[warp].lanes.get_or_insert_default();
            let mut known = [0; WARP];
            for lane in each(lanes) {
                known
                    .iter_mut()
                    .zip(table[lane])
                    .for_each(|(known, theirs)| *known = theirs.max(*known));
                known[lane] = now;
            }
            each(lanes).for_each(|lane| table[lane] = known);
        }
        self.pool(warp, lanes, &mut ties);
        self.share(warp, lanes, &ties);
    }

    fn pool(&self, warp: usize, lanes: Mask, into: &mut Ties) {
        if !self.threads.is_empty() {
            each(lanes)
                .filter_map(|lane| self.threads.get(&(warp, lane)))
                .for_each(|ties| into.merge(ties));
        }
    }

    fn share(&mut self, warp: usize, lanes: Mask, ties: &Ties) {
        if !(ties.acquired.0.is_empty()
            && ties.observed.is_empty()
            && ties.fenced.iter().all(|it| it.0.is_empty()))
        {
            each(lanes).for_each(|lane| drop(self.threads.insert((warp, lane), ties.clone())));
        }
    }

    /// All that a thread knows to have happened, its own accesses included.
    fn knowledge(&mut self, warp: usize, lane: usize) -> Facts {
        let now = self.tick();
        let mut facts = Facts::default();
        facts.learn(Subject::Block(self.id), self.floor);
        let own = &self.warps[warp];
        let is_news = |(_, time): &(u8, u32)| *time > self.floor;
        (0..)
            .zip(own.warps.iter().copied())
            .filter(is_news)
            .for_each(|(other, time)| facts.learn(Subject::Warp(self.id, other), time));
        let lanes =
            own.lanes.iter().flat_map(|table| (0..).zip(table[lane])).chain([(lane as u8, now)]);
        lanes.filter(is_news).for_each(|(other, time)| {
            facts.learn(Subject::Thread(self.id, warp as u8, other), time)
        });
        self.ties(warp, lane).for_each(|ties| facts.merge(&ties.acquired));
        facts
    }

    pub fn fence(
        &mut self,
        warp: usize,
        lane: usize,
        Order { scope, acquire, release, .. }: Order,
    ) {
        let facts = self.knowledge(warp, lane);
        let own = self.threads.entry((warp, lane)).or_default();
        if release {
            own.fenced[scope as usize].merge(&facts);
        }
        if acquire && scope == Scope::Device {
            own.acquired.merge(&self.everyone.acquired);
            own.confirmed.clone_from(&own.acquired);
        }
    }

    /// A strong write releases what came before the thread's last fence; a releasing one, all. One that
    /// `overwrites` is a store, and no atomic.
    pub fn write(
        &mut self,
        (warp, lane): (usize, usize),
        at: Word,
        (releases, overwrites): (Option<Scope>, bool),
        channels: &mut Channels,
    ) {
        let own = releases.map(|scope| (scope, self.knowledge(warp, lane)));
        let released = |scopes: &'static [Scope]| {
            let own =
                own.iter().filter(|(scope, _)| scopes.contains(scope)).map(|(_, facts)| facts);
            let fenced = |ties| scopes.iter().map(move |&scope| Ties::fenced(ties, scope));
            self.ties(warp, lane).flat_map(fenced).chain(own)
        };
        let writer = Subject::Thread(self.id, warp as u8, lane as u8);
        let for_block = Location(at.0, at.1, Some(self.id));
        let both = &[Scope::Block, Scope::Device];
        if overwrites && !channels.is_empty() {
            channels.overwrite(for_block, writer, |location, (channel, version)| {
                let mut facts =
                    released(if location == for_block { both } else { &[Scope::Device] });
                facts.any(|it| it.0.get(&channel) >= Some(&version))
            });
        }
        if at.0.is_some() {
            channels.publish(Location(at.0, at.1, None), writer, released(&[Scope::Device]));
        }
        channels.publish(
            for_block,
            writer,
            released(if at.0.is_some() { &[Scope::Block] } else { both }),
        );
    }

    /// Any strong read learns what was released there. Unless it `acquires` or a fence follows, that
    /// only earns a warning, since the usual last-block reduction has neither.
    pub fn read(&mut self, thread: (usize, usize), at: Word, acquires: bool, channels: &Channels) {
        for block in [Some(self.id), None] {
            if let Some((channel, version)) = channels.latest(Location(at.0, at.1, block)) {
                let own = self.threads.entry(thread).or_default();
                own.acquired.learn(channel, version);
                if acquires || block.is_some() {
                    own.confirmed.learn(channel, version);
                }
            }
        }
    }
}
