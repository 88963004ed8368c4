//! Sees the host code's own reads and writes of memory that work in flight uses.
//!
//! Under `check`, the pages of such bytes are protected in the program, so that a touch is a fault which
//! `shim/guards.c` tells of. If it is of other bytes of the page, that one instruction is let through.

use std::collections::HashMap;
use std::ops::Range;

use rangemap::RangeSet;

use super::footprint::{Footprint, Use};
use super::{Call, Frames, Runtime};
use crate::cuda::transport::link::{Protection, at_fault};
use crate::cuda::transport::shared::page_bytes;
use crate::cuda::transport::touch::{Touch, WIDEST};
use crate::engine::BufferId;

/// A harmless touch takes tens of microseconds. After this many, its page is left open.
const STEPS_PER_PAGE: u32 = 2048;
/// After this many in a run, a page is left open at its first.
const STEPS: u32 = 100_000;
/// Each range of pages takes one of the few mappings that a process may have. More are joined.
const MOST_RANGES: usize = 64;

/// The answers to a touch.
#[derive(Clone, Copy)]
enum Verdict {
    Retry,
    NotOurs,
    StepThenHide,
    StepThenReadOnly,
}

/// The protected pages of one buffer, by address.
#[derive(Clone, Default, PartialEq)]
struct Pages {
    hidden: RangeSet<u64>,
    read_only: RangeSet<u64>,
}

#[derive(Default)]
struct Guarded {
    pages: Pages,
    /// By page: its harmless touches.
    steps: HashMap<u64, u32>,
}

#[derive(Default)]
pub struct Guards {
    buffers: HashMap<BufferId, Guarded>,
    steps: u32,
}

/// The pages that hold any of these addresses, as far as they are among `within`.
fn pages_of(addresses: Range<u64>, within: &Range<u64>) -> Option<Range<u64>> {
    let start = addresses.start - addresses.start % page_bytes();
    let end = addresses.end.next_multiple_of(page_bytes());
    Some(start.max(within.start)..end.min(within.end)).filter(|pages| !pages.is_empty())
}

fn limited(pages: RangeSet<u64>) -> RangeSet<u64> {
    match pages.first().zip(pages.last()).filter(|_| pages.len() > MOST_RANGES) {
        Some((first, last)) => std::iter::once(first.start..last.end).collect(),
        None => pages,
    }
}

impl Runtime<'_> {
    /// Protects the pages of work that has just been done.
    pub(super) fn guard(&mut self, footprint: &Footprint) {
        let uses: Vec<_> = footprint.iter().filter(|(id, ..)| self.mappings.has(*id)).collect();
        for own in uses.chunk_by(|a, b| a.0 == b.0) {
            let id = own[0].0;
            let kept = self.guards.buffers.get(&id).map(|it| it.pages.clone()).unwrap_or_default();
            self.set_guards(
                id,
                kept,
                own.iter().map(|(_, how, bytes)| (*how, bytes.clone())).collect(),
            );
        }
    }

    /// Opens the pages of work that the host has now waited for.
    pub(super) fn lift_guards(&mut self) {
        for id in Vec::from_iter(self.guards.buffers.keys().copied()) {
            let left = self.in_flight.overlaps(id, 0..u64::MAX, [&self.order.host; 2]);
            self.set_guards(id, Pages::default(), left.map(|it| (it.how, it.bytes)).collect());
        }
    }

    /// Leaves a buffer with these `pages` protected, and those of some `uses` of its bytes.
    fn set_guards(&mut self, id: BufferId, mut pages: Pages, uses: Vec<(Use, Range<u64>)>) {
        let old = self.guards.buffers.remove(&id).unwrap_or_default().pages;
        let Some(shared) = self.shared_pages(id) else { return };
        let start = self.device.memory.address(id);
        for (how, bytes) in
            uses.into_iter().filter(|(how, _)| !matches!(how, Use::Poll | Use::Peek))
        {
            let set = if how.writes() { &mut pages.hidden } else { &mut pages.read_only };
            set.extend(pages_of(start + bytes.start..start + bytes.end, &shared));
        }
        let pages = Pages { hidden: limited(pages.hidden), read_only: limited(pages.read_only) };
        if pages != old {
            if old != Pages::default() {
                self.link.guard(shared, Protection::Open);
            }
            pages.read_only.iter().for_each(|it| self.link.guard(it.clone(), Protection::ReadOnly));
            pages.hidden.iter().for_each(|it| self.link.guard(it.clone(), Protection::Hidden));
        }
        if pages != Pages::default() {
            self.guards.buffers.insert(id, Guarded { pages, steps: HashMap::new() });
        }
    }

    /// Answers a fault on a protected page, or a system call that is about to use some bytes.
    pub(super) fn touch(&mut self, call: &Call) -> u32 {
        let [address, length, writes, can_step, is_fault, registers, ..] = call.words;
        let page = address - address % page_bytes();
        let found = self.device.memory.locate(address);
        let Some((id, offset, shared)) =
            found.and_then(|(id, at)| Some((id, at as u64, self.shared_pages(id)?)))
        else {
            return Verdict::NotOurs as u32;
        };
        let Some(mut pages) =
            pages_of(address..address.saturating_add(length.min(1 << 40)), &shared)
        else {
            return Verdict::NotOurs as u32;
        };
        let frames = if is_fault != 0 { at_fault(call.frames) } else { call.frames };
        // Decoding takes two more round trips, so it is done only near work in flight.
        let near = offset..offset + WIDEST;
        let is_near = self.in_flight.overlaps(id, near, [&self.order.host; 2]).next().is_some();
        let touch = (is_near && registers != 0).then(|| Touch::decode(&mut self.link, registers));
        let touch = touch.flatten().filter(|it| it.addresses.contains(&address));
        let length = touch.as_ref().map_or(length, |it| it.addresses.end - address);
        let bytes = offset..offset.saturating_add(length);
        let takes_flag = touch.is_some_and(|it| it.is_atomic) && self.reads_flag(id, bytes.clone());
        let is_wrong = !takes_flag && self.check_touch(&frames, id, bytes, writes != 0);
        if let Some(guarded) = self.guards.buffers.get_mut(&id) {
            let steps = guarded.steps.entry(page).or_default();
            *steps += 1;
            if is_wrong {
                // The rest of a loop over the buffer would only repeat the finding.
                pages = shared;
            } else if can_step != 0 && *steps < STEPS_PER_PAGE && self.guards.steps < STEPS {
                self.guards.steps += 1;
                if guarded.pages.hidden.contains(&page) {
                    return Verdict::StepThenHide as u32;
                } else if guarded.pages.read_only.contains(&page) {
                    return Verdict::StepThenReadOnly as u32;
                }
            }
            guarded.pages.hidden.remove(pages.clone());
            guarded.pages.read_only.remove(pages.clone());
        }
        self.link.guard(pages, Protection::Open);
        Verdict::Retry as u32
    }

    /// To read a kernel's flag is a way of waiting for it. Says whether these bytes hold one.
    fn reads_flag(&mut self, id: BufferId, bytes: Range<u64>) -> bool {
        let known = [&self.order.host; 2];
        let signal = self.in_flight.overlaps(id, bytes, known).find(|it| it.how == Use::Signal);
        signal.inspect(|it| self.host_has_seen(&it.work.before.with(it.work.stamp))).is_some()
    }

    /// Says whether the host should have waited before it read or wrote these bytes.
    pub(super) fn check_touch(
        &mut self,
        frames: &Frames,
        id: BufferId,
        bytes: Range<u64>,
        writes: bool,
    ) -> bool {
        if !writes && self.reads_flag(id, bytes.clone()) {
            return false;
        }
        let conflict =
            self.in_flight.overlaps(id, bytes, [&self.order.host; 2]).find(|it| match it.how {
                Use::Write | Use::Update => true,
                Use::Read | Use::Sample => writes,
                Use::Poll | Use::Peek | Use::Signal => false,
            });
        conflict.inspect(|earlier| self.report_touch(frames, writes, earlier)).is_some()
    }
}
