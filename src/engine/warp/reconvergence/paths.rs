//! Where a warp's lanes are, and which of them run next: the three reconvergence models.
//!
//! - Under `stack`, the two sides of a branch run one after the other, and join at the branch's
//!   immediate post-dominator. The running side may wait for lanes of the other, as at a barrier.
//!   Those lanes are then let past their join, since the warp would otherwise deadlock.
//! - Under `independent`, the lanes that are earliest in the code run first. "Earliest" is by an
//!   order that keeps each loop together, and lanes that go round a loop come after its whole body.
//!   So lanes meet again wherever they can. A loop that polls the same values twice lets others run.
//! - Under `none`, lanes that have split meet only at barriers and `.sync` instructions.

use std::cmp::Ordering;

use warpstep_isa::lanes::Mask;

use crate::engine::compile::image::{Edge, Site};
use crate::engine::compile::rules::{First, Reconvergence};
use crate::engine::results::event::{Change, Log};
use crate::engine::results::place::Pc;
use crate::ir::FunctionId;

/// Lanes that are at the same instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub pc: Pc,
    /// On the stack, an entry also holds the lanes of the entries above that will join it.
    pub lanes: Mask,
    /// On the stack: where this entry is popped.
    pub join: Option<Pc>,
    pub wait: Wait,
    pub calls: Vec<Frame>,
    pub(super) rank: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Ready,
    /// It was spinning, and runs again when others have had their turn.
    Yielded,
    /// At the instruction, for the barrier with this number.
    Barrier(usize),
    /// At the instruction, for other lanes of the warp.
    Sync,
}

/// A call in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub call: Pc,
    pub callee: FunctionId,
    /// Where the callee's frame starts in the thread's stack.
    pub start: u32,
    /// How much of its stack a thread on a GPU has used by the end of that frame, if that is known.
    pub gpu_stack: u32,
    /// That of the call.
    pub rank: u32,
}

impl Path {
    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        matches!(self.wait, Wait::Barrier(_) | Wait::Sync)
    }

    pub(super) fn position(&self) -> impl Iterator<Item = u32> {
        self.calls.iter().map(|frame| frame.rank).chain([self.rank])
    }

    pub(super) fn earlier(&self, other: &Self) -> Ordering {
        match self.calls.is_empty() && other.calls.is_empty() {
            true => self.rank.cmp(&other.rank),
            false => self.position().cmp(other.position()),
        }
    }

    fn meets(&self, other: &Self) -> bool {
        self.pc == other.pc
            && !self.is_blocked()
            && !other.is_blocked()
            && self.calls == other.calls
    }

    pub(super) fn to(&self, edge: Edge, lanes: Mask) -> Self {
        Self { pc: edge.pc, rank: edge.rank, lanes, calls: self.calls.clone(), ..*self }
    }
}

/// After every change, the last path is the one that runs, unless all are blocked.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    pub(super) model: Reconvergence,
    pub(super) list: Vec<Path>,
    /// The rank from which the running path may have met or overtaken another.
    pub(super) horizon: u32,
    pub(super) first: First,
    /// Whether paths must be checked at every edge, for joins that are further out.
    has_own_joins: bool,
    /// The last has the most favour.
    pub(super) favoured: Vec<Favour>,
}

/// Lanes that run first, while they are under a rank in the call that is `depth` deep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Favour {
    pub lanes: Mask,
    pub depth: usize,
    pub until: u32,
}

/// Where the running path may meet another.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    join: Pc,
    pub horizon: u32,
}

impl Bounds {
    /// No edge is clear of these.
    pub const TIGHT: Self = Self { join: Pc::MAX, horizon: 0 };

    #[inline(always)]
    pub fn are_clear_of(self, edge: &Edge) -> bool {
        edge.pc != self.join && edge.rank < self.horizon
    }
}

impl Paths {
    pub fn new(model: Reconvergence, first: First, has_own_joins: bool) -> Self {
        let has_own_joins = has_own_joins && model == Reconvergence::Stack;
        Self {
            model,
            list: Vec::new(),
            horizon: u32::MAX,
            first,
            has_own_joins,
            favoured: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn start(&mut self, lanes: Mask) {
        self.list.push(Path {
            pc: 0,
            lanes,
            join: None,
            wait: Wait::Ready,
            calls: Vec::new(),
            rank: 0,
        });
        self.horizon = u32::MAX;
        self.favoured.clear();
    }

    pub fn list(&self) -> &[Path] {
        &self.list
    }

    #[inline(always)]
    pub fn running(&self) -> Option<&Path> {
        let top = self.list.last()?;
        if top.is_blocked() { None } else { Some(top) }
    }

    #[inline(always)]
    pub(super) fn top(&mut self) -> &mut Path {
        self.list.last_mut().expect("a warp that runs has a path")
    }

    /// Moves the running path within a basic block, where it can meet no other.
    #[inline(always)]
    pub fn set_pc(&mut self, pc: Pc) {
        self.top().pc = pc;
    }

    #[inline(always)]
    pub(super) fn bounds(&self) -> Bounds {
        let join = self.list.last().and_then(|top| top.join);
        Bounds { join: join.unwrap_or(Pc::MAX), horizon: self.horizon }
    }

    #[inline(always)]
    pub fn go(&mut self, edge: Edge, log: &mut Log) {
        let bounds = self.bounds();
        let top = self.top();
        (top.pc, top.rank) = (edge.pc, edge.rank);
        if !bounds.are_clear_of(&edge) && (log.is_on || !self.settle_two()) {
            self.settle(log);
        }
    }

    /// A short cut for independent threads on just two paths, which meet or change places. It leaves
    /// the list just as the long way would.
    #[inline(always)]
    fn settle_two(&mut self) -> bool {
        let [other, top] = self.list.as_mut_slice() else { return false };
        let is_simple = |path: &Path| path.wait == Wait::Ready && path.calls.is_empty();
        let is_usual = self.model == Reconvergence::Independent && self.favoured.is_empty();
        if !(is_usual && is_simple(other) && is_simple(top)) {
            return false;
        }
        if other.pc == top.pc {
            other.lanes |= top.lanes;
            other.rank = other.rank.min(top.rank);
            self.list.pop();
            self.horizon = u32::MAX;
        } else {
            if other.rank <= top.rank {
                std::mem::swap(other, top);
            }
            self.horizon = other.rank;
        }
        true
    }

    /// The running path's lanes go different ways at the branch `site`. Returns how many paths
    /// there are before any of them meet.
    #[inline(always)]
    pub fn diverge(
        &mut self,
        groups: &mut [(Edge, Mask)],
        site: (Pc, &Site),
        log: &mut Log,
    ) -> usize {
        if let (&mut [a, b], Reconvergence::Independent, First::Earliest, false) =
            (&mut *groups, self.model, self.first, log.is_on)
        {
            let (near, far) = if a.0.rank < b.0.rank { (a, b) } else { (b, a) };
            if self.fork(near, far) {
                return self.list.len();
            }
        }
        self.diverge_anyhow(groups, site, log)
    }

    /// A short cut for independent threads, where the near way is still the earliest of all paths.
    /// It leaves the list just as the long way would.
    #[inline(always)]
    fn fork(&mut self, (near, lanes): (Edge, Mask), (far, leaving): (Edge, Mask)) -> bool {
        let Some((top, others)) = self.list.split_last_mut() else { return false };
        let is_simple = |other: &Path| {
            other.wait == Wait::Ready && other.calls.is_empty() && other.pc != near.pc
        };
        if near.rank >= self.horizon || !top.calls.is_empty() || !others.iter().all(is_simple) {
            return false;
        }
        if let Some(there) = others.iter_mut().find(|other| other.pc == far.pc) {
            there.lanes |= leaving;
            top.pc = near.pc;
            top.rank = near.rank;
            top.lanes = lanes;
        } else {
            top.pc = far.pc;
            top.rank = far.rank;
            top.lanes = leaving;
            let path = Path { pc: near.pc, rank: near.rank, lanes, calls: Vec::new(), ..*top };
            self.list.push(path);
            self.horizon = self.horizon.min(far.rank);
        }
        true
    }

    #[inline(never)]
    fn diverge_anyhow(
        &mut self,
        groups: &mut [(Edge, Mask)],
        (pc, site): (Pc, &Site),
        log: &mut Log,
    ) -> usize {
        groups.sort_unstable_by_key(|(edge, _)| edge.rank);
        if self.first != First::Earliest {
            self.prefer(groups, pc, site);
        }
        let enclosing = self.top().join;
        let natural = if site.join_is_final { enclosing.or(site.join) } else { site.join };
        let own = site.own_join.filter(|_| self.has_own_joins);
        let join = own.map(|own| own.at).or(natural);
        let shown = join.filter(|_| self.model == Reconvergence::Stack);
        log.change(|| Change::Diverged {
            groups: groups.iter().map(|(to, lanes)| (to.pc, *lanes)).collect(),
            join: shown,
        });
        if let Some(own) = own {
            natural
                .filter(|_| own.is_early)
                .into_iter()
                .chain(join)
                .for_each(|pc| self.await_at(pc));
        }
        let join = if own.is_some() { self.top().join } else { join };
        self.split(groups, join, log);
        let depth = self.list.len();
        self.settle(log);
        depth
    }

    fn split(&mut self, groups: &[(Edge, Mask)], join: Option<Pc>, log: &mut Log) {
        let mut from = self.list.pop().expect("a warp that runs has a path");
        if self.model == Reconvergence::Stack && join != from.join {
            // With the same join the entry is replaced instead, so a loop does not grow the stack.
            self.list.extend(join.map(|pc| from.to(Edge { pc, ..Edge::default() }, from.lanes)));
            from.join = join;
        }
        for &(edge, lanes) in groups.iter().rev().filter(|(edge, _)| Some(edge.pc) != from.join) {
            self.push(from.to(edge, lanes), log);
        }
    }

    fn push(&mut self, path: Path, log: &mut Log) {
        match self.model {
            Reconvergence::Stack => {
                log.change(|| Change::Pushed { pc: path.pc, lanes: path.lanes })
            }
            Reconvergence::Independent => {
                if let Some(there) = self.list.iter_mut().find(|there| there.meets(&path)) {
                    there.lanes |= path.lanes;
                    return log.change(|| Change::Reconverged { pc: there.pc, lanes: there.lanes });
                }
            }
            Reconvergence::None => {}
        }
        self.list.push(path);
    }

    /// The path, if there is just one and a call takes no entry of a stack.
    fn only_path(&mut self) -> Option<&mut Path> {
        match self.list.as_mut_slice() {
            [only] if self.model != Reconvergence::Stack => Some(only),
            _ => None,
        }
    }

    /// Groups of the running path's lanes enter functions; the others go on to `next`.
    pub fn call(&mut self, callees: &[(Edge, Mask, Frame)], next: Edge, log: &mut Log) {
        if let (&[(entry, lanes, frame)], Some(only)) = (callees, self.only_path())
            && only.lanes == lanes
        {
            (only.pc, only.rank) = (entry.pc, entry.rank);
            return only.calls.push(frame);
        }
        let from = self.list.pop().expect("a warp that runs has a path");
        let callers = callees.iter().fold(0, |all, (_, lanes, _)| all | lanes);
        let staying =
            if self.model == Reconvergence::Stack { from.lanes } else { from.lanes & !callers };
        self.list.extend((staying != 0).then(|| from.to(next, staying)));
        for &(entry, lanes, frame) in callees.iter().rev() {
            let mut path = Path { join: None, ..from.to(entry, lanes) };
            path.calls.push(frame);
            self.push(path, log);
        }
    }

    /// Some of the running path's lanes return to `back`; the others go on to `next`.
    pub fn ret(&mut self, lanes: Mask, back: Edge, next: Edge, log: &mut Log) {
        if let Some(only) = self.only_path().filter(|only| only.lanes == lanes) {
            (only.pc, only.rank) = (back.pc, back.rank);
            only.calls.pop();
            return self.settle(log);
        }
        let mut returned = self.top().to(back, lanes);
        let depth = returned.calls.len();
        returned.calls.pop();
        self.leave(lanes, depth, next, log);
        if self.model != Reconvergence::Stack {
            self.push(returned, log);
        }
        self.settle(log);
    }

    /// All lanes exit.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.list.clear();
    }

    /// Some of the running path's lanes exit; the others go on to `next`.
    #[inline(always)]
    pub fn exit(&mut self, lanes: Mask, next: Edge, log: &mut Log) {
        if matches!(self.list.as_slice(), [only] if only.lanes == lanes) {
            return self.list.clear();
        }
        self.leave(lanes, 0, next, log);
        self.settle(log);
    }

    /// Takes lanes out of every path that is at least `depth` calls deep.
    fn leave(&mut self, lanes: Mask, depth: usize, next: Edge, log: &mut Log) {
        let top = self.top();
        top.pc = next.pc;
        top.rank = next.rank;
        if top.lanes == lanes && self.model == Reconvergence::Stack {
            log.change(|| Change::Popped { lanes });
        }
        self.list
            .iter_mut()
            .filter(|path| path.calls.len() >= depth)
            .for_each(|path| path.lanes &= !lanes);
        self.list.retain(|path| path.lanes != 0);
    }

    /// Some of the running path's lanes wait where they are; the others go on to `next`.
    #[inline(always)]
    pub fn block(&mut self, lanes: Mask, wait: Wait, next: Edge, log: &mut Log) {
        let top = self.top();
        if top.lanes != lanes {
            let groups = [(Edge { pc: top.pc, ..next }, lanes), (next, top.lanes & !lanes)];
            self.split_for_guard(&groups, log);
        }
        let pc = self.top().pc;
        self.block_all(pc, wait, next);
    }

    /// All of them wait at `pc`.
    #[inline(always)]
    pub fn block_all(&mut self, pc: Pc, wait: Wait, next: Edge) {
        let top = self.top();
        top.pc = pc;
        top.wait = wait;
        top.rank = next.rank;
    }

    #[cold]
    fn split_for_guard(&mut self, groups: &[(Edge, Mask); 2], log: &mut Log) {
        let [(here, waiting), (next, others)] = *groups;
        let from = self.list.pop().expect("a warp that runs has a path");
        let is_stack = self.model == Reconvergence::Stack;
        self.list.push(from.to(next, if is_stack { from.lanes } else { others }));
        self.list.push(Path { join: is_stack.then_some(next.pc), ..from.to(here, waiting) });
        if is_stack {
            log.change(|| Change::Pushed { pc: here.pc, lanes: waiting });
        }
    }

    /// The `lanes` that wait in this way go on. Whatever the model, those at one place merge.
    #[inline(always)]
    pub fn release(&mut self, wait: Wait, lanes: Mask, log: &mut Log) {
        match self.list.as_mut_slice() {
            [only] if only.wait == wait => (only.wait, only.pc) = (Wait::Ready, only.pc + 1),
            _ => self.release_several(wait, lanes, log),
        }
    }

    fn release_several(&mut self, wait: Wait, lanes: Mask, log: &mut Log) {
        let mut released: Vec<usize> = Vec::new();
        for index in (0..self.list.len()).rev() {
            let path = &mut self.list[index];
            if path.wait != wait || path.lanes & lanes == 0 {
                continue;
            }
            (path.wait, path.pc) = (Wait::Ready, path.pc + 1);
            let (below, above) = self.list.split_at_mut(index + 1);
            let (path, further_below) = below.split_last_mut().expect("it ends at this path");
            // A path may stop at any join that waits for it, so the same ones must wait for both.
            let is_awaited_alike = |at: usize| {
                let is_for_one = |entry: &Path| {
                    (entry.lanes & path.lanes == 0) != (entry.lanes & above[at].lanes == 0)
                };
                !self.has_own_joins || !further_below.iter().chain(&above[..at]).any(is_for_one)
            };
            let twin = released.iter().map(|at| at - index - 1).find(|&at| {
                above[at].meets(path) && above[at].join == path.join && is_awaited_alike(at)
            });
            match twin {
                Some(at) => {
                    above[at].lanes |= std::mem::take(&mut path.lanes);
                    log.change(|| Change::Reconverged { pc: path.pc, lanes: above[at].lanes });
                }
                None => released.push(index),
            }
        }
        self.list.retain(|path| path.lanes != 0);
        self.settle(log);
    }

    /// The running path is spinning. Returns whether other lanes now run instead.
    pub fn yield_to_others(&mut self, log: &mut Log) -> bool {
        if self.model == Reconvergence::Stack || self.running().is_none() {
            return false;
        }
        let top = self.top();
        top.wait = Wait::Yielded;
        let lanes = top.lanes;
        let others = self.list.iter().any(|path| path.wait == Wait::Ready);
        if others {
            log.change(|| Change::Yielded { lanes });
        }
        self.settle(log);
        others
    }

    /// Something was written that spinning lanes may be waiting for.
    pub fn wake(&mut self, log: &mut Log) {
        if self.list.len() > 1 && self.clear_yields() {
            self.settle(log);
        }
    }

    fn clear_yields(&mut self) -> bool {
        let yielded = self.list.iter_mut().filter(|path| path.wait == Wait::Yielded);
        yielded.map(|path| path.wait = Wait::Ready).count() > 0
    }

    /// Chooses the path that runs next.
    pub fn settle(&mut self, log: &mut Log) {
        match self.model {
            Reconvergence::Stack => self.settle_stack(log),
            _ => self.run_earliest(log),
        }
    }

    fn settle_stack(&mut self, log: &mut Log) {
        if self.has_own_joins {
            self.horizon = 0;
        }
        while let Some(top) = self.list.last() {
            let pc = top.pc;
            let lanes = top.lanes;
            if top.is_blocked() {
                if !self.raise_free_lanes(log) {
                    break;
                }
            } else if top.join == Some(pc) {
                self.list.pop();
                log.change(|| Change::Popped { lanes });
                if let Some(joined) =
                    self.list.last().filter(|below| below.pc == pc && below.lanes & lanes != 0)
                {
                    log.change(|| Change::Reconverged { pc, lanes: joined.lanes });
                }
            } else if self.has_own_joins
                && let Some(index) = self.pending_join(pc)
            {
                self.stop_at(index, log);
            } else {
                break;
            }
        }
    }

    /// The top entry waits for lanes of its own warp, so those must run: on to the same barrier, or
    /// to their exit. They give up their join to do so.
    fn raise_free_lanes(&mut self, log: &mut Log) -> bool {
        let mut above = 0;
        for index in (0..self.list.len()).rev() {
            let path = &mut self.list[index];
            let free = path.lanes & !above;
            above |= path.lanes;
            if free != 0 && !path.is_blocked() {
                let raised = Path { lanes: free, ..path.clone() };
                path.lanes &= !free;
                self.list.retain(|path| path.lanes != 0);
                self.push(raised, log);
                return true;
            }
        }
        false
    }

    fn run_earliest(&mut self, log: &mut Log) {
        let earliest = |list: &[Path]| {
            let ready = list.iter().enumerate().filter(|(_, path)| path.wait == Wait::Ready);
            ready.min_by(|(_, a), (_, b)| a.earlier(b)).map(|(index, _)| index)
        };
        self.horizon = u32::MAX;
        let favoured = if self.favoured.is_empty() { None } else { self.most_favoured() };
        let chosen = favoured
            .or_else(|| earliest(&self.list))
            .or_else(|| self.clear_yields().then(|| earliest(&self.list))?);
        let Some(chosen) = chosen else { return };
        let mut path = self.list.remove(chosen);
        if self.model == Reconvergence::Independent {
            let before = path.lanes;
            self.list.retain(|other| {
                let meets = other.meets(&path);
                path.lanes |= if meets { other.lanes } else { 0 };
                !meets
            });
            if path.lanes != before {
                log.change(|| Change::Reconverged { pc: path.pc, lanes: path.lanes });
            }
            let rivals = self
                .list
                .iter()
                .filter(|other| other.wait == Wait::Ready && other.calls.starts_with(&path.calls));
            self.horizon = rivals
                .filter_map(|other| other.position().nth(path.calls.len()))
                .min()
                .unwrap_or(u32::MAX);
        }
        if favoured.is_some() {
            self.horizon = 0;
        }
        self.list.push(path);
    }
}
