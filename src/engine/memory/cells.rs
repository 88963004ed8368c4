//! What the lanes of one access move, a *cell* of 1 to 32 bytes each, and its way to and from rows.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use warpstep_isa::lanes::{Mask, Rows, WARP, per_lane};
use warpstep_isa::{Extension, Type};

/// One lane's bytes.
pub trait Cell: Pod + Default {}

impl<T: Pod + Default> Cell for T {}

/// Runs `$body` with the [`Cell`] of `$bytes` bytes as the type `$name`.
macro_rules! with_cell {
    ($bytes:expr, $name:ident => $body:expr) => {
        with_cell!($bytes, $name => $body; 4 => u32, 1 => u8, 2 => u16, 8 => u64, 16 => [u64; 2], _ => [u64; 4])
    };
    ($bytes:expr, $name:ident => $body:expr; $($size:pat_param => $cell:ty),*) => {
        match $bytes {
            $($size => {
                type $name = $cell;
                $body
            })*
        }
    };
}
pub(in crate::engine) use with_cell;

/// The registers that a cell is split among, from its low end.
#[derive(Clone, Copy)]
pub struct Registers<'a> {
    pub slots: &'a [u32],
    pub ty: Type,
}

/// The most 32-bit words that a cell has.
pub const WORDS: usize = 8;

impl Registers<'_> {
    #[inline(always)]
    pub fn write<T: Cell>(self, rows: &mut Rows<'_>, cells: &[T; WARP], lanes: Mask) {
        let Self { slots, ty } = self;
        let size = size_of::<T>();
        if size >= 8 && ty.is_wide() {
            let columns = columns::<T, u64, { WORDS / 2 }>(cells);
            for (&slot, column) in slots.iter().zip(&columns[..size / 8]) {
                rows.set_wide(slot, *column, lanes);
            }
            return;
        }
        let extension = Extension::of(ty);
        let words = &words_of(cells)[..size.div_ceil(4)];
        for (index, &slot) in slots.iter().enumerate() {
            let bit = index as u32 * ty.bits();
            let word = &words[bit as usize / 32];
            rows.set_narrow(slot, per_lane(|lane| extension.apply(word[lane] >> (bit % 32))), lanes);
        }
    }

    #[inline(always)]
    pub fn read<T: Cell>(self, rows: &Rows<'_>) -> [T; WARP] {
        let Self { slots, ty } = self;
        let size = size_of::<T>();
        if size >= 8 && ty.is_wide() {
            let mut columns = [rows.wide(slots[0]); WORDS / 2];
            for index in 1..size / 8 {
                columns[index] = rows.wide(slots[index]);
            }
            return interleave(columns);
        } else if ty.bytes() as usize == size.min(4) {
            let mut words = [rows.narrow(slots[0]); WORDS];
            for index in 1..size / 4 {
                words[index] = rows.narrow(slots[index]);
            }
            return from_words(words);
        }
        let kept = ty.truncate(u64::MAX) as u32;
        let mut words = [[0; WARP]; WORDS];
        for (index, &slot) in slots.iter().enumerate() {
            let bit = index as u32 * ty.bits();
            let word = &mut words[bit as usize / 32 % size.div_ceil(4)];
            let row = rows.narrow(slot);
            *word = per_lane(|lane| word[lane] | (row[lane] & kept) << (bit % 32));
        }
        from_words(words.each_ref())
    }
}

/// Each word of the cells, for all lanes. A smaller cell is one word.
#[inline(always)]
pub fn words_of<T: Cell>(cells: &[T; WARP]) -> [[u32; WARP]; WORDS] {
    let mut words = [[0; WARP]; WORDS];
    match size_of::<T>() {
        1 => words[0] = per_lane(|lane| cast_slice::<T, u8>(cells)[lane].into()),
        2 => words[0] = per_lane(|lane| cast_slice::<T, u16>(cells)[lane].into()),
        _ => return columns(cells),
    }
    words
}

/// The inverse of [`words_of`].
#[inline(always)]
pub fn from_words<T: Cell>(words: [&[u32; WARP]; WORDS]) -> [T; WARP] {
    let mut cells = [T::default(); WARP];
    match size_of::<T>() {
        1 => cast_slice_mut(&mut cells).copy_from_slice(&per_lane(|lane| words[0][lane] as u8)),
        2 => cast_slice_mut(&mut cells).copy_from_slice(&per_lane(|lane| words[0][lane] as u16)),
        _ => return interleave(words),
    }
    cells
}

/// Each part of the cells, for all lanes. The lanes must be the outer loop for it to be vectorised.
#[inline(always)]
fn columns<T: Cell, P: Cell, const MOST: usize>(cells: &[T; WARP]) -> [[P; WARP]; MOST] {
    let count = size_of::<T>() / size_of::<P>();
    let parts: &[P] = cast_slice(cells);
    let mut columns = [[P::default(); WARP]; MOST];
    for lane in 0..WARP {
        for index in 0..count {
            columns[index][lane] = parts[lane * count + index];
        }
    }
    columns
}

/// The inverse of [`columns`].
#[inline(always)]
fn interleave<T: Cell, P: Cell, const MOST: usize>(columns: [&[P; WARP]; MOST]) -> [T; WARP] {
    let count = size_of::<T>() / size_of::<P>();
    let mut cells = [T::default(); WARP];
    let parts: &mut [P] = cast_slice_mut(&mut cells);
    for lane in 0..WARP {
        for index in 0..count {
            parts[lane * count + index] = columns[index][lane];
        }
    }
    cells
}
