//! The 16-bit floats in vector loops: they are computed as `f32`, and converted without branches.
//!
//! An `f32` has more than twice their precision, so a sum or a product may be rounded twice.

use std::marker::PhantomData;

use super::{Native, sum_error};
use crate::lanes::{LaneFn, LaneWork, Mask, Operands, SharedMemory, WARP, blend};

/// A 16-bit format.
pub trait Half: Send + Sync + 'static {
    /// The number that the bits stand for.
    fn widen(half: u16) -> f32;
    /// Rounds to nearest even.
    fn narrow(value: f32) -> u16;
    /// `a * b + c` on widened numbers, rounded to odd.
    fn fused(a: f32, b: f32, c: f32) -> f32;
}

/// `f16`.
pub struct Ieee;
/// `bf16`.
pub struct Brain;

/// 2^112: the ratio of the smallest normal `f16` to the smallest normal `f32`.
const BIAS: f32 = f32::from_bits((127 + 112) << 23);
/// `f16` subnormals are as far apart as the `f32`s just above this, so adding it rounds to them.
const SUBNORMAL_GRID: f32 = 0.5;
const NAN: u16 = 0x7fff;

impl Half for Ieee {
    #[inline(always)]
    fn widen(half: u16) -> f32 {
        let sign = u32::from(half) & 0x8000;
        let magnitude = u32::from(half) & 0x7fff;
        let bits = if magnitude < 0x400 {
            (f32::from_bits(SUBNORMAL_GRID.to_bits() + magnitude) - SUBNORMAL_GRID).to_bits()
        } else {
            (magnitude << 13) + (if magnitude < 0x7c00 { 112 << 23 } else { 224 << 23 })
        };
        f32::from_bits(sign << 16 | bits)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        let bits = value.abs().to_bits();
        let magnitude = if value.abs() < f32::MIN_POSITIVE * BIAS {
            (value.abs() + SUBNORMAL_GRID).to_bits() - SUBNORMAL_GRID.to_bits()
        } else {
            ((bits + 0xfff + (bits >> 13 & 1) - (112 << 23)) >> 13).min(0x7c00)
        };
        if value.is_nan() { NAN } else { (value.to_bits() >> 16 & 0x8000 | magnitude) as u16 }
    }

    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32) -> f32 {
        // The product is exact.
        let product = a * b;
        let sum = product + c;
        let error = sum_error(product, c);
        to_odd(sum, error < 0.0, error > 0.0)
    }
}

impl Half for Brain {
    #[inline(always)]
    fn widen(half: u16) -> f32 {
        f32::from_bits(u32::from(half) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        let bits = value.to_bits();
        if value.is_nan() {
            NAN
        } else {
            (bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16
        }
    }

    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32) -> f32 {
        // The product may be out of the range of `f32`.
        let product = f64::from(a) * f64::from(b);
        let sum = product + f64::from(c);
        let error = (sum - f64::from(sum as f32)) + sum_error(product, c.into());
        to_odd(sum as f32, error < 0.0, error > 0.0)
    }
}

/// Turns a result that was rounded to nearest into one rounded to odd, given on which side of it the
/// true one lies.
#[inline(always)]
pub fn to_odd(nearest: f32, is_below: bool, is_above: bool) -> f32 {
    let is_nearer_zero = if nearest.is_sign_negative() { is_above } else { is_below };
    let truncated = nearest.to_bits().wrapping_sub(is_nearer_zero.into());
    f32::from_bits(truncated | u32::from(is_below | is_above))
}

/// The arithmetic that has a vector loop.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Fused,
    Smaller,
    Larger,
}

impl Arithmetic {
    /// On one number in each lane, or on a pair.
    pub fn on<H: Half>(self, is_pair: bool) -> LaneFn {
        macro_rules! work {
            ($function:expr) => {
                LaneFn::vector(Halves { is_pair, function: $function, format: PhantomData::<H> })
            };
        }
        match self {
            Self::Add => work!(|a: f32, b: f32, _| a + b),
            Self::Subtract => work!(|a: f32, b: f32, _| a - b),
            Self::Multiply => work!(|a: f32, b: f32, _| a * b),
            Self::Fused => work!(H::fused),
            Self::Smaller => work!(|a: f32, b, _| a.smaller(b)),
            Self::Larger => work!(|a: f32, b, _| a.larger(b)),
        }
    }
}

struct Halves<H, F> {
    is_pair: bool,
    function: F,
    format: PhantomData<H>,
}

impl<H: Half, F: Fn(f32, f32, f32) -> f32 + Send + Sync + 'static> LaneWork for Halves<H, F> {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
        let (a, b, c) = (operands.narrow(1), operands.narrow(2), operands.narrow(3));
        let mut results = [0; WARP];
        for half in 0..=u32::from(self.is_pair) {
            for (lane, result) in results.iter_mut().enumerate() {
                let of = |row: &[u32; WARP]| H::widen((row[lane] >> (16 * half)) as u16);
                let value = (self.function)(of(a), of(b), of(c));
                *result |= u32::from(H::narrow(value)) << (16 * half);
            }
        }
        blend(operands.narrow_mut(0), results, mask);
    }
}
