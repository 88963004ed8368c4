//! A resident warp: its scoreboard, and the instructions that it is about to issue.

use std::collections::VecDeque;
use std::ops::Range;

use warpstep_isa::lanes::Mask;

use super::Reason;
use super::feed::Record;
use super::operation::{Copying, Extra, NO_WRITE, Operation};
use crate::engine::Pc;

const REASON_BITS: u32 = 4;
const REASON_MASK: u64 = (1 << REASON_BITS) - 1;

/// A cycle to wait for, and what is waited for. It is one word, since every register has one.
#[derive(Clone, Copy, Debug)]
pub struct Wait(u64);

impl Default for Wait {
    fn default() -> Self {
        Self::new(0, Reason::Dependency)
    }
}

impl Wait {
    #[inline(always)]
    pub fn new(until: u64, reason: Reason) -> Self {
        Self(until << REASON_BITS | reason as u64)
    }

    #[inline(always)]
    pub fn until(self) -> u64 {
        self.0 >> REASON_BITS
    }

    #[inline(always)]
    pub fn reason_index(self) -> usize {
        (self.0 & REASON_MASK) as usize
    }

    /// The same wait, if it was counted from `now`.
    #[inline(always)]
    pub fn starting_at(self, now: u64) -> Self {
        Self(self.0 + (now << REASON_BITS))
    }

    pub fn reason(self) -> Reason {
        Reason::ALL[self.reason_index()]
    }

    fn is_global(self) -> bool {
        self.reason_index() == Reason::GlobalMemory as usize
    }

    #[inline(always)]
    pub fn extend(&mut self, other: Self) {
        self.0 = std::hint::select_unpredictable(other.0 > self.0 | REASON_MASK, other.0, self.0);
    }
}

/// When each group of asynchronous copies is done, and the open one.
#[derive(Default)]
struct Copies {
    groups: VecDeque<u64>,
    open: u64,
}

#[derive(Default)]
pub struct Warp {
    /// Its block's place in the SM, and its index in that block. Dividing for these is slow.
    pub home: (usize, usize),
    pub scheduler: usize,
    /// When each value is usable.
    scoreboard: Box<[Wait]>,
    pub record: Record,
    /// The slots of the instructions of `record` that are yet to issue. If it is empty, it starts at
    /// the terminator that comes next.
    pub queue: Range<u32>,
    /// Where that terminator's slots end.
    pub terminator_end: u32,
    /// What holds it up once the queue is empty, counted from its last issue.
    pub after: Wait,
    /// How often the next of those has been issued so far.
    repeats: u32,
    /// Where its latest stretch starts, or the instruction that it waits at. `None` once it has exited.
    pub pc: Option<Pc>,
    /// Since when its next instruction has been the next.
    pub since: u64,
    /// What keeps it from going on at all.
    pub hold: Wait,
    /// What that instruction's operands wait for.
    pub operands: Wait,
    pub placed: u64,
    /// For how many more instructions it counts as polling.
    pub polling_for: u64,
    copies: Option<Box<Copies>>,
    /// When the first of the global loads that it has not yet waited for was issued.
    loading_since: Option<u64>,
}

impl Warp {
    pub fn new(home: (usize, usize), threads: Mask, values: usize) -> Self {
        crate::base::host_memory::require(values * size_of::<Wait>());
        let mut record = Record::default();
        record.threads = threads;
        Self { home, record, scoreboard: vec![Wait::default(); values].into(), ..Self::default() }
    }

    pub fn start(&mut self, scheduler: usize, now: u64, delay: u64) {
        let Self { mut scoreboard, record, home, .. } = std::mem::take(self);
        scoreboard.fill(Wait::default());
        *self = Self {
            home,
            scheduler,
            scoreboard,
            record,
            pc: Some(0),
            since: now,
            placed: now,
            hold: Wait::new(now + delay, Reason::BlockStart),
            ..Self::default()
        };
    }

    /// Makes `operation` the next one, and returns when it can issue.
    #[inline(always)]
    pub fn await_operands(&mut self, operation: &Operation) -> u64 {
        let [mut operands, second, third] = operation.reads.map(|id| self.scoreboard[id as usize]);
        operands.extend(second);
        operands.extend(third);
        self.operands = operands;
        if let Some(extra) = &operation.extra {
            self.await_extra(extra);
        }
        self.operands.until().max(self.hold.until()).max(self.since)
    }

    #[inline(never)]
    fn await_extra(&mut self, extra: &Extra) {
        extra.reads.iter().for_each(|&id| self.operands.extend(self.scoreboard[id as usize]));
        if let (Some(Copying::Wait(pending)), Some(copies)) = (extra.copying, &self.copies) {
            let awaited = copies.groups.len().saturating_sub(pending.unwrap_or(0));
            let open = if pending.is_none() { copies.open } else { 0 };
            let until = copies.groups.iter().take(awaited).copied().fold(open, u64::max);
            self.operands.extend(Wait::new(until, Reason::GlobalMemory));
        }
    }

    /// Reads something from each of the host's cache lines that its next instructions may need.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let waits = self.scoreboard.iter().step_by(8).take(8);
        waits.fold(self.since ^ u64::from(self.record.active), |sum, wait| sum ^ wait.0)
    }

    /// Until when the next instruction waits for something slow.
    pub fn away_until(&self) -> u64 {
        let slow = [self.hold, self.operands].into_iter().filter(|wait| wait.reason().is_slow());
        slow.fold(0, |latest, wait| latest.max(wait.until()))
    }

    /// Notes the result of the next instruction, which issues at `now`, and takes it off the queue.
    #[inline(always)]
    pub fn issue(&mut self, operation: &Operation, result: Wait, now: u64) {
        if let Some(extra) = &operation.extra {
            self.issue_extra(operation, extra, result, now);
        }
        // Other lanes of the register may still be on their way.
        self.scoreboard[operation.write as usize].extend(result);
        self.queue.start += u32::from(self.repeats == 0);
        self.since = now + 1;
    }

    /// Whether an access that has just been issued is the first of a batch of global loads: those
    /// that are waited for together.
    pub fn open_batch(&mut self, operation: &Operation, result: Wait, now: u64) -> bool {
        let loads = operation.write != NO_WRITE || operation.copying().is_some();
        let opens_batch = loads && result.is_global() && self.loading_since.is_none();
        if opens_batch {
            self.loading_since = Some(now);
        }
        opens_batch
    }

    #[inline(never)]
    fn issue_extra(&mut self, operation: &Operation, extra: &Extra, result: Wait, now: u64) {
        if let Some(since) = self.loading_since {
            let is_awaited = |wait: Wait| wait.is_global() && wait.until() > since;
            let is_loaded = |id: &u32| is_awaited(self.scoreboard[*id as usize]);
            if is_awaited(self.operands)
                || operation.reads.iter().chain(&extra.reads).any(is_loaded)
            {
                self.loading_since = None;
            }
        }
        // A `work` stays in the queue until it has been issued as often as it says.
        self.repeats = if self.repeats < extra.repeats { self.repeats + 1 } else { 0 };
        extra.writes.iter().for_each(|&id| self.scoreboard[id as usize].extend(result));
        let Some(copying) = extra.copying else { return };
        let Copies { groups, open } = &mut **self.copies.get_or_insert_default();
        match copying {
            Copying::Start => *open = result.until().max(*open),
            Copying::Commit => {
                while groups.pop_front_if(|done| *done <= now).is_some() {}
                groups.push_back(std::mem::take(open));
            }
            Copying::Wait(_) => {}
        }
    }
}
