//! `malloc` and `free`. Both run in the serial phase, so every SM finds the heap as the last left it.

use warpstep_isa::lanes::{Values, WARP};

use super::context::{At, Context, Faulting};
use crate::engine::memory::heap::Found;
use crate::engine::results::event::Change;
use crate::engine::results::finding::FindingKind;
use crate::engine::warp::block::Block;

/// A lane that finds no room gets a null pointer.
pub(super) fn malloc(at: At, sizes: &Values, context: &mut Context<'_, '_>) -> Values {
    let span = context.launch.instruction(at.pc).span;
    let lanes = context.in_order(at.lanes);
    let mut addresses = [0; WARP];
    let Some(heap) = context.writes.heap_mut(context.memory) else { return addresses };
    for lane in lanes {
        let Some((address, it)) = heap.allocate(sizes[lane], span) else { continue };
        addresses[lane] = address;
        let bytes = it.start as usize..it.start as usize + it.bytes as usize;
        context.log.change(|| Change::Allocated { buffer: heap.buffer, bytes });
    }
    addresses
}

impl Block {
    pub(super) fn free(
        &self,
        at: At,
        addresses: &Values,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let launch = context.launch;
        let span = launch.instruction(at.pc).span;
        for lane in context.in_order(at.lanes).into_iter().filter(|&lane| addresses[lane] != 0) {
            let address = addresses[lane];
            let mut heap = context.writes.heap_mut(context.memory);
            if heap.as_mut().is_some_and(|heap| heap.free(address, span)) {
                continue;
            }
            let found = heap.and_then(|heap| heap.find(address));
            let message = match found {
                Some(Found::Freed(_)) => "memory from `malloc` or `new` is freed twice".into(),
                Some(Found::Live(_, distance)) => {
                    format!(
                        "`free` is given an address {distance} bytes from the start of its memory"
                    )
                }
                None => "`free` is given memory that no kernel got from `malloc` or `new`".into(),
            };
            let thread = self.thread(at.warp, 1 << lane);
            let mut fault = launch.finding(FindingKind::InvalidFree, at.pc, thread, message);
            fault.diagnostic.labels.extend(found.into_iter().flat_map(Found::history));
            return Err(fault);
        }
        Ok(())
    }
}
