//! A load, store or atomic, with all that can be known of it before it runs.

use smallvec::SmallVec;
use warpstep_isa::operands::Places;
use warpstep_isa::{Action, Atomic, Extension, Order, Space, Type};

use super::image::Site;
use crate::engine::memory::address::{Affine, Pointer};
use crate::engine::memory::cells::Registers;
use crate::engine::results::event::AccessKind;
use crate::ir::Instruction;

/// A decoded load, store or atomic.
pub struct MemoryOperation {
    pub kind: AccessKind,
    pub space: Space,
    pub order: Order,
    pub atomic: Option<Atomic>,
    /// Of each element.
    pub ty: Type,
    /// Of an element that is narrower than a row.
    pub extension: Extension,
    /// For each lane, all elements together.
    pub bytes: u32,
    pub address: Source,
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 4]>,
    pub memory_site: u32,
    pub result_is_used: bool,
    /// Whether it accesses one 32-bit value a lane, as most do.
    pub is_word: bool,
    /// Whether its inline cache is tried.
    pub has_pattern: bool,
    /// Where it is in its function's frame, if that is fixed and proven to be good.
    pub in_frame: Option<u32>,
    /// The rows of the value that it loads or stores, and of its address.
    pub places: Places<2>,
    /// An array that what it loads is an index into: its address, and the shift from index to bytes.
    pub indexes: Option<(u64, u32)>,
}

/// Where an access gets its addresses.
#[expect(clippy::large_enum_variant, reason = "its operation is boxed already")]
pub enum Source {
    Row(Pointer),
    Affine(Affine),
}

impl MemoryOperation {
    pub fn new(
        kind: AccessKind,
        instruction: &Instruction,
        (site, memory_site): (&Site, u32),
        address: Source,
        reads: SmallVec<[u32; 4]>,
    ) -> Self {
        let (ty, count) = match instruction.writes.first() {
            Some(first) => (first.ty, instruction.writes.len()),
            None => (instruction.reads[0].ty, instruction.reads.len()),
        };
        let (order, atomic) = match *instruction.action() {
            Action::Atomic(atomic) => (atomic.order, Some(atomic)),
            Action::Load(order) | Action::Store(order) => (order, None),
            _ => Default::default(),
        };
        let space = instruction.addresses[0].space;
        let bytes = ty.bytes() * count as u32;
        let is_word = bytes == 4 && count == 1;
        Self {
            kind,
            space,
            order,
            atomic,
            ty,
            extension: Extension::of(ty),
            bytes,
            address,
            reads,
            writes: SmallVec::new(),
            memory_site,
            result_is_used: site.result_is_used,
            is_word,
            has_pattern: atomic.is_none() && !matches!(space, Space::Local | Space::Param),
            in_frame: None,
            places: Places::new([0; 2]),
            indexes: None,
        }
    }

    pub fn writing(self, rows: &[u32]) -> Self {
        let word = *rows.first().unwrap_or_else(|| &self.reads[0]);
        let address = if let Source::Row(pointer) = self.address { pointer.slot } else { 0 };
        Self { writes: rows.into(), places: Places::new([word, address]), ..self }
    }

    /// Whether it is no vector.
    #[inline(always)]
    pub fn is_scalar(&self) -> bool {
        self.bytes == self.ty.bytes()
    }

    /// Those that it loads into, or stores from.
    #[inline(always)]
    pub fn registers(&self) -> Registers<'_> {
        let slots = if self.kind == AccessKind::Load { &self.writes } else { &self.reads };
        Registers { slots, ty: self.ty }
    }
}
