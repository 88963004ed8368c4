//! Floating-point formats and rounding, without touching the host's rounding mode.
//!
//! A format narrower than `f64` is computed in `f64`, rounded to odd where that is inexact, and
//! then rounded once by [`Format::round`]. Directed `f64` arithmetic is in [`double`].

pub mod double;
pub mod estimate;
pub mod half;
#[cfg(test)]
mod tests;

use std::ops::{Add, Sub};

use crate::Type;

/// `value` rounded to the nearest `ty`, which is `f16`, `bf16`, `f32` or `f64`; `tf32` is `f32`.
pub fn float_bits(value: f64, ty: Type) -> u64 {
    match Format::of(ty) {
        Format::F64 => value.to_bits(),
        format => format.round(value, Rounding::Nearest),
    }
}

/// The number that the low bits stand for in one of the types of [`float_bits`].
pub fn float_value(bits: u64, ty: Type) -> f64 {
    Format::of(ty).value(bits)
}

/// Where an inexact result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const TO_FLOAT: &[(&str, Self)] =
        &[("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub const TO_INTEGER: &[(&str, Self)] =
        &[("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether it never makes a number of this sign larger in magnitude.
    fn truncates(self, negative: bool) -> bool {
        self == Self::Zero || self == if negative { Self::Up } else { Self::Down }
    }
}

/// A binary floating-point format, by the widths of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

impl Format {
    /// It has no infinity: the top exponent holds numbers, and one NaN.
    pub const E4M3: Self = Self { exponent: 4, fraction: 3 };
    pub const E5M2: Self = Self { exponent: 5, fraction: 2 };
    pub const F16: Self = Self { exponent: 5, fraction: 10 };
    pub const BF16: Self = Self { exponent: 8, fraction: 7 };
    /// The top 19 bits of an `f32`.
    pub const TF32: Self = Self { exponent: 8, fraction: 10 };
    pub const F32: Self = Self { exponent: 8, fraction: 23 };
    pub const F64: Self = Self { exponent: 11, fraction: 52 };

    /// The format of a type's elements. Other types count as the float of their width.
    pub fn of(ty: Type) -> Self {
        match ty.element() {
            Type::E4m3x2 => Self::E4M3,
            Type::E5m2x2 => Self::E5M2,
            Type::Bf16 => Self::BF16,
            other => match other.bits() {
                64 => Self::F64,
                32 => Self::F32,
                _ => Self::F16,
            },
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that the GPU makes.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    /// The exponent of the smallest normal number.
    pub fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }

    /// The bits of the largest finite number.
    fn largest(self) -> u64 {
        self.sign() - 1 - if self == Self::E4M3 { 1 } else { 1 << self.fraction }
    }

    fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// Whether the number is zero or subnormal.
    pub fn is_tiny(self, bits: u64) -> bool {
        self.magnitude(bits) >> self.fraction == 0
    }

    /// Replaces a subnormal by the zero of its sign, if `ftz`.
    pub fn flush(self, bits: u64, ftz: bool) -> u64 {
        if ftz && self.is_tiny(bits) { bits & self.sign() } else { bits }
    }

    /// The number that the low bits stand for.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = self.magnitude(bits);
        let value = if magnitude <= self.largest() {
            let steps = (magnitude >> self.fraction).saturating_sub(1);
            let exponent = steps as i32 + self.min_exponent() - self.fraction as i32;
            (magnitude - (steps << self.fraction)) as f64 * power_of_two(exponent)
        } else if magnitude == self.largest() + 1 && self != Self::E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// Rounds a number into this format.
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_nan() {
            return self.nan();
        }
        let negative = value.is_sign_negative();
        if value.is_infinite() {
            return self.signed(negative, self.largest() + 1);
        }
        let magnitude = value.abs().to_bits();
        let steps = (magnitude >> 52).saturating_sub(1);
        self.encode(negative, magnitude - (steps << 52), steps as i32 - 1074, rounding)
    }

    /// Like [`Self::round`], but gives the largest finite number for anything beyond it.
    pub fn round_finite(self, value: f64, rounding: Rounding) -> u64 {
        let limit = self.value(self.largest());
        self.round(value.clamp(-limit, limit), rounding)
    }

    /// Rounds `±significand * 2^exponent` into this format.
    pub fn encode(
        self,
        negative: bool,
        significand: u64,
        exponent: i32,
        rounding: Rounding,
    ) -> u64 {
        let Some(top) = significand.checked_ilog2() else { return self.signed(negative, 0) };
        let binade = (exponent + top as i32).max(self.min_exponent());
        let dropped = binade - self.fraction as i32 - exponent;
        // Fixed point with 64 bits after the last kept one. Below 2^-1 only "not zero" matters.
        let fixed = if dropped > 64 { 1 } else { u128::from(significand) << (64 - dropped) };
        let kept = (fixed >> 64) as u64;
        let rest = fixed as u64;
        let half = 1 << 63;
        let up = match rounding {
            Rounding::Nearest => rest > half || (rest == half && kept & 1 == 1),
            Rounding::NearestAway => rest >= half,
            directed => rest != 0 && !directed.truncates(negative),
        };
        let steps = (binade - self.min_exponent()) as u64;
        let limit = self.largest() + u64::from(!rounding.truncates(negative));
        self.signed(negative, ((steps << self.fraction) + kept + u64::from(up)).min(limit))
    }

    fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { magnitude | self.sign() } else { magnitude }
    }
}

/// 1.5 * 2^52. Adding it rounds an `f64` to an integer, and moves that into the low bits.
pub const INTEGER_GRID: f64 = (3u64 << 51) as f64;

/// `2^exponent`, which must be a normal `f64`.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// What rounding takes from `a + b`, exactly.
#[inline(always)]
pub fn sum_error<T: Copy + Add<Output = T> + Sub<Output = T>>(a: T, b: T) -> T {
    let sum = a + b;
    let from_b = sum - a;
    (a - (sum - from_b)) + (b - from_b)
}

/// `a + b` rounded to odd, so that rounding it again to a narrower format is as if done once.
pub fn sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    if sum == 0.0 && rounding == Rounding::Down {
        return -(-a - b);
    }
    let error = sum_error(a, b);
    if !sum.is_finite() || error == 0.0 || sum.to_bits() & 1 == 1 {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

/// The modifiers that shape a floating-point result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub rounding: Rounding,
    /// Subnormals count as zero.
    pub ftz: bool,
    /// The result is clamped to [0, 1], and NaN is 0.
    pub sat: bool,
    /// A negative result is 0.
    pub relu: bool,
}

impl Mode {
    pub const PLAIN: Self =
        Self { rounding: Rounding::Nearest, ftz: false, sat: false, relu: false };
    pub const FTZ: Self = Self { ftz: true, ..Self::PLAIN };

    pub fn read(self, format: Format, bits: u64) -> f64 {
        format.value(format.flush(bits, self.ftz))
    }

    pub fn clamp(self, value: f64) -> f64 {
        if self.sat {
            if value > 0.0 { value.min(1.0) } else { 0.0 }
        } else if self.relu && value <= 0.0 {
            0.0
        } else {
            value
        }
    }

    pub fn write(self, format: Format, value: f64) -> u64 {
        let value = self.clamp(value);
        // The GPU flushes what is tiny after rounding to full precision, which doubling allows.
        let flushes = self.ftz
            && format.is_tiny(format.magnitude(format.round(2.0 * value, self.rounding)) >> 1);
        format.round(if flushes { 0f64.copysign(value) } else { value }, self.rounding)
    }

    /// Applies `function` to values of `ty`, or to each half of them.
    pub fn apply<const N: usize>(
        self,
        ty: Type,
        inputs: [u64; N],
        function: impl Fn([f64; N]) -> f64,
    ) -> u64 {
        let format = Format::of(ty);
        ty.elementwise(inputs, |bits| {
            self.write(format, function(bits.map(|bits| self.read(format, bits))))
        })
    }
}

/// A host float, with what vector loops need of it.
pub trait Native: Copy + PartialOrd {
    /// Replaces any NaN by the GPU's, since hosts differ in theirs.
    fn canonical(self) -> Self;
    /// Replaces a subnormal by the zero of its sign.
    fn flushed(self) -> Self;
    /// The smaller number, where -0 is less than +0 and a NaN loses.
    fn smaller(self, other: Self) -> Self;
    /// The larger number, likewise.
    fn larger(self, other: Self) -> Self;
}

macro_rules! native {
    ($($ty:ident $nan:literal,)*) => {$(
        impl Native for $ty {
            #[inline(always)]
            fn canonical(self) -> Self {
                Self::from_bits(if self.is_nan() { $nan } else { self.to_bits() })
            }

            #[inline(always)]
            fn flushed(self) -> Self {
                if self.abs() < Self::MIN_POSITIVE { (0.0 as Self).copysign(self) } else { self }
            }

            #[inline(always)]
            fn smaller(self, other: Self) -> Self {
                let tie = Self::from_bits(self.to_bits() | other.to_bits());
                let winner = if (self < other) | other.is_nan() { self } else { other };
                if self == other { tie } else { winner.canonical() }
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                let tie = Self::from_bits(self.to_bits() & other.to_bits());
                let winner = if (self > other) | other.is_nan() { self } else { other };
                if self == other { tie } else { winner.canonical() }
            }
        }
    )*};
}

native! {
    f32 0x7fff_ffff,
    f64 0xfff8_0000_0000_0000,
}
