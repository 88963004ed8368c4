//! Which element of a matrix each lane holds in each register, as on Hopper.

use super::Element;
use crate::lanes::{Values, WARP};

/// A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Dimensions {
    /// Reads a word such as `m16n8k16`.
    pub fn parse(word: &str) -> Option<Self> {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Self { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    }
}

/// An operand of a product. D lies as C does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    A,
    B,
    C,
}

/// A matrix spread over a warp. It is made of lines: the rows of A and C, and the columns of B.
pub struct Layout {
    pub element: Element,
    pub registers: usize,
    /// The elements in a line.
    length: usize,
    /// For each element of a lane, then each lane: its index when the lines are laid end to end.
    places: Vec<usize>,
}

impl Layout {
    fn new(
        element: Element,
        lines: usize,
        length: usize,
        place: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        let count = lines * length;
        let places =
            (0..count).map(|i| place(i % WARP, i / WARP)).map(|(line, at)| line * length + at);
        let registers = count / WARP / element.per_register();
        Self { element, registers, length, places: places.collect() }
    }

    /// The usual layout: tiles of eight lines, in which four lanes share each line.
    pub fn tiled(matrix: Matrix, Dimensions { m, n, k }: Dimensions, element: Element) -> Self {
        // The hardware's left factor has 16 rows, so it computes m8n32 as the transposed product.
        let transposed = n == 32;
        let (lines, length, run, paired) = match matrix {
            Matrix::A => (m, k, element.per_register(), m > 8),
            Matrix::B => (n, k, element.per_register(), transposed),
            Matrix::C => (m, n, 2, m > 8),
        };
        let tiled = move |lane: usize, index: usize, length: usize, paired: bool| {
            let tile = index / run;
            let stacked = 1 + usize::from(paired);
            let across = length / (4 * run);
            let line = 8 * (tile % stacked + tile / (stacked * across) * stacked) + lane / 4;
            (line, (tile / stacked % across * 4 + lane % 4) * run + index % run)
        };
        Self::new(element, lines, length, |lane, index| match matrix {
            Matrix::C if transposed => {
                let (column, row) = tiled(lane, index, m, true);
                (row, column)
            }
            _ => tiled(lane, index, length, paired),
        })
    }

    /// Volta's `m8n8k4`: four separate products, each in lanes `4q..4q + 4` and the four 16 above.
    /// A factor is `by_line` if a lane holds one line of it.
    pub fn quad_pairs(matrix: Matrix, element: Element, by_line: bool) -> Self {
        Self::new(element, 32, if matrix == Matrix::C { 8 } else { 4 }, |lane, index| {
            let (line, at) = match matrix {
                Matrix::C if element == Element::F32 => {
                    (lane & 1 | index & 2, index & 5 | lane & 2)
                }
                _ if by_line => (lane % 4, index),
                _ => (index, lane % 4),
            };
            (lane / 4 % 4 * 8 + lane / 16 * 4 + line, at)
        })
    }

    /// The line of one of a lane's elements, and its position in that line. A fragment with more
    /// registers than it needs repeats itself.
    pub fn place(&self, lane: usize, index: usize) -> (usize, usize) {
        let place = self.places[(index * WARP + lane) % self.places.len()];
        (place / self.length, place % self.length)
    }

    /// For each element of a lane: its register, its first bit there, and its place in each lane.
    fn fields(&self) -> impl Iterator<Item = (usize, usize, &[usize])> {
        let count = self.element.per_register();
        let bits = self.element.bits();
        self.places
            .chunks(WARP)
            .enumerate()
            .map(move |(i, places)| (i / count, i % count * bits, places))
    }

    /// The lines, end to end. Bits above an element's width are undefined.
    pub fn gather(&self, registers: &[Values]) -> Vec<u64> {
        let mut elements = vec![0; self.places.len()];
        for (register, shift, places) in self.fields() {
            for (&place, bits) in places.iter().zip(&registers[register]) {
                elements[place] = bits >> shift;
            }
        }
        elements
    }

    /// The reverse of [`Self::gather`], into registers that are zero.
    pub fn scatter(&self, elements: &[u64], registers: &mut [Values]) {
        for (register, shift, places) in self.fields() {
            for (&place, bits) in places.iter().zip(&mut registers[register]) {
                *bits |= elements[place] << shift;
            }
        }
    }
}
