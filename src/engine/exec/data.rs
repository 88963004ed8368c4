//! How a short cut reaches the registers that an access loads into, or stores from.

use warpstep_isa::Extension;
use warpstep_isa::lanes::{Mask, Row, Rows, WARP, blend, per_lane};

use crate::engine::compile::memory_operation::MemoryOperation;
use crate::engine::memory::cells::Cell;

pub type Operands<'a> = warpstep_isa::operands::Operands<'a, 2>;
/// The operands.
pub const VALUE: usize = 0;
pub const ADDRESS: usize = 1;

/// The registers of an access, as the cells that it moves.
pub trait Data<T> {
    fn get(&mut self) -> [T; WARP];
    fn set(&mut self, cells: [T; WARP], lanes: Mask);
}

/// The one register of an access that is no vector, and how a value that is narrower is extended.
pub struct Scalar<'a>(Operands<'a>, Extension);

macro_rules! narrow_scalars {
    ($($cell:ty),*) => {$(
        impl Data<$cell> for Scalar<'_> {
            #[inline(always)]
            fn get(&mut self) -> [$cell; WARP] {
                let row = self.0.narrow(VALUE);
                per_lane(|lane| row[lane] as $cell)
            }

            #[inline(always)]
            fn set(&mut self, cells: [$cell; WARP], lanes: Mask) {
                let extend = |word| if <$cell>::BITS < 32 { self.1.apply(word) } else { word };
                let words = per_lane(|lane| extend(cells[lane].into()));
                blend(self.0.narrow_mut(VALUE), words, lanes);
            }
        }
    )*};
}

narrow_scalars!(u8, u16, u32);

impl Data<u64> for Scalar<'_> {
    #[inline(always)]
    fn get(&mut self) -> [u64; WARP] {
        *self.0.wide(VALUE)
    }

    #[inline(always)]
    fn set(&mut self, cells: [u64; WARP], lanes: Mask) {
        blend(self.0.wide_mut(VALUE), cells, lanes);
    }
}

/// A cell that fits one register.
pub trait Single: Cell {
    fn data(operation: &MemoryOperation, rows: &mut [Row]) -> Option<impl Data<Self>>;
}

impl<T: Cell> Single for T
where
    for<'a> Scalar<'a>: Data<T>,
{
    #[inline(always)]
    fn data(operation: &MemoryOperation, rows: &mut [Row]) -> Option<impl Data<T>> {
        Some(Scalar(operation.places.within(rows)?, operation.extension))
    }
}

impl<T: Cell> Data<T> for (&MemoryOperation, &mut Rows<'_>) {
    #[inline(always)]
    fn get(&mut self) -> [T; WARP] {
        self.0.registers().read(self.1)
    }

    #[inline(always)]
    fn set(&mut self, cells: [T; WARP], lanes: Mask) {
        self.0.registers().write(self.1, &cells, lanes);
    }
}

/// Like `with_cell`, for the cells that are [`Single`].
macro_rules! with_single {
    ($bytes:expr, $name:ident => $body:expr) => {
        $crate::engine::memory::cells::with_cell!($bytes, $name => $body; 4 => u32, 1 => u8, 2 => u16, _ => u64)
    };
}
pub(super) use with_single;
