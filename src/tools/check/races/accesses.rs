//! For each word of memory, the past accesses that a new one could still race with.

use rustc_hash::FxHashMap;
use warpstep_isa::Scope;
use warpstep_isa::lanes::Mask;

use super::channels::Stamp;
use crate::base::host_memory;
use crate::engine::Pc;
use crate::tools::check::roles::Role;

const WHOLE_WORD: u8 = 0b1111;
const PAGE_WORDS: usize = 256;
/// A word keeps this many unordered accesses of one role: the first, and the latest few. To hide a
/// race, a write would have to be ordered after all of those and not after one in between.
const KEPT: usize = 6;

/// An access to some bytes of one word.
#[derive(Clone, Copy)]
pub struct Past {
    pub stamp: Stamp,
    pub pc: Pc,
    pub role: Role,
    /// Whether its races do not count. Then it must not stand in for an access whose races do.
    pub is_waived: bool,
    /// Whether it is a first store that leaves memory as it was, by a block that has signalled.
    pub is_silent: bool,
    /// A bit for each byte.
    pub bytes: u8,
    /// Those that a plain access to part of the word conflicts with. A GPU has no atomics on bytes, so
    /// libraries read the whole word and swap it, and leave its other bytes as they are.
    pub changed: u8,
    /// How many times a thread had acted on what it found in a word, in the whole launch.
    pub observations: u32,
    /// What a write wrote, in place in the word.
    pub value: u32,
}

impl Past {
    fn is_like(&self, other: &Self) -> bool {
        (self.role, self.bytes, self.changed, self.is_waived)
            == (other.role, other.bytes, other.changed, other.is_waived)
    }

    /// Whether it is a strong write from before the observation of this number, by a thread of a block.
    pub fn was_observed(&self, number: u32, block: u32) -> bool {
        let reaches = |scope| scope == Scope::Device || self.stamp.block == block;
        self.observations < number && self.role.writes() && self.role.scope().is_some_and(reaches)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let against = |own: &Self, other: &Self| {
            if other.bytes != WHOLE_WORD && other.role.scope().is_none() {
                own.changed
            } else {
                own.bytes
            }
        };
        self.bytes & other.bytes == WHOLE_WORD || against(self, other) & against(other, self) != 0
    }

    /// Whether it is the copy in flight that another access completes.
    fn lands_as(&self, other: &Self) -> bool {
        matches!(
            (self.role, other.role),
            (Role::InFlight, Role::Write) | (Role::Fetching, Role::Read)
        ) && (self.pc, self.stamp.block, self.stamp.warp)
            == (other.pc, other.stamp.block, other.stamp.warp)
    }

    /// Of two that both race with an access: whether to report this one, though the other is newer.
    fn tells_more_than(&self, other: &Self) -> bool {
        if self.is_waived == other.is_waived { !other.role.writes() } else { other.is_waived }
    }

    fn writes_same_as(&self, other: &Self) -> bool {
        let is_plain = |past: &Self| matches!(past.role, Role::Write | Role::Signal(_));
        let differing = (self.value ^ other.value).to_le_bytes();
        is_plain(self)
            && is_plain(other)
            && (0..4)
                .all(|byte| (self.bytes & other.bytes) >> byte & 1 == 0 || differing[byte] == 0)
    }
}

/// Each word has a list, newest first. Links count from 1, so that zeroed pages are empty.
#[derive(Default)]
pub struct Accesses {
    pages: FxHashMap<usize, Box<[u32; PAGE_WORDS]>>,
    nodes: Vec<(Past, u32)>,
    free: u32,
}

impl Accesses {
    /// The memory starts a new life.
    pub fn forget(&mut self, words: std::ops::Range<usize>) {
        for word in words {
            let page = self.pages.get_mut(&(word / PAGE_WORDS));
            let mut link = page.map_or(0, |page| std::mem::take(&mut page[word % PAGE_WORDS]));
            while link != 0 {
                let next = std::mem::replace(&mut self.nodes[link as usize - 1].1, self.free);
                self.free = std::mem::replace(&mut link, next);
            }
        }
    }

    /// The past writes to some bytes of a word, the newest first.
    pub fn writes(&self, word: usize, bytes: u8) -> impl Iterator<Item = &Past> {
        let first = self.pages.get(&(word / PAGE_WORDS)).map_or(0, |page| page[word % PAGE_WORDS]);
        list(&self.nodes, first).filter(move |past| past.role.writes() && past.bytes & bytes != 0)
    }

    /// Records `new`, which is one thread's, and returns an earlier access that it races with.
    /// `unordered` gives the lanes of a past access that are not ordered before it.
    #[inline]
    pub fn record(
        &mut self,
        word: usize,
        new: Past,
        mut unordered: impl FnMut(&Past) -> Mask,
    ) -> Option<Past> {
        let head =
            &mut self.pages.entry(word / PAGE_WORDS).or_insert_with(new_page)[word % PAGE_WORDS];
        let mut race = None::<Past>;
        let mut seen = None::<Past>;
        let mut agrees = false;
        let mut merged = false;
        let mut previous = 0;
        let mut link = *head;
        let mut peers = 0;
        while link != 0 {
            let (past, next) = &mut self.nodes[link as usize - 1];
            let next = *next;
            let is_covered = past.bytes & !new.bytes | past.changed & !new.changed == 0;
            let is_peer = is_covered && past.role == new.role;
            let conflicts = past.role.conflicts(new.role, past.stamp.block == new.stamp.block)
                && past.overlaps(&new);
            let is_in_flight = past.role.is_in_flight();
            let lands = is_in_flight && past.lands_as(&new);
            if conflicts || is_peer || lands {
                let racing = match is_in_flight {
                    _ if lands => past.stamp.lanes & !new.stamp.lanes,
                    true => past.stamp.lanes,
                    false => unordered(past),
                };
                let same = past.writes_same_as(&new);
                agrees |= same && racing != 0;
                if past.role.writes() && racing != past.stamp.lanes {
                    seen = Some(*past);
                }
                if conflicts
                    && racing != 0
                    && !same
                    && race.is_none_or(|race| past.tells_more_than(&race))
                {
                    race = Some(Past { stamp: Stamp { lanes: racing, ..past.stamp }, ..*past });
                }
                // What is ordered before a like access, or overwritten, has nothing more to tell.
                if (is_peer || lands || (is_covered && new.role == Role::Write))
                    && new.is_waived <= past.is_waived
                {
                    past.stamp.lanes = racing;
                }
                let together = Stamp { lanes: 0, ..past.stamp } == Stamp { lanes: 0, ..new.stamp };
                if is_peer
                    && together
                    && (past.pc, past.bytes, past.changed, past.value)
                        == (new.pc, new.bytes, new.changed, new.value)
                {
                    past.observations = new.observations;
                    past.stamp.lanes |= new.stamp.lanes;
                    merged = true;
                }
            }
            let is_spent = past.stamp.lanes == 0;
            let is_alike = past.is_like(&new);
            peers += usize::from(is_alike && !is_spent);
            if is_spent
                || (is_alike
                    && peers >= KEPT - 1
                    && !merged
                    && list(&self.nodes, next).any(|it| it.is_like(&new)))
            {
                self.nodes[link as usize - 1].1 = std::mem::replace(&mut self.free, link);
                *if previous == 0 {
                    &mut *head
                } else {
                    &mut self.nodes[previous as usize - 1].1
                } = next;
            } else {
                previous = link;
            }
            link = next;
        }
        if !merged {
            let node = (new, *head);
            if self.free == 0 {
                let length = self.nodes.len() + 1;
                host_memory::reserve(&mut self.nodes, length);
                self.nodes.push(node);
                *head = self.nodes.len() as u32;
            } else {
                *head = self.free;
                self.free = std::mem::replace(&mut self.nodes[self.free as usize - 1], node).1;
            }
        }
        // Threads that all write one value may also read it back.
        race.filter(|race| match race.role.writes() {
            true => new.role.writes() || !seen.is_some_and(|seen| seen.writes_same_as(race)),
            false => !agrees,
        })
    }
}

#[cold]
fn new_page() -> Box<[u32; PAGE_WORDS]> {
    host_memory::require(size_of::<[u32; PAGE_WORDS]>());
    Box::new([0; PAGE_WORDS])
}

fn list(nodes: &[(Past, u32)], first: u32) -> impl Iterator<Item = &Past> {
    let node = |link: u32| nodes.get((link as usize).wrapping_sub(1));
    std::iter::successors(node(first), move |(_, next)| node(*next)).map(|(past, _)| past)
}
