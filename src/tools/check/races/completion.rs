//! When another block's read is surely over, though nothing has fenced it.
//!
//! A single-pass scan or compaction may work in place. Each block loads its tile, passes a barrier,
//! and signals with a relaxed store; later blocks poll for that, and then write over the tile. PTX says
//! that a load's value has left memory by the barrier, so no later write can change it.

use rustc_hash::FxHashMap;
use warpstep_isa::Action;

use super::channels::{Channels, Facts, Location, Stamp, Subject};
use super::order::Word;
use crate::engine::Launch;

/// What one block has heard. A warp's lanes share that, since they pool their polls by shuffles.
#[derive(Default)]
pub struct Heard {
    warps: FxHashMap<usize, Facts>,
    everyone: Facts,
    /// By warp and other block: the time of the latest read that is known to be over.
    over: FxHashMap<(usize, u32), u32>,
    pub has_signalled: bool,
}

impl Heard {
    pub fn barrier(&mut self) {
        self.warps.drain().for_each(|(_, facts)| self.everyone.merge(&facts));
    }

    fn by(&self, warp: usize) -> impl Iterator<Item = &Facts> {
        self.warps.get(&warp).into_iter().chain([&self.everyone])
    }

    pub fn poll(&mut self, warp: usize, (buffer, offset): Word, signals: &Channels) {
        if let Some((channel, version)) = signals.latest(Location(buffer, offset, None)) {
            self.warps.entry(warp).or_default().learn(channel, version);
        }
    }

    /// `barrier` is the time of the block's latest.
    pub fn signal(
        &mut self,
        (block, warp): (u32, usize),
        barrier: u32,
        (buffer, offset): Word,
        signals: &mut Channels,
    ) {
        self.has_signalled = true;
        let own = Facts([(Subject::Block(block), barrier)].into());
        signals.publish(
            Location(buffer, offset, None),
            Subject::Block(block),
            self.by(warp).chain([&own]),
        );
    }

    /// Whether a warp has heard that another block passed a barrier after a read.
    pub fn is_over(&mut self, warp: usize, read: Stamp, signals: &Channels) -> bool {
        if self.over.get(&(warp, read.block)) >= Some(&read.time) {
            return true;
        }
        let is_over = signals.unknown(self.by(warp), read) == 0;
        self.over.extend(is_over.then_some(((warp, read.block), read.time)));
        is_over
    }
}

/// Whether a launch may both signal and wait.
pub fn has_signals(launch: &Launch) -> bool {
    let actions = || launch.code().map(|it| it.action());
    actions().any(|it| matches!(it, Action::Store(order) if order.strong))
        && actions().any(|it| matches!(it, Action::Load(order) if order.strong))
}
