//! What all SMs share: L2 with its atomic units, the paths to and from it, and DRAM behind it.

use super::GpuDescription;
use super::cache::{Cache, Line, count, scatter};
use super::dram::Dram;
use super::link::Link;
use super::request::Transaction;
use crate::base::counters::LINE_BYTES;

/// This many neighbouring lines have their home in one of L2's two partitions.
const PARTITION_LINES: u32 = 32;
/// Addresses are spread over this many atomic units.
const ATOMIC_UNITS: usize = 4096;

pub struct Level2<'a> {
    machine: &'a GpuDescription,
    pub cache: Cache,
    pub link: Link,
    /// From all SMs to it.
    pub store_path: Link,
    pub dram: Dram<'a>,
    /// Each moves a byte for each of the [`MemorySystem::atomic_cycles`](super::description::MemorySystem).
    /// They are made on first use.
    atomic_units: Vec<Link>,
    turn_start: u64,
    /// When the last store or atomic is done.
    last_write: u64,
}

impl<'a> Level2<'a> {
    pub fn new(machine: &'a GpuDescription) -> Self {
        let memory = &machine.memory;
        Self {
            machine,
            cache: Cache::new(memory.l2_bytes),
            link: Link::new(memory.l2_bytes_per_cycle),
            store_path: Link::new(memory.l2_store_bytes_per_cycle),
            dram: Dram::new(memory),
            atomic_units: Vec::new(),
            turn_start: 0,
            last_write: 0,
        }
    }

    pub fn start_turn(&mut self, now: u64) {
        self.turn_start = now;
        self.dram.start_turn(now);
    }

    /// With the others of their bursts.
    #[inline(always)]
    fn widen(&self, sectors: u8) -> u8 {
        match self.machine.memory.burst_sectors {
            1 => sectors,
            _ => sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1,
        }
    }

    #[inline(always)]
    fn is_far(&self, line: u32, sm: u64) -> bool {
        u64::from(scatter(line / PARTITION_LINES) >> 31) != sm % 2
    }

    /// When sectors that an SM asks for at `now` are there, if its own links hold them up by `delay`.
    #[inline(always)]
    pub fn load(&mut self, (line, sectors): (u32, u8), sm: u64, now: u64, delay: u64) -> u64 {
        let latency = &self.machine.latency;
        let since = self.turn_start;
        let (burst, is_far) = (self.widen(sectors), self.is_far(line, sm));
        let delay = delay.max(self.link.delay(count(burst), now, since));
        let mut fetch = |sectors| {
            now + latency.global_load + delay.max(self.dram.read(line, count(sectors), now, since))
        };
        let Some(mut held) = self.cache.line(line) else { return fetch(burst) };
        // The nearer partition keeps a copy of what it gets from the other.
        let crosses = is_far && sectors & !*held.copied != 0;
        *held.copied |= if is_far { burst } else { 0 };
        let found = sectors & *held.present;
        let missing = if found == sectors { 0 } else { burst & !*held.present };
        let done = held.load(found, missing, now + latency.l2_hit + delay, fetch);
        self.cache.tally(sectors, found);
        done + if crosses { latency.far_partition } else { 0 }
    }

    /// Sends `flits` sectors' worth towards L2, and returns how long they are held up.
    #[inline(always)]
    pub fn send(&mut self, flits: u64, now: u64, delay: u64) -> u64 {
        let delay = delay.max(self.store_path.delay(flits, now, self.turn_start));
        let landing = self.machine.latency.last_store;
        if landing > 0 {
            self.last_write = self.last_write.max(now + delay + landing);
        }
        delay
    }

    /// How long a store that arrives at `now` is held up.
    #[inline(always)]
    pub fn store(
        &mut self,
        Transaction { line, sectors, partial, .. }: Transaction,
        now: u64,
    ) -> u64 {
        let fill = if self.machine.memory.partial_sectors { partial } else { 0 };
        self.change(line, sectors, fill, now);
        self.link.delay(count(sectors), now, self.turn_start)
    }

    /// When an atomic's result is back at its SM.
    pub fn update(
        &mut self,
        atomic: Transaction,
        is_float: bool,
        sm: u64,
        (now, delay): (u64, u64),
    ) -> u64 {
        let Transaction { line, sectors, repeats, .. } = atomic;
        let memory = &self.machine.memory;
        let done = self.load((line, sectors), sm, now, delay);
        self.change(line, sectors, 0, now);
        if memory.atomic_cycles == 0 {
            return done;
        }
        // A float must wait for the sum before it, so the unit cannot take it along with others.
        let each_repeat = if is_float { memory.atomic_sectors } else { 1 };
        let passes = count(sectors) + u64::from(repeats) * each_repeat;
        self.atomic_units.resize(ATOMIC_UNITS, Link::new(memory.atomic_sectors));
        let group = u64::from(line) * u64::from(LINE_BYTES) / memory.atomic_bytes;
        let unit = &mut self.atomic_units[group as usize % ATOMIC_UNITS];
        let wait = unit.backlog(now);
        unit.occupy(passes * memory.atomic_cycles, self.turn_start);
        let latency = self.machine.latency.l2_hit;
        self.last_write = self.last_write.max(done).max(unit.drained() + latency);
        done.max(now + wait + latency)
    }

    /// Marks sectors as written. Those in `fill` need the rest of their bytes first.
    #[inline(always)]
    fn change(&mut self, line: u32, sectors: u8, fill: u8, now: u64) {
        let since = self.turn_start;
        let (written, fill) = (self.widen(sectors), self.widen(fill) & !(sectors & !fill));
        let uncached = Line { ready: &mut 0, present: &mut 0, dirty: &mut 0, copied: &mut 0 };
        let held = self.cache.line(line).unwrap_or(uncached);
        if fill & !*held.present != 0 {
            self.dram.read(line, count(fill & !*held.present), now, since);
        }
        self.dram.write(count(written & !*held.dirty), since);
        *held.present |= sectors | fill;
        *held.dirty |= written;
    }

    /// For how many cycles the busiest atomic unit worked.
    pub fn atomic_cycles(&self) -> u64 {
        self.atomic_units.iter().map(Link::busy_cycles).max().unwrap_or(0)
    }

    /// When the last store has reached memory.
    pub fn drained(&self) -> u64 {
        let links = [&self.dram.link, &self.link, &self.store_path];
        links.map(Link::drained).into_iter().fold(self.last_write, u64::max)
    }
}
