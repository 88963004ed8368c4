//! The elements of a matrix product, summed as Hopper's tensor cores do, eight in a row at a time.

use super::Element;
use crate::Type;
use crate::float::half::{Brain, Half, Ieee, to_odd};
use crate::float::{Format, Native, Rounding, double, power_of_two};
use crate::types::field;

/// Every shape's width is a multiple of this.
pub const COLUMNS: usize = 8;

/// `value(column)` for each.
#[inline(always)]
pub fn per_column<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; COLUMNS] {
    let mut values = [T::default(); COLUMNS];
    for (column, slot) in values.iter_mut().enumerate() {
        *slot = value(column);
    }
    values
}

/// Elements of a factor, decoded once for all the sums that they take part in.
#[derive(Clone, Copy, Default)]
pub struct Factors {
    values: [f64; COLUMNS],
    /// As encoded, so that of a subnormal is the smallest normal one.
    exponents: [i32; COLUMNS],
}

impl Factors {
    #[inline(always)]
    fn new(format: Format, values: [f64; COLUMNS]) -> Self {
        let least = format.min_exponent();
        let exponents = per_column(|at| {
            let exponent = (values[at].abs().to_bits() >> 52) as i32 - 1023;
            if values[at] == 0.0 { ABSENT } else { exponent.max(least) }
        });
        Self { values, exponents }
    }
}

/// The exponent of a zero, which takes no part in the alignment.
const ABSENT: i32 = -1000;
/// The bits that the adder keeps below the largest exponent.
const FRACTION_BITS: i32 = 25;
/// The adder aligns to no lower exponent than this.
const LOWEST_EXPONENT: i32 = -133;
/// Only an infinity or a NaN has a higher one than this.
const HIGHEST_EXPONENT: i32 = 256;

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

/// A row of A and some columns of B.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Which of the elements in `left` are the row's.
    pub row: usize,
    pub left: &'a [Factors],
    pub right: &'a [Factors],
}

impl Terms<'_> {
    /// The products at one position along the row.
    #[inline(always)]
    fn at(self, k: usize) -> Factors {
        let (left, right) = (&self.left[k], &self.right[k]);
        let row = self.row % COLUMNS;
        Factors {
            values: per_column(|at| left.values[row] * right.values[at]),
            exponents: per_column(|at| left.exponents[row] + right.exponents[at]),
        }
    }

    /// Takes the pairs of factors into each column's sum, one after another.
    #[inline(always)]
    fn fold<T: Copy + Default>(
        self,
        mut sums: [T; COLUMNS],
        step: impl Fn(T, f64, f64) -> T,
    ) -> [T; COLUMNS] {
        for (left, right) in self.left.iter().zip(self.right) {
            sums =
                per_column(|at| step(sums[at], left.values[self.row % COLUMNS], right.values[at]));
        }
        sums
    }
}

#[inline(always)]
pub fn decode(element: Element, bits: [u64; COLUMNS]) -> Factors {
    match element {
        Element::Integer { bits: width, signed } => Factors {
            values: per_column(|at| field(bits[at], width, signed) as f64),
            exponents: [0; COLUMNS],
        },
        Element::Float(Format::TF32) => {
            Factors::new(Format::TF32, values(Format::F32, per_column(|at| bits[at] >> 13 << 13)))
        }
        Element::Float(format @ (Format::E4M3 | Format::E5M2)) => {
            Factors::new(Format::F16, values(format, bits))
        }
        Element::Float(format) => Factors::new(format, values(format, bits)),
    }
}

#[inline(always)]
fn values(format: Format, bits: [u64; COLUMNS]) -> [f64; COLUMNS] {
    match format {
        Format::F32 => per_column(|at| f32::from_bits(bits[at] as u32).into()),
        Format::F16 => per_column(|at| Ieee::widen(bits[at] as u16).into()),
        Format::BF16 => per_column(|at| Brain::widen(bits[at] as u16).into()),
        _ => bits.map(|bits| format.value(bits)),
    }
}

/// Rounds to the nearest `f32` or `f16`.
#[inline(always)]
fn nearest(format: Format, values: [f64; COLUMNS]) -> [u64; COLUMNS] {
    let singles = per_column(|at| values[at] as f32);
    if format == Format::F32 {
        return per_column(|at| singles[at].canonical().to_bits().into());
    }
    per_column(|at| {
        let rounded = f64::from(singles[at]);
        Ieee::narrow(to_odd(singles[at], values[at] < rounded, values[at] > rounded)).into()
    })
}

impl Dot {
    /// The bits of `row . column + accumulator`, for each column.
    #[inline(always)]
    pub fn sums(self, terms: Terms<'_>, accumulators: [u64; COLUMNS]) -> [u64; COLUMNS] {
        let length = terms.left.len();
        match self {
            Self::Fused { block, c, d } => {
                let inner = if c == d { d } else { Format::F32 };
                let mut sums = values(c, accumulators);
                for start in (0..length).step_by(block) {
                    sums = fused(terms, start..length.min(start + block), sums, inner);
                }
                nearest(d, sums)
            }
            Self::Widened(format) => {
                let mut sums = [0.0; COLUMNS];
                for half in 0..2 {
                    sums = fused(terms, (0..length).filter(|k| k / 2 % 2 == half), sums, format);
                }
                let accumulators = values(format, accumulators);
                nearest(format, per_column(|at| sums[at] + accumulators[at]))
            }
            Self::Single { c, d } => {
                let zero = if d == Format::F16 { -0.0 } else { 0.0 };
                let sums =
                    terms.fold([zero; COLUMNS], |sum, a, b| (a as f32).mul_add(b as f32, sum));
                let accumulators = values(c, accumulators);
                nearest(d, per_column(|at| (sums[at] + accumulators[at] as f32).into()))
            }
            Self::Double(rounding) => {
                let sums =
                    terms.fold(accumulators.map(f64::from_bits), |sum, a, b| match rounding {
                        Rounding::Nearest => a.mul_add(b, sum),
                        _ => double::fma(a, b, sum, rounding),
                    });
                per_column(|at| sums[at].canonical().to_bits())
            }
            Self::Integer { saturates, xor } => {
                let sums = terms.fold([0.0; COLUMNS], |sum, a, b| {
                    sum + if xor { (a - b).abs() } else { a * b }
                });
                per_column(|at| {
                    let sum = Type::S32.integer(accumulators[at]) + i128::from(sums[at] as i64);
                    Type::U32.truncate(if saturates { Type::S32.saturate(sum) } else { sum } as u64)
                })
            }
        }
    }
}

/// Aligns exact products and the accumulator to the largest exponent among them, cuts each off,
/// adds them exactly, and rounds once: to zero for `f32`, and to nearest for `f16`.
#[inline(always)]
fn fused(
    terms: Terms<'_>,
    positions: impl Iterator<Item = usize> + Clone,
    accumulators: [f64; COLUMNS],
    format: Format,
) -> [f64; COLUMNS] {
    let mut tops = Factors::new(format, accumulators).exponents;
    for k in positions.clone() {
        let exponents = terms.at(k).exponents;
        tops = per_column(|at| tops[at].max(exponents[at]));
    }
    let scales = per_column(|at| {
        power_of_two(FRACTION_BITS - tops[at].clamp(LOWEST_EXPONENT, HIGHEST_EXPONENT))
    });
    let mut sums = per_column(|at| (accumulators[at] * scales[at]).trunc());
    for k in positions {
        let products = terms.at(k).values;
        sums = per_column(|at| sums[at] + (products[at] * scales[at]).trunc());
    }
    let sums = per_column(|at| sums[at] / scales[at]);
    let rounded = match format {
        Format::F32 => per_column(|at| towards_zero(sums[at]).into()),
        _ => values(format, nearest(format, sums)),
    };
    // Adding zero makes a result that underflows positive.
    per_column(|at| rounded[at] + 0.0)
}

/// Unlike in IEEE arithmetic, what is too large becomes infinite.
#[inline(always)]
fn towards_zero(value: f64) -> f32 {
    let nearest = value as f32;
    let is_beyond = (f64::from(nearest).abs() > value.abs()) & (value.abs() < power_of_two(128));
    f32::from_bits(nearest.to_bits() - u32::from(is_beyond))
}
