//! Short cuts for the commonest accesses, those of one word a lane. Each does all that the general
//! path would, or returns `None` having done nothing that the general path will not do again.

use warpstep_isa::lanes::{ALL, Mask, Rows, WARP, blend, each, mask_of, per_lane};
use warpstep_isa::{Space, simd};

use super::AccessKind::{self, Load, Store};
use super::addressing::{Addresses, Map};
use super::coalesce::{self, List};
use super::execute::Context;
use super::memory::short_slot;
use super::pattern::{HALF, Shape};
use super::transfer::{Storage, Transfer};

/// How far past a warp's words to prefetch: about where the next few warps or blocks will read.
const AHEAD_OF_RUNS: usize = 512;
const AHEAD_OF_GATHERS: usize = 2048;

/// The kinds of access that have a pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    SharedLoad,
    SharedStore,
    GlobalLoad,
    GlobalStore,
    Other,
}

impl Words {
    pub fn of(space: Space, kind: AccessKind) -> Self {
        match (space, kind) {
            (Space::Shared, Load) => Self::SharedLoad,
            (Space::Shared, Store) => Self::SharedStore,
            (Space::Global, Load) => Self::GlobalLoad,
            (Space::Global, Store) => Self::GlobalStore,
            _ => Self::Other,
        }
    }
}

impl Transfer {
    /// The quickest way, for an access that is the instruction's last one again, shifted.
    #[inline(always)]
    pub(super) fn repeat(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        // Each arm is compiled for its own kind.
        macro_rules! recalled {
            ($words:ident, $space:ident) => {{
                let addresses = Addresses::new(Space::$space, rows, self.address);
                let start =
                    context.tally.traffic(self.memory_site).pattern.recall(addresses, lanes)?;
                self.follow_pattern(Words::$words, start, rows, lanes, storage, context)
            }};
        }
        match self.words {
            Words::SharedLoad => recalled!(SharedLoad, Shared),
            Words::SharedStore => recalled!(SharedStore, Shared),
            Words::GlobalLoad => recalled!(GlobalLoad, Global),
            Words::GlobalStore => recalled!(GlobalStore, Global),
            Words::Other => None,
        }
    }

    /// For an access that is not that.
    #[inline(always)]
    pub(super) fn run_words(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let pattern = &mut context.tally.traffic(self.memory_site).pattern;
        if self.words != Words::Other && pattern.is_attentive() {
            let addresses = Addresses::new(self.space, rows, self.address);
            let map = Map { kernel: context.kernel, memory: context.memory, calls: &[] };
            if let Some(start) =
                pattern.learn(addresses, lanes, map.region(self.space, addresses.of(0)))
            {
                return self.follow_pattern(self.words, start, rows, lanes, storage, context);
            }
        }
        match self.space {
            Space::Global if self.kind == Load => self.gather(rows, lanes, context),
            Space::Shared => self.scatter(rows, lanes, storage, context),
            _ => None,
        }
    }

    #[inline(always)]
    fn follow_pattern(
        &self,
        words: Words,
        start: u32,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let traffic = context.tally.traffic(self.memory_site);
        let (pattern, buffer) = (&traffic.pattern, traffic.pattern.buffer);
        match words {
            Words::SharedLoad => {
                rows.set_narrow(self.value, pattern.read(storage.shared, start), lanes);
                traffic.shared[Load as usize].add(&pattern.shared);
            }
            Words::SharedStore => {
                let values = rows.narrow(self.value);
                if pattern.shape == Shape::Run {
                    let run = &mut storage.shared[start as usize..][..4 * WARP];
                    let mut words = bytemuck::pod_read_unaligned(run);
                    blend(&mut words, *values, lanes);
                    run.copy_from_slice(bytemuck::cast_slice(&words));
                } else {
                    let (words, _) = storage.shared.as_chunks_mut::<4>();
                    for lane in each(lanes) {
                        words[pattern.offset(start, lane) / 4] = values[lane].to_le_bytes();
                    }
                }
                *storage.wrote_shared = true;
                traffic.shared[Store as usize].add(&pattern.shared);
            }
            Words::GlobalLoad => {
                (!context.writes.may_cover(buffer, || pattern.extent(start))).then_some(())?;
                let bytes: &[u8] = &context.memory.buffer(buffer).bytes;
                simd::prefetch(bytes, start as usize + AHEAD_OF_RUNS);
                simd::prefetch(bytes, pattern.offset(start, HALF) + AHEAD_OF_RUNS);
                rows.set_narrow(self.value, pattern.read(bytes, start), lanes);
                traffic.global[Load as usize].add(&pattern.global);
            }
            Words::GlobalStore => {
                let (values, writes) = (rows.narrow(self.value), &mut *context.writes);
                let weight = writes.weight();
                writes.touch(buffer, pattern.extent(start));
                if pattern.shape == Shape::Run && lanes == ALL {
                    writes.store(buffer, start, bytemuck::cast_slice(values));
                } else if pattern.shape == Shape::HalfRuns && lanes == ALL {
                    writes.store(buffer, start, bytemuck::cast_slice(&values[..HALF]));
                    writes.store(
                        buffer,
                        pattern.offset(start, HALF) as u32,
                        bytemuck::cast_slice(&values[HALF..]),
                    );
                } else {
                    for lane in each(lanes) {
                        writes.store(
                            buffer,
                            pattern.offset(start, lane) as u32,
                            &values[lane].to_le_bytes(),
                        );
                    }
                }
                context.fuel -= writes.weight() - weight;
                traffic.global[Store as usize].add(&pattern.global);
            }
            Words::Other => return None,
        }
        Some(())
    }

    /// The lanes load any words of one buffer. It takes time by the lanes that are active.
    #[inline(always)]
    fn gather(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let (addresses, values) = rows.wide_and_narrow(self.address.0, self.value)?;
        let first = addresses[lanes.trailing_zeros() as usize % WARP];
        let (id, distance) = context.memory.locate(first.wrapping_add(self.address.1))?;
        let bytes: &[u8] = &context.memory.buffer(id).bytes;
        (!context.writes.may_cover(id, || 0..bytes.len())).then_some(())?;
        let ((words, _), base) = (bytes.as_chunks::<4>(), first.wrapping_sub(distance as u64));
        let mut list = List::new();
        let mut last = 0;
        for lane in each(lanes) {
            last = addresses[lane].wrapping_sub(base);
            // The low bits of a misaligned offset become high ones, and put it out of bounds.
            values[lane] =
                u32::from_le_bytes(*words.get(usize::try_from(last.rotate_right(2)).ok()?)?);
            list.push(last as u32);
        }
        // Lanes that stay close are walking through the buffer together.
        if last.wrapping_sub(distance as u64).wrapping_sub(1) < 4 * AHEAD_OF_GATHERS as u64
            && lanes.count_ones() > 16
        {
            for line in (distance as usize..last as usize).step_by(64) {
                simd::prefetch(bytes, line + AHEAD_OF_GATHERS);
            }
        }
        context.tally.traffic(self.memory_site).global[Load as usize].add(&list.cost(4));
        Some(())
    }

    /// The lanes load, store or update any words of one shared array.
    #[inline(always)]
    fn scatter(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let (row, first) = (rows.narrow(self.address.0), lanes.trailing_zeros() as usize % WARP);
        let (array, start) = short_slot(row[first].wrapping_add(self.address.1 as u32));
        let (_, range) = context.kernel.layout.shared.get(array)?;
        let (base, last) =
            (row[first].wrapping_sub(start as u32), (range.end - range.start).checked_sub(4)?);
        let offsets = per_lane(|lane| row[lane].wrapping_sub(base));
        let fit = mask_of(|lane| {
            (offsets[lane].wrapping_sub(range.start) <= last) & (offsets[lane] & 3 == 0)
        });
        (fit & lanes == lanes).then_some(())?;

        let ((words, _), mut values) = (storage.shared.as_chunks_mut::<4>(), [0; WARP]);
        match (self.atomic, self.kind) {
            (Some(atomic), _) => {
                let operands = [0, self.reads.len() - 1].map(|at| rows.narrow(self.reads[at]));
                *storage.wrote_shared |=
                    (atomic.shared_words)(words, &offsets, operands, lanes, &mut values);
            }
            (None, Load) => each(lanes).for_each(|lane| {
                values[lane] = u32::from_le_bytes(words[offsets[lane] as usize / 4])
            }),
            (None, _) => {
                let values = rows.narrow(self.reads[0]);
                each(lanes).for_each(|lane| {
                    words[offsets[lane] as usize / 4] = values[lane].to_le_bytes()
                });
                *storage.wrote_shared = true;
            }
        }
        self.writes.iter().for_each(|&slot| rows.set_narrow(slot, values, lanes));
        let cost = coalesce::shared(&offsets, lanes, 4, self.kind);
        context.tally.traffic(self.memory_site).shared[self.kind as usize].add(&cost);
        Some(())
    }
}
