//! Atomic updates, lowest lane first.

use bytemuck::cast_slice_mut;
use warpstep_isa::lanes::{Mask, Rows, SharedMemory, Values, WARP, each, mask_of, per_lane};
use warpstep_isa::{Atomic, Space, Update, simd, vectorized_pointer};

use super::addressing::{Group, Map};
use super::context::Context;
use super::data::ADDRESS;
use super::storage::{Storage, extent};
use super::traffic::{Routine, ShortCut};
use crate::base::number;
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::costs;
use crate::engine::memory::coalesce;
use crate::engine::results::event::{AccessKind, BufferId, Target};

/// Runs `$body` with `$size`, that of an atomic's element, as the constant `$name`.
macro_rules! with_size {
    ($size:expr, $name:ident => $body:expr) => {
        with_size!($size, $name => $body; 4 => 4, 8 => 8, _ => 2)
    };
    ($size:expr, $name:ident => $body:expr; $($pattern:pat => $known:literal),*) => {
        match $size {
            $($pattern => {
                const $name: usize = $known;
                $body
            })*
        }
    };
}

/// One element of an atomic, in each of some lanes.
struct Updates {
    lanes: Mask,
    offsets: [u32; WARP],
    operands: [Values; 2],
    old: Values,
    new: Values,
}

impl Updates {
    #[inline(always)]
    fn apply(&mut self, update: Update, lane: usize, old: u64) -> u64 {
        self.old[lane] = old;
        self.new[lane] = update(old, self.operands[0][lane], self.operands[1][lane]);
        self.new[lane]
    }

    #[inline(always)]
    fn in_shared<const N: usize>(&mut self, update: Update, shared: &mut [u8]) {
        for lane in each(self.lanes) {
            let cell = &mut shared[self.offsets[lane] as usize..][..N];
            let new = self.apply(update, lane, number::from_bytes(cell));
            cell.copy_from_slice(&new.to_le_bytes()[..N]);
        }
    }

    /// If nothing uses the old values, the updates are left to the commit. The values are then only
    /// worked out for an observer, as this SM sees them.
    #[inline(always)]
    fn defer<const N: usize>(
        &mut self,
        update: Update,
        id: BufferId,
        context: &mut Context<'_, '_>,
    ) {
        for lane in each(self.lanes) {
            let offset = self.offsets[lane];
            if context.log.keeps_data() {
                self.apply(update, lane, visible::<N>(id, offset, context));
            }
            let operands = [self.operands[0][lane], self.operands[1][lane]];
            context.writes.update(id, offset, N as u32, update, operands);
        }
    }

    /// Lanes that follow each other to one place, as for a ticket, read it once and store it once.
    #[inline(always)]
    fn in_global<const N: usize>(
        &mut self,
        update: Update,
        id: BufferId,
        context: &mut Context<'_, '_>,
    ) {
        let kept = u64::MAX >> (64 - 8 * N);
        let mut lanes = each(self.lanes).peekable();
        while let Some(&first) = lanes.peek() {
            let offset = self.offsets[first];
            let mut value = visible::<N>(id, offset, context);
            let mut changes = 0;
            while let Some(lane) = lanes.next_if(|&lane| self.offsets[lane] == offset) {
                let new = self.apply(update, lane, value) & kept;
                changes += usize::from(new != value);
                value = new;
            }
            if changes > 0 {
                context.writes.overwrite(id, offset, &value.to_le_bytes()[..N], changes);
            }
        }
    }
}

/// What this SM sees in global memory.
#[inline(always)]
fn visible<const N: usize>(id: BufferId, offset: u32, context: &mut Context<'_, '_>) -> u64 {
    context.forwarding.catch_up(context.writes, context.memory, id);
    number::from_bytes(&context.forwarding.bytes(context.memory, id, offset)[..N])
}

impl MemoryOperation {
    #[inline(always)]
    pub(super) fn update(
        &self,
        atomic: &Atomic,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        if self.is_word && group.space == Space::Shared && !context.log.is_on {
            self.update_shared_words(atomic, (&group.offsets, group.lanes), rows, storage.shared);
        } else {
            simd::vectorized(Updating(self, atomic, group, rows, storage, context));
        }
    }

    #[inline(always)]
    fn update_shared_words(
        &self,
        atomic: &Atomic,
        (offsets, lanes): (&[u32; WARP], Mask),
        rows: &mut Rows<'_>,
        shared: &mut SharedMemory,
    ) {
        let (words, _) = shared.bytes.as_chunks_mut::<4>();
        let operands = [0, self.reads.len() - 1].map(|at| rows.narrow(self.reads[at]));
        let mut old = [0; WARP];
        shared.was_written |= (atomic.shared_words)(words, offsets, operands, lanes, &mut old);
        if let Some(&slot) = self.writes.first() {
            rows.set_narrow(slot, old, lanes);
        }
    }

    /// Its halves cannot be updated one after the other, as those of other vectors are.
    #[cold]
    #[inline(never)]
    fn compare_and_swap_128(
        &self,
        group: &Group,
        rows: &mut Rows<'_>,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        let operands = [0, 1, 2, 3].map(|at| rows.values(self.reads[at], self.ty));
        let mut old = [[0; 2]; WARP];
        let mut left = old;
        let logged = context.log.accesses.len();
        for lane in each(group.lanes) {
            let [low, high, new_low, new_high] = operands.map(|values| values[lane]);
            let own = group.only(lane);
            storage.transfer(AccessKind::Load, &own, cast_slice_mut(&mut old), context);
            left[lane] = old[lane];
            if old[lane] == [low, high] {
                left[lane] = [new_low, new_high];
                storage.transfer(AccessKind::Store, &own, cast_slice_mut(&mut left), context);
            }
        }
        for (half, &slot) in self.writes.iter().enumerate() {
            rows.set_values(slot, self.ty, &per_lane(|lane| old[lane][half]), group.lanes);
        }
        context.log.accesses.truncate(logged);
        storage.note(self.kind, self.order, group, self.bytes, cast_slice_mut(&mut left), context);
    }

    /// Gives an atomic on shared words a short cut, for as long as it stays in the same array.
    #[inline(always)]
    pub(super) fn learn_array(&self, rows: &Rows<'_>, lanes: Mask, context: &mut Context<'_, '_>) {
        if let (Space::Shared, true, &Source::Row(pointer)) =
            (self.space, self.is_word, &self.address)
        {
            let lane = lanes.trailing_zeros() as usize % WARP;
            let map = Map::lasting(context.launch, context.memory);
            if let Some(region) = map.region(self.space, pointer.addresses(rows).of(lane)) {
                let traffic = context.counters.traffic(self.memory_site);
                traffic.cache.learn_array(rows.narrow(pointer.slot)[lane], region);
                traffic.short_cut = ShortCut { routine: shared_routine(), is_gather: true };
            }
        }
    }
}

vectorized_pointer! {
    fn shared_routine[][] -> Routine {
        |operation, rows, [lanes, _], traffic, reach| {
            let offsets = traffic.cache.words_in_array(operation.places.within(rows)?.narrow(ADDRESS), lanes)?;
            let kind = AccessKind::Atomic;
            traffic.shared[kind as usize].add(&coalesce::shared(&offsets, lanes, 4, kind));
            let atomic = operation.atomic.as_ref()?;
            operation.update_shared_words(atomic, (&offsets, lanes), &mut Rows(rows), reach.shared);
            Some(0)
        }
    }
}

struct Updating<'a, 'r, 's, 'c, 'o>(
    &'a MemoryOperation,
    &'a Atomic,
    &'a Group,
    &'a mut Rows<'r>,
    &'a mut Storage<'s>,
    &'a mut Context<'c, 'o>,
);

impl simd::Work for Updating<'_, '_, '_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self(operation, atomic, group, rows, storage, context) = self;
        let MemoryOperation { ty, reads, writes, .. } = operation;
        let size = ty.bytes() as usize;
        let bytes = operation.bytes as usize;
        let elements = bytes >> size.ilog2();
        let lanes = group.lanes;
        let mut left = vec![0; if context.log.keeps_data() { bytes * WARP } else { 0 }];
        if reads.len() == 2 * elements && elements > 1 {
            return operation.compare_and_swap_128(group, rows, storage, context);
        }
        for element in 0..elements {
            // Only `cas` has a second operand.
            let second = reads.get(elements + element).map(|&slot| rows.values(slot, *ty));
            let mut updates = Updates {
                lanes,
                offsets: per_lane(|lane| group.offsets[lane] + (element * size) as u32),
                operands: [rows.values(reads[element], *ty), second.unwrap_or([0; WARP])],
                old: [0; WARP],
                new: [0; WARP],
            };
            if let Target::Buffer(id) = group.target {
                let weight = context.writes.weight();
                context.writes.touch(id, extent(group, bytes));
                with_size!(size, N => match operation.result_is_used {
                    true => updates.in_global::<N>(atomic.global, id, context),
                    false => updates.defer::<N>(atomic.global, id, context),
                });
                let logged = context.writes.weight() - weight;
                context.fuel -= costs::ATOMIC_LANE * i64::from(lanes.count_ones()) + logged / 2;
            } else {
                with_size!(size, N => updates.in_shared::<N>(atomic.shared, &mut storage.shared.bytes));
                let changed =
                    mask_of(|lane| ty.truncate(updates.old[lane] ^ updates.new[lane]) != 0);
                storage.shared.was_written |= changed != 0;
            }
            if let Some(&slot) = writes.get(element) {
                rows.set_values(slot, *ty, &updates.old, lanes);
            }
            for (cell, value) in left.chunks_mut(bytes).zip(&updates.new) {
                cell[element * size..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        storage.note(operation.kind, operation.order, group, operation.bytes, &left, context);
    }
}
