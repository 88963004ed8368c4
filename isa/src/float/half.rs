//! Conversions between `f16` and `f32` without branches, for vector loops.

use super::Native;

/// 2^112: the ratio of the two formats' smallest normal numbers.
const BIAS: f32 = f32::from_bits((127 + 112) << 23);
/// `f16` subnormals are as far apart as the `f32`s just above this, so adding it rounds to them.
const SUBNORMAL_GRID: f32 = 0.5;

#[inline(always)]
pub fn widen(half: u16) -> f32 {
    let sign = u32::from(half) & 0x8000;
    let magnitude = u32::from(half) & 0x7fff;
    let bits = if magnitude < 0x400 {
        (f32::from_bits(SUBNORMAL_GRID.to_bits() + magnitude) - SUBNORMAL_GRID).to_bits()
    } else {
        (magnitude << 13) + (if magnitude < 0x7c00 { 112 << 23 } else { 224 << 23 })
    };
    f32::from_bits(sign << 16 | bits).canonical()
}

/// Rounds to nearest even.
#[inline(always)]
pub fn narrow(value: f32) -> u16 {
    let bits = value.abs().to_bits();
    let magnitude = if value.abs() < f32::MIN_POSITIVE * BIAS {
        (value.abs() + SUBNORMAL_GRID).to_bits() - SUBNORMAL_GRID.to_bits()
    } else {
        ((bits + 0xfff + (bits >> 13 & 1) - (112 << 23)) >> 13).min(0x7c00)
    };
    if value.is_nan() { 0x7fff } else { (value.to_bits() >> 16 & 0x8000 | magnitude) as u16 }
}
