//! What the lanes of one access move, a *cell* of 1 to 32 bytes each, and its way to and from rows.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use warpstep_isa::lanes::{Mask, Rows, WARP, per_lane};
use warpstep_isa::{Extension, Type};

/// One lane's bytes.
pub trait Cell: Pod + Default {
    /// A row for each of its 32-bit words. A smaller cell is one word.
    type Words: Columns<u32>;
    /// The same for 64-bit values.
    type Doubles: Columns<u64>;
}

/// A few rows, each with one part of every lane's cell.
pub trait Columns<P>: Pod + AsRef<[[P; WARP]]> + AsMut<[[P; WARP]]> {}

impl<P: Pod, const COUNT: usize> Columns<P> for [[P; WARP]; COUNT] {}

macro_rules! cells {
    ($($cell:ty),*) => {$(
        impl Cell for $cell {
            type Words = [[u32; WARP]; size_of::<$cell>().div_ceil(4)];
            type Doubles = [[u64; WARP]; size_of::<$cell>() / 8];
        }
    )*};
}

cells!(u8, u16, u32, u64, [u64; 2], [u64; 4]);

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

impl Registers<'_> {
    #[inline(always)]
    pub fn write<T: Cell>(self, rows: &mut Rows<'_>, cells: &[T; WARP], lanes: Mask) {
        let Self { slots, ty } = self;
        if size_of::<T>() >= 8 && ty.is_wide() {
            for (index, column) in columns::<T, u64, T::Doubles>(cells).as_ref().iter().enumerate()
            {
                rows.set_wide(slots[index], *column, lanes);
            }
            return;
        }
        let words = words_of(cells);
        let words = words.as_ref();
        if size_of::<T>() >= 4 && ty.bits() == 32 {
            for (index, word) in words.iter().enumerate() {
                rows.set_narrow(slots[index], *word, lanes);
            }
            return;
        }
        let extension = Extension::of(ty);
        for (index, &slot) in slots.iter().enumerate() {
            let bit = if size_of::<T>() == 1 { 0 } else { index * ty.bits() as usize };
            let word = &words[bit / 32 % words.len()];
            rows.set_narrow(
                slot,
                per_lane(|lane| extension.apply(word[lane] >> (bit % 32))),
                lanes,
            );
        }
    }

    #[inline(always)]
    pub fn read<T: Cell>(self, rows: &Rows<'_>) -> [T; WARP] {
        let Self { slots, ty } = self;
        if size_of::<T>() >= 8 && ty.is_wide() {
            let mut doubles = T::Doubles::zeroed();
            for (index, column) in doubles.as_mut().iter_mut().enumerate() {
                *column = *rows.wide(slots[index]);
            }
            return interleave(&doubles);
        }
        let mut words = T::Words::zeroed();
        if ty.bytes() as usize == size_of::<T>().min(4) {
            for (index, word) in words.as_mut().iter_mut().enumerate() {
                *word = *rows.narrow(slots[index]);
            }
            return from_words(&words);
        }
        let kept = ty.truncate(u64::MAX) as u32;
        for (index, &slot) in slots.iter().enumerate() {
            let bit = index * ty.bits() as usize;
            let word = &mut words.as_mut()[bit / 32];
            let row = rows.narrow(slot);
            *word = per_lane(|lane| word[lane] | (row[lane] & kept) << (bit % 32));
        }
        from_words(&words)
    }
}

#[inline(always)]
pub fn words_of<T: Cell>(cells: &[T; WARP]) -> T::Words {
    let mut words = T::Words::zeroed();
    match size_of::<T>() {
        1 => words.as_mut()[0] = per_lane(|lane| cast_slice::<T, u8>(cells)[lane].into()),
        2 => words.as_mut()[0] = per_lane(|lane| cast_slice::<T, u16>(cells)[lane].into()),
        _ => return columns(cells),
    }
    words
}

#[inline(always)]
pub fn from_words<T: Cell>(words: &T::Words) -> [T; WARP] {
    let first = &words.as_ref()[0];
    match size_of::<T>() {
        1 => pod_read_unaligned(&per_lane(|lane| first[lane] as u8)),
        2 => pod_read_unaligned(cast_slice(&per_lane(|lane| first[lane] as u16))),
        _ => interleave(words),
    }
}

/// The lanes must be the outer loop for it to be vectorised.
#[inline(always)]
fn columns<T: Cell, P: Pod, C: Columns<P>>(cells: &[T; WARP]) -> C {
    let count = size_of::<T>() / size_of::<P>();
    let parts: &[P] = cast_slice(cells);
    let mut columns = C::zeroed();
    for lane in 0..WARP {
        for index in 0..count {
            columns.as_mut()[index][lane] = parts[lane * count + index];
        }
    }
    columns
}

/// The inverse of [`columns`].
#[inline(always)]
fn interleave<T: Cell, P: Pod>(columns: &impl Columns<P>) -> [T; WARP] {
    let count = size_of::<T>() / size_of::<P>();
    let mut cells = [T::default(); WARP];
    let parts: &mut [P] = cast_slice_mut(&mut cells);
    for lane in 0..WARP {
        for index in 0..count {
            parts[lane * count + index] = columns.as_ref()[index][lane];
        }
    }
    cells
}
