//! The general path of loads, stores and atomics, which takes any addresses.

use std::marker::PhantomData;

use warpstep_isa::lanes::{Mask, Row, Rows, WARP};
use warpstep_isa::simd;

use super::addressing::{Group, Map, Request};
use super::context::{Context, Faulting};
use super::storage::{Storage, count};
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::memory::address::Addresses;
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::results::event::{Access, AccessKind};
use crate::engine::results::place::Pc;

/// An access that its inline cache has not served. It is a function of its own, since it needs all the
/// host's registers.
struct Miss<'a, 'r, 's, 'c, 'o> {
    operation: &'a MemoryOperation,
    pc: Pc,
    rows: &'a mut Rows<'r>,
    lanes: Mask,
    is_logged: bool,
    storage: &'a mut Storage<'s>,
    context: &'a mut Context<'c, 'o>,
}

impl simd::Work for Miss<'_, '_, '_, '_, '_> {
    type Output = Faulting<()>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { operation, pc, rows, lanes, is_logged, storage, context } = self;
        let mut distances = None;
        macro_rules! addresses {
            () => {
                match &operation.address {
                    Source::Row(pointer) => pointer.addresses(rows),
                    Source::Affine(affine) => {
                        let first = affine.first(storage.coordinates, storage.index);
                        Addresses::Long(distances.insert(affine.all(first)), 0)
                    }
                }
            };
        }
        if !is_logged
            && operation.has_pattern
            && let Some(start) = operation.learn(addresses!(), lanes, context)
            && operation
                .take_short_cut(rows.0, lanes, storage.shared, context, |_, _| Some(start))
                .is_some()
        {
            return Ok(());
        }
        if !is_logged && operation.atomic.is_some() {
            operation.learn_array(rows, lanes, context);
        }
        let addresses = addresses!();
        let MemoryOperation { kind, space, bytes, .. } = *operation;
        let request = Request { pc, kind, space, bytes };
        let map = Map::of(storage.warp(), context);
        match request.group(addresses, lanes, map) {
            Some(group) if group.lanes == lanes => {
                count(&request, operation.memory_site, &group, context);
                match context.lane_order {
                    None => operation.perform(&group, rows, storage, context),
                    Some(_) => operation.perform_slowly(&group, rows, storage, context),
                }
            }
            _ => {
                let groups = storage.resolve_scattered(&request, addresses, lanes, context)?;
                operation.perform_scattered(&groups, rows, lanes, storage, context);
            }
        }
        Ok(())
    }
}

/// A load or a store of one group's cells.
struct Move<'a, 'r, 's, 'c, 'o, T>(
    (&'a MemoryOperation, &'a Group),
    &'a mut Rows<'r>,
    &'a mut Storage<'s>,
    &'a mut Context<'c, 'o>,
    PhantomData<T>,
);

impl<T: Cell> simd::Work for Move<'_, '_, '_, '_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self((operation, group), rows, storage, context, _) = self;
        if operation.kind == AccessKind::Load {
            let cells = storage.load::<T>(group, operation.order, context);
            operation.registers().write(rows, &cells, group.lanes);
        } else {
            storage.store::<T>(group, &operation.registers().read(rows), operation.order, context);
        }
    }
}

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
        if !is_logged && self.repeat(rows.0, lanes, storage, context).is_some() {
            return Ok(());
        }
        self.miss((pc, is_logged), rows.0, lanes, storage, context)
    }

    #[inline(never)]
    fn miss(
        &self,
        (pc, is_logged): (Pc, bool),
        rows: &mut [Row],
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let rows = &mut Rows(rows);
        if let Some(offset) = self.in_frame {
            let start = storage.warp().calls().last().map_or(0, |frame| frame.start);
            self.perform(&Group::on_stack(start + offset, lanes), rows, storage, context);
            return Ok(());
        }
        simd::vectorized(Miss { operation: self, pc, rows, lanes, is_logged, storage, context })
    }

    /// The lanes reach several arrays, or none.
    #[cold]
    #[inline(never)]
    fn perform_scattered(
        &self,
        groups: &[Group],
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) {
        let left_out = groups.iter().fold(lanes, |left, group| left & !group.lanes);
        groups.iter().for_each(|group| self.perform_slowly(group, rows, storage, context));
        self.writes.iter().for_each(|&slot| rows.set_values(slot, self.ty, &[0; WARP], left_out));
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
        match &self.atomic {
            Some(atomic) => self.update(atomic, group, rows, storage, context),
            None => with_cell!(self.bytes, T => {
                simd::vectorized(Move::<T>((self, group), rows, storage, context, PhantomData))
            }),
        }
    }
}
