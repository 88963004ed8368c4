//! Tensor cores: where a matrix lies in a warp's registers, and how its products are summed.

mod dot;
mod layout;

pub use dot::Dot;
use dot::{COLUMNS, Factors, Terms, decode, per_column};
pub use layout::{Dimensions, Layout, Matrix};

use crate::float::Format;
use crate::lanes::{Values, WARP};
use crate::{Type, simd};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    Integer { bits: u32, signed: bool },
}

impl Element {
    pub const F16: Self = Self::Float(Format::F16);
    pub const F32: Self = Self::Float(Format::F32);
    pub const F64: Self = Self::Float(Format::F64);
    pub const S32: Self = Self::Integer { bits: 32, signed: true };
    pub const NAMES: &[(&str, Self)] = &[
        ("f16", Self::F16),
        ("bf16", Self::Float(Format::BF16)),
        ("tf32", Self::Float(Format::TF32)),
        ("f32", Self::F32),
        ("f64", Self::F64),
        ("e4m3", Self::Float(Format::E4M3)),
        ("e5m2", Self::Float(Format::E5M2)),
        ("s32", Self::S32),
        ("s8", Self::Integer { bits: 8, signed: true }),
        ("u8", Self::Integer { bits: 8, signed: false }),
        ("s4", Self::Integer { bits: 4, signed: true }),
        ("u4", Self::Integer { bits: 4, signed: false }),
        ("b1", Self::Integer { bits: 1, signed: false }),
    ];

    /// The bits that one element occupies.
    pub fn bits(self) -> usize {
        match self {
            Self::Float(format) => format.bits().next_power_of_two() as usize,
            Self::Integer { bits, .. } => bits as usize,
        }
    }

    pub fn per_register(self) -> usize {
        32usize.div_ceil(self.bits())
    }

    /// The type of a register that holds such elements.
    pub fn register(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::S32 => Type::S32,
            _ => Type::B32,
        }
    }
}

/// `D = A * B + C`.
pub struct Product {
    /// The layouts of A, B, C and D.
    pub layouts: [Layout; 4],
    pub dimensions: Dimensions,
    pub dot: Dot,
}

impl Product {
    pub fn run(&self, reads: &[Values], writes: &mut [Values]) {
        simd::vectorized(Multiplying(self, reads, writes));
    }
}

struct Multiplying<'a>(&'a Product, &'a [Values], &'a mut [Values]);

impl simd::Work for Multiplying<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self(product, reads, writes) = self;
        let [a, b, c, d] = &product.layouts;
        let (a_registers, rest) = reads.split_at(a.registers);
        let (b_registers, c_registers) = rest.split_at(b.registers);
        let Dimensions { m, n, k } = product.dimensions;
        let rows = factors(a, a_registers, k);
        let columns = factors(b, b_registers, k);
        let mut sums = c.gather(c_registers);
        for (row, sums) in sums.chunks_mut(n).enumerate() {
            for (group, sums) in sums.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
                // Volta's shape has several products, whose lines lie one after another.
                let group = row / m * n / COLUMNS + group;
                let left = &rows[row / COLUMNS * k..][..k];
                let right = &columns[group * k..][..k];
                *sums = product.dot.sums(Terms { row, left, right }, *sums);
            }
        }
        writes.fill([0; WARP]);
        d.scatter(&sums, writes);
    }
}

/// For each group of lines of A or B, then each of the `k` positions along them: their elements.
#[inline(always)]
fn factors(layout: &Layout, registers: &[Values], k: usize) -> Vec<Factors> {
    let elements = layout.gather(registers);
    let mut factors = Vec::with_capacity(elements.len() / COLUMNS);
    for lines in elements.chunks(COLUMNS * k) {
        for at in 0..k {
            factors.push(decode(layout.element, per_column(|line| lines[line * k + at])));
        }
    }
    factors
}
