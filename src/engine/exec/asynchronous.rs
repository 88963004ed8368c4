//! Asynchronous copies and mbarriers. A copy is done at once, and only the checker and the timing
//! model know that it is still in flight.

use warpstep_isa::lanes::{WARP, each};
use warpstep_isa::{Mbarrier, Order, Space, Type};

use super::addressing::Request;
use super::context::{At, Context, Faulting};
use super::group::group_by;
use crate::base::limits;
use crate::base::number::from_bytes;
use crate::engine::costs;
use crate::engine::memory::address::Addresses;
use crate::engine::results::event::{AccessKind, Change};
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::warp::block::Block;

/// A bulk copy moves pieces of this size.
const PIECE: u64 = 16;

impl Block {
    /// The copy is done at once, which is one of the timings that PTX allows.
    pub(super) fn async_copy(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<()> {
        let launch = context.launch;
        let At { warp, pc, lanes, .. } = at;
        self.run_operations(warp, pc, lanes, context)?;
        let instruction = launch.instruction(pc);
        let size = self.read(warp, pc, 0)[lanes.trailing_zeros() as usize];
        let copied = match instruction.reads.get(1).map(|read| read.ty) {
            None => [size; WARP],
            Some(Type::Pred) => {
                self.read(warp, pc, 1).map(|ignored| if ignored == 0 { size } else { 0 })
            }
            Some(_) => self.read(warp, pc, 1),
        };
        if let Some(lane) =
            each(lanes).find(|&lane| ![4, 8, 16].contains(&size) || copied[lane] > size)
        {
            let message = format!(
                "`cp.async` copies 4, 8 or 16 bytes and reads no more; this reads {} for {size}",
                copied[lane]
            );
            return Err(launch.finding(
                FindingKind::InvalidOperand,
                pc,
                self.thread(warp, 1 << lane),
                message,
            ));
        }
        let to = self.addresses(warp, pc, 0);
        let from = self.addresses(warp, pc, 1);
        let request = |kind, index: usize, bytes| Request {
            pc,
            kind,
            space: instruction.addresses[index].space,
            bytes,
        };
        let mut data = vec![0; size as usize * WARP];
        for (count, lanes) in group_by(lanes, |lane| copied[lane]) {
            if count == size {
                self.access(
                    warp,
                    request(AccessKind::Load, 1, size as u32),
                    &from,
                    lanes,
                    &mut data,
                    context,
                )?;
                continue;
            }
            // A part is read in ever smaller pieces, so that it is checked to the byte.
            let mut done = 0;
            for piece in [8, 4, 2, 1].into_iter().filter(|piece| count as usize & piece != 0) {
                let mut part = vec![0; piece * WARP];
                let from = from.map(|address| address.wrapping_add(done as u64));
                self.access(
                    warp,
                    request(AccessKind::Load, 1, piece as u32),
                    &from,
                    lanes,
                    &mut part,
                    context,
                )?;
                each(lanes).for_each(|lane| {
                    data[lane * size as usize + done..][..piece]
                        .copy_from_slice(&part[lane * piece..][..piece])
                });
                done += piece;
            }
        }
        self.access(
            warp,
            request(AccessKind::Store, 0, size as u32),
            &to,
            lanes,
            &mut data,
            context,
        )
    }

    /// Its addresses have been computed.
    pub(super) fn bulk_copy(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<()> {
        let At { warp, pc, lanes, .. } = at;
        let addresses = &context.launch.instruction(pc).addresses;
        let sizes = self.read(warp, pc, 0);
        let places = [1, 0].map(|index| (addresses[index].space, self.addresses(warp, pc, index)));
        let mut data = [0; PIECE as usize * WARP];
        for lane in each(lanes) {
            let own = At { lanes: 1 << lane, ..at };
            let size = sizes[lane];
            if !size.is_multiple_of(PIECE) || size > limits::SHARED_BYTES.into() {
                let why = format!(
                    "a bulk copy moves a multiple of 16 bytes that fits in shared memory, not {size}"
                );
                return Err(self.invalid(own, why, context));
            }
            for past in (0..size).step_by(PIECE as usize) {
                for (kind, (space, starts)) in
                    [AccessKind::Load, AccessKind::Store].into_iter().zip(&places)
                {
                    let request = Request { pc, kind, space: *space, bytes: PIECE as u32 };
                    let address = [starts[lane].wrapping_add(past); WARP];
                    let mut storage = self.storage(warp);
                    let thread = storage.thread();
                    let at = Addresses::Long(&address, 0);
                    for group in request.groups(at, own.lanes, storage.warp(), thread, context)? {
                        storage.transfer(kind, &group, &mut data, context);
                    }
                }
                context.fuel -= costs::BULK_PIECE;
            }
            if addresses.len() > 2 {
                let order = Order { strong: true, release: true, ..Order::default() };
                self.update_mbarrier(own, 2, (Mbarrier::CompleteBytes, order), context)?;
            }
        }
        Ok(())
    }

    /// Works on the mbarrier at the instruction's address number `index`, which has been computed.
    pub(super) fn update_mbarrier(
        &mut self,
        at: At,
        index: usize,
        (operation, order): (Mbarrier, Order),
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let At { warp, pc, lanes, .. } = at;
        let instruction = context.launch.instruction(pc);
        let operands = (!instruction.reads.is_empty()).then(|| self.read(warp, pc, 0));
        let kind = match operation {
            Mbarrier::Init | Mbarrier::Invalidate => AccessKind::Store,
            Mbarrier::Test { .. } => AccessKind::Load,
            _ => AccessKind::Atomic,
        };
        let request = Request { pc, kind, space: instruction.addresses[index].space, bytes: 8 };
        let addresses = self.addresses(warp, pc, index);
        let groups =
            self.storage(warp).resolve(&request, Addresses::Long(&addresses, 0), lanes, context)?;
        let mut results = [0; WARP];
        for group in &groups {
            if group.space != Space::Shared {
                let why = format!("an mbarrier must be in shared memory, not {}", group.space);
                return Err(self.invalid(At { lanes: group.lanes, ..at }, why, context));
            }
            let mut left = [0; WARP];
            for lane in each(group.lanes) {
                let offset = group.offsets[lane];
                let bytes = offset as usize..offset as usize + 8;
                let old = from_bytes(&self.shared.bytes[bytes.clone()]);
                (left[lane], results[lane]) =
                    operation.apply(old, operands.map(|all| all[lane])).map_err(|why| {
                        self.invalid(At { lanes: 1 << lane, ..at }, why.into(), context)
                    })?;
                self.shared.bytes[bytes].copy_from_slice(&left[lane].to_le_bytes());
                self.shared.was_written |= left[lane] != old;
                let is_odd = Mbarrier::parity(old) == 1;
                match kind {
                    AccessKind::Atomic => {
                        context.log.change(|| Change::Signalled { lane, offset, is_odd })
                    }
                    AccessKind::Load if results[lane] == 1 => {
                        context.log.change(|| Change::Passed { lane, offset, is_odd: !is_odd })
                    }
                    _ => {}
                }
            }
            let data = if kind == AccessKind::Load { &[] } else { bytemuck::cast_slice(&left) };
            self.storage(warp).note(kind, order, group, 8, data, context);
        }
        self.write(warp, pc, 0, &results, lanes);
        Ok(())
    }

    fn invalid(&self, at: At, why: String, context: &Context<'_, '_>) -> Box<Finding> {
        context.launch.finding(
            FindingKind::InvalidOperand,
            at.pc,
            self.thread(at.warp, at.lanes),
            why,
        )
    }
}
