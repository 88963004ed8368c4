//! DRAM: its bandwidth, and what its refreshes and queues add to a load's latency.

use super::cache::scatter;
use super::description::MemorySystem;
use super::link::Link;
use crate::base::counters::SECTOR_BYTES;

/// Each channel is refreshed once in this many cycles.
const REFRESH_PERIOD: u64 = 4096;
/// This many neighbouring lines are in one channel.
const CHANNEL_LINES: u32 = 8;
/// From this share of the bandwidth on, in percent, the link's own backlog is the queue.
const FULLEST: u64 = 90;
/// The use of the bandwidth is a mean over about this many cycles.
const WINDOW: u64 = 1024;

pub struct Dram<'a> {
    memory: &'a MemorySystem,
    pub link: Link,
    /// Those that were read or written. The link counts a written one as more.
    pub bytes: u64,
    /// How many more written bytes L2 can keep to itself.
    room_for_dirty: u64,
    /// When the window started, and for how long the link had been busy by then.
    window: (u64, u64),
    /// The mean wait in a channel's queue, at the last window's rate.
    queue: u64,
}

impl<'a> Dram<'a> {
    pub fn new(memory: &'a MemorySystem) -> Self {
        let link = Link::new(memory.dram_bytes_per_cycle);
        let room_for_dirty = memory.l2_dirty_bytes.min(memory.l2_bytes);
        Self { memory, link, bytes: 0, room_for_dirty, window: (0, 0), queue: 0 }
    }

    /// Requests come to a channel at random, so its queue grows as use / (1 - use).
    pub fn start_turn(&mut self, now: u64) {
        let (start, busy) = self.window;
        if now >= start + WINDOW {
            let used = (100 * (self.link.busy_cycles() - busy) / (now - start)).min(FULLEST);
            self.queue = self.memory.dram_queue * used / (100 - used);
            self.window = (now, self.link.busy_cycles());
        }
    }

    /// By how much a read at `now` is later than on an idle DRAM.
    #[inline(always)]
    pub fn read(&mut self, line: u32, sectors: u64, now: u64, since: u64) -> u64 {
        self.bytes += sectors * u64::from(SECTOR_BYTES);
        let backlog = self.link.delay(sectors, now, since);
        let luck = u64::from(scatter(line / CHANNEL_LINES));
        let refreshing = self.memory.dram_refresh.saturating_sub((now + luck) % REFRESH_PERIOD);
        refreshing + backlog.max((2 * self.queue * luck) >> u32::BITS)
    }

    /// A sector is written back once however often it is changed, so it is paid for at the first.
    #[inline(always)]
    pub fn write(&mut self, sectors: u64, since: u64) {
        let bytes = sectors * u64::from(SECTOR_BYTES);
        let kept = bytes.min(self.room_for_dirty);
        self.room_for_dirty -= kept;
        self.bytes += bytes - kept;
        self.link.occupy((bytes - kept) * self.memory.dram_write_percent / 100, since);
    }
}
