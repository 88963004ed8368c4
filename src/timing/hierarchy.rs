//! Caches and the links between them: when a transaction's data arrives.

use super::Machine;
use super::feed::Transaction;
use crate::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::machine::AccessKind;

const WAYS: usize = 8;

#[derive(Clone, Copy, Default)]
struct Line {
    /// Its number plus one, so that a fresh way matches nothing.
    tag: u64,
    /// When its latest fill, or atomic, is done.
    ready: u64,
    present: u8,
    dirty: u8,
}

/// Set-associative, with the least recently used line replaced, and filled a sector at a time.
#[derive(Default)]
pub struct Cache {
    sets: Vec<[Line; WAYS]>,
    /// The sectors that loads asked for, and those that it had.
    pub asked: u64,
    pub hits: u64,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let sets = bytes as usize / LINE_BYTES as usize / WAYS;
        Self { sets: vec![Default::default(); sets], ..Self::default() }
    }

    /// Makes room for the line if need be. `None` if the machine has no such cache.
    fn line(&mut self, number: u64) -> Option<&mut Line> {
        // GPUs hash addresses too, so that a stride does not crowd one set.
        let hash = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let index = (hash * self.sets.len() as u64) >> 32;
        let set = self.sets.get_mut(index as usize)?;
        let way = set.iter().position(|line| line.tag == number + 1);
        set[..=way.unwrap_or(WAYS - 1)].rotate_right(1);
        if way.is_none() {
            set[0] = Line { tag: number + 1, ..Line::default() };
        }
        Some(&mut set[0])
    }

    /// When the sectors are here, given when a hit is and how to get those that are missing.
    fn load(&mut self, number: u64, sectors: u8, hit: u64, fetch: impl FnOnce(u8) -> u64) -> u64 {
        let Some(line) = self.line(number) else { return fetch(sectors) };
        let found = sectors & line.present;
        let mut done = if found == 0 { 0 } else { hit.max(line.ready) };
        if found != sectors {
            done = done.max(fetch(sectors & !found));
            (line.present, line.ready) = (line.present | sectors, line.ready.max(done));
        }
        self.asked += u64::from(sectors.count_ones());
        self.hits += u64::from(found.count_ones());
        done
    }
}

/// Something that moves so many bytes a cycle, and queues the rest.
#[derive(Default)]
pub struct Link {
    /// 0 for no limit.
    bytes_per_cycle: u64,
    /// When it has moved all that it was given, in bytes' worth of time.
    busy_until: u64,
    pub bytes: u64,
}

impl Link {
    pub fn new(bytes_per_cycle: u64) -> Self {
        Self { bytes_per_cycle, ..Self::default() }
    }

    /// How long sectors that are sent at `now` are held up. SMs take turns, so requests come out of
    /// order within one; the link is therefore counted as busy from `since`, the start of the turn.
    fn delay(&mut self, sectors: u8, now: u64, since: u64) -> u64 {
        let bytes = u64::from(sectors.count_ones() * SECTOR_BYTES);
        self.bytes += bytes;
        self.busy_until = self.busy_until.max(since * self.bytes_per_cycle) + bytes;
        self.drained().saturating_sub(now)
    }

    pub fn drained(&self) -> u64 {
        self.busy_until.checked_div(self.bytes_per_cycle).unwrap_or(0)
    }

    /// For how many cycles it was moving bytes.
    pub fn busy_cycles(&self) -> u64 {
        self.bytes.checked_div(self.bytes_per_cycle).unwrap_or(0)
    }
}

/// An SM's own part.
pub struct Level1 {
    pub cache: Cache,
    /// From L2, and to it.
    pub inward: Link,
    pub outward: Link,
}

/// What all SMs share.
pub struct Hierarchy<'a> {
    machine: &'a Machine,
    pub l2: Cache,
    pub l2_link: Link,
    pub dram: Link,
    pub turn_start: u64,
    pub last_atomic: u64,
}

impl<'a> Hierarchy<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            l2: Cache::new(machine.memory.l2_bytes),
            l2_link: Link::new(machine.memory.l2_bytes_per_cycle),
            dram: Link::new(machine.memory.dram_bytes_per_cycle),
            turn_start: 0,
            last_atomic: 0,
        }
    }

    pub fn level1(&self, shared_bytes: u64) -> Level1 {
        let memory = &self.machine.memory;
        Level1 {
            cache: Cache::new(memory.l1_bytes.saturating_sub(shared_bytes)),
            inward: Link::new(memory.sm_bytes_per_cycle),
            outward: Link::new(memory.sm_bytes_per_cycle),
        }
    }

    /// When a transaction that leaves the SM's port at `now` is done.
    pub fn serve(&mut self, transaction: Transaction, own: &mut Level1, now: u64) -> u64 {
        let Transaction { line, sectors, kind } = transaction;
        let (latency, since) = (&self.machine.latency, self.turn_start);
        if kind == AccessKind::Load {
            return own.cache.load(line, sectors, now + latency.l1_hit, |missing| {
                let delay = own.inward.delay(missing, now, now);
                self.load_from_l2(line, missing, now, delay)
            });
        }
        let delay = own.outward.delay(sectors, now, now);
        let done = match kind {
            AccessKind::Atomic => self.load_from_l2(line, sectors, now, delay),
            _ => now + latency.global_store + delay.max(self.l2_link.delay(sectors, now, since)),
        };
        let mut uncached = Line::default();
        let held = self.l2.line(line).unwrap_or(&mut uncached);
        // A sector is written back once however often it is changed, so it is paid for now.
        self.dram.delay(sectors & !held.dirty, now, since);
        (held.present, held.dirty) = (held.present | sectors, held.dirty | sectors);
        if kind == AccessKind::Store {
            return done;
        }
        let hold = self.machine.memory.atomic_cycles * u64::from(sectors.count_ones());
        held.ready = done + hold;
        if hold > 0 {
            self.last_atomic = self.last_atomic.max(held.ready);
        }
        done
    }

    fn load_from_l2(&mut self, line: u64, sectors: u8, now: u64, delay: u64) -> u64 {
        let (latency, since) = (&self.machine.latency, self.turn_start);
        let delay = delay.max(self.l2_link.delay(sectors, now, since));
        self.l2.load(line, sectors, now + latency.l2_hit + delay, |missing| {
            now + latency.global_load + delay.max(self.dram.delay(missing, now, since))
        })
    }

    /// When the last store has reached memory.
    pub fn drained(&self) -> u64 {
        self.dram.drained().max(self.l2_link.drained()).max(self.last_atomic)
    }
}
