//! How an instruction's work is called: on which rows, and what is called after it.

use crate::operands::{self, Places};
use crate::rows::{Mask, Row};

/// The rows of an instruction's operands: those that it writes, then those that it reads.
pub type Slots = [u32; 8];
/// The rows in an instruction's [`Slots`].
pub type Operands<'a> = operands::Operands<'a, 8>;
/// An instruction's work on the lanes of a mask, in a warp's rows.
pub type Bound = Box<dyn Fn(&mut [Row], Mask, &mut SharedMemory) + Send + Sync>;

/// A block's shared memory.
#[derive(Clone, Default)]
pub struct SharedMemory {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// Whether it has been written since someone last cleared this.
    pub was_written: bool,
}

/// Where and how one instruction's work is done, and what follows it.
#[repr(C)]
pub struct Binding {
    /// Work for the same mask. It is called last, so the call becomes a jump.
    pub next: Option<Bound>,
    /// Lanes to write beside those of the mask.
    pub also: Mask,
    /// The rows of its operands.
    pub places: Places<8>,
}

impl Binding {
    #[inline(always)]
    pub(crate) fn run(
        &self,
        work: &impl LaneWork,
        rows: &mut [Row],
        mask: Mask,
        shared: &mut SharedMemory,
    ) {
        let Some(mut operands) = self.places.within(rows) else { panic!("too few rows") };
        work.run(&mut operands, mask | self.also, shared);
        if let Some(next) = &self.next {
            next(rows, mask, shared);
        }
    }
}

/// A loop over lanes, before its vector width is chosen.
pub trait LaneWork: Send + Sync + 'static {
    /// Does it for the lanes of `mask`.
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, shared: &mut SharedMemory);
}
