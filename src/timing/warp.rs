//! A resident warp: its scoreboard, and the instructions that it is about to issue.

use warpstep_isa::lanes::Mask;

use std::collections::VecDeque;

use super::Reason;
use super::code::{Copying, Operation};
use super::feed::Record;
use crate::engine::Pc;

/// A cycle to wait for, and what is waited for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait {
    pub until: u64,
    pub reason: Reason,
}

impl Wait {
    pub fn extend(&mut self, other: Self) {
        if other.until > self.until {
            *self = other;
        }
    }
}

#[derive(Default)]
pub struct Warp {
    /// Its block's place in the SM, and its index in that block. Dividing for these is slow.
    pub home: (usize, usize),
    /// The lanes that it starts with.
    pub threads: Mask,
    pub scheduler: usize,
    /// When each register's value is usable.
    scoreboard: Vec<Wait>,
    pub record: Record,
    /// The instructions of `record` that are yet to issue, the next one last.
    pub queue: Vec<Pc>,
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
    pub placed: u64,
    /// For how many more instructions it counts as polling.
    pub polling_for: u32,
    /// When each group of asynchronous copies is done, and the open one.
    copy_groups: VecDeque<u64>,
    open_copies: u64,
    /// When the first of the global loads that it has not yet waited for was issued.
    loading_since: Option<u64>,
}

impl Warp {
    pub fn new(home: (usize, usize), threads: Mask) -> Self {
        Self { home, threads, ..Self::default() }
    }

    pub fn start(&mut self, scheduler: usize, registers: usize, now: u64, delay: u64) {
        let Self { mut scoreboard, record, queue, home, threads, .. } = std::mem::take(self);
        scoreboard.clear();
        crate::base::host_memory::reserve(&mut scoreboard, registers);
        scoreboard.resize(registers, Wait::default());
        let hold = Wait { until: now + delay, reason: Reason::BlockStart };
        *self = Self {
            home,
            threads,
            scheduler,
            scoreboard,
            record,
            queue,
            pc: Some(0),
            since: now,
            placed: now,
            hold,
            ..Self::default()
        };
    }

    /// Makes `operation` the next one, and returns when it can issue.
    pub fn await_operands(&mut self, operation: &Operation) -> u64 {
        self.operands = Wait::default();
        operation.reads.iter().for_each(|&id| self.operands.extend(self.scoreboard[id as usize]));
        if let Some(Copying::Wait(pending)) = operation.copying {
            let awaited = self.copy_groups.len().saturating_sub(pending.unwrap_or(0));
            let open = if pending.is_none() { self.open_copies } else { 0 };
            let until = self.copy_groups.iter().take(awaited).copied().fold(open, u64::max);
            self.operands.extend(Wait { until, reason: Reason::GlobalMemory });
        }
        self.operands.until.max(self.hold.until).max(self.since)
    }

    /// Notes the result of an instruction that issues at `now`. Says whether it is the first of a
    /// batch of global loads: those that are waited for together.
    pub fn issue(&mut self, operation: &Operation, result: Wait, now: u64) -> bool {
        let is_global = |wait: &Wait| wait.reason == Reason::GlobalMemory;
        if let Some(since) = self.loading_since {
            let read = operation.reads.iter().map(|&id| self.scoreboard[id as usize]);
            if read.chain([self.operands]).any(|wait| is_global(&wait) && wait.until > since) {
                self.loading_since = None;
            }
        }
        for &id in &operation.writes {
            // Other lanes of the register may still be on their way.
            self.scoreboard[id as usize].extend(result);
        }
        match operation.copying {
            Some(Copying::Start) => self.open_copies = self.open_copies.max(result.until),
            Some(Copying::Commit) => {
                while self.copy_groups.pop_front_if(|done| *done <= now).is_some() {}
                self.copy_groups.push_back(std::mem::take(&mut self.open_copies));
            }
            _ => {}
        }
        let loads = !operation.writes.is_empty() || operation.copying.is_some();
        let opens_batch = loads && is_global(&result) && self.loading_since.is_none();
        if opens_batch {
            self.loading_since = Some(now);
        }
        opens_batch
    }
}
