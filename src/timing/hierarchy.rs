//! Caches and the links between them: when a transaction's data arrives.

use super::cache::{Cache, Line, count};
use super::code::Port;
use super::feed::{Record, Transaction};
use super::warp::Wait;
use super::{GpuDescription, Reason};
use crate::base::counters::SECTOR_BYTES;
use crate::engine::AccessKind;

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
    #[inline(always)]
    fn delay(&mut self, sectors: u8, now: u64, since: u64) -> u64 {
        let bytes = count(sectors) * u64::from(SECTOR_BYTES);
        self.bytes += bytes;
        self.busy_until = self.busy_until.max(since * self.bytes_per_cycle) + bytes;
        // Mostly nothing is held up, and that spares a division.
        if self.busy_until <= now * self.bytes_per_cycle {
            0
        } else {
            self.drained().saturating_sub(now)
        }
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
    machine: &'a GpuDescription,
    pub l2: Cache,
    pub l2_link: Link,
    pub dram: Link,
    pub turn_start: u64,
    pub last_atomic: u64,
}

impl<'a> Hierarchy<'a> {
    pub fn new(machine: &'a GpuDescription) -> Self {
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

    /// Sends an access that issues at `now` through its SM's port, one part a cycle from `start` on.
    /// Returns when the last part is done, and when the port is free again.
    pub fn access(
        &mut self,
        record: &Record,
        port: Port,
        own: &mut Level1,
        now: u64,
        start: u64,
    ) -> (Wait, u64) {
        let request = record.request(port);
        let latency = &self.machine.latency;
        let mut result = Wait::new(now + 1, Reason::Dependency);
        let mut port_free = start;
        for (passes, latency, reason) in [
            (request.wavefronts, latency.shared_load, Reason::SharedMemory),
            (request.private_passes, latency.l1_hit, Reason::Dependency),
        ] {
            if passes > 0 {
                port_free += u64::from(passes);
                result.extend(Wait::new(port_free - 1 + latency, reason));
            }
        }
        let range = request.transactions.start as usize..request.transactions.end as usize;
        let transactions = &record.transactions[range];
        if transactions.len() > 1 {
            self.prepare(transactions, own);
        }
        for &transaction in transactions {
            let until = self.serve(transaction, own, port_free);
            result = Wait::new(until.max(result.until()), Reason::GlobalMemory);
            port_free += 1;
        }
        (result, port_free)
    }

    /// Brings in what serving these will read. The host waits for all of its misses at once, where
    /// it would otherwise wait for each in turn.
    fn prepare(&self, transactions: &[Transaction], own: &Level1) {
        let peek = |it: &Transaction| own.cache.peek(it.line) ^ self.l2.peek(it.line);
        std::hint::black_box(transactions.iter().map(peek).fold(0, |all, tag| all ^ tag));
    }

    /// When a transaction that leaves the SM's port at `now` is done.
    #[inline(always)]
    fn serve(&mut self, transaction: Transaction, own: &mut Level1, now: u64) -> u64 {
        let Transaction { line, sectors, kind } = transaction;
        let latency = &self.machine.latency;
        let since = self.turn_start;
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
        let uncached = Line { ready: &mut 0, present: &mut 0, dirty: &mut 0 };
        let held = self.l2.line(line).unwrap_or(uncached);
        // A sector is written back once however often it is changed, so it is paid for now.
        self.dram.delay(sectors & !*held.dirty, now, since);
        *held.present |= sectors;
        *held.dirty |= sectors;
        if kind == AccessKind::Store {
            return done;
        }
        let hold = self.machine.memory.atomic_cycles * count(sectors);
        *held.ready = done + hold;
        if hold > 0 {
            self.last_atomic = self.last_atomic.max(done + hold);
        }
        done
    }

    #[inline(always)]
    fn load_from_l2(&mut self, line: u32, sectors: u8, now: u64, delay: u64) -> u64 {
        let latency = &self.machine.latency;
        let since = self.turn_start;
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
