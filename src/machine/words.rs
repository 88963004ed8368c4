//! Short cuts for the commonest accesses, those of one word a lane. Each does all that the general
//! path would, or returns `None` having done nothing.

use warpstep_isa::Space;
use warpstep_isa::lanes::{ALL, Mask, Rows, WARP, blend, each, mask_of, per_lane};

use super::execute::Context;
use super::memory::short_slot;
use super::transfer::{Storage, Transfer};
use super::{AccessKind, coalesce};

const RUN_BYTES: usize = 4 * WARP;

impl Transfer {
    /// Lane `n` loads or stores word `n` of a run that is wholly in one array.
    #[inline(always)]
    pub(super) fn run_consecutive(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let (first, (slot, plus)) = (lanes.trailing_zeros() as usize % WARP, self.address);
        let fits = |start: i64, length: usize| {
            start >= 0 && start % 4 == 0 && start as usize + RUN_BYTES <= length
        };
        match self.space {
            Space::Global if lanes == ALL => {
                let row = rows.wide(slot);
                let base = row[first];
                let steps =
                    per_lane(|lane| row[lane].wrapping_sub(base).min(u32::MAX.into()) as u32);
                (mask_of(|lane| steps[lane] == 4 * lane as u32) == ALL).then_some(())?;
                let (id, start) = context.memory.locate(base.wrapping_add(plus))?;
                let bytes = &context.memory.buffer(id).bytes;
                let run =
                    fits(start, bytes.len()).then(|| start as usize..start as usize + RUN_BYTES)?;
                if self.kind == AccessKind::Load {
                    (!context.writes.may_cover(id, || run.clone())).then_some(())?;
                    rows.set_narrow(self.writes[0], bytemuck::pod_read_unaligned(&bytes[run]), ALL);
                } else {
                    let weight = context.writes.weight();
                    context.writes.touch(id, run);
                    context.writes.store(
                        id,
                        start as u32,
                        bytemuck::cast_slice(rows.narrow(self.reads[0])),
                        false,
                    );
                    context.fuel -= context.writes.weight() - weight;
                }
                let cost = coalesce::global_span(start as u32, RUN_BYTES as u32);
                context.tally.traffic(self.memory_site).global[self.kind as usize].add(&cost);
            }
            Space::Shared => {
                let row = rows.narrow(slot);
                let base = row[first].wrapping_sub(4 * first as u32);
                (mask_of(|lane| row[lane].wrapping_sub(base) == 4 * lane as u32) & lanes == lanes)
                    .then_some(())?;
                let (array, start) = short_slot(base.wrapping_add(plus as u32));
                let (_, range) = context.kernel.layout.shared.get(array)?;
                (fits(start.into(), range.end as usize) && start as u32 >= range.start)
                    .then_some(())?;
                let run = &mut storage.shared[start as usize..][..RUN_BYTES];
                let mut words = bytemuck::pod_read_unaligned(run);
                if self.kind == AccessKind::Load {
                    rows.set_narrow(self.writes[0], words, lanes);
                } else {
                    blend(&mut words, *rows.narrow(self.reads[0]), lanes);
                    run.copy_from_slice(bytemuck::cast_slice(&words));
                    *storage.wrote_shared = true;
                }
                let counters =
                    &mut context.tally.traffic(self.memory_site).shared[self.kind as usize];
                (counters.requests, counters.wavefronts) =
                    (counters.requests + 1, counters.wavefronts + 1);
            }
            _ => return None,
        }
        Some(())
    }

    /// The lanes load any words of one array.
    #[inline(always)]
    pub(super) fn run_gather(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let (first, (slot, plus)) = (lanes.trailing_zeros() as usize % WARP, self.address);
        let all_fit = |offsets: &[u32; WARP], start: u32, end: u32| {
            let last = (end - start).checked_sub(4)?;
            let fit = mask_of(|lane| {
                (offsets[lane].wrapping_sub(start) <= last) & (offsets[lane] & 3 == 0)
            });
            (fit & lanes == lanes).then_some(())
        };
        let values = match (self.kind, self.space) {
            (AccessKind::Load, Space::Global) => {
                let row = rows.wide(slot);
                let (id, distance) = context.memory.locate(row[first].wrapping_add(plus))?;
                let (bytes, base) =
                    (&context.memory.buffer(id).bytes, row[first].wrapping_sub(distance as u64));
                let offsets =
                    per_lane(|lane| row[lane].wrapping_sub(base).min(u32::MAX.into()) as u32);
                all_fit(&offsets, 0, bytes.len() as u32)?;
                (!context.writes.may_cover(id, || 0..bytes.len())).then_some(())?;
                let values = gather(bytes, &offsets, lanes);
                let counters =
                    &mut context.tally.traffic(self.memory_site).global[AccessKind::Load as usize];
                counters.add(&coalesce::global(&offsets, lanes, 4));
                values
            }
            (AccessKind::Load, Space::Shared) => {
                let row = rows.narrow(slot);
                let (array, start) = short_slot(row[first].wrapping_add(plus as u32));
                let (_, range) = context.kernel.layout.shared.get(array)?;
                let base = row[first].wrapping_sub(start as u32);
                let offsets = per_lane(|lane| row[lane].wrapping_sub(base));
                all_fit(&offsets, range.start, range.end)?;
                let counters =
                    &mut context.tally.traffic(self.memory_site).shared[AccessKind::Load as usize];
                counters.add(&coalesce::shared(&offsets, lanes, 4, AccessKind::Load));
                gather(storage.shared, &offsets, lanes)
            }
            _ => return None,
        };
        rows.set_narrow(self.writes[0], values, lanes);
        Some(())
    }
}

#[inline(always)]
fn gather(source: &[u8], offsets: &[u32; WARP], lanes: Mask) -> [u32; WARP] {
    const HALF: usize = WARP / 2;
    let (words, _) = source.as_chunks::<4>();
    let word = |lane: usize| u32::from_le_bytes(words[offsets[lane] as usize / 4]);
    let mut values = [0; WARP];
    if lanes != ALL {
        each(lanes).for_each(|lane| values[lane] = word(lane));
        return values;
    }
    // In a block that is 16 threads wide, each half of a warp reads one word or one run.
    let heads = per_lane(|lane| offsets[lane / HALF * HALF]);
    let steps = |size: u32| {
        mask_of(|lane| offsets[lane].wrapping_sub(heads[lane]) == size * (lane % HALF) as u32)
            == ALL
    };
    if steps(0) {
        let halves = [word(0), word(HALF)];
        per_lane(|lane| halves[lane / HALF])
    } else if steps(4) {
        let half = |lane: usize| {
            bytemuck::pod_read_unaligned::<[u32; HALF]>(
                &source[offsets[lane] as usize..][..4 * HALF],
            )
        };
        bytemuck::cast([half(0), half(HALF)])
    } else {
        per_lane(word)
    }
}
