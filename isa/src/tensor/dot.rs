//! One element of a matrix product, summed as Hopper's tensor cores do.

use super::Element;
use crate::Type;
use crate::float::{Format, Native, Rounding, double, power_of_two};
use crate::types::field;

/// An element of a factor, decoded once for all the sums that it takes part in.
#[derive(Clone, Copy, Default)]
pub struct Factor {
    value: f64,
    /// The exponent as encoded, so that of a subnormal is the smallest normal one.
    exponent: i32,
}

impl Factor {
    fn new(format: Format, value: f64) -> Self {
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        Self {
            value,
            exponent: if value == 0.0 { ABSENT } else { exponent.max(format.min_exponent()) },
        }
    }
}

/// The exponent of a zero, which takes no part in the alignment.
const ABSENT: i32 = -1000;
/// The bits that the adder keeps below the largest exponent.
const FRACTION_BITS: i32 = 25;
/// The adder aligns to no lower exponent than this.
const LOWEST_EXPONENT: i32 = -133;

/// How products are added to the accumulator.
#[derive(Clone, Copy)]
pub enum Dot {
    /// `block` products at a time in a fixed-point adder.
    Fused { block: usize, c: Format, d: Format },
    /// 8-bit floats, which Hopper widens and feeds to its 16-bit unit.
    Widened(Format),
    /// A chain of `fma.f32`, which is how Hopper runs Volta's shape.
    Single { c: Format, d: Format },
    /// A chain of `fma.f64`.
    Double(Rounding),
    /// Exact, and then wrapped or saturated. Single bits may be combined by `xor`.
    Integer { saturates: bool, xor: bool },
}

impl Dot {
    pub fn prepare(self, element: Element, elements: &[u64]) -> Vec<Factor> {
        let decode = |&bits: &u64| match element {
            Element::Integer { bits: width, signed } => {
                Factor { value: field(bits, width, signed) as f64, exponent: 0 }
            }
            Element::Float(Format::TF32) => {
                Factor::new(Format::TF32, Format::TF32.value(bits >> 13))
            }
            Element::Float(format @ (Format::E4M3 | Format::E5M2)) => {
                Factor::new(Format::F16, format.value(bits))
            }
            Element::Float(format) => Factor::new(format, format.value(bits)),
        };
        elements.iter().map(decode).collect()
    }

    /// The bits of `row . column + accumulator`.
    pub fn sum(self, row: &[Factor], column: &[Factor], accumulator: u64) -> u64 {
        let pairs = row.iter().zip(column);
        match self {
            Self::Fused { block, c, d } => {
                let inner = if c == d { d } else { Format::F32 };
                let blocks = row.chunks(block).zip(column.chunks(block));
                let sum = blocks
                    .fold(c.value(accumulator), |sum, (a, b)| fused(a.iter().zip(b), sum, inner));
                d.round(sum, Rounding::Nearest)
            }
            Self::Widened(format) => {
                let half = |which| {
                    pairs
                        .clone()
                        .enumerate()
                        .filter(move |(k, _)| k / 2 % 2 == which)
                        .map(|(_, pair)| pair)
                };
                let sum = fused(half(1), fused(half(0), 0.0, format), format);
                format.round(sum + format.value(accumulator), Rounding::Nearest)
            }
            Self::Single { c, d } => {
                let step =
                    |sum, (a, b): (&Factor, &Factor)| (a.value as f32).mul_add(b.value as f32, sum);
                let zero = if d == Format::F16 { -0.0 } else { 0.0 };
                let sum = pairs.fold(zero, step) + c.value(accumulator) as f32;
                d.round(sum.into(), Rounding::Nearest)
            }
            Self::Double(rounding) => {
                let step = |sum, (a, b): (&Factor, &Factor)| match rounding {
                    Rounding::Nearest => a.value.mul_add(b.value, sum),
                    _ => double::fma(a.value, b.value, sum, rounding),
                };
                pairs.fold(f64::from_bits(accumulator), step).canonical().to_bits()
            }
            Self::Integer { saturates, xor } => {
                let term = |(a, b): (&Factor, &Factor)| {
                    if xor { (a.value - b.value).abs() } else { a.value * b.value }
                };
                let sum = Type::S32.integer(accumulator)
                    + i128::from(pairs.map(term).sum::<f64>() as i64);
                Type::U32.truncate(if saturates { Type::S32.saturate(sum) } else { sum } as u64)
            }
        }
    }
}

/// Aligns exact products and the accumulator to the largest exponent among them, cuts each off,
/// adds them exactly, and rounds once: to zero for `f32`, and to nearest for `f16`.
fn fused<'a>(
    pairs: impl Iterator<Item = (&'a Factor, &'a Factor)> + Clone,
    accumulator: f64,
    format: Format,
) -> f64 {
    let products =
        pairs.map(|(a, b)| Factor { value: a.value * b.value, exponent: a.exponent + b.exponent });
    let terms = products.chain([Factor::new(format, accumulator)]);
    let (rough, top) = terms.clone().fold((0.0, LOWEST_EXPONENT), |(sum, top), term| {
        (sum + term.value, top.max(term.exponent))
    });
    if !f64::is_finite(rough) {
        return rough;
    }
    let scale = power_of_two(FRACTION_BITS - top);
    let sum = terms.map(|term| (term.value * scale) as i64).sum::<i64>() as f64 / scale;
    if sum.abs() >= power_of_two(128) {
        return sum * f64::INFINITY;
    }
    let rounding = if format == Format::F32 { Rounding::Zero } else { Rounding::Nearest };
    // Adding zero makes a result that underflows positive.
    format.value(format.round(sum, rounding)) + 0.0
}
