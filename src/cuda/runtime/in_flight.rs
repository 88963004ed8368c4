//! The work that the host has not waited for, by the bytes that it uses. It has been done here, but on
//! a GPU it could still be running.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;

use super::Frames;
use super::footprint::{Footprint, Use};
use super::order::{Clock, Stamp, Stream};
use crate::engine::BufferId;

/// An operation, as a finding tells of it.
pub struct Work {
    pub stamp: Stamp,
    /// What it comes after.
    pub before: Clock,
    pub frames: Frames,
    /// ``the launch of `k` `` or `cudaMemcpyAsync`.
    pub name: String,
    /// Whether its call has no stream among its arguments, and so seems to have waited.
    pub seems_blocking: bool,
}

impl Work {
    pub fn verb(&self, how: Use) -> &'static str {
        match self.name.as_str() {
            "cudaFree" | "cudaFreeAsync" => "frees",
            "cudaMallocAsync" | "cudaMallocFromPoolAsync" => "allocates",
            _ if how.writes() => "writes",
            _ => "reads",
        }
    }
}

impl PartialEq for Work {
    fn eq(&self, other: &Self) -> bool {
        self.stamp == other.stamp
    }
}

impl Eq for Work {}

/// Earlier work that uses some bytes.
pub struct Overlap {
    pub work: Rc<Work>,
    pub buffer: BufferId,
    pub how: Use,
    pub bytes: Range<u64>,
}

/// One stream's use of one buffer. A byte keeps only the latest work for each use: whatever that
/// comes before, the stream's earlier work does too.
#[derive(Default)]
struct Uses {
    latest: u64,
    by_use: [RangeMap<u64, Rc<Work>>; Use::ALL.len()],
}

#[derive(Default)]
pub struct InFlight(BTreeMap<BufferId, BTreeMap<Stream, Uses>>);

impl InFlight {
    pub fn add(&mut self, work: &Rc<Work>, footprint: &Footprint) {
        for (buffer, how, bytes) in footprint.iter() {
            let uses = self.0.entry(buffer).or_default().entry(work.stamp.stream).or_default();
            uses.latest = work.stamp.number;
            uses.by_use[how as usize].insert(bytes, work.clone());
        }
    }

    /// The uses of some bytes by work that none of the `known` clocks covers.
    pub fn overlaps<'a>(
        &'a self,
        buffer: BufferId,
        bytes: Range<u64>,
        known: [&'a Clock; 2],
    ) -> impl Iterator<Item = Overlap> + 'a {
        let is_unknown = move |stamp| known.iter().all(|clock| !clock.covers(stamp));
        let streams = self.0.get(&buffer).into_iter().flatten();
        let streams = streams
            .filter(move |&(&stream, uses)| is_unknown(Stamp { stream, number: uses.latest }));
        let maps =
            streams.flat_map(|(_, uses)| Use::ALL.map(|how| (how, &uses.by_use[how as usize])));
        maps.flat_map(move |(how, map)| {
            let Range { start, end } = bytes;
            let found = map.overlapping(start..end).filter(move |(_, work)| is_unknown(work.stamp));
            found.map(move |(own, work)| {
                let bytes = own.start.max(start)..own.end.min(end);
                Overlap { work: work.clone(), buffer, how, bytes }
            })
        })
    }

    /// Drops the streams of which the host has waited for all.
    pub fn retire(&mut self, host: &Clock) {
        self.0.retain(|_, streams| {
            streams.retain(|&stream, uses| !host.covers(Stamp { stream, number: uses.latest }));
            !streams.is_empty()
        });
    }
}
