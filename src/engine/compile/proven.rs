//! Accesses to shared words whose addresses are known before the launch, as a tile's mostly are.
//!
//! Where every thread's address is in bounds and no warp has a bank conflict, nothing is left to check
//! or to count while it runs. Such a *statically proven* access can go in a chain of arithmetic.

use std::ops::Range;

use warpstep_isa::lanes::{ALL, LaneFn, LaneWork, Mask, Operands, SharedMemory, WARP, blend};

use super::layout::Layout;
use crate::engine::memory::coalesce;
use crate::engine::memory::global::short_slot;
use crate::engine::memory::shape::Shape;
use crate::engine::results::event::AccessKind;

/// The work of a load or store at `offset` from these rows of addresses, one for each warp, if it
/// is such an access. Its operands are the word and the address.
pub fn prove<'a>(
    kind: AccessKind,
    mut warps: impl Iterator<Item = &'a [u32; WARP]> + Clone,
    offset: u32,
    layout: &Layout,
) -> Option<LaneFn> {
    let first = warps.clone().next()?;
    let (array, start) = short_slot(first[0].wrapping_add(offset));
    let &(_, Range { start: low, end }) = layout.shared.get(array)?;
    let base = first[0].wrapping_sub(start as u32);
    let offsets = |row: &[u32; WARP]| row.map(|address| address.wrapping_sub(base));
    let is_good = |row| {
        offsets(row).iter().all(|&at| at % 4 == 0 && at >= low && at.saturating_add(4) <= end)
            && coalesce::shared(&offsets(row), ALL, 4, kind).bank_conflicts == 0
    };
    warps.clone().all(is_good).then_some(())?;
    let shape_of = |row: &[u32; WARP]| Shape::of(row, 4);
    let shape = Some(shape_of(first)).filter(|&shape| warps.all(|row| shape_of(row) == shape));
    match (kind, shape.unwrap_or_default()) {
        (AccessKind::Load, Shape::Run) => Some(LaneFn::vector(Load(base, || Shape::Run))),
        (AccessKind::Load, Shape::HalfRuns) => Some(LaneFn::vector(Load(base, || Shape::HalfRuns))),
        (AccessKind::Load, Shape::Broadcast) => {
            Some(LaneFn::vector(Load(base, || Shape::Broadcast)))
        }
        (AccessKind::Load, Shape::Other) => Some(LaneFn::vector(Load(base, || Shape::Other))),
        (AccessKind::Store, shape) => Some(LaneFn::vector(Store(base, shape))),
        (AccessKind::Atomic, _) => None,
    }
}

/// The address of offset 0, and the shape. As a closure's result, that is known to the compiler.
struct Load<F>(u32, F);

impl<F: Fn() -> Shape + Send + Sync + 'static> LaneWork for Load<F> {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, lanes: Mask, shared: &mut SharedMemory) {
        let addresses = operands.narrow(1);
        let values = self.1().read(&shared.bytes, |lane| addresses[lane].wrapping_sub(self.0));
        blend(operands.narrow_mut(0), values, lanes);
    }
}

struct Store(u32, Shape);

impl LaneWork for Store {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, lanes: Mask, shared: &mut SharedMemory) {
        let offset = |lane: usize| operands.narrow(1)[lane].wrapping_sub(self.0);
        self.1.write(shared, offset, operands.narrow(0), lanes);
    }
}
