//! One access of a warp, held against the past ones a lane at a time.

use std::ops::Range;

use warpstep_isa::lanes::{Values, each};
use warpstep_isa::{Action, Scope};

use super::accesses::{Accesses, Past};
use super::advice::{self, Conflict, Party};
use super::channels::Stamp;
use super::completion::Heard;
use super::order::{BlockOrder, Word};
use super::{Actor, BlockRaces, Races, Setup, Traffic};
use crate::base::number::from_bytes;
use crate::engine::{Access, AccessKind, BufferId, Step, Target, Thread};
use crate::ir::RESERVED_SHARED;
use crate::tools::check::findings::Findings;
use crate::tools::check::purposes::is_swap;
use crate::tools::check::roles::{Role, Usage};

struct Visit<'a> {
    step: &'a Step<'a>,
    actor: Actor,
    access: &'a Access,
    usage: Usage,
    /// `None` for shared memory.
    buffer: Option<BufferId>,
    /// For a `cas` of a word: what each lane found.
    found: Option<Values>,
    setup: &'a Setup,
    history: &'a mut Accesses,
    traffic: &'a mut Traffic,
    order: &'a mut BlockOrder,
    heard: &'a mut Heard,
}

impl Races {
    pub(super) fn access(
        &mut self,
        block: &mut BlockRaces,
        step: &Step<'_>,
        actor: Actor,
        access: &Access,
        findings: &mut Findings,
    ) {
        if !access.order.strong && self.setup.is_never_written(access) {
            return;
        }
        let action = step.instruction().action();
        let buffer = if let Target::Buffer(id) = access.target { Some(id) } else { None };
        let swaps_word = access.kind == AccessKind::Atomic && is_swap(action) && access.bytes == 4;
        let mut visit = Visit {
            step,
            actor,
            access,
            usage: self.setup.usages[actor.pc as usize],
            buffer,
            found: swaps_word.then(|| step.written(0)).flatten(),
            setup: &self.setup,
            history: buffer.map_or(&mut block.shared, |id| self.global.entry(id).or_default()),
            traffic: &mut self.traffic,
            order: &mut block.order,
            heard: &mut block.heard,
        };
        // An mbarrier orders threads by its phases, and not by each access.
        let synchronises =
            access.order.strong && !matches!(action, Action::Mbarrier(..) | Action::BulkCopy);
        // Only cooperative groups use that memory, and they rely on more than PTX promises.
        let is_reserved = matches!(access.target, Target::Shared(id) if step.launch.module.variable(id).name == RESERVED_SHARED);
        for lane in each(access.lanes) {
            if synchronises {
                visit.acquire(lane);
                // Each lane that releases moves the clock on.
                visit.actor.time = visit.order.time;
            }
            if !is_reserved && let Some((conflict, past)) = visit.check(lane) {
                visit.report(lane, conflict, past, &self.started, findings);
            }
            if synchronises {
                visit.release(lane);
            }
        }
    }
}

impl Visit<'_> {
    fn word(&self, lane: usize) -> Word {
        (self.buffer, self.access.offsets[lane])
    }

    fn acquire(&mut self, lane: usize) {
        let Access { kind, order, .. } = *self.access;
        // `red` gives its thread nothing back.
        if kind != AccessKind::Store && !self.step.instruction().writes.is_empty() {
            let (warp, word) = (self.actor.warp, self.word(lane));
            let acquires = order.acquire && order.scope == Scope::Device;
            self.order.read((warp, lane), word, acquires, &self.traffic.channels);
            self.heard.poll(warp, word, &self.traffic.signals);
        }
    }

    fn release(&mut self, lane: usize) {
        let Access { kind, order, .. } = *self.access;
        let (thread, word) = ((self.actor.warp, lane), self.word(lane));
        let Traffic { channels, signals, observations } = self.traffic;
        if kind != AccessKind::Store
            && self.usage.steers
            && self.actor.role.scope().is_some()
            && !self.setup.is_prompted.is_empty()
        {
            *observations = observations.saturating_add(1);
            self.order.observe(thread, *observations, word);
        }
        if kind != AccessKind::Load {
            let releases = order.release.then_some(order.scope);
            self.order.write(thread, word, (releases, kind == AccessKind::Store), channels);
        }
        if kind == AccessKind::Store && self.buffer.is_some() && self.setup.has_signals {
            self.heard.signal((self.order.id, thread.0), self.order.floor, word, signals);
        }
    }

    /// Records a lane's access, and returns an earlier one that it conflicts with.
    #[inline]
    fn check(&mut self, lane: usize) -> Option<(Conflict, Past)> {
        let Actor { pc, role, warp, .. } = self.actor;
        let offset = self.access.offsets[lane] as usize;
        let words = offset / 4..offset / 4 + (self.access.bytes as usize).div_ceil(4);
        let observed = match role.scope() {
            None if self.setup.is_prompted.get(pc as usize) == Some(&true) => {
                self.order.observed(warp, lane, self.word(lane))
            }
            _ => 0,
        };
        // Few launches have any such excuse, and this is the checker's hottest loop.
        let may_excuse = observed != 0 || self.setup.has_signals;
        let mut race = None;
        for (index, word) in words.clone().enumerate() {
            let new = self.entry(lane, index, word);
            let Self { order, heard, traffic, history, .. } = self;
            let mut is_excused = |past: &Past| {
                let is_over = |read| heard.is_over(warp, read, &traffic.signals);
                past.was_observed(observed, order.id)
                    || past.stamp.block != order.id && cannot_clash(past, &new, is_over)
            };
            let unordered = |past: &Past| {
                let lanes = order.unordered(past.stamp, warp, lane, &traffic.channels);
                if may_excuse && lanes != 0 && is_excused(past) { 0 } else { lanes }
            };
            let found = history.record(word, new, unordered);
            race = race.filter(|race: &Past| !race.is_waived).or(found).or(race);
        }
        race.map(|past| (Conflict::Race, past)).or_else(|| self.check_cache(lane, words, observed))
    }

    /// A read that is in order may still be served an old value by a cache.
    fn check_cache(
        &self,
        lane: usize,
        words: Range<usize>,
        observed: u32,
    ) -> Option<(Conflict, Past)> {
        let Self { order, actor: Actor { role, warp, .. }, usage, .. } = self;
        let channels = &self.traffic.channels;
        (usage.is_read_only || !channels.is_empty()).then_some(())?;
        let mut writes = words.flat_map(|word| self.history.writes(word, self.bytes(lane)));
        if usage.is_read_only {
            return writes.find(|past| !past.is_silent).map(|past| (Conflict::Stale, *past));
        }
        let is_cached = matches!(role, Role::Read | Role::Peek)
            && !self.access.order.strong
            && !usage.skips_cache;
        (is_cached && self.buffer.is_some() && order.lacks_fence(*warp, lane)).then_some(())?;
        let is_handed_over = |past: &&Past| {
            past.stamp.block != order.id
                && !past.was_observed(observed, order.id)
                && order.unordered(past.stamp, *warp, lane, channels) == 0
                && order.unconfirmed(past.stamp, *warp, lane, channels) != 0
        };
        writes.find(is_handed_over).map(|past| (Conflict::Unfenced, *past))
    }

    /// A bit for each byte that a lane accesses in each of its words.
    fn bytes(&self, lane: usize) -> u8 {
        ((1 << self.access.bytes.min(4)) - 1) << (self.access.offsets[lane] % 4)
    }

    /// What is kept of a lane's access to the word of this `index` among its own.
    #[inline]
    fn entry(&self, lane: usize, index: usize, word: usize) -> Past {
        let Actor { user_pc, role, warp, time, .. } = self.actor;
        let Access { kind, bytes: size, ref data, ref offsets, .. } = *self.access;
        let (size, skipped) = (size as usize, offsets[lane] as usize % 4);
        let data =
            data.get(lane * size + 4 * index..).map(|data| &data[..size.min(4).min(data.len())]);
        let bytes = self.bytes(lane);
        let changed = match self.found.as_ref().zip(data) {
            Some((found, left)) => {
                let differ =
                    found[lane].to_le_bytes().into_iter().zip(left).map(|(old, new)| old != *new);
                differ.enumerate().map(|(byte, differs)| u8::from(differs) << byte).sum()
            }
            None if self.setup.has_swap
                && self.usage.peeks
                && kind == AccessKind::Load
                && size == 4 =>
            {
                0
            }
            None => bytes,
        };
        let is_silent = match (role, self.buffer, data) {
            (Role::Write, Some(id), Some(data)) if self.heard.has_signalled => {
                self.step.memory.buffer(id).bytes[4 * word + skipped..].starts_with(data)
                    && self.history.writes(word, bytes).next().is_none()
            }
            _ => false,
        };
        let stored = data.filter(|_| kind == AccessKind::Store);
        Past {
            stamp: Stamp { block: self.order.id, warp: warp as u8, lanes: 1 << lane, time },
            pc: user_pc,
            role,
            is_waived: self.setup.is_waived[user_pc as usize],
            is_silent,
            bytes,
            changed,
            observations: self.traffic.observations,
            value: stored.map_or(0, |data| (from_bytes(data) as u32) << (8 * skipped)),
        }
    }

    /// `started` has the linear index of each block.
    fn report(
        &self,
        lane: usize,
        conflict: Conflict,
        past: Past,
        started: &[u64],
        findings: &mut Findings,
    ) {
        let Actor { pc, user_pc, role, warp, .. } = self.actor;
        let other = Thread {
            block: started[past.stamp.block as usize],
            warp: past.stamp.warp.into(),
            lane: past.stamp.lanes.trailing_zeros() as usize,
        };
        let parties = [
            Party {
                pc: user_pc,
                role,
                thread: Thread { block: self.step.block.index(), warp, lane },
            },
            Party { pc: past.pc, role: past.role, thread: other },
        ];
        let first = || {
            advice::describe((self.step, &self.setup.usages), (pc, self.access), conflict, parties)
        };
        // What mends a race between blocks or warps mends that between their lanes too.
        let rank = match conflict {
            Conflict::Unfenced => 0,
            _ if past.stamp.block == self.order.id => 1 + u8::from(other.warp != warp),
            _ => 3,
        };
        findings.add_ranked(
            self.step.launch,
            conflict.kind(),
            [user_pc, past.pc],
            (1, rank),
            first,
        );
    }
}

/// For a read and a write of two blocks that signal to each other: whether the write changes nothing,
/// or comes once the read `is_over`.
fn cannot_clash(past: &Past, new: &Past, is_over: impl FnOnce(Stamp) -> bool) -> bool {
    match (past.role.writes(), new.role.writes()) {
        (true, false) => past.is_silent,
        (false, true) => new.is_silent || is_over(past.stamp),
        _ => false,
    }
}
