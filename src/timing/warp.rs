//! A resident warp: its scoreboard, and the instructions that it is about to issue.

use std::collections::VecDeque;
use std::ops::Range;

use warpstep_isa::lanes::Mask;

use super::Reason;
use super::code::{Copying, Extra, Operation};
use super::feed::Record;
use super::scheduler::NEVER;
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
    pub fn new(until: u64, reason: Reason) -> Self {
        Self(until << REASON_BITS | reason as u64)
    }

    pub fn until(self) -> u64 {
        self.0 >> REASON_BITS
    }

    pub fn reason(self) -> Reason {
        Reason::ALL[((self.0 & REASON_MASK) as usize).min(Reason::ALL.len() - 1)]
    }

    fn is_global(self) -> bool {
        self.0 & REASON_MASK == Reason::GlobalMemory as u64
    }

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
    /// The lanes that it starts with.
    pub threads: Mask,
    pub scheduler: usize,
    /// When each register's value is usable.
    scoreboard: Box<[Wait]>,
    pub record: Record,
    /// The instructions of `record` that are yet to issue, as a part of the code's order.
    pub queue: Range<u32>,
    /// How often the next of those has been issued so far.
    pub repeats: u32,
    /// The instruction that it issues next, or waits at. `None` once it has exited.
    pub pc: Option<Pc>,
    /// Since when that has been so.
    pub since: u64,
    /// What keeps it from going on at all.
    pub hold: Wait,
    /// What that instruction's operands wait for.
    pub operands: Wait,
    /// When the last of those that come from global memory is there.
    loaded: u64,
    pub placed: u64,
    /// For how many more instructions it counts as polling.
    pub polling_for: u32,
    copies: Option<Box<Copies>>,
    /// When the first of the global loads that it has not yet waited for was issued, or [`NEVER`].
    loading_since: u64,
}

impl Warp {
    pub fn new(home: (usize, usize), threads: Mask, registers: usize) -> Self {
        crate::base::host_memory::require(registers * size_of::<Wait>());
        Self {
            home,
            threads,
            scoreboard: vec![Wait::default(); registers].into(),
            ..Self::default()
        }
    }

    pub fn start(&mut self, scheduler: usize, now: u64, delay: u64) {
        let Self { mut scoreboard, record, home, threads, .. } = std::mem::take(self);
        scoreboard.fill(Wait::default());
        *self = Self {
            home,
            threads,
            scheduler,
            scoreboard,
            record,
            pc: Some(0),
            since: now,
            placed: now,
            hold: Wait::new(now + delay, Reason::BlockStart),
            loading_since: NEVER,
            ..Self::default()
        };
    }

    /// Makes `operation` the next one, and returns when it can issue.
    #[inline(always)]
    pub fn await_operands(&mut self, operation: &Operation) -> u64 {
        self.operands = Wait::default();
        self.loaded = 0;
        operation.reads.iter().for_each(|&id| self.await_register(id));
        if let Some(extra) = &operation.extra {
            self.await_extra(extra);
        }
        self.operands.until().max(self.hold.until()).max(self.since)
    }

    #[inline(always)]
    fn await_register(&mut self, id: u32) {
        let wait = self.scoreboard[id as usize];
        self.operands.extend(wait);
        let loaded = std::hint::select_unpredictable(wait.is_global(), wait.until(), 0);
        self.loaded = self.loaded.max(loaded);
    }

    fn await_extra(&mut self, extra: &Extra) {
        extra.reads.iter().for_each(|&id| self.await_register(id));
        if let (Some(Copying::Wait(pending)), Some(copies)) = (extra.copying, &self.copies) {
            let awaited = copies.groups.len().saturating_sub(pending.unwrap_or(0));
            let open = if pending.is_none() { copies.open } else { 0 };
            let until = copies.groups.iter().take(awaited).copied().fold(open, u64::max);
            if until > self.operands.until() {
                self.operands = Wait::new(until, Reason::GlobalMemory);
                self.loaded = until;
            }
        }
    }

    /// Until when the next instruction waits for something slow.
    pub fn away_until(&self) -> u64 {
        let slow = [self.hold, self.operands].into_iter().filter(|wait| wait.reason().is_slow());
        slow.fold(0, |latest, wait| latest.max(wait.until()))
    }

    /// Notes the result of an instruction that issues at `now`. Says whether it is the first of a
    /// batch of global loads: those that are waited for together.
    #[inline(always)]
    pub fn issue(&mut self, operation: &Operation, result: Wait, now: u64) -> bool {
        if self.loaded > self.loading_since {
            self.loading_since = NEVER;
        }
        // Other lanes of the register may still be on their way.
        self.scoreboard[operation.write as usize].extend(result);
        if let Some(extra) = &operation.extra {
            self.issue_extra(extra, result, now);
        }
        let opens_batch = result.is_global() && operation.has_result && self.loading_since == NEVER;
        if opens_batch {
            self.loading_since = now;
        }
        opens_batch
    }

    fn issue_extra(&mut self, extra: &Extra, result: Wait, now: u64) {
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
