//! An instruction's rows, reached with one bounds check for them all.
//!
//! `docs/performance.md` has the gain over a check for each.
#![allow(unsafe_code)]

use crate::rows::{Row, Rows, Values, WARP};

// The views below read one row as 32-bit lanes, and two as 64-bit lanes.
const _: () = {
    assert!(size_of::<[u32; WARP]>() == size_of::<Row>());
    assert!(size_of::<Values>() == 2 * size_of::<Row>());
    assert!(align_of::<Values>() <= align_of::<Row>());
};

/// Where an instruction's operands are among a warp's rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Places<const COUNT: usize> {
    /// The rows that it takes for every operand to fit, were it 64 bits wide.
    reach: usize,
    /// In bytes; each is the start of a row.
    offsets: [u32; COUNT],
}

impl<const COUNT: usize> Places<COUNT> {
    /// The operands in these slots. A warp must have one more row after the last of them.
    pub fn new(slots: [u32; COUNT]) -> Self {
        let offset = |slot: u32| slot.checked_mul(size_of::<Row>() as u32).expect("under 4 GiB");
        let reach = slots.iter().max().map_or(0, |&last| last as usize + 2);
        Self { reach, offsets: slots.map(offset) }
    }

    /// `None` if there are too few rows.
    #[inline(always)]
    pub fn within<'a>(&self, rows: &'a mut [Row]) -> Option<Operands<'a, COUNT>> {
        (self.reach <= rows.len()).then_some(Operands { offsets: self.offsets, rows })
    }
}

/// A warp's rows, known to have room for two rows at each offset.
pub struct Operands<'a, const COUNT: usize> {
    offsets: [u32; COUNT],
    rows: &'a mut [Row],
}

macro_rules! views {
    ($($(#[$doc:meta])* $read:ident $write:ident: $ty:ty;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $read(&self, operand: usize) -> &$ty {
            // SAFETY: `within` found two rows there. They are aligned, and any bits will do.
            unsafe { &*self.rows.as_ptr().byte_add(self.offsets[operand] as usize).cast() }
        }

        /// The same, to write.
        #[inline(always)]
        pub fn $write(&mut self, operand: usize) -> &mut $ty {
            // SAFETY: as above, and all the rows are borrowed for as long.
            unsafe { &mut *self.rows.as_mut_ptr().byte_add(self.offsets[operand] as usize).cast() }
        }
    )*};
}

impl<const COUNT: usize> Operands<'_, COUNT> {
    views! {
        /// An operand of up to 32 bits.
        narrow narrow_mut: [u32; WARP];
        /// A 64-bit operand.
        wide wide_mut: Values;
    }

    /// All the rows, and the operands' slots.
    #[inline(always)]
    pub fn slots(&mut self) -> (Rows<'_>, [u32; COUNT]) {
        (Rows(self.rows), self.offsets.map(|offset| offset / size_of::<Row>() as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_operand_needs_room_to_be_wide() {
        let places = Places::new([2, 0]);
        let mut rows = [Row::default(); 4];
        assert!(places.within(&mut rows[..3]).is_none());
        places.within(&mut rows).unwrap().wide_mut(0).fill(u64::MAX);
        assert_eq!(rows.map(|row| row.0[0]), [0, 0, u32::MAX, u32::MAX]);
    }
}
