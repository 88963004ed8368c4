//! Which launches, blocks and warps a snapshot's options choose.

use std::collections::BTreeMap;

use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::engine::Launch;
use crate::ir::script::{BlockChoice, LaunchChoice, SnapshotSpec};
use crate::runner::kernel::is_named;

fn is_launch(choice: &LaunchChoice, number: u64, launch: &Launch) -> bool {
    match choice {
        LaunchChoice::Numbers(numbers) => numbers.contains(&number),
        LaunchChoice::Kernel(name) => is_named(launch.function(), name),
    }
}

pub fn keeps_launch(spec: &SnapshotSpec, number: u64, launch: &Launch) -> bool {
    spec.launches.is_empty() || spec.launches.iter().any(|(it, _)| is_launch(it, number, launch))
}

pub fn keeps_block(spec: &SnapshotSpec, launch: &Launch, block: u64) -> bool {
    let is_it = |(choice, _): &(BlockChoice, Span)| match choice {
        BlockChoice::Numbers(numbers) => numbers.contains(&block),
        BlockChoice::At(index) => launch.block_index(block) == *index,
    };
    spec.blocks.is_empty() || spec.blocks.iter().any(is_it)
}

pub fn keeps_warp(spec: &SnapshotSpec, warp: usize) -> bool {
    spec.warps.is_empty() || spec.warps.iter().any(|(warps, _)| warps.contains(&(warp as u64)))
}

/// The choices that nothing has matched so far. A snapshot of nothing could never fail.
pub struct Unmatched(BTreeMap<Span, &'static str>);

impl Unmatched {
    pub fn new(spec: &SnapshotSpec) -> Self {
        let launches = spec.launches.iter().map(|(_, span)| (*span, "launch"));
        let blocks = spec.blocks.iter().map(|(_, span)| (*span, "block"));
        let warps = spec.warps.iter().map(|(_, span)| (*span, "warp"));
        Self(launches.chain(blocks).chain(warps).collect())
    }

    /// For a launch that is kept.
    pub fn note(&mut self, spec: &SnapshotSpec, number: u64, launch: &Launch) {
        let is_in_grid = |choice: &BlockChoice| match choice {
            BlockChoice::Numbers(numbers) => numbers.start < launch.blocks(),
            BlockChoice::At(index) => {
                index.iter().zip(launch.config.grid).all(|(&at, size)| at < size)
            }
        };
        let launches = spec.launches.iter().filter(|(it, _)| is_launch(it, number, launch));
        let blocks = spec.blocks.iter().filter(|(it, _)| is_in_grid(it));
        let warps = spec.warps.iter().filter(|(it, _)| it.start < launch.warps_per_block() as u64);
        let spans =
            launches.map(|it| it.1).chain(blocks.map(|it| it.1)).chain(warps.map(|it| it.1));
        for span in spans {
            self.0.remove(&span);
        }
    }

    pub fn check(&self) -> Fallible<()> {
        // With no launch, no block or warp can match either.
        let first = self.0.iter().min_by_key(|(_, what)| **what != "launch");
        first.map_or(Ok(()), |(span, what)| {
            Err(Diagnostic::at(*span, format!("the run has no such {what}"))
                .note("launches are counted from 1, and blocks and warps from 0"))
        })
    }
}
