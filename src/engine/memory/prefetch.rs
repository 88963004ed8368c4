//! Asks the host's cache for what gathers are about to read. Nothing here affects a result.
//!
//! A warp's gather must come back before its next instruction can start, so it cannot overlap its
//! misses as native code does. But lanes that stay close are walking through a buffer together.

use std::ops::Range;

use warpstep_isa::simd;

use super::global::Memory;
use crate::engine::results::event::BufferId;

/// The farthest apart that lanes are still walking together, in bytes.
pub const CLOSE: usize = 8192;
/// About where the next warp will read.
const AHEAD: usize = 2048;
pub const HOST_LINE: usize = 64;

#[derive(Clone, Default)]
pub struct Prefetcher {
    /// How far the walk through each of a few buffers has been followed.
    marks: [usize; 8],
}

impl Prefetcher {
    /// Lanes have read within `span` of a buffer, and will read the rest. If its words index
    /// an array, which `table` has the address and the shift of, what they point at will be read too.
    #[inline(never)]
    pub fn follow(
        &mut self,
        memory: &Memory,
        id: BufferId,
        span: Range<usize>,
        table: Option<(u64, u32)>,
    ) {
        let mark = &mut self.marks[id.0 as usize % 8];
        if mark.wrapping_sub(span.end) < CLOSE {
            return;
        }
        let from = if span.end.wrapping_sub(*mark) < CLOSE { *mark } else { span.start };
        *mark = span.end;
        let bytes: &[u8] = &memory.buffer(id).bytes;
        for line in (from..span.end).step_by(HOST_LINE) {
            simd::prefetch(bytes, line + AHEAD);
        }
        if let Some((address, shift)) = table
            && let Some((table, start)) = memory.locate(address)
        {
            let table: &[u8] = &memory.buffer(table).bytes;
            // These are loads, since a host drops most of so many prefetches at once.
            let touch = |index: &[u8; 4]| {
                let at = start + (i64::from(i32::from_le_bytes(*index)) << shift);
                table.get(at as usize).copied().unwrap_or_default()
            };
            let indices = bytes[from..span.end].as_chunks().0;
            std::hint::black_box(indices.iter().map(touch).fold(0, |all, byte| all | byte));
        }
    }
}
