//! An SM's own part of the memory system: its one port to shared memory and L1, and its links to L2.

use super::cache::{Cache, count};
use super::compiler::Traffic;
use super::feed::Record;
use super::level2::Level2;
use super::link::Link;
use super::operation::Operation;
use super::request::Transaction;
use super::warp::Wait;
use super::{GpuDescription, Reason};
use crate::engine::AccessKind;

pub struct Level1 {
    sm: u64,
    pub cache: Cache,
    /// When the port has served all that it was given.
    pub port_free: u64,
    /// For how many cycles it was serving.
    pub port_cycles: u64,
    /// From L2, and to it.
    pub inward: Link,
    pub outward: Link,
}

impl Level1 {
    pub fn new(sm: u64, shared_bytes: u64, GpuDescription { memory, .. }: &GpuDescription) -> Self {
        let outward = match memory.sm_store_bytes_per_cycle {
            0 => memory.sm_bytes_per_cycle,
            own => own,
        };
        Self {
            sm,
            cache: Cache::new(memory.l1_bytes.saturating_sub(shared_bytes)),
            port_free: 0,
            port_cycles: 0,
            inward: Link::new(memory.sm_bytes_per_cycle),
            outward: Link::new(outward),
        }
    }

    /// Sends an access that issues at `now` through the port, a pass a cycle once that is free.
    /// Returns when its last part is done.
    pub fn access(
        &mut self,
        (operation, record): (&Operation, &Record),
        now: u64,
        level2: &mut Level2<'_>,
        machine: &GpuDescription,
    ) -> Wait {
        let request = record.request(operation);
        let latency = &machine.latency;
        let mut result = Wait::new(now + 1, Reason::Dependency);
        let start = self.port_free.max(now);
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
        if request.private_sectors > 0 {
            self.send(request.private_sectors.into(), port_free, level2);
            port_free += self.outward.backlog(port_free);
        }
        let range = request.transactions.start as usize..request.transactions.end as usize;
        let transactions = &record.transactions[range];
        if transactions.len() > 1 {
            self.prepare(transactions, level2);
        }
        let first_pass = port_free;
        for &transaction in transactions {
            let (until, leaves) =
                self.serve(transaction, operation.traffic, port_free, level2, machine);
            result = Wait::new(until.max(result.until()), Reason::GlobalMemory);
            port_free += u64::from(leaves || machine.memory.l1_lines_per_cycle == 1);
            // A store has the port until its data has left.
            if transaction.kind != AccessKind::Load && machine.memory.write_through {
                port_free += self.outward.backlog(port_free);
            }
        }
        if port_free < first_pass + u64::from(request.passes) {
            port_free = first_pass + u64::from(request.passes);
            result.extend(Wait::new(port_free - 1 + latency.l1_hit, Reason::GlobalMemory));
        }
        self.port_free = port_free;
        self.port_cycles += port_free - start;
        result
    }

    /// Brings in what serving these will read. The host waits for all of its misses at once, where
    /// it would otherwise wait for each in turn.
    fn prepare(&self, transactions: &[Transaction], level2: &Level2<'_>) {
        let peek = |it: &Transaction| self.cache.peek(it.line) ^ level2.cache.peek(it.line);
        std::hint::black_box(transactions.iter().map(peek).fold(0, |all, tag| all ^ tag));
    }

    /// How long data that leaves for L2 at `now` is held up on its way.
    #[inline(always)]
    fn send(&mut self, sectors: u64, now: u64, level2: &mut Level2<'_>) -> u64 {
        level2.send(sectors, now, self.outward.delay(sectors, now, now))
    }

    /// When a transaction that has the port at `now` is done, and whether it went to L2.
    #[inline(always)]
    fn serve(
        &mut self,
        transaction: Transaction,
        traffic: Traffic,
        now: u64,
        level2: &mut Level2<'_>,
        GpuDescription { latency, memory, .. }: &GpuDescription,
    ) -> (u64, bool) {
        let Transaction { line, sectors, partial, kind, .. } = transaction;
        if kind == AccessKind::Load {
            let mut leaves = false;
            let mut fetch = |missing| {
                leaves = true;
                let delay = self.inward.delay(count(missing), now, now);
                level2.load((line, missing), self.sm, now, delay)
            };
            let done = match traffic.skips_l1 {
                true => fetch(sectors),
                false => self.cache.load(line, sectors, now + latency.l1_hit, fetch),
            };
            return (done, leaves);
        }
        let has_mask = memory.partial_sectors && (partial != 0 || kind == AccessKind::Atomic);
        let delay = self.send(count(sectors) + u64::from(has_mask), now, level2);
        if kind == AccessKind::Atomic {
            return (level2.update(transaction, traffic.is_float, self.sm, (now, delay)), true);
        } else if memory.write_through
            && let Some(held) = self.cache.line(line)
        {
            *held.present |= sectors;
        }
        (now + latency.global_store + delay.max(level2.store(transaction, now)), true)
    }
}
