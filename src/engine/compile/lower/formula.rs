//! An integer that is a function of the thread, plus a multiple of each of the block's coordinates.

use std::rc::Rc;

use warpstep_isa::lanes::{Values, per_lane};
use warpstep_isa::{Kind, Type};

/// The arithmetic wraps round at 64 bits. Bits above the value's own width mean nothing.
#[derive(Clone)]
pub struct Formula {
    /// By warp.
    pub first_block: Rc<[Values]>,
    pub strides: [u64; 3],
}

impl Formula {
    fn map(&self, value: impl Fn(u64) -> u64, stride: impl Fn(u64) -> u64) -> Self {
        let first_block = self.first_block.iter().map(|warp| warp.map(&value)).collect();
        Self { first_block, strides: self.strides.map(stride) }
    }

    pub fn times(&self, factor: u64) -> Self {
        self.map(|value| value.wrapping_mul(factor), |stride| stride.wrapping_mul(factor))
    }

    pub fn plus(&self, other: &Self) -> Self {
        let warps = self.first_block.iter().zip(other.first_block.iter());
        Self {
            first_block: warps
                .map(|(a, b)| per_lane(|lane| a[lane].wrapping_add(b[lane])))
                .collect(),
            strides: [0, 1, 2].map(|axis| self.strides[axis].wrapping_add(other.strides[axis])),
        }
    }

    fn values(&self) -> impl Iterator<Item = u64> + Clone {
        self.first_block.iter().flatten().copied()
    }

    /// Its value, if that is the same for the whole launch.
    pub fn constant(&self) -> Option<u64> {
        let first = self.first_block[0][0];
        (self.strides == [0; 3] && self.values().all(|value| value == first)).then_some(first)
    }

    /// As a 64-bit number, unless a 32-bit one wraps round somewhere in the grid.
    pub fn extended(&self, ty: Type, grid: [u32; 3]) -> Option<Self> {
        if ty.is_wide() {
            return Some(self.clone());
        }
        let formula = self.map(|value| ty.extend(value), |stride| Type::S32.extend(stride));
        let values = formula.values().map(|value| i128::from(value as i64));
        let reaches = [0, 1, 2]
            .map(|axis| i128::from(formula.strides[axis] as i64) * i128::from(grid[axis] - 1));
        let least = values.clone().min()? + reaches.iter().filter(|it| **it < 0).sum::<i128>();
        let most = values.max()? + reaches.iter().filter(|it| **it > 0).sum::<i128>();
        let lowest = if ty.kind() == Kind::Signed { i32::MIN.into() } else { 0 };
        (least >= lowest && most <= lowest + i128::from(u32::MAX)).then_some(formula)
    }

    /// The bitwise or, if `other` only has bits below those that a block changes.
    pub fn or(&self, other: &Self, ty: Type) -> Option<Self> {
        let changing = self.strides.iter().map(|stride| stride.trailing_zeros()).min()?;
        let is_below = |value: u64| ty.truncate(value).unbounded_shr(changing) == 0;
        (other.strides == [0; 3] && other.values().all(is_below)).then_some(())?;
        let warps = self.first_block.iter().zip(other.first_block.iter());
        let first_block = warps.map(|(a, b)| per_lane(|lane| a[lane] | b[lane])).collect();
        Some(Self { first_block, strides: self.strides })
    }
}
