//! Something that moves so many bytes a cycle, and queues the rest.

use crate::base::counters::SECTOR_BYTES;

#[derive(Clone, Default)]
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
    pub fn delay(&mut self, sectors: u64, now: u64, since: u64) -> u64 {
        self.occupy(sectors * u64::from(SECTOR_BYTES), since);
        self.backlog(now)
    }

    #[inline(always)]
    pub fn occupy(&mut self, bytes: u64, since: u64) {
        self.bytes += bytes;
        self.busy_until = self.busy_until.max(since * self.bytes_per_cycle) + bytes;
    }

    /// The cycles from `now` until it has moved all that it was given.
    #[inline(always)]
    pub fn backlog(&self, now: u64) -> u64 {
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
