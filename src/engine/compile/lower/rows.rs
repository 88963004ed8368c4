//! Which rows hold a function's registers, its constants and its temporaries.

use warpstep_isa::lanes::{ALL, Row, Rows, WARP};
use warpstep_isa::{Special, Type};

use super::lifetimes::Lifetime;
use super::state::Lowering;
use crate::engine::compile::plan::{Operand, Plan};
use crate::engine::compile::special;
use crate::engine::compile::uniformity::{Uniformity, uniformity};
use crate::ir::RegisterId;

impl Plan {
    /// There is always one more after them, as operands' places ask.
    pub(super) fn new_rows(&mut self, wide: bool) -> u32 {
        let slot = self.rows.saturating_sub(1);
        self.rows = slot + 2 + usize::from(wide);
        for rows in &mut self.warps {
            crate::base::host_memory::reserve(rows, self.rows);
            rows.resize(self.rows, Row::default());
        }
        slot as u32
    }
}

impl Lowering<'_> {
    pub(super) fn lifetime(&self, id: RegisterId) -> Lifetime {
        self.lifetimes
            .get(id.index())
            .copied()
            .unwrap_or(Lifetime { may_be_unset: true, ..Lifetime::default() })
    }

    pub(super) fn is_wide(&self, id: RegisterId) -> bool {
        self.code.function.register(id).ty.is_wide()
    }

    pub(super) fn register(&mut self, id: RegisterId) -> u32 {
        if let Some(slot) = self.placement.slots[id.index()] {
            return slot;
        }
        let wide = self.is_wide(id);
        let lifetime = self.lifetime(id);
        let slot =
            if lifetime.dies_at.is_some() { self.scratch(wide) } else { self.plan.new_rows(wide) };
        if lifetime.dies_at.is_none() {
            self.placement.saved.push(Operand::new(slot, if wide { Type::B64 } else { Type::B32 }));
        }
        if lifetime.may_be_unset {
            self.plan.zeroed.extend(slot..=slot + u32::from(wide));
        }
        *self.placement.slots[id.index()].insert(slot)
    }

    fn scratch(&mut self, wide: bool) -> u32 {
        let slot =
            self.rows.free[usize::from(wide)].pop().unwrap_or_else(|| self.plan.new_rows(wide));
        self.rows.scratch.insert(slot);
        slot
    }

    /// A row for this instruction only.
    pub(super) fn temporary(&mut self, wide: bool) -> u32 {
        let slot = self.scratch(wide);
        self.rows.borrowed.insert((slot, wide));
        slot
    }

    pub(super) fn constant(&mut self, bits: u64, wide: bool) -> u32 {
        let ty = if wide { Type::B64 } else { Type::B32 };
        *self.rows.constants.entry((ty.truncate(bits), wide)).or_insert_with(|| {
            let slot = self.plan.new_rows(wide);
            for rows in &mut self.plan.warps {
                Rows(rows).set_values(slot, ty, &[bits; WARP], ALL);
            }
            self.rows.fixed.insert(slot, Uniformity::Launch);
            slot
        })
    }

    pub(super) fn special(&mut self, special: Special) -> u32 {
        if let Some(&(_, slot)) = self.plan.specials.iter().find(|(known, _)| *known == special) {
            return slot;
        }
        let slot = self.plan.new_rows(special.ty().is_wide());
        for (warp, rows) in self.plan.warps.iter_mut().enumerate() {
            let values = special::values(special, self.launch, 0, warp, 0);
            Rows(rows).set_values(slot, special.ty(), &values, ALL);
        }
        self.rows.fixed.insert(slot, uniformity(special));
        self.plan.specials.push((special, slot));
        slot
    }

    pub(super) fn uniformity(&self, slot: u32) -> Uniformity {
        self.rows.fixed.get(&slot).copied().unwrap_or(Uniformity::Time)
    }
}
