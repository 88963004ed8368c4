//! Registers as rows of 32 lanes.
//!
//! A value of up to 32 bits takes one row, a 64-bit value two. A predicate is a row of 0 or all
//! ones, so that one kind of loop serves every instruction. Bits above a value's width are
//! undefined: writers extend, and readers truncate.

use bytemuck::{Pod, Zeroable, cast_mut, cast_ref};

use crate::Type;

/// Lanes in a warp.
pub const WARP: usize = 32;
/// A set of lanes; bit 0 is lane 0.
pub type Mask = u32;
/// Every lane.
pub const ALL: Mask = u32::MAX;
/// One operand's value in every lane, extended to 64 bits.
pub type Values = [u64; WARP];

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Visits the same lanes, with less to do between them if they are all.
#[inline(always)]
pub fn for_each(mask: Mask, mut visit: impl FnMut(usize)) {
    if mask == ALL {
        for lane in 0..WARP {
            visit(lane);
        }
    } else {
        for lane in each(mask) {
            visit(lane);
        }
    }
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn mask_of(test: impl Fn(usize) -> bool) -> Mask {
    // The compiler turns this into a compare and a mask move; shifting bits in, it does not.
    wide::i8x32::from_array(per_lane(|lane| -i8::from(test(lane)))).to_bitmask()
}

/// `value(lane)` for every lane. Unlike `array::from_fn`, it is sure to be inlined.
#[inline(always)]
pub fn per_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; WARP] {
    let mut values = [T::default(); WARP];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// 32 bits for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [u32; WARP]);

/// One warp's registers, constants and temporaries. A slot is an index into them.
pub struct Rows<'a>(pub &'a mut [Row]);

impl Rows<'_> {
    /// The values in a register of up to 32 bits.
    #[inline(always)]
    pub fn narrow(&self, slot: u32) -> &[u32; WARP] {
        &self.0[slot as usize].0
    }

    /// The values in a 64-bit register.
    #[inline(always)]
    pub fn wide(&self, slot: u32) -> &Values {
        let index = slot as usize;
        cast_ref::<[Row; 2], _>(self.0[index..index + 2].try_into().expect("two rows"))
    }

    /// Writes the lanes of `mask` in a register of up to 32 bits.
    #[inline(always)]
    pub fn set_narrow(&mut self, slot: u32, values: [u32; WARP], mask: Mask) {
        let index = slot as usize;
        blend(&mut self.0[index].0, values, mask);
    }

    /// Writes the lanes of `mask` in a 64-bit register.
    #[inline(always)]
    pub fn set_wide(&mut self, slot: u32, values: Values, mask: Mask) {
        let index = slot as usize;
        let rows: &mut [Row; 2] = (&mut self.0[index..index + 2]).try_into().expect("two rows");
        blend(cast_mut(rows), values, mask);
    }

    /// Reads a register as a type known only at run time, extended by its signedness.
    #[inline(always)]
    pub fn values(&self, slot: u32, ty: Type) -> Values {
        if ty.is_wide() {
            return *self.wide(slot);
        }
        let row = self.narrow(slot);
        per_lane(|lane| ty.extend(row[lane].into()))
    }

    /// Writes a register as a type known only at run time.
    #[inline(always)]
    pub fn set_values(&mut self, slot: u32, ty: Type, values: &Values, mask: Mask) {
        if ty.is_wide() {
            self.set_wide(slot, *values, mask);
        } else if ty == Type::Pred {
            self.set_narrow(slot, per_lane(|lane| (values[lane] as u32 & 1).wrapping_neg()), mask);
        } else {
            self.set_narrow(slot, per_lane(|lane| ty.extend(values[lane]) as u32), mask);
        }
    }
}

/// Copies the lanes of `mask`.
#[inline(always)]
pub fn blend<T: Copy + Default>(old: &mut [T; WARP], new: [T; WARP], mask: Mask) {
    *old = if mask == ALL {
        new
    } else {
        // With an `if`, the compiler selects between addresses and gathers.
        let kept = *old;
        per_lane(|lane| {
            std::hint::select_unpredictable(mask & (1 << lane) != 0, new[lane], kept[lane])
        })
    };
}
