//! Loads, stores and atomics: moving bytes between rows and storage, and counting the traffic.

use warpstep_isa::lanes::{Mask, Rows, WARP, each, per_lane};
use warpstep_isa::{Atomic, Space, simd};

use super::addressing::{Group, Map, Request};
use super::context::{Context, Faulting};
use super::storage::{Storage, WIDEST, count, extent, with_size};
use crate::base::number;
use crate::engine::compile::memory_operation::MemoryOperation;
use crate::engine::costs;
use crate::engine::results::event::{Access, AccessKind, BufferId, Target};
use crate::engine::results::place::Pc;

impl MemoryOperation {
    #[inline(always)]
    pub fn run(
        &self,
        pc: Pc,
        rows: &mut Rows<'_>,
        lanes: Mask,
        is_logged: bool,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        /// The slower ways are functions of their own, since each needs all the host's registers.
        struct Way<'a, 'r, 's, 'c, 'o, const IS_GENERAL: bool>(
            &'a MemoryOperation,
            Pc,
            &'a mut Rows<'r>,
            Mask,
            &'a mut Storage<'s>,
            &'a mut Context<'c, 'o>,
        );
        impl<const IS_GENERAL: bool> simd::Work for Way<'_, '_, '_, '_, '_, IS_GENERAL> {
            type Output = Faulting<()>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                let Self(operation, pc, rows, lanes, storage, context) = self;
                if IS_GENERAL {
                    operation.run_general(pc, rows, lanes, storage, context)
                } else if operation.run_words(rows, lanes, storage, context).is_some() {
                    Ok(())
                } else {
                    simd::vectorized(Way::<true>(operation, pc, rows, lanes, storage, context))
                }
            }
        }

        let rows = &mut Rows(rows.0);
        if !is_logged && self.repeat(rows, lanes, storage, context).is_some() {
            Ok(())
        } else if is_logged || !self.is_word {
            simd::vectorized(Way::<true>(self, pc, rows, lanes, storage, context))
        } else {
            simd::vectorized(Way::<false>(self, pc, rows, lanes, storage, context))
        }
    }

    #[inline(always)]
    fn run_general(
        &self,
        pc: Pc,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let request = Request { pc, kind: self.kind, space: self.space, bytes: self.bytes };
        let map = Map { launch: context.launch, memory: context.memory, calls: storage.calls() };
        match request.group(self.address.addresses(rows), lanes, map) {
            Some(group) if group.lanes == lanes => {
                count(&request, self.memory_site, &group, context);
                match context.lane_order {
                    None => self.perform(&group, rows, storage, context),
                    Some(_) => self.perform_slowly(&group, rows, storage, context),
                }
                Ok(())
            }
            _ => self.run_scattered(request, rows, lanes, storage, context),
        }
    }

    /// The lanes reach several arrays, or none.
    #[cold]
    #[inline(never)]
    fn run_scattered(
        &self,
        request: Request,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let groups = storage.resolve(&request, self.address.addresses(rows), lanes, context)?;
        let left_out = groups.iter().fold(lanes, |left, group| left & !group.lanes);
        groups.iter().for_each(|group| self.perform_slowly(group, rows, storage, context));
        self.writes.iter().for_each(|&slot| rows.set_values(slot, self.ty, &[0; WARP], left_out));
        Ok(())
    }

    /// Under `--shuffle` it goes a lane at a time, though an observer is still shown one access.
    #[cold]
    #[inline(never)]
    fn perform_slowly(
        &self,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        let parts = match context.lane_order {
            Some(order) => order.of(group.lanes).map(|lane| group.only(lane)).collect(),
            None => vec![*group],
        };
        let logged = context.log.accesses.len();
        parts.iter().for_each(|part| self.perform(part, rows, storage, context));
        let whole = context.log.accesses.drain(logged..).reduce(Access::merge);
        context.log.accesses.extend(whole);
    }

    #[inline(always)]
    fn perform(
        &self,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        match (self.atomic, self.kind) {
            (Some(atomic), _) => self.update(atomic, group, rows, storage, context),
            (None, AccessKind::Load)
                if self.is_word
                    && let Some(source) = storage.plain_bytes(group, 4, context) =>
            {
                rows.set_narrow(self.writes[0], gather(source, group), group.lanes);
                storage.note(self.kind, self.order, group, 4, &[], context);
            }
            (None, AccessKind::Store) if self.is_word => {
                storage.store::<4>(
                    group,
                    bytemuck::cast_slice(rows.narrow(self.reads[0])),
                    self.order,
                    context,
                );
            }
            _ => self.move_any(group, rows, storage, context),
        }
    }

    #[inline(never)]
    fn move_any(
        &self,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        let mut data = [0; WIDEST * WARP];
        let bytes = self.bytes as usize;
        let size = self.ty.bytes() as usize;
        let data = &mut data[..bytes * WARP];
        if self.kind == AccessKind::Load {
            storage.load(group, data, self.order, context);
            for (element, &slot) in self.writes.iter().enumerate() {
                let values = with_size!(size, N => per_lane(|lane| number::from_bytes(&data[lane * bytes + element * N..][..N.min(8)])));
                rows.set_values(slot, self.ty, &values, group.lanes);
            }
        } else {
            for (element, &slot) in self.reads.iter().enumerate() {
                let values = rows.values(slot, self.ty);
                with_size!(size, N => for (lane, value) in values.iter().enumerate() {
                    data[lane * bytes + element * N..][..N.min(8)].copy_from_slice(&value.to_le_bytes()[..N.min(8)]);
                });
            }
            storage.store_any(group, data, self.order, context);
        }
    }

    #[inline(always)]
    fn update(
        &self,
        atomic: Atomic,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        if let (Target::Buffer(id), true, false) =
            (group.target, self.is_word, self.result_is_used || context.log.is_on)
        {
            let [b, c] = [0, self.reads.len() - 1].map(|at| rows.narrow(self.reads[at]));
            let weight = context.writes.weight();
            context.writes.touch(id, extent(group, 4));
            for lane in each(group.lanes) {
                context.writes.update(
                    id,
                    group.offsets[lane],
                    4,
                    atomic.global,
                    [b[lane].into(), c[lane].into()],
                );
            }
            return pay_for_updates(group.lanes, weight, context);
        }
        let size = self.ty.bytes();
        let bytes = self.bytes as usize;
        let elements = (self.bytes / size) as usize;
        let mut left = vec![0; if context.log.is_on { bytes * WARP } else { 0 }];
        let mut changed = 0;
        for element in 0..elements {
            let b = rows.values(self.reads[element], self.ty);
            let c = self
                .reads
                .get(elements + element)
                .map_or([0; WARP], |&slot| rows.values(slot, self.ty));
            let offsets = per_lane(|lane| group.offsets[lane] + element as u32 * size);
            let mut old = [0; WARP];
            let mut new = [0; WARP];
            if let Target::Buffer(id) = group.target {
                let weight = context.writes.weight();
                context.writes.touch(id, extent(group, bytes));
                for lane in each(group.lanes) {
                    (old[lane], new[lane]) =
                        self.update_global(atomic, id, offsets[lane], [b[lane], c[lane]], context);
                }
                pay_for_updates(group.lanes, weight, context);
            } else {
                with_size!(size as usize, N => for lane in each(group.lanes) {
                    let cell = &mut storage.shared.bytes[offsets[lane] as usize..][..N.min(8)];
                    old[lane] = number::from_bytes(cell);
                    new[lane] = (atomic.shared)(old[lane], b[lane], c[lane]);
                    cell.copy_from_slice(&new[lane].to_le_bytes()[..N.min(8)]);
                });
            }
            changed |=
                warpstep_isa::lanes::mask_of(|lane| self.ty.truncate(old[lane] ^ new[lane]) != 0);
            if let Some(&slot) = self.writes.get(element) {
                rows.set_values(slot, self.ty, &old, group.lanes);
            }
            for (cell, value) in left.chunks_mut(bytes).zip(new) {
                cell[element * size as usize..][..size as usize]
                    .copy_from_slice(&value.to_le_bytes()[..size as usize]);
            }
        }
        storage.shared.was_written |= changed != 0 && group.space == Space::Shared;
        storage.note(self.kind, self.order, group, self.bytes, &left, context);
    }

    /// Returns the old and the new value. If nothing uses the old one, the update is left to the
    /// commit, and the values are only worked out for an observer, as this SM sees them.
    #[inline(always)]
    fn update_global(
        &self,
        atomic: Atomic,
        id: BufferId,
        offset: u32,
        [b, c]: [u64; 2],
        context: &mut Context<'_, '_>,
    ) -> (u64, u64) {
        let size = self.ty.bytes() as usize;
        let mut old = 0;
        let mut new = 0;
        if self.result_is_used || context.log.is_on {
            context.forwarding.catch_up(context.writes, context.memory);
            old = number::from_bytes(&context.forwarding.bytes(context.memory, id, offset)[..size]);
            new = (atomic.global)(old, b, c);
        }
        if !self.result_is_used || self.ty.truncate(old ^ new) != 0 {
            match self.result_is_used {
                true => context.writes.store(id, offset, &new.to_le_bytes()[..size]),
                false => context.writes.update(id, offset, size as u32, atomic.global, [b, c]),
            }
        }
        (old, new)
    }
}

/// `weight` is that of the log before them.
fn pay_for_updates(lanes: Mask, weight: i64, context: &mut Context<'_, '_>) {
    context.fuel -=
        costs::ATOMIC_LANE * i64::from(lanes.count_ones()) + (context.writes.weight() - weight) / 2;
}

#[inline(always)]
fn gather(source: &[u8], group: &Group) -> [u32; WARP] {
    if group.is_contiguous {
        return bytemuck::pod_read_unaligned(&source[group.offsets[0] as usize..][..4 * WARP]);
    }
    let (words, _) = source.as_chunks::<4>();
    let word = |lane: usize| u32::from_le_bytes(words[group.offsets[lane] as usize / 4]);
    per_lane(word)
}
